/* number_types.h: helpers that the numeric type functions share with the vector loops and the casts. */
#pragma once
#include <stddef.h>

#include "types/decimal.h"
#include "types/integer_format.h"
#include "types/type.h"

static inline bool sl_integer_fits(sl_type_id id, int64_t number) {
    return id == SL_BIGINT || (id == SL_INTEGER ? number == (int32_t)number : number == (int16_t)number);
}

/* Converts to the nearest real or double. Returns false on overflow, or if a nonzero number underflows to zero. */
bool sl_decimal_to_float(sl_decimal number, sl_type_id id, double *out);
/* Converts a finite float, rounded to `digit_count` significant digits, without trailing zeros. */
sl_decimal sl_decimal_from_float(double number, int digit_count, sl_arena *arena);

/* Fast path of `format_text` for up to 8 digits. Returns NULL for a longer number. */
SL_INLINE char *sl_format_decimal_fast(char *out, sl_decimal number) {
    const uint64_t magnitude = sl_unsigned_abs(number.small);
    if (number.limb_count || magnitude >= 100000000 || number.scale > 7) return nullptr;
    const uint64_t digits = sl_extract_eight_digits((uint32_t)magnitude), text = digits | SL_EIGHT_ZEROS;
    const int integer_digits = 8 - number.scale,
              zero_count = __builtin_ctzll(digits | (uint64_t)1 << 8 * (integer_digits - 1)) / 8;
    *out = '-';
    out += number.small < 0;
    sl_store_word(out, text >> 8 * zero_count);
    out += integer_digits - zero_count;
    if (!number.scale) return out;
    *out = '.';
    sl_store_word(out + 1, text >> 8 * integer_digits);
    return out + 1 + number.scale;
}

enum { SL_NUMERIC_NEGATIVE = 0x4000 };

static inline char *sl_put_numeric_header(char *out, int32_t group_count, int32_t weight, bool negative,
                                          int32_t scale) {
    const uint64_t sign = negative ? SL_NUMERIC_NEGATIVE : 0;
    return sl_put_big_endian(
        out, (uint64_t)group_count << 48 | (uint64_t)(uint16_t)weight << 32 | sign << 16 | (uint64_t)scale, 8);
}

/* Fast path of `encode_binary` for up to 12 integer and 4 fractional digits. Returns NULL for other numbers. */
SL_INLINE char *sl_put_numeric_fast(char *out, sl_decimal number) {
    const uint64_t magnitude = sl_unsigned_abs(number.small);
    if (number.limb_count || number.scale > 4 || magnitude >= 1000000000000) return nullptr;
    if (!magnitude) return sl_put_numeric_header(out, 0, 0, false, number.scale);
    const uint64_t units = magnitude * (uint64_t)sl_powers_of_ten[4 - number.scale];
    const uint32_t high = (uint32_t)(units / 100000000), low = (uint32_t)(units % 100000000);
    const uint64_t groups =
        (uint64_t)(high / 10000) << 48 | (uint64_t)(high % 10000) << 32 | (low / 10000) << 16 | low % 10000;
    const int leading = __builtin_clzll(groups) / 16, count = 4 - leading - __builtin_ctzll(groups) / 16;
    out = sl_put_numeric_header(out, count, 2 - leading, number.small < 0, number.scale);
    sl_put_big_endian(out, groups << 16 * leading, 8);
    return out + (ptrdiff_t)2 * count;
}
