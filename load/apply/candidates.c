#include "load/apply/candidates.h"

#include "load/plan/table_scan.h"

#define KEYS_TABLE SL_INTERNAL_PREFIX "stale_keys"
#define NUMBERS_TABLE SL_INTERNAL_PREFIX "numbers"

typedef struct {
    sl_candidates *out;
    sl_table_scan scan;
    sl_spool records, missing;
} locate_state;

typedef struct {
    const sl_candidates *candidates;
    size_t number;
    bool marked;
} mark_filter;

void sl_remove_stale_row(void *plan, sl_row_fingerprint loaded, sl_buffer *log) {
    sl_load_stats *stats = &((sl_load_plan *)plan)->stats;
    stats->stale_count -= sl_count_loaded_rows(loaded);
    if (sl_fingerprint_is_keyless(loaded)) stats->stale_keyless_count -= loaded.value;
    sl_append_fingerprint(log, sl_make_tombstone(loaded));
}

const char *sl_build_annotated_condition(sl_warehouse *w, const sl_load_plan *plan) {
    const sl_load_target *target = plan->target;
    sl_names conditions = {};
    for (size_t i = 0; i < target->info.column_count; i++) {
        const sl_column_info *column = &target->info.columns[i];
        const int32_t index = sl_table_find_column(target->table, column->name);
        if (column->default_sql || column->generated || (index >= 0 && target->table->columns[index].default_kind) ||
            sl_names_contain(plan->layout.sourced, column->name) || sl_names_contain(plan->layout.pivot, column->name))
            continue;
        sl_add_sql(w, &conditions, "WHEN t.%s IS NOT NULL THEN true", sl_quote_name(w, column->name));
    }
    return conditions.count ? sl_format(w, "CASE %s ELSE false END", sl_join_sql(w, conditions, " ")) : nullptr;
}

/* A record starts with the key, and ends with the id columns. */
static void add_candidate(void *context, sl_text record, sl_row_fingerprint, sl_row_fingerprint loaded,
                          sl_buffer *output) {
    locate_state *self = context;
    sl_candidates *out = self->out;
    if (!loaded.value) return;
    const char *cursor = record.data;
    for (size_t i = 0; i < self->scan.schema.count - out->id_columns.count; i++) {
        sl_csv_consume_cell(&cursor);
        if (i + 1 != out->plan->layout.key.count) continue;
        sl_buffer_add(&out->keys.tail, record.data, (size_t)(cursor - record.data) - 1);
        sl_buffer_add_byte(&out->keys.tail, '\n');
    }
    sl_append_fingerprint(&out->fingerprints.tail, loaded);
    sl_append_integer_cell(output, (int64_t)out->count++, ',');
    sl_buffer_add(output, cursor, (size_t)(record.data + record.len - cursor));
}

static void add_missing_row(void *, sl_row_fingerprint loaded, sl_buffer *output) {
    sl_append_fingerprint(output, loaded);
}

static void add_id_column(locate_state *self, sl_column column, const char *id_sql) {
    sl_warehouse *w = self->out->load->warehouse;
    *SL_ARENA_APPEND(&w->arena, self->scan.extra_columns.items, self->scan.extra_columns.count) = column;
    sl_names_add(&self->scan.extra_sql, w->ops->build_text_sql(w, id_sql, &column.type), &w->arena);
    sl_names_add(&self->out->id_columns, sl_quote_name(w, column.name), &w->arena);
    sl_names_add(&self->out->id_sql, id_sql, &w->arena);
}

static void init_locate_state(locate_state *self, sl_candidates *out) {
    sl_load_plan *plan = out->plan;
    sl_spool_free(&self->records);
    sl_spool_free(&self->missing);
    sl_spool_free(&out->fingerprints);
    sl_spool_free(&out->keys);
    *out = (sl_candidates){.load = out->load, .plan = plan};
    *self = (locate_state){.out = out,
                           .scan = {.log_layout = &plan->layout,
                                    .row_layout = &plan->layout,
                                    .log = &plan->stale_rows,
                                    .context = self,
                                    .visit_row = add_candidate,
                                    .visit_missing = add_missing_row,
                                    .row_output = &self->records,
                                    .missing_output = &self->missing}};
}

/* With statistics, a join with few rows uses the target's index. Citus cannot ANALYZE after a local query. */
static bool create_analyzed_table(sl_warehouse *w, const char *name, const sl_load_target *target,
                                  const sl_row_input *rows, sl_error *err) {
    return sl_copy_to_temp_table(w, name, target, rows, err) &&
           (target->info.shard_column || target->info.replicated || sl_execute_format(w, err, "ANALYZE %s", name));
}

