#include "load/warehouse/sql_text.h"

#include "base/memory.h"

sl_sql_text sl_scan_sql(const char *text, sl_arena *arena) {
    sl_sql_text sql = {.text = text, .arena = arena};
    sl_error unused;
    if (!sl_sql_tokenize(&(sl_config_entry){.text = text, .file = SL_DDL_FILE}, arena, &sql.tokens, &unused))
        sql.tokens = (sl_tokens){};
    return sql;
}

int sl_get_token(sl_sql_text sql, size_t index) {
    return index < sql.tokens.count ? (int)sql.tokens.items[index]->token : 0;
}

size_t sl_find_token(sl_sql_text sql, size_t start, int token) {
    int depth = 0, block_depth = 0;
    for (size_t i = start; i < sql.tokens.count; i++) {
        const int current = sl_get_token(sql, i);
        depth -= current == ')';
        if (current == token && depth <= 0 && !block_depth) return i;
        depth += current == '(';
        if (block_depth) block_depth += (current == PG_QUERY__TOKEN__CASE) - (current == PG_QUERY__TOKEN__END_P);
        else block_depth = current == PG_QUERY__TOKEN__BEGIN_P && sl_get_token(sql, i + 1) == PG_QUERY__TOKEN__ATOMIC;
    }
    return sql.tokens.count;
}

sl_sql_text sl_slice_sql(sl_sql_text sql, size_t start, size_t end) {
    end = SL_MIN(end, sql.tokens.count);
    sql.tokens = start < end ? (sl_tokens){sql.tokens.items + start, end - start} : (sl_tokens){};
    return sql;
}

const char *sl_get_sql_source(sl_sql_text sql, size_t start, size_t end) {
    end = SL_MIN(end, sql.tokens.count);
    return start < end ? sl_sql_get_source_text(sql.text, sql.tokens, start, end, sql.arena) : "";
}

const char *sl_get_identifier(sl_sql_text sql, size_t index) {
    char *name = sl_arena_copy_string(sql.arena, sl_get_sql_source(sql, index, index + 1)), *out = name;
    const bool is_quoted = *name == '"';
    for (const char *in = name + is_quoted; *in; in++) {
        if (is_quoted && *in == '"' && !*++in) break;
        *out++ = (char)(!is_quoted && *in >= 'A' && *in <= 'Z' ? *in + 'a' - 'A' : *in);
    }
    *out = '\0';
    return name;
}

bool sl_mentions_identifier(sl_sql_text sql, const char *name) {
    for (size_t i = 0; i < sql.tokens.count; i++)
        if (strcmp(sl_get_identifier(sql, i), name) == 0) return true;
    return false;
}

sl_sql_texts sl_split_sql(sl_sql_text sql, int separator) {
    sl_sql_texts parts = {};
    for (size_t start = 0, end = 0; start < sql.tokens.count; start = end + 1) {
        end = sl_find_token(sql, start, separator);
        *SL_ARENA_APPEND(sql.arena, parts.items, parts.count) = sl_slice_sql(sql, start, end);
    }
    return parts;
}

const char *sl_normalize_sql(sl_sql_text sql) {
    sl_names words = {};
    for (size_t i = 0; i < sql.tokens.count; i++) {
        const bool is_string =
            sl_get_token(sql, i) == PG_QUERY__TOKEN__SCONST || sl_get_token(sql, i) == PG_QUERY__TOKEN__USCONST;
        sl_names_add(&words, is_string ? sl_get_sql_source(sql, i, i + 1) : sl_get_identifier(sql, i), sql.arena);
    }
    return sl_names_join(words, "\n", sql.arena);
}

static bool skip_token(sl_sql_text sql, size_t *index, int token) {
    const bool matches = sl_get_token(sql, *index) == token;
    *index += matches;
    return matches;
}

