/* rounding.c: rounding, sign, scale and width_bucket, and the casts between numeric types. */
#include <float.h>

#include "transform/expr/functions/numbers.h"

static inline const char *round_numeric(const sl_call *call, size_t row, sl_rounding rounding, sl_value *out) {
    const int32_t scale = call->arg_count > 1 ? (int32_t)SL_ARG(1).integer : 0;
    return sl_check_numeric(sl_decimal_round(SL_ARG(0).decimal, scale, rounding, call->arena, &out->decimal));
}

SL_KERNEL(eval_numeric_round) { return round_numeric(call, row, SL_HALF_AWAY, out); }
SL_KERNEL(eval_numeric_trunc) { return round_numeric(call, row, SL_TOWARD_ZERO, out); }
SL_KERNEL(eval_numeric_ceil) { return round_numeric(call, row, SL_CEILING, out); }
SL_KERNEL(eval_numeric_floor) { return round_numeric(call, row, SL_FLOOR, out); }

SL_VALUE_KERNEL(eval_double_round, real, rint(SL_ARG(0).real))
SL_VALUE_KERNEL(eval_double_trunc, real, trunc(SL_ARG(0).real))
SL_VALUE_KERNEL(eval_double_ceil, real, ceil(SL_ARG(0).real))
SL_VALUE_KERNEL(eval_double_floor, real, floor(SL_ARG(0).real))
SL_VALUE_KERNEL(eval_double_sign, real, SL_COMPARE(SL_ARG(0).real, 0))
SL_VALUE_KERNEL(eval_numeric_sign, decimal, sl_make_decimal(sl_decimal_get_sign(SL_ARG(0).decimal), 0))
SL_VALUE_KERNEL(eval_trim_scale, decimal, sl_decimal_trim(SL_ARG(0).decimal, call->arena))
SL_VALUE_KERNEL(eval_scale, integer, SL_ARG(0).decimal.scale)
SL_VALUE_KERNEL(eval_min_scale, integer, sl_decimal_trim(SL_ARG(0).decimal, call->arena).scale)

static const char *check_buckets(int64_t count, int direction) {
    if (count <= 0) return "count must be greater than zero";
    return direction ? nullptr : "lower bound cannot equal upper bound";
}

SL_KERNEL(eval_numeric_width_bucket) {
    const sl_decimal value = SL_ARG(0).decimal, first = SL_ARG(1).decimal, last = SL_ARG(2).decimal;
    const int64_t count = SL_ARG(3).integer;
    const int direction = sl_decimal_compare(last, first);
    const char *error = check_buckets(count, direction);
    if (error) return error;
    if (sl_decimal_compare(value, first) == -direction) return sl_return_integer(SL_INTEGER, 0, false, out);
    sl_decimal bucket = sl_make_decimal(count, 0), width;
    if (sl_decimal_compare(value, last) == -direction &&
        !(sl_decimal_subtract(value, first, call->arena, &bucket) &&
          sl_decimal_subtract(last, first, call->arena, &width) &&
          sl_decimal_multiply(bucket, sl_make_decimal(count, 0), call->arena, &bucket) &&
          sl_decimal_divide_to_scale(bucket, width, 0, SL_FLOOR, call->arena, &bucket)))
        return SL_NUMERIC_OVERFLOW;
    return sl_return_integer(SL_INTEGER, bucket.small + 1, false, out);
}

SL_KERNEL(eval_double_width_bucket) {
    const double value = SL_ARG(0).real, first = SL_ARG(1).real, last = SL_ARG(2).real,
                 count = (double)SL_ARG(3).integer;
    if (isnan(value) || !isfinite(last - first)) return "the bounds must be finite, and the value a number";
    const int direction = SL_COMPARE(last, first);
    const char *error = check_buckets(SL_ARG(3).integer, direction);
    if (error) return error;
    double bucket = count;
    if (SL_COMPARE(value, first) == -direction) bucket = -1;
    else if (SL_COMPARE(value, last) == -direction) bucket = fmin(count * (value - first) / (last - first), count - 1);
    return sl_return_integer(SL_INTEGER, (int64_t)bucket + 1, false, out);
}

