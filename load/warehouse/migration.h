/* migration.h: the differences between ddl.sql and a warehouse, and the statements that resolve them. */
#pragma once
#include "load/warehouse/warehouse.h"

/* In execution order. */
typedef enum {
    SL_PHASE_LABELS, /* committed separately: PostgreSQL cannot use an enum label in the transaction that adds it */
    SL_PHASE_PREREQUISITES,
    SL_PHASE_DROP_VIEWS,
    SL_PHASE_DROP_CONSTRAINTS,
    SL_PHASE_COLUMNS,
    SL_PHASE_FUNCTIONS,
    SL_PHASE_DEFAULTS,
    SL_PHASE_KEYS, /* this phase and the next run after the rows are loaded */
    SL_PHASE_CONSTRAINTS,
    SL_PHASE_VIEWS,
    SL_PHASE_COUNT
} sl_migration_phase;

typedef enum {
    SL_DIFFERENCE_DRIFT,    /* the rows can be loaded */
    SL_DIFFERENCE_BLOCKING, /* the rows can be loaded only with --migrate */
    SL_DIFFERENCE_MANUAL,   /* --migrate could lose data */
} sl_difference_severity;

struct sl_migration {
    sl_warehouse *warehouse;
    sl_names differences; /* messages */
    sl_difference_severity severity;
    const char *most_severe; /* the first message with `severity` */
    bool lacks_statement;    /* no statement resolves one of the differences */
    sl_names statements[SL_PHASE_COUNT];
    /* Constraints and indexes of this ddl.sql, and of earlier ones. Only those may be dropped. */
    sl_names declared_constraints, previous_constraints;
    /* Digests of ddl.sql and the catalog: now, and when they last agreed. Either may be NULL. */
    const char *catalog_token, *verified_catalog_token;
};

/* `subject` and `name` identify the object, such as "table" and its label. */
void sl_add_difference(sl_migration *self, sl_difference_severity severity, const char *subject, const char *name,
                       const char *description);
/* Ignores a statement that the phase already has. */
void sl_add_migration_sql(sl_migration *self, sl_migration_phase phase, const char *sql);
/* Returns `sql` between the statements that set and reset the search path. */
const char *sl_apply_path_sql(sl_warehouse *w, const char *path_sql, const char *sql);
/* Returns the item for `declared_constraints`. */
const char *sl_make_constraint_id(sl_warehouse *w, const sl_table *table, const char *name);
/* Whether an earlier ddl.sql declared the constraint or index `name`, and this one does not. */
bool sl_is_removed_constraint(const sl_migration *self, const sl_table *table, const char *name);
/* Whether `type` holds every value of the warehouse's type `actual_sql`. */
bool sl_is_widening(const char *actual_sql, const sl_type *type);
/* Executes the phases from `first` to `last`. */
[[nodiscard]] bool sl_execute_migration(const sl_migration *self, sl_migration_phase first, sl_migration_phase last,
                                        sl_error *err);
