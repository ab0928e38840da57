/* compare_objects.c: compares functions and views with ddl.sql. */
#include "load/postgres/probe.h"

typedef enum { OBJECT_UNCHANGED, OBJECT_MISSING, OBJECT_REPLACE, OBJECT_RECREATE } object_action;

typedef struct {
    const sl_object *object;
    object_action action;
    const char *oid; /* of an existing view */
    bool is_materialized, has_wildcard;
} object_state;

static bool is_same_body(sl_warehouse *w, const char *a, const char *b, bool is_sql) {
    if (strcmp(a, b) == 0) return true;
    const sl_sql_text first = sl_scan_sql(a, &w->arena), second = sl_scan_sql(b, &w->arena);
    return is_sql && first.tokens.count && strcmp(sl_normalize_sql(first), sl_normalize_sql(second)) == 0;
}

#define FUNCTION_PROPERTIES(p)                                                                                       \
    "(pg_get_function_arguments(" p ".oid), pg_get_function_result(" p ".oid), " p ".prolang, " p ".provolatile, " p \
    ".proisstrict, " p ".prosecdef, " p ".proparallel, " p ".proconfig, pg_get_function_sqlbody(" p ".oid))"

static bool compare_function(const sl_comparison *self, object_state *state) {
    enum { SIGNATURE, HAS_SAME_PROPERTIES, HAS_SAME_RESULT, EXPECTED_BODY, ACTUAL_BODY, IS_SQL };
    sl_warehouse *w = self->w;
    const sl_object *object = state->object;
    const sl_definitions definitions = sl_read_definitions(object->sql, &w->arena);
    sl_names script = {};
    for (const sl_definition *item = definitions.items; item < definitions.items + definitions.count; item++)
        if (item->kind == PG_QUERY__TOKEN__FUNCTION || item->kind == PG_QUERY__TOKEN__PROCEDURE)
            sl_add_sql(w, &script, "%sCREATE OR REPLACE %s pg_temp.%s %s; SET LOCAL search_path TO DEFAULT",
                       item->path_sql, item->kind == PG_QUERY__TOKEN__FUNCTION ? "FUNCTION" : "PROCEDURE",
                       sl_quote_name(w, object->name), sl_get_sql_source(item->tail, 0, SIZE_MAX));
    if (!script.count) return true; /* an aggregate */
    sl_add_sql(
        w, &script,
        "SELECT a.oid::regprocedure, " FUNCTION_PROPERTIES("e") " IS NOT DISTINCT FROM " FUNCTION_PROPERTIES(
            "a") ", (pg_get_function_result(e.oid), e.proargnames) IS NOT DISTINCT FROM "
                 "(pg_get_function_result(a.oid), "
                 "a.proargnames), e.prosrc, a.prosrc, lanname IN ('sql', 'plpgsql') FROM parse_ident(%s) parts CROSS "
                 "JOIN "
                 "pg_proc e JOIN pg_language l ON l.oid = e.prolang LEFT JOIN (pg_proc a JOIN pg_namespace s ON s.oid "
                 "= "
                 "a.pronamespace) ON (a.proname, a.proargtypes) = (e.proname, e.proargtypes) AND a.oid <> e.oid AND "
                 "CASE "
                 "cardinality(parts) WHEN 1 THEN nspname = ANY (current_schemas(false)) ELSE nspname = parts[1] END "
                 "WHERE e.pronamespace = pg_my_temp_schema() AND e.proname = %s",
        sl_quote_literal(w, object->sql_name), sl_quote_literal(w, object->name));
    sl_result_set result;
    sl_probe_status status = SL_PROBE_OK;
    if (!sl_run_probe(self, sl_join_sql(w, script, "; "), &result, &status)) return false;
    bool differs = status == SL_PROBE_INVALID;
    const sl_migration_phase phase =
        status == SL_PROBE_INVALID && object->after_tables ? SL_PHASE_CONSTRAINTS : SL_PHASE_FUNCTIONS;
    for (size_t i = 0; i < result.row_count; i++) {
        const char **row = result.rows[i];
        differs |= !row[SIGNATURE] || !sl_is_true_cell(row[HAS_SAME_PROPERTIES]) ||
                   !is_same_body(w, row[EXPECTED_BODY], row[ACTUAL_BODY], sl_is_true_cell(row[IS_SQL]));
        if (!row[SIGNATURE] || sl_is_true_cell(row[HAS_SAME_RESULT])) continue;
        sl_add_migration_sql(self->migration, phase, sl_format(w, "DROP ROUTINE %s", row[SIGNATURE]));
        state->action = OBJECT_RECREATE;
        state->oid = sl_format(w, "%s::regprocedure", sl_quote_literal(w, row[SIGNATURE]));
    }
    if (!differs) return true;
    sl_add_difference(self->migration, SL_DIFFERENCE_DRIFT, "function", object->name, "differs from ddl.sql");
    sl_add_migration_sql(self->migration, phase, sl_postgres_build_object_sql(w, object, true));
    return true;
}

