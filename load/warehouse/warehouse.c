#include "load/warehouse/warehouse.h"

#include "base/csv_quote.h"
#include "base/memory.h"

bool sl_begin_attempt(sl_warehouse *self, sl_error *err) { return sl_execute(self, "SAVEPOINT attempt", err); }

bool sl_end_attempt(sl_warehouse *self, bool applied, sl_error *err) {
    if (!applied && !self->row_error) return false;
    self->row_error = SL_ROW_ERROR_NONE;
    self->is_unique_violation = false;
    *err = (sl_error){};
    return sl_execute(self, applied ? "RELEASE attempt" : "ROLLBACK TO attempt; RELEASE attempt", err);
}

bool sl_try_execute(sl_warehouse *self, const char *sql, uint64_t *affected_count, bool *applied, sl_error *err) {
    if (!sl_begin_attempt(self, err)) return false;
    *applied = self->ops->execute(self, sql, nullptr, affected_count, err);
    return sl_end_attempt(self, *applied, err);
}

bool sl_execute_all(sl_warehouse *self, sl_names *statements, sl_error *err) {
    for (size_t i = 0; i < statements->count; i++)
        if (!sl_execute(self, statements->items[i], err)) return false;
    *statements = (sl_names){};
    return true;
}

typedef struct {
    sl_arena *arena;
    sl_result_set *result;
} query_state;

static bool append_row(void *context, const sl_text *cells, size_t count, sl_error *) {
    const query_state *self = context;
    const char **row = sl_arena_alloc(self->arena, count, sizeof *row);
    for (size_t i = 0; i < count; i++)
        if (cells[i].data) row[i] = sl_arena_strdup(self->arena, cells[i]);
    *SL_ARENA_APPEND(self->arena, self->result->rows, self->result->row_count) = row;
    return true;
}

bool sl_run_query(sl_warehouse *self, const char *sql, sl_result_set *out, sl_error *err) {
    *out = (sl_result_set){};
    query_state state = {.arena = &self->arena, .result = out};
    return self->ops->select(self, sql, &(sl_row_visitor){.visit_row = append_row, .context = &state}, err);
}

bool sl_query_text(sl_warehouse *self, const char *sql, const char **out, sl_error *err) {
    sl_result_set result;
    if (!sl_run_query(self, sql, &result, err)) return false;
    *out = result.row_count ? result.rows[0][0] : nullptr;
    return true;
}

void sl_append_result_cell(sl_buffer *record, sl_text cell, char terminator) {
    if (cell.len) sl_csv_add_cell(record, cell);
    else if (cell.data) sl_buffer_add_string(record, "\"\"");
    sl_buffer_add_byte(record, terminator);
}

static bool spool_row(void *context, const sl_text *cells, size_t count, sl_error *err) {
    sl_spool *spool = context;
    for (size_t i = 0; i < count; i++) sl_append_result_cell(&spool->tail, cells[i], i + 1 < count ? ',' : '\n');
    return sl_spool_flush(spool, err);
}

bool sl_query_to_spool(sl_warehouse *self, const char *sql, sl_spool *out, sl_error *err) {
    return self->ops->select(self, sql, &(sl_row_visitor){.visit_row = spool_row, .context = out}, err);
}

void sl_append_integer_cell(sl_buffer *record, int64_t value, char terminator) {
    char *out = sl_buffer_reserve(record, 22);
    if (value < 0) *out++ = '-';
    out = sl_format_unsigned(out, value < 0 ? 0 - (uint64_t)value : (uint64_t)value);
    *out++ = terminator;
    sl_buffer_set_end(record, out);
}

typedef struct {
    sl_warehouse *warehouse;
    sl_bulk_copy *copy;
    sl_spool *fingerprints;
} copy_state;

static bool encode_batch(void *context, sl_chunk_state *chunk) {
    const copy_state *self = context;
    return self->warehouse->ops->copy_encode(self->copy, chunk);
}

static bool send_chunk(void *context, sl_chunk_state *chunk, sl_error *err) {
    const copy_state *self = context;
    return self->warehouse->ops->copy_send(self->warehouse, self->copy, chunk, err) &&
           (!self->fingerprints || sl_spool_add(self->fingerprints, sl_buffer_to_text(&chunk->fingerprints), err));
}

