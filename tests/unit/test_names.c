#include "test.h"

#include "base/memory.h"
#include "project/names.h"

static void test_names_are_folded(void **) {
    static const char *const cases[][2] = {
        {"Order ID", "orderid"},   {"order_id", "orderid"},
        {"Preço (R$)", "precor"},  {"Prec\u0327o", "preco"},
        {"Nº Pedido", "nopedido"}, {"Straße", "strasse"},
        {"Łódź", "lodz"},          {"ＩＤ", "id"},
        {"ЦЕНА", "цена"},          {" # ", "#"},
        {"\uFEFFid\u00A0", "id"},  {"a\xE9", "a\xE9"},
    };
    sl_arena arena = {};
    for (size_t i = 0; i < SL_COUNT(cases); i++)
        assert_string_equal(sl_name_fold(sl_text_from_cstr(cases[i][0]), &arena), cases[i][1]);
    assert_false(sl_name_equal("カス", "ガス"));
    assert_false(sl_name_equal("#", "%"));
    sl_arena_free(&arena);
}

static const char *headers[] = {"Order ID", "order_id", "Unit Price", "Amount", "x", "x"};
static const sl_names names = {headers, SL_COUNT(headers)};

static void test_exact_match_takes_precedence(void **) {
    assert_int_equal(sl_name_find(names, "order_id"), 1);
    assert_int_equal(sl_name_find(names, "unit_price"), 2);
    assert_int_equal(sl_name_find(names, "OrderID"), SL_NAME_AMBIGUOUS);
    assert_int_equal(sl_name_find(names, "x"), SL_NAME_AMBIGUOUS);
    assert_int_equal(sl_name_find(names, "order"), SL_NAME_NOT_FOUND);
}

static void test_nearest_name_is_suggested(void **) {
    assert_string_equal(sl_name_find_nearest(names, "amout"), "Amount");
    assert_string_equal(sl_name_find_nearest(names, "price"), "Unit Price");
    assert_null(sl_name_find_nearest((sl_names){}, "price"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_names_are_folded),
        cmocka_unit_test(test_exact_match_takes_precedence),
        cmocka_unit_test(test_nearest_name_is_suggested),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
