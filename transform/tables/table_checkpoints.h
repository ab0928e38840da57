/* table_checkpoints.h: the checkpoint files of a table. The final one belongs to the published result. A run builds a
 * table twice if a later table holds back one of its files, and will do so again the next night, so the provisional one
 * keeps the result from before that hold. */
#pragma once
#include "transform/checkpoint/checkpoint.h"
#include "transform/tables/table_result.h"

typedef enum { SL_FINAL_CHECKPOINT, SL_PROVISIONAL_CHECKPOINT, SL_CHECKPOINT_KIND_COUNT } sl_checkpoint_kind;

/* Returns why the table has no checkpoints, or NULL. */
const char *sl_get_no_checkpoint_reason(sl_transform *transform, const sl_table *table);
const char *sl_make_checkpoint_path(const sl_table *table, sl_checkpoint_kind kind, sl_arena *arena);
/* As sl_checkpoint_open. */
sl_checkpoint *sl_open_table_checkpoint(sl_transform *transform, const sl_table *table, sl_checkpoint_kind kind,
                                        sl_digest rules_digest, const char **reason);
/* Frees the table's result before it is built again. */
void sl_supersede_result(sl_transform *transform, const sl_table *table);
/* Publishes the checkpoint and the delta of a table that this run built, and removes its outdated ones. */
[[nodiscard]] bool sl_publish_checkpoint(sl_transform *transform, const sl_table *table, sl_error *err);
