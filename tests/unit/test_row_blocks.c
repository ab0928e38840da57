/* Rows that are not data: totals, trailers, description rows, second tables and skip_rows. */
#include "test.h"

#include "base/memory.h"
#include "read_export.h"

/* Also checks that the fast path, the thread count and the chunk size do not affect the result. */
static export_result read_text(const char *text, const char *skip_rows, size_t chunk_size) {
    const sl_source source = {.file = "shop.ini", .skip_rows = skip_rows};
    export_result result = read_export(sl_text_from_cstr(text), (sl_read_options){&source, .disable_fast_path = true});
    export_result chunked =
        read_export(sl_text_from_cstr(text), (sl_read_options){&source, 1 + chunk_size % 3, chunk_size});
    if (!are_results_equal(&result, &chunked)) fail_msg("differs with chunks of %zu bytes:\n%.600s", chunk_size, text);
    free_result(&chunked);
    return result;
}

#define SHOPS "region,shop,amount\nNorth,S1,104.20\nNorth,S2,51.35\n"
#define BANK "day,memo,amount\n2024-05-02,Rent,-500.00\n2024-05-03,Payout,830.10\n"

static void test_each_kind_of_row(void **state) {
    static const struct {
        const char *text, *expected_notes;
        uint64_t expected_row_count;
        const char *skip_rows;
    } cases[] = {
        {SHOPS "North Total,,155.55\nSouth,S3,7.00\nSouth Total,,7.00\nGrand Total,,162.55\n",
         "totals@4 totals@6 totals@7", 3},
        {SHOPS "North,Subtotal,155.55\n", "totals@4", 2},
        {SHOPS "\nErgebnis,,155.55\n,,\n", "totals@5", 2},
        {SHOPS "Total,,=SUM(C2:C3)\n", "totals@4", 2},
        {SHOPS "Total,S3,75.00\n", "", 3},
        {"name,owed\nAlder,100.00\nBirch,250.00\nTotal,75.00\n", "totals@4", 3},
        {"name,city,owed\nAlder,York,10\nBirch,Hull,20\nCedar,,30\n", "", 3},
        {BANK "\n2024-05-31,Closing balance,2327.10\n", "skipped@5", 2},
        {BANK "\n2024-05-31,Balance transfer,330.10\n", "", 3},
        {BANK "\n,Fee,3.00\n", "", 3},
        {BANK "Balance at end of period,,2327.10\n", "skipped@4", 2},
        {BANK "2024-05-04,Fee,1.00\nFor reference only,,\n", "skipped@5", 3},
        {BANK "2024-05-04,Fee,1.00\n,Pending transfer,\n", "", 4},
        {"day,n,a,b,c\n2024-05-02,1,x,y,z\n2024-05-03,2,x,y,z\n2024-05-04,4,x,y,z\nNote,Keep this private,,,\n",
         "skipped@5", 3},
        {BANK "\n2,record(s) downloaded\n\nSeller ID : shop\n", "skipped@5 skipped@7", 2},
        {BANK "\nCards\nday,card,memo,amount\n2024-05-04,44,Fee,1.00\nday,memo,amount\n2024-05-05,Tax,2.00\n",
         "skipped@5 skipped@6", 3},
        {"sku,name\nA1,Mug\nA2,Jug\n\nsupplier,city\nS1,York\n", "!ambiguous@5", 4},
        {"sku,weight,price\n,kg,EUR\nA1,2,3.50\nA2,4,1.50\n", "skipped@2", 2},
        {"name,price\nBlue mug,to be agreed\nJug,3.50\nCup,1.50\n", "", 3},
        {SHOPS "\"Page 1\",of 2\nSouth,S3,1.00\nEnd\n", "", 3, "^(Page \\d+,|End$)"},
    };
    size_t failure_count = 0;
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        export_result actual = read_text(cases[i].text, cases[i].skip_rows, i * 5);
        if (strcmp(sl_buffer_to_string(&actual.notes), cases[i].expected_notes) != 0 || actual.malformed.len ||
            (!sl_find_hold_note(&actual.entry) && actual.entry.rows_file.row_count != cases[i].expected_row_count)) {
            print_error("%snotes \"%s\", rows:\n%s\n", cases[i].text, actual.notes.data,
                        sl_buffer_to_string(&actual.rows));
            failure_count++;
        }
        free_result(&actual);
    }
    assert_int_equal(failure_count, 0);
}

