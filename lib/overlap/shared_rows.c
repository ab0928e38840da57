/* Each file is reduced to features, and one sort brings equal features together. A second sort orders the resulting
 * pairs of files. Rows that the filter has seen only once have no features, so disjoint files sort almost nothing. */
#include "overlap/shared_rows.h"

#include "base/memory.h"
#include "hash/hash_map.h"
#include "sort/sorter.h"

enum { CACHE_SLOT_COUNT = 4096, FEATURE_BUDGET_DIVISOR = 2, PAIR_BUDGET_DIVISOR = 4 };
static const uint32_t NO_FILE = UINT32_MAX;

/* A prefix matches an equal suffix, and the others match their own kind. */
typedef enum : uint32_t { ROW, TRIPLE, PREFIX, SUFFIX, KIND_COUNT } feature_kind;

typedef struct {
    uint32_t file_index;
    feature_kind kind;
} occurrence;

typedef struct {
    uint64_t hash;
    occurrence occurrence;
    uint32_t count;
} cached_feature;

typedef struct {
    sl_row_sequences *sequences;
    sl_map first_rows, last_rows; /* sets, over all files */
    /* Over the files before the current one. */
    sl_map files_by_hash; /* the first with those rows */
    sl_map head_ids;
    uint32_t *files_by_head; /* by head id: the last with that head_hash */

    sl_sorter *features, *pairs;
    cached_feature feature_cache[CACHE_SLOT_COUNT]; /* keeps a frequent row from filling one slice of the sorter */
    sl_file_pair pair_cache[CACHE_SLOT_COUNT];      /* partial sums; later_index is 0 in an empty slot */
    uint32_t stored_pair_count;

    sl_buffer file_pairs; /* of one later file */
    void (*visit_pairs)(void *context, const sl_file_pair *pairs, size_t count);
    void *context;
} search_state;

static sl_text get_hash_bytes(const uint64_t *hash) { return sl_make_text((const char *)hash, sizeof *hash); }

static bool add_record(sl_sorter *sorter, sl_text key, const void *payload, size_t size, sl_error *err) {
    char *out = sl_sorter_add(sorter, 0, key, size, err);
    if (out) memcpy(out, payload, size);
    return out != nullptr;
}

static bool store_pair(search_state *s, const sl_file_pair *pair, sl_error *err) {
    const uint32_t key[] = {htobe32(pair->later_index), htobe32(pair->earlier_index), s->stored_pair_count++};
    return !pair->later_index ||
           add_record(s->pairs, sl_make_text((const char *)key, sizeof key), pair, sizeof *pair, err);
}

static bool merge_pair(sl_file_pair *sum, const sl_file_pair *pair) {
    if (sum->later_index != pair->later_index || sum->earlier_index != pair->earlier_index) return false;
    sum->flags |= pair->flags;
    sum->row_count += pair->row_count;
    return true;
}

static bool add_pair(search_state *s, sl_file_pair pair, sl_error *err) {
    enum { MULTIPLIER = 67 };
    sl_file_pair *slot = &s->pair_cache[(pair.later_index * MULTIPLIER + pair.earlier_index) % CACHE_SLOT_COUNT];
    if (merge_pair(slot, &pair)) return true;
    const sl_file_pair evicted = *slot;
    *slot = pair;
    return store_pair(s, &evicted, err);
}

/* Stores at least two occurrences in a file that has several. */
static bool add_feature(search_state *s, uint32_t file_index, feature_kind kind, uint64_t hash, sl_error *err) {
    hash = hash << 2 | SL_MIN(kind, PREFIX);
    cached_feature *slot = &s->feature_cache[(hash >> 2) % CACHE_SLOT_COUNT];
    if (slot->hash != hash || slot->occurrence.file_index != file_index || slot->occurrence.kind != kind)
        *slot = (cached_feature){hash, {file_index, kind}, 0};
    if (slot->count == 2) return true;
    slot->count++;
    return add_record(s->features, get_hash_bytes(&hash), &slot->occurrence, sizeof slot->occurrence, err);
}

/* The position of one row in its file. */
typedef struct {
    const sl_row_sequence *file;
    uint32_t file_index;
    uint64_t index, start_hash, end_hash; /* the hashes of the prefixes without and with the row */
} row_position;

/* Adds a prefix or a suffix, which may also be the whole of an earlier file. */
static bool add_file_end(search_state *s, const row_position *p, feature_kind kind, uint64_t hash, sl_error *err) {
    const sl_record *found = sl_map_find(&s->files_by_hash, get_hash_bytes(&hash));
    const uint32_t flags = SL_CONTAINS_FILE | (hash == p->file->hash ? SL_IS_COPY : 0);
    return add_feature(s, p->file_index, kind, hash, err) &&
           (!found || add_pair(s, (sl_file_pair){p->file_index, sl_map_get_id(found), flags, 0}, err));
}

