/* Each operation tries 128-bit integers first, and falls back to GMP. */
#include "types/decimal.h"

#include <stdckdint.h>

#include "base/memory.h"
#include "types/integer_format.h"

static_assert(GMP_NUMB_BITS == 64, "a decimal's limbs are GMP's");

enum { INT128_DIGITS = 38, DIVISION_DIGITS = 16, MAX_DIVISION_SCALE = 1000 };

const int64_t sl_powers_of_ten[] = {1,
                                    10,
                                    100,
                                    1000,
                                    10000,
                                    100000,
                                    1000000,
                                    10000000,
                                    100000000,
                                    1000000000,
                                    10000000000,
                                    100000000000,
                                    1000000000000,
                                    10000000000000,
                                    100000000000000,
                                    1000000000000000,
                                    10000000000000000,
                                    100000000000000000,
                                    1000000000000000000};

/* Sets *out to the coefficient times 10^shift. Returns false if adding or doubling it could overflow. */
static bool scale_to_int128(sl_decimal number, int32_t shift, sl_int128 *out) {
    const int32_t limb_count = abs(number.limb_count);
    if (limb_count > 2 || shift > INT128_DIGITS) return false;
    sl_uint128 magnitude = limb_count ? number.limbs[0] : sl_unsigned_abs(number.small);
    if (limb_count == 2) magnitude |= (sl_uint128)number.limbs[1] << 64;
    for (; shift > 0; shift -= SL_INT64_DIGITS)
        if (ckd_mul(&magnitude, magnitude, (uint64_t)sl_powers_of_ten[SL_MIN(shift, SL_INT64_DIGITS)])) return false;
    if (magnitude >> 126) return false;
    *out = sl_decimal_get_sign(number) < 0 ? -(sl_int128)magnitude : (sl_int128)magnitude;
    return true;
}

static sl_decimal from_limbs(const uint64_t *limbs, size_t count, bool negative, int32_t scale, sl_arena *arena) {
    const uint64_t *copy = memcpy(sl_arena_alloc_array(arena, count, sizeof *limbs), limbs, count * sizeof *limbs);
    return (sl_decimal){.limbs = copy, .scale = scale, .limb_count = negative ? -(int32_t)count : (int32_t)count};
}

bool sl_decimal_from_int128(sl_int128 coefficient, int32_t scale, sl_arena *arena, sl_decimal *out) {
    if (scale > SL_DECIMAL_MAX_SCALE) return false;
    if (coefficient >= INT64_MIN && coefficient <= INT64_MAX) {
        *out = sl_make_decimal((int64_t)coefficient, scale);
        return true;
    }
    const sl_uint128 magnitude = coefficient < 0 ? -(sl_uint128)coefficient : (sl_uint128)coefficient;
    const uint64_t limbs[] = {(uint64_t)magnitude, (uint64_t)(magnitude >> 64)};
    *out = from_limbs(limbs, limbs[1] ? 2 : 1, coefficient < 0, scale, arena);
    return true;
}

static void multiply_by_power_of_ten(mpz_t number, uint32_t exponent) {
    if (!exponent) return;
    mpz_t power;
    mpz_init(power);
    mpz_ui_pow_ui(power, 10, exponent);
    mpz_mul(number, number, power);
    mpz_clear(power);
}

bool sl_decimal_from_mpz(const mpz_t coefficient, int32_t scale, sl_arena *arena, sl_decimal *out) {
    if (mpz_fits_slong_p(coefficient)) return sl_decimal_from_int128(mpz_get_si(coefficient), scale, arena, out);
    const int64_t integer_digits = (int64_t)mpz_sizeinbase(coefficient, 10) - scale; /* may be 1 too high */
    if (scale > SL_DECIMAL_MAX_SCALE || integer_digits > SL_DECIMAL_MAX_INTEGER_DIGITS + 1) return false;
    *out = from_limbs(mpz_limbs_read(coefficient), mpz_size(coefficient), mpz_sgn(coefficient) < 0, scale, arena);
    return integer_digits <= SL_DECIMAL_MAX_INTEGER_DIGITS ||
           sl_decimal_get_magnitude(*out) <= SL_DECIMAL_MAX_INTEGER_DIGITS;
}

