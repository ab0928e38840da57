/* regex_dialect.h: translates PostgreSQL's advanced regular expressions into PCRE2's syntax. Character classes are
 * those of a database with a UTF-8 locale of the GNU C library. */
#pragma once
#include "base/arena.h"
#include "base/text.h"

/* `flags` are as in regexp_like. The result sets its own options, and is allocated in `arena`. Returns NULL if
 * `pattern` or `flags` are invalid, or use a feature that has no translation. */
const char *sl_translate_postgres_regex(sl_text pattern, sl_text flags, sl_arena *arena);
