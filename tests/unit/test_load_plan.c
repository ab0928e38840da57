/* load's planning logic: fingerprints, the loaded row set, the unchanged filter, and row and schema differences. */
#include "temp_directory.h"

#include "load/plan/plan.h"
#include "load/receipts/loaded_row_set.h"

static sl_column columns[] = {{.name = "id", .type = {.id = SL_INTEGER}, .type_sql = "integer", .not_null = true},
                              {.name = "price", .type = {.id = SL_NUMERIC}, .type_sql = "numeric"}};
static sl_processed_column file_columns[] = {{.name = "id"}, {.name = "price", .column_index = 1}};
static size_t column_indexes[] = {0, 1};
static const sl_table table = {.label = "t", .path_sql = "", .columns = columns, .column_count = 2};

static sl_processed_table file;
static sl_load_target target;
static sl_load_plan plan;
static sl_load load;
static sl_error err;

static int set_up(void **state) {
    if (enter_temp_directory(state) != 0) return -1;
    const sl_warehouse_options options = {
        .resources = {.thread_count = 2, .memory_budget = 64 * SL_MIB, .console = sl_console_new("test", SL_QUIET)}};
    file = (sl_processed_table){.table = &table, .path = "t.csv", .columns = file_columns, .column_count = 2};
    target = (sl_load_target){.table = &table, .file = &file, .schema = {.items = columns, .count = 2}};
    plan = (sl_load_plan){
        .target = &target,
        .hash_spec = {.schema = target.schema, .key = {column_indexes, 1}, .identity_columns = {column_indexes, 2}}};
    load =
        (sl_load){.warehouse = sl_sqlite_open("./test.db", &options, &err), .targets = {.items = &target, .count = 1}};
    return load.warehouse ? 0 : -1;
}

static int tear_down(void **state) {
    sl_load_plan_free(&plan);
    sl_console_free(load.warehouse->options.resources.console);
    load.warehouse->ops->close(load.warehouse);
    return remove_temp_directory(state);
}

static void write_processed_file(const char *rows) {
    const sl_text text = sl_text_from_cstr(sl_format(load.warehouse, "id,price\n%s", rows));
    write_file(file.path, text.data);
    file.size = text.len;
    file.digest = sl_compute_digest(text.data, text.len);
    file.row_count = 0;
    for (const char *byte = rows; *byte; byte++) file.row_count += *byte == '\n';
}

static void compare_rows(const char *rows, const sl_spool *loaded_log) {
    sl_load_plan_free(&plan);
    plan.stats = (sl_load_stats){};
    write_processed_file(rows);
    assert_true(sl_compare_with_receipts(&load, &plan, nullptr, loaded_log, &err));
}

/* Returns the log of a first load of `rows`. The caller frees it. */
static sl_spool make_log(const char *rows) {
    compare_rows(rows, &(sl_spool){});
    const sl_spool log = plan.log;
    plan.log = (sl_spool){};
    return log;
}

static sl_row_fingerprint hash_row(const char *row) {
    compare_rows(row, &(sl_spool){});
    return sl_get_fingerprints(&plan.log.tail)[0];
}

static void test_keyed_fingerprint_separates_key_and_contents(void **) {
    const sl_row_fingerprint row = hash_row("1,2.5\n"), updated = hash_row("1,3\n");
    assert_false(sl_fingerprint_is_keyless(row));
    assert_int_equal(row.identity, updated.identity);
    assert_int_not_equal(row.value, updated.value);
    assert_int_not_equal(row.identity, hash_row("2,2.5\n").identity);
    plan.hash_spec.salt = (uint64_t)1 << 40;
    assert_int_not_equal(row.value, hash_row("1,2.5\n").value);
}

static void test_null_key_is_identified_by_canonical_cells(void **) {
    const sl_row_fingerprint row = hash_row(",10\n");
    assert_true(sl_fingerprint_is_keyless(row));
    assert_int_equal(row.value, 1);
    assert_int_equal(row.identity, hash_row(",10.00\n").identity);
    assert_int_not_equal(row.identity, hash_row(",1\n").identity);
    assert_int_not_equal(hash_row(",\n").identity, hash_row(",\"\"\n").identity);
}

static void test_latest_hash_matches_warehouse_cells(void **) {
    plan.hash_spec.latest = (sl_column_indexes){column_indexes + 1, 1};
    assert_int_equal(hash_row("1,2.50\n").value & SL_LATEST_MASK, sl_hash_latest(&plan.hash_spec, &SL_TEXT("2.5")));
    assert_int_equal(hash_row("1,\n").value & SL_LATEST_MASK, sl_hash_latest(&plan.hash_spec, &(sl_text){}));
}

static void sum_values(void *sum, sl_row_fingerprint fingerprint, sl_buffer *) {
    *(uint64_t *)sum += fingerprint.value;
}

