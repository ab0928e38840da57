/* math.c: roots, powers, logarithms and trigonometry. A numeric result has the same scale as in PostgreSQL 15; MPFR
 * computes it with guard digits, and it is rounded once. */
#include <float.h>
#include <mpfr.h>

#include "transform/expr/functions/numbers.h"

enum { SIGNIFICANT_DIGITS = 16, MAX_RESULT_SCALE = 1000, GUARD_DIGITS = 40 };

#define NEGATIVE_ROOT "cannot take square root of a negative number"
#define COMPLEX_POWER "a negative number raised to a non-integer power yields a complex result"
#define ZERO_POWER "zero raised to a negative power is undefined"

static const char *check_logarithm(int sign) {
    return sign > 0 ? nullptr : sign ? "cannot take logarithm of a negative number" : "cannot take logarithm of zero";
}

/* Returns the scale for a result whose leading digit is near 10^weight. */
static int32_t select_scale(int32_t weight, int32_t operand_scale) {
    return SL_MIN(SL_MAX(SIGNIFICANT_DIGITS - weight, operand_scale), MAX_RESULT_SCALE);
}

static int32_t count_digits(sl_decimal number) { return sl_decimal_get_magnitude(number) + number.scale; }

static void init_mpfr(mpfr_t out, sl_decimal number, int32_t digits) {
    char text[SL_DECIMAL_TEXT_SIZE] = "";
    *text = sl_decimal_get_sign(number) < 0 ? '-' : '+';
    char *end = sl_decimal_format_digits(number, text + 1);
    *end = 'e';
    *sl_format_integer(end + 1, -number.scale) = '\0';
    mpfr_init2(out, (mpfr_prec_t)(digits + GUARD_DIGITS) * 10 / 3);
    mpfr_set_str(out, text, 10, MPFR_RNDN);
}

typedef enum { EXPONENTIAL, NATURAL_LOG, LOG_TO_BASE, POWER } operation;

/* Computes in long double. Returns false unless the error bound is too small to change the rounding. */
static bool compute_fast(operation kind, sl_decimal a, sl_decimal b, int32_t scale, sl_decimal *out) {
    if (a.limb_count || b.limb_count || SL_MAX(SL_MAX(a.scale, b.scale), scale) > SL_INT64_DIGITS) return false;
    const long double x = (long double)a.small / sl_powers_of_ten[a.scale],
                      y = (long double)b.small / sl_powers_of_ten[b.scale];
    long double result = kind == EXPONENTIAL ? expl(x) : kind == POWER ? powl(x, y) : logl(x);
    long double input_error = 1; /* error from rounding the operands, in epsilons */
    if (kind == EXPONENTIAL) input_error = fabsl(x * result);
    if (kind == POWER) input_error = fabsl(y * result) * (1 + fabsl(logl(fabsl(x))));
    if (kind == LOG_TO_BASE) {
        const long double divisor = logl(y);
        result /= divisor;
        input_error = (1 + fabsl(result)) / fabsl(divisor);
    }
    const long double scaled = result * sl_powers_of_ten[scale], nearest = rintl(scaled);
    const long double error_bound = (input_error + 4 * fabsl(result)) * sl_powers_of_ten[scale] * LDBL_EPSILON;
    if (!(fabsl(scaled - nearest) + error_bound < 0.5L && fabsl(nearest) < 0x1p62L)) return false;
    *out = sl_make_decimal((int64_t)nearest, scale);
    return true;
}