/* Converts `coefficient` to a decimal, multiplying out a negative scale, and calls mpz_clear on it. */
static bool convert_and_clear_mpz(mpz_t coefficient, int32_t scale, sl_arena *arena, sl_decimal *out) {
    if (scale < 0) multiply_by_power_of_ten(coefficient, (uint32_t)-scale);
    const bool fits = sl_decimal_from_mpz(coefficient, SL_MAX(scale, 0), arena, out);
    mpz_clear(coefficient);
    return fits;
}

void sl_decimal_to_mpz(sl_decimal number, uint32_t shift, mpz_t out) {
    mpz_t view;
    if (number.limb_count) mpz_init_set(out, mpz_roinit_n(view, number.limbs, number.limb_count));
    else mpz_init_set_si(out, number.small);
    multiply_by_power_of_ten(out, shift);
}

bool sl_decimal_from_digits(sl_text digits, int32_t scale, bool negative, sl_arena *arena, sl_decimal *out) {
    while (digits.len && digits.data[0] == '0') digits = sl_make_text(digits.data + 1, digits.len - 1);
    if (!digits.len) return sl_decimal_from_int128(0, SL_MAX(scale, 0), arena, out);
    if (scale > SL_DECIMAL_MAX_SCALE || (int64_t)digits.len - scale > SL_DECIMAL_MAX_INTEGER_DIGITS) return false;
    if (digits.len <= INT128_DIGITS && scale >= 0) {
        sl_int128 coefficient = 0;
        for (uint32_t i = 0; i < digits.len; i++) coefficient = coefficient * 10 + (digits.data[i] - '0');
        return sl_decimal_from_int128(negative ? -coefficient : coefficient, scale, arena, out);
    }
    char string[SL_DECIMAL_TEXT_SIZE];
    *sl_put_bytes(string, digits.data, digits.len) = '\0';
    mpz_t coefficient;
    mpz_init_set_str(coefficient, string, 10);
    if (negative) mpz_neg(coefficient, coefficient);
    return convert_and_clear_mpz(coefficient, scale, arena, out);
}

char *sl_decimal_format_digits(sl_decimal number, char *out) {
    if (!number.limb_count) return sl_format_digits(out, sl_unsigned_abs(number.small));
    mpz_t view;
    return out + strlen(mpz_get_str(out, 10, mpz_roinit_n(view, number.limbs, abs(number.limb_count))));
}

int32_t sl_decimal_get_magnitude(sl_decimal number) {
    if (number.limb_count) {
        char digits[SL_DECIMAL_TEXT_SIZE];
        return (int32_t)(sl_decimal_format_digits(number, digits) - digits) - number.scale;
    }
    const uint64_t magnitude = sl_unsigned_abs(number.small);
    const int32_t count = (63 - __builtin_clzll(magnitude | 1)) * 1233 / 4096 + 1; /* log10(2); may be 1 too low */
    return magnitude
               ? count + (count <= SL_INT64_DIGITS && magnitude >= (uint64_t)sl_powers_of_ten[count]) - number.scale
               : -number.scale;
}

int32_t sl_decimal_get_weight(sl_decimal number, int32_t *leading) {
    *leading = 0;
    if (!sl_decimal_get_sign(number)) return 0;
    const int32_t magnitude = sl_decimal_get_magnitude(number), weight = (int32_t)sl_floor_divide(magnitude - 1, 4);
    const int32_t trailing_digits = number.scale + 4 * weight; /* digits after the leading group */
    if (number.limb_count) {
        char digits[SL_DECIMAL_TEXT_SIZE];
        sl_decimal_format_digits(number, digits);
        *leading = (int32_t)sl_digits_to_integer(sl_make_text(digits, (size_t)(magnitude - 4 * weight)));
    } else {
        *leading = abs((int32_t)(trailing_digits < 0 ? number.small * sl_powers_of_ten[-trailing_digits]
                                                     : number.small / sl_powers_of_ten[trailing_digits]));
    }
    return weight;
}

