/* Sample sort. Records are never moved in memory: a sample of the keys gives the bounds of slices that fit in a
 * per-core cache, and each slice is gathered and sorted just before it is processed. */
#include "sort/sorter.h"

#include <assert.h>

#include "base/memory.h"
#include "base/parallel.h"
#include "sort/spill_runs.h"

static const size_t INITIAL_BLOCK_SIZE = 64 * SL_KIB, BLOCK_SIZE = 4 * SL_MIB;
static const size_t SLICE_SIZE_PER_RUN = 128 * SL_KIB;
enum { SAMPLES_PER_SLICE = 8, PREFETCH_DISTANCE = 16, MAX_SLICES_PER_SOURCE_RANGE = 3 };

/* Records fill a block from the start, and their sort entries from the end. */
typedef struct {
    char *start;
    size_t size, used, count;
    size_t last_slice; /* highest slice index of its records */
} block;

typedef struct {
    alignas(SL_CACHE_LINE) block *blocks;
    size_t block_count, allocated_size;
    size_t current_block; /* later blocks are empty, retained from before a spill */
    sl_spill_file runs;
    const sl_record **by_slice;
    size_t by_slice_size, *slice_starts;
    /* The slice that this worker is processing. */
    size_t slice_index;
    sl_buffer spilled_records, entries, scratch;
} sort_worker;

struct sl_sorter {
    sort_worker *workers;
    size_t worker_count, worker_budget;
    const char *directory;
    bool is_partitioned, has_spilled;
    sl_sort_entry *bounds; /* minimum key of each slice except the first */
    size_t bound_count, next_slice;
    size_t common_prefix_len; /* shared by all bounds; their `prefix` fields start after it */
    const sl_slice_consumer *consumer;
    sl_group_length_fn get_group_length; /* may be NULL */
    sl_arena group_keys;                 /* of the sampled records */
    sl_sorted_source source;             /* zeroed if there is none */
};

sl_sorter *sl_sorter_new(size_t thread_count, size_t budget, const char *directory) {
    sl_sorter *sorter = sl_alloc(1, sizeof *sorter);
    *sorter = (sl_sorter){.workers = sl_alloc_workers(thread_count, sizeof(sort_worker)),
                          .worker_count = thread_count,
                          .worker_budget = budget / thread_count / 4 * 3, /* the remainder is for sorting a spill */
                          .directory = directory};
    return sorter;
}

void sl_sorter_set_groups(sl_sorter *sorter, sl_group_length_fn get_group_length) {
    sorter->get_group_length = get_group_length;
    for (size_t i = 0; i < sorter->worker_count; i++) sorter->workers[i].runs.get_group_length = get_group_length;
}

void sl_sorter_add_source(sl_sorter *sorter, sl_sorted_source source) {
    assert(!sorter->is_partitioned && !sorter->source.read_range);
    sorter->source = source;
}

static sl_sort_entry *get_block_entries(const block *b) { return (sl_sort_entry *)(b->start + b->size) - b->count; }

static size_t count_records(const sort_worker *w) {
    size_t count = 0;
    for (size_t i = 0; i < w->block_count; i++) count += w->blocks[i].count;
    return count;
}

static void free_blocks(sort_worker *w) {
    for (size_t i = 0; i < w->block_count; i++) sl_pages_free(w->blocks[i].start, w->blocks[i].size);
    w->block_count = w->allocated_size = w->current_block = 0;
}

static bool spill_records(const sl_sorter *sorter, sort_worker *w, sl_error *err) {
    const size_t count = count_records(w), size = 2 * count * sizeof(sl_sort_entry);
    if (count == 0) return true;
    sl_sort_entry *entries = sl_pages_alloc(size);
    for (size_t i = 0, pos = 0; i < w->block_count; i++) {
        block *b = &w->blocks[i];
        memcpy(entries + pos, get_block_entries(b), b->count * sizeof *entries);
        pos += b->count;
        b->used = b->count = 0;
    }
    w->current_block = 0;
    sl_sort_entries(entries, entries + count, count);
    const bool ok = sl_spill_file_add_run(&w->runs, entries, count, sorter->directory, err);
    sl_pages_free(entries, size);
    return ok;
}

static bool has_capacity(const block *b, size_t size) {
    return b->used + size + (b->count + 1) * sizeof(sl_sort_entry) <= b->size;
}

