#include "test.h"

#include <sched.h>
#include <stdlib.h>

#include "base/parallel.h"

enum { CHUNK_COUNT = 2000, MAX_THREADS = 4 };

typedef struct {
    size_t read_count, emit_count, error_index;
    size_t chunk_indexes[MAX_THREADS];
    bool in_order;
} test_state;

static bool read_chunk(void *context, size_t worker_index, bool *has_chunk, sl_error *) {
    test_state *state = context;
    *has_chunk = state->read_count < CHUNK_COUNT;
    state->chunk_indexes[worker_index] = state->read_count++;
    return true;
}

static bool process_chunk(void *context, size_t worker_index, sl_error *err) {
    const test_state *state = context;
    if (state->chunk_indexes[worker_index] % 3 == 0) sched_yield(); /* let later chunks finish first */
    return state->chunk_indexes[worker_index] < state->error_index ||
           sl_fail(err, SL_BAD_DATA, "%zu", state->chunk_indexes[worker_index]);
}

static bool emit_chunk(void *context, size_t worker_index, sl_error *) {
    test_state *state = context;
    state->in_order &= state->chunk_indexes[worker_index] == state->emit_count++;
    return true;
}

static void test_chunks_are_emitted_in_order_and_first_error_is_reported(void **) {
    static const size_t error_indexes[] = {0, 3, 999, CHUNK_COUNT};
    for (size_t thread_count = 1; thread_count <= MAX_THREADS; thread_count++)
        for (size_t i = 0; i < sizeof error_indexes / sizeof *error_indexes; i++) {
            test_state state = {.error_index = error_indexes[i], .in_order = true};
            sl_error err = {};
            const bool ok =
                sl_pipeline_run(&(sl_pipeline){&state, read_chunk, process_chunk, emit_chunk}, thread_count, &err);
            assert_int_equal(ok, error_indexes[i] == CHUNK_COUNT);
            assert_true(state.in_order);
            assert_int_equal(state.emit_count, error_indexes[i]);
            if (!ok) assert_int_equal(strtoul(err.message, nullptr, 10), error_indexes[i]);
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_chunks_are_emitted_in_order_and_first_error_is_reported)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
