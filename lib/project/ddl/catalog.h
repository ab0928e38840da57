/* catalog.h: the definitions from the ddl.sql statements applied so far. Internal to lib/project/ddl. Constraints refer
 * to columns and parent tables by name, and columns to types, so that later statements can change them;
 * sl_ddl_resolve_catalog resolves the names. Trees and strings live as long as the project. */
#pragma once
#include "project/project.h"

typedef struct {
    const char *schema; /* NULL when none is named */
    const char *name;
} sl_ddl_name;

/* A type as a column or a domain declares it. */
typedef struct {
    const PgQuery__TypeName *tree;
    const char *sql;
    sl_names path; /* the search path at the declaration */
    int64_t line;
} sl_ddl_type;

typedef struct {
    sl_default_kind kind;
    const sl_node *tree; /* NULL for serial and identity */
    const char *sql;     /* the expression, or an identity's whole clause; NULL for serial */
    bool is_virtual;     /* for a generated column */
    int64_t line;
} sl_ddl_default;

typedef struct {
    const char *name;
    sl_ddl_type type;
    const char *collation; /* NULL, or quoted */
    bool not_null;
    const char *not_null_name; /* the declared name of the NOT NULL constraint, or NULL */
    sl_ddl_default default_spec;
    int64_t line;
} sl_ddl_column;

typedef enum {
    SL_DDL_PRIMARY,
    SL_DDL_UNIQUE,
    SL_DDL_FOREIGN,
    SL_DDL_CHECK,
    SL_DDL_UNCHECKED, /* enforced only by PostgreSQL: EXCLUDE, a partial or expression unique index */
    SL_DDL_INDEX,
} sl_ddl_kind;

/* A constraint or an index. */
typedef struct {
    sl_ddl_kind kind;
    const char *name;
    sl_names columns; /* every column that it uses; in key order for a key */
    const char *sql;  /* a check's condition, an EXCLUDE clause, or an index's statement */
    bool is_index, nulls_not_distinct;
    sl_names included;
    bool deferrable, deferred;
    bool not_enforced;
    bool is_temporal; /* the last column is WITHOUT OVERLAPS or a PERIOD, so it is not compared by equality */
    const PgQuery__Constraint *tree; /* for a foreign key */
    sl_names path;
    int64_t line;
} sl_ddl_constraint;

typedef struct {
    sl_ddl_constraint *items;
    size_t count;
} sl_ddl_constraints;

typedef struct sl_ddl_table sl_ddl_table;
struct sl_ddl_table {
    sl_ddl_name name;
    sl_names path;
    int64_t line;
    bool dropped; /* a later CREATE may replace it; until then it stays defined */
    bool unlogged, partitioned;
    bool has_partitions; /* stays set if they are dropped */
    sl_ddl_column *columns;
    size_t column_count;
    sl_ddl_constraints constraints;
    const char *options;        /* the clauses after the column list: PARTITION BY, WITH */
    sl_ddl_table *partition_of; /* or NULL */
    const char *bound;          /* for a partition: FOR VALUES ... or DEFAULT */
    sl_names post_create_sql, post_key_sql;
    sl_table *resolved; /* set by sl_ddl_resolve_catalog */
};

typedef struct {
    sl_object object;
    sl_ddl_name name;
    sl_names path;
    bool dropped;
    enum { SL_DDL_OTHER, SL_DDL_ENUM, SL_DDL_DOMAIN } type_kind;
    sl_names labels;           /* for an enum */
    sl_enum enumeration;       /* for an enum; its address identifies the type */
    sl_ddl_column domain;      /* for a domain: a column named "" */
    sl_ddl_constraints checks; /* for a domain; they refer to it as VALUE */
} sl_ddl_object;

/* Syntax that is newer than the parser. The tree has a substitute for it. */
typedef enum {
    SL_DDL_NOT_ENFORCED,
    SL_DDL_ENFORCED,
    SL_DDL_VIRTUAL,        /* a generated column without STORED; a DEFAULT in the tree */
    SL_DDL_SET_EXPRESSION, /* SET DEFAULT in the tree */
    SL_DDL_TEMPORAL,       /* WITHOUT OVERLAPS or PERIOD */
    SL_DDL_NAMED_NOT_NULL, /* NOT NULL as a constraint of a table or domain; a CHECK in the tree */
    SL_DDL_NO_EFFECT,
    SL_DDL_EXPRESSION,
    SL_DDL_UNPARSED, /* the body of a statement that defines no table */
} sl_ddl_clause_kind;

