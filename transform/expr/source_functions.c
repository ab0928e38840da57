/* source_functions.c: the functions that describe where a row comes from. */
#include "staging/staging.h"
#include "transform/expr/compiler.h"

static const char *return_text(sl_text text, sl_value *out) {
    out->text = text;
    return text.len ? nullptr : sl_null_result;
}

SL_KERNEL(eval_source_file) { return return_text(call->ctx->source_file, out); }
SL_KERNEL(eval_source_name) { return return_text(call->ctx->source_name, out); }

SL_KERNEL(eval_source_line) {
    out->integer = call->ctx->source_lines ? call->ctx->source_lines[row] : 0;
    return out->integer ? nullptr : sl_null_result;
}

SL_KERNEL(eval_source_title) {
    const sl_names titles = call->ctx->source_titles;
    const uint32_t line = call->node->id;
    return line <= titles.count ? return_text(sl_text_from_cstr(titles.items[line - 1]), out) : sl_null_result;
}

static sl_expr_node *translate_row_property(sl_compiler *c, const PgQuery__FuncCall *ast, const char *name,
                                            sl_kernel *kernel, sl_type_id type) {
    if (ast->n_args) return sl_compile_error(c, nullptr, "%s takes no arguments", name);
    if (c->scope->row_scope)
        return sl_compile_error(c, "Use it inside an aggregate such as min, or under [set].",
                                "%s() has no single value for a group of rows", name);
    return sl_node_new(c, sl_init_call(kernel, sl_make_type(type)), (sl_expr_nodes){});
}

sl_expr_node *sl_translate_source_file(sl_compiler *c, const PgQuery__FuncCall *ast) {
    if (ast->n_args) return sl_compile_error(c, nullptr, "source_file takes no arguments");
    if (c->scope->uses_source_file) *c->scope->uses_source_file = true;
    return sl_node_new(c, sl_init_call(eval_source_file, sl_make_type(SL_STRING)), (sl_expr_nodes){});
}

sl_expr_node *sl_translate_source_name(sl_compiler *c, const PgQuery__FuncCall *ast) {
    return translate_row_property(c, ast, "source_name", eval_source_name, SL_STRING);
}

sl_expr_node *sl_translate_source_line(sl_compiler *c, const PgQuery__FuncCall *ast) {
    return translate_row_property(c, ast, "source_line", eval_source_line, SL_BIGINT);
}

sl_expr_node *sl_translate_source_title(sl_compiler *c, const PgQuery__FuncCall *ast) {
    const sl_expr_node *line = ast->n_args == 1 ? sl_translate(c, ast->args[0]) : nullptr;
    if (c->failed) return nullptr;
    if (!line || !sl_is_constant(line) || line->is_null || !sl_is_integer(line->type.id) || line->value.integer < 1 ||
        line->value.integer > SL_MAX_TITLE_LINES)
        return sl_compile_error(c, nullptr, "source_title takes a line number from 1 to %d, as in source_title(1)",
                                SL_MAX_TITLE_LINES);
    if (!c->scope->uses_source_title)
        return sl_compile_error(c, "Set a column to it in the table that reads the exports.",
                                "source_title() needs an export, and this table is made from another table");
    *c->scope->uses_source_title = true;
    sl_expr_node proto = sl_init_call(eval_source_title, sl_make_type(SL_STRING));
    proto.id = (uint32_t)line->value.integer;
    return sl_node_new(c, proto, (sl_expr_nodes){});
}
