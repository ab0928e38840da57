/* header_mapping.h: maps a plan's input columns to the headers of its inputs, and handles missing columns. */
#pragma once
#include "transform/scan/scanner.h"

/* Sets each input's header_indexes, and holds back the inputs that lack a required column. */
void sl_map_headers(sl_scanner *scanner);
/* The earlier file that had a column may itself be held back by its scan.  */
void sl_revalidate_missing_columns(sl_scanner *scanner);
/* For a table with `unnest`, whose columns are known only after the scan. */
void sl_validate_unnested_columns(sl_scanner *scanner, const sl_input *input);
/* Adds a warning for each column that an active input lacks and that is not required. */
[[nodiscard]] bool sl_warn_of_missing_columns(sl_scanner *scanner, sl_error *err);

/* Whether `input` lacks an input column that its source does not list as optional. */
bool sl_lacks_column(const sl_scanner *scanner, const sl_input *input, size_t column_index);
void sl_hold_for_column_loss(sl_scanner *scanner, const sl_input *input, size_t column_index);
