#include "stage/formats/json/object_splitter.h"

#include <assert.h>

#include "base/byte_scan.h"
#include "json/scan.h"

/* The layout is detected from LAYOUT_SAMPLE_SIZE bytes, regardless of the chunk size. */
enum { LAYOUT_SAMPLE_SIZE = 256 << 10, SCAN_WINDOW_SIZE = 64 * SL_SCAN_BLOCK_SIZE };

static const char BYTE_ORDER_MARK[] = "\xEF\xBB\xBF";

/* Also skips BOMs and DOS end-of-file bytes, which occur in the middle of concatenated files. */
static const char *skip_space(const char *pos, const char *end) {
    for (;; pos += strlen(BYTE_ORDER_MARK)) {
        while (pos < end && (sl_is_markup_space(*pos) || *pos == '\x1A')) pos++;
        if (!sl_text_has_prefix(sl_make_text(pos, (size_t)(end - pos)), SL_TEXT(BYTE_ORDER_MARK))) return pos;
    }
}

static int64_t count_lines(const char *text, size_t len) {
    int64_t count = 0;
    for (const char *pos = text, *end = text + len; (pos = memchr(pos, '\n', (size_t)(end - pos))); pos++) count++;
    return count;
}

static bool fail_at(const sl_object_splitter *splitter, const sl_buffer *text, const char *pos, const char *message,
                    sl_error *err) {
    sl_error_set(err, SL_BAD_DATA, "%s", message);
    err->line = splitter->line + count_lines(text->data, (size_t)(pos - text->data));
    return sl_fail_hint(err, "Export it again, as one array of objects or as one object on each line.");
}

/* JSON Lines requires a second line, and that the first line is a complete object or the second starts one. */
static bool detect_json_lines(const char *start, const char *end) {
    if (start == end || *start == '[') return false;
    if (*start != '{') return true;
    const char *line_end = memchr(start, '\n', (size_t)(end - start));
    if (!line_end || skip_space(line_end, end) == end) return false;
    sl_json first;
    const char *second = skip_space(line_end, end);
    return sl_json_parse(sl_make_text(start, (size_t)(line_end - start)), &first) ||
           (*second == '{' && second[-1] == '\n' && !memchr(start, '[', (size_t)(line_end - start)));
}

/* Returns the first byte of the content of the array at `pos`, or 0 if there is no array. */
static int peek_array_element(const char *pos, const char *end) {
    if (pos == end || *pos != '[') return 0;
    pos = skip_space(pos + 1, end);
    return pos < end ? *pos : 0;
}

/* Returns the mask of a block's bytes that follow an unescaped backslash. *carry is that bit for the next block's first
 * byte. */
static uint64_t find_escaped_bytes(uint64_t backslashes, uint64_t *carry) {
    uint64_t escaped = *carry;
    *carry = 0;
    for (backslashes &= ~escaped; backslashes; backslashes &= ~escaped) {
        const uint64_t first = backslashes & -backslashes;
        *carry = first >> (SL_SCAN_BLOCK_SIZE - 1);
        escaped |= first << 1;
        backslashes ^= first;
    }
    return escaped;
}

/* Records the outermost brace pairs outside strings in chunk->bounds. An unterminated object has only a start. */
static void find_object_bounds(sl_object_chunk *chunk) {
    enum { QUOTE, BACKSLASH, OPEN_BRACE, CLOSE_BRACE };
    sl_byte_masks masks[SCAN_WINDOW_SIZE / SL_SCAN_BLOCK_SIZE];
    uint64_t in_string = 0, carry = 0, depth = 0;
    chunk->bounds.len = 0;
    for (size_t pos = 0; pos < chunk->text.len; pos += SL_SCAN_BLOCK_SIZE) {
        if (pos % SCAN_WINDOW_SIZE == 0)
            sl_scan_bytes(chunk->text.data + pos, SL_MIN(SCAN_WINDOW_SIZE, chunk->text.len - pos), "\"\\{}", masks);
        const uint64_t *matches = masks[pos % SCAN_WINDOW_SIZE / SL_SCAN_BLOCK_SIZE].matches;
        const uint64_t quoted =
            sl_compute_prefix_xor(matches[QUOTE] & ~find_escaped_bytes(matches[BACKSLASH], &carry)) ^ in_string;
        in_string = -(quoted >> (SL_SCAN_BLOCK_SIZE - 1));
        for (uint64_t braces = (matches[OPEN_BRACE] | matches[CLOSE_BRACE]) & ~quoted; braces; braces &= braces - 1) {
            const bool opens = matches[OPEN_BRACE] & braces & -braces;
            if (opens ? depth++ > 0 : depth == 0 || --depth > 0) continue;
            const uint32_t bound = (uint32_t)pos + (uint32_t)__builtin_ctzll(braces) + !opens;
            sl_buffer_add(&chunk->bounds, &bound, sizeof bound);
        }
    }
}

