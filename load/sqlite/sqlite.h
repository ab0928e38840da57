/* sqlite.h: internal interface of the SQLite backend. The functions implement sl_warehouse_ops. */
#pragma once
#include <sqlite3.h>

#include "hash/hash_map.h"
#include "load/warehouse/warehouse.h"

typedef struct {
    const char *kind;    /* "table", "view", "virtual" or "shadow"; NULL if there is no such table */
    const char *sql;     /* its CREATE TABLE */
    sl_names dependents; /* the statements of its indexes and triggers */
    sl_names children;   /* the other tables that refer to it */
    bool has_rowid, has_triggers;
} sl_catalog_entry;

typedef struct {
    const char *version; /* the schema_version that was read; or NULL */
    sl_map indexes;      /* into `entries`, by normalized table name */
    sl_catalog_entry *entries;
    size_t count;
} sl_sqlite_catalog;

typedef struct {
    sl_warehouse base;
    sqlite3 *db;
    const char *path;
    bool is_new;        /* the database was empty when the transaction began */
    bool is_unmodified; /* no external write since this project's last load */
    bool committed;
    sl_sqlite_catalog catalog;
    sl_type *types; /* referenced by index in calls to the SQL functions */
    size_t type_count;
    sl_arena value_arena; /* reset for each call of an SQL function */
} sl_sqlite;

static inline sl_sqlite *sl_as_sqlite(sl_warehouse *self) { return (sl_sqlite *)self; }

/* connection.c: sets *err from the last SQLite call. Always returns false. */
bool sl_sqlite_fail(sl_warehouse *self, sl_error *err);

/* values.c */

typedef struct {
    union {
        int64_t integer;
        double real;
        const char *text;
    };
    uint32_t len;
    uint32_t storage_class; /* SQLITE_NULL, SQLITE_INTEGER, SQLITE_FLOAT or SQLITE_TEXT */
} sl_sqlite_value;

enum { SL_SQLITE_DIGITS = 15 }; /* significant digits that a REAL preserves */

/* Converts a column of processed `cells` to SQLite values at out[0], out[stride] and so on. May overwrite `cells`.
 * Returns false if a cell is not a valid `type` value. */
bool sl_sqlite_encode_column(const sl_type *type, sl_vector cells, size_t row_count, sl_arena *arena,
                             sl_sqlite_value *out, size_t stride);
/* Returns the declared type for a new column; empty for a numeric type that SQLite would round. */
const char *sl_sqlite_get_type_name(const sl_type *type, sl_arena *arena);
bool sl_sqlite_add_functions(sl_sqlite *self);
const char *sl_sqlite_build_json_array_sql(sl_warehouse *self, sl_names expressions);
const char *sl_sqlite_build_element_sql(sl_warehouse *self, const char *array_sql, size_t index, const sl_type *type,
                                        const sl_column_info *column);
const char *sl_sqlite_build_text_sql(sl_warehouse *self, const char *expression, const sl_type *type);
const char *sl_sqlite_build_order_sql(sl_warehouse *self, const char *expression, const sl_type *type);

/* insert.c */
[[nodiscard]] bool sl_sqlite_copy_open(sl_warehouse *self, sl_bulk_copy *copy, sl_error *err);
bool sl_sqlite_copy_encode(const sl_bulk_copy *copy, sl_chunk_state *chunk);
[[nodiscard]] bool sl_sqlite_copy_send(sl_warehouse *self, sl_bulk_copy *copy, sl_chunk_state *chunk, sl_error *err);
[[nodiscard]] bool sl_sqlite_copy_close(sl_warehouse *self, sl_bulk_copy *copy, bool complete, sl_error *err);

/* foreign_key_check.c: checks the foreign keys of a bulk load on the worker threads, in parallel with the writer. */
typedef struct sl_fk_checker sl_fk_checker;
sl_fk_checker *sl_fk_checker_create(sl_warehouse *self, const sl_bulk_copy *copy, sl_error *err); /* NULL on failure */
void sl_fk_checker_check_rows(sl_fk_checker *fk_checker, const sl_sqlite_value *cells,
                              size_t row_count); /* thread-safe */
/* Call after the last insert. Runs SQLite's foreign key check on the table if any row could not be verified. */
[[nodiscard]] bool sl_fk_checker_finish(sl_warehouse *self, const sl_fk_checker *fk_checker, sl_error *err);
void sl_fk_checker_free(sl_fk_checker *fk_checker); /* accepts NULL */

/* catalog.c */
[[nodiscard]] bool sl_sqlite_find_catalog_entry(sl_warehouse *self, const char *table, sl_catalog_entry *out,
                                                sl_error *err);
/* Call after a rollback of the transaction, since another schema may then get the same version. */
void sl_sqlite_clear_catalog(sl_warehouse *self);
const char *sl_sqlite_normalize_table_name(sl_warehouse *self, const char *table); /* quoted, in lower case */

/* introspect.c */
[[nodiscard]] bool sl_sqlite_describe_table(sl_warehouse *self, sl_load_target *target, sl_error *err);

/* compare.c */
[[nodiscard]] bool sl_sqlite_compare_definitions(sl_warehouse *self, const sl_targets *targets, sl_migration *migration,
                                                 sl_error *err);
[[nodiscard]] bool sl_sqlite_execute_migration_sql(sl_warehouse *self, const char *sql, bool after_rows, sl_error *err);

/* view_translation.c */

typedef struct {
    const char *name;
    const char *definition; /* follows the name in CREATE VIEW */
    const char *problem;    /* why its result would differ; or NULL */
} sl_sqlite_view;

typedef struct {
    sl_sqlite_view *items;
    size_t count;
} sl_sqlite_views;

sl_sqlite_views sl_sqlite_translate_views(const sl_project *project, sl_arena *arena);

/* views.c */
[[nodiscard]] bool sl_sqlite_compare_views(sl_warehouse *self, const sl_targets *targets, sl_migration *migration,
                                           sl_error *err);
[[nodiscard]] bool sl_sqlite_create_views(sl_warehouse *self, const sl_targets *targets, sl_error *err);

/* create.c */
[[nodiscard]] bool sl_sqlite_create_tables(sl_warehouse *self, const sl_targets *targets, sl_error *err);
const char *sl_sqlite_build_column_definition(sl_warehouse *self, const sl_table *table, size_t index, const char *type,
                                              bool with_not_null);
sl_names sl_sqlite_build_constraints(sl_warehouse *self, const sl_targets *targets, const sl_table *table);
/* `has_key` is whether `items` has a PRIMARY KEY constraint. */
const char *sl_sqlite_build_create_table(sl_warehouse *self, const char *sql_name, sl_names items, bool has_key);
const char *sl_sqlite_build_column_sql(sl_warehouse *self, const sl_column *column);
/* Returns whether the column is, or will be, the table's rowid. */
bool sl_sqlite_is_rowid(const sl_table *table, size_t column_index);

/* default_expressions.c: translates a column's DEFAULT or GENERATED expression. Returns NULL unless SQLite would
 * compute the same value. */
const char *sl_sqlite_translate_default(const sl_column *column, bool has_history, sl_arena *arena);

void sl_sqlite_enforce_foreign_keys(sl_warehouse *self, bool enabled);
