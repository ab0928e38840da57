#include "transform/scan/lookup_index.h"

#include <errno.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "hash/hash_map.h"
#include "transform/io/internal_csv.h"
#include "transform/scan/ordered_records.h"
#include "types/vector_ops.h"
#include "json/write.h"

enum { BLOCK_BYTES = 2048, SLOT_BYTES_PER_ROW = 32 };

/* A range of sorted records in the scratch file. */
typedef struct {
    sl_text first_key;
    uint64_t offset;
} block;

struct sl_index {
    sl_arena arena;
    sl_type *key_types, value_type;
    size_t key_count;
    bool is_as_of;
    sl_map map;
    sl_ordered_records ordered; /* replaces `map` if is_as_of */
    int fd;                     /* -1 while all records are in memory */
    block *blocks;
    size_t block_count;
    uint64_t file_size;
    atomic_int read_errno;
};

typedef struct {
    alignas(SL_CACHE_LINE) sl_buffer records; /* of one chunk or slice */
} worker_state;

typedef struct {
    sl_index *index;
    const sl_processed_table *file;
    sl_column_indexes key_columns; /* column indexes in the file */
    int32_t value_column;          /* a column index in the file, or -1 */
    size_t thread_count, budget;
    worker_state *workers;
    sl_sorter *sorter;                      /* for an as-of lookup, or once the map is past the budget */
    bool stores_key;                        /* the value is the row's composite key */
    size_t ordered_count, ordered_overhead; /* records in index->ordered, and the bytes that indexing them takes */
} builder;

static sl_text *encode_keys(const sl_type *types, const sl_vector *columns, size_t count, size_t row_count,
                            sl_arena *arena) {
    uint8_t *skip = sl_arena_alloc(arena, row_count, 1);
    for (size_t i = 0; i < count; i++)
        for (size_t row = 0; row < row_count; row++) skip[row] |= columns[i].states[row];
    sl_text *keys = sl_arena_alloc_array(arena, row_count, sizeof *keys);
    sl_encode_rows(SL_ROW_KEY, types, columns, count, row_count, skip, arena, keys);
    return keys;
}

static sl_vector *read_columns(sl_column_indexes output_indexes, const sl_type *types, const sl_splitter *batch,
                               size_t row_count, sl_arena *arena) {
    sl_vector *columns = sl_arena_alloc_array(arena, output_indexes.count, sizeof *columns);
    for (size_t i = 0; i < output_indexes.count; i++) {
        columns[i] = sl_vector_new(arena, row_count);
        sl_splitter_get_column(batch, output_indexes.items[i], 0, arena, columns[i]);
        if (types) sl_column_parse_canonical(&types[i], columns[i], row_count, arena, columns[i]);
    }
    return columns;
}

sl_text *sl_encode_batch_keys(sl_column_indexes output_indexes, const sl_type *types, const sl_splitter *batch,
                              size_t row_count, sl_arena *arena) {
    return encode_keys(types, read_columns(output_indexes, types, batch, row_count, arena), output_indexes.count,
                       row_count, arena);
}

sl_vector sl_format_composite_keys(sl_column_indexes output_indexes, const sl_splitter *batch, size_t row_count,
                                   sl_arena *arena) {
    const sl_vector *columns = read_columns(output_indexes, nullptr, batch, row_count, arena);
    const sl_vector keys = sl_vector_new(arena, row_count);
    sl_buffer json = {};
    for (size_t row = 0; row < row_count; row++) {
        json.len = keys.states[row] = 0;
        for (size_t i = 0; i < output_indexes.count && !(keys.states[row] = columns[i].states[row]); i++) {
            sl_buffer_add(&json, i ? "," : "[", 1);
            sl_json_add_string(&json, columns[i].values[row].text);
        }
        sl_buffer_add(&json, "]", 1);
        keys.values[row].text = sl_make_text(sl_arena_strdup(arena, sl_buffer_to_text(&json)), json.len);
    }
    sl_buffer_free(&json);
    return keys;
}

/* Sets *groups to the keys of all columns but the last, and returns the keys of the last. Both are empty in a row that
 * has a NULL. */
static sl_text *encode_as_of_keys(const sl_index *index, const sl_vector *columns, size_t row_count, sl_arena *arena,
                                  sl_text **groups) {
    const size_t last = index->key_count - 1;
    sl_text *orders = encode_keys(&index->key_types[last], &columns[last], 1, row_count, arena);
    *groups = last ? encode_keys(index->key_types, columns, last, row_count, arena)
                   : sl_arena_alloc_array(arena, row_count, sizeof **groups);
    for (size_t row = 0; row < row_count; row++) {
        if (!last) (*groups)[row] = SL_TEXT("*"); /* all rows are one group */
        if (!orders[row].len || !(*groups)[row].len) orders[row] = (*groups)[row] = SL_TEXT("");
    }
    return orders;
}