static bool hash_rows_from(const search_state *s, const row_position *p, uint64_t length, uint64_t *hash,
                           sl_error *err) {
    if (!sl_read_prefix_hash(s->sequences, p->file, p->index + length, hash, err)) return false;
    *hash = sl_compute_range_hash(p->start_hash, *hash, length);
    return true;
}

/* Tests whether an earlier file that starts with the `head_length` rows at `p` follows there in full. */
static bool match_earlier_file(search_state *s, const row_position *p, uint64_t head_length, sl_error *err) {
    const uint64_t remaining_count = p->file->row_count - p->index;
    uint64_t hash = 0;
    if (head_length > remaining_count) return true;
    if (!hash_rows_from(s, p, head_length, &hash, err)) return false;
    const sl_record *head = sl_map_find(&s->head_ids, get_hash_bytes(&hash));
    if (!head) return true;
    const uint32_t earlier_index = s->files_by_head[sl_map_get_id(head)];
    const sl_row_sequence *earlier = &s->sequences->files[earlier_index];
    if (earlier->row_count > remaining_count) return true;
    const uint32_t flags = earlier->run_count == 1 ? SL_CONTAINS_RUN : SL_CONTAINS_FILE;
    return hash_rows_from(s, p, earlier->row_count, &hash, err) &&
           (hash != earlier->hash || add_pair(s, (sl_file_pair){p->file_index, earlier_index, flags, 0}, err));
}

/* Adds the ranges that start at a row with which some file starts. A truncated row stands for any row, if it follows
 * two that match. */
static bool add_ranges_from(search_state *s, const row_position *p, sl_error *err) {
    const uint64_t length = p->file->row_count - p->index;
    return add_file_end(s, p, SUFFIX, sl_compute_range_hash(p->start_hash, p->file->hash, length), err) &&
           (!p->file->may_be_truncated || length < 3 ||
            add_feature(s, p->file_index, SUFFIX,
                        sl_compute_range_hash(p->start_hash, p->file->trimmed_hash, length - 1), err)) &&
           match_earlier_file(s, p, 1, err) && match_earlier_file(s, p, 2, err);
}

/* The last three runs of a file, newest first. */
typedef struct {
    uint64_t rows[3];
    uint64_t recurring_count; /* of the consecutive runs, up to the newest, whose rows may recur */
} run_window;

/* A triple's hash is a sum, so that it matches the same rows in another order. */
static bool add_run(search_state *s, uint32_t file_index, run_window *window, uint64_t row, sl_error *err) {
    if (window->recurring_count && row == window->rows[0]) return true;
    *window = (run_window){{row, window->rows[0], window->rows[1]}, window->recurring_count + 1};
    return add_feature(s, file_index, ROW, row, err) &&
           (window->recurring_count < 3 || row == window->rows[2] ||
            add_feature(s, file_index, TRIPLE, row + window->rows[1] + window->rows[2], err));
}

static bool add_file_features(search_state *s, uint32_t file_index, sl_error *err) {
    row_position p = {.file = &s->sequences->files[file_index], .file_index = file_index};
    run_window window = {};
    while (p.index < p.file->row_count) {
        const uint64_t *prefixes = nullptr;
        size_t count = 0;
        if (!sl_read_prefix_hashes(s->sequences, p.file, p.index, &prefixes, &count, err)) return false;
        for (size_t i = 0; i < count; i++, p.index++, p.start_hash = p.end_hash) {
            p.end_hash = prefixes[i];
            const uint64_t row = sl_compute_range_hash(p.start_hash, p.end_hash, 1);
            if (!sl_row_may_recur(s->sequences, row)) window.recurring_count = 0;
            else if (!add_run(s, file_index, &window, row, err) ||
                     (sl_map_find(&s->last_rows, get_hash_bytes(&row)) &&
                      !add_file_end(s, &p, PREFIX, p.end_hash, err)) ||
                     (sl_map_find(&s->first_rows, get_hash_bytes(&row)) && !add_ranges_from(s, &p, err)))
                return false;
        }
    }
    return true;
}

static bool add_all_features(search_state *s, sl_error *err) {
    const sl_row_sequences *sequences = s->sequences;
    for (size_t i = 0; i < sequences->file_count; i++) {
        const sl_row_sequence *file = &sequences->files[i];
        sl_map_intern(&s->first_rows, get_hash_bytes(&file->first_row));
        sl_map_intern(&s->last_rows, get_hash_bytes(&file->last_row));
        if (file->may_be_truncated) sl_map_intern(&s->last_rows, get_hash_bytes(&file->second_last_row));
    }
    for (uint32_t i = 0; i < sequences->file_count; i++) {
        const sl_row_sequence *file = &sequences->files[i];
        if (!file->row_count) continue;
        if (!add_file_features(s, i, err)) return false;
        sl_map_add(&s->files_by_hash, get_hash_bytes(&file->hash), sl_make_text((const char *)&i, sizeof i));
        s->files_by_head[sl_map_intern(&s->head_ids, get_hash_bytes(&file->head_hash))] = i;
    }
    return true;
}

