/* compiler.h: translates a parse tree into expression nodes. Private to this directory.
 * Every function that returns a node returns NULL once the compiler has failed, and accepts NULL nodes, so calls can be
 * nested. A node is immutable once returned. */
#pragma once
#include "project/sql.h"
#include "transform/expr/node.h"

typedef struct {
    const sl_config_entry *setting;
    const sl_scope *scope;
    sl_arena *arena;
    sl_expr *expr; /* collects the resources to release */
    sl_error *err;
    bool failed;
    uint32_t shared_count, operation_count;
} sl_compiler;

typedef struct {
    sl_expr_node **items;
    size_t count;
} sl_expr_nodes;

/* compile.c */

/* Records the first error only, and returns NULL. `hint` may be NULL. */
SL_PRINTF(3, 4) sl_expr_node *sl_compile_error(sl_compiler *c, const char *hint, const char *format, ...);
/* Call before sl_compile_error, if PostgreSQL is certain to refuse the expression too. */
static inline void sl_mark_type_error(const sl_compiler *c) {
    if (!c->failed && c->scope->has_type_error) *c->scope->has_type_error = true;
}
/* Sets c->failed for an error that a callback has stored in c->err, and returns NULL. */
sl_expr_node *sl_compiler_abort(sl_compiler *c);
sl_compiler sl_compiler_init(const sl_config_entry *setting, const sl_scope *scope, sl_error *err);
/* Returns the expression. On failure, releases its resources, sets the error location and returns NULL. */
sl_expr *sl_compiler_finish(sl_compiler *c, sl_expr_node *root);
/* On failure c->failed is set and nothing is left to free. */
sl_sort_term *sl_translate_order(sl_compiler *c, const sl_scope *scope, sl_node *const *ast_nodes, size_t count);
sl_expr_node *sl_translate(sl_compiler *c, const sl_node *ast);
sl_expr_nodes sl_translate_all(sl_compiler *c, sl_node *const *ast_nodes, size_t count);

/* node.c */

sl_expr_nodes sl_nodes_new(sl_compiler *c, size_t count);
sl_expr_nodes sl_nodes_copy(sl_compiler *c, sl_expr_node *const *items, size_t count);
#define SL_NODES(c, ...)                                \
    sl_nodes_copy((c), (sl_expr_node *[]){__VA_ARGS__}, \
                  sizeof((sl_expr_node *[]){__VA_ARGS__}) / sizeof(sl_expr_node *))
sl_expr_node *sl_node_new(sl_compiler *c, sl_expr_node proto, sl_expr_nodes args);
sl_expr_node *sl_node_copy(sl_compiler *c, const sl_expr_node *node);
/* As sl_node_new, but returns a constant if all `args` are constants and evaluation succeeds. */
sl_expr_node *sl_node_new_folded(sl_compiler *c, sl_expr_node proto, sl_expr_nodes args);
sl_expr_node *sl_make_constant(sl_compiler *c, sl_type type, const sl_value *value); /* `value` NULL: SQL NULL */
sl_expr_node *sl_make_literal(sl_compiler *c, sl_text text);
sl_expr_node *sl_make_column_ref(sl_compiler *c, const char *name, sl_binding_mode mode);
/* Returns a node for the cell text if `node` is a source column, else `node`. */
sl_expr_node *sl_get_cell_node(sl_compiler *c, sl_expr_node *node);
/* Returns a reference to `node`, which is then evaluated once. Wrap the code that uses it in sl_bind_shared. */
sl_expr_node *sl_make_shared_ref(sl_compiler *c, sl_expr_node *node);
sl_expr_node *sl_bind_shared(sl_compiler *c, sl_expr_node *node, const sl_expr_node *ref, sl_expr_node *body);

static inline bool sl_is_constant(const sl_expr_node *node) { return node->evaluate == sl_eval_constant; }
static inline bool sl_is_unresolved(const sl_expr_node *node) {
    return node->typing == SL_LITERAL || node->typing == SL_UNTYPED;
}
static inline sl_expr_node sl_init_call(sl_kernel *kernel, sl_type type) {
    return (sl_expr_node){.evaluate = sl_eval_call, .kernel = kernel, .type = type};
}

static inline sl_expr_node sl_init_predicate(sl_predicate_fn *test, uint32_t id) {
    return (sl_expr_node){.evaluate = sl_eval_predicate, .test = test, .type = sl_make_type(SL_BOOLEAN), .id = id};
}

/* source_functions.c */

sl_expr_node *sl_translate_source_file(sl_compiler *c, const PgQuery__FuncCall *ast);
sl_expr_node *sl_translate_source_name(sl_compiler *c, const PgQuery__FuncCall *ast);
sl_expr_node *sl_translate_source_line(sl_compiler *c, const PgQuery__FuncCall *ast);
sl_expr_node *sl_translate_source_title(sl_compiler *c, const PgQuery__FuncCall *ast);

/* coercion.c */

typedef enum { SL_CATEGORY_OTHER, SL_CATEGORY_NUMBER, SL_CATEGORY_STRING, SL_CATEGORY_DATETIME } sl_type_category;

