/* default_expressions.c: translates the expressions that are equivalent in SQLite: constants, the current time, a
 * random uuid, and sums, products and concatenations of columns. */
#include "base/memory.h"
#include "load/sqlite/sqlite.h"

/* 'now' is constant within one step of a statement. */
#define UNIX_MILLISECONDS "CAST(round((julianday('now') - 2440587.5) * 86400000) AS integer)"

typedef struct {
    const sl_type *type; /* of the column */
    sl_arena *arena;
    bool has_history; /* its table has [table] history */
} translator;

static const char *translate_now(const translator *self) {
    switch (self->type->id) {
    case SL_DATE: return "date('now', 'localtime')";
    case SL_TIME: return "time('now', 'localtime')";
    case SL_TIMESTAMP: return "datetime('now', 'localtime')";
    case SL_TIMESTAMPTZ: return "datetime('now') || '+00:00'";
    default: return nullptr;
    }
}

static const char *translate_today(const translator *self) {
    switch (self->type->id) {
    case SL_DATE: return translate_now(self);
    case SL_TIMESTAMP: return "datetime('now', 'localtime', 'start of day')";
    case SL_TIMESTAMPTZ: return "datetime('now', 'localtime', 'start of day', 'utc') || '+00:00'";
    default: return nullptr;
    }
}

static const char *translate_value_function(const translator *self, const PgQuery__SQLValueFunction *function) {
    if (function->op != PG_QUERY__SQLVALUE_FUNCTION_OP__SVFOP_CURRENT_DATE)
        return translate_now(self); /* others, e.g. CURRENT_USER, are not time-typed */
    return translate_today(self);
}

static const char *translate_constant(const translator *self, const PgQuery__AConst *value) {
    switch (value->val_case) {
    case PG_QUERY__A__CONST__VAL_IVAL: return sl_arena_printf(self->arena, "%d", value->ival->ival);
    case PG_QUERY__A__CONST__VAL_FVAL: return value->fval->fval;
    case PG_QUERY__A__CONST__VAL_BOOLVAL: return value->boolval->boolval ? "1" : "0";
    case PG_QUERY__A__CONST__VAL_SVAL:
        return sl_types[self->type->id].is_text || self->type->id == SL_ENUM
                   ? sl_sql_quote_literal(value->sval->sval, self->arena)
                   : nullptr;
    default: return value->isnull ? "NULL" : nullptr;
    }
}

static const char *translate_node(const translator *self, const sl_node *node);

static const char *translate_list(const translator *self, sl_node *const *items, size_t count, const char *separator) {
    sl_names parts = {};
    for (size_t i = 0; i < count; i++) {
        const char *part = translate_node(self, items[i]);
        if (!part) return nullptr;
        sl_names_add(&parts, part, self->arena);
    }
    return sl_arena_printf(self->arena, "(%s)", sl_names_join(parts, separator, self->arena));
}

static const char *translate_operator(const translator *self, const PgQuery__AExpr *expression) {
    static const char *const arithmetic[] = {"+", "-", "*"};
    const char *operator_name = sl_sql_get_last_name(expression->name, expression->n_name);
    const bool is_supported = self->type->id <= SL_DOUBLE
                                  ? sl_names_contain(SL_NAMES(arithmetic), operator_name)
                                  : self->type->id <= SL_VARCHAR && strcmp(operator_name, "||") == 0;
    if (!is_supported || expression->kind != PG_QUERY__A__EXPR__KIND__AEXPR_OP || !expression->lexpr) return nullptr;
    return translate_list(self, (sl_node *const[]){expression->lexpr, expression->rexpr}, 2,
                          sl_arena_printf(self->arena, " %s ", operator_name));
}

