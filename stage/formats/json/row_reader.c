/* Reads a JSON export as rows, with one column per key. */
#include "hash/hash_map.h"
#include "stage/formats/format.h"
#include "stage/formats/format_detection.h"
#include "stage/formats/json/object_splitter.h"
#include "json/scan.h"

typedef struct {
    alignas(SL_CACHE_LINE) sl_object_chunk chunk;
    uint32_t chunk_index;
    bool validated, is_valid_text; /* sl_is_valid_cell_text of the chunk */
    sl_arena arena;
    sl_text *cells;
    sl_buffer unknown_keys; /* the current row's keys that have no column yet, as sl_text */
    sl_map new_keys;        /* unknown keys of this worker's valid rows, each with the index of its first chunk */
    const sl_record *next_new_key; /* the cursor of merge_keys */
} worker_state;

/* The keys are read-only while workers run. */
typedef struct {
    const sl_format_input *input;
    sl_arena arena;
    sl_names keys;      /* in column order */
    sl_text *key_texts; /* `keys` with their lengths */
    sl_map key_indexes;
    sl_object_splitter splitter;
    sl_object_chunk first_chunk; /* read ahead for its keys; the first chunk of the pass */
    uint32_t chunk_count;
    worker_state *workers, *workers_end;
} json_reader;

static const char INVALID_JSON[] =
    "it is not valid JSON, or holds a NUL or half a character, or is nested over 200 deep";
static_assert(SL_JSON_MAX_DEPTH == 200, "INVALID_JSON must state SL_JSON_MAX_DEPTH");

/* Objects usually list their keys in the same order, so the `predicted` index is tried first. */
static int32_t find_key_index(const json_reader *reader, sl_text key, size_t predicted) {
    if (predicted < reader->keys.count && sl_text_equal(reader->key_texts[predicted], key)) return (int32_t)predicted;
    const sl_record *record = sl_map_find(&reader->key_indexes, key);
    return record ? (int32_t)sl_map_get_id(record) : -1;
}

/* Python writes NaN (for a missing number) and Infinity, which are not valid JSON. They are returned as null and as a
 * string. */
static bool next_python_member(sl_json_cursor *cursor, sl_json *name, sl_json *value) {
    static const struct {
        const char *word, *json;
    } words[] = {{"NaN", "null"}, {"Infinity", "\"Infinity\""}, {"-Infinity", "\"-Infinity\""}};
    const char *pos = sl_json_find_member_value(*cursor, name);
    for (size_t i = 0; pos && i < SL_COUNT(words); i++) {
        const sl_text word = sl_text_from_cstr(words[i].word);
        if (sl_text_has_prefix(sl_make_text(pos, (size_t)(cursor->end - pos)), word))
            return sl_json_parse(sl_text_from_cstr(words[i].json), value) && sl_json_resume(cursor, pos + word.len);
    }
    return false;
}

/* Returns NULL, or the reason why the row is malformed. */
static const char *parse_cells(const json_reader *reader, worker_state *w, sl_text text, sl_row *row) {
    sl_json name, value;
    if (text.len < 2 || text.data[0] != '{' || text.data[text.len - 1] != '}')
        return sl_json_parse(text, &value) ? "it is not a JSON object" : INVALID_JSON;
    if (!w->is_valid_text && !sl_is_valid_cell_text(text))
        return "it holds a NUL, or bytes that are not UTF-8: set `encoding` if the file has another";
    static const char absent[] = "";
    sl_json_cursor cursor = sl_json_enter((sl_json){.kind = SL_JSON_OBJECT, .source = text});
    for (size_t predicted = 0;
         sl_json_next_member(&cursor, &name, &value) || next_python_member(&cursor, &name, &value);) {
        const sl_text key = sl_json_get_text(name, &w->arena);
        const int32_t key_index = find_key_index(reader, key, predicted);
        if (key_index < 0) {
            sl_buffer_add(&w->unknown_keys, &key, sizeof key);
            continue;
        }
        const size_t column = (size_t)key_index;
        if (column < row->cell_count && w->cells[column].data != absent) return "it has the same key twice";
        while (row->cell_count < column) w->cells[row->cell_count++] = SL_TEXT(absent);
        w->cells[column] =
            value.kind == SL_JSON_NULL ? sl_make_text(value.source.data, 0) : sl_json_get_text(value, &w->arena);
        predicted = column + 1;
        row->cell_count = SL_MAX(row->cell_count, predicted);
    }
    return sl_json_is_at_end(cursor) ? nullptr : INVALID_JSON;
}

static bool check_key_count(size_t count, sl_error *err) {
    if (count <= SL_MAX_ROW_CELLS) return true;
    sl_error_set(err, SL_BAD_DATA, "the objects have over %d different keys, which is the limit", SL_MAX_ROW_CELLS);
    return sl_fail_hint(err, "Export one object for each row, with its columns as keys.");
}

static bool record_unknown_keys(const json_reader *reader, worker_state *w, sl_error *err) {
    for (size_t pos = 0; pos < w->unknown_keys.len; pos += sizeof(sl_text)) {
        sl_text key;
        memcpy(&key, w->unknown_keys.data + pos, sizeof key);
        sl_map_add(&w->new_keys, key, sl_make_text((const char *)&w->chunk_index, sizeof w->chunk_index));
        if (!check_key_count(reader->keys.count + w->new_keys.count, err)) return false;
    }
    return true;
}

