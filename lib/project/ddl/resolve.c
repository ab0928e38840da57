/* resolve.c: converts the catalog to the project's tables. Resolves names and applies PostgreSQL's validation, so that
 * errors are reported before any row is read, for either warehouse. */
#include "base/memory.h"
#include "project/ddl/catalog.h"

/* The label is used in file names, so slashes, control characters and a leading dot become _. */
static const char *make_label(const sl_catalog *c, const sl_ddl_table *table) {
    bool is_ambiguous = false;
    const sl_indexes matches = sl_multimap_find(&c->tables_by_name, sl_text_from_cstr(table->name.name));
    for (size_t i = 0; i < matches.count && !is_ambiguous; i++)
        is_ambiguous = c->tables[matches.items[i]] != table && !c->tables[matches.items[i]]->partition_of;
    const char *schema = table->name.schema ? table->name.schema : "public";
    char *label =
        sl_arena_printf(c->arena, "%s%s%s", is_ambiguous ? schema : "", is_ambiguous ? "." : "", table->name.name);
    for (char *p = label; *p; p++)
        if (*p == '/' || *p == '\\' || (unsigned char)*p < ' ' || (p == label && *p == '.')) *p = '_';
    return label;
}

static bool resolve_columns(const sl_catalog *c, const sl_ddl_table *table, sl_names names, int64_t line,
                            sl_column_indexes *out) {
    *out = (sl_column_indexes){};
    for (size_t i = 0; i < names.count; i++) {
        const sl_ddl_column *column = sl_ddl_require_column(c, table, names.items[i], line);
        if (!column) return false;
        if (sl_names_contain((sl_names){.items = names.items, .count = i}, column->name))
            return sl_ddl_fail(c, line, "column \"%s\" is in this key twice", column->name);
        *SL_ARENA_APPEND(c->arena, out->items, out->count) = (size_t)(column - table->columns);
    }
    return true;
}

static bool has_same_columns(sl_column_indexes a, sl_column_indexes b) {
    size_t match_count = 0;
    for (size_t i = 0; i < a.count; i++)
        for (size_t j = 0; j < b.count; j++) match_count += a.items[i] == b.items[j];
    return match_count == a.count && match_count == b.count;
}

static const sl_unique *find_unique(const sl_table *table, sl_column_indexes columns) {
    for (size_t i = 0; i < table->unique_count; i++)
        if (has_same_columns(table->uniques[i].columns, columns)) return &table->uniques[i];
    return nullptr;
}

static bool add_unique(sl_catalog *c, const sl_ddl_table *definition, const sl_ddl_constraint *key) {
    sl_table *table = definition->resolved;
    sl_unique unique = {.name = key->name,
                        .primary = key->kind == SL_DDL_PRIMARY,
                        .nulls_not_distinct = key->nulls_not_distinct,
                        .sql = sl_ddl_render_constraint(c, definition, key),
                        .line = key->line};
    if (!resolve_columns(c, definition, key->columns, key->line, &unique.columns)) return false;
    for (size_t i = 0; i < unique.columns.count; i++) {
        sl_column *column = &table->columns[unique.columns.items[i]];
        column->not_null |= unique.primary;
        if (column->type.id == SL_JSON)
            return sl_ddl_fail(c, key->line, "column \"%s\" is json, which cannot be in a key", column->name) ||
                   sl_fail_hint(c->err, "Declare it as jsonb.");
    }
    const sl_unique *existing = find_unique(table, unique.columns);
    if (!existing || (unique.nulls_not_distinct && !existing->primary && !existing->nulls_not_distinct))
        *SL_ARENA_APPEND(c->arena, table->uniques, table->unique_count) = unique;
    else if (key->is_index || *key->tree->conname) /* redundant, but explicitly named */
        sl_names_add(&table->post_key_sql, unique.sql, c->arena);
    return true;
}

static bool is_temporal_key(const sl_ddl_constraint *constraint) {
    return constraint->is_temporal && constraint->kind != SL_DDL_FOREIGN;
}

static void delegate_to_warehouse(sl_catalog *c, sl_table *table, const sl_ddl_table *owner,
                                  const sl_ddl_constraint *constraint) {
    /* A temporal key is created with its table, since a foreign key of an earlier table may refer to it. */
    sl_names_add(is_temporal_key(constraint) ? &table->create_sql : &table->post_key_sql,
                 sl_ddl_render_constraint(c, owner, constraint), c->arena);
    if (constraint->kind == SL_DDL_INDEX || constraint->not_enforced) return;
    const char *message = sl_arena_printf(
        c->arena,
        "\"%s\" is enforced by PostgreSQL alone: a row that breaks it stops the whole load, and SQLite accepts it",
        constraint->name);
    sl_error_set_hint(sl_project_add_warning(c->project, SL_DDL_FILE, constraint->line, message),
                      "A key on plain columns of the table itself is checked row by row.");
}

