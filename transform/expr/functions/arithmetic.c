/* arithmetic.c: numeric operators, and functions whose result has the type of their arguments. */
#include <stdckdint.h>

#include "transform/expr/functions/numbers.h"

static inline const char *apply_integer_op(char symbol, sl_type_id id, int64_t a, int64_t b, sl_value *out) {
    int64_t result = 0;
    bool overflowed = false;
    if (symbol == '+') overflowed = ckd_add(&result, a, b);
    else if (symbol == '-') overflowed = ckd_sub(&result, a, b);
    else if (symbol == '*') overflowed = ckd_mul(&result, a, b);
    else if (b == 0) return SL_DIVISION_BY_ZERO;
    else if (b != -1) result = symbol == '/' ? a / b : a % b;
    else if (symbol == '/') overflowed = ckd_sub(&result, 0, a);
    return sl_return_integer(id, result, overflowed, out);
}

static inline const char *negate_if(bool negate, sl_type_id id, int64_t number, sl_value *out) {
    return apply_integer_op(negate ? '-' : '+', id, 0, number, out);
}

static uint64_t compute_gcd(int64_t first, int64_t second) {
    uint64_t a = sl_unsigned_abs(first), b = sl_unsigned_abs(second);
    while (b) {
        const uint64_t remainder = a % b;
        a = b;
        b = remainder;
    }
    return a;
}

static const char *compute_gcd_or_lcm(bool is_lcm, sl_type_id id, int64_t a, int64_t b, sl_value *out) {
    sl_uint128 result = compute_gcd(a, b);
    if (is_lcm && result) result = sl_unsigned_abs(a) / result * sl_unsigned_abs(b);
    return sl_return_integer(id, (int64_t)result, result > INT64_MAX, out);
}

/* `count` is taken modulo 64 (bigint) or 32, and bits shifted out of the type are discarded. */
static inline const char *shift_bits(bool is_left, sl_type_id id, int64_t number, int64_t count, sl_value *out) {
    count &= id == SL_BIGINT ? 63 : 31;
    const int64_t shifted = is_left ? (int64_t)((uint64_t)number << count) : number >> count;
    out->integer = id == SL_BIGINT ? shifted : id == SL_INTEGER ? (int32_t)shifted : (int16_t)shifted;
    return nullptr;
}

