/* newer_syntax.c: parses the syntax of PostgreSQL 16 to 18 with the grammar of 15. Where the parser fails, a known
 * clause is overwritten in a copy of the statement with a substitute of the same length, and the copy is parsed again.
 * Locations in the tree therefore still refer to the original tokens, whose text is what the server receives. */
#include "base/memory.h"
#include "project/ddl/catalog.h"
#include "types/text_cursor.h"

enum { MAX_PATTERN_LENGTH = 7, MAX_SUBSTITUTIONS = 5000 };

/* An element of `pattern` is a list of alternative words, "()" for a pair of brackets and their content, "_" for any
 * token, or "..." for the rest of a statement. It is optional if it starts with "?". */
typedef struct {
    sl_ddl_clause_kind kind;
    const char *pattern[MAX_PATTERN_LENGTH];
    const char *substitute;
    size_t kept_count;      /* trailing elements that are not overwritten */
    const char *statements; /* the kinds of statement that it applies to; NULL for all */
} clause_rule;

#define JSON_FUNCTIONS                                                                                            \
    "json json_array json_arrayagg json_exists json_object json_objectagg json_query json_scalar json_serialize " \
    "json_table json_value"

static const clause_rule rules[] = {
    {SL_DDL_NOT_ENFORCED, {"not", "enforced"}, "", 0, "table"},
    {SL_DDL_ENFORCED, {"enforced"}, "", 0, "table"},
    {SL_DDL_VIRTUAL, {"generated", "always", "as", "()", "?virtual"}, "DEFAULT", 0, "table"},
    {SL_DDL_SET_EXPRESSION, {"expression", "as", "()"}, "DEFAULT", 1, "table"},
    {SL_DDL_TEMPORAL, {"without", "overlaps"}, "", 0, "table"},
    {SL_DDL_TEMPORAL, {"period", "_"}, "", 1, "table"},
    {SL_DDL_NO_EFFECT, {"no", "inherit"}, "", 0, "table"},
    {SL_DDL_NO_EFFECT, {"set", "storage statistics", "default"}, "SET STORAGE a", 0, "table"},
    {SL_DDL_NO_EFFECT, {"storage", "plain external extended main default"}, "", 0, "table"},
    {SL_DDL_NO_EFFECT, {"with", "admin inherit set", "..."}, "", 0, "grant"},
    {SL_DDL_NAMED_NOT_NULL, {"not", "null", "_"}, "CHECK(1)", 0, "table"},
    {SL_DDL_NAMED_NOT_NULL, {"not", "null"}, "CHECK(1)", 0, "domain"},
    {SL_DDL_EXPRESSION,
     {"is", "?not", "json", "?value scalar array object", "with without", "unique", "?keys"},
     "ISNULL",
     0,
     nullptr},
    {SL_DDL_EXPRESSION, {"is", "?not", "json", "?value scalar array object"}, "ISNULL", 0, nullptr},
    {SL_DDL_EXPRESSION, {"at", "local"}, "::text", 0, nullptr},
    {SL_DDL_EXPRESSION, {JSON_FUNCTIONS, "()"}, "f()", 0, nullptr},
    {SL_DDL_UNPARSED, {"as", "..."}, "AS SELECT", 0, "view"},
    {SL_DDL_UNPARSED, {"return begin", "..."}, "RETURN 1", 0, "function procedure"},
    {SL_DDL_UNPARSED, {"do", "..."}, "DO NOTHING", 0, "rule"},
    {SL_DDL_UNPARSED, {"when", "()"}, "WHEN(1)", 0, "trigger"},
    {SL_DDL_UNPARSED, {"using", "()"}, "USING(1)", 0, "policy"},
    {SL_DDL_UNPARSED, {"check", "()"}, "CHECK(1)", 0, "policy"},
};

static bool is_word(const sl_catalog *c, size_t index, const char *words) {
    if (index >= c->tokens.count) return false;
    const PgQuery__ScanToken *token = c->tokens.items[index];
    return sl_is_word_in_list(sl_make_text(c->sql.text + token->start, (size_t)(token->end - token->start)), words);
}

/* Whether the current statement is one of `kinds`, or a CREATE or ALTER of one. */
static bool is_statement_of(const sl_catalog *c, const char *kinds) {
    size_t index = 1;
    while (is_word(c, index, "or replace materialized recursive constraint unlogged foreign")) index++;
    return is_word(c, is_word(c, 0, "create alter") ? index : 0, kinds);
}

/* Whether a missing semicolon or bracket has joined another statement to the tokens from `start` on. */
static bool includes_next_statement(const sl_catalog *c, size_t start) {
    for (size_t i = start; i < c->tokens.count; i++)
        if (is_word(c, i, "create") || (is_word(c, i, "alter") && is_word(c, i + 1, "table type domain"))) return true;
    return false;
}

