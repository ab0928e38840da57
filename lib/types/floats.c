/* Type functions of real and double precision. A real is stored as the double of the same value. */
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "types/number_parser.h"
#include "types/number_types.h"
#include "types/type_ops.h"

bool sl_decimal_to_float(sl_decimal number, sl_type_id id, double *out) {
    const bool is_single = id == SL_REAL;
    /* If both operands are exactly representable, their quotient is correctly rounded. */
    if (!number.limb_count &&
        sl_unsigned_abs(number.small) <= (uint64_t)1 << (is_single ? FLT_MANT_DIG : DBL_MANT_DIG) &&
        number.scale <= (is_single ? 10 : SL_INT64_DIGITS)) {
        const int64_t unit = sl_powers_of_ten[number.scale];
        *out = is_single ? (double)((float)number.small / (float)unit) : (double)number.small / (double)unit;
        return true;
    }
    if (!number.limb_count && number.small && number.scale <= SL_INT64_DIGITS) {
        /* A quotient of at least 63 bits, with a sticky lowest bit, rounds like the exact quotient. */
        const uint64_t magnitude = sl_unsigned_abs(number.small), unit = (uint64_t)sl_powers_of_ten[number.scale];
        const int shift = 63 + __builtin_clzll(magnitude) - __builtin_clzll(unit);
        const sl_uint128 shifted = (sl_uint128)magnitude << shift;
        uint64_t bits = (uint64_t)(shifted / unit);
        bits |= (sl_uint128)bits * unit != shifted;
        *out = sl_decimal_get_sign(number) * ldexp(is_single ? (double)(float)bits : (double)bits, -shift);
        return true;
    }
    char text[SL_DECIMAL_TEXT_SIZE];
    char *end = sl_decimal_format_digits(number, text);
    *end = 'e';
    *sl_format_integer(end + 1, -number.scale) = '\0';
    *out = sl_decimal_get_sign(number) * (is_single ? (double)strtof(text, nullptr) : strtod(text, nullptr));
    return isfinite(*out) && (*out != 0 || !sl_decimal_get_sign(number));
}

/* A positive number: coefficient * 10^exponent. */
typedef struct {
    int64_t coefficient;
    int32_t exponent;
} scientific_number;

static scientific_number strip_trailing_zeros(scientific_number number) {
    if (!number.coefficient) return (scientific_number){};
    for (; number.coefficient % 10000 == 0; number.exponent += 4) number.coefficient /= 10000;
    for (; number.coefficient % 10 == 0; number.exponent++) number.coefficient /= 10;
    return number;
}

static scientific_number round_to_digits(double magnitude, int digit_count) {
    char text[40];
    snprintf(text, sizeof text, "%.*e", digit_count - 1, magnitude);
    scientific_number number = {};
    const char *pos = text;
    for (; *pos != 'e'; pos++)
        if (sl_is_digit(*pos)) number.coefficient = number.coefficient * 10 + (*pos - '0');
    number.exponent = (int32_t)strtol(pos + 1, nullptr, 10) - (digit_count - 1);
    return number;
}

/* Fast path: most floats originate from a short decimal, which one multiplication recovers. */
static bool find_short_decimal(double magnitude, bool is_single, scientific_number *out) {
    const int digit_count = is_single ? FLT_DIG : DBL_DIG;
    const double limit = (double)sl_powers_of_ten[digit_count];
    if (magnitude >= limit) return false;
    int32_t scale = is_single ? digit_count : digit_count + 3;
    while (magnitude * (double)sl_powers_of_ten[scale] >= limit) scale--;
    const double unit = (double)sl_powers_of_ten[scale];
    const int64_t coefficient = llrint(magnitude * unit);
    if ((is_single ? (double)((float)coefficient / (float)unit) : (double)coefficient / unit) != magnitude)
        return false;
    *out = strip_trailing_zeros((scientific_number){.coefficient = coefficient, .exponent = -scale});
    return true;
}

sl_decimal sl_decimal_from_float(double number, int digit_count, sl_arena *arena) {
    scientific_number rounded;
    if (digit_count != DBL_DIG || !find_short_decimal(fabs(number), false, &rounded))
        rounded = strip_trailing_zeros(round_to_digits(fabs(number), digit_count));
    char text[32];
    const char *end = sl_format_digits(text, (uint64_t)rounded.coefficient);
    sl_decimal result = {};
    sl_decimal_from_digits(sl_make_text(text, (size_t)(end - text)), -rounded.exponent, number < 0, arena, &result);
    return result;
}

/* PostgreSQL rejects a decimal that is exactly halfway between two floats, even though it round-trips. */
static bool does_round_trip(scientific_number number, double magnitude, bool is_single) {
    char text[48];
    snprintf(text, sizeof text, "%llde%d", (long long)number.coefficient, number.exponent);
    if ((is_single ? (double)strtof(text, nullptr) : strtod(text, nullptr)) != magnitude) return false;
    if (number.exponent < 0 || number.exponent > 23) return true;
    sl_uint128 odd_part = (sl_uint128)(number.coefficient >> __builtin_ctzll((uint64_t)number.coefficient));
    for (int32_t i = 0; i < number.exponent; i++) odd_part *= 5;
    return odd_part >> (is_single ? FLT_MANT_DIG : DBL_MANT_DIG) != 1;
}

/* For floats of moderate magnitude, in exact integer arithmetic: finds the nearest of the shortest decimals that lie
 * strictly between the midpoints to the two adjacent floats. */
