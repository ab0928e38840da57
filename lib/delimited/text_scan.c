#include "delimited/text_scan.h"

#include "base/byte_scan.h"
#include "base/encoding.h"
#include "base/memory.h"
#include "base/multiversion.h"
#include "base/utf8.h"
#include "delimited/byte_vector.h"
#include "delimited/record.h"

SL_MULTIVERSION int64_t sl_count_lines(const char *data, size_t len) {
    enum { WINDOW_BLOCKS = 64, WINDOW_SIZE = WINDOW_BLOCKS * SL_SCAN_BLOCK_SIZE };
    int64_t count = 0;
    uint64_t carry = 0; /* 1 if the previous block ended with CR */
    for (size_t pos = 0; pos < len; pos += WINDOW_SIZE) {
        const size_t size = SL_MIN(len - pos, (size_t)WINDOW_SIZE);
        sl_byte_masks masks[WINDOW_BLOCKS];
        sl_scan_bytes(data + pos, size, "\r\n\n\n", masks);
        for (size_t block = 0; block * SL_SCAN_BLOCK_SIZE < size; block++) {
            const uint64_t cr_mask = masks[block].matches[0], lf_mask = masks[block].matches[1];
            count += sl_count_bits(cr_mask | (lf_mask & ~(cr_mask << 1 | carry)));
            carry = cr_mask >> 63;
        }
    }
    return count;
}

size_t sl_get_line_length(const char *data, size_t len) {
    size_t pos = 0;
    while (pos < len && !sl_is_line_end(data[pos])) pos++;
    if (pos == len) return len;
    return pos + 1 + (data[pos] == '\r' && pos + 1 < len && data[pos + 1] == '\n');
}

size_t sl_find_line_start(const char *data, size_t pos) {
    while (pos && !sl_is_line_end(data[pos - 1])) pos--;
    return pos;
}

#define BYTE(value) ((int8_t)(value))

/* In signed order, continuation bytes come first, then lead bytes, then ASCII. */
static inline sl_byte_vector match_lead_bytes(sl_byte_vector bytes, uint8_t min_lead) {
    return (bytes > BYTE(min_lead - 1)) & (bytes < 0);
}

/* Also reads the three bytes before `pos`. */
static inline sl_byte_vector match_suspect_bytes(const char *pos) {
    const sl_byte_vector current = sl_load_bytes(pos), prev1 = sl_load_bytes(pos - 1), prev2 = sl_load_bytes(pos - 2),
                         prev3 = sl_load_bytes(pos - 3);
    const sl_byte_vector continues = current < BYTE(0xC0), low = current < BYTE(0x90), middle = current < BYTE(0xA0);
    const sl_byte_vector must_continue =
        match_lead_bytes(prev1, 0xC0) | match_lead_bytes(prev2, 0xE0) | match_lead_bytes(prev3, 0xF0);
    const sl_byte_vector never_valid =
        (current == 0) | ((current & BYTE(0xFE)) == BYTE(0xC0)) | match_lead_bytes(current, 0xF5);
    const sl_byte_vector out_of_range = ((prev1 == BYTE(0xE0)) & middle) | ((prev1 == BYTE(0xED)) & ~middle) |
                                        ((prev1 == BYTE(0xF0)) & low) | ((prev1 == BYTE(0xF4)) & ~low);
    /* Mojibake is a letter from À to ÿ, then a character outside both that range and ASCII. */
    const sl_byte_vector mojibake = (prev2 == BYTE(0xC3)) & (current < 0) & ~(current == BYTE(0xC3));
    return (continues ^ must_continue) | never_valid | out_of_range | mojibake;
}

enum { LOOK_BACK = 3, STRIDE = 4 * SL_SIMD_WIDTH };

/* Whether the stride has only ASCII other than NUL, and À to ÿ, whose lead byte is 0xC3. That is most Western text, and
 * needs far fewer operations to validate. */
static inline bool is_common_stride(const char *pos) {
    sl_byte_vector common = ~(sl_byte_vector){};
    for (int i = 0; i < STRIDE; i += SL_SIMD_WIDTH) {
        const sl_byte_vector current = sl_load_bytes(pos + i), follows_lead = sl_load_bytes(pos + i - 1) == BYTE(0xC3);
        const sl_byte_vector starts_character = (current > 0) | (current == BYTE(0xC3));
        common &= ((current < BYTE(0xC0)) & follows_lead) | (starts_character & ~follows_lead);
    }
    return !sl_any_byte_set(~common);
}

static inline bool stride_has_suspect_byte(const char *pos) {
    sl_byte_vector suspect = {};
    for (int i = 0; i < STRIDE; i += SL_SIMD_WIDTH) suspect |= match_suspect_bytes(pos + i);
    return sl_any_byte_set(suspect);
}

static bool edge_has_suspect_byte(const char *data, size_t len, size_t pos) {
    char padded[LOOK_BACK + STRIDE];
    const size_t back = pos ? LOOK_BACK : 0;
    memset(padded, ' ', sizeof padded);
    memcpy(padded + LOOK_BACK - back, data + pos - back, back + SL_MIN(len - pos, (size_t)STRIDE));
    return stride_has_suspect_byte(padded + LOOK_BACK);
}

SL_MULTIVERSION size_t sl_find_suspect_byte(const char *data, size_t len) {
    if (edge_has_suspect_byte(data, len, 0)) return 0;
    size_t pos = STRIDE;
    for (bool was_common = false; pos + STRIDE <= len; pos += STRIDE) {
        const bool is_common = is_common_stride(data + pos);
        if (!(is_common && was_common) && stride_has_suspect_byte(data + pos)) return pos;
        was_common = is_common;
    }
    return pos < len && edge_has_suspect_byte(data, len, pos) ? pos : len;
}

void sl_append_escaped(sl_buffer *out, sl_text text) {
    size_t valid_start = 0;
    int32_t code_point = 0;
    for (size_t pos = 0; pos < text.len;) {
        const size_t len = text.data[pos] ? sl_utf8_decode(text.data + pos, text.len - pos, &code_point) : 0;
        pos += len;
        if (len) continue;
        sl_buffer_add(out, text.data + valid_start, pos - valid_start);
        if (text.data[pos] == SL_UNDECODABLE) sl_buffer_add_string(out, "\uFFFD");
        else sl_buffer_printf(out, "\\x%02X", (uint8_t)text.data[pos]);
        valid_start = ++pos;
    }
    sl_buffer_add(out, text.data + valid_start, text.len - valid_start);
}
