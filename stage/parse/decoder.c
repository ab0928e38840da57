#include "stage/parse/decoder.h"

#include <pthread.h>

#include "base/byte_scan.h"
#include "base/memory.h"
#include "base/multiversion.h"
#include "base/utf8.h"

/* Converts each byte separately with iconv. Returns false unless the encoding is a single-byte ASCII superset. */
static bool build_code_page(sl_converter converter, sl_code_page *page) {
    sl_buffer output = {};
    bool ok = true;
    for (unsigned value = 0; ok && value < 256; value++, output.len = 0) {
        const char byte = (char)value;
        sl_converter_flush(converter, nullptr);
        if (sl_converter_convert(converter, &(sl_text){.data = &byte, .len = 1}, &output) == SL_CONVERSION_INVALID)
            sl_buffer_add_byte(&output, SL_UNDECODABLE);
        ok = output.len && output.len <= sizeof page->characters->bytes && (value >= 0x80 || *output.data == byte);
        if (!ok || value < 0x80) continue;
        memcpy(page->characters[value - 0x80].bytes, output.data, output.len);
        page->characters[value - 0x80].len = (uint8_t)output.len;
    }
    sl_buffer_free(&output);
    return ok;
}

static sl_code_page windows_1252;

static void init_windows_1252(void) {
    sl_converter converter = sl_converter_open(SL_WINDOWS_1252);
    if (converter) build_code_page(converter, &windows_1252);
    sl_converter_close(converter);
}

const sl_code_page *sl_get_windows_1252(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, init_windows_1252);
    return &windows_1252;
}

bool sl_encoding_open(sl_encoding *encoding, const char *name, sl_error *err) {
    *encoding = (sl_encoding){};
    name = sl_resolve_encoding(name);
    if (sl_encoding_name_equal(name, SL_UTF8)) return true;
    if (sl_encoding_name_equal(name, "UTF-16LE")) encoding->kind = SL_ENCODING_UTF16LE;
    if (sl_encoding_name_equal(name, "UTF-16BE")) encoding->kind = SL_ENCODING_UTF16BE;
    if (encoding->kind != SL_ENCODING_UTF8) return true;

    if (!(encoding->converter = sl_converter_open(name))) {
        sl_error_set(err, SL_BAD_ENVIRONMENT, "this system cannot convert from the encoding \"%s\"", name);
        return sl_fail_hint(err, "\"iconv -l\" lists the encodings that it has.");
    }
    encoding->kind = build_code_page(encoding->converter, &encoding->page) ? SL_ENCODING_TABLE : SL_ENCODING_ICONV;
    if (encoding->kind == SL_ENCODING_TABLE) sl_converter_close(encoding->converter);
    return true;
}

void sl_encoding_close(sl_encoding *encoding) {
    if (encoding->kind == SL_ENCODING_ICONV) sl_converter_close(encoding->converter);
    encoding->kind = SL_ENCODING_UTF8;
}

void sl_encoding_reset(sl_encoding *encoding) {
    if (encoding->kind == SL_ENCODING_ICONV) sl_converter_flush(encoding->converter, nullptr);
}

static size_t decode_with_iconv(sl_converter converter, const sl_buffer *in, bool is_final, sl_buffer *out) {
    sl_text input = sl_buffer_to_text(in);
    while (input.len) {
        const sl_conversion_result result = sl_converter_convert(converter, &input, out);
        if (result == SL_CONVERSION_COMPLETE || (result == SL_CONVERSION_TRUNCATED && !is_final)) break;
        sl_buffer_add_byte(out, SL_UNDECODABLE);
        if (input.len) input = sl_make_text(input.data + 1, input.len - 1);
    }
    if (is_final) sl_converter_flush(converter, out); /* some decoders buffer a letter in case an accent follows */
    return in->len - input.len;
}

enum { UNIT_COUNT = 8, HIGH_SURROGATE = 0xD800, LOW_SURROGATE = 0xDC00, SURROGATE_MASK = 0xFC00 };

/* Writes the low bytes of the next UNIT_COUNT code units. Returns the number of leading units that are ASCII. */
static inline size_t narrow_ascii(const uint8_t *src, bool big_endian, char *dest) {
    typedef uint16_t wide [[gnu::vector_size(2 * UNIT_COUNT)]];
    typedef int8_t narrow [[gnu::vector_size(UNIT_COUNT)]];
    const bool host_big_endian = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__;
    wide units;
    memcpy(&units, src, sizeof units);
    if (big_endian != host_big_endian) units = units << 8 | units >> 8;
    const narrow low = __builtin_convertvector(units, narrow);
    const narrow flags = __builtin_convertvector((units & 0xFF80) == 0, narrow);
    uint64_t ascii = 0;
    memcpy(dest, &low, sizeof low);
    memcpy(&ascii, &flags, sizeof ascii);
    if (!~ascii) return UNIT_COUNT;
    return (size_t)(host_big_endian ? __builtin_clzll(~ascii) : __builtin_ctzll(~ascii)) / 8;
}

