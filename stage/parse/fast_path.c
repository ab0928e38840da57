#include "stage/parse/fast_path.h"

#include "base/byte_scan.h"
#include "base/memory.h"
#include "base/multiversion.h"
#include "delimited/byte_vector.h"
#include "delimited/text_scan.h"

constexpr int STRIDE = SL_SCAN_BLOCK_SIZE;
static_assert(STRIDE <= SL_BUFFER_PADDING, "loads and stores may extend STRIDE bytes past the end of a buffer");

/* The state of copying one row. */
typedef struct {
    size_t pos, cell_start, delimiter_count;
    char *out;
    bool spans_lines;
} row_copy;

/* Returns STRIDE bits starting at bit `pos`. */
static inline uint64_t load_bits(const uint64_t *bits, size_t pos) {
    const size_t word = pos / STRIDE, shift = pos % STRIDE;
    return bits[word] >> shift | bits[word + 1] << 1 << (STRIDE - 1 - shift);
}

static inline uint64_t mask_below_lowest(uint64_t bits) { return (bits - 1) & ~bits; }
static inline size_t find_lowest_bit(uint64_t bits) { return bits ? (size_t)__builtin_ctzll(bits) : STRIDE; }

/* Copies up to the next quote, line end or non-delimiter comma. */
static inline void copy_plain_cells(const sl_structural_index *in, row_copy *c) {
    const int8_t delimiter = (int8_t)in->dialect.delimiter;
    for (uint64_t others = 0; !others;) {
        uint64_t delimiters = load_bits(in->delimiters, c->pos);
        others = load_bits(in->stops, c->pos) & ~delimiters;
        delimiters &= mask_below_lowest(others);
        for (size_t i = 0; i < STRIDE; i += SL_SIMD_WIDTH) {
            sl_byte_vector bytes = sl_load_bytes(in->text + c->pos + i);
            bytes ^= (bytes == delimiter) & (int8_t)(delimiter ^ ',');
            memcpy(c->out + i, &bytes, sizeof bytes);
        }
        c->delimiter_count += sl_count_bits(delimiters);
        const size_t after_last = c->pos + STRIDE - (size_t)__builtin_clzll(delimiters | 1);
        c->cell_start = delimiters ? after_last : c->cell_start;
        c->pos += find_lowest_bit(others);
        c->out += find_lowest_bit(others);
    }
}

static inline char *copy_text(char *out, const char *text, size_t len) {
    if (len > STRIDE / 2) memcpy(out, text, len);
    else memcpy(out, text, STRIDE / 2);
    return out + len;
}

static inline bool is_cell_end(const sl_structural_index *in, size_t pos) {
    return in->text[pos] == in->dialect.delimiter || sl_is_line_end(in->text[pos]);
}

/* Copies the current cell again with quotes, since it contains a comma. */
static inline bool quote_cell(const sl_structural_index *in, row_copy *c) {
    c->out -= c->pos - c->cell_start;
    do c->pos += 1 + find_lowest_bit(load_bits(in->stops, c->pos + 1) | (uint64_t)1 << (STRIDE - 1));
    while (!is_cell_end(in, c->pos) && in->text[c->pos] != '"');
    *c->out = '"';
    c->out = copy_text(c->out + 1, in->text + c->cell_start, c->pos - c->cell_start);
    *c->out++ = '"';
    return in->text[c->pos] != '"';
}

/* Advances past the cell's closing quote, or to the end. Returns true if the output needs the quotes. */
static bool skip_quoted_cell(const sl_structural_index *in, row_copy *c) {
    const uint64_t delimiter_mask = in->dialect.delimiter == ',' ? 0 : UINT64_MAX;
    size_t special_count = 0;
    for (uint64_t open = 0, after = 0; !after && c->pos < in->len; c->pos += find_lowest_bit(after)) {
        const uint64_t quotes = load_bits(in->quotes, c->pos), inside = sl_compute_prefix_xor(quotes) ^ open;
        after = ~(inside | quotes);
        open = 0 - (inside >> (STRIDE - 1));
        const uint64_t cell_mask = mask_below_lowest(after);
        c->spans_lines |= (load_bits(in->line_ends, c->pos) & cell_mask) != 0;
        special_count += sl_count_bits(load_bits(in->stops, c->pos) &
                                       ~(load_bits(in->delimiters, c->pos) & delimiter_mask) & cell_mask);
    }
    return special_count > 2;
}

/* Embedded quotes stay doubled, as in the staged format. */
static inline bool copy_quoted_cell(const sl_structural_index *in, row_copy *c) {
    const char *const text = in->text;
    const size_t open = c->pos, next = open + 1 + find_lowest_bit(load_bits(in->stops, open + 1));
    size_t strip = 1;
    if (text[next] == '"' && text[next + 1] != '"') c->pos = next + 1;
    else strip = !skip_quoted_cell(in, c);
    if (c->pos >= in->len || !is_cell_end(in, c->pos)) return false;
    if (!strip && (text[open + 1] == '=' || text[open + 1] == ' ')) return false; /* perhaps ="007" */
    if (in->dialect.backslash_escapes && memchr(text + open, '\\', c->pos - open)) return false;
    c->out = copy_text(c->out, text + open + strip, c->pos - open - 2 * strip);
    return true;
}

