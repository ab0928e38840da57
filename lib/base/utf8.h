/* utf8.h: decodes, encodes, validates and counts UTF-8 characters. */
#pragma once
#include <utf8proc.h>

#include "base/text.h"

constexpr uint64_t SL_NON_ASCII_BITS = 0x8080808080808080; /* mask for sl_load_word */

static inline bool sl_is_utf8_continuation(char byte) { return ((uint8_t)byte & 0xC0) == 0x80; }

/* Decodes the character at `data` into *code_point. Returns its length in bytes, or 0 if `size` is 0 or the bytes are
 * not valid UTF-8. */
static inline uint32_t sl_utf8_decode(const char *data, size_t size, int32_t *code_point) {
    *code_point = size ? (uint8_t)*data : 0;
    if (*code_point < 0x80) return size != 0;
    const utf8proc_ssize_t len = utf8proc_iterate((const uint8_t *)data, (utf8proc_ssize_t)size, code_point);
    return len > 0 ? (uint32_t)len : 0;
}

/* Writes up to 4 bytes to `out` and returns the end. */
static inline char *sl_put_utf8(char *out, int32_t code_point) {
    if (code_point >= 0x80) return out + utf8proc_encode_char(code_point, (uint8_t *)out);
    *out = (char)code_point;
    return out + 1;
}

/* NUL is a valid character. */
bool sl_is_valid_utf8(sl_text text);

static inline bool sl_text_is_ascii(sl_text text) {
    uint64_t bits = 0;
    if (text.len < 8) {
        for (uint32_t offset = 0; offset < text.len; offset++) bits |= (uint8_t)text.data[offset];
    } else {
        bits = sl_load_word(text.data) | sl_load_word(text.data + text.len - 8);
        for (size_t offset = 8; offset + 8 < text.len; offset += 8) bits |= sl_load_word(text.data + offset);
    }
    return !(bits & SL_NON_ASCII_BITS);
}

/* `text` must be valid UTF-8. */
static inline uint32_t sl_utf8_count_characters(sl_text text) {
    if (sl_text_is_ascii(text)) return text.len;
    uint32_t count = 0;
    for (uint32_t offset = 0; offset < text.len; offset++) count += !sl_is_utf8_continuation(text.data[offset]);
    return count;
}
