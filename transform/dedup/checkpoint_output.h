/* checkpoint_output.h: writes a pass's next checkpoint during its last visit of the versions and, if it resumes from
 * one, the delta of its file. */
#pragma once
#include "transform/dedup/history.h"
#include "transform/dedup/version_blocks.h"

typedef struct sl_checkpoint_output sl_checkpoint_output;

/* Requires dedup->checkpoint. */
sl_checkpoint_output *sl_checkpoint_output_new(const sl_deduplicator *dedup);
/* Adds a key whose only version is kept, with its text as its line. */
void sl_checkpoint_output_add_row(sl_checkpoint_output *output, size_t worker, const sl_key_group *group);
/* Adds any key. `lines` are those of its kept versions, in the order of group->records, which this changes. */
void sl_checkpoint_output_add_key(sl_checkpoint_output *output, size_t worker, const sl_key_group *group,
                                  sl_history_steps steps, const sl_keyed_line *lines);
/* Call them as sl_key_group_visitor's `finish_slice` and `flush_slice`, before the lines are written. */
[[nodiscard]] bool sl_checkpoint_output_finish_slice(sl_checkpoint_output *output, size_t worker,
                                                     const sl_slice_lines *kept, sl_error *err);
[[nodiscard]] bool sl_checkpoint_output_flush(sl_checkpoint_output *output, size_t worker, sl_error *err);
/* Adds the dropped versions to their inputs' summaries, and frees `output`. Accepts NULL. */
void sl_checkpoint_output_finish(sl_checkpoint_output *output);
