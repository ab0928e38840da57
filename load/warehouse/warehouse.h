/* warehouse.h: the backend interface for PostgreSQL and SQLite. Planning and most SQL are backend-independent.
 * Call order: open, begin, other operations, commit or rollback, close. After a failure, only rollback, close or a
 * rollback to a savepoint is allowed. */
#pragma once
#include "load/io/row_fingerprint.h"

#define SL_INTERNAL_PREFIX "_sluice_" /* of every name that load itself creates in a warehouse */

typedef struct sl_warehouse sl_warehouse;
typedef struct sl_migration sl_migration;

typedef struct {
    const char *name, *type_sql;
    const char *default_sql;   /* inserted in place of a NULL that the database must fill; or NULL */
    const char *sequence;      /* generates the column's values; or NULL */
    const char *base_type_sql; /* under a domain, which may forbid NULL; NULL for any other type */
    bool not_null, generated;
    bool is_identity_always;                                           /* an UPDATE cannot set it */
    bool has_equal_variants;                                           /* different texts compare equal, as in citext */
    enum { SL_EPOCH_NONE, SL_EPOCH_LOCAL, SL_EPOCH_ZONED } epoch_kind; /* of a date or timestamp */
    bool type_differs;                                                 /* from the type in ddl.sql */
    bool rounds_long_numbers;                                          /* those with more than 15 digits */
    bool needs_explicit_id; /* the database cannot generate the id, so an INSERT must compute it */
} sl_column_info;

typedef struct {
    const char *child, *parent; /* SQL names */
    sl_names child_columns, parent_columns;
    bool has_delete_action; /* ON DELETE CASCADE, SET or RESTRICT */
    bool needs_index;       /* the child has no index on these columns, and this role may create one */
    const char *schema;     /* the child's schema with a trailing dot; or "" */
} sl_foreign_key_info;

/* A table as the warehouse catalog describes it. */
typedef struct {
    bool exists, empty, owned;
    bool allows_bulk_load;       /* no rule or policy prevents copying directly into the table */
    bool denies_delete;          /* this role lacks the DELETE privilege */
    bool has_triggers;           /* user-defined */
    bool has_row_security;       /* policies apply to this role */
    bool has_special_unique;     /* a partial, expression, NULLS NOT DISTINCT or exclusion index */
    bool refuses_duplicate_keys; /* an INSERT fails at once if a join on a unique key would find a row */
    const char *text_format;     /* the settings by which values are printed; NULL if they are stored as sent */
    bool is_rebuildable;         /* SQLite: load created it, so compare_definitions finds all of its statements */
    const char *full_name;       /* independent of the session; the form used in `references` */
    const char *change_token;    /* likely to change when rows are updated or deleted */
    const char *row_id_sql;      /* expression that distinguishes identical rows of `t`; or NULL */
    const char *shard_column;
    bool replicated;
    sl_column_info *columns;
    size_t column_count;
    sl_names *uniques;
    size_t unique_count;
    sl_foreign_key_info *references; /* outgoing and incoming */
    size_t reference_count;
    sl_names alterations; /* required statements that only the backend can determine */
} sl_table_info;

typedef struct {
    const sl_table *table;
    const sl_processed_table *file;
    const char *sql_name;
    sl_row_schema schema; /* of the file */
    sl_table_info info;
    bool created;                                  /* by this load */
    bool is_modified, is_migrated;                 /* its rows may have changed; this load runs a migration */
    bool has_altered_columns;                      /* a migration adds a column or changes a type */
    sl_names deferred_keys, deferred_foreign_keys; /* run after this table's rows; after all tables' rows */
} sl_load_target;

typedef struct {
    const sl_project *project;
    sl_load_target *external_items; /* only `table`, `sql_name` and `info` are meaningful */
    size_t external_count;
    sl_load_target *items; /* parents first */
    size_t count;
    const char *ddl_digest;
    bool is_ddl_changed; /* since the last load */
} sl_targets;

