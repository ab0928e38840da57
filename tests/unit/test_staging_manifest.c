#include "test.h"

#include "base/memory.h"
#include "staging/staging.h"

#define MANIFEST(arrivals) "{\"version\":1,\"runs\":[\"one\",\"two\"],\"arrivals\":[" arrivals "]}"

static const struct {
    const char *name, *text, *error;
} cases[] = {
    {"no arrivals", MANIFEST(""), nullptr},
    {"fields in any order", MANIFEST("{ \"file\": \"a.csv\", \"typed\": false, \"run\": 2 }"), nullptr},
    {"newer, whatever its shape", "{\"arrivals\":7,\"version\":99}", "newer"},
    {"empty", "", "corrupt"},
    {"truncated", "{\"version\":1,\"runs\":[],\"arrivals\":[", "corrupt"},
    {"no version", "{\"runs\":[],\"arrivals\":[]}", "corrupt"},
    {"no arrivals member", "{\"version\":1,\"runs\":[]}", "corrupt"},
    {"no file", MANIFEST("{\"run\":1}"), "corrupt"},
    {"run out of range", MANIFEST("{\"run\":3,\"file\":\"a\"}"), "corrupt"},
    {"run overflows uint32", MANIFEST("{\"run\":4294967297,\"file\":\"a\"}"), "corrupt"},
    {"runs out of order", MANIFEST("{\"run\":2,\"file\":\"a\"},{\"run\":1,\"file\":\"b\"}"), "corrupt"},
    {"unknown field", MANIFEST("{\"run\":1,\"file\":\"a\",\"size\":1}"), "corrupt"},
    {"unknown state", MANIFEST("{\"run\":1,\"file\":\"a\",\"state\":\"lost\"}"), "corrupt"},
    {"short digest", MANIFEST("{\"run\":1,\"file\":\"a\",\"content\":\"ab\"}"), "corrupt"},
    {"path outside staging", MANIFEST("{\"run\":1,\"file\":\"a\",\"rows\":{\"path\":\"ddl.sql\"}}"), "corrupt"},
    {"path with ..", MANIFEST("{\"run\":1,\"file\":\"a\",\"rows\":{\"path\":\"data/staging/../x\"}}"), "corrupt"},
};

static void test_invalid_manifests_are_reported(void **) {
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        sl_staging *staging = sl_alloc(1, sizeof *staging);
        sl_error err = {};
        const bool ok = sl_staging_parse(sl_text_from_cstr(cases[i].text), staging, &err);
        if (cases[i].error ? ok || !strstr(err.message, cases[i].error) : !ok)
            fail_msg("%s: %s", cases[i].name, err.message);
        sl_staging_free(staging);
    }
}

static sl_staging *round_trip_entry(sl_manifest_entry *entry) {
    const char *time = "2024-03-01T02:00:00Z";
    sl_buffer text = {};
    sl_staging_serialize(&(sl_staging){.entries = entry, .entry_count = 1, .run_times = &time, .run_count = 1}, &text);
    sl_staging *staging = sl_alloc(1, sizeof *staging);
    sl_error err = {};
    if (!sl_staging_parse(sl_buffer_to_text(&text), staging, &err)) fail_msg("%s", sl_buffer_to_string(&text));
    assert_string_equal(staging->run_times[0], time);
    sl_buffer_free(&text);
    return staging;
}

static void test_entry_round_trips(void **) {
    const char *headers[] = {"", "a \"b\" \\ \n\x01", "preço 🛒"};
    sl_note note = {SL_HELD, "unreadable", "", "cut in \xC3", "Save it again.", 7};
    sl_manifest_entry entry = {.run_number = 1,
                               .file = "a.zip/b.csv",
                               .source = "orders",
                               .content_digest = {1, UINT64_MAX},
                               .malformed_file = {"data/staging/orders/x.csv", 3, 5000000000, {0, 9}},
                               .headers = {headers, SL_COUNT(headers)},
                               .delimiter = "\t",
                               .date1904 = true,
                               .notes = &note,
                               .note_count = 1};
    sl_staging *staging = round_trip_entry(&entry);
    const sl_manifest_entry *actual = &staging->entries[0];
    assert_true(sl_digest_equal(actual->content_digest, entry.content_digest) && actual->date1904 && !actual->is_typed);
    assert_true(!actual->rows_file.path && !actual->sheet && actual->malformed_file.size == 5000000000 &&
                actual->malformed_file.row_count == 3);
    assert_string_equal(actual->delimiter, "\t");
    assert_int_equal(actual->headers.count, SL_COUNT(headers));
    for (size_t i = 0; i < SL_COUNT(headers); i++) assert_string_equal(actual->headers.items[i], headers[i]);
    assert_int_equal(sl_find_hold_note(actual)->line, 7);
    assert_string_equal(sl_find_hold_note(actual)->message, "cut in \xEF\xBF\xBD");
    sl_staging_free(staging);
}

static void test_unused_entries_are_listed_separately(void **) {
    sl_staging *staging =
        round_trip_entry(&(sl_manifest_entry){.run_number = 1, .file = "a.csv", .state = SL_ENTRY_FORGOTTEN});
    assert_true(staging->entry_count == 0 && staging->inactive_count == 1);
    assert_int_equal(staging->inactive_entries[0].state, SL_ENTRY_FORGOTTEN);
    sl_staging_free(staging);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_invalid_manifests_are_reported),
                                       cmocka_unit_test(test_entry_round_trips),
                                       cmocka_unit_test(test_unused_entries_are_listed_separately)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
