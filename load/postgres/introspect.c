/* introspect.c: reads a table's definition from the system catalogs. */
#include "load/postgres/postgres.h"

static const char *build_regclass(sl_warehouse *self, const sl_load_target *target) {
    return sl_format(self, "%s::regclass", sl_quote_literal(self, target->info.full_name));
}

/* Changes when the counters restart: after a crash, a recovery from a backup or a reset. Never repeats if the server
 * does not count. */
#define STATISTICS_EPOCH_SQL                                                                      \
    "extract(epoch FROM pg_stat_get_bgwriter_stat_reset_time()), (SELECT extract(epoch FROM "     \
    "pg_stat_get_db_stat_reset_time(oid)) FROM pg_database WHERE datname = current_database()), " \
    "CASE WHEN NOT current_setting('track_counts')::boolean THEN gen_random_uuid() END"

bool sl_postgres_get_change_token(sl_warehouse *self, sl_load_target *target, sl_error *err) {
    const char *table = build_regclass(self, target), *rows_token = nullptr, *columns_token = nullptr;
    /* The coordinator's statistics do not cover the shards. Each write gives a row a new xmin. */
    const char *rows_sql =
        target->info.shard_column || target->info.replicated
            ? sl_format(self, "SELECT concat_ws(':', count(*), sum(xmin::text::bigint)) FROM %s", target->sql_name)
            : sl_format(self,
                        "SELECT concat_ws(':', sum(pg_relation_filenode(r)::bigint), sum(pg_stat_get_tuples_deleted(r) "
                        "+ pg_stat_get_xact_tuples_deleted(r) + pg_stat_get_tuples_updated(r) + "
                        "pg_stat_get_xact_tuples_updated(r)), " STATISTICS_EPOCH_SQL ") FROM (SELECT relid AS r FROM "
                        "pg_partition_tree(%s) UNION SELECT %s) parts",
                        table, table);
    /* Dropping a column loses its values without writing a row. */
    if (!sl_query_text(self, rows_sql, &rows_token, err) ||
        !sl_query_cell(self, &columns_token, err,
                       "SELECT count(*) FROM pg_attribute WHERE attrelid = %s AND attisdropped", table))
        return false;
    target->info.change_token = sl_format(self, "%s:%s", rows_token, columns_token);
    return true;
}

/* Returns the type of column `name` in ddl.sql, or else in the file (a pivot column); NULL if neither has it. */
static const sl_type *find_expected_type(const sl_load_target *target, const char *name) {
    for (size_t i = 0; i < target->table->column_count; i++)
        if (strcmp(target->table->columns[i].name, name) == 0) return &target->table->columns[i].type;
    const int32_t index = sl_schema_find_column(target->schema, name);
    return index < 0 ? nullptr : &target->schema.items[index].type;
}

static bool collect_missing_labels(sl_warehouse *self, sl_table_info *info, const char *type_sql,
                                   const sl_enum *expected, sl_error *err) {
    sl_names labels = {};
    for (size_t i = 0; i < expected->label_count; i++)
        sl_names_add(&labels, sl_quote_literal(self, expected->labels[i]), &self->arena);
    sl_result_set result;
    if (!sl_query_format(self, &result, err,
                         "SELECT label, coalesce('AFTER ' || quote_literal(labels[n - 1]), 'BEFORE ' || "
                         "quote_literal(existing[1]), '') FROM "
                         "(SELECT ARRAY[%s]::text[], enum_range(NULL::%s)::text[]) v (labels, existing), "
                         "unnest(labels) WITH ORDINALITY u (label, n) WHERE label <> ALL (existing) ORDER BY n",
                         sl_join_sql(self, labels, ", "), type_sql))
        return false;
    for (size_t i = 0; i < result.row_count; i++)
        sl_add_sql(self, &info->alterations, "ALTER TYPE %s ADD VALUE %s %s", type_sql,
                   sl_quote_literal(self, result.rows[i][0]), result.rows[i][1]);
    return true;
}