/* In `cells`, a NULL cell has no `data`; the others are NUL-terminated. They are valid only during the call. */
typedef struct {
    bool (*visit_row)(void *context, const sl_text *cells, size_t count, sl_error *err);
    void *context;
    bool is_binary; /* the cells are bytes, not text */
} sl_row_visitor;

/* A bulk copy of rows into a table. */
typedef struct {
    const char *sql_name;
    const sl_load_target *target; /* the destination, or the table to join the rows with */
    bool is_bulk_load;            /* `sql_name` is the target itself, which is empty */
    sl_row_schema schema;
    void *state; /* owned by the backend */
} sl_bulk_copy;

typedef enum {
    SL_JOIN_DEFAULT,
    SL_JOIN_BY_INDEX, /* use an index, never a hash of a whole table */
    SL_JOIN_NO_NESTED_LOOP,
} sl_join_strategy;

typedef struct {
    const char *blob_type, *blob_storage; /* blob_storage: an ALTER COLUMN clause; or NULL */
    const char *overriding_clause;        /* lets an INSERT set an identity column */
    const char *no_undo_clause;           /* follows UPDATE if a failure rolls back the whole transaction */
    const char *citext_function;          /* maps equal citext values to one text; NULL if `=` needs none */
    bool excludes_writers;                /* from begin to commit */
    bool can_alter_tables;                /* beyond ADD COLUMN */
    const char *rebuild_hint;             /* for a schema difference that no statement can fix */
    bool has_writable_cte;                /* one statement can both delete and insert rows */

    bool (*begin)(sl_warehouse *self, sl_error *err); /* waits for any concurrent load */
    bool (*commit)(sl_warehouse *self, sl_error *err);
    void (*rollback)(sl_warehouse *self);
    void (*close)(sl_warehouse *self);

    /* Binds `blob` (may be NULL) to $1. Stores the number of affected rows in *affected_count (may be NULL). */
    bool (*execute)(sl_warehouse *self, const char *sql, const sl_text *blob, uint64_t *affected_count, sl_error *err);
    bool (*select)(sl_warehouse *self, const char *sql, const sl_row_visitor *visitor, sl_error *err);

    bool (*copy_open)(sl_warehouse *self, sl_bulk_copy *copy, sl_error *err);
    bool (*copy_encode)(const sl_bulk_copy *copy, sl_chunk_state *chunk); /* see `process_batch` */
    bool (*copy_send)(sl_warehouse *self, sl_bulk_copy *copy, sl_chunk_state *chunk, sl_error *err);
    /* If `complete` is false, aborts the copy and leaves *err unchanged. */
    bool (*copy_close)(sl_warehouse *self, sl_bulk_copy *copy, bool complete, sl_error *err);

    /* Visits each of `values` as build_text_sql reads it from `column`. NULL if no table has a `text_format`. */
    bool (*normalize_values)(sl_warehouse *self, const sl_column *column, const sl_text *values, size_t count,
                             const sl_row_visitor *visitor, sl_error *err);

    /* Sets target->sql_name and target->info, except for `empty`. */
    bool (*describe_table)(sl_warehouse *self, sl_load_target *target, sl_error *err);
    bool (*get_change_token)(sl_warehouse *self, sl_load_target *target, sl_error *err); /* after writes */
    /* Adds the differences that sl_compare_tables does not find. Changes nothing. */
    bool (*compare_definitions)(sl_warehouse *self, const sl_targets *targets, sl_migration *migration, sl_error *err);
    bool (*execute_migration_sql)(sl_warehouse *self, const char *sql, bool after_rows, sl_error *err);
    /* Fails if the backend cannot implement ddl.sql. Changes nothing. May be NULL. */
    bool (*validate_targets)(sl_warehouse *self, const sl_targets *targets, sl_error *err);
    /* Creates the missing tables and their dependencies. Unless `diagnostic_mode` is set, may defer constraints,
     * including those of an existing empty table. */
    bool (*create_tables)(sl_warehouse *self, const sl_targets *targets, sl_error *err);
    /* Creates the objects that depend on the tables, such as views. May be NULL. */
    bool (*finish_tables)(sl_warehouse *self, const sl_targets *targets, sl_error *err);
    /* Creates the table of `copy` from `definition`, so that it can be joined with the distributed or replicated
     * copy->target. NULL if the backend has no such tables. */
    bool (*create_distributed_table)(sl_warehouse *self, const sl_bulk_copy *copy, const char *definition,
                                     sl_error *err);
    /* Sets *prefix to the qualifier of the table `name`, or of a table to be created if *exists is false. Sets it to
     * NULL if this role can neither use nor create the table. */
    bool (*find_internal_table)(sl_warehouse *self, const char *name, const sl_targets *targets, const char **prefix,
                                bool *exists, sl_error *err);

    /* The next three may be NULL. The join strategy is needed because temporary tables have no planner statistics. */
    bool (*set_join_strategy)(sl_warehouse *self, sl_join_strategy strategy, sl_error *err);
    bool (*advance_sequences)(sl_warehouse *self, const sl_load_target *target, const char *source_table,
                              sl_error *err);
    bool (*lock_table)(sl_warehouse *self, const sl_load_target *target, sl_error *err);
    /* Turns foreign keys off and on. NULL unless the backend limits the depth of their actions. */
    void (*enforce_foreign_keys)(sl_warehouse *self, bool enabled);

    const char *(*get_type_name)(const sl_type *type, sl_arena *arena); /* NULL to use a column's `type_sql` */
    /* Returns a column definition for ALTER TABLE ... ADD COLUMN. */
    const char *(*build_column_sql)(sl_warehouse *self, const sl_column *column);
    /* Wraps `expression` so that its text matches the processed file. */
    const char *(*build_text_sql)(sl_warehouse *self, const char *expression, const sl_type *type);
    /* Returns the text of a JSON array, without spaces, of the texts of `expressions`. */
    const char *(*build_json_array_sql)(sl_warehouse *self, sl_names expressions);
    /* Returns string `index` of the JSON array in the text `array_sql`, as a value of `column`, whose type is `type`.
     */
    const char *(*build_element_sql)(sl_warehouse *self, const char *array_sql, size_t index, const sl_type *type,
                                     const sl_column_info *column);
    /* Wraps `expression` so that only identical values compare equal. */
    const char *(*build_exact_sql)(sl_warehouse *self, const char *expression, const sl_type *type);
    /* Wraps `expression` so that it sorts in transform's order. */
    const char *(*build_order_sql)(sl_warehouse *self, const char *expression, const sl_type *type);
    /* Returns a join condition of `t` and `s` on the quoted `column`, in which NULL equals NULL. */
    const char *(*build_equal_sql)(sl_warehouse *self, const char *column);
    /* Returns an expression for an unused value, distinct for each `number`; NULL if `type` has none. `max_value` is an
     * expression for the column's maximum. */
    const char *(*build_placeholder_sql)(sl_warehouse *self, const sl_type *type, const char *max_value,
                                         const char *number);
} sl_warehouse_ops;

