/* evaluate.c: evaluates constant, column, call and shared nodes, and tracks failed rows. */
#include "transform/expr/node.h"
#include "types/vector_ops.h"

const char sl_null_result[] = "NULL";

/* Serves as an empty skip mask and as a state array of all SL_PRESENT. Never written. */
static uint8_t zeros[SL_BATCH_ROWS];

void sl_eval_report_error(const sl_eval_state *eval, size_t row, sl_row_error error) {
    const sl_eval_context *ctx = eval->ctx;
    sl_failed_rows *failed = eval->failed;
    if ((ctx->skip_mask && ctx->skip_mask[row]) || (failed->any && failed->mask[row])) return;
    const bool nulls_value = ctx->invalid_is_null && error.state != SL_PRESENT;
    if (!nulls_value) {
        if (!failed->any) memset(failed->mask, 0, ctx->row_count);
        failed->any = true;
        failed->mask[row] = 1;
    }
    error.replaced_by_null = nulls_value || eval->null_on_error;
    ctx->handle_error(ctx->user_data, row, &error);
}

const sl_type *sl_call_get_type(const sl_call *call) { return &call->node->kernel_type; }

void sl_call_fail(const sl_call *call, size_t row, const char *message) {
    call->out.states[row] = SL_NULL;
    if (message == sl_null_result) return;
    sl_row_error error = {
        .type = &call->node->kernel_type, .slot = SL_NO_SLOT, .value = SL_TEXT(""), .message = message};
    if (call->arg_count && !SL_ARG_IS_NULL(0)) {
        error.column = call->node->args[0]->column;
        error.value = sl_value_to_text(&call->arg_types[0], &SL_ARG(0), call->arena);
    }
    sl_eval_report_error(call->eval, row, error);
}

const char *sl_call_warn(const sl_call *call, size_t row, const char *message) {
    sl_failed_rows failed = *call->eval->failed; /* a copy, so the row is not marked as failed */
    sl_eval_state eval = *call->eval;
    eval.failed = &failed;
    eval.null_on_error = true;
    sl_call warning_call = *call;
    warning_call.eval = &eval;
    sl_call_fail(&warning_call, row, message);
    return sl_null_result;
}

sl_vector sl_eval_constant(const sl_expr_node *node, const sl_eval_state *eval, const uint8_t *) {
    const size_t row_count = eval->ctx->row_count;
    const sl_value value = node->value;
    sl_vector out = {.values = sl_arena_alloc_array(eval->ctx->arena, row_count, sizeof value), .states = zeros};
    for (size_t row = 0; row < row_count; row++) out.values[row] = value;
    if (node->is_null) out.states = memset(sl_arena_alloc_bytes(eval->ctx->arena, row_count), SL_NULL, row_count);
    return out;
}

sl_vector sl_eval_column(const sl_expr_node *node, const sl_eval_state *eval, const uint8_t *skip_mask) {
    const size_t row_count = eval->ctx->row_count;
    const sl_vector slot = eval->ctx->slots[node->id];
    uint8_t state_bits = 0;
    for (size_t row = 0; row < row_count; row++) state_bits |= slot.states[row];
    if (state_bits <= SL_NULL) return slot;

    uint8_t *states = sl_arena_alloc_array(eval->ctx->arena, row_count, 1);
    for (size_t row = 0; row < row_count; row++) {
        states[row] = slot.states[row] != SL_PRESENT;
        if (slot.states[row] <= SL_NULL || skip_mask[row]) continue;
        const sl_row_error error = {.state = (sl_value_state)slot.states[row],
                                    .type = &node->kernel_type,
                                    .slot = (int32_t)node->id,
                                    .column = node->column,
                                    .value = SL_TEXT("")};
        sl_eval_report_error(eval, row, error);
    }
    return (sl_vector){.values = slot.values, .states = states};
}

/* Returns the indexes of the SL_PRESENT rows, or NULL if all rows are present. Sets *count in both cases. */
static const uint16_t *build_selection(const uint8_t *states, size_t row_count, sl_arena *arena, size_t *count) {
    *count = row_count;
    if (!memchr(states, SL_NULL, row_count)) return nullptr;
    uint16_t *selection = sl_arena_alloc_array(arena, row_count, sizeof *selection);
    size_t selected_count = 0;
    for (size_t row = 0; row < row_count; row++) {
        selection[selected_count] = (uint16_t)row;
        selected_count += states[row] == SL_PRESENT;
    }
    *count = selected_count;
    return selection;
}

