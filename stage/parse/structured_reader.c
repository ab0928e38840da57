/* Reads rows that the container has already split into cells: workbooks and JSON. */
#include "base/memory.h"
#include "base/parallel.h"
#include "stage/parse/reader_state.h"

typedef struct {
    sl_member_reader *reader;
    const sl_row_source *rows;
    sl_row_batch *batches; /* by worker index */
} structured_reader;

static sl_raw_record make_record(const sl_row *row) {
    sl_raw_record record = {
        .line = row->line, .line_count = 1, .cells = row->cells, .cell_count = row->cell_count, .error = row->error};
    if (row->error) record.source = row->cells[0];
    record.has_suspect_bytes = !row->error;
    return record;
}

static bool read_chunk(void *context, size_t worker_index, bool *has_chunk, sl_error *err) {
    const sl_row_source *rows = ((const structured_reader *)context)->rows;
    return rows->read_chunk(rows->context, worker_index, has_chunk, err);
}

static bool process_chunk(void *context, size_t worker_index, sl_error *err) {
    const structured_reader *r = context;
    sl_row_batch *batch = &r->batches[worker_index];
    sl_row_batch_clear(batch);
    for (;;) {
        sl_row row = {};
        bool has_row = false;
        if (!r->rows->next_row(r->rows->context, worker_index, &row, &has_row, err)) return false;
        if (!has_row) return true;
        sl_raw_record record = make_record(&row);
        if (row.line >= r->reader->rules.layout.first_line) sl_row_batch_add(batch, &r->reader->rules, &record);
    }
}

static bool emit_chunk(void *context, size_t worker_index, sl_error *err) {
    const structured_reader *r = context;
    return sl_collector_add(&r->reader->collector, &r->batches[worker_index], err);
}

static bool read_pass(structured_reader *r, sl_error *err) {
    const sl_pipeline pipeline = {
        .context = r, .read_chunk = read_chunk, .process_chunk = process_chunk, .emit_chunk = emit_chunk};
    return sl_collector_begin(&r->reader->collector, r->reader->rules.layout.headers, err) &&
           sl_pipeline_run(&pipeline, r->reader->options->thread_count, err);
}

static bool rewind_and_read(void *context, sl_error *err) {
    structured_reader *r = context;
    return sl_member_rewind(r->reader->member, err) && read_pass(r, err);
}

/* *skipped_line becomes the line of the last row before `first_line`; it stays 0 if there is none. */
static bool read_sample(const sl_row_source *rows, int64_t first_line, sl_sample *sample, int64_t *skipped_line,
                        sl_arena *arena, sl_error *err) {
    for (bool has_row = false;;) {
        bool has_chunk = true;
        sl_row row = {};
        if (!has_row && !rows->read_chunk(rows->context, 0, &has_chunk, err)) return false;
        if (!has_chunk) return true;
        if (!rows->next_row(rows->context, 0, &row, &has_row, err)) return false;
        if (!has_row) continue;
        const sl_raw_record record = make_record(&row);
        if (row.line < first_line) sl_add_title_row(&sample->titles, &record, arena);
        if (row.line < first_line) *skipped_line = row.line;
        else if (!sl_sample_add(sample, &record)) return true;
    }
}

static bool detect_layout(const structured_reader *r, sl_error *err) {
    sl_member_reader *reader = r->reader;
    const int64_t first_line = SL_MAX(reader->source->header_line, 1);
    int64_t skipped_line = 0;
    sl_sample sample = {};
    bool ok = sl_member_rewind(reader->member, err) &&
              read_sample(r->rows, first_line, &sample, &skipped_line, reader->arena, err) &&
              sl_layout_from_sample(&sample, reader->source, first_line, reader->arena, &reader->rules.layout, err);
    if (ok && skipped_line && !sample.row_count) ok = sl_fail_header_past_end(err, reader->source, skipped_line);
    sl_sample_free(&sample);
    return ok;
}

/* A cell to the right of the header gets an unnamed column. That takes a second pass if it is not in the sample. */
static bool read_sheet(structured_reader *r, sl_error *err) {
    sl_member_reader *reader = r->reader;
    sl_table_layout *layout = &reader->rules.layout;
    if (!detect_layout(r, err)) return false;
    if (!layout->headers.count) return true;
    if (!sl_member_set_header(reader->member, layout->headers, layout->first_line, err)) return false;
    sl_header_filter_init(layout, &reader->rules.header_filter);
    if (!rewind_and_read(r, err)) return false;
    const size_t max_width = reader->collector.stats.max_width;
    if (max_width > layout->headers.count &&
        !(sl_layout_widen(layout, max_width, reader->arena, err) && rewind_and_read(r, err)))
        return false;
    return sl_remove_non_data_rows(reader, rewind_and_read, r, err);
}

static bool read_objects(structured_reader *r, sl_error *err) {
    sl_member_reader *reader = r->reader;
    sl_table_layout *layout = &reader->rules.layout;
    reader->rules.has_layout_rows = false;
    for (int pass = 0; pass < 2; pass++) {
        if (!sl_member_rewind(reader->member, err) ||
            !sl_layout_from_names(r->rows->get_keys(r->rows->context), reader->arena, layout, err) ||
            !read_pass(r, err))
            return false;
        if (r->rows->get_keys(r->rows->context).count == layout->headers.count)
            return sl_remove_non_data_rows(reader, rewind_and_read, r, err);
    }
    return sl_fail(err, SL_BAD_DATA, "the file changed while it was read");
}

bool sl_read_structured(sl_member_reader *reader, const sl_row_source *rows, sl_error *err) {
    structured_reader r = {
        .reader = reader, .rows = rows, .batches = sl_alloc_workers(reader->options->thread_count, sizeof *r.batches)};
    const bool ok = rows->get_keys ? read_objects(&r, err) : read_sheet(&r, err);
    for (size_t i = 0; i < reader->options->thread_count; i++) sl_row_batch_free(&r.batches[i]);
    free(r.batches);
    return ok;
}
