/* unique_swap.c: handles rows that swap UNIQUE values. Both backends check UNIQUE per row, so a conflicting row is
 * first assigned a placeholder value, or else deleted and reinserted in one statement. */
#include "load/apply/merge.h"

static sl_names get_sent_columns(const sl_merge *merge, sl_names unique) {
    sl_names sent = {};
    for (size_t i = 0; i < unique.count; i++) {
        const char *name = unique.items[i];
        if (sl_schema_find_column(merge->target->schema, name) >= 0 &&
            (sl_names_contain(merge->columns, name) || sl_names_contain(merge->plan->layout.key, name)))
            sl_names_add(&sent, name, &merge->w->arena);
    }
    return sent;
}

/* Returns a query for the row numbers of the changes whose current values in `unique` another change needs, or NULL. */
static const char *build_conflict_query(const sl_merge *merge, sl_names unique) {
    sl_warehouse *w = merge->w;
    const sl_names sent = get_sent_columns(merge, unique);
    sl_names conditions = {};
    for (size_t i = 0; i < merge->columns.count; i++)
        if (sl_names_contain(sent, merge->columns.items[i]))
            sl_names_add(&conditions, merge->change_conditions.items[i], &w->arena);
    if (!conditions.count) return nullptr;
    return sl_format(w,
                     "SELECT s." SL_ROW_NUMBER " FROM %s s JOIN %s t ON %s JOIN %s o ON %s WHERE %s AND (%s) AND "
                     "o." SL_ROW_NUMBER " <> s." SL_ROW_NUMBER,
                     merge->source, merge->target->sql_name, merge->key_match, merge->source,
                     sl_build_join_condition(w, "o", sent, "t", sent), merge->replace_condition,
                     sl_join_sql(w, conditions, " OR "));
}

/* Returns a placeholder assignment that the merge's UPDATE always overwrites, or NULL. */
static const char *build_placeholder_assignment(const sl_merge *merge, sl_names unique) {
    sl_warehouse *w = merge->w;
    const char *assignment = nullptr;
    for (size_t i = 0; i < unique.count; i++) {
        const char *name = unique.items[i];
        const int32_t index = sl_schema_find_column(merge->target->schema, name);
        if (index < 0 || !sl_names_contain(merge->columns, name) ||
            sl_names_contain(merge->plan->layout.latest, name) || sl_names_contain(merge->plan->layout.key, name) ||
            merge->target->file->columns[index].database_fills_null ||
            sl_find_column_info(&merge->target->info, name)->is_identity_always)
            continue;
        if (!sl_find_column_info(&merge->target->info, name)->not_null)
            return sl_format(w, "%s = NULL", sl_quote_name(w, name));
        const sl_type *type = &merge->target->table->columns[merge->target->file->columns[index].column_index].type;
        const char *placeholder =
            w->ops->build_placeholder_sql(w, type, sl_build_max_sql(merge, name), "s." SL_ROW_NUMBER);
        if (placeholder) assignment = sl_format(w, "%s = %s", sl_quote_name(w, name), placeholder);
    }
    return assignment;
}

static bool can_reinsert(const sl_merge *merge) {
    const sl_table_info *info = &merge->target->info;
    for (size_t i = 0; i < info->reference_count; i++)
        if (info->references[i].has_delete_action && strcmp(info->references[i].parent, info->full_name) == 0)
            return false;
    return merge->w->ops->has_writable_cte && !info->has_triggers && info->allows_bulk_load;
}