static bool describe_columns(sl_warehouse *self, sl_load_target *target, sl_error *err) {
    enum {
        NAME,
        TYPE,
        NOT_NULL,
        GENERATED,
        DEFAULT,
        SEQUENCE,
        BUILT_IN,
        TYPE_MATCHES,
        IS_ENUM,
        IDENTITY_ALWAYS,
        EQUAL_VARIANTS,
        EPOCH_KIND,
        BASE_TYPE
    };
    sl_table_info *info = &target->info;
    sl_names declared = {};
    for (size_t i = 0; i < target->table->column_count; i++) {
        const sl_column *column = &target->table->columns[i];
        sl_add_sql(self, &declared, "(%s, %s)", sl_quote_literal(self, column->name),
                   sl_quote_literal(self, column->type_sql));
    }
    /* A type that resolves only under the search path of ddl.sql is matched by its unqualified name. */
    const char *sql = sl_format(
        self,
        "SELECT attname, format_type(atttypid, atttypmod), attnotnull OR typnotnull, attgenerated <> '', "
        "coalesce(pg_get_expr(adbin, adrelid), typdefault), "
        "CASE WHEN attidentity <> '' THEN pg_get_serial_sequence(attrelid::regclass::text, attname) "
        "WHEN pg_get_expr(adbin, adrelid) LIKE 'nextval(%%' THEN substring(pg_get_expr(adbin, adrelid) "
        "FROM '^nextval\\(''(.*)''::regclass\\)$') END, "
        "typnamespace = 'pg_catalog'::regnamespace, "
        "coalesce(atttypid = to_regtype(declared), CASE WHEN declared IS NOT NULL THEN atttypid IN (SELECT CASE WHEN "
        "declared LIKE '%%]' THEN d.typarray ELSE d.oid END FROM pg_type d, parse_ident(declared, false) parts WHERE "
        "d.typname = parts[cardinality(parts)]) END), typtype = 'e', "
        /* A domain has the output function of its base type. */
        "attidentity = 'a', typcategory = 'S' AND typoutput <> ALL ('{textout,varcharout,bpcharout}'::regproc[]) OR "
        "EXISTS (SELECT FROM pg_collation c WHERE c.oid = attcollation AND NOT collisdeterministic), "
        "CASE WHEN typoutput = 'timestamptz_out'::regproc THEN %d WHEN typoutput = ANY "
        "('{date_out,timestamp_out}'::regproc[]) THEN %d ELSE %d END, "
        "(WITH RECURSIVE base (id, typmod) AS (SELECT t.typbasetype, t.typtypmod UNION ALL SELECT d.typbasetype, "
        "d.typtypmod FROM pg_type d JOIN base ON d.oid = id AND d.typtype = 'd') SELECT format_type(id, typmod) "
        "FROM base JOIN pg_type b ON b.oid = id AND b.typtype <> 'd') "
        "FROM pg_attribute JOIN pg_type t ON t.oid = atttypid LEFT JOIN pg_attrdef ON adrelid = attrelid AND "
        "adnum = attnum LEFT JOIN (VALUES %s) v (name, declared) ON name = attname "
        "WHERE attrelid = %s AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
        SL_EPOCH_ZONED, SL_EPOCH_LOCAL, SL_EPOCH_NONE, sl_join_sql(self, declared, ", "), build_regclass(self, target));
    sl_result_set result;
    if (!sl_run_query(self, sql, &result, err)) return false;
    for (size_t i = 0; i < result.row_count; i++) {
        const char **row = result.rows[i];
        const sl_type *type = find_expected_type(target, row[NAME]);
        sl_column_info *column = SL_ARENA_APPEND(&self->arena, info->columns, info->column_count);
        *column = (sl_column_info){.name = row[NAME],
                                   .type_sql = row[TYPE],
                                   .default_sql = row[DEFAULT],
                                   .sequence = row[SEQUENCE],
                                   .base_type_sql = row[BASE_TYPE],
                                   .is_identity_always = sl_is_true_cell(row[IDENTITY_ALWAYS]),
                                   .has_equal_variants = sl_is_true_cell(row[EQUAL_VARIANTS]),
                                   .epoch_kind = (unsigned)sl_digits_to_integer(sl_text_from_cstr(row[EPOCH_KIND])),
                                   .not_null = sl_is_true_cell(row[NOT_NULL]),
                                   .generated = sl_is_true_cell(row[GENERATED]),
                                   .type_differs = row[TYPE_MATCHES] && !sl_is_true_cell(row[TYPE_MATCHES])};
        if (column->sequence)
            column->default_sql = sl_format(self, "nextval(%s)", sl_quote_literal(self, column->sequence));
        if (!type || column->type_differs) continue;
        if (sl_is_true_cell(row[BUILT_IN]) && type->id != SL_OPAQUE && type->id != SL_INTERVAL)
            column->type_differs = strcmp(row[TYPE], sl_type_to_sql(type, &self->arena)) != 0;
        if (type->enumeration && sl_is_true_cell(row[IS_ENUM]) &&
            !collect_missing_labels(self, info, row[TYPE], type->enumeration, err))
            return false;
    }
    return true;
}

