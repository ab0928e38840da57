/* citus.c: chooses distributed and reference tables, and checks that Citus can enforce their constraints. */
#include "load/postgres/postgres.h"

/* Citus allows only immutable functions in a DELETE. */
static const char *build_cell_text(sl_warehouse *self, const sl_column_info *column) {
    const char *cell = sl_format(self, "t.%s", sl_quote_name(self, column->name));
    if (column->epoch_kind)
        cell = sl_format(self, "extract(epoch FROM %s%s)", cell,
                         column->epoch_kind == SL_EPOCH_ZONED ? " AT TIME ZONE 'UTC'" : "");
    return sl_format(self, "quote_literal(%s::text)", cell);
}

/* Returns NULL if a column of `key` is nullable. */
static const char *build_key_text(sl_warehouse *self, const sl_table_info *info, sl_names key) {
    sl_names cells = {};
    for (size_t i = 0; i < key.count; i++) {
        const sl_column_info *column = sl_find_column_info(info, key.items[i]);
        if (!column->not_null) return nullptr;
        sl_names_add(&cells, build_cell_text(self, column), &self->arena);
    }
    return sl_format(self, "(%s)", sl_join_sql(self, cells, " || ',' || "));
}

/* A row's ctid differs between the replicas of a reference table, and shards on two workers may have the same oid. */
static const char *build_row_id_sql(sl_warehouse *self, const sl_table_info *info) {
    for (size_t i = 0; i < info->unique_count; i++) {
        const char *text = build_key_text(self, info, info->uniques[i]);
        if (text) return text;
    }
    return info->replicated ? nullptr
                            : sl_format(self, "(t.tableoid::text || t.ctid::text || %s)",
                                        build_cell_text(self, sl_find_column_info(info, info->shard_column)));
}

bool sl_citus_describe_table(sl_warehouse *self, sl_load_target *target, sl_error *err) {
    if (!sl_as_postgres(self)->has_citus) return true;
    sl_table_info *info = &target->info;
    sl_result_set result;
    if (!sl_query_format(self, &result, err,
                         "SELECT CASE WHEN partmethod <> 'n' THEN column_to_column_name(logicalrelid, partkey) END, "
                         "repmodel = 't' FROM pg_dist_partition WHERE logicalrelid = %s::regclass",
                         sl_quote_literal(self, info->full_name)))
        return false;
    if (!result.row_count) return true;
    info->shard_column = result.rows[0][0];
    info->replicated = sl_is_true_cell(result.rows[0][1]);
    if (info->shard_column || info->replicated) info->row_id_sql = build_row_id_sql(self, info);
    return true;
}

/* Returns the table's current or planned distribution column, or NULL. */
static const char *get_shard_column(const sl_load_target *target) {
    return target->info.exists ? target->info.shard_column : target->table->rules.distribute.text;
}

/* Returns, per target, whether a new distributed table depends on it transitively, so that every node needs a
 * replica. */
static bool *find_reference_tables(sl_warehouse *self, const sl_targets *targets) {
    bool *needs_replica = sl_arena_alloc(&self->arena, targets->count, sizeof *needs_replica);
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t c = 0; c < targets->count; c++) {
            const sl_load_target *child = &targets->items[c];
            if (!needs_replica[c] && (child->info.exists || !get_shard_column(child))) continue;
            for (size_t p = 0; p < targets->count; p++)
                if (!needs_replica[p] && !get_shard_column(&targets->items[p]) &&
                    sl_depends_on(child, targets->items[p].table))
                    changed = needs_replica[p] = true;
        }
    }
    return needs_replica;
}

