#include "test.h"

#include <jansson.h>

#include "base/memory.h"
#include "stage/parse/mojibake.h"

static bool is_repaired_to(const char *text, const char *expected) {
    sl_arena arena = {};
    sl_text cell = sl_text_from_cstr(text);
    const bool repaired = sl_repair_mojibake(&cell, &arena);
    const bool ok = sl_text_equal(cell, sl_text_from_cstr(expected)) && repaired == (strcmp(text, expected) != 0);
    sl_arena_free(&arena);
    return ok;
}

static void test_unambiguous_mojibake_is_repaired(void **state) {
    static const char *const cases[][2] = {
        {"SÃ£o JoÃ£o", "São João"}, {"SÃƒO", "SÃO"},       {"AÃ‡ÃšCAR", "AÇÚCAR"},
        {"CAFÃ‰", "CAFÉ"},          {"VOVÃ“", "VOVÓ"},     {"Ã©", "é"},
        {"Ã\xC2\x81gua", "Água"},   {"NÂº 4", "Nº 4"},     {"Â£5", "£5"},
        {"20Â°C", "20°C"},          {"KÃ–LN", "KÖLN"},     {"itâ€™s", "it’s"},
        {"â‚¬ 3", "€ 3"},           {"ðŸ\xC2\x8Dµ", "🍵"}, {"Ð§Ð°Ð¹", "Чай"},
        {"pÃƒÂ£o", "pão"},
    };
    for (size_t i = 0; i < SL_COUNT(cases); i++)
        if (!is_repaired_to(cases[i][0], cases[i][1])) fail_msg("%s", cases[i][0]);
}

static void test_plausible_text_is_unchanged(void **state) {
    static const char *const cases[] = {"SÃO",
                                        "MAÇÃ",
                                        "IRMÃ®",
                                        "AMANHÃ…",
                                        "CAFÉ™",
                                        "café…”",
                                        "3×½",
                                        "Ø¾",
                                        "groß“",
                                        "Úžasný",
                                        "váš\xC2\xA0"
                                        "dům",
                                        "SÃ£o – São",
                                        "緑Ã©",
                                        ""};
    for (size_t i = 0; i < SL_COUNT(cases); i++)
        if (!is_repaired_to(cases[i], cases[i])) fail_msg("%s", cases[i]);
}

/* The test cases of ftfy, by Robyn Speer, in this order: simple mojibake, text that must not change, and other
 * corruption, whose repair is optional. */
static void test_ftfy_cases(void **state) {
    enum { FIRST_OPTIONAL_CASE = 91 };
    json_t *cases = json_load_file("../shared/samples/suites/mojibake/cases.json", 0, nullptr);
    if (!cases) {
        print_message("../shared/samples is not here\n");
        skip();
    }
    assert_true(json_array_size(cases) > FIRST_OPTIONAL_CASE);
    size_t failure_count = 0;
    for (size_t i = 0; i < json_array_size(cases); i++) {
        const char *original = json_string_value(json_object_get(json_array_get(cases, i), "original"));
        const char *fixed = json_string_value(json_object_get(json_array_get(cases, i), "fixed"));
        if (is_repaired_to(original, fixed) || (i >= FIRST_OPTIONAL_CASE && is_repaired_to(original, original)))
            continue;
        print_error("case %zu: %s\n", i, original);
        failure_count++;
    }
    json_decref(cases);
    assert_int_equal(failure_count, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_unambiguous_mojibake_is_repaired),
        cmocka_unit_test(test_plausible_text_is_unchanged),
        cmocka_unit_test(test_ftfy_cases),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
