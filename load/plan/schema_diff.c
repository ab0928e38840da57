#include "load/plan/plan.h"

typedef struct {
    sl_load *load;
    sl_warehouse *w;
    sl_load_target *target;
} schema_diff;

/* `statement` is NULL if the backend has none. */
static void add_difference(schema_diff *self, sl_difference_severity severity, const char *description,
                           sl_migration_phase phase, const char *statement) {
    sl_migration *migration = &self->load->migration;
    if (self->target->info.is_rebuildable && severity != SL_DIFFERENCE_MANUAL) {
        if (severity == SL_DIFFERENCE_DRIFT) return;
    } else if (statement) {
        sl_add_migration_sql(migration, phase, statement);
    } else {
        migration->lacks_statement = true;
        severity = SL_DIFFERENCE_MANUAL;
    }
    sl_add_difference(migration, severity, "table", self->target->table->label, description);
}

static const char *build_alter_column(const schema_diff *self, const char *name, const char *change) {
    if (!self->w->ops->can_alter_tables) return nullptr;
    return sl_format(self->w, "ALTER TABLE %s ALTER COLUMN %s %s", self->target->sql_name, sl_quote_name(self->w, name),
                     change);
}

const char *sl_build_add_column_sql(sl_warehouse *w, const sl_load_target *target, const sl_column *column) {
    return sl_format(w, "ALTER TABLE %s ADD COLUMN %s", target->sql_name, w->ops->build_column_sql(w, column));
}

static const char *apply_table_path(const schema_diff *self, const char *sql) {
    return sql ? sl_apply_path_sql(self->w, self->target->table->path_sql, sql) : nullptr;
}

static void check_type(schema_diff *self, const sl_column *column, const sl_column_info *actual) {
    sl_warehouse *w = self->w;
    const bool is_widening = actual->generated || sl_is_widening(actual->type_sql, &column->type);
    const char *description =
        sl_format(w, "has column \"%s\" as %s, not %s", column->name, actual->type_sql, column->type_sql);
    const char *cast =
        is_widening ? "" : sl_format(w, " USING %s::%s", sl_quote_name(w, column->name), column->type_sql);
    self->target->has_altered_columns = true;
    if (actual->generated && column->default_kind == SL_DEFAULT_GENERATED &&
        w->ops->can_alter_tables) /* it is recreated */
        sl_add_difference(&self->load->migration, SL_DIFFERENCE_BLOCKING, "table", self->target->table->label,
                          description);
    else
        add_difference(self, is_widening ? SL_DIFFERENCE_BLOCKING : SL_DIFFERENCE_MANUAL, description, SL_PHASE_COLUMNS,
                       apply_table_path(self, build_alter_column(self, column->name,
                                                                 sl_format(w, "TYPE %s%s", column->type_sql, cast))));
}

static void check_column(schema_diff *self, const sl_column *column) {
    sl_warehouse *w = self->w;
    const char *name = column->name;
    const sl_column_info *actual = sl_find_column_info(&self->target->info, name);
    const bool is_generated = column->default_kind == SL_DEFAULT_GENERATED;
    if (!actual) {
        self->target->has_altered_columns = true;
        add_difference(self, SL_DIFFERENCE_BLOCKING, sl_format(w, "has no column \"%s\"", name),
                       is_generated ? SL_PHASE_DEFAULTS : SL_PHASE_COLUMNS,
                       apply_table_path(self, sl_build_add_column_sql(w, self->target, column)));
    }
    if (w->ops->can_alter_tables && column->not_null && !(actual && actual->not_null))
        add_difference(self, SL_DIFFERENCE_DRIFT,
                       sl_format(w, actual ? "allows NULL in column \"%s\"" : "has no column \"%s\"", name),
                       SL_PHASE_KEYS, build_alter_column(self, name, "SET NOT NULL"));
    if (!actual) return;
    if (actual->type_differs) check_type(self, column, actual);
    if (actual->not_null && !column->not_null && column->default_kind != SL_DEFAULT_SEQUENCE)
        add_difference(self, SL_DIFFERENCE_BLOCKING, sl_format(w, "does not allow NULL in column \"%s\"", name),
                       SL_PHASE_COLUMNS, build_alter_column(self, name, "DROP NOT NULL"));
    if (actual->generated && sl_schema_find_column(self->target->schema, name) >= 0)
        add_difference(self, SL_DIFFERENCE_BLOCKING, sl_format(w, "computes column \"%s\" itself", name),
                       SL_PHASE_COLUMNS, build_alter_column(self, name, "DROP EXPRESSION"));
    if (!w->ops->can_alter_tables) return;
    if (is_generated && !actual->generated)
        add_difference(
            self, SL_DIFFERENCE_MANUAL, sl_format(w, "stores column \"%s\", which ddl.sql generates", name),
            SL_PHASE_DEFAULTS,
            apply_table_path(self, sl_format(w, "ALTER TABLE %s DROP COLUMN %s, ADD COLUMN %s", self->target->sql_name,
                                             sl_quote_name(w, name), column->definition_sql)));
    /* New rows would lack the value for good. */
    if (column->default_kind == SL_DEFAULT_VOLATILE && column->expression_sql && !actual->default_sql)
        add_difference(
            self, SL_DIFFERENCE_BLOCKING, sl_format(w, "has no default for column \"%s\"", name), SL_PHASE_DEFAULTS,
            apply_table_path(self,
                             build_alter_column(self, name, sl_format(w, "SET DEFAULT %s", column->expression_sql))));
}

