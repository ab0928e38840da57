/* compile.c: the compiler's entry points, and the traversal of the parse tree. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "transform/expr/compiler.h"
#include "transform/expr/string_util.h"

sl_expr_node *sl_compiler_abort(sl_compiler *c) {
    c->failed = true;
    return nullptr;
}

sl_expr_node *sl_compile_error(sl_compiler *c, const char *hint, const char *format, ...) {
    if (c->failed) return nullptr;
    char message[sizeof c->err->message];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    sl_error_set(c->err, SL_BAD_SETUP, "%s", message);
    if (hint) sl_error_set_hint(c->err, "%s", hint);
    return sl_compiler_abort(c);
}

/* The parser returns any number that is not a 32-bit integer as text. */
static sl_expr_node *translate_number(sl_compiler *c, const char *text) {
    char *end = nullptr;
    errno = 0;
    const sl_value value = {.integer = strtoll(text, &end, 10)};
    if (*end || errno)
        return sl_coerce_node(c, sl_make_literal(c, sl_text_from_cstr(text)), sl_make_type(SL_NUMERIC), SL_IMPLICIT);
    return sl_make_constant(c, sl_make_type(value.integer == (int32_t)value.integer ? SL_INTEGER : SL_BIGINT), &value);
}

static sl_expr_node *translate_constant(sl_compiler *c, const PgQuery__AConst *ast) {
    if (ast->isnull) return sl_make_literal(c, (sl_text){});
    switch (ast->val_case) {
    case PG_QUERY__A__CONST__VAL_IVAL:
        return sl_make_constant(c, sl_make_type(SL_INTEGER), &(sl_value){.integer = ast->ival->ival});
    case PG_QUERY__A__CONST__VAL_BOOLVAL:
        return sl_make_constant(c, sl_make_type(SL_BOOLEAN), &(sl_value){.integer = ast->boolval->boolval != 0});
    case PG_QUERY__A__CONST__VAL_FVAL: return translate_number(c, ast->fval->fval);
    case PG_QUERY__A__CONST__VAL_SVAL: {
        const sl_text text = sl_text_from_cstr(ast->sval->sval);
        if (sl_is_valid_utf8(text)) return sl_make_literal(c, text);
        return sl_compile_error(c, "Save the file as UTF-8.", "a quoted text is not valid UTF-8");
    }
    default: return sl_compile_error(c, nullptr, "bit strings are not supported");
    }
}

static sl_expr_node *translate_column(sl_compiler *c, const PgQuery__ColumnRef *ast) {
    const char *name = sl_sql_get_last_name(ast->fields, ast->n_fields);
    if (!name) return sl_compile_error(c, "Name one column.", "\"*\" is allowed only in count(*)");
    if (ast->n_fields == 1) return sl_make_column_ref(c, name, SL_BIND_VALUE);
    return sl_compile_error(
        c, "Write this table's columns by their bare names, and another's as lookup(table.column, key).",
        "column \"%s.%s\" cannot be used here", sl_sql_get_string(ast->fields[0]), name);
}

static sl_expr_node *translate_bool_expr(sl_compiler *c, const PgQuery__BoolExpr *ast) {
    const sl_expr_nodes args = sl_translate_all(c, ast->args, ast->n_args);
    if (ast->boolop == PG_QUERY__BOOL_EXPR_TYPE__NOT_EXPR) return sl_make_not(c, args.items[0]);
    return sl_make_and_or(c, ast->boolop == PG_QUERY__BOOL_EXPR_TYPE__OR_EXPR, args);
}

static sl_expr_node *translate_null_test(sl_compiler *c, const PgQuery__NullTest *ast) {
    sl_expr_node *test = sl_make_is_null(c, sl_translate(c, ast->arg));
    return ast->nulltesttype == PG_QUERY__NULL_TEST_TYPE__IS_NULL ? test : sl_make_not(c, test);
}

static sl_expr_node *translate_subscript(sl_compiler *c, const PgQuery__AIndirection *ast) {
    const sl_node *index = ast->indirection[0];
    if (ast->n_indirection > 1 || index->node_case != PG_QUERY__NODE__NODE_A_INDICES || index->a_indices->is_slice)
        return sl_compile_error(c, "For JSON, use -> and ->>.", "only one subscript, such as [1], may follow a value");
    sl_expr_node *list = sl_translate(c, ast->arg);
    return sl_resolve_call(c, "[]", SL_NODES(c, list, sl_translate(c, index->a_indices->uidx)), nullptr);
}