static sl_text *encode_record_keys(const builder *b, const sl_splitter *batch, size_t row_count, sl_arena *arena) {
    const sl_index *index = b->index;
    if (!index->is_as_of) return sl_encode_batch_keys(b->key_columns, index->key_types, batch, row_count, arena);
    sl_text *groups = nullptr;
    sl_text *keys = encode_as_of_keys(index, read_columns(b->key_columns, index->key_types, batch, row_count, arena),
                                      row_count, arena, &groups);
    for (size_t row = 0; row < row_count; row++)
        if (keys[row].len) keys[row] = sl_make_ordered_key(groups[row], keys[row], arena);
    return keys;
}

static const sl_record *get_next_record(const sl_record *record) {
    return (const sl_record *)((const char *)record + sl_get_record_size(record->key_len, record->payload_len));
}

/* A payload is empty for NULL, and otherwise the value's flags byte followed by its text. */
static bool encode_records(void *context, size_t worker, const sl_splitter *batch, size_t row_count, sl_arena *arena,
                           sl_error *) {
    const builder *b = context;
    const sl_text *keys = encode_record_keys(b, batch, row_count, arena);
    const sl_vector values = b->stores_key ? sl_format_composite_keys(b->key_columns, batch, row_count, arena)
                                           : sl_vector_new(arena, row_count);
    if (b->value_column >= 0) sl_splitter_get_column(batch, (size_t)b->value_column, 0, arena, values);
    for (size_t row = 0; row < row_count; row++) {
        if (!keys[row].len) continue;
        const bool present = (b->value_column >= 0 || b->stores_key) && values.states[row] == SL_PRESENT;
        const sl_text value = present ? values.values[row].text : SL_TEXT("");
        sl_buffer *records = &b->workers[worker].records;
        const size_t size = sl_get_record_size(keys[row].len, value.len + present);
        sl_record *record = (sl_record *)sl_buffer_reserve(records, size);
        *record = (sl_record){keys[row].len, value.len + present};
        char *payload = sl_put_bytes((char *)(record + 1), keys[row].data, keys[row].len);
        *payload = (char)value.flags;
        sl_put_bytes(payload + 1, value.data, value.len);
        records->len += size;
    }
    return true;
}

static bool sort_records(const builder *b, size_t worker, const sl_buffer *records, sl_error *err) {
    for (size_t offset = 0; offset < records->len;) {
        const sl_record *record = (const sl_record *)(records->data + offset);
        char *payload = sl_sorter_add(b->sorter, worker, sl_record_get_key(record), record->payload_len, err);
        if (!payload) return false;
        sl_put_bytes(payload, sl_record_get_payload(record).data, record->payload_len);
        offset = (size_t)((const char *)get_next_record(record) - records->data);
    }
    return true;
}

static bool add_records(void *context, size_t worker, sl_error *err) {
    builder *b = context;
    sl_map *map = &b->index->map;
    sl_buffer *records = &b->workers[worker].records;
    bool ok = true;
    if (!b->sorter && map->records.len + map->count * SLOT_BYTES_PER_ROW > b->budget) {
        b->sorter = sl_sorter_new(b->thread_count, b->budget, SL_CACHE_DIRECTORY);
        ok = sort_records(b, worker, &map->records, err);
        sl_map_free(map);
    }
    if (b->sorter) ok = ok && sort_records(b, worker, records, err);
    else sl_map_add_all(map, sl_buffer_to_text(records));
    records->len = 0;
    return ok;
}

static bool join_slice(void *context, size_t worker, const sl_record **records, size_t count, sl_error *) {
    sl_buffer *joined = &((const builder *)context)->workers[worker].records;
    joined->len = 0;
    for (size_t i = 0; i < count; i++)
        sl_buffer_add(joined, records[i], sl_get_record_size(records[i]->key_len, records[i]->payload_len));
    return true;
}

static bool write_records(sl_index *index, const sl_buffer *joined, sl_error *err) {
    if (index->fd < 0 && (index->fd = sl_open_scratch_file(SL_CACHE_DIRECTORY, err)) < 0) return false;
    for (size_t offset = 0, next_block = 0; offset < joined->len;) {
        const sl_record *record = (const sl_record *)(joined->data + offset);
        if (offset >= next_block) {
            const sl_text first =
                sl_make_text(sl_arena_strdup(&index->arena, sl_record_get_key(record)), record->key_len);
            *SL_APPEND(index->blocks, index->block_count) = (block){first, index->file_size + offset};
            next_block = offset + SL_MAX((size_t)BLOCK_BYTES, 64 * (size_t)record->key_len);
        }
        offset = (size_t)((const char *)get_next_record(record) - joined->data);
    }
    index->file_size += joined->len;
    return sl_write_at(index->fd, joined->data, joined->len, index->file_size - joined->len, SL_CACHE_DIRECTORY, err);
}