static bool reserve_capacity(const sl_sorter *sorter, sort_worker *w, size_t size, sl_error *err) {
    for (; w->current_block < w->block_count; w->current_block++)
        if (has_capacity(&w->blocks[w->current_block], size)) return true;
    if (w->allocated_size >= sorter->worker_budget && count_records(w))
        return spill_records(sorter, w, err) && reserve_capacity(sorter, w, size, err);
    if (w->allocated_size >= sorter->worker_budget) free_blocks(w); /* no block is large enough */
    const size_t default_size =
        SL_MIN(w->allocated_size < SL_MIB / 4 ? INITIAL_BLOCK_SIZE : BLOCK_SIZE, sorter->worker_budget / 4);
    const size_t aligned_size =
        (SL_MAX(default_size, size + sizeof(sl_sort_entry)) + SL_CACHE_LINE) / SL_CACHE_LINE * SL_CACHE_LINE;
    const size_t block_size = default_size == BLOCK_SIZE && size < default_size / 2 ? default_size : aligned_size;
    *SL_APPEND(w->blocks, w->block_count) = (block){.start = sl_pages_alloc(block_size), .size = block_size};
    w->allocated_size += block_size;
    return true;
}

char *sl_sorter_add(sl_sorter *sorter, size_t worker_index, sl_text key, size_t payload_len, sl_error *err) {
    assert(!sorter->is_partitioned && worker_index < sorter->worker_count && payload_len <= UINT32_MAX);
    sort_worker *w = &sorter->workers[worker_index];
    const size_t size = sl_get_record_size(key.len, payload_len);
    if ((!w->block_count || !has_capacity(&w->blocks[w->current_block], size)) &&
        !reserve_capacity(sorter, w, size, err))
        return nullptr;
    block *b = &w->blocks[w->current_block];
    /* The sort entry after the record also keeps the 8-byte read of sl_get_key_prefix inside the block. */
    assert(has_capacity(b, size) && b->used % alignof(sl_record) == 0);
    sl_record *record = (sl_record *)(b->start + b->used);
    *record = (sl_record){key.len, (uint32_t)payload_len};
    char *payload = sl_put_bytes((char *)(record + 1), key.data, key.len);
    b->used += size;
    b->count++;
    /* Load the prefix from `key` if it is long enough: loading from the copy would stall on store forwarding. */
    *get_block_entries(b) =
        (sl_sort_entry){sl_get_key_prefix(key.len >= 8 ? key : sl_record_get_key(record), 0), record};
    return payload;
}

static sl_sort_entry make_entry(const sl_record *record) {
    return (sl_sort_entry){sl_get_key_prefix(sl_record_get_key(record), 0), record};
}

/* Adds the first `key_len` bytes of a key as a candidate for a slice's bound. */
static void add_sample(sl_sorter *sorter, sl_buffer *sample, const sl_record *record, uint32_t key_len) {
    if (key_len < record->key_len) {
        sl_record *prefix = sl_arena_alloc(&sorter->group_keys, 1, sl_get_record_size(key_len, sizeof(uint64_t)));
        prefix->key_len = key_len;
        record = (const sl_record *)memcpy(prefix + 1, record + 1, key_len) - 1;
    }
    const sl_sort_entry entry = make_entry(record);
    sl_buffer_add(sample, &entry, sizeof entry);
}

static int compare_keys(const sl_record *a, const sl_record *b) {
    return sl_text_compare(sl_record_get_key(a), sl_record_get_key(b));
}

/* A bound inside a range of the source makes two slices read that range, so only some of the sampled bounds stay. */
static void merge_source_bounds(sl_sorter *sorter) {
    const sl_record_list source = sorter->source.bounds;
    sl_sort_entry *merged = sl_alloc(sorter->bound_count + source.count + 1, sizeof *merged);
    size_t count = 0, skipped_count = 0;
    for (size_t i = 0, next = 0; i < sorter->bound_count || next < source.count;) {
        const bool is_source = i == sorter->bound_count ||
                               (next < source.count && compare_keys(source.items[next], sorter->bounds[i].record) <= 0);
        const sl_record *bound = is_source ? source.items[next++] : sorter->bounds[i++].record;
        if (!is_source && ++skipped_count < MAX_SLICES_PER_SOURCE_RANGE) continue;
        merged[count++] = make_entry(bound);
        skipped_count = 0;
    }
    free(sorter->bounds);
    sorter->bounds = merged;
    sorter->bound_count = count;
}

