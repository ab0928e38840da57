#include "temp_directory.h"

#include "base/memory.h"
#include "project/project.h"

#define PIPELINE "config/pipeline.ini"
#define SOURCE "config/sources/orders.ini"
#define TABLE "config/tables/orders.ini"

static const char DDL[] = "create table orders (id int primary key, amount numeric, updated_at date,"
                          " twice int generated always as (id * 2) stored);\n"
                          "create table order_items (order_id int references orders, sku text);";

static sl_project *open_project(const char *path, const char *text, sl_error *err) {
    assert_int_equal(clear_directory(), 0);
    write_file("ddl.sql", DDL);
    write_file(path, text);
    return sl_project_open(err);
}

static sl_project *open_valid_project(const char *path, const char *text) {
    sl_error err = {};
    sl_project *project = open_project(path, text, &err);
    if (!project) fail_msg("%s: line %ld: %s", text, (long)err.line, err.message);
    return project;
}

#define assert_names(names, expected) assert_string_equal(sl_names_join(names, "|", &project->arena), expected)

static void test_all_source_keys_are_parsed(void **) {
    sl_project *project =
        open_valid_project(SOURCE, "; a comment\n[Source]\nfiles = a* |\n  old\\b* | kept/ ; why\nDates = DMY\n"
                                   "decimal: comma\nencoding = latin-1\ndelimiter = ;\nsheet = Sales #2\n"
                                   "header = 3\nnulls = - | \"a|b\"\nfill down = amount\nfill_within = id\n"
                                   "optional = amount | note\noverflow = note\nmax_rejected = 2,5 %\n"
                                   "mode = snapshot\n[columns]\nid = Nº | Order #; x\nid = Code\n");
    const sl_source *source = sl_project_find_source(project, "Orders");
    assert_names(source->patterns, "a*|old/b*|kept/*");
    assert_true(source->dates == SL_ORDER_DMY && source->decimal == SL_SEPARATOR_COMMA &&
                source->mode == SL_MODE_SNAPSHOT);
    assert_true(source->delimiter == ';' && source->header_line == 3 && source->max_rejected == 250);
    assert_string_equal(source->encoding, "ISO-8859-1");
    assert_string_equal(source->sheet, "Sales #2");
    assert_true(source->nulls.count == 2 && strcmp(source->nulls.items[1], "a|b") == 0);
    assert_names(source->fill_down, "amount");
    assert_names(source->optional, "amount|note");
    assert_string_equal(source->fill_within, "id");
    assert_string_equal(source->overflow, "note");
    assert_names(source->aliases[0].headers, "Nº|Order #; x|Code");
    sl_project_free(project);
}

static void test_all_table_keys_are_parsed(void **) {
    sl_project *project =
        open_valid_project("config/tables/Order Items.ini",
                           "[table]\nsource = orders\nunnest = items\nwhere = sku <> '; #'\ninvalid = null\n"
                           "key = Order ID | SKU\nlatest = _seen\ndistinct = yes\norder = sku DESC\nload = no\n"
                           "distribute = sku\n[set]\nSKU = upper(\n    sku)\n_seen = 1\n[check]\nsome = true\n"
                           "[warn]\nodd = false\n");
    const sl_rules *rules = &sl_project_find_table(project, "order_items")->rules;
    assert_ptr_equal(rules->sources[0], sl_project_find_source(project, "orders"));
    assert_string_equal(rules->unnest.text, "items");
    assert_string_equal(rules->where.text, "sku <> '; #'");
    assert_string_equal(rules->order.text, "sku DESC");
    assert_string_equal(rules->distribute.text, "sku");
    assert_string_equal(rules->latest.items[0].text, "_seen");
    assert_true(rules->invalid_is_null && rules->distinct && !rules->load);
    assert_true(rules->key.count == 2 && rules->key.items[1] == 1);
    assert_string_equal(rules->sets.items[0].name, "sku");
    assert_string_equal(rules->sets.items[0].text, "upper(\nsku)");
    assert_true(rules->checks.items[0].line == 17 && rules->warnings.items[0].line == 19);
    sl_project_free(project);
}