sl_type_category sl_get_category(sl_type_id id);
bool sl_is_preferred_type(sl_type_id id); /* within its category, as in PostgreSQL */
static inline bool sl_is_integer(sl_type_id id) { return id >= SL_SMALLINT && id <= SL_BIGINT; }
static inline bool sl_is_string(sl_type_id id) { return sl_get_category(id) == SL_CATEGORY_STRING; }
static inline bool sl_is_stored_as_integer(sl_type_id id) {
    return id <= SL_BIGINT || id == SL_ENUM || (sl_get_category(id) == SL_CATEGORY_DATETIME && id != SL_TIMETZ);
}
/* Whether `id` is a boolean, number, string, date or time. PostgreSQL has no implicit cast between these kinds. */
static inline bool sl_is_basic_type(sl_type_id id) { return id <= SL_TIMESTAMPTZ; }
bool sl_converts_implicitly(sl_type_id from, sl_type_id to);
const char *sl_describe_type(const sl_expr_node *node); /* for messages */
/* The size and scale of `to` are not applied. */
sl_expr_node *sl_coerce_node(sl_compiler *c, sl_expr_node *node, sl_type to, sl_coercion coercion);
/* Converts `node` to the type that it has when the context requires no other. */
sl_expr_node *sl_resolve_default_type(sl_compiler *c, sl_expr_node *node);
/* Returns the type that all `nodes` convert to. `construct` names the SQL construct in error messages. */
sl_type sl_select_common_type(sl_compiler *c, sl_expr_nodes nodes, const char *construct);
/* If `nodes` includes text, replaces each number or date source column in it with its cell text. */
void sl_substitute_cell_text(sl_compiler *c, sl_expr_nodes nodes);
/* Makes a node whose result is one of its last `proto.branch_count` arguments, in their common type. */
sl_expr_node *sl_make_conditional(sl_compiler *c, sl_expr_node proto, sl_expr_nodes args, const char *construct);

/* cast.c */

sl_expr_node *sl_cast_from_text(sl_compiler *c, sl_expr_node *text, sl_type to); /* parsed like source data */
bool sl_is_parse_node(const sl_expr_node *node);                                 /* made by sl_cast_from_text */
sl_expr_node *sl_cast_to_text(sl_compiler *c, sl_expr_node *node, sl_type to);
/* Converts the elements of the array or list `node` through text. */
sl_expr_node *sl_cast_array(sl_compiler *c, sl_expr_node *node, sl_type to);
sl_expr_node *sl_make_padded_char(sl_compiler *c, sl_expr_node *node); /* char(n) with trailing spaces, for patterns */
sl_expr_node *sl_translate_cast(sl_compiler *c, sl_expr_node *node, const PgQuery__TypeName *name);

/* overload_resolution.c */

/* Makes a call to the best overload of `name`. `names` may be NULL, or has NULL for each positional argument. */
sl_expr_node *sl_resolve_call(sl_compiler *c, const char *name, sl_expr_nodes args, const char *const *names);
sl_expr_node *sl_make_call(sl_compiler *c, const sl_function *entry, sl_expr_nodes args);

/* compare.c */

/* Bit mask of the orderings that make a comparison true. */
typedef enum { SL_LESS = 1, SL_EQUAL = 2, SL_GREATER = 4, SL_NOT_EQUAL = SL_LESS | SL_GREATER } sl_order_mask;

sl_expr_node *sl_make_comparison(sl_compiler *c, sl_order_mask order_mask, sl_expr_node *left, sl_expr_node *right);
sl_expr_node *sl_make_is_distinct(sl_compiler *c, sl_expr_node *left, sl_expr_node *right);
sl_expr_node *sl_make_nullif(sl_compiler *c, sl_expr_node *left, sl_expr_node *right);
sl_expr_node *sl_make_min_max(sl_compiler *c, bool is_greatest, sl_expr_nodes args);
sl_expr_node *sl_require_sortable(sl_compiler *c, sl_expr_node *node); /* resolves the type; fails if unordered */

void sl_coerce_operands(sl_compiler *c, sl_expr_nodes nodes, sl_type type); /* in place; lowers citext */

/* in_list.c */

typedef struct sl_constant_set sl_constant_set;

const sl_constant_set *sl_constant_set_new(sl_compiler *c, sl_type type, sl_expr_nodes constants);
/* Returns, for each row, the 1-based index of the first constant equal to values[row], or 0. */
const uint32_t *sl_constant_set_find(const sl_constant_set *set, const sl_eval_state *eval, const sl_value *values,
                                     const uint8_t *skip_mask);
sl_expr_node *sl_make_in_list(sl_compiler *c, sl_expr_node *left, sl_expr_nodes list);

/* logic.c and conditional.c */

sl_expr_node *sl_coerce_to_boolean(sl_compiler *c, sl_expr_node *node);
sl_expr_node *sl_make_and_or(sl_compiler *c, bool is_or, sl_expr_nodes args);
sl_expr_node *sl_make_not(sl_compiler *c, sl_expr_node *node);
sl_expr_node *sl_make_is_null(sl_compiler *c, sl_expr_node *node);
sl_expr_node *sl_translate_boolean_test(sl_compiler *c, const PgQuery__BooleanTest *ast); /* IS [NOT] TRUE */
sl_expr_node *sl_make_coalesce(sl_compiler *c, sl_expr_nodes args);
sl_expr_node *sl_translate_case(sl_compiler *c, const PgQuery__CaseExpr *ast);

/* operators.c, calls.c and lookup.c */

sl_expr_node *sl_translate_operator(sl_compiler *c, const PgQuery__AExpr *ast);
sl_expr_node *sl_translate_call(sl_compiler *c, const PgQuery__FuncCall *ast);
sl_expr_node *sl_translate_lookup(sl_compiler *c, const PgQuery__FuncCall *ast);
/* Returns part `part_index` of `ast` if that is a column name of `part_count` parts, else NULL. */
const char *sl_get_name_part(const sl_node *ast, size_t part_count, size_t part_index);
sl_expr_node *sl_reject_volatile(sl_compiler *c, const char *name);
