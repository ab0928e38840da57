/* operators.c: translates operators, from a + b to BETWEEN and ANY. */
#include "transform/expr/compiler.h"
#include "transform/expr/text_array.h"

enum { MAX_ROW_VALUES = 16 }; /* each value adds a level to the node tree */

static sl_order_mask get_order_mask(const char *symbol) {
    static const struct {
        const char *symbol;
        sl_order_mask order_mask;
    } comparisons[] = {{"=", SL_EQUAL},   {"<>", SL_NOT_EQUAL},       {"<", SL_LESS},
                       {">", SL_GREATER}, {"<=", SL_LESS | SL_EQUAL}, {">=", SL_GREATER | SL_EQUAL}};
    for (size_t i = 0; i < SL_COUNT(comparisons); i++)
        if (strcmp(symbol, comparisons[i].symbol) == 0) return comparisons[i].order_mask;
    return 0;
}

/* One operand must be text, and the other is cast to text. A chain of || becomes one call, which copies once. */
static sl_expr_node *make_concat(sl_compiler *c, sl_expr_node *left, sl_expr_node *right) {
    const sl_type text = sl_make_type(SL_STRING);
    const sl_expr_node *other = sl_is_string(left->type.id) ? right : left;
    const bool has_unresolved = sl_is_unresolved(left) || sl_is_unresolved(right);
    if (other->type.id == SL_OPAQUE || (other->type.id == SL_JSONB && has_unresolved))
        return sl_compile_error(c, "Cast it to text first.", "|| is not supported for %s", sl_describe_type(other));
    if (!sl_is_string(left->type.id) && !sl_is_string(right->type.id))
        return sl_resolve_call(c, "||", SL_NODES(c, left, right), nullptr);
    left = sl_coerce_node(c, left, text, SL_EXPLICIT);
    sl_expr_node *pair =
        sl_resolve_call(c, "||", SL_NODES(c, left, sl_coerce_node(c, right, text, SL_EXPLICIT)), nullptr);
    if (!pair || !pair->kernel || pair->kernel != left->kernel || left->accepts_nulls) return pair;
    const sl_expr_nodes chain = sl_nodes_new(c, left->arg_count + 1);
    memcpy(chain.items, left->args, left->arg_count * sizeof(sl_expr_node *));
    chain.items[left->arg_count] = pair->args[1];
    return sl_node_new(c, *pair, chain);
}

static sl_expr_node *make_binary_op(sl_compiler *c, const char *symbol, sl_expr_node *left, sl_expr_node *right) {
    if (c->failed) return nullptr;
    if (get_order_mask(symbol)) return sl_make_comparison(c, get_order_mask(symbol), left, right);
    if (strcmp(symbol, "||") == 0) return make_concat(c, left, right);
    if (strcmp(symbol, "==") == 0) return sl_compile_error(c, "Write a single =.", "operator == does not exist");
    if (strchr(symbol, '~')) left = sl_make_padded_char(c, left);
    if (left->type.variant == SL_CITEXT && symbol[strlen(symbol) - 1] == '~')
        symbol = sl_arena_printf(c->arena, "%s*", symbol);
    if (strncmp(symbol, "!~", 2) == 0)
        return sl_make_not(c, sl_resolve_call(c, symbol + 1, SL_NODES(c, left, right), nullptr));
    return sl_resolve_call(c, symbol, SL_NODES(c, left, right), nullptr);
}

static sl_expr_nodes parse_array_literal(sl_compiler *c, sl_text literal) {
    sl_expr_nodes elements = {};
    sl_list_cursor cursor = sl_list_open_cursor(literal);
    for (sl_text element; sl_list_next(&cursor, c->arena, &element);)
        *SL_ARENA_APPEND(c->arena, elements.items, elements.count) = sl_make_literal(c, element);
    if (!cursor.finished)
        sl_compile_error(c, "Write it as ARRAY['a', 'b'].", "'%.*s' is not a list",
                         SL_TEXT_ARGS(sl_text_truncate(literal, 200)));
    return elements;
}

