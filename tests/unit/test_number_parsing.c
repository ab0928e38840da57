#include "value_fixture.h"

// clang-format off
static void test_currency_formats_parse(void **state) {
    CHECK_PARSE_CASES(sl_make_type(SL_NUMERIC), OPTIONS(0),
          {"12", "12", ""}, {"+12", "12"}, {"007.50", "7.50", "point"}, {".5", "0.5"}, {",5", "0.5"}, {"5.", "5", ""},
          {"49,9", "49.9", "comma"}, {"0,123", "0.123", "comma"}, {"1234.567", "1234.567", "point"},
          {"$2,340.75", "2340.75", "point"}, {"R$ 4.870,35", "4870.35", "comma"}, {"R$\u00a01,50", "1.50"},
          {"1,200,300", "1200300", "point"}, {"2.000.150", "2000150", "comma"}, {"12,34,567.00", "1234567.00"},
          {"1 234,5", "1234.5"}, {"1\u202f234,567", "1234.567", "comma"}, {"CHF 1'234.50", "1234.50"}, {"1’234", "1234"},
          {"16,4 €", "16.4"}, {"USD 60", "60"}, {"60usd", "60"}, {"US$ 5", "5"}, {"$5.00 USD", "5.00"}, {"12,50 zł", "12.50"},
          {"Rs. 500", "500"}, {"S/ 9.90", "9.90"}, {"₹1,00,000", "100000"}, {"kr. 12,50", "12.50"},
          {"US $12.50", "12.50"}, {"AU $1,040.00", "1040.00"}, {"12,50 $ US", "12.50"}, {"$CAD 5", "5"}, {"Rp1.500.000", "1500000"},
          {"1500円", "1500"}, {"1 500 руб.", "1500"}, {"12,50 TL", "12.50"}, {"1 500 Ft", "1500"}, {"RM12.50", "12.50"},
          {"R 1 234,50", "1234.50"}, {"R12.50", "12.50"}, {"12,50 kr.", "12.50"}, {"Rs.500", "500"}, {"5 AZN", "5"}, {"₿2", "2"},
          {"(18.20)", "-18.20"}, {"($18.20)", "-18.20"}, {"$ (18.20)", "-18.20"}, {"(18,20) €", "-18.20"}, {"7.05-", "-7.05"},
          {"-£3.5", "-3.5"}, {"R$ -3,5", "-3.5"}, {"- R$ 3,5", "-3.5"}, {"−4", "-4"}, {"–4", "-4"}, {"-0.00", "0.00"},
          {"$-", "0"}, {"R$ -", "0"}, {"- €", "0"}, {"1.5E3", "1500"}, {"1,5e-3", "0.0015", "comma"},
          {"4400112233445566778899.000000000000000000001", "4400112233445566778899.000000000000000000001"},
          {"NULL", "null"}, {"n/a", "null"}, {"NaN", "null"}, {"-", "null"}, {"\\N", "null"});
}

static void test_malformed_numbers_are_rejected(void **state) {
    CHECK_PARSE_CASES(sl_make_type(SL_NUMERIC), OPTIONS(0),
          {"48.7.0,35", "invalid", ""}, {"1,23,4", "invalid"}, {"1.234.56", "invalid"}, {"1,234.567,8", "invalid"},
          {"0,123,456", "invalid"}, {"12 34", "invalid"}, {"5'10", "invalid"}, {"12%", "invalid"}, {"$1.5k", "invalid"},
          {"K€ 12", "invalid"}, {"50¢", "invalid"}, {"2 cup", "invalid"}, {"12 kg", "invalid"}, {"12.50 CR", "invalid"},
          {"1.5k", "invalid"}, {"12 ft", "invalid"}, {"12 KGS", "invalid"}, {"12 km", "invalid"}, {"R12", "invalid"}, {"5 R", "invalid"},
          {"15rb", "invalid"}, {"1万円", "invalid"}, {"830.10 DR", "invalid"}, {"5 USDX", "invalid"}, {"€5 $", "invalid"},
          {"10-20", "invalid"}, {"1/2", "invalid"}, {"--5", "invalid"}, {"-5-", "invalid"}, {"(-5)", "invalid"},
          {"(5", "invalid"}, {"5)", "invalid"}, {"12.-", "invalid"}, {"$", "invalid"}, {"$(", "invalid"}, {".", "invalid"},
          {"123.456.789-09", "invalid"}, {"192.168.0.1", "invalid"}, {"0x1F", "invalid"}, {"1e", "invalid"},
          {"Infinity", "invalid"}, {"#DIV/0!", "invalid"}, {"1e1001", "out of range"}, {"1e-99999999", "out of range"});
}

static void test_ambiguous_number_uses_configured_separator_and_is_counted(void **state) {
    CHECK_PARSE_CASES(sl_make_type(SL_NUMERIC), OPTIONS(.separator = SL_SEPARATOR_POINT),
          {"1.234", "1.234", "?"}, {"1,234", "1234", "?"}, {"$-12,500", "-12500", "?"}, {"49,9", "49.9", "comma"});
    CHECK_PARSE_CASES(sl_make_type(SL_NUMERIC), OPTIONS(.separator = SL_SEPARATOR_COMMA),
          {"1.234", "1234", "?"}, {"(1,234)", "-1.234", "?"}, {"49.90", "49.90", "point"});
    CHECK_PARSE_CASES(sl_make_type(SL_NUMERIC), OPTIONS(.separator = SL_SEPARATOR_COMMA, .date_system = SL_DATE_SYSTEM_1900), {"1.234", "1.234", ""});
    CHECK_PARSE_CASES(sl_make_type(SL_INTEGER), OPTIONS(0), {"1.234", "1234", "?"});
    CHECK_PARSE_CASES(sl_make_type(SL_INTEGER), OPTIONS(.separator = SL_SEPARATOR_POINT), {"1.234", "invalid", "?"}, {"1.000", "1", "?"});
    CHECK_PARSE_CASES(sl_make_type(SL_DOUBLE), OPTIONS(.separator = SL_SEPARATOR_COMMA), {"1.234", "1234", "?"}, {"1,234", "1.234", "?"});
}