static void choose_bounds(sl_sorter *sorter, sl_buffer *sample, size_t slice_count) {
    const size_t count = sample->len / sizeof(sl_sort_entry);
    sl_buffer_reserve(sample, sample->len);
    sl_sort_entry *entries = (sl_sort_entry *)sample->data;
    sl_sort_entries(entries, entries + count, count);
    slice_count = SL_MIN(slice_count, count);
    sorter->bounds = sl_alloc(slice_count, sizeof *sorter->bounds);
    const sl_record *previous = count ? entries[0].record : nullptr;
    for (size_t i = 1; i < slice_count; i++) {
        const sl_record *record = entries[i * count / slice_count].record;
        if (sl_text_equal(sl_record_get_key(record), sl_record_get_key(previous))) continue;
        sorter->bounds[sorter->bound_count++] = make_entry(record);
        previous = record;
    }
    if (sorter->source.read_range) merge_source_bounds(sorter);
    const size_t common_len =
        sorter->bound_count > 1 ? sl_find_common_prefix_length(sorter->bounds, sorter->bound_count, 0) : 0;
    sorter->common_prefix_len = common_len >= sizeof(uint64_t) ? common_len : 0; /* a shorter prefix saves no time */
    for (size_t i = 0; i < sorter->bound_count; i++)
        sorter->bounds[i].prefix =
            sl_get_key_prefix(sl_record_get_key(sorter->bounds[i].record), sorter->common_prefix_len);
}

static inline size_t find_slice(const sl_sorter *sorter, sl_sort_entry entry) {
    const sl_sort_entry *const bounds = sorter->bounds;
    size_t low = 0, count = sorter->bound_count;
    if (count == 0) return 0;
    if (sorter->common_prefix_len) {
        const sl_text key = sl_record_get_key(entry.record);
        const int order =
            sl_text_compare(sl_make_text(key.data, SL_MIN(key.len, sorter->common_prefix_len)),
                            sl_make_text(sl_record_get_key(bounds->record).data, sorter->common_prefix_len));
        if (order) return order < 0 ? 0 : count;
        entry.prefix = sl_get_key_prefix(key, sorter->common_prefix_len);
    }
    for (; count > 1; count -= count / 2) low += bounds[low + count / 2].prefix <= entry.prefix ? count / 2 : 0;
    if (bounds[low].prefix != entry.prefix) return low + (bounds[low].prefix < entry.prefix);
    size_t high = low + 1;
    for (low = 0, count = high; count > 1; count -= count / 2)
        low += bounds[low + count / 2 - 1].prefix < entry.prefix ? count / 2 : 0;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (sl_text_compare(sl_record_get_key(bounds[middle].record), sl_record_get_key(entry.record)) <= 0)
            low = middle + 1;
        else high = middle;
    }
    return low;
}

/* Avoids the binary search when keys are nearly sorted, which is common. */
static bool is_in_slice(const sl_sorter *sorter, size_t slice, uint64_t prefix) {
    return (slice == 0 || sorter->bounds[slice - 1].prefix < prefix) &
           (slice == sorter->bound_count || prefix < sorter->bounds[slice].prefix);
}

static bool group_by_slice(void *context, size_t, size_t index, sl_error *) {
    const sl_sorter *sorter = context;
    sort_worker *w = &sorter->workers[index];
    size_t *starts = w->slice_starts = sl_alloc(sorter->bound_count + 3, sizeof *starts);
    for (block *b = w->blocks; b && b < w->blocks + w->block_count; b++) {
        sl_sort_entry *entries = get_block_entries(b);
        for (size_t i = 0, slice = 0; i < b->count; i++) {
            if (sorter->common_prefix_len || !is_in_slice(sorter, slice, entries[i].prefix))
                slice = find_slice(sorter, entries[i]);
            entries[i].prefix = slice;
            b->last_slice = SL_MAX(b->last_slice, slice);
        }
        for (size_t i = 0; i < b->count; i++) starts[entries[i].prefix + 2]++;
    }
    for (size_t slice = 1; slice < sorter->bound_count + 3; slice++) starts[slice] += starts[slice - 1];
    w->by_slice_size = count_records(w) * sizeof(sl_record *);
    w->by_slice = sl_pages_alloc(w->by_slice_size);
    for (const block *b = w->blocks; b && b < w->blocks + w->block_count; b++) {
        const sl_sort_entry *entries = get_block_entries(b);
        for (size_t i = b->count; i--;) w->by_slice[starts[entries[i].prefix + 1]++] = entries[i].record;
    }
    return true;
}

