/* text_file.h: reads a small config or DDL file in any common encoding and line-ending style. */
#pragma once
#include "base/arena.h"

/* Sets *out to the text in UTF-8 with LF line endings, or to NULL if `path` does not exist. */
[[nodiscard]] bool sl_text_file_read(const char *path, size_t max_size, sl_arena *arena, const char **out,
                                     sl_error *err);
/* Converts `bytes` (UTF-8, UTF-16 or Windows-1252) to UTF-8 with LF line endings. `path` is for messages. Returns NULL
 * with *err set on failure. */
const char *sl_text_file_decode(sl_text bytes, const char *path, sl_arena *arena, sl_error *err);
