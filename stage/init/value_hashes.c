#include "stage/init/value_hashes.h"

#include "base/memory.h"
#include "base/parallel.h"
#include "project/project.h"
#include "types/vector_ops.h"

typedef struct {
    sl_value_hashes *hashes;
    const sl_inferred_table *table;
    const sl_hash_probe *probes;
    size_t probe_count;
    size_t file_index;
    int32_t *header_indexes; /* by column index, for probed columns; negative if the file lacks the column */
    uint64_t row_count;      /* read from this file so far */
} hash_state;

enum { MAX_SORT_BYTES = 128 << 20 }; /* above this, page faults cost more than spilling */

sl_sorter *sl_create_hash_sorter(const sl_run_context *run) {
    return sl_sorter_new(1, SL_MIN(run->memory_limit / 2, MAX_SORT_BYTES), SL_DATA_DIRECTORY);
}

sl_value_hashes sl_value_hashes_init(const sl_run_context *run) {
    return (sl_value_hashes){.run = run, .sorter = sl_create_hash_sorter(run)};
}

/* Returns the formatted value, so that the integer 17850.0 equals the text 17850. Timestamps use their binary form,
 * since they are never compared with text. */
static sl_text get_hash_input(const sl_type *type, const sl_value *value, sl_arena *arena) {
    if (type->id == SL_TIMESTAMP || type->id == SL_TIMESTAMPTZ)
        return sl_make_text((const char *)&value->integer, sizeof value->integer);
    return type->id == SL_STRING ? value->text : sl_value_to_text(type, value, arena);
}

const uint64_t *sl_hash_column(const sl_inferred_table *table, size_t column_index, int32_t header_index,
                               const sl_sample_batch *batch) {
    uint64_t *hashes = sl_arena_alloc(batch->scratch, batch->row_count, sizeof *hashes);
    if (header_index < 0) return hashes;
    const sl_type type = sl_make_type(table->columns[column_index].type);
    const sl_vector cells = sl_sample_get_column(batch, header_index);
    const sl_vector values = sl_vector_new(batch->scratch, batch->row_count);
    for (size_t row = 0; row < batch->row_count; row++) {
        cells.values[row].text = sl_text_trim(cells.values[row].text);
        cells.states[row] = cells.values[row].text.len ? SL_PRESENT : SL_NULL;
    }
    sl_parse_options options = {.separator = table->source.decimal, .order = table->source.dates};
    sl_column_parse_cells(&type, cells, batch->row_count, &options, batch->scratch, values);
    for (size_t row = 0; row < batch->row_count; row++) {
        if (values.states[row] != SL_PRESENT) continue;
        const sl_text text = get_hash_input(&type, &values.values[row], batch->scratch);
        hashes[row] = sl_compute_digest(text.data, text.len).low | 1;
    }
    return hashes;
}

static const uint64_t *hash_column(const hash_state *s, const sl_sample_batch *batch, size_t index) {
    return sl_hash_column(s->table, index, s->header_indexes[index], batch);
}

/* Returns one item per row with only the probe-independent fields set. */
static sl_value_hash *hash_rows(const hash_state *s, const sl_sample_batch *batch) {
    const sl_inferred_table *table = s->table;
    const uint64_t *latest = table->latest ? hash_column(s, batch, (size_t)(table->latest - table->columns)) : nullptr;
    sl_value_hash *hashes = sl_arena_alloc_array(batch->scratch, batch->row_count, sizeof *hashes);
    for (size_t row = 0; row < batch->row_count; row++) {
        const sl_text record = sl_splitter_get_record(batch->splitter, row);
        const char *cells = memchr(record.data, ',', record.len); /* skips the line number */
        hashes[row] =
            (sl_value_hash){.version = (uint32_t)((latest ? latest[row] >> 32 : 0) + s->file_index),
                            .row_hash = sl_compute_digest(cells, (size_t)(record.data + record.len - cells)).low};
    }
    return hashes;
}