bool sl_copy_rows(sl_warehouse *self, sl_bulk_copy *copy, const sl_row_input *rows, const sl_hash_spec *hash_spec,
                  sl_spool *fingerprints, sl_error *err) {
    if (!self->ops->copy_open(self, copy, err)) return false;
    copy_state state = {.warehouse = self, .copy = copy, .fingerprints = fingerprints};
    const sl_chunk_consumer consumer = {
        .context = &state, .hash_spec = hash_spec, .process_batch = encode_batch, .emit_chunk = send_chunk};
    const bool sent = sl_read_chunks(rows, &consumer, &self->options.resources, err);
    return self->ops->copy_close(self, copy, sent, err) && sent;
}

bool sl_copy_to_temp_table(sl_warehouse *self, const char *name, const sl_load_target *join_target,
                           const sl_row_input *rows, sl_error *err) {
    sl_bulk_copy copy = {.sql_name = name, .target = join_target, .schema = rows->schema};
    sl_names columns = {};
    for (const sl_column *column = rows->schema.items; column < rows->schema.items + rows->schema.count; column++)
        sl_add_sql(self, &columns, "%s %s", sl_quote_name(self, column->name),
                   self->ops->get_type_name ? self->ops->get_type_name(&column->type, &self->arena) : column->type_sql);
    const char *definition = sl_format(self, "%s (%s)", name, sl_join_sql(self, columns, ", "));
    return (join_target->info.shard_column || join_target->info.replicated
                ? self->ops->create_distributed_table(self, &copy, definition, err)
                : sl_execute_format(self, err, "CREATE TEMPORARY TABLE %s", definition)) &&
           sl_copy_rows(self, &copy, rows, nullptr, nullptr, err);
}

bool sl_warehouse_fail(sl_warehouse *self, sl_row_error_kind row_error, const char *message, const char *detail,
                       sl_error *err) {
    self->row_error = row_error;
    const char *prefix = self->current_table ? sl_format(self, "table \"%s\": ", self->current_table) : "";
    return sl_fail(err, SL_BAD_ENVIRONMENT, "%s%s%s: %s%s%s", prefix, self->display_name,
                   row_error ? " refused a row" : "", message, detail ? ": " : "", detail ? detail : "");
}

bool sl_describe_keys(sl_warehouse *self, sl_table_info *info, const char *uniques_sql, const char *references_sql,
                      sl_error *err) {
    enum { IS_FIRST, COLUMN, PARENT_COLUMN, CHILD, PARENT, HAS_DELETE_ACTION, NEEDS_INDEX, SCHEMA };
    sl_result_set uniques, references;
    if (!sl_run_query(self, uniques_sql, &uniques, err) || !sl_run_query(self, references_sql, &references, err))
        return false;
    for (size_t i = 0; i < uniques.row_count; i++) {
        if (sl_is_true_cell(uniques.rows[i][IS_FIRST]))
            (void)SL_ARENA_APPEND(&self->arena, info->uniques, info->unique_count);
        sl_names_add(&info->uniques[info->unique_count - 1], uniques.rows[i][COLUMN], &self->arena);
    }
    for (size_t i = 0; i < references.row_count; i++) {
        const char **row = references.rows[i];
        if (sl_is_true_cell(row[IS_FIRST]))
            *SL_ARENA_APPEND(&self->arena, info->references, info->reference_count) =
                (sl_foreign_key_info){.child = row[CHILD],
                                      .parent = row[PARENT],
                                      .has_delete_action = sl_is_true_cell(row[HAS_DELETE_ACTION]),
                                      .needs_index = sl_is_true_cell(row[NEEDS_INDEX]),
                                      .schema = row[SCHEMA]};
        sl_foreign_key_info *reference = &info->references[info->reference_count - 1];
        sl_names_add(&reference->child_columns, row[COLUMN], &self->arena);
        sl_names_add(&reference->parent_columns, row[PARENT_COLUMN], &self->arena);
    }
    return true;
}

