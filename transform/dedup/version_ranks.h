/* version_ranks.h: sets sl_version_header.rank. One rule serves groups and snapshots: going from the newest version of
 * the group or the newest snapshot to the oldest, a key takes its first valid row, and has none once it is absent. */
#pragma once
#include "transform/dedup/row_version.h"

/* Ranks the rows of every group in a slice that is sorted by group and then by key. A version that may be incomplete,
 * because its file is cut off in it or has a malformed row next to it, removes no key. */
[[nodiscard]] bool sl_rank_group_versions(const sl_deduplicator *dedup, const sl_record **records, size_t count,
                                          sl_error *err);
/* Ranks the rows from older snapshots among the live versions of one key. */
void sl_rank_snapshot_versions(const sl_deduplicator *dedup, const sl_record **records, size_t count);
/* Implements sl_group_length_fn. */
uint32_t sl_get_group_length(const sl_record *record);
/* For SL_SEPARATE_GROUPS: ranks the versions, and replaces dedup->versions with a sorter by key alone. */
[[nodiscard]] bool sl_sort_ranked_versions(sl_deduplicator *dedup, sl_error *err);