static bool reinsert_rows(const sl_merge *merge, const char *query, sl_error *err) {
    sl_warehouse *w = merge->w;
    const sl_table_info *info = &merge->target->info;
    sl_names columns = {}, values = {};
    for (size_t i = 0; i < info->column_count; i++) {
        const char *name = info->columns[i].name;
        if (info->columns[i].generated) continue;
        const char *value = sl_format(w, "t.%s", sl_quote_name(w, name));
        for (size_t j = 0; j < merge->columns.count; j++)
            if (strcmp(merge->columns.items[j], name) == 0) value = merge->values.items[j];
        sl_names_add(&columns, name, &w->arena);
        sl_names_add(&values, value, &w->arena);
    }
    /* The count(*) forces all deletes to finish before the first insert. */
    const char *table = merge->target->sql_name;
    const char *sql = sl_format(w,
                                "WITH deleted AS (DELETE FROM %s t USING %s s WHERE %s AND s." SL_ROW_NUMBER
                                " IN (%s) RETURNING %s) INSERT INTO %s (%s) %s SELECT * FROM deleted WHERE (SELECT "
                                "count(*) FROM deleted) > 0",
                                table, merge->source, merge->key_match, query, sl_join_sql(w, values, ", "), table,
                                sl_format_column_list(w, "", columns), w->ops->overriding_clause);
    uint64_t affected_count = 0;
    bool applied = false;
    if (!sl_try_execute(w, sql, &affected_count, &applied, err)) return false;
    if (applied) merge->plan->stats.updated_count += affected_count;
    return true;
}

/* Sets *query to a query for the row numbers of the changes to a GENERATED ALWAYS identity column, and *name to that
 * column. Leaves both unchanged if there are none. */
static bool find_identity_changes(const sl_merge *merge, const char **query, const char **name, sl_error *err) {
    sl_warehouse *w = merge->w;
    sl_names conditions = {}, names = {};
    for (size_t i = 0; i < merge->columns.count; i++) {
        if (!sl_find_column_info(&merge->target->info, merge->columns.items[i])->is_identity_always) continue;
        sl_names_add(&conditions, merge->change_conditions.items[i], &w->arena);
        sl_names_add(&names, sl_quote_name(w, merge->columns.items[i]), &w->arena);
    }
    if (!conditions.count) return true;
    const char *sql = sl_format(w, "SELECT s." SL_ROW_NUMBER " FROM %s s JOIN %s t ON %s WHERE %s AND (%s)",
                                merge->source, merge->target->sql_name, merge->key_match, merge->replace_condition,
                                sl_join_sql(w, conditions, " OR "));
    const char *first_row = nullptr;
    if (!sl_query_cell(w, &first_row, err, "%s LIMIT 1", sql)) return false;
    if (!first_row) return true;
    *query = sql;
    *name = sl_join_sql(w, names, ", ");
    return true;
}

static bool check_identity_columns(const sl_merge *merge, sl_error *err) {
    const char *query = nullptr, *name = nullptr;
    return find_identity_changes(merge, &query, &name, err) &&
           (!query ||
            sl_fail(
                err, SL_BAD_ENVIRONMENT,
                "table \"%s\": a row has a new value in the GENERATED ALWAYS column %s, and cannot be inserted again",
                merge->target->table->label, name) ||
            sl_fail_hint(err,
                         "Nothing was loaded. Make the column GENERATED BY DEFAULT, in ddl.sql and the warehouse."));
}

/* The conflicts under such an index cannot be found by a join, so all changed rows are reinserted if the UPDATE fails.
 */
static bool update_under_special_unique(const sl_merge *merge, sl_error *err) {
    sl_warehouse *w = merge->w;
    const char *sql = sl_build_update_sql(merge, "", "true");
    if (!sql || !merge->target->info.has_special_unique || !can_reinsert(merge)) return true;
    uint64_t affected_count = 0;
    bool applied = false;
    if (!sl_try_execute(w, sql, &affected_count, &applied, err)) return false;
    if (applied) merge->plan->stats.updated_count += affected_count;
    return applied || reinsert_rows(merge,
                                    sl_format(w, "SELECT s." SL_ROW_NUMBER " FROM %s s JOIN %s t ON %s", merge->source,
                                              merge->target->sql_name, sl_build_update_condition(merge)),
                                    err);
}

