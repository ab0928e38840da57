/* code_page_check.h: decides from its non-ASCII words whether a file that is not Unicode is in Windows-1252. */
#pragma once
#include "base/arena.h"
#include "base/buffer.h"

/* `words` are distinct and undecoded, and each ends with LF. If they are plausible in Windows-1252, sets *examples to a
 * few of them in UTF-8. Otherwise fails with SL_BAD_DATA and a hint that names `config_file`. Only words that occur in
 * `quotable` are shown, unless it is NULL. */
[[nodiscard]] bool sl_check_windows_1252(sl_text words, const char *quotable, const char *config_file, sl_arena *arena,
                                         const char **examples, sl_error *err);
/* Returns the encoding that a hint of sl_check_windows_1252 suggests, or NULL for any other hint. */
const char *sl_find_suggested_encoding(const char *hint, sl_arena *arena);
