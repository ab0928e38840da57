/* prededup.h: drops superseded versions of one input before they are encoded and sorted. It changes no result, and
 * disables itself at a low hit rate. One state per thread, zero-initialized. */
#pragma once
#include "base/memory.h"
#include "transform/scan/batch.h"

typedef struct {
    alignas(SL_CACHE_LINE) sl_map max_latest_by_key; /* among the valid rows so far */
    const sl_input *input;
    uint32_t attempt;
    size_t row_count, dropped_count; /* since the last hit-rate check */
    bool disabled;
} sl_prededup_state;

/* Sets skip[row] for each valid row without findings that is older than another valid row of its file, and counts it as
 * a duplicate. Ignores rows whose key is empty. */
void sl_skip_superseded_rows(sl_prededup_state *state, sl_batch *batch, const sl_text *keys, const sl_text *latest,
                             uint8_t *skip);
