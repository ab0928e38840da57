/* value_util.h: copies of values that outlive their batch, and keys that sort rows as ORDER BY does. */
#pragma once
#include "transform/expr/expr.h"

/* Returns the out-of-line bytes of a value, if any. */
sl_text sl_get_value_bytes(const sl_type *type, const sl_value *value);
/* Returns `value` pointing to a copy of `bytes` in `arena`. */
sl_value sl_attach_value_bytes(const sl_type *type, sl_value value, sl_text bytes, sl_arena *arena);
static inline sl_value sl_copy_value(const sl_type *type, sl_value value, sl_arena *arena) {
    return sl_attach_value_bytes(type, value, sl_get_value_bytes(type, &value), arena);
}
/* Also orders equal values that print differently (1.0, 1.00), so that no result depends on the order of rows. */
int sl_compare_with_scale(const sl_type *type, const sl_value *a, const sl_value *b);

typedef struct {
    sl_vector values;
    sl_type type;
    bool descending, nulls_first;
} sl_sort_column;

/* Returns for each row a key that sorts as the columns do; no key is a prefix of another. Empty where `skip` is set. */
sl_text *sl_encode_sort_keys(const sl_sort_column *columns, size_t count, size_t row_count, const uint8_t *skip,
                             sl_arena *arena);
