#include "stage/parse/text_chunk_reader.h"

#include <assert.h>

#include "base/memory.h"
#include "delimited/record.h"
#include "delimited/text_scan.h"

enum { DOS_END_OF_FILE = 0x1A, MAX_BOM_SIZE = 9 };

bool sl_text_reader_start(sl_text_chunk_reader *reader, int64_t first_line, sl_error *err) {
    char bom[MAX_BOM_SIZE];
    size_t read_size = 0;
    assert(reader->bom_size <= sizeof bom);
    reader->line = 1;
    reader->first_line = first_line;
    reader->eof = reader->is_unterminated = false;
    reader->undecoded.len = reader->rest.len = 0;
    sl_encoding_reset(reader->encoding);
    if (!sl_member_rewind(reader->member, err)) return false;
    return !reader->bom_size || sl_member_read(reader->member, bom, reader->bom_size, &read_size, err);
}

static void remove_prefix(sl_buffer *buffer, size_t size) {
    buffer->len -= size;
    memmove(buffer->data, buffer->data + size, buffer->len);
}

static bool read_block(sl_text_chunk_reader *reader, size_t size, sl_buffer *text, sl_error *err) {
    sl_buffer *target = sl_encoding_is_stream(reader->encoding) ? &reader->undecoded : text;
    size_t read_size = 0;
    if (!sl_member_read(reader->member, sl_buffer_reserve(target, size), size, &read_size, err)) return false;
    target->len += read_size;
    reader->eof = read_size < size;
    if (target != text) remove_prefix(target, sl_encoding_decode(reader->encoding, target, reader->eof, text));
    return true;
}

/* Whether the last odd-length run of quotes before `split` appears to open a cell. Sets *open to its offset. */
static bool find_open_quote(const char *data, size_t split, char delimiter, size_t *open) {
    for (const char *last = nullptr; (last = memrchr(data, '"', split));) {
        const char *first = last;
        while (first > data && first[-1] == '"') first--;
        split = *open = (size_t)(first - data);
        if ((last - first) % 2) continue;
        return first == data || first[-1] == delimiter || sl_is_line_end(first[-1]);
    }
    return false;
}

/* A heuristic: when it is right, it avoids parsing a chunk twice. */
static size_t move_split_before_quote(const char *data, size_t split, char delimiter) {
    size_t adjusted = split, open = 0;
    while (adjusted > split / 2 && find_open_quote(data, adjusted, delimiter, &open))
        adjusted = sl_find_line_start(data, open);
    return adjusted > split / 2 ? adjusted : split;
}

static bool read_lines(sl_text_chunk_reader *reader, size_t size, char delimiter, sl_buffer *text, sl_error *err) {
    text->len = 0;
    sl_buffer_add_text(text, sl_buffer_to_text(&reader->rest));
    reader->rest.len = 0;
    while (!reader->eof) {
        if (!read_block(reader, size, text, err)) return false;
        if (reader->eof || !text->len) continue;
        /* A CR in the last byte may be the first half of a CRLF. */
        size_t split = sl_find_line_start(text->data, text->len - (text->data[text->len - 1] == '\r'));
        if (split) {
            split = move_split_before_quote(text->data, split, delimiter);
            sl_buffer_add(&reader->rest, text->data + split, text->len - split);
            text->len = split;
            return true;
        }
        if (text->len > SL_MAX_RECORD_SIZE + 1) return sl_fail_long_row(err, reader->line);
        size = SL_MAX(size, text->len / 4);
    }
    while (text->len && text->data[text->len - 1] == DOS_END_OF_FILE) text->len--;
    if (text->len && !sl_is_line_end(text->data[text->len - 1])) {
        sl_buffer_add_byte(text, '\n');
        reader->is_unterminated = true;
    }
    return true;
}

bool sl_text_reader_next(sl_text_chunk_reader *reader, size_t size, char delimiter, sl_text_chunk *chunk,
                         sl_error *err) {
    sl_buffer *text = &chunk->text;
    do {
        if (!read_lines(reader, size, delimiter, text, err)) return false;
        size_t skipped = 0;
        for (; reader->line < reader->first_line && skipped < text->len; reader->line++)
            skipped += sl_get_line_length(text->data + skipped, text->len - skipped);
        if (skipped) remove_prefix(text, skipped);
    } while (!text->len && !reader->eof);
    chunk->line = reader->line;
    reader->line += sl_count_lines(text->data, text->len);
    return true;
}

void sl_text_reader_decode(const sl_text_chunk_reader *reader, sl_text_chunk *chunk) {
    if (reader->encoding->kind != SL_ENCODING_TABLE) return;
    const sl_buffer undecoded = chunk->text;
    chunk->text = chunk->scratch;
    chunk->text.len = 0;
    chunk->scratch = undecoded;
    sl_code_page_decode(&reader->encoding->page, &undecoded, &chunk->text);
}

void sl_text_reader_free(sl_text_chunk_reader *reader) {
    sl_buffer_free(&reader->undecoded);
    sl_buffer_free(&reader->rest);
}

void sl_text_chunk_free(sl_text_chunk *chunk) {
    sl_buffer_free(&chunk->text);
    sl_buffer_free(&chunk->scratch);
}
