/* explain.h: the trace of one key for --explain, collected while its table is built. */
#pragma once
#include "transform/dedup/key_group_iterator.h"

/* Parses the requested key. */
[[nodiscard]] bool sl_trace_init(sl_row_trace *trace, const sl_plan *plan, const sl_time_zone *zone, sl_error *err);
bool sl_is_traced_row(const sl_row_trace *trace, sl_batch *batch, size_t row, sl_text key);
/* Returns the row's cells and the result of each rule, as text in the batch's arena. */
sl_text sl_trace_rules(sl_batch *batch, size_t row);
/* Appends the group's versions to the trace, if it has the traced key. `winner` may be NULL, as may `winner_status`,
 * which replaces the usual description of a kept version. */
void sl_trace_versions(sl_deduplicator *dedup, const sl_key_group *group, const sl_version *winner,
                       const char *winner_status);