sl_decimal sl_decimal_negate(sl_decimal number) {
    static const uint64_t int64_min_magnitude = (uint64_t)1 << 63;
    if (number.limb_count == 1 && number.limbs[0] == int64_min_magnitude)
        return sl_make_decimal(INT64_MIN, number.scale);
    if (number.limb_count) number.limb_count = -number.limb_count;
    else if (number.small != INT64_MIN) number.small = -number.small;
    else number = (sl_decimal){.limbs = &int64_min_magnitude, .scale = number.scale, .limb_count = 1};
    return number;
}

int sl_decimal_compare(sl_decimal a, sl_decimal b) {
    if (sl_decimal_align(&a, &b)) return SL_COMPARE(a.small, b.small);
    const int32_t scale = SL_MAX(a.scale, b.scale);
    sl_int128 wide_a = 0, wide_b = 0;
    if (scale_to_int128(a, scale - a.scale, &wide_a) && scale_to_int128(b, scale - b.scale, &wide_b))
        return SL_COMPARE(wide_a, wide_b);
    mpz_t x, y;
    sl_decimal_to_mpz(a, (uint32_t)(scale - a.scale), x);
    sl_decimal_to_mpz(b, (uint32_t)(scale - b.scale), y);
    const int order = mpz_cmp(x, y);
    mpz_clears(x, y, nullptr);
    return SL_COMPARE(order, 0);
}

bool sl_decimal_add_large(sl_decimal a, sl_decimal b, sl_arena *arena, sl_decimal *out) {
    const int32_t scale = SL_MAX(a.scale, b.scale);
    sl_int128 wide_a = 0, wide_b = 0;
    if (scale_to_int128(a, scale - a.scale, &wide_a) && scale_to_int128(b, scale - b.scale, &wide_b))
        return sl_decimal_from_int128(wide_a + wide_b, scale, arena, out);
    mpz_t sum, addend;
    sl_decimal_to_mpz(a, (uint32_t)(scale - a.scale), sum);
    sl_decimal_to_mpz(b, (uint32_t)(scale - b.scale), addend);
    mpz_add(sum, sum, addend);
    mpz_clear(addend);
    return convert_and_clear_mpz(sum, scale, arena, out);
}

bool sl_decimal_multiply_large(sl_decimal a, sl_decimal b, sl_arena *arena, sl_decimal *out) {
    sl_int128 wide_a = 0, wide_b = 0, wide = 0;
    if (scale_to_int128(a, 0, &wide_a) && scale_to_int128(b, 0, &wide_b) && !ckd_mul(&wide, wide_a, wide_b))
        return sl_decimal_from_int128(wide, a.scale + b.scale, arena, out);
    mpz_t product, factor;
    sl_decimal_to_mpz(a, 0, product);
    sl_decimal_to_mpz(b, 0, factor);
    mpz_mul(product, product, factor);
    mpz_clear(factor);
    return convert_and_clear_mpz(product, a.scale + b.scale, arena, out);
}

/* Returns whether an inexact quotient, truncated toward zero, must be incremented in magnitude. */
static bool should_round_away(sl_rounding rounding, int sign, bool half_or_more) {
    return rounding == SL_HALF_AWAY ? half_or_more : rounding == (sign < 0 ? SL_FLOOR : SL_CEILING);
}

