/* name_heuristics.h: heuristics on file and column names in English, Portuguese and Spanish. */
#pragma once
#include "project/names.h"

/* The role that a column's name suggests. */
typedef enum {
    SL_HINT_ID = 1 << 0,      /* an identifier: order_id, sku */
    SL_HINT_CODE = 1 << 1,    /* digits that are not a quantity: zip, phone */
    SL_HINT_MEASURE = 1 << 2, /* may have a fractional part: price, weight */
    SL_HINT_DATE = 1 << 3,
    SL_HINT_VERSION = 1 << 4,   /* increases when the row changes: updated_at, version */
    SL_HINT_LINE_ITEM = 1 << 5, /* distinguishes the line items of one order */
    SL_HINT_PARENT = 1 << 6,    /* may refer to its own table */
    SL_HINT_DOCUMENT = 1 << 7,  /* names a document that has line items: order_id, invoice_no */
} sl_name_hint;

/* Splits `name` into folded words at spaces, punctuation and case changes (OrderID). */
sl_names sl_split_name(sl_text name, sl_arena *arena);
uint32_t sl_get_name_hints(const char *column, sl_arena *arena); /* sl_name_hint flags */
/* Whether unrelated tables commonly have a column named `column`. */
bool sl_is_generic_name(const char *column);
/* Whether `column` is named after `table`, as customer_id is after dim_customers. */
bool sl_is_named_after(const char *column, const char *table, sl_arena *arena);
/* Returns the first of `words` that is not a stop word such as dim or export; "" if there is none. */
const char *sl_find_subject_word(sl_names words);
/* Joins `words` into a name that PostgreSQL does not truncate and that matches none of `used_names`. */
const char *sl_make_unique_name(sl_names words, sl_names used_names, sl_arena *arena);
