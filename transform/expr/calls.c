/* calls.c: translates function calls, including those that need the scope: raw and aggregates. */
#include "transform/expr/compiler.h"
#include "types/integer_format.h"

enum { MAX_ARGUMENTS = 100 }; /* as in PostgreSQL */

static int32_t find_name(const char *const *names, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(names[i], name) == 0) return (int32_t)i;
    return SL_NAME_NOT_FOUND;
}

sl_expr_node *sl_reject_volatile(sl_compiler *c, const char *name) {
    return sl_compile_error(c, "Use a column or a fixed value, or leave it to the warehouse with a DEFAULT in ddl.sql.",
                            "%s is not allowed: the same exports must give the same result on every run", name);
}

static bool is_volatile(const char *name, size_t arg_count) {
    static const char *const names[] = {"now",       "clock_timestamp", "statement_timestamp", "transaction_timestamp",
                                        "timeofday", "random",          "gen_random_uuid",     "uuid_generate_v4",
                                        "nextval",   "currval",         "current_setting"};
    return find_name(names, SL_COUNT(names), name) >= 0 || (arg_count == 1 && strcmp(name, "age") == 0);
}

/* Translates the arguments. Sets (*names)[i] to the name of each, or NULL if positional. */
static sl_expr_nodes translate_arguments(sl_compiler *c, const PgQuery__FuncCall *ast, const char ***names) {
    const sl_expr_nodes args = sl_nodes_new(c, ast->n_args);
    *names = sl_arena_alloc(c->arena, args.count, sizeof **names);
    for (size_t i = 0; i < args.count; i++) {
        const sl_node *arg = ast->args[i];
        if (arg->node_case == PG_QUERY__NODE__NODE_NAMED_ARG_EXPR) {
            (*names)[i] = arg->named_arg_expr->name;
            arg = arg->named_arg_expr->arg;
        } else if (i && (*names)[i - 1]) {
            sl_compile_error(c, nullptr, "an argument without a name cannot follow one with a name");
        }
        args.items[i] = sl_translate(c, arg);
    }
    return args;
}

const char *sl_get_name_part(const sl_node *ast, size_t part_count, size_t part_index) {
    return ast->node_case == PG_QUERY__NODE__NODE_COLUMN_REF && ast->column_ref->n_fields == part_count
               ? sl_sql_get_string(ast->column_ref->fields[part_index])
               : nullptr;
}

static sl_expr_node *translate_raw(sl_compiler *c, const PgQuery__FuncCall *ast) {
    const char *column = ast->n_args == 1 ? sl_get_name_part(ast->args[0], 1, 0) : nullptr;
    if (!column) return sl_compile_error(c, nullptr, "raw takes the name of one column, as in raw(price)");
    return sl_resolve_default_type(c, sl_make_column_ref(c, column, SL_BIND_RAW));
}

static sl_expr_node *translate_null_if_invalid(sl_compiler *c, const PgQuery__FuncCall *ast) {
    if (ast->n_args != 1)
        return sl_compile_error(c, nullptr, "null_if_invalid takes one value, as in null_if_invalid(price)");
    sl_expr_node *arg = sl_translate(c, ast->args[0]);
    if (arg && arg->typing == SL_LITERAL) arg = sl_resolve_default_type(c, arg);
    if (!arg) return nullptr;
    const sl_expr_node proto = {
        .evaluate = sl_eval_null_on_error, .type = arg->type, .typing = arg->typing, .branch_count = 1};
    return sl_node_new(c, proto, SL_NODES(c, arg));
}

/* Indexed by sl_aggregate_kind. */
static const char *const aggregate_names[] = {"sum", "count", "min", "max", "avg", "string_agg"};

/* Converts the argument `node` to the result type of the aggregate. */
static sl_expr_node *convert_aggregate_arg(sl_compiler *c, sl_aggregate_kind kind, sl_expr_node *node) {
    if (c->failed || kind == SL_AGG_COUNT) return sl_resolve_default_type(c, node);
    if (kind == SL_AGG_MIN || kind == SL_AGG_MAX) return sl_require_sortable(c, node);
    if (kind == SL_AGG_STRING) return sl_coerce_node(c, node, sl_make_type(SL_STRING), SL_EXPLICIT);
    sl_type_id id = sl_is_unresolved(node) ? SL_NUMERIC : node->type.id;
    if (sl_get_category(id) != SL_CATEGORY_NUMBER && id != SL_INTERVAL)
        return sl_compile_error(c, "Cast it to a number, as in sum(x::numeric).", "function %s(%s) does not exist",
                                aggregate_names[kind], sl_describe_type(node));
    if (sl_is_integer(id)) id = kind == SL_AGG_SUM && id != SL_BIGINT ? SL_BIGINT : SL_NUMERIC;
    if (id == SL_REAL && kind == SL_AGG_AVG) id = SL_DOUBLE;
    return sl_coerce_node(c, node, sl_make_type(id), SL_IMPLICIT);
}

