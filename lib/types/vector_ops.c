/* Each common type has a specialized loop, which falls back to sl_types for unusual cells. */
#include "types/vector_ops.h"

#include <stdckdint.h>

#include "base/memory.h"
#include "base/multiversion.h"
#include "types/datetime_parser.h"
#include "types/number_parser.h"
#include "types/number_types.h"

sl_vector sl_vector_new(sl_arena *arena, size_t row_count) {
    sl_value *values = sl_arena_alloc_array(arena, row_count, sizeof(sl_value));
    return (sl_vector){.values = values, .states = sl_arena_alloc_array(arena, row_count, 1)};
}

bool sl_is_null_token(sl_text cell) {
    return cell.len <= 4 && (sl_is_word_in_list(cell, "null n/a nan -") || sl_text_equal(cell, SL_TEXT("\\N")));
}

/* `id` is a constant in each caller, so only its branch is compiled there. */
SL_INLINE bool parse_cell_fast(sl_type_id id, sl_text cell, sl_parse_options *options, sl_date_cache *dates,
                               sl_value *out, sl_value_state *state) {
    sl_parse_options default_options = {.order = SL_ORDER_YMD};
    sl_datetime datetime;
    sl_decimal number;
    switch (id) {
    case SL_SMALLINT:
    case SL_INTEGER:
    case SL_BIGINT: return sl_parse_integer_fast(cell, &out->integer) && sl_integer_fits(id, out->integer);
    case SL_NUMERIC: return sl_parse_number_fast(cell, options, &out->decimal);
    case SL_REAL:
    case SL_DOUBLE:
        if (!sl_parse_number_fast(cell, options, &number)) return false;
        sl_decimal_to_float(number, id, &out->real);
        if (cell.data[0] == '-' && !number.small) out->real = -0.0;
        return true;
    case SL_DATE:
    case SL_TIMESTAMP:
    case SL_TIMESTAMPTZ:
        if (!options) options = &default_options;
        if (!sl_parse_datetime_fast(cell, options, dates, &datetime)) return false;
        *state = sl_convert_datetime(id, &datetime, options, out);
        return true;
    case SL_STRING: out->text = cell; return true;
    case SL_CHAR: out->text = cell; return !cell.len || cell.data[cell.len - 1] != ' ';
    default: return false;
    }
}

[[gnu::noinline]] static sl_value_state parse_cell_generic(const sl_type *type, sl_text cell, sl_parse_options *options,
                                                           sl_arena *arena, sl_value *out) {
    const sl_value_state state = sl_value_parse_cell(type, cell, options, arena, out);
    if (!options || (state == SL_PRESENT && type->id != SL_OPAQUE)) return state;
    const bool has_date = type->id == SL_DATE || type->id == SL_TIMESTAMP || type->id == SL_TIMESTAMPTZ;
    return sl_is_null_token(cell) || (has_date && sl_is_zero_date(cell)) ? SL_NULL : state;
}

SL_INLINE size_t parse_rows(sl_type_id id, const sl_type *type, sl_vector cells, size_t row_count,
                            sl_parse_options *options, sl_arena *arena, sl_vector out) {
    size_t error_count = 0;
    sl_date_cache dates = {};
    for (size_t row = 0; row < row_count; row++) {
        sl_value_state state = cells.states[row] == SL_PRESENT ? SL_PRESENT : SL_NULL;
        if (state == SL_PRESENT) {
            const sl_text cell = cells.values[row].text;
            if (!parse_cell_fast(id, cell, options, &dates, &out.values[row], &state))
                state = parse_cell_generic(type, cell, options, arena, &out.values[row]);
            error_count += state >= SL_INVALID;
        }
        out.states[row] = (uint8_t)state;
    }
    return error_count;
}

SL_INLINE size_t parse_column(const sl_type *type, sl_vector cells, size_t row_count, sl_parse_options *options,
                              sl_arena *arena, sl_vector out) {
#define PARSE_AS(id) parse_rows(id, type, cells, row_count, options, arena, out)
    switch (type->id) {
    case SL_SMALLINT: return PARSE_AS(SL_SMALLINT);
    case SL_INTEGER: return PARSE_AS(SL_INTEGER);
    case SL_BIGINT: return PARSE_AS(SL_BIGINT);
    case SL_NUMERIC: return PARSE_AS(SL_NUMERIC);
    case SL_REAL: return PARSE_AS(SL_REAL);
    case SL_DOUBLE: return PARSE_AS(SL_DOUBLE);
    case SL_DATE: return PARSE_AS(SL_DATE);
    case SL_TIMESTAMP: return PARSE_AS(SL_TIMESTAMP);
    case SL_TIMESTAMPTZ: return PARSE_AS(SL_TIMESTAMPTZ);
    case SL_STRING:
    case SL_VARCHAR: return PARSE_AS(SL_STRING);
    case SL_CHAR: return PARSE_AS(SL_CHAR);
    default: return PARSE_AS(SL_OPAQUE);
    }
#undef PARSE_AS
}

SL_MULTIVERSION size_t sl_column_parse_cells(const sl_type *type, sl_vector cells, size_t row_count,
                                             sl_parse_options *options, sl_arena *arena, sl_vector out) {
    return options ? parse_column(type, cells, row_count, options, arena, out)
                   : sl_column_parse_canonical(type, cells, row_count, arena, out);
}

