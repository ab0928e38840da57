/* partial_groups.h: warns, once for a table, if a file repeats some rows of a value of the key's first column and lacks
 * others. A value's rows may span slices, so each thread counts its own, and the counts at the edges are merged in
 * order. */
#pragma once
#include "transform/dedup/key_group_iterator.h"

typedef struct sl_partial_groups sl_partial_groups;

/* Returns NULL unless the mode is SL_WATCHED_GROUPS. The other functions accept NULL. */
sl_partial_groups *sl_partial_groups_new(const sl_deduplicator *dedup);
/* Call them as sl_key_group_visitor's `visit` and `flush_slice`. */
void sl_partial_groups_add_key(sl_partial_groups *groups, size_t worker, const sl_key_group *key);
void sl_partial_groups_flush(sl_partial_groups *groups, size_t worker);
/* Adds the warning, if there is one, and frees `groups`. */
[[nodiscard]] bool sl_partial_groups_finish(sl_partial_groups *groups, sl_error *err);
