/* scan.h: an in-place JSON scanner. Numbers keep every digit, and scanning allocates nothing. */
#pragma once
#include "base/arena.h"

enum { SL_JSON_MAX_DEPTH = 200 };

typedef enum {
    SL_JSON_NULL,
    SL_JSON_BOOLEAN,
    SL_JSON_NUMBER,
    SL_JSON_STRING,
    SL_JSON_ARRAY,
    SL_JSON_OBJECT
} sl_json_kind;

typedef struct {
    sl_json_kind kind;
    sl_text source; /* source text, including quotes or brackets */
    bool unescaped; /* true for a string known to contain no backslash */
} sl_json;

typedef struct {
    const char *pos, *end;
} sl_json_cursor;

/* Validates that `text` is exactly one JSON value. Rejects NUL and lone surrogates, as PostgreSQL does. `text` is
 * assumed to be valid UTF-8. */
bool sl_json_parse(sl_text text, sl_json *out);
/* Returns a cursor over an array or object; container.source must include both brackets. Iteration validates each item
 * and stops at an error, so unparsed text is valid if sl_json_is_at_end is true afterwards. */
sl_json_cursor sl_json_enter(sl_json container);
bool sl_json_next_element(sl_json_cursor *cursor, sl_json *value);
bool sl_json_next_member(sl_json_cursor *cursor, sl_json *name, sl_json *value);
/* Returns the start of the next member's value, which may be truncated, or NULL if no name and colon follow. */
const char *sl_json_find_member_value(sl_json_cursor cursor, sl_json *name);
/* Continues from `value_end`, after a value that the caller parsed. Returns false if no comma or end follows. */
bool sl_json_resume(sl_json_cursor *cursor, const char *value_end);
static inline bool sl_json_is_at_end(sl_json_cursor cursor) { return cursor.pos == cursor.end; }
/* Returns the string body from `pos` to `end`, unescaped into `arena` if it contains escapes. */
sl_text sl_json_unescape(const char *pos, const char *end, sl_arena *arena);
/* Returns a string unescaped (using `arena` only if necessary), or the source text of any other value. Numbers and
 * booleans get SL_TEXT_NATIVE. */
static inline sl_text sl_json_get_text(sl_json value, sl_arena *arena) {
    const char *const data = value.source.data;
    const uint32_t len = value.source.len;
    if (value.kind == SL_JSON_STRING)
        return value.unescaped ? sl_make_text(data + 1, len - 2) : sl_json_unescape(data + 1, data + len - 1, arena);
    return (sl_text){
        data, len, value.kind == SL_JSON_NUMBER || value.kind == SL_JSON_BOOLEAN ? SL_TEXT_NATIVE | SL_TEXT_PLAIN : 0};
}
