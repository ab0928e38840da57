/* create_table.c: CREATE TABLE and its columns. */
#include "base/memory.h"
#include "project/ddl/catalog.h"

enum { MAX_TABLES = 10000, MAX_COLUMNS = 1600 };

/* The option bits of LIKE ... INCLUDING, with PostgreSQL's values. */
enum {
    WITH_CONSTRAINTS = 1 << 2,
    WITH_DEFAULTS = 1 << 3,
    WITH_GENERATED = 1 << 4,
    WITH_IDENTITY = 1 << 5,
    WITH_INDEXES = 1 << 6
};

/* Returns the end of a column's type or clause: the next clause, COLLATE, or the end of the column definition. */
static size_t find_clause_end(const sl_catalog *c, size_t start, sl_node *const *next_clauses, size_t count) {
    const size_t end = sl_ddl_find_token(c, start, PG_QUERY__TOKEN__COLLATE);
    const size_t next = count ? sl_ddl_get_token_index(c, next_clauses[0]->constraint->location) : end;
    return SL_MIN(end, next);
}

sl_ddl_type sl_ddl_read_type(const sl_catalog *c, const PgQuery__TypeName *tree, sl_node *const *constraints,
                             size_t count) {
    const size_t start = sl_ddl_get_token_index(c, tree->location);
    const size_t end = find_clause_end(c, start, constraints, count);
    const sl_ddl_clause *storage = sl_ddl_find_clause(c, SL_DDL_NO_EFFECT, start, end);
    const size_t ends[] = {storage ? storage->start : end,
                           sl_ddl_find_token(c, start + 1, PG_QUERY__TOKEN__COMPRESSION),
                           sl_ddl_find_token(c, start, PG_QUERY__TOKEN__USING)};
    const char *sql = sl_ddl_get_text(c, start, SL_MIN(ends[0], SL_MIN(ends[1], ends[2])));
    return (sl_ddl_type){.tree = tree, .sql = sql, .path = c->path, .line = sl_ddl_get_line(c, tree->location)};
}

static const sl_node *strip_casts(const sl_node *node) {
    while (node->node_case == PG_QUERY__NODE__NODE_TYPE_CAST) node = node->type_cast->arg;
    return node;
}

static const char *get_function_name(const sl_node *node) {
    if (node->node_case != PG_QUERY__NODE__NODE_FUNC_CALL) return nullptr;
    return sl_sql_get_last_name(node->func_call->funcname, node->func_call->n_funcname);
}

/* Treats every function but a few known immutable ones as volatile, so that the database evaluates it. */
static bool is_volatile(const sl_node *node, void *) {
    static const char *const immutable[] = {"lower", "upper", "concat", "repeat", "round", "abs", "make_date", "btrim"};
    const char *function = get_function_name(node);
    return node->node_case == PG_QUERY__NODE__NODE_SQLVALUE_FUNCTION ||
           (function && !sl_names_contain(SL_NAMES(immutable), function));
}

void sl_ddl_set_default(const sl_catalog *c, sl_ddl_column *column, const sl_node *tree, size_t start, size_t end) {
    const sl_node *uncast = strip_casts(tree);
    const char *function = get_function_name(uncast);
    sl_default_kind kind = sl_sql_any_node(tree, is_volatile, nullptr) ? SL_DEFAULT_VOLATILE : SL_DEFAULT_CONSTANT;
    if (function && strcmp(function, "nextval") == 0) kind = SL_DEFAULT_SEQUENCE;
    if (uncast->node_case == PG_QUERY__NODE__NODE_A_CONST && uncast->a_const->isnull) kind = SL_DEFAULT_NONE;
    column->default_spec = (sl_ddl_default){.kind = kind, .tree = uncast, .sql = sl_ddl_get_text(c, start, end)};
    column->default_spec.line = sl_ddl_get_line(c, c->tokens.items[start - 1]->start);
}

void sl_ddl_set_generated(const sl_catalog *c, sl_ddl_column *column, const sl_node *tree, size_t start,
                          bool is_virtual) {
    const size_t open = sl_ddl_find_token(c, start, '(');
    column->default_spec = (sl_ddl_default){.kind = SL_DEFAULT_GENERATED,
                                            .tree = tree,
                                            .sql = sl_ddl_get_text(c, open + 1, sl_ddl_find_bracket_end(c, open)),
                                            .is_virtual = is_virtual,
                                            .line = sl_ddl_get_line(c, c->tokens.items[start]->start)};
}

