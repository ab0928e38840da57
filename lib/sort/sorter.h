/* sorter.h: external sort of records by key bytes, in bounded memory.
 * Each thread adds records under its own worker index; data over the budget is spilled to scratch files.
 * sl_sorter_drain then delivers the records in order, in slices that are processed in parallel. It may be called
 * repeatedly, but no record may be added after the first call. */
#pragma once
#include "base/error.h"
#include "sort/record.h"

typedef struct sl_sorter sl_sorter;

/* `budget` is in bytes. Scratch files are created in `directory`, which must outlive the sorter. */
sl_sorter *sl_sorter_new(size_t thread_count, size_t budget, const char *directory);
/* Keeps each group of records in one slice. A group's keys share a prefix, whose length `get_group_length` returns;
 * no such prefix may be a proper prefix of another. Call it before the first record is added. */
void sl_sorter_set_groups(sl_sorter *sorter, sl_group_length_fn get_group_length);
/* Adds a record and returns its payload, which must be filled before the worker's next call. Returns NULL and sets *err
 * if spilling fails. No key may be a proper prefix of another. */
char *sl_sorter_add(sl_sorter *sorter, size_t worker_index, sl_text key, size_t payload_len, sl_error *err);

typedef struct {
    const sl_record **items;
    size_t count;
} sl_record_list;

/* Records that are already sorted and stored elsewhere. */
typedef struct {
    void *context;
    /* Ascending keys or group prefixes that divide the records into ranges of about SL_SLICE_SIZE bytes. Eight bytes
     * after each must be readable. */
    sl_record_list bounds;
    /* Sets *out to the sorted records with low <= key < high; a NULL bound is unbounded. Runs concurrently, before each
     * process_slice. *out must stay valid until the worker's next call. */
    bool (*read_range)(void *context, size_t worker_index, const sl_record *low, const sl_record *high,
                       sl_record_list *out, sl_error *err);
} sl_sorted_source;

constexpr size_t SL_SLICE_SIZE = (size_t)256 << 10;

/* Makes every drain deliver the records of `source` too. Call it at most once, before the first drain. */
void sl_sorter_add_source(sl_sorter *sorter, sl_sorted_source source);

typedef struct {
    void *context;
    /* Runs concurrently for different slices. Records with equal keys are in the same slice, in unspecified order.
     * `records` stays valid until emit_slice returns. */
    bool (*process_slice)(void *context, size_t worker_index, const sl_record **records, size_t count, sl_error *err);
    /* Runs serially, in slice order. May be NULL. */
    bool (*emit_slice)(void *context, size_t worker_index, sl_error *err);
    /* True if no drain follows: consumed blocks are freed, so the memory is available for emit_slice's output. */
    bool is_last_pass;
} sl_slice_consumer;

[[nodiscard]] bool sl_sorter_drain(sl_sorter *sorter, const sl_slice_consumer *consumer, sl_error *err);
void sl_sorter_free(sl_sorter *sorter); /* accepts NULL */
