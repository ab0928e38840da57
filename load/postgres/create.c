/* create.c: creates the objects that ddl.sql defines and the database lacks. */
#include "load/postgres/probe.h"

bool sl_postgres_execute_ddl(sl_warehouse *self, const char *sql, int64_t line, sl_error *err) {
    if (sl_execute(self, sql, err)) return true;
    const char *sqlstate = sl_as_postgres(self)->sqlstate;
    const char class[] = {' ', sqlstate[0], sqlstate[1], ' ', '\0'};
    if (!strstr(" 0A 22 3F 42 54 ", class) || strcmp(sqlstate, "42501") == 0) return false; /* 42501: no privilege */
    self->row_error = SL_ROW_ERROR_NONE;
    err->status = SL_BAD_SETUP;
    return sl_fail_hint(err, "Nothing was loaded. Change the statement so that this server takes it.") ||
           sl_fail_at(err, SL_DDL_FILE, line);
}

/* Executes `sql` if `query` returns NULL or no row. */
static bool create_if_missing(sl_warehouse *self, const char *query, const char *sql, int64_t line, sl_error *err) {
    const char *existing = nullptr;
    return sl_query_text(self, query, &existing, err) && (existing || sl_postgres_execute_ddl(self, sql, line, err));
}

static const char *build_exists_query(sl_warehouse *self, const sl_object *object) {
    const char *name = sl_quote_literal(self, object->name), *sql_name = sl_quote_literal(self, object->sql_name);
    switch (object->kind) {
    case SL_OBJECT_SCHEMA: return sl_format(self, "SELECT to_regnamespace(%s)", sql_name);
    case SL_OBJECT_EXTENSION: return sl_format(self, "SELECT 1 FROM pg_extension WHERE extname = %s", name);
    case SL_OBJECT_AUXILIARY: return object->exists_sql;
    case SL_OBJECT_TYPE: return sl_format(self, "SELECT to_regtype(%s)", sql_name);
    case SL_OBJECT_FUNCTION:
        return sl_format(
            self,
            "SELECT 1 FROM pg_proc p JOIN pg_namespace s ON s.oid = pronamespace, parse_ident(%s) parts WHERE "
            "proname = %s AND CASE cardinality(parts) WHEN 1 THEN nspname = ANY (current_schemas(false)) ELSE "
            "nspname = parts[1] END",
            sql_name, name);
    default: return sl_format(self, "SELECT to_regclass(%s)", sql_name);
    }
}

bool sl_postgres_object_exists(sl_warehouse *self, const sl_object *object, bool *exists, sl_error *err) {
    const char *match = nullptr;
    const bool ok = sl_query_text(self, build_exists_query(self, object), &match, err);
    *exists = match;
    return ok;
}

const char *sl_postgres_build_object_sql(sl_warehouse *self, const sl_object *object, bool replace) {
    if (object->kind != SL_OBJECT_VIEW && !replace) return object->sql;
    const sl_definitions definitions = sl_read_definitions(object->sql, &self->arena);
    sl_names statements = {};
    for (const sl_definition *item = definitions.items; item < definitions.items + definitions.count; item++) {
        const sl_sql_text statement = item->statement;
        const char *sql = sl_get_sql_source(statement, 0, SIZE_MAX);
        if (item->modifier == PG_QUERY__TOKEN__MATERIALIZED) {
            const sl_tokens query = sl_get_view_query(item).tokens;
            sql = sl_format(
                self, "%s WITH NO DATA",
                sl_get_sql_source(statement, 0, (size_t)(query.items - statement.tokens.items) + query.count));
        } else if (replace) {
            if (!item->kind) continue;
            if (sl_get_token(statement, 1) != PG_QUERY__TOKEN__OR)
                sql = sl_format(self, "CREATE OR REPLACE %s", sl_get_sql_source(statement, 1, SIZE_MAX));
            if (item->kind == PG_QUERY__TOKEN__VIEW)
                statements = (sl_names){}; /* an earlier one may have fewer columns */
        }
        sl_names_add(&statements, sl_apply_path_sql(self, item->path_sql, sql), &self->arena);
    }
    return statements.count ? sl_join_sql(self, statements, "; ") : object->sql;
}

typedef enum { BEFORE_TABLES, BEFORE_ROWS, AFTER_ROWS } load_phase;

static bool create_objects(sl_warehouse *self, const sl_project *project, load_phase phase, sl_error *err) {
    for (size_t i = 0; i < project->object_count; i++) {
        const sl_object *object = &project->objects[i];
        /* A materialized view must be created after the rows are loaded. */
        if (object->after_tables == (phase == BEFORE_TABLES) ||
            (phase == BEFORE_ROWS && object->kind == SL_OBJECT_VIEW))
            continue;
        if (!create_if_missing(self, build_exists_query(self, object),
                               sl_postgres_build_object_sql(self, object, false), object->line, err))
            return false;
    }
    return true;
}

