/* insert.c: bulk insert for SQLite. Worker threads convert the values; one thread binds them to multi-row
 * statements. */
#include "base/memory.h"
#include "load/sqlite/sqlite.h"

enum { VALUES_PER_STATEMENT = 500 };

typedef struct {
    sqlite3_stmt *multi_row, *single_row;
    size_t statement_row_count;               /* rows per `multi_row` statement */
    size_t *rounding_indexes, rounding_count; /* columns whose affinity would round a long number */
    sl_fk_checker *fk_checker;
} insert_state;

static bool prepare_insert(sl_warehouse *self, const sl_bulk_copy *copy, size_t row_count, sqlite3_stmt **out,
                           sl_error *err) {
    sl_buffer sql = {};
    /* OR FAIL needs no statement journal; a failure rolls back the transaction anyway. */
    sl_buffer_printf(&sql, "INSERT OR FAIL INTO %s (%s) VALUES ", copy->sql_name,
                     sl_format_column_list(self, "", sl_schema_get_names(copy->schema, &self->arena)));
    for (size_t row = 0; row < row_count; row++) {
        sl_buffer_add_string(&sql, row ? ",(?" : "(?");
        for (size_t i = 1; i < copy->schema.count; i++) sl_buffer_add_string(&sql, ",?");
        sl_buffer_add_byte(&sql, ')');
    }
    const int code = sqlite3_prepare_v2(sl_as_sqlite(self)->db, sl_buffer_to_string(&sql), -1, out, nullptr);
    sl_buffer_free(&sql);
    return code == SQLITE_OK || sl_sqlite_fail(self, err);
}

void sl_sqlite_enforce_foreign_keys(sl_warehouse *self, bool enabled) {
    sqlite3_db_config(sl_as_sqlite(self)->db, SQLITE_DBCONFIG_ENABLE_FKEY, (int)enabled, nullptr);
}

bool sl_sqlite_copy_open(sl_warehouse *self, sl_bulk_copy *copy, sl_error *err) {
    insert_state *state = copy->state = sl_arena_alloc(&self->arena, 1, sizeof *state);
    state->statement_row_count = 1 + VALUES_PER_STATEMENT / copy->schema.count;
    for (size_t i = 0; i < copy->schema.count; i++)
        if (copy->schema.items[i].type.id == SL_NUMERIC &&
            sl_find_column_info(&copy->target->info, copy->schema.items[i].name)->rounds_long_numbers)
            *SL_ARENA_APPEND(&self->arena, state->rounding_indexes, state->rounding_count) = i;
    if (copy->is_bulk_load) sl_sqlite_enforce_foreign_keys(self, false); /* checked by `fk_checker` instead */
    const bool ok = (!copy->is_bulk_load || (state->fk_checker = sl_fk_checker_create(self, copy, err))) &&
                    prepare_insert(self, copy, state->statement_row_count, &state->multi_row, err) &&
                    prepare_insert(self, copy, 1, &state->single_row, err);
    return ok || sl_sqlite_copy_close(self, copy, false, err);
}

bool sl_sqlite_copy_encode(const sl_bulk_copy *copy, sl_chunk_state *chunk) {
    const insert_state *state = copy->state;
    const size_t column_count = copy->schema.count, size = chunk->row_count * column_count * sizeof(sl_sqlite_value);
    sl_sqlite_value *cells = (sl_sqlite_value *)(void *)sl_buffer_reserve(&chunk->encoded, size);
    chunk->encoded.len += size;
    for (size_t i = 0; i < column_count; i++)
        if (!sl_sqlite_encode_column(&copy->schema.items[i].type, sl_chunk_get_column(chunk, i), chunk->row_count,
                                     chunk->arena, cells + i, column_count))
            return false;
    if (state->fk_checker) sl_fk_checker_check_rows(state->fk_checker, cells, chunk->row_count);
    return true;
}

static bool execute_insert(sqlite3_stmt *statement, const sl_sqlite_value *cells, size_t count) {
    int code = SQLITE_OK;
    for (int i = 1; code == SQLITE_OK && i <= (int)count; i++, cells++) {
        switch (cells->storage_class) {
        case SQLITE_INTEGER: code = sqlite3_bind_int64(statement, i, cells->integer); break;
        case SQLITE_FLOAT: code = sqlite3_bind_double(statement, i, cells->real); break;
        case SQLITE_TEXT: code = sqlite3_bind_text(statement, i, cells->text, (int)cells->len, SQLITE_STATIC); break;
        default: code = sqlite3_bind_null(statement, i);
        }
    }
    return code == SQLITE_OK && sqlite3_step(statement) == SQLITE_DONE && sqlite3_reset(statement) == SQLITE_OK;
}

static bool check_rounding(const sl_bulk_copy *copy, const sl_sqlite_value *cells, size_t row_count, sl_error *err) {
    const insert_state *state = copy->state;
    for (size_t i = 0; i < state->rounding_count; i++) {
        for (size_t row = 0; row < row_count; row++) {
            const sl_sqlite_value *cell = &cells[row * copy->schema.count + state->rounding_indexes[i]];
            if (cell->storage_class != SQLITE_TEXT) continue;
            sl_error_set(err, SL_BAD_SETUP, "table \"%s\": SQLite would round %.*s in column \"%s\"",
                         copy->target->table->label, (int)cell->len, cell->text,
                         copy->schema.items[state->rounding_indexes[i]].name);
            return sl_fail_hint(err, "Rename or drop the table, and load will create one that keeps every digit.");
        }
    }
    return true;
}

bool sl_sqlite_copy_send(sl_warehouse *self, sl_bulk_copy *copy, sl_chunk_state *chunk, sl_error *err) {
    const insert_state *state = copy->state;
    const size_t column_count = copy->schema.count,
                 total_row_count = chunk->encoded.len / sizeof(sl_sqlite_value) / column_count;
    const sl_sqlite_value *cells = (const sl_sqlite_value *)(void *)chunk->encoded.data;
    if (!check_rounding(copy, cells, total_row_count, err)) return false;
    for (size_t row = 0; row < total_row_count;) {
        const size_t row_count = total_row_count - row >= state->statement_row_count ? state->statement_row_count : 1;
        if (!execute_insert(row_count > 1 ? state->multi_row : state->single_row, cells + row * column_count,
                            row_count * column_count))
            return sl_sqlite_fail(self, err);
        row += row_count;
    }
    return true;
}

bool sl_sqlite_copy_close(sl_warehouse *self, sl_bulk_copy *copy, bool complete, sl_error *err) {
    const insert_state *state = copy->state;
    sqlite3_finalize(state->multi_row);
    sqlite3_finalize(state->single_row);
    if (copy->is_bulk_load) sl_sqlite_enforce_foreign_keys(self, true);
    const bool ok = complete && (!state->fk_checker || sl_fk_checker_finish(self, state->fk_checker, err));
    sl_fk_checker_free(state->fk_checker);
    return ok;
}
