#include "load/apply/merge.h"

#include <inttypes.h>

#include "load/warehouse/natural_key.h"

#define NEW_ROWS SL_INTERNAL_PREFIX "new"

enum { INDEX_JOIN_DIVISOR = 4 }; /* join by index if changes < rows / this value */

const char *sl_build_stored_value_sql(const sl_load *load, const sl_load_target *target, size_t index,
                                      sl_names *joins) {
    sl_warehouse *w = load->warehouse;
    const sl_processed_column *column = &target->file->columns[index];
    const char *name = sl_quote_name(w, column->name);
    if (!column->id_table) return sl_format(w, "c.%s", name);
    const sl_load_target *parent = sl_find_target(&load->targets, column->id_table);
    const char *alias = sl_format(w, "p%zu", index);
    sl_add_sql(w, joins, "LEFT JOIN %s %s ON %s", sl_build_natural_key_source(w, column, parent->sql_name, true), alias,
               sl_build_natural_key_match(w, column, parent, alias, sl_format(w, "c.%s", name)));
    return sl_format(w, "%s.%s AS %s", alias, sl_quote_name(w, column->id_column), name);
}

/* Returns SQL for the changes, with each natural key that identifies a generated id replaced by that id. */
static const char *build_source_sql(const sl_load *load, const sl_load_target *target) {
    sl_warehouse *w = load->warehouse;
    sl_names cells = {}, joins = {};
    for (size_t i = 0; i < target->file->column_count; i++)
        sl_names_add(&cells, sl_build_stored_value_sql(load, target, i, &joins), &w->arena);
    if (!joins.count) return SL_CHANGES_TABLE;
    return sl_format(w,
                     "(SELECT %s, c." SL_ROW_NUMBER ", c." SL_ROW_IDENTITY ", c." SL_ROW_PREVIOUS_LATEST
                     " FROM " SL_CHANGES_TABLE " c %s)",
                     sl_join_sql(w, cells, ", "), sl_join_sql(w, joins, " "));
}

static const char *build_key_match(const sl_merge *merge) {
    sl_warehouse *w = merge->w;
    const sl_receipt_layout *layout = &merge->plan->layout;
    sl_names conditions = {};
    for (size_t i = 0; i < layout->key.count; i++) {
        const char *name = sl_quote_name(w, layout->key.items[i]);
        const bool nulls_match = !layout->identity_columns.count &&
                                 !sl_find_column_info(&merge->target->info, layout->key.items[i])->not_null;
        /* SQLite compares by the left operand's collation, and a table of 0.1.0 lacks NOCASE. */
        const sl_row_schema schema = merge->target->schema;
        const int32_t index = sl_schema_find_column(schema, layout->key.items[i]);
        const bool is_citext = index >= 0 && schema.items[index].type.variant == SL_CITEXT;
        sl_names_add(&conditions,
                     nulls_match ? w->ops->build_equal_sql(w, name)
                                 : sl_format(w, is_citext ? "s.%s = t.%s" : "t.%s = s.%s", name, name),
                     &w->arena);
    }
    return sl_join_sql(w, conditions, " AND ");
}

static void add_assignment(sl_merge *merge, const char *name, const char *value, const char *change_condition) {
    sl_names_add(&merge->columns, name, &merge->w->arena);
    sl_names_add(&merge->values, value, &merge->w->arena);
    sl_names_add(&merge->change_conditions, change_condition, &merge->w->arena);
}

static void build_assignments(sl_merge *merge) {
    sl_warehouse *w = merge->w;
    const sl_load_target *target = merge->target;
    const sl_receipt_layout *layout = &merge->plan->layout;
    for (size_t i = 0; i < target->file->column_count; i++) {
        const sl_processed_column *column = &target->file->columns[i];
        /* A matched key column needs no update, unless it matches case-insensitively. */
        if (!column->has_source || (sl_names_contain(layout->key, column->name) && column->type.variant != SL_CITEXT &&
                                    !sl_find_column_info(&target->info, column->name)->has_equal_variants))
            continue;
        const sl_type *type =
            column->column_index < 0 ? &column->type : &target->table->columns[column->column_index].type;
        const char *old_value = sl_format(w, "t.%s", sl_quote_name(w, column->name));
        const char *value = sl_format(w, "s.%s", sl_quote_name(w, column->name));
        if (column->database_fills_null) value = sl_format(w, "coalesce(%s, %s)", value, old_value);
        add_assignment(merge, column->name, value,
                       sl_format(w, "%s IS DISTINCT FROM %s", w->ops->build_exact_sql(w, old_value, type),
                                 w->ops->build_exact_sql(w, value, type)));
    }
    for (size_t i = 0; i < layout->pivot.count; i++) { /* pivot values no longer in the data */
        const char *name = layout->pivot.items[i];
        if (sl_schema_find_column(target->schema, name) < 0)
            add_assignment(merge, name, "NULL", sl_format(w, "t.%s IS NOT NULL", sl_quote_name(w, name)));
    }
}

