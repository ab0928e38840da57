#include "transform/scan/read_set.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/memory.h"
#include "types/vector_ops.h"

/* No two records of a map start within this many bytes. */
enum { RECORD_ALIGNMENT = 8 };

typedef struct {
    sl_text key, group;
    uint64_t result;                  /* a hash of the record; 0 for a miss */
    uint32_t first_input, last_input; /* that made the search; the first is greater if that is unknown */
    bool is_orphan;                   /* the miss had no other effect */
} search_entry;

struct sl_read_set {
    sl_index *index;
    sl_digest parent_digest;
    size_t budget;
    /* The hits in a map are only flagged, which takes no lock. */
    const sl_map *map;
    atomic_bool *is_hit; /* by record offset / RECORD_ALIGNMENT */
    atomic_bool is_whole;
    pthread_mutex_t lock; /* guards the members below */
    sl_map ids;
    search_entry *entries; /* by id */
    size_t entry_count, size;
    sl_arena arena;
};

sl_read_set *sl_read_set_new(sl_index *index, sl_digest parent_digest, size_t budget) {
    sl_read_set *set = sl_alloc(1, sizeof *set);
    const sl_map *map = sl_index_get_map(index);
    *set =
        (sl_read_set){.index = index,
                      .parent_digest = parent_digest,
                      .budget = budget,
                      .map = map,
                      .is_hit = map ? sl_alloc(map->records.len / RECORD_ALIGNMENT + 1, sizeof(atomic_bool)) : nullptr,
                      .lock = PTHREAD_MUTEX_INITIALIZER};
    return set;
}

void sl_read_set_free(sl_read_set *set) {
    if (!set) return;
    free(set->is_hit);
    free(set->entries);
    sl_map_free(&set->ids);
    sl_arena_free(&set->arena);
    free(set);
}

static atomic_bool *get_hit_flag(const sl_read_set *set, const sl_record *record) {
    return &set->is_hit[(size_t)((const char *)record - set->map->records.data) / RECORD_ALIGNMENT];
}

static uint64_t hash_result(const sl_record *record) {
    return record ? sl_compute_digest(record + 1, (size_t)record->key_len + record->payload_len).low | 1 : 0;
}

static sl_text copy_text(sl_read_set *set, sl_text text) {
    set->size += 2 * (size_t)text.len;
    return sl_make_text(sl_arena_strdup(&set->arena, text), text.len);
}

/* Of the as-of searches with one result, the greatest stands for all: a new record before it changes its result. */
static void add_entry(sl_read_set *set, search_entry entry, const sl_record *found) {
    const uint32_t id = sl_map_intern(&set->ids, found             ? sl_record_get_key(found)
                                                 : entry.group.len ? entry.group
                                                                   : entry.key);
    if (id == set->entry_count) {
        entry.key = copy_text(set, entry.key);
        entry.group = copy_text(set, entry.group);
        entry.result = hash_result(found);
        *SL_APPEND(set->entries, set->entry_count) = entry;
        set->size += 2 * sizeof entry;
    }
    search_entry *known = &set->entries[id];
    if (entry.first_input > entry.last_input || known->first_input > known->last_input) {
        known->first_input = entry.first_input = UINT32_MAX;
        known->last_input = entry.last_input = 0;
    }
    if (sl_text_compare(entry.key, known->key) > 0) known->key = copy_text(set, entry.key);
    known->first_input = SL_MIN(known->first_input, entry.first_input);
    known->last_input = SL_MAX(known->last_input, entry.last_input);
    known->is_orphan &= entry.is_orphan;
    if (set->size > set->budget) set->is_whole = true;
}

/* Returns whether the search at `row` needs an entry. */
static inline bool flag_hit(const sl_read_set *set, const sl_index_search *search, size_t row) {
    if (!search->found[row] || !set->map) return search->keys[row].len;
    atomic_bool *is_hit = get_hit_flag(set, search->found[row]);
    if (!atomic_load_explicit(is_hit, memory_order_relaxed)) atomic_store_explicit(is_hit, true, memory_order_relaxed);
    return false;
}

void sl_read_set_add(sl_read_set *set, const sl_index_search *search, const bool *is_orphan, uint32_t input_index) {
    if (set && !is_orphan && sl_index_is_void(set->index)) set->is_whole = true;
    if (!set || set->is_whole) return;
    bool is_locked = false;
    for (size_t row = 0; row < search->count; row++) {
        if (!flag_hit(set, search, row)) continue;
        if (!is_locked) pthread_mutex_lock(&set->lock);
        is_locked = true;
        add_entry(set,
                  (search_entry){.key = search->keys[row],
                                 .group = search->groups ? search->groups[row] : SL_TEXT(""),
                                 .first_input = input_index,
                                 .last_input = input_index,
                                 .is_orphan = is_orphan && is_orphan[row]},
                  search->found[row]);
    }
    if (is_locked) pthread_mutex_unlock(&set->lock);
}