static bool has_wildcard(sl_sql_text query) {
    for (size_t i = 1; i < query.tokens.count; i++) {
        const int next = sl_get_token(query, i + 1);
        if (sl_get_token(query, i) == '*' && (next == ',' || next == PG_QUERY__TOKEN__FROM)) return true;
    }
    return sl_get_token(query, 0) == PG_QUERY__TOKEN__TABLE;
}

/* Returns an expression for the printed query of view `oid`. A wildcard also expands to the columns that ddl.sql does
 * not declare, so those are removed from the select lists. */
static const char *build_query_text_sql(const sl_comparison *self, const object_state *state, const char *oid) {
    sl_warehouse *w = self->w;
    const char *sql = sl_format(w, "rtrim(pg_get_viewdef(%s), ';')", oid);
    sl_names extra_columns = {};
    for (size_t i = 0; state->has_wildcard && i < self->targets->count; i++) {
        const sl_load_target *target = &self->targets->items[i];
        const sl_names declared = sl_table_get_column_names(target->table, &w->arena);
        for (size_t j = 0; j < target->info.column_count; j++)
            if (!sl_names_contain(declared, target->info.columns[j].name))
                sl_names_add(&extra_columns, sl_quote_literal(w, target->info.columns[j].name), &w->arena);
    }
    if (!extra_columns.count) return sql;
    return sl_format(w,
                     "regexp_replace(%s, (SELECT ',\\n +(\\S+\\.)?(' || string_agg(regexp_replace(quote_ident(name), "
                     "'(\\W)', '\\\\\\1', 'g'), '|') || ')(?=,?\\n)' FROM unnest(ARRAY[%s]) name), '', 'g')",
                     sql, sl_join_sql(w, extra_columns, ", "));
}

static const char *build_columns_sql(sl_warehouse *w, const char *oid) {
    return sl_format(w,
                     "(SELECT string_agg(concat_ws(' ', attname, atttypid, atttypmod, attcollation, ','), '' ORDER BY "
                     "attnum) FROM pg_attribute WHERE attrelid = %s AND attnum > 0)",
                     oid);
}

static const char *build_options_sql(sl_warehouse *w, const char *oid) {
    return sl_format(w, "ARRAY(SELECT unnest(reloptions) FROM pg_class WHERE oid = %s ORDER BY 1)", oid);
}

