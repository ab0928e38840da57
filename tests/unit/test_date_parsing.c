#include "value_fixture.h"

#define DAY "2024-03-05"

// clang-format off
static void test_unambiguous_dates_parse(void **state) {
    CHECK_PARSE_CASES(sl_make_type(SL_DATE), OPTIONS(0),
          {"2024-03-05", DAY, ""}, {"2024/3/5", DAY, ""}, {"2024.03.05", DAY}, {"20240305", DAY, ""},
          {"2024-03-05 23:59:59-03:00", DAY}, {"2024-03-05 10:00 BST", DAY}, {"2024-Mar-05", DAY},
          {"March 5, 2024", DAY, ""}, {"Mar. 5th 2024", DAY}, {"5-MAR-24", DAY, ""}, {"05MAR2024", DAY},
          {"Tuesday, 5 March 2024", DAY}, {"5 de março de 2024", DAY}, {"5 DE MARÇO DE 2024", DAY},
          {"5 de mar. de 2024", DAY}, {"terça-feira, 5 de março de 2024", DAY}, {"mar, 5 mar 2024", DAY},
          {"1º de fevereiro de 2024", "2024-02-01"}, {"9 de enero del 2024", "2024-01-09"}, {"1/dic/99", "1999-12-01"},
          {"27/02/2024", "2024-02-27", "dmy"}, {"2/27/2024", "2024-02-27", "mdy"}, {"27.2.2024", "2024-02-27", "dmy"},
          {"04/04/2024", "2024-04-04", ""}, {"04/19/69", "1969-04-19", "mdy"}, {"14/07/70", "1970-07-14", "dmy"},
          {"98/07/14", "1998-07-14", ""}, {"0001-01-01", "0001-01-01"}, {"9999-12-31", "9999-12-31"},
          {"infinity", "infinity"}, {"N/A", "null"});
}

static void test_localized_dates_parse(void **state) {
    CHECK_PARSE_CASES(sl_make_type(SL_DATE), OPTIONS(.order = SL_ORDER_DMY),
          {"5. März 2024", DAY}, {"05 Mrz 2024", DAY}, {"Di., 5. MÄRZ 2024", DAY}, {"mar. 5 mars 2024", DAY},
          {"mar 05/03/2024", DAY}, {"1er août 2024", "2024-08-01"}, {"5 FEVRIER 2024", "2024-02-05"},
          {"5 maart 2024", DAY}, {"5 марта 2024 г.", DAY}, {"05.03.2024 г.", DAY}, {"5 ΜΑΡΤΙΟΥ 2024", DAY},
          {"5 MAYIS 2024", "2024-05-05"}, {"5 NİSAN 2024", "2024-04-05"}, {"5 Mart 2024 Salı", DAY},
          {"5. marraskuuta 2024", "2024-11-05"}, {"2024. március 5., kedd", DAY}, {"5. 3. 2024.", DAY},
          {"5 d’abril del 2024", "2024-04-05"}, {"5 tháng 3, 2024", DAY}, {"2024年3月5日", DAY, ""},
          {"24年03月05日(火)", DAY, ""}, {"2024년 3월 5일 화요일", DAY}, {"2024/03/03 日曜日", "2024-03-03"},
          {"5 listopad 2024", "invalid"}, {"5 lip 2024", "invalid"}, {"2024年13月5日", "invalid"}, {"2024年3月", "invalid"},
          {"113年3月5日", "invalid"}, {"março 5 a 10", "invalid"}, {"5 de", "invalid"},
          {"2024. gada 5. marts", DAY}, {"05.03.2024r.", DAY}, {"5 marca 2024 r.", DAY}, {"tiistai 5. maaliskuuta 2024", DAY},
          {"PO20240305", "invalid"}, {"SO-2024-03-05", "invalid"}, {"20240305D", "invalid"}, {"20240305A", "invalid"},
          {"14-Jul-49", "2049-07-14"}, {"14-Jul-50", "1950-07-14"},
          {"0000-00-00", "null"}, {"00.00.0000", "null"}, {"00000000", "null"}, {"0000-00-00 10:30:00", "null"},
          {"0000-00-00T00:00:00Z", "null"}, {"0000-00-00 x", "invalid"}, {"2024-00-00", "invalid"}, {"0", "invalid"});
    CHECK_PARSE_CASES(sl_make_type(SL_TIMESTAMP), OPTIONS(.order = SL_ORDER_DMY),
          {"05.03.2024 um 14:30 Uhr", DAY " 14:30:00"}, {"5. März 2024, 14 Uhr", DAY " 14:00:00"},
          {"5. mar. 2024 kl. 14.30", DAY " 14:30:00"}, {"2024/3/5 下午2:30:15", DAY " 14:30:15"},
          {"2024/3/5 上午 12:30", DAY " 00:30:00"}, {"2024年3月5日 午後0時30分", DAY " 12:30:00"},
          {"2024. 3. 5. 오후 2:30", DAY " 14:30:00"}, {"2024년 3월 5일 14시 30분 15초", DAY " 14:30:15"},
          {"5/3/2024 2:30 μ.μ.", DAY " 14:30:00"}, {"5/3/2024 12:30 SA", DAY " 00:30:00"},
          {"5.3.2024 12:30 Sa", "invalid"}, {"2024-03-05 12:30 a", "invalid"}, {"2024/3/5 下午", "invalid"},
          {"2024/3/5 下午2:30 AM", "invalid"});
    CHECK_PARSE_CASES(sl_make_type(SL_TIMESTAMPTZ), OPTIONS(.order = SL_ORDER_DMY),
          {"05.03.2024 15:30 Uhr MEZ", DAY " 14:30:00+00"}, {"05.03.2024 16:30:00 MESZ", DAY " 14:30:00+00"},
          {"05.03.2024 17:30 МСК", DAY " 14:30:00+00"}, {"5 Mar 2024 21.30 WIB", DAY " 14:30:00+00"},
          {"2024-03-05 15:30 CET", DAY " 14:30:00+00"}, {"2024-03-05 09:30 PET", "invalid"});
}