static bool add_local_constraint(sl_catalog *c, const sl_ddl_table *definition, const sl_ddl_constraint *constraint) {
    sl_table *table = definition->resolved;
    sl_column_indexes unused;
    if (constraint->is_temporal || constraint->kind == SL_DDL_PRIMARY || constraint->kind == SL_DDL_FOREIGN)
        return true;
    if (constraint->kind == SL_DDL_UNIQUE) return add_unique(c, definition, constraint);
    if (!resolve_columns(c, definition, constraint->columns, constraint->line, &unused)) return false;
    if (constraint->kind == SL_DDL_CHECK && !constraint->not_enforced)
        *SL_ARENA_APPEND(c->arena, table->checks.items, table->checks.count) =
            sl_ddl_rewrite_expression(c, constraint->name, constraint->sql, constraint->line, nullptr);
    else delegate_to_warehouse(c, table, definition, constraint);
    return true;
}

static bool add_temporal_key(sl_catalog *c, const sl_ddl_table *definition, const sl_ddl_constraint *key) {
    sl_column_indexes columns;
    if (!resolve_columns(c, definition, key->columns, key->line, &columns)) return false;
    for (size_t i = 0; i < columns.count; i++)
        definition->resolved->columns[columns.items[i]].not_null |= key->kind == SL_DDL_PRIMARY;
    delegate_to_warehouse(c, definition->resolved, definition, key);
    return true;
}

static void append_names(const sl_catalog *c, sl_names *names, sl_names extra) {
    for (size_t i = 0; i < extra.count; i++) sl_names_add(names, extra.items[i], c->arena);
}

static bool add_partitions(sl_catalog *c, sl_table *root, const sl_ddl_table *parent) {
    for (size_t i = 0; parent->has_partitions && i < c->table_count; i++) {
        const sl_ddl_table *partition = c->tables[i];
        if (partition->partition_of != parent) continue;
        if (!parent->partitioned)
            return sl_ddl_fail(c, partition->line, "table \"%s\" has no PARTITION BY", parent->name.name);
        sl_names_add(&root->create_sql, sl_ddl_render_partition(c, partition), c->arena);
        for (size_t j = 0; j < partition->constraints.count; j++) {
            const sl_ddl_constraint *constraint = &partition->constraints.items[j];
            const bool inherited =
                (constraint->kind == SL_DDL_PRIMARY && root->unique_count && root->uniques[0].primary) ||
                sl_ddl_find_constraint(parent->constraints, constraint->name);
            if (!inherited) delegate_to_warehouse(c, root, partition, constraint);
        }
        append_names(c, &root->post_key_sql, partition->post_key_sql);
        if (!add_partitions(c, root, partition)) return false;
    }
    return true;
}

static bool resolve_table(sl_catalog *c, const sl_ddl_table *definition) {
    sl_table *table = definition->resolved;
    if (definition->column_count == 0)
        return sl_ddl_fail(c, definition->line, "table \"%s\" has no columns", table->name);
    const sl_table *other = sl_project_find_label(c->project, table->label);
    if (other)
        return sl_ddl_fail(c, definition->line, "tables %s and %s would share the file %s.csv", other->sql_name,
                           table->sql_name, table->label);
    sl_name_index_add(&c->project->labels, table->label);
    table->columns = sl_arena_alloc(c->arena, definition->column_count, sizeof *table->columns);
    table->column_count = definition->column_count;
    for (size_t i = 0; i < definition->column_count; i++)
        if (!sl_ddl_resolve_column(c, &definition->columns[i], table, &table->columns[i])) return false;
    const sl_ddl_constraints constraints = definition->constraints;
    for (size_t i = 0; i < constraints.count; i++)
        if (constraints.items[i].kind == SL_DDL_PRIMARY && !constraints.items[i].is_temporal &&
            !add_unique(c, definition, &constraints.items[i]))
            return false;
    for (size_t i = 0; i < constraints.count; i++)
        if (!add_local_constraint(c, definition, &constraints.items[i])) return false;
    sl_names_add(&table->create_sql, sl_ddl_render_table(c, definition), c->arena);
    for (size_t i = 0; i < constraints.count; i++)
        if (is_temporal_key(&constraints.items[i]) && !add_temporal_key(c, definition, &constraints.items[i]))
            return false;
    append_names(c, &table->create_sql, definition->post_create_sql);
    append_names(c, &table->post_key_sql, definition->post_key_sql);
    return add_partitions(c, table, definition);
}

/* Whether PostgreSQL allows a foreign key from a column of type `child` to one of type `parent`. */
static bool can_reference(sl_type child, sl_type parent) {
    static const struct {
        sl_type_id first, last;
    } ranges[] = {{SL_SMALLINT, SL_BIGINT}, {SL_STRING, SL_CHAR}, {SL_TIMESTAMP, SL_TIMESTAMPTZ}};
    for (size_t i = 0; i < SL_COUNT(ranges); i++)
        if (SL_MIN(child.id, parent.id) >= ranges[i].first && SL_MAX(child.id, parent.id) <= ranges[i].last)
            return true;
    const bool widens = child.id >= SL_SMALLINT && parent.id <= SL_DOUBLE && child.id <= parent.id;
    const bool is_date_and_timestamp =
        SL_MIN(child.id, parent.id) == SL_DATE &&
        (SL_MAX(child.id, parent.id) == SL_TIMESTAMP || SL_MAX(child.id, parent.id) == SL_TIMESTAMPTZ);
    if (child.id == SL_ENUM && parent.id == SL_ENUM) return child.enumeration == parent.enumeration;
    return child.id == parent.id || widens || is_date_and_timestamp;
}

