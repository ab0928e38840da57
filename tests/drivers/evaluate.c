/* Evaluates expressions for tests/e2e/evaluator.py, which documents the JSON request and response. */
#include <jansson.h>

#include "tests/unit/expr_fixture.h"
#include "transform/expr/function.h"

static expr_fixture fixture;

static json_t *make_json_cell(const sl_type *type, sl_vector result, size_t row) {
    if (fixture_is_rejected(&fixture, row))
        return json_pack("{ss}", "error", fixture.errors[row].message ? fixture.errors[row].message : "invalid value");
    if (result.states[row] != SL_PRESENT) return json_null();
    const sl_text text = sl_value_to_text(type, &result.values[row], &fixture.arena);
    json_t *cell = json_stringn(text.data, text.len);
    const bool is_plain = sl_types[type->id].is_text && result.values[row].text.flags & SL_TEXT_PLAIN;
    if (!cell || (is_plain && strpbrk(text.data, ",\"\r\n"))) abort(); /* invalid UTF-8 or wrong SL_TEXT_PLAIN */
    return cell;
}

static json_t *evaluate_expression(const char *text) {
    sl_error err = {};
    sl_expr *expr = fixture_compile(&fixture, text, nullptr, &err);
    if (!expr) return json_pack("{ss}", "compile_error", err.message);
    const sl_type type = sl_expr_get_type(expr);
    const sl_vector result = fixture_evaluate(&fixture, expr);
    json_t *cells = json_array();
    for (size_t row = 0; row < fixture.eval.row_count; row++)
        json_array_append_new(cells, make_json_cell(&type, result, row));
    sl_expr_free(expr);
    return json_pack("{ssso}", "type", type.id == SL_OPAQUE ? "text[]" : sl_types[type.id].name, "cells", cells);
}

static void add_column(const char *name, const json_t *column) {
    const char *cells[SL_BATCH_ROWS];
    for (size_t row = 0; row < fixture.eval.row_count; row++)
        cells[row] = json_string_value(json_array_get(json_array_get(column, 1), row));
    fixture_add_column(&fixture, name, json_string_value(json_array_get(column, 0)), cells);
}

int main(void) {
    json_t *request = json_loadf(stdin, 0, nullptr);
    sl_error err = {};
    sl_time_zone *zone = sl_zone_open(json_string_value(json_object_get(request, "zone")), &err);
    if (!zone) return 1;
    fixture_init(&fixture, (size_t)json_integer_value(json_object_get(request, "rows")), zone);
    const char *name;
    json_t *item;
    size_t i;
    json_object_foreach(json_object_get(request, "columns"), name, item) add_column(name, item);
    json_t *results = json_array();
    json_array_foreach(json_object_get(request, "expressions"), i, item)
        json_array_append_new(results, evaluate_expression(json_string_value(item)));
    json_t *functions = json_array();
    SL_FOR_EACH_FUNCTION (entry) json_array_append_new(functions, json_string(entry->name));
    json_t *reply = json_pack("{soso}", "results", results, "functions", functions);
    const int status = json_dumpf(reply, stdout, 0);
    json_decref(reply);
    json_decref(request);
    fixture_free(&fixture);
    sl_zone_free(zone);
    return status;
}