/* Returns the position after the `[` of the first array of objects (or else the first empty array) among the members of
 * the object at `start`. Returns NULL if there is none, or if a key in `known_names` shows that the object is a row. */
static const char *find_envelope_array(const char *start, const char *end, sl_names known_names) {
    sl_arena arena = {};
    sl_json_cursor cursor = {.pos = skip_space(start + 1, end), .end = end};
    const char *array = nullptr, *empty_array = nullptr;
    bool is_row = false;
    sl_json name, value;
    for (const char *pos = nullptr; !is_row && (pos = sl_json_find_member_value(cursor, &name));) {
        is_row = sl_is_known_name(known_names, sl_json_get_text(name, &arena));
        if (!array && peek_array_element(pos, end) == '{') array = pos + 1;
        if (!empty_array && peek_array_element(pos, end) == ']' && known_names.count > 0) empty_array = pos + 1;
        if (!sl_json_next_member(&cursor, &name, &value)) break;
    }
    sl_arena_free(&arena);
    return is_row ? nullptr : array ? array : empty_array;
}

/* Detects column-oriented JSON such as pandas' {"id": {"0": 7, "1": 8}}: as a row, each cell would be a column. */
static bool has_only_nested_values(const char *start, const char *end) {
    sl_json_cursor cursor = {.pos = skip_space(start + 1, end), .end = end};
    sl_json name, value;
    bool has_member = false;
    for (const char *pos = nullptr; (pos = sl_json_find_member_value(cursor, &name)) && pos < end;) {
        if (*pos != '{' && *pos != '[') return false;
        has_member = true;
        if (!sl_json_next_member(&cursor, &name, &value)) break;
    }
    return has_member;
}

static bool has_multiple_objects(const sl_buffer *text) {
    sl_object_chunk chunk = {.text = *text};
    find_object_bounds(&chunk);
    const bool multiple = chunk.bounds.len > 2 * sizeof(uint32_t);
    sl_buffer_free(&chunk.bounds);
    return multiple;
}

bool sl_object_splitter_open(sl_object_splitter *splitter, sl_byte_stream *stream, const sl_member_options *options,
                             bool allow_envelope, sl_error *err) {
    *splitter = (sl_object_splitter){.stream = stream, .chunk_size = options->chunk_size, .line = 1};
    if (!sl_stream_convert_to_utf8(&splitter->stream, options->encoding, err)) return false;
    sl_buffer *text = &splitter->rest;
    if (!sl_stream_append(splitter->stream, text, LAYOUT_SAMPLE_SIZE, &splitter->stream_eof, err)) return false;
    const char *end = text->data + text->len, *start = skip_space(text->data, end);
    splitter->is_json_lines = detect_json_lines(start, end);
    if (!allow_envelope || splitter->is_json_lines || start == end || *start != '{' || has_multiple_objects(text))
        return true;
    const char *array = find_envelope_array(start, end, options->known_names);
    if (!array)
        return !has_only_nested_values(start, end) ||
               fail_at(splitter, text, start, "the JSON is one object of nested values, not a list of rows", err);
    splitter->in_array = splitter->in_envelope = true;
    splitter->line += count_lines(text->data, (size_t)(array - text->data));
    text->len = (size_t)(end - array);
    memmove(text->data, array, text->len);
    return true;
}

/* The text after an envelope's array must close the envelope and contain no other array of objects. */
static bool check_envelope_end(sl_object_splitter *splitter, sl_buffer *text, size_t from, sl_error *err) {
    while (!splitter->stream_eof)
        if (!sl_extend_chunk(splitter->stream, text, splitter->chunk_size, &splitter->stream_eof, err)) return false;
    const char *end = text->data + text->len;
    sl_buffer object = {};
    sl_buffer_add_string(&object, "{\"\":0");
    sl_buffer_add(&object, text->data + from, text->len - from);
    sl_json envelope, name, value;
    const bool is_closed = sl_json_parse(sl_buffer_to_text(&object), &envelope);
    bool has_more_rows = false;
    if (is_closed)
        for (sl_json_cursor cursor = sl_json_enter(envelope); sl_json_next_member(&cursor, &name, &value);)
            has_more_rows |= peek_array_element(value.source.data, value.source.data + value.source.len) == '{';
    sl_buffer_free(&object);
    splitter->in_array = false;
    splitter->finished = true;
    if (is_closed && !has_more_rows) return true;
    return fail_at(splitter, text, skip_space(text->data + from, end),
                   is_closed ? "the JSON has several arrays of objects, and nothing says which to read"
                             : "the JSON is cut short, or goes on after its end",
                   err);
}