bool sl_decimal_divide_to_scale(sl_decimal a, sl_decimal b, int32_t scale, sl_rounding rounding, sl_arena *arena,
                                sl_decimal *out) {
    const int sign = sl_decimal_get_sign(a) * sl_decimal_get_sign(b);
    const int32_t shift = scale + b.scale - a.scale, shift_a = SL_MAX(shift, 0), shift_b = SL_MAX(-shift, 0);
    sl_int128 wide_a = 0, wide_b = 0;
    if (scale >= 0 && scale_to_int128(a, shift_a, &wide_a) && scale_to_int128(b, shift_b, &wide_b) && wide_b) {
        sl_int128 wide = wide_a / wide_b;
        const sl_int128 remainder = wide_a - wide * wide_b;
        if (remainder &&
            should_round_away(rounding, sign,
                              2 * (remainder < 0 ? -remainder : remainder) >= (wide_b < 0 ? -wide_b : wide_b)))
            wide += sign;
        return sl_decimal_from_int128(wide, scale, arena, out);
    }
    mpz_t quotient, divisor, remainder;
    sl_decimal_to_mpz(a, (uint32_t)shift_a, quotient);
    sl_decimal_to_mpz(b, (uint32_t)shift_b, divisor);
    mpz_init(remainder);
    mpz_tdiv_qr(quotient, remainder, quotient, divisor);
    mpz_mul_2exp(remainder, remainder, 1);
    if (mpz_sgn(remainder) && should_round_away(rounding, sign, mpz_cmpabs(remainder, divisor) >= 0))
        (sign < 0 ? mpz_sub_ui : mpz_add_ui)(quotient, quotient, 1);
    mpz_clears(divisor, remainder, nullptr);
    return convert_and_clear_mpz(quotient, scale, arena, out);
}

bool sl_decimal_divide(sl_decimal a, sl_decimal b, sl_arena *arena, sl_decimal *out) {
    int32_t leading_a = 0, leading_b = 0;
    int32_t weight = sl_decimal_get_weight(a, &leading_a) - sl_decimal_get_weight(b, &leading_b);
    if (leading_a <= leading_b) weight--;
    const int32_t scale = SL_MAX(DIVISION_DIGITS - 4 * weight, SL_MAX(a.scale, b.scale));
    return sl_decimal_divide_to_scale(a, b, SL_MIN(scale, MAX_DIVISION_SCALE), SL_HALF_AWAY, arena, out);
}

bool sl_decimal_round(sl_decimal number, int32_t scale, sl_rounding rounding, sl_arena *arena, sl_decimal *out) {
    scale = SL_MAX(SL_MIN(scale, SL_DECIMAL_MAX_SCALE), -SL_DECIMAL_MAX_SCALE);
    if (scale >= number.scale) return sl_decimal_add(number, sl_make_decimal(0, scale), arena, out);
    if (number.limb_count || scale < 0 || number.scale - scale > SL_INT64_DIGITS)
        return sl_decimal_divide_to_scale(number, sl_make_decimal(1, 0), scale, rounding, arena, out);
    const int64_t unit = sl_powers_of_ten[number.scale - scale], remainder = number.small % unit;
    const int sign = sl_decimal_get_sign(number);
    const bool round_away = remainder && should_round_away(rounding, sign, 2 * remainder * sign >= unit);
    *out = sl_make_decimal(number.small / unit + (round_away ? sign : 0), scale);
    return true;
}

sl_decimal sl_decimal_trim(sl_decimal number, sl_arena *arena) {
    if (!sl_decimal_get_sign(number)) return sl_make_decimal(0, 0);
    if (!number.limb_count) {
        for (; number.scale && number.small % 10 == 0; number.scale--) number.small /= 10;
        return number;
    }
    char digits[SL_DECIMAL_TEXT_SIZE];
    int32_t scale = number.scale;
    for (const char *end = sl_decimal_format_digits(number, digits); scale && end[-1] == '0'; end--) scale--;
    sl_decimal_round(number, scale, SL_TOWARD_ZERO, arena, &number);
    return number;
}
