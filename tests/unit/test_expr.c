/* Tests of behaviour that PostgreSQL lacks: untyped columns, per-row errors, scopes, compile errors and limits.
 * tests/e2e/test_expressions.py compares the rest with a real server. */
#include "test.h"

#include "base/buffer.h"
#include "expr_fixture.h"
#include "transform/expr/string_util.h"

static expr_fixture fixture;
static const char *labels[] = {"new", "paid", "lost"};
static const sl_enum statuses = {"status", labels, SL_COUNT(labels)};

#define ADD_COLUMN(name, type, ...) fixture_add_column(&fixture, name, type, (const char *[]){__VA_ARGS__})

static int set_up(void **state) {
    fixture_init(&fixture, 4, nullptr);
    ADD_COLUMN("qty", "integer", "2", "0", "x", nullptr);
    ADD_COLUMN("price", "numeric", "1.50", "10", "3", nullptr);
    ADD_COLUMN("name", "varchar", "Ana", "bo", nullptr, "Ça");
    ADD_COLUMN("loose", "untyped", "2.5", "R$ 1.234,50", "abc", nullptr);
    ADD_COLUMN("whole", "untyped", "7", "17850.0", "2.5", "N/A");
    ADD_COLUMN("day", "untyped", "2024-03-01", "31/01/2024", "soon", nullptr);
    ADD_COLUMN("doc", "untyped", "{\"a\": 1e2, \"b\": {\"y\":1,\"x\":2}}", "{\"a\": 1,}", "[1]", "N/A");
    ADD_COLUMN("state", "integer", "0", "1", "2", nullptr);
    fixture.columns[fixture.column_count - 1].type =
        (sl_type){.id = SL_ENUM, .size = SL_UNBOUNDED, .enumeration = &statuses};
    return 0;
}

static int tear_down(void **state) {
    fixture_free(&fixture);
    return 0;
}

/* Evaluates and frees `expr`. Returns the row values joined by |: NULL is empty, a rejected row is !, and ? follows a
 * row with a finding that does not reject it. */
static const char *render_results(sl_expr *expr) {
    const sl_type type = sl_expr_get_type(expr);
    const sl_vector result = fixture_evaluate(&fixture, expr);
    const char *output = "";
    for (size_t row = 0; row < fixture.eval.row_count; row++) {
        const char *suffix = fixture_is_rejected(&fixture, row) ? "!" : fixture.error_counts[row] ? "?" : "";
        const char *value = result.states[row] ? "" : sl_value_to_text(&type, &result.values[row], &fixture.arena).data;
        output = sl_arena_printf(&fixture.arena, "%s%s%s%s", output, row ? "|" : "", value, suffix);
    }
    sl_expr_free(expr);
    return output;
}

static void assert_result_as(const sl_type *target, const char *text, const char *expected) {
    sl_error err = {};
    sl_expr *expr = fixture_compile(&fixture, text, target, &err);
    const char *actual = expr ? render_results(expr) : err.message;
    if (strcmp(actual, expected) != 0) fail_msg("%.200s: actual %s, expected %s", text, actual, expected);
}

static void assert_result(const char *text, const char *expected) { assert_result_as(nullptr, text, expected); }

static void assert_compile_error(const char *text, const char *substring) {
    sl_error err = {};
    if (fixture_compile(&fixture, text, nullptr, &err)) fail_msg("%.200s: expected a compile error", text);
    if (!strstr(err.message, substring) && !strstr(err.hint, substring))
        fail_msg("%.200s: %s (%s)", text, err.message, err.hint);
    assert_int_equal(err.status, SL_BAD_SETUP);
    assert_string_equal(err.file, "t.ini");
    assert_int_equal(err.line, 7);
}

#define CHECK_EACH(check, ...)                           \
    static const char *const cases[][2] = {__VA_ARGS__}; \
    for (size_t i = 0; i < SL_COUNT(cases); i++) check(cases[i][0], cases[i][1])

