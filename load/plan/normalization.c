/* normalization.c: receipts recognize a row by the hash of its text, so a value that only the warehouse can parse is
 * first replaced with the text that the warehouse prints for it. */
#include "base/csv_quote.h"
#include "load/plan/plan.h"

typedef struct {
    const sl_column_info *info; /* NULL if the column's cells stay as they are */
    sl_buffer cells;            /* the chunk's non-NULL values as printed: CSV cells, each followed by a comma */
    const char *cursor;         /* in `cells` */
} normalized_column;

typedef struct {
    sl_warehouse *w;
    sl_load_plan *plan;
    normalized_column *columns;
} normalizer;

/* Columns that identify no row need no round trip: at worst, an audit sends their rows again. */
static const sl_column_info *find_normalized_column(const sl_load_plan *plan, size_t index) {
    const sl_load_target *target = plan->target;
    const sl_column *column = &target->schema.items[index];
    const sl_column_info *info = sl_find_column_info(&target->info, column->name);
    const bool is_reformatted = column->type.id == SL_OPAQUE || column->type.variant == SL_MONEY;
    if (!target->info.text_format || !is_reformatted || !info || target->file->columns[index].id_table) return nullptr;
    const bool is_hashed = sl_names_contain(plan->layout.key, column->name) ||
                           sl_names_contain(plan->layout.identity_columns, column->name) ||
                           sl_names_contain(plan->layout.latest, column->name);
    return is_hashed ? info : nullptr;
}

const char *sl_get_text_format(const sl_load_plan *plan) {
    for (size_t i = 0; i < plan->target->schema.count; i++)
        if (find_normalized_column(plan, i)) return plan->target->info.text_format;
    return "";
}

static bool append_printed_cell(void *cells, const sl_text *row, size_t, sl_error *) {
    if (row[0].len) sl_csv_add_cell(cells, row[0]);
    else sl_buffer_add_string(cells, "\"\"");
    sl_buffer_add_byte(cells, ',');
    return true;
}

/* Collects in chunk->encoded the batch's values to normalize, each as its column index, its length and its bytes. */
static bool collect_values(void *context, sl_chunk_state *chunk) {
    const normalizer *self = context;
    for (size_t i = 0; i < self->plan->target->schema.count; i++) {
        if (!self->columns[i].info) continue;
        const sl_vector cells = sl_chunk_get_column(chunk, i);
        for (size_t row = 0; row < chunk->row_count; row++) {
            if (cells.states[row] != SL_PRESENT) continue;
            const size_t header[] = {i, cells.values[row].text.len};
            sl_buffer_add(&chunk->encoded, header, sizeof header);
            sl_buffer_add_text(&chunk->encoded, cells.values[row].text);
        }
    }
    return true;
}

static bool normalize_column(const normalizer *self, size_t index, const sl_buffer *encoded, sl_error *err) {
    normalized_column *column = &self->columns[index];
    sl_text *values = nullptr;
    size_t value_count = 0, header[2];
    for (size_t offset = 0; offset < encoded->len; offset += sizeof header + header[1]) {
        memcpy(header, encoded->data + offset, sizeof header);
        if (header[0] == index)
            *SL_APPEND(values, value_count) = sl_make_text(encoded->data + offset + sizeof header, header[1]);
    }
    column->cells.len = 0;
    const sl_row_visitor visitor = {.visit_row = append_printed_cell, .context = &column->cells};
    const sl_column definition = {.type = self->plan->target->schema.items[index].type,
                                  .type_sql = column->info->type_sql};
    const bool ok = self->w->ops->normalize_values(self->w, &definition, values, value_count, &visitor, err);
    sl_buffer_add_byte(&column->cells, '\n');
    column->cursor = column->cells.data;
    free(values);
    return ok;
}

static bool normalize_chunk(void *context, sl_chunk_state *chunk, sl_error *err) {
    const normalizer *self = context;
    const size_t column_count = self->plan->target->schema.count;
    sl_spool *out = &self->plan->normalized_rows;
    for (size_t i = 0; i < column_count; i++)
        if (self->columns[i].info && !normalize_column(self, i, &chunk->encoded, err)) return false;
    for (size_t row = 0; row < chunk->records.len / sizeof(sl_text); row++) {
        const char *cursor = sl_chunk_get_records(chunk)[row].data;
        for (size_t i = 0; i < column_count; i++) {
            const sl_text cell = sl_csv_consume_cell(&cursor);
            sl_buffer_add_text(
                &out->tail, self->columns[i].info && cell.len ? sl_csv_consume_cell(&self->columns[i].cursor) : cell);
            sl_buffer_add_byte(&out->tail, i + 1 < column_count ? ',' : '\n');
        }
    }
    return sl_spool_flush(out, err);
}

bool sl_normalize_rows(const sl_load *load, sl_load_plan *plan, sl_error *err) {
    if (!*sl_get_text_format(plan) || sl_spool_get_size(&plan->normalized_rows)) return true;
    sl_warehouse *w = load->warehouse;
    const sl_row_input rows = sl_get_plan_rows(plan);
    normalizer self = {
        .w = w, .plan = plan, .columns = sl_arena_alloc(&w->arena, rows.schema.count, sizeof *self.columns)};
    for (size_t i = 0; i < rows.schema.count; i++) self.columns[i].info = find_normalized_column(plan, i);
    const sl_chunk_consumer consumer = {
        .context = &self, .process_batch = collect_values, .emit_chunk = normalize_chunk, .needs_records = true};
    const bool ok = sl_execute(w, "SAVEPOINT normalization", err) &&
                    (sl_read_chunks(&rows, &consumer, &w->options.resources, err) ||
                     sl_fail_at_refused_cell(w, plan->target, &rows, "normalization", err)) &&
                    sl_execute(w, "RELEASE normalization", err);
    for (size_t i = 0; i < rows.schema.count; i++) sl_buffer_free(&self.columns[i].cells);
    return ok;
}

sl_row_input sl_get_plan_rows(const sl_load_plan *plan) {
    return sl_spool_get_size(&plan->normalized_rows)
               ? (sl_row_input){.spool = &plan->normalized_rows, .schema = plan->target->schema}
               : (sl_row_input){.file = plan->target->file, .schema = plan->target->schema};
}
