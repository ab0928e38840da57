#include "load/plan/table_scan.h"

#include "load/warehouse/natural_key.h"

#include "base/memory.h"

/* The database may have replaced a NULL with a default, so each such column is hashed both as stored and as NULL. */
enum { MAX_DEFAULTED_COLUMNS = 4 };

typedef struct {
    sl_table_scan *scan;
    sl_hash_spec log_spec, row_spec;
    size_t defaulted_indexes[MAX_DEFAULTED_COLUMNS], defaulted_count;
    sl_loaded_row_set loaded_rows;
    sl_buffer matched_bitmap; /* one bit per row matched in this or an earlier partition */
    size_t row_index;
} scan_state;

const sl_processed_column *sl_find_file_column(const sl_load_target *target, const char *name) {
    const int32_t index = sl_schema_find_column(target->schema, name);
    return index < 0 ? nullptr : &target->file->columns[index];
}

static void add_columns(const sl_load_target *target, sl_names names, sl_row_schema *schema, sl_arena *arena) {
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (sl_schema_find_column(*schema, name) >= 0) continue;
        const int32_t file_index = sl_schema_find_column(target->schema, name);
        const int32_t table_index = sl_table_find_column(target->table, name);
        if (file_index >= 0) *SL_ARENA_APPEND(arena, schema->items, schema->count) = target->schema.items[file_index];
        else
            sl_schema_add_column(schema, name,
                                 table_index >= 0 ? target->table->columns[table_index].type : sl_make_type(SL_STRING),
                                 arena);
    }
}

/* Returns the expression that reads a column, mapping a generated id back to the file's natural key. */
static const char *build_cell_sql(const sl_load *load, const sl_load_target *target, const sl_column *definition) {
    sl_warehouse *w = load->warehouse;
    const sl_processed_column *column = sl_find_file_column(target, definition->name);
    const sl_load_target *parent =
        column && column->id_table ? sl_find_target(&load->targets, column->id_table) : nullptr;
    if (!sl_find_column_info(&target->info, definition->name)) return "NULL"; /* pivot column not added yet */
    const char *cell = sl_format(w, "t.%s", sl_quote_name(w, definition->name));
    if (parent && parent->info.exists)
        cell = sl_format(w, "(SELECT %s FROM %s p WHERE p.%s = %s)", sl_build_natural_key_sql(w, column, "p"),
                         parent->sql_name, sl_quote_name(w, column->id_column), cell);
    return w->ops->build_text_sql(w, cell, &definition->type);
}

static bool read_rows(const sl_load *load, const sl_load_target *target, sl_table_scan *scan, sl_spool *rows,
                      sl_error *err) {
    sl_warehouse *w = load->warehouse;
    sl_row_schema *schema = &scan->schema;
    const sl_names lists[] = {scan->row_layout->key, scan->row_layout->identity_columns, scan->log_layout->key,
                              scan->log_layout->identity_columns};
    if (scan->row_hash_spec) add_columns(target, sl_schema_get_names(target->schema, &w->arena), schema, &w->arena);
    for (size_t i = 0; i < SL_COUNT(lists); i++) add_columns(target, lists[i], schema, &w->arena);
    sl_names cells = {};
    for (size_t i = 0; i < schema->count; i++)
        sl_names_add(&cells, build_cell_sql(load, target, &schema->items[i]), &w->arena);
    for (size_t i = 0; i < scan->extra_columns.count; i++) {
        sl_names_add(&cells, scan->extra_sql.items[i], &w->arena);
        sl_schema_add_column(schema, SL_INTERNAL_PREFIX "extra", sl_make_type(SL_STRING), &w->arena);
    }
    return sl_query_to_spool(w,
                             sl_format(w, "SELECT %s FROM %s t %s", sl_join_sql(w, cells, ", "), target->sql_name,
                                       scan->clause_sql ? scan->clause_sql : ""),
                             rows, err);
}

static size_t count_variants(const scan_state *self) { return (size_t)1 << self->defaulted_count; }

