/* Tests of the JSON embedded in reports/index.html. tests/e2e/test_html_report.py tests the page in a browser. */
#include "test.h"

#include <stdio.h>

#include "base/file.h"
#include "base/memory.h"
#include "transform/report/html_report.h"

enum { SORT_BUDGET = 256 << 20 };

static const sl_cause orphan = {SL_REJECTED, "sales", "foreign_key", "client", "no such client", "Add it.", "clients"};
static const sl_cause too_long = {SL_REJECTED, "sales", "too_long", "note", "too long", "Shorten it.", ""};

static void add_finding(sl_html_report *report, const sl_cause *cause, sl_finding_status status, sl_text value) {
    sl_html_report_add(report, &(sl_finding){cause, status, "sales.csv", 2, value, SL_TEXT("1"), SL_TEXT("")});
}

static json_t *parse_element(const char *html, const char *id_attribute) {
    const char *start = strchr(strstr(html, id_attribute), '>') + 1;
    json_t *json = json_loadb(start, strcspn(start, "<"), JSON_ALLOW_NUL, nullptr);
    assert_non_null(json);
    return json;
}

/* Writes and frees `report`, and returns its embedded data, with the examples under "examples". */
static json_t *write_report(sl_html_report *report, json_t *files, size_t *html_size) {
    char directory[] = "/tmp/sluice-page-XXXXXX", path[64];
    assert_non_null(mkdtemp(directory));
    snprintf(path, sizeof path, "%s/index.html", directory);
    sl_error err = {};
    sl_buffer html = {};
    json_t *summary = json_pack("{ss s{} s[] so*}", "verdict", "look", "tables", "runs", "files", files);
    sl_output *output = sl_output_open(path, &err);
    assert_true(output && sl_html_report_write_parents(report, output, &err));
    sl_output_free(output);
    output = sl_output_open(path, &err);
    assert_true(output && sl_html_report_write(report, summary, (sl_digest){}, (sl_corrections){}, output, &err) &&
                sl_output_close(output, &err));
    assert_true(sl_read_file(sl_output_get_temp_path(output), 64 * SL_MIB, &html, &err));
    sl_output_free(output);
    assert_int_equal(remove(directory), 0);

    json_t *data = parse_element(sl_buffer_to_string(&html), "id=\"data\"");
    json_object_set_new(data, "examples", parse_element(html.data, "id=\"examples\""));
    if (html_size) *html_size = html.len;
    sl_buffer_free(&html);
    json_decref(summary);
    sl_html_report_free(report);
    return data;
}

/* Returns the element of `json` at `path`, such as "groups/0/counts". */
static json_t *get_json_path(json_t *json, const char *path) {
    for (size_t len; *path; path += len + (path[len] == '/')) {
        len = strcspn(path, "/");
        json =
            json_is_array(json) ? json_array_get(json, strtoul(path, nullptr, 10)) : json_object_getn(json, path, len);
    }
    assert_non_null(json);
    return json;
}

static void assert_json(json_t *data, const char *path, const char *expected) {
    char *text = json_dumps(get_json_path(data, path), JSON_COMPACT | JSON_ENCODE_ANY);
    assert_string_equal(text, expected);
    free(text);
}

static void test_equal_causes_are_grouped(void **) {
    char message[] = "too long";
    sl_cause copy = too_long;
    copy.message = message;
    sl_html_report *report = sl_html_report_new(SORT_BUDGET);
    add_finding(report, &too_long, SL_STATUS_OPEN, SL_TEXT("a"));
    add_finding(report, &copy, SL_STATUS_NEW, SL_TEXT("b"));
    add_finding(report, &copy, SL_STATUS_NEW, SL_TEXT("c"));
    copy.column = "name";
    add_finding(report, &copy, SL_STATUS_SUPERSEDED, SL_TEXT("d"));
    json_t *data = write_report(report, nullptr, nullptr);
    assert_int_equal(json_array_size(get_json_path(data, "groups")), 2);
    assert_json(data, "groups/0/counts", "[2,1,0,0]");
    assert_json(data, "examples/0/0", "[[\"sales.csv\",2,\"b\",\"1\"],[0,2,\"c\",\"1\"]]");
    assert_json(data, "groups/1/counts", "[0,0,1,0]");
    json_decref(data);
}

static void test_arbitrary_bytes_are_escaped(void **) {
    const struct {
        sl_text value;
        const char *json;
    } cases[] = {
        {SL_TEXT("</script><!--"), "\"</script><!--\""},
        {SL_TEXT("a\0b"), "\"a\\u0000b\""},
        {SL_TEXT("S\xE3o \xED\xA0\x80"), "\"S\uFFFDo \uFFFD\uFFFD\uFFFD\""},
        {{nullptr, 0, 0}, "\"\""},
    };
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        sl_html_report *report = sl_html_report_new(SORT_BUDGET);
        add_finding(report, &orphan, SL_STATUS_NEW, cases[i].value);
        json_t *data = write_report(report, nullptr, nullptr);
        assert_json(data, "examples/0/0/0/2", cases[i].json);
        json_decref(data);
    }
}

