#include "load/plan/plan.h"

#include "load/plan/table_scan.h"

/* A log is rewritten once a third of it was appended, or it has LOG_EXTRA_BLOCKS small blocks. */
enum { LOG_EXTRA_FINGERPRINTS = 4096, LOG_EXTRA_BLOCKS = 400 };

sl_row_schema sl_make_changes_schema(const sl_load_target *target, sl_arena *arena) {
    sl_row_schema schema = {};
    for (size_t i = 0; i < target->schema.count; i++)
        *SL_ARENA_APPEND(arena, schema.items, schema.count) = target->schema.items[i];
    sl_schema_add_column(&schema, SL_ROW_NUMBER, sl_make_type(SL_BIGINT), arena);
    sl_schema_add_column(&schema, SL_ROW_IDENTITY, sl_make_type(SL_BIGINT), arena);
    sl_schema_add_column(&schema, SL_ROW_PREVIOUS_LATEST, sl_make_type(SL_BIGINT), arena);
    return schema;
}

static sl_column_indexes find_column_indexes(sl_names names, sl_row_schema schema, sl_arena *arena) {
    sl_column_indexes columns = {sl_arena_alloc_array(arena, names.count, sizeof(size_t)), names.count};
    for (size_t i = 0; i < names.count; i++) columns.items[i] = (size_t)sl_schema_find_column(schema, names.items[i]);
    return columns;
}

sl_hash_spec sl_make_hash_spec(const sl_receipt_layout *layout, sl_row_schema schema, sl_arena *arena) {
    return (sl_hash_spec){.schema = schema,
                          .key = find_column_indexes(layout->key, schema, arena),
                          .identity_columns = find_column_indexes(layout->identity_columns, schema, arena),
                          .latest = find_column_indexes(layout->latest, schema, arena)};
}

/* Returns whether NULLs in `key` compare equal, as in GROUP BY or under NULLS NOT DISTINCT. */
static bool is_null_key_value(const sl_table *table, sl_names key, sl_arena *arena) {
    for (size_t i = 0; i < table->unique_count; i++)
        if (table->uniques[i].nulls_not_distinct &&
            sl_is_same_name_set(sl_select_names(table->columns, table->uniques[i].columns, arena), key))
            return true;
    return table->rules.aggregates.count && key.count;
}

static bool key_may_be_null(const sl_load_target *target) {
    const sl_processed_table *file = target->file;
    for (size_t i = 0; i < file->key.count; i++) {
        const sl_processed_column *column = &file->columns[file->key.items[i]];
        if (column->column_index < 0 || !target->table->columns[column->column_index].not_null ||
            column->database_fills_null)
            return true;
    }
    return file->key.count == 0;
}

static void init_layout(sl_load_plan *plan, sl_arena *arena) {
    const sl_load_target *target = plan->target;
    const sl_processed_table *file = target->file;
    sl_receipt_layout layout = {.key = sl_select_names(target->schema.items, file->key, arena),
                                .latest = sl_select_names(target->schema.items, file->latest, arena)};
    const bool may_be_keyless = key_may_be_null(target) && !is_null_key_value(target->table, layout.key, arena);
    sl_digest mapping_digest = {};
    for (size_t i = 0; i < file->column_count; i++) {
        const sl_processed_column *column = &file->columns[i];
        if (column->has_source && may_be_keyless) sl_names_add(&layout.identity_columns, column->name, arena);
        if (column->has_source) sl_names_add(&layout.sourced, column->name, arena);
        if (column->column_index < 0) sl_names_add(&layout.pivot, column->name, arena);
        mapping_digest = sl_digest_combine_string(mapping_digest, column->has_source ? column->name : nullptr);
        mapping_digest = sl_digest_combine_string(mapping_digest, column->natural_column);
    }
    plan->layout = layout;
    plan->hash_spec = sl_make_hash_spec(&layout, target->schema, arena);
    plan->hash_spec.salt = mapping_digest.low;
}

