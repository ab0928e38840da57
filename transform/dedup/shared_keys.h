/* shared_keys.h: counts the keys that a file's next version has too, and those that it lacks. */
#pragma once
#include "transform/dedup/key_group_iterator.h"

/* One for each thread. */
typedef struct {
    const sl_deduplicator *dedup;
    sl_row_counts *counts;  /* by input; receives shared_rows and vanished_keys */
    uint64_t *last_key_ids; /* by input: the id of the last key that it had; starts zeroed */
    uint64_t key_count;
} sl_shared_key_counter;

/* Whether the pass has any two versions of a file to compare. */
bool sl_has_compared_versions(const sl_deduplicator *dedup);
/* `records` have one key, or are identical keyless rows. */
void sl_count_shared_rows(sl_shared_key_counter *counter, const sl_record **records, size_t count);
/* Counts both for one key. */
void sl_count_shared_keys(sl_shared_key_counter *counter, const sl_key_group *group);
/* Call it once the threads' counts are added to the inputs'. Takes the counts of the versions that were not compared
 * from the checkpoint, and keeps vanished keys only for the table's last run. */
void sl_finalize_shared_key_counts(const sl_deduplicator *dedup);
