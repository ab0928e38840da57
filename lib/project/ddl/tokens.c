/* tokens.c: expressions and clauses are extracted from the statement's source text, not deparsed from its tree, so that
 * transform and the warehouse receive them exactly as written. */
#include "project/ddl/catalog.h"

size_t sl_ddl_get_token_index(const sl_catalog *c, int32_t location) {
    size_t low = 0;
    for (size_t high = c->tokens.count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (c->tokens.items[middle]->start < location) low = middle + 1;
        else high = middle;
    }
    return low;
}

bool sl_ddl_is_token(const sl_catalog *c, size_t index, int token) {
    return index < c->tokens.count && (int)c->tokens.items[index]->token == token;
}

static int get_depth_change(const sl_catalog *c, size_t index) {
    return sl_ddl_is_token(c, index, '(') + sl_ddl_is_token(c, index, '[') - sl_ddl_is_token(c, index, ')') -
           sl_ddl_is_token(c, index, ']');
}

size_t sl_ddl_find_token(const sl_catalog *c, size_t start, int token) {
    for (int depth = 0; start < c->tokens.count; start++) {
        if (depth == 0 && (sl_ddl_is_token(c, start, token) || sl_ddl_is_token(c, start, ','))) return start;
        if ((depth += get_depth_change(c, start)) < 0) return start;
    }
    return c->tokens.count;
}

size_t sl_ddl_find_item_end(const sl_catalog *c, size_t start) { return sl_ddl_find_token(c, start, ','); }

size_t sl_ddl_find_bracket_end(const sl_catalog *c, size_t open) {
    size_t index = sl_ddl_find_item_end(c, open + 1);
    while (sl_ddl_is_token(c, index, ',')) index = sl_ddl_find_item_end(c, index + 1);
    return index;
}

size_t sl_ddl_find_name_end(const sl_catalog *c, const PgQuery__RangeVar *relation) {
    size_t index = sl_ddl_get_token_index(c, relation->location) + 1;
    while (sl_ddl_is_token(c, index, '.')) index += 2;
    return index;
}

const char *sl_ddl_get_text(const sl_catalog *c, size_t start, size_t end) {
    return sl_sql_get_source_text(c->sql.text, c->tokens, start, end, c->arena);
}

const char *sl_ddl_get_statement(const sl_catalog *c) {
    return sl_ddl_apply_search_path(c, c->path, sl_ddl_get_text(c, 0, c->tokens.count));
}

int64_t sl_ddl_get_line(const sl_catalog *c, int32_t location) {
    return sl_sql_get_line(&c->sql, location < 0 ? 0 : (size_t)location);
}