static bool has_columns(const sl_table_info *info, sl_names names) {
    for (size_t i = 0; i < names.count; i++)
        if (!sl_find_column_info(info, names.items[i])) return false;
    return true;
}

/* Reconciles the layout with that of the previous receipt. Returns false if its fingerprints can no longer be
 * matched. */
static bool inherit_layout(sl_load_plan *plan, sl_arena *arena) {
    const sl_receipt_layout *old = &plan->previous->layout;
    const sl_table_info *info = &plan->target->info;
    for (size_t i = 0; i < old->pivot.count; i++)
        if (!sl_names_contain(plan->layout.pivot, old->pivot.items[i]) &&
            sl_find_column_info(info, old->pivot.items[i]))
            sl_names_add(&plan->layout.pivot, old->pivot.items[i], arena);
    if (sl_digest_equal(plan->previous->rules_digest, plan->target->file->rules_digest))
        for (size_t i = 0; i < old->sourced.count; i++)
            if (!sl_names_contain(plan->layout.sourced, old->sourced.items[i]))
                sl_names_add(&plan->layout.sourced, old->sourced.items[i], arena);
    if (!has_columns(info, old->key) || !has_columns(info, old->identity_columns)) {
        /* Hashes do not depend on column names, so they stay valid after a rename. */
        sl_receipt *renamed = sl_arena_alloc(arena, 1, sizeof *renamed);
        *renamed = *plan->previous;
        renamed->layout.key = plan->layout.key;
        renamed->layout.identity_columns = plan->layout.identity_columns;
        plan->previous = renamed;
        return old->key.count == plan->layout.key.count &&
               old->identity_columns.count == plan->layout.identity_columns.count;
    }
    if (plan->target->file->row_count == 0) { /* no column has a source, so keep the previous identity columns */
        plan->layout.key = old->key;
        plan->layout.identity_columns = old->identity_columns;
    }
    return true;
}

static bool matches_target(const sl_receipt *receipt, const sl_load_target *target) {
    return strcmp(receipt->table, target->info.full_name) == 0;
}

bool sl_is_other_project_receipt(const sl_load *load, const sl_load_plan *plan, const sl_receipt *receipt) {
    return matches_target(receipt, plan->target) && strcmp(receipt->project_id, load->project_id) != 0 &&
           receipt->id != (plan->previous ? plan->previous->id : plan->obsolete_receipt_id) &&
           sl_has_same_identity_columns(&receipt->layout, &plan->layout);
}

/* A project that lost both its id and staging is recognized by its rows: it adopts a receipt whose rows are all in its
 * file. That avoids duplicates, but the receipt may be another project's, so deleting from the table needs --prune. */
static bool find_adoptable_receipt(const sl_load *load, sl_load_plan *plan, sl_error *err) {
    for (size_t i = 0; !plan->previous && i < load->receipt_store.count; i++) {
        const sl_receipt *receipt = &load->receipt_store.receipts[i];
        if (!sl_is_other_project_receipt(load, plan, receipt) || !receipt->row_count ||
            receipt->row_count > plan->target->file->row_count)
            continue;
        sl_spool other_log = {};
        const bool ok = sl_normalize_rows(load, plan, err) &&
                        sl_receipt_store_read_log(&load->receipt_store, receipt, &other_log, err) &&
                        sl_compare_with_receipts(load, plan, nullptr, &other_log, err);
        if (ok && !plan->stats.changed_count && !plan->stats.stale_count) {
            plan->previous = receipt;
            plan->is_unconfirmed = true;
        }
        sl_load_plan_free(plan);
        plan->stats = (sl_load_stats){};
        sl_spool_free(&other_log);
        if (!ok) return false;
    }
    return true;
}

