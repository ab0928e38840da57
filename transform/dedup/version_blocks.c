/* An entry has a short or a long head; the rest of its key, after the prefix that the previous key shares; its text,
 * unless that is its line; and the tail that follows the text. Fixed widths are faster to decode than varints. */
#include "transform/dedup/version_blocks.h"

#include "base/parallel.h"

enum { BLOCK_SIZE = SL_SLICE_SIZE / 2, LONG_HEAD = UINT8_MAX };
/* The members of sl_version_header from latest_len on, which few neighbours differ in. */
enum { SHAPE_OFFSET = offsetof(sl_version_header, latest_len), SHAPE_SIZE = sizeof(sl_version_header) - SHAPE_OFFSET };
enum { INPUT_BITS = 14, LINE_BITS = 28, CHUNK_BITS = 22, ROW_BITS = 18, TEXT_BITS = 14 };

/* For an entry whose numbers fit, and whose shape and tail length are those of the last long head. */
typedef struct [[gnu::packed, gnu::may_alias]] {
    uint8_t shared_len, suffix_len;
    uint64_t location; /* input index, line and chunk index */
    uint32_t position; /* row index in the chunk, and text length */
} short_head;

typedef struct [[gnu::packed, gnu::may_alias]] {
    uint8_t marker; /* LONG_HEAD */
    uint32_t shared_len, suffix_len, tail_len;
    uint32_t line_len; /* 0 if it has no line, or its text is the line */
    sl_version_header header;
} long_head;

/* Loads its parts separately, since a wider load would wait for a recent store to a flag. */
static inline uint64_t get_shape(const sl_version_header *header) {
    static_assert(SHAPE_SIZE == sizeof(uint32_t) + 2);
    const uint8_t *bytes = (const uint8_t *)header + SHAPE_OFFSET;
    uint32_t lengths = 0;
    memcpy(&lengths, bytes, sizeof lengths);
    return le32toh(lengths) | (uint64_t)bytes[4] << 32 | (uint64_t)bytes[5] << 40;
}

static inline uint64_t extract_bits(uint64_t bits, uint32_t shift, uint32_t width) {
    return bits >> shift & (((uint64_t)1 << width) - 1);
}

/* Eight bytes after each text must be readable. */
static inline uint32_t count_shared_bytes(sl_text a, sl_text b) {
    const uint32_t limit = SL_MIN(a.len, b.len);
    for (uint32_t len = 0; len < limit; len += sizeof(uint64_t)) {
        const uint64_t difference = sl_load_word(a.data + len) ^ sl_load_word(b.data + len);
        if (difference) return SL_MIN(limit, len + (uint32_t)__builtin_ctzll(difference) / 8);
    }
    return limit;
}

static void start_block(sl_version_encoder *encoder, sl_text first_key) {
    const sl_checkpoint_block block = {.offset = encoder->first_keys.len, .first_key.len = first_key.len};
    sl_buffer_add_text(&encoder->first_keys, first_key);
    sl_buffer_add(&encoder->blocks, &block, sizeof block);
    encoder->shape = UINT64_MAX;
    encoder->open_block = (sl_checkpoint_block *)(encoder->blocks.data + encoder->blocks.len) - 1;
}

static inline char *put_head(sl_version_encoder *encoder, char *out, const sl_version_header *header,
                             uint32_t shared_len, uint32_t suffix_len, uint32_t tail_len, uint32_t line_len) {
    const uint64_t shape = get_shape(header), chunk_index = header->sequence >> 32;
    const uint32_t row_index = (uint32_t)header->sequence;
    if (shape == encoder->shape && tail_len == encoder->tail_len && shared_len < LONG_HEAD && suffix_len <= UINT8_MAX &&
        !(line_len | header->input_index >> INPUT_BITS | header->line >> LINE_BITS | chunk_index >> CHUNK_BITS |
          row_index >> ROW_BITS | header->text_len >> TEXT_BITS)) {
        *(short_head *)out =
            (short_head){.shared_len = (uint8_t)shared_len,
                         .suffix_len = (uint8_t)suffix_len,
                         .location = (chunk_index << LINE_BITS | header->line) << INPUT_BITS | header->input_index,
                         .position = header->text_len << ROW_BITS | row_index};
        return out + sizeof(short_head);
    }
    encoder->shape = shape;
    encoder->tail_len = tail_len;
    *(long_head *)out = (long_head){LONG_HEAD, shared_len, suffix_len, tail_len, line_len, *header};
    return out + sizeof(long_head);
}