/* Keeps the sorted records of an as-of lookup in memory until they exceed the budget. */
static bool store_slice(void *context, size_t worker, sl_error *err) {
    builder *b = context;
    const sl_buffer *joined = &b->workers[worker].records;
    if (!b->index->is_as_of || b->index->fd >= 0) return write_records(b->index, joined, err);
    sl_text previous_group = SL_TEXT("");
    for (size_t offset = 0; offset < joined->len; b->ordered_count++) {
        const sl_record *record = (const sl_record *)(joined->data + offset);
        const sl_text group = sl_get_ordered_group(record);
        b->ordered_overhead += SL_ORDERED_BYTES_PER_RECORD +
                               (sl_text_equal(group, previous_group) ? 0 : SL_ORDERED_BYTES_PER_GROUP + group.len);
        previous_group = group;
        offset = (size_t)((const char *)get_next_record(record) - joined->data);
    }
    sl_buffer *records = &b->index->ordered.records;
    sl_buffer_add(records, joined->data, joined->len);
    if (records->len + b->ordered_overhead <= b->budget || !records->len) return true;
    const bool ok = write_records(b->index, records, err);
    sl_buffer_free(records);
    return ok;
}

static bool fill_index(builder *b, sl_error *err) {
    const sl_processed_table *file = b->file;
    /* The sorter frees its blocks while the records are stored, so the two overlap only in part. */
    if (b->index->is_as_of) b->sorter = sl_sorter_new(b->thread_count, b->budget / 2, SL_CACHE_DIRECTORY);
    else if (file->row_count * SLOT_BYTES_PER_ROW <= b->budget / 2) sl_map_reserve(&b->index->map, file->row_count);
    if (!sl_read_table_file(file,
                            (sl_csv_consumer){.context = b,
                                              .thread_count = b->thread_count,
                                              .process_batch = encode_records,
                                              .flush_chunk = add_records},
                            err))
        return false;
    if (!b->sorter) return true;
    const sl_slice_consumer consumer = {
        .context = b, .process_slice = join_slice, .emit_slice = store_slice, .is_last_pass = true};
    if (!sl_sorter_drain(b->sorter, &consumer, err)) return false;
    if (b->index->is_as_of && b->index->fd < 0) sl_ordered_records_index(&b->index->ordered, b->ordered_count);
    return true;
}

sl_index *sl_index_build(const sl_processed_table *file, const sl_probe *probe, size_t thread_count, size_t budget,
                         sl_error *err) {
    sl_index *index = sl_alloc(1, sizeof *index);
    index->fd = -1;
    sl_column_indexes key_columns = {};
    if (!file->row_count || !sl_find_output_columns(file, probe->key_columns, &index->arena, &key_columns))
        return index;
    builder b = {.index = index,
                 .file = file,
                 .key_columns = key_columns,
                 .value_column = probe->value_column < 0 ? -1
                                                         : sl_find_output_column(file->columns, file->column_count,
                                                                                 (size_t)probe->value_column),
                 .thread_count = thread_count,
                 .budget = budget,
                 .stores_key = probe->is_as_of && probe->value_column < 0,
                 .workers = sl_alloc_workers(thread_count, sizeof(worker_state))};
    index->is_as_of = probe->is_as_of;
    index->key_count = probe->key_columns.count;
    index->key_types = sl_arena_alloc_array(&index->arena, probe->key_columns.count, sizeof(sl_type));
    for (size_t i = 0; i < key_columns.count; i++) index->key_types[i] = file->columns[key_columns.items[i]].type;
    index->value_type = b.value_column >= 0 ? file->columns[b.value_column].type : sl_make_type(SL_STRING);
    const bool ok = fill_index(&b, err);
    for (size_t i = 0; i < thread_count; i++) sl_buffer_free(&b.workers[i].records);
    free(b.workers);
    sl_sorter_free(b.sorter);
    if (ok) return index;
    sl_index_free(index);
    return nullptr;
}