static bool hash_batch(void *context, const sl_sample_batch *batch, sl_error *err) {
    hash_state *s = context;
    const sl_value_hash *hashes = hash_rows(s, batch);
    for (const sl_hash_probe *probe = s->probes; probe < s->probes + s->probe_count; probe++) {
        const uint64_t *first = hash_column(s, batch, probe->column_indexes[0]);
        const uint64_t *second = probe->column_count > 1 ? hash_column(s, batch, probe->column_indexes[1]) : nullptr;
        for (size_t row = 0; row < batch->row_count; row++) {
            if (!first[row] || (second && !second[row])) continue;
            sl_value_hash hash = hashes[row];
            hash.value = first[row] + (second ? second[row] * 0x9E3779B97F4A7C15U : 0);
            hash.group_id = probe->group_id;
            hash.probe_id = probe->probe_id;
            if (!sl_sorter_add(s->hashes->sorter, 0, sl_make_text((const char *)&hash, sizeof hash), 0, err))
                return false;
        }
    }
    s->row_count += batch->row_count;
    return true;
}

static void resolve_header(hash_state *s, size_t index) {
    const sl_inferred_table *table = s->table;
    s->header_indexes[index] =
        sl_source_find_column(&table->source, table->files[s->file_index].headers, table->columns[index].name);
}

static bool hash_file(hash_state *s, uint64_t max_rows, sl_error *err) {
    const sl_profiled_file *file = &s->table->files[s->file_index];
    if (s->table->latest) resolve_header(s, (size_t)(s->table->latest - s->table->columns));
    for (const sl_hash_probe *probe = s->probes; probe < s->probes + s->probe_count; probe++)
        for (size_t i = 0; i < probe->column_count; i++) resolve_header(s, probe->column_indexes[i]);
    const sl_batch_visitor visitor = {.context = s, .visit_batch = hash_batch, .max_rows = max_rows};
    return sl_reread_file(s->hashes->run, file, &visitor, err);
}

bool sl_value_hashes_add_table(sl_value_hashes *hashes, const sl_inferred_table *table, const sl_hash_probe *probes,
                               size_t probe_count, uint64_t max_rows, sl_error *err) {
    hash_state s = {.hashes = hashes, .table = table, .probes = probes, .probe_count = probe_count};
    s.header_indexes = sl_alloc(table->column_count, sizeof *s.header_indexes);
    uint64_t row_count = 0;
    sl_start_table_progress(hashes->run, table);
    bool ok = true;
    for (; ok && s.file_index < table->file_count && (!max_rows || row_count < max_rows); s.file_index++) {
        s.row_count = 0;
        ok = sl_check_interrupt(err) && hash_file(&s, max_rows ? max_rows - row_count : 0, err);
        row_count += s.row_count;
        hashes->max_file_rows = SL_MAX(hashes->max_file_rows, s.row_count);
    }
    free(s.header_indexes);
    return ok;
}

typedef struct {
    sl_value_hash_visitor *visit;
    void *context;
    sl_value_hash previous;
    bool has_previous;
} visit_state;

/* With one worker, slices are visited sequentially, in sorted order. */
static bool visit_slice(void *context, size_t, const sl_record **records, size_t count, sl_error *) {
    visit_state *s = context;
    for (size_t i = 0; i < count; i++) {
        sl_value_hash hash;
        memcpy(&hash, sl_record_get_key(records[i]).data, sizeof hash);
        const bool is_repeat =
            s->has_previous && hash.value == s->previous.value && hash.group_id == s->previous.group_id;
        s->visit(s->context, &hash, is_repeat ? &s->previous : nullptr);
        s->previous = hash;
        s->has_previous = true;
    }
    return true;
}

bool sl_value_hashes_visit(sl_value_hashes *hashes, sl_value_hash_visitor *visit, void *context, sl_error *err) {
    visit_state s = {.visit = visit, .context = context};
    return sl_sorter_drain(hashes->sorter, &(sl_slice_consumer){.context = &s, .process_slice = visit_slice}, err);
}

void sl_value_hashes_free(sl_value_hashes *hashes) { sl_sorter_free(hashes->sorter); }
