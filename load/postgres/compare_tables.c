/* compare_tables.c: compares a table's defaults, generated columns, constraints and indexes with ddl.sql. */
#include "load/postgres/probe.h"

#define PROBE_NAME SL_INTERNAL_PREFIX "probe"
#define RESET_PATH "; SET LOCAL search_path TO DEFAULT; "
/* NOT VALID only says that older rows were not checked. */
#define CONSTRAINT_SQL "regexp_replace(pg_get_constraintdef(oid), ' NOT VALID$', '')"
#define INDEX_SQL "substring(pg_get_indexdef(indexrelid) FROM ' USING .*')"

enum { FIRST_VERSION_WITH_SET_EXPRESSION = 170000 };
enum { NAME, DEFINITION, KIND }; /* columns of `constraints` and `indexes` */

typedef struct {
    sl_comparison *base;
    sl_warehouse *w;
    const sl_load_target *target;
    const char *regclass;
    const char *copy_name, *copy_sql; /* an empty temporary copy of the table, and the statement that creates it */
    sl_result_set constraints, indexes;
    sl_names matched_names; /* constraints that are equivalent to one of ddl.sql */
    sl_names dropped_names;
} table_comparison;

static void add_drift(const table_comparison *self, const char *description) {
    sl_add_difference(self->base->migration, SL_DIFFERENCE_DRIFT, "table", self->target->table->label, description);
}

static const char *build_alter_table(const table_comparison *self, const char *action) {
    return sl_format(self->w, "ALTER TABLE %s %s", self->target->sql_name, action);
}

static void add_alteration(const table_comparison *self, sl_migration_phase phase, const char *path_sql,
                           const char *action) {
    sl_add_migration_sql(self->base->migration, phase,
                         sl_apply_path_sql(self->w, path_sql, build_alter_table(self, action)));
}

static const char **find_row(sl_result_set rows, const char *name) {
    for (size_t i = 0; i < rows.row_count; i++)
        if (strcmp(rows.rows[i][NAME], name) == 0) return rows.rows[i];
    return nullptr;
}

static void drop_constraint(table_comparison *self, const char *name) {
    sl_names_add(&self->dropped_names, name, &self->w->arena);
    add_alteration(self, SL_PHASE_DROP_CONSTRAINTS, "",
                   sl_format(self->w, "DROP CONSTRAINT %s", sl_quote_name(self->w, name)));
}

static void drop_index(table_comparison *self, const char *name, sl_migration_phase phase) {
    const char *schema = sl_get_sql_source(sl_scan_sql(self->target->info.full_name, &self->w->arena), 0, 1);
    sl_names_add(&self->dropped_names, name, &self->w->arena);
    sl_add_migration_sql(self->base->migration, phase,
                         sl_format(self->w, "DROP INDEX %s.%s", schema, sl_quote_name(self->w, name)));
}

static void add_definition(const table_comparison *self, sl_migration_phase phase, const sl_definition *definition) {
    sl_add_migration_sql(
        self->base->migration, phase,
        sl_apply_path_sql(self->w, definition->path_sql, sl_get_sql_source(definition->statement, 0, SIZE_MAX)));
}

static bool find_constraint(table_comparison *self, const sl_definition *expected, bool *found) {
    sl_warehouse *w = self->w;
    const char *kind = sl_get_identifier(expected->tail, 0);
    sl_names names = {}, definitions = {};
    for (size_t i = 0; i < self->constraints.row_count; i++) {
        const char **row = self->constraints.rows[i];
        if (strcmp(row[KIND], kind) != 0) continue;
        sl_names_add(&names, row[NAME], &w->arena);
        sl_names_add(&definitions, row[DEFINITION], &w->arena);
    }
    const sl_probe probe = {
        sl_format(w, "%sALTER TABLE %s ADD CONSTRAINT " PROBE_NAME " ", self->copy_sql, self->copy_name),
        RESET_PATH "SELECT " CONSTRAINT_SQL " FROM pg_constraint WHERE conname = '" PROBE_NAME
                   "' AND connamespace = pg_my_temp_schema()",
        expected->path_sql};
    int32_t index = -1;
    if (!sl_find_equivalent(self->base, probe, sl_get_sql_source(expected->tail, 0, SIZE_MAX), definitions, &index))
        return false;
    *found = index >= 0 && (size_t)index < names.count;
    if (*found) sl_names_add(&self->matched_names, names.items[index], &w->arena);
    return true;
}

