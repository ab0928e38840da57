/* Reads the rows of one table of an HTML document, as text cells. */
#include "base/encoding.h"
#include "base/parallel.h"
#include "base/utf8.h"
#include "stage/formats/format_detection.h"
#include "stage/formats/html/tables.h"
#include "stage/formats/sheet_selection.h"

enum { MAX_DOCUMENT_SIZE = 1 << 30, MAX_CHARSET_LENGTH = 40, MAX_LAYOUT_CELLS = 16 };

typedef struct {
    alignas(SL_CACHE_LINE) size_t next_index, end_index; /* of the table's cells */
    sl_text *cells;
} worker_state;

typedef struct {
    const sl_format_input *input;
    sl_html_tables tables;
    const sl_html_table *table;
    size_t next_index; /* the first cell of the next chunk */
    worker_state *workers;
} html_reader;

/* Replaces *html with the file's text, converted as by sl_stream_convert_to_utf8. */
static bool read_document(const sl_format_input *input, const char *encoding, sl_buffer *html, sl_error *err) {
    sl_byte_stream *stream = sl_stream_from_file(input->fd, input->name);
    bool ok = sl_stream_convert_to_utf8(&stream, encoding, err);
    html->len = 0;
    for (bool eof = false; ok && !eof;)
        ok = sl_check_interrupt(err) && sl_stream_append(stream, html, SL_DEFAULT_SOURCE_CHUNK_SIZE, &eof, err) &&
             (html->len <= MAX_DOCUMENT_SIZE ||
              sl_fail(err, SL_BAD_DATA, "the web page is over %d MiB, which is the limit", MAX_DOCUMENT_SIZE >> 20));
    sl_stream_free(stream);
    return ok;
}

/* Returns the supported encoding that a meta element or an XML declaration names, or NULL. */
static const char *find_declared_encoding(const char *html, sl_arena *arena) {
    const char *declaration = strcasestr(html, "charset=");
    if (!declaration && !(declaration = strcasestr(html, "encoding="))) return nullptr;
    const char *start = declaration + strcspn(declaration, "=");
    start += strspn(start, "=\"' ");
    const size_t len = strcspn(start, "\"'; />\r\n");
    if (len == 0 || len > MAX_CHARSET_LENGTH) return nullptr;
    const char *encoding = sl_arena_strdup(arena, sl_make_text(start, len));
    sl_converter converter = sl_converter_open(encoding);
    const bool is_supported = converter != nullptr;
    sl_converter_close(converter);
    return is_supported ? encoding : nullptr;
}

/* Text that is valid UTF-8 is read as such, since pages keep their declaration when they are saved again. */
static bool decode_document(const sl_format_input *input, sl_buffer *html, sl_error *err) {
    const char *encoding = input->options.encoding;
    if (!read_document(input, encoding, html, err)) return false;
    if (!encoding && !sl_is_valid_utf8(sl_buffer_to_text(html))) {
        if (!(encoding = find_declared_encoding(sl_buffer_to_string(html), input->arena))) {
            sl_error_set(err, SL_BAD_DATA, "the web page is not UTF-8, and does not declare its encoding");
            return sl_fail_hint(err, "Set it under [source], as in `encoding = windows-1252`.");
        }
        if (!read_document(input, encoding, html, err)) return false;
    }
    input->metadata->encoding = encoding;
    return sl_is_valid_cell_text(sl_buffer_to_text(html)) ||
           sl_fail_corrupt_archive(err, "the web page has a NUL or an invalid character");
}

static bool read_chunk(void *context, size_t worker_index, bool *has_chunk, sl_error *) {
    html_reader *reader = context;
    worker_state *w = &reader->workers[worker_index];
    const sl_html_cell *cells = reader->table->cells;
    size_t end = w->next_index = reader->next_index;
    for (size_t size = 0; end < reader->table->cell_count; size += cells[end++].text.len)
        if (size >= reader->input->options.chunk_size && cells[end].row != cells[end - 1].row) break;
    reader->next_index = w->end_index = end;
    *has_chunk = end > w->next_index;
    return true;
}

