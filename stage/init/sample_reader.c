#include "stage/init/sample_reader.h"

#include "stage/ingest/staged_file_writer.h"
#include "types/vector_ops.h"

typedef struct {
    const sl_profiled_file *file;
    const sl_batch_visitor *visitor;
    const sl_manifest_entry *entry;
    sl_progress_counter progress;
    sl_splitter *splitter;
    sl_buffer chunk;
    sl_arena scratch;
    size_t column_count;
    uint32_t pass_count;
    uint64_t row_count;
} sample_reader;

static bool is_limit_reached(const sample_reader *r) {
    return r->visitor->max_rows && r->row_count >= r->visitor->max_rows;
}

sl_vector sl_sample_get_column(const sl_sample_batch *batch, int32_t header_index) {
    const sl_vector cells = sl_vector_new(batch->scratch, batch->row_count);
    sl_splitter_get_column(batch->splitter, (size_t)header_index + 1, batch->unquoted_flags, batch->scratch, cells);
    return cells;
}

static bool begin_pass(void *context, sl_names headers, sl_error *) {
    sample_reader *r = context;
    r->column_count = headers.count + 1;
    r->pass_count++;
    if (r->visitor->begin_pass) r->visitor->begin_pass(r->visitor->context, headers);
    return true;
}

static bool process_rows(void *context, const char *data, size_t len, sl_error *err) {
    sample_reader *r = context;
    if (len == 0 || r->pass_count < r->file->pass_count) return true;
    sl_progress_counter_add(&r->progress, len);
    r->chunk.len = 0;
    sl_buffer_add(&r->chunk, data, len);
    sl_splitter_start(r->splitter, &r->chunk, r->column_count);
    sl_sample_batch batch = {
        .splitter = r->splitter, .unquoted_flags = r->entry->is_typed ? SL_TEXT_NATIVE : 0, .scratch = &r->scratch};
    while (sl_splitter_next_batch(r->splitter, &batch.row_count) && batch.row_count) {
        sl_arena_reset(&r->scratch);
        if (!r->visitor->visit_batch(r->visitor->context, &batch, err)) return false;
        r->row_count += batch.row_count;
        if (is_limit_reached(r)) return sl_fail(err, SL_BAD_ENVIRONMENT, "max_rows reached"); /* stops the parser */
    }
    return true;
}

static bool discard_rows(void *, const char *, size_t, sl_error *) { return true; }

bool sl_read_sample_batches(const sl_run_context *run, sl_container *container, const sl_profiled_file *file,
                            const sl_batch_visitor *visitor, sl_arena *arena, sl_manifest_entry *entry, sl_error *err) {
    sample_reader r = {.file = file, .visitor = visitor, .entry = entry, .splitter = sl_splitter_new()};
    r.progress = (sl_progress_counter){.console = run->console, .remaining = file->export->signature.size};
    const sl_source source = {.file = "config/sources/NAME.ini",
                              .sheet = file->sheet,
                              .encoding = file->encoding,
                              .header_names = file->headerless ? file->headers : (sl_names){}};
    const sl_read_options options = {
        .source = &source, .sheet_names = visitor->sheets, .thread_count = run->thread_count};
    const sl_staging_sink sink = {
        .context = &r, .begin = begin_pass, .write_rows = process_rows, .write_malformed = discard_rows};
    sl_error error = {};
    const bool ok =
        sl_parse_member(container, file->member_index, &options, &sink, arena, entry, &error) || is_limit_reached(&r);
    if (!ok) *err = error;
    sl_splitter_free(r.splitter);
    sl_buffer_free(&r.chunk);
    sl_arena_free(&r.scratch);
    return ok;
}

bool sl_reread_file(const sl_run_context *run, const sl_profiled_file *file, const sl_batch_visitor *visitor,
                    sl_error *err) {
    sl_arena arena = {};
    sl_manifest_entry entry = {};
    sl_container *container = sl_container_open(file->export->path, err);
    const bool ok = container && sl_read_sample_batches(run, container, file, visitor, &arena, &entry, err);
    sl_container_free(container);
    sl_arena_free(&arena);
    return ok;
}

void sl_start_table_progress(const sl_run_context *run, const sl_inferred_table *table) {
    uint64_t total_size = 0;
    for (size_t i = 0; i < table->file_count; i++) total_size += table->files[i].export->signature.size;
    sl_progress_start(run->console, table->source.name, total_size);
}