void sl_encode_version(sl_version_encoder *encoder, sl_text key, const sl_version *version, uint32_t line_len,
                       bool has_groups) {
    const sl_version_header *header = version->header;
    const sl_text text = sl_version_get_text(version);
    const uint32_t group_len = has_groups && header->group_len ? header->group_len : key.len;
    const uint32_t tail_len = (uint32_t)(version->end - text.data) - text.len;
    uint32_t shared_len = encoder->open_block ? count_shared_bytes(encoder->previous_key, key) : 0;
    if (!encoder->open_block || (encoder->open_block->decoded_size >= BLOCK_SIZE && shared_len < group_len)) {
        start_block(encoder, sl_make_text(key.data, group_len));
        shared_len = 0;
    }
    encoder->previous_key = key;
    const bool is_text_line = line_len && line_len == text.len; /* `history` only adds to the text */
    char *const start = sl_buffer_reserve(&encoder->data, sizeof(long_head) + key.len + text.len + tail_len);
    char *out =
        put_head(encoder, start, header, shared_len, key.len - shared_len, tail_len, is_text_line ? 0 : line_len);
    out = sl_put_bytes(out, key.data + shared_len, key.len - shared_len);
    if (!is_text_line) out = sl_put_bytes(out, text.data, text.len);
    out = sl_put_bytes(out, text.data + text.len, tail_len);
    sl_buffer_set_end(&encoder->data, out);
    sl_checkpoint_block *block = encoder->open_block;
    block->size += (size_t)(out - start);
    block->lines_size += line_len;
    block->decoded_size += sl_get_record_size(key.len, sizeof *header + text.len + tail_len);
}

void sl_version_encoder_retain_key(sl_version_encoder *encoder) {
    if (!encoder->open_block || encoder->previous_key.data == encoder->key_copy.data) return;
    encoder->key_copy.len = 0;
    sl_buffer_add_text(&encoder->key_copy, encoder->previous_key);
    encoder->previous_key = sl_buffer_to_text(&encoder->key_copy);
}

static sl_checkpoint_blocks get_blocks(const sl_version_encoder *encoder) {
    return (sl_checkpoint_blocks){(sl_checkpoint_block *)encoder->blocks.data,
                                  encoder->blocks.len / sizeof(sl_checkpoint_block)};
}

bool sl_store_encoded_slice(sl_version_encoder *encoder, sl_checkpoint_writer *writer, sl_text lines, sl_error *err) {
    const sl_checkpoint_blocks blocks = get_blocks(encoder);
    uint64_t start = 0, lines_start = 0;
    if (!sl_checkpoint_append(writer, sl_buffer_to_text(&encoder->data), &start, err) ||
        (writer->index.traits.has_lines && !sl_checkpoint_append(writer, lines, &lines_start, err)))
        return false;
    for (size_t i = 0, offset = 0, lines_offset = 0; i < blocks.count; i++) {
        sl_checkpoint_block *block = &blocks.items[i];
        block->first_key.data = encoder->first_keys.data + block->offset;
        block->offset = start + offset;
        block->lines_offset = lines_start + lines_offset;
        block->digest = sl_digest_checkpoint_block(sl_make_text(encoder->data.data + offset, block->size),
                                                   sl_make_text(lines.data + lines_offset, block->lines_size));
        offset += block->size;
        lines_offset += block->lines_size;
    }
    return true;
}