static bool release_unique_values(const sl_merge *merge, sl_error *err) {
    sl_warehouse *w = merge->w;
    const sl_table_info *info = &merge->target->info;
    sl_names queries = {}, updates = {};
    for (size_t i = 0; i < info->unique_count; i++) {
        const char *query = build_conflict_query(merge, info->uniques[i]), *first_row = nullptr;
        if (query && !sl_query_cell(w, &first_row, err, "%s LIMIT 1", query)) return false;
        if (!first_row) continue;
        const char *assignment = build_placeholder_assignment(merge, info->uniques[i]);
        sl_names_add(&queries, query, &w->arena);
        if (assignment)
            sl_add_sql(w, &updates, "UPDATE %s AS t SET %s FROM %s s WHERE %s AND s." SL_ROW_NUMBER " IN (%s)",
                       merge->target->sql_name, assignment, merge->source, merge->key_match, query);
    }
    const char *identity_query = nullptr, *identity_name = nullptr;
    if (!find_identity_changes(merge, &identity_query, &identity_name, err)) return false;
    if (identity_query) sl_names_add(&queries, identity_query, &w->arena); /* only an INSERT can set the column */
    if (!queries.count) return true;
    bool applied = false;
    if (updates.count == queries.count && !sl_try_execute(w, sl_join_sql(w, updates, "; "), nullptr, &applied, err))
        return false;
    return applied || !can_reinsert(merge) || reinsert_rows(merge, sl_join_sql(w, queries, " UNION "), err);
}

/* A stale row may be deletable only after its children are updated, and they need its replacement row first. */
static bool release_stale_unique_values(const sl_merge *merge, sl_error *err) {
    sl_warehouse *w = merge->w;
    const sl_table_info *info = &merge->target->info;
    sl_names joins = {}, assignments = {};
    for (size_t i = 0; i < info->unique_count; i++) {
        const sl_names sent = get_sent_columns(merge, info->uniques[i]);
        const char *assignment = build_placeholder_assignment(merge, info->uniques[i]);
        if (!assignment || sent.count < info->uniques[i].count) continue;
        sl_add_sql(w, &joins, "JOIN %s o ON %s", merge->source, sl_build_join_condition(w, "o", sent, "t", sent));
        if (!sl_names_contain(assignments, assignment)) sl_names_add(&assignments, assignment, &w->arena);
    }
    return !joins.count ||
           sl_assign_placeholder_values(merge->load, merge->plan, joins, sl_join_sql(w, assignments, ", "), err);
}

/* With `history`, a partial index may allow one current row for each key. A stale one that other rows still refer to
 * gets a valid_to until it is deleted. */
static bool close_stale_current_rows(const sl_merge *merge, sl_error *err) {
    sl_warehouse *w = merge->w;
    const sl_table *table = merge->target->table;
    if (!table->rules.history.text || !merge->target->info.has_special_unique) return true;
    const sl_column *valid_from = &table->columns[table->rules.valid_from_column];
    const char *valid_to = sl_quote_name(w, table->columns[table->rules.valid_to_column].name);
    const sl_names key = {.items = merge->plan->layout.key.items, .count = merge->plan->layout.key.count - 1};
    sl_names joins = {};
    sl_add_sql(w, &joins, "JOIN %s o ON %s AND o.%s IS NULL AND t.%s IS NULL", merge->source,
               sl_build_join_condition(w, "o", key, "t", key), valid_to, valid_to);
    const char *placeholder = w->ops->build_placeholder_sql(
        w, &valid_from->type, sl_format(w, "t.%s", sl_quote_name(w, valid_from->name)), "1");
    return sl_assign_placeholder_values(merge->load, merge->plan, joins, sl_format(w, "%s = %s", valid_to, placeholder),
                                        err);
}

bool sl_resolve_unique_swaps(const sl_merge *merge, sl_error *err) {
    return (!sl_spool_get_size(&merge->plan->stale_rows) || sl_is_blocked_table(merge->load, merge->target) ||
            (sl_set_join_strategy(merge->w, SL_JOIN_DEFAULT, err) && release_stale_unique_values(merge, err) &&
             close_stale_current_rows(merge, err))) &&
           sl_set_join_strategy(merge->w, SL_JOIN_NO_NESTED_LOOP, err) && release_unique_values(merge, err) &&
           update_under_special_unique(merge, err) && check_identity_columns(merge, err);
}
