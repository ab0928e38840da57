/* value_invariants.h: invariants of any cell of any type, for the property tests and the fuzzers. */
#pragma once
#include "types/vector_ops.h"

static inline sl_text encode_with(char *(*writer)(const sl_type *, const sl_value *, char *), const sl_type *type,
                                  const sl_value *value, sl_arena *arena) {
    char *start = sl_arena_alloc_bytes(arena, sl_get_max_encoded_size(type, value));
    return sl_make_text(start, (size_t)(writer(type, value, start) - start));
}

static inline sl_text encode_row(sl_row_format format, const sl_type *type, sl_value value, sl_arena *arena) {
    sl_text row;
    sl_encode_rows(format, type, &(sl_vector){&value, &(uint8_t){SL_PRESENT}}, 1, 1, nullptr, arena, &row);
    return row;
}

/* Returns a description of the invariant that `value` violates, or NULL. */
static inline const char *check_value_invariants(const sl_type *type, sl_value value, sl_arena *arena) {
    const sl_type_ops *ops = &sl_types[type->id];
    const sl_text formatted = sl_value_to_text(type, &value, arena),
                  key = encode_with(ops->encode_key, type, &value, arena);
    const sl_text csv = encode_row(SL_ROW_CSV, type, value, arena),
                  tuple = encode_row(SL_ROW_BINARY, type, value, arena);
    if (formatted.len >= sl_get_max_encoded_size(type, &value)) return "format_text exceeds sl_get_max_encoded_size";
    if (!ops->is_text && !sl_text_equal(sl_make_text(csv.data, csv.len - 1), formatted))
        return "the CSV row differs from format_text";
    if (!sl_text_equal(sl_make_text(tuple.data + 6, tuple.len - 6),
                       encode_with(ops->encode_binary, type, &value, arena)))
        return "the binary tuple differs from encode_binary";
    if (!sl_text_equal(encode_row(SL_ROW_KEY, type, value, arena), key) || (uint8_t)*key.data == SL_NULL_KEY)
        return "the row key differs from encode_key, or starts with SL_NULL_KEY";
    sl_value reparsed;
    if (ops->parse_canonical(type, formatted, arena, &reparsed) != SL_PRESENT || ops->compare(&value, &reparsed) != 0 ||
        !sl_text_equal(sl_value_to_text(type, &reparsed, arena), formatted))
        return "format_text does not round-trip through parse_canonical";
    return nullptr;
}

/* Parses `cell` into *state and *value. Returns a description of the invariant that it violates, or NULL. */
static inline const char *check_cell_invariants(const sl_type *type, sl_text cell, sl_parse_options options,
                                                sl_arena *arena, uint8_t *state, sl_value *value) {
    sl_parse_options fast = options, general = options;
    sl_value general_value;
    sl_column_parse_cells(type, (sl_vector){&(sl_value){.text = cell}, &(uint8_t){SL_PRESENT}}, 1, &fast, arena,
                          (sl_vector){value, state});
    const sl_value_state general_state = sl_value_parse_cell(type, cell, &general, arena, &general_value);
    if (*state != SL_NULL && *state != general_state) return "the fast and general paths return different states";
    if (memcmp(&fast.format_stats, &general.format_stats, sizeof fast.format_stats) != 0)
        return "the fast and general paths produce different format_stats";
    if (*state != SL_PRESENT) return nullptr;
    if (!sl_text_equal(sl_value_to_text(type, value, arena), sl_value_to_text(type, &general_value, arena)))
        return "the fast and general paths return different values";
    return check_value_invariants(type, *value, arena);
}
