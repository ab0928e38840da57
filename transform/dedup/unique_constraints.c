/* A sort finds the values that several keys have. Only those keys are kept in memory. */
#include "transform/dedup/unique_constraints.h"

#include "base/memory.h"
#include "base/memory_limit.h"
#include "transform/dedup/key_group_iterator.h"
#include "transform/dedup/unique_ownership.h"

typedef struct {
    alignas(SL_CACHE_LINE) sl_buffer candidates, value_key;
} worker_state;

typedef struct {
    sl_deduplicator *dedup;
    worker_state *workers;
    sl_sorter *values_sorter;
    sl_map conflicting_values;
    sl_arena arena;
    sl_conflicting_key *keys;
    size_t key_count, candidate_count;
} conflict_state;

/* Returns an empty text if a NULL exempts the version. */
static sl_text encode_unique_value(const sl_version *version, size_t unique, sl_buffer *value_key) {
    const sl_text value = sl_version_get_field(version, sl_get_unique_field(unique));
    value_key->len = 0;
    if (value.len) sl_buffer_add_byte(value_key, (char)unique);
    sl_buffer_add_text(value_key, value);
    return sl_buffer_to_text(value_key);
}

static bool add_unique_values(void *context, size_t worker, const sl_key_group *group, sl_error *err) {
    const conflict_state *c = context;
    worker_state *ws = &c->workers[worker];
    const size_t count = sl_list_candidates(c->dedup, group, &ws->candidates);
    const sl_version *versions = (const sl_version *)ws->candidates.data;
    for (size_t i = 0; i < count; i++)
        for (size_t unique = 0; unique < c->dedup->plan->unique_count; unique++) {
            const sl_text value_key = encode_unique_value(&versions[i], unique, &ws->value_key);
            const size_t field_index = sl_get_unique_field(unique);
            if (!value_key.len || (i && sl_text_equal(sl_version_get_field(&versions[i], field_index),
                                                      sl_version_get_field(&versions[i - 1], field_index))))
                continue;
            char *owner = sl_sorter_add(c->values_sorter, worker, value_key, sizeof(uint64_t), err);
            if (!owner) return false;
            memcpy(owner, &(uint64_t){versions->header->sequence}, sizeof(uint64_t));
        }
    return true;
}

/* Requires the lock. */
static bool check_conflict_size(const conflict_state *c, sl_error *err) {
    enum { BYTES_PER_CANDIDATE = 160 }; /* with its key, its violation and the state of the resolution */
    return sl_check_unspillable_size(sl_map_get_memory_size(&c->conflicting_values) +
                                         c->candidate_count * BYTES_PER_CANDIDATE,
                                     "the rows that compete for a UNIQUE value", c->dedup->plan->table->label, err);
}

static bool find_conflicting_values(void *context, size_t, const sl_record **records, size_t count, sl_error *err) {
    conflict_state *c = context;
    bool ok = true;
    for (size_t i = 1; ok && i < count; i++) {
        if (!sl_text_equal(sl_record_get_key(records[i]), sl_record_get_key(records[i - 1])) ||
            sl_text_equal(sl_record_get_payload(records[i]), sl_record_get_payload(records[i - 1])))
            continue;
        pthread_mutex_lock(&c->dedup->lock);
        sl_map_intern(&c->conflicting_values, sl_record_get_key(records[i]));
        ok = check_conflict_size(c, err);
        pthread_mutex_unlock(&c->dedup->lock);
    }
    return ok;
}

static uint32_t get_conflict_id(const conflict_state *c, const sl_version *version, size_t unique,
                                sl_buffer *value_key) {
    const sl_record *found = sl_map_find(&c->conflicting_values, encode_unique_value(version, unique, value_key));
    return found ? sl_map_get_id(found) + 1 : 0;
}

static bool has_conflict(const conflict_state *c, const sl_version *version, sl_buffer *value_key) {
    for (size_t unique = 0; unique < c->dedup->plan->unique_count; unique++)
        if (get_conflict_id(c, version, unique, value_key)) return true;
    return false;
}

