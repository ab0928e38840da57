#include "overlap/row_sequences.h"

#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

enum { MODULUS_BITS = 61, FILTER_BYTES_PER_ROW = 4, FILTER_BUDGET_DIVISOR = 4, SEEN = 1, SEEN_AGAIN = 2 };
static const uint64_t MODULUS = (UINT64_C(1) << MODULUS_BITS) - 1, BASE = 0x0F2D6B3A9C5E7141;
static const size_t BLOCK_ROW_COUNT = 64 * SL_KIB;
static const char FILE_NAME[] = "a temporary file";

static uint64_t reduce_hash(uint64_t value) {
    value = (value & MODULUS) + (value >> MODULUS_BITS);
    return value >= MODULUS ? value - MODULUS : value;
}

static uint64_t multiply_hashes(uint64_t a, uint64_t b) {
    const __uint128_t product = (__uint128_t)a * b;
    return reduce_hash(((uint64_t)product & MODULUS) + (uint64_t)(product >> MODULUS_BITS));
}

uint64_t sl_compute_range_hash(uint64_t start_hash, uint64_t end_hash, uint64_t length) {
    for (uint64_t power = BASE; length; power = multiply_hashes(power, power)) {
        if (length & 1) start_hash = multiply_hashes(start_hash, power);
        if (!(length >>= 1)) break;
    }
    return reduce_hash(end_hash + MODULUS - start_hash);
}

static uint8_t *get_filter_byte(const sl_row_sequences *sequences, uint64_t row) {
    return &sequences->filter[(row >> 2) & (sequences->filter_size - 1)];
}

static unsigned get_filter_shift(uint64_t row) { return 2 * (row & 3); }

bool sl_row_may_recur(const sl_row_sequences *sequences, uint64_t row) {
    return *get_filter_byte(sequences, row) >> get_filter_shift(row) & SEEN_AGAIN;
}

void sl_row_sequences_init(sl_row_sequences *sequences, sl_overlap_options options) {
    size_t size = 1;
    while (size < options.max_row_count * FILTER_BYTES_PER_ROW && 2 * size <= options.budget / FILTER_BUDGET_DIVISOR)
        size *= 2;
    *sequences =
        (sl_row_sequences){.options = options, .filter = sl_pages_alloc_populated(size), .filter_size = size, .fd = -1};
}

static size_t count_block_rows(const sl_row_sequences *sequences) { return sequences->block.len / sizeof(uint64_t); }

/* Writes the block if the scratch file lacks it, and empties it. */
static bool release_block(sl_row_sequences *sequences, sl_error *err) {
    const size_t len = sequences->block.len;
    sequences->block.len = 0;
    if (sequences->spilled_count == sequences->row_count) return true;
    if (sequences->fd < 0 && (sequences->fd = sl_open_scratch_file(sequences->options.directory, err)) < 0)
        return false;
    const uint64_t offset = sequences->spilled_count * sizeof(uint64_t);
    sequences->block_offset = sequences->spilled_count = sequences->row_count;
    return sl_write_at(sequences->fd, sequences->block.data, len, offset, FILE_NAME, err);
}

bool sl_row_sequences_append(sl_row_sequences *sequences, const uint64_t *hashes, size_t count, sl_error *err) {
    sl_row_sequence file = sequences->files[sequences->file_count - 1];
    uint64_t *prefixes = (uint64_t *)sl_buffer_reserve(&sequences->block, count * sizeof *prefixes);
    for (size_t i = 0; i < count; i++) {
        const uint64_t row = reduce_hash(hashes[i]);
        if (!file.row_count) file.first_row = row;
        if (!file.row_count || row != file.last_row) {
            uint8_t *slots = get_filter_byte(sequences, row);
            const unsigned seen = (unsigned)SEEN << get_filter_shift(row);
            *slots |= (uint8_t)(seen | (*slots & seen) << 1);
            file.run_count++;
        }
        file.second_last_row = file.last_row;
        file.last_row = row;
        file.trimmed_hash = file.hash;
        prefixes[i] = file.hash = reduce_hash(multiply_hashes(file.hash, BASE) + row);
        if (++file.row_count <= 2) file.head_hash = file.hash;
    }
    sequences->files[sequences->file_count - 1] = file;
    sequences->block.len += count * sizeof *prefixes;
    sequences->row_count += count;
    return count_block_rows(sequences) < BLOCK_ROW_COUNT || release_block(sequences, err);
}

static bool is_in_block(const sl_row_sequences *sequences, uint64_t index) {
    return index >= sequences->block_offset && index - sequences->block_offset < count_block_rows(sequences);
}

static bool read_spilled_hashes(const sl_row_sequences *sequences, uint64_t index, void *hashes, size_t count,
                                sl_error *err) {
    size_t size = 0;
    return sl_read_at(sequences->fd, hashes, count * sizeof(uint64_t), index * sizeof(uint64_t), &size, FILE_NAME,
                      err) &&
           (size == count * sizeof(uint64_t) || sl_fail(err, SL_BAD_ENVIRONMENT, "%s is truncated", FILE_NAME));
}

bool sl_read_prefix_hashes(sl_row_sequences *sequences, const sl_row_sequence *file, uint64_t length,
                           const uint64_t **hashes, size_t *count, sl_error *err) {
    const uint64_t index = file->offset + length;
    if (!is_in_block(sequences, index)) {
        const size_t row_count = SL_MIN(BLOCK_ROW_COUNT, sequences->row_count - index),
                     size = row_count * sizeof(uint64_t);
        if (!release_block(sequences, err) ||
            !read_spilled_hashes(sequences, index, sl_buffer_reserve(&sequences->block, size), row_count, err))
            return false;
        sequences->block.len = size;
        sequences->block_offset = index;
    }
    *hashes = (const uint64_t *)sequences->block.data + (index - sequences->block_offset);
    *count = SL_MIN(sequences->block_offset + count_block_rows(sequences) - index, file->row_count - length);
    return true;
}

bool sl_read_prefix_hash(const sl_row_sequences *sequences, const sl_row_sequence *file, uint64_t length,
                         uint64_t *hash, sl_error *err) {
    const uint64_t index = file->offset + length - 1;
    if (!is_in_block(sequences, index)) return read_spilled_hashes(sequences, index, hash, 1, err);
    *hash = ((const uint64_t *)sequences->block.data)[index - sequences->block_offset];
    return true;
}

void sl_row_sequences_free(sl_row_sequences *sequences) {
    if (sequences->fd >= 0) close(sequences->fd);
    sl_pages_free(sequences->filter, sequences->filter_size);
    sl_buffer_free(&sequences->block);
    free(sequences->files);
}