/* Appends to chunk->encoded, per row, its fingerprint under `row_spec` and then one under `log_spec` per variant. */
static bool hash_batch(void *context, sl_chunk_state *chunk) {
    const scan_state *self = context;
    bool *null_mask = sl_arena_alloc(chunk->arena, self->scan->schema.count, sizeof *null_mask);
    chunk->fingerprints.len = 0;
    sl_hash_rows(&self->row_spec, nullptr, chunk);
    for (size_t variant = 0; variant < count_variants(self); variant++) {
        for (size_t i = 0; i < self->defaulted_count; i++) null_mask[self->defaulted_indexes[i]] = variant >> i & 1;
        sl_hash_rows(&self->log_spec, null_mask, chunk);
    }
    for (size_t row = 0; row < chunk->row_count; row++) {
        for (size_t i = 0; i <= count_variants(self); i++)
            sl_append_fingerprint(&chunk->encoded,
                                  sl_get_fingerprints(&chunk->fingerprints)[i * chunk->row_count + row]);
    }
    return true;
}

static sl_row_fingerprint remove_first_match(const scan_state *self, const sl_row_fingerprint *candidates) {
    for (size_t variant = 0; variant < count_variants(self); variant++) {
        const uint64_t identity = candidates[variant].identity;
        if (!sl_is_in_partition(&self->loaded_rows, identity)) continue;
        const uint64_t value = sl_remove_loaded_row(sl_loaded_row_set_find(&self->loaded_rows, identity));
        if (value) return (sl_row_fingerprint){identity, value};
    }
    return (sl_row_fingerprint){};
}

static bool match_chunk(void *context, sl_chunk_state *chunk, sl_error *err) {
    scan_state *self = context;
    const sl_table_scan *scan = self->scan;
    const sl_text *records = sl_chunk_get_records(chunk);
    const bool is_last_partition = self->loaded_rows.partition + 1 == self->loaded_rows.partition_count;
    for (size_t row = 0; row < chunk->records.len / sizeof *records; row++, self->row_index++) {
        if (self->row_index / 8 == self->matched_bitmap.len) sl_buffer_add_byte(&self->matched_bitmap, 0);
        uint8_t *matched = (uint8_t *)self->matched_bitmap.data + self->row_index / 8;
        const uint8_t bit = (uint8_t)(1U << self->row_index % 8);
        if (*matched & bit) continue;
        const sl_row_fingerprint *fingerprints =
            sl_get_fingerprints(&chunk->encoded) + row * (count_variants(self) + 1);
        const sl_row_fingerprint loaded = remove_first_match(self, fingerprints + 1);
        if (loaded.value) *matched |= bit;
        if (loaded.value || is_last_partition)
            scan->visit_row(scan->context, records[row], fingerprints[0], loaded, &scan->row_output->tail);
    }
    return sl_spool_flush(scan->row_output, err);
}

static sl_hash_spec make_identity_spec(const sl_receipt_layout *layout, sl_row_schema schema, sl_arena *arena) {
    return sl_make_hash_spec(&(sl_receipt_layout){.key = layout->key, .identity_columns = layout->identity_columns},
                             schema, arena);
}

bool sl_scan_warehouse_table(const sl_load *load, const sl_load_target *target, sl_table_scan *scan, sl_error *err) {
    sl_warehouse *w = load->warehouse;
    sl_spool rows = {};
    bool ok = read_rows(load, target, scan, &rows, err);
    scan_state self = {.scan = scan,
                       .log_spec = make_identity_spec(scan->log_layout, scan->schema, &w->arena),
                       .row_spec = make_identity_spec(scan->row_layout, scan->schema, &w->arena),
                       .loaded_rows = sl_loaded_row_set_create(scan->log, w->options.resources.memory_budget)};
    if (scan->row_hash_spec) self.row_spec.salt = scan->row_hash_spec->salt;
    for (size_t i = 0; i < scan->schema.count && self.defaulted_count < MAX_DEFAULTED_COLUMNS; i++) {
        const sl_processed_column *column = sl_find_file_column(target, scan->schema.items[i].name);
        if (column && column->database_fills_null) self.defaulted_indexes[self.defaulted_count++] = i;
    }
    const sl_row_input source = {.spool = &rows, .schema = scan->schema};
    const sl_chunk_consumer consumer = {
        .context = &self, .process_batch = hash_batch, .emit_chunk = match_chunk, .needs_records = true};
    for (size_t partition = 0; ok && partition < self.loaded_rows.partition_count; partition++) {
        self.row_index = 0;
        ok = sl_loaded_row_set_load(&self.loaded_rows, partition, err) &&
             sl_read_chunks(&source, &consumer, &w->options.resources, err) &&
             sl_loaded_row_set_filter(&self.loaded_rows, scan->visit_missing, scan->context, scan->missing_output, err);
    }
    sl_loaded_row_set_free(&self.loaded_rows);
    sl_buffer_free(&self.matched_bitmap);
    sl_spool_free(&rows);
    return ok;
}
