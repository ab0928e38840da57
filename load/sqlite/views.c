/* views.c: creates and compares the views of ddl.sql. A materialized view becomes a plain one. */
#include "load/sqlite/sqlite.h"
#include "load/warehouse/migration.h"
#include "load/warehouse/sql_text.h"

#define MARKER "/* from ddl.sql */" /* distinguishes a view that load created */

static bool get_stored_sql(sl_warehouse *self, const char *name, const char **sql, sl_error *err) {
    return sl_query_cell(self, sql, err,
                         "SELECT sql FROM sqlite_schema WHERE name = %s COLLATE NOCASE AND type <> 'trigger'",
                         sl_quote_literal(self, name));
}

static const char *build_create_view(sl_warehouse *self, const sl_sqlite_view *view) {
    return sl_format(self, "CREATE VIEW %s " MARKER " %s", sl_quote_name(self, view->name), view->definition);
}

static const char *build_drop_view(sl_warehouse *self, const sl_sqlite_view *view) {
    return sl_format(self, "DROP VIEW %s", sl_quote_name(self, view->name));
}

/* Returns SQLite's message if it cannot compile `sql`, or else NULL. */
static const char *find_compile_error(sl_warehouse *self, const char *sql) {
    sqlite3 *db = sl_as_sqlite(self)->db;
    sqlite3_stmt *statement = nullptr;
    int dqs_enabled = 0; /* if so, an unknown quoted column would be read as a string */
    sqlite3_db_config(db, SQLITE_DBCONFIG_DQS_DML, -1, &dqs_enabled);
    sqlite3_db_config(db, SQLITE_DBCONFIG_DQS_DML, 0, nullptr);
    const char *message = sqlite3_prepare_v2(db, sql, -1, &statement, nullptr) == SQLITE_OK
                              ? nullptr
                              : sl_format(self, "%s", sqlite3_errmsg(db));
    sqlite3_finalize(statement);
    sqlite3_db_config(db, SQLITE_DBCONFIG_DQS_DML, dqs_enabled, nullptr);
    return message;
}

static const char *find_syntax_error(sl_warehouse *self, const sl_sqlite_view *view) {
    return view->problem ? view->problem
                         : find_compile_error(
                               self, sl_format(self, "CREATE VIEW " SL_INTERNAL_PREFIX "probe %s", view->definition));
}

bool sl_sqlite_compare_views(sl_warehouse *self, const sl_targets *targets, sl_migration *migration, sl_error *err) {
    const sl_sqlite_views views = sl_sqlite_translate_views(targets->project, &self->arena);
    for (const sl_sqlite_view *view = views.items; view < views.items + views.count; view++) {
        const char *stored = nullptr;
        if (!get_stored_sql(self, view->name, &stored, err)) return false;
        if (!stored || !strstr(stored, MARKER)) continue; /* another is the user's own translation */
        const char *expected = find_syntax_error(self, view) ? nullptr : build_create_view(self, view);
        if (expected && strcmp(sl_normalize_sql(sl_scan_sql(stored, &self->arena)),
                               sl_normalize_sql(sl_scan_sql(expected, &self->arena))) == 0)
            continue;
        sl_add_difference(migration, SL_DIFFERENCE_DRIFT, "view", view->name, "differs from ddl.sql");
        sl_add_migration_sql(migration, SL_PHASE_VIEWS, build_drop_view(self, view));
        if (expected) sl_add_migration_sql(migration, SL_PHASE_VIEWS, expected);
    }
    return true;
}

bool sl_sqlite_create_views(sl_warehouse *self, const sl_targets *targets, sl_error *err) {
    const sl_sqlite_views views = sl_sqlite_translate_views(targets->project, &self->arena);
    bool should_warn = targets->is_ddl_changed;
    for (size_t i = 0; i < targets->count; i++)
        should_warn |= targets->items[i].created || targets->items[i].is_migrated;
    for (const sl_sqlite_view *view = views.items; view < views.items + views.count; view++) {
        const char *stored = nullptr;
        if (!get_stored_sql(self, view->name, &stored, err)) return false;
        if (stored && !strstr(stored, MARKER)) continue;
        const char *problem = stored ? nullptr : find_syntax_error(self, view);
        if (!problem) {
            /* SQLite resolves a view's names only when it is queried. */
            if (!sl_execute_format(self, err, "SAVEPOINT new_view; %s", stored ? "" : build_create_view(self, view)))
                return false;
            problem = find_compile_error(self, sl_format(self, "SELECT * FROM %s", sl_quote_name(self, view->name)));
            if (!sl_execute(self, problem ? "ROLLBACK TO new_view; RELEASE new_view" : "RELEASE new_view", err))
                return false;
        }
        if (problem && should_warn)
            sl_log_message(self->options.resources.console, SL_LOG_WARNING,
                           "view \"%s\" is not available in SQLite: %s", view->name, problem);
    }
    return true;
}
