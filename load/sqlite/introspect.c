/* introspect.c: reads a table's definition from SQLite's pragmas. Names are case-insensitive, so each is normalized to
 * its case in the project. */
#include <strings.h>

#include "load/sqlite/sqlite.h"

static const char *normalize_column_name(const sl_load_target *target, const char *name) {
    for (size_t i = 0; i < target->table->column_count; i++)
        if (strcasecmp(target->table->columns[i].name, name) == 0) return target->table->columns[i].name;
    for (size_t i = 0; i < target->schema.count; i++)
        if (strcasecmp(target->schema.items[i].name, name) == 0) return target->schema.items[i].name;
    return name;
}

typedef enum { AFFINITY_BLOB, AFFINITY_TEXT, AFFINITY_NUMERIC, AFFINITY_REAL } type_affinity;

/* Applies SQLite's affinity rules, in their documented order. */
static type_affinity get_affinity(const char *declared) {
    if (strcasestr(declared, "INT")) return AFFINITY_NUMERIC;
    if (strcasestr(declared, "CHAR") || strcasestr(declared, "CLOB") || strcasestr(declared, "TEXT"))
        return AFFINITY_TEXT;
    if (!*declared || strcasestr(declared, "BLOB")) return AFFINITY_BLOB;
    if (strcasestr(declared, "REAL") || strcasestr(declared, "FLOA") || strcasestr(declared, "DOUB"))
        return AFFINITY_REAL;
    return AFFINITY_NUMERIC;
}

/* Returns whether a column with `affinity` would alter values of type `id`, such as the text 007. */
static bool alters_values(type_affinity affinity, sl_type_id id) {
    if (affinity == AFFINITY_BLOB) return false;
    if (id <= SL_DOUBLE) return affinity == AFFINITY_TEXT || (affinity == AFFINITY_REAL && id == SL_BIGINT);
    return affinity != AFFINITY_TEXT &&
           (id == SL_STRING || id == SL_VARCHAR || id == SL_CHAR || id == SL_ENUM || id == SL_OPAQUE);
}

static bool describe_columns(sl_warehouse *self, sl_load_target *target, const char *name, bool has_rowid,
                             sl_error *err) {
    enum { NAME, TYPE, NOT_NULL, DEFAULT, IN_KEY, GENERATED };
    sl_table_info *info = &target->info;
    sl_result_set result;
    if (!sl_query_format(self, &result, err,
                         "SELECT name, type, nullif(\"notnull\", 0), dflt_value, nullif(pk, 0), nullif(hidden, 0) FROM "
                         "pragma_table_xinfo(%s)",
                         name))
        return false;
    sl_names key = {};
    for (size_t i = 0; i < result.row_count; i++)
        if (result.rows[i][IN_KEY])
            sl_names_add(&key, normalize_column_name(target, result.rows[i][NAME]), &self->arena);
    if (key.count) *SL_ARENA_APPEND(&self->arena, info->uniques, info->unique_count) = key;
    for (size_t i = 0; i < result.row_count; i++) {
        const char **row = result.rows[i];
        const bool is_rowid = has_rowid && key.count == 1 && row[IN_KEY] && strcasecmp(row[TYPE], "integer") == 0;
        const type_affinity affinity = get_affinity(row[TYPE]);
        sl_column_info *column = SL_ARENA_APPEND(&self->arena, info->columns, info->column_count);
        *column = (sl_column_info){.name = normalize_column_name(target, row[NAME]),
                                   .type_sql = row[TYPE],
                                   .default_sql = is_rowid       ? "NULL"
                                                  : row[DEFAULT] ? sl_format(self, "(%s)", row[DEFAULT])
                                                                 : nullptr,
                                   .not_null = row[NOT_NULL],
                                   .generated = row[GENERATED],
                                   .rounds_long_numbers = affinity == AFFINITY_NUMERIC || affinity == AFFINITY_REAL};
        const int32_t index = sl_table_find_column(target->table, column->name);
        if (index < 0) continue;
        const sl_type *type = &target->table->columns[index].type;
        /* Release 0.1.0 stored money as text, which holds every amount. */
        column->type_differs = type->variant != SL_MONEY && alters_values(affinity, type->id);
        /* If the file supplies some ids, generated ids must not collide with those of later rows. */
        column->needs_explicit_id = target->table->columns[index].default_kind == SL_DEFAULT_SEQUENCE &&
                                    (!is_rowid || sl_schema_find_column(target->schema, column->name) >= 0);
        if (column->needs_explicit_id && !is_rowid) info->allows_bulk_load = false;
    }
    if (has_rowid) return true;
    sl_names cells = {};
    for (size_t i = 0; i < key.count; i++) sl_add_sql(self, &cells, "quote(t.%s)", sl_quote_name(self, key.items[i]));
    info->row_id_sql = sl_format(self, "(%s)", sl_join_sql(self, cells, " || ',' || "));
    return true;
}

static void normalize_column_names(const sl_load_target *target, sl_names names) {
    for (size_t i = 0; i < names.count; i++) names.items[i] = normalize_column_name(target, names.items[i]);
}