static void test_invalid_and_partial_dates_are_rejected(void **state) {
    CHECK_PARSE_CASES(sl_make_type(SL_DATE), OPTIONS(0),
          {"2023-02-29", "invalid"}, {"1900-02-29", "invalid"}, {"31/04/2024", "invalid", ""}, {"2024-13-01", "invalid"},
          {"0000-00-01", "invalid"}, {"2024-03", "invalid"}, {"March 2024", "invalid"}, {"Mar-24", "invalid"},
          {"5/3", "invalid"}, {"45210", "invalid"}, {"05032024", "invalid"}, {"240305", "invalid"}, {"1709294400", "invalid"},
          {"5/3/202", "invalid"}, {"5/3/20245", "invalid"}, {"2024-03/05", "invalid"}, {"5 Marble 2024", "invalid"},
          {"2024-03-05 25:00", "invalid"}, {"2024-03-05 - 2024-03-09", "invalid"}, {"10:30", "invalid"}, {"today", "invalid"});
}

static void test_ambiguous_date_uses_configured_order_and_is_counted(void **state) {
    CHECK_PARSE_CASES(sl_make_type(SL_DATE), OPTIONS(.order = SL_ORDER_DMY),
          {"05/03/2024", DAY, "?"}, {"5-3-24", DAY, "?"}, {"03/25/2024", "2024-03-25", "mdy"}, {"25/03/24", "2024-03-25", "?"});
    CHECK_PARSE_CASES(sl_make_type(SL_DATE), OPTIONS(.order = SL_ORDER_MDY),
          {"03/05/2024", DAY, "?"}, {"3/5/24", DAY, "?"}, {"25/03/24", "invalid", "?dmy"});
    CHECK_PARSE_CASES(sl_make_type(SL_DATE), OPTIONS(.order = SL_ORDER_YMD),
          {"24/03/05", DAY}, {"05/03/2024", "invalid", "?dmy"}, {"24-Mar-05", "invalid"});
}