/* Generated ids resolved by an earlier load may be invalid if the parent table has lost rows since. */
static bool parent_ids_may_have_changed(const sl_load *load, const sl_load_target *target) {
    for (size_t i = 0; i < target->file->column_count; i++) {
        const sl_table *table = target->file->columns[i].id_table;
        const sl_load_target *parent =
            table && table != target->table ? sl_find_target(&load->targets, table) : nullptr;
        const sl_load_plan *plan = parent ? &load->plans[parent - load->targets.items] : nullptr;
        if (plan && parent->file->row_count && (!plan->previous || plan->stats.missing_count)) return true;
    }
    return false;
}

bool sl_can_bulk_load(const sl_load_target *target) {
    for (size_t i = 0; i < target->file->column_count; i++)
        if (target->file->columns[i].id_table || target->file->columns[i].database_fills_null) return false;
    return target->info.allows_bulk_load && target->schema.count;
}

bool sl_has_text_format_changed(const sl_load_plan *plan) {
    const char *format = sl_get_text_format(plan);
    return plan->previous && *format && strcmp(plan->previous->text_format, format) != 0;
}

static bool compare_all_rows(const sl_load *load, sl_load_plan *plan, bool needs_audit, sl_error *err) {
    const sl_receipt *previous = plan->previous;
    const bool adopt =
        plan->layout.identity_columns.count && (!previous || load->force_audit || sl_has_text_format_changed(plan));
    sl_spool loaded_log = {};
    sl_prefilter_result filtered = {};
    const sl_row_input filtered_rows = {.spool = &filtered.rows, .schema = plan->target->schema};
    bool ok = sl_normalize_rows(load, plan, err) &&
              (!previous || sl_receipt_store_read_log(&load->receipt_store, previous, &loaded_log, err));
    if (adopt || needs_audit) ok = ok && sl_audit_table(load, plan, adopt, &loaded_log, err);
    else if (!plan->rewrite_log && !plan->resend_all)
        ok = ok && sl_skip_unchanged_rows(load, plan, &loaded_log, &filtered, err);
    ok = ok && sl_compare_with_receipts(load, plan, filtered.applied ? &filtered_rows : nullptr,
                                        filtered.applied ? &filtered.log : &loaded_log, err);
    sl_spool_free(&filtered.rows);
    sl_spool_free(&filtered.log);
    sl_spool_free(&loaded_log);
    return ok && sl_find_stale_keys(load, plan, nullptr, err);
}

static bool plan_merge(const sl_load *load, sl_load_plan *plan, bool needs_audit, sl_error *err) {
    const sl_receipt *previous = plan->previous;
    plan->method = SL_METHOD_MERGE;
    plan->rewrite_log = !previous ||
                        previous->fingerprint_count >
                            previous->ordered_count / 2 * 3 + 2 * previous->stale_count + LOG_EXTRA_FINGERPRINTS ||
                        previous->block_count > previous->fingerprint_count / LOG_EXTRA_FINGERPRINTS + LOG_EXTRA_BLOCKS;
    const char *reason = !previous           ? "it has no receipt"
                         : needs_audit       ? "the warehouse may differ from the receipt"
                         : plan->resend_all  ? "the generated ids of a parent may have changed"
                         : plan->rewrite_log ? "its receipt is due for compaction"
                                             : nullptr;
    if (!reason && !sl_compare_delta(load, plan, &reason, err)) return false;
    sl_log_message(load->warehouse->options.resources.console, SL_LOG_DEBUG, "table \"%s\": %s%s",
                   plan->target->table->label, reason ? "comparing every row, because " : "comparing only the delta",
                   reason ? reason : "");
    return !reason || compare_all_rows(load, plan, needs_audit, err);
}

static sl_deletion_mode get_deletion_mode(const sl_load *load, const sl_load_target *target) {
    if (target->table->rules.keeps_stale_rows && !load->prune) return SL_DELETION_DISABLED;
    if (target->file->has_held_input) return SL_DELETION_SUSPENDED;
    if (target->info.denies_delete) return SL_DELETION_NO_PRIVILEGE;
    return target->info.row_id_sql ? SL_DELETION_ENABLED : SL_DELETION_NO_ROW_ID;
}

