/* node.h: a compiled expression is a tree of nodes, each of which produces one vector per batch.
 * Private to this directory. */
#pragma once
#include <assert.h>

#include "transform/expr/function.h"

typedef struct sl_expr_node sl_expr_node;
typedef struct sl_eval_state sl_eval_state;

/* Rows where `skip_mask` is nonzero report no errors, and their values must not be used. */
typedef sl_vector sl_eval_fn(const sl_expr_node *node, const sl_eval_state *eval, const uint8_t *skip_mask);

/* Ordered so that AND is the minimum of its arguments and OR the maximum. */
typedef enum { SL_FALSE, SL_UNKNOWN, SL_TRUE } sl_truth;

/* Evaluates a predicate: returns one sl_truth per row, in a new array that the caller may modify. */
typedef uint8_t *sl_predicate_fn(const sl_expr_node *node, const sl_eval_state *eval, const uint8_t *skip_mask);

/* Whether the context can still determine a node's type. */
typedef enum {
    SL_TYPED,
    SL_LITERAL, /* a quoted constant, or NULL */
    SL_UNTYPED, /* text from a source column that has no type */
    SL_WIDENED, /* untyped text parsed as numeric next to an integer; an integer context narrows it again */
} sl_typing_state;

struct sl_expr_node {
    sl_eval_fn *evaluate;
    sl_predicate_fn *test; /* set if `evaluate` is sl_eval_predicate */
    sl_type type;
    sl_type kernel_type; /* the kernel's result type, which `type` may relabel: varchar(4) as text */
    sl_typing_state typing;
    sl_expr_node **args;
    size_t arg_count;
    size_t branch_count;    /* the result is one of the last branch_count args, as in CASE; or 0 */
    const char *column;     /* the first column that the value comes from, or NULL */
    const char *bound_name; /* the name passed to sl_scope.bind_column */
    uint32_t id;            /* of a slot, parse site, lookup or shared value; or a kernel option */

    sl_value value; /* a constant, or the right operand of a comparison */
    bool is_null;
    const char *enum_type_name; /* the unknown type that a literal was cast to; may be an enum */

    sl_kernel *kernel;
    bool accepts_nulls;
    bool assumes_zone; /* from the call site */
    const void *prepared;
    const sl_time_zone *zone;
    bool is_zone_fixed; /* sl_eval_context.zone does not replace `zone` */
};

typedef struct sl_shared_value {
    uint32_t id;
    sl_vector vector;
    const struct sl_shared_value *outer;
} sl_shared_value;

typedef struct {
    bool any;
    uint8_t mask[SL_BATCH_ROWS]; /* valid only if `any` is true */
} sl_failed_rows;

/* State of one evaluation of an expression over one batch. */
struct sl_eval_state {
    const sl_eval_context *ctx;
    sl_evaluator *evaluator;
    sl_failed_rows *failed; /* rows whose result is NULL regardless of later nodes */
    bool null_on_error;     /* within null_if_invalid */
    const sl_shared_value *shared;
};

typedef struct {
    void (*release)(void *prepared);
    void *prepared;
} sl_resource;

struct sl_expr {
    const sl_expr_node *root;
    sl_resource *resources;
    size_t resource_count;
};

static inline sl_vector sl_eval_node(const sl_expr_node *node, const sl_eval_state *eval, const uint8_t *skip_mask) {
    return node->evaluate(node, eval, skip_mask);
}

sl_predicate_fn sl_test_node; /* accepts any boolean node */

static inline uint8_t sl_to_truth(bool value) { return (uint8_t)(value * SL_TRUE); }

static inline uint8_t *sl_set_unknown(uint8_t *restrict results, const uint8_t *restrict mask, size_t row_count) {
    for (size_t row = 0; row < row_count; row++) results[row] = mask[row] ? SL_UNKNOWN : results[row];
    return results;
}

/* A mask has one byte per row, like `skip_mask` and state arrays. */
static inline uint8_t *sl_mask_copy(const sl_eval_state *eval, const uint8_t *mask) {
    return memcpy(sl_arena_alloc_array(eval->ctx->arena, eval->ctx->row_count, 1), mask, eval->ctx->row_count);
}

static inline void sl_mask_or(uint8_t *restrict mask, const uint8_t *restrict other, size_t row_count) {
    for (size_t row = 0; row < row_count; row++) mask[row] |= other[row] != 0;
}

static inline bool sl_has_active_rows(const sl_eval_state *eval, const uint8_t *skip_mask) {
    return memchr(skip_mask, 0, eval->ctx->row_count);
}

sl_eval_fn sl_eval_constant, sl_eval_column, sl_eval_call, sl_eval_predicate;
sl_eval_fn sl_eval_null_on_error;  /* null_if_invalid(args[0]) */
sl_eval_fn sl_eval_shared_binding; /* evaluates args[1] with args[0] bound to node->id */
sl_eval_fn sl_eval_shared_ref;

/* Reports `error`, unless `row` is skipped or has already failed. Sets error.replaced_by_null. */
[[gnu::cold]] void sl_eval_report_error(const sl_eval_state *eval, size_t row, sl_row_error error);
