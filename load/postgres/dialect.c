/* dialect.c: the PostgreSQL variants of the SQL that differs between backends. */
#include <jansson.h>

#include "load/postgres/postgres.h"

/* Returns whether rows with `schema` hold the final values of the target's distribution column. */
static bool has_shard_values(sl_row_schema schema, const sl_load_target *target) {
    const int32_t index = sl_schema_find_column(target->schema, target->info.shard_column);
    return index >= 0 && sl_schema_find_column(schema, target->info.shard_column) >= 0 &&
           !target->file->columns[index].id_table && !target->file->columns[index].database_fills_null;
}

static bool create_distributed_table(sl_warehouse *self, const sl_bulk_copy *copy, const char *definition,
                                     sl_error *err) {
    const sl_load_target *target = copy->target;
    /* Distribute like the target, or else replicate to every node, so that each worker joins locally. */
    const char *distribute_sql =
        target->info.shard_column && has_shard_values(copy->schema, target)
            ? sl_format(self, "create_distributed_table('%s', %s, colocate_with => %s)", copy->sql_name,
                        sl_quote_literal(self, target->info.shard_column), sl_quote_literal(self, target->sql_name))
            : sl_format(self, "create_reference_table('%s')", copy->sql_name);
    return sl_execute_format(self, err, "CREATE UNLOGGED TABLE %s; SELECT %s", definition, distribute_sql);
}

static bool advance_sequence(sl_warehouse *self, const sl_column_info *column, const char *source_table,
                             sl_error *err) {
    const char *sequence = sl_quote_literal(self, column->sequence);
    sl_result_set result;
    if (!sl_query_format(
            self, &result, err,
            "SELECT max(%s), has_sequence_privilege(%s, 'SELECT') AND has_sequence_privilege(%s, 'UPDATE') FROM %s",
            sl_quote_name(self, column->name), sequence, sequence, source_table))
        return false;
    const char *max_value = result.rows[0][0];
    if (!max_value || max_value[strspn(max_value, "0123456789")]) return true;
    if (sl_is_true_cell(result.rows[0][1]))
        return sl_execute_format(
            self, err,
            "SELECT setval(seqrelid, least(%s, seqmax)::bigint) FROM %s, pg_sequence WHERE seqrelid = "
            "%s::regclass AND seqincrement > 0 AND last_value <= %s",
            max_value, column->sequence, sequence, max_value);
    sl_console *console = self->options.resources.console;
    sl_log_message(console, SL_LOG_WARNING, "this role may not move sequence %s past the loaded id %s",
                   column->sequence, max_value);
    sl_log_hint(console, SL_LOG_WARNING, "Have its owner move it with setval, and GRANT SELECT, UPDATE ON SEQUENCE %s.",
                column->sequence);
    return true;
}

static bool advance_sequences(sl_warehouse *self, const sl_load_target *target, const char *source_table,
                              sl_error *err) {
    for (size_t i = 0; i < target->file->column_count; i++) {
        const sl_column_info *column = sl_find_column_info(&target->info, target->file->columns[i].name);
        if (column->sequence && !target->file->columns[i].id_table &&
            !advance_sequence(self, column, source_table, err))
            return false;
    }
    return true;
}

static bool set_join_strategy(sl_warehouse *self, sl_join_strategy strategy, sl_error *err) {
    return sl_execute_format(self, err, "SET LOCAL enable_hashjoin TO %s; SET LOCAL enable_nestloop TO %s",
                             strategy == SL_JOIN_BY_INDEX ? "off" : "DEFAULT",
                             strategy == SL_JOIN_NO_NESTED_LOOP ? "off" : "DEFAULT");
}

/* Allows readers. Blocks writers, including those that insert a child row. */
static bool lock_table(sl_warehouse *self, const sl_load_target *target, sl_error *err) {
    return sl_execute_format(self, err, "LOCK TABLE %s IN EXCLUSIVE MODE", target->sql_name);
}

static const char *build_column_sql(sl_warehouse *self, const sl_column *column) {
    return column->definition_sql ? column->definition_sql
                                  : sl_format(self, "%s %s", sl_quote_name(self, column->name), column->type_sql);
}

static const char *build_text_sql(sl_warehouse *self, const char *expression, const sl_type *type) {
    if (sl_get_scalar_type(type)->variant == SL_MONEY)
        return sl_format(self, "%s::numeric(19,2)%s", expression, type->element ? "[]" : "");
    if (type->id != SL_TIMESTAMPTZ) return expression;
    return sl_format(self, "replace(replace((%s AT TIME ZONE 'UTC')::text || '+00', 'y+00', 'y'), ' BC+00', '+00 BC')",
                     expression);
}

/* Unlike a cast to text, concat prints a boolean or a char(n) as COPY does. */
static const char *build_json_array_sql(sl_warehouse *self, sl_names expressions) {
    return sl_format(self, "to_json(ARRAY[concat(%s)])::text", sl_join_sql(self, expressions, "), concat("));
}

