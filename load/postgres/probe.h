/* probe.h: compares definitions in the form that the server prints. Each is created as a temporary object under a
 * savepoint, so no privilege other than TEMPORARY is needed and nothing remains. */
#pragma once
#include "load/postgres/postgres.h"
#include "load/warehouse/migration.h"
#include "load/warehouse/sql_text.h"

typedef struct {
    sl_warehouse *w;
    const sl_targets *targets;
    sl_migration *migration;
    sl_names altered_columns; /* conditions on pg_depend for the columns whose views must be recreated */
    sl_names extended_tables; /* regclass expressions of the tables that gain a column */
    sl_error *err;
} sl_comparison;

typedef enum { SL_PROBE_OK, SL_PROBE_INVALID, SL_PROBE_DENIED } sl_probe_status;

/* Runs `script`, stores its rows in *out and rolls it back. */
[[nodiscard]] bool sl_run_probe(const sl_comparison *self, const char *script, sl_result_set *out,
                                sl_probe_status *status);

/* `prefix`, a definition and `suffix` form a script that returns that definition as the server prints it. */
typedef struct {
    const char *prefix, *suffix;
    const char *path_sql; /* as in sl_definition */
} sl_probe;

/* Sets *index to the first of the printed definitions `actual` that is equivalent to `expected`; -1 if there is none.
 * If this role cannot compare them, sets it to 0. */
[[nodiscard]] bool sl_find_equivalent(const sl_comparison *self, sl_probe probe, const char *expected, sl_names actual,
                                      int32_t *index);

/* compare_tables.c */
[[nodiscard]] bool sl_postgres_compare_table(sl_comparison *self, const sl_load_target *target);
/* compare_objects.c: call after the tables are compared. */
[[nodiscard]] bool sl_postgres_compare_objects(sl_comparison *self);
/* create.c */
[[nodiscard]] bool sl_postgres_object_exists(sl_warehouse *self, const sl_object *object, bool *exists, sl_error *err);
/* Returns the statements of `object`. A materialized view is left unpopulated. If `replace` is set, they replace an
 * existing function or plain view, and omit its other statements. */
const char *sl_postgres_build_object_sql(sl_warehouse *self, const sl_object *object, bool replace);
