/* compare.c: compares a table's stored CREATE TABLE with the one for ddl.sql, item by item. What ALTER TABLE cannot
 * change is migrated by the procedure of https://sqlite.org/lang_altertable.html#otheralter. */
#include "load/sqlite/sqlite.h"
#include "load/warehouse/migration.h"
#include "load/warehouse/sql_text.h"

#define NEW_TABLE SL_INTERNAL_PREFIX "rebuilt"
#define REBUILD_PREFIX "PRAGMA foreign_keys = OFF; "

typedef struct {
    sl_warehouse *w;
    sl_migration *migration;
    const sl_targets *targets;
    sl_load_target *target;
    sl_sql_texts items;  /* the stored column definitions and constraints */
    sl_names dependents; /* the statements of its indexes and triggers */
    sl_names columns[2]; /* definitions while the rows are loaded, and afterwards */
    sl_names constraints[2];
    sl_names copied[2]; /* the columns whose values each rebuild copies */
    sl_names additions; /* ADD COLUMN statements */
    bool needs_rebuild[2];
} table_comparison;

enum { LOADING, FINAL };

static void add_drift(const table_comparison *self, const char *description) {
    sl_add_difference(self->migration, SL_DIFFERENCE_DRIFT, "table", self->target->table->label, description);
}

static bool is_constraint(sl_sql_text item) { return sl_get_token(item, 0) == PG_QUERY__TOKEN__CONSTRAINT; }

static bool is_same_sql(sl_sql_text item, size_t start, const char *sql) {
    return strcmp(sl_normalize_sql(sl_slice_sql(item, start, SIZE_MAX)),
                  sl_normalize_sql(sl_slice_sql(sl_scan_sql(sql, item.arena), start, SIZE_MAX))) == 0;
}

static bool is_generated(sl_warehouse *w, const char *definition) {
    const sl_sql_text sql = sl_scan_sql(definition, &w->arena);
    return sl_find_token(sql, 1, PG_QUERY__TOKEN__AS) < sql.tokens.count;
}

/* `stored` is NULL for a new column. */
static void add_column(table_comparison *self, const char *name, const char *stored, const char *loading,
                       const char *final) {
    const char *const definitions[] = {loading, final};
    for (size_t i = LOADING; i <= FINAL; i++) {
        sl_names_add(&self->columns[i], definitions[i], &self->w->arena);
        if ((stored || i == FINAL) && !is_generated(self->w, definitions[i]))
            sl_names_add(&self->copied[i], name, &self->w->arena);
    }
    self->needs_rebuild[FINAL] |= strcmp(loading, final) != 0;
}

static void compare_column(table_comparison *self, size_t index, const sl_sql_text *item) {
    sl_warehouse *w = self->w;
    const sl_table *table = self->target->table;
    const sl_column *column = &table->columns[index];
    const sl_column_info *actual = sl_find_column_info(&self->target->info, column->name);
    const char *type = sl_sqlite_get_type_name(&column->type, &w->arena);
    /* SQLite does not enforce a length or precision, so a narrower type needs no change. */
    if (actual && !actual->type_differs && !sl_is_widening(actual->type_sql, &column->type)) type = actual->type_sql;
    const char *final = sl_sqlite_build_column_definition(w, table, index, type, true);
    const char *loading = sl_sqlite_build_column_definition(w, table, index, type, actual && actual->not_null);
    const char *stored = item ? sl_get_sql_source(*item, 0, SIZE_MAX) : nullptr;
    if (item && is_same_sql(*item, 1, final)) {
        add_column(self, column->name, stored, stored, stored);
        return;
    }
    if (actual && !actual->generated && is_generated(w, final)) { /* its values would be lost */
        sl_add_difference(self->migration, SL_DIFFERENCE_MANUAL, "table", table->label,
                          sl_format(w, "stores column \"%s\", which ddl.sql generates", column->name));
        self->migration->lacks_statement = true;
    }
    if (item) add_drift(self, sl_format(w, "has column %s, not %s", stored, final));
    else
        sl_names_add(&self->additions, sl_format(w, "ALTER TABLE %s ADD COLUMN %s", self->target->sql_name, loading),
                     &w->arena);
    self->needs_rebuild[LOADING] |=
        item ? !is_same_sql(*item, 1, loading) : column->default_kind || sl_sqlite_is_rowid(table, index);
    add_column(self, column->name, stored, loading, final);
}

