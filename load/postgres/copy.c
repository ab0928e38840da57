/* copy.c: COPY FROM STDIN, in binary format unless a column has a type that only the server can parse. */
#include "load/postgres/money.h"
#include "load/postgres/postgres.h"
#include "types/vector_ops.h"

typedef struct {
    bool binary, has_money;
    sl_money_format money;
    sl_type *types;
} copy_format;

static bool put_copy_data(sl_warehouse *self, sl_text bytes, sl_error *err) {
    return PQputCopyData(sl_as_postgres(self)->connection, bytes.data, (int)bytes.len) == 1 ||
           sl_postgres_fail(self, nullptr, err);
}

bool sl_postgres_copy_open(sl_warehouse *self, sl_bulk_copy *copy, sl_error *err) {
    copy_format *state = copy->state = sl_arena_alloc(&self->arena, 1, sizeof *state);
    *state =
        (copy_format){.binary = true, .types = sl_arena_alloc_array(&self->arena, copy->schema.count, sizeof(sl_type))};
    for (size_t i = 0; i < copy->schema.count; i++) {
        state->types[i] = copy->schema.items[i].type;
        state->binary &= sl_types[state->types[i].id].encode_binary != nullptr;
        state->has_money |= sl_get_scalar_type(&state->types[i])->variant == SL_MONEY;
    }
    state->binary &= !state->has_money;
    if (state->has_money && !sl_postgres_get_money_format(self, &state->money, err)) return false;
    const sl_load_target *target = copy->target;
    const bool freeze = copy->is_bulk_load && target->created && !target->table->partitioned;
    const char *sql = sl_format(self, "COPY %s (%s) FROM STDIN (FORMAT %s%s)", copy->sql_name,
                                sl_format_column_list(self, "", sl_schema_get_names(copy->schema, &self->arena)),
                                state->binary ? "binary" : "csv", freeze ? ", FREEZE" : "");
    return sl_execute(self, sql, err) &&
           (!state->binary || put_copy_data(self, SL_TEXT("PGCOPY\n\377\r\n\0\0\0\0\0\0\0\0\0"), err));
}

bool sl_postgres_copy_encode(const sl_bulk_copy *copy, sl_chunk_state *chunk) {
    const copy_format *state = copy->state;
    if (!state->binary && !state->has_money) return true;
    const size_t count = copy->schema.count;
    sl_vector *columns = sl_arena_alloc_array(chunk->arena, count, sizeof *columns);
    sl_type *types = sl_arena_alloc_array(chunk->arena, count, sizeof *types);
    for (size_t i = 0; i < count; i++) {
        const sl_type *type = &types[i];
        types[i] = state->binary ? state->types[i] : sl_make_type(SL_STRING);
        columns[i] = sl_chunk_get_column(chunk, i);
        if (sl_get_scalar_type(&state->types[i])->variant == SL_MONEY &&
            !sl_localize_money(state->money, columns[i], chunk->row_count, chunk->arena))
            return false;
        /* Text values need no parsing. */
        if (!sl_types[type->id].is_text &&
            sl_column_parse_canonical(type, columns[i], chunk->row_count, chunk->arena, columns[i]))
            return false;
    }
    sl_text rows[SL_BATCH_ROWS];
    sl_encode_rows(state->binary ? SL_ROW_BINARY : SL_ROW_CSV, types, columns, count, chunk->row_count, nullptr,
                   chunk->arena, rows);
    for (size_t row = 0; row < chunk->row_count; row++) sl_buffer_add_text(&chunk->encoded, rows[row]);
    return true;
}

bool sl_postgres_copy_send(sl_warehouse *self, sl_bulk_copy *copy, sl_chunk_state *chunk, sl_error *err) {
    const copy_format *state = copy->state;
    return put_copy_data(self, state->binary || state->has_money ? sl_buffer_to_text(&chunk->encoded) : chunk->csv,
                         err);
}

bool sl_postgres_copy_close(sl_warehouse *self, sl_bulk_copy *copy, bool complete, sl_error *err) {
    PGconn *connection = sl_as_postgres(self)->connection;
    const copy_format *state = copy->state;
    if (!complete) {
        sl_error unused;
        if (PQputCopyEnd(connection, "abandoned") == 1) (void)sl_postgres_receive(self, nullptr, nullptr, &unused);
        self->row_error = SL_ROW_ERROR_NONE;
        return false;
    }
    const bool ok = (!state->binary || put_copy_data(self, SL_TEXT("\377\377"), err)) &&
                    (PQputCopyEnd(connection, nullptr) == 1 || sl_postgres_fail(self, nullptr, err)) &&
                    sl_postgres_receive(self, nullptr, nullptr, err);
    /* feature_not_supported: a JSON escape that SQL_ASCII cannot represent */
    if (!ok && strcmp(sl_as_postgres(self)->sqlstate, "0A000") == 0) {
        self->row_error = SL_ROW_ERROR_UNIDENTIFIED;
        *err->hint = '\0';
    }
    return ok;
}