/* Returns false unless `ast` is ARRAY[...] or '{...}', inside any number of casts, as pg_dump writes them. */
static bool get_array_elements(sl_compiler *c, const sl_node *ast, bool is_cast, sl_expr_nodes *elements) {
    if (ast->node_case == PG_QUERY__NODE__NODE_TYPE_CAST) {
        PgQuery__TypeName element_type = *ast->type_cast->type_name;
        if (!element_type.n_array_bounds || !get_array_elements(c, ast->type_cast->arg, true, elements)) return false;
        element_type.n_array_bounds = 0;
        for (size_t i = 0; i < elements->count; i++)
            elements->items[i] = sl_translate_cast(c, elements->items[i], &element_type);
    } else if (ast->node_case == PG_QUERY__NODE__NODE_A_ARRAY_EXPR) {
        *elements = sl_translate_all(c, ast->a_array_expr->elements, ast->a_array_expr->n_elements);
        const sl_type type = is_cast ? sl_make_type(SL_STRING) : sl_select_common_type(c, *elements, "ARRAY");
        for (size_t i = 0; i < elements->count && type.id != SL_STRING; i++)
            elements->items[i] = sl_coerce_node(c, elements->items[i], type, SL_IMPLICIT);
    } else if (ast->node_case == PG_QUERY__NODE__NODE_A_CONST &&
               ast->a_const->val_case == PG_QUERY__A__CONST__VAL_SVAL) {
        const sl_expr_node *literal = sl_translate(c, ast);
        *elements = literal ? parse_array_literal(c, literal->value.text) : (sl_expr_nodes){};
    } else {
        return false;
    }
    return true;
}

static sl_expr_node *make_any_all(sl_compiler *c, const char *symbol, sl_expr_node *left, const sl_node *list,
                                  bool is_any) {
    const bool is_membership = get_order_mask(symbol) == (is_any ? SL_EQUAL : SL_NOT_EQUAL);
    sl_expr_nodes elements = {};
    const bool is_literal = get_array_elements(c, list, false, &elements);
    if (c->failed) return nullptr;
    const bool is_text_array = list->node_case == PG_QUERY__NODE__NODE_A_ARRAY_EXPR &&
                               left->type.variant == SL_CITEXT &&
                               sl_select_common_type(c, elements, "ARRAY").variant != SL_CITEXT;
    if (is_text_array && get_order_mask(symbol)) left = sl_coerce_node(c, left, sl_make_type(SL_STRING), SL_IMPLICIT);
    if (c->failed) return nullptr;
    if (!is_literal && !is_membership) return sl_compile_error(c, nullptr, "ANY and ALL need ARRAY[...] here");
    if (!is_literal || (is_membership && left->type.id != SL_REAL)) {
        sl_expr_node *test = is_literal
                                 ? sl_make_in_list(c, left, elements)
                                 : sl_resolve_call(c, "= ANY", SL_NODES(c, left, sl_translate(c, list)), nullptr);
        return is_any ? test : sl_make_not(c, test);
    }
    sl_expr_node *value = sl_make_shared_ref(c, left);
    for (size_t i = 0; i < elements.count; i++) elements.items[i] = make_binary_op(c, symbol, value, elements.items[i]);
    return sl_bind_shared(c, left, value, sl_make_and_or(c, is_any, elements));
}

static sl_expr_node *make_range_test(sl_compiler *c, sl_expr_node *value, sl_expr_node *low, sl_expr_node *high) {
    sl_expr_node *lower_test = sl_make_comparison(c, SL_GREATER | SL_EQUAL, value, low);
    return sl_make_and_or(c, false, SL_NODES(c, lower_test, sl_make_comparison(c, SL_LESS | SL_EQUAL, value, high)));
}

static sl_expr_node *make_between(sl_compiler *c, sl_expr_node *left, const PgQuery__List *list, bool symmetric) {
    const sl_expr_nodes bounds = sl_translate_all(c, list->items, list->n_items);
    if (c->failed) return nullptr;
    if (left->typing == SL_UNTYPED) /* parse it once, as one type for both bounds */
        left = sl_coerce_node(c, left,
                              sl_select_common_type(c, SL_NODES(c, left, bounds.items[0], bounds.items[1]), "BETWEEN"),
                              SL_IMPLICIT);
    sl_expr_node *value = sl_make_shared_ref(c, left);
    if (!symmetric) return sl_bind_shared(c, left, value, make_range_test(c, value, bounds.items[0], bounds.items[1]));
    sl_expr_node *low = sl_make_shared_ref(c, bounds.items[0]);
    sl_expr_node *high = sl_make_shared_ref(c, bounds.items[1]);
    sl_expr_node *ascending = make_range_test(c, value, low, high);
    sl_expr_node *test = sl_make_and_or(c, true, SL_NODES(c, ascending, make_range_test(c, value, high, low)));
    test = sl_bind_shared(c, bounds.items[0], low, sl_bind_shared(c, bounds.items[1], high, test));
    return sl_bind_shared(c, left, value, test);
}

static bool is_row(const sl_node *ast) { return ast->node_case == PG_QUERY__NODE__NODE_ROW_EXPR; }

static sl_expr_node *make_row_equality(sl_compiler *c, sl_expr_nodes left, const sl_node *right, bool nulls_match) {
    if (!is_row(right) || right->row_expr->n_args != left.count)
        return sl_compile_error(c, nullptr, "a row of %zu values can be compared only with a row of the same length",
                                left.count);
    const sl_expr_nodes tests = sl_translate_all(c, right->row_expr->args, left.count);
    for (size_t i = 0; i < left.count; i++)
        tests.items[i] = nulls_match ? sl_make_not(c, sl_make_is_distinct(c, left.items[i], tests.items[i]))
                                     : sl_make_comparison(c, SL_EQUAL, left.items[i], tests.items[i]);
    return sl_make_and_or(c, false, tests);
}

