/* Tests of cases where Sluice is stricter than PostgreSQL, which the differential tests cannot cover. */
#include "test.h"

#include "expr_fixture.h"

static expr_fixture fixture;

static sl_expr *set_up_and_compile(const char *text, const sl_type *target, sl_error *err) {
    fixture_init(&fixture, 1, nullptr);
    fixture_add_column(&fixture, "cell", "untyped", (const char *[]){"2024-03-05 10:30 -03"});
    fixture_add_column(&fixture, "amount", "untyped", (const char *[]){"1.234,56"});
    fixture_add_column(&fixture, "d", "date", (const char *[]){"2024-03-05"});
    fixture_add_column(&fixture, "n", "integer", (const char *[]){"5"});
    return fixture_compile(&fixture, text, target, err);
}

static void test_timestamps_without_zone_are_counted(void **state) {
    static const struct {
        const char *text;
        uint64_t zoneless_count;
    } cases[] = {{"to_timestamp(cell, 'YYYY-MM-DD HH24:MI')", 1},
                 {"coalesce(to_timestamp(cell, 'YYYY-MM-DD'), '2000-01-01 00:00Z') + interval '1 hour'", 1},
                 {"make_timestamptz(2024, 3, n, 0, 0, 0)", 1},
                 {"date_trunc('month', d)", 1},
                 {"d + time '10:30'", 1},
                 {"to_timestamp(cell, 'YYYY-MM-DD HH24:MI TZH')", 0},
                 {"to_timestamp(cell, 'YYYY-MM-DD HH24:MI OF')", 0},
                 {"to_timestamp(cell, 'YYYY-MM-DD HH24:MI')::timestamp AT TIME ZONE 'Asia/Tokyo'", 0},
                 {"make_timestamptz(2024, 3, n, 0, 0, 0, 'UTC')", 0},
                 {"to_timestamp(n)", 0}};
    const sl_type target = sl_make_type(SL_TIMESTAMPTZ);
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        sl_error err = {};
        sl_expr *expr = set_up_and_compile(cases[i].text, &target, &err);
        if (!expr) fail_msg("%s: %s", cases[i].text, err.message);
        assert_int_equal(fixture_evaluate(&fixture, expr).states[0], SL_PRESENT);
        uint64_t zoneless_count = 0;
        for (size_t j = 0; j < fixture.options_count; j++)
            zoneless_count += fixture.eval.parse_options[j].format_stats.no_zone_count;
        if (zoneless_count != cases[i].zoneless_count)
            fail_msg("%s: no_zone_count is %d", cases[i].text, (int)zoneless_count);
        sl_expr_free(expr);
        fixture_free(&fixture);
    }
}

static void test_error_messages(void **state) {
    static const struct {
        const char *text, *message;
        bool is_compile_error;
    } cases[] = {{"extract(hour FROM d)", "a value of type date has no \"hour\"", true},
                 {"date_trunc('fortnight', d)", "unit \"fortnight\" is not known", true},
                 {"d::timestamp AT TIME ZONE 'UTC-3'", "time zone \"UTC-3\" is not known", true},
                 {"to_char(n, '9.9EEEE')", "\"EEEE\" is not supported", true},
                 {"to_char(d, repeat('D', 1001))", "longer than the limit", true},
                 {"to_number(amount, '9G999D99')", "would misread the number", false},
                 {"to_number(n || '2345', '999')", "would misread the number", false},
                 {"to_date(cell, 'Mon DD YYYY')", "does not match the pattern", false},
                 {"to_char(cell, 'MI')", "is ambiguous", true},
                 {"d + n * 1000000", "date out of range", false},
                 {"power(10.0, n * 201)", "overflows numeric", false}};
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        sl_error err = {};
        sl_expr *expr = set_up_and_compile(cases[i].text, nullptr, &err);
        if (expr) fixture_evaluate(&fixture, expr);
        const char *message = !expr                              ? err.message
                              : fixture_is_rejected(&fixture, 0) ? fixture.errors[0].message
                                                                 : "no fault";
        if (!expr != cases[i].is_compile_error || !strstr(message, cases[i].message))
            fail_msg("%s: %s", cases[i].text, message);
        sl_expr_free(expr);
        fixture_free(&fixture);
    }
}

static void test_patterns_parse_localized_months_and_infer_types(void **state) {
    sl_expr *expr =
        set_up_and_compile("to_date(n || ' de março de 2024', 'DD \"de\" Month \"de\" YYYY') = d AND "
                           "to_date(n || '/dic/23', 'DD/Mon/YY') = d - 91 AND "
                           "to_char(cell, 'YYYY-MM-01') = '2024-03-01' AND to_char(amount, 'FM9G999D0MI') = '1,234.6'",
                           nullptr, &(sl_error){});
    const sl_vector result = fixture_evaluate(&fixture, expr);
    assert_true(result.states[0] == SL_PRESENT && result.values[0].integer);
    sl_expr_free(expr);
    fixture_free(&fixture);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_timestamps_without_zone_are_counted),
                                       cmocka_unit_test(test_error_messages),
                                       cmocka_unit_test(test_patterns_parse_localized_months_and_infer_types)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
