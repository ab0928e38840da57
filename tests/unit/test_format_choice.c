/* The choice of a decimal separator and a date order, from the statistics of parsed cells. */
#include "value_fixture.h"

#include <stdlib.h>

#include "types/format_choice.h"

#define NUMERIC(scale_) {.id = SL_NUMERIC, .size = 12, .scale = (scale_)}
#define PLAIN(id_) {.id = (id_), .size = SL_UNBOUNDED}

/* `cells` is a list separated by |, in which 120*x stands for 120 copies of x. */
static sl_format_stats collect_stats(sl_type_id id, const char *cells) {
    sl_parse_options options = {.separator = SL_SEPARATOR_POINT, .order = SL_ORDER_DMY};
    sl_arena arena = {};
    while (cells && *cells) {
        long count = 1;
        if (cells[strcspn(cells, "*|")] == '*') {
            count = strtol(cells, nullptr, 10);
            cells = strchr(cells, '*') + 1;
        }
        const size_t len = strcspn(cells, "|");
        while (count--) parse_cell(sl_make_type(id), sl_make_text(cells, len), &options, &arena);
        cells += len + (cells[len] == '|');
    }
    sl_arena_free(&arena);
    return options.format_stats;
}

static const char *describe_choice(sl_choice choice, bool is_date) {
    static const char *const statuses[] = {"not needed", "", "none", "weak", "mixed", "contradicted", "implausible"};
    static const char *const values[2][SL_ORDER_COUNT] = {{"", "point", "comma"}, {"", "dmy", "mdy", "ymd"}};
    assert_int_equal(choice.value != 0, choice.status == SL_CHOICE_DECIDED);
    return choice.value ? values[is_date][choice.value] : statuses[choice.status];
}

static void test_choices(void **) {
    static const struct {
        sl_type type;
        const char *expected, *columns[3];
        sl_format_settings settings;
    } cases[] = {
        {NUMERIC(2), "not needed", {"49,9|49.90"}},
        {NUMERIC(2), "none", {"1.234", "7"}},
        {NUMERIC(2), "comma", {"1.234|49,9", "0.5"}},
        {NUMERIC(2), "point", {"$1.234|0.5"}},
        {NUMERIC(2), "mixed", {"1.234|49,9|0.5", "0,5"}},
        {NUMERIC(2), "comma", {"100*1.234|49,9"}},
        {NUMERIC(2), "weak", {"101*1.234|49,9"}},
        {NUMERIC(2), "comma", {"101*1.234|49,9", "0,5"}},
        {NUMERIC(2), "mixed", {"101*1.234|49,9", "9*0.5"}},
        {NUMERIC(2), "comma", {"15.000", "0,5"}},
        {NUMERIC(2), "mixed", {"15.000", "0,5", "0.5"}},
        {NUMERIC(2), "implausible", {"15.000", "0.5"}},
        {NUMERIC(2), "implausible", {"15.000|15,000", "0,5"}},
        {NUMERIC(3), "point", {"15.000", "0.5"}},
        {NUMERIC(3), "implausible", {"15.000", "0,5"}},
        {PLAIN(SL_INTEGER), "implausible", {"15.000", "0.5"}},
        {PLAIN(SL_INTEGER), "point", {"15,000", "0.5"}},
        {PLAIN(SL_NUMERIC), "point", {"15.000|$7", "0.5"}},
        {PLAIN(SL_DOUBLE), "comma", {"15.000", "0,5"}},
        {PLAIN(SL_NUMERIC), "implausible", {"Rp15.000", "0.5"}},
        {PLAIN(SL_NUMERIC), "implausible", {"15,000 EUR", "0,5"}},
        {PLAIN(SL_NUMERIC), "point", {"$15,000", "0.5"}},
        {NUMERIC(2), "comma", {"Rp15.000", "0.5"}, {.separator = SL_SEPARATOR_COMMA}},
        {NUMERIC(2), "contradicted", {"15.000|0.5"}, {.separator = SL_SEPARATOR_COMMA}},
        {NUMERIC(2), "comma", {"15.000|0.5|0,5"}, {.separator = SL_SEPARATOR_COMMA}},
        {NUMERIC(2), "contradicted", {"15.000|200*0.5|0,5"}, {.separator = SL_SEPARATOR_COMMA}},
        {PLAIN(SL_DATE), "not needed", {"2024-03-04|03/03/2024"}},
        {PLAIN(SL_DATE), "none", {"03/04/2024", "2024-03-25"}},
        {PLAIN(SL_DATE), "mdy", {"03/04/2024|3/25/2024"}},
        {PLAIN(SL_DATE), "weak", {"120*02/03/2024|03/13/2024"}},
        {PLAIN(SL_DATE), "dmy", {"120*02/03/2024|03/13/2024"}, {.order = SL_ORDER_DMY}},
        {PLAIN(SL_DATE), "contradicted", {"02/03/2024|03/13/2024"}, {.order = SL_ORDER_DMY}},
        {PLAIN(SL_DATE), "weak", {"02/03/2024", "120*02/03/2024|03/13/2024"}},
        {PLAIN(SL_DATE), "mdy", {"4/5/2024", "03/25/2024"}},
        {PLAIN(SL_DATE), "implausible", {"04.05.2024", "03/25/2024"}},
        {PLAIN(SL_DATE), "implausible", {"04.05.2024|04/05/2024", "03/25/2024"}},
        {PLAIN(SL_DATE), "dmy", {"04.05.2024", "03/25/2024", "25.3.2024"}},
        {PLAIN(SL_DATE), "implausible", {"24/03/31", "03/25/2024"}},
    };
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        const bool is_date = cases[i].type.id == SL_DATE;
        sl_format_stats columns[3];
        for (size_t j = 0; j < 3; j++) columns[j] = collect_stats(is_date ? SL_DATE : SL_NUMERIC, cases[i].columns[j]);
        const sl_format_choice choice = sl_choose_format(&cases[i].type, columns, columns, 3, cases[i].settings);
        const char *actual = describe_choice(is_date ? choice.order : choice.separator, is_date);
        if (strcmp(actual, cases[i].expected) != 0) fail_msg("case %zu, %s: %s", i, cases[i].columns[0], actual);
    }
}