/* Returns the clauses that follow the parent's columns in the foreign key `definition`, in a canonical form. */
static const char *normalize_foreign_key_options(sl_warehouse *w, const char *definition) {
    const sl_sql_text sql = sl_scan_sql(definition, &w->arena);
    size_t index = sl_find_token(sql, 0, PG_QUERY__TOKEN__REFERENCES) + 2;
    while (sl_get_token(sql, index) == '.') index += 2;
    if (sl_get_token(sql, index) == '(') index = sl_find_token(sql, index, ')') + 1;
    /* The server prints ON UPDATE before ON DELETE. */
    const size_t deferrable = sl_find_token(sql, index, PG_QUERY__TOKEN__DEFERRABLE);
    const sl_sql_texts clauses = sl_split_sql(sl_slice_sql(sql, index, deferrable), PG_QUERY__TOKEN__ON);
    const char *match = "", *on_update = "", *on_delete = "";
    for (size_t i = 0; i < clauses.count; i++) {
        const int first = sl_get_token(clauses.items[i], 0);
        const char *clause = sl_normalize_sql(clauses.items[i]);
        if (first == PG_QUERY__TOKEN__UPDATE) on_update = clause;
        else if (first == PG_QUERY__TOKEN__DELETE_P) on_delete = clause;
        else match = clause;
    }
    return sl_format(w, "%s;%s;%s;%s", match, on_update, on_delete,
                     sl_normalize_sql(sl_slice_sql(sql, deferrable, SIZE_MAX)));
}

/* Selects the name and definition of each foreign key to `parent` that has the column pairs of `key`. */
static bool query_foreign_keys(const table_comparison *self, const sl_foreign_key *key, const sl_load_target *parent,
                               sl_result_set *result) {
    sl_warehouse *w = self->w;
    sl_names pairs = {};
    for (size_t i = 0; i < key->columns.count; i++)
        sl_add_sql(w, &pairs, "(%s, %s)", sl_quote_literal(w, self->target->table->columns[key->columns.items[i]].name),
                   sl_quote_literal(w, key->parent->columns[key->parent_columns.items[i]].name));
    return sl_query_format(
        w, result, self->base->err,
        "SELECT conname, " CONSTRAINT_SQL " FROM pg_constraint WHERE conrelid = %s AND confrelid = "
        "%s::regclass AND cardinality(conkey) = %zu AND NOT EXISTS (SELECT FROM unnest(conkey, confkey) "
        "k (c, p), pg_attribute c, pg_attribute p WHERE (c.attrelid, c.attnum, p.attrelid, p.attnum) = "
        "(conrelid, k.c, confrelid, k.p) AND (c.attname::text, p.attname::text) NOT IN (%s))",
        self->regclass, sl_quote_literal(w, parent->info.full_name), pairs.count, sl_join_sql(w, pairs, ", "));
}

/* A temporary table cannot refer to a permanent one, so a foreign key is compared by its catalog entry. */
static bool find_foreign_key(table_comparison *self, const sl_foreign_key *key, const sl_load_target *parent,
                             bool *found) {
    sl_result_set result;
    if (!query_foreign_keys(self, key, parent, &result)) return false;
    const char *expected = normalize_foreign_key_options(self->w, key->sql);
    for (size_t i = 0; !*found && i < result.row_count; i++) {
        *found = strcmp(expected, normalize_foreign_key_options(self->w, result.rows[i][DEFINITION])) == 0;
        if (*found) sl_names_add(&self->matched_names, result.rows[i][NAME], &self->w->arena);
    }
    return true;
}