static void check_extra_columns(schema_diff *self, sl_names declared) {
    const sl_load_target *target = self->target;
    for (size_t i = 0; i < target->info.column_count; i++) {
        const sl_column_info *column = &target->info.columns[i];
        if (column->not_null && !column->default_sql && !column->generated &&
            !sl_names_contain(declared, column->name) && sl_schema_find_column(target->schema, column->name) < 0)
            add_difference(
                self, SL_DIFFERENCE_BLOCKING,
                sl_format(self->w, "needs a value for column \"%s\", which ddl.sql does not have", column->name),
                SL_PHASE_COLUMNS, build_alter_column(self, column->name, "DROP NOT NULL"));
    }
}

static void check_unique(schema_diff *self, const sl_unique *unique, sl_names columns) {
    sl_warehouse *w = self->w;
    if (sl_has_unique_key(&self->target->info, columns)) return;
    const char *list = sl_format_column_list(w, "", columns);
    add_difference(self, unique->primary ? SL_DIFFERENCE_BLOCKING : SL_DIFFERENCE_DRIFT,
                   sl_format(w, "has no %s (%s)", unique->primary ? "PRIMARY KEY" : "UNIQUE", list), SL_PHASE_KEYS,
                   w->ops->can_alter_tables ? unique->sql
                                            : sl_format(w, "CREATE UNIQUE INDEX %s ON %s (%s)",
                                                        sl_quote_name(w, unique->name), self->target->sql_name, list));
}

static void check_foreign_key(schema_diff *self, const sl_foreign_key *key, sl_names columns) {
    sl_warehouse *w = self->w;
    const sl_table_info *info = &self->target->info;
    const sl_load_target *parent = sl_find_parent(&self->load->targets, key);
    if (!parent || w->ops->can_alter_tables) return; /* then the backend compares it */
    if (sl_refers_to_citext(key)) return;            /* SQLite does not get it */
    for (size_t i = 0; i < info->reference_count; i++) {
        const sl_foreign_key_info *reference = &info->references[i];
        if (strcmp(reference->child, info->full_name) == 0 && strcmp(reference->parent, parent->info.full_name) == 0 &&
            sl_is_same_name_set(reference->child_columns, columns))
            return;
    }
    add_difference(
        self, SL_DIFFERENCE_DRIFT,
        sl_format(w, "has no FOREIGN KEY (%s) to \"%s\"", sl_format_column_list(w, "", columns), key->parent->label),
        SL_PHASE_CONSTRAINTS, nullptr);
}

static void check_table(schema_diff *self) {
    const sl_table *table = self->target->table;
    sl_arena *arena = &self->w->arena;
    const sl_names names = sl_table_get_column_names(table, arena), alterations = self->target->info.alterations;
    for (size_t i = 0; i < table->column_count; i++) check_column(self, &table->columns[i]);
    for (size_t i = 0; i < self->target->schema.count; i++) {
        const sl_column *pivoted = &self->target->schema.items[i];
        if (self->target->file->columns[i].column_index < 0 && sl_find_column_info(&self->target->info, pivoted->name))
            check_column(self, pivoted);
    }
    check_extra_columns(self, names);
    for (size_t i = 0; i < table->unique_count; i++)
        check_unique(self, &table->uniques[i], sl_select_names(table->columns, table->uniques[i].columns, arena));
    for (size_t i = 0; i < table->foreign_key_count; i++)
        check_foreign_key(self, &table->foreign_keys[i],
                          sl_select_names(table->columns, table->foreign_keys[i].columns, arena));
    for (size_t i = 0; i < alterations.count; i++)
        add_difference(self, SL_DIFFERENCE_BLOCKING, "has an enum that lacks a label of ddl.sql", SL_PHASE_LABELS,
                       alterations.items[i]);
}

void sl_compare_tables(sl_load *load) {
    for (size_t i = 0; i < load->targets.count; i++) {
        schema_diff self = {.load = load, .w = load->warehouse, .target = &load->targets.items[i]};
        if (self.target->info.exists) check_table(&self);
    }
}
