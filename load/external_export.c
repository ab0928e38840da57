#include "load/external_export.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/csv_quote.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "load/warehouse_selection.h"

typedef struct {
    const sl_table *table;
    sl_buffer output;
    int64_t line; /* of the last record; the header is line 1 */
} export_state;

static bool flush_output(export_state *self, sl_error *err) {
    const size_t size = self->output.len;
    self->output.len = 0;
    return fwrite(self->output.data, 1, size, stdout) == size || sl_fail_errno(err, "cannot write to standard output");
}

static bool write_row(void *context, const sl_text *cells, size_t count, sl_error *err) {
    export_state *self = context;
    sl_append_integer_cell(&self->output, ++self->line, ',');
    for (size_t i = 0; i < count; i++) {
        if (cells[i].len && (memchr(cells[i].data, '\0', cells[i].len) || !sl_is_valid_utf8(cells[i])))
            return sl_fail(err, SL_BAD_SETUP,
                           "column \"%s\" of external table \"%s\" is not UTF-8 text in row %" PRId64,
                           self->table->columns[i].name, self->table->label, self->line - 1) ||
                   sl_fail_hint(err, "Correct the value, or remove the column from " SL_DDL_FILE ".");
        sl_append_result_cell(&self->output, cells[i], i + 1 < count ? ',' : '\n');
    }
    return self->output.len < SL_SPOOL_BLOCK_SIZE || flush_output(self, err);
}

bool sl_describe_external_table(sl_warehouse *w, const sl_table *table, sl_load_target *target, sl_error *err) {
    sl_processed_table *file = sl_arena_alloc(&w->arena, 1, sizeof *file);
    file->table = table;
    *target = (sl_load_target){.table = table, .file = file};
    w->current_table = table->label;
    if (!w->ops->describe_table(w, target, err)) return false;
    if (!target->info.exists)
        return sl_fail(err, SL_BAD_SETUP, "external table \"%s\" does not exist in %s", table->label,
                       w->display_name) ||
               sl_fail_hint(err, "Create it there, or remove \"external = yes\" from %s.", table->rules.file);
    sl_names missing = {};
    for (size_t i = 0; i < table->column_count; i++)
        if (!sl_find_column_info(&target->info, table->columns[i].name))
            sl_names_add(&missing, table->columns[i].name, &w->arena);
    return !missing.count ||
           sl_fail(err, SL_BAD_SETUP, "external table \"%s\" has no column \"%s\" in %s", table->label,
                   sl_join_sql(w, missing, "\", \""), w->display_name) ||
           sl_fail_hint(err, "In " SL_DDL_FILE ", list only columns that the table has.");
}

/* The order is deterministic, so that an unchanged table has an unchanged digest. */
static const char *build_query(sl_warehouse *w, const sl_load_target *target) {
    const sl_table *table = target->table;
    sl_names values = {}, sort_keys = {};
    for (const sl_column *column = table->columns; column < table->columns + table->column_count; column++) {
        const char *value =
            w->ops->build_text_sql(w, sl_format(w, "t.%s", sl_quote_name(w, column->name)), &column->type);
        sl_names_add(&values, value, &w->arena);
        sl_add_sql(w, &sort_keys, "CAST(%s AS text)", value);
    }
    const char *order =
        table->unique_count && table->uniques[0].primary
            ? sl_format_column_list(w, "t.", sl_select_names(table->columns, table->uniques[0].columns, &w->arena))
            : sl_join_sql(w, sort_keys, ", ");
    return sl_format(w, "SELECT %s FROM %s t ORDER BY %s", sl_join_sql(w, values, ", "), target->sql_name, order);
}

static bool export_rows(sl_warehouse *w, const sl_table *table, sl_error *err) {
    sl_load_target target;
    export_state state = {.table = table, .line = 1};
    sl_buffer_add_string(&state.output, "_line");
    for (size_t i = 0; i < table->column_count; i++) {
        sl_buffer_add_byte(&state.output, ',');
        sl_csv_add_cell(&state.output, sl_text_from_cstr(table->columns[i].name));
    }
    sl_buffer_add_byte(&state.output, '\n');
    const sl_row_visitor visitor = {.visit_row = write_row, .context = &state};
    const bool ok = w->ops->begin(w, err) && sl_describe_external_table(w, table, &target, err) &&
                    w->ops->select(w, build_query(w, &target), &visitor, err) && flush_output(&state, err);
    if (!ok && w->is_access_denied) {
        err->status = SL_BAD_SETUP;
        sl_error_set_hint(err, "Grant this role SELECT on the table.");
    }
    w->ops->rollback(w);
    sl_buffer_free(&state.output);
    return ok;
}

bool sl_export_external_table(const sl_run_context *run, const char *name, uint32_t lock_seconds, sl_error *err) {
    sl_project *project = sl_project_open(err);
    if (!project) return false;
    const sl_table *table = sl_project_find_table(project, name);
    const sl_load_request request = {.dry_run = true, .lock_seconds = lock_seconds};
    sl_load_state state;
    sl_warehouse *w = nullptr;
    bool is_postgres = false;
    const bool ok = (table && table->rules.is_external
                         ? sl_load_state_read(&state, err)
                         : sl_fail(err, SL_BAD_SETUP, "there is no table \"%s\" with external = yes", name)) &&
                    (w = sl_open_project_warehouse(run, request, &state, &project->arena, &is_postgres, err)) &&
                    export_rows(w, table, err);
    if (w) w->ops->close(w);
    sl_project_free(project);
    return ok;
}