static void test_integers_reject_fractions_overflow_and_precision_loss(void **state) {
    CHECK_PARSE_CASES(sl_make_type(SL_SMALLINT), OPTIONS(0),
          {"17850.0", "17850"}, {"3,00", "3"}, {"2.5", "invalid"}, {"-32768", "-32768"}, {"32768", "out of range"});
    CHECK_PARSE_CASES(sl_make_type(SL_BIGINT), OPTIONS(0),
          {"9007199254740993", "9007199254740993"}, {"-9223372036854775808", "-9223372036854775808"},
          {"9223372036854775808", "out of range"}, {"1e+06", "1000000"}, {"7.891234567895E+12", "7891234567895"},
          {"7.89123E+12", "precision lost"}, {"7,89123E+12", "precision lost"}, {"8E+12", "precision lost"}, {"7.89123e+12", "precision lost"});
    CHECK_PARSE_CASES(sl_make_type(SL_BIGINT), OPTIONS(.date_system = SL_DATE_SYSTEM_1900),
          {"7891230000000", "7891230000000"}, {"4400112233445560", "precision lost"});
    CHECK_PARSE_CASES(SIZED_TYPE(SL_NUMERIC, 22, 0), OPTIONS(0), {"5.60123E+12", "precision lost"});
}

static void test_numerics_round_half_away_from_zero(void **state) {
    CHECK_PARSE_CASES(SIZED_TYPE(SL_NUMERIC, 5, 2), OPTIONS(.separator = SL_SEPARATOR_POINT),
          {"1.005", "1.01"}, {"-2.675", "-2.68"}, {"-0.004", "0.00"}, {"7", "7.00"}, {"999.994", "999.99"},
          {"999.995", "out of range"}, {"1.00499999999999999999999999", "1.00"});
}

static void test_floats_preserve_special_values(void **state) {
    CHECK_PARSE_CASES(sl_make_type(SL_DOUBLE), OPTIONS(0),
          {"0,1", "0.1"}, {"-0", "-0"}, {"-inf", "-Infinity"}, {"NaN", "null"}, {"1e309", "out of range"},
          {"5.444517870735016e+39", "5.444517870735016e+39"});
    CHECK_PARSE_CASES(sl_make_type(SL_REAL), OPTIONS(0), {"16777217", "1.6777216e+07"}, {"1e-46", "out of range"});
}

static void test_booleans_enums_and_strings_parse(void **state) {
    CHECK_PARSE_CASES(sl_make_type(SL_BOOLEAN), OPTIONS(0),
          {"TRUE", "t"}, {"Sim", "t"}, {"SÍ", "t"}, {"y", "t"}, {"on", "t"}, {"1", "t"}, {"VERDADEIRO", "t"},
          {"Não", "f"}, {"NÃO", "f"}, {"nao", "f"}, {"off", "f"}, {"0.0", "f"}, {"FALSO", "f"},
          {"WAHR", "t"}, {"nein", "f"}, {"Oui", "t"}, {"ЛОЖЬ", "f"}, {"Tak", "t"}, {"HAYIR", "f"}, {"是", "t"}, {"不是", "f"},
          {"ja nein", "invalid"}, {"是否", "invalid"}, {"o", "invalid"}, {"2", "invalid"}, {"x", "invalid"}, {"N/A", "null"});
    const sl_enum status = {"status", (const char *[]){"paid", "N/A"}, 2};
    CHECK_PARSE_CASES(((sl_type){.id = SL_ENUM, .size = SL_UNBOUNDED, .enumeration = &status}), OPTIONS(0),
          {"paid", "paid"}, {"Paid", "invalid"}, {"N/A", "N/A"}, {"NULL", "null"});
    CHECK_PARSE_CASES(SIZED_TYPE(SL_VARCHAR, 4, 0), OPTIONS(0), {"café", "café"}, {"cafés", "too long"}, {"NULL", "NULL"}, {"007", "007"});
    CHECK_PARSE_CASES(SIZED_TYPE(SL_CHAR, 3, 0), OPTIONS(0), {"é", "é  "}, {"abcd", "too long"});
    CHECK_PARSE_CASES(sl_make_type(SL_UUID), OPTIONS(0), {"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a1", "invalid"});
    CHECK_PARSE_CASES(sl_make_type(SL_JSON), OPTIONS(0), {"{\"b\":1,  \"a\":2}", "{\"b\":1,  \"a\":2}"}, {"{'a': 1}", "invalid"});
    CHECK_PARSE_CASES(sl_make_type(SL_JSONB), OPTIONS(0), {"{\"b\":1e2,\"a\":2,\"a\":3}", "{\"a\": 3, \"b\": 100}"}, {"[1,]", "invalid"});
}
// clang-format on

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_currency_formats_parse),
        cmocka_unit_test(test_malformed_numbers_are_rejected),
        cmocka_unit_test(test_ambiguous_number_uses_configured_separator_and_is_counted),
        cmocka_unit_test(test_integers_reject_fractions_overflow_and_precision_loss),
        cmocka_unit_test(test_numerics_round_half_away_from_zero),
        cmocka_unit_test(test_floats_preserve_special_values),
        cmocka_unit_test(test_booleans_enums_and_strings_parse),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