/* The amounts come from a few round values, so that many equal the sum of the rows above. */
static void test_ordinary_rows_are_never_skipped(void **state) {
    static const char *const names[] = {"Alder",         "Birch",  "Total Shine Wax", "Balance transfer",
                                        "Record player", "Average"};
    static const int amounts[] = {10, 20, 30, 5, 5, 0, -10, 60};
    for (uint64_t iteration = 0; iteration < 1500; iteration++) {
        uint64_t seed = iteration;
        const size_t row_count = 6 + next_random(&seed, 30), blank_percent = next_random(&seed, 4) * 10;
        const bool has_id = next_random(&seed, 2), has_balance = next_random(&seed, 2),
                   has_gaps = next_random(&seed, 2);
        sl_buffer text = {};
        sl_buffer_printf(&text, "%sname,city,amount%s\n", has_id ? "id," : "", has_balance ? ",running" : "");
        int balance = 0;
        for (size_t row = 0; row < row_count; row++) {
            const int amount = amounts[next_random(&seed, SL_COUNT(amounts))];
            if (has_gaps && row > 1 && !next_random(&seed, 5)) sl_buffer_add_string(&text, "\n");
            if (has_id) sl_buffer_printf(&text, "%zu,", row + 1);
            const char *name =
                next_random(&seed, 100) < blank_percent ? "" : names[next_random(&seed, SL_COUNT(names))];
            sl_buffer_printf(&text, "%s,%s,%d.00", name, next_random(&seed, 100) < blank_percent ? "" : "York", amount);
            if (has_balance) sl_buffer_printf(&text, ",%d.00", balance += amount);
            sl_buffer_add_string(&text, "\n");
        }
        export_result actual = read_text(sl_buffer_to_string(&text), nullptr, next_random(&seed, 200));
        if (actual.entry.rows_file.row_count != row_count || sl_find_hold_note(&actual.entry))
            fail_msg("seed %d: %s\n%s", (int)iteration, sl_buffer_to_string(&actual.notes), text.data);
        free_result(&actual);
        sl_buffer_free(&text);
    }
}

static void test_nested_subtotals_are_found(void **state) {
    for (uint64_t iteration = 0; iteration < 300; iteration++) {
        uint64_t seed = iteration;
        const bool is_labelled = iteration % 2;
        sl_buffer text = {}, expected = {};
        sl_buffer_add_string(&text, "region,city,shop,amount\n");
        sl_buffer_add_string(&expected, "region|city|shop|amount\n");
        size_t line = 1, totals_count = 1, table_sum = 0;
        for (size_t region = 2 + next_random(&seed, 8); region--; line++, totals_count++) {
            size_t region_sum = 0;
            for (size_t city = 1 + next_random(&seed, 4); city--; line++, totals_count++) {
                size_t city_sum = 0;
                for (size_t shop = 1 + next_random(&seed, 4); shop--;) {
                    const size_t cents = 1 + next_random(&seed, 50000), start = text.len;
                    sl_buffer_printf(&text, "R%zu,C%zu,S%zu,%zu.%02zu\n", region, city, shop, cents / 100, cents % 100);
                    sl_buffer_printf(&expected, "%zu,%s", ++line, sl_buffer_to_string(&text) + start);
                    city_sum += cents;
                }
                sl_buffer_printf(&text, ",%s,,%zu.%02zu\n", is_labelled ? "City Total" : "", city_sum / 100,
                                 city_sum % 100);
                region_sum += city_sum;
            }
            sl_buffer_printf(&text, "%s,,,%zu.%02zu\n", is_labelled ? "Subtotal" : "", region_sum / 100,
                             region_sum % 100);
            table_sum += region_sum;
        }
        sl_buffer_printf(&text, "%s,,,%zu.%02zu\n", is_labelled ? "Grand total" : "", table_sum / 100, table_sum % 100);
        export_result actual = read_text(sl_buffer_to_string(&text), nullptr, next_random(&seed, 400));
        if (strcmp(sl_buffer_to_string(&actual.rows), sl_buffer_to_string(&expected)) != 0)
            fail_msg("seed %d: %s\n%s", (int)iteration, sl_buffer_to_string(&actual.notes), text.data);
        assert_int_equal(actual.entry.skipped_row_count, totals_count);
        assert_int_equal(actual.entry.note_count, SL_MIN(totals_count, 21U));
        if (totals_count > 20)
            assert_int_equal(strtoul(actual.entry.notes[20].message, nullptr, 10), totals_count - 20);
        free_result(&actual);
        sl_buffer_free(&text);
        sl_buffer_free(&expected);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_each_kind_of_row),
                                       cmocka_unit_test(test_ordinary_rows_are_never_skipped),
                                       cmocka_unit_test(test_nested_subtotals_are_found)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