static bool read_default(sl_catalog *c, sl_ddl_column *column, const PgQuery__Constraint *clause, size_t start,
                         size_t end) {
    const int64_t line = sl_ddl_get_line(c, clause->location);
    if (column->default_spec.kind != SL_DEFAULT_NONE)
        return sl_ddl_fail(c, line, "column \"%s\" has more than one default, serial or GENERATED clause",
                           column->name);
    const bool is_virtual = sl_ddl_find_clause(c, SL_DDL_VIRTUAL, start, end);
    if (clause->contype == PG_QUERY__CONSTR_TYPE__CONSTR_DEFAULT && !is_virtual) {
        sl_ddl_set_default(c, column, clause->raw_expr, sl_ddl_find_token(c, start, PG_QUERY__TOKEN__DEFAULT) + 1, end);
    } else if (clause->contype == PG_QUERY__CONSTR_TYPE__CONSTR_IDENTITY) {
        column->default_spec =
            (sl_ddl_default){.kind = SL_DEFAULT_SEQUENCE, .sql = sl_ddl_get_text(c, start, end), .line = line};
        column->not_null = true;
    } else {
        sl_ddl_set_generated(c, column, clause->raw_expr, start, is_virtual);
    }
    return true;
}

bool sl_ddl_read_clauses(sl_catalog *c, sl_ddl_name owner, sl_ddl_column *column, sl_ddl_constraints *constraints,
                         sl_node *const *clauses, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const PgQuery__Constraint *clause = clauses[i]->constraint;
        const size_t start = sl_ddl_get_token_index(c, clause->location);
        sl_ddl_constraint *last = constraints->count ? &constraints->items[constraints->count - 1] : nullptr;
        switch (clause->contype) {
        case PG_QUERY__CONSTR_TYPE__CONSTR_NOTNULL:
            column->not_null = true;
            if (*clause->conname) column->not_null_name = clause->conname;
            break;
        case PG_QUERY__CONSTR_TYPE__CONSTR_DEFAULT:
        case PG_QUERY__CONSTR_TYPE__CONSTR_IDENTITY:
        case PG_QUERY__CONSTR_TYPE__CONSTR_GENERATED:
            if (!read_default(c, column, clause, start, find_clause_end(c, start, clauses + i + 1, count - i - 1)))
                return false;
            break;
        case PG_QUERY__CONSTR_TYPE__CONSTR_ATTR_DEFERRED:
        case PG_QUERY__CONSTR_TYPE__CONSTR_ATTR_DEFERRABLE:
            if (last) last->deferrable = true;
            if (last) last->deferred |= clause->contype == PG_QUERY__CONSTR_TYPE__CONSTR_ATTR_DEFERRED;
            break;
        case PG_QUERY__CONSTR_TYPE__CONSTR_NULL:
        case PG_QUERY__CONSTR_TYPE__CONSTR_ATTR_NOT_DEFERRABLE:
        case PG_QUERY__CONSTR_TYPE__CONSTR_ATTR_IMMEDIATE: break;
        default:
            if (!sl_ddl_add_constraint(c, owner, constraints, clause, column->name)) return false;
            last = &constraints->items[constraints->count - 1];
        }
        const size_t end = i + 1 < count ? sl_ddl_get_token_index(c, clauses[i + 1]->constraint->location)
                                         : sl_ddl_find_item_end(c, start);
        if (!sl_ddl_read_enforcement(c, clause->contype >= PG_QUERY__CONSTR_TYPE__CONSTR_CHECK ? last : nullptr, start,
                                     end))
            return false;
    }
    return true;
}

static bool check_new_column(const sl_catalog *c, const sl_ddl_table *table, const char *name, int64_t line) {
    if (sl_ddl_find_column(table, name))
        return sl_ddl_fail(c, line, "table \"%s\" has two columns \"%s\"", table->name.name, name);
    return table->column_count < MAX_COLUMNS ||
           sl_ddl_fail(c, line, "table \"%s\" has more columns than PostgreSQL's limit of %d", table->name.name,
                       MAX_COLUMNS);
}