static sl_expr_node *translate_array(sl_compiler *c, const PgQuery__AArrayExpr *ast) {
    const sl_expr_nodes elements = sl_translate_all(c, ast->elements, ast->n_elements);
    if (sl_select_common_type(c, elements, "ARRAY").id != SL_STRING)
        return sl_compile_error(c, "Cast its elements to text, or use CASE.",
                                "ARRAY[...] supports only text elements, except after ANY and ALL");
    return sl_resolve_call(c, "[,]", elements, nullptr);
}

static sl_expr_node *translate_collation(sl_compiler *c, const PgQuery__CollateClause *ast) {
    const char *name = sl_sql_get_last_name(ast->collname, ast->n_collname);
    if (strcmp(name, "C") == 0 || strcmp(name, "POSIX") == 0)
        return sl_resolve_default_type(c, sl_translate(c, ast->arg));
    return sl_compile_error(c, "Text compares by bytes. Compare lower(unaccent(x)) to ignore case and accents.",
                            "collation \"%s\" is not supported", name);
}

sl_expr_node *sl_translate(sl_compiler *c, const sl_node *ast) {
    if (c->failed) return nullptr;
    switch (ast->node_case) {
    case PG_QUERY__NODE__NODE_A_CONST: return translate_constant(c, ast->a_const);
    case PG_QUERY__NODE__NODE_COLUMN_REF: return translate_column(c, ast->column_ref);
    case PG_QUERY__NODE__NODE_A_EXPR: return sl_translate_operator(c, ast->a_expr);
    case PG_QUERY__NODE__NODE_FUNC_CALL: return sl_translate_call(c, ast->func_call);
    case PG_QUERY__NODE__NODE_BOOL_EXPR: return translate_bool_expr(c, ast->bool_expr);
    case PG_QUERY__NODE__NODE_NULL_TEST: return translate_null_test(c, ast->null_test);
    case PG_QUERY__NODE__NODE_BOOLEAN_TEST: return sl_translate_boolean_test(c, ast->boolean_test);
    case PG_QUERY__NODE__NODE_CASE_EXPR: return sl_translate_case(c, ast->case_expr);
    case PG_QUERY__NODE__NODE_A_INDIRECTION: return translate_subscript(c, ast->a_indirection);
    case PG_QUERY__NODE__NODE_COLLATE_CLAUSE: return translate_collation(c, ast->collate_clause);
    case PG_QUERY__NODE__NODE_TYPE_CAST:
        return sl_translate_cast(c, sl_translate(c, ast->type_cast->arg), ast->type_cast->type_name);
    case PG_QUERY__NODE__NODE_COALESCE_EXPR:
        return sl_make_coalesce(c, sl_translate_all(c, ast->coalesce_expr->args, ast->coalesce_expr->n_args));
    case PG_QUERY__NODE__NODE_MIN_MAX_EXPR:
        return sl_make_min_max(c, ast->min_max_expr->op == PG_QUERY__MIN_MAX_OP__IS_GREATEST,
                               sl_translate_all(c, ast->min_max_expr->args, ast->min_max_expr->n_args));
    case PG_QUERY__NODE__NODE_SQLVALUE_FUNCTION:
        if (ast->sqlvalue_function->op < PG_QUERY__SQLVALUE_FUNCTION_OP__SVFOP_CURRENT_ROLE)
            return sl_reject_volatile(c, sl_sql_deparse(ast, c->arena));
        return sl_compile_error(c, "If a column has that name, write it in double quotes.",
                                "%s is known only to a database", sl_sql_deparse(ast, c->arena));
    case PG_QUERY__NODE__NODE_SUB_LINK:
        return sl_compile_error(c, "Use lookup(table.column, key) to read another table.",
                                "subqueries are not supported");
    case PG_QUERY__NODE__NODE_A_ARRAY_EXPR: return translate_array(c, ast->a_array_expr);
    default: return sl_compile_error(c, nullptr, "this kind of expression is not supported: %s", c->setting->text);
    }
}

sl_expr_nodes sl_translate_all(sl_compiler *c, sl_node *const *ast_nodes, size_t count) {
    const sl_expr_nodes nodes = sl_nodes_new(c, count);
    for (size_t i = 0; i < count; i++) nodes.items[i] = sl_translate(c, ast_nodes[i]);
    return nodes;
}

sl_compiler sl_compiler_init(const sl_config_entry *setting, const sl_scope *scope, sl_error *err) {
    sl_expr *expr = sl_arena_alloc(scope->arena, 1, sizeof *expr);
    return (sl_compiler){.setting = setting, .scope = scope, .arena = scope->arena, .expr = expr, .err = err};
}

sl_expr *sl_compiler_finish(sl_compiler *c, sl_expr_node *root) {
    assert(root || c->failed);
    c->expr->root = root;
    if (!c->failed) return c->expr;
    sl_expr_free(c->expr);
    if (c->setting->file) sl_error_set_location(c->err, c->setting->file, c->setting->line);
    return nullptr;
}