static void test_untyped_column_type_is_inferred_from_context(void **state) {
    CHECK_EACH(
        assert_result, {"loose", "2.5|R$ 1.234,50|abc|"}, {"loose * 2", "5.0|2469.00|!|"}, {"loose > 3", "f|t|!|"},
        {"loose = 'abc'", "f|f|t|"}, {"loose IN (2.50, 3)", "t|f|!|"}, {"loose BETWEEN 1 AND 3", "t|f|!|"},
        {"coalesce(loose, 0)", "2.5|1234.50|!|0"}, {"whole::integer", "7|17850|!|"},
        {"left('abcdefgh', whole)", "abcdefg|abcdefgh|!|"}, {"day < date '2024-02-01'", "f|t|!|"},
        {"extract(month FROM day)", "3|1|!|"}, {"nullif(loose, 'abc') + 1", "3.5|1235.50||"},
        {"CASE whole WHEN '7' THEN 'seven' WHEN 'N/A' THEN loose ELSE '-' END", "seven|-|-|"},
        {"CASE whole WHEN 7 THEN 'seven' ELSE '-' END", "seven|-|-|-"}, {"doc ->> 'a'", "1e2|!||"},
        {"doc::jsonb ->> 'a'", "100|!||"}, {"doc::jsonb -> 'b'", "{\"x\": 2, \"y\": 1}|!||"},
        {"doc -> 'b' ->> 'x'", "2|!||"}, {"doc @> '[1]'", "f|!|t|"}, {"doc ->> 0", "|!|1|"}, {"day ->> 'a'", "!|!|!|"});
}

static void test_latin1_letters_change_case(void **state) {
    CHECK_EACH(assert_result,
               {"upper('separação à ß×÷þ')", "SEPARAÇÃO À ß×÷Þ|SEPARAÇÃO À ß×÷Þ|SEPARAÇÃO À ß×÷Þ|SEPARAÇÃO À ß×÷Þ"},
               {"lower('ÀÞ×') || upper('éÿµ')", "àþ×ÉŸΜ|àþ×ÉŸΜ|àþ×ÉŸΜ|àþ×ÉŸΜ"});
}

static void test_typed_column_uses_raw_cell_in_text_context(void **state) {
    CHECK_EACH(assert_result, {"qty", "2|0|!|"}, {"raw(qty)", "2|0|x|"}, {"upper(qty)", "2|0|X|"},
               {"qty = 'x'", "f|f|t|"}, {"nullif(qty, 'x')::integer", "2|0||"},
               {"source_file()", "orders.csv|orders.csv|orders.csv|orders.csv"});
}

static void test_result_uses_assignment_cast(void **state) {
    const sl_type integer = sl_make_type(SL_INTEGER), date = sl_make_type(SL_DATE), text = sl_make_type(SL_STRING);
    assert_result_as(&integer, "price", "2|10|3|");
    assert_result_as(&integer, "coalesce(whole, 0)", "7|17850|!|0");
    assert_result_as(&date, "trim(day)", "2024-03-01|2024-01-31|!|");
    assert_result_as(&text, "price > 2", "false|true|true|");
    assert_result_as(&date, "price", "a value of type numeric cannot be used as date");
}

static void test_error_rejects_only_rows_that_use_the_value(void **state) {
    CHECK_EACH(assert_result, {"10 / qty", "5|!|!|"}, {"CASE WHEN price < 2 THEN 10 / qty ELSE 0 END", "5|0|0|0"},
               {"CASE name WHEN 'Ana' THEN 10 / qty WHEN 'x' THEN 1 / 0 ELSE 0 END", "5|0|0|0"},
               {"CASE WHEN price = 10 THEN 1 / 0 ELSE 0 END", "0|!|0|0"}, {"coalesce(price, qty)", "1.50|10|3|"},
               {"coalesce(10 / qty, 0)", "5|!|!|0"}, {"price < 2 AND 10 / qty = 5", "t|f|f|"},
               {"price > 2 OR 10 / qty = 5", "t|t|t|"}, {"qty IS NULL", "f|f|!|t"}, {"null_if_invalid(qty)", "2|0|?|"},
               {"coalesce(null_if_invalid(10 / qty), -1)", "5|-1?|-1?|-1"},
               {"null_if_invalid(loose) * 2", "5.0|2469.00|?|"},
               {"null_if_invalid(loose::numeric) + qty", "4.5|1234.50|!|"});
}

static void test_error_reports_column_and_value_once(void **state) {
    assert_result("loose + loose::numeric + 10 / qty", "10.0|!|!|");
    assert_int_equal(fixture.error_counts[2], 1);
    assert_int_equal(fixture.errors[2].state, SL_INVALID);
    assert_string_equal(fixture.errors[2].column, "loose");
    assert_true(sl_text_equal(fixture.errors[2].value, SL_TEXT("abc")));
    assert_string_equal(fixture.errors[1].message, "division by zero");
}

static void test_invalid_is_null_applies_only_to_parse_errors(void **state) {
    fixture.eval.invalid_is_null = true;
    assert_result("coalesce(10 / qty, -1)", "5|!|-1?|-1");
}

