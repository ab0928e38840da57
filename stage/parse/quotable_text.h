/* quotable_text.h: the parts of an export that a finding may quote: its headers, and the cells of the columns that a
 * table uses. Another column may hold a password. */
#pragma once
#include "delimited/record_parser.h"
#include "stage/parse/header_detection.h"
#include "stage/parse/text_chunk_reader.h"

/* Returns, by header, whether a table of `source` uses the column. Without tables, every column counts as used. */
bool *sl_find_used_columns(const sl_source *source, sl_names headers, sl_arena *arena);

/* Sets *text to the headers, and the used cells of about 64 KiB of rows from `line` on, in UTF-8. Sets it to NULL if
 * every column is used. Leaves `input` at an unspecified position. */
[[nodiscard]] bool sl_read_quotable_text(sl_text_chunk_reader *input, sl_dialect dialect, const sl_table_layout *layout,
                                         const sl_source *source, int64_t line, sl_arena *arena, const char **text,
                                         sl_error *err);
