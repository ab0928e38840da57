/* Type functions of the integer types and numeric. */
#include "types/number_types.h"

#include "base/memory.h"
#include "types/number_parser.h"
#include "types/type_ops.h"
#include "types/vector_ops.h"

/* A workbook keeps 15 digits of a longer identifier, and replaces the others with zeros. */
static bool has_lost_precision(sl_text cell, const sl_parse_options *options) {
    if (!options) return false;
    if (sl_is_rounded_identifier(cell)) return true;
    if (!(cell.flags & SL_TEXT_NATIVE) || options->date_system == SL_DATE_SYSTEM_NONE || cell.len <= SL_WORKBOOK_DIGITS)
        return false;
    for (uint32_t i = 0; i < cell.len; i++)
        if (i < SL_WORKBOOK_DIGITS ? !sl_is_digit(cell.data[i]) : cell.data[i] != '0') return false;
    return true;
}

SL_CELL_PARSER(sl_integer_parse) {
    if (has_lost_precision(cell, options)) return SL_PRECISION_LOST;
    sl_decimal number;
    const sl_value_state state = sl_parse_number(cell, options, true, arena, &number);
    if (state != SL_PRESENT) return state;
    if (number.scale) number = sl_decimal_trim(number, arena);
    if (number.scale) return SL_INVALID;
    if (number.limb_count || !sl_integer_fits(type->id, number.small)) return SL_OUT_OF_RANGE;
    out->integer = number.small;
    return SL_PRESENT;
}

SL_ENCODER(sl_integer_format) { return sl_format_integer(out, value->integer); }

SL_ENCODER(sl_integer_encode_key) { return sl_put_integer_key(out, value->integer); }

SL_ENCODER(sl_int16_encode_binary) { return sl_put_big_endian(out, (uint64_t)value->integer, 2); }

SL_ENCODER(sl_int32_encode_binary) { return sl_put_big_endian(out, (uint64_t)value->integer, 4); }

SL_ENCODER(sl_int64_encode_binary) { return sl_put_big_endian(out, (uint64_t)value->integer, 8); }

int sl_integer_compare(const sl_value *a, const sl_value *b) { return SL_COMPARE(a->integer, b->integer); }

SL_CELL_PARSER(sl_numeric_parse) {
    if (type->size != SL_UNBOUNDED && type->scale == 0 && has_lost_precision(cell, options)) return SL_PRECISION_LOST;
    return sl_parse_number(cell, options, false, arena, &out->decimal);
}

SL_TYPMOD_FUNCTION(sl_numeric_apply_typmod) {
    if (type->size == SL_UNBOUNDED) return SL_PRESENT;
    sl_decimal result;
    if (!sl_decimal_round(value->decimal, type->scale, SL_HALF_AWAY, arena, &result)) return SL_OUT_OF_RANGE;
    if (sl_decimal_get_sign(result) && sl_decimal_get_magnitude(result) > type->size - type->scale)
        return SL_OUT_OF_RANGE;
    if (type->variant == SL_MONEY && result.limb_count) return SL_OUT_OF_RANGE;
    *rounded_count += type->scale < value->decimal.scale && sl_decimal_compare(result, value->decimal) != 0;
    value->decimal = result;
    return SL_PRESENT;
}

SL_ENCODER(sl_numeric_format) {
    const sl_decimal number = value->decimal;
    if (sl_decimal_get_sign(number) < 0) *out++ = '-';
    char *end = sl_decimal_format_digits(number, out);
    if (!number.scale) return end;
    const size_t count = (size_t)(end - out), scale = (size_t)number.scale;
    if (count > scale) {
        memmove(end - scale + 1, end - scale, scale);
        *(end - scale) = '.';
        return end + 1;
    }
    memmove(out + 2 + scale - count, out, count);
    memset(out, '0', 2 + scale - count);
    out[1] = '.';
    return out + 2 + scale;
}

/* The digits of a nonzero number, without leading or trailing zeros. */
typedef struct {
    int32_t count, exponent; /* the first digit has weight 10^exponent */
    char digits[SL_DECIMAL_TEXT_SIZE];
} significant_digits;

static void find_significant_digits(sl_decimal number, significant_digits *out) {
    out->count = (int32_t)(sl_decimal_format_digits(number, out->digits) - out->digits);
    out->exponent = out->count - number.scale - 1;
    while (out->digits[out->count - 1] == '0') out->count--;
}

/* Returns `width` digits from index `start` as an integer. Indexes outside the digits read as 0. */
static uint32_t get_digit_group(const significant_digits *number, int32_t start, int32_t width) {
    uint32_t group = 0;
    for (int32_t i = start; i < start + width; i++)
        group = group * 10 + (i >= 0 && i < number->count ? (uint32_t)(number->digits[i] - '0') : 0);
    return group;
}

SL_ENCODER(sl_numeric_encode_binary) {
    const int sign = sl_decimal_get_sign(value->decimal);
    if (!sign) return sl_put_numeric_header(out, 0, 0, false, value->decimal.scale);
    significant_digits number;
    find_significant_digits(value->decimal, &number);
    const int32_t weight = (int32_t)sl_floor_divide(number.exponent, 4), first = number.exponent - 4 * weight - 3;
    out = sl_put_numeric_header(out, (number.count - first + 3) / 4, weight, sign < 0, value->decimal.scale);
    for (int32_t start = first; start < number.count; start += 4)
        out = sl_put_big_endian(out, get_digit_group(&number, start, 4), 2);
    return out;
}

/* Writes the sign, the exponent of the first digit, then digit pairs whose low bit is set if more follow. For a
 * negative number, all bytes after the sign are inverted. */
SL_ENCODER(sl_numeric_encode_key) {
    const int sign = sl_decimal_get_sign(value->decimal);
    *out++ = (char)(2 + sign);
    if (!sign) return out;
    significant_digits number;
    find_significant_digits(value->decimal, &number);
    const uint32_t invert = sign < 0 ? UINT32_MAX : 0;
    out = sl_put_big_endian(out, (uint32_t)(number.exponent + 0x8000) ^ invert, 2);
    for (int32_t start = 0; start < number.count; start += 2)
        *out++ = (char)((2 * get_digit_group(&number, start, 2) + (start + 2 < number.count)) ^ invert);
    return out;
}

int sl_numeric_compare(const sl_value *a, const sl_value *b) { return sl_decimal_compare(a->decimal, b->decimal); }
