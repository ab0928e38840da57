/* stale_keys.c: receipts store hashes, but an index lookup needs keys. The keys of newly stale rows are in the delta or
 * in the file that was loaded last, and those of rows that could not be deleted are in the receipt. They only narrow a
 * table scan, so a missing or wrong key costs time and never changes the result. */
#include "base/file.h"
#include "load/plan/table_scan.h"

typedef struct {
    sl_load_plan *plan;
    sl_loaded_row_set stale_rows;
    sl_text *cells; /* of one record */
    sl_spool keys;
} key_search;

static void add_key(key_search *self, sl_text record) {
    const sl_processed_table *file = self->plan->target->file;
    const char *cursor = record.data;
    for (size_t i = 0; i < file->column_count; i++) self->cells[i] = sl_csv_consume_cell(&cursor);
    for (size_t i = 0; i < file->key.count; i++) {
        sl_buffer_add_text(&self->keys.tail, self->cells[file->key.items[i]]);
        sl_buffer_add_byte(&self->keys.tail, i + 1 < file->key.count ? ',' : '\n');
    }
}

static bool search_chunk(void *context, sl_chunk_state *chunk, sl_error *err) {
    key_search *self = context;
    const sl_row_fingerprint *fingerprints = sl_get_fingerprints(&chunk->fingerprints);
    for (size_t row = 0; row < sl_count_fingerprints(&chunk->fingerprints); row++)
        if (sl_is_in_partition(&self->stale_rows, fingerprints[row].identity) &&
            sl_loaded_row_set_find(&self->stale_rows, fingerprints[row].identity)->value)
            add_key(self, sl_chunk_get_records(chunk)[row]);
    return sl_spool_flush(&self->keys, err);
}

static sl_processed_table describe_previous_file(const sl_load_plan *plan, sl_arena *arena) {
    const char *path = sl_make_previous_path(plan->target->table, arena);
    return (sl_processed_table){.table = plan->target->table,
                                .path = path,
                                .row_count = plan->previous->row_count,
                                .size = sl_get_file_signature(path).size,
                                .digest = sl_get_loaded_file_digest(plan)};
}

static bool search_file(const sl_load *load, sl_load_plan *plan, const sl_processed_table *removed_rows,
                        sl_error *err) {
    sl_warehouse *w = load->warehouse;
    const sl_load_target *target = plan->target;
    const sl_processed_table file = removed_rows ? *removed_rows : describe_previous_file(plan, &w->arena);
    key_search self = {.plan = plan,
                       .stale_rows = sl_loaded_row_set_create(&plan->stale_rows, w->options.resources.memory_budget),
                       .cells = sl_arena_alloc(&w->arena, target->schema.count, sizeof *self.cells)};
    const sl_row_input rows = {.file = &file, .schema = target->schema};
    const sl_chunk_consumer consumer = {
        .context = &self, .hash_spec = &plan->hash_spec, .emit_chunk = search_chunk, .needs_records = true};
    sl_error cache_error = {};
    bool ok = true, is_valid = file.size && file.row_count;
    for (size_t partition = 0; ok && is_valid && partition < self.stale_rows.partition_count; partition++) {
        ok = sl_loaded_row_set_load(&self.stale_rows, partition, err);
        is_valid = ok && sl_read_chunks(&rows, &consumer, &w->options.resources, &cache_error);
    }
    ok = ok && (!is_valid || sl_spool_append(&plan->stale_keys, &self.keys, err));
    sl_loaded_row_set_free(&self.stale_rows);
    sl_spool_free(&self.keys);
    return ok;
}

bool sl_find_stale_keys(const sl_load *load, sl_load_plan *plan, const sl_processed_table *removed_rows,
                        sl_error *err) {
    const sl_receipt *previous = plan->previous;
    if (!sl_spool_get_size(&plan->stale_rows) || plan->stats.stale_keyless_count || !sl_has_indexed_key(plan) ||
        !sl_digest_equal(previous->rules_digest, plan->target->file->rules_digest))
        return true;
    return (!previous->stale_keys || sl_spool_add(&plan->stale_keys, sl_text_from_cstr(previous->stale_keys), err)) &&
           (!plan->stats.new_stale_count || search_file(load, plan, removed_rows, err));
}

bool sl_has_indexed_key(const sl_load_plan *plan) {
    return plan->layout.key.count && sl_has_unique_key(&plan->target->info, plan->layout.key);
}
