/* conditional.c: CASE and COALESCE. Each evaluates an argument only for the rows that need it, records the branch
 * selected for each row, and gathers the values once at the end. */
#include "transform/expr/compiler.h"
#include "types/vector_ops.h"

typedef struct {
    const sl_value *values;
    const uint8_t *states;
    size_t row_mask; /* 0 if one value applies to every row, else SIZE_MAX */
} branch_result;

static branch_result make_constant_result(const sl_expr_node *node, bool is_null) {
    static const uint8_t states[] = {SL_PRESENT, SL_NULL};
    return (branch_result){.values = &node->value, .states = &states[is_null]};
}

static branch_result eval_branch(const sl_expr_node *node, const sl_eval_state *eval, const uint8_t *skip_mask) {
    if (sl_is_constant(node)) return make_constant_result(node, node->is_null);
    if (!sl_has_active_rows(eval, skip_mask)) return make_constant_result(node, true);
    const sl_vector vector = sl_eval_node(node, eval, skip_mask);
    return (branch_result){.values = vector.values, .states = vector.states, .row_mask = SIZE_MAX};
}

static sl_vector gather_results(const sl_eval_state *eval, const branch_result *branches, const uint32_t *selected) {
    const size_t row_count = eval->ctx->row_count;
    const sl_vector out = sl_vector_new(eval->ctx->arena, row_count);
    for (size_t row = 0; row < row_count; row++) {
        const branch_result branch = branches[selected[row]];
        out.values[row] = branch.values[row & branch.row_mask];
        out.states[row] = branch.states[row & branch.row_mask];
    }
    return out;
}

/* Selects `branch_index` for each row where `excluded` is 0, and marks the row as resolved. */
static void select_branch(size_t row_count, const uint8_t *restrict excluded, uint32_t branch_index,
                          uint32_t *restrict selected, uint8_t *restrict resolved) {
    for (size_t row = 0; row < row_count; row++) {
        selected[row] |= excluded[row] ? 0 : branch_index;
        resolved[row] |= !excluded[row];
    }
}

static sl_vector eval_coalesce(const sl_expr_node *node, const sl_eval_state *eval, const uint8_t *skip_mask) {
    const size_t row_count = eval->ctx->row_count;
    const sl_vector first = sl_eval_node(node->args[0], eval, skip_mask);
    if (!memchr(first.states, SL_NULL, row_count)) return first;
    branch_result *branches = sl_arena_alloc_array(eval->ctx->arena, node->arg_count, sizeof *branches);
    uint32_t *selected = sl_arena_alloc(eval->ctx->arena, row_count, sizeof *selected);
    uint8_t *resolved = sl_mask_copy(eval, skip_mask);
    uint8_t *excluded = sl_mask_copy(eval, skip_mask);
    branches[0] = (branch_result){.values = first.values, .states = first.states, .row_mask = SIZE_MAX};
    for (uint32_t i = 0; i < node->arg_count; i++) {
        if (i) branches[i] = eval_branch(node->args[i], eval, resolved);
        if (branches[i].row_mask) memcpy(excluded, branches[i].states, row_count);
        else memset(excluded, branches[i].states[0], row_count);
        sl_mask_or(excluded, resolved, row_count);
        select_branch(row_count, excluded, i, selected, resolved);
    }
    return gather_results(eval, branches, selected);
}

sl_expr_node *sl_make_coalesce(sl_compiler *c, sl_expr_nodes args) {
    return sl_make_conditional(c, (sl_expr_node){.evaluate = eval_coalesce, .branch_count = args.count}, args,
                               "COALESCE");
}

/* The arguments are the conditions, then the ELSE value, then the THEN value of each condition. */
static sl_vector eval_case(const sl_expr_node *node, const sl_eval_state *eval, const uint8_t *skip_mask) {
    const size_t row_count = eval->ctx->row_count;
    const size_t when_count = node->branch_count - 1;
    branch_result *branches = sl_arena_alloc_array(eval->ctx->arena, node->branch_count, sizeof *branches);
    uint32_t *selected = sl_arena_alloc(eval->ctx->arena, row_count, sizeof *selected);
    uint8_t *resolved = sl_mask_copy(eval, skip_mask);
    for (uint32_t i = 1; i <= when_count && sl_has_active_rows(eval, resolved); i++) {
        uint8_t *excluded = sl_test_node(node->args[i - 1], eval, resolved);
        for (size_t row = 0; row < row_count; row++) excluded[row] = resolved[row] | (excluded[row] != SL_TRUE);
        select_branch(row_count, excluded, i, selected, resolved);
        branches[i] = eval_branch(node->args[when_count + i], eval, excluded);
    }
    branches[0] = eval_branch(node->args[when_count], eval, resolved);
    return gather_results(eval, branches, selected);
}