static bool next_row(void *context, size_t worker_index, sl_row *row, bool *has_row, sl_error *) {
    const html_reader *reader = context;
    worker_state *w = &reader->workers[worker_index];
    const sl_html_cell *cells = reader->table->cells;
    *has_row = w->next_index < w->end_index;
    if (!*has_row) return true;
    *row = (sl_row){.line = cells[w->next_index].row, .cells = w->cells};
    for (; w->next_index < w->end_index && cells[w->next_index].row == row->line; w->next_index++) {
        while (row->cell_count + 1 < cells[w->next_index].column) row->cells[row->cell_count++] = SL_TEXT("");
        row->cells[row->cell_count++] = cells[w->next_index].text;
    }
    return true;
}

static bool start_table(void *context, size_t index, sl_row_source *rows, sl_error *) {
    html_reader *reader = context;
    reader->table = &reader->tables.items[index];
    reader->next_index = 0;
    *rows = (sl_row_source){.context = reader, .read_chunk = read_chunk, .next_row = next_row};
    return true;
}

/* A small table that has one row or one column, or contains another table, and has no column name of the source. */
static bool is_layout_table(const sl_html_table *table, sl_names known_names) {
    if (table->cell_count > MAX_LAYOUT_CELLS) return false;
    bool has_rows = false, has_columns = false;
    for (const sl_html_cell *cell = table->cells; cell < table->cells + table->cell_count; cell++) {
        if (sl_is_known_name(known_names, cell->text)) return false;
        has_rows |= cell->row != table->cells->row;
        has_columns |= cell->column != table->cells->column;
    }
    return table->has_nested_table || !has_rows || !has_columns;
}

static bool select_table(html_reader *reader, sl_row_source *rows, sl_error *err) {
    const sl_format_input *input = reader->input;
    const size_t count = reader->tables.count;
    if (count == 0) {
        sl_error_set(err, SL_BAD_DATA, "the file is a web page (HTML) with no table");
        return sl_fail_hint(err, "If it is a login or error page, download the export again.");
    }
    if (count > SL_MAX_SHEETS)
        return sl_fail(err, SL_BAD_DATA, "the web page has over %d tables, which is the limit", SL_MAX_SHEETS);
    sl_sheet_info *sheets = sl_arena_alloc(input->arena, count, sizeof *sheets);
    sl_names names = {};
    for (size_t i = 0; i < count; i++) {
        const sl_html_table *table = &reader->tables.items[i];
        const bool has_name = table->id && sl_name_find(names, table->id) == SL_NAME_NOT_FOUND &&
                              sl_is_valid_utf8(sl_text_from_cstr(table->id));
        sheets[i] = (sl_sheet_info){.name = has_name ? sl_arena_copy_string(input->arena, table->id)
                                                     : sl_arena_printf(input->arena, "%zu", i + 1),
                                    .hidden = is_layout_table(table, input->options.known_names),
                                    .size = table->cell_count};
        if (has_name) sl_names_add(&names, sheets[i].name, input->arena);
    }
    const sl_sheet_list list = {"web page", "table", "layout", sheets, count, reader, start_table};
    size_t index = 0;
    if (!sl_select_sheet(&list, input, &index, err)) return false;
    *input->merged = reader->tables.items[index].merged;
    reader->tables.items[index].merged = (sl_cell_ranges){};
    return start_table(reader, index, rows, err);
}

static void free_reader(void *context) {
    html_reader *reader = context;
    sl_html_tables_free(&reader->tables);
    free(reader->workers);
    free(reader);
}

static void *open_reader(const sl_format_input *input, sl_row_source *rows, sl_error *err) {
    html_reader *reader = sl_alloc(1, sizeof *reader);
    *reader =
        (html_reader){.input = input, .workers = sl_alloc_workers(input->options.thread_count, sizeof(worker_state))};
    for (size_t i = 0; i < input->options.thread_count; i++)
        reader->workers[i].cells = sl_arena_alloc_array(&reader->tables.arena, SL_MAX_ROW_CELLS, sizeof(sl_text));
    input->metadata->format = "html";
    sl_buffer html = {};
    const bool parsed = decode_document(input, &html, err) && sl_html_parse_tables(&html, &reader->tables, err);
    sl_buffer_free(&html);
    if (parsed && select_table(reader, rows, err)) return reader;
    free_reader(reader);
    return nullptr;
}

static bool rewind_reader(void *context, sl_byte_stream *, sl_error *) {
    ((html_reader *)context)->next_index = 0;
    return true;
}

const sl_format_ops sl_html_format = {.needs_seekable_file = true,
                                      .detect = sl_is_html,
                                      .open = open_reader,
                                      .rewind = rewind_reader,
                                      .free = free_reader};