/* The load itself creates a missing index. */
static bool compare_index(table_comparison *self, const sl_definition *expected, bool is_key) {
    sl_warehouse *w = self->w;
    const char **actual = expected->name ? find_row(self->indexes, expected->name) : nullptr;
    if (!actual) return true;
    const size_t start = sl_find_token(expected->tail, 0, PG_QUERY__TOKEN__USING);
    const size_t columns = sl_find_token(expected->tail, 0, '(');
    const bool is_unique = expected->modifier == PG_QUERY__TOKEN__UNIQUE;
    const sl_probe probe = {sl_format(w, "%sCREATE %sINDEX " PROBE_NAME " ON %s ", self->copy_sql,
                                      is_unique ? "UNIQUE " : "", self->copy_name),
                            RESET_PATH "SELECT " INDEX_SQL " FROM pg_index WHERE indexrelid = 'pg_temp." PROBE_NAME
                                       "'::regclass",
                            expected->path_sql};
    int32_t index = -1;
    if (is_unique == sl_is_true_cell(actual[KIND]) &&
        !sl_find_equivalent(self->base, probe,
                            sl_get_sql_source(expected->tail, start < columns ? start : columns, SIZE_MAX),
                            (sl_names){&actual[DEFINITION], 1}, &index))
        return false;
    if (index >= 0) return true;
    add_drift(self, sl_format(w, "has another definition of index \"%s\"", expected->name));
    drop_index(self, expected->name, is_key ? SL_PHASE_DROP_CONSTRAINTS : SL_PHASE_CONSTRAINTS);
    add_definition(self, is_key ? SL_PHASE_KEYS : SL_PHASE_CONSTRAINTS, expected);
    return true;
}

typedef struct {
    sl_definition definition;
    sl_migration_phase phase;
} missing_constraint;

typedef struct {
    missing_constraint *items;
    size_t count;
} missing_constraints;

static bool compare_definition(table_comparison *self, const sl_definition *expected, bool is_key,
                               missing_constraints *missing) {
    if (expected->kind == PG_QUERY__TOKEN__INDEX) return compare_index(self, expected, is_key);
    if (expected->kind != PG_QUERY__TOKEN__CONSTRAINT) return true;
    const sl_sql_text statement = expected->statement;
    const char *table = sl_get_identifier(statement, sl_find_token(statement, 0, PG_QUERY__TOKEN__ADD_P) - 1);
    /* A key may be implemented by any unique index, which sl_compare_tables looks for. */
    bool found = strcmp(table, self->target->table->name) != 0 || /* of a partition */
                 sl_get_token(expected->tail, 0) == PG_QUERY__TOKEN__FOREIGN ||
                 (is_key && !find_row(self->constraints, expected->name));
    if (!found && !find_constraint(self, expected, &found)) return false;
    if (!found)
        *SL_ARENA_APPEND(&self->w->arena, missing->items, missing->count) =
            (missing_constraint){*expected, is_key ? SL_PHASE_KEYS : SL_PHASE_CONSTRAINTS};
    return true;
}

static bool find_missing_constraints(table_comparison *self, missing_constraints *missing) {
    const sl_table *table = self->target->table;
    sl_arena *arena = &self->w->arena;
    const sl_definitions definitions = sl_read_table_definitions(table, arena);
    for (size_t i = 0; i < definitions.count; i++)
        if (!compare_definition(self, &definitions.items[i], false, missing)) return false;
    for (size_t i = 0; i < table->unique_count; i++)
        if (!compare_definition(self, sl_read_definitions(table->uniques[i].sql, arena).items, true, missing))
            return false;
    for (size_t i = 0; i < table->foreign_key_count; i++) {
        const sl_foreign_key *key = &table->foreign_keys[i];
        const sl_load_target *parent = sl_find_parent(self->base->targets, key);
        bool found = false;
        if (!parent || !parent->info.exists) continue; /* added with the parent */
        if (!find_foreign_key(self, key, parent, &found)) return false;
        if (!found)
            *SL_ARENA_APPEND(arena, missing->items, missing->count) =
                (missing_constraint){*sl_read_definitions(key->sql, arena).items, SL_PHASE_CONSTRAINTS};
    }
    return true;
}

