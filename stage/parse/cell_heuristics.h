/* cell_heuristics.h: heuristics that classify a cell or a row before column types are known. */
#pragma once
#include "delimited/record.h"

/* Whether `cell` is a number, optionally with a currency or a unit. */
bool sl_looks_like_number(sl_text cell);

#define SL_SEPARATOR_LINE_CHARS "-=+|:"
/* Whether `record` is a horizontal separator, such as database consoles print under the header. */
bool sl_is_separator_line(const sl_raw_record *record);
/* Returns the delimiter of Excel's `sep=;` line, which may be quoted or padded in a re-saved file, or 0. */
char sl_parse_sep_directive(sl_text line);

/* Removes the syntax that makes a spreadsheet keep a number as text: ="007" and '02134. */
sl_text sl_strip_text_guard(sl_text cell);
