/* header_cells.h: tells column names from values, and converts cells to names. */
#pragma once
#include "delimited/record.h"
#include "project/names.h"

/* Returns the trimmed cell, or empty text if `row` is too short. */
static inline sl_text sl_get_trimmed_cell(const sl_raw_record *row, size_t index) {
    return index < row->cell_count ? sl_text_trim(row->cells[index]) : SL_TEXT("");
}

bool sl_is_year(sl_text cell);
/* Whether `cell` looks like a number, a date or a time. */
bool sl_is_value(sl_text cell);
/* Whether a cell of `row` ends with a colon. */
bool sl_has_label(const sl_raw_record *row);

/* Returns `cell` as valid UTF-8, without mojibake or a text guard. */
const char *sl_make_header_name(sl_text cell, sl_arena *arena);
sl_names sl_fold_names(sl_names names, sl_arena *arena);
/* Returns the number of distinct names of `folded` that occur in `row`. */
size_t sl_count_known_names(const sl_raw_record *row, sl_names folded, sl_arena *arena);
