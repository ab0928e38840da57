/* direct_merge.c: the receipts predict which changes update a row and which insert one. Applying them as predicted
 * looks each row up once, and the warehouse's own row count and unique index reveal a wrong prediction. */
#include "load/apply/merge.h"

/* The changes, split by their prediction. */
typedef struct {
    sl_spool updates, inserts; /* records of plan->changes */
    sl_spool new_rows;         /* `inserts` without the internal columns */
    uint64_t update_count;
} split_changes;

static bool is_updated_column(const sl_merge *merge, const char *name) {
    return sl_names_contain(merge->columns, name);
}

/* Returns whether changes may have to release values for each other, as in unique_swap.c. */
static bool has_updated_unique(const sl_merge *merge) {
    const sl_table_info *info = &merge->target->info;
    for (size_t i = 0; i < info->unique_count; i++)
        for (size_t j = 0; j < info->uniques[i].count; j++)
            if (is_updated_column(merge, info->uniques[i].items[j])) return true;
    for (size_t i = 0; i < info->column_count; i++)
        if (info->columns[i].is_identity_always && is_updated_column(merge, info->columns[i].name)) return true;
    return info->has_special_unique;
}

/* A trigger, rule or policy could observe how the changes are divided into statements. */
static bool can_merge_directly(const sl_merge *merge) {
    const sl_load_target *target = merge->target;
    return merge->key_match && sl_has_indexed_key(merge->plan) && target->info.allows_bulk_load &&
           !target->info.has_triggers && !has_updated_unique(merge) && !sl_depends_on(target, target->table) &&
           merge->plan->previous && !merge->plan->resend_all && !merge->w->diagnostic_mode &&
           !merge->load->blocked_tables.count;
}

/* Returns whether copying a row whose key exists fails, and a rollback then leaves no gap in a sequence. */
static bool can_copy_new_rows(const sl_merge *merge) {
    const sl_table_info *info = &merge->target->info;
    const sl_receipt_layout *layout = &merge->plan->layout;
    for (size_t i = 0; i < info->column_count; i++) {
        const sl_column_info *column = &info->columns[i];
        const bool matches_null =
            !layout->identity_columns.count && !column->not_null && sl_names_contain(layout->key, column->name);
        if (column->sequence || column->needs_explicit_id || matches_null) return false;
    }
    return info->refuses_duplicate_keys && !info->shard_column && !info->replicated && sl_can_bulk_load(merge->target);
}

static bool split_chunk(void *context, sl_chunk_state *chunk, sl_error *err) {
    split_changes *self = context;
    for (size_t row = 0; row < chunk->records.len / sizeof(sl_text); row++) {
        const sl_text record = sl_chunk_get_records(chunk)[row];
        const char *comma = memrchr(record.data, ',', record.len);
        if (strtoll(comma + 1, nullptr, 10) != SL_PREVIOUS_NONE) {
            sl_buffer_add_text(&self->updates.tail, record);
            self->update_count++;
            continue;
        }
        for (size_t i = 1; i < SL_INTERNAL_COLUMN_COUNT; i++)
            comma = memrchr(record.data, ',', (size_t)(comma - record.data));
        sl_buffer_add_text(&self->inserts.tail, record);
        sl_buffer_add(&self->new_rows.tail, record.data, (size_t)(comma - record.data));
        sl_buffer_add_byte(&self->new_rows.tail, '\n');
    }
    return sl_spool_flush(&self->updates, err) && sl_spool_flush(&self->inserts, err) &&
           sl_spool_flush(&self->new_rows, err);
}

static bool count_matches(const sl_merge *merge, const char *condition, uint64_t *count, sl_error *err) {
    const char *text = nullptr;
    if (!sl_query_cell(merge->w, &text, err, "SELECT count(*) FROM %s s JOIN %s t ON %s WHERE %s", merge->source,
                       merge->target->sql_name, merge->key_match, condition))
        return false;
    *count = strtoull(text, nullptr, 10);
    return true;
}

/* SQLite copies each page to a statement journal if the UPDATE calls a function, as a comparison of versions does. It
 * has no concurrent writer, so a separate query can compare them, which costs less. */
static bool execute_update(const sl_merge *merge, uint64_t *updated_count, sl_error *err) {
    sl_warehouse *w = merge->w;
    sl_merge update = *merge;
    if (w->ops->excludes_writers && merge->target->file->latest.count) {
        uint64_t newer_count = 0;
        if (!count_matches(merge, sl_format(w, "NOT %s", merge->replace_condition), &newer_count, err)) return false;
        if (!newer_count) update.replace_condition = "true";
    }
    const char *sql = sl_build_update_sql(&update, w->ops->no_undo_clause, "true");
    return !sql || w->ops->execute(w, sql, nullptr, updated_count, err);
}

/* Sets *is_complete if each change updated its row. Otherwise a row is missing, newer or already equal. */
static bool update_loaded_rows(const sl_merge *merge, const split_changes *changes, bool *is_complete, sl_error *err) {
    uint64_t updated_count = 0;
    const bool ok =
        !changes->update_count || (sl_create_changes_table(merge, &changes->updates, err) &&
                                   sl_set_join_strategy(merge->w, merge->join_strategy, err) &&
                                   execute_update(merge, &updated_count, err) && sl_drop_changes_table(merge, err));
    merge->plan->stats.updated_count += updated_count;
    *is_complete = updated_count == changes->update_count;
    return ok;
}

static bool copy_new_rows(const sl_merge *merge, const sl_spool *new_rows, bool *is_complete, sl_error *err) {
    const sl_load_target *target = merge->target;
    sl_bulk_copy copy = {.sql_name = target->sql_name, .target = target, .schema = target->schema};
    if (!sl_begin_attempt(merge->w, err)) return false;
    *is_complete = sl_copy_rows(merge->w, &copy, &(sl_row_input){.spool = new_rows, .schema = target->schema}, nullptr,
                                nullptr, err);
    return sl_end_attempt(merge->w, *is_complete, err);
}

static bool insert_new_rows(sl_merge *merge, const split_changes *changes, sl_error *err) {
    sl_load_stats *stats = &merge->plan->stats;
    bool is_complete = changes->update_count == stats->sent_count;
    if (!is_complete && can_copy_new_rows(merge) && !copy_new_rows(merge, &changes->new_rows, &is_complete, err))
        return false;
    if (is_complete) {
        stats->inserted_count += stats->sent_count - changes->update_count;
        return true;
    }
    uint64_t match_count = 0;
    if (!sl_create_changes_table(merge, &changes->inserts, err) ||
        !sl_set_join_strategy(merge->w, merge->join_strategy, err) || !count_matches(merge, "true", &match_count, err))
        return false;
    if (!match_count) merge->key_match = nullptr;
    return sl_apply_changes_table(merge, err);
}

bool sl_merge_directly(sl_merge *merge, bool *is_complete, sl_error *err) {
    *is_complete = false;
    if (!can_merge_directly(merge)) return true;
    split_changes changes = {};
    const sl_row_input rows = {.spool = &merge->plan->changes, .schema = merge->changes_schema};
    const sl_chunk_consumer consumer = {.context = &changes, .emit_chunk = split_chunk, .needs_records = true};
    const bool ok = sl_read_chunks(&rows, &consumer, &merge->w->options.resources, err) &&
                    update_loaded_rows(merge, &changes, is_complete, err) &&
                    (!*is_complete || insert_new_rows(merge, &changes, err));
    sl_spool_free(&changes.updates);
    sl_spool_free(&changes.inserts);
    sl_spool_free(&changes.new_rows);
    return ok;
}