static bool add_conflicting_key(void *context, size_t worker, const sl_key_group *group, sl_error *err) {
    conflict_state *c = context;
    worker_state *ws = &c->workers[worker];
    const size_t candidate_count = sl_list_candidates(c->dedup, group, &ws->candidates),
                 unique_count = c->dedup->plan->unique_count;
    const sl_version *versions = (const sl_version *)ws->candidates.data;
    size_t count = 0;
    while (count < candidate_count && has_conflict(c, &versions[count], &ws->value_key)) count++;
    if (count == 0) return true;
    pthread_mutex_lock(&c->dedup->lock);
    const sl_text key = sl_version_join_cells(versions, c->dedup->plan->key_indexes, &c->arena);
    const bool is_evictable = versions->header->rank == SL_VERSION_RETIRED && !sl_map_find(c->dedup->pass->pins, key);
    sl_unique_candidate *candidates = sl_arena_alloc_array(&c->arena, count, sizeof *candidates);
    for (size_t i = count; i--;) { /* oldest first */
        const sl_version_header header = *versions[i].header;
        sl_unique_claim *claims = sl_arena_alloc_array(&c->arena, unique_count, sizeof *claims);
        candidates[i] = (sl_unique_candidate){
            .sequence = header.sequence, .input_index = header.input_index, .line = header.line, .claims = claims};
        for (size_t unique = 0; unique < unique_count; unique++) {
            claims[unique] = (sl_unique_claim){.value_id = get_conflict_id(c, &versions[i], unique, &ws->value_key),
                                               .since = header.sequence | (uint64_t)is_evictable << 63};
            const sl_unique_claim *older = i + 1 < count ? &candidates[i + 1].claims[unique] : nullptr;
            if (older && older->value_id == claims[unique].value_id)
                claims[unique].since = SL_MIN(claims[unique].since, older->since);
        }
    }
    *SL_APPEND(c->keys, c->key_count) = (sl_conflicting_key){.evictable_key = is_evictable ? key : SL_TEXT(""),
                                                             .candidates = candidates,
                                                             .count = count,
                                                             .has_dropped_versions = group->has_dropped_versions};
    c->candidate_count += count;
    const bool ok = check_conflict_size(c, err);
    pthread_mutex_unlock(&c->dedup->lock);
    return ok;
}

bool sl_exclude_unique_conflicts(sl_deduplicator *dedup, sl_error *err) {
    if (!dedup->plan->unique_count) return true;
    const size_t thread_count = dedup->run->thread_count;
    conflict_state c = {
        .dedup = dedup,
        .workers = sl_alloc_workers(thread_count, sizeof(worker_state)),
        .values_sorter =
            sl_sorter_new(thread_count, dedup->run->memory_limit / SL_SECOND_SORT_MEMORY_DIVISOR, SL_CACHE_DIRECTORY)};
    bool ok =
        sl_visit_key_groups(dedup, &(sl_key_group_visitor){.context = &c, .visit = add_unique_values}, err) &&
        sl_sorter_drain(
            c.values_sorter,
            &(sl_slice_consumer){.context = &c, .process_slice = find_conflicting_values, .is_last_pass = true}, err);
    sl_sorter_free(c.values_sorter);
    ok = ok && (!c.conflicting_values.count ||
                sl_visit_key_groups(dedup, &(sl_key_group_visitor){.context = &c, .visit = add_conflicting_key}, err));
    ok = ok && (sl_resolve_unique_conflicts(dedup, c.keys, c.key_count, c.conflicting_values.count) ||
                sl_checkpoint_abandon(dedup->pass->checkpoint, "a revised row competes for a UNIQUE value", err));
    for (size_t i = 0; i < thread_count; i++) {
        sl_buffer_free(&c.workers[i].candidates);
        sl_buffer_free(&c.workers[i].value_key);
    }
    free(c.workers);
    free(c.keys);
    sl_map_free(&c.conflicting_values);
    sl_arena_free(&c.arena);
    return ok;
}
