#include "stage/print.h"

#include <stdio.h>
#include <unistd.h>

#include "base/csv_quote.h"
#include "base/memory.h"
#include "csv/batch_reader.h"
#include "stage/parse/read.h"
#include "types/vector_ops.h"

enum { MAX_EXCERPT_SIZE = 120, MALFORMED_COLUMN_COUNT = 3 };

typedef struct {
    const sl_run_context *run;
    const char *name;
    sl_spool rows, malformed; /* buffered until the end of the export, since parsing may restart or fail */
    sl_buffer out;
    sl_manifest_entry metadata;
} print_state;

static bool reset_spools(void *context, sl_names, sl_error *) {
    print_state *p = context;
    sl_spool_free(&p->rows);
    sl_spool_free(&p->malformed);
    return true;
}

static bool add_rows(void *context, const char *data, size_t len, sl_error *err) {
    return sl_spool_add(&((print_state *)context)->rows, sl_make_text(data, len), err);
}

static bool add_malformed(void *context, const char *data, size_t len, sl_error *err) {
    return sl_spool_add(&((print_state *)context)->malformed, sl_make_text(data, len), err);
}

static bool flush_output(void *context, size_t, sl_error *err) {
    print_state *p = context;
    const sl_text text = sl_buffer_to_text(&p->out);
    p->out.len = 0;
    return (fwrite(text.data, 1, text.len, stdout) == text.len && fflush(stdout) == 0) ||
           sl_fail_errno(err, "cannot write to standard output");
}

/* Returns the cells of the batch in column-major order. */
static const sl_text *split_columns(const sl_splitter *batch, size_t column_count, size_t row_count, sl_arena *arena) {
    sl_text *cells = sl_arena_alloc_array(arena, column_count * row_count, sizeof *cells);
    const sl_vector column = sl_vector_new(arena, row_count);
    for (size_t c = 0; c < column_count; c++) {
        sl_splitter_get_column(batch, c, 0, arena, column);
        for (size_t row = 0; row < row_count; row++)
            cells[c * row_count + row] = column.states[row] == SL_NULL ? SL_TEXT("") : column.values[row].text;
    }
    return cells;
}

static bool print_rows(void *context, size_t, const sl_splitter *batch, size_t row_count, sl_arena *arena, sl_error *) {
    print_state *p = context;
    const size_t column_count = p->metadata.headers.count + 1;
    /* The staged rows of a typed export quote every text cell. Those quotes are internal, so re-encode the cells. */
    const sl_text *cells = p->metadata.is_typed ? split_columns(batch, column_count, row_count, arena) : nullptr;
    for (size_t row = 0; row < row_count; row++) {
        for (size_t c = 1; cells && c < column_count; c++) {
            sl_csv_add_cell(&p->out, cells[c * row_count + row]);
            sl_buffer_add_byte(&p->out, c + 1 < column_count ? ',' : '\n');
        }
        if (cells) continue;
        const sl_text record = sl_splitter_get_record(batch, row);
        const char *first_cell = (const char *)memchr(record.data, ',', record.len) + 1;
        sl_buffer_add(&p->out, first_cell, (size_t)(record.data + record.len - first_cell));
    }
    return true;
}

static bool print_malformed_rows(void *context, size_t, const sl_splitter *batch, size_t row_count, sl_arena *arena,
                                 sl_error *) {
    const print_state *p = context;
    const sl_text *lines = split_columns(batch, MALFORMED_COLUMN_COUNT, row_count, arena), *reasons = lines + row_count,
                  *texts = reasons + row_count;
    for (size_t row = 0; row < row_count; row++) {
        const sl_text excerpt = sl_text_truncate(texts[row], MAX_EXCERPT_SIZE);
        sl_log_message(p->run->console, SL_LOG_ERROR, "%s:%.*s: malformed: %.*s: %.*s%s", p->name,
                       SL_TEXT_ARGS(lines[row]), SL_TEXT_ARGS(reasons[row]), SL_TEXT_ARGS(excerpt),
                       excerpt.len < texts[row].len ? "..." : "");
    }
    return true;
}

static void print_notes(const print_state *p) {
    for (const sl_note *note = p->metadata.notes; note && note < p->metadata.notes + p->metadata.note_count; note++) {
        const sl_log_level level = note->action == SL_HELD ? SL_LOG_ERROR : SL_LOG_WARNING;
        if (note->line)
            sl_log_message(p->run->console, level, "%s:%lld: %s", p->name, (long long)note->line, note->message);
        else sl_log_message(p->run->console, level, "%s: %s", p->name, note->message);
        sl_log_hint(p->run->console, level, "%s", note->fix);
    }
}