/* Precedes an entry's key and group. */
typedef struct [[gnu::packed, gnu::may_alias]] {
    uint64_t result;
    uint32_t key_len, group_len, first_input, last_input;
    bool is_orphan;
} entry_header;

typedef struct {
    sl_buffer chunk;
    size_t entry_count;
    sl_chunk_callback *write_chunk;
    void *context;
} chunk_writer;

static bool flush_chunk(chunk_writer *w, sl_error *err) {
    const sl_text chunk = sl_buffer_to_text(&w->chunk);
    w->chunk.len = w->entry_count = 0;
    return !chunk.len || w->write_chunk(w->context, chunk, err);
}

static bool write_entry(chunk_writer *w, const search_entry *entry, sl_error *err) {
    const entry_header header = {.result = entry->result,
                                 .key_len = entry->key.len,
                                 .group_len = entry->group.len,
                                 .first_input = entry->first_input,
                                 .last_input = entry->last_input,
                                 .is_orphan = entry->is_orphan};
    sl_buffer_add(&w->chunk, &header, sizeof header);
    sl_buffer_add_text(&w->chunk, entry->key);
    sl_buffer_add_text(&w->chunk, entry->group);
    return ++w->entry_count < SL_BATCH_ROWS || flush_chunk(w, err);
}

bool sl_read_set_write(const sl_read_set *set, sl_chunk_callback *write_chunk, void *context, sl_error *err) {
    if (set->is_whole) /* no list of entries is as short as this chunk */
        return write_chunk(context, sl_make_text((const char *)&set->parent_digest, sizeof(sl_digest)), err);
    chunk_writer w = {.write_chunk = write_chunk, .context = context};
    bool ok = true;
    for (const sl_record *record = nullptr; ok && set->map && (record = sl_map_next(set->map, record));)
        ok = !*get_hit_flag(set, record) || write_entry(&w,
                                                        &(search_entry){.key = sl_record_get_key(record),
                                                                        .result = hash_result(record),
                                                                        .first_input = UINT32_MAX,
                                                                        .group = SL_TEXT("")},
                                                        err);
    for (size_t i = 0; ok && i < set->entry_count; i++) ok = write_entry(&w, &set->entries[i], err);
    ok = ok && flush_chunk(&w, err);
    sl_buffer_free(&w.chunk);
    return ok;
}

static search_entry consume_entry(const char **cursor) {
    const entry_header *header = (const entry_header *)*cursor;
    const sl_text key = sl_make_text((const char *)(header + 1), header->key_len);
    *cursor = key.data + key.len + header->group_len;
    return (search_entry){.key = key,
                          .group = sl_make_text(key.data + key.len, header->group_len),
                          .result = header->result,
                          .first_input = header->first_input,
                          .last_input = header->last_input,
                          .is_orphan = header->is_orphan};
}

bool sl_read_set_replay(sl_read_set *set, sl_text chunk, sl_parent_change *changes) {
    static_assert(sizeof(entry_header) > sizeof(sl_digest));
    if (chunk.len == sizeof(sl_digest)) {
        set->is_whole = true;
        return memcmp(chunk.data, &set->parent_digest, sizeof(sl_digest)) == 0;
    }
    sl_text keys[SL_BATCH_ROWS], groups[SL_BATCH_ROWS];
    sl_index_search search = {.keys = keys};
    for (const char *cursor = chunk.data; cursor < chunk.data + chunk.len; search.count++) {
        const search_entry entry = consume_entry(&cursor);
        keys[search.count] = entry.key;
        groups[search.count] = entry.group;
        if (entry.group.len) search.groups = groups;
    }
    sl_arena arena = {};
    sl_index_find(set->index, &search, &arena);
    bool is_compatible = true;
    const char *cursor = chunk.data;
    for (size_t i = 0; is_compatible && i < search.count; i++) {
        const search_entry entry = consume_entry(&cursor);
        if (hash_result(search.found[i]) == entry.result) {
            if (flag_hit(set, &search, i) && !set->is_whole) add_entry(set, entry, search.found[i]);
            continue;
        }
        is_compatible = entry.first_input <= entry.last_input;
        const sl_parent_change change = entry.is_orphan ? SL_LATE_PARENT : SL_CHANGED_LOOKUP;
        for (uint32_t input = entry.first_input; input <= entry.last_input; input++)
            changes[input] = SL_MAX(changes[input], change);
    }
    sl_arena_free(&arena);
    return is_compatible;
}
