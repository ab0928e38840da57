/* constraints.c: keys, checks and indexes. */
#include <stdio.h>

#include "base/memory.h"
#include "project/ddl/catalog.h"

enum { MAX_NAME_BYTES = 63, MAX_CONSTRAINTS = 5000 };

typedef struct {
    sl_names *names;
    sl_arena *arena;
} column_collector;

static bool collect_column(const sl_node *node, void *context) {
    const column_collector *collector = context;
    const char *name = nullptr;
    if (node->node_case == PG_QUERY__NODE__NODE_COLUMN_REF)
        name = sl_sql_get_last_name(node->column_ref->fields, node->column_ref->n_fields);
    if (node->node_case == PG_QUERY__NODE__NODE_INDEX_ELEM && *node->index_elem->name) name = node->index_elem->name;
    if (name && !sl_names_contain(*collector->names, name)) sl_names_add(collector->names, name, collector->arena);
    return false;
}

static void collect_columns(const sl_catalog *c, const sl_node *tree, sl_names *names) {
    sl_sql_any_node(tree, collect_column, &(column_collector){.names = names, .arena = c->arena});
}

static bool is_name_in_use(const sl_catalog *c, sl_ddl_name owner, sl_ddl_constraints existing, const char *name) {
    const sl_indexes matches = sl_multimap_find(&c->owners_by_constraint_name, sl_text_from_cstr(name));
    for (size_t i = 0; i < matches.count; i++) {
        const sl_ddl_name other_name = {.schema = owner.schema, .name = c->owners.items[matches.items[i]]};
        const sl_ddl_table *other = sl_ddl_find_table(c, (sl_names){}, other_name);
        /* Only a table whose name is a prefix of `name` can have the same generated name. */
        if (other && strncmp(other_name.name, name, strnlen(other_name.name, MAX_NAME_BYTES / 3)) == 0 &&
            sl_ddl_find_constraint(other->constraints, name))
            return true;
    }
    return sl_ddl_find_constraint(existing, name);
}

/* Returns TABLE_COLUMNS_label, truncating the longer part to fit and appending a number until it is unique. */
static const char *generate_name(const sl_catalog *c, sl_ddl_name owner, sl_ddl_constraints existing,
                                 const sl_ddl_constraint *constraint) {
    static const char *const labels[] = {[SL_DDL_PRIMARY] = "pkey",   [SL_DDL_UNIQUE] = "key",
                                         [SL_DDL_FOREIGN] = "fkey",   [SL_DDL_CHECK] = "check",
                                         [SL_DDL_UNCHECKED] = "excl", [SL_DDL_INDEX] = "idx"};
    const bool omit_columns =
        constraint->kind == SL_DDL_PRIMARY || (constraint->kind == SL_DDL_CHECK && constraint->columns.count != 1);
    const char *columns = omit_columns ? "" : sl_names_join(constraint->columns, "_", c->arena);
    if (!omit_columns && constraint->included.count)
        columns = sl_arena_printf(c->arena, "%s_%s", columns, sl_names_join(constraint->included, "_", c->arena));
    for (unsigned attempt = 0;; attempt++) {
        char label[24];
        snprintf(label, sizeof label, "%s%.0u", labels[constraint->is_index ? SL_DDL_INDEX : constraint->kind],
                 attempt);
        size_t lengths[] = {strlen(owner.name), strlen(columns)};
        while (lengths[0] + lengths[1] + strlen(label) + 1 + (*columns != '\0') > MAX_NAME_BYTES)
            lengths[lengths[0] <= lengths[1]]--;
        const char *name = sl_arena_printf(
            c->arena, "%.*s%s%.*s_%s", SL_TEXT_ARGS(sl_text_truncate(sl_text_from_cstr(owner.name), lengths[0])),
            *columns ? "_" : "", SL_TEXT_ARGS(sl_text_truncate(sl_text_from_cstr(columns), lengths[1])), label);
        if (!is_name_in_use(c, owner, existing, name)) return name;
    }
}

bool sl_ddl_store_constraint(sl_catalog *c, sl_ddl_name owner, sl_ddl_constraints *constraints,
                             sl_ddl_constraint constraint) {
    if (constraints->count == MAX_CONSTRAINTS)
        return sl_ddl_fail(c, constraint.line, "\"%s\" has more constraints than the limit of %d", owner.name,
                           MAX_CONSTRAINTS);
    for (size_t i = 0; constraint.kind == SL_DDL_PRIMARY && i < constraints->count; i++) {
        if (constraints->items[i].kind != SL_DDL_PRIMARY) continue;
        sl_ddl_fail(c, constraint.line, "table \"%s\" already has a primary key, on line %lld", owner.name,
                    (long long)constraints->items[i].line);
        return sl_fail_hint(c->err, "A key of several columns is written PRIMARY KEY (a, b).");
    }
    if (!constraint.name || !*constraint.name) constraint.name = generate_name(c, owner, *constraints, &constraint);
    if (sl_ddl_find_constraint(*constraints, constraint.name))
        return sl_ddl_fail(c, constraint.line, "\"%s\" has two constraints or indexes named \"%s\"", owner.name,
                           constraint.name);
    *SL_ARENA_APPEND(c->arena, constraints->items, constraints->count) = constraint;
    sl_multimap_add(&c->owners_by_constraint_name, sl_text_from_cstr(constraint.name), c->owners.count);
    sl_names_add(&c->owners, owner.name, c->arena);
    return true;
}

