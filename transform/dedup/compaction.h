/* compaction.h: selects the versions of a key that its checkpoint retains. A version is dropped only if no later input
 * can make it win, or change a finding or a hold through it. What it adds to the counts then stays as it is. */
#pragma once
#include "transform/dedup/history.h"

/* Sets is_retained, after is_kept is set. `steps` is empty unless the table has history. Reorders group->records, and
 * allocates in `arena`. */
void sl_mark_retained_versions(const sl_deduplicator *dedup, const sl_key_group *group, sl_history_steps steps,
                               sl_arena *arena);
