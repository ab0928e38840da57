#include "stage/formats/byte_stream.h"

#include <assert.h>

#include "base/encoding.h"
#include "base/file.h"
#include "base/parallel.h"

enum { BLOCK_SIZE = 128 << 10 };

static bool read_fully(sl_byte_stream *stream, char *data, size_t len, size_t *read_size, sl_error *err) {
    for (*read_size = 0; *read_size < len && !stream->eof;) {
        size_t n = 0;
        if (!stream->read(stream, data + *read_size, len - *read_size, &n, err)) return false;
        stream->eof = n == 0;
        *read_size += n;
    }
    return true;
}

bool sl_stream_read(sl_byte_stream *stream, void *data, size_t len, size_t *read_size, sl_error *err) {
    size_t head_size = 0;
    if (stream->position < stream->head.len) {
        head_size = SL_MIN(len, stream->head.len - (size_t)stream->position);
        memcpy(data, stream->head.data + stream->position, head_size);
    }
    const bool ok = read_fully(stream, (char *)data + head_size, len - head_size, read_size, err);
    *read_size += head_size;
    stream->position += *read_size;
    return ok;
}

bool sl_stream_append(sl_byte_stream *stream, sl_buffer *buffer, size_t len, bool *eof, sl_error *err) {
    size_t read_size = 0;
    const bool ok = sl_stream_read(stream, sl_buffer_reserve(buffer, len), len, &read_size, err);
    buffer->len += read_size;
    *eof = read_size < len;
    return ok;
}

bool sl_stream_drain(sl_byte_stream *stream, sl_error *err) {
    sl_buffer block = {};
    bool ok = true;
    for (bool eof = false; ok && !eof; block.len = 0)
        ok = sl_check_interrupt(err) && sl_stream_append(stream, &block, BLOCK_SIZE, &eof, err);
    sl_buffer_free(&block);
    return ok;
}

bool sl_stream_copy_to_file(sl_byte_stream *stream, int fd, sl_error *err) {
    sl_buffer block = {};
    bool ok = true;
    for (bool eof = false; ok && !eof; block.len = 0) {
        const uint64_t offset = stream->position;
        ok = sl_check_interrupt(err) && sl_stream_append(stream, &block, BLOCK_SIZE, &eof, err) &&
             sl_write_at(fd, block.data, block.len, offset, "a temporary copy of an export", err);
    }
    sl_buffer_free(&block);
    return ok;
}

bool sl_stream_peek(sl_byte_stream *stream, sl_text *head, sl_error *err) {
    assert(stream->head.data || stream->position == 0);
    const bool ok = stream->head.data || read_fully(stream, sl_buffer_reserve(&stream->head, SL_PEEK_SIZE),
                                                    SL_PEEK_SIZE, &stream->head.len, err);
    *head = sl_buffer_to_text(&stream->head);
    return ok;
}

void sl_stream_free(sl_byte_stream *stream) {
    while (stream) {
        sl_byte_stream *inner = stream->inner;
        if (stream->release) stream->release(stream);
        sl_buffer_free(&stream->head);
        free(stream);
        stream = inner;
    }
}

typedef struct {
    sl_byte_stream stream;
    int fd;
    const char *name;
    uint64_t offset;
    sl_text content; /* replaces `fd` in a stream from memory */
} file_stream;

static bool read_file(sl_byte_stream *stream, char *data, size_t len, size_t *read_size, sl_error *err) {
    file_stream *file = (file_stream *)stream;
    if (!sl_read_at(file->fd, data, len, file->offset, read_size, file->name, err)) return false;
    file->offset += *read_size;
    stream->eof = *read_size < len;
    return true;
}

sl_byte_stream *sl_stream_from_file(int fd, const char *name) {
    file_stream *file = sl_alloc(1, sizeof *file);
    *file = (file_stream){.stream.read = read_file, .fd = fd, .name = name};
    return &file->stream;
}

static bool read_memory(sl_byte_stream *stream, char *data, size_t len, size_t *read_size, sl_error *) {
    file_stream *file = (file_stream *)stream;
    *read_size = SL_MIN(len, file->content.len - file->offset);
    memcpy(data, file->content.data + file->offset, *read_size);
    file->offset += *read_size;
    return true;
}