static void test_source_config_overrides_pipeline_config(void **) {
    sl_project_free(
        open_valid_project(PIPELINE, "[pipeline]\ntimezone = America/Sao_Paulo\ndates = dmy\ndecimal = comma\n"));
    write_file(SOURCE, "[source]\ndates = mdy\n");
    sl_project *project = sl_project_open(&(sl_error){});
    const sl_source *orders = sl_project_find_source(project, "orders");
    assert_true(project->zone && orders->dates == SL_ORDER_MDY && orders->decimal == SL_SEPARATOR_COMMA);
    assert_int_equal(sl_project_find_source(project, "order_items")->dates, SL_ORDER_DMY);
    sl_project_free(project);
}

static void test_entire_list_can_be_quoted(void **) {
    sl_project *project =
        open_valid_project(SOURCE, "[source]\nfiles = \"a* | b*\"\nsheet = 'Q1 | Q2'\n[columns]\nid = \"A | B\"\n");
    assert_names(project->sources->patterns, "a*|b*");
    assert_names(project->sources->aliases[0].headers, "A|B|A | B");
    assert_string_equal(project->sources->sheet, "Q1 | Q2");
    sl_project_free(project);
}

static void test_long_line_is_not_truncated(void **) {
    sl_arena arena = {};
    const char *literal = sl_arena_printf(&arena, "'%070000d'", 1);
    sl_project *project = open_valid_project(TABLE, sl_arena_printf(&arena, "[set]\namount = %s\n", literal));
    assert_string_equal(project->tables[0].rules.sets.items[0].text, literal);
    sl_project_free(project);
    sl_arena_free(&arena);
}

