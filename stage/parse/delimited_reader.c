/* Reads delimited text. Workers parse their chunks speculatively, assuming that each starts a record. If the previous
 * chunk ended inside a record, that result is discarded and the two are parsed again as one. */
#include "base/memory.h"
#include "base/parallel.h"
#include "stage/parse/cell_shape.h"
#include "stage/parse/code_page_check.h"
#include "stage/parse/dialect_detection.h"
#include "stage/parse/encoding_detection.h"
#include "stage/parse/fast_path.h"
#include "stage/parse/quotable_text.h"
#include "stage/parse/reader_state.h"

/* A chunk, with its decoded and staged forms, fits in a core's private cache. */
enum { DEFAULT_CHUNK_SIZE = 256 * 1024 };

/* The last row of a file that has no final line end. */
typedef struct {
    int64_t line; /* 0 if there is none, or if it is skipped or ends in a closing quote */
    size_t column_index;
    sl_buffer cell; /* empty if the row is malformed */
} unterminated_row;

typedef struct {
    sl_text_chunk chunk;
    bool is_unterminated; /* `chunk` is the end of a file that has no final line end */
    sl_record_parser *parser;
    sl_row_batch batch; /* aligns the struct to a cache line */
    sl_record_result result;
    int64_t line; /* the line at which parsing stopped */
} worker_state;

typedef struct {
    sl_member_reader *reader;
    sl_charset charset;
    const char *example_words; /* decoded; set if charset.sample_words is */
    sl_encoding encoding;
    sl_text_chunk_reader input;
    sl_dialect dialect;
    worker_state *workers;
    size_t thread_count;
    sl_buffer pending; /* text from the start of an incomplete record */
    int64_t pending_line;
    size_t last_parse_size; /* pending.len when it was last parsed and still incomplete */
    bool charset_mismatch;
    unterminated_row last_row; /* written only by the worker that has the last chunk */
} delimited_reader;

static bool ends_in_closing_quote(const sl_raw_record *record) {
    const sl_text source = sl_text_trim(record->source), cell = sl_text_trim(record->cells[record->cell_count - 1]);
    if (record->error || source.len < 2) return false;
    const char last = source.data[source.len - 1];
    return (last == '"' || last == '\'') &&
           (!cell.len || cell.data[cell.len - 1] != last || source.data[source.len - 2] == last);
}

static void add_unterminated_row(delimited_reader *r, sl_row_batch *batch, sl_raw_record *record) {
    const bool is_complete = ends_in_closing_quote(record);
    const sl_row_stats before = batch->stats;
    sl_row_batch_add(batch, &r->reader->rules, record);
    r->last_row.line = is_complete || batch->stats.skipped_count > before.skipped_count ? 0 : record->line;
    r->last_row.column_index = record->cell_count - 1;
    r->last_row.cell.len = 0;
    if (batch->stats.row_counts[SL_OUTPUT_STAGED] > before.row_counts[SL_OUTPUT_STAGED])
        sl_buffer_add_text(&r->last_row.cell, record->cells[r->last_row.column_index]);
}

static void parse_records(delimited_reader *r, worker_state *w, const sl_buffer *text, int64_t line, bool is_final) {
    sl_raw_record record;
    if (!w->parser) w->parser = sl_record_parser_new();
    sl_row_batch_clear(&w->batch);
    sl_record_parser_start(w->parser, r->dialect, text, line, is_final);
    const sl_row_rules *rules = &r->reader->rules;
    const bool use_fast_path = !w->is_unterminated && !r->reader->options->disable_fast_path &&
                               !r->dialect.outer_delimiter && !rules->is_analyzing && !rules->skip_pattern;
    for (;;) {
        if (use_fast_path) sl_stage_rows_fast(sl_record_parser_get_index(w->parser), rules, &w->batch);
        w->result = sl_record_parser_next(w->parser, &record);
        if (w->result != SL_RECORD_FOUND) break;
        if (w->is_unterminated && !rules->is_analyzing && !sl_record_parser_get_rest(w->parser).len)
            add_unterminated_row(r, &w->batch, &record);
        else sl_row_batch_add(&w->batch, rules, &record);
    }
    w->line = record.line;
}

static bool read_chunk(void *context, size_t worker_index, bool *has_chunk, sl_error *err) {
    delimited_reader *r = context;
    sl_text_chunk *chunk = &r->workers[worker_index].chunk;
    const size_t size = r->reader->options->chunk_size ? r->reader->options->chunk_size : DEFAULT_CHUNK_SIZE;
    if (!sl_text_reader_next(&r->input, size, r->dialect.delimiter, chunk, err)) return false;
    *has_chunk = chunk->text.len > 0;
    r->workers[worker_index].is_unterminated = r->input.is_unterminated;
    return true;
}