typedef struct {
    sl_ddl_clause_kind kind;
    size_t start; /* a token index */
} sl_ddl_clause;

typedef struct {
    sl_project *project;
    sl_arena *arena;
    sl_ddl_table **tables;
    size_t table_count;
    sl_multimap tables_by_name; /* by unqualified name */
    sl_names owners;            /* the unqualified owner of each constraint stored so far, dropped ones included */
    sl_multimap owners_by_constraint_name;
    sl_ddl_object **objects;
    size_t object_count;
    sl_names foreign_tables;
    sl_names path;          /* from SET search_path; empty for the default */
    sl_config_entry sql;    /* the current statement */
    sl_tokens tokens;       /* of the current statement */
    sl_ddl_clause *clauses; /* of the current statement */
    size_t clause_count;
    sl_error *err;
} sl_catalog;

/* catalog.c. The sl_ddl_fail functions return false; the caller may add a hint. */
#define sl_ddl_fail(c, line, ...) sl_fail_setup((c)->err, SL_DDL_FILE, line, __VA_ARGS__)
bool sl_ddl_fail_unsupported(const sl_catalog *c, const char *feature, const char *hint);
sl_ddl_name sl_ddl_get_relation_name(const PgQuery__RangeVar *relation);
sl_ddl_name sl_ddl_make_name(sl_node *const *parts, size_t count);
sl_ddl_name sl_ddl_qualify_name(sl_catalog *c, sl_ddl_name name); /* defaults to the search path's first schema */
const char *sl_ddl_quote_name(const sl_catalog *c, sl_ddl_name name);
const char *sl_ddl_quote_list(const sl_catalog *c, sl_names names);
sl_names sl_ddl_get_strings(const sl_catalog *c, sl_node *const *nodes, size_t count);
/* Wraps `sql` so that it runs with search path `path`, regardless of the connection's. */
const char *sl_ddl_apply_search_path(const sl_catalog *c, sl_names path, const char *sql);
/* These return NULL if there is no match; the `require` variants also set the error. */
sl_ddl_table *sl_ddl_find_table(const sl_catalog *c, sl_names path, sl_ddl_name name);
sl_ddl_table *sl_ddl_require_table(const sl_catalog *c, sl_names path, sl_ddl_name name, int64_t line);
sl_ddl_object *sl_ddl_find_object(const sl_catalog *c, sl_names path, sl_object_kind kind, sl_ddl_name name);
sl_ddl_column *sl_ddl_find_column(const sl_ddl_table *table, const char *name);
sl_ddl_column *sl_ddl_require_column(const sl_catalog *c, const sl_ddl_table *table, const char *name, int64_t line);
sl_ddl_constraint *sl_ddl_find_constraint(sl_ddl_constraints constraints, const char *name);
void sl_ddl_remove_constraint(sl_ddl_constraints *constraints, sl_ddl_constraint *constraint);

/* tokens.c: source text of the current statement. `start`, `end`, `index` and `open` are token indexes. */
size_t sl_ddl_get_token_index(const sl_catalog *c, int32_t location);
/* Returns the index of the first `token` outside brackets from `start` on; else the end of the list item. */
size_t sl_ddl_find_token(const sl_catalog *c, size_t start, int token);
size_t sl_ddl_find_item_end(const sl_catalog *c, size_t start);   /* its comma or closing bracket, or the token count */
size_t sl_ddl_find_bracket_end(const sl_catalog *c, size_t open); /* the matching closing bracket */
size_t sl_ddl_find_name_end(const sl_catalog *c, const PgQuery__RangeVar *relation);
bool sl_ddl_is_token(const sl_catalog *c, size_t index, int token);
const char *sl_ddl_get_text(const sl_catalog *c, size_t start, size_t end);
const char *sl_ddl_get_statement(const sl_catalog *c); /* the full text, with its search path applied */
int64_t sl_ddl_get_line(const sl_catalog *c, int32_t location);

/* newer_syntax.c. Parses c->sql, and sets c->tokens and c->clauses. Returns NULL with the error set. */
const sl_node *sl_ddl_parse_statement(sl_catalog *c);
/* Returns a clause of this `kind` that starts in tokens [start, end), or NULL. */
const sl_ddl_clause *sl_ddl_find_clause(const sl_catalog *c, sl_ddl_clause_kind kind, size_t start, size_t end);

/* create_table.c and alter.c */
const char *sl_ddl_get_collation(const sl_catalog *c, const PgQuery__ColumnDef *definition); /* quoted, or NULL */
void sl_ddl_set_generated(const sl_catalog *c, sl_ddl_column *column, const sl_node *tree, size_t start,
                          bool is_virtual);