/* Compiles `ast` as a separate expression in the row scope. `type` is NULL for the aggregated argument. */
static sl_expr *compile_aggregate_part(sl_compiler *c, sl_aggregate_kind kind, const sl_node *ast,
                                       const sl_type *type) {
    if (c->failed || !ast) return nullptr;
    sl_compiler inner = sl_compiler_init(c->setting, c->scope->row_scope, c->err);
    sl_expr_node *node = sl_translate(&inner, ast);
    node = type ? sl_coerce_node(&inner, node, *type, SL_IMPLICIT) : convert_aggregate_arg(&inner, kind, node);
    c->failed = inner.failed;
    return sl_compiler_finish(&inner, node);
}

static sl_expr_node *translate_aggregate(sl_compiler *c, const PgQuery__FuncCall *ast, const char *name,
                                         sl_aggregate_kind kind) {
    if (!c->scope->add_aggregate)
        return sl_compile_error(c,
                                "Aggregates go in [aggregate], and not inside each other. Within one row, use + or "
                                "least(a, b) and greatest(a, b).",
                                "aggregate %s is not allowed here", name);
    if (ast->agg_star ? kind != SL_AGG_COUNT : ast->n_args != (kind == SL_AGG_STRING ? 2U : 1U))
        return sl_compile_error(c, nullptr, "%s takes %s", name,
                                kind == SL_AGG_STRING ? "a value and a separator" : "one value");
    const sl_type text = sl_make_type(SL_STRING);
    const sl_type boolean = sl_make_type(SL_BOOLEAN);
    sl_aggregate_call call = {.kind = kind, .distinct = ast->agg_distinct, .order_count = ast->n_agg_order};
    const bool is_logical = strcmp(name, aggregate_names[kind]) != 0;
    call.argument =
        compile_aggregate_part(c, kind, ast->n_args ? ast->args[0] : nullptr, is_logical ? &boolean : nullptr);
    call.separator = compile_aggregate_part(c, kind, ast->n_args > 1 ? ast->args[1] : nullptr, &text);
    call.filter = compile_aggregate_part(c, kind, ast->agg_filter, &boolean);
    call.order = sl_translate_order(c, c->scope->row_scope, ast->agg_order, ast->n_agg_order);
    if (c->failed) {
        sl_expr_free(call.argument);
        sl_expr_free(call.separator);
        sl_expr_free(call.filter);
        return nullptr;
    }
    call.type = kind == SL_AGG_COUNT ? sl_make_type(SL_BIGINT) : sl_expr_get_type(call.argument);
    if (kind == SL_AGG_SUM || kind == SL_AGG_AVG || kind == SL_AGG_STRING) call.type = sl_make_type(call.type.id);
    const int32_t slot = c->scope->add_aggregate(c->scope->context, &call);
    return sl_node_new(c, (sl_expr_node){.evaluate = sl_eval_column, .type = call.type, .id = (uint32_t)slot},
                       (sl_expr_nodes){});
}

static const struct {
    const char *name;
    sl_expr_node *(*translate)(sl_compiler *c, const PgQuery__FuncCall *ast);
} special_forms[] = {{"raw", translate_raw},
                     {"null_if_invalid", translate_null_if_invalid},
                     {"source_file", sl_translate_source_file},
                     {"source_name", sl_translate_source_name},
                     {"source_line", sl_translate_source_line},
                     {"source_title", sl_translate_source_title},
                     {"lookup", sl_translate_lookup}};

