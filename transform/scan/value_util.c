#include "transform/scan/value_util.h"

#include <stdlib.h>

#include "types/vector_ops.h"

enum { NULL_FIRST, VALUE_FOLLOWS, NULL_LAST };

sl_text sl_get_value_bytes(const sl_type *type, const sl_value *value) {
    if (sl_types[type->id].is_text) return value->text;
    if (type->id != SL_NUMERIC || !value->decimal.limb_count) return SL_TEXT("");
    return sl_make_text((const char *)value->decimal.limbs, (size_t)abs(value->decimal.limb_count) * sizeof(uint64_t));
}

sl_value sl_attach_value_bytes(const sl_type *type, sl_value value, sl_text bytes, sl_arena *arena) {
    if (sl_types[type->id].is_text) value.text.data = sl_arena_strdup(arena, bytes);
    else if (bytes.len) value.decimal.limbs = memcpy(sl_arena_alloc_array(arena, bytes.len, 1), bytes.data, bytes.len);
    return value;
}

int sl_compare_with_scale(const sl_type *type, const sl_value *a, const sl_value *b) {
    const int order = sl_types[type->id].compare(a, b);
    if (order) return order;
    switch (type->id) {
    case SL_NUMERIC: return a->decimal.scale - b->decimal.scale;
    case SL_REAL:
    case SL_DOUBLE: return (b->integer < 0) - (a->integer < 0); /* the sign of a zero */
    case SL_INTERVAL: return memcmp(&a->interval, &b->interval, sizeof a->interval);
    default: return 0;
    }
}

static char *put_term(char *out, const sl_sort_column *column, size_t row, sl_text key) {
    if (column->values.states[row] != SL_PRESENT) {
        *out = column->nulls_first ? NULL_FIRST : NULL_LAST;
        return out + 1;
    }
    *out++ = VALUE_FOLLOWS;
    char *const end = sl_put_bytes(out, key.data, key.len);
    for (; column->descending && out < end; out++) *out = (char)~*out;
    return end;
}

sl_text *sl_encode_sort_keys(const sl_sort_column *columns, size_t count, size_t row_count, const uint8_t *skip,
                             sl_arena *arena) {
    sl_text *terms = sl_arena_alloc_array(arena, count * row_count, sizeof *terms);
    for (size_t i = 0; i < count; i++)
        sl_encode_rows(SL_ROW_KEY, &columns[i].type, &columns[i].values, 1, row_count, skip, arena,
                       terms + i * row_count);
    size_t size = count * row_count;
    for (size_t i = 0; i < count * row_count; i++) size += terms[i].len;
    char *out = sl_arena_alloc_bytes(arena, size);
    sl_text *keys = sl_arena_alloc_array(arena, row_count, sizeof *keys);
    for (size_t row = 0; row < row_count; row++) {
        const char *const start = out;
        for (size_t i = 0; i < count && !(skip && skip[row]); i++)
            out = put_term(out, &columns[i], row, terms[i * row_count + row]);
        keys[row] = sl_make_text(start, (size_t)(out - start));
    }
    return keys;
}