static bool check_uniques(sl_warehouse *self, const sl_load_target *target, const char *column, sl_error *err) {
    const sl_table *table = target->table;
    for (size_t i = 0; i < table->unique_count; i++) {
        const sl_names columns = sl_select_names(table->columns, table->uniques[i].columns, &self->arena);
        if (sl_names_contain(columns, column)) continue;
        sl_error_set(err, SL_BAD_SETUP,
                     "Citus cannot enforce the key \"%s\" (%s) of table \"%s\", which is distributed by \"%s\"",
                     table->uniques[i].name, sl_join_sql(self, columns, ", "), table->label, column);
        return sl_fail_hint(err, "Add \"%s\" to the key, or distribute by a column that every key has.", column) ||
               sl_fail_at(err, SL_DDL_FILE, table->uniques[i].line);
    }
    const sl_names key = sl_select_names(target->schema.items, target->file->key, &self->arena);
    if (!key.count || sl_names_contain(key, column)) return true;
    sl_error_set(err, SL_BAD_SETUP,
                 "the key (%s) of table \"%s\" lacks \"%s\", and Citus cannot move a row between shards",
                 sl_join_sql(self, key, ", "), table->label, column);
    return sl_fail_hint(err, "Distribute by a column of the key.") ||
           sl_fail_at(err, table->rules.file, table->rules.distribute.line);
}

/* A row and its distributed parent row must be on the same node. */
static bool check_foreign_key(const sl_targets *targets, const sl_load_target *child, const sl_foreign_key *key,
                              sl_error *err) {
    const sl_load_target *parent = sl_find_parent(targets, key);
    const char *child_column = get_shard_column(child), *parent_column = parent ? get_shard_column(parent) : nullptr;
    if (!parent_column) return true;
    for (size_t i = 0; child_column && i < key->columns.count; i++)
        if (strcmp(child->table->columns[key->columns.items[i]].name, child_column) == 0 &&
            strcmp(key->parent->columns[key->parent_columns.items[i]].name, parent_column) == 0)
            return true;
    sl_error_set(err, SL_BAD_SETUP,
                 "Citus cannot enforce the foreign key \"%s\" of table \"%s\", since \"%s\" is distributed by \"%s\"",
                 key->name, child->table->label, key->parent->label, parent_column);
    return sl_fail_hint(err, "Distribute \"%s\" by its column that refers to \"%s\", or do not distribute \"%s\".",
                        child->table->label, parent_column, key->parent->label) ||
           sl_fail_at(err, SL_DDL_FILE, key->line);
}

bool sl_citus_validate_targets(sl_warehouse *self, const sl_targets *targets, sl_error *err) {
    for (size_t i = 0; sl_as_postgres(self)->has_citus && i < targets->count; i++) {
        const sl_load_target *target = &targets->items[i];
        const char *column = get_shard_column(target);
        if (target->table->rules.distribute.text && !column && !self->diagnostic_mode)
            sl_log_message(self->options.resources.console, SL_LOG_WARNING,
                           "table \"%s\" exists and is not distributed; it is loaded as it is", target->table->label);
        if (target->info.exists) continue;
        if (column && !check_uniques(self, target, column, err)) return false;
        for (size_t k = 0; k < target->table->foreign_key_count; k++)
            if (!check_foreign_key(targets, target, &target->table->foreign_keys[k], err)) return false;
    }
    return true;
}

static const char *get_colocation_target(sl_warehouse *self, const sl_targets *targets, const sl_load_target *target) {
    for (const sl_load_target *parent = targets->items; parent < target; parent++)
        if (get_shard_column(parent) && sl_depends_on(target, parent->table))
            return sl_quote_literal(self, parent->sql_name);
    return "'default'";
}

bool sl_citus_distribute_tables(sl_warehouse *self, const sl_targets *targets, sl_error *err) {
    if (!sl_as_postgres(self)->has_citus) return true;
    const bool *needs_replica = find_reference_tables(self, targets);
    for (size_t i = 0; i < targets->count; i++) {
        sl_load_target *target = &targets->items[i];
        const char *name = sl_quote_literal(self, target->sql_name), *sql = nullptr;
        if (needs_replica[i] && !target->info.replicated)
            sql = sl_format(self, "SELECT create_reference_table(%s)", name);
        else if (target->created && get_shard_column(target))
            sql = sl_format(self, "SELECT create_distributed_table(%s, %s, colocate_with => %s)", name,
                            sl_quote_literal(self, get_shard_column(target)),
                            get_colocation_target(self, targets, target));
        if (sql && !sl_postgres_execute_ddl(self, sql, target->table->line, err)) return false;
        if (sql && !target->created && !sl_citus_describe_table(self, target, err)) return false;
    }
    return true;
}
