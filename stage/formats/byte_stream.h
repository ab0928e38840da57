/* byte_stream.h: sequential, single-pass byte streams. Streams can be layered: UTF-16 over gzip over a file. A stream
 * owns its `inner` stream. Invalid data is reported as SL_BAD_DATA, as in container.h. */
#pragma once
#include "base/buffer.h"
#include "base/memory.h"

/* Unpacked sizes up to this are always allowed. Above it, the limit is SL_MAX_UNPACK_RATIO times the packed size. */
constexpr size_t SL_UNPACK_CHECK_THRESHOLD = 256 * SL_MIB;
enum { SL_MAX_UNPACK_RATIO = 200 };

/* The maximum size that sl_stream_peek returns. */
enum { SL_PEEK_SIZE = 4096 };

typedef struct sl_byte_stream sl_byte_stream;

/* The base struct: the first field of each stream implementation. */
struct sl_byte_stream {
    /* *read_size may be less than `len`. It is 0 only at EOF, after checksums have been verified. */
    bool (*read)(sl_byte_stream *stream, char *data, size_t len, size_t *read_size, sl_error *err);
    void (*release)(sl_byte_stream *stream); /* frees the implementation's state; may be NULL */
    sl_byte_stream *inner;
    sl_buffer head;
    uint64_t position;
    bool eof;
};

/* *read_size is less than `len` only at EOF. */
[[nodiscard]] bool sl_stream_read(sl_byte_stream *stream, void *data, size_t len, size_t *read_size, sl_error *err);
/* Appends up to `len` bytes to `buffer`. Sets *eof if fewer were available. */
[[nodiscard]] bool sl_stream_append(sl_byte_stream *stream, sl_buffer *buffer, size_t len, bool *eof, sl_error *err);
/* Reads to EOF, so that checksums are verified. */
[[nodiscard]] bool sl_stream_drain(sl_byte_stream *stream, sl_error *err);
/* Writes the whole of a stream that was not yet read to the empty file `fd`. */
[[nodiscard]] bool sl_stream_copy_to_file(sl_byte_stream *stream, int fd, sl_error *err);
/* Sets *head to the first bytes without consuming them; valid as long as `stream`. Call it before any read. */
[[nodiscard]] bool sl_stream_peek(sl_byte_stream *stream, sl_text *head, sl_error *err);
void sl_stream_free(sl_byte_stream *stream); /* accepts NULL */

/* Borrows `fd` and `name`. */
sl_byte_stream *sl_stream_from_file(int fd, const char *name);
sl_byte_stream *sl_stream_from_memory(sl_text content); /* borrows `content` */
/* Decompresses all concatenated gzip members. */
sl_byte_stream *sl_stream_gunzip(sl_byte_stream *packed);
/* Decompresses raw deflate data. The output must match `size` and `crc`. */
sl_byte_stream *sl_stream_inflate(sl_byte_stream *packed, uint64_t size, uint32_t crc);
/* Makes *stream yield UTF-8: converts from UTF-16 if that is detected, else from `encoding` unless it is NULL. */
[[nodiscard]] bool sl_stream_convert_to_utf8(sl_byte_stream **stream, const char *encoding, sl_error *err);

/* Returns false and sets *err if `unpacked_size` exceeds the limit (see SL_UNPACK_CHECK_THRESHOLD). */
[[nodiscard]] bool sl_check_unpacked_size(uint64_t packed_size, uint64_t unpacked_size, sl_error *err);
/* Sets *err for a truncated or corrupt archive or workbook. */
void sl_set_corrupt_archive_error(sl_error *err, const char *reason);
#define sl_fail_corrupt_archive(err, reason) (sl_set_corrupt_archive_error((err), (reason)), false)