static const char *build_element_sql(sl_warehouse *self, const char *array_sql, size_t index, const sl_type *type,
                                     const sl_column_info *column) {
    const char *type_sql = column->base_type_sql ? column->base_type_sql : column->type_sql;
    /* The input of money depends on a locale. */
    return sl_format(self, "(%s::json ->> %zu)%s::%s", array_sql, index, type->variant == SL_MONEY ? "::numeric" : "",
                     type_sql);
}

/* Unlike a cast, json_to_recordset refuses a value that is too long for its type, as COPY does. */
static bool normalize_values(sl_warehouse *self, const sl_column *column, const sl_text *values, size_t count,
                             const sl_row_visitor *visitor, sl_error *err) {
    json_t *records = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(records, json_pack("{so}", "v", json_stringn_nocheck(values[i].data, values[i].len)));
    char *json = json_dumps(records, JSON_COMPACT);
    if (!json) sl_out_of_memory();
    json_decref(records);
    sl_arena arena = {};
    /* A cast from numeric rounds money by lc_monetary, without depending on its notation. */
    const char *input_type = column->type_sql;
    if (sl_get_scalar_type(&column->type)->variant == SL_MONEY)
        input_type = column->type.element ? "numeric[]" : "numeric";
    const char *sql = sl_arena_printf(&arena, "SELECT %s FROM json_to_recordset(%s) r (v %s)",
                                      build_text_sql(self, sl_format(self, "v::%s", column->type_sql), &column->type),
                                      sl_sql_quote_literal(json, &arena), input_type);
    free(json);
    const bool ok = sl_postgres_select(self, sql, visitor, err);
    sl_arena_free(&arena);
    return ok;
}

static const char *apply_binary_collation(sl_warehouse *self, const char *expression) {
    return sl_format(self, "(%s::text COLLATE \"C\")", expression);
}

static const char *build_exact_sql(sl_warehouse *self, const char *expression, const sl_type *type) {
    const bool has_equal_variants =
        sl_types[type->id].is_text || type->id == SL_INTERVAL || (type->id == SL_NUMERIC && type->size == SL_UNBOUNDED);
    return has_equal_variants ? apply_binary_collation(self, expression) : expression;
}

static const char *build_order_sql(sl_warehouse *self, const char *expression, const sl_type *type) {
    return sl_types[type->id].is_text ? apply_binary_collation(self, expression) : expression;
}

/* Unlike IS NOT DISTINCT FROM, this condition allows a hash join. */
static const char *build_equal_sql(sl_warehouse *self, const char *column) {
    return sl_format(self, "ARRAY[t.%s] = ARRAY[s.%s]", column, column);
}

static const char *build_placeholder_sql(sl_warehouse *self, const sl_type *type, const char *max_value,
                                         const char *number) {
    switch (type->id) {
    case SL_SMALLINT:
    case SL_INTEGER:
    case SL_BIGINT:
    case SL_NUMERIC:
    case SL_DATE: return sl_format(self, "%s + %s::integer", max_value, number);
    case SL_TIMESTAMP:
    case SL_TIMESTAMPTZ: return sl_format(self, "%s + %s * interval '1 second'", max_value, number);
    case SL_STRING:
    case SL_VARCHAR:
    case SL_CHAR: return sl_format(self, "' ' || to_hex(%s)", number); /* unused: transform trims all text */
    case SL_UUID: return sl_format(self, "md5(%s::text)::uuid", number);
    default: return nullptr;
    }
}

const sl_warehouse_ops sl_postgres_ops = {
    .blob_type = "bytea",
    .blob_storage = "SET STORAGE EXTERNAL", /* hashes do not compress */
    .overriding_clause = "OVERRIDING SYSTEM VALUE",
    .no_undo_clause = "",
    .can_alter_tables = true,
    .has_writable_cte = true,
    .build_equal_sql = build_equal_sql,
    .begin = sl_postgres_begin,
    .commit = sl_postgres_commit,
    .rollback = sl_postgres_rollback,
    .close = sl_postgres_close,
    .execute = sl_postgres_execute,
    .select = sl_postgres_select,
    .copy_open = sl_postgres_copy_open,
    .copy_encode = sl_postgres_copy_encode,
    .copy_send = sl_postgres_copy_send,
    .copy_close = sl_postgres_copy_close,
    .normalize_values = normalize_values,
    .describe_table = sl_postgres_describe_table,
    .get_change_token = sl_postgres_get_change_token,
    .validate_targets = sl_citus_validate_targets,
    .compare_definitions = sl_postgres_compare_definitions,
    .execute_migration_sql = sl_postgres_execute_migration_sql,
    .create_tables = sl_postgres_create_tables,
    .finish_tables = sl_postgres_finish_tables,
    .create_distributed_table = create_distributed_table,
    .find_internal_table = sl_postgres_find_internal_table,
    .set_join_strategy = set_join_strategy,
    .advance_sequences = advance_sequences,
    .lock_table = lock_table,
    .build_column_sql = build_column_sql,
    .build_text_sql = build_text_sql,
    .build_json_array_sql = build_json_array_sql,
    .build_element_sql = build_element_sql,
    .build_exact_sql = build_exact_sql,
    .build_order_sql = build_order_sql,
    .build_placeholder_sql = build_placeholder_sql,
};
