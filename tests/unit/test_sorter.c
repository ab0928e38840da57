#include "test.h"

#include <stdio.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "sort/sorter.h"

enum { MAX_THREADS = 3 };

typedef struct {
    const sl_record **records[MAX_THREADS];
    size_t counts[MAX_THREADS];
    sl_buffer *keys; /* indexed by the key index in the payload */
    uint8_t *visit_counts;
    sl_text previous_key;
    size_t record_count, error_count;
} collector;

static bool store_slice(void *context, size_t worker_index, const sl_record **records, size_t count, sl_error *) {
    collector *c = context;
    c->records[worker_index] = records;
    c->counts[worker_index] = count;
    return true;
}

static bool check_slice(void *context, size_t worker_index, sl_error *) {
    collector *c = context;
    for (size_t i = 0; i < c->counts[worker_index]; i++, c->record_count++) {
        uint32_t key_index = 0;
        memcpy(&key_index, sl_record_get_payload(c->records[worker_index][i]).data, sizeof key_index);
        const sl_text key = sl_buffer_to_text(&c->keys[key_index]);
        const int order = sl_text_compare(c->previous_key, key);
        const bool split_between_slices = i == 0 && order == 0;
        c->error_count += order > 0 || split_between_slices || c->visit_counts[key_index]++ ||
                          !sl_text_equal(key, sl_record_get_key(c->records[worker_index][i]));
        c->previous_key = key;
    }
    return true;
}

static const struct {
    const char *name;
    uint32_t count, distinct_count, prefix_length, payload_size;
    size_t thread_count, budget;
} cases[] = {
    {"nothing", 0, 1, 0, 4, 2, 1 << 30},
    {"one", 1, 1, 0, 4, 1, 1 << 30},
    {"in memory", 40000, 1000000, 0, 60, 3, 1 << 30},
    {"few keys", 40000, 5, 0, 60, 2, 1 << 30},
    {"a long shared start", 20000, 9000, 70, 60, 2, 1 << 30},
    {"spilled", 40000, 30000, 3, 60, 3, 1 << 20},
    {"spilled, few keys", 40000, 7, 20, 60, 2, 1 << 19},
    {"records past the budget", 40, 30, 0, 300000, 1, 1 << 16},
};

static void test_all_records_are_returned_in_order(void **) {
    uint64_t seed = 7;
    for (size_t n = 0; n < SL_COUNT(cases); n++) {
        const uint32_t count = cases[n].count;
        sl_error err = {};
        sl_sorter *sorter = sl_sorter_new(cases[n].thread_count, cases[n].budget, P_tmpdir);
        sl_buffer *keys = sl_alloc(count, sizeof *keys);
        for (uint32_t i = 0; i < count; i++) {
            sl_buffer_printf(&keys[i], "%*s%u.", (int)(i % 1000 ? cases[n].prefix_length : cases[n].prefix_length / 2),
                             "", (unsigned)next_random(&seed, cases[n].distinct_count));
            char *payload =
                sl_sorter_add(sorter, next_random(&seed, cases[n].thread_count), sl_buffer_to_text(&keys[i]),
                              sizeof i + next_random(&seed, cases[n].payload_size), &err);
            assert_non_null(payload);
            memcpy(payload, &i, sizeof i);
        }
        for (int pass = 0; pass < 2; pass++) {
            collector c = {.keys = keys, .visit_counts = sl_alloc(count, 1)};
            assert_true(sl_sorter_drain(sorter, &(sl_slice_consumer){&c, store_slice, check_slice, false}, &err));
            if (c.error_count || c.record_count != count)
                fail_msg("%s: %zu faults, %zu records", cases[n].name, c.error_count, c.record_count);
            free(c.visit_counts);
        }
        for (uint32_t i = 0; i < count; i++) sl_buffer_free(&keys[i]);
        free(keys);
        sl_sorter_free(sorter);
    }
}

static void test_spill_failure_is_reported(void **) {
    sl_error err = {};
    sl_sorter *sorter = sl_sorter_new(1, 1 << 12, "/no/such/folder");
    size_t added_count = 0;
    while (added_count < 1000 && sl_sorter_add(sorter, 0, SL_TEXT("key"), 100, &err)) added_count++;
    assert_in_range(added_count, 1, 999);
    assert_int_equal(err.status, SL_BAD_ENVIRONMENT);
    sl_sorter_free(sorter);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_all_records_are_returned_in_order),
                                       cmocka_unit_test(test_spill_failure_is_reported)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
