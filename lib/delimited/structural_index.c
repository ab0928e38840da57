#include "delimited/structural_index.h"

#include "base/byte_scan.h"
#include "base/memory.h"
#include "delimited/record.h"
#include "delimited/text_scan.h"

enum { WINDOW_BLOCKS = 64, WINDOW_SIZE = WINDOW_BLOCKS * SL_SCAN_BLOCK_SIZE, BITMAP_COUNT = 4 };

static void index_window(const sl_structural_index *in, size_t pos) {
    const size_t len = SL_MIN(in->len - pos, (size_t)WINDOW_SIZE), first = pos / SL_SCAN_BLOCK_SIZE;
    sl_byte_masks common[WINDOW_BLOCKS], other[WINDOW_BLOCKS];
    const sl_byte_masks *delimiters = in->dialect.delimiter == ',' ? common : other;
    sl_scan_bytes(in->text + pos, len, ",\"\r\n", common);
    if (delimiters == other) sl_scan_bytes(in->text + pos, len, (char[SL_NEEDLE_COUNT]){in->dialect.delimiter}, other);
    for (size_t i = 0; i * SL_SCAN_BLOCK_SIZE < len; i++) {
        const uint64_t *matches = common[i].matches, line_ends = matches[2] | matches[3];
        in->delimiters[first + i] = delimiters[i].matches[0];
        in->quotes[first + i] = matches[1];
        in->line_ends[first + i] = line_ends;
        in->stops[first + i] = delimiters[i].matches[0] | matches[0] | matches[1] | line_ends;
    }
}

void sl_find_text_guard(sl_structural_index *in) {
    const char *const end = in->text + in->len, *match = in->text + in->pos;
    while ((match = memchr(match, '\'', (size_t)(end - match))) && match > in->text && sl_is_letter(match[-1]) &&
           match[-1] != in->dialect.delimiter)
        match++;
    in->guard_offset = match ? (size_t)(match - in->text) : in->len;
}

void sl_structural_index_build(sl_structural_index *in, sl_dialect dialect, const sl_buffer *text, int64_t line) {
    const size_t last = text->len / SL_SCAN_BLOCK_SIZE, word_count = last + 2;
    uint64_t *bits = in->stops;
    if (word_count > in->capacity) bits = sl_resize(bits, word_count, BITMAP_COUNT * sizeof *bits);
    *in = (sl_structural_index){.dialect = dialect,
                                .text = sl_buffer_to_text(text).data,
                                .len = text->len,
                                .stops = bits,
                                .delimiters = bits + word_count,
                                .quotes = bits + 2 * word_count,
                                .line_ends = bits + 3 * word_count,
                                .capacity = SL_MAX(word_count, in->capacity),
                                .line = line};
    for (size_t set = 0; set < BITMAP_COUNT; set++)
        bits[set * word_count + last] = bits[set * word_count + last + 1] = 0;
    for (size_t pos = 0; pos < in->len; pos += WINDOW_SIZE) index_window(in, pos);
    in->stops[last] |= (uint64_t)1 << (in->len % SL_SCAN_BLOCK_SIZE);
    in->suspect_offset = sl_find_suspect_byte(in->text, in->len);
    sl_find_text_guard(in);
}

void sl_structural_index_free(sl_structural_index *in) { free(in->stops); }
