#include "value_fixture.h"
#include "value_invariants.h"

#include <time.h>

#include "types/calendar.h"

#define PICK_RANDOM(seed, list) (list)[next_random(seed, SL_COUNT(list))]

static int get_sign(int number) { return SL_COMPARE(number, 0); }

/* Returns a copy of `sample` with some digits randomized and, occasionally, one byte replaced or deleted. */
static sl_text mutate_sample(uint64_t *seed, const char *sample, sl_arena *arena) {
    char *cell = sl_arena_strdup(arena, sl_text_from_cstr(sample));
    size_t len = strlen(cell);
    for (size_t i = 0; i < len; i++)
        if (sl_is_digit(cell[i]) && !next_random(seed, 3)) cell[i] = (char)('0' + next_random(seed, 10));
    const size_t offset = next_random(seed, 4 * len);
    if (offset < len && next_random(seed, 2)) cell[offset] = ".,-/:+T0"[next_random(seed, 8)];
    else if (offset < len && len > 1) memmove(cell + offset, cell + offset + 1, len-- - offset);
    return sl_make_text(cell, len);
}

static void test_invariants_hold_and_keys_sort_as_values(void **state) {
    static const char *const numbers[] = {"7",
                                          "-120",
                                          "1.234",
                                          "12,50",
                                          "1.234,50",
                                          "-1,234.5",
                                          "0.00",
                                          "R$ 1,000",
                                          "1.5e3",
                                          "922337203685477580.7",
                                          "100000000000000000000.0000"};
    static const char *const datetimes[] = {"2024-03-01",
                                            "01/03/2024",
                                            "12.11.2010",
                                            "2024-03-10T02:10:00",
                                            "10:20-03",
                                            "1/2/03",
                                            "01/03/2024 10:20",
                                            "01-02-2024 10:20:30.5Z",
                                            "2024-11-03 01:20:30+00",
                                            "2024-03-01 10:20:30 -0300"};
    static const char *const intervals[] = {"1 mon -2 days", "30 days", "-1 years 10:20:30.5", "PT1H", "720:00"};
    static const sl_type_id ids[] = {SL_SMALLINT, SL_BIGINT, SL_NUMERIC,   SL_REAL,        SL_DOUBLE,   SL_DATE,
                                     SL_TIME,     SL_TIMETZ, SL_TIMESTAMP, SL_TIMESTAMPTZ, SL_INTERVAL, SL_STRING};
    uint64_t seed = 1;
    sl_arena arena = {};
    for (size_t t = 0; t < SL_COUNT(ids); t++, sl_arena_reset(&arena)) {
        const sl_type type = sl_make_type(ids[t]);
        const sl_type_ops *ops = &sl_types[type.id];
        sl_value value, previous;
        size_t present_count = 0;
        for (int i = 0; i < 20000; i++) {
            const char *sample = type.id < SL_DATE        ? PICK_RANDOM(&seed, numbers)
                                 : type.id == SL_INTERVAL ? PICK_RANDOM(&seed, intervals)
                                                          : PICK_RANDOM(&seed, datetimes);
            const sl_text cell = mutate_sample(&seed, sample, &arena);
            const sl_parse_options options = {next_random(&seed, SL_SEPARATOR_COUNT),
                                              next_random(&seed, SL_ORDER_COUNT)};
            uint8_t cell_state;
            const char *violation = check_cell_invariants(&type, cell, options, &arena, &cell_state, &value);
            if (violation) fail_msg("\"%s\" as %s: %s", cell.data, ops->name, violation);
            if (cell_state != SL_PRESENT) continue;
            if (present_count++)
                assert_int_equal(get_sign(ops->compare(&previous, &value)),
                                 get_sign(sl_text_compare(encode_with(ops->encode_key, &type, &previous, &arena),
                                                          encode_with(ops->encode_key, &type, &value, &arena))));
            previous = value;
        }
        assert_true(present_count > 1000);
    }
    sl_arena_free(&arena);
}

static void test_amount_round_trips_in_any_format(void **state) {
    static const char *const positive[] = {"%s", "R$ %s", "%s €", "USD %s", "+%s"};
    static const char *const negative[] = {"-%s", "(%s)", "%s-", "-$%s", "R$ -%s", "−%s €"};
    uint64_t seed = 2;
    sl_arena arena = {};
    for (int i = 0; i < 50000; i++, sl_arena_reset(&arena)) {
        const bool comma = next_random(&seed, 2), minus = next_random(&seed, 2);
        const char *const separators[] = {"", comma ? "." : ",", " ", "\u00a0", "'"},
                          *separator = PICK_RANDOM(&seed, separators);
        const char *plain = "", *formatted = "";
        for (uint64_t integer_digits = 1 + next_random(&seed, 12), n = integer_digits, scale = next_random(&seed, 5);
             n + scale;) {
            const int digit = (int)(*plain ? next_random(&seed, 10) : 1 + next_random(&seed, 9));
            const bool point = !n && !strchr(plain, '.');
            plain = sl_arena_printf(&arena, "%s%s%d", plain, point ? "." : "", digit);
            formatted = sl_arena_printf(&arena, "%s%s%d", formatted,
                                        point                                   ? (comma ? "," : ".")
                                        : n && n < integer_digits && n % 3 == 0 ? separator
                                                                                : "",
                                        digit);
            n ? n-- : scale--;
        }
        const char *cell =
            sl_arena_printf(&arena, minus ? PICK_RANDOM(&seed, negative) : PICK_RANDOM(&seed, positive), formatted);
        sl_parse_options options = {.separator = comma ? SL_SEPARATOR_COMMA : SL_SEPARATOR_POINT};
        assert_string_equal(parse_cell(sl_make_type(SL_NUMERIC), sl_text_from_cstr(cell), &options, &arena),
                            sl_arena_printf(&arena, "%s%s", minus ? "-" : "", plain));
        assert_int_equal(options.format_stats.separator_counts[comma ? SL_SEPARATOR_POINT : SL_SEPARATOR_COMMA], 0);
    }
    sl_arena_free(&arena);
}

