/* stats_json.h: a table's statistics as the cache stores them. */
#pragma once
#include "transform/tables/table_stats.h"

json_t *sl_table_stats_to_json(const sl_table_stats *stats);
/* Returns false if `json` is corrupt. Borrows its strings, and leaves each input's `entry` and `file` unset. */
bool sl_table_stats_from_json(json_t *json, sl_arena *arena, sl_table_stats *out);