static void test_missing_parents_are_ranked_by_orphan_count(void **) {
    sl_html_report *report = sl_html_report_new(SORT_BUDGET);
    for (const char *value = "cabbbcd"; *value; value++)
        add_finding(report, &orphan, SL_STATUS_OPEN, sl_make_text(value, 1));
    for (int i = 0; i < 9; i++) add_finding(report, &orphan, SL_STATUS_SUPERSEDED, SL_TEXT("d"));
    add_finding(report, &too_long, SL_STATUS_NEW, SL_TEXT("a"));
    json_t *data = write_report(report, nullptr, nullptr);
    assert_json(data, "parents/0/rows", "7");
    assert_json(data, "parents/0/count", "4");
    assert_json(data, "parents/0/top/0", "[\"b\",\"sales\",3,\"\",null,0]");
    assert_json(data, "parents/0/top/1/0", "\"c\"");
    assert_json(data, "parents/0/top/2/0", "\"a\"");
    assert_json(data, "parents/0/top/3/2", "1");
    json_decref(data);
}

static void test_report_size_is_bounded_for_many_findings(void **) {
    sl_html_report *report = sl_html_report_new(SORT_BUDGET);
    for (uint64_t i = 0; i < 1000000; i++) {
        char digits[20];
        const bool is_frequent = i >= 900000 && i % 100 == 0;
        add_finding(report, &orphan, SL_STATUS_NEW,
                    is_frequent ? SL_TEXT("late")
                                : sl_make_text(digits, (size_t)(sl_format_unsigned(digits, i) - digits)));
    }
    add_finding(report, &too_long, SL_STATUS_NEW, SL_TEXT("rare"));
    size_t html_size;
    json_t *data = write_report(report, nullptr, &html_size);
    assert_in_range(html_size, 1, 3 * SL_MIB);
    assert_json(data, "groups/0/counts", "[1000000,0,0,0]");
    assert_json(data, "examples/1/0/0/2", "\"rare\"");
    assert_int_equal(json_array_size(get_json_path(data, "examples/0/0")), 100000);
    assert_json(data, "parents/0/count", "999001");
    assert_json(data, "parents/0/top/0/0", "\"late\"");
    assert_json(data, "parents/0/top/0/2", "1000");
    json_decref(data);
}

static void test_report_size_is_bounded_for_long_values(void **) {
    char value[1000];
    memset(value, '<', sizeof value);
    sl_html_report *report = sl_html_report_new(SORT_BUDGET);
    for (int i = 0; i < 100000; i++)
        add_finding(report, &too_long, SL_STATUS_OPEN, sl_make_text(value, i % 2 ? 1 : sizeof value));
    size_t html_size;
    json_decref(write_report(report, nullptr, &html_size));
    assert_in_range(html_size, 16 * SL_MIB, 18 * SL_MIB);
}

static void test_message_and_file_counts_are_bounded(void **) {
    enum { FILE_COUNT = 20000 };
    sl_arena arena = {};
    sl_html_report *report = sl_html_report_new(SORT_BUDGET);
    json_t *files = json_array();
    for (int i = 0; i < FILE_COUNT; i++) {
        sl_cause *cause = sl_arena_alloc(&arena, 1, sizeof *cause);
        *cause = (sl_cause){SL_HELD, "", "unreadable", "", sl_arena_printf(&arena, "fault %d", i), "Save it.", ""};
        add_finding(report, cause, SL_STATUS_NEW, SL_TEXT(""));
        json_array_append_new(files, json_pack("{si sb}", "run", i, "held", i == 5));
    }
    size_t html_size;
    json_t *data = write_report(report, files, &html_size);
    assert_in_range(html_size, 1, 2 * SL_MIB);
    assert_int_equal(json_array_size(get_json_path(data, "groups")), 9);
    assert_json(data, "groups/8/counts", "[19992,0,0,0]");
    assert_json(data, "examples/8/0/0/7", "\"fault 8\"");
    assert_json(data, "fileCount", "20000");
    assert_json(data, "files/0/run", "19999");
    assert_json(data, "files/1000/run", "5");
    json_decref(data);
    sl_arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_equal_causes_are_grouped),
        cmocka_unit_test(test_arbitrary_bytes_are_escaped),
        cmocka_unit_test(test_missing_parents_are_ranked_by_orphan_count),
        cmocka_unit_test(test_report_size_is_bounded_for_many_findings),
        cmocka_unit_test(test_report_size_is_bounded_for_long_values),
        cmocka_unit_test(test_message_and_file_counts_are_bounded),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