static void test_skipped_rows_report_no_errors(void **state) {
    fixture.eval.skip_mask = (const uint8_t[]){0, 7, 1, 0};
    sl_error err = {};
    render_results(
        fixture_compile(&fixture, "CASE WHEN name <> '' OR qty > 0 THEN 10 / qty + loose END", nullptr, &err));
    assert_int_equal(fixture.error_counts[1] + fixture.error_counts[2], 0);
}

static void test_checks_in_pg_dump_syntax_evaluate(void **state) {
    CHECK_EACH(assert_result, {"((price >= (0)::numeric) AND (price < '5'::numeric))", "t|f|t|"},
               {"((name)::text = ANY ((ARRAY['Ana'::character varying, 'x'::character varying])::text[]))", "t|f||f"},
               {"((name)::text <> ALL (ARRAY[('bo'::character varying)::text]))", "t|f||t"},
               {"((name)::text ~~* 'ç%'::text)", "f|f||t"}, {"((name)::text !~ '^[A-Z]'::text)", "f|t||t"},
               {"(char_length(TRIM(BOTH FROM name)) > 2)", "t|f||f"},
               {"(name)::text ~ similar_to_escape('b_'::text)", "f|t||f"},
               {"(state <> 'lost'::public.status)", "t|t|f|"}, {"state > 'new'", "f|t|t|"},
               {"state = ANY (ARRAY['new'::status, 'lost'::status])", "t|f|t|"},
               {"state::text || '.'", "new.|paid.|lost.|"}, {"'-1'::integer", "-1|-1|-1|-1"},
               {"NULL::character varying", "|||"}, {"'{}'::integer[]", "{}|{}|{}|{}"}, {"'BR'::bpchar", "BR|BR|BR|BR"});
}

static void test_compile_errors_have_location_and_hint(void **state) {
    CHECK_EACH(
        assert_compile_error, {"lowr(name)", "Did you mean \"lower\""}, {"ifnull(name, '')", "coalesce"},
        {"nam", "nam"}, {"now()", "same result"}, {"current_date", "same result"}, {"name + 1", "does not exist"},
        {"left(name)", "left(text, integer)"}, {"price AND true", "boolean"}, {"qty == 1", "single ="},
        {"qty > '1x'", "not a valid integer"}, {"day > date '03/04/2024'", "year first"}, {"name ~ '('", "not valid"},
        {"name LIKE 'a\\'", "escape"}, {"state = 'payed'", "'paid'"}, {"(SELECT 1)", "lookup"},
        {"sum(qty)", "[aggregate]"}, {"lookup(t.a, 1)", "not allowed"}, {"raw(qty + 1)", "one column"},
        {"coalesce(qty + 1, name)", "cannot mix"}, {"name::mood", "mood"}, {"t.name", "lookup"},
        {"ARRAY[1, 2]", "only text"}, {"(qty, name) < (1, 'a')", "only by ="}, {"(qty, name) IN (1, 2)", "same length"},
        {"json_build_object('a')", "pairs"}, {"'\xE9'", "UTF-8"}, {"qty 1", "1"});
}

static const char *repeat_around(const char *prefix, const char *middle, const char *suffix, size_t count) {
    sl_buffer text = {};
    for (size_t i = 0; i < count; i++) sl_buffer_add_string(&text, prefix);
    sl_buffer_add_string(&text, middle);
    for (size_t i = 0; i < count; i++) sl_buffer_add_string(&text, suffix);
    const char *copy = sl_arena_strdup(&fixture.arena, sl_buffer_to_text(&text));
    sl_buffer_free(&text);
    return copy;
}

static void test_expression_size_limits(void **state) {
    assert_result(repeat_around("price + ", "0", "", 300), "450.00|3000|900|");
    assert_result(repeat_around("nullif(", "price", ", 3)", 100), "1.50|10||");
    assert_result(sl_arena_printf(&fixture.arena, "price IN (%s)", repeat_around("1, ", "3", "", 20000)), "f|f|t|");
    assert_result(sl_arena_printf(&fixture.arena, "CASE name %s END",
                                  repeat_around("WHEN 'x' THEN 1 ", "WHEN 'bo' THEN 2", "", 20000)),
                  "|2||");
    assert_compile_error(sl_arena_printf(&fixture.arena, "coalesce(%s)", repeat_around("-price, ", "0", "", 20000)),
                         "10000 operations");
    assert_compile_error(sl_arena_printf(&fixture.arena, "concat(%s)", repeat_around("name, ", "0", "", 100)),
                         "100 arguments");
    assert_compile_error(repeat_around("price + ", "0", "", 5000), "1000");
    assert_compile_error(repeat_around("abs(", "0", ")", 5000), "1000");
    assert_compile_error(repeat_around(" ", "0", "", 2 << 20), "longer than the limit");
}