void sl_list_encoded_slice(sl_version_encoder *encoder, sl_checkpoint_writer *writer, uint64_t lines_offset) {
    const sl_checkpoint_blocks blocks = get_blocks(encoder);
    for (size_t i = 0; i < blocks.count; i++) {
        if (!writer->index.traits.has_lines) blocks.items[i].lines_offset += lines_offset;
        sl_checkpoint_list_versions(writer, blocks.items[i]);
    }
    encoder->data.len = encoder->blocks.len = encoder->first_keys.len = 0;
    encoder->open_block = nullptr;
}

void sl_version_encoder_free(sl_version_encoder *encoder) {
    sl_buffer *buffers[] = {&encoder->data, &encoder->blocks, &encoder->first_keys, &encoder->key_copy,
                            &encoder->payload};
    for (size_t i = 0; i < SL_COUNT(buffers); i++) sl_buffer_free(buffers[i]);
    encoder->open_block = nullptr;
}

typedef struct {
    alignas(SL_CACHE_LINE) sl_buffer data, records;
    sl_buffer pointers; /* to the records that are in the range */
    sl_slice_lines kept;
    uint64_t lines_end_offset; /* of the last block that it has read */
} reader_worker;

struct sl_version_reader {
    const sl_deduplicator *dedup;
    sl_checkpoint_blocks blocks;
    reader_worker *workers;
    sl_arena arena;
};

static bool is_below(sl_text key, const sl_record *bound) { return sl_text_compare(key, sl_record_get_key(bound)) < 0; }

/* What a short head leaves out. */
typedef struct {
    uint64_t shape;
    uint32_t tail_len;
    bool is_kept;
} entry_defaults;

static entry_defaults get_defaults(const long_head *head) {
    sl_version_header header = head->header;
    header.attempt = header.rank = header.is_truncated = header.is_obsolete = header.is_kept = header.is_retained = 0;
    return (entry_defaults){.shape = get_shape(&header), .tail_len = head->tail_len, .is_kept = head->header.is_kept};
}

/* Writes the record of the entry at `in`, and advances *line. Returns the next entry. */
static inline const char *decode_entry(const char *in, entry_defaults *defaults, const char *lines, sl_keyed_line *line,
                                       sl_record *record) {
    uint32_t shared_len, suffix_len, input_index, line_number, text_len, line_len = 0;
    uint64_t sequence;
    if ((uint8_t)*in == LONG_HEAD) {
        const long_head *head = (const long_head *)in;
        *defaults = get_defaults(head);
        shared_len = head->shared_len;
        suffix_len = head->suffix_len;
        input_index = head->header.input_index;
        line_number = head->header.line;
        text_len = head->header.text_len;
        line_len = head->line_len;
        sequence = head->header.sequence;
        in += sizeof *head;
    } else {
        const short_head *head = (const short_head *)in;
        shared_len = head->shared_len;
        suffix_len = head->suffix_len;
        input_index = (uint32_t)extract_bits(head->location, 0, INPUT_BITS);
        line_number = (uint32_t)extract_bits(head->location, INPUT_BITS, LINE_BITS);
        text_len = head->position >> ROW_BITS;
        sequence = head->location >> (INPUT_BITS + LINE_BITS) << 32 | extract_bits(head->position, 0, ROW_BITS);
        in += sizeof *head;
    }
    const bool is_text_line = defaults->is_kept && !line_len;
    const sl_record sizes = {shared_len + suffix_len,
                             (uint32_t)sizeof(sl_version_header) + text_len + defaults->tail_len};
    *record = sizes;
    char *out = sl_put_bytes(sl_put_bytes((char *)(record + 1), line->key.data, shared_len), in, suffix_len);
    in += suffix_len;
    sl_version_header *header = (sl_version_header *)out;
    header->sequence = sequence;
    header->input_index = input_index;
    header->line = line_number;
    header->text_len = text_len;
    memcpy(out + SHAPE_OFFSET, &(uint64_t){htole64(defaults->shape)}, SHAPE_SIZE);
    sl_set_keyed_line(line, sl_make_text((const char *)(record + 1), sizes.key_len), line->offset + line->len,
                      is_text_line ? text_len : line_len);
    out = sl_put_bytes((char *)(header + 1), is_text_line ? lines + line->offset : in, text_len);
    if (!is_text_line) in += text_len;
    sl_put_bytes(out, in, defaults->tail_len);
    return in + defaults->tail_len;
}