static sl_format_choice choose_for_column(sl_type_id id, const char *cells) {
    const sl_format_stats stats = collect_stats(id, cells);
    const sl_type type = sl_make_type(id);
    return sl_choose_format(&type, &stats, nullptr, 0, (sl_format_settings){});
}

static void test_valid_orders(void **) {
    enum { DMY = 1 << SL_ORDER_DMY, MDY = 1 << SL_ORDER_MDY, YMD = 1 << SL_ORDER_YMD };
    assert_int_equal(choose_for_column(SL_DATE, "24/03/31|24/04/02").valid_orders, DMY | YMD);
    assert_int_equal(choose_for_column(SL_DATE, "03/04/2024").valid_orders, DMY | MDY);
    assert_int_equal(choose_for_column(SL_DATE, "03/04/05").valid_orders, DMY | MDY | YMD);
    assert_int_equal(choose_for_column(SL_DATE, "24/03/31|3/4/2024").valid_orders, DMY);
}

static void test_different_currencies(void **) {
    static const struct {
        const char *cells, *expected[2];
    } cases[] = {
        {"$1|2 USD|US $3|4"},
        {"€1|2 eur"},
        {"1 kr|SEK 2"},
        {"¥1|2円|JPY 3"},
        {"10.00 EUR|1500 JPY", {"EUR", "JPY"}},
        {"$1|€2", {"$", "EUR"}},
        {"$1|2 USD|3 CAD", {"CAD", "USD"}},
        {"R$ 1|$2", {"$", "BRL"}},
    };
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        const sl_format_choice choice = choose_for_column(SL_NUMERIC, cases[i].cells);
        for (size_t j = 0; j < 2; j++)
            if (cases[i].expected[j]) assert_string_equal(choice.currencies[j], cases[i].expected[j]);
            else assert_null(choice.currencies[j]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_choices), cmocka_unit_test(test_valid_orders),
                                       cmocka_unit_test(test_different_currencies)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