const char *sl_build_max_sql(const sl_merge *merge, const char *column) {
    sl_warehouse *w = merge->w;
    const char *name = sl_quote_name(w, column);
    const char *changes_sql = sl_schema_find_column(merge->target->schema, column) < 0
                                  ? ""
                                  : sl_format(w, " UNION ALL SELECT max(s.%s) FROM %s s", name, merge->source);
    return sl_format(w, "(SELECT max(v) FROM (SELECT max(t.%s) AS v FROM %s t%s) g)", name, merge->target->sql_name,
                     changes_sql);
}

static bool execute_and_count(sl_warehouse *w, const char *sql, uint64_t *count, sl_error *err) {
    uint64_t affected_count = 0;
    const bool ok = w->ops->execute(w, sql, nullptr, &affected_count, err);
    *count += affected_count;
    return ok;
}

const char *sl_build_update_condition(const sl_merge *merge) {
    /* CASE is flat, whereas a chain of ORs over a wide table would exceed SQLite's expression depth limit. */
    return sl_format(merge->w, "%s AND %s AND CASE WHEN %s THEN true ELSE false END", merge->key_match,
                     merge->replace_condition, sl_join_sql(merge->w, merge->change_conditions, " THEN true WHEN "));
}

const char *sl_build_update_sql(const sl_merge *merge, const char *modifier, const char *filter) {
    sl_warehouse *w = merge->w;
    sl_names assignments = {};
    for (size_t i = 0; merge->key_match && i < merge->columns.count; i++)
        if (!sl_find_column_info(&merge->target->info, merge->columns.items[i])->is_identity_always)
            sl_add_sql(w, &assignments, "%s = %s", sl_quote_name(w, merge->columns.items[i]), merge->values.items[i]);
    if (!assignments.count) return nullptr;
    return sl_format(w, "UPDATE %s %s AS t SET %s FROM %s s WHERE %s AND %s", modifier, merge->target->sql_name,
                     sl_join_sql(w, assignments, ", "), merge->source, filter, sl_build_update_condition(merge));
}

#define ROW_SECURITY_HINT                                                                                          \
    "Nothing was loaded. Row-level security applies to this role, so its policies must let it select, insert and " \
    "update every row that it loads."

/* A policy skips a row without an error, so the rows to update are counted first. */
static bool update_rows(const sl_merge *merge, const char *filter, uint64_t *count, sl_error *err) {
    sl_warehouse *w = merge->w;
    const char *sql = sl_build_update_sql(merge, "", filter), *expected_text = "0";
    if (!sql) return true;
    if (merge->target->info.has_row_security &&
        !sl_query_cell(w, &expected_text, err, "SELECT count(*) FROM %s t, %s s WHERE %s AND %s",
                       merge->target->sql_name, merge->source, filter, sl_build_update_condition(merge)))
        return false;
    const uint64_t expected_count = strtoull(expected_text, nullptr, 10), previous_count = *count;
    if (!execute_and_count(w, sql, count, err)) return false;
    return *count - previous_count >= expected_count ||
           sl_fail(err, SL_BAD_ENVIRONMENT,
                   "table \"%s\": row-level security let this role update only %" PRIu64 " of %" PRIu64 " changed rows",
                   merge->target->table->label, *count - previous_count, expected_count) ||
           sl_fail_hint(err, ROW_SECURITY_HINT);
}

/* Returns the expression to insert into `column`, or NULL to use the table's default. */
static const char *build_insert_value(const sl_merge *merge, const sl_column_info *column) {
    sl_warehouse *w = merge->w;
    const int32_t index = sl_schema_find_column(merge->target->schema, column->name);
    const char *default_sql = column->default_sql;
    if (column->needs_explicit_id)
        default_sql = sl_format(w, "coalesce(%s, 0) + s." SL_ROW_NUMBER, sl_build_max_sql(merge, column->name));
    if (index < 0) return column->needs_explicit_id ? default_sql : nullptr;
    const char *value = sl_format(w, "s.%s", sl_quote_name(w, column->name));
    return default_sql && merge->target->file->columns[index].database_fills_null
               ? sl_format(w, "coalesce(%s, %s)", value, default_sql)
               : value;
}