static bool describe_keys(sl_warehouse *self, sl_load_target *target, sl_error *err) {
    const char *table = build_regclass(self, target);
    const char *uniques_sql =
        sl_format(self,
                  "SELECT n = 1, attname FROM pg_index, unnest(indkey) WITH ORDINALITY k (number, n), pg_attribute "
                  "WHERE indrelid = %s AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL AND "
                  "n <= indnkeyatts AND attrelid = indrelid AND attnum = number ORDER BY indexrelid, n",
                  table);
    const char *references_sql = sl_format(
        self,
        "SELECT n = 1, (SELECT attname FROM pg_attribute WHERE attrelid = conrelid AND attnum = conkey[n]), "
        "(SELECT attname FROM pg_attribute WHERE attrelid = confrelid AND attnum = confkey[n]), "
        "(pg_identify_object('pg_class'::regclass, conrelid, 0)).identity, "
        "(pg_identify_object('pg_class'::regclass, confrelid, 0)).identity, confdeltype <> 'a', "
        "(SELECT pg_has_role(relowner, 'USAGE') AND has_schema_privilege(relnamespace, 'CREATE') FROM pg_class c WHERE "
        "c.oid = conrelid) AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = conrelid AND indkey[0] = ANY "
        "(conkey)), "
        "connamespace::regnamespace || '.' FROM pg_constraint k, generate_subscripts(conkey, 1) n "
        /* pg_constraint has no index on confrelid. */
        "WHERE k.oid = ANY (ARRAY(SELECT objid FROM pg_depend WHERE refclassid = 'pg_class'::regclass AND refobjid = "
        "%s AND classid = 'pg_constraint'::regclass)) AND contype = 'f' AND conparentid = 0 ORDER BY k.oid, n",
        table);
    return sl_describe_keys(self, &target->info, uniques_sql, references_sql, err);
}

