/* blocked_rows.c: leaves out of a load the changes that need a UNIQUE value of a row that stays, and those that refer
 * to a row that was left out. The receipt then omits them, so each later load sends them again. */
#include "load/apply/merge.h"
#include "load/warehouse/natural_key.h"

static bool are_columns_sent(const sl_merge *merge, sl_names columns) {
    for (size_t i = 0; i < columns.count; i++)
        if (sl_schema_find_column(merge->target->schema, columns.items[i]) < 0) return false;
    return true;
}

/* A row that has a change of its own releases its value, or is the row that needs it. */
static void add_unique_query(const sl_merge *merge, sl_names unique, sl_names *queries) {
    sl_warehouse *w = merge->w;
    if (!are_columns_sent(merge, unique)) return;
    const char *query = sl_format(w, "SELECT o." SL_ROW_NUMBER " FROM %s o JOIN %s t ON %s", merge->source,
                                  merge->target->sql_name, sl_build_join_condition(w, "o", unique, "t", unique));
    if (merge->key_match)
        query = sl_format(w, "%s EXCEPT %s JOIN %s s ON %s", query, query, merge->source, merge->key_match);
    sl_names_add(queries, query, &w->arena);
}

/* Adds a query for the rows of `source` whose `columns` match no row of `parent_table`, nor one that is being sent.
 * `id_column` is the one column if it stands for a generated id, else NULL. */
static void add_orphan_query(const sl_merge *merge, const char *source, sl_names columns, const sl_table *parent_table,
                             sl_names parent_columns, const sl_processed_column *id_column, sl_names *queries) {
    sl_warehouse *w = merge->w;
    const sl_load_target *parent = sl_find_target(&merge->load->targets, parent_table);
    if (!parent || !merge->load->plans[parent - merge->load->targets.items].stats.blocked_count ||
        !are_columns_sent(merge, columns))
        return;
    sl_names conditions = {};
    for (size_t i = 0; i < columns.count; i++)
        sl_add_sql(w, &conditions, "s.%s IS NOT NULL", sl_quote_name(w, columns.items[i]));
    const char *select = sl_format(w, "SELECT s." SL_ROW_NUMBER " FROM %s s", source);
    const char *match = id_column ? sl_build_natural_key_match(w, id_column, parent, "p",
                                                               sl_format(w, "s.%s", sl_quote_name(w, id_column->name)))
                                  : sl_build_join_condition(w, "s", columns, "p", parent_columns);
    const char *query = sl_format(
        w, "%s WHERE %s EXCEPT %s JOIN %s p ON %s", select, sl_join_sql(w, conditions, " AND "), select,
        id_column ? sl_build_natural_key_source(w, id_column, parent->sql_name, false) : parent->sql_name, match);
    if (parent == merge->target && are_columns_sent(merge, parent_columns))
        query = sl_format(w, "%s EXCEPT %s JOIN %s p ON %s", query, select,
                          id_column ? sl_build_natural_key_source(w, id_column, source, false) : source, match);
    sl_names_add(queries, query, &w->arena);
}

static sl_names build_queries(const sl_merge *merge) {
    sl_arena *arena = &merge->w->arena;
    const sl_load_target *target = merge->target;
    const sl_table *table = target->table;
    sl_names queries = {};
    for (size_t i = 0; sl_is_blocked_table(merge->load, target) && i < target->info.unique_count; i++)
        add_unique_query(merge, target->info.uniques[i], &queries);
    for (size_t i = 0; i < table->foreign_key_count; i++) {
        const sl_foreign_key *key = &table->foreign_keys[i];
        if (key->parent)
            add_orphan_query(merge, merge->source, sl_select_names(table->columns, key->columns, arena), key->parent,
                             sl_select_names(key->parent->columns, key->parent_columns, arena), nullptr, &queries);
    }
    for (size_t i = 0; i < target->file->column_count; i++) {
        const sl_processed_column *column = &target->file->columns[i];
        if (!column->id_table) continue;
        sl_names names = {}, natural_names = {};
        sl_names_add(&names, column->name, arena);
        sl_names_add(&natural_names, column->natural_column, arena);
        add_orphan_query(merge, SL_CHANGES_TABLE, names, column->id_table, natural_names, column, &queries);
    }
    return queries;
}

/* `cells` holds the identity and SL_ROW_PREVIOUS_LATEST. */
static bool record_blocked_row(void *context, const sl_text *cells, size_t, sl_error *err) {
    sl_load_plan *plan = context;
    const int64_t previous_latest = strtoll(cells[1].data, nullptr, 10);
    sl_row_fingerprint fingerprint = {(uint64_t)strtoll(cells[0].data, nullptr, 10), 1};
    if (previous_latest == SL_PREVIOUS_NONE || sl_fingerprint_is_keyless(fingerprint)) {
        fingerprint = sl_make_tombstone(fingerprint);
        plan->stats.blocked_new_count++;
    } else {
        fingerprint.value = SL_ROW_HASH_UNKNOWN | ((uint64_t)previous_latest & SL_LATEST_MASK);
    }
    sl_append_fingerprint(&plan->log.tail, fingerprint);
    plan->stats.blocked_count++;
    return sl_spool_flush(&plan->log, err);
}

static bool remove_changes(const sl_merge *merge, const char *query, sl_error *err) {
    sl_warehouse *w = merge->w;
    sl_load_plan *plan = merge->plan;
    const uint64_t previous_count = plan->stats.blocked_count;
    const char *filter = sl_format(w, SL_ROW_NUMBER " IN (%s)", query);
    const char *sql = sl_format(
        w, "SELECT " SL_ROW_IDENTITY ", " SL_ROW_PREVIOUS_LATEST " FROM " SL_CHANGES_TABLE " WHERE %s", filter);
    if (!w->ops->select(w, sql, &(sl_row_visitor){.visit_row = record_blocked_row, .context = plan}, err)) return false;
    return plan->stats.blocked_count == previous_count ||
           ((previous_count || sl_describe_change(merge, filter, &plan->first_blocked_row, err)) &&
            sl_execute_format(w, err, "DELETE FROM " SL_CHANGES_TABLE " WHERE %s", filter));
}

bool sl_remove_blocked_changes(const sl_merge *merge, sl_error *err) {
    /* A changed row that is left out keeps its old values, which may block further changes. */
    uint64_t previous_count;
    do {
        previous_count = merge->plan->stats.blocked_count;
        const sl_names queries = build_queries(merge);
        for (size_t i = 0; i < queries.count; i++)
            if (!remove_changes(merge, queries.items[i], err)) return false;
    } while (merge->plan->stats.blocked_count != previous_count);
    return true;
}
