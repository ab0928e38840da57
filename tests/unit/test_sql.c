#include "test.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "project/sql.h"

static void test_only_a_single_expression_is_accepted(void **) {
    static const struct {
        const char *text, *expected;
        int64_t line; /* line of the error; 0 for none */
    } cases[] = {
        {"a+-1", "a + -1", 0},
        {"upper(a) -- why", "upper(a)", 0},
        {"x in (1, 2)", "x IN (1, 2)", 0},
        {"a b", "near \"b\"", 7},
        {"a, b", "near \",\"", 7},
        {"a; b", "near \";\"", 7},
        {"a) FROM t WHERE (b", "near \")\"", 7},
        {"'ééééé' ||\n1 2\n+ 3", "near \"2\"", 8},
        {"a +", "unexpected end", 7},
        {"f(a", "unexpected end", 7},
        {"'open", "unterminated", 7},
        {"-- nothing", "empty", 7},
    };
    sl_arena arena = {};
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        sl_error err = {};
        const sl_node *node = sl_sql_parse_expression(&(sl_config_entry){"x", cases[i].text, "t.ini", 7}, &arena, &err);
        const char *actual = node ? sl_sql_deparse(node, &arena) : err.message;
        if (!strstr(actual, cases[i].expected) || err.line != cases[i].line)
            fail_msg("%s: %s at %ld", cases[i].text, actual, (long)err.line);
    }
    sl_arena_free(&arena);
}

static void test_order_accepts_only_sort_terms(void **) {
    static const struct {
        const char *text;
        size_t count;
    } cases[] = {{"a desc nulls last, b", 2}, {"substring(a for 2)", 1}, {"a limit 1", 0}, {"a; b", 0}, {"a,", 0}};
    sl_arena arena = {};
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        sl_error err = {};
        sl_node **terms = nullptr;
        size_t count = 0;
        (void)sl_sql_parse_order_by(&(sl_config_entry){.text = cases[i].text}, &arena, &terms, &count, &err);
        if (count != cases[i].count) fail_msg("%s: %zu terms; %s", cases[i].text, count, err.message);
    }
    sl_arena_free(&arena);
}

static void test_depth_is_limited_and_width_is_not(void **) {
    static const struct {
        const char *prefix, *repeated, *suffix;
        size_t repeat_count;
        bool ok;
    } cases[] = {
        {"a", "+a", "", 450, true},
        {"a", "+a", "", 20000, false},
        {"", "- ", "a", 990, true},
        {"", "(", "a", 20000, false},
        {"", "case when ", "a", 20000, false},
        {"a", " between 1 and 2 is null", "", 9000, false},
        {"(select 1,1", " union select 1,1", ")", 9000, false},
        {"a in (0", ",1", ")", 5000, true},
        {"a", " or a = 1", "", 2000, true},
        {"case", " when a = 1 then 2", " end", 2000, true},
        {"'", "xxxxxxxxxx", "'", 110000, false},
    };
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        sl_arena arena = {};
        sl_buffer text = {};
        sl_error err = {};
        sl_buffer_add_string(&text, cases[i].prefix);
        for (size_t n = 0; n < cases[i].repeat_count; n++) sl_buffer_add_string(&text, cases[i].repeated);
        sl_buffer_add_string(&text, cases[i].suffix);
        const bool ok = sl_sql_parse_expression(&(sl_config_entry){.text = sl_buffer_to_string(&text)}, &arena, &err);
        if (ok != cases[i].ok || (!ok && !strstr(err.message, "limit")))
            fail_msg("%s: %s", cases[i].repeated, err.message);
        sl_buffer_free(&text);
        sl_arena_free(&arena);
    }
}

static void test_tokens_preserve_source_text(void **) {
    static const char *const cases[][2] = {
        {"a /* b */  +\n c -- d", "a + c"},
        {"\"A  b\"||'x  ''y'", "\"A  b\"||'x  ''y'"},
        {"E'a\\n'  $x$ -- $x$ U&'d\\0061t'  U&\"a\" b'01' x'1F' n'a' 1.5e3",
         "E'a\\n' $x$ -- $x$ U&'d\\0061t' U&\"a\" b'01' x'1F' n'a' 1.5e3"},
        {"'a'\n'b'  c", "'a'\n'b' c"},
    };
    sl_arena arena = {};
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        sl_error err = {};
        sl_tokens tokens;
        assert_true(sl_sql_tokenize(&(sl_config_entry){.text = cases[i][0]}, &arena, &tokens, &err));
        assert_string_equal(sl_sql_get_source_text(cases[i][0], tokens, 0, tokens.count, &arena), cases[i][1]);
    }
    sl_arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_only_a_single_expression_is_accepted),
        cmocka_unit_test(test_order_accepts_only_sort_terms),
        cmocka_unit_test(test_depth_is_limited_and_width_is_not),
        cmocka_unit_test(test_tokens_preserve_source_text),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