typedef struct {
    bool read_only;
    uint32_t lock_seconds; /* 0 for the warehouse's setting, or else SL_DEFAULT_LOCK_SECONDS */
    sl_resources resources;
} sl_warehouse_options;

enum { SL_DEFAULT_LOCK_SECONDS = 15, SL_LOAD_LOCK_TIMEOUT_FACTOR = 40 }; /* factor: timeout for a concurrent load */

typedef enum {
    SL_ROW_ERROR_NONE,
    SL_ROW_ERROR_IDENTIFIED,  /* the error message identifies the row */
    SL_ROW_ERROR_UNIDENTIFIED /* the error message does not identify the row */
} sl_row_error_kind;

struct sl_warehouse {
    const sl_warehouse_ops *ops;
    sl_warehouse_options options;
    sl_arena arena;                             /* for names and statements; freed on close */
    const char *display_name;                   /* for messages; never contains a password */
    const char *current_table;                  /* for messages; or NULL */
    sl_row_error_kind row_error;                /* whether a row caused the last failure */
    bool is_unique_violation, is_access_denied; /* the last failure */
    bool is_transient_failure;                  /* the last failure was a deadlock or a serialization failure */
    bool diagnostic_mode;                       /* check constraints per row, so that a failing row can be identified */
};

/* Both return NULL and set *err on failure. */
sl_warehouse *sl_postgres_open(const char *url, const sl_warehouse_options *options, sl_error *err);
sl_warehouse *sl_sqlite_open(const char *path, const sl_warehouse_options *options, sl_error *err);

