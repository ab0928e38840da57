/* title_rows.h: the rows above the header: keeps their text, and tells titles from data. */
#pragma once
#include "stage/parse/header_cells.h"
#include "staging/staging.h"

/* Sets item `line` - 1 of *titles, and fills any gap with empty strings. Lines must ascend. Ignores blank `text` and a
 * `line` over SL_MAX_TITLE_LINES, and truncates `text` to SL_MAX_TITLE_SIZE bytes. */
void sl_add_title_line(sl_names *titles, int64_t line, sl_text text, sl_arena *arena);
/* Adds the non-blank cells of a workbook's `row`, joined by a space. */
void sl_add_title_row(sl_names *titles, const sl_raw_record *row, sl_arena *arena);
/* Returns the first of the `title_count` rows above `header` that looks like one of the rows in `data`, or NULL. */
const sl_raw_record *sl_find_data_in_titles(const sl_raw_record *titles, size_t title_count,
                                            const sl_raw_record *header, const sl_raw_record *data, size_t data_count);