static void test_invalid_day_is_not_parsed_as_year(void **state) {
    CHECK_PARSE_CASES(sl_make_type(SL_DATE), OPTIONS(.order = SL_ORDER_DMY),
          {"31/02/24", "invalid", ""}, {"29/02/23", "invalid", ""}, {"32/01/24", "invalid"}, {"00/01/24", "invalid"});
    CHECK_PARSE_CASES(sl_make_type(SL_DATE), OPTIONS(.order = SL_ORDER_YMD), {"24/03/32", "invalid", ""});
    CHECK_PARSE_CASES(sl_make_type(SL_DATE), OPTIONS(0), {"31/02/24", "2031-02-24", "?"});
}

static void test_times_of_day_parse(void **state) {
    CHECK_PARSE_CASES(sl_make_type(SL_TIMESTAMP), OPTIONS(.order = SL_ORDER_DMY),
          {"2024-03-05", DAY " 00:00:00"}, {"2024-03-05T14:30", DAY " 14:30:00"}, {"20240305143015", DAY " 14:30:15"},
          {"2024-03-05 12:15 AM", DAY " 00:15:00"}, {"2024-03-05 12:15 pm", DAY " 12:15:00"},
          {"Mar  5 2024  2:30PM", DAY " 14:30:00"}, {"March 5, 2024 at 2:30\u202fPM", DAY " 14:30:00"},
          {"5/3/2024 2:30:15 p. m.", DAY " 14:30:15"}, {"5/3/2024, 2 pm", DAY " 14:00:00"},
          {"05/03/2024 às 14h30", DAY " 14:30:00"}, {"05/03/2024 - 14:30", DAY " 14:30:00"},
          {"5 de março de 2024 14:30 hs.", DAY " 14:30:00"}, {"05-MAR-24 02.30.15.250000 PM", DAY " 14:30:15.25"},
          {"14:30 05/03/2024", DAY " 14:30:00"}, {"2024-03-05 14:30:15,5", DAY " 14:30:15.5"},
          {"2024-03-05 14:30:15.1234567", DAY " 14:30:15.123457"}, {"2024-03-04 24:00:00", DAY " 00:00:00"},
          {"2024-03-05 14:30:00+05:30", DAY " 14:30:00"}, {"2024-03-05 13:00 PM", "invalid"}, {"2024-03-05 14:60", "invalid"},
          {"2024-03-05 14", "invalid"}, {"2024-03-05 14.5", "invalid"}, {"2024-03-05 10:00 - 11:00", "invalid"},
          {"9999-12-31 23:59:59.9999999", "out of range"});
    CHECK_PARSE_CASES(sl_make_type(SL_TIME), OPTIONS(0),
          {"9:05", "09:05:00"}, {"24:00", "24:00:00"}, {"1899-12-30 09:05", "09:05:00"}, {"0905", "invalid"}, {DAY, "invalid"});
    CHECK_PARSE_CASES(sl_make_type(SL_TIMETZ), OPTIONS(0), {"9:05-0330", "09:05:00-03:30"}, {"9:05", "invalid"});
}

