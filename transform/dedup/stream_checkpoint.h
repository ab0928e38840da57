/* stream_checkpoint.h: writes the checkpoint of a table whose rows are streamed, so that its second run resumes too. */
#pragma once
#include "transform/dedup/version_sink.h"

typedef struct sl_stream_checkpoint sl_stream_checkpoint;

/* Leaves *out NULL if the table has no checkpoints, or if a sort would not order its versions as they are streamed. */
[[nodiscard]] bool sl_stream_checkpoint_open(sl_pass *pass, sl_grouping grouping, sl_stream_checkpoint **out,
                                             sl_error *err);
/* As sl_store_ordered_versions. Counts the filtered rows. */
[[nodiscard]] bool sl_stream_checkpoint_add(sl_stream_checkpoint *self, sl_batch *batch, sl_encoded_rows *rows,
                                            sl_error *err);
/* Call it in order, before the lines of the worker's chunk are written. */
[[nodiscard]] bool sl_stream_checkpoint_flush(sl_stream_checkpoint *self, size_t worker, sl_text lines, sl_error *err);
/* Call it once the pass's file is closed. */
[[nodiscard]] bool sl_stream_checkpoint_finish(sl_stream_checkpoint *self, sl_error *err);
void sl_stream_checkpoint_free(sl_stream_checkpoint *self); /* accepts NULL */