static bool compare_constraints(table_comparison *self) {
    sl_warehouse *w = self->w;
    missing_constraints missing = {};
    if (!find_missing_constraints(self, &missing)) return false;
    for (size_t i = 0; i < missing.count; i++) {
        sl_definition *expected = &missing.items[i].definition;
        const char *source = sl_get_sql_source(expected->tail, 0, SIZE_MAX);
        const bool is_name_used = find_row(self->constraints, expected->name);
        add_drift(self, sl_format(w, "has no %s", source));
        if (is_name_used && sl_names_contain(self->matched_names, expected->name)) {
            /* Generated names shift when a constraint is inserted before another. */
            add_alteration(self, missing.items[i].phase, expected->path_sql, sl_format(w, "ADD %s", source));
            continue;
        }
        if (is_name_used) drop_constraint(self, expected->name);
        add_definition(self, missing.items[i].phase, expected);
    }
    for (size_t i = 0; i < self->constraints.row_count + self->indexes.row_count; i++) {
        const bool is_index = i >= self->constraints.row_count;
        const char *name =
            (is_index ? self->indexes.rows[i - self->constraints.row_count] : self->constraints.rows[i])[NAME];
        const bool is_declared = sl_names_contain(self->base->migration->declared_constraints,
                                                  sl_make_constraint_id(w, self->target->table, name));
        const bool is_replaced_check =
            !is_index && is_declared && strcmp(self->constraints.rows[i][KIND], "check") == 0;
        if (sl_names_contain(self->matched_names, name) || sl_names_contain(self->dropped_names, name) ||
            !(is_replaced_check || sl_is_removed_constraint(self->base->migration, self->target->table, name)))
            continue;
        add_drift(self, sl_format(w, "has %s \"%s\", which was removed from ddl.sql", is_index ? "index" : "constraint",
                                  name));
        if (is_index) drop_index(self, name, SL_PHASE_DROP_CONSTRAINTS);
        else drop_constraint(self, name);
    }
    return true;
}

static void mark_column_altered(const table_comparison *self, const char *name) {
    sl_add_sql(self->w, &self->base->altered_columns,
               "(refobjid, refobjsubid) = (SELECT attrelid, attnum::integer FROM pg_attribute WHERE attrelid = %s AND "
               "attname = %s)",
               self->regclass, sl_quote_literal(self->w, name));
}

/* A generated column holds no data of its own. The indexes and constraints that go with it are restored. */
static bool recreate_generated_column(const table_comparison *self, const sl_column *column) {
    sl_warehouse *w = self->w;
    sl_result_set result;
    if (!sl_query_format(
            w, &result, self->base->err,
            "SELECT DISTINCT coalesce(conname, relname), CASE WHEN conname IS NULL THEN pg_get_indexdef(objid) ELSE "
            "format('ALTER TABLE %%s ADD CONSTRAINT %%I %%s', conrelid::regclass, conname, "
            "pg_get_constraintdef(objid)) "
            "END FROM pg_depend JOIN pg_attribute ON (attrelid, attnum) = (refobjid, refobjsubid) LEFT JOIN "
            "pg_constraint k ON classid = k.tableoid AND k.oid = objid AND contype <> 'n' LEFT JOIN pg_class i ON "
            "classid = i.tableoid AND i.oid = objid AND relkind IN ('i', 'I') WHERE refclassid = 'pg_class'::regclass "
            "AND attrelid = %s AND attname = %s AND coalesce(conname, relname) IS NOT NULL",
            self->regclass, sl_quote_literal(w, column->name)))
        return false;
    for (size_t i = 0; i < result.row_count; i++)
        if (!sl_names_contain(self->dropped_names, result.rows[i][NAME]))
            sl_add_migration_sql(self->base->migration, SL_PHASE_CONSTRAINTS, result.rows[i][DEFINITION]);
    mark_column_altered(self, column->name);
    add_alteration(self, SL_PHASE_DROP_CONSTRAINTS, "", sl_format(w, "DROP COLUMN %s", sl_quote_name(w, column->name)));
    add_alteration(self, SL_PHASE_DEFAULTS, self->target->table->path_sql,
                   sl_format(w, "ADD COLUMN %s", column->definition_sql));
    if (column->not_null)
        add_alteration(self, SL_PHASE_CONSTRAINTS, "",
                       sl_format(w, "ALTER COLUMN %s SET NOT NULL", sl_quote_name(w, column->name)));
    return true;
}

/* PostgreSQL cannot change the type of a column that a generated column uses. */
static bool uses_retyped_column(const table_comparison *self, const char *expression) {
    const sl_table_info *info = &self->target->info;
    for (size_t i = 0; i < info->column_count; i++)
        if (info->columns[i].type_differs &&
            sl_mentions_identifier(sl_scan_sql(expression, &self->w->arena), info->columns[i].name))
            return true;
    return false;
}

