/* logic.c: three-valued logic. AND and OR evaluate an argument only for the rows that are still undecided. */
#include "transform/expr/compiler.h"
#include "types/vector_ops.h"

uint8_t *sl_test_node(const sl_expr_node *node, const sl_eval_state *eval, const uint8_t *skip_mask) {
    if (node->test) return node->test(node, eval, skip_mask);
    const size_t row_count = eval->ctx->row_count;
    const sl_vector input = sl_eval_node(node, eval, skip_mask);
    uint8_t *restrict results = sl_arena_alloc_array(eval->ctx->arena, row_count, 1);
    for (size_t row = 0; row < row_count; row++) results[row] = sl_to_truth(input.values[row].integer != 0);
    return sl_set_unknown(results, input.states, row_count);
}

sl_vector sl_eval_predicate(const sl_expr_node *node, const sl_eval_state *eval, const uint8_t *skip_mask) {
    const size_t row_count = eval->ctx->row_count;
    uint8_t *restrict results = node->test(node, eval, skip_mask);
    sl_value *restrict values = sl_arena_alloc_array(eval->ctx->arena, row_count, sizeof *values);
    for (size_t row = 0; row < row_count; row++) values[row].integer = results[row] == SL_TRUE;
    for (size_t row = 0; row < row_count; row++) results[row] = results[row] == SL_UNKNOWN ? SL_NULL : SL_PRESENT;
    return (sl_vector){.values = values, .states = results};
}

/* node->id is the short-circuit value: SL_TRUE for OR, SL_FALSE for AND. */
static uint8_t *test_and_or(const sl_expr_node *node, const sl_eval_state *eval, const uint8_t *skip_mask) {
    const size_t row_count = eval->ctx->row_count;
    const uint8_t short_circuit = (uint8_t)node->id;
    uint8_t *restrict results =
        memset(sl_arena_alloc_array(eval->ctx->arena, row_count, 1), SL_TRUE - short_circuit, row_count);
    uint8_t *decided = sl_mask_copy(eval, skip_mask);
    for (size_t i = 0; i < node->arg_count && sl_has_active_rows(eval, decided); i++) {
        const uint8_t *restrict next = sl_test_node(node->args[i], eval, decided);
        for (size_t row = 0; row < row_count; row++) {
            const uint8_t current = results[row], other = next[row];
            results[row] = short_circuit == SL_TRUE ? SL_MAX(current, other) : SL_MIN(current, other);
        }
        for (size_t row = 0; row < row_count; row++) decided[row] |= results[row] == short_circuit;
    }
    return results;
}

static uint8_t *test_not(const sl_expr_node *node, const sl_eval_state *eval, const uint8_t *skip_mask) {
    uint8_t *results = sl_test_node(node->args[0], eval, skip_mask);
    for (size_t row = 0, row_count = eval->ctx->row_count; row < row_count; row++)
        results[row] = (uint8_t)(SL_TRUE - results[row]);
    return results;
}

static uint8_t *test_boolean(const sl_expr_node *node, const sl_eval_state *eval, const uint8_t *skip_mask) {
    const uint8_t expected = (uint8_t)node->id;
    uint8_t *results = sl_test_node(node->args[0], eval, skip_mask);
    for (size_t row = 0, row_count = eval->ctx->row_count; row < row_count; row++)
        results[row] = sl_to_truth(results[row] == expected);
    return results;
}

static uint8_t *test_null(const sl_expr_node *node, const sl_eval_state *eval, const uint8_t *skip_mask) {
    uint8_t *results = sl_mask_copy(eval, sl_eval_node(node->args[0], eval, skip_mask).states);
    for (size_t row = 0, row_count = eval->ctx->row_count; row < row_count; row++)
        results[row] = sl_to_truth(results[row] != SL_PRESENT);
    return results;
}

sl_expr_node *sl_coerce_to_boolean(sl_compiler *c, sl_expr_node *node) {
    return sl_coerce_node(c, node, sl_make_type(SL_BOOLEAN), SL_IMPLICIT);
}

sl_expr_node *sl_make_and_or(sl_compiler *c, bool is_or, sl_expr_nodes args) {
    for (size_t i = 0; i < args.count; i++) args.items[i] = sl_coerce_to_boolean(c, args.items[i]);
    return args.count == 1 ? args.items[0]
                           : sl_node_new_folded(c, sl_init_predicate(test_and_or, sl_to_truth(is_or)), args);
}

sl_expr_node *sl_make_not(sl_compiler *c, sl_expr_node *node) {
    return sl_node_new_folded(c, sl_init_predicate(test_not, 0), SL_NODES(c, sl_coerce_to_boolean(c, node)));
}

sl_expr_node *sl_make_is_null(sl_compiler *c, sl_expr_node *node) {
    return sl_node_new_folded(c, sl_init_predicate(test_null, 0), SL_NODES(c, sl_resolve_default_type(c, node)));
}

sl_expr_node *sl_translate_boolean_test(sl_compiler *c, const PgQuery__BooleanTest *ast) {
    static const sl_truth truths[] = {SL_TRUE, SL_FALSE, SL_UNKNOWN}; /* the parser's order; each is followed by NOT */
    const size_t index = ast->booltesttype - PG_QUERY__BOOL_TEST_TYPE__IS_TRUE;
    assert(index < 2 * SL_COUNT(truths));
    sl_expr_node *arg = sl_coerce_to_boolean(c, sl_translate(c, ast->arg));
    sl_expr_node *test = sl_node_new_folded(c, sl_init_predicate(test_boolean, truths[index / 2]), SL_NODES(c, arg));
    return index % 2 ? sl_make_not(c, test) : test;
}