/* Only commas and the array's brackets are allowed between two objects. */
static bool check_separator(sl_object_splitter *splitter, sl_buffer *text, size_t from, size_t to, sl_error *err) {
    const char *end = text->data + to;
    for (const char *pos = text->data + from; (pos = skip_space(pos, end)) < end; pos++) {
        if (*pos == ',') continue;
        if (*pos != (splitter->in_array ? ']' : '['))
            return fail_at(splitter, text, pos, "the JSON is broken here, or has something other than an object", err);
        splitter->in_array = !splitter->in_array;
        if (splitter->in_envelope) return check_envelope_end(splitter, text, (size_t)(pos + 1 - text->data), err);
    }
    return true;
}

static bool split_after_objects(sl_object_splitter *splitter, sl_object_chunk *chunk, size_t *split, sl_error *err) {
    find_object_bounds(chunk);
    const uint32_t *bounds = (const uint32_t *)(void *)chunk->bounds.data;
    const size_t count = chunk->bounds.len / sizeof *bounds;
    size_t complete = 0;
    for (*split = 0; complete + 1 < count; complete += 2) {
        if (!check_separator(splitter, &chunk->text, *split, bounds[complete], err)) return false;
        if (splitter->finished) break;
        *split = bounds[complete + 1];
    }
    chunk->bounds.len = complete * sizeof *bounds;
    if (splitter->finished || (!splitter->stream_eof && complete == count)) return true;
    const size_t separator_end = complete < count ? bounds[complete] : chunk->text.len;
    if (!check_separator(splitter, &chunk->text, *split, separator_end, err)) return false;
    *split = separator_end;
    if (splitter->finished || !splitter->stream_eof) return true;
    splitter->finished = true;
    return (complete == count && !splitter->in_array) ||
           fail_at(splitter, &chunk->text, chunk->text.data + separator_end,
                   "the JSON is cut short, or a quote or bracket from this line on is never closed", err);
}

static size_t split_after_lines(sl_object_splitter *splitter, const sl_buffer *text) {
    splitter->finished = splitter->stream_eof;
    const char *last = memrchr(text->data, '\n', text->len);
    return splitter->finished ? text->len : last ? (size_t)(last + 1 - text->data) : 0;
}

bool sl_object_splitter_read(sl_object_splitter *splitter, sl_object_chunk *chunk, sl_error *err) {
    assert(!splitter->finished);
    chunk->text.len = chunk->pos = chunk->bounds_offset = 0;
    chunk->is_json_lines = splitter->is_json_lines;
    chunk->line = splitter->line;
    sl_buffer_add_text(&chunk->text, sl_buffer_to_text(&splitter->rest));
    size_t split = 0;
    for (bool has_enough = chunk->text.len >= LAYOUT_SAMPLE_SIZE; split == 0 && !splitter->finished;
         has_enough = false) {
        if (!has_enough && !splitter->stream_eof &&
            !sl_extend_chunk(splitter->stream, &chunk->text, splitter->chunk_size, &splitter->stream_eof, err)) {
            if (chunk->text.len >= SL_MAX_SOURCE_ROW_SIZE) err->line = splitter->line;
            return false;
        }
        if (splitter->is_json_lines) split = split_after_lines(splitter, &chunk->text);
        else if (!split_after_objects(splitter, chunk, &split, err)) return false;
    }
    sl_split_chunk(&chunk->text, split, &splitter->rest);
    splitter->line += count_lines(chunk->text.data, split);
    return true;
}

void sl_object_splitter_close(sl_object_splitter *splitter) {
    sl_stream_free(splitter->stream);
    sl_buffer_free(&splitter->rest);
    *splitter = (sl_object_splitter){};
}

static bool next_line(sl_object_chunk *chunk, sl_text *text, int64_t *line) {
    const char *const data = chunk->text.data;
    while (chunk->pos < chunk->text.len) {
        const char *end = memchr(data + chunk->pos, '\n', chunk->text.len - chunk->pos);
        if (!end) end = data + chunk->text.len;
        const char *start = skip_space(data + chunk->pos, end);
        chunk->pos = (size_t)(end - data) + 1;
        *line = chunk->line++;
        while (end > start && (sl_is_markup_space(end[-1]) || end[-1] == ',')) end--;
        *text = sl_make_text(start, (size_t)(end - start));
        if (end > start) return true;
    }
    return false;
}

bool sl_object_chunk_next(sl_object_chunk *chunk, sl_text *text, int64_t *line) {
    if (chunk->is_json_lines) return next_line(chunk, text, line);
    uint32_t bounds[2];
    if (chunk->bounds_offset == chunk->bounds.len) return false;
    memcpy(bounds, chunk->bounds.data + chunk->bounds_offset, sizeof bounds);
    chunk->bounds_offset += sizeof bounds;
    *line = chunk->line += count_lines(chunk->text.data + chunk->pos, bounds[0] - chunk->pos);
    chunk->pos = bounds[0];
    *text = sl_make_text(chunk->text.data + bounds[0], bounds[1] - bounds[0]);
    return true;
}

void sl_object_chunk_free(sl_object_chunk *chunk) {
    sl_buffer_free(&chunk->text);
    sl_buffer_free(&chunk->bounds);
}
