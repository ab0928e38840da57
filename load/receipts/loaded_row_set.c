#include "load/receipts/loaded_row_set.h"

#include "base/memory.h"

/* The minimum is large enough that random variation cannot overflow a partition's hash table. */
constexpr uint64_t MIN_PARTITION_SIZE = SL_MIB;
constexpr uint64_t MAX_PARTITION_SIZE = (uint64_t)32 << 30;

sl_loaded_row_set sl_loaded_row_set_create(const sl_spool *log, size_t memory_budget) {
    const uint64_t fingerprint_count = sl_spool_get_size(log) / sizeof(sl_row_fingerprint),
                   slot_count = fingerprint_count + fingerprint_count / 2;
    const uint64_t max_slots =
        SL_MIN(SL_MAX(memory_budget / 4 * 3, MIN_PARTITION_SIZE), MAX_PARTITION_SIZE) / sizeof(sl_row_fingerprint);
    const size_t partition_count = (size_t)(slot_count / max_slots) + 1;
    return (sl_loaded_row_set){
        .log = log, .capacity = (size_t)(slot_count / partition_count) + 16, .partition_count = partition_count};
}

static void replay_fingerprints(sl_loaded_row_set *set, const sl_row_fingerprint *fingerprints, size_t count) {
    for (size_t i = 0; i < count; i++) {
        sl_loaded_row_set_prefetch(set, fingerprints, i, count);
        const sl_row_fingerprint fingerprint = fingerprints[i];
        if (!sl_is_in_partition(set, fingerprint.identity)) continue;
        sl_row_fingerprint *slot = sl_loaded_row_set_find(set, fingerprint.identity);
        *slot = (sl_row_fingerprint){fingerprint.identity,
                                     fingerprint.value + (sl_fingerprint_is_keyless(fingerprint) ? slot->value : 0)};
    }
}

bool sl_loaded_row_set_load(sl_loaded_row_set *set, size_t partition, sl_error *err) {
    sl_loaded_row_set_free(set);
    set->slots = sl_pages_alloc_populated(set->capacity * sizeof *set->slots);
    set->partition = partition;
    sl_buffer block = {};
    size_t block_index = 0;
    bool ok = true;
    while ((ok = sl_spool_read(set->log, &block_index, SL_SPOOL_BLOCK_SIZE, &block, err)) && block.len)
        replay_fingerprints(set, sl_get_fingerprints(&block), sl_count_fingerprints(&block));
    sl_buffer_free(&block);
    return ok;
}

void sl_loaded_row_set_free(sl_loaded_row_set *set) {
    sl_pages_free(set->slots, set->capacity * sizeof *set->slots);
    set->slots = nullptr;
}

bool sl_loaded_row_set_filter(const sl_loaded_row_set *set, sl_fingerprint_filter *filter, void *context, sl_spool *out,
                              sl_error *err) {
    for (size_t index = 0; index < set->capacity; index++) {
        sl_row_fingerprint slot = set->slots[index];
        if (!slot.value || !sl_count_loaded_rows(slot)) continue;
        if (sl_fingerprint_is_keyless(slot)) slot.value = sl_count_loaded_rows(slot);
        filter(context, slot, &out->tail);
        if (!sl_spool_flush(out, err)) return false;
    }
    return true;
}