bool sl_fail_not_a_table(const sl_load_target *target, sl_error *err) {
    return sl_fail(err, SL_BAD_SETUP, "%s in the warehouse is not a table", target->sql_name) ||
           sl_fail_hint(err, "Rename it, or give the table another name in ddl.sql.");
}

const sl_column_info *sl_find_column_info(const sl_table_info *info, const char *name) {
    for (size_t i = 0; i < info->column_count; i++)
        if (strcmp(info->columns[i].name, name) == 0) return &info->columns[i];
    return nullptr;
}

int32_t sl_schema_find_column(sl_row_schema schema, const char *name) {
    for (size_t i = 0; i < schema.count; i++)
        if (strcmp(schema.items[i].name, name) == 0) return (int32_t)i;
    return -1;
}

sl_names sl_schema_get_names(sl_row_schema schema, sl_arena *arena) {
    sl_names names = {};
    for (size_t i = 0; i < schema.count; i++) sl_names_add(&names, schema.items[i].name, arena);
    return names;
}

sl_names sl_select_names(const sl_column *columns, sl_column_indexes indexes, sl_arena *arena) {
    sl_names names = {};
    for (size_t i = 0; i < indexes.count; i++) sl_names_add(&names, columns[indexes.items[i]].name, arena);
    return names;
}

bool sl_is_same_name_set(sl_names a, sl_names b) {
    for (size_t i = 0; i < a.count; i++)
        if (!sl_names_contain(b, a.items[i])) return false;
    return a.count == b.count;
}

bool sl_has_unique_key(const sl_table_info *info, sl_names columns) {
    for (size_t i = 0; i < info->unique_count; i++)
        if (sl_is_same_name_set(info->uniques[i], columns)) return true;
    return false;
}

const char *sl_format_column_list(sl_warehouse *self, const char *prefix, sl_names columns) {
    sl_names items = {};
    for (size_t i = 0; i < columns.count; i++)
        sl_add_sql(self, &items, "%s%s", prefix, sl_quote_name(self, columns.items[i]));
    return sl_join_sql(self, items, ", ");
}

const char *sl_build_join_condition(sl_warehouse *self, const char *a, sl_names a_columns, const char *b,
                                    sl_names b_columns) {
    sl_names conditions = {};
    for (size_t i = 0; i < a_columns.count; i++) {
        const char *left = sl_quote_name(self, a_columns.items[i]), *right = sl_quote_name(self, b_columns.items[i]);
        sl_add_sql(self, &conditions, "%s.%s = %s.%s", a, left, b, right);
    }
    return sl_join_sql(self, conditions, " AND ");
}

void sl_schema_add_column(sl_row_schema *schema, const char *name, sl_type type, sl_arena *arena) {
    *SL_ARENA_APPEND(arena, schema->items, schema->count) =
        (sl_column){.name = name, .type = type, .type_sql = sl_type_to_sql(&type, arena)};
}

bool sl_has_id_lookup(const sl_load_target *child, const sl_table *parent) {
    for (size_t i = 0; i < child->file->column_count; i++)
        if (child->file->columns[i].id_table == parent) return true;
    return false;
}

bool sl_depends_on(const sl_load_target *child, const sl_table *parent) {
    for (size_t i = 0; i < child->table->foreign_key_count; i++)
        if (child->table->foreign_keys[i].parent == parent) return true;
    return sl_has_id_lookup(child, parent);
}

sl_load_target *sl_find_target(const sl_targets *targets, const sl_table *table) {
    for (size_t i = 0; i < targets->count; i++)
        if (targets->items[i].table == table) return &targets->items[i];
    return nullptr;
}

bool sl_refers_to_citext(const sl_foreign_key *key) {
    for (size_t i = 0; i < key->parent_columns.count; i++)
        if (key->parent->columns[key->parent_columns.items[i]].type.variant == SL_CITEXT) return true;
    return false;
}

const sl_load_target *sl_find_parent(const sl_targets *targets, const sl_foreign_key *key) {
    for (size_t i = 0; i < targets->external_count; i++)
        if (targets->external_items[i].table == key->parent) return &targets->external_items[i];
    return sl_find_target(targets, key->parent);
}