static void test_exceeding_a_resource_limit_rejects_the_row(void **state) {
    CHECK_EACH(assert_result, {"length(repeat(name, 2000000000))", "!|!||!"},
               {"length(lpad(name, 2000000000))", "!|!||!"},
               {"length(replace(repeat(name, 1000), 'o', repeat('x', 100000)))", "3000|!||2000"},
               {"length(format('%99999999s', price))", "!|!|!|!"}, {"repeat(name, 40) || '!' ~ '^(\\w+)+$'", "!|!||!"},
               {"repeat(name, 40) || '!' ~ ('^(\\w+)+$' || left(name, 0))", "!|!||!"});
}

static void test_retail_functions_validate_free_text(void **state) {
    fixture_free(&fixture);
    fixture_init(&fixture, 1, nullptr);
    CHECK_EACH(assert_result, {"digits('n/a')", ""}, {"sentence('A.  B? C', 2)", "B?"},
               {"sentence('Version 1.5 is out.', 1)", "Version 1.5 is out."}, {"sentence('A. B.', 3)", ""},
               {"sentence('A.', 0)", ""}, {"sentence('One.\u00A0Two', 2)", "Two"},
               {"ean13('04006381333931')", "4006381333931"}, {"ean13('7.89123E+12')", "?"}, {"ean13('123.5')", "?"},
               {"ean13(' ')", ""}, {"valid_gtin('4006381333932')", "f"}, {"valid_gtin('96385074')", "t"},
               {"valid_gtin('')", "f"}, {"valid_cpf('111.111.111-11')", "f"}, {"valid_cpf('52998224726')", "f"},
               {"valid_cnpj('12.ABC.345/01DE-35')", "t"}, {"valid_cnpj('11222333000182')", "f"},
               {"country_alpha3('cote d''ivoire')", "CIV"}, {"country_alpha3('U.S.A.')", "USA"},
               {"country_alpha3('The Netherlands')", "NLD"}, {"country_alpha3('Republic of Korea')", "KOR"},
               {"country_alpha3('NA')", "NAM"}, {"country_alpha3('N/A')", ""}, {"country_alpha2('Atlantis')", ""});
}

static void test_country_lookup_handles_many_variants_per_batch(void **state) {
    fixture_free(&fixture);
    fixture_init(&fixture, SL_BATCH_ROWS, nullptr);
    const char *cells[SL_BATCH_ROWS];
    for (int row = 0; row < SL_BATCH_ROWS; row++)
        cells[row] = sl_arena_printf(&fixture.arena, "%*s", row / 2, row % 2 ? "Peru" : "Oz");
    fixture_add_column(&fixture, "place", "text", cells);
    assert_result("country_alpha2(place)", repeat_around("|PE|", "|PE", "", SL_BATCH_ROWS / 2 - 1));
}

static bool bind_lookup(void *context, sl_lookup_call *call, sl_error *err) {
    static const sl_type key = {SL_INTEGER, SL_UNBOUNDED};
    call->id = call->key_names.count ? 1000 : 100;
    call->key_types = &key;
    call->type = key;
    return true;
}

static void evaluate_lookup(void *context, uint32_t id, const sl_vector *keys, size_t row_count, sl_vector out) {
    for (size_t row = 0; row < row_count; row++) {
        out.states[row] = keys->states[row];
        if (!out.states[row]) out.values[row].integer = keys->values[row].integer + id;
    }
}

static void test_lookup_keys_are_cast_to_table_key_type(void **state) {
    fixture.scope.bind_lookup = bind_lookup;
    fixture.eval.lookup_rows = evaluate_lookup;
    assert_result("lookup(t.a, whole)", "107|17950|!|");
    assert_result("lookup(t.a, code => price)", "!|1010|1003|");
    assert_compile_error("lookup(a, 1)", "table.column");
}

static sl_aggregate_call last_call;

static int32_t record_aggregate(void *context, const sl_aggregate_call *call) {
    last_call = *call;
    return 0;
}