static void compare_columns(table_comparison *self) {
    sl_warehouse *w = self->w;
    const sl_load_target *target = self->target;
    const sl_names declared = sl_table_get_column_names(target->table, &w->arena);
    for (size_t i = 0; i < target->info.column_count; i++) { /* the items start with the columns, in this order */
        const sl_column_info *actual = &target->info.columns[i];
        const sl_sql_text item = self->items.items[i];
        const char *stored = sl_get_sql_source(item, 0, SIZE_MAX), *relaxed = stored;
        if (sl_names_contain(declared, actual->name)) {
            compare_column(self, (size_t)sl_table_find_column(target->table, actual->name), &item);
            continue;
        }
        if (actual->not_null && !actual->default_sql && !actual->generated) {
            const size_t index = sl_find_token(item, 1, PG_QUERY__TOKEN__NOT);
            relaxed =
                sl_format(w, "%s %s", sl_get_sql_source(item, 0, index), sl_get_sql_source(item, index + 2, SIZE_MAX));
            self->needs_rebuild[LOADING] = true;
        }
        add_column(self, actual->name, stored, relaxed, relaxed);
    }
    for (size_t i = 0; i < declared.count; i++)
        if (!sl_find_column_info(&target->info, declared.items[i])) compare_column(self, i, nullptr);
}

static bool is_primary_key(sl_sql_text item) { return sl_get_token(item, 2) == PG_QUERY__TOKEN__PRIMARY; }

/* A UNIQUE constraint may also be implemented by an index. */
static bool has_unique_index(const table_comparison *self, const char *name) {
    const sl_table *table = self->target->table;
    for (size_t i = 0; i < table->unique_count; i++)
        if (strcmp(table->uniques[i].name, name) == 0)
            return sl_has_unique_key(&self->target->info,
                                     sl_select_names(table->columns, table->uniques[i].columns, &self->w->arena));
    return false;
}

static void compare_constraints(table_comparison *self) {
    sl_warehouse *w = self->w;
    const sl_table *table = self->target->table;
    const sl_names expected = sl_sqlite_build_constraints(w, self->targets, table);
    bool *found = sl_arena_alloc(&w->arena, expected.count, sizeof *found);
    sl_names names = {};
    for (size_t j = 0; j < expected.count; j++)
        sl_names_add(&names, sl_get_identifier(sl_scan_sql(expected.items[j], &w->arena), 1), &w->arena);
    for (size_t j = 0; j < table->foreign_key_count; j++) /* release 0.1.0 created these */
        if (sl_refers_to_citext(&table->foreign_keys[j])) sl_names_add(&names, table->foreign_keys[j].name, &w->arena);
    for (size_t i = self->target->info.column_count; i < self->items.count; i++) {
        const sl_sql_text item = self->items.items[i];
        const char *name = sl_get_identifier(item, 1), *stored = sl_get_sql_source(item, 0, SIZE_MAX);
        bool matches = false;
        for (size_t j = 0; j < expected.count; j++)
            if (is_same_sql(item, 2, expected.items[j])) matches = found[j] = true;
        if (!matches && is_constraint(item) &&
            (is_primary_key(item) || sl_names_contain(names, name) ||
             sl_is_removed_constraint(self->migration, table, name))) {
            add_drift(self, sl_format(w, "has %s, which ddl.sql does not have", stored));
            self->needs_rebuild[LOADING] = true;
            continue;
        }
        for (size_t j = LOADING; j <= FINAL; j++) sl_names_add(&self->constraints[j], stored, &w->arena);
    }
    for (size_t j = 0; j < expected.count; j++) {
        if (found[j] || has_unique_index(self, names.items[j])) continue;
        add_drift(self, sl_format(w, "has no %s", expected.items[j]));
        sl_names_add(&self->constraints[FINAL], expected.items[j], &w->arena);
        self->needs_rebuild[FINAL] = true;
    }
}

