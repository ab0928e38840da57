/* compare.c: comparisons, NULLIF, GREATEST and LEAST, for every ordered type. */
#include "transform/expr/compiler.h"
#include "transform/expr/string_table.h"
#include "types/decimal.h"

static inline int compare_integers(int64_t a, int64_t b) { return (a > b) - (a < b); }

/* Returns -1, 0 or 1. Integers and small numerics are compared inline. */
static inline int compare_values(sl_type_id id, const sl_value *a, const sl_value *b) {
    if (id <= SL_BIGINT) return compare_integers(a->integer, b->integer);
    if (id == SL_NUMERIC) {
        sl_decimal left = a->decimal, right = b->decimal;
        if (sl_decimal_align(&left, &right)) return compare_integers(left.small, right.small);
    }
    return compare_integers(sl_types[id].compare(a, b), 0);
}

static inline bool matches_order(uint32_t order_mask, int order) { return order_mask >> (order + 1) & 1; }

/* The integers that satisfy `order_mask` against `bound` form one range, which may wrap around, so the test is one
 * subtraction and one comparison. A numeric's coefficient aliases sl_value.integer. */
static void compare_with_bound(uint32_t order_mask, const sl_value *values, int64_t bound, size_t row_count,
                               uint8_t *restrict results) {
    const bool inverted = order_mask & SL_LESS;
    const uint32_t upper_mask = inverted ? ~order_mask & (SL_EQUAL | SL_GREATER) : order_mask;
    const uint64_t first = (uint64_t)bound + !(upper_mask & SL_EQUAL);
    const uint64_t last = (uint64_t)(upper_mask & SL_GREATER ? INT64_MAX : bound);
    for (size_t row = 0; row < row_count; row++)
        results[row] = sl_to_truth(((uint64_t)values[row].integer - first <= last - first) != inverted);
}

/* True if all unskipped `values` are small decimals of one scale, and *bound was converted to that scale. */
static bool align_bound(const sl_value *values, const uint8_t *skip_mask, size_t row_count, sl_decimal *bound) {
    const uint8_t *first = memchr(skip_mask, 0, row_count);
    if (!first) return false;
    const int32_t scale = values[first - skip_mask].decimal.scale;
    sl_decimal reference = sl_make_decimal(0, scale);
    if (bound->scale > scale || !sl_decimal_align(&reference, bound)) return false;
    int32_t mismatch = 0;
    for (size_t row = 0; row < row_count; row++)
        mismatch |= ((values[row].decimal.scale ^ scale) | values[row].decimal.limb_count) & -(int32_t)!skip_mask[row];
    return !mismatch;
}

/* The right operand is args[1] or, if there is only one argument, node->value. */
static uint8_t *test_comparison(const sl_expr_node *node, const sl_eval_state *eval, const uint8_t *skip_mask) {
    const sl_type_id id = node->args[0]->type.id;
    const uint32_t order_mask = node->id;
    const size_t row_count = eval->ctx->row_count;
    const size_t stride = node->arg_count - 1;
    const sl_vector first = sl_eval_node(node->args[0], eval, skip_mask);
    const sl_vector second = stride ? sl_eval_node(node->args[1], eval, skip_mask) : first;
    sl_value bound = node->value;
    const sl_value *left = first.values, *right = stride ? second.values : &node->value;
    uint8_t *null_mask = sl_mask_copy(eval, first.states);
    sl_mask_or(null_mask, second.states, row_count);
    sl_mask_or(null_mask, skip_mask, row_count);
    uint8_t *restrict results = sl_arena_alloc_array(eval->ctx->arena, row_count, 1);
    const bool is_integer = sl_is_stored_as_integer(id);
    if (!stride && (is_integer || (id == SL_NUMERIC && align_bound(left, null_mask, row_count, &bound.decimal))) &&
        bound.integer != INT64_MAX) {
        compare_with_bound(order_mask, left, bound.integer, row_count, results);
    } else if (is_integer) {
        for (size_t row = 0; row < row_count; row++)
            results[row] = sl_to_truth(
                matches_order(order_mask, compare_integers(left[row].integer, right[row * stride].integer)));
    } else if (sl_is_string(id) && (order_mask == SL_EQUAL || order_mask == SL_NOT_EQUAL)) {
        for (size_t row = 0; row < row_count; row++)
            if (!null_mask[row])
                results[row] = sl_to_truth(sl_short_text_equal(left[row].text, right[row * stride].text) ==
                                           (order_mask == SL_EQUAL));
    } else {
        for (size_t row = 0; row < row_count; row++)
            if (!null_mask[row])
                results[row] =
                    sl_to_truth(matches_order(order_mask, compare_values(id, &left[row], &right[row * stride])));
    }
    return sl_set_unknown(results, null_mask, row_count);
}

