#include "test.h"

#include "base/encoding.h"
#include "base/memory.h"
#include "base/utf8.h"

static void test_each_sequence_is_checked_at_each_offset(void **) {
    static const struct {
        const char *bytes;
        int32_t code_point; /* 0 if invalid */
    } cases[] = {{"a", 'a'},  {"é", 0xE9},     {"€", 0x20AC},       {"\U0001F600", 0x1F600}, {"\x80", 0},
                 {"\xC3", 0}, {"\xC0\xAF", 0}, {"\xED\xA0\x80", 0}, {"\xF4\x90\x80\x80", 0}};
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        const size_t len = strlen(cases[i].bytes);
        const bool is_valid = cases[i].code_point != 0;
        char data[32];
        for (size_t size = len; size <= sizeof data; size++)
            for (size_t offset = 0; offset + len <= size; offset++) {
                memset(data, 'x', sizeof data);
                memcpy(data + offset, cases[i].bytes, len);
                const sl_text text = sl_make_text(data, size);
                int32_t code_point = 0;
                assert_int_equal(sl_is_valid_utf8(text), is_valid);
                assert_int_equal(sl_text_is_ascii(text), i == 0);
                assert_int_equal(sl_utf8_decode(data + offset, size - offset, &code_point), is_valid ? len : 0);
                if (!is_valid) continue;
                assert_int_equal(code_point, cases[i].code_point);
                assert_int_equal(sl_utf8_count_characters(text), size - len + 1);
            }
    }
}

static void test_converter_stops_at_invalid_or_truncated_input(void **) {
    const struct {
        const char *encoding;
        sl_text input;
        const char *expected;
        sl_conversion_result result;
        uint32_t remaining_size;
    } cases[] = {{SL_WINDOWS_1252, SL_TEXT("\x80\xE9"), "€é", SL_CONVERSION_COMPLETE, 0},
                 {"latin1", SL_TEXT("x\x81y"), "x\xC2\x81y", SL_CONVERSION_COMPLETE, 0},
                 {"shift_jis", SL_TEXT("\x87\x40~"), "①~", SL_CONVERSION_COMPLETE, 0},
                 {"gb2312", SL_TEXT("\x80\x81\x40"), "€丂", SL_CONVERSION_COMPLETE, 0},
                 {"ks_c_5601-1987", SL_TEXT("\x81\x41"), "갂", SL_CONVERSION_COMPLETE, 0},
                 {"windows-1250", SL_TEXT("x\x81y"), "x", SL_CONVERSION_INVALID, 2},
                 {"UTF-16LE", SL_TEXT("x\0y"), "x", SL_CONVERSION_TRUNCATED, 1}};
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        sl_converter converter = sl_converter_open(cases[i].encoding);
        sl_text input = cases[i].input;
        sl_buffer output = {};
        assert_int_equal(sl_converter_convert(converter, &input, &output), cases[i].result);
        assert_string_equal(sl_buffer_to_string(&output), cases[i].expected);
        assert_int_equal(input.len, cases[i].remaining_size);
        sl_buffer_free(&output);
        sl_converter_close(converter);
    }
    assert_null(sl_converter_open("no-such-encoding"));
}

static void test_converter_grows_the_output(void **) {
    char euro_signs[1000];
    memset(euro_signs, 0x80, sizeof euro_signs);
    sl_converter converter = sl_converter_open(SL_WINDOWS_1252);
    sl_text input = sl_make_text(euro_signs, sizeof euro_signs);
    sl_buffer output = {};
    assert_int_equal(sl_converter_convert(converter, &input, &output), SL_CONVERSION_COMPLETE);
    assert_int_equal(output.len, sizeof euro_signs * strlen("€"));
    sl_buffer_free(&output);
    sl_converter_close(converter);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_sequence_is_checked_at_each_offset),
        cmocka_unit_test(test_converter_stops_at_invalid_or_truncated_input),
        cmocka_unit_test(test_converter_grows_the_output),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