/* Reads only the rows whose keys are in plan->stale_keys. */
static bool locate_by_key(locate_state *self, sl_error *err) {
    const sl_load *load = self->out->load;
    sl_warehouse *w = load->warehouse;
    const sl_load_plan *plan = self->out->plan;
    const sl_load_target *target = plan->target;
    sl_row_input keys = {.spool = &plan->stale_keys};
    sl_names cells = {}, joins = {};
    for (size_t i = 0; i < plan->layout.key.count; i++) {
        const size_t index = (size_t)sl_schema_find_column(target->schema, plan->layout.key.items[i]);
        const sl_processed_column *file_column = &target->file->columns[index];
        sl_column column = target->schema.items[index];
        *SL_ARENA_APPEND(&w->arena, keys.schema.items, keys.schema.count) = column;
        sl_names_add(&cells, sl_build_stored_value_sql(load, target, index, &joins), &w->arena);
        if (file_column->id_table) {
            column.type = target->table->columns[file_column->column_index].type;
            column.type_sql = sl_find_column_info(&target->info, column.name)->type_sql;
        }
        add_id_column(self, column, sl_format(w, "t.%s", sl_quote_name(w, column.name)));
    }
    self->scan.clause_sql =
        sl_format(w, "WHERE (%s) IN (SELECT %s FROM " KEYS_TABLE " c %s)", sl_join_sql(w, self->out->id_sql, ", "),
                  sl_join_sql(w, cells, ", "), sl_join_sql(w, joins, " "));
    return create_analyzed_table(w, KEYS_TABLE, target, &keys, err) &&
           sl_scan_warehouse_table(load, target, &self->scan, err) && sl_execute(w, "DROP TABLE " KEYS_TABLE, err);
}

static bool locate_by_scan(locate_state *self, sl_error *err) {
    const sl_load *load = self->out->load;
    sl_warehouse *w = load->warehouse;
    const sl_load_plan *plan = self->out->plan;
    sl_log_message(w->options.resources.console, SL_LOG_DEBUG, "scanning table \"%s\" for the rows to delete",
                   plan->target->table->label);
    const sl_column row_id = {.name = SL_INTERNAL_PREFIX "row_id", .type = sl_make_type(SL_STRING), .type_sql = "text"};
    add_id_column(self, row_id, plan->target->info.row_id_sql);
    /* Of identical rows, those that nobody annotated are matched first. */
    const char *annotated = plan->stats.stale_keyless_count ? sl_build_annotated_condition(w, plan) : nullptr;
    if (annotated) self->scan.clause_sql = sl_format(w, "ORDER BY %s", annotated);
    return sl_scan_warehouse_table(load, plan->target, &self->scan, err);
}

static bool create_table(const locate_state *self, sl_error *err) {
    sl_candidates *out = self->out;
    sl_warehouse *w = out->load->warehouse;
    sl_row_input rows = {.spool = &self->records};
    sl_names conditions = {};
    sl_schema_add_column(&rows.schema, SL_CANDIDATE_NUMBER, sl_make_type(SL_BIGINT), &w->arena);
    for (size_t i = 0; i < out->id_columns.count; i++) {
        *SL_ARENA_APPEND(&w->arena, rows.schema.items, rows.schema.count) = self->scan.extra_columns.items[i];
        sl_add_sql(w, &conditions, "%s = d.%s", out->id_sql.items[i], out->id_columns.items[i]);
    }
    out->marks = sl_alloc(out->count, sizeof *out->marks);
    out->match_sql = sl_join_sql(w, conditions, " AND ");
    out->joined_sql =
        sl_format(w, SL_CANDIDATES_TABLE " d JOIN %s t ON %s", out->plan->target->sql_name, out->match_sql);
    return create_analyzed_table(w, SL_CANDIDATES_TABLE, out->plan->target, &rows, err);
}

