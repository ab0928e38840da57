/* defer_constraints.c: building a constraint after a bulk load is several times faster than maintaining it per row. */
#include "load/postgres/postgres.h"

enum { MIN_DEFERRED_ROWS = 20000 };

/* Finds the constraints that can be recreated exactly: those with no comment, option, role in replication or dependent
 * object. Skips a foreign key unless its parent is also empty, since dropping it blocks readers of the parent. */
static bool find_constraints(sl_warehouse *self, const sl_load_target *target, const char *empty_tables,
                             sl_result_set *out, sl_error *err) {
    return sl_query_format(
        self, out, err,
        "SELECT quote_ident(conname), pg_get_constraintdef(k.oid), contype = 'f', confrelid::regclass "
        "FROM pg_constraint k JOIN pg_class t ON t.oid = conrelid JOIN pg_index ON indexrelid = conindid "
        "JOIN pg_class i ON i.oid = conindid WHERE conrelid = %s::regclass AND t.relkind = 'r' AND NOT "
        "t.relispartition AND convalidated AND obj_description(k.oid, 'pg_constraint') IS NULL AND NOT EXISTS "
        "(SELECT FROM pg_depend WHERE refclassid = 'pg_constraint'::regclass AND refobjid = k.oid AND deptype "
        "<> 'i') AND CASE contype WHEN 'f' THEN confrelid = ANY (ARRAY[%s]::regclass[]) ELSE contype IN ('p', "
        "'u') AND NOT indisclustered AND NOT indisreplident AND i.reloptions IS NULL AND i.reltablespace = 0 "
        "AND obj_description(i.oid, 'pg_class') IS NULL AND NOT EXISTS (SELECT FROM pg_constraint o WHERE "
        "o.contype = 'f' AND o.conindid = i.oid) END ORDER BY k.oid",
        sl_quote_literal(self, target->info.full_name), empty_tables);
}

static bool drop_table_constraints(sl_warehouse *self, sl_load_target *target, const char *empty_tables,
                                   sl_error *err) {
    enum { NAME, DEFINITION, IS_FOREIGN, PARENT };
    sl_result_set result;
    if (!find_constraints(self, target, empty_tables, &result, err)) return false;
    if (!result.row_count) return true;
    sl_names locked = {}, drops = {};
    sl_names_add(&locked, target->sql_name, &self->arena);
    for (size_t i = 0; i < result.row_count; i++) {
        if (sl_is_true_cell(result.rows[i][IS_FOREIGN])) sl_names_add(&locked, result.rows[i][PARENT], &self->arena);
        sl_add_sql(self, &drops, "DROP CONSTRAINT %s", result.rows[i][NAME]);
    }
    sl_error lock_error;
    if (!sl_execute_format(self, &lock_error,
                           "SAVEPOINT drop_keys; LOCK TABLE %s NOWAIT; ALTER TABLE %s %s; RELEASE drop_keys",
                           sl_join_sql(self, locked, ", "), target->sql_name, sl_join_sql(self, drops, ", ")))
        return sl_execute(self, "ROLLBACK TO drop_keys; RELEASE drop_keys", err); /* in use: keep the constraints */
    for (size_t i = 0; i < result.row_count; i++) {
        const char **row = result.rows[i];
        sl_add_sql(self, sl_is_true_cell(row[IS_FOREIGN]) ? &target->deferred_foreign_keys : &target->deferred_keys,
                   "ALTER TABLE %s ADD CONSTRAINT %s %s", target->sql_name, row[NAME], row[DEFINITION]);
    }
    return true;
}

static bool is_owned_and_empty(const sl_load_target *target) {
    return target->info.exists && target->info.empty && target->info.owned;
}

bool sl_postgres_drop_constraints(sl_warehouse *self, const sl_targets *targets, sl_error *err) {
    sl_names empty_tables = {};
    for (size_t i = 0; i < targets->count; i++) {
        const sl_load_target *target = &targets->items[i];
        if (target->info.has_triggers) return true; /* triggers may depend on any constraint */
        if (is_owned_and_empty(target))
            sl_names_add(&empty_tables, sl_quote_literal(self, target->info.full_name), &self->arena);
    }
    for (size_t i = targets->count; i--;) { /* children first: their foreign keys depend on the parents' keys */
        sl_load_target *target = &targets->items[i];
        if (is_owned_and_empty(target) && target->file->row_count >= MIN_DEFERRED_ROWS &&
            !drop_table_constraints(self, target, sl_join_sql(self, empty_tables, ", "), err))
            return false;
    }
    return true;
}