static bool partition_in_memory(sl_sorter *sorter, sl_buffer *sample, sl_error *err) {
    size_t record_count = 0, total_size = 0;
    for (const sort_worker *w = sorter->workers; w < sorter->workers + sorter->worker_count; w++) {
        record_count += count_records(w);
        for (size_t i = 0; i < w->block_count; i++) total_size += w->blocks[i].used;
    }
    const size_t slice_count = total_size / SL_SLICE_SIZE + 1,
                 stride = record_count / (slice_count * SAMPLES_PER_SLICE) + 1;
    size_t pos = 0;
    for (const sort_worker *w = sorter->workers; w < sorter->workers + sorter->worker_count; w++)
        for (size_t i = 0; i < w->block_count; pos -= w->blocks[i++].count)
            for (; pos < w->blocks[i].count; pos += stride) {
                const sl_record *record = get_block_entries(&w->blocks[i])[pos].record;
                add_sample(sorter, sample, record,
                           sorter->get_group_length ? sorter->get_group_length(record) : record->key_len);
            }
    choose_bounds(sorter, sample, slice_count);
    return sl_parallel_for(sorter->worker_count, SL_MIN(sorter->worker_count, slice_count), group_by_slice, sorter,
                           err);
}

static bool spill_remaining(void *context, size_t, size_t index, sl_error *err) {
    const sl_sorter *sorter = context;
    const bool ok = spill_records(sorter, &sorter->workers[index], err);
    free_blocks(&sorter->workers[index]);
    return ok;
}

static bool partition_runs(sl_sorter *sorter, sl_buffer *sample, sl_error *err) {
    if (!sl_parallel_for(sorter->worker_count, sorter->worker_count, spill_remaining, sorter, err)) return false;
    size_t run_count = 0, total_size = 0;
    for (const sort_worker *w = sorter->workers; w < sorter->workers + sorter->worker_count; w++) {
        run_count += w->runs.run_count;
        total_size += w->runs.size;
        for (size_t i = 0; i < w->runs.run_count; i++)
            for (size_t j = 0; j < w->runs.runs[i].index_count; j++) {
                const sl_run_index_entry *entry = &w->runs.runs[i].index[j];
                add_sample(sorter, sample, entry->record, entry->group_length);
            }
    }
    /* Each run is read slightly past the bounds of a slice, so more runs need larger slices. */
    const size_t slice_size = SL_MAX(SL_SLICE_SIZE, SL_MIN(run_count * SLICE_SIZE_PER_RUN, sorter->worker_budget / 8));
    choose_bounds(sorter, sample, total_size / slice_size + 1);
    return true;
}

static bool assign_slice(void *context, size_t worker_index, bool *has_chunk, sl_error *) {
    sl_sorter *sorter = context;
    *has_chunk = sorter->next_slice <= sorter->bound_count;
    sorter->workers[worker_index].slice_index = sorter->next_slice++;
    return true;
}

static void gather_from_memory(const sort_worker *source, sort_worker *self) {
    const sl_record **records = source->by_slice + source->slice_starts[self->slice_index];
    const size_t count = source->slice_starts[self->slice_index + 1] - source->slice_starts[self->slice_index];
    sl_sort_entry *entries = (sl_sort_entry *)sl_buffer_reserve(&self->entries, count * sizeof *entries);
    for (size_t i = 0; i < count; i++) {
        for (size_t line = 0; i + PREFETCH_DISTANCE < count && line < 3; line++)
            __builtin_prefetch((const char *)records[i + PREFETCH_DISTANCE] + line * SL_CACHE_LINE);
        entries[i] = make_entry(records[i]);
    }
    self->entries.len += count * sizeof *entries;
}

static const sl_record *get_low_bound(const sl_sorter *sorter, size_t slice) {
    return slice && slice <= sorter->bound_count ? sorter->bounds[slice - 1].record : nullptr;
}

static bool gather_from_runs(const sl_sorter *sorter, sort_worker *self, sl_error *err) {
    const sl_record *low = get_low_bound(sorter, self->slice_index),
                    *high = get_low_bound(sorter, self->slice_index + 1);
    self->spilled_records.len = 0;
    for (size_t i = 0; i < sorter->worker_count; i++)
        if (!sl_spill_file_read_range(&sorter->workers[i].runs, low, high, &self->spilled_records, err)) return false;
    for (size_t pos = 0; pos < self->spilled_records.len;) {
        const sl_sort_entry entry = make_entry((const sl_record *)(self->spilled_records.data + pos));
        sl_buffer_add(&self->entries, &entry, sizeof entry);
        pos += sl_get_record_size(entry.record->key_len, entry.record->payload_len);
    }
    return true;
}

