/* value_hints.h: the notations that the value parsers reject and one [set] line reads, such as `12%`. Thread-safe. */
#pragma once
#include "project/table.h"

enum { SL_NO_NOTATION = 0 };

/* Returns the id of the notation of `cell`, which is invalid for `type`; or SL_NO_NOTATION. */
uint8_t sl_find_notation(const sl_type *type, sl_text cell);
/* Returns a fix with the [set] line that reads `notation` in `column`, and leaves its other cells as they are. */
const char *sl_format_notation_fix(uint8_t notation, const sl_table *table, const char *column, const sl_type *type,
                                   sl_arena *arena);