/* Each row is logged with the value 5 and then 7; every third row is then cancelled. */
static void test_row_set_replays_log_in_partitions(void **) {
    enum { ROW_COUNT = 60000 };
    sl_spool log = {};
    uint64_t expected_sum = 0, sum = 0, seed = 1;
    for (size_t i = 0; i < ROW_COUNT; i++) {
        const uint64_t identity = next_random(&seed, UINT64_MAX), value = identity & 1 ? 12 : 7;
        sl_append_fingerprint(&log.tail, (sl_row_fingerprint){identity, 5});
        sl_append_fingerprint(&log.tail, (sl_row_fingerprint){identity, 7});
        if (i % 3) expected_sum += value;
        else sl_append_fingerprint(&log.tail, sl_make_tombstone((sl_row_fingerprint){identity, value}));
        assert_true(sl_spool_flush(&log, &err));
    }
    sl_loaded_row_set set = sl_loaded_row_set_create(&log, 0);
    assert_true(set.partition_count > 1);
    for (size_t partition = 0; partition < set.partition_count; partition++)
        assert_true(sl_loaded_row_set_load(&set, partition, &err) &&
                    sl_loaded_row_set_filter(&set, sum_values, &sum, &(sl_spool){}, &err));
    assert_int_equal(sum, expected_sum);
    sl_loaded_row_set_free(&set);
    sl_spool_free(&log);
}

static void test_row_diff_counts_new_changed_and_stale_rows(void **) {
    sl_spool log = make_log("1,1\n2,2\n3,3\n,9\n,9\n");
    compare_rows("1,1\n2,20\n4,4\n5,5\n,9\n", &log);
    assert_int_equal(plan.stats.sent_count, 3);
    assert_int_equal(plan.stats.new_row_count, 2);
    assert_int_equal(plan.stats.changed_count, 1);
    assert_int_equal(plan.stats.stale_count, 2);
    assert_int_equal(plan.stats.stale_keyless_count, 1);
    sl_spool_free(&log);
}

static void test_unchanged_filter_keeps_rows_that_the_log_overrides(void **) {
    const sl_row_fingerprint appended = hash_row("5,50\n");
    sl_spool log = make_log("1,1\n2,2\n3,3\n4,4\n5,5\n6,6\n");
    sl_append_fingerprint(&log.tail, appended);
    write_processed_file("0,0\n1,1\n2,20\n4,4\n5,5\n6,6\n");
    plan.previous = &(sl_receipt){.ordered_count = 6};
    sl_prefilter_result result = {};
    assert_true(sl_skip_unchanged_rows(&load, &plan, &log, &result, &err) && result.applied);
    assert_string_equal(sl_buffer_to_string(&result.rows.tail), "0,0\n2,20\n5,5\n");
    assert_int_equal(sl_count_fingerprints(&result.log.tail), 4); /* rows 2, 3 and 5, and the appended row */
    sl_spool_free(&result.rows);
    sl_spool_free(&result.log);
    sl_spool_free(&log);
}

static void test_edited_file_is_rejected(void **) {
    write_processed_file("1,1\n");
    write_file(file.path, "id,price\n1,2\n");
    assert_false(sl_compare_with_receipts(&load, &plan, nullptr, &(sl_spool){}, &err));
    assert_int_equal(err.status, SL_BAD_SETUP);
    assert_string_equal(err.file, file.path);
}

static void test_schema_differences_are_described(void **) {
    static const struct {
        const char *columns, *message;
        sl_difference_severity severity;
    } cases[] = {
        {"ID integer NOT NULL, price, extra text", "", SL_DIFFERENCE_DRIFT},
        {"id integer", "has no column \"price\"", SL_DIFFERENCE_BLOCKING},
        {"id text, price", "has column \"id\" as TEXT, not integer", SL_DIFFERENCE_MANUAL},
        {"id integer, price NOT NULL", "does not allow NULL in column \"price\"", SL_DIFFERENCE_MANUAL},
        {"id integer, price, extra NOT NULL", "needs a value for column \"extra\"", SL_DIFFERENCE_MANUAL},
    };
    sl_warehouse *w = load.warehouse;
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        assert_true(sl_execute_format(w, &err, "DROP TABLE IF EXISTS t; CREATE TABLE t (%s)", cases[i].columns));
        assert_true(w->ops->describe_table(w, &target, &err));
        load.migration = (sl_migration){.warehouse = w};
        sl_compare_tables(&load);
        assert_int_equal(load.migration.severity, cases[i].severity);
        assert_int_equal(load.migration.differences.count, *cases[i].message != 0);
        if (*cases[i].message) assert_non_null(strstr(load.migration.most_severe, cases[i].message));
    }
}

#define load_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {load_test(test_keyed_fingerprint_separates_key_and_contents),
                                       load_test(test_null_key_is_identified_by_canonical_cells),
                                       load_test(test_latest_hash_matches_warehouse_cells),
                                       load_test(test_row_set_replays_log_in_partitions),
                                       load_test(test_row_diff_counts_new_changed_and_stale_rows),
                                       load_test(test_unchanged_filter_keeps_rows_that_the_log_overrides),
                                       load_test(test_edited_file_is_rejected),
                                       load_test(test_schema_differences_are_described)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