/* Returns the number of tokens from `index` on that `element` matches; 0 if it does not match. */
static size_t match_element(const sl_catalog *c, const char *element, size_t index) {
    if (index >= c->tokens.count) return 0;
    if (strcmp(element, "_") == 0)
        return sl_ddl_is_token(c, index, PG_QUERY__TOKEN__IDENT) || c->tokens.items[index]->keyword_kind;
    if (strcmp(element, "...") == 0) return includes_next_statement(c, index) ? 0 : c->tokens.count - index;
    if (strcmp(element, "()") != 0) return is_word(c, index, element);
    const size_t close = sl_ddl_is_token(c, index, '(') ? sl_ddl_find_bracket_end(c, index) : index;
    return close > index && sl_ddl_is_token(c, close, ')') ? close + 1 - index : 0;
}

/* Returns the index after the match of `rule` at `start`, or 0. Sets *overwritten_end to the end of the part to
 * replace. */
static size_t match_rule(const sl_catalog *c, const clause_rule *rule, size_t start, size_t *overwritten_end) {
    size_t ends[MAX_PATTERN_LENGTH] = {}, count = 0;
    for (; count < MAX_PATTERN_LENGTH && rule->pattern[count]; count++) {
        const bool is_optional = *rule->pattern[count] == '?';
        const size_t length = match_element(c, rule->pattern[count] + is_optional, start);
        if (!length && !is_optional) return 0;
        ends[count] = start += length;
    }
    *overwritten_end = ends[count - 1 - rule->kept_count];
    return start;
}

/* Overwrites the clause in `copy` that caused the parser to fail at token `failed`. Returns false if there is none. */
static bool substitute_clause(sl_catalog *c, char *copy, size_t failed) {
    for (const clause_rule *rule = rules; rule < rules + SL_COUNT(rules); rule++) {
        if (rule->statements && !is_statement_of(c, rule->statements)) continue;
        for (size_t start = 0; start <= failed && start < c->tokens.count; start++) {
            size_t overwritten_end = 0;
            const size_t end = match_rule(c, rule, start, &overwritten_end);
            /* A virtual column is recognised only by the token after it, where STORED is missing. */
            if (!end || failed >= end + (rule->kind == SL_DDL_VIRTUAL)) continue;
            /* NOT NULL in a column definition is valid, so a failure after it has another cause. */
            if (rule->kind == SL_DDL_NAMED_NOT_NULL && failed != start) continue;
            const size_t offset = (size_t)c->tokens.items[start]->start;
            size_t length = (size_t)c->tokens.items[overwritten_end - 1]->end - offset;
            if (length < strlen(rule->substitute) || sl_ddl_find_clause(c, rule->kind, start, start + 1)) continue;
            if (rule->kind == SL_DDL_VIRTUAL) { /* the expression stays, so that it is parsed too */
                const size_t close = sl_ddl_find_bracket_end(c, start + 3);
                if (failed <= close) continue;
                const size_t tail = (size_t)c->tokens.items[close]->end;
                memset(copy + tail, ' ', offset + length - tail);
                length = (size_t)c->tokens.items[start + 3]->start - offset;
            }
            memset(copy + offset, ' ', length);
            sl_put_bytes(copy + offset, rule->substitute, strlen(rule->substitute));
            *SL_ARENA_APPEND(c->arena, c->clauses, c->clause_count) = (sl_ddl_clause){rule->kind, start};
            return true;
        }
    }
    return false;
}

const sl_ddl_clause *sl_ddl_find_clause(const sl_catalog *c, sl_ddl_clause_kind kind, size_t start, size_t end) {
    for (size_t i = 0; i < c->clause_count; i++)
        if (c->clauses[i].kind == kind && c->clauses[i].start >= start && c->clauses[i].start < end)
            return &c->clauses[i];
    return nullptr;
}

const sl_node *sl_ddl_parse_statement(sl_catalog *c) {
    c->clauses = nullptr;
    c->clause_count = 0;
    if (!sl_sql_tokenize(&c->sql, c->arena, &c->tokens, c->err) || !sl_sql_check_depth(&c->sql, c->tokens, c->err))
        return nullptr;
    char *copy = sl_arena_copy_string(c->arena, c->sql.text);
    for (;;) {
        sl_error error = {};
        size_t offset = 0;
        const sl_node *statement =
            sl_sql_parse_checked_statement(&(sl_config_entry){.text = copy}, c->arena, &offset, &error);
        if (statement) return statement;
        const int64_t line = sl_sql_get_line(&c->sql, offset);
        if (c->clause_count == MAX_SUBSTITUTIONS ||
            !substitute_clause(c, copy, sl_ddl_get_token_index(c, (int32_t)offset))) {
            *c->err = error;
            if (!*error.hint) sl_error_set_hint(c->err, "Look for a missing or extra comma, quote or semicolon.");
            sl_fail_at(c->err, SL_DDL_FILE, line);
            return nullptr;
        }
        if (c->clauses[c->clause_count - 1].kind != SL_DDL_UNPARSED) continue;
        const char *message =
            sl_arena_printf(c->arena, "%s; the statement is passed to PostgreSQL as written", error.message);
        sl_error_set_hint(sl_project_add_warning(c->project, SL_DDL_FILE, line, message),
                          "Correct it, unless it is syntax of PostgreSQL 16 or later.");
    }
}
