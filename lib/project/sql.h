/* sql.h: PostgreSQL's parser (libpg_query), with size and depth limits that prevent stack overflow. Trees and tokens
 * are allocated in the caller's arena. Errors are SL_BAD_SETUP, located at the config entry's file and at the line
 * within its text. */
#pragma once
#include <pg_query/pg_query.pb-c.h>

#include "project/source.h"

typedef PgQuery__Node sl_node;

enum {
    SL_SQL_MAX_BYTES = 1 << 20, /* per statement or expression */
    SL_SQL_MAX_DEPTH = 1000,    /* tokens in a chain (a + b + c) and its enclosing chains; bounds tree depth */
};

/* Parses exactly one statement. Locations in the tree are byte offsets into sql->text. */
sl_node *sl_sql_parse_statement(const sl_config_entry *sql, sl_arena *arena, sl_error *err); /* NULL with *err set */
/* Parses exactly one expression: `a b`, `a, b` and `a; b` are errors. */
sl_node *sl_sql_parse_expression(const sl_config_entry *sql, sl_arena *arena, sl_error *err); /* NULL with *err set */
/* Parses the list that follows ORDER BY. Each of *terms is a `sort_by` node. */
[[nodiscard]] bool sl_sql_parse_order_by(const sl_config_entry *sql, sl_arena *arena, sl_node ***terms, size_t *count,
                                         sl_error *err);
/* Formats `expression` for messages; "?" on failure. The result may lack parentheses, so never execute it. */
const char *sl_sql_deparse(const sl_node *expression, sl_arena *arena);

/* Returns the value of a `string` node, or NULL for any other node. */
const char *sl_sql_get_string(const sl_node *node);
/* Returns the last part of a qualified name, such as a function's or a type's; NULL if that part is `*`. */
const char *sl_sql_get_last_name(sl_node *const *parts, size_t count);
/* Whether `predicate` is true for `node` or a descendant, visited in pre-order. */
bool sl_sql_any_node(const sl_node *node, bool (*predicate)(const sl_node *node, void *context), void *context);

typedef struct {
    PgQuery__ScanToken **items;
    size_t count;
} sl_tokens;

/* Splits sql->text into tokens, omitting comments. */
[[nodiscard]] bool sl_sql_tokenize(const sl_config_entry *sql, sl_arena *arena, sl_tokens *out, sl_error *err);
/* Fails if the tree of `tokens` could be deeper than SL_SQL_MAX_DEPTH, which would overflow the parser's stack. */
[[nodiscard]] bool sl_sql_check_depth(const sl_config_entry *sql, sl_tokens tokens, sl_error *err);
/* Like sl_sql_parse_statement, for a text whose depth is checked. Sets *error_offset to the byte offset of an error. */
sl_node *sl_sql_parse_checked_statement(const sl_config_entry *sql, sl_arena *arena, size_t *error_offset,
                                        sl_error *err);
/* Returns the source text of tokens [start, end), with one space for each gap between them. */
const char *sl_sql_get_source_text(const char *text, sl_tokens tokens, size_t start, size_t end, sl_arena *arena);
/* Returns the line number of byte `offset` in sql->text. */
int64_t sl_sql_get_line(const sl_config_entry *sql, size_t offset);

const char *sl_sql_quote_identifier(const char *name, sl_arena *arena); /* in double quotes */
const char *sl_sql_quote_literal(const char *text, sl_arena *arena);    /* in single quotes */
/* Returns `name`, in double quotes only if SQL requires them. */
const char *sl_sql_format_identifier(const char *name, sl_arena *arena);