/* A numeric rounds half away from zero, and a float half to even. */
static inline const char *cast_to_integer(const sl_call *call, size_t row, sl_type_id id, sl_value *out) {
    const sl_type_id from = call->arg_types[0].id;
    if (from == SL_NUMERIC) {
        sl_decimal rounded;
        const bool fits =
            sl_decimal_round(SL_ARG(0).decimal, 0, SL_HALF_AWAY, call->arena, &rounded) && !rounded.limb_count;
        return sl_return_integer(id, fits ? rounded.small : 0, !fits, out);
    }
    if (from != SL_REAL && from != SL_DOUBLE) return sl_return_integer(id, SL_ARG(0).integer, false, out);
    const double rounded = rint(SL_ARG(0).real);
    const bool fits = rounded >= -0x1p63 && rounded < 0x1p63;
    return sl_return_integer(id, fits ? (int64_t)rounded : 0, !fits, out);
}

SL_KERNEL(eval_to_smallint) { return cast_to_integer(call, row, SL_SMALLINT, out); }
SL_KERNEL(eval_to_int) { return cast_to_integer(call, row, SL_INTEGER, out); }
SL_KERNEL(eval_to_bigint) { return cast_to_integer(call, row, SL_BIGINT, out); }
SL_VALUE_KERNEL(eval_to_boolean, integer, SL_ARG(0).integer != 0)
SL_VALUE_KERNEL(eval_integer_to_real, real, (double)(float)SL_ARG(0).integer)
SL_VALUE_KERNEL(eval_integer_to_double, real, (double)SL_ARG(0).integer)
SL_VALUE_KERNEL(eval_integer_to_numeric, decimal, sl_make_decimal(SL_ARG(0).integer, 0))

SL_KERNEL(eval_float_to_numeric) {
    if (!isfinite(SL_ARG(0).real)) return "a numeric must be finite";
    out->decimal =
        sl_decimal_from_float(SL_ARG(0).real, call->arg_types[0].id == SL_REAL ? FLT_DIG : DBL_DIG, call->arena);
    return nullptr;
}

SL_KERNEL(eval_numeric_to_real) {
    return sl_decimal_to_float(SL_ARG(0).decimal, SL_REAL, &out->real) ? nullptr : "value out of range for type real";
}

SL_KERNEL(eval_numeric_to_double) {
    return sl_decimal_to_float(SL_ARG(0).decimal, SL_DOUBLE, &out->real)
               ? nullptr
               : "value out of range for type double precision";
}

SL_KERNEL(eval_double_to_real) {
    return sl_return_float(SL_REAL, SL_ARG(0).real, isinf(SL_ARG(0).real), SL_ARG(0).real == 0, out);
}

#define FROM_INTEGER(id)                                                 \
    SL_CAST_ENTRY(id, SL_NUMERIC, eval_integer_to_numeric, SL_IMPLICIT), \
        SL_CAST_ENTRY(id, SL_REAL, eval_integer_to_real, SL_IMPLICIT),   \
        SL_CAST_ENTRY(id, SL_DOUBLE, eval_integer_to_double, SL_IMPLICIT)
#define TO_INTEGERS(id)                                              \
    SL_CAST_ENTRY(id, SL_SMALLINT, eval_to_smallint, SL_ASSIGNMENT), \
        SL_CAST_ENTRY(id, SL_INTEGER, eval_to_int, SL_ASSIGNMENT),   \
        SL_CAST_ENTRY(id, SL_BIGINT, eval_to_bigint, SL_ASSIGNMENT)