static bool insert_rows(const sl_merge *merge, const char *filter, uint64_t *count, sl_error *err) {
    sl_warehouse *w = merge->w;
    const sl_load_target *target = merge->target;
    sl_names columns = {}, values = {};
    for (size_t i = 0; i < target->info.column_count; i++) {
        const char *value = build_insert_value(merge, &target->info.columns[i]);
        if (!value) continue;
        sl_names_add(&columns, target->info.columns[i].name, &w->arena);
        sl_names_add(&values, value, &w->arena);
    }
    /* NOT EXISTS would need an index on the key and colocated shards. An outer join may be planned as a nested loop
     * over all pairs, because the planner underestimates the matches of a multi-column key. */
    const char *unmatched = "";
    if (merge->key_match)
        unmatched = sl_format(w,
                              "JOIN (SELECT " SL_ROW_NUMBER " FROM " SL_CHANGES_TABLE " EXCEPT SELECT s." SL_ROW_NUMBER
                              " FROM %s s JOIN %s t ON %s) n USING (" SL_ROW_NUMBER ")",
                              merge->source, target->sql_name, merge->key_match);
    /* Select the rows in a separate CTE: with a sequence in the same query, Citus 13.2.0 returns no rows. */
    const char *cte = sl_format(w, "WITH " NEW_ROWS " AS MATERIALIZED (SELECT s.* FROM %s s %s WHERE %s)",
                                merge->source, unmatched, filter);
    /* Reading a column makes the server refuse a row that a policy would hide from the next load. */
    const char *returning = target->info.has_row_security
                                ? sl_format(w, " RETURNING %s IS NULL", sl_quote_name(w, target->info.columns[0].name))
                                : "";
    const char *sql = sl_format(
        w, "INSERT INTO %s (%s) %s %s SELECT %s FROM " NEW_ROWS " s ORDER BY s." SL_ROW_NUMBER "%s", target->sql_name,
        sl_format_column_list(w, "", columns), w->ops->overriding_clause, cte, sl_join_sql(w, values, ", "), returning);
    if (execute_and_count(w, sql, count, err)) return true;
    return target->info.has_row_security && w->is_access_denied && sl_fail_hint(err, ROW_SECURITY_HINT);
}

static bool write_rows(const sl_merge *merge, const char *filter, sl_error *err) {
    sl_load_stats *stats = &merge->plan->stats;
    if (!sl_depends_on(merge->target, merge->target->table)) /* updates release UNIQUE values that inserts may need */
        return update_rows(merge, filter, &stats->updated_count, err) &&
               insert_rows(merge, filter, &stats->inserted_count, err);
    /* An updated row may reference an inserted row. So may an inserted row, whose lookup an UPDATE then resolves. */
    const char *new_filter = sl_format(merge->w, "%s AND s." SL_ROW_PREVIOUS_LATEST " = %d", filter, SL_PREVIOUS_NONE);
    const char *loaded_filter =
        sl_format(merge->w, "%s AND s." SL_ROW_PREVIOUS_LATEST " <> %d", filter, SL_PREVIOUS_NONE);
    uint64_t resolved_count = 0;
    return insert_rows(merge, filter, &stats->inserted_count, err) &&
           update_rows(merge, loaded_filter, &stats->updated_count, err) &&
           update_rows(merge, new_filter,
                       sl_has_id_lookup(merge->target, merge->target->table) ? &resolved_count : &stats->updated_count,
                       err);
}

bool sl_describe_change(const sl_merge *merge, const char *filter, const char **out, sl_error *err) {
    sl_warehouse *w = merge->w;
    const sl_row_schema schema = merge->target->schema;
    const sl_names names =
        merge->plan->layout.key.count ? merge->plan->layout.key : sl_schema_get_names(schema, &w->arena);
    sl_names cells = {};
    for (size_t i = 0; i < names.count; i++) {
        const sl_type *type = &schema.items[sl_schema_find_column(schema, names.items[i])].type;
        sl_names_add(&cells, w->ops->build_text_sql(w, sl_quote_name(w, names.items[i]), type), &w->arena);
    }
    sl_result_set result;
    if (!sl_query_format(w, &result, err,
                         "SELECT %s FROM " SL_CHANGES_TABLE " WHERE %s ORDER BY " SL_ROW_NUMBER " LIMIT 1",
                         sl_join_sql(w, cells, ", "), filter))
        return false;
    *out = nullptr;
    if (!result.row_count) return true;
    for (size_t i = 0; i < names.count; i++) cells.items[i] = result.rows[0][i] ? result.rows[0][i] : "NULL";
    *out = sl_format(w, "(%s)=(%s)", sl_join_sql(w, names, ", "), sl_join_sql(w, cells, ", "));
    return true;
}