static bool next_row(void *context, size_t worker_index, sl_row *row, bool *has_row, sl_error *err) {
    const json_reader *reader = context;
    worker_state *w = &reader->workers[worker_index];
    if (!w->validated) {
        w->validated = true;
        w->is_valid_text = sl_is_valid_cell_text(sl_buffer_to_text(&w->chunk.text));
        w->cells = sl_resize(w->cells, reader->keys.count + 1, sizeof *w->cells);
    }
    sl_text text;
    *row = (sl_row){.cells = w->cells};
    *has_row = sl_object_chunk_next(&w->chunk, &text, &row->line);
    if (!*has_row) return true;
    sl_arena_reset(&w->arena);
    w->unknown_keys.len = 0;
    row->error = parse_cells(reader, w, text, row);
    if (!row->error) return record_unknown_keys(reader, w, err);
    /* A valid object ends in its closing brace, so only a malformed one may be truncated. */
    if (w->chunk.is_json_lines && w->chunk.pos > w->chunk.text.len)
        reader->input->metadata->unterminated_line = (uint64_t)row->line;
    row->cells[0] = text;
    row->cell_count = 1;
    return true;
}

static void swap_chunks(sl_object_chunk *a, sl_object_chunk *b) {
    const sl_object_chunk temp = *a;
    *a = *b;
    *b = temp;
}

static bool read_chunk(void *context, size_t worker_index, bool *has_chunk, sl_error *err) {
    json_reader *reader = context;
    worker_state *w = &reader->workers[worker_index];
    w->chunk_index = reader->chunk_count++;
    w->validated = false;
    *has_chunk = w->chunk_index == 0 || !reader->splitter.finished;
    if (w->chunk_index == 0) swap_chunks(&reader->first_chunk, &w->chunk);
    return !*has_chunk || w->chunk_index == 0 || sl_object_splitter_read(&reader->splitter, &w->chunk, err);
}

/* Returns the worker whose next unmerged key occurs first in the export, or NULL. */
static worker_state *find_earliest_new_key(const json_reader *reader) {
    worker_state *earliest = nullptr;
    for (worker_state *w = reader->workers; w < reader->workers_end; w++)
        if (w->next_new_key && (!earliest || sl_map_get_id(w->next_new_key) < sl_map_get_id(earliest->next_new_key)))
            earliest = w;
    return earliest;
}

static sl_names merge_keys(void *context) {
    json_reader *reader = context;
    for (worker_state *w = reader->workers; w < reader->workers_end; w++)
        w->next_new_key = sl_map_next(&w->new_keys, nullptr);
    for (worker_state *w = nullptr; (w = find_earliest_new_key(reader));) {
        const sl_text key = sl_record_get_key(w->next_new_key);
        size_t count = reader->keys.count;
        if (sl_map_intern(&reader->key_indexes, key) == count) {
            const char *copy = sl_arena_strdup(&reader->arena, key);
            *SL_ARENA_APPEND(&reader->arena, reader->key_texts, count) = sl_make_text(copy, key.len);
            sl_names_add(&reader->keys, copy, &reader->arena);
        }
        w->next_new_key = sl_map_next(&w->new_keys, w->next_new_key);
        if (!w->next_new_key) sl_map_clear(&w->new_keys);
    }
    return reader->keys;
}

static void *open_reader(const sl_format_input *input, sl_row_source *rows, sl_error *) {
    json_reader *reader = sl_alloc(1, sizeof *reader);
    reader->input = input;
    reader->workers = sl_alloc_workers(input->options.thread_count, sizeof *reader->workers);
    reader->workers_end = reader->workers + input->options.thread_count;
    *rows = (sl_row_source){.context = reader, .read_chunk = read_chunk, .next_row = next_row, .get_keys = merge_keys};
    input->metadata->format = "json";
    input->metadata->is_typed = true;
    return reader;
}

/* Parses the first chunk for its keys, so that most exports need only one pass. */
static bool collect_initial_keys(json_reader *reader, sl_error *err) {
    worker_state *w = &reader->workers[0];
    const sl_object_chunk saved = w->chunk;
    w->chunk = reader->first_chunk;
    w->chunk_index = 0;
    w->validated = false;
    sl_row row;
    bool ok = true;
    for (bool has_row = true; ok && has_row;) ok = next_row(reader, 0, &row, &has_row, err);
    w->chunk = saved;
    return ok;
}

/* Keeps the keys from earlier passes. */
static bool rewind_reader(void *context, sl_byte_stream *stream, sl_error *err) {
    json_reader *reader = context;
    const char *name = reader->input->name;
    const bool allow_envelope = !sl_has_extension(name, ".jsonl") && !sl_has_extension(name, ".ndjson");
    sl_object_splitter_close(&reader->splitter);
    reader->chunk_count = 0;
    return sl_object_splitter_open(&reader->splitter, stream, &reader->input->options, allow_envelope, err) &&
           sl_object_splitter_read(&reader->splitter, &reader->first_chunk, err) &&
           (merge_keys(reader).count > 0 || collect_initial_keys(reader, err)) &&
           check_key_count(merge_keys(reader).count, err);
}

static void free_reader(void *context) {
    json_reader *reader = context;
    for (worker_state *w = reader->workers; w < reader->workers_end; w++) {
        sl_object_chunk_free(&w->chunk);
        sl_arena_free(&w->arena);
        sl_buffer_free(&w->unknown_keys);
        sl_map_free(&w->new_keys);
        free(w->cells);
    }
    sl_object_chunk_free(&reader->first_chunk);
    sl_object_splitter_close(&reader->splitter);
    sl_arena_free(&reader->arena);
    sl_map_free(&reader->key_indexes);
    free(reader->workers);
    free(reader);
}

const sl_format_ops sl_json_format = {
    .detect = sl_is_json, .open = open_reader, .rewind = rewind_reader, .free = free_reader};
