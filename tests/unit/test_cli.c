#include "temp_directory.h"

#include <sqlite3.h>

#include "base/memory.h"
#include "cli/options.h"
#include "cli/progress.h"
#include "cli/resource_limits.h"

typedef struct {
    const char *explain, *print;
    sl_cli_options invocation;
    sl_run_context run;
    sl_error err;
    char line[128], *argv[16];
} parse_result;

static bool parse_command_line(const char *line, parse_result *p) {
    *p = (parse_result){};
    const sl_option options[] = {
        {.name = "explain", .argument = "TABLE", .value = &p->explain, .takes_operands = true, .read_only = true},
        {.name = "print", .argument = "FILE", .value = &p->print, .uses_stdout = true}};
    snprintf(p->line, sizeof p->line, "program %s", line);
    int argc = 0;
    for (char *rest = p->line; rest;) p->argv[argc++] = strsep(&rest, " ");
    const sl_program program = {.name = "program", .options = options, .option_count = SL_COUNT(options)};
    return sl_options_parse(&program, argc, p->argv, &p->invocation, &p->run, &p->err);
}

static void test_options_are_parsed(void **) {
    parse_result p;
    assert_true(parse_command_line("--threads 64 --memory 128M", &p));
    assert_int_equal(p.run.thread_count, 8);
    assert_true(parse_command_line("-C shop --explain t 7 --threads=3 --memory 1.5GiB -q --strict --json -- -1", &p));
    assert_string_equal(p.invocation.directory, "shop");
    assert_string_equal(p.explain, "t");
    assert_true(p.run.thread_count == 3 && p.run.memory_limit == 1536 * SL_MIB && p.run.strict && p.run.json);
    assert_true(p.invocation.verbosity == SL_QUIET && p.invocation.read_only && p.run.operands.count == 2);
    assert_string_equal(p.run.operands.items[1], "-1");
    assert_true(parse_command_line("--verbose", &p));
    assert_true(p.run.thread_count >= 1 && p.run.memory_limit > SL_MIB && p.invocation.verbosity == SL_VERBOSE &&
                !p.invocation.read_only);
}

static void test_invalid_arguments_are_reported(void **) {
    static const char *const cases[][2] = {{"--thraeds=2", "\"--threads\""}, {"-x", "no option -x"},
                                           {"--threads", "needs a value"},   {"--threads 0", "from 1"},
                                           {"--threads 2x", "\"2x\""},       {"--memory 512", "512M"},
                                           {"--memory nan", "512M"},         {"--memory 1Q", "512M"},
                                           {"--json=1", "takes no value"},   {"shop", "-C DIR"},
                                           {"--print a --json", "give one"}, {"--print a --print b", "twice"}};
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        parse_result p;
        if (parse_command_line(cases[i][0], &p) || p.err.status != SL_BAD_SETUP ||
            !(strstr(p.err.message, cases[i][1]) || strstr(p.err.hint, cases[i][1])))
            fail_msg("%s: %s / %s", cases[i][0], p.err.message, p.err.hint);
    }
}

static void test_control_characters_are_escaped(void **) {
    sl_buffer out = {};
    sl_escape_for_terminal(&out, SL_TEXT("São\033[2J\r\n\t\0\xC2\x9B\xE2\x80\xAE\xFF名"));
    assert_string_equal(sl_buffer_to_string(&out), "São\\x1B[2J\\r\\n\\t\\x00\\u009B\\u202E\\xFF名");
    sl_buffer_free(&out);
}

static void test_progress_bar_shows_rate_and_eta_within_width(void **) {
    const sl_progress progress = {SL_TEXT("orders"), 25000000, 100000000, 2};
    sl_buffer out = {};
    sl_progress_draw(&progress, 79, &out);
    assert_string_equal(sl_buffer_to_string(&out), "orders [#####...............]  25%  12.5 MB/s  6 s left");
    for (size_t width = 0; width < 60; width++) {
        out.len = 0;
        sl_progress_draw(&progress, width, &out);
        assert_true(out.len <= width);
    }
    sl_buffer_free(&out);
}

static void test_lowest_cgroup_limits_apply(void **) {
    write_file("unified", "0::/a/b\n");
    write_file("groups/a/memory.max", "1000\n");
    write_file("groups/a/b/memory.max", "max\n");
    write_file("groups/a/b/cpu.max", "150000 100000\n");
    write_file("split", "4:memory:/c\n3:cpu,cpuacct:/c\n");
    write_file("groups/memory/c/memory.limit_in_bytes", "2000\n");
    write_file("groups/cpu,cpuacct/c/cpu.cfs_quota_us", "-1\n");
    const sl_cgroup_limits unified = sl_read_cgroup_limits("unified", "groups"),
                           split = sl_read_cgroup_limits("split", "groups");
    assert_true(unified.memory == 1000 && unified.cpu_count == 2);
    assert_true(split.memory == 2000 && split.cpu_count == UINT64_MAX);
}

static void test_ledger_links_each_load_to_its_run(void **) {
    sl_error err = {};
    for (uint64_t run = 1; run <= 2; run++) {
        sl_ledger *ledger = sl_ledger_open("ledger.db", &err);
        sl_ledger_add_load(ledger, &(sl_ledger_load){"here", "it's", run, 0, 0});
        assert_true(sl_ledger_record_run(ledger, &(sl_ledger_run){.program = "load"}, &err));
        sl_ledger_free(ledger);
    }
    sqlite3 *db = nullptr;
    sqlite3_stmt *query = nullptr;
    sqlite3_open("ledger.db", &db);
    sqlite3_prepare_v2(db,
                       "SELECT group_concat(id || program || table_name || inserted) FROM runs JOIN loads ON run = id",
                       -1, &query, nullptr);
    assert_int_equal(sqlite3_step(query), SQLITE_ROW);
    assert_string_equal((const char *)sqlite3_column_text(query, 0), "1loadit's1,2loadit's2");
    sqlite3_finalize(query);
    sqlite3_close(db);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_options_are_parsed),
                                       cmocka_unit_test(test_invalid_arguments_are_reported),
                                       cmocka_unit_test(test_control_characters_are_escaped),
                                       cmocka_unit_test(test_progress_bar_shows_rate_and_eta_within_width),
                                       temp_directory_test(test_lowest_cgroup_limits_apply),
                                       temp_directory_test(test_ledger_links_each_load_to_its_run)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