sl_vector sl_eval_call(const sl_expr_node *node, const sl_eval_state *eval, const uint8_t *skip_mask) {
    const sl_eval_context *ctx = eval->ctx;
    sl_vector *args = sl_arena_alloc_array(ctx->arena, node->arg_count, sizeof *args);
    sl_type *types = sl_arena_alloc_array(ctx->arena, node->arg_count, sizeof *types);
    const sl_vector out = sl_vector_new(ctx->arena, ctx->row_count);
    memset(out.states, SL_PRESENT, ctx->row_count);
    /* A kernel that sets only sl_value.integer returns a timestamp with no offset. */
    if (node->kernel_type.id == SL_TIMESTAMP) memset(out.values, 0, ctx->row_count * sizeof *out.values);
    for (size_t i = 0; i < node->arg_count; i++) {
        args[i] = sl_eval_node(node->args[i], eval, skip_mask);
        types[i] = node->args[i]->type;
        if (!node->accepts_nulls && args[i].states != zeros) sl_mask_or(out.states, args[i].states, ctx->row_count);
    }
    if (skip_mask != zeros) sl_mask_or(out.states, skip_mask, ctx->row_count);
    size_t selected_count = 0;
    const uint16_t *selection = build_selection(out.states, ctx->row_count, ctx->arena, &selected_count);
    node->kernel(&(sl_call){.row_count = ctx->row_count,
                            .selection = selection,
                            .selected_count = selected_count,
                            .args = args,
                            .arg_types = types,
                            .arg_count = node->arg_count,
                            .out = out,
                            .arena = ctx->arena,
                            .zone = ctx->zone && !node->is_zone_fixed ? ctx->zone : node->zone,
                            .prepared = node->prepared,
                            .evaluator = eval->evaluator,
                            .ctx = ctx,
                            .node = node,
                            .eval = eval});
    return out;
}

/* Evaluates `node` with a separate failed-row mask, and sets the failed rows to NULL. */
static sl_vector eval_isolated(const sl_expr_node *node, sl_eval_state eval, const uint8_t *skip_mask) {
    const size_t row_count = eval.ctx->row_count;
    eval.failed = sl_arena_alloc_array(eval.ctx->arena, 1, sizeof *eval.failed);
    eval.failed->any = false;
    const sl_vector result = sl_eval_node(node, &eval, skip_mask);
    if (!eval.failed->any) return result;
    sl_mask_or(eval.failed->mask, result.states, row_count);
    return (sl_vector){.values = result.values, .states = eval.failed->mask};
}

sl_vector sl_eval_null_on_error(const sl_expr_node *node, const sl_eval_state *eval, const uint8_t *skip_mask) {
    sl_eval_state inner = *eval;
    inner.null_on_error = true;
    return eval_isolated(node->args[0], inner, skip_mask);
}

sl_vector sl_eval_shared_binding(const sl_expr_node *node, const sl_eval_state *eval, const uint8_t *skip_mask) {
    const sl_shared_value shared = {node->id, sl_eval_node(node->args[0], eval, skip_mask), eval->shared};
    sl_eval_state inner = *eval;
    inner.shared = &shared;
    return sl_eval_node(node->args[1], &inner, skip_mask);
}

sl_vector sl_eval_shared_ref(const sl_expr_node *node, const sl_eval_state *eval, const uint8_t *) {
    const sl_shared_value *shared = eval->shared;
    while (shared->id != node->id) shared = shared->outer;
    return shared->vector;
}

sl_vector sl_expr_evaluate(const sl_expr *expr, sl_evaluator *evaluator, const sl_eval_context *ctx) {
    assert(ctx->row_count <= SL_BATCH_ROWS); /* the size of `zeros` and of sl_failed_rows.mask */
    return eval_isolated(expr->root, (sl_eval_state){.ctx = ctx, .evaluator = evaluator},
                         ctx->skip_mask ? ctx->skip_mask : zeros);
}