static void require_ordered_type(sl_compiler *c, sl_type type) {
    if (type.id == SL_JSON || type.id == SL_JSONB || type.id == SL_OPAQUE)
        sl_compile_error(c, "Compare it as text: x::text, or x ->> 'name'.", "values of %s cannot be compared",
                         type.id == SL_OPAQUE ? "an array or other special type" : sl_types[type.id].name);
}

sl_expr_node *sl_require_sortable(sl_compiler *c, sl_expr_node *node) {
    if (node) require_ordered_type(c, node->type);
    return sl_resolve_default_type(c, node);
}

void sl_coerce_operands(sl_compiler *c, sl_expr_nodes nodes, sl_type type) {
    require_ordered_type(c, type);
    for (size_t i = 0; i < nodes.count; i++) {
        nodes.items[i] = sl_coerce_node(c, nodes.items[i], type, SL_IMPLICIT);
        if (type.variant == SL_CITEXT)
            nodes.items[i] = sl_resolve_call(c, "lower", SL_NODES(c, nodes.items[i]), nullptr);
    }
}

/* Returns `left` and `right` converted to the type in which they are compared. */
static sl_expr_nodes convert_operands(sl_compiler *c, sl_order_mask order_mask, sl_expr_node *left,
                                      sl_expr_node *right) {
    const sl_expr_nodes pair = SL_NODES(c, left, right);
    if (order_mask == SL_EQUAL || order_mask == SL_NOT_EQUAL) sl_substitute_cell_text(c, pair);
    sl_type type = sl_select_common_type(c, pair, "a comparison");
    if (c->failed) return pair;
    const bool both_typed = !sl_is_unresolved(pair.items[0]) && !sl_is_unresolved(pair.items[1]);
    if (type.id == SL_REAL && both_typed && left->type.id != right->type.id) type.id = SL_DOUBLE;
    /* In a comparison with a char(n), a literal's trailing spaces are ignored. */
    if (!both_typed && (left->type.id == SL_CHAR || right->type.id == SL_CHAR)) type.id = SL_CHAR;
    sl_coerce_operands(c, pair, type);
    return pair;
}

sl_expr_node *sl_make_comparison(sl_compiler *c, sl_order_mask order_mask, sl_expr_node *left, sl_expr_node *right) {
    if (c->failed) return nullptr;
    if ((order_mask == SL_EQUAL || order_mask == SL_NOT_EQUAL) &&
        (left->type.id == SL_JSONB || right->type.id == SL_JSONB)) {
        sl_expr_node *equal = sl_resolve_call(c, "=", SL_NODES(c, left, right), nullptr);
        return order_mask == SL_EQUAL ? equal : sl_make_not(c, equal);
    }
    sl_expr_nodes pair = convert_operands(c, order_mask, left, right);
    if (c->failed) return nullptr;
    sl_expr_node proto = sl_init_predicate(test_comparison, order_mask);
    if (sl_is_constant(pair.items[1]) && !pair.items[1]->is_null) proto.value = pair.items[--pair.count]->value;
    return sl_node_new_folded(c, proto, pair);
}

SL_KERNEL(eval_is_distinct) {
    if (SL_ARG_IS_NULL(0) || SL_ARG_IS_NULL(1)) out->integer = SL_ARG_IS_NULL(0) != SL_ARG_IS_NULL(1);
    else out->integer = compare_values(call->arg_types[0].id, &SL_ARG(0), &SL_ARG(1)) != 0;
    return nullptr;
}

sl_expr_node *sl_make_is_distinct(sl_compiler *c, sl_expr_node *left, sl_expr_node *right) {
    sl_expr_node proto = sl_init_call(eval_is_distinct, sl_make_type(SL_BOOLEAN));
    proto.accepts_nulls = true;
    return sl_node_new_folded(c, proto, convert_operands(c, SL_NOT_EQUAL, left, right));
}

