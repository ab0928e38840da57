/* row_sequences.h: the row hashes of several files, stored as polynomial hashes of each prefix, from which the hash of
 * any range of rows follows. Private to this directory. */
#pragma once
#include "base/buffer.h"
#include "overlap/overlap.h"

typedef struct {
    uint32_t name_id;
    bool may_be_truncated;
    uint64_t offset, row_count;  /* `offset` is the index of its first row among the rows of all files */
    uint64_t hash, trimmed_hash; /* of all its rows, and of all but the last */
    uint64_t head_hash;          /* of its first two rows, or its only one */
    uint64_t first_row, last_row, second_last_row;
    uint64_t run_count;      /* a run is a maximal range of equal rows */
    uint64_t repeated_count; /* distinct rows that are in several runs; set by sl_find_shared_rows */
} sl_row_sequence;

typedef struct {
    sl_overlap_options options;
    sl_row_sequence *files;
    size_t file_count;
    uint64_t row_count;

    uint8_t *filter; /* a counting filter with two bits for each slot: seen, and seen again */
    size_t filter_size;

    int fd;                /* negative until rows are spilled */
    uint64_t block_offset; /* the index of the first row in `block` */
    uint64_t spilled_count;
    sl_buffer block;
} sl_row_sequences;

void sl_row_sequences_init(sl_row_sequences *sequences, sl_overlap_options options);
/* Appends rows to the last file. Must not follow a read. */
[[nodiscard]] bool sl_row_sequences_append(sl_row_sequences *sequences, const uint64_t *hashes, size_t count,
                                           sl_error *err);
/* Sets *hashes to the hashes of the file's prefixes of `length` + 1 rows and more, and *count to their number, which is
 * at least 1. They are valid until the next call. */
[[nodiscard]] bool sl_read_prefix_hashes(sl_row_sequences *sequences, const sl_row_sequence *file, uint64_t length,
                                         const uint64_t **hashes, size_t *count, sl_error *err);
/* Reads the hash of the file's first `length` rows, at least 1, without invalidating those of sl_read_prefix_hashes. */
[[nodiscard]] bool sl_read_prefix_hash(const sl_row_sequences *sequences, const sl_row_sequence *file, uint64_t length,
                                       uint64_t *hash, sl_error *err);
void sl_row_sequences_free(sl_row_sequences *sequences);

/* Returns the hash of the `length` rows by which the prefix with `end_hash` is longer than that with `start_hash`. The
 * hash of a single row identifies that row. */
uint64_t sl_compute_range_hash(uint64_t start_hash, uint64_t end_hash, uint64_t length);
/* Returns false only if `row` is in no more than one run of all files. */
bool sl_row_may_recur(const sl_row_sequences *sequences, uint64_t row);