/* As eval_case, but one lookup of args[0] in a constant set replaces all the conditions. */
static sl_vector eval_switch(const sl_expr_node *node, const sl_eval_state *eval, const uint8_t *skip_mask) {
    const size_t row_count = eval->ctx->row_count;
    const sl_vector operand = sl_eval_node(node->args[0], eval, skip_mask);
    uint8_t *excluded = sl_mask_copy(eval, operand.states);
    sl_mask_or(excluded, skip_mask, row_count);
    const uint32_t *selected = sl_constant_set_find(node->prepared, eval, operand.values, excluded);
    branch_result *branches = sl_arena_alloc_array(eval->ctx->arena, node->branch_count, sizeof *branches);
    for (uint32_t i = 0; i < node->branch_count; i++) {
        const sl_expr_node *branch = node->args[1 + i];
        if (!sl_is_constant(branch))
            for (size_t row = 0; row < row_count; row++) excluded[row] = skip_mask[row] | (selected[row] != i);
        branches[i] = eval_branch(branch, eval, excluded);
    }
    return gather_results(eval, branches, selected);
}

/* True if every WHEN value is a constant that can be compared with `operand` without conversion. */
static bool can_use_switch(const sl_expr_node *operand, sl_expr_nodes whens) {
    const sl_type_id id = operand->type.id;
    if (operand->type.variant == SL_CITEXT) return false;
    for (size_t i = 0; i < whens.count; i++) {
        const sl_expr_node *when = whens.items[i];
        const bool is_compatible = sl_is_integer(id)
                                       ? sl_is_integer(when->type.id)
                                       : when->typing == SL_LITERAL && !when->enum_type_name && id == SL_STRING;
        if (!sl_is_constant(when) || !is_compatible) return false;
    }
    return true;
}

sl_expr_node *sl_translate_case(sl_compiler *c, const PgQuery__CaseExpr *ast) {
    const size_t count = ast->n_args;
    const sl_expr_nodes args = sl_nodes_new(c, 2 * count + 1);
    sl_expr_node *operand = ast->arg ? sl_translate(c, ast->arg) : nullptr;
    if (operand && (operand->typing == SL_LITERAL || operand->type.id == SL_VARCHAR))
        operand = sl_coerce_node(c, operand, sl_make_type(SL_STRING), SL_IMPLICIT);
    for (size_t i = 0; i < count; i++) {
        args.items[i] = sl_translate(c, ast->args[i]->case_when->expr);
        args.items[count + 1 + i] = sl_translate(c, ast->args[i]->case_when->result);
    }
    args.items[count] = ast->defresult ? sl_translate(c, ast->defresult) : sl_make_literal(c, (sl_text){});
    if (c->failed) return nullptr;
    const sl_expr_nodes whens = {.items = args.items, .count = count};
    if (operand && can_use_switch(operand, whens)) {
        const sl_expr_node proto = {.evaluate = eval_switch,
                                    .branch_count = count + 1,
                                    .prepared = sl_constant_set_new(c, operand->type, whens)};
        args.items[count - 1] = operand;
        return sl_make_conditional(c, proto, (sl_expr_nodes){args.items + count - 1, count + 2}, "CASE");
    }
    sl_expr_node *ref = operand ? sl_make_shared_ref(c, operand) : nullptr;
    for (size_t i = 0; i < count; i++)
        args.items[i] =
            operand ? sl_make_comparison(c, SL_EQUAL, ref, args.items[i]) : sl_coerce_to_boolean(c, args.items[i]);
    return sl_bind_shared(
        c, operand, ref,
        sl_make_conditional(c, (sl_expr_node){.evaluate = eval_case, .branch_count = count + 1}, args, "CASE"));
}