sl_byte_stream *sl_stream_from_memory(sl_text content) {
    file_stream *file = sl_alloc(1, sizeof *file);
    *file = (file_stream){.stream.read = read_memory, .content = content};
    return &file->stream;
}

typedef struct {
    sl_byte_stream stream;
    sl_converter converter;
    const char *encoding;
    sl_buffer input, output;
    size_t output_offset; /* bytes of `output` already returned */
    bool input_eof;
} transcoder;

static bool transcode_block(transcoder *t, sl_error *err) {
    if (!sl_stream_append(t->stream.inner, &t->input, BLOCK_SIZE, &t->input_eof, err)) return false;
    t->output.len = t->output_offset = 0;
    sl_text rest = sl_buffer_to_text(&t->input);
    const sl_conversion_result result = sl_converter_convert(t->converter, &rest, &t->output);
    if (result == SL_CONVERSION_INVALID || (result == SL_CONVERSION_TRUNCATED && t->input_eof)) {
        sl_error_set(err, SL_BAD_DATA, "the file has bytes that are not %s", t->encoding);
        return sl_fail_hint(err, "Export it again as UTF-8.");
    }
    memmove(t->input.data, rest.data, rest.len);
    t->input.len = rest.len;
    return true;
}

static bool read_transcoded(sl_byte_stream *stream, char *data, size_t len, size_t *read_size, sl_error *err) {
    transcoder *t = (transcoder *)stream;
    while (t->output_offset == t->output.len && !t->input_eof)
        if (!transcode_block(t, err)) return false;
    *read_size = SL_MIN(len, t->output.len - t->output_offset);
    sl_put_bytes(data, sl_buffer_to_text(&t->output).data + t->output_offset, *read_size);
    t->output_offset += *read_size;
    return true;
}

static void release_transcoder(sl_byte_stream *stream) {
    transcoder *t = (transcoder *)stream;
    sl_converter_close(t->converter);
    sl_buffer_free(&t->input);
    sl_buffer_free(&t->output);
}

bool sl_stream_convert_to_utf8(sl_byte_stream **stream, const char *encoding, sl_error *err) {
    sl_text head;
    if (!sl_stream_peek(*stream, &head, err)) return false;
    /* JSON and XML start with an ASCII character, so a zero byte in it identifies UTF-16 without a BOM. */
    if (sl_text_has_prefix(head, SL_TEXT("\xFF\xFE")) || (head.len > 1 && !head.data[1])) encoding = "UTF-16LE";
    else if (sl_text_has_prefix(head, SL_TEXT("\xFE\xFF")) || (head.len > 1 && !head.data[0])) encoding = "UTF-16BE";
    if (!encoding || sl_text_has_prefix(head, SL_TEXT("\xEF\xBB\xBF"))) return true;
    sl_converter converter = sl_converter_open(encoding);
    if (!converter) return sl_fail_errno(err, "cannot read the encoding %s", encoding);
    transcoder *t = sl_alloc(1, sizeof *t);
    *t = (transcoder){.stream = {.read = read_transcoded, .release = release_transcoder, .inner = *stream},
                      .converter = converter,
                      .encoding = encoding};
    *stream = &t->stream;
    return true;
}

bool sl_check_unpacked_size(uint64_t packed_size, uint64_t unpacked_size, sl_error *err) {
    if (unpacked_size <= SL_UNPACK_CHECK_THRESHOLD || unpacked_size / SL_MAX_UNPACK_RATIO <= packed_size) return true;
    sl_error_set(err, SL_BAD_DATA, "the file unpacks to over %zu MiB and over %d times its size, which is the limit",
                 SL_UNPACK_CHECK_THRESHOLD / SL_MIB, SL_MAX_UNPACK_RATIO);
    return sl_fail_hint(err, "If it is a real export, supply it as CSV that is not packed.");
}

void sl_set_corrupt_archive_error(sl_error *err, const char *reason) {
    sl_error_set(err, SL_BAD_DATA, "the file is damaged: %s", reason);
    sl_error_set_hint(err, "Download or export it again, under the same name.");
}