static const char *build_rebuild_sql(const table_comparison *self, size_t version) {
    sl_warehouse *w = self->w;
    const char *name = self->target->sql_name, *columns = sl_format_column_list(w, "", self->copied[version]);
    sl_names items = {}, statements = {};
    bool has_key = false, has_sequence = false;
    for (size_t i = 0; i < self->columns[version].count; i++) {
        sl_names_add(&items, self->columns[version].items[i], &w->arena);
        has_sequence |=
            sl_mentions_identifier(sl_slice_sql(sl_scan_sql(items.items[i], &w->arena), 1, SIZE_MAX), "autoincrement");
    }
    for (size_t i = 0; i < self->constraints[version].count; i++) {
        sl_names_add(&items, self->constraints[version].items[i], &w->arena);
        has_key |= is_primary_key(sl_scan_sql(self->constraints[version].items[i], &w->arena));
    }
    sl_add_sql(w, &statements, REBUILD_PREFIX "%s",
               sl_sqlite_build_create_table(w, "\"" NEW_TABLE "\"", items, has_key));
    if (has_sequence)
        sl_add_sql(w, &statements,
                   "INSERT INTO sqlite_sequence SELECT '" NEW_TABLE "', seq FROM sqlite_sequence WHERE name = %s",
                   sl_quote_literal(w, self->target->table->label));
    /* Without legacy_alter_table, RENAME fails on the views of the dropped table. */
    sl_add_sql(w, &statements,
               "INSERT INTO " NEW_TABLE " (%s) SELECT %s FROM %s; DROP TABLE %s; PRAGMA legacy_alter_table = ON; ALTER "
               "TABLE " NEW_TABLE " RENAME TO %s; PRAGMA legacy_alter_table = OFF",
               columns, columns, name, name, name);
    for (size_t i = 0; i < self->dependents.count; i++) sl_names_add(&statements, self->dependents.items[i], &w->arena);
    sl_add_sql(w, &statements, "PRAGMA foreign_keys = ON; PRAGMA foreign_key_check(%s)", name);
    return sl_join_sql(w, statements, "; ");
}

static bool compare_table(table_comparison *self, sl_error *err) {
    sl_warehouse *w = self->w;
    sl_catalog_entry entry;
    if (!sl_sqlite_find_catalog_entry(w, self->target->table->label, &entry, err)) return false;
    const sl_sql_text sql = sl_scan_sql(entry.sql, &w->arena);
    self->items = sl_split_sql(sl_slice_sql(sql, 4, sl_find_token(sql, 0, ')')), ',');
    if (self->items.count < self->target->info.column_count)
        return sl_warehouse_fail(w, SL_ROW_ERROR_NONE, "cannot parse the table definition", entry.sql, err);
    self->dependents = entry.dependents;
    compare_columns(self);
    compare_constraints(self);
    if (self->needs_rebuild[LOADING])
        sl_add_migration_sql(self->migration, SL_PHASE_COLUMNS, build_rebuild_sql(self, LOADING));
    for (size_t i = 0; !self->needs_rebuild[LOADING] && i < self->additions.count; i++)
        sl_add_migration_sql(self->migration, SL_PHASE_COLUMNS, self->additions.items[i]);
    if (!self->needs_rebuild[FINAL]) return true;
    /* The load adds a pivot's new columns between the two versions. */
    for (size_t i = 0; i < self->target->schema.count; i++) {
        const sl_column *column = &self->target->schema.items[i];
        if (self->target->file->columns[i].column_index >= 0 || sl_find_column_info(&self->target->info, column->name))
            continue;
        sl_names_add(&self->columns[FINAL], sl_sqlite_build_column_sql(w, column), &w->arena);
        sl_names_add(&self->copied[FINAL], column->name, &w->arena);
    }
    sl_add_migration_sql(self->migration, SL_PHASE_CONSTRAINTS, build_rebuild_sql(self, FINAL));
    return true;
}

bool sl_sqlite_compare_definitions(sl_warehouse *self, const sl_targets *targets, sl_migration *migration,
                                   sl_error *err) {
    for (size_t i = 0; i < targets->count; i++) {
        table_comparison table = {.w = self, .migration = migration, .targets = targets, .target = &targets->items[i]};
        if (table.target->info.is_rebuildable && !compare_table(&table, err)) return false;
    }
    return sl_sqlite_compare_views(self, targets, migration, err);
}

static bool fail_on_orphan(void *context, const sl_text *cells, size_t, sl_error *err) {
    return sl_warehouse_fail(
        context, SL_ROW_ERROR_NONE, "FOREIGN KEY constraint failed",
        sl_format((sl_warehouse *)context, "a row of \"%s\" has no parent in \"%s\"", cells[0].data, cells[2].data),
        err);
}

/* PRAGMA foreign_keys has no effect inside a transaction, and DROP TABLE would run the ON DELETE actions. Only
 * foreign_key_check returns rows, and before the rows are loaded a parent may be missing. */
bool sl_sqlite_execute_migration_sql(sl_warehouse *self, const char *sql, bool after_rows, sl_error *err) {
    sl_sqlite_enforce_foreign_keys(self, false);
    const bool ok = self->ops->select(
        self, sql, after_rows ? &(sl_row_visitor){.visit_row = fail_on_orphan, .context = self} : nullptr, err);
    sl_sqlite_enforce_foreign_keys(self, true);
    return ok;
}
