/* node.c: node constructors and constant folding. */
#include "transform/expr/compiler.h"

enum { MAX_OPERATIONS = 10000 }; /* each operation allocates a vector until the batch ends */

sl_expr_nodes sl_nodes_new(sl_compiler *c, size_t count) {
    return (sl_expr_nodes){.items = sl_arena_alloc(c->arena, count, sizeof(sl_expr_node *)), .count = count};
}

sl_expr_nodes sl_nodes_copy(sl_compiler *c, sl_expr_node *const *items, size_t count) {
    const sl_expr_nodes nodes = sl_nodes_new(c, count);
    for (size_t i = 0; i < count; i++) nodes.items[i] = items[i];
    return nodes;
}

sl_expr_node *sl_node_copy(sl_compiler *c, const sl_expr_node *node) {
    return memcpy(sl_arena_alloc_array(c->arena, 1, sizeof *node), node, sizeof *node);
}

sl_expr_node *sl_node_new(sl_compiler *c, sl_expr_node proto, sl_expr_nodes args) {
    c->operation_count += args.count > 0;
    if (c->operation_count > MAX_OPERATIONS)
        sl_compile_error(c, "Move a long list of cases into a table, and use lookup.",
                         "the expression has more than %d operations", MAX_OPERATIONS);
    if (c->failed) return nullptr;
    assert(proto.branch_count <= args.count);
    proto.args = args.items;
    proto.arg_count = args.count;
    proto.kernel_type = proto.type;
    proto.zone = c->scope->zone;
    proto.is_zone_fixed = c->scope->is_constraint;
    for (size_t i = proto.branch_count ? args.count - proto.branch_count : 0; i < args.count && !proto.column; i++)
        proto.column = args.items[i]->column;
    return sl_node_copy(c, &proto);
}

sl_expr_node *sl_make_constant(sl_compiler *c, sl_type type, const sl_value *value) {
    sl_expr_node proto = {.evaluate = sl_eval_constant, .type = type, .is_null = !value};
    if (value) proto.value = *value;
    if (value && sl_is_string(type.id)) {
        const sl_text text = value->text;
        const char *copy = sl_arena_strdup(c->arena, text);
        proto.value.text = (sl_text){copy, text.len, text.flags | (strpbrk(copy, ",\"\r\n") ? 0 : SL_TEXT_PLAIN)};
    }
    return sl_node_new(c, proto, (sl_expr_nodes){});
}

sl_expr_node *sl_make_literal(sl_compiler *c, sl_text text) {
    sl_expr_node *node = sl_make_constant(c, sl_make_type(SL_STRING), text.data ? &(sl_value){.text = text} : nullptr);
    if (node) node->typing = SL_LITERAL;
    return node;
}

static void record_error(void *has_error, size_t, const sl_row_error *) { *(bool *)has_error = true; }

sl_expr_node *sl_node_new_folded(sl_compiler *c, sl_expr_node proto, sl_expr_nodes args) {
    sl_expr_node *node = sl_node_new(c, proto, args);
    if (!node) return nullptr;
    for (size_t i = 0; i < args.count; i++)
        if (!sl_is_constant(args.items[i])) return node;

    bool has_error = false; /* if set, the node is not folded, so it fails only for rows that need it */
    const sl_eval_context ctx = {
        .row_count = 1, .arena = c->arena, .user_data = &has_error, .handle_error = record_error};
    sl_evaluator *evaluator = sl_evaluator_new();
    const sl_vector result = sl_expr_evaluate(&(sl_expr){.root = node}, evaluator, &ctx);
    sl_evaluator_free(evaluator);
    c->operation_count -= !has_error && args.count > 0;
    return has_error ? node : sl_make_constant(c, node->type, result.states[0] == SL_PRESENT ? result.values : nullptr);
}

sl_expr_node *sl_make_column_ref(sl_compiler *c, const char *name, sl_binding_mode mode) {
    if (c->failed) return nullptr;
    sl_binding binding = {};
    if (!c->scope->bind_column(c->scope->context, name, mode, &binding, c->err)) return sl_compiler_abort(c);
    const sl_expr_node proto = {.evaluate = sl_eval_column,
                                .type = binding.type,
                                .typing = binding.is_untyped ? SL_UNTYPED : SL_TYPED,
                                .column = binding.name,
                                .id = (uint32_t)binding.slot,
                                .bound_name = name};
    return sl_node_new(c, proto, (sl_expr_nodes){});
}

sl_expr_node *sl_get_cell_node(sl_compiler *c, sl_expr_node *node) {
    if (c->failed) return nullptr;
    if (node->evaluate != sl_eval_column || !node->bound_name || sl_is_string(node->type.id)) return node;
    sl_expr_node *cell = sl_make_column_ref(c, node->bound_name, SL_BIND_CELL);
    if (!cell || !sl_is_string(cell->type.id)) return node;
    cell->typing = SL_UNTYPED;
    return cell;
}

sl_expr_node *sl_make_shared_ref(sl_compiler *c, sl_expr_node *node) {
    if (c->failed) return nullptr;
    if (sl_is_constant(node) || node->evaluate == sl_eval_column) return node;
    const sl_expr_node proto = {.evaluate = sl_eval_shared_ref,
                                .type = node->type,
                                .typing = node->typing == SL_UNTYPED ? SL_UNTYPED : SL_TYPED,
                                .column = node->column,
                                .id = c->shared_count++};
    return sl_node_new(c, proto, (sl_expr_nodes){});
}

sl_expr_node *sl_bind_shared(sl_compiler *c, sl_expr_node *node, const sl_expr_node *ref, sl_expr_node *body) {
    if (c->failed) return nullptr;
    if (ref == node) return body;
    const sl_expr_node proto = {.evaluate = sl_eval_shared_binding,
                                .type = body->type,
                                .typing = body->typing,
                                .branch_count = 1,
                                .id = ref->id};
    return sl_node_new(c, proto, SL_NODES(c, node, body));
}
