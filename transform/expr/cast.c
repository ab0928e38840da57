/* cast.c: casts from and to text, and type modifiers (size, scale). Other casts are in the function table. */

#include "transform/expr/compiler.h"
#include "transform/expr/text_array.h"
#include "types/datetime_parser.h"
#include "types/vector_ops.h"

const char *sl_call_report_parse_error(const sl_call *call, size_t row, const sl_type *type, sl_value_state state,
                                       sl_text text) {
    const sl_row_error error = {
        .state = state, .type = type, .slot = SL_NO_SLOT, .column = call->node->column, .value = text};
    call->out.states[row] = SL_NULL;
    sl_eval_report_error(call->eval, row, error);
    return sl_null_result;
}

static void eval_parse_text(const sl_call *call) {
    const sl_vector cells = sl_vector_new(call->arena, call->row_count);
    for (size_t row = 0; row < call->row_count; row++) {
        cells.values[row].text = call->out.states[row] == SL_PRESENT ? sl_text_trim(SL_ARG(0).text) : (sl_text){};
        cells.states[row] = cells.values[row].text.len ? SL_PRESENT : SL_NULL;
    }
    sl_parse_options *options = &call->ctx->parse_options[call->node->id];
    if (!sl_column_parse_cells(&call->node->kernel_type, cells, call->row_count, options, call->arena, call->out))
        return;
    for (size_t row = 0; row < call->row_count; row++)
        if (call->out.states[row] > SL_NULL)
            sl_call_report_parse_error(call, row, &call->node->kernel_type, call->out.states[row],
                                       cells.values[row].text);
}

bool sl_is_parse_node(const sl_expr_node *node) { return node->kernel == eval_parse_text; }

/* Returns NULL and sets *out on success. Else returns an error phrase, and sets *hint if there is a hint. */
static const char *parse_constant(sl_compiler *c, sl_text text, const sl_type *type, sl_value *out, const char **hint) {
    sl_parse_options options = {.separator = SL_SEPARATOR_POINT, .zone = c->scope->zone};
    text = sl_text_trim(text);
    const bool has_comma = memchr(text.data, ',', text.len);
    /* In a SQL literal, '.' is always the decimal separator and an exponent is intentional. */
    if (sl_get_category(type->id) == SL_CATEGORY_NUMBER && !has_comma && text.len &&
        sl_types[type->id].parse_canonical(type, text, c->arena, out) == SL_PRESENT)
        return nullptr;
    const sl_value_state state = text.len ? sl_value_parse_cell(type, text, &options, c->arena, out) : SL_INVALID;
    if (state != SL_PRESENT) {
        if (type->enumeration && type->enumeration->label_count) {
            const sl_names labels = {.items = type->enumeration->labels, .count = type->enumeration->label_count};
            *hint = sl_arena_printf(c->arena, "Did you mean '%s'?",
                                    sl_name_find_nearest(labels, sl_arena_strdup(c->arena, text)));
        }
        return state == SL_OUT_OF_RANGE ? "is out of range for" : "is not a valid";
    }
    if (options.format_stats.order_counts[SL_ORDER_UNKNOWN]) *hint = "Write the year first, as in '2024-04-03'.";
    if (options.format_stats.separator_counts[SL_SEPARATOR_UNKNOWN] && has_comma)
        *hint = "Write it with a decimal point and no comma.";
    if (options.format_stats.no_zone_count)
        *hint = "Add its offset, as in '2024-04-03 00:00+00', or set timezone in pipeline.ini.";
    return *hint ? "is ambiguous as a" : nullptr;
}

/* For a literal that parse_constant refused. PostgreSQL also reads 'NaN', '0x1F', '1_000' and 'today'. */
static bool is_invalid_in_postgres(sl_text text, const sl_type *type) {
    if (type->id == SL_ENUM || type->id == SL_BOOLEAN || type->id == SL_UUID) return true;
    const char *string = text.data;
    return sl_get_category(type->id) == SL_CATEGORY_NUMBER && !strpbrk(string, "0123456789") &&
           !strcasestr(string, "nan") && !strcasestr(string, "inf");
}