static bool add_row_key_to_error(const sl_merge *merge, uint64_t row_number, sl_error *err) {
    const char *row = nullptr;
    return sl_describe_change(merge, sl_format(merge->w, SL_ROW_NUMBER " = %" PRIu64, row_number), &row,
                              &(sl_error){}) &&
           row && sl_fail(err, SL_BAD_ENVIRONMENT, "%s", sl_format(merge->w, "%s; the row has %s", err->message, row));
}

/* Writes the changes numbered `first` to `last`. On a row error, bisects the range to identify the row. */
static bool write_rows_bisecting(const sl_merge *merge, uint64_t first, uint64_t last, sl_error *err) {
    sl_warehouse *w = merge->w;
    const char *filter = sl_format(w, "s." SL_ROW_NUMBER " BETWEEN %" PRIu64 " AND %" PRIu64, first, last);
    if (!sl_execute(w, "SAVEPOINT bisect", err)) return false;
    if (write_rows(merge, filter, err)) return sl_execute(w, "RELEASE bisect", err);
    sl_error error = {};
    if (w->row_error != SL_ROW_ERROR_UNIDENTIFIED || !sl_execute(w, "ROLLBACK TO bisect", &error)) return false;
    if (first == last) return add_row_key_to_error(merge, first, err);
    const uint64_t middle = first + (last - first) / 2;
    if (!write_rows_bisecting(merge, first, middle, &error) || !write_rows_bisecting(merge, middle + 1, last, &error))
        *err = error;
    return false;
}

bool sl_create_changes_table(const sl_merge *merge, const sl_spool *changes, sl_error *err) {
    sl_warehouse *w = merge->w;
    const sl_row_input rows = {.spool = changes, .schema = merge->changes_schema};
    if (w->diagnostic_mode && !sl_execute(w, "SAVEPOINT changes", err)) return false;
    return (sl_copy_to_temp_table(w, SL_CHANGES_TABLE, merge->target, &rows, err) ||
            sl_fail_at_refused_cell(w, merge->target, &rows, "changes", err)) &&
           sl_remove_blocked_changes(merge, err) &&
           (!w->ops->advance_sequences || w->ops->advance_sequences(w, merge->target, SL_CHANGES_TABLE, err));
}

bool sl_drop_changes_table(const sl_merge *merge, sl_error *err) {
    return sl_set_join_strategy(merge->w, SL_JOIN_DEFAULT, err) &&
           sl_execute(merge->w, "DROP TABLE " SL_CHANGES_TABLE, err);
}

bool sl_apply_changes_table(const sl_merge *merge, sl_error *err) {
    sl_warehouse *w = merge->w;
    const sl_join_strategy strategy = merge->join_strategy;
    return (!merge->key_match || (sl_set_join_strategy(w, strategy, err) && sl_resolve_version_conflicts(merge, err) &&
                                  sl_resolve_unique_swaps(merge, err) && sl_set_join_strategy(w, strategy, err))) &&
           (w->diagnostic_mode ? write_rows_bisecting(merge, 1, merge->plan->stats.sent_count, err)
                               : write_rows(merge, "true", err)) &&
           sl_drop_changes_table(merge, err);
}

bool sl_merge_changes(sl_load *load, sl_load_plan *plan, sl_error *err) {
    sl_warehouse *w = load->warehouse;
    const sl_load_target *target = plan->target;
    sl_merge merge = {.load = load,
                      .w = w,
                      .plan = plan,
                      .target = target,
                      .changes_schema = sl_make_changes_schema(target, &w->arena),
                      .source = build_source_sql(load, target)};
    if (plan->layout.key.count && (!target->info.empty || sl_has_id_lookup(target, target->table)))
        merge.key_match = build_key_match(&merge);
    merge.replace_condition = sl_build_replace_condition(&merge);
    build_assignments(&merge);
    const bool has_few_changes =
        merge.key_match && plan->stats.sent_count < target->file->row_count / INDEX_JOIN_DIVISOR;
    merge.join_strategy = has_few_changes && sl_has_indexed_key(plan) ? SL_JOIN_BY_INDEX : SL_JOIN_DEFAULT;
    bool is_complete = false;
    return sl_merge_directly(&merge, &is_complete, err) &&
           (is_complete ||
            (sl_create_changes_table(&merge, &plan->changes, err) && sl_apply_changes_table(&merge, err)));
}