/* The bounds may be NULL. w->records must have room for the block. */
static bool decode_block(const sl_version_reader *reader, reader_worker *w, const sl_checkpoint_block *block,
                         const sl_record *low, const sl_record *high, sl_error *err) {
    sl_keyed_line line = {.key = SL_TEXT(""), .offset = (uint32_t)w->kept.bytes.len};
    if (!sl_checkpoint_read_block(reader->dedup->pass->checkpoint, block, &w->data, &w->kept.bytes, err)) return false;
    w->lines_end_offset = block->lines_offset + block->lines_size;
    const size_t max_count = block->size / sizeof(short_head);
    const sl_record **pointers = (const sl_record **)sl_buffer_reserve(&w->pointers, max_count * sizeof *pointers);
    sl_keyed_line *kept = (sl_keyed_line *)sl_buffer_reserve(&w->kept.lines, max_count * sizeof *kept);
    const sl_input *const inputs = reader->dedup->inputs;
    const char *const lines = w->kept.bytes.data, *const end = w->data.data + w->data.len;
    char *out = w->records.data + w->records.len;
    entry_defaults defaults = {};
    for (const char *in = w->data.data; in < end;) {
        sl_record *record = (sl_record *)out;
        in = decode_entry(in, &defaults, lines, &line, record);
        out += sl_get_record_size(record->key_len, record->payload_len);
        if (low && is_below(line.key, low)) continue;
        if (high && !is_below(line.key, high)) break;
        low = nullptr;
        if (line.len) sl_set_keyed_line(kept++, line.key, line.offset, line.len);
        sl_version_header *header = sl_get_mutable_header(record);
        const sl_input_scan *scan = inputs[header->input_index].scan;
        if (!scan->is_restored) {
            header->attempt = (scan->attempt + 1) & SL_MAX_SCAN_ATTEMPT; /* no longer live */
            header->is_retained = true;
        }
        *pointers++ = record;
    }
    sl_buffer_set_end(&w->records, out);
    sl_buffer_set_end(&w->pointers, (const char *)pointers);
    sl_buffer_set_end(&w->kept.lines, (const char *)kept);
    return true;
}

static sl_record_list get_records(const reader_worker *w) {
    return (sl_record_list){(const sl_record **)w->pointers.data, w->pointers.len / sizeof(sl_record *)};
}

static void start_range(const sl_version_reader *reader, reader_worker *w, size_t first, size_t end) {
    size_t size = 0;
    for (size_t i = first; i < end; i++) size += reader->blocks.items[i].decoded_size;
    w->records.len = w->pointers.len = w->kept.bytes.len = w->kept.lines.len = 0;
    sl_buffer_reserve(&w->records, size);
}

/* Returns the number of blocks that start before `bound`. */
static size_t count_blocks_below(const sl_version_reader *reader, const sl_record *bound) {
    size_t low = 0;
    for (size_t high = reader->blocks.count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (is_below(reader->blocks.items[middle].first_key, bound)) low = middle + 1;
        else high = middle;
    }
    return low;
}

static bool starts_block(const sl_version_reader *reader, size_t index, const sl_record *bound) {
    return index < reader->blocks.count &&
           sl_text_equal(reader->blocks.items[index].first_key, sl_record_get_key(bound));
}

static bool read_range(void *context, size_t worker, const sl_record *low, const sl_record *high, sl_record_list *out,
                       sl_error *err) {
    const sl_version_reader *reader = context;
    reader_worker *w = &reader->workers[worker];
    size_t first = low ? count_blocks_below(reader, low) : 0;
    const size_t end = high ? count_blocks_below(reader, high) : reader->blocks.count;
    if (first && !starts_block(reader, first, low)) first--;
    if (high && starts_block(reader, end, high)) high = nullptr;
    start_range(reader, w, first, end);
    for (size_t i = first; i < end; i++)
        if (!decode_block(reader, w, &reader->blocks.items[i], i == first ? low : nullptr,
                          i + 1 == end ? high : nullptr, err))
            return false;
    *out = get_records(w);
    return true;
}

