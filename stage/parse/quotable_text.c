#include "stage/parse/quotable_text.h"

#include "base/memory.h"

enum { SAMPLE_SIZE = 64 << 10 };

static void mark_columns(const sl_source *source, sl_names headers, sl_names names, bool *is_used) {
    for (size_t i = 0; i < names.count; i++) {
        const int32_t index = sl_source_find_column(source, headers, names.items[i]);
        if (index >= 0) is_used[index] = true;
    }
}

bool *sl_find_used_columns(const sl_source *source, sl_names headers, sl_arena *arena) {
    bool *is_used = sl_arena_alloc(arena, headers.count, sizeof *is_used);
    for (size_t i = 0; i < headers.count; i++) is_used[i] = source->known_names.count == 0;
    mark_columns(source, headers, source->known_names, is_used);
    mark_columns(source, headers, source->expression_names, is_used);
    return is_used;
}

/* The cells of a malformed row may be under the wrong headers. */
static void add_used_cells(const sl_raw_record *record, const sl_table_layout *layout, const bool *is_used,
                           sl_buffer *text) {
    if (record->error || record->cell_count != layout->headers.count + layout->extra_cell_count) return;
    for (size_t i = 0; i < layout->headers.count; i++)
        if (is_used[i]) {
            sl_buffer_add_text(text, record->cells[i]);
            sl_buffer_add_byte(text, '\n');
        }
}

bool sl_read_quotable_text(sl_text_chunk_reader *input, sl_dialect dialect, const sl_table_layout *layout,
                           const sl_source *source, int64_t line, sl_arena *arena, const char **text, sl_error *err) {
    const bool *is_used = sl_find_used_columns(source, layout->headers, arena);
    *text = nullptr;
    if (!layout->headers.count || !memchr(is_used, false, layout->headers.count)) return true;
    sl_buffer cells = {};
    for (size_t i = 0; i < layout->headers.count; i++) sl_buffer_printf(&cells, "%s\n", layout->headers.items[i]);
    sl_text_chunk chunk = {};
    sl_record_parser *parser = sl_record_parser_new();
    bool ok = sl_text_reader_start(input, SL_MAX(line, layout->first_line), err);
    while (ok && !chunk.text.len && !input->eof)
        ok = sl_text_reader_next(input, SAMPLE_SIZE, dialect.delimiter, &chunk, err);
    if (ok && chunk.text.len) {
        sl_text_reader_decode(input, &chunk);
        sl_record_parser_start(parser, dialect, &chunk.text, chunk.line, true);
        for (sl_raw_record record; sl_record_parser_next(parser, &record) == SL_RECORD_FOUND;)
            add_used_cells(&record, layout, is_used, &cells);
    }
    sl_record_parser_free(parser);
    sl_text_chunk_free(&chunk);
    *text = sl_arena_take_buffer(arena, &cells);
    return ok;
}