/* exp(a), ln(a), the logarithm of a to base b, or a^b. */
static const char *compute_numeric(operation kind, sl_decimal a, sl_decimal b, int32_t weight, int32_t scale,
                                   sl_arena *arena, sl_value *out) {
    if (compute_fast(kind, a, b, scale, &out->decimal)) return nullptr;
    const int32_t digits = SL_MAX(weight, 0) + scale + count_digits(a) + count_digits(b);
    mpfr_t x, y;
    init_mpfr(x, a, digits);
    init_mpfr(y, b, digits);
    if (kind == EXPONENTIAL) mpfr_exp(x, x, MPFR_RNDN);
    else if (kind == POWER) mpfr_pow(x, x, y, MPFR_RNDN);
    else mpfr_log(x, x, MPFR_RNDN);
    if (kind == LOG_TO_BASE) {
        mpfr_log(y, y, MPFR_RNDN);
        mpfr_div(x, x, y, MPFR_RNDN);
    }
    mpfr_ui_pow_ui(y, 10, (unsigned long)scale, MPFR_RNDN);
    mpfr_mul(x, x, y, MPFR_RNDN);
    mpfr_round(x, x);
    mpz_t coefficient;
    mpz_init(coefficient);
    bool fits = mpfr_number_p(x) && (mpfr_zero_p(x) || mpfr_get_exp(x) < 4 * SL_DECIMAL_TEXT_SIZE);
    if (fits) mpfr_get_z(coefficient, x, MPFR_RNDN);
    fits = fits && sl_decimal_from_mpz(coefficient, scale, arena, &out->decimal);
    mpz_clear(coefficient);
    mpfr_clears(x, y, (mpfr_ptr) nullptr);
    return sl_check_numeric(fits);
}

/* Converts `number` to a double, clamped so that products stay finite. */
static double estimate_double(sl_decimal number) {
    double value = 0;
    return sl_decimal_to_float(number, SL_DOUBLE, &value) ? value : fmax(fmin(value, 1e300), -1e300);
}

/* Estimates log10 of the absolute value of `number`, which must not be zero. */
static double estimate_log10(sl_decimal number, sl_arena *arena) {
    if (sl_decimal_get_sign(number) < 0) number = sl_decimal_negate(number);
    const int32_t magnitude = sl_decimal_get_magnitude(number);
    sl_decimal delta;
    if (abs(magnitude) <= 1 && sl_decimal_subtract(number, sl_make_decimal(1, 0), arena, &delta))
        return log1p(estimate_double(delta)) * M_LOG10E;
    if (abs(magnitude) < 300) return log10(estimate_double(number));
    number.scale += magnitude;
    return log10(estimate_double(number)) + magnitude;
}

/* Returns the decimal exponent of the leading digit of ln(number). */
static int32_t estimate_log_weight(sl_decimal number, sl_arena *arena) {
    sl_decimal delta;
    if (sl_decimal_compare(number, sl_make_decimal(9, 1)) < 0 || sl_decimal_compare(number, sl_make_decimal(11, 1)) > 0)
        return (int32_t)log10(fabs(estimate_log10(number, arena) * M_LN10));
    sl_decimal_subtract(number, sl_make_decimal(1, 0), arena, &delta);
    return sl_decimal_get_sign(delta) ? sl_decimal_get_magnitude(delta) - 1 : 0;
}

static int32_t clamp_weight(double weight) {
    return (int32_t)fmax(fmin(weight, SL_DECIMAL_TEXT_SIZE), -SL_DECIMAL_TEXT_SIZE);
}

SL_KERNEL(eval_numeric_sqrt) {
    const sl_decimal number = SL_ARG(0).decimal;
    if (sl_decimal_get_sign(number) < 0) return NEGATIVE_ROOT;
    int32_t leading = 0;
    const int32_t scale = select_scale(2 * sl_decimal_get_weight(number, &leading) + 1, number.scale);
    mpz_t root; /* with one extra digit, which determines the rounding */
    sl_decimal_to_mpz(number, (uint32_t)(2 * (scale + 1) - number.scale), root);
    mpz_sqrt(root, root);
    mpz_add_ui(root, root, 5);
    mpz_tdiv_q_ui(root, root, 10);
    const bool fits = sl_decimal_from_mpz(root, scale, call->arena, &out->decimal);
    mpz_clear(root);
    return sl_check_numeric(fits);
}

SL_KERNEL(eval_numeric_exp) {
    const sl_decimal number = SL_ARG(0).decimal;
    const int32_t weight = clamp_weight(estimate_double(number) * M_LOG10E);
    if (weight > SL_DECIMAL_MAX_INTEGER_DIGITS) return SL_NUMERIC_OVERFLOW;
    return compute_numeric(EXPONENTIAL, number, sl_make_decimal(0, 0), weight, select_scale(weight, number.scale),
                           call->arena, out);
}

SL_KERNEL(eval_numeric_ln) {
    const sl_decimal number = SL_ARG(0).decimal;
    if (sl_decimal_get_sign(number) <= 0) return check_logarithm(sl_decimal_get_sign(number));
    const int32_t weight = estimate_log_weight(number, call->arena);
    return compute_numeric(NATURAL_LOG, number, sl_make_decimal(0, 0), weight, select_scale(weight, number.scale),
                           call->arena, out);
}