const sl_function sl_rounding_functions[] = {
    {SL_SIGNATURE("round", eval_numeric_round, SL_NUMERIC, SL_NUMERIC, SL_INTEGER), .optional_count = 1},
    {SL_SIGNATURE("trunc", eval_numeric_trunc, SL_NUMERIC, SL_NUMERIC, SL_INTEGER), .optional_count = 1},
    SL_UNARY("ceil", eval_numeric_ceil, SL_NUMERIC),
    SL_UNARY("ceiling", eval_numeric_ceil, SL_NUMERIC),
    SL_UNARY("floor", eval_numeric_floor, SL_NUMERIC),
    SL_UNARY("sign", eval_numeric_sign, SL_NUMERIC),
    SL_UNARY("round", eval_double_round, SL_DOUBLE),
    SL_UNARY("trunc", eval_double_trunc, SL_DOUBLE),
    SL_UNARY("ceil", eval_double_ceil, SL_DOUBLE),
    SL_UNARY("ceiling", eval_double_ceil, SL_DOUBLE),
    SL_UNARY("floor", eval_double_floor, SL_DOUBLE),
    SL_UNARY("sign", eval_double_sign, SL_DOUBLE),
    SL_UNARY("trim_scale", eval_trim_scale, SL_NUMERIC),
    {SL_SIGNATURE("scale", eval_scale, SL_INTEGER, SL_NUMERIC)},
    {SL_SIGNATURE("min_scale", eval_min_scale, SL_INTEGER, SL_NUMERIC)},
    {SL_SIGNATURE("width_bucket", eval_numeric_width_bucket, SL_INTEGER, SL_NUMERIC, SL_NUMERIC, SL_NUMERIC,
                  SL_INTEGER)},
    {SL_SIGNATURE("width_bucket", eval_double_width_bucket, SL_INTEGER, SL_DOUBLE, SL_DOUBLE, SL_DOUBLE, SL_INTEGER)},

    SL_CAST_ENTRY(SL_SMALLINT, SL_INTEGER, nullptr, SL_IMPLICIT),
    SL_CAST_ENTRY(SL_SMALLINT, SL_BIGINT, nullptr, SL_IMPLICIT),
    SL_CAST_ENTRY(SL_INTEGER, SL_BIGINT, nullptr, SL_IMPLICIT),
    SL_CAST_ENTRY(SL_INTEGER, SL_SMALLINT, eval_to_smallint, SL_ASSIGNMENT),
    SL_CAST_ENTRY(SL_BIGINT, SL_SMALLINT, eval_to_smallint, SL_ASSIGNMENT),
    SL_CAST_ENTRY(SL_BIGINT, SL_INTEGER, eval_to_int, SL_ASSIGNMENT),
    FROM_INTEGER(SL_SMALLINT),
    FROM_INTEGER(SL_INTEGER),
    FROM_INTEGER(SL_BIGINT),
    TO_INTEGERS(SL_NUMERIC),
    TO_INTEGERS(SL_REAL),
    TO_INTEGERS(SL_DOUBLE),
    SL_CAST_ENTRY(SL_NUMERIC, SL_REAL, eval_numeric_to_real, SL_IMPLICIT),
    SL_CAST_ENTRY(SL_NUMERIC, SL_DOUBLE, eval_numeric_to_double, SL_IMPLICIT),
    SL_CAST_ENTRY(SL_REAL, SL_DOUBLE, nullptr, SL_IMPLICIT),
    SL_CAST_ENTRY(SL_REAL, SL_NUMERIC, eval_float_to_numeric, SL_ASSIGNMENT),
    SL_CAST_ENTRY(SL_DOUBLE, SL_NUMERIC, eval_float_to_numeric, SL_ASSIGNMENT),
    SL_CAST_ENTRY(SL_DOUBLE, SL_REAL, eval_double_to_real, SL_ASSIGNMENT),
    SL_CAST_ENTRY(SL_BOOLEAN, SL_INTEGER, nullptr, SL_EXPLICIT),
    SL_CAST_ENTRY(SL_INTEGER, SL_BOOLEAN, eval_to_boolean, SL_EXPLICIT),
    {},
};