static bool find_shortest_in_interval(double magnitude, bool is_single, scientific_number *out) {
    const int bits = is_single ? FLT_MANT_DIG : DBL_MANT_DIG;
    int exponent = 0;
    const double fraction = frexp(magnitude, &exponent);
    const int scale = DBL_DECIMAL_DIG - (int)floor((exponent - 1) * (M_LN2 / M_LN10)),
              shift = bits + 2 - exponent - scale;
    if (scale < 0 || scale > 27 || shift <= 0) return false;
    uint64_t power_of_five = 1;
    for (int i = 0; i < scale; i++) power_of_five *= 5;
    const sl_uint128 exact = (sl_uint128)(uint64_t)(fraction * (double)((uint64_t)4 << bits)) * power_of_five;
    uint64_t lower = (uint64_t)((exact - (sl_uint128)power_of_five * (fraction == 0.5 ? 1 : 2)) >> shift);
    uint64_t upper = (uint64_t)((exact + (sl_uint128)power_of_five * 2 - 1) >> shift);
    int dropped_count = 0;
    for (; upper / 10 > lower / 10; dropped_count++) upper /= 10, lower /= 10;
    const uint64_t unit = (uint64_t)sl_powers_of_ten[dropped_count];
    uint64_t nearest = (uint64_t)(exact >> shift) / unit;
    const sl_uint128 halfway = (sl_uint128)(2 * nearest + 1) * unit << (shift - 1);
    nearest += exact > halfway || (exact == halfway && nearest % 2);
    *out = (scientific_number){(int64_t)SL_MIN(SL_MAX(nearest, lower + 1), upper), dropped_count - scale};
    return true;
}

static scientific_number find_shortest_decimal(double magnitude, bool is_single) {
    scientific_number number;
    if (find_short_decimal(magnitude, is_single, &number) || find_shortest_in_interval(magnitude, is_single, &number))
        return number;
    const int max_digits = is_single ? FLT_DECIMAL_DIG : DBL_DECIMAL_DIG;
    int digit_count = is_single ? FLT_DIG : DBL_DIG;
    if (magnitude < (is_single ? (double)FLT_MIN : DBL_MIN)) digit_count = 1;
    int exponent = 0;
    const bool power_of_two = frexp(magnitude, &exponent) == 0.5;
    for (;; digit_count++) {
        number = round_to_digits(magnitude, digit_count);
        if (digit_count == max_digits || does_round_trip(number, magnitude, is_single)) break;
        number.coefficient++; /* the rounding interval of a power of two is wider above than below */
        if (power_of_two && does_round_trip(number, magnitude, is_single)) break;
    }
    return strip_trailing_zeros(number);
}

SL_CELL_PARSER(sl_float_parse) {
    sl_decimal number;
    const sl_value_state state = sl_parse_number(cell, options, false, arena, &number);
    if (state == SL_PRESENT) {
        if (!sl_decimal_to_float(number, type->id, &out->real)) return SL_OUT_OF_RANGE;
        if (out->real == 0 && cell.data[0] == '-') out->real = -0.0;
    } else if (sl_is_word_in_list(cell, "infinity +infinity -infinity inf +inf -inf")) {
        out->real = cell.data[0] == '-' ? -HUGE_VAL : HUGE_VAL;
    } else if (!options && sl_is_word_in_list(cell, "nan")) {
        out->real = (double)NAN;
    } else {
        return state;
    }
    return SL_PRESENT;
}

SL_ENCODER(sl_float_format) {
    if (isnan(value->real)) return stpcpy(out, "NaN");
    if (signbit(value->real)) *out++ = '-';
    if (isinf(value->real)) return stpcpy(out, "Infinity");
    const bool is_single = type->id == SL_REAL;
    const scientific_number number = find_shortest_decimal(fabs(value->real), is_single);
    const int32_t count = sl_decimal_get_magnitude(sl_make_decimal(number.coefficient, 0));
    const int32_t exponent = count + number.exponent - 1;
    if (exponent >= -4 && exponent < (is_single ? FLT_DIG : DBL_DIG)) {
        if (number.exponent >= 0) return sl_format_integer(out, number.coefficient * sl_powers_of_ten[number.exponent]);
        return sl_numeric_format(type, &(sl_value){.decimal = sl_make_decimal(number.coefficient, -number.exponent)},
                                 out);
    }
    out = sl_numeric_format(type, &(sl_value){.decimal = sl_make_decimal(number.coefficient, count - 1)}, out);
    return sl_format_padded(stpcpy(out, exponent < 0 ? "e-" : "e+"), (uint32_t)abs(exponent),
                            abs(exponent) < 100 ? 2 : 3);
}

static uint64_t get_double_bits(double number) {
    uint64_t bits = 0;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}

SL_ENCODER(sl_float_encode_binary) {
    if (type->id == SL_DOUBLE) return sl_put_big_endian(out, get_double_bits(value->real), 8);
    const float narrowed = (float)value->real;
    uint32_t bits = 0;
    memcpy(&bits, &narrowed, sizeof bits);
    return sl_put_big_endian(out, bits, 4);
}

/* Follows PostgreSQL's order: -0 equals +0, and NaN is the maximum. */
static int64_t get_float_sort_key(double number) {
    if (isnan(number)) return INT64_MAX;
    const int64_t magnitude = (int64_t)get_double_bits(fabs(number));
    return number < 0 ? -magnitude : magnitude;
}

SL_ENCODER(sl_float_encode_key) { return sl_put_integer_key(out, get_float_sort_key(value->real)); }

int sl_float_compare(const sl_value *a, const sl_value *b) {
    return SL_COMPARE(get_float_sort_key(a->real), get_float_sort_key(b->real));
}