SL_KERNEL(eval_numeric_log) {
    const sl_decimal base = call->arg_count > 1 ? SL_ARG(0).decimal : sl_make_decimal(10, 0);
    const sl_decimal number = SL_ARG(call->arg_count - 1).decimal;
    const char *error = check_logarithm(SL_MIN(sl_decimal_get_sign(base), sl_decimal_get_sign(number)));
    if (error) return error;
    if (sl_decimal_compare(base, sl_make_decimal(1, 0)) == 0) return SL_DIVISION_BY_ZERO;
    const int32_t weight = estimate_log_weight(number, call->arena) - estimate_log_weight(base, call->arena);
    return compute_numeric(LOG_TO_BASE, number, base, weight, select_scale(weight, SL_MAX(base.scale, number.scale)),
                           call->arena, out);
}

/* Exponentiation by squaring, rounded only at the end. Returns false if that needs too many digits. */
static bool compute_exact_power(sl_decimal base, int64_t exponent, int32_t scale, sl_arena *arena, sl_decimal *out) {
    const sl_decimal one = sl_make_decimal(1, 0);
    sl_decimal product = one;
    for (uint64_t bits = sl_unsigned_abs(exponent); bits; bits >>= 1) {
        if (bits & 1 && !sl_decimal_multiply(product, base, arena, &product)) return false;
        if (bits > 1 && !sl_decimal_multiply(base, base, arena, &base)) return false;
    }
    if (exponent >= 0) return sl_decimal_round(product, scale, SL_HALF_AWAY, arena, out);
    return sl_decimal_divide_to_scale(one, product, scale, SL_HALF_AWAY, arena, out);
}

SL_KERNEL(eval_numeric_power) {
    const sl_decimal base = SL_ARG(0).decimal, exponent = sl_decimal_trim(SL_ARG(1).decimal, call->arena);
    const int sign = sl_decimal_get_sign(base);
    if (!sign && sl_decimal_get_sign(exponent) < 0) return ZERO_POWER;
    if (sign < 0 && exponent.scale) return COMPLEX_POWER;
    const bool is_integer = !exponent.scale && !exponent.limb_count && sl_integer_fits(SL_INTEGER, exponent.small);
    int32_t scale = select_scale(0, is_integer ? base.scale : 0);
    if (is_integer && compute_exact_power(base, exponent.small, scale, call->arena, &out->decimal)) return nullptr;
    if (!sign) return sl_check_numeric(sl_decimal_from_int128(0, scale, call->arena, &out->decimal));
    const int32_t weight = clamp_weight(estimate_log10(base, call->arena) * estimate_double(exponent));
    if (weight > SL_DECIMAL_MAX_INTEGER_DIGITS) return SL_NUMERIC_OVERFLOW;
    if (!is_integer) scale = select_scale(weight, SL_MAX(base.scale, SL_ARG(1).decimal.scale));
    return compute_numeric(POWER, base, exponent, weight, scale, call->arena, out);
}

SL_KERNEL(eval_double_power) {
    const double base = SL_ARG(0).real, exponent = SL_ARG(1).real;
    if (base == 0 && exponent < 0) return ZERO_POWER;
    if (base < 0 && floor(exponent) != exponent && !isnan(exponent)) return COMPLEX_POWER;
    const bool has_infinity = isinf(base) || isinf(exponent);
    return sl_return_float(SL_DOUBLE, pow(base, exponent), has_infinity, has_infinity || base == 0, out);
}

SL_KERNEL(eval_double_exp) {
    const bool has_infinity = isinf(SL_ARG(0).real);
    return sl_return_float(SL_DOUBLE, exp(SL_ARG(0).real), has_infinity, has_infinity, out);
}

/* Defines a kernel of one double `x`. `error` is the message if `x` is outside the domain, else NULL. */
#define DOUBLE_KERNEL(name, result, error)                                                    \
    SL_KERNEL(name) {                                                                         \
        const double x = SL_ARG(0).real;                                                      \
        const char *message = isnan(x) ? nullptr : (error);                                   \
        return message ? message : sl_return_float(SL_DOUBLE, (result), isinf(x), true, out); \
    }
