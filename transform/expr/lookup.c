/* lookup.c: translates lookup(table.column, ...), by key and as of a bound. */
#include "transform/expr/compiler.h"

static const char USAGE[] = "Write lookup(table.column, key), lookup(table.column, unique_column => value) or "
                            "lookup(table.column, other_column => value, date_column <= value).";

static void eval_lookup(const sl_call *call) {
    /* call->out.states is SL_NULL in skipped rows, whose key values are undefined. */
    uint8_t *key_states = memcpy(sl_arena_alloc_bytes(call->arena, call->row_count), call->out.states, call->row_count);
    sl_vector *keys = sl_arena_alloc_array(call->arena, call->arg_count, sizeof *keys);
    for (size_t i = 0; i < call->arg_count; i++) keys[i] = (sl_vector){call->args[i].values, key_states};
    call->ctx->lookup_rows(call->ctx->user_data, call->node->id, keys, call->row_count, call->out);
}

static sl_expr_node *convert_key(sl_compiler *c, sl_expr_node *node, sl_type type) {
    if (c->failed) return nullptr;
    const sl_type_id from = node->type.id;
    if (sl_is_integer(from) && sl_is_integer(type.id)) return node; /* all integer types share a key encoding */
    /* Convert through text so that 2.5 is an invalid integer; an assignment cast would match key 3. */
    if (sl_is_integer(type.id) && sl_get_category(from) == SL_CATEGORY_NUMBER)
        node = sl_cast_to_text(c, node, sl_make_type(SL_STRING));
    return sl_coerce_node(c, node, type, SL_ASSIGNMENT);
}

/* Returns the orderings that satisfy `ast` if it is a comparison by <, <=, > or >=, else 0. */
static sl_order_mask get_inequality(const sl_node *ast) {
    if (ast->node_case != PG_QUERY__NODE__NODE_A_EXPR || ast->a_expr->kind != PG_QUERY__A__EXPR__KIND__AEXPR_OP ||
        !ast->a_expr->lexpr)
        return 0;
    const char *name = sl_sql_get_last_name(ast->a_expr->name, ast->a_expr->n_name);
    if ((name[0] != '<' && name[0] != '>') || (name[1] && strcmp(name + 1, "=") != 0)) return 0;
    return (name[0] == '<' ? SL_LESS : SL_GREATER) | (name[1] ? SL_EQUAL : 0);
}

const char *sl_parse_lookup(const PgQuery__FuncCall *ast, sl_arena *arena, sl_lookup_call *out) {
    *out = (sl_lookup_call){};
    if (ast->n_args < 2 || !(out->column = sl_get_name_part(ast->args[0], 2, 1)))
        return "lookup needs a table's column and a key";
    out->table = sl_get_name_part(ast->args[0], 2, 0);
    out->key_count = ast->n_args - 1;
    for (size_t i = 1; i < ast->n_args; i++) {
        const sl_node *arg = ast->args[i];
        if (arg->node_case == PG_QUERY__NODE__NODE_NAMED_ARG_EXPR)
            sl_names_add(&out->key_names, arg->named_arg_expr->name, arena);
        if (!get_inequality(arg)) continue;
        const char *name = sl_get_name_part(arg->a_expr->lexpr, 1, 0);
        if (i + 1 < ast->n_args) return "lookup takes one comparison, as its last argument";
        if (!name || (get_inequality(arg) & SL_GREATER))
            return "the comparison in lookup must be a bare column name of the other table, then <= or <, then a value";
        sl_names_add(&out->key_names, name, arena);
        out->is_as_of = true;
    }
    return out->key_names.count && out->key_names.count < out->key_count
               ? "lookup needs names for all its keys or for none"
               : nullptr;
}

/* Returns the type to which a bound is rounded, to search a column of `type` that is compared in type `common`. */
static sl_type select_search_type(sl_compiler *c, const char *column, sl_type type, sl_type common) {
    if (sl_is_integer(type.id)) return sl_make_type(SL_BIGINT);
    /* Otherwise the conversion to `common` must preserve the order of the column's values, and keep them distinct. */
    if (type.id != common.id && type.id != SL_DATE && type.id != SL_REAL && !sl_is_string(type.id))
        sl_compile_error(c, sl_arena_printf(c->arena, "Cast the value: (...)::%s.", sl_types[type.id].name),
                         "lookup cannot compare column \"%s\" of type %s with a value of type %s", column,
                         sl_types[type.id].name, sl_types[common.id].name);
    return type;
}

/* Sets the last two of `args`: the bound in the column's type, and whether a row that equals it matches. No value of
 * that type lies between a bound and its rounded value, so the comparison of those two decides the latter. */
static sl_expr_node *make_as_of_call(sl_compiler *c, const sl_lookup_call *lookup, const sl_node *comparison,
                                     sl_expr_node proto, sl_expr_nodes args) {
    const size_t last = lookup->key_count - 1;
    const sl_type type = lookup->key_types[last];
    const sl_order_mask order_mask = get_inequality(comparison);
    sl_expr_node *bound = sl_translate(c, comparison->a_expr->rexpr);
    sl_expr_node *column = sl_require_sortable(c, sl_make_constant(c, type, nullptr));
    const sl_type common = sl_select_common_type(c, SL_NODES(c, column, bound), "a comparison");
    if (c->failed) return nullptr;
    const sl_type search_type = select_search_type(c, lookup->key_names.items[last], type, common);
    if (sl_is_unresolved(bound)) bound = sl_coerce_node(c, bound, common, SL_IMPLICIT);
    sl_expr_node *shared = sl_make_shared_ref(c, bound);
    args.items[last] = sl_coerce_node(c, shared, search_type, SL_ASSIGNMENT);
    args.items[last + 1] = sl_make_comparison(c, order_mask, args.items[last], shared);
    return sl_bind_shared(c, bound, shared, sl_node_new(c, proto, args));
}

sl_expr_node *sl_translate_lookup(sl_compiler *c, const PgQuery__FuncCall *ast) {
    if (!c->scope->bind_lookup) return sl_compile_error(c, "Look the value up in [set].", "lookup is not allowed here");
    sl_lookup_call lookup;
    const char *error = sl_parse_lookup(ast, c->arena, &lookup);
    if (error) return sl_compile_error(c, USAGE, "%s", error);
    /* Bind before the arguments do, since only the outermost lookup may return a generated id. */
    if (!c->scope->bind_lookup(c->scope->context, &lookup, c->err)) return sl_compiler_abort(c);
    const sl_expr_nodes args = sl_nodes_new(c, lookup.key_count + lookup.is_as_of);
    for (size_t i = 0; i < lookup.key_count - lookup.is_as_of; i++) {
        const sl_node *arg = lookup.key_names.count ? ast->args[i + 1]->named_arg_expr->arg : ast->args[i + 1];
        args.items[i] = convert_key(c, sl_translate(c, arg), lookup.key_types[i]);
    }
    sl_expr_node proto = sl_init_call(eval_lookup, lookup.type);
    proto.id = lookup.id;
    return lookup.is_as_of ? make_as_of_call(c, &lookup, ast->args[lookup.key_count], proto, args)
                           : sl_node_new(c, proto, args);
}