[[gnu::noinline]] size_t sl_column_parse_canonical(const sl_type *type, sl_vector texts, size_t row_count,
                                                   sl_arena *arena, sl_vector out) {
    return parse_column(type, texts, row_count, nullptr, arena, out);
}

/* Fast path: returns true if `value` certainly fits `type`, after zero-padding a numeric to the type's scale. */
SL_INLINE bool apply_typmod_fast(sl_type_id id, sl_type type, sl_value *value) {
    if (id == SL_VARCHAR) return value->text.len <= (uint32_t)type.size;
    if (id == SL_CHAR) return value->text.len - 1 < (uint32_t)type.size && value->text.data[value->text.len - 1] != ' ';
    if (id != SL_NUMERIC) return false;
    const uint32_t missing_scale = (uint32_t)(type.scale - value->decimal.scale);
    int64_t scaled = 0;
    if (value->decimal.limb_count || missing_scale > SL_INT64_DIGITS ||
        ckd_mul(&scaled, value->decimal.small, sl_powers_of_ten[missing_scale]) ||
        sl_unsigned_abs(scaled) >=
            (uint64_t)sl_powers_of_ten[type.size < SL_INT64_DIGITS ? type.size : SL_INT64_DIGITS])
        return false;
    value->decimal.small = scaled;
    value->decimal.scale = type.scale;
    return true;
}

SL_INLINE size_t apply_typmod_to_rows(sl_type_id id, sl_type type, sl_vector column, size_t row_count, sl_arena *arena,
                                      uint64_t *rounded_count) {
    size_t error_count = 0;
    for (size_t row = 0; row < row_count; row++) {
        if (column.states[row] != SL_PRESENT || apply_typmod_fast(id, type, &column.values[row])) continue;
        const sl_type type_copy = type;
        column.states[row] =
            (uint8_t)sl_types[type.id].apply_typmod(&type_copy, &column.values[row], arena, rounded_count);
        error_count += column.states[row] != SL_PRESENT;
    }
    return error_count;
}

size_t sl_column_apply_typmod(const sl_type *type, sl_vector column, size_t row_count, sl_arena *arena,
                              uint64_t *rounded_count) {
    if (type->id == SL_CHAR) return apply_typmod_to_rows(SL_CHAR, *type, column, row_count, arena, rounded_count);
    if (sl_get_scalar_type(type)->size == SL_UNBOUNDED || !sl_types[type->id].apply_typmod) return 0;
    if (type->id == SL_VARCHAR) return apply_typmod_to_rows(SL_VARCHAR, *type, column, row_count, arena, rounded_count);
    if (type->id == SL_NUMERIC) return apply_typmod_to_rows(SL_NUMERIC, *type, column, row_count, arena, rounded_count);
    return apply_typmod_to_rows(SL_OPAQUE, *type, column, row_count, arena, rounded_count);
}

/* Branch-free on the values, for integers and for 64-bit decimals of one scale. Returns false for other input. */
SL_INLINE bool find_min_max_fast(sl_type_id id, sl_vector column, size_t row_count, const uint8_t *skip_mask,
                                 size_t *min_row, size_t *max_row) {
    size_t first = 0;
    while (first < row_count && (column.states[first] != SL_PRESENT || (skip_mask && skip_mask[first]))) first++;
    if (first == row_count) return false;
    const sl_decimal first_value = column.values[first].decimal;
    int64_t low = first_value.small, high = low;
    size_t low_row = first, high_row = first;
    int32_t mismatch = 0;
    for (size_t row = first; row < row_count; row++) {
        if (column.states[row] | (skip_mask ? skip_mask[row] : 0)) continue;
        const sl_decimal value = column.values[row].decimal;
        if (id == SL_NUMERIC) mismatch |= (value.scale ^ first_value.scale) | value.limb_count;
        low_row = value.small < low ? row : low_row;
        high_row = value.small > high ? row : high_row;
        low = SL_MIN(low, value.small);
        high = SL_MAX(high, value.small);
    }
    *min_row = low_row;
    *max_row = high_row;
    return !mismatch;
}

static bool find_min_max(const sl_type_ops *ops, sl_vector column, size_t row_count, const uint8_t *skip_mask,
                         size_t *min_row, size_t *max_row) {
    const sl_value *low = nullptr, *high = nullptr;
    for (size_t row = 0; row < row_count; row++) {
        const sl_value *value = &column.values[row];
        if (column.states[row] != SL_PRESENT || (skip_mask && skip_mask[row])) continue;
        if (!low) low = high = value;
        else if (ops->compare(value, low) < 0) low = value;
        else if (ops->compare(high, value) < 0) high = value;
    }
    if (!low) return false;
    *min_row = (size_t)(low - column.values);
    *max_row = (size_t)(high - column.values);
    return true;
}

bool sl_column_find_min_max(const sl_type *type, sl_vector column, size_t row_count, const uint8_t *skip_mask,
                            size_t *min_row, size_t *max_row) {
    const sl_type_ops *ops = &sl_types[type->id];
    if (ops->compare == sl_types[SL_BIGINT].compare)
        return find_min_max_fast(SL_BIGINT, column, row_count, skip_mask, min_row, max_row);
    return (type->id == SL_NUMERIC && find_min_max_fast(SL_NUMERIC, column, row_count, skip_mask, min_row, max_row)) ||
           find_min_max(ops, column, row_count, skip_mask, min_row, max_row);
}
