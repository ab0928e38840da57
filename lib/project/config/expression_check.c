#include "project/config/expression_check.h"

#include "base/memory.h"
#include "project/sql.h"

/* Returns the first `#`, `//` or `;` outside quotes and line comments, other than of a JSON operator; else NULL. */
static const char *find_comment_marker(const char *text) {
    for (const char *p = text; p && *p; p += p != nullptr) {
        if (*p == '\'' || *p == '"') p = strchr(p + 1, *p);
        else if (p[0] == '-' && p[1] == '-') p = strchr(p, '\n');
        else if ((p[0] == '#' && p[1] != '>') || (p[0] == '/' && p[1] == '/') || (p[0] == ';' && p[1])) return p;
    }
    return nullptr;
}

/* `#` is also XOR. It is taken for that unless two spaces precede it, or a word that is no column follows it. */
static bool is_xor(const char *text, const char *marker, sl_names columns, sl_arena *arena) {
    if (*marker != '#' || marker == text || (marker - text > 1 && strncmp(marker - 2, "  ", 2) == 0)) return false;
    const char *operand = marker + 1 + strspn(marker + 1, " ");
    const size_t length = strcspn(operand, " \n()[]+-*/%&|#<>=!:,");
    return *operand && (strchr("0123456789_\"-~", *operand) || operand[length] == '(' ||
                        sl_name_find(columns, sl_arena_strdup(arena, sl_make_text(operand, length))) >= 0);
}

static bool check_comment(const sl_config_entry *setting, sl_names columns, sl_arena *arena, sl_error *err) {
    const char *marker = find_comment_marker(setting->text);
    const bool parses = marker && sl_sql_parse_expression(setting, arena, &(sl_error){});
    while (parses && marker && is_xor(setting->text, marker, columns, arena)) marker = find_comment_marker(marker + 1);
    if (!marker) return true;
    /* The tokenizer confirms it, since it knows the other kinds of quotes and comments. */
    const size_t offset = (size_t)(marker - setting->text);
    const sl_config_entry prefix = {.text = sl_arena_strdup(arena, sl_make_text(setting->text, offset + 1))};
    sl_tokens tokens;
    if (!sl_sql_tokenize(&prefix, arena, &tokens, &(sl_error){}) || !tokens.count ||
        (size_t)tokens.items[tokens.count - 1]->end != offset + 1)
        return true;
    sl_fail_setup(err, setting->file, sl_sql_get_line(setting, offset),
                  "\"%s\" has an inline comment that starts with %.*s", setting->name, *marker == '/' ? 2 : 1, marker);
    return sl_fail_hint(err, "Put the comment on a line of its own that starts with #, or start it with --.%s",
                        parses && *marker == '#' ? " For XOR, write a # (b)." : "");
}

static bool is_column_reference(const sl_node *node, void *) {
    return node->node_case == PG_QUERY__NODE__NODE_COLUMN_REF;
}

static bool is_unknown_column(const sl_node *node, void *columns) {
    if (!is_column_reference(node, nullptr)) return false;
    const char *name = sl_sql_get_last_name(node->column_ref->fields, node->column_ref->n_fields);
    return !name || sl_name_find(*(const sl_names *)columns, name) == SL_NAME_NOT_FOUND;
}

/* Headers such as `Price (USD)`, `ship-date`, `Sales - 2024` and `sum(amount)` parse as expressions too. */
static bool resembles_header(const char *text, const sl_node *tree) {
    static const char *const aggregates[] = {"sum", "count", "min", "max", "avg"};
    if (tree->node_case != PG_QUERY__NODE__NODE_FUNC_CALL) return *text != '-' && !strpbrk(text, "*+<>=");
    const char *name = sl_sql_get_last_name(tree->func_call->funcname, tree->func_call->n_funcname);
    return strstr(text, " (") || sl_name_find(SL_NAMES(aggregates), name) >= 0;
}

static bool check_quotes(const sl_config_entry *setting, sl_names columns, sl_arena *arena, sl_error *err) {
    const char *text = setting->text, *close = *text == '"' ? strchr(text + 1, '"') : nullptr;
    if (!close || close[1]) return true;
    const char *inner = sl_arena_strdup(arena, sl_make_text(text + 1, (size_t)(close - text) - 1));
    if (sl_names_contain(columns, inner)) return true;
    const sl_node *tree = sl_sql_parse_expression(&(sl_config_entry){.text = inner}, arena, &(sl_error){});
    if (!tree || is_column_reference(tree, nullptr)) return true;
    const bool has_sql_syntax = strchr(inner, '\'') || strstr(inner, "||") || strstr(inner, "::");
    const bool reads_columns =
        sl_sql_any_node(tree, is_column_reference, nullptr) && !sl_sql_any_node(tree, is_unknown_column, &columns);
    if (!has_sql_syntax && (!reads_columns || resembles_header(inner, tree))) return true;
    sl_fail_setup(err, setting->file, setting->line,
                  "the expression of \"%s\" is in double quotes, which make it the name of a column", setting->name);
    return sl_fail_hint(err, "Remove the quotes. If it is a header, give it another name under [columns].");
}

bool sl_check_expression_setting(const sl_config_entry *setting, sl_names columns, sl_arena *arena, sl_error *err) {
    return check_comment(setting, columns, arena, err) && check_quotes(setting, columns, arena, err);
}
