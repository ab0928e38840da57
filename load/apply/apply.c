#include "load/apply/apply.h"

/* Above this size, a receipt omits the keys of the rows that stay, and the next load scans for them. */
constexpr size_t MAX_STORED_KEYS_SIZE = 512 * SL_KIB;

bool sl_describe_target(const sl_load *load, sl_load_target *target, sl_error *err) {
    sl_warehouse *w = load->warehouse;
    w->current_table = target->table->label;
    const char *any_row = nullptr;
    const bool ok =
        w->ops->describe_table(w, target, err) &&
        (!target->info.exists || sl_query_cell(w, &any_row, err, "SELECT 1 FROM %s LIMIT 1", target->sql_name));
    target->info.empty = !any_row;
    return ok;
}

/* Temporary tables use the type names that the warehouse reports, since only it can name every type. */
static void copy_warehouse_types(const sl_load *load, sl_load_target *target) {
    for (size_t i = 0; i < target->schema.count; i++) {
        const sl_processed_column *column = &target->file->columns[i];
        if (column->composite_key.count) continue; /* it stays text */
        const sl_load_target *owner = column->id_table ? sl_find_target(&load->targets, column->id_table) : target;
        const sl_column_info *info =
            sl_find_column_info(&owner->info, column->id_table ? column->natural_column : column->name);
        /* A domain would refuse the NULL that stands for the default, or for no parent. */
        const bool needs_base_type = info->base_type_sql && (column->database_fills_null || column->id_table);
        target->schema.items[i].type_sql = needs_base_type ? info->base_type_sql : info->type_sql;
    }
}

static bool add_pivot_columns(const sl_load *load, sl_load_target *target, sl_error *err) {
    sl_warehouse *w = load->warehouse;
    sl_names statements = {};
    w->current_table = target->table->label;
    for (size_t i = 0; i < target->schema.count; i++) {
        const sl_column *column = &target->schema.items[i];
        if (target->file->columns[i].column_index < 0 && !sl_find_column_info(&target->info, column->name))
            sl_names_add(&statements, sl_build_add_column_sql(w, target, column), &w->arena);
    }
    if (!target->created && !statements.count) return true;
    const bool was_empty = target->info.empty;
    if (!sl_execute_all(w, &statements, err) || !sl_describe_target(load, target, err)) return false;
    target->info.empty = was_empty;
    return true;
}

static bool bulk_load_table(sl_load *load, sl_load_plan *plan, sl_error *err) {
    sl_warehouse *w = load->warehouse;
    const sl_load_target *target = plan->target;
    sl_bulk_copy copy = {
        .sql_name = target->sql_name, .target = target, .is_bulk_load = true, .schema = target->schema};
    const sl_row_input rows = sl_get_plan_rows(plan);
    plan->stats.inserted_count = target->file->row_count;
    return sl_copy_rows(w, &copy, &rows, &plan->hash_spec, &plan->log, err);
}

/* Runs after the table is created, since the types of its values may not exist earlier. */
static bool prepare_first_rows(const sl_load *load, sl_load_plan *plan, sl_error *err) {
    if (!sl_normalize_rows(load, plan, err)) return false;
    if (plan->method != SL_METHOD_MERGE) return true;
    plan->stats = (sl_load_stats){};
    return sl_compare_with_receipts(load, plan, nullptr, &(sl_spool){}, err);
}

static bool send_rows(sl_load *load, sl_load_plan *plan, sl_error *err) {
    sl_warehouse *w = load->warehouse;
    sl_load_target *target = plan->target;
    w->current_table = target->table->label;
    if (target->info.empty && !prepare_first_rows(load, plan, err)) return false;
    if (plan->method == SL_METHOD_MERGE && plan->stats.sent_count && !sl_merge_changes(load, plan, err)) return false;
    if (plan->method == SL_METHOD_BULK && !bulk_load_table(load, plan, err)) return false;
    return sl_execute_all(w, &target->deferred_keys, err) &&
           (plan->method != SL_METHOD_BULK || !w->ops->advance_sequences ||
            w->ops->advance_sequences(w, target, target->sql_name, err));
}

static bool delete_from_tables(sl_load *load, sl_error *err) {
    for (size_t i = load->targets.count; i--;) {
        load->warehouse->current_table = load->targets.items[i].table->label;
        if (sl_spool_get_size(&load->plans[i].stale_rows) && !sl_delete_stale_rows(load, &load->plans[i], err))
            return false;
    }
    return true;
}

