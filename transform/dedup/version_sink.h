/* version_sink.h: adds each row of a batch to the sorter, in the layout of row_version.h. */
#pragma once
#include "transform/dedup/version_blocks.h"

/* Implements sl_sink_ops.consume_batch for an sl_deduplicator. */
[[nodiscard]] bool sl_store_versions(void *state, sl_batch *batch, sl_error *err);

/* An array is NULL where no row has that part. A key is empty if it is incomplete. */
typedef struct {
    const sl_text *keys, *lines;
} sl_encoded_rows;

/* For rows whose keys are distinct and ascend: encodes their versions for a checkpoint, as kept if they are valid. Only
 * those with an incomplete key go to the sorter. */
[[nodiscard]] bool sl_store_ordered_versions(const sl_deduplicator *dedup, sl_batch *batch, sl_version_encoder *encoder,
                                             sl_encoded_rows *out, sl_error *err);
