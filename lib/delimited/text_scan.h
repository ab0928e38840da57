/* text_scan.h: fast scans over a whole chunk of text. CR, LF and CRLF each end a line. */
#pragma once
#include "base/buffer.h"

int64_t sl_count_lines(const char *data, size_t len);
/* Returns the offset just past the first line end, or `len`. */
size_t sl_get_line_length(const char *data, size_t len);
/* Returns the start offset of the line that contains byte `pos`. */
size_t sl_find_line_start(const char *data, size_t pos);

/* Returns an offset at or shortly before the first NUL, invalid UTF-8 byte or possible mojibake, or `len` if there is
 * none. `data` must end with a line end. */
size_t sl_find_suspect_byte(const char *data, size_t len);

/* Appends `text` as valid UTF-8, escaping each NUL or invalid byte in the form \xE9. */
void sl_append_escaped(sl_buffer *out, sl_text text);
