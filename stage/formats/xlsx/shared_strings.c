#include "stage/formats/xlsx/shared_strings.h"

#include "base/parallel.h"
#include "stage/formats/xlsx/xml_chunker.h"

/* A span is offset << LENGTH_BITS | length. At the default chunk size, 8 MiB of spans and 24 MiB of text stay in
 * memory. */
enum { LENGTH_BITS = 27, SPAN_MEMORY_CHUNKS = 32, TEXT_MEMORY_CHUNKS = 96 };
static_assert(SL_MAX_SOURCE_ROW_SIZE < 1 << LENGTH_BITS, "a string length must fit in LENGTH_BITS");

typedef struct {
    alignas(SL_CACHE_LINE) sl_buffer chunk, texts, spans;
    bool is_valid_text;
} worker_state;

typedef struct {
    sl_shared_strings *strings;
    sl_xml_chunker chunker;
    worker_state *workers;
} load_state;

static bool read_chunk(void *context, size_t worker_index, bool *has_chunk, sl_error *err) {
    load_state *s = context;
    *has_chunk = !s->chunker.finished;
    return !*has_chunk || sl_xml_chunker_next(&s->chunker, &s->workers[worker_index].chunk, err);
}

/* Fast path for <si><t>text</t></si>. */
static bool parse_string_fast(sl_xml_scanner *xml, sl_buffer *texts) {
    if (memcmp(xml->pos, "<si><t>", 7) != 0) return false;
    const char *start = xml->pos + 7, *end = memchr(start, '<', (size_t)(xml->end - start));
    if (!end || memcmp(end, "</t></si>", 9) != 0 || !sl_xml_is_literal(sl_make_text(start, (size_t)(end - start))))
        return false;
    sl_buffer_add(texts, start, (size_t)(end - start));
    xml->pos = end + 9;
    return true;
}

static bool parse_next_string(sl_xml_scanner *xml, sl_buffer *texts) {
    if (parse_string_fast(xml, texts)) return true;
    sl_xml_tag tag;
    do {
        if (!sl_xml_next_tag(xml, &tag)) return false;
    } while (!SL_TAG_IS(tag, "si"));
    xml->malformed = tag.kind == SL_TAG_CLOSE;
    sl_xml_append_string(xml, &tag, texts);
    return !xml->malformed;
}

static bool process_chunk(void *context, size_t worker_index, sl_error *err) {
    worker_state *w = &((load_state *)context)->workers[worker_index];
    sl_xml_scanner xml = sl_xml_from_buffer(&w->chunk);
    w->texts.len = w->spans.len = 0;
    for (size_t start = 0; parse_next_string(&xml, &w->texts); start = w->texts.len) {
        const uint64_t span = (uint64_t)start << LENGTH_BITS | (w->texts.len - start);
        sl_buffer_add(&w->spans, &span, sizeof span);
        sl_buffer_add_byte(&w->texts, ' '); /* keeps invalid UTF-8 from becoming valid across strings */
    }
    w->is_valid_text = sl_is_valid_cell_text(sl_buffer_to_text(&w->texts));
    return !xml.malformed || sl_fail_corrupt_archive(err, "its texts are not valid XML");
}

static bool emit_chunk(void *context, size_t worker_index, sl_error *err) {
    const load_state *s = context;
    const worker_state *w = &s->workers[worker_index];
    sl_shared_strings *strings = s->strings;
    uint64_t *spans = (uint64_t *)(void *)w->spans.data;
    const size_t count = w->spans.len / sizeof *spans;
    for (size_t i = 0; i < count; i++) spans[i] += sl_spill_get_size(&strings->texts) << LENGTH_BITS;
    strings->count += count;
    strings->all_valid &= w->is_valid_text;
    if (!sl_spill_append(&strings->spans, spans, w->spans.len, err) ||
        !sl_spill_append(&strings->texts, w->texts.data, w->texts.len, err))
        return false;
    return sl_spill_get_size(&strings->texts) <= UINT64_MAX >> LENGTH_BITS ||
           sl_fail_corrupt_archive(err, "it has over 128 GiB of text");
}

bool sl_shared_strings_read(sl_shared_strings *strings, sl_byte_stream *stream, size_t thread_count, size_t chunk_size,
                            sl_error *err) {
    *strings = (sl_shared_strings){.spans.memory_limit = SPAN_MEMORY_CHUNKS * chunk_size,
                                   .texts.memory_limit = TEXT_MEMORY_CHUNKS * chunk_size,
                                   .all_valid = true};
    load_state s = {.strings = strings, .workers = sl_alloc_workers(thread_count, sizeof *s.workers)};
    const bool ok = sl_xml_chunker_open(&s.chunker, stream, (sl_xml_list){.list_name = "sst", .item_name = "si"},
                                        chunk_size, err) &&
                    sl_pipeline_run(&(sl_pipeline){.context = &s,
                                                   .read_chunk = read_chunk,
                                                   .process_chunk = process_chunk,
                                                   .emit_chunk = emit_chunk},
                                    s.chunker.stream_eof ? 1 : thread_count, err);
    for (size_t i = 0; i < thread_count; i++) {
        sl_buffer_free(&s.workers[i].chunk);
        sl_buffer_free(&s.workers[i].texts);
        sl_buffer_free(&s.workers[i].spans);
    }
    free(s.workers);
    sl_xml_chunker_close(&s.chunker);
    return ok;
}

bool sl_shared_strings_get(const sl_shared_strings *strings, uint64_t index, sl_shared_strings_cache *cache,
                           sl_arena *arena, sl_text *text, sl_error *err) {
    if (index >= strings->count) return sl_fail_corrupt_archive(err, "a cell refers to a text that is missing");
    uint64_t span = 0;
    const char *stored = sl_spill_read(&strings->spans, index * sizeof span, sizeof span, &cache->spans, arena, err);
    if (!stored) return false;
    memcpy(&span, stored, sizeof span);
    const size_t len = span & ((1U << LENGTH_BITS) - 1);
    *text = sl_make_text(sl_spill_read(&strings->texts, span >> LENGTH_BITS, len, &cache->texts, arena, err), len);
    return text->data;
}

void sl_shared_strings_cache_free(sl_shared_strings_cache *cache) {
    free(cache->spans);
    free(cache->texts);
}

void sl_shared_strings_free(sl_shared_strings *strings) {
    sl_spill_free(&strings->spans);
    sl_spill_free(&strings->texts);
}
