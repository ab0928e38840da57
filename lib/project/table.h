/* table.h: one table: its definition from ddl.sql and its rules from config/tables/TABLE.ini. */
#pragma once
#include "project/source.h"

typedef enum {
    SL_DEFAULT_NONE,
    SL_DEFAULT_CONSTANT,  /* a DEFAULT with the same value every time */
    SL_DEFAULT_VOLATILE,  /* a DEFAULT that only the database can evaluate: now(), gen_random_uuid() */
    SL_DEFAULT_SEQUENCE,  /* serial, identity, or DEFAULT nextval() */
    SL_DEFAULT_GENERATED, /* GENERATED ALWAYS AS (...), stored or virtual */
} sl_default_kind;

typedef struct {
    const char *name;
    sl_type type;         /* for a domain, its base type; its checks are added to the table's */
    const char *type_sql; /* as declared; for a serial, its integer type */
    bool not_null;
    sl_default_kind default_kind;
    sl_config_entry default_sql; /* the DEFAULT or GENERATED expression */
    const char *expression_sql;  /* that expression as written; NULL if the column itself declares none */
    const char *definition_sql;  /* for ADD COLUMN; without NOT NULL */
    int64_t line;
} sl_column;

/* Indexes into sl_table.columns. */
typedef sl_indexes sl_column_indexes;

typedef struct {
    const char *name; /* as declared, or as PostgreSQL would choose it */
    sl_column_indexes columns;
    bool primary, nulls_not_distinct;
    const char *sql; /* the statement that adds the constraint to the table */
    int64_t line;
} sl_unique;

typedef struct {
    const char *name;
    sl_column_indexes columns;
    const sl_table *parent;
    sl_column_indexes parent_columns; /* parallel to `columns` */
    bool match_full;
    const char *actions; /* ON DELETE and ON UPDATE clauses, or "" */
    const char *sql;
    int64_t line;
} sl_foreign_key;

typedef struct {
    sl_config_entry *items;
    size_t count;
} sl_config_entries;

/* Expressions are stored as text; transform compiles them. */
typedef struct {
    const char *file; /* config/tables/TABLE.ini, whether or not it exists */
    const sl_source **sources;
    size_t source_count; /* 0 if `from` is set */
    sl_tables from;      /* empty unless [table] from is set */
    sl_config_entry unnest, where, pivot, order, distribute;
    /* Column names in `name`, `latest`, `pivot` and `distribute` are normalized to their form in ddl.sql. `sets` may
     * assign a column more than once. */
    sl_config_entries sets, checks, warnings, aggregates;
    sl_names unpivot;                     /* header patterns; empty if unset */
    sl_names unpivot_into;                /* with `unpivot`: the column of the header, then that of the cell */
    sl_config_entries latest;             /* each `text` names a table column or a scratch column */
    sl_column_indexes key;                /* empty unless [table] key is set */
    sl_config_entry replace_by;           /* its location; `text` is NULL if it is unset */
    sl_column_indexes replace_by_columns; /* empty if it is unset or `none` */
    sl_config_entry history;              /* its location; `text` is NULL if it is unset */
    size_t valid_from_column, valid_to_column;
    bool invalid_is_null, distinct, load;
    bool is_external;      /* `load` is then false, and the only source is the snapshot of the warehouse's table */
    bool keeps_stale_rows; /* delete = no */
} sl_rules;

struct sl_table {
    size_t index;
    const char *schema; /* NULL when ddl.sql names none */
    const char *name;
    const char *label;    /* for file names and reports: the name, schema-qualified if ambiguous */
    const char *sql_name; /* quoted and qualified */
    int64_t line;
    sl_column *columns;
    size_t column_count;
    sl_unique *uniques; /* the primary key first, if there is one; plain unique indexes too */
    size_t unique_count;
    sl_foreign_key *foreign_keys;
    size_t foreign_key_count;
    sl_tables children;       /* the tables that have a foreign key to this one */
    sl_config_entries checks; /* by constraint name */
    bool partitioned;
    sl_names create_sql;   /* statements that create the table with defaults, checks and partitions, but no keys */
    sl_names check_sql;    /* statements that add those checks to an existing table */
    const char *path_sql;  /* sets the search path of its definition, with a semicolon; or "" */
    sl_names post_key_sql; /* statements to run after the keys: other indexes, comments, triggers */
    sl_rules rules;
    size_t correction_count;
    sl_digest corrections_digest; /* covers its lines of corrections.csv, but not their notes */
    sl_digest digest;             /* covers its DDL, rules, sources and the time zone, but not comments */
};

/* Returns the column's index, or an error code of sl_name_find. */
int32_t sl_table_find_column(const sl_table *table, const char *name);
sl_names sl_table_get_column_names(const sl_table *table, sl_arena *arena);