/* Without a configured date order, a date is either parsed correctly or counted as ambiguous. */
static void test_timestamp_round_trips_in_any_format(void **state) {
    static const struct {
        const char *format;
        sl_date_order order;
    } styles[] = {{"%F %T", SL_ORDER_MDY},         {"%d/%m/%Y %T", SL_ORDER_DMY},
                  {"%-d.%-m.%y %T", SL_ORDER_DMY}, {"%-m/%-d/%Y %-I:%M:%S %p", SL_ORDER_MDY},
                  {"%D %T", SL_ORDER_MDY},         {"%y-%m-%d %T", SL_ORDER_YMD},
                  {"%Y%m%dT%H%M%S", SL_ORDER_DMY}, {"%A, %B %-d, %Y %r", SL_ORDER_DMY},
                  {"%d-%b-%y %T", SL_ORDER_MDY},   {"%c", SL_ORDER_DMY}};
    uint64_t seed = 3;
    sl_arena arena = {};
    for (int i = 0; i < 50000; i++, sl_arena_reset(&arena)) {
        const time_t timestamp = (time_t)next_random(&seed, UINT64_C(36525) * 86400) - 7305 * 86400; /* 1950 to 2049 */
        const size_t style_index = next_random(&seed, SL_COUNT(styles));
        char cell[80], expected[80];
        strftime(cell, sizeof cell, styles[style_index].format, gmtime(&timestamp));
        strftime(expected, sizeof expected, "%F %T", gmtime(&timestamp));
        sl_parse_options with_order = {.order = styles[style_index].order}, without_order = {};
        assert_string_equal(parse_cell(sl_make_type(SL_TIMESTAMP), sl_text_from_cstr(cell), &with_order, &arena),
                            expected);
        const char *inferred = parse_cell(sl_make_type(SL_TIMESTAMP), sl_text_from_cstr(cell), &without_order, &arena);
        if (!without_order.format_stats.order_counts[SL_ORDER_UNKNOWN]) assert_string_equal(inferred, expected);
    }
    sl_arena_free(&arena);
}

static void test_calendar_matches_libc(void **state) {
    for (int64_t day = SL_MIN_DAY; day <= SL_MAX_DAY; day += 11) {
        const struct tm *expected = gmtime(&(time_t){day * 86400 + SL_UNIX_EPOCH_OFFSET});
        const sl_civil_date date = sl_civil_from_days(day);
        assert_memory_equal(
            &date, (&(sl_civil_date){expected->tm_year + 1900, expected->tm_mon + 1, expected->tm_mday}), sizeof date);
        assert_int_equal(sl_days_from_civil(date), day);
        assert_int_equal(sl_get_weekday(day), expected->tm_wday);
    }
}

static void test_batch_encoding_matches_row_encoding(void **state) {
    enum { ROW_COUNT = 200 };
    static const char *const texts[] = {"a", "b,c", "say \"é\"", "line\nbreak", "a longer text, of more than one word"};
    static const char *const csv[] = {"a", "\"b,c\"", "\"say \"\"é\"\"\"", "\"line\nbreak\"",
                                      "\"a longer text, of more than one word\""};
    const sl_type types[] = {sl_make_type(SL_BIGINT), sl_make_type(SL_STRING)};
    uint64_t seed = 4;
    sl_arena arena = {};
    const sl_vector columns[] = {sl_vector_new(&arena, ROW_COUNT), sl_vector_new(&arena, ROW_COUNT)};
    uint8_t skip[ROW_COUNT];
    const char *expected[ROW_COUNT];
    for (size_t row = 0; row < ROW_COUNT; row++) {
        const size_t text_index = next_random(&seed, SL_COUNT(texts));
        columns[0].values[row].integer = (int64_t)row - 50;
        columns[0].states[row] = SL_PRESENT;
        columns[1].values[row].text = sl_text_from_cstr(texts[text_index]);
        columns[1].states[row] = next_random(&seed, 4) ? SL_PRESENT : SL_NULL;
        skip[row] = row == 0 || (row > 1 && row < ROW_COUNT - 1 && !next_random(&seed, 5));
        expected[row] = skip[row] ? ""
                                  : sl_arena_printf(&arena, "%d,%s\n", (int)row - 50,
                                                    columns[1].states[row] ? "" : csv[text_index]);
    }
    sl_text lines[ROW_COUNT];
    sl_encode_rows(SL_ROW_CSV, types, columns, 2, ROW_COUNT, skip, &arena, lines);
    for (size_t row = 0; row < ROW_COUNT; row++)
        assert_string_equal(sl_arena_strdup(&arena, lines[row]), expected[row]);
    size_t min_row, max_row;
    assert_true(sl_column_find_min_max(&types[0], columns[0], ROW_COUNT, skip, &min_row, &max_row));
    assert_true(min_row == 1 && max_row == ROW_COUNT - 1);
    assert_true(sl_column_find_min_max(&types[1], columns[1], ROW_COUNT, skip, &min_row, &max_row));
    assert_true(columns[1].values[min_row].text.data == texts[0] && columns[1].values[max_row].text.data == texts[2]);
    sl_arena_free(&arena);
}