/* Leaves c->pos at the line end. */
static inline bool copy_row(const sl_structural_index *in, row_copy *c) {
    for (;;) {
        if (in->text[c->pos] == '"') {
            if (!copy_quoted_cell(in, c)) return false;
        } else {
            copy_plain_cells(in, c);
            if (in->text[c->pos] == '"' && c->pos == c->cell_start) continue;
            if (in->text[c->pos] == '"' || (in->text[c->pos] == ',' && !quote_cell(in, c))) return false;
        }
        if (in->text[c->pos] != in->dialect.delimiter) return true;
        *c->out++ = ',';
        c->delimiter_count++;
        c->cell_start = ++c->pos;
    }
}

/* Checks the first two non-empty cells. `row` is in the staged format and ends with a line end and a NUL. */
static inline bool is_data_row(const sl_row_rules *rules, const char *row) {
    size_t column = 0;
    while (row[column] == ',') column++;
    const bool quoted = row[column] == '"';
    const char *const first = row + column + quoted, *next = strchr(first, quoted ? '"' : ',');
    if (!next || next[quoted] != ',') return false;
    const sl_text cell = sl_make_text(first, (size_t)(next - first));
    if (sl_is_blank(cell) || !sl_starts_data_row(rules, cell, column)) return false;
    while (*next == ',' || *next == '"') next++;
    return (int8_t)*next > ' ' || !sl_is_blank(sl_make_text(next, strcspn(next, ",\"\n")));
}

/* Caches all but the last two digits of the line number, which 100 consecutive lines share. */
typedef struct {
    int64_t hundreds;
    size_t len;
    char digits[SL_MAX_LINE_DIGITS];
} line_prefix;

static inline char *format_line_number(char *out, int64_t line, line_prefix *prefix) {
    if (line < 100) return sl_format_unsigned(out, (uint64_t)line);
    if (prefix->hundreds != line / 100) {
        prefix->hundreds = line / 100;
        prefix->len = (size_t)(sl_format_unsigned(prefix->digits, (uint64_t)prefix->hundreds) - prefix->digits);
    }
    memcpy(out, prefix->digits, sizeof prefix->digits);
    out += prefix->len;
    *out++ = (char)('0' + line % 100 / 10);
    *out++ = (char)('0' + line % 10);
    return out;
}

static inline bool stage_row(sl_structural_index *in, const sl_row_rules *rules, line_prefix *prefix, sl_buffer *out) {
    char *cells =
        format_line_number(sl_buffer_reserve(out, SL_MAX_LINE_DIGITS + 2 * (in->len - in->pos) + 2), in->line, prefix);
    *cells++ = ',';
    row_copy c = {.pos = in->pos, .cell_start = in->pos, .out = cells};
    if (!copy_row(in, &c) || c.delimiter_count + 1 != rules->layout.headers.count) return false;
    memcpy(c.out, "\n", 2);

    const size_t end = c.pos + 1 + (in->text[c.pos] == '\r' && c.pos + 1 < in->len && in->text[c.pos + 1] == '\n');
    const sl_text source = sl_make_text(in->text + in->pos, end - in->pos);
    if (end > in->suspect_offset || end > in->guard_offset || source.len > SL_MAX_RECORD_SIZE ||
        !is_data_row(rules, cells))
        return false;
    if (c.spans_lines && sl_lines_are_rows(source, &in->dialect, true, false)) return false;
    in->line += c.spans_lines ? sl_count_lines(source.data, source.len) : 1;
    in->pos = end;
    sl_buffer_set_end(out, c.out + 1);
    return true;
}

SL_MULTIVERSION void sl_stage_rows_fast(sl_structural_index *in, const sl_row_rules *rules, sl_row_batch *batch) {
    if (in->pos < in->single_line_end || rules->layout.headers.count < 2 ||
        !sl_continues_block(&batch->stats.hints, in->line))
        return;
    if (in->guard_offset < in->pos) sl_find_text_guard(in);
    const int64_t skipped_line =
        rules->skipped->range_count ? sl_find_skipped_line(rules->skipped, in->line) : INT64_MAX;
    sl_buffer *const out = &batch->out[SL_OUTPUT_STAGED];
    line_prefix prefix = {};
    for (size_t offset = out->len; in->pos < in->len && in->line < skipped_line && stage_row(in, rules, &prefix, out);
         offset = out->len) {
        batch->last_row_offset = offset;
        batch->stats.row_counts[SL_OUTPUT_STAGED]++;
    }
    batch->stats.hints.end_line = in->line;
}
