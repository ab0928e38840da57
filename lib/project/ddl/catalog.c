#include "project/ddl/catalog.h"

bool sl_ddl_fail_unsupported(const sl_catalog *c, const char *feature, const char *hint) {
    return sl_ddl_fail(c, c->sql.line, "%s is not supported", feature) || sl_fail_hint(c->err, "%s", hint);
}

sl_ddl_name sl_ddl_get_relation_name(const PgQuery__RangeVar *relation) {
    return (sl_ddl_name){.schema = *relation->schemaname ? relation->schemaname : nullptr, .name = relation->relname};
}

sl_ddl_name sl_ddl_make_name(sl_node *const *parts, size_t count) {
    const char *name = sl_sql_get_last_name(parts, count);
    return (sl_ddl_name){.schema = count > 1 ? sl_sql_get_string(parts[count - 2]) : nullptr, .name = name ? name : ""};
}

sl_ddl_name sl_ddl_qualify_name(sl_catalog *c, sl_ddl_name name) {
    if (!name.schema && c->path.count) name.schema = c->path.items[0];
    sl_ddl_ensure_schema(c, name.schema);
    return name;
}

const char *sl_ddl_quote_name(const sl_catalog *c, sl_ddl_name name) {
    const char *unqualified = sl_sql_quote_identifier(name.name, c->arena);
    return name.schema ? sl_arena_printf(c->arena, "%s.%s", sl_sql_quote_identifier(name.schema, c->arena), unqualified)
                       : unqualified;
}

const char *sl_ddl_quote_list(const sl_catalog *c, sl_names names) {
    sl_names quoted = {};
    for (size_t i = 0; i < names.count; i++)
        sl_names_add(&quoted, sl_sql_quote_identifier(names.items[i], c->arena), c->arena);
    return sl_names_join(quoted, ", ", c->arena);
}

sl_names sl_ddl_get_strings(const sl_catalog *c, sl_node *const *nodes, size_t count) {
    sl_names names = {};
    for (size_t i = 0; i < count; i++)
        if (sl_sql_get_string(nodes[i])) sl_names_add(&names, sl_sql_get_string(nodes[i]), c->arena);
    return names;
}

const char *sl_ddl_apply_search_path(const sl_catalog *c, sl_names path, const char *sql) {
    if (path.count == 0) return sql;
    return sl_arena_printf(c->arena, "SET LOCAL search_path TO %s; %s; SET LOCAL search_path TO DEFAULT",
                           sl_ddl_quote_list(c, path), sql);
}

/* Returns the 1-based rank in `path` at which `name` resolves to `defined`; 0 if it does not. */
static size_t get_search_rank(sl_names path, sl_ddl_name name, sl_ddl_name defined) {
    if (strcmp(name.name, defined.name) != 0) return 0;
    const char *schema = defined.schema ? defined.schema : "public";
    if (name.schema || path.count == 0) return strcmp(name.schema ? name.schema : "public", schema) == 0;
    for (size_t i = 0; i < path.count; i++)
        if (strcmp(path.items[i], schema) == 0) return i + 1;
    return 0;
}

sl_ddl_table *sl_ddl_find_table(const sl_catalog *c, sl_names path, sl_ddl_name name) {
    sl_ddl_table *best = nullptr;
    size_t best_rank = SIZE_MAX;
    const sl_indexes matches = sl_multimap_find(&c->tables_by_name, sl_text_from_cstr(name.name));
    for (size_t i = 0; i < matches.count; i++) {
        sl_ddl_table *table = c->tables[matches.items[i]];
        const size_t rank = get_search_rank(path, name, table->name);
        if (rank && rank < best_rank) best_rank = rank, best = table;
    }
    return best;
}

sl_ddl_object *sl_ddl_find_object(const sl_catalog *c, sl_names path, sl_object_kind kind, sl_ddl_name name) {
    sl_ddl_object *best = nullptr;
    size_t best_rank = SIZE_MAX;
    for (size_t i = 0; i < c->object_count; i++) {
        const size_t rank = c->objects[i]->object.kind == kind ? get_search_rank(path, name, c->objects[i]->name) : 0;
        if (rank && rank < best_rank) best_rank = rank, best = c->objects[i];
    }
    return best;
}

sl_ddl_table *sl_ddl_require_table(const sl_catalog *c, sl_names path, sl_ddl_name name, int64_t line) {
    sl_ddl_table *table = sl_ddl_find_table(c, path, name);
    if (table) return table;
    sl_names names = {};
    for (size_t i = 0; i < c->table_count; i++)
        sl_names_add(&names, sl_ddl_quote_name(c, c->tables[i]->name), c->arena);
    sl_ddl_fail(c, line, "table %s is not defined", sl_ddl_quote_name(c, name));
    if (names.count)
        sl_error_set_hint(c->err, "Did you mean %s? Else add its CREATE TABLE above.",
                          sl_name_find_nearest(names, name.name));
    return nullptr;
}

sl_ddl_column *sl_ddl_find_column(const sl_ddl_table *table, const char *name) {
    for (size_t i = 0; i < table->column_count; i++)
        if (strcmp(table->columns[i].name, name) == 0) return &table->columns[i];
    return nullptr;
}

sl_ddl_column *sl_ddl_require_column(const sl_catalog *c, const sl_ddl_table *table, const char *name, int64_t line) {
    sl_ddl_column *column = sl_ddl_find_column(table, name);
    if (column) return column;
    sl_names names = {};
    for (size_t i = 0; i < table->column_count; i++) sl_names_add(&names, table->columns[i].name, c->arena);
    sl_ddl_fail(c, line, "column \"%s\" does not exist in table \"%s\"", name, table->name.name);
    sl_hint_nearest(c->err, names, name);
    return nullptr;
}

sl_ddl_constraint *sl_ddl_find_constraint(sl_ddl_constraints constraints, const char *name) {
    for (size_t i = 0; i < constraints.count; i++)
        if (strcmp(constraints.items[i].name, name) == 0) return &constraints.items[i];
    return nullptr;
}

void sl_ddl_remove_constraint(sl_ddl_constraints *constraints, sl_ddl_constraint *constraint) {
    constraints->count--;
    memmove(constraint, constraint + 1,
            (size_t)(constraints->items + constraints->count - constraint) * sizeof *constraint);
}