sl_expr_node *sl_cast_from_text(sl_compiler *c, sl_expr_node *text, sl_type to) {
    if (c->failed) return nullptr;
    if (sl_is_constant(text)) {
        if (text->is_null) return sl_make_constant(c, to, nullptr);
        sl_value value;
        const char *hint = nullptr;
        const char *error = parse_constant(c, text->value.text, &to, &value, &hint);
        if (!error) return sl_make_constant(c, to, &value);
        if (text->typing == SL_LITERAL && is_invalid_in_postgres(text->value.text, &to)) sl_mark_type_error(c);
        if (text->typing == SL_LITERAL)
            return sl_compile_error(c, hint, "'%.*s' %s %s", SL_TEXT_ARGS(sl_text_truncate(text->value.text, 200)),
                                    error, sl_type_to_sql(&to, c->arena));
    }
    sl_expr_node *node = sl_node_new(c, sl_init_call(eval_parse_text, to), SL_NODES(c, text));
    node->id = c->scope->add_parse_site(c->scope->context, node->column, &node->kernel_type);
    return node;
}

/* Formats `utc` as local time in `zone` plus its offset, omitting trailing zero minutes and seconds of the offset. */
static sl_text format_timestamptz(int64_t utc, const sl_time_zone *zone, sl_arena *arena) {
    if (utc == INT64_MIN || utc == INT64_MAX) return utc < 0 ? SL_TEXT("-infinity") : SL_TEXT("infinity");
    const sl_type type = sl_make_type(SL_TIMESTAMP);
    const sl_value local = {.integer = sl_zone_to_local(zone, utc)};
    char *start = sl_arena_alloc_bytes(arena, SL_MAX_FIXED_SIZE);
    char *end = sl_types[SL_TIMESTAMP].format_text(&type, &local, start);
    return sl_text_finish(arena, start, sl_format_utc_offset(end, (int32_t)((local.integer - utc) / SL_SECOND)), 0);
}

static sl_vector format_arg(const sl_call *call, size_t arg_index) {
    const sl_type *type = &call->arg_types[arg_index];
    const sl_vector arg = call->args[arg_index];
    if (sl_types[type->id].is_text) return arg;
    uint32_t flags = type->id == SL_ENUM ? 0 : SL_TEXT_PLAIN;
    /* If the text is parsed again, the '.' in 1.234 must not be treated as a thousands separator. */
    if (type->id >= SL_NUMERIC && type->id <= SL_DOUBLE) flags |= SL_TEXT_NATIVE;
    const sl_vector out = {sl_arena_alloc_array(call->arena, call->row_count, sizeof(sl_value)), arg.states};
    for (size_t row = 0; row < call->row_count; row++) {
        if (arg.states[row] | call->out.states[row]) continue;
        out.values[row].text = type->id == SL_TIMESTAMPTZ && call->zone
                                   ? format_timestamptz(arg.values[row].integer, call->zone, call->arena)
                                   : sl_value_to_text(type, &arg.values[row], call->arena);
        out.values[row].text.flags = flags;
    }
    return out;
}

const sl_vector *sl_call_format_args(const sl_call *call) {
    sl_vector *args = sl_arena_alloc_array(call->arena, call->arg_count, sizeof *args);
    for (size_t i = 0; i < call->arg_count; i++) args[i] = format_arg(call, i);
    return args;
}

static void eval_format_values(const sl_call *call) {
    const sl_vector formatted = format_arg(call, 0);
    const bool trim_padding = call->node->kernel_type.id == SL_CHAR;
    for (size_t row = 0; row < call->row_count; row++) {
        if (call->out.states[row] != SL_PRESENT) continue;
        sl_text text = formatted.values[row].text;
        while (trim_padding && text.len && text.data[text.len - 1] == ' ') text.len--;
        call->out.values[row].text = text;
    }
}

