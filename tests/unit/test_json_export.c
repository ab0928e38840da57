#include "base/byte_scan.h"
#include "container_fixtures.h"
#include "test.h"

static sl_buffer actual;

static void test_all_layouts_parse(void **state) {
    static const char *names[] = {"id"};
    static const struct {
        const char *text, *expected, *extension, *encoding;
        bool no_names;
    } cases[] = {
        {"{\"id\":1,\"b\":\"x\"}\n{\"b\":\"\\u00e9\\n\",\"c\":true}\n", "id|b|c\n1:#1|x\n2:|é\n|#true\n"},
        {"\xEF\xBB\xBF{\"id\":1},\r\n\r\n\xEF\xBB\xBF{\"id\":2}", "id\n1:#1\n3:#2\n"},
        {"{\"id\":12345678901234567890.10,\"n\":null,\"l\":[1, {\"a\":2}]}",
         "id|n|l\n1:#12345678901234567890.10||[1, {\"a\":2}]\n"},
        {"[\n {\n  \"id\": \"}\\\"{\"\n },\n {\"id\": \"\\\\\"}\n]\n", "id\n2:}\"{\n5:\\\n"},
        {"[{\"id\":1}][{\"id\":2}]", "id\n1:#1\n1:#2\n"},
        {"{\n\"a\":[{\"b\":1}]\n}\n{\n\"a\":2\n}\n", "a\n1:[{\"b\":1}]\n4:#2\n"},
        {"{\"id\":1}\r{\"id\":2}\r", "id\n1:#1\n1:#2\n"},
        {" [ ] ", ""},
        {"{\"errors\":[],\"orders\":[\n{\"id\":1},\n{\"id\":2}],\"next\":{\"page\":2}}", "id\n2:#1\n3:#2\n"},
        {"{\"orders\":[\n{\"id\":1},\n{\"id\":2}]}", "id\n2:#1\n3:#2\n", .no_names = true},
        {"{\"count\":0,\"orders\":[]}", ""},
        {"{\"items\":[{\"sku\":1}],\"id\":7}", "items|id\n1:[{\"sku\":1}]|#7\n"},
        {"{\"items\":[{\"sku\":1}]}\n", "items\n1:[{\"sku\":1}]\n", ".jsonl"},
        {"{\"id\":\"S\xE3o\"}", "id\n1:São\n", .encoding = "windows-1252"},
        {"{\"id\":1,\"n\":NaN,\"s\":\"NaN\",\"i\":-Infinity}", "id|n|s|i\n1:#1||NaN|-Infinity\n"},

        {"{\"id\":1}\n{\"late\":2,\n[3]\n{\"id\":4,\"id\":5}\n{\"id\":\"\xE9\"}\n{\"id\":6}\n{\"id\":",
         "id\n1:#1\n2!{\"late\":2\n3![3]\n4!{\"id\":4,\"id\":5}\n5!{\"id\":\"\xE9\"}\n6:#6\n7!{\"id\":\n"},
        {"{\"id\":\n{\"id\":2}\n", "id\n1!{\"id\":\n2:#2\n"},
        {"d\":1}\n{\"id\":2}\n", "id\n1!d\":1}\n2:#2\n", ".jsonl"},
        {"[{\"id\":\"\\u0000\"},\n{\"id\":2}]", "id\n1!{\"id\":\"\\u0000\"}\n2:#2\n"},

        {"[{\"id\":1},\n{\"id\":2}", "held 2: cut short"},
        {"[{\"id\":1},\n{\"id\":\"2},\n{\"id\":3}]", "held 2: never closed"},
        {"[{\"id\":1},\n\n7,{\"id\":2}]", "held 3: other than an object"},
        {"{\"id\":{\"0\":7,\"1\":8},\"b\":{\"0\":\"x\",\"1\":\"y\"}}", "held 1: not a list of rows"},
        {"\n{\"id\":[7,8],\"b\":[1,2]}", "held 2: not a list of rows"},
        {"{\"data\":{\"orders\":[{\"id\":1}]}}", "held 1: not a list of rows"},
        {"[[1,2],[3,4]]", "held 1: other than an object", ".json"},
        {"{\"a\":[{\"id\":1}],\"b\":[{\"id\":2}]}", "held 1: several arrays"},
        {"{\"a\":[{\"id\":1}]", "held 1: cut short"},
    };
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        const sl_member_options options = {.known_names = {names, !cases[i].no_names}, .encoding = cases[i].encoding};
        render_export(sl_text_from_cstr(cases[i].text), cases[i].extension ? cases[i].extension : ".txt", options,
                      &actual);
        if (!matches_rendering(actual.data, cases[i].expected))
            fail_msg("%s\nexpected %s\n     got %s", cases[i].text, cases[i].expected, actual.data);
    }
    assert_string_equal(
        render_export(SL_TEXT("\xFF\xFE[\0{\0\"\0a\0\"\0:\0\"\0\xE3\0\"\0}\0]\0"), "", (sl_member_options){}, &actual),
        "a\n1:ã\n");
}