static bool check_reference(const sl_catalog *c, const sl_table *table, const sl_foreign_key *key) {
    const sl_table *parent = key->parent;
    if (key->columns.count != key->parent_columns.count)
        return sl_ddl_fail(c, key->line, "this foreign key has %zu columns, and the key of \"%s\" has %zu",
                           key->columns.count, parent->label, key->parent_columns.count);
    if (!find_unique(parent, key->parent_columns))
        return sl_ddl_fail(c, key->line, "these columns are not a key of table \"%s\"", parent->label) ||
               sl_fail_hint(c->err, "Declare them PRIMARY KEY or UNIQUE there.");
    for (size_t i = 0; i < key->columns.count; i++) {
        const sl_column *child = &table->columns[key->columns.items[i]];
        const sl_column *target = &parent->columns[key->parent_columns.items[i]];
        if (can_reference(child->type, target->type)) continue;
        return sl_ddl_fail(c, key->line, "column \"%s\" is %s, and cannot refer to \"%s\" of \"%s\", which is %s",
                           child->name, child->type_sql, target->name, parent->label, target->type_sql) ||
               sl_fail_hint(c->err, "Give the two the same type.");
    }
    return true;
}

static bool add_foreign_key(sl_catalog *c, const sl_ddl_table *definition, const sl_ddl_constraint *constraint) {
    const PgQuery__Constraint *tree = constraint->tree;
    const sl_ddl_table *parent =
        sl_ddl_require_table(c, constraint->path, sl_ddl_get_relation_name(tree->pktable), constraint->line);
    if (!parent) return false;
    if (parent->partition_of || constraint->is_temporal || constraint->not_enforced) {
        delegate_to_warehouse(c, definition->resolved, definition, constraint);
        return true;
    }
    sl_foreign_key key = {.name = constraint->name,
                          .parent = parent->resolved,
                          .match_full = *tree->fk_matchtype == 'f',
                          .actions = sl_ddl_render_actions(c, tree),
                          .sql = sl_ddl_render_constraint(c, definition, constraint),
                          .line = constraint->line};
    if (!resolve_columns(c, definition, constraint->columns, key.line, &key.columns) ||
        !resolve_columns(c, parent, sl_ddl_get_strings(c, tree->pk_attrs, tree->n_pk_attrs), key.line,
                         &key.parent_columns))
        return false;
    if (tree->n_pk_attrs == 0) {
        if (key.parent->unique_count == 0 || !key.parent->uniques[0].primary)
            return sl_ddl_fail(c, key.line, "table \"%s\" has no primary key to refer to", key.parent->label);
        key.parent_columns = key.parent->uniques[0].columns;
    }
    *SL_ARENA_APPEND(c->arena, definition->resolved->foreign_keys, definition->resolved->foreign_key_count) = key;
    sl_tables *children = &parent->resolved->children;
    if (!children->count || children->items[children->count - 1] != definition->resolved)
        *SL_ARENA_APPEND(c->arena, children->items, children->count) = definition->resolved;
    return check_reference(c, definition->resolved, &key);
}

bool sl_ddl_resolve_catalog(sl_catalog *c) {
    sl_project *project = c->project;
    project->tables = sl_arena_alloc(c->arena, c->table_count, sizeof *project->tables);
    for (size_t i = 0; i < c->table_count; i++) {
        sl_ddl_table *definition = c->tables[i];
        if (definition->partition_of) continue;
        definition->resolved = &project->tables[project->table_count];
        *definition->resolved = (sl_table){.index = project->table_count++,
                                           .schema = definition->name.schema,
                                           .name = definition->name.name,
                                           .label = make_label(c, definition),
                                           .sql_name = sl_ddl_quote_name(c, definition->name),
                                           .line = definition->line,
                                           .partitioned = definition->partitioned};
        if (!resolve_table(c, definition)) return false;
    }
    if (project->table_count == 0)
        return sl_ddl_fail(c, 0, "no table is defined") ||
               sl_fail_hint(c->err, "Write a CREATE TABLE, or remove the file and run stage --init.");
    for (size_t i = 0; i < c->table_count; i++) {
        const sl_ddl_table *definition = c->tables[i];
        for (size_t j = 0; definition->resolved && j < definition->constraints.count; j++)
            if (definition->constraints.items[j].kind == SL_DDL_FOREIGN &&
                !add_foreign_key(c, definition, &definition->constraints.items[j]))
                return false;
    }
    for (size_t i = 0; i < c->object_count; i++) {
        sl_object *object = SL_ARENA_APPEND(c->arena, project->objects, project->object_count);
        *object = c->objects[i]->object;
        object->sql = sl_ddl_render_object(c, c->objects[i]);
    }
    return true;
}
