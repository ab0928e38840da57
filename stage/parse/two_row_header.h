/* two_row_header.h: detects and joins a header whose upper row names groups of columns. */
#pragma once
#include "stage/parse/header_cells.h"

/* Returns one record for both rows, with cells in `arena`. A name of `upper` spans the blank cells to its right, unless
 * the cell below it is blank. SL_HEADER_SEPARATOR joins the two names. */
sl_raw_record sl_join_header_rows(const sl_raw_record *upper, const sl_raw_record *lower, sl_arena *arena);
/* Whether `upper` and `lower` form a header that neither does alone. `is_lower_header` is true if `lower` is known to
 * hold names. `data` is the row after `lower`, or NULL. */
bool sl_is_two_row_header(const sl_raw_record *upper, const sl_raw_record *lower, const sl_raw_record *data,
                          bool is_lower_header, sl_names known_names);
