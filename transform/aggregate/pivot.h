/* pivot.h: the columns that the results of [aggregate] fill: one for each rule or, with `pivot`, for each rule and
 * pivot value. A zeroed sl_pivot is empty. */
#pragma once
#include "transform/scan/scanner.h"

enum { SL_MAX_PIVOT_COLUMNS = 1000 }; /* PostgreSQL allows 1,600, and fewer in one row of 8-byte values */

typedef struct {
    sl_map values; /* from a value's key to its index and text */
} sl_pivot;

/* Assigns indexes from 0 in order of first use. Fails if the values would exceed SL_MAX_PIVOT_COLUMNS. */
[[nodiscard]] bool sl_pivot_get_index(sl_pivot *pivot, const sl_plan *plan, sl_text key, sl_text text, uint32_t *index,
                                      sl_error *err);
void sl_pivot_free(sl_pivot *pivot);

typedef struct {
    sl_processed_table file;  /* the columns of the results: the key, then the aggregates */
    sl_type *types;           /* by column of `file` */
    int32_t *column_indexes;  /* in `file`, by pivot index and then rule; negative for a scratch rule */
    sl_processed_table table; /* the table's columns: the DDL's, then those that the pivot adds */
} sl_result_columns;

/* Allocates the names in `arena`. Adds a warning for each value whose plain name is unavailable. */
[[nodiscard]] bool sl_name_result_columns(sl_scanner *scanner, const sl_pivot *pivot, sl_arena *arena,
                                          sl_result_columns *out, sl_error *err);
