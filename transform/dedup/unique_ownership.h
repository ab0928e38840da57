/* unique_ownership.h: decides which key gets each UNIQUE value that several keys have. */
#pragma once
#include "transform/dedup/deduplicator.h"

typedef struct {
    uint32_t value_id; /* from 1; 0 if no other key has the value */
    uint64_t since; /* the least sequence in the key's unbroken run of versions with this value; the lower one wins */
} sl_unique_claim;

typedef struct {
    uint64_t sequence;
    uint32_t input_index, line;
    sl_unique_claim *claims; /* by unique */
} sl_unique_candidate;

typedef struct {
    sl_text evictable_key; /* the printed key, if only an older snapshot has it and it is not pinned; else empty */
    sl_unique_candidate
        *candidates; /* its newest versions, newest first, up to the first without a conflicting value */
    size_t count;
    bool has_dropped_versions;

    size_t chosen_index; /* `count` if all are excluded */
} sl_conflicting_key;

/* Excludes the versions that lose a value, and fills dedup->contested_versions. Reorders `keys`. Returns false if a key
 * that competed has dropped versions, which the result may depend on. */
bool sl_resolve_unique_conflicts(sl_deduplicator *dedup, sl_conflicting_key *keys, size_t key_count,
                                 size_t value_count);
