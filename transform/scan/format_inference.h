/* format_inference.h: resolves how a file's `1.234` and `03/04/2024` are parsed, or holds the file back. A file is
 * scanned with assumed formats, and scanned again if its statistics contradict them. */
#pragma once
#include "transform/scan/batch.h"

/* Resets the format statistics for a scan. The first scan assumes the configured formats, or else those of `previous`,
 * which may be NULL. */
void sl_init_format_stats(sl_scanner *scanner, const sl_input *input, const sl_input *previous);
/* Moves a batch's format statistics to its input. The caller holds the lock. */
void sl_merge_format_stats(sl_batch *batch);
/* Whether the statistics so far contradict an assumed format that some value depends on. */
bool sl_has_format_mismatch(const sl_scanner *scanner, const sl_input *input);
/* Sets the parse options from the statistics so far. */
void sl_update_parse_options(const sl_scanner *scanner, const sl_input *input);
/* For a fully scanned input with an unresolved value: collects statistics from the columns that other tables read. */
[[nodiscard]] bool sl_collect_sibling_format_stats(sl_scanner *scanner, const sl_input *input, sl_error *err);
/* Call it after sl_collect_sibling_format_stats. */
void sl_hold_if_ambiguous(sl_scanner *scanner, const sl_input *input);
/* Returns the file's decimal separator or date order as its config value, or NULL if no cell showed it. */
const char *sl_get_detected_format(const sl_scanner *scanner, const sl_input *input, sl_ambiguity ambiguity);

/* Adds a warning for each column of an active input that has several currencies. */
[[nodiscard]] bool sl_warn_of_currencies(sl_scanner *scanner, sl_error *err);
