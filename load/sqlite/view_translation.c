/* view_translation.c: translates the views whose results are the same in SQLite. SQLite accepts much SQL with another
 * meaning: its LIKE ignores case, it divides whole numerics as integers, and it adds dates as numbers. */
#include "load/sqlite/sqlite.h"
#include "load/warehouse/sql_text.h"

/* The names of the columns and aliases that SQLite represents differently, by what goes wrong. */
typedef enum {
    CLASS_NOT_A_NUMBER, /* arithmetic */
    CLASS_NOT_A_STRING, /* concatenation */
    CLASS_FORMATTED,    /* comparison with a string literal */
    CLASS_UNORDERED,    /* ordering */
    CLASS_DATE,         /* comparison with a string literal that is not an ISO date */
    CLASS_COUNT
} name_class;

typedef struct {
    sl_arena *arena;
    sl_names names[CLASS_COUNT];
    const char *problem;
} view_checker;

static bool is_in_class(sl_type_id id, name_class class) {
    const bool is_string = id == SL_STRING || id == SL_VARCHAR, is_number = id >= SL_SMALLINT && id <= SL_DOUBLE;
    switch (class) {
    case CLASS_NOT_A_NUMBER: return !is_number && !is_string;
    case CLASS_NOT_A_STRING: return !is_string && !(is_number && id <= SL_BIGINT) && id != SL_DATE && id != SL_ENUM;
    case CLASS_FORMATTED: return id == SL_BOOLEAN || (id > SL_DATE && id != SL_ENUM);
    case CLASS_UNORDERED: return id == SL_TIMETZ || id == SL_INTERVAL || id >= SL_JSON;
    default: return id == SL_DATE;
    }
}

static bool is_listed_column(const sl_node *node, void *names) {
    if (node->node_case != PG_QUERY__NODE__NODE_COLUMN_REF) return false;
    const char *name = sl_sql_get_last_name(node->column_ref->fields, node->column_ref->n_fields);
    return name && sl_names_contain(*(sl_names *)names, name);
}

static bool uses_class(view_checker *self, const sl_node *node, name_class class) {
    return sl_sql_any_node(node, is_listed_column, &self->names[class]);
}

static bool is_string_literal(const sl_node *node, void *) {
    return node->node_case == PG_QUERY__NODE__NODE_A_CONST && node->a_const->val_case == PG_QUERY__A__CONST__VAL_SVAL;
}

static bool is_other_than_iso_date(const sl_node *node, void *) {
    if (!is_string_literal(node, nullptr)) return false;
    const char *text = node->a_const->sval->sval;
    return strlen(text) != strlen("2024-03-01") || text[4] != '-' || text[7] != '-';
}

static bool add_alias(const sl_node *node, void *context) {
    view_checker *self = context;
    if (node->node_case != PG_QUERY__NODE__NODE_RES_TARGET || !*node->res_target->name) return false;
    for (name_class class = 0; class < CLASS_COUNT; class++)
        if (uses_class(self, node, class) && !sl_names_contain(self->names[class], node->res_target->name))
            sl_names_add(&self->names[class], node->res_target->name, self->arena);
    return false;
}

static bool is_arithmetic(const sl_node *node, void *) {
    static const char *const operators[] = {"+", "-", "*"};
    return node->node_case == PG_QUERY__NODE__NODE_A_EXPR &&
           sl_names_contain(SL_NAMES(operators), sl_sql_get_last_name(node->a_expr->name, node->a_expr->n_name));
}

static bool is_portable_operator(view_checker *self, const sl_node *node, const char *name) {
    static const char *const equality[] = {"=", "<>"};
    static const char *const ordering[] = {"<", "<=", ">", ">=", "BETWEEN", "NOT BETWEEN"};
    if (is_arithmetic(node, nullptr)) return !uses_class(self, node, CLASS_NOT_A_NUMBER);
    if (strcmp(name, "||") == 0) /* it binds more tightly than arithmetic in SQLite */
        return !uses_class(self, node, CLASS_NOT_A_STRING) && !sl_sql_any_node(node, is_arithmetic, nullptr);
    if ((uses_class(self, node, CLASS_FORMATTED) && sl_sql_any_node(node, is_string_literal, nullptr)) ||
        (uses_class(self, node, CLASS_DATE) && sl_sql_any_node(node, is_other_than_iso_date, nullptr)))
        return false;
    return sl_names_contain(SL_NAMES(equality), name) ||
           (sl_names_contain(SL_NAMES(ordering), name) && !uses_class(self, node, CLASS_UNORDERED));
}