/* Returns args[0], with NULL in the rows where the condition args[1] is true. */
static sl_vector eval_nullif(const sl_expr_node *node, const sl_eval_state *eval, const uint8_t *skip_mask) {
    const sl_vector value = sl_eval_node(node->args[0], eval, skip_mask);
    uint8_t *states = sl_test_node(node->args[1], eval, skip_mask);
    for (size_t row = 0, row_count = eval->ctx->row_count; row < row_count; row++)
        states[row] = value.states[row] | (states[row] == SL_TRUE);
    return (sl_vector){.values = value.values, .states = states};
}

/* PostgreSQL compares these types without conversion, so NULLIF preserves the type of its first argument. */
static bool compares_directly(sl_type_id a, sl_type_id b) {
    return (sl_is_integer(a) && sl_is_integer(b)) || a == SL_REAL || sl_get_category(a) == SL_CATEGORY_DATETIME;
}

sl_expr_node *sl_make_nullif(sl_compiler *c, sl_expr_node *left, sl_expr_node *right) {
    const sl_expr_nodes pair = SL_NODES(c, left, right);
    sl_substitute_cell_text(c, pair);
    sl_type type = sl_select_common_type(c, pair, "NULLIF");
    if (c->failed) return nullptr;
    left = pair.items[0];
    if (type.id == SL_REAL && !sl_is_unresolved(left) && !sl_is_unresolved(pair.items[1])) type.id = SL_DOUBLE;
    const bool is_untyped = left->typing == SL_UNTYPED && type.id == SL_STRING;
    if (sl_is_unresolved(left) || !(compares_directly(left->type.id, type.id) || sl_is_string(type.id)))
        left = sl_coerce_node(c, left, type, SL_IMPLICIT);
    sl_expr_node *value = sl_make_shared_ref(c, left);
    sl_expr_node *equal = sl_make_comparison(c, SL_EQUAL, value, pair.items[1]);
    if (c->failed) return nullptr;
    const sl_expr_node proto = {
        .evaluate = eval_nullif, .type = left->type, .typing = is_untyped ? SL_UNTYPED : SL_TYPED};
    return sl_bind_shared(c, left, value, sl_node_new_folded(c, proto, SL_NODES(c, value, equal)));
}

static void eval_min_max(const sl_call *call) {
    const sl_type_id id = call->arg_types[0].id;
    const uint32_t order_mask = call->node->id;
    const size_t row_count = call->row_count;
    const uint8_t *skip_mask = sl_mask_copy(call->eval, call->out.states);
    const sl_vector best = call->out;
    memcpy(best.values, call->args[0].values, row_count * sizeof(sl_value));
    sl_mask_or(best.states, call->args[0].states, row_count);
    for (size_t i = 1; i < call->arg_count; i++) {
        const sl_vector next = call->args[i];
        for (size_t row = 0; row < row_count; row++) {
            if (skip_mask[row] | next.states[row]) continue;
            const sl_value *pair[] = {&best.values[row], &next.values[row]};
            best.values[row] =
                *pair[best.states[row] || matches_order(order_mask, compare_values(id, pair[1], pair[0]))];
            best.states[row] = SL_PRESENT;
        }
    }
}

sl_expr_node *sl_make_min_max(sl_compiler *c, bool is_greatest, sl_expr_nodes args) {
    sl_expr_node proto = sl_init_call(eval_min_max, sl_make_type(SL_STRING));
    proto.accepts_nulls = true;
    proto.branch_count = args.count;
    proto.id = is_greatest ? SL_GREATER : SL_LESS;
    /* Check the common type first, so that a column is not replaced by its source text and ordered as text. */
    const sl_type type = sl_select_common_type(c, args, is_greatest ? "GREATEST" : "LEAST");
    require_ordered_type(c, type);
    if (type.variant == SL_CITEXT && c->scope->is_constraint)
        return sl_compile_error(c, nullptr, "GREATEST and LEAST are not supported for citext");
    for (size_t i = 0; i < args.count && !c->failed; i++)
        if (args.items[i]->typing == SL_LITERAL && type.id != SL_STRING)
            args.items[i] = sl_coerce_node(c, args.items[i], type, SL_IMPLICIT);
    return sl_make_conditional(c, proto, args, "GREATEST");
}
