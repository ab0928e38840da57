/* text_array.h: a list of strings, stored in PostgreSQL's text[] format: {a,"b c",NULL}. Its type is SL_OPAQUE, so it
 * can be stored in an array column unchanged. An element whose `data` is NULL is SQL NULL. */
#pragma once
#include "transform/expr/string_util.h"

/* Distinguishes a list from other opaque values, whose format is unknown. */
extern const sl_enum sl_list_type_tag;

static inline bool sl_is_list(sl_type type) { return type.enumeration == &sl_list_type_tag; }

/* Add each element to a new string builder, then call sl_list_finish. */
void sl_list_add(sl_string_builder *list, sl_text element);
const char *sl_list_finish(sl_string_builder *list, sl_value *out); /* as sl_string_builder_finish */

/* Splits `text` at `separator` into *list in one pass. Returns false if an element may need quoting. */
bool sl_list_split_plain(sl_text text, char separator, sl_arena *arena, sl_text *list);

typedef struct {
    sl_text remaining;
    bool finished; /* remains false if iteration stops because the input is not a one-dimensional list */
} sl_list_cursor;

extern const char sl_invalid_list_error[]; /* the error message for that case */

sl_list_cursor sl_list_open_cursor(sl_text list);
bool sl_list_next(sl_list_cursor *cursor, sl_arena *arena, sl_text *element);