static void test_aggregate_arguments_are_passed_to_scope(void **state) {
    const sl_scope row_scope = fixture.scope;
    fixture.scope.row_scope = &row_scope;
    fixture.scope.add_aggregate = record_aggregate;
    static const struct {
        const char *text;
        sl_aggregate_kind kind;
        sl_type_id type;
    } cases[] = {
        {"sum(qty)", SL_AGG_SUM, SL_BIGINT},
        {"sum(loose)", SL_AGG_SUM, SL_NUMERIC},
        {"avg(qty)", SL_AGG_AVG, SL_NUMERIC},
        {"count(*)", SL_AGG_COUNT, SL_BIGINT},
        {"max(day::date)", SL_AGG_MAX, SL_DATE},
        {"bool_and(qty > 0)", SL_AGG_MIN, SL_BOOLEAN},
        {"bool_or(whole)", SL_AGG_MAX, SL_BOOLEAN},
        {"string_agg(DISTINCT price, '/' ORDER BY name DESC) FILTER (WHERE price > 2)", SL_AGG_STRING, SL_STRING}};
    sl_error err = {};
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        const sl_expr *expr = fixture_compile(&fixture, cases[i].text, nullptr, &err);
        if (!expr || last_call.kind != cases[i].kind || sl_expr_get_type(expr).id != cases[i].type)
            fail_msg("%s", cases[i].text);
    }
    assert_true(last_call.distinct && last_call.order_count == 1 && last_call.order->descending);
    assert_string_equal(render_results(last_call.argument), "1.50|10|3|");
    assert_string_equal(render_results(last_call.filter), "f|t|t|");
    assert_compile_error("sum(max(qty))", "inside each other");
    assert_compile_error("sum(name)", "sum(character varying)");
}

static void test_sort_order_defaults_match_postgres(void **state) {
    sl_config_entry entry = {"order", "lower(name), price DESC, qty DESC NULLS LAST", "t.ini", 7};
    sl_sort_term *terms = nullptr;
    size_t count = 0;
    sl_error err = {};
    assert_true(sl_expr_compile_order(&entry, &fixture.scope, &terms, &count, &err));
    assert_int_equal(count, 3);
    assert_string_equal(render_results(terms[0].expr), "ana|bo||ça");
    assert_true(!terms[0].descending && !terms[0].nulls_first && terms[1].nulls_first && !terms[2].nulls_first);
    entry.text = "name ~ 'a', 2";
    assert_false(sl_expr_compile_order(&entry, &fixture.scope, &terms, &count, &err));
}

/* Allocates exactly `len` bytes, so that a sanitizer detects an out-of-bounds read. */
static sl_text make_random_text(uint64_t *seed, size_t len, uint64_t alphabet_size) {
    char *bytes = sl_alloc(len ? len : 1, 1);
    for (size_t i = 0; i < len; i++) bytes[i] = "a\xE1`bcdefgh"[next_random(seed, alphabet_size)];
    return sl_make_text(bytes, len);
}

static void test_search_and_comparison_match_libc(void **state) {
    uint64_t seed = 1;
    for (int iteration = 0; iteration < 200000; iteration++) {
        const uint64_t alphabet_size = 1 + next_random(&seed, 10);
        const sl_text text = make_random_text(&seed, next_random(&seed, iteration % 2 ? 80 : 20), alphabet_size);
        const sl_text needle = make_random_text(&seed, 1 + next_random(&seed, iteration % 4 ? 4 : 40), alphabet_size);
        const size_t offset = next_random(&seed, text.len + 1);
        const char *match = memmem(text.data + offset, text.len - offset, needle.data, needle.len);
        assert_int_equal(sl_text_find(text, needle, offset), match ? match - text.data : SL_NOT_FOUND);
        if (text.len) {
            const sl_text changed = sl_make_text(sl_arena_strdup(&fixture.arena, text), text.len);
            assert_true(sl_short_text_equal(text, changed));
            ((char *)changed.data)[offset % text.len] ^= 1;
            assert_false(sl_short_text_equal(text, changed));
        }
        free((void *)text.data);
        free((void *)needle.data);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(test_untyped_column_type_is_inferred_from_context),
        TEST(test_typed_column_uses_raw_cell_in_text_context),
        TEST(test_latin1_letters_change_case),
        TEST(test_result_uses_assignment_cast),
        TEST(test_error_rejects_only_rows_that_use_the_value),
        TEST(test_error_reports_column_and_value_once),
        TEST(test_invalid_is_null_applies_only_to_parse_errors),
        TEST(test_skipped_rows_report_no_errors),
        TEST(test_checks_in_pg_dump_syntax_evaluate),
        TEST(test_compile_errors_have_location_and_hint),
        TEST(test_expression_size_limits),
        TEST(test_exceeding_a_resource_limit_rejects_the_row),
        TEST(test_retail_functions_validate_free_text),
        TEST(test_country_lookup_handles_many_variants_per_batch),
        TEST(test_lookup_keys_are_cast_to_table_key_type),
        TEST(test_aggregate_arguments_are_passed_to_scope),
        TEST(test_sort_order_defaults_match_postgres),
        TEST(test_search_and_comparison_match_libc),

    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
