#include "test.h"

#include <stdio.h>
#include <unistd.h>

#include "base/atomic_file.h"
#include "base/byte_scan.h"
#include "base/csv_quote.h"
#include "base/memory.h"
#include "csv/batch_reader.h"
#include "types/vector_ops.h"

enum { COLUMN_COUNT = 3, ROW_COUNT = 30000, THREAD_COUNT = 3 };

typedef struct {
    sl_buffer chunks[THREAD_COUNT], cells;
} collector;

/* Appends `cell` with a length prefix, so that different tables never serialize to the same bytes. */
static void append_cell(sl_buffer *out, sl_text cell) {
    sl_buffer_add(out, &cell.len, sizeof cell.len);
    sl_buffer_add_text(out, cell);
}

static bool collect_batch(void *context, size_t worker_index, const sl_splitter *batch, size_t row_count,
                          sl_arena *arena, sl_error *) {
    sl_vector columns[COLUMN_COUNT];
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        sl_splitter_get_column(batch, i, 0, arena, columns[i] = sl_vector_new(arena, row_count));
    for (size_t row = 0; row < row_count; row++)
        for (size_t i = 0; i < COLUMN_COUNT; i++)
            append_cell(&((collector *)context)->chunks[worker_index], columns[i].values[row].text);
    return true;
}

static bool emit_chunk(void *context, size_t worker_index, sl_error *) {
    collector *c = context;
    sl_buffer_add_text(&c->cells, sl_buffer_to_text(&c->chunks[worker_index]));
    c->chunks[worker_index].len = 0;
    return true;
}

static bool read_cells(sl_text file, sl_buffer *cells, sl_error *err) {
    char path[] = "/tmp/sluice-own-csv-XXXXXX";
    close(mkstemp(path));
    assert_true(sl_replace_file(path, file.data, file.len, err));
    collector c = {};
    const sl_csv_file source = {
        .path = path, .digest = sl_compute_digest(file.data, file.len), .column_count = COLUMN_COUNT};
    const sl_csv_consumer consumer = {
        .context = &c, .thread_count = THREAD_COUNT, .process_batch = collect_batch, .flush_chunk = emit_chunk};
    const bool ok = sl_csv_read_file(&source, &consumer, err);
    for (size_t i = 0; i < THREAD_COUNT; i++) sl_buffer_free(&c.chunks[i]);
    *cells = c.cells;
    unlink(path);
    return ok;
}

static void test_random_table_round_trips_on_every_simd_path(void **) {
    uint64_t seed = 1;
    sl_buffer file = {}, expected = {}, cell = {};
    sl_buffer_add_string(&file, "\"a\nb\",c,d\n");
    for (size_t i = 0; i < ROW_COUNT * COLUMN_COUNT; i++) {
        cell.len = 0;
        const size_t len = i == ROW_COUNT ? 700000 : next_random(&seed, 20); /* one cell exceeds two chunks */
        while (cell.len < len) sl_buffer_add_byte(&cell, "ab ,\"\n\r\xC3"[next_random(&seed, i % 7 ? 3 : 8)]);
        append_cell(&expected, sl_buffer_to_text(&cell));
        sl_csv_add_cell(&file, sl_buffer_to_text(&cell));
        sl_buffer_add_byte(&file, i % COLUMN_COUNT == COLUMN_COUNT - 1 ? '\n' : ',');
    }
    for (size_t path = 0; path < sl_count_scan_kernels(); path++) {
        sl_select_scan_kernel(path);
        sl_buffer actual;
        sl_error err = {};
        assert_true(read_cells(sl_buffer_to_text(&file), &actual, &err));
        if (!sl_text_equal(sl_buffer_to_text(&actual), sl_buffer_to_text(&expected)))
            fail_msg("path %zu read other cells", path);
        sl_buffer_free(&actual);
    }
    sl_buffer_free(&file);
    sl_buffer_free(&expected);
    sl_buffer_free(&cell);
}

static void test_corrupt_file_is_rejected(void **) {
    static const char *const files[] = {"a,b,c\n1,2\n", "a,b,c\n1,2,3,4\n5,6\n", "a,b,c\n1,2,3",
                                        "a,b,c\n1,\"2,3\n4,5,6\n"};
    for (size_t i = 0; i < SL_COUNT(files); i++) {
        sl_buffer actual;
        sl_error err = {};
        if (read_cells(sl_text_from_cstr(files[i]), &actual, &err) || err.status != SL_BAD_ENVIRONMENT)
            fail_msg("%s was read", files[i]);
        sl_buffer_free(&actual);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_random_table_round_trips_on_every_simd_path),
                                       cmocka_unit_test(test_corrupt_file_is_rejected)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