static sl_definition read_definition(sl_sql_text sql) {
    sl_definition definition = {.statement = sql};
    size_t index = 0;
    if (skip_token(sql, &index, PG_QUERY__TOKEN__ALTER)) index = sl_find_token(sql, 0, PG_QUERY__TOKEN__ADD_P) + 1;
    else if (!skip_token(sql, &index, PG_QUERY__TOKEN__CREATE)) return definition;
    if (skip_token(sql, &index, PG_QUERY__TOKEN__OR)) index++;
    if (skip_token(sql, &index, PG_QUERY__TOKEN__MATERIALIZED) || skip_token(sql, &index, PG_QUERY__TOKEN__RECURSIVE) ||
        skip_token(sql, &index, PG_QUERY__TOKEN__UNIQUE))
        definition.modifier = sl_get_token(sql, index - 1);
    const int kind = sl_get_token(sql, index++);
    if (kind != PG_QUERY__TOKEN__VIEW && kind != PG_QUERY__TOKEN__FUNCTION && kind != PG_QUERY__TOKEN__PROCEDURE &&
        kind != PG_QUERY__TOKEN__INDEX &&
        (kind != PG_QUERY__TOKEN__CONSTRAINT || sl_get_token(sql, 0) != PG_QUERY__TOKEN__ALTER))
        return definition;
    definition.kind = kind;
    skip_token(sql, &index, PG_QUERY__TOKEN__CONCURRENTLY);
    if (sl_get_token(sql, index + 1) == PG_QUERY__TOKEN__NOT) index += 3; /* IF NOT EXISTS */
    while (sl_get_token(sql, index + 1) == '.') index += 2;
    if (sl_get_token(sql, index) != PG_QUERY__TOKEN__ON) definition.name = sl_get_identifier(sql, index++);
    definition.tail = sl_slice_sql(sql, index, SIZE_MAX);
    return definition;
}

sl_definitions sl_read_definitions(const char *script, sl_arena *arena) {
    const sl_sql_texts statements = sl_split_sql(sl_scan_sql(script, arena), ';');
    sl_definitions definitions = {};
    const char *path_sql = "";
    for (size_t i = 0; i < statements.count; i++) {
        const sl_sql_text sql = statements.items[i];
        if (sl_get_token(sql, 0) == PG_QUERY__TOKEN__SET) {
            const bool is_reset = sl_get_token(sql, sql.tokens.count - 1) == PG_QUERY__TOKEN__DEFAULT;
            path_sql = is_reset ? "" : sl_arena_printf(arena, "%s; ", sl_get_sql_source(sql, 0, SIZE_MAX));
            continue;
        }
        sl_definition *definition = SL_ARENA_APPEND(arena, definitions.items, definitions.count);
        *definition = read_definition(sql);
        definition->path_sql = path_sql;
    }
    return definitions;
}

sl_definition sl_read_view_definition(const sl_object *view, sl_arena *arena) {
    const sl_definitions definitions = sl_read_definitions(view->sql, arena);
    for (size_t i = definitions.count; i--;)
        if (definitions.items[i].kind == PG_QUERY__TOKEN__VIEW) return definitions.items[i];
    return (sl_definition){};
}

sl_sql_text sl_get_view_query(const sl_definition *view) {
    size_t end = view->tail.tokens.count;
    if (sl_get_token(view->tail, end - 1) == PG_QUERY__TOKEN__DATA_P) {
        const size_t with_index = end - 2 - (sl_get_token(view->tail, end - 2) == PG_QUERY__TOKEN__NO);
        if (sl_get_token(view->tail, with_index) == PG_QUERY__TOKEN__WITH) end = with_index;
    }
    return sl_slice_sql(view->tail, sl_find_token(view->tail, 0, PG_QUERY__TOKEN__AS) + 1, end);
}

const char *sl_get_view_columns(const sl_definition *view) {
    return sl_get_token(view->tail, 0) == '(' ? sl_get_sql_source(view->tail, 0, sl_find_token(view->tail, 0, ')') + 1)
                                              : "";
}

sl_definitions sl_read_table_definitions(const sl_table *table, sl_arena *arena) {
    sl_definitions all = {};
    for (size_t i = 0; i < table->check_sql.count + table->post_key_sql.count; i++) {
        const sl_definitions some =
            sl_read_definitions(i < table->check_sql.count ? table->check_sql.items[i]
                                                           : table->post_key_sql.items[i - table->check_sql.count],
                                arena);
        for (size_t j = 0; j < some.count; j++) *SL_ARENA_APPEND(arena, all.items, all.count) = some.items[j];
    }
    return all;
}
