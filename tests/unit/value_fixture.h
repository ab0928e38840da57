/* value_fixture.h: parses one cell as transform does, for the tests of lib/types. */
#pragma once
#include "test.h"

#include "base/memory.h"
#include "types/vector_ops.h"

/* Returns `value` as text, or the name of `state` if it is not SL_PRESENT. */
static inline const char *format_result(const sl_type *type, sl_value_state state, const sl_value *value,
                                        sl_arena *arena) {
    static const char *const names[] = {[SL_NULL] = "null",
                                        [SL_INVALID] = "invalid",
                                        [SL_OUT_OF_RANGE] = "out of range",
                                        [SL_PRECISION_LOST] = "precision lost",
                                        [SL_TOO_LONG] = "too long"};
    return state == SL_PRESENT ? sl_value_to_text(type, value, arena).data : names[state];
}

static inline const char *parse_cell(sl_type type, sl_text cell, sl_parse_options *options, sl_arena *arena) {
    sl_value value = {.text = cell};
    uint8_t state = SL_PRESENT;
    const sl_vector column = {.values = &value, .states = &state};
    uint64_t rounded_count = 0;
    size_t error_count = sl_column_parse_cells(&type, column, 1, options, arena, column);
    error_count += sl_column_apply_typmod(&type, column, 1, arena, &rounded_count);
    assert_int_equal(error_count, state > SL_NULL);
    return format_result(&type, state, &value, arena);
}

/* Returns the names of the nonzero counters in `stats`, with ? for an ambiguous cell. */
static inline const char *describe_format_stats(const sl_format_stats *stats, sl_arena *arena) {
    return sl_arena_printf(
        arena, "%s%s%s%s%s%s%s",
        stats->separator_counts[SL_SEPARATOR_UNKNOWN] + stats->order_counts[SL_ORDER_UNKNOWN] ? "?" : "",
        stats->separator_counts[SL_SEPARATOR_POINT] ? "point" : "",
        stats->separator_counts[SL_SEPARATOR_COMMA] ? "comma" : "", stats->order_counts[SL_ORDER_DMY] ? "dmy" : "",
        stats->order_counts[SL_ORDER_MDY] ? "mdy" : "", stats->order_counts[SL_ORDER_YMD] ? "ymd" : "",
        stats->no_zone_count ? "zoneless" : "");
}

typedef struct {
    const char *cell, *expected;
    const char *expected_stats; /* not checked when NULL */
} parse_case;

/* If initial_options.date_system is set, the cells are treated as native workbook numbers. */
static inline void check_parse_cases(sl_type type, sl_parse_options initial_options, const parse_case *cases,
                                     size_t count) {
    sl_arena arena = {};
    size_t failure_count = 0;
    for (const parse_case *test = cases; test < cases + count; test++) {
        sl_parse_options options = initial_options;
        sl_text cell = sl_text_from_cstr(test->cell);
        if (initial_options.date_system) cell.flags = SL_TEXT_NATIVE;
        const char *actual = parse_cell(type, cell, &options, &arena),
                   *actual_stats = describe_format_stats(&options.format_stats, &arena);
        if (!strcmp(actual, test->expected) && (!test->expected_stats || !strcmp(actual_stats, test->expected_stats)))
            continue;
        print_error("\"%s\" as %s is %s, with format stats \"%s\"\n", test->cell, sl_type_to_sql(&type, &arena), actual,
                    actual_stats);
        failure_count++;
    }
    sl_arena_free(&arena);
    assert_int_equal(failure_count, 0);
}

#define CHECK_PARSE_CASES(type, options, ...)                     \
    do {                                                          \
        static const parse_case cases[] = {__VA_ARGS__};          \
        check_parse_cases(type, options, cases, SL_COUNT(cases)); \
    } while (0)
#define OPTIONS(...) ((sl_parse_options){__VA_ARGS__})
#define SIZED_TYPE(id_, size_, scale_) ((sl_type){.id = (id_), .size = (size_), .scale = (scale_)})