static sl_record_list choose_bounds(sl_version_reader *reader) {
    sl_record_list bounds = {};
    for (size_t i = 0, size = 0; i < reader->blocks.count; size += reader->blocks.items[i++].decoded_size) {
        if (size < SL_SLICE_SIZE) continue;
        const sl_text key = reader->blocks.items[i].first_key;
        sl_record *bound = sl_arena_alloc(&reader->arena, 1, sl_get_record_size(key.len, sizeof(uint64_t)));
        bound->key_len = key.len;
        sl_put_bytes((char *)(bound + 1), key.data, key.len);
        *SL_ARENA_APPEND(&reader->arena, bounds.items, bounds.count) = bound;
        size = 0;
    }
    return bounds;
}

/* Adds a block's versions to the sort by group, which precedes the sort by key. */
static bool add_to_first_sort(void *context, size_t worker, size_t block_index, sl_error *err) {
    const sl_version_reader *reader = context;
    reader_worker *w = &reader->workers[worker];
    start_range(reader, w, block_index, block_index + 1);
    if (!decode_block(reader, w, &reader->blocks.items[block_index], nullptr, nullptr, err)) return false;
    const sl_record_list records = get_records(w);
    for (size_t i = 0; i < records.count; i++) {
        sl_version_header *header = sl_get_mutable_header(records.items[i]);
        const uint32_t prefix_len = sl_get_group_suffix_length(header),
                       len = records.items[i]->payload_len - prefix_len;
        header->has_group_suffix = false;
        w->data.len = 0;
        sl_buffer_add(&w->data, (const char *)header + len, prefix_len);
        sl_buffer_add_text(&w->data, sl_record_get_key(records.items[i]));
        char *payload = sl_sorter_add(reader->dedup->versions, worker, sl_buffer_to_text(&w->data), len, err);
        if (!payload) return false;
        sl_put_bytes(payload, (const char *)header, len);
    }
    return true;
}

bool sl_restore_versions(sl_deduplicator *dedup, sl_error *err) {
    const size_t thread_count = dedup->run->thread_count;
    sl_version_reader *reader = dedup->restored = sl_alloc(1, sizeof *reader);
    *reader = (sl_version_reader){.dedup = dedup,
                                  .blocks = dedup->pass->checkpoint->index.versions,
                                  .workers = sl_alloc_workers(thread_count, sizeof(reader_worker))};
    if (dedup->grouping.mode == SL_SEPARATE_GROUPS)
        return sl_parallel_for(reader->blocks.count, thread_count, add_to_first_sort, reader, err);
    sl_sorter_add_source(
        dedup->versions,
        (sl_sorted_source){.context = reader, .bounds = choose_bounds(reader), .read_range = read_range});
    return true;
}

const sl_slice_lines *sl_get_restored_lines(const sl_version_reader *reader, size_t worker) {
    return &reader->workers[worker].kept;
}

void sl_release_restored_lines(const sl_version_reader *reader, size_t worker) {
    sl_checkpoint_release_lines(reader->dedup->pass->checkpoint, reader->workers[worker].lines_end_offset);
}

void sl_version_reader_free(sl_version_reader *reader) {
    if (!reader) return;
    for (reader_worker *w = reader->workers; w < reader->workers + reader->dedup->run->thread_count; w++) {
        sl_buffer *buffers[] = {&w->data, &w->records, &w->pointers, &w->kept.bytes, &w->kept.lines};
        for (size_t i = 0; i < SL_COUNT(buffers); i++) sl_buffer_free(buffers[i]);
    }
    free(reader->workers);
    sl_arena_free(&reader->arena);
    free(reader);
}
