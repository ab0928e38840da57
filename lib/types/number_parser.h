/* number_parser.h: parses numbers in user formats. docs/values.md lists the formats. */
#pragma once
#include "types/decimal.h"
#include "types/text_cursor.h"
#include "types/type.h"

/* A longer digit sequence may be an identifier that a workbook rounded, so the fast paths reject it. */
enum { SL_WORKBOOK_DIGITS = 15 };

/* Parses any supported format exactly, and updates options->format_stats. If `options` is NULL or the cell is
 * SL_TEXT_NATIVE, accepts only the canonical format: sign, digits, point, exponent. While the decimal separator is
 * unknown, 1.234 is 1234 if `is_integer`, since only that interpretation is valid. */
sl_value_state sl_parse_number(sl_text cell, sl_parse_options *options, bool is_integer, sl_arena *arena,
                               sl_decimal *out);

/* Loads a text of 1 to 8 bytes into the high bytes of a word, after leading '0' characters. */
SL_INLINE uint64_t sl_load_short_number(sl_text text) {
    return sl_load_partial_word(text) << (64 - 8 * text.len) | SL_EIGHT_ZEROS >> 8 >> 8 * (text.len - 1);
}

/* Sets the top bit of each byte of `digits` that exceeds 9, and clears all other bits. */
SL_INLINE uint64_t sl_find_non_digits(uint64_t digits) {
    return (((digits & 0x7F7F7F7F7F7F7F7F) + 0x7676767676767676) | digits) & 0x8080808080808080;
}

/* `digits` has one digit value per byte, the most significant in the lowest. */
SL_INLINE uint64_t sl_join_eight_digits(uint64_t digits) {
    const uint64_t twos = (digits * 2561 >> 8) & 0x00FF00FF00FF00FF;
    return ((twos * 6553601 >> 16) & 0x0000FFFF0000FFFF) * 42949672960001 >> 32;
}

/* Removes the byte whose top bit is `marker`, which must not be the highest, and moves the lower bytes up. */
SL_INLINE uint64_t sl_remove_byte(uint64_t word, uint64_t marker) {
    return (word & ((marker >> 7) - 1)) << 8 | (word & (0 - (marker << 1)));
}

/* Parses a cell of up to 8 bytes without a branch per byte: 12, 12.5, 12,50 or 1.234,50, with at most two decimals. */
SL_INLINE bool sl_parse_short_number(sl_text cell, sl_parse_options *options, bool canonical, sl_decimal *out) {
    const uint64_t text = sl_load_short_number(cell), digits = text ^ SL_EIGHT_ZEROS,
                   others = sl_find_non_digits(digits);
    if (!others) {
        *out = sl_make_decimal((int64_t)sl_join_eight_digits(digits), 0);
        return true;
    }
    const int scale = __builtin_clzll(others) / 8;
    if (scale < 1 || scale > 2) return false;
    const uint64_t point = UINT64_C(1) << (63 - 8 * scale), group = others ^ point;
    const char separator = (char)(text >> (56 - 8 * scale)), group_separator = (char)(text >> (24 - 8 * scale));
    const bool is_group_valid = (group == point >> 32) & (group_separator + separator == '.' + ',') &
                                ((uint8_t)(cell.data[0] - '1') < 9) & !canonical;
    const bool is_separator_valid = separator == '.' || (separator == ',' && !canonical);
    if (!(is_separator_valid & (is_group_valid | (group == 0)))) return false;
    if (!canonical)
        options->format_stats.separator_counts[separator == '.' ? SL_SEPARATOR_POINT : SL_SEPARATOR_COMMA]++;
    /* Without a group separator, the second call removes the zero byte that the first has added. */
    const uint64_t joined = sl_remove_byte(sl_remove_byte(digits, point), group << 8 | (uint64_t)!group << 7);
    *out = sl_make_decimal((int64_t)sl_join_eight_digits(joined), scale);
    return true;
}

/* Fast path of sl_parse_number, with the same result and format_stats: 12, -12.5, 12,50 and 1.234,50. Returns false for
 * other formats, without updating the stats. */
SL_INLINE bool sl_parse_number_fast(sl_text cell, sl_parse_options *options, sl_decimal *out) {
    if (cell.len - 1 > SL_INT64_DIGITS) return false;
    const char *pos = cell.data, *const end = pos + cell.len;
    const bool negative = *pos == '-', canonical = !options || cell.flags & SL_TEXT_NATIVE;
    if (cell.len <= 8 && sl_parse_short_number(cell, options, canonical, out)) return true;
    const char *const first = pos += negative, *separator = nullptr, *group = nullptr;
    uint64_t number = 0;
    for (; pos < end; pos++) {
        if (sl_is_digit(*pos)) {
            number = number * 10 + (uint8_t)(*pos - '0');
        } else {
            if ((*pos != '.' && *pos != ',') || group) return false;
            group = separator;
            separator = pos;
        }
    }
    const int32_t scale = separator ? (int32_t)(end - separator - 1) : 0;
    if (!separator) {
        if (first == end || cell.len > SL_WORKBOOK_DIGITS) return false;
    } else if (canonical) {
        if (*separator != '.' || group || !scale) return false;
    } else {
        const bool may_group = *first > '0' && (group ? group : separator) - first <= 3;
        if (!scale || (group && !(may_group && separator - group == 4 && *group != *separator))) return false;
        const sl_decimal_separator detected = *separator == '.' ? SL_SEPARATOR_POINT : SL_SEPARATOR_COMMA;
        const bool ambiguous = !group && may_group && scale == 3;
        if (ambiguous && options->separator != detected) return false;
        if (ambiguous) sl_count_ambiguous_number(&options->format_stats, detected);
        else options->format_stats.separator_counts[detected]++;
    }
    *out = sl_make_decimal(negative ? -(int64_t)number : (int64_t)number, scale);
    return true;
}

/* Accepts only digits. */
SL_INLINE bool sl_parse_integer_fast(sl_text cell, int64_t *out) {
    if (cell.len - 1 >= SL_WORKBOOK_DIGITS) return false;
    if (cell.len >= 4 && cell.len <= 8) {
        const uint64_t digits = sl_load_short_number(cell) ^ SL_EIGHT_ZEROS;
        if (sl_find_non_digits(digits)) return false;
        *out = (int64_t)sl_join_eight_digits(digits);
        return true;
    }
    int64_t number = 0;
    for (uint32_t i = 0; i < cell.len; i++) {
        if (!sl_is_digit(cell.data[i])) return false;
        number = number * 10 + (cell.data[i] - '0');
    }
    *out = number;
    return true;
}