/* If `sql` creates a partition, a named index or a trigger, returns a query that finds that object; else NULL. */
static const char *build_dependent_query(sl_warehouse *self, const sl_load_target *target, const char *sql) {
    static const char prefix[] = "SET LOCAL search_path", suffix[] = "; SET LOCAL search_path";
    const char *table = sl_quote_literal(self, target->info.full_name);
    if (strncmp(sql, prefix, strlen(prefix)) == 0) {
        const char *start = strchr(sql, ';') + 1, *end = strstr(start, suffix);
        if (end) sql = sl_arena_strdup(&self->arena, sl_make_text(start, (size_t)(end - start)));
    }
    sl_error unused;
    const sl_node *node =
        sl_sql_parse_statement(&(sl_config_entry){.text = sql, .file = SL_DDL_FILE}, &self->arena, &unused);
    if (!node) return nullptr;
    if (node->node_case == PG_QUERY__NODE__NODE_CREATE_TRIG_STMT)
        return sl_format(self,
                         "SELECT 1 FROM pg_trigger WHERE tgname = %s AND tgrelid IN (SELECT relid FROM "
                         "pg_partition_tree(%s) UNION SELECT %s::regclass)",
                         sl_quote_literal(self, node->create_trig_stmt->trigname), table, table);
    if (node->node_case == PG_QUERY__NODE__NODE_CREATE_STMT)
        return sl_format(self, "SELECT 1 FROM pg_partition_tree(%s) JOIN pg_class ON oid = relid WHERE relname = %s",
                         table, sl_quote_literal(self, node->create_stmt->relation->relname));
    if (node->node_case != PG_QUERY__NODE__NODE_INDEX_STMT || !*node->index_stmt->idxname) return nullptr;
    return sl_format(self,
                     "SELECT 1 FROM pg_class i JOIN pg_class t USING (relnamespace) WHERE t.oid = %s::regclass AND "
                     "i.relname = %s",
                     table, sl_quote_literal(self, node->index_stmt->idxname));
}

/* Executes all `statements` for a new table; for an existing table that this role owns, only those whose object is
 * known to be missing. */
static bool create_dependents(sl_warehouse *self, const sl_load_target *target, sl_names statements, sl_error *err) {
    for (size_t i = 0; i < statements.count && (target->created || target->info.owned); i++) {
        const char *sql = statements.items[i],
                   *query = target->created ? nullptr : build_dependent_query(self, target, sql);
        if (target->created && !sl_postgres_execute_ddl(self, sql, target->table->line, err)) return false;
        if (query && !create_if_missing(self, query, sql, target->table->line, err)) return false;
    }
    return true;
}

static bool create_table(sl_warehouse *self, sl_load_target *target, sl_error *err) {
    const sl_table *table = target->table;
    target->created = !target->info.exists;
    for (size_t i = 0; target->created && i < table->unique_count; i++)
        sl_names_add(&target->deferred_keys, table->uniques[i].sql, &self->arena);
    const size_t skip_count = !target->created; /* skip CREATE TABLE for an existing table */
    return create_dependents(
        self, target, (sl_names){table->create_sql.items + skip_count, table->create_sql.count - skip_count}, err);
}

static void defer_foreign_keys(sl_warehouse *self, const sl_targets *targets, sl_load_target *target) {
    for (size_t i = 0; i < target->table->foreign_key_count; i++) {
        const sl_foreign_key *key = &target->table->foreign_keys[i];
        const sl_load_target *parent = sl_find_parent(targets, key);
        if (parent && (target->created || parent->created))
            sl_names_add(&target->deferred_foreign_keys, key->sql, &self->arena);
    }
}

/* Triggers and rules must also apply to the first load, and may depend on any constraint. A false match on a column
 * name costs only time. */
static bool has_triggers_or_rules(const sl_targets *targets) {
    for (size_t i = 0; i < targets->count; i++) {
        const sl_names statements = targets->items[i].table->post_key_sql;
        for (size_t j = 0; j < statements.count; j++)
            if (strcasestr(statements.items[j], " TRIGGER ") || strcasestr(statements.items[j], " RULE ")) return true;
    }
    return false;
}

static bool needs_early_constraints(const sl_warehouse *self, const sl_targets *targets) {
    return self->diagnostic_mode || has_triggers_or_rules(targets);
}

static bool execute_finish_sql(sl_warehouse *self, const sl_targets *targets, sl_error *err) {
    for (size_t i = 0; i < targets->count; i++)
        if (!create_dependents(self, &targets->items[i], targets->items[i].table->post_key_sql, err)) return false;
    return true;
}

bool sl_postgres_create_tables(sl_warehouse *self, const sl_targets *targets, sl_error *err) {
    bool ok = create_objects(self, targets->project, BEFORE_TABLES, err);
    for (size_t i = 0; ok && i < targets->count; i++) ok = create_table(self, &targets->items[i], err);
    for (size_t i = 0; i < targets->count; i++) defer_foreign_keys(self, targets, &targets->items[i]);
    ok = ok && sl_citus_distribute_tables(self, targets, err);
    if (!needs_early_constraints(self, targets)) return ok && sl_postgres_drop_constraints(self, targets, err);
    for (size_t i = 0; ok && i < targets->count; i++) ok = sl_execute_all(self, &targets->items[i].deferred_keys, err);
    for (size_t i = 0; ok && i < targets->count; i++) /* an existing table's rows have no parent rows yet */
        if (targets->items[i].info.empty) ok = sl_execute_all(self, &targets->items[i].deferred_foreign_keys, err);
    return ok && create_objects(self, targets->project, BEFORE_ROWS, err) && execute_finish_sql(self, targets, err);
}

bool sl_postgres_finish_tables(sl_warehouse *self, const sl_targets *targets, sl_error *err) {
    return create_objects(self, targets->project, AFTER_ROWS, err) &&
           (needs_early_constraints(self, targets) || execute_finish_sql(self, targets, err)) &&
           sl_postgres_refresh_views(self, targets, err);
}
