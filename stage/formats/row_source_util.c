#include "stage/formats/row_source_util.h"

#include <assert.h>

#include "base/parallel.h"
#include "base/utf8.h"
#include "types/integer_format.h"

bool sl_is_valid_cell_text(sl_text text) {
    return text.len == 0 || (!memchr(text.data, 0, text.len) && sl_is_valid_utf8(text));
}

bool sl_extend_chunk(sl_byte_stream *stream, sl_buffer *chunk, size_t chunk_size, bool *eof, sl_error *err) {
    if (chunk->len >= SL_MAX_SOURCE_ROW_SIZE) {
        sl_error_set(err, SL_BAD_DATA, "a row is over %d MiB, which is the limit", SL_MAX_SOURCE_ROW_SIZE >> 20);
        return sl_fail_hint(err, "The file may be damaged: export it again, under the same name.");
    }
    /* Doubling keeps the total time of rescanning a long row linear. */
    const size_t read_size = SL_MIN(SL_MAX(chunk_size, chunk->len), SL_MAX_SOURCE_ROW_SIZE - chunk->len);
    return sl_stream_append(stream, chunk, read_size, eof, err);
}

void sl_split_chunk(sl_buffer *chunk, size_t offset, sl_buffer *rest) {
    assert(offset <= chunk->len);
    rest->len = 0;
    sl_buffer_add(rest, chunk->data + offset, chunk->len - offset);
    chunk->len = offset;
}

bool sl_is_known_name(sl_names known_names, sl_text name) {
    sl_arena scratch = {};
    const bool found = name.len > 0 && sl_name_find(known_names, sl_arena_strdup(&scratch, name)) != SL_NAME_NOT_FOUND;
    sl_arena_free(&scratch);
    return found;
}

bool sl_parse_index(sl_text text, uint32_t *index) {
    uint64_t number = 0;
    for (uint32_t i = 0; i < text.len; i++) {
        number = number * 10 + (uint64_t)(text.data[i] - '0');
        if (!sl_is_digit(text.data[i]) || number > UINT32_MAX) return false;
    }
    *index = (uint32_t)number;
    return text.len > 0;
}

bool sl_read_row_serially(const sl_row_source *rows, sl_row *row, bool *has_row, sl_error *err) {
    do {
        if (!*has_row && !(sl_check_interrupt(err) && rows->read_chunk(rows->context, 0, has_row, err))) return false;
        if (!*has_row) return true;
        if (!rows->next_row(rows->context, 0, row, has_row, err)) return false;
    } while (!*has_row);
    return true;
}