#define INTEGER_ARGS SL_ARG(0).integer, SL_ARG(1).integer
#define INTEGER_KERNELS(prefix, id)                                                              \
    SL_KERNEL(eval_##prefix##_add) { return apply_integer_op('+', id, INTEGER_ARGS, out); }      \
    SL_KERNEL(eval_##prefix##_subtract) { return apply_integer_op('-', id, INTEGER_ARGS, out); } \
    SL_KERNEL(eval_##prefix##_multiply) { return apply_integer_op('*', id, INTEGER_ARGS, out); } \
    SL_KERNEL(eval_##prefix##_divide) { return apply_integer_op('/', id, INTEGER_ARGS, out); }   \
    SL_KERNEL(eval_##prefix##_negate) { return negate_if(true, id, SL_ARG(0).integer, out); }    \
    SL_KERNEL(eval_##prefix##_abs) { return negate_if(SL_ARG(0).integer < 0, id, SL_ARG(0).integer, out); }

INTEGER_KERNELS(smallint, SL_SMALLINT)
INTEGER_KERNELS(integer, SL_INTEGER)
INTEGER_KERNELS(bigint, SL_BIGINT)

SL_KERNEL(eval_integer_modulo) { return apply_integer_op('%', SL_BIGINT, INTEGER_ARGS, out); }
SL_KERNEL(eval_integer_gcd) { return compute_gcd_or_lcm(false, call->arg_types[0].id, INTEGER_ARGS, out); }
SL_KERNEL(eval_integer_lcm) { return compute_gcd_or_lcm(true, call->arg_types[0].id, INTEGER_ARGS, out); }
SL_KERNEL(eval_shift_left) { return shift_bits(true, call->arg_types[0].id, INTEGER_ARGS, out); }
SL_KERNEL(eval_shift_right) { return shift_bits(false, call->arg_types[0].id, INTEGER_ARGS, out); }
SL_VALUE_KERNEL(eval_bit_and, integer, SL_ARG(0).integer &SL_ARG(1).integer)
SL_VALUE_KERNEL(eval_bit_or, integer, SL_ARG(0).integer | SL_ARG(1).integer)
SL_VALUE_KERNEL(eval_bit_xor, integer, SL_ARG(0).integer ^ SL_ARG(1).integer)
SL_VALUE_KERNEL(eval_bit_not, integer, ~SL_ARG(0).integer)

/* A real is exact as a double, so rounding the double result to real gives the correct real result. */
static inline const char *apply_float_op(char symbol, sl_type_id id, double a, double b, sl_value *out) {
    const bool has_infinity = isinf(a) || isinf(b);
    if (symbol == '+' || symbol == '-')
        return sl_return_float(id, symbol == '+' ? a + b : a - b, has_infinity, true, out);
    if (symbol == '*') return sl_return_float(id, a * b, has_infinity, a == 0 || b == 0, out);
    if (b == 0 && !isnan(a)) return SL_DIVISION_BY_ZERO;
    return sl_return_float(id, a / b, has_infinity, a == 0 || has_infinity, out);
}

#define FLOAT_ARGS SL_ARG(0).real, SL_ARG(1).real
#define FLOAT_KERNELS(prefix, id)                                                                       \
    SL_KERNEL(eval_##prefix##_add) { return apply_float_op('+', id, FLOAT_ARGS, out); }                 \
    SL_KERNEL(eval_##prefix##_subtract) { return apply_float_op('-', id, FLOAT_ARGS, out); }            \
    SL_KERNEL(eval_##prefix##_multiply) { return apply_float_op('*', id, FLOAT_ARGS, out); }            \
    SL_KERNEL(eval_##prefix##_divide) { return apply_float_op('/', id, FLOAT_ARGS, out); }              \
    SL_KERNEL(eval_##prefix##_negate) { return sl_return_float(id, -SL_ARG(0).real, true, true, out); } \
    SL_KERNEL(eval_##prefix##_abs) { return sl_return_float(id, fabs(SL_ARG(0).real), true, true, out); }

FLOAT_KERNELS(real, SL_REAL)
FLOAT_KERNELS(double, SL_DOUBLE)

#define DECIMAL_ARGS SL_ARG(0).decimal, SL_ARG(1).decimal

SL_KERNEL(eval_numeric_add) { return sl_check_numeric(sl_decimal_add(DECIMAL_ARGS, call->arena, &out->decimal)); }
SL_KERNEL(eval_numeric_subtract) {
    return sl_check_numeric(sl_decimal_subtract(DECIMAL_ARGS, call->arena, &out->decimal));
}
SL_KERNEL(eval_numeric_multiply) {
    return sl_check_numeric(sl_decimal_multiply(DECIMAL_ARGS, call->arena, &out->decimal));
}

SL_KERNEL(eval_numeric_divide) {
    if (!sl_decimal_get_sign(SL_ARG(1).decimal)) return SL_DIVISION_BY_ZERO;
    return sl_check_numeric(sl_decimal_divide(DECIMAL_ARGS, call->arena, &out->decimal));
}

SL_KERNEL(eval_numeric_div) {
    if (!sl_decimal_get_sign(SL_ARG(1).decimal)) return SL_DIVISION_BY_ZERO;
    return sl_check_numeric(sl_decimal_divide_to_scale(DECIMAL_ARGS, 0, SL_TOWARD_ZERO, call->arena, &out->decimal));
}

SL_KERNEL(eval_numeric_modulo) {
    sl_value quotient;
    const char *error = eval_numeric_div_row(call, row, &quotient);
    if (error) return error;
    return sl_check_numeric(sl_decimal_multiply(quotient.decimal, SL_ARG(1).decimal, call->arena, &quotient.decimal) &&
                            sl_decimal_subtract(SL_ARG(0).decimal, quotient.decimal, call->arena, &out->decimal));
}

SL_VALUE_KERNEL(eval_numeric_negate, decimal, sl_decimal_negate(SL_ARG(0).decimal))
SL_VALUE_KERNEL(eval_numeric_abs, decimal,
                sl_decimal_get_sign(SL_ARG(0).decimal) < 0 ? sl_decimal_negate(SL_ARG(0).decimal) : SL_ARG(0).decimal)

#define OPERATORS(prefix, id)                                                                     \
    SL_BINARY("+", eval_##prefix##_add, id), SL_BINARY("-", eval_##prefix##_subtract, id),        \
        SL_BINARY("*", eval_##prefix##_multiply, id), SL_BINARY("/", eval_##prefix##_divide, id), \
        SL_UNARY("-", eval_##prefix##_negate, id), SL_UNARY("+", nullptr, id),                    \
        SL_UNARY("abs", eval_##prefix##_abs, id), SL_UNARY("@", eval_##prefix##_abs, id)
#define INTEGER_OPERATORS(id)                                                                                \
    SL_BINARY("%", eval_integer_modulo, id), SL_BINARY("mod", eval_integer_modulo, id),                      \
        SL_BINARY("&", eval_bit_and, id), SL_BINARY("|", eval_bit_or, id), SL_BINARY("#", eval_bit_xor, id), \
        SL_UNARY("~", eval_bit_not, id), {SL_SIGNATURE("<<", eval_shift_left, id, id, SL_INTEGER)}, {        \
        SL_SIGNATURE(">>", eval_shift_right, id, id, SL_INTEGER)                                             \
    }
/* These overloads make a real combined with any other number type yield a double. */
#define MIXED_FLOATS(symbol, kernel)                                 \
    {SL_SIGNATURE(symbol, kernel, SL_DOUBLE, SL_REAL, SL_DOUBLE)}, { \
        SL_SIGNATURE(symbol, kernel, SL_DOUBLE, SL_DOUBLE, SL_REAL)  \
    }

const sl_function sl_arithmetic_functions[] = {
    OPERATORS(smallint, SL_SMALLINT),
    OPERATORS(integer, SL_INTEGER),
    OPERATORS(bigint, SL_BIGINT),
    OPERATORS(numeric, SL_NUMERIC),
    OPERATORS(real, SL_REAL),
    OPERATORS(double, SL_DOUBLE),
    INTEGER_OPERATORS(SL_SMALLINT),
    INTEGER_OPERATORS(SL_INTEGER),
    INTEGER_OPERATORS(SL_BIGINT),
    MIXED_FLOATS("+", eval_double_add),
    MIXED_FLOATS("-", eval_double_subtract),
    MIXED_FLOATS("*", eval_double_multiply),
    MIXED_FLOATS("/", eval_double_divide),
    SL_BINARY("%", eval_numeric_modulo, SL_NUMERIC),
    SL_BINARY("mod", eval_numeric_modulo, SL_NUMERIC),
    SL_BINARY("div", eval_numeric_div, SL_NUMERIC),
    SL_BINARY("gcd", eval_integer_gcd, SL_INTEGER),
    SL_BINARY("gcd", eval_integer_gcd, SL_BIGINT),
    SL_BINARY("lcm", eval_integer_lcm, SL_INTEGER),
    SL_BINARY("lcm", eval_integer_lcm, SL_BIGINT),
    {},
};
