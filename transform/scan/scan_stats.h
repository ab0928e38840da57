/* scan_stats.h: accumulates the statistics of an input's batches, with the same result in any order. */
#pragma once
#include "transform/scan/batch.h"

/* Resets the statistics for a new scan. The caller holds the lock. */
void sl_init_scan_stats(sl_scanner *scanner, const sl_input *input);
/* Takes the lock. Returns whether an assumed format has proved wrong. */
bool sl_merge_batch_stats(sl_batch *batch);
/* Holds back a fully scanned input that exceeds max_rejected. */
void sl_enforce_max_rejected(sl_scanner *scanner, const sl_input *input);
/* Adds the NULL count of `other` to *profile, and extends its range. */
void sl_merge_profile(sl_profile *profile, const sl_profile *other, const sl_type *type, sl_arena *arena);
