/* integer_format.h: integer formatting and binary encoding, inlined for the per-cell loops.
 * Each writer returns the end of its output, and may overwrite up to SL_WRITE_PADDING bytes after it. */
#pragma once
#include <endian.h>

#include "base/text.h"

#define SL_INLINE [[gnu::always_inline]] static inline
#define SL_FLATTEN [[gnu::flatten]] /* inlines all callees, so that a cursor stays in registers */
#define SL_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
constexpr uint64_t SL_EIGHT_ZEROS = 0x3030303030303030;

enum { SL_WRITE_PADDING = 8 };

static inline bool sl_is_digit(char byte) { return (uint8_t)(byte - '0') < 10; }

static inline bool sl_is_letter(char byte) { return (uint8_t)((byte | 0x20) - 'a') < 26; }

static inline int sl_to_lower_ascii(char byte) { return byte | ((uint8_t)(byte - 'A') < 26) << 5; }

static inline uint64_t sl_unsigned_abs(int64_t number) { return number < 0 ? -(uint64_t)number : (uint64_t)number; }

/* Both require a positive `divisor`. */
static inline int64_t sl_floor_divide(int64_t number, int64_t divisor) {
    return number / divisor - (number % divisor < 0);
}

static inline int64_t sl_floor_modulo(int64_t number, int64_t divisor) {
    const int64_t remainder = number % divisor;
    return remainder < 0 ? remainder + divisor : remainder;
}

/* Stores `word` little-endian and unaligned. */
static inline void sl_store_word(char *out, uint64_t word) {
    word = htole64(word);
    memcpy(out, &word, sizeof word);
}

/* Loads a text of up to 8 bytes as a little-endian integer, and reads nothing past its end. */
SL_INLINE uint64_t sl_load_partial_word(sl_text text) {
    uint64_t word = 0;
    if (text.len >= 4) {
        uint32_t head = 0, tail = 0;
        memcpy(&head, text.data, sizeof head);
        memcpy(&tail, text.data + text.len - sizeof tail, sizeof tail);
        word = le32toh(head) | (uint64_t)le32toh(tail) << 8 * (text.len - sizeof tail);
    } else if (text.len) {
        const uint8_t *bytes = (const uint8_t *)text.data;
        word = bytes[0] | (uint64_t)bytes[text.len / 2] << 8 * (text.len / 2) |
               (uint64_t)bytes[text.len - 1] << 8 * (text.len - 1);
    }
    return word;
}

/* Writes the low `size` bytes of `number`, most significant first. */
static inline char *sl_put_big_endian(char *out, uint64_t number, unsigned size) {
    sl_store_word(out, __builtin_bswap64(number << (64 - 8 * size)));
    return out + size;
}

/* The three digits of each index, one per byte, the most significant in the lowest. A table of four would not stay in
 * the L1 cache. */
extern const uint32_t sl_three_digits[1000];

/* Returns the 8 digits of `number` (< 10^8), one per byte. */
static inline uint64_t sl_extract_eight_digits(uint32_t number) {
    const uint32_t millions = number / 1000000, thousands = number / 1000;
    return sl_three_digits[millions] >> 8 | (uint64_t)sl_three_digits[thousands - 1000 * millions] << 16 |
           (uint64_t)sl_three_digits[number - 1000 * thousands] << 40;
}

SL_INLINE char *sl_format_short_digits(char *out, uint32_t number) {
    const uint64_t digits = sl_extract_eight_digits(number);
    const int zero_count = __builtin_ctzll(digits | (uint64_t)1 << 56) / 8;
    sl_store_word(out, (digits | SL_EIGHT_ZEROS) >> 8 * zero_count);
    return out + 8 - zero_count;
}

SL_INLINE char *sl_format_digits(char *out, uint64_t number) {
    if (number < 100000000) return sl_format_short_digits(out, (uint32_t)number);
    if (number >= 10000000000000000) return sl_format_unsigned(out, number);
    out = sl_format_short_digits(out, (uint32_t)(number / 100000000));
    sl_store_word(out, sl_extract_eight_digits((uint32_t)(number % 100000000)) | SL_EIGHT_ZEROS);
    return out + 8;
}

/* Writes exactly `width` digits (1 to 8), zero-padded. */
static inline char *sl_format_padded(char *out, uint32_t number, int width) {
    sl_store_word(out, (sl_extract_eight_digits(number) | SL_EIGHT_ZEROS) >> 8 * (8 - width));
    return out + width;
}

SL_INLINE char *sl_format_integer(char *out, int64_t number) {
    *out = '-';
    return sl_format_digits(out + (number < 0), sl_unsigned_abs(number));
}

/* Writes one byte for sign and length, then the minimum number of bytes that represent `number`. */
SL_INLINE char *sl_put_integer_key(char *out, int64_t number) {
    const uint64_t significant = number < 0 ? ~(uint64_t)number : (uint64_t)number;
    const unsigned size = 8 - (unsigned)__builtin_clzll(significant | 1) / 8;
    *out = (char)(number < 0 ? 0x80 - size : 0x80 + size);
    return sl_put_big_endian(out + 1, (uint64_t)number, size);
}