static void test_short_numbers_match_the_general_parser(void **state) {
    static const char alphabet[] = "000199..,,-/:\xB0";
    const sl_type types[] = {sl_make_type(SL_NUMERIC), sl_make_type(SL_BIGINT)};
    uint64_t seed = 5;
    sl_arena arena = {};
    for (size_t iteration = 0; iteration < 30000; iteration++) {
        char text[9];
        sl_text cell = sl_make_text(text, 1 + next_random(&seed, sizeof text));
        for (size_t i = 0; i < cell.len; i++) {
            const bool is_separator_position = cell.len - i == 3 || cell.len - i == 7;
            const size_t choice_count =
                next_random(&seed, is_separator_position ? 8 : 1) || !next_random(&seed, 4) ? sizeof alphabet - 1 : 6;
            text[i] = alphabet[next_random(&seed, choice_count)];
        }
        cell.flags = next_random(&seed, 4) ? 0 : SL_TEXT_NATIVE;
        const sl_parse_options options = {.separator = next_random(&seed, SL_SEPARATOR_COUNT)};
        const char *violation =
            check_cell_invariants(&types[iteration % 4 == 0], cell, options, &arena, &(uint8_t){}, &(sl_value){});
        if (violation) fail_msg("%.*s: %s", SL_TEXT_ARGS(cell), violation);
        sl_arena_reset(&arena);
    }
    sl_arena_free(&arena);
}

/* The column loops reuse the previous row's date. */
static void test_repeated_dates_match_single_cells(void **state) {
    static const char *const texts[] = {
        "2024-03-01", "2024-03-02", "2024-03-01 23:59:59", "01/03/2024", "01/03/2025 10:00",
        "13/03/2024", "31/02/2024", "2024-03-01 25:00",    "infinity",   "1999-12-31T23:00:00-03:00"};
    enum { ROW_COUNT = 500 };
    uint64_t seed = 6;
    sl_arena arena = {};
    const sl_vector cells = sl_vector_new(&arena, ROW_COUNT), values = sl_vector_new(&arena, ROW_COUNT);
    for (size_t row = 0, index = 0; row < ROW_COUNT; row++) {
        if (next_random(&seed, 2)) index = next_random(&seed, SL_COUNT(texts));
        cells.values[row].text = sl_text_from_cstr(texts[index]);
        cells.states[row] = SL_PRESENT;
    }
    const sl_type types[] = {sl_make_type(SL_DATE), sl_make_type(SL_TIMESTAMP), sl_make_type(SL_TIMESTAMPTZ)};
    for (const sl_type *type = types; type < types + SL_COUNT(types); type++) {
        sl_parse_options column_options = {.order = SL_ORDER_DMY}, cell_options = column_options;
        sl_text lines[ROW_COUNT];
        sl_column_parse_cells(type, cells, ROW_COUNT, &column_options, &arena, values);
        sl_encode_rows(SL_ROW_CSV, type, &values, 1, ROW_COUNT, nullptr, &arena, lines);
        for (size_t row = 0; row < ROW_COUNT; row++) {
            sl_value value;
            assert_int_equal(values.states[row],
                             sl_value_parse_cell(type, cells.values[row].text, &cell_options, &arena, &value));
            const sl_text expected = values.states[row] ? SL_TEXT("") : sl_value_to_text(type, &value, &arena);
            assert_true(sl_text_equal(sl_make_text(lines[row].data, lines[row].len - 1), expected));
        }
        assert_memory_equal(&column_options.format_stats, &cell_options.format_stats, sizeof(sl_format_stats));
    }
    sl_arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_invariants_hold_and_keys_sort_as_values),
        cmocka_unit_test(test_amount_round_trips_in_any_format),
        cmocka_unit_test(test_timestamp_round_trips_in_any_format),
        cmocka_unit_test(test_calendar_matches_libc),
        cmocka_unit_test(test_batch_encoding_matches_row_encoding),
        cmocka_unit_test(test_short_numbers_match_the_general_parser),
        cmocka_unit_test(test_repeated_dates_match_single_cells),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