static sl_expr_node *report_unknown_function(sl_compiler *c, const char *name) {
    static const char *const keywords[] = {"coalesce", "nullif", "greatest", "least", "bool_and", "bool_or"};
    static const char *const dialect_aliases[][2] = {{"ifnull", "coalesce"},
                                                     {"isnull", "coalesce"},
                                                     {"nvl", "coalesce"},
                                                     {"len", "length"},
                                                     {"if", "CASE WHEN"},
                                                     {"iif", "CASE WHEN"},
                                                     {"proper", "initcap"},
                                                     {"instr", "strpos"},
                                                     {"year", "extract"},
                                                     {"month", "extract"},
                                                     {"day", "extract"},
                                                     {"strftime", "to_char"},
                                                     {"strptime", "to_date"},
                                                     {"try_cast", "null_if_invalid"},
                                                     {"regexp_extract", "regexp_substr"},
                                                     {"regexp_matches", "regexp_match"},
                                                     {"group_concat", "string_agg"},
                                                     {"array_agg", "string_agg"}};
    sl_names known_names = {};
    SL_FOR_EACH_FUNCTION (entry)
        if (sl_is_letter(*entry->name)) sl_names_add(&known_names, entry->name, c->arena);
    for (size_t i = 0; i < SL_COUNT(keywords); i++) sl_names_add(&known_names, keywords[i], c->arena);
    for (size_t i = 0; i < SL_COUNT(aggregate_names); i++) sl_names_add(&known_names, aggregate_names[i], c->arena);
    for (size_t i = 0; i < SL_COUNT(special_forms); i++) sl_names_add(&known_names, special_forms[i].name, c->arena);
    const char *nearest = sl_name_find_nearest(known_names, name);
    for (size_t i = 0; i < SL_COUNT(dialect_aliases); i++)
        if (strcmp(name, dialect_aliases[i][0]) == 0) nearest = dialect_aliases[i][1];
    return sl_compile_error(c, sl_arena_printf(c->arena, "Did you mean \"%s\"?", nearest),
                            "function \"%s\" does not exist", name);
}

sl_expr_node *sl_translate_call(sl_compiler *c, const PgQuery__FuncCall *ast) {
    const char *name = sl_sql_get_last_name(ast->funcname, ast->n_funcname);
    const char *schema = ast->n_funcname > 1 ? sl_sql_get_string(ast->funcname[0]) : "pg_catalog";
    if (is_volatile(name, ast->n_args)) return sl_reject_volatile(c, sl_arena_printf(c->arena, "%s()", name));
    if (strcmp(schema, "pg_catalog") != 0)
        return sl_compile_error(c, nullptr, "function \"%s.%s\" is known only to a database", schema, name);
    if (ast->over || ast->agg_within_group || ast->func_variadic)
        return sl_compile_error(c, nullptr, "OVER, WITHIN GROUP and VARIADIC are not supported");
    const int32_t aggregate_index = find_name(aggregate_names, SL_COUNT(aggregate_names), name);
    if (aggregate_index >= 0) return translate_aggregate(c, ast, name, (sl_aggregate_kind)aggregate_index);
    if (strcmp(name, "bool_and") == 0) return translate_aggregate(c, ast, name, SL_AGG_MIN);
    if (strcmp(name, "bool_or") == 0) return translate_aggregate(c, ast, name, SL_AGG_MAX);
    if (ast->agg_star || ast->agg_distinct || ast->agg_filter || ast->n_agg_order)
        return sl_compile_error(c, "The aggregates are sum, count, min, max, avg, string_agg, bool_and and bool_or.",
                                "%s is not an aggregate", name);
    for (size_t i = 0; i < SL_COUNT(special_forms); i++)
        if (strcmp(name, special_forms[i].name) == 0) return special_forms[i].translate(c, ast);

    if (ast->n_args > MAX_ARGUMENTS)
        return sl_compile_error(c, nullptr, "a function takes %d arguments at most", MAX_ARGUMENTS);
    bool is_known = false;
    SL_FOR_EACH_FUNCTION (entry) is_known |= strcmp(entry->name, name) == 0;
    const bool is_cast = !is_known && ast->n_args == 1 && sl_find_type(name) != SL_OPAQUE; /* date(x) */
    if (!is_known && !is_cast) return report_unknown_function(c, name);
    const char **names = nullptr;
    const sl_expr_nodes args = translate_arguments(c, ast, &names);
    return is_cast ? sl_coerce_node(c, args.items[0], sl_make_type(sl_find_type(name)), SL_EXPLICIT)
                   : sl_resolve_call(c, name, args, names);
}