static bool process_chunk(void *context, size_t worker_index, sl_error *) {
    delimited_reader *r = context;
    worker_state *w = &r->workers[worker_index];
    sl_text_reader_decode(&r->input, &w->chunk);
    parse_records(r, w, &w->chunk.text, w->chunk.line, false);
    return true;
}

static bool accept_batch(delimited_reader *r, const worker_state *w, sl_error *err) {
    if (w->result == SL_RECORD_TOO_LONG) return sl_fail_long_row(err, w->line);
    const sl_row_stats *stats = &w->batch.stats;
    if (!r->charset.is_final &&
        (r->encoding.kind == SL_ENCODING_UTF8 ? stats->undecodable_count : stats->suspect_count)) {
        r->charset_mismatch = true;
        return false;
    }
    const sl_text rest = sl_record_parser_get_rest(w->parser); /* if inside `pending`, that is not reallocated */
    r->pending.len = 0;
    memmove(sl_buffer_reserve(&r->pending, rest.len), rest.data, rest.len);
    r->pending.len = r->last_parse_size = rest.len;
    r->pending_line = w->line;
    return sl_collector_add(&r->reader->collector, &w->batch, err);
}

static bool emit_chunk(void *context, size_t worker_index, sl_error *err) {
    delimited_reader *r = context;
    worker_state *w = &r->workers[worker_index];
    if (r->pending.len) {
        sl_buffer_add_text(&r->pending, sl_buffer_to_text(&w->chunk.text));
        /* Parsing again only when the size has doubled keeps the total time linear for any record length. */
        if (r->pending.len < SL_MIN(2 * r->last_parse_size, (size_t)SL_MAX_RECORD_SIZE)) return true;
        parse_records(r, w, &r->pending, r->pending_line, false);
    }
    return accept_batch(r, w, err);
}

/* On a charset mismatch, returns false with r->charset_mismatch set and *err unchanged. */
static bool read_pass(void *context, sl_error *err) {
    delimited_reader *r = context;
    const sl_table_layout *layout = &r->reader->rules.layout;
    r->dialect.min_cells = layout->named_count;
    r->dialect.max_cells = layout->headers.count + layout->extra_cell_count;
    r->pending.len = 0;
    if (!r->reader->rules.is_analyzing) r->last_row.line = 0;
    if (!sl_collector_begin(&r->reader->collector, layout->headers, err) ||
        !sl_text_reader_start(&r->input, layout->first_line, err) ||
        !sl_pipeline_run(
            &(sl_pipeline){
                .context = r, .read_chunk = read_chunk, .process_chunk = process_chunk, .emit_chunk = emit_chunk},
            r->thread_count, err))
        return false;
    if (!r->pending.len) return true;
    r->workers->is_unterminated = r->input.is_unterminated;
    parse_records(r, r->workers, &r->pending, r->pending_line, true);
    return accept_batch(r, r->workers, err);
}

/* Updates layout.extra_cell_count if the whole file contradicts the sample about trailing empty cells. Returns true if
 * so. */
static bool revise_extra_cell_count(sl_member_reader *reader) {
    const sl_row_stats *stats = &reader->collector.stats;
    const bool mostly_padded =
        2 * stats->padded_count > stats->row_counts[SL_OUTPUT_STAGED] + stats->row_counts[SL_OUTPUT_MALFORMED];
    if (mostly_padded == (reader->rules.layout.extra_cell_count > 0)) return false;
    reader->rules.layout.extra_cell_count = mostly_padded ? stats->max_padding : 0;
    return true;
}

/* Checks the guess of Windows-1252. Without a layout, no word is known to be in a used column. */
static bool check_code_page(delimited_reader *r, bool has_layout, sl_error *err) {
    const sl_member_reader *reader = r->reader;
    const char *quotable = "";
    if (has_layout && !sl_read_quotable_text(&r->input, r->dialect, &reader->rules.layout, reader->source,
                                             r->charset.sample_line, reader->arena, &quotable, err))
        return false;
    return sl_check_windows_1252(sl_text_from_cstr(r->charset.sample_words), quotable, reader->source->file,
                                 reader->arena, &r->example_words, err) ||
           sl_fail_at(err, "", r->charset.sample_line);
}

