#include "transform/aggregate/accumulator.h"

#include <math.h>
#include <stdckdint.h>

#include "base/memory.h"
#include "transform/scan/value_util.h"
#include "types/decimal.h"
#include "types/interval.h"

static bool is_float(const sl_type *type) { return type->id == SL_REAL || type->id == SL_DOUBLE; }

bool sl_needs_sorted_values(const sl_aggregate_call *call) {
    if (call->kind == SL_AGG_MIN || call->kind == SL_AGG_MAX) return false;
    return call->distinct || call->kind == SL_AGG_STRING || is_float(&call->type);
}

static bool add_value(const sl_type *type, sl_value *total, const sl_value *other, sl_arena *arena) {
    switch (type->id) {
    case SL_NUMERIC:
        return sl_decimal_add(total->decimal, other->decimal, arena, &total->decimal) &&
               (!total->decimal.limb_count || (*total = sl_copy_value(type, *total, arena), true));
    case SL_INTERVAL: return sl_interval_add(total->interval, other->interval, &total->interval);
    case SL_REAL:
    case SL_DOUBLE: {
        const bool finite = isfinite(total->real) && isfinite(other->real);
        total->real =
            type->id == SL_REAL ? (double)((float)total->real + (float)other->real) : total->real + other->real;
        return !finite || isfinite(total->real);
    }
    default: return !ckd_add(&total->integer, total->integer, other->integer);
    }
}

void sl_accumulate(const sl_aggregate_call *call, sl_accumulator *total, const sl_accumulator *other, sl_arena *arena) {
    const sl_type *type = &call->type;
    if (other->count == 0 || total->count == SL_OVERFLOWED) return;
    bool fits = other->count != SL_OVERFLOWED, replaces = fits && total->count == 0 && call->kind != SL_AGG_COUNT;
    if (fits && total->count && (call->kind == SL_AGG_SUM || call->kind == SL_AGG_AVG))
        fits = add_value(type, &total->value, &other->value, arena);
    else if (total->count && call->kind == SL_AGG_MIN)
        replaces = sl_compare_with_scale(type, &other->value, &total->value) < 0;
    else if (total->count && call->kind == SL_AGG_MAX)
        replaces = sl_compare_with_scale(type, &other->value, &total->value) > 0;
    if (replaces) total->value = sl_copy_value(type, other->value, arena);
    total->count = fits ? total->count + other->count : SL_OVERFLOWED;
}

/* Fast path for integers, dates and 64-bit decimals of equal scale. Returns false, changing nothing, for other
 * values. */
static inline bool accumulate_int64(sl_aggregate_kind kind, bool is_decimal, sl_accumulator *total,
                                    const sl_value *other) {
    if (total->count <= 0 || (is_decimal && (total->value.decimal.scale != other->decimal.scale ||
                                             total->value.decimal.limb_count | other->decimal.limb_count)))
        return false;
    int64_t result = kind == SL_AGG_MIN ? SL_MIN(total->value.integer, other->integer)
                                        : SL_MAX(total->value.integer, other->integer);
    if ((kind == SL_AGG_SUM || kind == SL_AGG_AVG) && ckd_add(&result, total->value.integer, other->integer))
        return false;
    total->value.integer = result;
    total->count++;
    return true;
}

void sl_accumulate_rows(const sl_aggregate_call *call, sl_accumulator *const *totals, size_t aggregate_index,
                        const sl_value *values, const uint8_t *skip, size_t row_count, sl_arena *arena) {
    const sl_aggregate_kind kind = call->kind;
    const bool is_decimal = call->type.id == SL_NUMERIC,
               may_fit_int64 = is_decimal || sl_types[call->type.id].compare == sl_types[SL_BIGINT].compare;
    for (size_t row = 0; row < row_count; row++) {
        if (skip[row]) continue;
        sl_accumulator *total = &totals[row][aggregate_index];
        if (kind == SL_AGG_COUNT) total->count++;
        else if (!may_fit_int64 || !accumulate_int64(kind, is_decimal, total, &values[row]))
            sl_accumulate(call, total, &(sl_accumulator){1, values[row]}, arena);
    }
}

static bool compute_average(const sl_type *type, const sl_accumulator *total, sl_arena *arena, sl_value *out) {
    if (type->id == SL_NUMERIC)
        return sl_decimal_divide(total->value.decimal, sl_make_decimal(total->count, 0), arena, &out->decimal);
    if (type->id == SL_INTERVAL)
        return sl_interval_scale(total->value.interval, 1, (double)total->count, &out->interval);
    out->real = total->value.real / (double)total->count;
    return true;
}

sl_value_state sl_accumulator_finalize(const sl_aggregate_call *call, const sl_accumulator *total, sl_arena *arena,
                                       sl_value *out) {
    if (total->count == SL_OVERFLOWED) return SL_OUT_OF_RANGE;
    if (call->kind == SL_AGG_COUNT) out->integer = total->count;
    else if (total->count == 0) return SL_NULL;
    else if (call->kind != SL_AGG_AVG) *out = total->value;
    else if (!compute_average(&call->type, total, arena, out)) return SL_OUT_OF_RANGE;
    return SL_PRESENT;
}

void sl_accumulator_pack(const sl_type *type, const sl_accumulator *accumulator, sl_buffer *out) {
    sl_buffer_add(out, accumulator, sizeof *accumulator);
    if (accumulator->count > 0) sl_buffer_add_text(out, sl_get_value_bytes(type, &accumulator->value));
}

sl_accumulator sl_accumulator_unpack(const sl_type *type, const char **cursor, sl_arena *arena) {
    sl_accumulator accumulator;
    memcpy(&accumulator, *cursor, sizeof accumulator);
    *cursor += sizeof accumulator;
    if (accumulator.count <= 0) return accumulator;
    const sl_text tail = sl_make_text(*cursor, sl_get_value_bytes(type, &accumulator.value).len);
    accumulator.value = sl_attach_value_bytes(type, accumulator.value, tail, arena);
    *cursor += tail.len;
    return accumulator;
}