SL_VALUE_KERNEL(eval_format_boolean, text, SL_ARG(0).integer ? SL_PLAIN_TEXT("true") : SL_PLAIN_TEXT("false"))

sl_expr_node *sl_cast_to_text(sl_compiler *c, sl_expr_node *node, sl_type to) {
    if (c->failed) return nullptr;
    return sl_node_new_folded(
        c, sl_init_call(node->type.id == SL_BOOLEAN ? eval_format_boolean : eval_format_values, to), SL_NODES(c, node));
}

/* The '.' in an element such as 1.234 must not be treated as a thousands separator. */
SL_KERNEL(eval_mark_native) {
    out->text = SL_ARG(0).text;
    out->text.flags |= SL_TEXT_NATIVE;
    return nullptr;
}

sl_expr_node *sl_cast_array(sl_compiler *c, sl_expr_node *node, sl_type to) {
    const bool has_numbers = sl_get_category(sl_get_scalar_type(&node->type)->id) == SL_CATEGORY_NUMBER;
    const sl_expr_node proto =
        sl_init_call(has_numbers ? eval_mark_native : eval_format_values, sl_make_type(SL_STRING));
    return sl_cast_from_text(c, sl_node_new_folded(c, proto, SL_NODES(c, node)), to);
}

/* An explicit cast truncates text to the type's size, whereas an assignment rejects it. */
SL_VALUE_KERNEL(eval_truncate_text, text, sl_utf8_prefix(SL_ARG(0).text, call->node->kernel_type.size))
SL_VALUE_KERNEL(eval_pad_char, text, sl_value_to_text(&call->arg_types[0], &SL_ARG(0), call->arena))

sl_expr_node *sl_make_padded_char(sl_compiler *c, sl_expr_node *node) {
    if (node->type.id != SL_CHAR || node->type.size == SL_UNBOUNDED) return node;
    return sl_node_new_folded(c, sl_init_call(eval_pad_char, sl_make_type(SL_STRING)), SL_NODES(c, node));
}

static void eval_apply_typmod(const sl_call *call) {
    uint64_t rounded_count = 0;
    memcpy(call->out.values, call->args[0].values, call->row_count * sizeof(sl_value));
    if (!sl_column_apply_typmod(&call->node->kernel_type, call->out, call->row_count, call->arena, &rounded_count))
        return;
    for (size_t row = 0; row < call->row_count; row++)
        if (call->out.states[row] > SL_NULL)
            sl_call_report_parse_error(call, row, &call->node->kernel_type, call->out.states[row],
                                       sl_value_to_text(&call->arg_types[0], &SL_ARG(0), call->arena));
}

static bool parse_typmods(const PgQuery__TypeName *name, sl_type *type) {
    int32_t typmods[2] = {0, 0};
    if (name->n_typmods > (type->id == SL_NUMERIC ? 2U : 1U)) return false;
    for (size_t i = 0; i < name->n_typmods; i++) {
        const sl_node *ast = name->typmods[i];
        if (ast->node_case != PG_QUERY__NODE__NODE_A_CONST || ast->a_const->val_case != PG_QUERY__A__CONST__VAL_IVAL)
            return false;
        typmods[i] = ast->a_const->ival->ival;
    }
    type->size = typmods[0];
    type->scale = typmods[1];
    if (type->id == SL_NUMERIC) return type->size >= 1 && type->size <= 1000 && type->scale >= 0 && type->scale <= 1000;
    if (type->id == SL_VARCHAR || type->id == SL_CHAR) return type->size >= 1;
    return type->id >= SL_TIME && type->id <= SL_TIMESTAMPTZ && type->size >= 0 && type->size <= 6;
}

