#include "sort/spill_runs.h"

#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/memory_limit.h"

static const char DISPLAY_NAME[] = "a scratch file";
static const size_t INDEX_INTERVAL = 16 * SL_KIB, WRITE_BUFFER_SIZE = 256 * SL_KIB;
enum { PREFETCH_DISTANCE = 12, BYTES_PER_INDEXED_KEY_BYTE = 128 };

static size_t get_record_size(const sl_record *record) {
    return sl_get_record_size(record->key_len, record->payload_len);
}

static void add_index_entry(sl_spill_file *file, sl_sorted_run *run, const sl_record *record, uint64_t offset) {
    sl_record *copy = sl_arena_alloc_array(&file->keys, 1, sizeof *copy + record->key_len);
    memcpy(copy, record, sizeof *copy + record->key_len);
    copy->payload_len = 0;
    *SL_APPEND(run->index, run->index_count) =
        (sl_run_index_entry){.record = copy,
                             .offset = offset,
                             .group_length = file->get_group_length ? file->get_group_length(record) : record->key_len};
}

bool sl_spill_file_add_run(sl_spill_file *file, const sl_sort_entry *sorted, size_t count, const char *directory,
                           sl_error *err) {
    if (file->run_count == 0) file->fd = sl_open_scratch_file(directory, err);
    if (file->fd < 0) return false;
    sl_sorted_run *run = SL_APPEND(file->runs, file->run_count);
    sl_buffer buffer = {};
    bool ok = true;
    for (uint64_t i = 0, next_index_offset = 0; ok && i < count; i++) {
        for (size_t line = 0; i + PREFETCH_DISTANCE < count && line < 3; line++)
            __builtin_prefetch((const char *)sorted[i + PREFETCH_DISTANCE].record + SL_CACHE_LINE * line);
        const sl_record *record = sorted[i].record;
        const uint64_t offset = file->size + buffer.len;
        if (offset >= next_index_offset) {
            add_index_entry(file, run, record, offset);
            next_index_offset = offset + SL_MAX(INDEX_INTERVAL, (size_t)record->key_len * BYTES_PER_INDEXED_KEY_BYTE);
        }
        sl_buffer_add(&buffer, record, get_record_size(record));
        if (buffer.len < WRITE_BUFFER_SIZE && i + 1 < count) continue;
        ok = sl_write_at(file->fd, buffer.data, buffer.len, file->size, DISPLAY_NAME, err);
        file->size += buffer.len;
        buffer.len = 0;
    }
    run->end_offset = file->size;
    sl_buffer_free(&buffer);
    return ok;
}

static bool is_key_less(const sl_record *record, const sl_record *bound) {
    return sl_text_compare(sl_record_get_key(record), sl_record_get_key(bound)) < 0;
}

static size_t find_lower_bound(const sl_sorted_run *run, const sl_record *bound) {
    size_t low = 0;
    for (size_t high = run->index_count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (is_key_less(run->index[middle].record, bound)) low = middle + 1;
        else high = middle;
    }
    return low;
}

static size_t skip_records_below(const char *data, size_t pos, size_t len, const sl_record *bound) {
    while (pos < len && is_key_less((const sl_record *)(data + pos), bound))
        pos += get_record_size((const sl_record *)(data + pos));
    return pos;
}

static bool read_run(int fd, const sl_sorted_run *run, const sl_record *low, const sl_record *high, sl_buffer *out,
                     sl_error *err) {
    const size_t end_index = high ? find_lower_bound(run, high) : run->index_count;
    if (end_index == 0) return true;
    const size_t start_index = low ? find_lower_bound(run, low) : 0;
    const uint64_t start = run->index[start_index ? start_index - 1 : 0].offset;
    const size_t len = (end_index < run->index_count ? run->index[end_index].offset : run->end_offset) - start;
    char *data = sl_buffer_reserve(out, len);
    size_t bytes_read = 0;
    if (!sl_read_at(fd, data, len, start, &bytes_read, DISPLAY_NAME, err)) return false;
    if (bytes_read != len) return sl_fail(err, SL_BAD_ENVIRONMENT, "%s is truncated", DISPLAY_NAME);
    const size_t from = low ? skip_records_below(data, 0, len, low) : 0;
    const size_t to = high ? skip_records_below(data, run->index[end_index - 1].offset - start, len, high) : len;
    memmove(data, data + from, to - from);
    out->len += to - from;
    return true;
}

/* Sorting and processing a range take about as much memory again as its records. */
enum { SLICE_OVERHEAD_FACTOR = 2 };

bool sl_spill_file_read_range(const sl_spill_file *file, const sl_record *low, const sl_record *high, sl_buffer *out,
                              sl_error *err) {
    for (size_t i = 0; i < file->run_count; i++)
        if (!read_run(file->fd, &file->runs[i], low, high, out, err) ||
            !sl_check_unspillable_size(SLICE_OVERHEAD_FACTOR * out->len, "the rows of one key or group", nullptr, err))
            return false;
    return true;
}

void sl_spill_file_free(sl_spill_file *file) {
    if (file->run_count) close(file->fd);
    for (size_t i = 0; i < file->run_count; i++) free(file->runs[i].index);
    free(file->runs);
    sl_arena_free(&file->keys);
    *file = (sl_spill_file){};
}