static bool compare_view(const sl_comparison *self, object_state *state) {
    enum { OID, IS_MATERIALIZED, IS_VIEW };
    sl_warehouse *w = self->w;
    const sl_definition view = sl_read_view_definition(state->object, &w->arena);
    sl_result_set result;
    if (!sl_query_format(w, &result, self->err,
                         "SELECT oid, relkind = 'm', relkind IN ('m', 'v') FROM pg_class WHERE oid = to_regclass(%s)",
                         sl_quote_literal(w, state->object->sql_name)))
        return false;
    if (!view.kind || !sl_is_true_cell(result.rows[0][IS_VIEW])) return true;
    const sl_sql_text query = sl_get_view_query(&view);
    const bool is_materialized = view.modifier == PG_QUERY__TOKEN__MATERIALIZED;
    state->oid = sl_format(w, "%s::oid", result.rows[0][OID]);
    state->is_materialized = sl_is_true_cell(result.rows[0][IS_MATERIALIZED]);
    state->has_wildcard = has_wildcard(query);
    const char *name = sl_format(w, "pg_temp.%s", sl_quote_name(w, state->object->name));
    const char *oid = sl_format(w, "%s::regclass", sl_quote_literal(w, name));
    const char *tail = is_materialized
                           ? sl_format(w, "%s AS %s", sl_get_view_columns(&view), sl_get_sql_source(query, 0, SIZE_MAX))
                           : sl_get_sql_source(view.tail, 0, SIZE_MAX);
    enum { EXPECTED, ACTUAL, IS_REPLACEABLE, HAS_SAME_OPTIONS };
    sl_probe_status status = SL_PROBE_OK;
    const char *script = sl_format(
        w, "%sCREATE %sVIEW %s %s; SET LOCAL search_path TO DEFAULT; SELECT %s, %s, starts_with(%s, %s), %s = %s",
        view.path_sql, view.modifier == PG_QUERY__TOKEN__RECURSIVE ? "RECURSIVE " : "", name, tail,
        build_query_text_sql(self, state, oid), build_query_text_sql(self, state, state->oid),
        build_columns_sql(w, oid), build_columns_sql(w, state->oid), build_options_sql(w, oid),
        build_options_sql(w, state->oid));
    if (!sl_run_probe(self, script, &result, &status)) return false;
    if (status == SL_PROBE_DENIED) return true;
    const char **row = status == SL_PROBE_OK && is_materialized == state->is_materialized ? result.rows[0] : nullptr;
    int32_t index = -1;
    if (row && (is_materialized || sl_is_true_cell(row[HAS_SAME_OPTIONS]))) {
        const sl_probe probe = {"CREATE VIEW pg_temp." SL_INTERNAL_PREFIX "probe AS ",
                                "; SELECT rtrim(pg_get_viewdef('pg_temp." SL_INTERNAL_PREFIX "probe'::regclass), ';')",
                                ""};
        if (strcmp(row[EXPECTED], row[ACTUAL]) == 0) return true;
        if (!sl_find_equivalent(self, probe, row[EXPECTED], (sl_names){&row[ACTUAL], 1}, &index)) return false;
    }
    if (index >= 0) return true;
    sl_add_difference(self->migration, SL_DIFFERENCE_DRIFT, "view", state->object->name, "differs from ddl.sql");
    state->action = row && !is_materialized && sl_is_true_cell(row[IS_REPLACEABLE]) ? OBJECT_REPLACE : OBJECT_RECREATE;
    return true;
}

/* Marks the views that depend on an altered column or on an object that is recreated. */
static bool mark_dependent_views(const sl_comparison *self, object_state *states, size_t count) {
    sl_warehouse *w = self->w;
    for (bool has_changes = self->migration->differences.count; has_changes;) {
        sl_names conditions = {}, extended = {};
        has_changes = false;
        sl_names_add(&conditions, "false", &w->arena);
        sl_names_add(&extended, "0", &w->arena);
        for (size_t i = 0; i < self->altered_columns.count; i++)
            sl_names_add(&conditions, self->altered_columns.items[i], &w->arena);
        for (size_t i = 0; i < self->extended_tables.count; i++)
            sl_names_add(&extended, self->extended_tables.items[i], &w->arena);
        for (size_t i = 0; i < count; i++) {
            if (states[i].action == OBJECT_RECREATE) sl_add_sql(w, &conditions, "refobjid = %s", states[i].oid);
            if (states[i].action == OBJECT_REPLACE) sl_names_add(&extended, states[i].oid, &w->arena);
        }
        for (object_state *state = states; state < states + count; state++) {
            const char *match = nullptr;
            if (!state->oid || state->action == OBJECT_RECREATE) continue;
            if (!sl_query_cell(
                    w, &match, self->err,
                    "SELECT 1 FROM pg_depend JOIN pg_rewrite r ON classid = r.tableoid AND objid = r.oid WHERE "
                    "ev_class = %s AND refobjid <> ev_class AND (%s OR refobjid IN (%s))",
                    state->oid, sl_join_sql(w, conditions, " OR "),
                    state->has_wildcard ? sl_join_sql(w, extended, ", ") : "0"))
                return false;
            if (match) state->action = OBJECT_RECREATE;
            has_changes |= match != nullptr;
        }
    }
    return true;
}