/* Standard SQL syntax, INTERVAL '3' DAY. The parser encodes the unit as one bit of the type modifier. */
static sl_expr_node *translate_interval_literal(sl_compiler *c, const sl_expr_node *node,
                                                const PgQuery__TypeName *name) {
    static const struct {
        int bit;
        const char *unit;
    } units[] = {{1, "month"}, {2, "year"}, {3, "day"}, {10, "hour"}, {11, "minute"}, {12, "second"}};
    const char *quantity = node->typing == SL_LITERAL && !node->is_null ? node->value.text.data : "?";
    sl_type mask = sl_make_type(SL_INTERVAL);
    parse_typmods(name, &mask);
    for (size_t i = 0; i < SL_COUNT(units) && !quantity[strspn(quantity, "-0123456789")]; i++)
        if (mask.size == 1 << units[i].bit) {
            const char *text = sl_arena_printf(c->arena, "%s %s", quantity, units[i].unit);
            return sl_cast_from_text(c, sl_make_literal(c, sl_text_from_cstr(text)), sl_make_type(SL_INTERVAL));
        }
    return sl_compile_error(c, "Put the units inside the quotes: interval '1 day 2 hours'.",
                            "this form of interval is not supported");
}

/* A literal whose elements are opaque is validated by the warehouse. */
static sl_expr_node *translate_array_cast(sl_compiler *c, sl_expr_node *node, sl_type element,
                                          const PgQuery__TypeName *name) {
    if (name->n_typmods && !parse_typmods(name, &element)) element = sl_make_type(SL_OPAQUE);
    sl_type type = sl_make_array_type(element, c->arena);
    const bool is_text = sl_is_string(element.id);
    if (node->typing != SL_LITERAL && (!type.element || (is_text && name->n_typmods)))
        return sl_compile_error(c, "Split a text with string_to_array(x, ',').",
                                "only a quoted constant can be cast to this array");
    if (is_text && element.id != SL_CHAR && !name->n_typmods && (node->typing == SL_LITERAL || sl_is_list(node->type)))
        type = (sl_type){.id = SL_OPAQUE, .size = SL_UNBOUNDED, .enumeration = &sl_list_type_tag};
    node = sl_coerce_node(c, node, type, SL_EXPLICIT);
    return element.size == SL_UNBOUNDED
               ? node
               : sl_node_new_folded(c, sl_init_call(eval_apply_typmod, type), SL_NODES(c, node));
}

sl_expr_node *sl_translate_cast(sl_compiler *c, sl_expr_node *node, const PgQuery__TypeName *name) {
    if (c->failed) return nullptr;
    const char *type_name = sl_sql_get_last_name(name->names, name->n_names);
    sl_type type = sl_make_named_type(type_name);
    if (name->n_array_bounds) return translate_array_cast(c, node, type, name);
    if (type.id == SL_OPAQUE) { /* pg_dump writes an enum's label as 'paid'::status */
        sl_expr_node *label = node->typing == SL_LITERAL ? sl_node_copy(c, node) : sl_make_literal(c, (sl_text){});
        label->enum_type_name = type_name;
        return node->typing == SL_LITERAL ? label : sl_resolve_default_type(c, label);
    }
    if (!name->n_typmods && type.variant != SL_MONEY) return sl_coerce_node(c, node, type, SL_EXPLICIT);
    if (type.id == SL_INTERVAL) return translate_interval_literal(c, node, name);
    if (name->n_typmods && !parse_typmods(name, &type))
        return sl_compile_error(c, nullptr, "type %s cannot have that size", type_name);
    node = sl_coerce_node(c, node, type, SL_EXPLICIT);
    if (!sl_is_string(type.id)) return sl_node_new_folded(c, sl_init_call(eval_apply_typmod, type), SL_NODES(c, node));
    node = sl_node_new_folded(c, sl_init_call(eval_truncate_text, type), SL_NODES(c, node));
    return type.id == SL_CHAR ? sl_cast_to_text(c, node, type) : node;
}