static bool compare_expression(const table_comparison *self, const sl_column *column, const sl_column_info *actual,
                               const char *actual_sql) {
    sl_warehouse *w = self->w;
    const char *path_sql = self->target->table->path_sql, *name = sl_quote_name(w, column->name);
    const char *expected = column->expression_sql;
    const sl_probe probe = {
        sl_format(w, "%sALTER TABLE %s ADD " PROBE_NAME " %s %s (", self->copy_sql, self->copy_name, column->type_sql,
                  actual->generated ? "GENERATED ALWAYS AS" : "DEFAULT"),
        sl_format(w, ")%s" RESET_PATH "SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = %s::regclass",
                  actual->generated ? " STORED" : "", sl_quote_literal(w, self->copy_name)),
        path_sql};
    int32_t index = -1;
    if (!expected && !actual_sql) return true;
    if (!actual_sql) actual_sql = "NULL";
    if (!sl_find_equivalent(self->base, probe, expected ? expected : "NULL", (sl_names){&actual_sql, 1}, &index))
        return false;
    if (index < 0)
        add_drift(self, sl_format(w, "has %s %s for column \"%s\", not %s",
                                  actual->generated ? "the expression" : "the default", actual_sql, column->name,
                                  expected ? expected : "NULL"));
    if (!actual->generated) {
        if (index < 0 || actual->type_differs)
            add_alteration(self, SL_PHASE_DEFAULTS, path_sql,
                           expected ? sl_format(w, "ALTER COLUMN %s SET DEFAULT %s", name, expected)
                                    : sl_format(w, "ALTER COLUMN %s DROP DEFAULT", name));
        return true;
    }
    if (actual->type_differs || uses_retyped_column(self, actual_sql) ||
        (index < 0 && PQserverVersion(sl_as_postgres(w)->connection) < FIRST_VERSION_WITH_SET_EXPRESSION))
        return recreate_generated_column(self, column);
    if (index < 0)
        add_alteration(self, SL_PHASE_DEFAULTS, path_sql,
                       sl_format(w, "ALTER COLUMN %s SET EXPRESSION AS (%s)", name, expected));
    return true;
}

static bool compare_columns(const table_comparison *self) {
    sl_warehouse *w = self->w;
    const sl_table *table = self->target->table;
    sl_result_set expressions;
    if (!sl_query_format(w, &expressions, self->base->err,
                         "SELECT attname, pg_get_expr(adbin, adrelid) FROM pg_attrdef JOIN pg_attribute ON (attrelid, "
                         "attnum) = (adrelid, adnum) WHERE adrelid = %s",
                         self->regclass))
        return false;
    for (size_t i = 0; i < table->column_count; i++) {
        const sl_column *column = &table->columns[i];
        const sl_column_info *actual = sl_find_column_info(&self->target->info, column->name);
        if (!actual) {
            sl_names_add(&self->base->extended_tables, self->regclass, &w->arena);
            continue;
        }
        if (actual->type_differs) mark_column_altered(self, column->name);
        if (actual->sequence || column->default_kind == SL_DEFAULT_SEQUENCE ||
            actual->generated != (column->default_kind == SL_DEFAULT_GENERATED))
            continue;
        const char **row = find_row(expressions, column->name);
        if (!compare_expression(self, column, actual, row ? row[DEFINITION] : nullptr)) return false;
    }
    return true;
}

bool sl_postgres_compare_table(sl_comparison *self, const sl_load_target *target) {
    sl_warehouse *w = self->w;
    table_comparison table = {.base = self,
                              .w = w,
                              .target = target,
                              .regclass = sl_format(w, "%s::regclass", sl_quote_literal(w, target->info.full_name)),
                              .copy_name = sl_format(w, "pg_temp.%s", sl_quote_name(w, target->table->name))};
    table.copy_sql = sl_format(w, "CREATE TABLE %s (LIKE %s); ", table.copy_name, target->info.full_name);
    return sl_query_format(w, &table.constraints, self->err,
                           "SELECT conname, " CONSTRAINT_SQL ", lower(split_part(pg_get_constraintdef(oid), ' ', 1)) "
                           "FROM pg_constraint WHERE conrelid = %s AND contype IN ('c', 'f', 'p', 'u', 'x') ORDER BY 1",
                           table.regclass) &&
           sl_query_format(w, &table.indexes, self->err,
                           "SELECT relname, " INDEX_SQL ", indisunique FROM pg_index JOIN pg_class ON oid = indexrelid "
                           "WHERE indrelid = %s AND NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = indexrelid "
                           "AND contype <> 'f') ORDER BY 1",
                           table.regclass) &&
           compare_constraints(&table) && compare_columns(&table);
}