#define CHECK_DOMAIN(is_valid) ((is_valid) ? nullptr : "input is out of range")
constexpr double RADIANS_PER_DEGREE = M_PI / 180;

DOUBLE_KERNEL(eval_double_sqrt, sqrt(x), x < 0 ? NEGATIVE_ROOT : nullptr)
DOUBLE_KERNEL(eval_double_cbrt, cbrt(x), nullptr)
DOUBLE_KERNEL(eval_double_ln, log(x), check_logarithm(SL_COMPARE(x, 0)))
DOUBLE_KERNEL(eval_double_log, log10(x), check_logarithm(SL_COMPARE(x, 0)))
DOUBLE_KERNEL(eval_double_degrees, x / RADIANS_PER_DEGREE, nullptr)
DOUBLE_KERNEL(eval_double_radians, RADIANS_PER_DEGREE *x, nullptr)
DOUBLE_KERNEL(eval_double_sin, sin(x), CHECK_DOMAIN(isfinite(x)))
DOUBLE_KERNEL(eval_double_cos, cos(x), CHECK_DOMAIN(isfinite(x)))
DOUBLE_KERNEL(eval_double_tan, tan(x), CHECK_DOMAIN(isfinite(x)))
DOUBLE_KERNEL(eval_double_asin, asin(x), CHECK_DOMAIN(fabs(x) <= 1))
DOUBLE_KERNEL(eval_double_acos, acos(x), CHECK_DOMAIN(fabs(x) <= 1))
DOUBLE_KERNEL(eval_double_atan, atan(x), nullptr)

SL_VALUE_KERNEL(eval_double_atan2, real, atan2(SL_ARG(0).real, SL_ARG(1).real))
SL_VALUE_KERNEL(eval_pi, real, M_PI)

/* Frees MPFR's thread-local constant cache, which would leak when the thread exits. */
#define WITH_MPFR(name)                             \
    static void name##_batch(const sl_call *call) { \
        name(call);                                 \
        mpfr_free_cache2(MPFR_FREE_LOCAL_CACHE);    \
    }

WITH_MPFR(eval_numeric_power)
WITH_MPFR(eval_numeric_exp)
WITH_MPFR(eval_numeric_ln)
WITH_MPFR(eval_numeric_log)

#define NUMERIC_AND_DOUBLE(arity, name, suffix) \
    arity(name, eval_numeric_##suffix##_batch, SL_NUMERIC), arity(name, eval_double_##suffix, SL_DOUBLE)

const sl_function sl_math_functions[] = {
    NUMERIC_AND_DOUBLE(SL_BINARY, "^", power),
    NUMERIC_AND_DOUBLE(SL_BINARY, "power", power),
    NUMERIC_AND_DOUBLE(SL_BINARY, "pow", power),
    SL_UNARY("sqrt", eval_numeric_sqrt, SL_NUMERIC),
    SL_UNARY("sqrt", eval_double_sqrt, SL_DOUBLE),
    NUMERIC_AND_DOUBLE(SL_UNARY, "exp", exp),
    NUMERIC_AND_DOUBLE(SL_UNARY, "ln", ln),
    NUMERIC_AND_DOUBLE(SL_UNARY, "log", log),
    NUMERIC_AND_DOUBLE(SL_UNARY, "log10", log),
    SL_BINARY("log", eval_numeric_log_batch, SL_NUMERIC),
    SL_UNARY("cbrt", eval_double_cbrt, SL_DOUBLE),
    SL_UNARY("degrees", eval_double_degrees, SL_DOUBLE),
    SL_UNARY("radians", eval_double_radians, SL_DOUBLE),
    SL_UNARY("sin", eval_double_sin, SL_DOUBLE),
    SL_UNARY("cos", eval_double_cos, SL_DOUBLE),
    SL_UNARY("tan", eval_double_tan, SL_DOUBLE),
    SL_UNARY("asin", eval_double_asin, SL_DOUBLE),
    SL_UNARY("acos", eval_double_acos, SL_DOUBLE),
    SL_UNARY("atan", eval_double_atan, SL_DOUBLE),
    SL_BINARY("atan2", eval_double_atan2, SL_DOUBLE),
    {.name = "pi", .kernel = eval_pi, .result = SL_DOUBLE},
    {},
};
