/* create.c: creates the tables of ddl.sql and their keys in SQLite's dialect. transform has evaluated the checks. */
#include "load/sqlite/sqlite.h"

static const sl_unique *get_primary_key(const sl_table *table) {
    return table->unique_count && table->uniques[0].primary ? &table->uniques[0] : nullptr;
}

bool sl_sqlite_is_rowid(const sl_table *table, size_t column_index) {
    const sl_unique *key = get_primary_key(table);
    const sl_type_id id = table->columns[column_index].type.id;
    return key && key->columns.count == 1 && key->columns.items[0] == column_index && id >= SL_SMALLINT &&
           id <= SL_BIGINT;
}

static const char *build_column_definition(sl_warehouse *self, const sl_column *column, const char *type,
                                           bool has_history, bool *is_supported) {
    const bool computed = column->default_kind && column->default_kind != SL_DEFAULT_SEQUENCE;
    const char *value = computed ? sl_sqlite_translate_default(column, has_history, &self->arena) : nullptr;
    const char *clause = column->default_kind == SL_DEFAULT_GENERATED ? "AS" : "DEFAULT";
    *is_supported = value || !computed || column->default_kind == SL_DEFAULT_CONSTANT; /* the file holds the constant */
    return sl_format(self, "%s %s%s%s", sl_quote_name(self, column->name), type,
                     column->not_null && *is_supported ? " NOT NULL" : "",
                     value ? sl_format(self, " %s (%s)", clause, value) : "");
}

/* ADD COLUMN does not allow NOT NULL without a default. */
const char *sl_sqlite_build_column_sql(sl_warehouse *self, const sl_column *column) {
    sl_column added = *column;
    bool is_supported = true;
    added.not_null = false;
    return build_column_definition(self, &added, sl_sqlite_get_type_name(&column->type, &self->arena), false,
                                   &is_supported);
}

static const char *format_key_columns(sl_warehouse *self, const sl_table *table, sl_column_indexes columns) {
    return sl_format_column_list(self, "", sl_select_names(table->columns, columns, &self->arena));
}

const char *sl_sqlite_build_column_definition(sl_warehouse *self, const sl_table *table, size_t index, const char *type,
                                              bool with_not_null) {
    sl_column column = table->columns[index];
    bool is_supported = true;
    column.not_null &= with_not_null;
    if (!sl_sqlite_is_rowid(table, index))
        return build_column_definition(self, &column, type, table->rules.history.text != nullptr, &is_supported);
    return sl_format(self, "%s integer PRIMARY KEY%s", sl_quote_name(self, column.name),
                     column.default_kind == SL_DEFAULT_SEQUENCE ? " AUTOINCREMENT" : "");
}

static bool is_keyed_by_rowid(const sl_table *table) {
    return get_primary_key(table) && sl_sqlite_is_rowid(table, get_primary_key(table)->columns.items[0]);
}

sl_names sl_sqlite_build_constraints(sl_warehouse *self, const sl_targets *targets, const sl_table *table) {
    sl_names definitions = {};
    for (size_t i = is_keyed_by_rowid(table); i < table->unique_count; i++) {
        const sl_unique *unique = &table->uniques[i];
        sl_add_sql(self, &definitions, "CONSTRAINT %s %s (%s)", sl_quote_name(self, unique->name),
                   unique->primary ? "PRIMARY KEY" : "UNIQUE", format_key_columns(self, table, unique->columns));
    }
    for (size_t i = 0; i < table->foreign_key_count; i++) {
        const sl_foreign_key *key = &table->foreign_keys[i];
        const sl_load_target *parent = sl_find_parent(targets, key);
        if (!parent || sl_refers_to_citext(key)) continue;
        /* SQLite does not support SET NULL with a column list. */
        sl_add_sql(self, &definitions, "CONSTRAINT %s FOREIGN KEY (%s) REFERENCES %s (%s) %s",
                   sl_quote_name(self, key->name), format_key_columns(self, table, key->columns), parent->sql_name,
                   format_key_columns(self, key->parent, key->parent_columns),
                   strchr(key->actions, '(') ? "" : key->actions);
    }
    return definitions;
}

const char *sl_sqlite_build_create_table(sl_warehouse *self, const char *sql_name, sl_names items, bool has_key) {
    /* Rows arrive in key order, so inserts into a table clustered on its key only append. */
    return sl_format(self, "CREATE TABLE %s (\n    %s\n)%s", sql_name, sl_join_sql(self, items, ",\n    "),
                     has_key ? " WITHOUT ROWID" : "");
}

static bool create_table(sl_warehouse *self, const sl_targets *targets, const sl_load_target *target, sl_error *err) {
    const sl_table *table = target->table;
    const sl_names constraints = sl_sqlite_build_constraints(self, targets, table);
    sl_names items = {};
    for (size_t i = 0; i < table->column_count; i++) {
        const sl_column *column = &table->columns[i];
        const char *type = sl_sqlite_get_type_name(&column->type, &self->arena);
        bool is_supported = true;
        build_column_definition(self, column, type, table->rules.history.text != nullptr, &is_supported);
        if (!is_supported && !self->diagnostic_mode)
            sl_log_message(self->options.resources.console, SL_LOG_WARNING,
                           "table \"%s\": SQLite cannot compute %s, so column \"%s\" is NULL where no export fills it",
                           table->label, column->default_sql.text, column->name);
        sl_names_add(&items, sl_sqlite_build_column_definition(self, table, i, type, true), &self->arena);
    }
    for (size_t i = 0; i < constraints.count; i++) sl_names_add(&items, constraints.items[i], &self->arena);
    return sl_execute(self,
                      sl_sqlite_build_create_table(self, target->sql_name, items,
                                                   get_primary_key(table) && !is_keyed_by_rowid(table)),
                      err);
}

bool sl_sqlite_create_tables(sl_warehouse *self, const sl_targets *targets, sl_error *err) {
    for (size_t i = 0; i < targets->count; i++) {
        sl_load_target *target = &targets->items[i];
        target->created = !target->info.exists;
        self->current_table = target->table->label;
        if (target->created && !create_table(self, targets, target, err)) return false;
    }
    return true;
}
