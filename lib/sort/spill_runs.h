/* spill_runs.h: sorted runs of records in one scratch file, with reads by key range.
 * Writing is not thread-safe. After the last write, concurrent reads are safe. */
#pragma once
#include "base/arena.h"
#include "base/buffer.h"
#include "sort/record.h"

/* Sparse index entry: a record's key and file offset, stored every few kilobytes. */
typedef struct {
    const sl_record *record; /* key only, no payload */
    uint64_t offset;
    uint32_t group_length; /* see sl_sorter_set_groups; the key's length without groups */
} sl_run_index_entry;

typedef struct {
    sl_run_index_entry *index;
    size_t index_count;
    uint64_t end_offset;
} sl_sorted_run;

/* Zero-initialized is empty. */
typedef struct {
    sl_sorted_run *runs;
    size_t run_count;
    uint64_t size;
    int fd; /* open if run_count > 0 */
    sl_arena keys;
    sl_group_length_fn get_group_length; /* may be NULL */
} sl_spill_file;

[[nodiscard]] bool sl_spill_file_add_run(sl_spill_file *file, const sl_sort_entry *sorted, size_t count,
                                         const char *directory, sl_error *err);
/* Appends to `out` every record with low <= key < high. A NULL bound is unbounded. */
[[nodiscard]] bool sl_spill_file_read_range(const sl_spill_file *file, const sl_record *low, const sl_record *high,
                                            sl_buffer *out, sl_error *err);
void sl_spill_file_free(sl_spill_file *file);
