#include "test.h"

#include <jansson.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "json/scan.h"

static void test_only_valid_json_is_accepted(void **) {
    static const char *const valid[] = {"0",  "-0.5e+10", " true ",  "null",           "\"\"",
                                        "[]", "{ }",      "[1,[2]]", "{\"a\" : [{}]}", "\"\\ud83d\\ude00\""};
    static const char *const invalid[] = {
        "",      " ",       "01",     "1.",          ".5",          "-",           "1e",    "+1",         "tru",
        "nulls", "NaN",     "[1,]",   "[,1]",        "[1 2]",       "{\"a\"}",     "{a:1}", "{\"a\":1,}", "[1}",
        "\"a",   "\"\\x\"", "\"\t\"", "\"\\u0000\"", "\"\\ud83d\"", "\"\\ude00\"", "1 2",   "\"\\u12\""};
    sl_json value;
    for (size_t i = 0; i < SL_COUNT(valid); i++)
        if (!sl_json_parse(sl_text_from_cstr(valid[i]), &value)) fail_msg("refused %s", valid[i]);
    for (size_t i = 0; i < SL_COUNT(invalid); i++)
        if (sl_json_parse(sl_text_from_cstr(invalid[i]), &value)) fail_msg("passed %s", invalid[i]);
}

static void test_depth_is_limited(void **) {
    char text[2 * (SL_JSON_MAX_DEPTH + 1)];
    memset(text, '[', sizeof text / 2);
    memset(text + sizeof text / 2, ']', sizeof text / 2);
    sl_json value;
    assert_true(sl_json_parse(sl_make_text(text + 1, sizeof text - 2), &value));
    assert_false(sl_json_parse(sl_make_text(text, sizeof text), &value));
}

static void test_members_are_iterated_in_order_with_text(void **) {
    static const struct {
        const char *name, *text;
        sl_json_kind kind;
        bool native;
    } members[] = {{"n", "1.50", SL_JSON_NUMBER, true},
                   {"s\n", "São \"x\" 😀/", SL_JSON_STRING, false},
                   {"a", "[1, {}]", SL_JSON_ARRAY, false},
                   {"b", "false", SL_JSON_BOOLEAN, true},
                   {"", "null", SL_JSON_NULL, false}};
    sl_arena arena = {};
    sl_json object, name, value;
    assert_true(sl_json_parse(SL_TEXT(" { \"n\":1.50, \"s\\n\" : \"S\\u00E3o \\\"x\\\" \\ud83d\\ude00\\/\","
                                      "\"a\":[1, {}],\"b\":false,\"\":null } "),
                              &object));
    sl_json_cursor cursor = sl_json_enter(object);
    for (size_t i = 0; i < SL_COUNT(members); i++) {
        assert_true(sl_json_next_member(&cursor, &name, &value));
        const sl_text text = sl_json_get_text(value, &arena);
        assert_string_equal(sl_arena_strdup(&arena, sl_json_get_text(name, &arena)), members[i].name);
        assert_string_equal(sl_arena_strdup(&arena, text), members[i].text);
        assert_int_equal(value.kind, members[i].kind);
        assert_int_equal((text.flags & SL_TEXT_NATIVE) != 0, members[i].native);
    }
    assert_false(sl_json_next_member(&cursor, &name, &value));
    assert_true(sl_json_is_at_end(cursor));
    sl_arena_free(&arena);
}

static void test_random_array_validation_matches_jansson(void **) {
    static const char *const tokens[] = {"[",      "]",      "{",  "}",       ",",       ",",
                                         ":",      "\"k\":", "\"", "1",       "0",       "-",
                                         ".5",     "e1,",    " ",  "null",    "true",    "\\",
                                         "\"é\"",  "\n",     "[]", "\\ud83d", "\\ude00", "\"a longer string\"",
                                         "\\u00e9"};
    uint64_t seed = 1;
    size_t valid_count = 0;
    sl_buffer text = {};
    for (int iteration = 0; iteration < 100000; iteration++) {
        text.len = 0;
        sl_buffer_add_byte(&text, '[');
        for (uint64_t remaining = next_random(&seed, 7); remaining; remaining--)
            sl_buffer_add_string(&text, tokens[next_random(&seed, SL_COUNT(tokens))]);
        sl_buffer_add_byte(&text, ']');
        json_t *reference = json_loadb(text.data, text.len, 0, nullptr);
        sl_json value = {.kind = SL_JSON_ARRAY, .source = sl_buffer_to_text(&text)};
        sl_json_cursor cursor = sl_json_enter(value);
        size_t element_count = 0;
        while (sl_json_next_element(&cursor, &value)) element_count++;
        if (sl_json_parse(sl_buffer_to_text(&text), &value) != !!reference ||
            sl_json_is_at_end(cursor) != !!reference || (reference && element_count != json_array_size(reference)))
            fail_msg("%s", sl_buffer_to_string(&text));
        valid_count += reference != nullptr;
        json_decref(reference);
    }
    assert_in_range(valid_count, 10000, 90000);
    sl_buffer_free(&text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_only_valid_json_is_accepted),
        cmocka_unit_test(test_depth_is_limited),
        cmocka_unit_test(test_members_are_iterated_in_order_with_text),
        cmocka_unit_test(test_random_array_validation_matches_jansson),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
