#include "stage/formats/xlsx/xml_chunker.h"

#include <assert.h>

static const char TRUNCATED_PART[] = "one of its parts ends too early";

static bool extend_chunk(sl_xml_chunker *chunker, sl_buffer *chunk, sl_error *err) {
    if (chunker->stream_eof) return sl_fail_corrupt_archive(err, TRUNCATED_PART);
    return sl_extend_chunk(chunker->stream, chunk, chunker->chunk_size, &chunker->stream_eof, err);
}

/* Returns the end of the last complete tag, or of the input if only text follows that. */
static const char *visit_outer_tags(const sl_xml_list *list, sl_xml_scanner xml) {
    const char *end = xml.pos;
    for (sl_xml_tag tag; sl_xml_next_tag(&xml, &tag); end = xml.pos) list->visit_outer_tag(list->context, tag);
    return xml.malformed ? end : xml.end;
}

static void consume_rest(sl_xml_chunker *chunker, const char *end) {
    chunker->rest.len -= (size_t)(end - chunker->rest.data);
    memmove(chunker->rest.data, end, chunker->rest.len);
}

/* `rest` must hold the input that follows the list. */
static bool finish_list(sl_xml_chunker *chunker, sl_error *err) {
    chunker->finished = true;
    while (chunker->list.visit_outer_tag) {
        consume_rest(chunker, visit_outer_tags(&chunker->list, sl_xml_from_buffer(&chunker->rest)));
        if (chunker->stream_eof) break;
        if (!extend_chunk(chunker, &chunker->rest, err)) return false;
    }
    chunker->rest.len = 0;
    return sl_stream_drain(chunker->stream, err);
}

/* Finds the start tag of the list or, if there is no list, the end tag of the document. */
static bool find_list(sl_xml_scanner *xml, const char *list_name, sl_xml_tag *tag) {
    for (int64_t depth = 0; sl_xml_next_tag(xml, tag);) {
        if (sl_text_equal(tag->name, sl_text_from_cstr(list_name))) return true;
        depth += (tag->kind == SL_TAG_OPEN) - (tag->kind == SL_TAG_CLOSE);
        if (depth == 0) return true;
    }
    return false;
}

bool sl_xml_chunker_open(sl_xml_chunker *chunker, sl_byte_stream *stream, sl_xml_list list, size_t chunk_size,
                         sl_error *err) {
    *chunker = (sl_xml_chunker){.list = list, .stream = stream, .chunk_size = chunk_size};
    if (!sl_stream_convert_to_utf8(&chunker->stream, nullptr, err)) return false;
    sl_xml_scanner xml;
    sl_xml_tag tag;
    do {
        if (!extend_chunk(chunker, &chunker->rest, err)) return false;
        xml = sl_xml_from_buffer(&chunker->rest);
    } while (!find_list(&xml, list.list_name, &tag));
    if (tag.kind != SL_TAG_OPEN) return finish_list(chunker, err);
    if (list.visit_outer_tag) visit_outer_tags(&list, (sl_xml_scanner){.pos = chunker->rest.data, .end = xml.pos});
    sl_buffer_printf(&chunker->item_start, "<%.*s%s", SL_TEXT_ARGS(tag.prefix), list.item_name);
    sl_buffer_printf(&chunker->list_end, "</%.*s%s", SL_TEXT_ARGS(tag.prefix), list.list_name);
    consume_rest(chunker, xml.pos);
    return true;
}

/* Returns the last occurrence of `tag` in [start, end), or NULL. */
static const char *find_last_tag_in_range(const char *start, const char *end, const sl_buffer *tag) {
    for (const char *pos = end; (pos = memrchr(start, '<', (size_t)(pos - start)));) {
        if ((size_t)(end - pos) <= tag->len || memcmp(pos, tag->data, tag->len) != 0) continue;
        if (pos[tag->len] == '>' || pos[tag->len] == '/' || sl_is_markup_space(pos[tag->len])) return pos;
    }
    return nullptr;
}

/* Returns the last occurrence of `tag` in [start, end) outside comments and CDATA, or NULL. Sets *segment to the end of
 * the last comment or CDATA before it, or to `start`. */
static const char *find_last_tag(const char *start, const char *end, const sl_buffer *tag, const char **segment) {
    const char *match = nullptr;
    while (start && start < end) {
        const char *markup = start;
        do markup = memchr(markup + 1, '!', (size_t)(end - markup - 1));
        while (markup && markup[-1] != '<');
        const char *last = find_last_tag_in_range(start, markup ? markup - 1 : end, tag);
        if (last) {
            match = last;
            *segment = start;
        }
        start = markup ? sl_xml_skip_markup(markup - 1, end) : nullptr;
    }
    return match;
}

/* Returns false if the tag at `item` is incomplete. */
static bool get_item_key(const sl_xml_chunker *chunker, const char *item, const char *end, sl_text *key) {
    sl_xml_scanner xml = {.pos = item, .end = end};
    sl_xml_tag tag;
    if (!sl_xml_next_tag(&xml, &tag)) return false;
    *key = sl_xml_find_attribute(tag, sl_text_from_cstr(chunker->list.key_name));
    return true;
}

/* Returns the start of the last item of `chunk` that does not continue the one before it, or NULL. */
static const char *find_split(const sl_xml_chunker *chunker, const sl_buffer *chunk) {
    const char *const end = chunk->data + chunk->len, *segment = nullptr;
    const char *split = find_last_tag(chunk->data, end, &chunker->item_start, &segment);
    while (split && chunker->list.key_name) {
        const char *previous = find_last_tag_in_range(segment, split, &chunker->item_start);
        if (!previous) previous = find_last_tag(chunk->data, split, &chunker->item_start, &segment);
        sl_text key, previous_key;
        if (previous && get_item_key(chunker, split, end, &key) &&
            get_item_key(chunker, previous, end, &previous_key) && (key.len == 0 || !sl_text_equal(key, previous_key)))
            break;
        split = previous;
    }
    return split;
}

bool sl_xml_chunker_next(sl_xml_chunker *chunker, sl_buffer *chunk, sl_error *err) {
    assert(!chunker->finished);
    chunk->len = 0;
    sl_buffer_add_text(chunk, sl_buffer_to_text(&chunker->rest));
    if (chunk->len < chunker->chunk_size / 2 && !chunker->stream_eof && !extend_chunk(chunker, chunk, err))
        return false;
    for (;;) {
        const char *split = chunker->stream_eof ? nullptr : find_split(chunker, chunk);
        if (split && split > chunk->data) {
            sl_split_chunk(chunk, (size_t)(split - chunk->data), &chunker->rest);
            break;
        }
        const char *segment = nullptr;
        if ((split = find_last_tag(chunk->data, chunk->data + chunk->len, &chunker->list_end, &segment))) {
            sl_split_chunk(chunk, (size_t)(split - chunk->data), &chunker->rest);
            if (!finish_list(chunker, err)) return false;
            break;
        }
        if (!extend_chunk(chunker, chunk, err)) return false;
    }
    memset(chunk->data + chunk->len, 0, SL_BUFFER_PADDING);
    return true;
}

void sl_xml_chunker_close(sl_xml_chunker *chunker) {
    sl_stream_free(chunker->stream);
    sl_buffer_free(&chunker->item_start);
    sl_buffer_free(&chunker->list_end);
    sl_buffer_free(&chunker->rest);
    *chunker = (sl_xml_chunker){};
}