/* ADD CONSTRAINT ... USING INDEX: the index becomes the constraint. */
static bool convert_index(sl_catalog *c, sl_ddl_constraints *constraints, const char *name,
                          sl_ddl_constraint *constraint) {
    sl_ddl_constraint *index = sl_ddl_find_constraint(*constraints, name);
    if (!index || index->kind != SL_DDL_UNIQUE)
        return sl_ddl_fail(c, constraint->line, "there is no plain unique index \"%s\" above", name);
    constraint->columns = index->columns;
    constraint->included = index->included;
    constraint->nulls_not_distinct = index->nulls_not_distinct;
    if (!*constraint->name) constraint->name = name;
    sl_ddl_remove_constraint(constraints, index);
    return true;
}

bool sl_ddl_add_constraint(sl_catalog *c, sl_ddl_name owner, sl_ddl_constraints *constraints,
                           const PgQuery__Constraint *tree, const char *column) {
    const size_t start = sl_ddl_get_token_index(c, tree->location);
    sl_ddl_constraint constraint = {.name = tree->conname,
                                    .nulls_not_distinct = tree->nulls_not_distinct,
                                    .deferrable = tree->deferrable,
                                    .deferred = tree->initdeferred,
                                    .is_temporal =
                                        sl_ddl_find_clause(c, SL_DDL_TEMPORAL, start, sl_ddl_find_item_end(c, start)),
                                    .tree = tree,
                                    .path = c->path,
                                    .line = sl_ddl_get_line(c, tree->location)};
    switch (tree->contype) {
    case PG_QUERY__CONSTR_TYPE__CONSTR_CHECK: {
        const size_t open = sl_ddl_find_token(c, start, '(');
        constraint.kind = SL_DDL_CHECK;
        constraint.sql = sl_ddl_get_text(c, open + 1, sl_ddl_find_bracket_end(c, open));
        if (!column || *column) collect_columns(c, tree->raw_expr, &constraint.columns);
        return sl_ddl_store_constraint(c, owner, constraints, constraint);
    }
    case PG_QUERY__CONSTR_TYPE__CONSTR_EXCLUSION:
        constraint.kind = SL_DDL_UNCHECKED;
        constraint.sql = sl_ddl_get_text(c, start + (*tree->conname ? 2 : 0), sl_ddl_find_item_end(c, start));
        for (size_t i = 0; i < tree->n_exclusions; i++) collect_columns(c, tree->exclusions[i], &constraint.columns);
        constraint.included = sl_ddl_get_strings(c, tree->including, tree->n_including);
        break;
    case PG_QUERY__CONSTR_TYPE__CONSTR_FOREIGN:
        constraint.kind = SL_DDL_FOREIGN;
        constraint.columns = sl_ddl_get_strings(c, tree->fk_attrs, tree->n_fk_attrs);
        break;
    default:
        constraint.kind = tree->contype == PG_QUERY__CONSTR_TYPE__CONSTR_PRIMARY ? SL_DDL_PRIMARY : SL_DDL_UNIQUE;
        constraint.columns = sl_ddl_get_strings(c, tree->keys, tree->n_keys);
        constraint.included = sl_ddl_get_strings(c, tree->including, tree->n_including);
        if (*tree->indexname && !convert_index(c, constraints, tree->indexname, &constraint)) return false;
    }
    if (column && !*column) return sl_ddl_fail(c, constraint.line, "a domain can have no key");
    if (column) sl_names_add(&constraint.columns, column, c->arena);
    return sl_ddl_store_constraint(c, owner, constraints, constraint);
}

bool sl_ddl_read_enforcement(const sl_catalog *c, sl_ddl_constraint *constraint, size_t start, size_t end) {
    const sl_ddl_clause *clause = sl_ddl_find_clause(c, SL_DDL_NOT_ENFORCED, start, end);
    if (!clause && !(clause = sl_ddl_find_clause(c, SL_DDL_ENFORCED, start, end))) return true;
    if (!constraint || (constraint->kind != SL_DDL_CHECK && constraint->kind != SL_DDL_FOREIGN))
        return sl_ddl_fail(c, sl_ddl_get_line(c, c->tokens.items[clause->start]->start),
                           "only a CHECK or a foreign key can be ENFORCED or NOT ENFORCED");
    constraint->not_enforced = clause->kind == SL_DDL_NOT_ENFORCED;
    return true;
}

