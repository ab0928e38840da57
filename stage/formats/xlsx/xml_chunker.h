/* xml_chunker.h: splits a large XML list (rows of sheetData, strings of sst) into chunks of complete items. */
#pragma once
#include "stage/formats/xlsx/xml.h"

typedef struct {
    const char *list_name, *item_name;
    const char *key_name; /* may be NULL; adjacent items with the same value of this attribute stay in one chunk */
    void (*visit_outer_tag)(void *context, sl_xml_tag tag); /* may be NULL; gets the tags before and after the list */
    void *context;
} sl_xml_list;

typedef struct {
    sl_xml_list list;
    sl_byte_stream *stream;
    size_t chunk_size;
    sl_buffer item_start, list_end; /* `<x:row` and `</x:sheetData`, with this file's namespace prefix */
    sl_buffer rest;                 /* input read beyond the last chunk; starts with an item */
    bool stream_eof, finished;
} sl_xml_chunker;

/* Takes ownership of `stream` and reads up to the list's first item. Close `chunker` even on failure. */
[[nodiscard]] bool sl_xml_chunker_open(sl_xml_chunker *chunker, sl_byte_stream *stream, sl_xml_list list,
                                       size_t chunk_size, sl_error *err);
/* Requires !chunker->finished. Replaces *chunk with the next items, possibly none, and zeroes its padding. */
[[nodiscard]] bool sl_xml_chunker_next(sl_xml_chunker *chunker, sl_buffer *chunk, sl_error *err);
void sl_xml_chunker_close(sl_xml_chunker *chunker); /* accepts a zeroed struct; zeroes it */

static inline sl_xml_scanner sl_xml_from_buffer(const sl_buffer *buffer) {
    const sl_text text = sl_buffer_to_text(buffer);
    return (sl_xml_scanner){.pos = text.data, .end = text.data + text.len};
}