static bool write_receipt(sl_load *load, sl_load_plan *plan, bool has_writes, sl_error *err) {
    sl_warehouse *w = load->warehouse;
    sl_load_target *target = plan->target;
    const sl_receipt *before = plan->previous;
    const sl_load_stats *stats = &plan->stats;
    if (target->info.empty && !sl_receipt_store_delete(&load->receipt_store, target->info.full_name, err)) return false;
    if (!before && !plan->obsolete_receipt_id && !target->file->row_count) return true;
    if (has_writes && !w->ops->get_change_token(w, target, err)) return false;
    sl_receipt receipt = before ? *before : (sl_receipt){.id = plan->obsolete_receipt_id};
    receipt.revision = sl_ancestry_get_revision(&load->processed->ancestry);
    receipt.is_unconfirmed = plan->is_unconfirmed;
    if (before && plan->method == SL_METHOD_SKIP && sl_digest_equal(before->revision.last, receipt.revision.last) &&
        before->is_unconfirmed == receipt.is_unconfirmed &&
        sl_digest_equal(before->rules_digest, target->file->rules_digest) &&
        strcmp(before->project_id, load->project_id) == 0 &&
        strcmp(before->change_token, target->info.change_token) == 0)
        return true;
    receipt.project_id = load->project_id;
    receipt.table = target->info.full_name;
    /* No file has the zero digest, so the next load compares the rows and sends the blocked ones again. */
    receipt.file_digest = stats->blocked_count ? (sl_digest){} : sl_compute_plan_digest(plan);
    receipt.rules_digest = target->file->rules_digest;
    receipt.layout = plan->layout;
    receipt.text_format = sl_get_text_format(plan);
    receipt.change_token = target->info.change_token;
    if (plan->method != SL_METHOD_SKIP)
        receipt.row_count =
            target->file->row_count + stats->stale_count - stats->superseded_count - stats->blocked_new_count;
    if (plan->rewrite_log) receipt.ordered_count = target->file->row_count;
    receipt.stale_count = stats->stale_count;
    receipt.stale_keyless_count = stats->stale_keyless_count;
    receipt.unconfirmed_count = stats->unconfirmed_count;
    receipt.has_unconfirmed_keyless = plan->has_unconfirmed_keyless && stats->stale_keyless_count;
    const bool has_keys = plan->stale_keys.tail.len && sl_spool_get_size(&plan->stale_keys) <= MAX_STORED_KEYS_SIZE;
    receipt.stale_keys = has_keys && stats->stale_count ? sl_buffer_to_string(&plan->stale_keys.tail) : nullptr;
    return sl_spool_append(&plan->kept_rows, &plan->stale_rows, err) &&
           sl_receipt_store_write(&load->receipt_store, &receipt, &plan->log, plan->rewrite_log,
                                  plan->method == SL_METHOD_SKIP ? nullptr : &plan->kept_rows, err);
}

bool sl_apply_plans(sl_load *load, sl_error *err) {
    sl_warehouse *w = load->warehouse;
    const sl_targets *targets = &load->targets;
    bool has_changes = false, has_writes = false;
    for (size_t i = 0; i < targets->count; i++) {
        has_changes |= load->plans[i].stats.sent_count > 0;
        targets->items[i].is_modified = load->plans[i].method != SL_METHOD_SKIP;
        has_writes |= load->plans[i].method != SL_METHOD_SKIP;
    }
    w->current_table = nullptr;
    bool ok = w->ops->create_tables(w, targets, err);
    for (size_t i = 0; ok && i < targets->count; i++) ok = add_pivot_columns(load, &targets->items[i], err);
    for (size_t i = 0; ok && i < targets->count; i++) copy_warehouse_types(load, &targets->items[i]);
    /* Delete first to release UNIQUE values, and again last, once updated rows no longer reference old parents. */
    ok = ok && delete_from_tables(load, err);
    for (size_t i = 0; ok && i < targets->count; i++) ok = send_rows(load, &load->plans[i], err);
    ok = ok && (!load->migrate || sl_execute_migration(&load->migration, SL_PHASE_KEYS, SL_PHASE_KEYS, err));
    for (size_t i = 0; ok && i < targets->count; i++) {
        w->current_table = targets->items[i].table->label;
        ok = sl_execute_all(w, &targets->items[i].deferred_foreign_keys, err);
    }
    ok = ok && (!has_changes || delete_from_tables(load, err));
    for (size_t i = 0; ok && i < targets->count; i++) ok = sl_check_placeholders_deleted(load, &load->plans[i], err);
    ok = ok && (!load->migrate || sl_execute_migration(&load->migration, SL_PHASE_CONSTRAINTS, SL_PHASE_VIEWS, err));
    if (ok) w->current_table = nullptr;
    ok = ok && (!w->ops->finish_tables || w->ops->finish_tables(w, targets, err)) &&
         sl_execute_all(w, &load->cleanup_statements, err);
    for (size_t i = 0; ok && i < targets->count; i++) ok = write_receipt(load, &load->plans[i], has_writes, err);
    return ok;
}
