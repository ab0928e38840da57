/* Any input is read without error into well-formed staged records, with the same result for every chunk size. */
#include "base/memory.h"
#include "base/utf8.h"
#include "csv/split.h"
#include "delimited/text_scan.h"
#include "tests/unit/read_export.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_records(const char *data, size_t len, size_t column_count, uint64_t expected_count) {
    if (!sl_is_valid_utf8(sl_make_text(data, len)) || memchr(data, '\0', len)) abort();
    sl_buffer chunk = {};
    sl_buffer_add(&chunk, data, len);
    sl_splitter *splitter = sl_splitter_new();
    sl_splitter_start(splitter, &chunk, column_count);
    for (size_t row_count = 1; row_count; expected_count -= row_count)
        if (!sl_splitter_next_batch(splitter, &row_count)) abort();
    if (expected_count) abort();
    sl_splitter_free(splitter);
    sl_buffer_free(&chunk);
}

static void check_result(export_result *result) {
    if (!result->rows.len) return;
    const size_t header_length = strlen(sl_names_join(result->entry.headers, "|", &result->arena)) + 1;
    const sl_text malformed = sl_buffer_to_text(&result->malformed);
    check_records(result->rows.data + header_length, result->rows.len - header_length, result->entry.headers.count + 1,
                  result->entry.rows_file.row_count);
    check_records(malformed.data, malformed.len, 3, result->entry.malformed_file.row_count);
}

/* data[0] selects the source settings and data[1] the chunk size. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const encodings[] = {nullptr,    nullptr, nullptr,        nullptr,
                                            "UTF-16BE", "CP932", "WINDOWS-1250", "UTF-8"};
    static const char *names[] = {"a", "b", "c"};
    if (size < 2) return 0;
    const sl_source source = {.file = "fuzz.ini",
                              .encoding = encodings[data[0] % SL_COUNT(encodings)],
                              .overflow = data[0] & 8 ? "b" : nullptr,
                              .short_rows = data[1] & 1 ? SL_SHORT_ROWS_PAD : SL_SHORT_ROWS_REJECT,
                              .delimiter = data[0] & 16 ? ' ' : '\0',
                              .known_names = {names, data[0] & 32 ? 3 : 0},
                              .header_line = data[0] >> 6 == 1 ? 2 : 0,
                              .header_names = {names, data[0] >> 6 == 2 ? 3 : 0}};
    const sl_text bytes = sl_make_text((const char *)data + 2, size - 2);
    export_result reference = read_export(bytes, (sl_read_options){.source = &source, .disable_fast_path = true});
    export_result chunked = read_export(bytes, (sl_read_options){.source = &source, .chunk_size = 1U + data[1]});
    if (!are_results_equal(&reference, &chunked)) abort();
    check_result(&reference);
    free_result(&reference);
    free_result(&chunked);
    return 0;
}