/* Rewrites a serial column as an integer with a sequence default. */
static void expand_serial(const sl_catalog *c, sl_ddl_column *column) {
    static const char *const serials[][2] = {{"smallserial", "smallint"}, {"serial2", "smallint"},
                                             {"serial", "integer"},       {"serial4", "integer"},
                                             {"bigserial", "bigint"},     {"serial8", "bigint"}};
    const PgQuery__TypeName *tree = column->type.tree;
    for (size_t i = 0; i < SL_COUNT(serials) && tree->n_names == 1 && !tree->n_array_bounds; i++) {
        if (strcmp(tree->names[0]->string->sval, serials[i][0]) != 0) continue;
        tree->names[0]->string->sval = sl_arena_copy_string(c->arena, serials[i][1]);
        column->type.sql = serials[i][1];
        column->default_spec = (sl_ddl_default){.kind = SL_DEFAULT_SEQUENCE, .line = column->line};
        column->not_null = true;
    }
}

const char *sl_ddl_get_collation(const sl_catalog *c, const PgQuery__ColumnDef *definition) {
    const PgQuery__CollateClause *collate = definition->coll_clause;
    return collate ? sl_ddl_quote_name(c, sl_ddl_make_name(collate->collname, collate->n_collname)) : nullptr;
}

bool sl_ddl_add_column(sl_catalog *c, sl_ddl_table *table, const PgQuery__ColumnDef *definition) {
    if (!definition->type_name || table->partition_of)
        return sl_ddl_fail_unsupported(c, "a column of a partition's own", "Define it on the partitioned table.");
    const int64_t line = sl_ddl_get_line(c, definition->location);
    if (!check_new_column(c, table, definition->colname, line)) return false;
    sl_ddl_column *column = SL_ARENA_APPEND(c->arena, table->columns, table->column_count);
    *column = (sl_ddl_column){.name = definition->colname, .line = line};
    column->type = sl_ddl_read_type(c, definition->type_name, definition->constraints, definition->n_constraints);
    column->collation = sl_ddl_get_collation(c, definition);
    expand_serial(c, column);
    return sl_ddl_read_clauses(c, table->name, column, &table->constraints, definition->constraints,
                               definition->n_constraints);
}

static bool apply_like_clause(sl_catalog *c, sl_ddl_table *table, const PgQuery__TableLikeClause *like) {
    const int64_t line = sl_ddl_get_line(c, like->relation->location);
    const sl_ddl_table *source = sl_ddl_require_table(c, c->path, sl_ddl_get_relation_name(like->relation), line);
    if (!source) return false;
    for (size_t i = 0; i < source->column_count; i++) {
        if (!check_new_column(c, table, source->columns[i].name, line)) return false;
        sl_ddl_column *column = SL_ARENA_APPEND(c->arena, table->columns, table->column_count);
        *column = source->columns[i];
        for (size_t j = 0; j < source->constraints.count; j++) {
            const sl_ddl_constraint *key = &source->constraints.items[j];
            column->not_null |= key->kind == SL_DDL_PRIMARY && sl_names_contain(key->columns, column->name);
        }
        const bool is_identity = !column->default_spec.tree && column->default_spec.sql;
        const uint32_t bit = column->default_spec.kind == SL_DEFAULT_GENERATED ? WITH_GENERATED
                             : is_identity                                     ? WITH_IDENTITY
                                                                               : WITH_DEFAULTS;
        if (!(like->options & bit)) column->default_spec = (sl_ddl_default){};
        else if (is_identity)
            column->default_spec.sql = strcasestr(column->default_spec.sql, "ALWAYS AS")
                                           ? "GENERATED ALWAYS AS IDENTITY"
                                           : "GENERATED BY DEFAULT AS IDENTITY";
    }
    for (size_t i = 0; i < source->constraints.count; i++) {
        sl_ddl_constraint copy = source->constraints.items[i];
        if (copy.kind == SL_DDL_FOREIGN || copy.kind == SL_DDL_INDEX) continue;
        if (!(like->options & (copy.kind == SL_DDL_CHECK ? WITH_CONSTRAINTS : WITH_INDEXES))) continue;
        if (copy.kind == SL_DDL_UNCHECKED && copy.is_index)
            return sl_ddl_fail_unsupported(c, "copying a partial or computed unique index with LIKE",
                                           "Write EXCLUDING INDEXES, and create them anew.");
        if (copy.kind != SL_DDL_CHECK) copy.name = nullptr;
        copy.is_index = false;
        if (!sl_ddl_store_constraint(c, table->name, &table->constraints, copy)) return false;
    }
    return true;
}

