/* object_splitter.h: finds the boundaries of the objects of a JSON export, one chunk at a time. Supported layouts: JSON
 * Lines; an array or a sequence of objects with any whitespace; an envelope such as {"orders": [...], "next": null}, of
 * which only the array is read. */
#pragma once
#include "stage/formats/row_source_util.h"

typedef struct {
    sl_byte_stream *stream;
    size_t chunk_size;
    sl_buffer rest; /* input read beyond the last chunk */
    int64_t line;   /* the line on which `rest` starts */
    bool is_json_lines, in_array, in_envelope, stream_eof, finished;
} sl_object_splitter;

/* Must be zero-initialized. */
typedef struct {
    sl_buffer text;
    sl_buffer bounds; /* unless is_json_lines: start and end offset (uint32_t) of each object */
    bool is_json_lines;
    size_t pos, bounds_offset;
    int64_t line; /* the line at `pos` */
} sl_object_chunk;

/* Takes ownership of `stream`. Close `splitter` even on failure. An object is treated as an
 * envelope only if none of its keys is in options->known_names. */
[[nodiscard]] bool sl_object_splitter_open(sl_object_splitter *splitter, sl_byte_stream *stream,
                                           const sl_member_options *options, bool allow_envelope, sl_error *err);
/* Requires !splitter->finished. Replaces *chunk with the next objects, possibly none. */
[[nodiscard]] bool sl_object_splitter_read(sl_object_splitter *splitter, sl_object_chunk *chunk, sl_error *err);
void sl_object_splitter_close(sl_object_splitter *splitter); /* accepts a zeroed struct; zeroes it */

/* Gets the next object's text, trimmed and non-empty but not validated. Returns false after the last. */
bool sl_object_chunk_next(sl_object_chunk *chunk, sl_text *text, int64_t *line);
void sl_object_chunk_free(sl_object_chunk *chunk);