static const struct {
    const char *path, *text;
    int64_t line;
    const char *substring; /* expected in the message or hint */
} error_cases[] = {
    {PIPELINE, "[pipeline]\n\ntimezon = UTC", 3, "\"timezone\""},
    {PIPELINE, "[pipeline]\ntimezone = America/Sao_Pablo", 2, "Sao_Pablo"},
    {PIPELINE, "timezone = UTC", 1, "[pipeline]"},
    {SOURCE, "# x\n[sorce]\nfiles = a", 2, "[source]"},
    {SOURCE, "[source] files = a", 1, "line of its own"},
    {SOURCE, "[source\nfiles = a", 1, "name = value"},
    {SOURCE, "[source]\nfiles a", 2, "name = value"},
    {SOURCE, "[source]\nfile = a", 2, "\"files\""},
    {SOURCE, "[source]\nfiles =", 2, "no value"},
    {SOURCE, "[source]\nfiles = a*, b*", 2, "separated by |"},
    {SOURCE, "[source]\nfiles = a\nFiles = b", 3, "on line 2"},
    {SOURCE, "[source]\nfiles = a\n  dates = dmy", 3, "indented"},
    {SOURCE, "[source]\ndates = dd/mm/yyyy", 2, "dmy, mdy, ymd"},
    {SOURCE, "[source]\ndecimal = point | comma", 2, "one value"},
    {SOURCE, "[source]\nencoding = klingon", 2, "iconv -l"},
    {SOURCE, "[source]\nencoding = UTF-8//IGNORE", 2, "no encoding"},
    {SOURCE, "[source]\ndelimiter = ab", 2, "tab"},
    {SOURCE, "[source]\nheader = 0", 2, "from 1"},
    {SOURCE, "[source]\nheader = no", 2, "id | name"},
    {SOURCE, "[source]\nheader = a || c", 2, "without a name"},
    {SOURCE, "[source]\nmax_rejected = 0.5", 2, "percentage"},
    {SOURCE, "[source]\nmax_rejected = 101%", 2, "percentage"},
    {SOURCE, "[source]\nnulls = none ; really", 2, "comment"},
    {SOURCE, "[source]\nignore = *.pdf", 2, PIPELINE},
    {SOURCE, "[source]\ntimezone = America/Sao_Pablo", 2, "Sao_Pablo"},
    {SOURCE, "[source]\noptional = amont", 2, "\"amount\""},
    {SOURCE, "[columns]\namout = Total", 2, "\"amount\""},
    {SOURCE, "[columns]\namount =", 2, "no header"},
    {SOURCE,
     "[columns]\namount = Pre\xC3\xA7o\nid = C\xF3"
     "digo",
     3, "UTF-8"},
    {TABLE, "[table]\nlatests = id", 2, "\"latest\""},
    {TABLE, "[sets]\nid = 1", 1, "[set]"},
    {TABLE, "[table]\nlatest = update_at", 2, "\"updated_at\""},
    {TABLE, "[table]\nkey = id, amount", 2, "separated by |"},
    {TABLE, "[table]\nkey = id | ID", 2, "twice"},
    {TABLE, "[table]\nsource = ordrs", 2, "\"orders\""},
    {TABLE, "[table]\nfrom = order_item", 2, "\"order_items\""},
    {TABLE, "[table]\nfrom = orders", 2, "itself"},
    {TABLE, "[table]\nsource = orders\nfrom = order_items", 3, "not both"},
    {TABLE, "[table]\ndistinct = maybe", 2, "yes or no"},
    {TABLE, "[table]\ninvalid = skip", 2, "reject, null"},
    {TABLE, "[table]\npivot = id", 2, "[aggregate]"},
    {TABLE, "[aggregate]\namount = sum(id)", 2, "from"},
    {TABLE, "[set]\n\namout = 1", 3, "\"amount\""},
    {TABLE, "[set]\ntwice = 1", 2, "GENERATED"},
    {TABLE, "[check]\na = true\na = false", 3, "on line 2"},
    {"config/tables/order.ini", "", 0, "\"orders\""},
    {"config/tables/orders.ini.txt", "", 0, ".txt"},
    {"config/orders.ini", "", 0, "config/tables/TABLE.ini"},
};

static void test_errors_report_file_and_line(void **) {
    for (size_t i = 0; i < SL_COUNT(error_cases); i++) {
        sl_error err = {};
        if (open_project(error_cases[i].path, error_cases[i].text, &err) || err.status != SL_BAD_SETUP ||
            strcmp(err.file, error_cases[i].path) != 0 || err.line != error_cases[i].line ||
            !(strstr(err.message, error_cases[i].substring) || strstr(err.hint, error_cases[i].substring)))
            fail_msg("%s: %s:%ld: %s / %s", error_cases[i].text, err.file, (long)err.line, err.message, err.hint);
    }
}

static sl_digest compute_config_digest(const char *text, size_t len) {
    write_file("ddl.sql", DDL);
    write_bytes(SOURCE, text, len);
    sl_project *project = sl_project_open(&(sl_error){});
    assert_non_null(project);
    const sl_digest digest = project->digest;
    sl_project_free(project);
    return digest;
}

static void test_digest_ignores_encoding_and_formatting(void **) {
    const sl_text variants[] = {SL_TEXT("\xEF\xBB\xBF[columns]\r\nid = é\r\n"), SL_TEXT("[columns]\rid=\xE9"),
                                SL_TEXT("  [ Columns ]  # why\n\n  # and how\n  id\t=  “é” \n\x1A"),
                                SL_TEXT("\xFF\xFE[\0c\0o\0l\0u\0m\0n\0s\0]\0\n\0i\0d\0=\0\xE9\0")};
    const char plain[] = "[columns]\nid = é\n", other[] = "[columns]\nid = x\n";
    const sl_digest expected = compute_config_digest(plain, strlen(plain));
    for (size_t i = 0; i < SL_COUNT(variants); i++)
        if (!sl_digest_equal(compute_config_digest(variants[i].data, variants[i].len), expected))
            fail_msg("variant %zu", i);
    assert_false(sl_digest_equal(compute_config_digest(other, strlen(other)), expected));
}