static bool depends_on_zone(const sl_expr_node *node) {
    bool depends = node->assumes_zone;
    for (size_t i = 0; i < node->arg_count && node->type.id == SL_TIMESTAMPTZ; i++)
        depends |= depends_on_zone(node->args[i]);
    return depends;
}

static sl_expr_node *convert_to_target(sl_compiler *c, sl_expr_node *node, const sl_type *target) {
    if (!target || !node) return sl_resolve_default_type(c, node);
    if (target->id == SL_TIMESTAMPTZ && !c->scope->zone && depends_on_zone(node))
        node = sl_coerce_node(c, node, sl_make_type(SL_TIMESTAMP), SL_ASSIGNMENT);
    const bool lacks_zone = node->type.id == SL_TIMESTAMP || node->type.id == SL_DATE;
    /* Convert through text, so that a zoneless time is counted in the format stats and not silently treated as UTC. */
    if (target->id == SL_TIMESTAMPTZ && lacks_zone && !c->scope->zone)
        node = sl_cast_to_text(c, node, sl_make_type(SL_STRING));
    return sl_coerce_node(c, node, *target, SL_ASSIGNMENT);
}

sl_expr *sl_expr_compile(const sl_config_entry *setting, const sl_scope *scope, const sl_type *target, sl_error *err) {
    const sl_node *ast = sl_sql_parse_expression(setting, scope->arena, err);
    if (!ast) return nullptr;
    sl_compiler c = sl_compiler_init(setting, scope, err);
    return sl_compiler_finish(&c, convert_to_target(&c, sl_translate(&c, ast), target));
}

sl_expr *sl_expr_compile_column(const char *name, const sl_config_entry *location, const sl_scope *scope,
                                const sl_type *target, sl_error *err) {
    sl_compiler c = sl_compiler_init(location, scope, err);
    return sl_compiler_finish(&c, convert_to_target(&c, sl_make_column_ref(&c, name, SL_BIND_VALUE), target));
}

static sl_expr *compile_sort_key(sl_compiler *c, const PgQuery__SortBy *term) {
    if (term->sortby_dir == PG_QUERY__SORT_BY_DIR__SORTBY_USING)
        sl_compile_error(c, "Write ASC or DESC.", "USING is not supported");
    if (term->node->node_case == PG_QUERY__NODE__NODE_A_CONST)
        sl_compile_error(c, "Name the column, without single quotes.", "a sort key cannot be a constant");
    return sl_compiler_finish(c, sl_require_sortable(c, sl_translate(c, term->node)));
}

sl_sort_term *sl_translate_order(sl_compiler *c, const sl_scope *scope, sl_node *const *ast_nodes, size_t count) {
    sl_sort_term *terms = sl_arena_alloc(c->arena, count, sizeof *terms);
    for (size_t i = 0; i < count && !c->failed; i++) {
        const PgQuery__SortBy *term = ast_nodes[i]->sort_by;
        sl_compiler inner = sl_compiler_init(c->setting, scope, c->err);
        terms[i].expr = compile_sort_key(&inner, term);
        terms[i].descending = term->sortby_dir == PG_QUERY__SORT_BY_DIR__SORTBY_DESC;
        terms[i].nulls_first = term->sortby_nulls == PG_QUERY__SORT_BY_NULLS__SORTBY_NULLS_DEFAULT
                                   ? terms[i].descending
                                   : term->sortby_nulls == PG_QUERY__SORT_BY_NULLS__SORTBY_NULLS_FIRST;
        c->failed = inner.failed;
    }
    for (size_t i = 0; i < count && c->failed; i++) sl_expr_free(terms[i].expr);
    return terms;
}

bool sl_expr_compile_order(const sl_config_entry *setting, const sl_scope *scope, sl_sort_term **terms, size_t *count,
                           sl_error *err) {
    sl_node **ast_nodes = nullptr;
    size_t node_count = 0;
    if (!sl_sql_parse_order_by(setting, scope->arena, &ast_nodes, &node_count, err)) return false;
    sl_compiler c = sl_compiler_init(setting, scope, err);
    *terms = sl_translate_order(&c, scope, ast_nodes, node_count);
    *count = c.failed ? 0 : node_count;
    return !c.failed;
}

sl_type sl_expr_get_type(const sl_expr *expr) { return expr->root->type; }

void sl_expr_free(sl_expr *expr) {
    while (expr && expr->resource_count) {
        const sl_resource resource = expr->resources[--expr->resource_count];
        resource.release(resource.prepared);
    }
}
