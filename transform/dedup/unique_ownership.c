/* Deferred acceptance: each key proposes its newest version, and falls back to an older one when a key with an earlier
 * claim has or takes one of its values. */
#include "transform/dedup/unique_ownership.h"

#include "transform/dedup/key_group_iterator.h"

typedef struct {
    size_t unique_count;
    sl_conflicting_key **owners; /* by value id */
    sl_conflicting_key **queue;  /* a stack of the keys that have yet to propose */
    size_t queue_length;
    sl_map *contested_versions;
    bool is_exact;
} ownership_state;

static void set_owner(const ownership_state *s, const sl_conflicting_key *key, sl_conflicting_key *owner) {
    for (size_t unique = 0; key->chosen_index < key->count && unique < s->unique_count; unique++) {
        const uint32_t value_id = key->candidates[key->chosen_index].claims[unique].value_id;
        if (value_id) s->owners[value_id] = owner;
    }
}

static void mark_contested(ownership_state *s, const sl_conflicting_key *key) {
    sl_map_add(s->contested_versions, sl_make_text((const char *)&key->candidates->sequence, sizeof(uint64_t)),
               SL_TEXT(""));
    s->is_exact &= !key->has_dropped_versions;
}

/* Returns the index of a unique whose value another key has, or unique_count. With `only_earlier`, ignores the owners
 * whose claim is later than the candidate's. */
static size_t find_blocking_unique(ownership_state *s, const sl_conflicting_key *key, size_t index, bool only_earlier) {
    size_t unique = 0;
    for (; unique < s->unique_count; unique++) {
        const sl_unique_claim claim = key->candidates[index].claims[unique];
        const sl_conflicting_key *owner = s->owners[claim.value_id];
        if (!owner || owner == key) continue;
        mark_contested(s, key);
        mark_contested(s, owner);
        if (!only_earlier || owner->candidates[owner->chosen_index].claims[unique].since < claim.since) break;
    }
    return unique;
}

static void propose_version(ownership_state *s, sl_conflicting_key *key) {
    while (key->chosen_index < key->count && find_blocking_unique(s, key, key->chosen_index, true) < s->unique_count)
        key->chosen_index++;
    for (size_t unique = 0; key->chosen_index < key->count && unique < s->unique_count; unique++) {
        sl_conflicting_key *loser = s->owners[key->candidates[key->chosen_index].claims[unique].value_id];
        if (!loser) continue;
        set_owner(s, loser, nullptr);
        loser->chosen_index++;
        s->queue[s->queue_length++] = loser;
    }
    set_owner(s, key, key);
}

/* Moves the key to its newest version whose values no other key has by now. Returns whether that is a newer one. */
static bool take_released_values(ownership_state *s, sl_conflicting_key *key) {
    size_t index = 0;
    while (index < key->chosen_index && find_blocking_unique(s, key, index, false) < s->unique_count) index++;
    if (index == key->chosen_index) return false;
    set_owner(s, key, nullptr);
    key->chosen_index = index;
    set_owner(s, key, key);
    return true;
}

static int compare_sequences(const void *a, const void *b) {
    const uint64_t left = ((const sl_conflicting_key *)a)->candidates->sequence,
                   right = ((const sl_conflicting_key *)b)->candidates->sequence;
    return (left > right) - (left < right);
}

static void exclude_newer_versions(sl_deduplicator *dedup, ownership_state *s, const sl_conflicting_key *key) {
    for (size_t i = 0; i < key->chosen_index; i++) {
        const size_t unique = find_blocking_unique(s, key, i, false);
        const sl_conflicting_key *owner = s->owners[key->candidates[i].claims[unique].value_id];
        const sl_unique_candidate *row = &owner->candidates[owner->chosen_index];
        sl_exclude_version(dedup, key->candidates[i].sequence,
                           (sl_violation){.kind = SL_FINDING_UNIQUE,
                                          .constraint_index = (uint32_t)unique,
                                          .owner_input_index = row->input_index,
                                          .owner_line = row->line});
    }
    if (key->chosen_index && key->evictable_key.len)
        sl_map_add(&dedup->pass->evicted_keys, key->evictable_key, SL_TEXT(""));
}

bool sl_resolve_unique_conflicts(sl_deduplicator *dedup, sl_conflicting_key *keys, size_t key_count,
                                 size_t value_count) {
    if (!key_count) return true;
    qsort(keys, key_count, sizeof *keys, compare_sequences); /* threads found them in any order */
    ownership_state s = {.unique_count = dedup->plan->unique_count,
                         .owners = sl_alloc(value_count + 1, sizeof *s.owners),
                         .queue = sl_alloc(key_count, sizeof *s.queue),
                         .contested_versions = &dedup->contested_versions,
                         .is_exact = true};
    for (size_t i = key_count; i--;) s.queue[s.queue_length++] = &keys[i];
    while (s.queue_length) propose_version(&s, s.queue[--s.queue_length]);
    for (bool has_moved = true; has_moved;) { /* each move is to a newer version, so this terminates */
        has_moved = false;
        for (size_t i = 0; i < key_count; i++) has_moved |= take_released_values(&s, &keys[i]);
    }
    for (size_t i = 0; i < key_count; i++) exclude_newer_versions(dedup, &s, &keys[i]);
    free(s.owners);
    free(s.queue);
    return s.is_exact;
}