/* Adds the statements that give a recreated view its privileges and owner. */
static bool restore_privileges(const sl_comparison *self, const object_state *state) {
    sl_warehouse *w = self->w;
    sl_result_set result;
    if (!sl_query_format(w, &result, self->err,
                         "SELECT format('GRANT %%s%%s ON %%s TO %%s%%s', privilege_type, columns, oid::regclass, CASE "
                         "grantee WHEN 0 THEN "
                         "'PUBLIC' ELSE grantee::regrole::text END, CASE WHEN is_grantable THEN ' WITH GRANT OPTION' "
                         "END) FROM pg_class c, "
                         "LATERAL (SELECT relacl, '' UNION ALL SELECT attacl, format(' (%%I)', attname) FROM "
                         "pg_attribute WHERE attrelid = "
                         "c.oid) v (acl, columns), aclexplode(acl) WHERE oid = %s AND grantee <> relowner UNION ALL "
                         "SELECT format('ALTER "
                         "TABLE %%s OWNER TO %%s', oid::regclass, relowner::regrole) FROM pg_class WHERE oid = %s AND "
                         "pg_get_userbyid(relowner) <> current_user",
                         state->oid, state->oid))
        return false;
    for (size_t i = 0; i < result.row_count; i++)
        sl_add_migration_sql(self->migration, SL_PHASE_VIEWS, result.rows[i][0]);
    return true;
}

static bool add_object_statements(const sl_comparison *self, const object_state *states, size_t count) {
    sl_warehouse *w = self->w;
    for (size_t i = count; i--;)
        if (states[i].action == OBJECT_RECREATE && states[i].object->kind == SL_OBJECT_VIEW)
            sl_add_migration_sql(self->migration, SL_PHASE_DROP_VIEWS,
                                 sl_format(w, "DROP %sVIEW %s", states[i].is_materialized ? "MATERIALIZED " : "",
                                           states[i].object->sql_name));
    for (const object_state *state = states; state < states + count; state++) {
        const sl_object *object = state->object;
        const bool is_view = object->kind == SL_OBJECT_VIEW, is_function = object->kind == SL_OBJECT_FUNCTION;
        /* A changed definition may use an object that the load would otherwise create later. */
        if (state->action == OBJECT_MISSING && !object->after_tables)
            sl_add_migration_sql(self->migration, SL_PHASE_PREREQUISITES, object->sql);
        else if (state->action == OBJECT_MISSING ? is_view || is_function : is_view && state->action)
            sl_add_migration_sql(
                self->migration, SL_PHASE_VIEWS,
                sl_postgres_build_object_sql(w, object, is_function || state->action == OBJECT_REPLACE));
        if (is_view && state->action == OBJECT_RECREATE && !restore_privileges(self, state)) return false;
    }
    return true;
}

bool sl_postgres_compare_objects(sl_comparison *self) {
    const sl_project *project = self->targets->project;
    object_state *states = sl_arena_alloc(&self->w->arena, project->object_count, sizeof *states);
    for (size_t i = 0; i < project->object_count; i++) {
        const sl_object *object = states[i].object = &project->objects[i];
        bool exists = false;
        if (!sl_postgres_object_exists(self->w, object, &exists, self->err)) return false;
        if (!exists) states[i].action = OBJECT_MISSING;
        else if ((object->kind == SL_OBJECT_FUNCTION && !compare_function(self, &states[i])) ||
                 (object->kind == SL_OBJECT_VIEW && !compare_view(self, &states[i])))
            return false;
    }
    return !self->migration->differences.count || (mark_dependent_views(self, states, project->object_count) &&
                                                   add_object_statements(self, states, project->object_count));
}