bool sl_candidates_open(sl_candidates *out, sl_load *load, sl_load_plan *plan, sl_error *err) {
    *out = (sl_candidates){.load = load, .plan = plan};
    locate_state self = {};
    init_locate_state(&self, out);
    const bool has_keys =
        sl_spool_get_size(&plan->stale_keys) && sl_has_indexed_key(plan) && !plan->stats.stale_keyless_count;
    bool ok = !has_keys || locate_by_key(&self, err);
    if (ok && (!has_keys || sl_spool_get_size(&self.missing))) {
        init_locate_state(&self, out);
        ok = locate_by_scan(&self, err);
    }
    sl_spool_free(&plan->stale_rows);
    ok = ok && sl_filter_fingerprints(&self.missing, sl_remove_stale_row, plan, &plan->log, err) &&
         sl_spool_append(&plan->stale_rows, &out->fingerprints, err) && (!out->count || create_table(&self, err));
    sl_spool_free(&self.records);
    sl_spool_free(&self.missing);
    return ok;
}

typedef struct {
    uint8_t *marks, mark;
} mark_request;

static bool set_mark(void *context, const sl_text *cells, size_t, sl_error *) {
    const mark_request *request = context;
    request->marks[sl_digits_to_integer(cells[0])] = request->mark;
    return true;
}

bool sl_candidates_mark(sl_candidates *self, const char *query, uint8_t mark, sl_error *err) {
    sl_warehouse *w = self->load->warehouse;
    mark_request request = {.marks = self->marks, .mark = mark};
    return w->ops->select(w, query, &(sl_row_visitor){.visit_row = set_mark, .context = &request}, err);
}

bool sl_candidates_restrict(const sl_candidates *self, bool keep_marked, sl_error *err) {
    sl_spool numbers = {};
    bool ok = true;
    for (size_t number = 0; ok && number < self->count; number++) {
        if ((self->marks[number] != 0) != keep_marked) sl_append_integer_cell(&numbers.tail, (int64_t)number, '\n');
        ok = sl_spool_flush(&numbers, err);
    }
    sl_warehouse *w = self->load->warehouse;
    sl_row_input rows = {.spool = &numbers};
    sl_schema_add_column(&rows.schema, SL_CANDIDATE_NUMBER, sl_make_type(SL_BIGINT), &w->arena);
    ok = ok && (!sl_spool_get_size(&numbers) ||
                (sl_copy_to_temp_table(w, NUMBERS_TABLE, self->plan->target, &rows, err) &&
                 sl_execute(w,
                            "DELETE FROM " SL_CANDIDATES_TABLE " WHERE " SL_CANDIDATE_NUMBER
                            " IN (SELECT " SL_CANDIDATE_NUMBER " FROM " NUMBERS_TABLE "); DROP TABLE " NUMBERS_TABLE,
                            err)));
    sl_spool_free(&numbers);
    return ok;
}

static bool matches_next_mark(mark_filter *filter) {
    return (filter->candidates->marks[filter->number++] != 0) == filter->marked;
}

static void filter_fingerprint(void *context, sl_row_fingerprint loaded, sl_buffer *output) {
    if (matches_next_mark(context)) sl_append_fingerprint(output, loaded);
}

bool sl_candidates_get_fingerprints(const sl_candidates *self, bool marked, sl_spool *out, sl_error *err) {
    mark_filter filter = {.candidates = self, .marked = marked};
    return sl_filter_fingerprints(&self->fingerprints, filter_fingerprint, &filter, out, err);
}

static bool filter_keys(void *context, sl_chunk_state *chunk, sl_error *err) {
    mark_filter *filter = context;
    sl_spool *keys = &filter->candidates->plan->stale_keys;
    for (size_t row = 0; row < chunk->records.len / sizeof(sl_text); row++)
        if (matches_next_mark(filter)) sl_buffer_add_text(&keys->tail, sl_chunk_get_records(chunk)[row]);
    return sl_spool_flush(keys, err);
}

bool sl_candidates_save_marked_keys(const sl_candidates *self, sl_error *err) {
    mark_filter filter = {.candidates = self, .marked = true};
    const sl_row_input keys = {.spool = &self->keys, .schema.count = self->plan->layout.key.count};
    const sl_chunk_consumer consumer = {.context = &filter, .emit_chunk = filter_keys, .needs_records = true};
    sl_spool_free(&self->plan->stale_keys);
    return !sl_spool_get_size(&self->keys) ||
           sl_read_chunks(&keys, &consumer, &self->load->warehouse->options.resources, err);
}

bool sl_candidates_close(sl_candidates *self, bool ok, sl_error *err) {
    free(self->marks);
    sl_spool_free(&self->fingerprints);
    sl_spool_free(&self->keys);
    return ok && (!self->count || sl_execute(self->load->warehouse, "DROP TABLE " SL_CANDIDATES_TABLE, err));
}