/* New keys appear throughout the file, and string values contain JSON structural characters. */
static void test_result_is_independent_of_thread_count(void **state) {
    static const char *const layouts[][3] = {{"", "\n", "\n"}, {"[", ",\n", "]"}, {"{\"rows\":[", "\n,", "],\"n\":1}"}};
    static const char *const fragments[][2] = {{"\\\\", "\\"}, {"\\\"", "\""}, {"}", "}"},
                                               {"{", "{"},     {"]", "]"},     {"é", "é"}};
    uint64_t seed = 5;
    for (size_t iteration = 0; iteration < 3 * SL_COUNT(layouts); iteration++) {
        const char *const *layout = layouts[iteration % SL_COUNT(layouts)];
        sl_buffer text = {}, rows = {}, expected = {};
        int key_count = 0;
        sl_buffer_add_string(&text, layout[0]);
        for (int line = 1; line < 12000; line++) {
            const int key =
                line == 1 || next_random(&seed, 900) == 0 ? key_count++ : (int)next_random(&seed, key_count);
            sl_buffer_printf(&text, "%s{\"k%d\":\"", line > 1 ? layout[1] : "", key);
            sl_buffer_printf(&rows, "%d:%.*s", line, key, "||||||||||||||||||||||||||||||||||||||||");
            for (uint64_t n = next_random(&seed, 40); n > 0; n--) {
                const char *const *fragment = fragments[next_random(&seed, SL_COUNT(fragments))];
                sl_buffer_add_string(&text, fragment[0]);
                sl_buffer_add_string(&rows, fragment[1]);
            }
            sl_buffer_add_string(&text, "\"}");
            sl_buffer_add_byte(&rows, '\n');
        }
        sl_buffer_add_string(&text, layout[2]);
        for (int key = 0; key < key_count; key++)
            sl_buffer_printf(&expected, "k%d%c", key, key + 1 < key_count ? '|' : '\n');
        sl_buffer_add_text(&expected, sl_buffer_to_text(&rows));
        sl_select_scan_kernel(iteration / SL_COUNT(layouts) % sl_count_scan_kernels());
        const sl_member_options options = {.thread_count = 1 + iteration % MAX_THREADS,
                                           .chunk_size = 1 + next_random(&seed, 3000)};
        render_export(sl_buffer_to_text(&text), "", options, &actual);
        if (!sl_text_equal(sl_buffer_to_text(&actual), sl_buffer_to_text(&expected)))
            fail_msg("iteration %zu: %.300s", iteration, actual.data);
        sl_buffer_free(&text), sl_buffer_free(&rows), sl_buffer_free(&expected);
    }
}

static void test_key_limit_is_enforced(void **state) {
    sl_buffer text = {};
    for (int i = 0; i <= 16384; i++) sl_buffer_printf(&text, "{\"a key that no other row has, %d\":1}\n", i);
    for (size_t thread_count = 1; thread_count <= 2; thread_count++)
        assert_true(matches_rendering(
            render_export(sl_buffer_to_text(&text), "", (sl_member_options){.thread_count = thread_count}, &actual),
            "held 0: over 16384 different keys"));
    sl_buffer_free(&text);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_all_layouts_parse),
                                       cmocka_unit_test(test_result_is_independent_of_thread_count),
                                       cmocka_unit_test(test_key_limit_is_enforced)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