bool sl_ddl_create_table(sl_catalog *c, const PgQuery__CreateStmt *create);
bool sl_ddl_add_column(sl_catalog *c, sl_ddl_table *table, const PgQuery__ColumnDef *definition);
/* Reads the type at tree->location, up to the first of `constraints` or the end of the list item. */
sl_ddl_type sl_ddl_read_type(const sl_catalog *c, const PgQuery__TypeName *tree, sl_node *const *constraints,
                             size_t count);
/* Applies the clauses that follow a column's or a domain's type. */
bool sl_ddl_read_clauses(sl_catalog *c, sl_ddl_name owner, sl_ddl_column *column, sl_ddl_constraints *constraints,
                         sl_node *const *clauses, size_t count);
void sl_ddl_set_default(const sl_catalog *c, sl_ddl_column *column, const sl_node *tree, size_t start, size_t end);
bool sl_ddl_alter_table(sl_catalog *c, const PgQuery__AlterTableStmt *alter);

/* constraints.c. `column` is the column of a column constraint, or NULL. */
bool sl_ddl_add_constraint(sl_catalog *c, sl_ddl_name owner, sl_ddl_constraints *constraints,
                           const PgQuery__Constraint *tree, const char *column);
/* Returns the NOT NULL clause for which `tree` is the substitute, or NULL. */
const sl_ddl_clause *sl_ddl_find_not_null(const sl_catalog *c, const PgQuery__Constraint *tree);
bool sl_ddl_add_table_constraint(sl_catalog *c, sl_ddl_table *table, const PgQuery__Constraint *tree);
/* Applies an ENFORCED or NOT ENFORCED in tokens [start, end) to `constraint`, which may be NULL. */
bool sl_ddl_read_enforcement(const sl_catalog *c, sl_ddl_constraint *constraint, size_t start, size_t end);
/* Appends `constraint`, generating a name as PostgreSQL does if it has none. */
bool sl_ddl_store_constraint(sl_catalog *c, sl_ddl_name owner, sl_ddl_constraints *constraints,
                             sl_ddl_constraint constraint);
bool sl_ddl_create_index(sl_catalog *c, const PgQuery__IndexStmt *create);
/* Removes the index `name`; with `includes_keys`, also a constraint that is implemented by an index of that name. */
void sl_ddl_drop_index(sl_catalog *c, sl_ddl_name name, bool includes_keys);

/* objects.c: objects other than tables. */
bool sl_ddl_apply_object_statement(sl_catalog *c, const sl_node *statement);
/* Appends the current statement to the SQL that creates `relation`, a table or a view. */
bool sl_ddl_attach_statement(sl_catalog *c, sl_ddl_name relation);
void sl_ddl_ensure_schema(sl_catalog *c, const char *schema);
/* Defines an object by the current statement. A redefined object keeps its index, since later ones may depend on it. */
sl_ddl_object *sl_ddl_define_object(sl_catalog *c, sl_object_kind kind, sl_ddl_name declared);

/* auxiliary_objects.c. Any other CREATE gets a warning, and any other `statement` is ignored. */
bool sl_ddl_apply_auxiliary_statement(sl_catalog *c, const sl_node *statement);

/* columns.c: resolves the column's type into *out, and adds the checks of its domains to `table`. */
bool sl_ddl_resolve_column(sl_catalog *c, const sl_ddl_column *definition, sl_table *table, sl_column *out);
/* Rewrites `sql` for transform to compile: replaces VALUE with `value` unless that is NULL, and removes casts of
 * literals to types defined in ddl.sql. */
sl_config_entry sl_ddl_rewrite_expression(const sl_catalog *c, const char *name, const char *sql, int64_t line,
                                          const char *value);

/* render.c: statements for PostgreSQL. */
const char *sl_ddl_render_object(const sl_catalog *c, const sl_ddl_object *object);
/* Also sets the SQL of the columns and checks in table->resolved. */
const char *sl_ddl_render_table(const sl_catalog *c, const sl_ddl_table *table);
const char *sl_ddl_render_partition(const sl_catalog *c, const sl_ddl_table *partition);
const char *sl_ddl_render_actions(const sl_catalog *c, const PgQuery__Constraint *foreign_key);
const char *sl_ddl_render_constraint(const sl_catalog *c, const sl_ddl_table *table,
                                     const sl_ddl_constraint *constraint);

/* resolve.c */
bool sl_ddl_resolve_catalog(sl_catalog *c);
