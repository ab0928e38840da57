#include "load/postgres/probe.h"

#include "base/memory.h"

bool sl_run_probe(const sl_comparison *self, const char *script, sl_result_set *out, sl_probe_status *status) {
    *status = SL_PROBE_OK;
    if (!sl_execute(self->w, "SAVEPOINT probe", self->err)) return false;
    /* Citus would forward a script that contains a SET, and a worker with temporary objects cannot commit. */
    if (sl_as_postgres(self->w)->has_citus &&
        !sl_execute(self->w, "SET LOCAL citus.propagate_set_commands = none", self->err))
        return false;
    if (!sl_run_query(self->w, script, out, self->err)) {
        const char *sqlstate = sl_as_postgres(self->w)->sqlstate;
        const char class[] = {' ', sqlstate[0], sqlstate[1], ' ', '\0'};
        /* 55P04: an uncommitted enum label. P0: an event trigger. */
        if (!strstr(" 0A 22 3F 42 P0 ", class) && strcmp(sqlstate, "55P04") != 0) return false;
        *status = strcmp(sqlstate, "42501") == 0 || *sqlstate == 'P' ? SL_PROBE_DENIED : SL_PROBE_INVALID;
        *out = (sl_result_set){};
        *self->err = (sl_error){};
        self->w->row_error = SL_ROW_ERROR_NONE;
    }
    return sl_execute(self->w, "ROLLBACK TO probe; RELEASE probe", self->err);
}

static bool reprint_definition(const sl_comparison *self, sl_probe probe, const char *path_sql, const char **definition,
                               sl_probe_status *status) {
    sl_result_set result;
    if (!sl_run_probe(self, sl_format(self->w, "%s%s%s%s", path_sql, probe.prefix, *definition, probe.suffix), &result,
                      status))
        return false;
    if (*status == SL_PROBE_OK) *definition = result.row_count ? result.rows[0][0] : "NULL";
    return true;
}

bool sl_find_equivalent(const sl_comparison *self, sl_probe probe, const char *expected, sl_names actual,
                        int32_t *index) {
    sl_probe_status status = SL_PROBE_OK;
    *index = -1;
    if (!actual.count) return true;
    if (!reprint_definition(self, probe, probe.path_sql, &expected, &status)) return false;
    if (status == SL_PROBE_DENIED) *index = 0;
    if (status != SL_PROBE_OK) return true;
    for (size_t i = 0; *index < 0 && i < actual.count; i++)
        if (strcmp(actual.items[i], expected) == 0) *index = (int32_t)i;
    /* Parsing a printed definition can change its casts and parentheses, as in a restored dump. */
    if (*index < 0 && !reprint_definition(self, probe, "", &expected, &status)) return false;
    for (size_t i = 0; *index < 0 && i < actual.count; i++) {
        const char *reprinted = actual.items[i];
        if (!reprint_definition(self, probe, "", &reprinted, &status)) return false;
        if (strcmp(reprinted, expected) == 0) *index = (int32_t)i;
    }
    return true;
}

/* Any DDL writes a new version of a catalog row, which has a new xmin. User objects have OIDs from 16384. */
static const char catalog_token_sql[] =
    "SELECT md5(concat_ws(':', version(), current_user, current_setting('search_path'), count(*), "
    "sum(hashtextextended(entry, 0)))) FROM ("
    "SELECT concat(oid, ':', xmin) FROM pg_constraint WHERE oid >= 16384 UNION ALL "
    "SELECT concat(oid, ':', xmin) FROM pg_attrdef WHERE oid >= 16384 UNION ALL "
    "SELECT concat(oid, ':', xmin) FROM pg_rewrite WHERE oid >= 16384 UNION ALL "
    "SELECT concat(oid, ':', xmin) FROM pg_proc WHERE oid >= 16384 UNION ALL "
    "SELECT concat_ws(':', c.oid, relname, relnamespace, reloptions, attnum, a.xmin) FROM pg_class c JOIN "
    "pg_attribute a ON attrelid = c.oid WHERE c.oid >= 16384 AND attnum > 0 AND relpersistence <> 't' AND "
    "relkind IN ('r', 'p', 'v', 'm', 'i', 'I')) v (entry)";

bool sl_postgres_compare_definitions(sl_warehouse *self, const sl_targets *targets, sl_migration *migration,
                                     sl_error *err) {
    if (self->options.read_only) return true; /* such a transaction cannot create temporary objects */
    if (!sl_query_text(self, catalog_token_sql, &migration->catalog_token, err)) return false;
    if (!migration->differences.count && migration->verified_catalog_token &&
        strcmp(migration->catalog_token, migration->verified_catalog_token) == 0)
        return true;
    sl_comparison comparison = {.w = self, .targets = targets, .migration = migration, .err = err};
    for (size_t i = 0; i < targets->count; i++)
        if (targets->items[i].info.exists && !sl_postgres_compare_table(&comparison, &targets->items[i])) return false;
    return sl_postgres_compare_objects(&comparison);
}

bool sl_postgres_execute_migration_sql(sl_warehouse *self, const char *sql, bool after_rows, sl_error *err) {
    /* ALTER TABLE fails while the table has deferred constraint checks. */
    return (!after_rows || sl_execute(self, "SET CONSTRAINTS ALL IMMEDIATE", err)) && sl_execute(self, sql, err);
}
