#include "base/text.h"

#include "base/utf8.h"

/* Returns the byte length of the white-space character at `data`, or 0 if there is none. */
static uint32_t get_space_length(const char *data, uint32_t available) {
    const uint8_t first = (uint8_t)*data;
    if (first < 0x80) return first == ' ' || (first >= '\t' && first <= '\r');
    if (first != 0xC2 && first < 0xE1) return 0;
    int32_t code_point = 0;
    const uint32_t len = sl_utf8_decode(data, available, &code_point);
    if (!len) return 0;
    const utf8proc_category_t category = utf8proc_category(code_point);
    const bool invisible = code_point == 0x85 || code_point == 0x200B || code_point == 0xFEFF;
    const bool separator = category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP;
    return invisible || separator ? len : 0;
}

sl_text sl_text_trim_unicode(sl_text text) {
    while (text.len) {
        const uint32_t space_len = get_space_length(text.data, text.len);
        if (!space_len) break;
        text.data += space_len;
        text.len -= space_len;
    }
    while (text.len) {
        uint32_t last = text.len - 1;
        while (last && sl_is_utf8_continuation(text.data[last])) last--;
        if (get_space_length(text.data + last, text.len - last) != text.len - last) break;
        text.len = last;
    }
    return text;
}

sl_text sl_text_truncate(sl_text text, size_t max_len) {
    if (text.len <= max_len) return text;
    while (max_len && sl_is_utf8_continuation(text.data[max_len])) max_len--;
    text.len = (uint32_t)max_len;
    return text;
}

char *sl_format_unsigned(char *out, uint64_t number) {
    char digits[20];
    size_t first = sizeof digits;
    do {
        digits[--first] = (char)('0' + number % 10);
        number /= 10;
    } while (number);
    return mempcpy(out, digits + first, sizeof digits - first);
}
