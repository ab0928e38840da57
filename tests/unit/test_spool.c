#include "temp_directory.h"

#include "base/memory.h"
#include "base/spool.h"

/* Adds LF-terminated records of random lengths to both `spool` and `expected`. */
static void add_records(sl_spool *spool, sl_buffer *expected, size_t min_size) {
    sl_error err = {};
    for (uint64_t seed = 1; expected->len < min_size;) {
        const size_t start = expected->len;
        sl_buffer_printf(expected, "%*zu\n", (int)next_random(&seed, 5000), start);
        assert_true(sl_spool_add(spool, sl_make_text(expected->data + start, expected->len - start), &err));
    }
}

static void assert_spool_equal(const sl_spool *spool, const sl_buffer *expected) {
    sl_buffer block = {};
    sl_error err = {};
    size_t offset = 0;
    for (size_t block_index = 0; sl_spool_read(spool, &block_index, 1, &block, &err) && block.len;
         offset += block.len) {
        assert_true(block.len <= expected->len - offset && block.len < 2 * SL_SPOOL_BLOCK_SIZE);
        assert_memory_equal(block.data, sl_buffer_to_text(expected).data + offset, block.len);
        assert_int_equal(block.data[block.len - 1], '\n');
    }
    assert_int_equal(offset, expected->len);
    assert_int_equal(sl_spool_get_size(spool), expected->len);
    sl_buffer_free(&block);
}

static void test_records_round_trip_in_memory_and_spilled(void **) {
    static const size_t sizes[] = {0, 1, SL_SPOOL_BLOCK_SIZE, SL_MIB / 2, 3 * SL_MIB};
    sl_set_spool_directory(".");
    for (size_t i = 0; i < SL_COUNT(sizes); i++) {
        sl_spool spool = {}, copy = {};
        sl_buffer expected = {};
        add_records(&spool, &expected, sizes[i]);
        assert_int_equal(spool.spilled_size > 0, sizes[i] > SL_MIB);
        assert_spool_equal(&spool, &expected);
        assert_true(sl_spool_append(&copy, &spool, &(sl_error){}));
        sl_spool_free(&spool);
        assert_spool_equal(&spool, &(sl_buffer){});
        assert_spool_equal(&copy, &expected);
        sl_spool_free(&copy);
        sl_buffer_free(&expected);
    }
}

static void test_truncated_file_is_an_error(void **) {
    sl_spool spool = {};
    sl_buffer bytes = {};
    sl_error err = {};
    sl_set_spool_directory(".");
    add_records(&spool, &bytes, 2 * SL_MIB);
    assert_int_equal(ftruncate(spool.fd, 10), 0);
    assert_false(sl_spool_read(&spool, &(size_t){0}, 1, &bytes, &err));
    assert_string_equal(err.message, "a temporary file is truncated");
    sl_spool_free(&spool);
    sl_buffer_free(&bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {temp_directory_test(test_records_round_trip_in_memory_and_spilled),
                                       temp_directory_test(test_truncated_file_is_an_error)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