static void test_file_matches_most_specific_source(void **) {
    static const char *const cases[][2] = {{"orders_2024.csv", "orders"},
                                           {"OrderItems (1).csv.gz", "order_items"},
                                           {"2024/Órders.xlsx", "orders"},
                                           {"orders.zip/order_items.csv", "order_items"},
                                           {"orders.zip/1.csv", "orders"},
                                           {"my orders.csv", ""},
                                           {"orders/1.csv", ""}};
    sl_project *project = open_valid_project(PIPELINE, "");
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        const sl_source *matches[2];
        const size_t count = sl_project_match_sources(project, cases[i][0], matches);
        if (count > 1 || strcmp(count ? matches[0]->name : "", cases[i][1]) != 0) fail_msg("%s", cases[i][0]);
    }
    sl_project_free(project);
}

static const struct {
    const char *text, *value;
    int64_t error_line;
} env_cases[] = {
    {"DATABASE_URL=postgresql://u:p%40#;=@h/d?a=b", "postgresql://u:p%40#;=@h/d?a=b"},
    {"\xEF\xBB\xBF# why\r\nOTHER=1\r\n  export DATABASE_URL = a b # why\r\n", "a b"},
    {"DATABASE_URL=\"a \\\"b\\\" # c\" # why", "a \"b\" # c"},
    {"DATABASE_URL='$(date) `id` $HOME \\'", "$(date) `id` $HOME \\"},
    {"DATABASE_URL=a\nDATABASE_URL=b", "b"},
    {"DATABASE_URL=", ""},
    {"#DATABASE_URL=a", nullptr},
    {"A=1\nDATABASE_URL=\"secret", nullptr, 2},
    {"DATABSE_URL=secret", nullptr, 1},
    {"database_url=secret", nullptr, 1},
    {"postgresql://u:secret@h/d", nullptr, 1},
    {"\nsecret", nullptr, 2},
};

static void test_env_is_parsed_and_errors_omit_values(void **) {
    sl_arena arena = {};
    const char *value = nullptr;
    unsetenv("DATABASE_URL");
    for (size_t i = 0; i < SL_COUNT(env_cases); i++) {
        sl_error err = {};
        write_file(".env", env_cases[i].text);
        const bool ok = sl_env_get_value("DATABASE_URL", &arena, &value, &err);
        const bool value_matches =
            value && env_cases[i].value ? strcmp(value, env_cases[i].value) == 0 : value == env_cases[i].value;
        if (!value_matches || ok == (env_cases[i].error_line != 0) || err.line != env_cases[i].error_line ||
            strstr(err.message, "secret") || strstr(err.hint, "secret"))
            fail_msg("%s: \"%s\", line %ld: %s", env_cases[i].text, value, (long)err.line, err.message);
    }
    write_file(".env", "DATABASE_URL=a");
    setenv("DATABASE_URL", "", 1);
    assert_true(sl_env_get_value("DATABASE_URL", &arena, &value, &(sl_error){}));
    assert_string_equal(value, "");
    sl_arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {temp_directory_test(test_all_source_keys_are_parsed),
                                       temp_directory_test(test_all_table_keys_are_parsed),
                                       temp_directory_test(test_source_config_overrides_pipeline_config),
                                       temp_directory_test(test_entire_list_can_be_quoted),
                                       temp_directory_test(test_long_line_is_not_truncated),
                                       temp_directory_test(test_errors_report_file_and_line),
                                       temp_directory_test(test_digest_ignores_encoding_and_formatting),
                                       temp_directory_test(test_file_matches_most_specific_source),
                                       temp_directory_test(test_env_is_parsed_and_errors_omit_values)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
