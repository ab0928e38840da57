/* in_list.c: IN, and the constant sets that it shares with CASE. */
#include "transform/expr/compiler.h"
#include "transform/expr/string_table.h"

struct sl_constant_set {
    sl_type type;
    bool is_integer, is_text, has_null;
    sl_string_table keys;
};

/* Returns a byte string that is equal for equal values. */
static inline sl_text encode_set_key(const sl_constant_set *set, const sl_value *value, sl_arena *arena) {
    if (set->is_text) return value->text;
    if (set->is_integer) return sl_make_text((const char *)&value->integer, sizeof value->integer);
    char *start = sl_arena_alloc_bytes(arena, sl_get_max_encoded_size(&set->type, value));
    char *end = sl_types[set->type.id].encode_key(&set->type, value, start);
    sl_arena_truncate(arena, end);
    return sl_make_text(start, (size_t)(end - start));
}

const sl_constant_set *sl_constant_set_new(sl_compiler *c, sl_type type, sl_expr_nodes constants) {
    sl_constant_set *set = sl_arena_alloc(c->arena, 1, sizeof *set);
    *set = (sl_constant_set){.type = type,
                             .is_integer = sl_is_stored_as_integer(type.id),
                             .is_text = sl_is_string(type.id),
                             .keys = sl_string_table_new(c->arena, constants.count)};
    for (uint32_t i = 0; i < constants.count; i++) {
        if (constants.items[i]->is_null) set->has_null = true;
        else sl_string_table_add(set->keys, encode_set_key(set, &constants.items[i]->value, c->arena), i + 1);
    }
    return set;
}

const uint32_t *sl_constant_set_find(const sl_constant_set *set, const sl_eval_state *eval, const sl_value *values,
                                     const uint8_t *skip_mask) {
    const sl_constant_set local = *set;
    sl_arena *arena = eval->ctx->arena;
    uint32_t *indexes = sl_arena_alloc_array(arena, eval->ctx->row_count, sizeof *indexes);
    for (size_t row = 0, row_count = eval->ctx->row_count; row < row_count; row++)
        indexes[row] = skip_mask[row]
                           ? 0
                           : sl_string_table_find_slot(local.keys, encode_set_key(&local, &values[row], arena))->value;
    return indexes;
}

static uint8_t *test_membership(const sl_expr_node *node, const sl_eval_state *eval, const uint8_t *skip_mask) {
    const size_t row_count = eval->ctx->row_count;
    const sl_constant_set *set = node->prepared;
    const uint8_t if_absent = set->has_null ? SL_UNKNOWN : SL_FALSE;
    const sl_vector operand = sl_eval_node(node->args[0], eval, skip_mask);
    uint8_t *results = sl_mask_copy(eval, operand.states);
    sl_mask_or(results, skip_mask, row_count);
    const uint32_t *indexes = sl_constant_set_find(set, eval, operand.values, results);
    for (size_t row = 0; row < row_count; row++) results[row] = indexes[row] ? SL_TRUE : if_absent;
    return sl_set_unknown(results, operand.states, row_count);
}

/* Makes a membership test of nodes.items[0] in the other `nodes`, which are constants. */
static sl_expr_node *make_set_test(sl_compiler *c, sl_expr_nodes nodes) {
    sl_substitute_cell_text(c, nodes);
    sl_type type = sl_select_common_type(c, nodes, "IN");
    if (c->failed) return nullptr;
    if (nodes.items[0]->type.id == SL_CHAR) type.id = SL_CHAR;
    sl_coerce_operands(c, nodes, type);
    for (size_t i = 1; i < nodes.count && !c->failed; i++)
        if (!sl_is_constant(nodes.items[i])) sl_compile_error(c, nullptr, "a value after IN is out of range");
    if (c->failed) return nullptr;
    sl_expr_node proto = sl_init_predicate(test_membership, 0);
    proto.prepared = sl_constant_set_new(c, type, (sl_expr_nodes){.items = nodes.items + 1, .count = nodes.count - 1});
    return sl_node_new_folded(c, proto, (sl_expr_nodes){.items = nodes.items, .count = 1});
}

sl_expr_node *sl_make_in_list(sl_compiler *c, sl_expr_node *left, sl_expr_nodes list) {
    sl_expr_node *value = sl_make_shared_ref(c, left);
    if (c->failed) return nullptr;
    sl_expr_nodes constants = sl_nodes_new(c, list.count + 1);
    sl_expr_nodes tests = sl_nodes_new(c, list.count + 1);
    constants.items[0] = value;
    constants.count = 1;
    for (size_t i = 0; i < list.count; i++)
        if (sl_is_constant(list.items[i])) constants.items[constants.count++] = list.items[i];
    const bool has_set = constants.count > 2;
    tests.count = 0;
    if (has_set) tests.items[tests.count++] = make_set_test(c, constants);
    for (size_t i = 0; i < list.count; i++)
        if (!has_set || !sl_is_constant(list.items[i]))
            tests.items[tests.count++] = sl_make_comparison(c, SL_EQUAL, value, list.items[i]);
    return sl_bind_shared(c, left, value, sl_make_and_or(c, true, tests));
}
