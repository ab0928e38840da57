/* loaded_row_set.h: a fingerprint log replayed into a hash table of the rows that a project has loaded.
 * A log that exceeds the memory budget is processed one hash partition of the identities at a time:
 *
 *     for (size_t i = 0; ok && i < set.partition_count; i++) ok = sl_loaded_row_set_load(&set, i, err) && ... */
#pragma once
#include "load/io/row_fingerprint.h"

typedef struct {
    const sl_spool *log;
    sl_row_fingerprint *slots; /* an identity of 0 is an empty slot */
    size_t capacity, partition, partition_count;
} sl_loaded_row_set;

sl_loaded_row_set sl_loaded_row_set_create(const sl_spool *log, size_t memory_budget);
[[nodiscard]] bool sl_loaded_row_set_load(sl_loaded_row_set *set, size_t partition, sl_error *err);
void sl_loaded_row_set_free(sl_loaded_row_set *set);

static inline bool sl_is_in_partition(const sl_loaded_row_set *set, uint64_t identity) {
    return (((identity >> 1) & 0xFFFFFF) * set->partition_count) >> 24 == set->partition;
}

static inline size_t sl_get_home_slot(const sl_loaded_row_set *set, uint64_t identity) {
    return (size_t)(((identity >> 32) * set->capacity) >> 32);
}

/* Returns the slot of `identity`, or else an empty slot, whose `value` is 0. */
static inline sl_row_fingerprint *sl_loaded_row_set_find(const sl_loaded_row_set *set, uint64_t identity) {
    size_t index = sl_get_home_slot(set, identity);
    while (set->slots[index].identity && set->slots[index].identity != identity)
        if (++index == set->capacity) index = 0;
    return &set->slots[index];
}

/* Prefetches the slot that a loop now at fingerprints[index] needs PREFETCH_DISTANCE iterations later. */
static inline void sl_loaded_row_set_prefetch(const sl_loaded_row_set *set, const sl_row_fingerprint *fingerprints,
                                              size_t index, size_t count) {
    enum { PREFETCH_DISTANCE = 16 };
    if (index + PREFETCH_DISTANCE < count)
        __builtin_prefetch(&set->slots[sl_get_home_slot(set, fingerprints[index + PREFETCH_DISTANCE].identity)], 1);
}

/* During a run, the high 32 bits of a keyless `value` count the identical warehouse rows that no project owns. This
 * count is never stored. */
constexpr uint64_t SL_UNOWNED_ROW = (uint64_t)1 << 32;

static inline uint32_t sl_count_loaded_rows(sl_row_fingerprint slot) {
    return sl_fingerprint_is_keyless(slot) ? (uint32_t)slot.value : slot.value != 0;
}

/* Removes one loaded row from `slot`. Returns its `value`, 1 for a keyless row, or 0 if the slot has no row. */
static inline uint64_t sl_remove_loaded_row(sl_row_fingerprint *slot) {
    if (!sl_count_loaded_rows(*slot)) return 0;
    const uint64_t value = sl_fingerprint_is_keyless(*slot) ? 1 : slot->value;
    slot->value -= value;
    return value;
}

static inline bool sl_remove_unowned_row(sl_row_fingerprint *slot) {
    if (!sl_fingerprint_is_keyless(*slot) || (int64_t)slot->value < (int64_t)SL_UNOWNED_ROW) return false;
    slot->value -= SL_UNOWNED_ROW;
    return true;
}

/* Passes each fingerprint that was not removed to `filter`, as sl_filter_fingerprints does. */
[[nodiscard]] bool sl_loaded_row_set_filter(const sl_loaded_row_set *set, sl_fingerprint_filter *filter, void *context,
                                            sl_spool *out, sl_error *err);