static bool is_portable_function(view_checker *self, const sl_node *node, const char *name) {
    static const char *const numeric[] = {"sum", "avg", "abs", "round"}, *const ordering[] = {"min", "max"};
    static const char *const others[] = {"count", "length", "replace", "row_number",  "rank",      "dense_rank",
                                         "ntile", "lag",    "lead",    "first_value", "last_value"};
    const PgQuery__FuncCall *call = node->func_call;
    if (sl_names_contain(SL_NAMES(ordering), name)) return !uses_class(self, node, CLASS_UNORDERED);
    if (!sl_names_contain(SL_NAMES(numeric), name)) return sl_names_contain(SL_NAMES(others), name);
    /* SQLite reads a negative number of digits as 0. */
    if (call->n_args == 2 && (call->args[1]->node_case != PG_QUERY__NODE__NODE_A_CONST ||
                              !call->args[1]->a_const->ival || call->args[1]->a_const->ival->ival < 0))
        return false;
    return call->n_args && (call->args[0]->node_case == PG_QUERY__NODE__NODE_CASE_EXPR ||
                            !uses_class(self, call->args[0], CLASS_NOT_A_NUMBER));
}

static bool is_not_portable(const sl_node *node, void *context) {
    view_checker *self = context;
    const char *name = nullptr;
    switch (node->node_case) {
    case PG_QUERY__NODE__NODE_A_EXPR:
        name = sl_sql_get_last_name(node->a_expr->name, node->a_expr->n_name);
        if (is_portable_operator(self, node, name)) return false;
        break;
    case PG_QUERY__NODE__NODE_FUNC_CALL:
        if (is_portable_function(self, node,
                                 sl_sql_get_last_name(node->func_call->funcname, node->func_call->n_funcname)))
            return false;
        break;
    case PG_QUERY__NODE__NODE_SORT_BY:
        if (!uses_class(self, node, CLASS_UNORDERED)) return false;
        node = node->sort_by->node;
        break;
    case PG_QUERY__NODE__NODE_TYPE_CAST:
    case PG_QUERY__NODE__NODE_SQLVALUE_FUNCTION:
    case PG_QUERY__NODE__NODE_COLLATE_CLAUSE:
    case PG_QUERY__NODE__NODE_A_INDIRECTION:
    case PG_QUERY__NODE__NODE_A_ARRAY_EXPR: break;
    default: return false;
    }
    self->problem = sl_arena_printf(self->arena, "SQLite does not evaluate %s as PostgreSQL does",
                                    sl_sql_deparse(node, self->arena));
    return true;
}

static bool ends_sort_key(int token) {
    return !token || token == ',' || token == ')' || token == PG_QUERY__TOKEN__LIMIT ||
           token == PG_QUERY__TOKEN__OFFSET || token == PG_QUERY__TOKEN__ROWS || token == PG_QUERY__TOKEN__RANGE ||
           token == PG_QUERY__TOKEN__GROUPS;
}

/* Sets the text that follows each key of the ORDER BY at `index`: NULL is the greatest value in PostgreSQL. */
static void add_null_ordering(sl_sql_text query, size_t index, const char **suffixes) {
    do {
        for (index++; !ends_sort_key(sl_get_token(query, index + 1)) || sl_get_token(query, index) == '('; index++)
            if (sl_get_token(query, index) == '(') index = sl_find_token(query, index, ')') - 1;
        if (index < query.tokens.count && sl_get_token(query, index - 1) != PG_QUERY__TOKEN__NULLS_P)
            suffixes[index] = sl_get_token(query, index) == PG_QUERY__TOKEN__DESC ? " NULLS FIRST" : " NULLS LAST";
    } while (sl_get_token(query, ++index) == ',');
}

