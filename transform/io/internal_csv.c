#include "transform/io/internal_csv.h"

#include "base/memory.h"
#include "types/vector_ops.h"

bool sl_fail_corrupt_file(sl_error *err, const char *path) {
    const bool staged = strncmp(path, SL_STAGING_DIRECTORY, strlen(SL_STAGING_DIRECTORY)) == 0;
    return sl_fail(err, SL_BAD_ENVIRONMENT, "%s is not as it was written", path) ||
           sl_fail_hint(err, staged
                                 ? "Restore it from a backup, or run stage --forget on its export and bring that again."
                                 : "Run transform --rebuild.");
}

sl_csv_file sl_describe_staged_file(const sl_staged_file *file, size_t column_count) {
    return (sl_csv_file){.path = file->path,
                         .digest = file->digest,
                         .offset = file->offset,
                         .size = file->pack_size ? file->size : 0,
                         .column_count = column_count,
                         .fail_corrupt = sl_fail_corrupt_file};
}

bool sl_read_staged_file(const sl_staged_file *file, size_t column_count, sl_csv_consumer consumer, sl_error *err) {
    const sl_csv_file csv = sl_describe_staged_file(file, column_count);
    consumer.thread_count = SL_MAX(consumer.thread_count, (size_t)1);
    return !file->path || sl_csv_read_file(&csv, &consumer, err);
}

bool sl_read_table_file(const sl_processed_table *file, sl_csv_consumer consumer, sl_error *err) {
    return sl_read_staged_file(&(sl_staged_file){.path = file->path, .digest = file->digest}, file->column_count,
                               consumer, err);
}

typedef struct {
    sl_line_numbers *lines;
    sl_arena *arena;
} line_reader;

static bool append_lines(void *context, size_t, const sl_splitter *batch, size_t row_count, sl_arena *arena,
                         sl_error *) {
    const line_reader *reader = context;
    const sl_vector cells = sl_vector_new(arena, row_count);
    sl_splitter_get_column(batch, 0, 0, arena, cells);
    for (size_t row = 0; row < row_count; row++)
        *SL_ARENA_APPEND(reader->arena, reader->lines->items, reader->lines->count) =
            (uint32_t)sl_digits_to_integer(cells.values[row].text);
    return true;
}

bool sl_read_malformed_lines(const sl_staged_file *file, sl_arena *arena, sl_line_numbers *out, sl_error *err) {
    line_reader reader = {.lines = out, .arena = arena};
    *out = (sl_line_numbers){};
    return sl_read_staged_file(file, SL_MALFORMED_COLUMN_COUNT,
                               (sl_csv_consumer){.context = &reader, .process_batch = append_lines}, err);
}

typedef struct {
    alignas(SL_CACHE_LINE) sl_buffer bytes;
} worker_state;

typedef struct {
    worker_state *workers;
    sl_output *output;
} payload_writer;

static bool join_payloads(void *context, size_t worker, const sl_record **records, size_t count, sl_error *) {
    sl_buffer *bytes = &((const payload_writer *)context)->workers[worker].bytes;
    bytes->len = 0;
    for (size_t i = 0; i < count; i++) sl_buffer_add_text(bytes, sl_record_get_payload(records[i]));
    return true;
}

static bool write_joined(void *context, size_t worker, sl_error *err) {
    const payload_writer *writer = context;
    return sl_output_write(writer->output, writer->workers[worker].bytes.data, writer->workers[worker].bytes.len, err);
}

bool sl_write_payloads(sl_sorter *sorter, size_t thread_count, sl_output *output, sl_error *err) {
    payload_writer writer = {.workers = sl_alloc_workers(thread_count, sizeof(worker_state)), .output = output};
    const bool ok = sl_sorter_drain(
        sorter,
        &(sl_slice_consumer){
            .context = &writer, .process_slice = join_payloads, .emit_slice = write_joined, .is_last_pass = true},
        err);
    for (size_t i = 0; i < thread_count; i++) sl_buffer_free(&writer.workers[i].bytes);
    free(writer.workers);
    return ok;
}
