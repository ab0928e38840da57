/* expr_fixture.h: one batch of named columns to evaluate expressions on, laid out as in transform. */
#pragma once
#include "base/memory.h"
#include "transform/expr/expr.h"
#include "types/vector_ops.h"

enum { FIXTURE_MAX_COLUMNS = 64 };

/* Column i has its parsed values in slot 2i and its raw cells in slot 2i + 1. Must not move after fixture_init. */
typedef struct {
    sl_arena arena;
    sl_scope scope;
    sl_eval_context eval;
    sl_evaluator *evaluator;
    sl_binding columns[FIXTURE_MAX_COLUMNS];
    sl_vector slots[2 * FIXTURE_MAX_COLUMNS];
    size_t column_count, options_count;
    sl_row_error errors[SL_BATCH_ROWS]; /* the last error of each row */
    size_t error_counts[SL_BATCH_ROWS];
} expr_fixture;

static inline bool fixture_bind_column(void *context, const char *name, sl_binding_mode mode, sl_binding *out,
                                       sl_error *err) {
    const expr_fixture *fixture = context;
    for (size_t i = 0; i < fixture->column_count; i++) {
        if (strcmp(fixture->columns[i].name, name) != 0) continue;
        *out = fixture->columns[i];
        if (mode != SL_BIND_VALUE) *out = (sl_binding){out->name, out->slot + 1, sl_make_type(SL_STRING), false};
        return true;
    }
    return sl_fail(err, SL_BAD_SETUP, "no column \"%s\"", name);
}

static inline uint32_t fixture_add_parse_options(void *context, const char *column, const sl_type *type) {
    expr_fixture *fixture = context;
    SL_ARENA_APPEND(&fixture->arena, fixture->eval.parse_options, fixture->options_count)->zone = fixture->scope.zone;
    return (uint32_t)fixture->options_count - 1;
}

static inline void fixture_record_error(void *context, size_t row, const sl_row_error *error) {
    expr_fixture *fixture = context;
    fixture->errors[row] = *error;
    fixture->error_counts[row]++;
}

static inline void fixture_init(expr_fixture *fixture, size_t row_count, const sl_time_zone *zone) {
    *fixture = (expr_fixture){.evaluator = sl_evaluator_new()};
    fixture->scope = (sl_scope){fixture, &fixture->arena, zone, .bind_column = fixture_bind_column,
                                .add_parse_site = fixture_add_parse_options};
    fixture->eval = (sl_eval_context){row_count, fixture->slots, .arena = &fixture->arena, .user_data = fixture,
                                      .handle_error = fixture_record_error};
    fixture->eval.source_file = SL_TEXT("orders.csv");
}

/* `type_name` is a PostgreSQL type name or "untyped". Elements of `cells` may be NULL. Strings are not copied. */
static inline void fixture_add_column(expr_fixture *fixture, const char *name, const char *type_name,
                                      const char *const *cells) {
    const bool untyped = strcmp(type_name, "untyped") == 0;
    const sl_type type = sl_make_type(untyped ? SL_STRING : sl_find_type(type_name));
    const size_t slot = 2 * fixture->column_count;
    const size_t row_count = fixture->eval.row_count;
    const sl_vector values = fixture->slots[slot] = sl_vector_new(&fixture->arena, row_count);
    const sl_vector texts = fixture->slots[slot + 1] = sl_vector_new(&fixture->arena, row_count);
    fixture->columns[fixture->column_count++] = (sl_binding){name, (int32_t)slot, type, untyped};
    for (size_t row = 0; row < row_count; row++) {
        /* Poison the value: it must never be read unless the row's state is SL_PRESENT. */
        memset(&values.values[row], 0xAB, sizeof(sl_value));
        texts.values[row] = cells[row] ? (sl_value){.text = sl_text_from_cstr(cells[row])} : values.values[row];
        values.states[row] = texts.states[row] = cells[row] ? SL_PRESENT : SL_NULL;
        if (cells[row])
            values.states[row] =
                sl_types[type.id].parse_canonical(&type, texts.values[row].text, &fixture->arena, &values.values[row]);
    }
}

static inline sl_expr *fixture_compile(expr_fixture *fixture, const char *text, const sl_type *target, sl_error *err) {
    return sl_expr_compile(&(sl_config_entry){"x", text, "t.ini", 7}, &fixture->scope, target, err);
}

static inline sl_vector fixture_evaluate(expr_fixture *fixture, const sl_expr *expr) {
    memset(fixture->error_counts, 0, fixture->eval.row_count * sizeof *fixture->error_counts);
    return sl_expr_evaluate(expr, fixture->evaluator, &fixture->eval);
}

static inline bool fixture_is_rejected(const expr_fixture *fixture, size_t row) {
    return fixture->error_counts[row] && !fixture->errors[row].replaced_by_null;
}

static inline void fixture_free(expr_fixture *fixture) {
    sl_evaluator_free(fixture->evaluator);
    sl_arena_free(&fixture->arena);
}