/* Returns the label of the table or the name of the view that the qualified name at `index` refers to, or NULL. */
static const char *resolve_qualified_name(const sl_project *project, sl_sql_text query, size_t index) {
    if (sl_get_token(query, index + 1) != '.') return nullptr;
    const char *schema = sl_get_identifier(query, index), *name = sl_get_identifier(query, index + 2);
    for (const sl_table *table = project->tables; table < project->tables + project->table_count; table++)
        if (strcmp(table->schema ? table->schema : "public", schema) == 0 && strcmp(table->name, name) == 0)
            return table->label;
    return strcmp(schema, "public") == 0 ? name : nullptr;
}

/* pg_dump writes such casts after literals. */
static bool is_redundant_cast(sl_sql_text query, size_t index) {
    if (sl_get_token(query, index) != PG_QUERY__TOKEN__TYPECAST || sl_get_token(query, index + 2) == '(' ||
        sl_get_token(query, index + 2) == '[')
        return false;
    return sl_get_token(query, index - 1) == PG_QUERY__TOKEN__SCONST
               ? sl_get_token(query, index + 1) == PG_QUERY__TOKEN__TEXT_P
               : sl_get_token(query, index + 1) == PG_QUERY__TOKEN__NUMERIC &&
                     sl_get_token(query, index - 2) == PG_QUERY__TOKEN__ICONST && sl_get_token(query, index - 3) == '(';
}

static const char *rewrite_query(const sl_project *project, sl_sql_text query) {
    const char **suffixes = sl_arena_alloc(query.arena, query.tokens.count, sizeof *suffixes);
    sl_buffer out = {};
    for (size_t i = 0; i < query.tokens.count; i++) {
        if (sl_get_token(query, i) == PG_QUERY__TOKEN__ORDER) add_null_ordering(query, i + 1, suffixes);
        if (i && query.tokens.items[i - 1]->end < query.tokens.items[i]->start) sl_buffer_add_byte(&out, ' ');
        const char *name = resolve_qualified_name(project, query, i);
        if (is_redundant_cast(query, i)) i++;
        else
            sl_buffer_add_string(&out, name ? sl_sql_quote_identifier(name, query.arena)
                                            : sl_get_sql_source(query, i, i + 1));
        if (name) i += 2;
        if (suffixes[i]) sl_buffer_add_string(&out, suffixes[i]);
    }
    return sl_arena_take_buffer(query.arena, &out);
}

static void translate_view(view_checker *self, const sl_project *project, const sl_object *object,
                           sl_sqlite_view *out) {
    const sl_definition view = sl_read_view_definition(object, self->arena);
    const sl_sql_text query = sl_get_view_query(&view);
    const char *text = rewrite_query(project, query);
    sl_error unused;
    const sl_node *root =
        sl_sql_parse_statement(&(sl_config_entry){.text = text, .file = SL_DDL_FILE}, self->arena, &unused);
    *out = (sl_sqlite_view){.name = object->name,
                            .definition = sl_arena_printf(self->arena, "%s AS %s", sl_get_view_columns(&view), text)};
    /* INTERSECT binds more tightly than UNION only in PostgreSQL. */
    if (!root || view.modifier == PG_QUERY__TOKEN__RECURSIVE || sl_mentions_identifier(query, "intersect")) {
        out->problem = "it uses syntax that only PostgreSQL has";
        return;
    }
    for (size_t alias_count = SIZE_MAX, previous = 0; alias_count != previous;) { /* an alias may refer to another */
        previous = alias_count;
        sl_sql_any_node(root, add_alias, self);
        alias_count = 0;
        for (name_class class = 0; class < CLASS_COUNT; class++) alias_count += self->names[class].count;
    }
    if (sl_sql_any_node(root, is_not_portable, self)) out->problem = self->problem;
}

sl_sqlite_views sl_sqlite_translate_views(const sl_project *project, sl_arena *arena) {
    view_checker self = {.arena = arena};
    for (const sl_table *table = project->tables; table < project->tables + project->table_count; table++)
        for (size_t i = 0; i < table->column_count; i++)
            for (name_class class = 0; class < CLASS_COUNT; class++)
                if (is_in_class(table->columns[i].type.id, class))
                    sl_names_add(&self.names[class], table->columns[i].name, arena);
    sl_sqlite_views views = {};
    for (size_t i = 0; i < project->object_count; i++)
        if (project->objects[i].kind == SL_OBJECT_VIEW)
            translate_view(&self, project, &project->objects[i], SL_ARENA_APPEND(arena, views.items, views.count));
    return views;
}