static bool describe_keys(sl_warehouse *self, sl_load_target *target, const char *name, sl_names children,
                          sl_error *err) {
    sl_table_info *info = &target->info;
    sl_names tables = {};
    sl_add_sql(self, &tables, "(%s)", name);
    for (size_t i = 0; i < children.count; i++)
        sl_add_sql(self, &tables, "(%s)", sl_quote_literal(self, children.items[i]));
    const char *uniques_sql =
        sl_format(self,
                  "SELECT c.seqno = 0, coalesce(c.name, '') FROM pragma_index_list(%s) i, pragma_index_info(i.name) c "
                  "WHERE i.\"unique\" AND NOT i.partial AND i.origin <> 'pk' ORDER BY i.seq, c.seqno",
                  name);
    const char *references_sql = sl_format(
        self,
        "SELECT k.seq = 0, k.\"from\", coalesce(k.\"to\", (SELECT name FROM pragma_table_info(k.\"table\") "
        "WHERE pk = k.seq + 1), ''), t.name, k.\"table\", k.on_delete <> 'NO ACTION', NOT EXISTS "
        "(SELECT 1 FROM pragma_index_list(t.name) i, pragma_index_info(i.name) c WHERE c.seqno = 0 AND "
        "c.name = k.\"from\"), '' FROM (SELECT column1 AS name FROM (VALUES %s)) t, pragma_foreign_key_list(t.name) k "
        "WHERE %s COLLATE NOCASE IN (t.name, k.\"table\") ORDER BY t.name, k.id, k.seq",
        sl_join_sql(self, tables, ", "), name);
    if (!sl_describe_keys(self, info, uniques_sql, references_sql, err)) return false;
    for (size_t i = 0; i < info->unique_count; i++) normalize_column_names(target, info->uniques[i]);
    for (size_t i = 0; i < info->reference_count; i++) {
        info->references[i].child = sl_sqlite_normalize_table_name(self, info->references[i].child);
        info->references[i].parent = sl_sqlite_normalize_table_name(self, info->references[i].parent);
        normalize_column_names(target, info->references[i].child_columns);
    }
    return true;
}

/* Adds the foreign keys of `child` that SQLite does not get, so that deletion still keeps the rows they refer to. */
static bool add_citext_references(sl_warehouse *self, sl_load_target *target, const sl_table *child, sl_error *err) {
    sl_table_info *info = &target->info;
    for (size_t i = 0; child->rules.load && i < child->foreign_key_count; i++) {
        const sl_foreign_key *key = &child->foreign_keys[i];
        if (key->parent != target->table || !sl_refers_to_citext(key)) continue;
        sl_catalog_entry entry;
        if (!sl_sqlite_find_catalog_entry(self, child->label, &entry, err)) return false;
        if (!entry.kind) continue;
        *SL_ARENA_APPEND(&self->arena, info->references, info->reference_count) = (sl_foreign_key_info){
            .child = sl_sqlite_normalize_table_name(self, child->label),
            .parent = info->full_name,
            .child_columns = sl_select_names(child->columns, key->columns, &self->arena),
            .parent_columns = sl_select_names(key->parent->columns, key->parent_columns, &self->arena),
            .schema = ""};
    }
    return true;
}

static bool are_sequences_rowids(const sl_table *table) {
    for (size_t i = 0; i < table->column_count; i++)
        if (table->columns[i].default_kind == SL_DEFAULT_SEQUENCE && !sl_sqlite_is_rowid(table, i)) return false;
    return true;
}

bool sl_sqlite_describe_table(sl_warehouse *self, sl_load_target *target, sl_error *err) {
    sl_table_info *info = &target->info;
    const char *label = target->table->label, *name = sl_quote_literal(self, label);
    target->sql_name = sl_quote_name(self, label);
    *info = (sl_table_info){.allows_bulk_load = are_sequences_rowids(target->table),
                            .full_name = sl_sqlite_normalize_table_name(self, label),
                            .change_token = sl_as_sqlite(self)->is_unmodified ? "" : "touched",
                            .row_id_sql = "CAST(t._rowid_ AS text)"};
    sl_catalog_entry entry;
    if (!sl_sqlite_find_catalog_entry(self, label, &entry, err)) return false;
    if (!entry.kind) return true;
    if (strcmp(entry.kind, "table") != 0) return sl_fail_not_a_table(target, err);
    info->exists = info->owned = true;
    const char *prefix = sl_format(self, "CREATE TABLE %s (\n    \"", target->sql_name); /* as load writes it */
    info->is_rebuildable = entry.sql && strncmp(entry.sql, prefix, strlen(prefix)) == 0;
    info->refuses_duplicate_keys = info->is_rebuildable; /* another table's index may have its own collation */
    info->has_triggers = entry.has_triggers;
    info->allows_bulk_load = !info->has_triggers;
    bool ok = describe_columns(self, target, name, entry.has_rowid, err) &&
              describe_keys(self, target, name, entry.children, err);
    const sl_tables children = target->table->children;
    for (size_t i = 0; ok && i < children.count; i++) ok = add_citext_references(self, target, children.items[i], err);
    return ok;
}