const sl_ddl_clause *sl_ddl_find_not_null(const sl_catalog *c, const PgQuery__Constraint *tree) {
    const size_t start = sl_ddl_get_token_index(c, tree->location);
    return sl_ddl_find_clause(c, SL_DDL_NAMED_NOT_NULL, start, sl_ddl_find_item_end(c, start));
}

/* Returns the name that the token at `index` denotes, unquoted or case-folded; NULL with the error set. */
static const char *parse_identifier(const sl_catalog *c, size_t index) {
    const sl_config_entry sql = {.text = sl_arena_printf(c->arena, "t.%s", sl_ddl_get_text(c, index, index + 1)),
                                 .file = SL_DDL_FILE,
                                 .line = sl_ddl_get_line(c, c->tokens.items[index]->start)};
    const sl_node *node = sl_sql_parse_expression(&sql, c->arena, c->err);
    return node ? sl_sql_get_last_name(node->column_ref->fields, node->column_ref->n_fields) : nullptr;
}

bool sl_ddl_add_table_constraint(sl_catalog *c, sl_ddl_table *table, const PgQuery__Constraint *tree) {
    const size_t start = sl_ddl_get_token_index(c, tree->location), end = sl_ddl_find_item_end(c, start);
    const sl_ddl_clause *not_null = sl_ddl_find_not_null(c, tree);
    sl_ddl_constraints *constraints = &table->constraints;
    if (!not_null)
        return sl_ddl_add_constraint(c, table->name, constraints, tree, nullptr) &&
               sl_ddl_read_enforcement(c, &constraints->items[constraints->count - 1], start, end);
    if (table->partition_of) return true; /* rows are inserted through the parent, using its columns */
    const char *name = parse_identifier(c, not_null->start + 2);
    sl_ddl_column *column = name ? sl_ddl_require_column(c, table, name, sl_ddl_get_line(c, tree->location)) : nullptr;
    if (!column) return false;
    column->not_null = true; /* NOT VALID exempts only the rows that are already there */
    if (*tree->conname) column->not_null_name = tree->conname;
    return sl_ddl_read_enforcement(c, nullptr, start, end);
}

/* Returns the statement without CONCURRENTLY, which is not allowed in a transaction, and without ONLY, so that it
 * applies to every partition. */
static const char *rewrite_index_statement(const sl_catalog *c) {
    sl_tokens filtered = {.items = sl_arena_alloc_array(c->arena, c->tokens.count, sizeof *filtered.items)};
    for (size_t i = 0; i < c->tokens.count; i++)
        if (!sl_ddl_is_token(c, i, PG_QUERY__TOKEN__CONCURRENTLY) && !sl_ddl_is_token(c, i, PG_QUERY__TOKEN__ONLY))
            filtered.items[filtered.count++] = c->tokens.items[i];
    return sl_sql_get_source_text(c->sql.text, filtered, 0, filtered.count, c->arena);
}

bool sl_ddl_create_index(sl_catalog *c, const PgQuery__IndexStmt *create) {
    const sl_ddl_name name = sl_ddl_get_relation_name(create->relation);
    sl_ddl_table *table = sl_ddl_find_table(c, c->path, name);
    if (!table) return sl_ddl_attach_statement(c, name);
    if (create->if_not_exists && sl_ddl_find_constraint(table->constraints, create->idxname)) return true;
    sl_ddl_constraint constraint = {.name = create->idxname,
                                    .sql = rewrite_index_statement(c),
                                    .is_index = true,
                                    .nulls_not_distinct = create->nulls_not_distinct,
                                    .path = c->path,
                                    .line = c->sql.line};
    bool is_plain = !create->where_clause;
    for (size_t i = 0; i < create->n_index_params; i++) {
        const sl_node *expression = create->index_params[i]->index_elem->expr;
        is_plain &= !expression || expression->node_case == PG_QUERY__NODE__NODE_COLUMN_REF;
        collect_columns(c, create->index_params[i], &constraint.columns);
    }
    collect_columns(c, create->where_clause, &constraint.columns);
    for (size_t i = 0; i < create->n_index_including_params; i++)
        collect_columns(c, create->index_including_params[i], &constraint.included);
    constraint.kind = !create->unique                        ? SL_DDL_INDEX
                      : is_plain && constraint.columns.count ? SL_DDL_UNIQUE
                                                             : SL_DDL_UNCHECKED;
    return sl_ddl_store_constraint(c, table->name, &table->constraints, constraint);
}

void sl_ddl_drop_index(sl_catalog *c, sl_ddl_name name, bool includes_keys) {
    for (size_t i = 0; i < c->table_count; i++) {
        sl_ddl_table *table = c->tables[i];
        sl_ddl_constraint *index = sl_ddl_find_constraint(table->constraints, name.name);
        const sl_ddl_name owner = {.schema = name.schema, .name = table->name.name};
        if (!index || index->kind == SL_DDL_CHECK || index->kind == SL_DDL_FOREIGN) continue;
        if ((index->is_index || includes_keys) && sl_ddl_find_table(c, c->path, owner) == table)
            sl_ddl_remove_constraint(&table->constraints, index);
    }
}