static void test_utc_offsets_and_time_zones_parse(void **state) {
    CHECK_PARSE_CASES(sl_make_type(SL_TIMESTAMPTZ), OPTIONS(0),
          {"2024-03-05T14:30:00Z", DAY " 14:30:00+00", ""}, {"2024-03-05 11:30:00 -0300", DAY " 14:30:00+00", ""},
          {"2024-03-05 14:30:00 UTC", DAY " 14:30:00+00"}, {"Mar 5, 2024 6:30:00 AM PST", DAY " 14:30:00+00"},
          {"Tue, 05 Mar 2024 20:00:00 +0530", DAY " 14:30:00+00"}, {"Tue Mar 05 11:30:00 BRT 2024", DAY " 14:30:00+00"},
          {"Tue Mar 05 2024 11:30:00 GMT-0300 (Brasilia Standard Time)", DAY " 14:30:00+00"},
          {"2024-03-05T15:30+01:00[Europe/Paris]", DAY " 14:30:00+00"},
          {"2024-03-05 14:30:00", DAY " 14:30:00+00", "zoneless"}, {DAY, DAY " 00:00:00+00", "zoneless"},
          {"2024-03-05 14:30 CST", "invalid"}, {"2024-03-05 14:30 XYZ", "invalid"}, {"2024-03-05 14:30+16", "invalid"});
    sl_error err = {};
    sl_time_zone *chicago = sl_zone_open("america/chicago", &err);
    CHECK_PARSE_CASES(sl_make_type(SL_TIMESTAMPTZ), OPTIONS(.zone = chicago),
          {"2024-03-10 02:20:00", "2024-03-10 08:20:00+00", ""}, {"2024-11-03 01:20:00", "2024-11-03 07:20:00+00"},
          {"2024-11-03 01:20 CDT", "2024-11-03 06:20:00+00"}, {"2024-03-05 08:30 CST", DAY " 14:30:00+00"},
          {"8024-07-01 00:00", "8024-07-01 05:00:00+00"});
    sl_zone_free(chicago);
    static const char *const unknown_zones[] = {"", "America", "Mars/Olympus", "../zoneinfo/Japan", "zone.tab", "localtime"};
    for (size_t i = 0; i < SL_COUNT(unknown_zones); i++) assert_null(sl_zone_open(unknown_zones[i], &err));
}

static void test_workbook_serial_dates_parse(void **state) {
    CHECK_PARSE_CASES(sl_make_type(SL_TIMESTAMP), OPTIONS(.date_system = SL_DATE_SYSTEM_1900),
          {"45356", DAY " 00:00:00"}, {"45356.604166666664", DAY " 14:30:00"}, {"20240305", DAY " 00:00:00"},
          {"59", "1900-02-28 00:00:00"}, {"60", "invalid"}, {"61", "1900-03-01 00:00:00"}, {"0", "invalid"},
          {"-1", "invalid"}, {"240305", "invalid"}, {"1032024", "invalid"});
    CHECK_PARSE_CASES(sl_make_type(SL_DATE), OPTIONS(.date_system = SL_DATE_SYSTEM_1904), {"43894", DAY});
    CHECK_PARSE_CASES(sl_make_type(SL_TIME), OPTIONS(.date_system = SL_DATE_SYSTEM_1900), {"0.75", "18:00:00"});
}

static void test_intervals_parse(void **state) {
    CHECK_PARSE_CASES(sl_make_type(SL_INTERVAL), OPTIONS(0),
          {"1 year 2 mons 3 days 04:05:06.5", "1 year 2 mons 3 days 04:05:06.5"}, {"1h30m", "01:30:00"}, {"36:15", "36:15:00"},
          {"P1Y2M3DT4H5M", "1 year 2 mons 3 days 04:05:00"}, {"2 hours ago", "-02:00:00"}, {"1.5 days", "1 day 12:00:00"},
          {"-1 day, 23:00:00", "-1 days +23:00:00"}, {"3 4:05:06", "3 days 04:05:06"}, {"90", "invalid"},
          {"1,5 hours", "invalid"}, {"1.00:03:04", "invalid"}, {"1 day 2 days", "invalid"}, {"P", "invalid"},
          {"3000000000 days", "out of range"});
}
// clang-format on

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_unambiguous_dates_parse),
        cmocka_unit_test(test_localized_dates_parse),
        cmocka_unit_test(test_invalid_and_partial_dates_are_rejected),
        cmocka_unit_test(test_ambiguous_date_uses_configured_order_and_is_counted),
        cmocka_unit_test(test_invalid_day_is_not_parsed_as_year),
        cmocka_unit_test(test_times_of_day_parse),
        cmocka_unit_test(test_utc_offsets_and_time_zones_parse),
        cmocka_unit_test(test_workbook_serial_dates_parse),
        cmocka_unit_test(test_intervals_parse),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