/* Returns the last record whose key is at most `key`, if it starts with `prefix`; else NULL. */
static const sl_record *find_in_file(sl_index *index, sl_text key, sl_text prefix, sl_buffer *bytes, sl_arena *arena) {
    size_t low = 0;
    for (size_t count = index->block_count; count > 1; count -= count / 2)
        if (sl_text_compare(index->blocks[low + count / 2].first_key, key) <= 0) low += count / 2;
    const uint64_t start = index->blocks[low].offset;
    const size_t len = (low + 1 < index->block_count ? index->blocks[low + 1].offset : index->file_size) - start;
    const char *data = sl_buffer_reserve(bytes, len);
    if (pread(index->fd, bytes->data, len, (off_t)start) != (ssize_t)len) {
        index->read_errno = errno ? errno : EIO;
        return nullptr;
    }
    const sl_record *last = nullptr;
    for (const sl_record *record = (const sl_record *)data;
         (const char *)record < data + len && sl_text_compare(sl_record_get_key(record), key) <= 0;
         record = get_next_record(record))
        last = record;
    if (!last || last->key_len < prefix.len || memcmp(sl_record_get_key(last).data, prefix.data, prefix.len) != 0)
        return nullptr;
    const size_t size = sl_get_record_size(last->key_len, last->payload_len);
    return memcpy(sl_arena_alloc_array(arena, size, 1), last, size);
}

static void find_all_in_file(sl_index *index, const sl_text *keys, const sl_text *prefixes, size_t count,
                             sl_arena *arena, const sl_record **found) {
    sl_buffer bytes = {};
    for (size_t i = 0; i < count; i++)
        found[i] = !keys[i].len ? nullptr
                   : i && sl_text_equal(keys[i], keys[i - 1])
                       ? found[i - 1]
                       : find_in_file(index, keys[i], prefixes[i], &bytes, arena);
    sl_buffer_free(&bytes);
}

void sl_index_find(sl_index *index, sl_index_search *search, sl_arena *arena) {
    const sl_text *keys = search->keys, *groups = search->groups;
    const sl_record **found = search->found = sl_arena_alloc_array(arena, search->count, sizeof *found);
    /* Without groups, each key serves as its own prefix, since no key is a proper prefix of another. */
    if (index->fd >= 0) find_all_in_file(index, keys, groups ? groups : keys, search->count, arena, found);
    else if (index->is_as_of) sl_ordered_records_find_all(&index->ordered, groups, keys, search->count, found);
    else sl_map_find_all(&index->map, keys, search->count, found);
}

static sl_index_search encode_search(const sl_index *index, const sl_vector *args, size_t row_count, sl_arena *arena) {
    if (!index->is_as_of)
        return (sl_index_search){.keys = encode_keys(index->key_types, args, index->key_count, row_count, arena),
                                 .count = row_count};
    const sl_value *is_inclusive = args[index->key_count].values;
    sl_text *groups = nullptr;
    sl_text *keys = encode_as_of_keys(index, args, row_count, arena, &groups);
    for (size_t row = 0; row < row_count; row++)
        if (keys[row].len) keys[row] = sl_make_search_key(groups[row], keys[row], is_inclusive[row].integer, arena);
    return (sl_index_search){.keys = keys, .groups = groups, .count = row_count};
}

bool sl_index_is_void(const sl_index *index) { return !index->key_count; }

const sl_map *sl_index_get_map(const sl_index *index) {
    return index->fd < 0 && !index->is_as_of ? &index->map : nullptr;
}

sl_index_search sl_index_look_up(sl_index *index, const sl_vector *keys, size_t row_count, sl_arena *arena,
                                 sl_vector out) {
    memset(out.states, SL_NULL, row_count);
    if (sl_index_is_void(index)) return (sl_index_search){};
    sl_index_search search = encode_search(index, keys, row_count, arena);
    sl_index_find(index, &search, arena);
    for (size_t row = 0; row < row_count; row++) {
        if (!search.found[row] || !search.found[row]->payload_len) continue;
        const sl_text payload = sl_record_get_payload(search.found[row]);
        out.values[row].text = (sl_text){payload.data + 1, payload.len - 1, (uint8_t)payload.data[0]};
        out.states[row] = SL_PRESENT;
    }
    sl_column_parse_canonical(&index->value_type, out, row_count, arena, out);
    return search;
}

bool sl_index_check_error(const sl_index *index, sl_error *err) {
    if (!index || !index->read_errno) return true;
    errno = index->read_errno;
    return sl_fail_errno(err, "cannot read a scratch file in " SL_CACHE_DIRECTORY);
}

void sl_index_free(sl_index *index) {
    if (!index) return;
    if (index->fd >= 0) close(index->fd);
    sl_map_free(&index->map);
    sl_ordered_records_free(&index->ordered);
    sl_arena_free(&index->arena);
    free(index->blocks);
    free(index);
}