static bool read_with_charset(delimited_reader *r, bool scan_all, sl_error *err) {
    sl_member_reader *reader = r->reader;
    sl_row_rules *rules = &reader->rules;
    if (!sl_charset_detect(reader->member, reader->source, scan_all, reader->arena, &r->charset, err)) return false;
    sl_encoding_close(&r->encoding);
    r->input.bom_size = r->charset.bom_size;
    if (!sl_encoding_open(&r->encoding, r->charset.name, err)) return false;
    const bool has_layout =
        sl_detect_dialect(&r->input, reader->source, reader->arena, &r->dialect, &rules->layout, err);
    if (!has_layout && err->status != SL_BAD_DATA) return false;
    if ((r->charset.sample_words && !check_code_page(r, has_layout, err)) || !has_layout) return false;
    if (!rules->layout.headers.count) return true;

    const char *overflow = reader->source->overflow;
    rules->overflow_index = overflow ? sl_source_find_column(reader->source, rules->layout.headers, overflow) : -1;
    rules->pads_short_rows = reader->source->short_rows == SL_SHORT_ROWS_PAD;
    sl_header_filter_init(&rules->layout, &rules->header_filter);
    rules->delimiter = r->dialect.delimiter;
    rules->encoding = r->charset.name;
    r->thread_count = r->input.eof && !reader->options->chunk_size ? 1 : reader->options->thread_count;
    return read_pass(r, err) && (!revise_extra_cell_count(reader) || read_pass(r, err)) &&
           sl_remove_non_data_rows(reader, read_pass, r, err);
}

/* Reads the column again until a cell refutes the truncation, which in a complete file is usually the first. */
static bool test_last_cell(delimited_reader *r, sl_error *err) {
    worker_state *w = r->workers;
    const unterminated_row *row = &r->last_row;
    sl_shape_test test;
    sl_shape_test_init(&test, sl_buffer_to_text(&row->cell));
    if (!w->parser) w->parser = sl_record_parser_new();
    bool ok = sl_text_reader_start(&r->input, r->reader->rules.layout.first_line, err);
    while (ok && !test.is_refuted && !r->input.eof) {
        ok = sl_text_reader_next(&r->input, DEFAULT_CHUNK_SIZE, r->dialect.delimiter, &w->chunk, err);
        if (!ok) break;
        sl_text_reader_decode(&r->input, &w->chunk);
        sl_record_parser_start(w->parser, r->dialect, &w->chunk.text, w->chunk.line, true);
        for (sl_raw_record record; !test.is_refuted && sl_record_parser_next(w->parser, &record) == SL_RECORD_FOUND;)
            if (!record.error && record.line < row->line && record.cell_count > row->column_index)
                sl_shape_test_add(&test, record.cells[row->column_index]);
    }
    r->reader->metadata->is_last_cell_short = sl_shape_test_is_short(&test);
    sl_shape_test_free(&test);
    return ok;
}

static void record_text_metadata(const delimited_reader *r) {
    const sl_member_reader *reader = r->reader;
    const sl_charset *charset = &r->charset;
    sl_arena *arena = reader->arena;
    reader->metadata->encoding = sl_arena_copy_string(arena, charset->name);
    reader->metadata->delimiter =
        r->dialect.delimiter == '\t' ? "tab" : sl_arena_printf(arena, "%c", r->dialect.delimiter);
    sl_note note = {.action = SL_WARNED, .rule = "encoding"};
    if (charset->sample_words) {
        note.value = r->example_words;
        note.line = charset->sample_line;
        note.message =
            sl_arena_printf(arena, "the file is not Unicode and was read as Windows-1252: %s", r->example_words);
        note.fix = sl_arena_printf(arena,
                                   "If those words look right, add \"encoding = windows-1252\" under [source] in %s; "
                                   "if not, name the file's encoding there.",
                                   reader->source->file);
    } else if (charset->overrides_setting) {
        note.value = reader->metadata->encoding;
        note.message =
            sl_arena_printf(arena, "the file starts with the byte-order mark of %s and was read so, not as %s",
                            charset->name, reader->source->encoding);
        note.fix = sl_arena_printf(arena, "If the exports have changed for good, remove \"encoding\" from %s.",
                                   reader->source->file);
    }
    if (note.message) sl_add_note(reader->metadata, note, arena);
}

bool sl_read_delimited(sl_member_reader *reader, sl_error *err) {
    delimited_reader r = {.reader = reader,
                          .workers = sl_alloc_workers(reader->options->thread_count, sizeof(worker_state))};
    r.input = (sl_text_chunk_reader){.member = reader->member, .encoding = &r.encoding};
    bool ok = read_with_charset(&r, false, err) || (r.charset_mismatch && read_with_charset(&r, true, err));
    if (ok) reader->metadata->unterminated_line = (uint64_t)r.last_row.line;
    if (ok && r.last_row.line && r.last_row.cell.len) ok = test_last_cell(&r, err);
    if (ok) record_text_metadata(&r);

    for (worker_state *w = r.workers; w < r.workers + reader->options->thread_count; w++) {
        sl_text_chunk_free(&w->chunk);
        sl_record_parser_free(w->parser);
        sl_row_batch_free(&w->batch);
    }
    free(r.workers);
    sl_buffer_free(&r.pending);
    sl_buffer_free(&r.last_row.cell);
    sl_text_reader_free(&r.input);
    sl_encoding_close(&r.encoding);
    return ok;
}
