/* row_collector.h: passes batches to the sink in order, or to the block analyzer during its passes.
 * Set `sink` in a zeroed struct; call begin, add for each batch, then finish. Calling begin again restarts. */
#pragma once
#include "stage/parse/read.h"
#include "stage/parse/row_filter.h"

typedef struct {
    const sl_staging_sink *sink;
    sl_block_analyzer *analyzer; /* while it is set, the sink and `stats` keep the result of the previous pass */
    sl_buffer last_row;          /* starts with the last staged record */
    sl_row_stats stats;
    bool sink_failed;
} sl_row_collector;

[[nodiscard]] bool sl_collector_begin(sl_row_collector *collector, sl_names headers, sl_error *err);
[[nodiscard]] bool sl_collector_add(sl_row_collector *collector, const sl_row_batch *batch, sl_error *err);
/* Adds the row counts to *metadata. */
void sl_collector_finish(const sl_row_collector *collector, sl_manifest_entry *metadata);
void sl_collector_free(sl_row_collector *collector);