/* Writes the names of a two-row header with a plain space between them. */
static void add_header_cell(sl_buffer *out, const char *header) {
    sl_buffer name = {};
    for (const char *separator; (separator = strstr(header, SL_HEADER_SEPARATOR));
         header = separator + strlen(SL_HEADER_SEPARATOR))
        sl_buffer_printf(&name, "%.*s ", (int)(separator - header), header);
    sl_buffer_add_string(&name, header);
    sl_csv_add_cell(out, sl_buffer_to_text(&name));
    sl_buffer_free(&name);
}

static bool print_table(print_state *p, sl_error *err) {
    const sl_manifest_entry *metadata = &p->metadata;
    for (size_t i = 0; i < metadata->headers.count; i++) {
        add_header_cell(&p->out, metadata->headers.items[i]);
        sl_buffer_add_byte(&p->out, i + 1 < metadata->headers.count ? ',' : '\n');
    }
    sl_log_message(
        p->run->console, SL_LOG_DEBUG, "%s: %s%s%s%s%s: %llu rows, %llu malformed, %llu skipped, %llu cells repaired",
        p->name, metadata->format, metadata->encoding ? " in " : "", metadata->encoding ? metadata->encoding : "",
        metadata->delimiter ? ", delimiter " : "", metadata->delimiter ? metadata->delimiter : "",
        (unsigned long long)metadata->rows_file.row_count, (unsigned long long)metadata->malformed_file.row_count,
        (unsigned long long)metadata->skipped_row_count, (unsigned long long)metadata->repaired_cell_count);
    const sl_csv_file rows = {.spool = &p->rows, .column_count = metadata->headers.count + 1};
    const sl_csv_file malformed = {.spool = &p->malformed, .column_count = MALFORMED_COLUMN_COUNT};
    sl_csv_consumer consumer = {
        .context = p, .thread_count = 1, .process_batch = print_rows, .flush_chunk = flush_output};
    if (!flush_output(p, 0, err) || !sl_csv_read_file(&rows, &consumer, err)) return false;
    consumer.process_batch = print_malformed_rows;
    return sl_csv_read_file(&malformed, &consumer, err);
}

static sl_status print_member(const sl_run_context *run, sl_container *container, size_t index, const char *path,
                              sl_error *err) {
    sl_arena arena = {};
    const char *member = sl_container_get_member_name(container, index);
    print_state p = {.run = run, .name = member ? sl_arena_printf(&arena, "%s/%s", path, member) : path};
    const sl_staging_sink sink = {&p, reset_spools, add_rows, add_malformed};
    bool ok = sl_parse_member(container, index, &(sl_read_options){.thread_count = run->thread_count}, &sink, &arena,
                              &p.metadata, err);
    const bool held = sl_find_hold_note(&p.metadata) != nullptr;
    if (ok && !held) ok = print_table(&p, err);
    if (ok) print_notes(&p);

    sl_spool_free(&p.rows);
    sl_spool_free(&p.malformed);
    sl_buffer_free(&p.out);
    sl_arena_free(&arena);
    if (!ok) return err->status;
    return held || (run->strict && p.metadata.malformed_file.row_count) ? SL_BAD_DATA : SL_OK;
}

sl_status sl_print_export(const sl_run_context *run, const char *path, sl_error *err) {
    if (access(path, F_OK) != 0) {
        sl_error_set_errno(err, "cannot read \"%s\"", path);
        return err->status = SL_BAD_SETUP;
    }
    sl_container *container = sl_container_open(path, err);
    if (!container) {
        if (err->status == SL_BAD_DATA) sl_error_set_location(err, path, err->line);
        return err->status;
    }
    sl_status max_status = SL_OK;
    const size_t member_count = sl_container_get_member_count(container);
    for (size_t i = 0; i < member_count && max_status <= SL_BAD_DATA; i++) {
        if (member_count > 1)
            sl_log_message(run->console, SL_LOG_INFO, "%s/%s:", path, sl_container_get_member_name(container, i));
        const sl_status status = print_member(run, container, i, path, err);
        max_status = SL_MAX(max_status, status);
    }
    sl_container_free(container);
    return max_status;
}