static bool sort_and_process_slice(void *context, size_t worker_index, sl_error *err) {
    const sl_sorter *sorter = context;
    sort_worker *self = &sorter->workers[worker_index];
    self->entries.len = 0;
    if (sorter->has_spilled && !gather_from_runs(sorter, self, err)) return false;
    for (size_t i = 0; !sorter->has_spilled && i < sorter->worker_count; i++)
        gather_from_memory(&sorter->workers[i], self);
    const size_t count = self->entries.len / sizeof(sl_sort_entry);
    sl_sort_entry *entries = (sl_sort_entry *)self->entries.data;
    sl_record_list source = {};
    if (sorter->source.read_range &&
        !sorter->source.read_range(sorter->source.context, worker_index, get_low_bound(sorter, self->slice_index),
                                   get_low_bound(sorter, self->slice_index + 1), &source, err))
        return false;
    void *scratch = sl_buffer_reserve(&self->scratch, self->entries.len + source.count * sizeof *source.items);
    sl_sort_entries(entries, scratch, count);
    const sl_record **records = scratch;
    size_t next = 0;
    for (size_t i = 0; i < count; i++) {
        for (; next < source.count && compare_keys(source.items[next], entries[i].record) <= 0; next++)
            records[i + next] = source.items[next];
        records[i + next] = entries[i].record;
    }
    for (; next < source.count; next++) records[count + next] = source.items[next];
    return sorter->consumer->process_slice(sorter->consumer->context, worker_index, records, count + source.count, err);
}

static void free_consumed_blocks(const sl_sorter *sorter, size_t slice) {
    for (const sort_worker *w = sorter->workers; w < sorter->workers + sorter->worker_count; w++)
        for (block *b = w->blocks; b && b < w->blocks + w->block_count; b++) {
            if (b->last_slice != slice) continue;
            sl_pages_free(b->start, b->size);
            b->start = nullptr;
        }
}

static bool emit_slice(void *context, size_t worker_index, sl_error *err) {
    const sl_sorter *sorter = context;
    const sl_slice_consumer *consumer = sorter->consumer;
    if (!consumer->emit_slice(consumer->context, worker_index, err)) return false;
    if (consumer->is_last_pass) free_consumed_blocks(sorter, sorter->workers[worker_index].slice_index);
    return true;
}

static bool partition_records(sl_sorter *sorter, sl_error *err) {
    for (size_t i = 0; i < sorter->worker_count; i++) sorter->has_spilled |= sorter->workers[i].runs.run_count > 0;
    sl_buffer sample = {};
    sorter->is_partitioned =
        sorter->has_spilled ? partition_runs(sorter, &sample, err) : partition_in_memory(sorter, &sample, err);
    sl_buffer_free(&sample);
    return sorter->is_partitioned;
}

bool sl_sorter_drain(sl_sorter *sorter, const sl_slice_consumer *consumer, sl_error *err) {
    if (!sorter->is_partitioned && !partition_records(sorter, err)) return false;
    sorter->consumer = consumer;
    sorter->next_slice = 0;
    const sl_pipeline pipeline = {.context = sorter,
                                  .read_chunk = assign_slice,
                                  .process_chunk = sort_and_process_slice,
                                  .emit_chunk = consumer->emit_slice ? emit_slice : nullptr};
    return sl_pipeline_run(&pipeline, SL_MIN(sorter->worker_count, sorter->bound_count + 1), err);
}

void sl_sorter_free(sl_sorter *sorter) {
    if (!sorter) return;
    for (sort_worker *w = sorter->workers; w < sorter->workers + sorter->worker_count; w++) {
        free_blocks(w);
        free(w->blocks);
        sl_spill_file_free(&w->runs);
        sl_pages_free(w->by_slice, w->by_slice_size);
        free(w->slice_starts);
        sl_buffer_free(&w->spilled_records);
        sl_buffer_free(&w->entries);
        sl_buffer_free(&w->scratch);
    }
    free(sorter->workers);
    free(sorter->bounds);
    sl_arena_free(&sorter->group_keys);
    free(sorter);
}
