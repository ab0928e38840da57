#include "test.h"

#include "base/arena.h"
#include "hash/hash_map.h"
#include "types/value.h"

enum { KEY_COUNT = 50000 };

static void test_map_matches_reference_array(void **) {
    static uint32_t ids[KEY_COUNT]; /* 1-based; 0 if the key was not added */
    static sl_text keys[KEY_COUNT];
    sl_arena arena = {};
    sl_map map = {};
    uint64_t seed = 1;
    for (size_t i = 0; i < KEY_COUNT; i++)
        keys[i] = sl_text_from_cstr(sl_arena_printf(&arena, "%*zu", (int)(i % 40), i));
    for (uint32_t added_count = 0, i = 0; i < KEY_COUNT; i++) {
        const size_t key_index = next_random(&seed, KEY_COUNT);
        if (!ids[key_index]) ids[key_index] = ++added_count;
        assert_int_equal(sl_map_intern(&map, keys[key_index]), ids[key_index] - 1);
    }
    sl_map copy = {};
    sl_map_add_all(&copy, sl_buffer_to_text(&map.records));
    for (size_t start = 0; start + SL_BATCH_ROWS <= KEY_COUNT; start += SL_BATCH_ROWS) {
        const sl_record *records[SL_BATCH_ROWS];
        sl_map_find_all(&copy, keys + start, SL_BATCH_ROWS, records);
        for (size_t i = 0; i < SL_BATCH_ROWS; i++) {
            assert_ptr_equal(records[i], sl_map_find(&copy, keys[start + i]));
            assert_int_equal(records[i] ? sl_map_get_id(records[i]) + 1 : 0, ids[start + i]);
        }
    }
    sl_map_free(&map);
    sl_map_free(&copy);
    sl_arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_map_matches_reference_array)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