#define sl_format(warehouse, ...) sl_arena_printf(&(warehouse)->arena, __VA_ARGS__)
/* Variants of sl_names_add, sl_execute, sl_run_query and sl_query_text that take a format and its arguments. */
#define sl_add_sql(warehouse, list, ...) sl_names_add(list, sl_format(warehouse, __VA_ARGS__), &(warehouse)->arena)
#define sl_execute_format(warehouse, err, ...) sl_execute(warehouse, sl_format(warehouse, __VA_ARGS__), err)
#define sl_query_format(warehouse, out, err, ...) sl_run_query(warehouse, sl_format(warehouse, __VA_ARGS__), out, err)
#define sl_query_cell(warehouse, out, err, ...) sl_query_text(warehouse, sl_format(warehouse, __VA_ARGS__), out, err)
#define sl_join_sql(warehouse, list, separator) sl_names_join(list, separator, &(warehouse)->arena)

static inline const char *sl_quote_name(sl_warehouse *self, const char *name) {
    return sl_sql_quote_identifier(name, &self->arena);
}

static inline const char *sl_quote_literal(sl_warehouse *self, const char *text) {
    return sl_sql_quote_literal(text, &self->arena);
}

static inline bool sl_execute(sl_warehouse *self, const char *sql, sl_error *err) {
    return self->ops->execute(self, sql, nullptr, nullptr, err);
}

static inline bool sl_set_join_strategy(sl_warehouse *self, sl_join_strategy strategy, sl_error *err) {
    return !self->ops->set_join_strategy || self->ops->set_join_strategy(self, strategy, err);
}

/* Enclose statements in a savepoint. Unless `applied`, the second rolls them back and clears a row error in *err; only
 * other errors return false. */
[[nodiscard]] bool sl_begin_attempt(sl_warehouse *self, sl_error *err);
[[nodiscard]] bool sl_end_attempt(sl_warehouse *self, bool applied, sl_error *err);
/* Executes `sql` as such an attempt, and sets *applied. */
[[nodiscard]] bool sl_try_execute(sl_warehouse *self, const char *sql, uint64_t *affected_count, bool *applied,
                                  sl_error *err);
/* Executes each of `statements`, then empties the list. */
[[nodiscard]] bool sl_execute_all(sl_warehouse *self, sl_names *statements, sl_error *err);

/* A small query result, allocated in the warehouse's arena. An SQL NULL is a null pointer. */
typedef struct {
    const char ***rows;
    size_t row_count;
} sl_result_set;

static inline bool sl_is_true_cell(const char *cell) { return cell && (*cell == 't' || *cell == '1'); }

[[nodiscard]] bool sl_run_query(sl_warehouse *self, const char *sql, sl_result_set *out, sl_error *err);
/* Sets *out to the first cell, or to NULL if there is no row. */
[[nodiscard]] bool sl_query_text(sl_warehouse *self, const char *sql, const char **out, sl_error *err);
/* Appends the result rows of `sql` to *out, in the internal CSV dialect. */
[[nodiscard]] bool sl_query_to_spool(sl_warehouse *self, const char *sql, sl_spool *out, sl_error *err);

