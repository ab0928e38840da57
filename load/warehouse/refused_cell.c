/* refused_cell.c: finds the cell that makes a bulk copy fail, by copying ever smaller parts of the rows. */
#include "load/warehouse/warehouse.h"

#define PROBE_TABLE SL_INTERNAL_PREFIX "probe"

typedef struct {
    sl_warehouse *w;
    const sl_load_target *target;
    sl_row_schema schema;
} cell_search;

/* Copies the CSV `records` to a table that is rolled back. If the warehouse refuses them, sets *is_refused and *err. */
static bool probe_records(const cell_search *self, sl_row_schema schema, sl_text records, bool *is_refused,
                          sl_error *err) {
    sl_warehouse *w = self->w;
    sl_spool spool = {};
    const sl_row_input rows = {.spool = &spool, .schema = schema};
    w->row_error = SL_ROW_ERROR_NONE;
    /* The rows are joined with nothing, so a local table suffices for a distributed target. */
    const sl_load_target local_target = {.table = self->target->table, .file = self->target->file};
    const bool is_copied = sl_spool_add(&spool, records, err) && sl_execute(w, "SAVEPOINT probe", err) &&
                           sl_copy_to_temp_table(w, PROBE_TABLE, &local_target, &rows, err);
    sl_spool_free(&spool);
    *is_refused = !is_copied;
    return (is_copied || w->row_error) && sl_execute(w, "ROLLBACK TO probe; RELEASE probe", err);
}

/* Always returns false. */
static bool fail_at_cell(const cell_search *self, sl_text record, sl_error *err) {
    sl_warehouse *w = self->w;
    const sl_column_indexes key = self->target->file->key;
    const char **cells = sl_arena_alloc(&w->arena, self->schema.count, sizeof *cells), *cursor = record.data;
    for (size_t i = 0; i < self->schema.count; i++) cells[i] = sl_arena_strdup(&w->arena, sl_csv_consume_cell(&cursor));
    sl_names names = {}, values = {};
    for (size_t i = 0; i < (key.count ? key.count : self->target->schema.count); i++) {
        const size_t index = key.count ? key.items[i] : i;
        sl_names_add(&names, self->schema.items[index].name, &w->arena);
        sl_names_add(&values, *cells[index] ? cells[index] : "NULL", &w->arena);
    }
    for (size_t i = 0; i < self->schema.count; i++) {
        bool is_refused = false;
        const sl_text cell = sl_text_from_cstr(sl_format(w, "%s\n", cells[i]));
        if (*cells[i] && !probe_records(self, (sl_row_schema){&self->schema.items[i], 1}, cell, &is_refused, err))
            return false;
        if (is_refused)
            return sl_fail(err, SL_BAD_ENVIRONMENT, "%s",
                           sl_format(w, "%s; the value is in column \"%s\", and the row has (%s)=(%s)", err->message,
                                     self->schema.items[i].name, sl_join_sql(w, names, ", "),
                                     sl_join_sql(w, values, ", ")));
    }
    return false;
}

/* `records` are adjacent in memory. Returns false at the first refused one. */
static bool search_records(const cell_search *self, const sl_text *records, size_t count, sl_error *err) {
    if (!count) return true;
    const sl_text last = records[count - 1];
    const sl_text all_records = sl_make_text(records->data, (size_t)(last.data + last.len - records->data));
    bool is_refused = false;
    if (!probe_records(self, self->schema, all_records, &is_refused, err)) return false;
    if (!is_refused) return true;
    if (count == 1) return fail_at_cell(self, last, err);
    return search_records(self, records, count / 2, err) &&
           search_records(self, records + count / 2, count - count / 2, err);
}

static bool search_chunk(void *context, sl_chunk_state *chunk, sl_error *err) {
    return search_records(context, sl_chunk_get_records(chunk), chunk->records.len / sizeof(sl_text), err);
}

bool sl_fail_at_refused_cell(sl_warehouse *self, const sl_load_target *target, const sl_row_input *rows,
                             const char *savepoint, sl_error *err) {
    if (!self->row_error || !self->diagnostic_mode || self->options.read_only) return false;
    cell_search search = {.w = self, .target = target, .schema = rows->schema};
    const sl_chunk_consumer consumer = {.context = &search, .emit_chunk = search_chunk, .needs_records = true};
    const sl_resources saved_resources = self->options.resources;
    self->options.resources.thread_count = 1; /* the probes read their rows inside this reader */
    sl_error error = {};
    if (sl_execute_format(self, &error, "ROLLBACK TO %s", savepoint) &&
        !sl_read_chunks(rows, &consumer, &self->options.resources, &error))
        *err = error;
    self->options.resources = saved_resources;
    return false;
}