static bool read_element(sl_catalog *c, sl_ddl_table *table, const sl_node *element) {
    switch (element->node_case) {
    case PG_QUERY__NODE__NODE_COLUMN_DEF: return sl_ddl_add_column(c, table, element->column_def);
    case PG_QUERY__NODE__NODE_TABLE_LIKE_CLAUSE: return apply_like_clause(c, table, element->table_like_clause);
    default: return sl_ddl_add_table_constraint(c, table, element->constraint);
    }
}

/* Reads the clauses after the column list, or after the parent's name for a partition. */
static bool read_table_options(sl_catalog *c, sl_ddl_table *table, const PgQuery__CreateStmt *create) {
    const PgQuery__RangeVar *last_name = create->partbound ? create->inh_relations[0]->range_var : create->relation;
    size_t index = sl_ddl_find_name_end(c, last_name);
    if (sl_ddl_is_token(c, index, '(')) index = sl_ddl_find_bracket_end(c, index) + 1;
    if (!create->partbound) {
        table->options = sl_ddl_get_text(c, index, c->tokens.count);
        return true;
    }
    table->bound = sl_ddl_get_text(c, index, c->tokens.count);
    return (table->partition_of = sl_ddl_require_table(c, c->path, sl_ddl_get_relation_name(last_name), table->line));
}

static bool descends_from(const sl_ddl_table *table, const sl_ddl_table *ancestor) {
    while (table && table != ancestor) table = table->partition_of;
    return table;
}

static void append_table(sl_catalog *c, sl_ddl_table *table) {
    sl_multimap_add(&c->tables_by_name, sl_text_from_cstr(table->name.name), c->table_count);
    *SL_ARENA_APPEND(c->arena, c->tables, c->table_count) = table;
    if (table->partition_of) table->partition_of->has_partitions = true;
}

/* Also removes its partitions. */
static void remove_table(sl_catalog *c, const sl_ddl_table *table) {
    const size_t old_count = c->table_count;
    c->table_count = 0;
    sl_multimap_free(&c->tables_by_name);
    for (size_t i = 0; i < old_count; i++) {
        if (descends_from(c->tables[i], table)) continue;
        sl_multimap_add(&c->tables_by_name, sl_text_from_cstr(c->tables[i]->name.name), c->table_count);
        c->tables[c->table_count++] = c->tables[i];
    }
}

bool sl_ddl_create_table(sl_catalog *c, const PgQuery__CreateStmt *create) {
    const char *hint = "Write the table's columns out in full.";
    if (create->n_inh_relations && !create->partbound) return sl_ddl_fail_unsupported(c, "INHERITS", hint);
    if (create->of_typename) return sl_ddl_fail_unsupported(c, "CREATE TABLE ... OF", hint);
    if (*create->relation->relpersistence == 't')
        return sl_ddl_fail_unsupported(c, "a temporary table",
                                       "Remove it; or for a helper table, remove TEMPORARY and set load = no.");
    if (c->table_count == MAX_TABLES)
        return sl_ddl_fail(c, c->sql.line, "there are more tables than the limit of %d", MAX_TABLES);
    sl_ddl_table *table = sl_arena_alloc(c->arena, 1, sizeof *table);
    *table = (sl_ddl_table){.name = sl_ddl_qualify_name(c, sl_ddl_get_relation_name(create->relation)),
                            .path = c->path,
                            .line = c->sql.line,
                            .unlogged = *create->relation->relpersistence == 'u',
                            .partitioned = create->partspec,
                            .options = ""};
    sl_ddl_table *old = sl_ddl_find_table(c, c->path, table->name);
    if (old && !old->dropped)
        return create->if_not_exists || sl_ddl_fail(c, table->line, "table \"%s\" is already defined on line %lld",
                                                    old->name.name, (long long)old->line);
    if (!read_table_options(c, table, create)) return false;
    if (old && descends_from(table, old)) return sl_ddl_fail(c, table->line, "a table cannot be a partition of itself");
    if (old) old->constraints.count = 0;   /* releases the constraint names */
    for (int pass = 0; pass < 2; pass++) { /* a NOT NULL constraint may precede its column */
        for (size_t i = 0; i < create->n_table_elts; i++) {
            const sl_node *element = create->table_elts[i];
            const bool is_not_null =
                element->node_case == PG_QUERY__NODE__NODE_CONSTRAINT && sl_ddl_find_not_null(c, element->constraint);
            if (is_not_null == pass && !read_element(c, table, element)) return false;
        }
    }
    if (old) remove_table(c, old);
    append_table(c, table);
    return true;
}