/* Appends `value` and `terminator` to a CSV record. */
void sl_append_integer_cell(sl_buffer *record, int64_t value, char terminator);
/* Likewise for a cell of sl_row_visitor. An empty string is quoted, and NULL is not. */
void sl_append_result_cell(sl_buffer *record, sl_text cell, char terminator);

/* Copies `rows` into a table. If `hash_spec` is not NULL, appends their fingerprints to *fingerprints. */
[[nodiscard]] bool sl_copy_rows(sl_warehouse *self, sl_bulk_copy *copy, const sl_row_input *rows,
                                const sl_hash_spec *hash_spec, sl_spool *fingerprints, sl_error *err);
/* Creates the table `name`, which can be joined with `join_target`, and copies `rows` into it. The caller drops it. */
[[nodiscard]] bool sl_copy_to_temp_table(sl_warehouse *self, const char *name, const sl_load_target *join_target,
                                         const sl_row_input *rows, sl_error *err);

/* Call after `rows`, which start with the columns of `target`, could not be sent. In diagnostic mode, rolls back to
 * `savepoint` and names the refused value's row and column in *err. Always returns false. */
bool sl_fail_at_refused_cell(sl_warehouse *self, const sl_load_target *target, const sl_row_input *rows,
                             const char *savepoint, sl_error *err);

/* Sets *err from the database's `message` and `detail` (may be NULL). Always returns false. */
bool sl_warehouse_fail(sl_warehouse *self, sl_row_error_kind row_error, const char *message, const char *detail,
                       sl_error *err);
/* Adds unique and foreign keys to *info. Both queries return one row per key column: whether it is the first, and its
 * name. `references_sql` continues with the parent's column and the other members of sl_foreign_key_info. */
[[nodiscard]] bool sl_describe_keys(sl_warehouse *self, sl_table_info *info, const char *uniques_sql,
                                    const char *references_sql, sl_error *err);
bool sl_fail_not_a_table(const sl_load_target *target, sl_error *err);

const sl_column_info *sl_find_column_info(const sl_table_info *info, const char *name); /* or NULL */
int32_t sl_schema_find_column(sl_row_schema schema, const char *name);                  /* or -1 */
sl_names sl_schema_get_names(sl_row_schema schema, sl_arena *arena);
sl_names sl_select_names(const sl_column *columns, sl_column_indexes indexes, sl_arena *arena);
bool sl_is_same_name_set(sl_names a, sl_names b);
bool sl_has_unique_key(const sl_table_info *info, sl_names columns);
/* Returns the quoted `columns`, comma-separated, each preceded by `prefix`. */
const char *sl_format_column_list(sl_warehouse *self, const char *prefix, sl_names columns);
/* Returns `a."x" = b."y" AND ...`. */
const char *sl_build_join_condition(sl_warehouse *self, const char *a, sl_names a_columns, const char *b,
                                    sl_names b_columns);
void sl_schema_add_column(sl_row_schema *schema, const char *name, sl_type type, sl_arena *arena);
bool sl_has_id_lookup(const sl_load_target *child, const sl_table *parent);
bool sl_depends_on(const sl_load_target *child, const sl_table *parent);          /* by a foreign key or an id lookup */
sl_load_target *sl_find_target(const sl_targets *targets, const sl_table *table); /* NULL if it is not loaded */
/* Like sl_find_target for key->parent, but also finds an external table. */
const sl_load_target *sl_find_parent(const sl_targets *targets, const sl_foreign_key *key);
/* SQLite ignores the case of ASCII letters only, so it would refuse valid rows for such a key, and does not get it. */
bool sl_refers_to_citext(const sl_foreign_key *key);