/* Translates (a, b) = (1, 2), and row comparisons by <>, IN and IS DISTINCT FROM. */
static sl_expr_node *make_row_comparison(sl_compiler *c, const PgQuery__AExpr *ast, sl_order_mask order_mask) {
    const bool is_in = ast->kind == PG_QUERY__A__EXPR__KIND__AEXPR_IN;
    const bool is_distinct = ast->kind == PG_QUERY__A__EXPR__KIND__AEXPR_DISTINCT;
    const bool nulls_match = is_distinct || ast->kind == PG_QUERY__A__EXPR__KIND__AEXPR_NOT_DISTINCT;
    if ((order_mask != SL_EQUAL && order_mask != SL_NOT_EQUAL) ||
        !(is_in || nulls_match || ast->kind == PG_QUERY__A__EXPR__KIND__AEXPR_OP))
        return sl_compile_error(c, nullptr,
                                "rows such as (a, b) can be compared only by =, <>, IN and IS DISTINCT FROM");
    const sl_expr_nodes left = sl_translate_all(c, ast->lexpr->row_expr->args, ast->lexpr->row_expr->n_args);
    const sl_expr_nodes values = sl_nodes_new(c, left.count);
    for (size_t i = 0; i < left.count; i++) values.items[i] = sl_make_shared_ref(c, left.items[i]);
    const sl_expr_nodes tests = sl_nodes_new(c, is_in ? ast->rexpr->list->n_items : 1);
    for (size_t i = 0; i < tests.count; i++)
        tests.items[i] = make_row_equality(c, values, is_in ? ast->rexpr->list->items[i] : ast->rexpr, nulls_match);
    sl_expr_node *test = sl_make_and_or(c, true, tests);
    if (left.count > MAX_ROW_VALUES)
        return sl_compile_error(c, nullptr, "a row may have %d values at most", MAX_ROW_VALUES);
    for (size_t i = 0; i < left.count; i++) test = sl_bind_shared(c, left.items[i], values.items[i], test);
    return is_distinct || order_mask == SL_NOT_EQUAL ? sl_make_not(c, test) : test;
}

sl_expr_node *sl_translate_operator(sl_compiler *c, const PgQuery__AExpr *ast) {
    const char *symbol = sl_sql_get_last_name(ast->name, ast->n_name);
    if (!ast->lexpr) return sl_resolve_call(c, symbol, SL_NODES(c, sl_translate(c, ast->rexpr)), nullptr);
    if (is_row(ast->lexpr)) return make_row_comparison(c, ast, get_order_mask(symbol));
    sl_expr_node *left = sl_translate(c, ast->lexpr);
    const sl_node *right = ast->rexpr;
    switch (ast->kind) {
    case PG_QUERY__A__EXPR__KIND__AEXPR_OP_ANY: return make_any_all(c, symbol, left, right, true);
    case PG_QUERY__A__EXPR__KIND__AEXPR_OP_ALL: return make_any_all(c, symbol, left, right, false);
    case PG_QUERY__A__EXPR__KIND__AEXPR_DISTINCT: return sl_make_is_distinct(c, left, sl_translate(c, right));
    case PG_QUERY__A__EXPR__KIND__AEXPR_NOT_DISTINCT:
        return sl_make_not(c, sl_make_is_distinct(c, left, sl_translate(c, right)));
    case PG_QUERY__A__EXPR__KIND__AEXPR_NULLIF: return sl_make_nullif(c, left, sl_translate(c, right));
    case PG_QUERY__A__EXPR__KIND__AEXPR_BETWEEN: return make_between(c, left, right->list, false);
    case PG_QUERY__A__EXPR__KIND__AEXPR_NOT_BETWEEN: return sl_make_not(c, make_between(c, left, right->list, false));
    case PG_QUERY__A__EXPR__KIND__AEXPR_BETWEEN_SYM: return make_between(c, left, right->list, true);
    case PG_QUERY__A__EXPR__KIND__AEXPR_NOT_BETWEEN_SYM:
        return sl_make_not(c, make_between(c, left, right->list, true));
    case PG_QUERY__A__EXPR__KIND__AEXPR_IN: {
        sl_expr_node *test = sl_make_in_list(c, left, sl_translate_all(c, right->list->items, right->list->n_items));
        return get_order_mask(symbol) == SL_EQUAL ? test : sl_make_not(c, test);
    }
    default: return make_binary_op(c, symbol, left, sl_translate(c, right));
    }
}
