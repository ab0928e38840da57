#include "stage/init/row_groups.h"

#include "base/memory.h"
#include "base/parallel.h"
#include "stage/init/value_hashes.h"
#include "types/integer_format.h"

typedef struct {
    const sl_inferred_table *table;
    size_t prefix_length;
    sl_sorter *sorter;
    size_t file_index;
    uint64_t row_count;      /* read from this file so far */
    int32_t *header_indexes; /* by column index, for this file */
} group_reader;

typedef struct {
    sl_row_group_visitor *visit;
    void *context;
    uint64_t group_hash;
    sl_buffer rows; /* sl_grouped_row items of the current group */
} group_collector;

static uint64_t combine_hashes(uint64_t seed, uint64_t hash) {
    return (seed ^ seed >> 32) * 0x9E3779B97F4A7C15U + hash;
}

static const uint64_t *hash_column(const group_reader *r, const sl_sample_batch *batch, size_t column_index) {
    return sl_hash_column(r->table, column_index, r->header_indexes[column_index], batch);
}

static sl_grouped_row *hash_rows(const group_reader *r, const sl_sample_batch *batch) {
    const sl_inferred_table *table = r->table;
    sl_grouped_row *rows = sl_arena_alloc(batch->scratch, batch->row_count, sizeof *rows);
    for (size_t i = 0; i < table->column_count; i++) {
        const uint64_t *hashes = hash_column(r, batch, i);
        const bool is_date = sl_is_date_column(&table->columns[i]);
        for (size_t row = 0; row < batch->row_count; row++) {
            if (&table->columns[i] != table->latest)
                rows[row].row_hash = combine_hashes(rows[row].row_hash, hashes[row]);
            if (is_date) rows[row].date_hash = combine_hashes(rows[row].date_hash, hashes[row]);
        }
    }
    return rows;
}

static bool sort_batch(void *context, const sl_sample_batch *batch, sl_error *err) {
    group_reader *r = context;
    const sl_inferred_key *key = &r->table->key;
    const uint64_t *first = hash_column(r, batch, key->column_indexes[0]);
    const uint64_t *last = hash_column(r, batch, key->column_indexes[key->count - 1]);
    sl_grouped_row *rows = hash_rows(r, batch);
    for (size_t row = 0; row < batch->row_count; row++) {
        if (!first[row] || !last[row]) continue;
        rows[row].key_hash = combine_hashes(first[row], last[row]);
        rows[row].row_index = r->row_count + row;
        rows[row].file_index = r->file_index;
        const uint64_t group_hash = r->prefix_length == key->count ? rows[row].key_hash : first[row];
        char *payload =
            sl_sorter_add(r->sorter, 0, sl_make_text((const char *)&group_hash, sizeof group_hash), sizeof *rows, err);
        if (!payload) return false;
        memcpy(payload, &rows[row], sizeof *rows);
    }
    r->row_count += batch->row_count;
    return true;
}

static int compare_rows(const void *left, const void *right) {
    const sl_grouped_row *a = left, *b = right;
    if (a->file_index != b->file_index) return SL_COMPARE(a->file_index, b->file_index);
    return a->key_hash != b->key_hash ? SL_COMPARE(a->key_hash, b->key_hash) : SL_COMPARE(a->row_index, b->row_index);
}

static void flush_group(group_collector *c) {
    const size_t row_count = c->rows.len / sizeof(sl_grouped_row);
    if (!row_count) return;
    void *rows = c->rows.data;
    qsort(rows, row_count, sizeof(sl_grouped_row), compare_rows);
    c->visit(c->context, rows, row_count);
    c->rows.len = 0;
}

/* With one worker, slices are visited sequentially, in sorted order. */
static bool collect_slice(void *context, size_t, const sl_record **records, size_t count, sl_error *) {
    group_collector *c = context;
    for (size_t i = 0; i < count; i++) {
        uint64_t group_hash = 0;
        memcpy(&group_hash, sl_record_get_key(records[i]).data, sizeof group_hash);
        if (group_hash != c->group_hash) flush_group(c);
        c->group_hash = group_hash;
        sl_buffer_add(&c->rows, sl_record_get_payload(records[i]).data, sizeof(sl_grouped_row));
    }
    return true;
}

bool sl_visit_row_groups(const sl_run_context *run, const sl_inferred_table *table, size_t prefix_length,
                         sl_row_group_visitor *visit, void *context, sl_error *err) {
    group_reader reader = {.table = table,
                           .prefix_length = prefix_length,
                           .sorter = sl_create_hash_sorter(run),
                           .header_indexes = sl_alloc(table->column_count, sizeof(int32_t))};
    const sl_batch_visitor visitor = {.context = &reader, .visit_batch = sort_batch};
    sl_start_table_progress(run, table);
    bool ok = true;
    for (; ok && reader.file_index < table->file_count; reader.file_index++) {
        const sl_profiled_file *file = &table->files[reader.file_index];
        for (size_t i = 0; i < table->column_count; i++)
            reader.header_indexes[i] = sl_source_find_column(&table->source, file->headers, table->columns[i].name);
        reader.row_count = 0;
        ok = sl_check_interrupt(err) && sl_reread_file(run, file, &visitor, err);
    }
    group_collector collector = {.visit = visit, .context = context};
    ok = ok && sl_sorter_drain(reader.sorter,
                               &(sl_slice_consumer){.context = &collector, .process_slice = collect_slice}, err);
    if (ok) flush_group(&collector);
    sl_buffer_free(&collector.rows);
    sl_sorter_free(reader.sorter);
    free(reader.header_indexes);
    return ok;
}
