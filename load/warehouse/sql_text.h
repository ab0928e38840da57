/* sql_text.h: token-level analysis of SQL, which also works for syntax that the parser does not know. */
#pragma once
#include "project/project.h"

typedef struct {
    const char *text;
    sl_tokens tokens; /* none if `text` cannot be tokenized */
    sl_arena *arena;
} sl_sql_text;

typedef struct {
    sl_sql_text *items;
    size_t count;
} sl_sql_texts;

sl_sql_text sl_scan_sql(const char *text, sl_arena *arena);
/* Returns the kind of token `index`, or 0 past the end. */
int sl_get_token(sl_sql_text sql, size_t index);
/* Returns the index of the first `token` from `start` that is outside parentheses, or else the token count. */
size_t sl_find_token(sl_sql_text sql, size_t start, int token);
/* Returns tokens [start, end); `end` may exceed the token count. */
sl_sql_text sl_slice_sql(sl_sql_text sql, size_t start, size_t end);
/* Returns the source text of tokens [start, end); `end` may exceed the token count. */
const char *sl_get_sql_source(sl_sql_text sql, size_t start, size_t end);
/* Returns token `index` as a name: unquoted, or in lower case. */
const char *sl_get_identifier(sl_sql_text sql, size_t index);
bool sl_mentions_identifier(sl_sql_text sql, const char *name);
/* Splits at each `separator` outside parentheses and BEGIN ATOMIC blocks. */
sl_sql_texts sl_split_sql(sl_sql_text sql, int separator);
/* Returns a form for comparison that does not depend on whitespace, comments, letter case or optional quotes. */
const char *sl_normalize_sql(sl_sql_text sql);

/* A statement that creates a view, function, index or constraint. */
typedef struct {
    int kind;                    /* the keyword's token: VIEW, FUNCTION, PROCEDURE, INDEX or CONSTRAINT; else 0 */
    int modifier;                /* MATERIALIZED, RECURSIVE or UNIQUE, if that precedes the keyword */
    const char *name;            /* unqualified; NULL for an unnamed index */
    const char *path_sql;        /* the preceding SET search_path statement with its semicolon; or "" */
    sl_sql_text statement, tail; /* `tail` follows the name */
} sl_definition;

typedef struct {
    sl_definition *items;
    size_t count;
} sl_definitions;

/* Returns one item for each statement of `script`, other than SET. */
sl_definitions sl_read_definitions(const char *script, sl_arena *arena);
/* Returns the last CREATE VIEW of `view`. Its `kind` is 0 if there is none. */
sl_definition sl_read_view_definition(const sl_object *view, sl_arena *arena);
/* Returns the query of a view's definition, without WITH [NO] DATA. */
sl_sql_text sl_get_view_query(const sl_definition *view);
/* Returns the parenthesized column names of a view's definition, or "". */
const char *sl_get_view_columns(const sl_definition *view);
/* Returns the statements for the checks of `table`, and those that follow its keys. */
sl_definitions sl_read_table_definitions(const sl_table *table, sl_arena *arena);
