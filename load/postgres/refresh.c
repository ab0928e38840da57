/* refresh.c: refreshes the materialized views of ddl.sql. */
#include "load/postgres/postgres.h"

/* Returns the views to refresh, each after those that it reads. A function's tables are unknown, so a view that calls a
 * user's function is refreshed after any change. */
static const char *build_stale_views_query(sl_warehouse *self, sl_names views, sl_names tables) {
    return sl_format(
        self,
        "WITH RECURSIVE source (view, class, id, path) AS (SELECT oid, tableoid, oid, ARRAY[oid] FROM pg_class WHERE "
        "relkind = 'm' AND oid IN (%s) UNION SELECT view, refclassid, refobjid, path || refobjid FROM source JOIN "
        "pg_rewrite r ON ev_class = id AND class = 'pg_class'::regclass JOIN pg_depend ON classid = r.tableoid AND "
        "objid = r.oid WHERE refobjid <> ALL (path)), modified AS (SELECT unnest(ARRAY[%s]::oid[]) AS id) "
        "SELECT view::regclass, pg_has_role(v.relowner, 'USAGE') FROM source JOIN pg_class v ON v.oid = view "
        "LEFT JOIN pg_class s ON s.oid = id AND class = s.tableoid GROUP BY view, v.relowner HAVING bool_or(NOT "
        "s.relispopulated OR coalesce(pg_partition_root(s.oid), s.oid) IN (TABLE modified) OR (class = "
        "'pg_proc'::regclass AND EXISTS (TABLE modified))) ORDER BY max(cardinality(path)), view",
        sl_join_sql(self, views, ", "), sl_join_sql(self, tables, ", "));
}

bool sl_postgres_refresh_views(sl_warehouse *self, const sl_targets *targets, sl_error *err) {
    sl_names views = {}, tables = {};
    for (size_t i = 0; i < targets->project->object_count; i++)
        if (targets->project->objects[i].kind == SL_OBJECT_VIEW)
            sl_add_sql(self, &views, "to_regclass(%s)", sl_quote_literal(self, targets->project->objects[i].sql_name));
    for (size_t i = 0; i < targets->count; i++)
        if (targets->items[i].is_modified || targets->items[i].is_migrated)
            sl_add_sql(self, &tables, "to_regclass(%s)", sl_quote_literal(self, targets->items[i].info.full_name));
    sl_result_set result = {};
    if (views.count && !sl_run_query(self, build_stale_views_query(self, views, tables), &result, err)) return false;
    for (size_t i = 0; i < result.row_count; i++) {
        const char *name = result.rows[i][0];
        if (!sl_is_true_cell(result.rows[i][1]))
            sl_log_message(self->options.resources.console, SL_LOG_WARNING,
                           "materialized view %s is out of date: only its owner may refresh it", name);
        else if (!sl_execute_format(self, err, "REFRESH MATERIALIZED VIEW %s", name)) return false;
    }
    return true;
}