static int32_t load_code_unit(const uint8_t *pos, bool big_endian) { return pos[!big_endian] << 8 | pos[big_endian]; }

/* Avoids iconv, which would take longer than all other parsing combined. */
static size_t decode_utf16(bool big_endian, const sl_buffer *in, bool is_final, sl_buffer *out) {
    const uint8_t *const data = (const uint8_t *)in->data;
    char *dest = sl_buffer_reserve(out, in->len / 2 * 3 + 1);
    size_t pos = 0;
    while (in->len - pos >= 2) {
        if (in->len - pos > 2 * (size_t)UNIT_COUNT + 1) {
            const size_t ascii = narrow_ascii(data + pos, big_endian, dest);
            if (ascii == UNIT_COUNT) { /* a constant stride avoids a data dependency for the next load */
                pos += 2 * (size_t)UNIT_COUNT;
                dest += UNIT_COUNT;
                continue;
            }
            pos += 2 * ascii;
            dest += ascii;
        }
        int32_t code = load_code_unit(data + pos, big_endian);
        if ((code & SURROGATE_MASK) == HIGH_SURROGATE) {
            if (in->len - pos < 4) break;
            const int32_t low = load_code_unit(data + pos + 2, big_endian);
            if ((low & SURROGATE_MASK) == LOW_SURROGATE) {
                code = 0x10000 + ((code - HIGH_SURROGATE) << 10) + (low - LOW_SURROGATE);
                pos += 2;
            }
        }
        pos += 2;
        if (utf8proc_codepoint_valid(code)) dest = sl_put_utf8(dest, code);
        else *dest++ = SL_UNDECODABLE;
    }
    if (is_final && pos < in->len) *dest++ = SL_UNDECODABLE;
    sl_buffer_set_end(out, dest);
    return is_final ? in->len : pos;
}

size_t sl_encoding_decode(sl_encoding *encoding, const sl_buffer *in, bool is_final, sl_buffer *out) {
    if (encoding->kind == SL_ENCODING_ICONV) return decode_with_iconv(encoding->converter, in, is_final, out);
    return decode_utf16(encoding->kind == SL_ENCODING_UTF16BE, in, is_final, out);
}

enum { WINDOW_BLOCKS = 64, WINDOW_SIZE = WINDOW_BLOCKS * SL_SCAN_BLOCK_SIZE };

static char *decode_window(const sl_code_page *page, const char *data, size_t len, char *dest) {
    sl_byte_masks masks[WINDOW_BLOCKS];
    uint32_t offsets[WINDOW_SIZE + 8], *end = offsets;
    sl_scan_bytes(data, len, (char[SL_NEEDLE_COUNT]){}, masks);
    for (uint32_t pos = 0; pos < len; pos += SL_SCAN_BLOCK_SIZE)
        if (masks[pos / SL_SCAN_BLOCK_SIZE].non_ascii)
            end = sl_put_bit_positions(end, pos, masks[pos / SL_SCAN_BLOCK_SIZE].non_ascii);

    size_t start = 0;
    for (const uint32_t *offset = offsets; offset < end; offset++) {
        const size_t ascii_len = *offset - start, index = (uint8_t)data[*offset] - 0x80U;
        memcpy(dest, data + start, SL_BUFFER_PADDING);
        if (ascii_len > SL_BUFFER_PADDING) memcpy(dest, data + start, ascii_len);
        memcpy(dest + ascii_len, &page->characters[index], sizeof page->characters[index]);
        dest += ascii_len + page->characters[index].len;
        start = *offset + 1;
    }
    return sl_put_bytes(dest, data + start, len - start);
}

SL_MULTIVERSION void sl_code_page_decode(const sl_code_page *page, const sl_buffer *in, sl_buffer *out) {
    sl_buffer_reserve(out, in->len);
    for (size_t pos = 0; pos < in->len; pos += WINDOW_SIZE) {
        const size_t len = SL_MIN(in->len - pos, (size_t)WINDOW_SIZE);
        sl_buffer_set_end(out, decode_window(page, in->data + pos, len, sl_buffer_reserve(out, 3 * len)));
    }
}