bool sl_postgres_describe_table(sl_warehouse *self, sl_load_target *target, sl_error *err) {
    enum {
        FULL_NAME,
        IS_TABLE,
        ALLOWS_COPY,
        HAS_TRIGGERS,
        OWNED,
        CAN_DELETE,
        ROW_SECURITY,
        SPECIAL_UNIQUE,
        REFUSES_DUPLICATES,
        TEXT_FORMAT
    };
    sl_table_info *info = &target->info;
    sl_result_set result;
    target->sql_name = target->table->sql_name;
    *info = (sl_table_info){.allows_bulk_load = true, .full_name = target->sql_name, .change_token = ""};
    if (!sl_query_format(
            self, &result, err,
            "SELECT (pg_identify_object('pg_class'::regclass, oid, 0)).identity, relkind IN ('r', 'p'), "
            "NOT (relhasrules OR relrowsecurity), EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND NOT "
            "tgisinternal), pg_has_role(relowner, 'USAGE'), has_table_privilege(oid, 'DELETE'), "
            "row_security_active(oid), "
            "EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND (indisexclusion OR indisunique AND "
            "(indnullsnotdistinct OR indpred IS NOT NULL OR indexprs IS NOT NULL))), "
            /* An index does not cover the tables that inherit from this one. */
            "(relkind = 'p' OR NOT relhassubclass) AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND NOT "
            "indimmediate), concat_ws(' ', "
            "current_setting('lc_monetary'), current_setting('TimeZone'), current_setting('bytea_output')) "
            "FROM pg_class c WHERE "
            "oid = to_regclass(%s)",
            sl_quote_literal(self, target->sql_name)))
        return false;
    if (!result.row_count) return true;
    const char **row = result.rows[0];
    if (!sl_is_true_cell(row[IS_TABLE])) return sl_fail_not_a_table(target, err);
    *info = (sl_table_info){.exists = true,
                            .owned = sl_is_true_cell(row[OWNED]),
                            .allows_bulk_load = sl_is_true_cell(row[ALLOWS_COPY]),
                            .has_triggers = sl_is_true_cell(row[HAS_TRIGGERS]),
                            .denies_delete = !sl_is_true_cell(row[CAN_DELETE]),
                            .has_row_security = sl_is_true_cell(row[ROW_SECURITY]),
                            .has_special_unique = sl_is_true_cell(row[SPECIAL_UNIQUE]),
                            .refuses_duplicate_keys = sl_is_true_cell(row[REFUSES_DUPLICATES]),
                            .text_format = row[TEXT_FORMAT],
                            .full_name = row[FULL_NAME],
                            .row_id_sql = "(t.tableoid::text || t.ctid::text)"};
    return describe_columns(self, target, err) && describe_keys(self, target, err) &&
           sl_citus_describe_table(self, target, err) && sl_postgres_get_change_token(self, target, err);
}

bool sl_postgres_find_internal_table(sl_warehouse *self, const char *name, const sl_targets *targets,
                                     const char **prefix, bool *exists, sl_error *err) {
    sl_names schemas = {};
    for (size_t i = 0; i < targets->count; i++) {
        const char *schema = targets->items[i].table->schema;
        const char *item = schema ? sl_quote_literal(self, schema) : "current_schema";
        if (!sl_names_contain(schemas, item)) sl_names_add(&schemas, item, &self->arena);
    }
    sl_names_add(&schemas, "current_schema", &self->arena);
    /* Prefer an existing, accessible table; else the first project schema in which it can be created. */
    const char *sql = sl_format(
        self,
        "SELECT quote_ident(name) || '.', c.oid IS NOT NULL FROM unnest(ARRAY[%s]::text[]) WITH ORDINALITY v (name, n) "
        "LEFT JOIN pg_namespace s ON nspname = name LEFT JOIN pg_class c ON relnamespace = s.oid AND relname = %s "
        "WHERE name IS NOT NULL AND CASE WHEN s.oid IS NULL THEN true WHEN c.oid IS NULL THEN "
        "has_schema_privilege(s.oid, 'CREATE') "
        "ELSE has_table_privilege(c.oid, 'SELECT') AND has_table_privilege(c.oid, 'INSERT') AND "
        "has_table_privilege(c.oid, 'DELETE') END ORDER BY 2 DESC, n LIMIT 1",
        sl_join_sql(self, schemas, ", "), sl_quote_literal(self, name));
    sl_result_set result;
    if (!sl_run_query(self, sql, &result, err)) return false;
    *prefix = result.row_count ? result.rows[0][0] : nullptr;
    *exists = result.row_count && sl_is_true_cell(result.rows[0][1]);
    return true;
}
