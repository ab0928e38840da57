#include "transform/tables/table_checkpoints.h"

#include <stdio.h>
#include <unistd.h>

const char *sl_get_no_checkpoint_reason(sl_transform *transform, const sl_table *table) {
    const sl_plan *plan = transform->plans[table->index];
    if (table->rules.from.count) return "it is made from other tables";
    if (plan->has_self_lookup || plan->self_reference_count) return "it refers to itself";
    for (size_t i = 0; !plan->key.count && i < table->rules.source_count; i++)
        if (table->rules.sources[i]->mode == SL_MODE_SNAPSHOT) return "it is a snapshot without a key";
    return sl_list_table_entries(transform, table, &transform->arena).count ? nullptr : "it has no files";
}

const char *sl_make_checkpoint_path(const sl_table *table, sl_checkpoint_kind kind, sl_arena *arena) {
    return sl_make_table_cache_path(table, kind == SL_FINAL_CHECKPOINT ? "checkpoint" : "provisional", arena);
}

static const char *make_lines_path(const sl_table *table, sl_checkpoint_kind kind, sl_arena *arena) {
    return kind == SL_FINAL_CHECKPOINT ? sl_make_processed_path(table, arena)
                                       : sl_make_table_cache_path(table, "provisional_rows", arena);
}

sl_checkpoint *sl_open_table_checkpoint(sl_transform *transform, const sl_table *table, sl_checkpoint_kind kind,
                                        sl_digest rules_digest, const char **reason) {
    return sl_checkpoint_open(sl_make_checkpoint_path(table, kind, &transform->arena),
                              make_lines_path(table, kind, &transform->arena), transform->plans[table->index],
                              rules_digest, reason);
}

/* `output` may be NULL. A failure leaves no file, which only costs a rebuild. */
static void replace_cache_file(const sl_transform *transform, const char *path, const sl_output *output) {
    unlink(path);
    if (output && rename(sl_output_get_temp_path(output), path) != 0)
        sl_log_message(transform->run->console, SL_LOG_DEBUG, "%s was not written", path);
}

static void replace_provisional_files(sl_transform *transform, const sl_table *table, const sl_table_result *result) {
    sl_arena *arena = &transform->arena;
    replace_cache_file(transform, sl_make_checkpoint_path(table, SL_PROVISIONAL_CHECKPOINT, arena), result->checkpoint);
    replace_cache_file(transform, make_lines_path(table, SL_PROVISIONAL_CHECKPOINT, arena),
                       result->checkpoint ? result->kept.output : nullptr);
}

void sl_supersede_result(sl_transform *transform, const sl_table *table) {
    sl_table_result *result = &transform->results[table->index];
    if (!result->is_built) return;
    if (!transform->was_superseded[table->index] && !transform->trace)
        replace_provisional_files(transform, table, result);
    transform->was_superseded[table->index] = true;
    sl_table_result_free(result);
}

bool sl_publish_checkpoint(sl_transform *transform, const sl_table *table, sl_error *err) {
    const sl_table_result *result = &transform->results[table->index];
    if (result->is_cached) return true;
    if (!transform->was_superseded[table->index]) replace_provisional_files(transform, table, &(sl_table_result){});
    replace_cache_file(transform, sl_make_checkpoint_path(table, SL_FINAL_CHECKPOINT, &transform->arena),
                       result->checkpoint);
    if (result->delta) return sl_delta_writer_publish(result->delta, result->delta_base, result->kept.file.digest, err);
    sl_delta_remove(table, &transform->arena);
    return true;
}