static const char *translate_call(const translator *self, const PgQuery__FuncCall *function) {
    static const char *const time_functions[] = {"now", "transaction_timestamp", "statement_timestamp",
                                                 "clock_timestamp"};
    static const char *const uuid_functions[] = {"gen_random_uuid", "uuid_generate_v4", "uuidv4"};
    const char *name = sl_sql_get_last_name(function->funcname, function->n_funcname);
    if (sl_names_contain(SL_NAMES(time_functions), name)) return translate_now(self);
    if (strcmp(name, "uuidv7") == 0 && function->n_args == 0)
        return "lower(printf('%08x-%04x-7%.3s-%x%.3s-%s', " UNIX_MILLISECONDS " >> 16, " UNIX_MILLISECONDS " & 65535, "
               "hex(randomblob(2)), 8 + (random() & 3), hex(randomblob(2)), hex(randomblob(6))))";
    if (!sl_names_contain(SL_NAMES(uuid_functions), name)) return nullptr;
    return "lower(printf('%s-%s-4%.3s-%x%.3s-%s', hex(randomblob(4)), hex(randomblob(2)), hex(randomblob(2)), "
           "8 + (random() & 3), hex(randomblob(2)), hex(randomblob(6))))";
}

/* Accepts a widening cast, as pg_dump writes, or a cast to the column's own date or time type. */
static const char *translate_cast(const translator *self, const PgQuery__TypeCast *conversion) {
    const PgQuery__TypeName *name = conversion->type_name;
    const sl_type_id id = sl_find_type(sl_sql_get_last_name(name->names, name->n_names));
    const bool is_lossless = id == SL_NUMERIC || id == SL_DOUBLE || id == SL_STRING || id == SL_VARCHAR ||
                             (id == self->type->id && id > SL_BIGINT) || self->type->id == SL_ENUM;
    return is_lossless && !name->n_typmods ? translate_node(self, conversion->arg) : nullptr;
}

/* Only with `history`, for is_current: other tables may already store such a column, which cannot become generated. */
static const char *translate_null_test(const translator *self, const PgQuery__NullTest *test) {
    const char *operand = self->has_history && self->type->id == SL_BOOLEAN ? translate_node(self, test->arg) : nullptr;
    const bool is_negated = test->nulltesttype == PG_QUERY__NULL_TEST_TYPE__IS_NOT_NULL;
    return operand ? sl_arena_printf(self->arena, "(%s IS %sNULL)", operand, is_negated ? "NOT " : "") : nullptr;
}

static const char *translate_node(const translator *self, const sl_node *node) {
    const char *part = nullptr;
    switch (node->node_case) {
    case PG_QUERY__NODE__NODE_A_CONST: return translate_constant(self, node->a_const);
    case PG_QUERY__NODE__NODE_A_EXPR: return translate_operator(self, node->a_expr);
    case PG_QUERY__NODE__NODE_FUNC_CALL: return translate_call(self, node->func_call);
    case PG_QUERY__NODE__NODE_TYPE_CAST: return translate_cast(self, node->type_cast);
    case PG_QUERY__NODE__NODE_SQLVALUE_FUNCTION: return translate_value_function(self, node->sqlvalue_function);
    case PG_QUERY__NODE__NODE_NULL_TEST: return translate_null_test(self, node->null_test);
    case PG_QUERY__NODE__NODE_COLUMN_REF:
        part = sl_sql_get_last_name(node->column_ref->fields, node->column_ref->n_fields);
        return part ? sl_sql_quote_identifier(part, self->arena) : nullptr;
    case PG_QUERY__NODE__NODE_COALESCE_EXPR:
        part = node->coalesce_expr->n_args > 1
                   ? translate_list(self, node->coalesce_expr->args, node->coalesce_expr->n_args, ", ")
                   : nullptr;
        return part ? sl_arena_printf(self->arena, "coalesce%s", part) : nullptr;
    default: return nullptr;
    }
}

const char *sl_sqlite_translate_default(const sl_column *column, bool has_history, sl_arena *arena) {
    sl_error unused;
    const sl_node *root = sl_sql_parse_expression(&column->default_sql, arena, &unused);
    const char *sql = root ? translate_node(&(translator){&column->type, arena, has_history}, root) : nullptr;
    if (!sql || column->default_kind != SL_DEFAULT_GENERATED || column->type.id != SL_NUMERIC ||
        column->type.size == SL_UNBOUNDED)
        return sql;
    return sl_arena_printf(arena, "round(%s, %d)", sql, SL_MAX(column->type.scale, 0));
}
