/* catalog.c: an index of sqlite_schema by table name. SQLite has none, so a query for each table would make the time
 * quadratic in the number of tables. */
#include "load/sqlite/sqlite.h"
#include "types/text_cursor.h"

const char *sl_sqlite_normalize_table_name(sl_warehouse *self, const char *table) {
    char *name = sl_format(self, "%s", sl_quote_name(self, table));
    for (char *p = name; *p; p++) *p = (char)sl_to_lower_ascii(*p);
    return name;
}

/* Adds an empty entry if `table` has none. The result is valid until the next call. */
static sl_catalog_entry *get_entry(sl_warehouse *self, const char *table) {
    sl_sqlite_catalog *catalog = &sl_as_sqlite(self)->catalog;
    const uint32_t index =
        sl_map_intern(&catalog->indexes, sl_text_from_cstr(sl_sqlite_normalize_table_name(self, table)));
    return index < catalog->count ? &catalog->entries[index]
                                  : SL_ARENA_APPEND(&self->arena, catalog->entries, catalog->count);
}

static bool read_catalog(sl_warehouse *self, sl_error *err) {
    sl_result_set tables, objects, references;
    if (!sl_run_query(self, "SELECT name, type, wr FROM pragma_table_list WHERE schema = 'main'", &tables, err) ||
        !sl_run_query(self, "SELECT tbl_name, type, sql FROM sqlite_schema WHERE sql IS NOT NULL ORDER BY rowid",
                      &objects, err) ||
        !sl_run_query(
            self,
            "SELECT DISTINCT lower(k.\"table\"), t.name FROM sqlite_schema t, pragma_foreign_key_list(t.name) "
            "k WHERE t.type = 'table' AND t.name <> k.\"table\" COLLATE NOCASE",
            &references, err))
        return false;
    for (size_t i = 0; i < tables.row_count; i++) {
        sl_catalog_entry *entry = get_entry(self, tables.rows[i][0]);
        entry->kind = tables.rows[i][1];
        entry->has_rowid = !sl_is_true_cell(tables.rows[i][2]);
    }
    for (size_t i = 0; i < objects.row_count; i++) {
        const char **row = objects.rows[i];
        sl_catalog_entry *entry = get_entry(self, row[0]);
        entry->has_triggers |= strcmp(row[1], "trigger") == 0;
        if (strcmp(row[1], "table") == 0) entry->sql = row[2];
        else sl_names_add(&entry->dependents, row[2], &self->arena);
    }
    for (size_t i = 0; i < references.row_count; i++)
        sl_names_add(&get_entry(self, references.rows[i][0])->children, references.rows[i][1], &self->arena);
    return true;
}

void sl_sqlite_clear_catalog(sl_warehouse *self) {
    sl_sqlite_catalog *catalog = &sl_as_sqlite(self)->catalog;
    sl_map_free(&catalog->indexes);
    *catalog = (sl_sqlite_catalog){};
}

bool sl_sqlite_find_catalog_entry(sl_warehouse *self, const char *table, sl_catalog_entry *out, sl_error *err) {
    sl_sqlite_catalog *catalog = &sl_as_sqlite(self)->catalog;
    const char *version = nullptr;
    if (!sl_query_text(self, "PRAGMA schema_version", &version, err)) return false;
    if (!catalog->version || strcmp(catalog->version, version) != 0) {
        sl_sqlite_clear_catalog(self);
        if (!read_catalog(self, err)) return false;
        catalog->version = version;
    }
    *out = *get_entry(self, table);
    return true;
}
