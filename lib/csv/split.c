#include "csv/split.h"

#include <assert.h>

#include "base/byte_scan.h"
#include "base/memory.h"
#include "base/multiversion.h"

enum { STRIDE_BLOCKS = 64, STRIDE_SIZE = STRIDE_BLOCKS * SL_SCAN_BLOCK_SIZE };
enum { COMMAS, QUOTES, LINE_ENDS };

struct sl_splitter {
    const char *data;
    uint32_t *starts; /* offset of each cell in the chunk, then the chunk length */
    size_t capacity;
    size_t column_count, record_count, row_width;
    size_t first_row, row_count; /* the current batch */
    bool is_valid, has_quotes, has_doubled_quotes;
};

size_t sl_get_max_batch_rows(size_t column_count) {
    enum { MAX_BATCH_CELLS = 64 * SL_BATCH_ROWS };
    return SL_MIN((size_t)SL_BATCH_ROWS, 1 + MAX_BATCH_CELLS / SL_MAX(column_count, 1));
}

sl_splitter *sl_splitter_new(void) { return sl_alloc(1, sizeof(sl_splitter)); }

void sl_splitter_set_row_width(sl_splitter *splitter, size_t row_width) { splitter->row_width = row_width; }

static void reserve_entries(sl_splitter *splitter, size_t entry_count) {
    if (entry_count <= splitter->capacity) return;
    splitter->capacity = 2 * entry_count;
    splitter->starts = sl_resize(splitter->starts, splitter->capacity, sizeof *splitter->starts);
}

/* Returns the number of cells. */
SL_MULTIVERSION static size_t index_cells(sl_splitter *splitter, size_t len) {
    size_t entry_count = 1, record_count = 0;
    uint64_t quote_carry = 0, closing_carry = 0, any_quote = 0, any_doubled = 0;
    for (size_t offset = 0; offset < len; offset += STRIDE_SIZE) {
        const size_t size = SL_MIN(len - offset, (size_t)STRIDE_SIZE);
        sl_byte_masks masks[STRIDE_BLOCKS];
        sl_scan_bytes(splitter->data + offset, size, ",\"\n\n", masks);
        reserve_entries(splitter, entry_count + STRIDE_SIZE + SL_SCAN_BLOCK_SIZE);
        uint32_t *out = splitter->starts + entry_count;
        for (size_t block = 0; block * SL_SCAN_BLOCK_SIZE < size; block++) {
            const uint64_t *matches = masks[block].matches;
            const uint64_t in_quotes = sl_compute_prefix_xor(matches[QUOTES]) ^ quote_carry;
            const uint64_t closing = matches[QUOTES] & ~in_quotes;
            any_quote |= matches[QUOTES];
            any_doubled |= (closing << 1 | closing_carry) & matches[QUOTES];
            closing_carry = closing >> 63;
            quote_carry = 0 - (in_quotes >> 63);
            record_count += sl_count_bits(matches[LINE_ENDS] & ~in_quotes);
            out = sl_put_bit_positions(out, (uint32_t)(offset + block * SL_SCAN_BLOCK_SIZE + 1),
                                       (matches[COMMAS] | matches[LINE_ENDS]) & ~in_quotes);
        }
        entry_count = (size_t)(out - splitter->starts);
    }
    splitter->record_count = record_count;
    splitter->has_quotes = any_quote != 0;
    splitter->has_doubled_quotes = any_doubled != 0;
    return entry_count - 1;
}

void sl_splitter_start(sl_splitter *splitter, const sl_buffer *chunk, size_t column_count) {
    assert(chunk->len < UINT32_MAX); /* cell offsets have 32 bits */
    splitter->data = chunk->data;
    splitter->column_count = column_count;
    splitter->first_row = splitter->row_count = 0;
    reserve_entries(splitter, 1);
    splitter->starts[0] = 0;
    const size_t cell_count = index_cells(splitter, chunk->len);
    bool is_valid = cell_count == splitter->record_count * column_count && splitter->starts[cell_count] == chunk->len;
    for (size_t cell = column_count; is_valid && cell <= cell_count; cell += column_count)
        is_valid = chunk->data[splitter->starts[cell] - 1] == '\n';
    splitter->is_valid = is_valid;
}

bool sl_splitter_next_batch(sl_splitter *splitter, size_t *row_count) {
    splitter->first_row += splitter->row_count;
    const size_t remaining = splitter->is_valid ? splitter->record_count - splitter->first_row : 0;
    const size_t max_rows = sl_get_max_batch_rows(SL_MAX(splitter->column_count, splitter->row_width));
    const size_t batch_count = (remaining + max_rows - 1) / max_rows;
    *row_count = splitter->row_count = batch_count ? (remaining + batch_count - 1) / batch_count : 0; /* equal sizes */
    return splitter->is_valid;
}

static sl_text unescape_quotes(sl_text cell, sl_arena *arena) {
    if (!memchr(cell.data, '"', cell.len)) return cell;
    char *const start = sl_arena_alloc_bytes(arena, cell.len);
    char *out = start;
    for (const char *pos = cell.data, *const end = pos + cell.len; pos < end;) {
        const char *const quote = memchr(pos, '"', (size_t)(end - pos)), *const stop = quote ? quote + 1 : end;
        out = sl_put_bytes(out, pos, (size_t)(stop - pos));
        pos = stop < end ? stop + 1 : end;
    }
    return sl_make_text(start, (size_t)(out - start));
}

void sl_splitter_get_column(const sl_splitter *splitter, size_t column_index, uint32_t unquoted_flags, sl_arena *arena,
                            sl_vector out) {
    assert(column_index < splitter->column_count && splitter->row_count <= SL_BATCH_ROWS);
    const size_t stride = splitter->column_count, row_count = splitter->row_count;
    const char *const data = splitter->data;
    const uint32_t flags = unquoted_flags | SL_TEXT_PLAIN;
    const bool has_quotes = splitter->has_quotes, has_doubled_quotes = splitter->has_doubled_quotes;
    const uint32_t *starts = splitter->starts + splitter->first_row * stride + column_index;
    for (size_t row = 0; row < row_count; row++) {
        const uint32_t start = starts[row * stride], len = starts[row * stride + 1] - start - 1;
        sl_text cell = {data + start, len, flags};
        if (has_quotes && len >= 2 && cell.data[0] == '"') {
            cell = (sl_text){cell.data + 1, len - 2, 0};
            if (has_doubled_quotes) cell = unescape_quotes(cell, arena);
        }
        out.values[row].text = cell;
        out.states[row] = len ? SL_PRESENT : SL_NULL;
    }
}

sl_text sl_splitter_get_record(const sl_splitter *splitter, size_t row) {
    const uint32_t *starts = splitter->starts + (splitter->first_row + row) * splitter->column_count;
    return sl_make_text(splitter->data + starts[0], starts[splitter->column_count] - starts[0]);
}

void sl_splitter_free(sl_splitter *splitter) {
    if (splitter) free(splitter->starts);
    free(splitter);
}