static void init_deletion(const sl_load *load, sl_load_plan *plan) {
    const sl_receipt *previous = plan->previous;
    plan->deletion = get_deletion_mode(load, plan->target);
    plan->prune = load->prune && plan->deletion == SL_DELETION_ENABLED;
    /* Without an ancestry, staging may have been lost since the last load. */
    plan->is_unconfirmed =
        previous && !plan->prune &&
        (plan->is_unconfirmed || previous->is_unconfirmed ||
         (!load->processed->has_ancestry && !sl_digest_equal(previous->file_digest, sl_compute_plan_digest(plan))));
    plan->has_unconfirmed_keyless =
        plan->is_unconfirmed || (previous && !plan->prune && previous->has_unconfirmed_keyless);
}

static bool should_retry_deletion(const sl_load_plan *plan) {
    return plan->deletion == SL_DELETION_ENABLED &&
           plan->previous->stale_count > (plan->prune ? 0 : plan->previous->unconfirmed_count);
}

bool sl_build_load_plan(sl_load *load, sl_load_plan *plan, sl_error *err) {
    const sl_load_target *target = plan->target;
    sl_arena *arena = &load->warehouse->arena;
    init_layout(plan, arena);
    if (target->info.empty) {
        plan->rewrite_log = true;
        plan->method = !target->file->row_count ? SL_METHOD_SKIP
                       : sl_can_bulk_load(target) && !load->blocked_tables.count && !load->warehouse->diagnostic_mode
                           ? SL_METHOD_BULK
                           : SL_METHOD_MERGE;
        plan->stats.sent_count = plan->stats.new_row_count = target->file->row_count;
        return plan->method == SL_METHOD_BULK || sl_verify_file(target->file, err);
    }

    if (!plan->obsolete_receipt_id && !find_adoptable_receipt(load, plan, err)) return false;
    if (plan->previous && !inherit_layout(plan, arena)) {
        plan->obsolete_receipt_id = plan->previous->id;
        plan->previous = nullptr;
    }
    init_deletion(load, plan);
    const sl_receipt *previous = plan->previous;
    const bool may_have_drifted =
        load->force_audit || (previous && strcmp(previous->change_token, target->info.change_token) != 0);
    const bool needs_audit = previous && (may_have_drifted || sl_has_text_format_changed(plan) ||
                                          !sl_has_same_identity_columns(&previous->layout, &plan->layout));
    plan->resend_all = parent_ids_may_have_changed(load, target);
    if (!previous || needs_audit || plan->resend_all || should_retry_deletion(plan) ||
        !sl_digest_equal(previous->file_digest, sl_compute_plan_digest(plan)))
        return plan_merge(load, plan, needs_audit, err);
    plan->method = SL_METHOD_SKIP;
    plan->stats.stale_count = previous->stale_count;
    plan->stats.unconfirmed_count = previous->unconfirmed_count;
    plan->stats.stale_keyless_count = previous->stale_keyless_count;
    return sl_verify_file(target->file, err);
}

/* Is its own inverse. */
static sl_digest apply_salt(const sl_load_plan *plan, sl_digest digest) {
    return (sl_digest){digest.high, digest.low ^ plan->hash_spec.salt};
}

sl_digest sl_compute_plan_digest(const sl_load_plan *plan) { return apply_salt(plan, plan->target->file->digest); }

sl_digest sl_get_loaded_file_digest(const sl_load_plan *plan) { return apply_salt(plan, plan->previous->file_digest); }

void sl_load_plan_free(sl_load_plan *plan) {
    sl_spool_free(&plan->normalized_rows);
    sl_spool_free(&plan->changes);
    sl_spool_free(&plan->stale_rows);
    sl_spool_free(&plan->kept_rows);
    sl_spool_free(&plan->stale_keys);
    sl_spool_free(&plan->placeholder_rows);
    sl_spool_free(&plan->log);
}