static occurrence get_occurrence(const sl_record *record) {
    occurrence result;
    memcpy(&result, sl_record_get_payload(record).data, sizeof result);
    return result;
}

static int compare_file_indexes(const void *a, const void *b) {
    const uint32_t left = get_occurrence(*(const sl_record *const *)a).file_index,
                   right = get_occurrence(*(const sl_record *const *)b).file_index;
    return (left > right) - (left < right);
}

/* Pairs each file that has one feature with the first that has its match. */
static bool match_occurrences(search_state *s, const sl_record **records, size_t count, sl_error *err) {
    static const feature_kind matching_kinds[] = {[ROW] = ROW, [TRIPLE] = TRIPLE, [PREFIX] = SUFFIX, [SUFFIX] = PREFIX};
    uint32_t first_files[KIND_COUNT] = {NO_FILE, NO_FILE, NO_FILE, NO_FILE};
    bool is_repeated_in_first = false;
    qsort(records, count, sizeof *records, compare_file_indexes);
    for (size_t i = 0, end = 0; i < count; i = end) {
        const occurrence current = get_occurrence(records[i]);
        for (end = i + 1; current.kind == ROW && end < count && !compare_file_indexes(&records[i], &records[end]);)
            end++;
        const bool is_repeated = end - i > 1;
        s->sequences->files[current.file_index].repeated_count += is_repeated;
        is_repeated_in_first |= is_repeated && i == 0;
        first_files[current.kind] = SL_MIN(first_files[current.kind], current.file_index);
        const sl_file_pair pair = {current.file_index, first_files[matching_kinds[current.kind]],
                                   current.kind == ROW ? 0 : SL_SHARES_RANGE, current.kind == ROW};
        if (pair.earlier_index < pair.later_index && !is_repeated && !is_repeated_in_first && !add_pair(s, pair, err))
            return false;
    }
    return true;
}

static bool match_features(void *context, size_t, const sl_record **records, size_t count, sl_error *err) {
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (++end < count && sl_text_equal(sl_record_get_key(records[start]), sl_record_get_key(records[end]))) {
        }
        if (end - start > 1 && !match_occurrences(context, records + start, end - start, err)) return false;
    }
    return true;
}

static void flush_file_pairs(search_state *s) {
    if (s->file_pairs.len)
        s->visit_pairs(s->context, (const sl_file_pair *)s->file_pairs.data, s->file_pairs.len / sizeof(sl_file_pair));
    s->file_pairs.len = 0;
}

static bool collect_pairs(void *context, size_t, const sl_record **records, size_t count, sl_error *) {
    search_state *s = context;
    for (size_t i = 0; i < count; i++) {
        sl_file_pair pair;
        memcpy(&pair, sl_record_get_payload(records[i]).data, sizeof pair);
        sl_file_pair *last = s->file_pairs.len ? (sl_file_pair *)(s->file_pairs.data + s->file_pairs.len) - 1 : nullptr;
        if (last && merge_pair(last, &pair)) continue;
        if (last && last->later_index != pair.later_index) flush_file_pairs(s);
        sl_buffer_add(&s->file_pairs, &pair, sizeof pair);
    }
    return true;
}

bool sl_find_shared_rows(sl_row_sequences *sequences,
                         void (*visit_pairs)(void *context, const sl_file_pair *pairs, size_t count), void *context,
                         sl_error *err) {
    const sl_overlap_options *options = &sequences->options;
    search_state *s = sl_alloc(1, sizeof *s);
    s->sequences = sequences;
    s->files_by_head = sl_alloc(sequences->file_count, sizeof *s->files_by_head);
    /* With one thread, a sorter's slices are processed in order. */
    s->features = sl_sorter_new(1, options->budget / FEATURE_BUDGET_DIVISOR, options->directory);
    s->pairs = sl_sorter_new(1, options->budget / PAIR_BUDGET_DIVISOR, options->directory);
    s->visit_pairs = visit_pairs;
    s->context = context;
    sl_slice_consumer consumer = {.context = s, .process_slice = match_features, .is_last_pass = true};
    bool ok = add_all_features(s, err) && sl_sorter_drain(s->features, &consumer, err);
    for (size_t i = 0; ok && i < CACHE_SLOT_COUNT; i++) ok = store_pair(s, &s->pair_cache[i], err);
    consumer.process_slice = collect_pairs;
    ok = ok && sl_sorter_drain(s->pairs, &consumer, err);
    if (ok) flush_file_pairs(s);
    sl_map_free(&s->first_rows);
    sl_map_free(&s->last_rows);
    sl_map_free(&s->files_by_hash);
    sl_map_free(&s->head_ids);
    sl_sorter_free(s->features);
    sl_sorter_free(s->pairs);
    sl_buffer_free(&s->file_pairs);
    free(s->files_by_head);
    free(s);
    return ok;
}
