/* objects.c: schemas, extensions, types, sequences, functions and views. */
#include "project/ddl/catalog.h"

static sl_ddl_object *append_object(sl_catalog *c, sl_object_kind kind, sl_ddl_name name) {
    sl_ddl_object *object = sl_arena_alloc(c->arena, 1, sizeof *object);
    *SL_ARENA_APPEND(c->arena, c->objects, c->object_count) = object;
    *object = (sl_ddl_object){.object = {.kind = kind, .name = name.name}, .name = name, .path = c->path};
    object->object.sql_name = sl_ddl_quote_name(c, name);
    object->object.line = c->sql.line;
    object->object.after_tables = kind == SL_OBJECT_VIEW;
    return object;
}

void sl_ddl_ensure_schema(sl_catalog *c, const char *schema) {
    const sl_ddl_name name = {.name = schema};
    if (!schema || strcmp(schema, "public") == 0 || strncmp(schema, "pg_", 3) == 0 ||
        sl_ddl_find_object(c, (sl_names){}, SL_OBJECT_SCHEMA, name))
        return;
    sl_object *object = &append_object(c, SL_OBJECT_SCHEMA, name)->object;
    object->sql = sl_arena_printf(c->arena, "CREATE SCHEMA IF NOT EXISTS %s", object->sql_name);
}

static void append_statement(const sl_catalog *c, sl_ddl_object *object) {
    object->object.sql = sl_arena_printf(c->arena, "%s; %s", object->object.sql, sl_ddl_get_statement(c));
}

sl_ddl_object *sl_ddl_define_object(sl_catalog *c, sl_object_kind kind, sl_ddl_name declared) {
    const sl_ddl_name name = sl_ddl_qualify_name(c, declared);
    sl_ddl_object *object = sl_ddl_find_object(c, c->path, kind, name);
    const bool replaces = sl_ddl_is_token(c, 1, PG_QUERY__TOKEN__OR);
    if (object && !object->dropped &&
        (kind == SL_OBJECT_FUNCTION || kind == SL_OBJECT_AUXILIARY || replaces)) { /* perhaps an overload */
        append_statement(c, object);
        return object;
    }
    if (object) *object = (sl_ddl_object){.object = object->object, .name = name, .path = c->path};
    else object = append_object(c, kind, name);
    object->object.sql = sl_ddl_get_statement(c);
    return object;
}

static bool is_table_type(const sl_catalog *c, const PgQuery__TypeName *type) {
    if (!type) return false;
    const sl_ddl_name name = sl_ddl_make_name(type->names, type->n_names);
    return type->pct_type || sl_ddl_find_table(c, c->path, name) ||
           sl_ddl_find_object(c, c->path, SL_OBJECT_VIEW, name);
}

static bool depends_on_table(const sl_node *node, void *catalog) {
    return node->node_case == PG_QUERY__NODE__NODE_RANGE_VAR ||
           (node->node_case == PG_QUERY__NODE__NODE_COLUMN_DEF &&
            is_table_type(catalog, node->column_def->type_name)) ||
           (node->node_case == PG_QUERY__NODE__NODE_FUNCTION_PARAMETER &&
            is_table_type(catalog, node->function_parameter->arg_type));
}

static void create_function(sl_catalog *c, const sl_node *statement) {
    const PgQuery__CreateFunctionStmt *create = statement->create_function_stmt;
    sl_ddl_object *object =
        sl_ddl_define_object(c, SL_OBJECT_FUNCTION, sl_ddl_make_name(create->funcname, create->n_funcname));
    object->object.after_tables |= create->is_procedure || is_table_type(c, create->return_type) ||
                                   sl_sql_any_node(statement, depends_on_table, c);
    for (size_t i = 0; c->clause_count && i < c->tokens.count; i++) /* the tree lacks the tables in a newer clause */
        object->object.after_tables |= sl_ddl_is_token(c, i, PG_QUERY__TOKEN__FROM);
}

static void create_extension(sl_catalog *c, const PgQuery__CreateExtensionStmt *create) {
    const sl_ddl_name name = {.name = create->extname};
    for (size_t i = 0; i < create->n_options; i++)
        if (strcmp(create->options[i]->def_elem->defname, "schema") == 0)
            sl_ddl_ensure_schema(c, sl_sql_get_string(create->options[i]->def_elem->arg));
    if (!sl_ddl_find_object(c, (sl_names){}, SL_OBJECT_EXTENSION, name))
        append_object(c, SL_OBJECT_EXTENSION, name)->object.sql = sl_ddl_get_statement(c);
}

static bool create_domain(sl_catalog *c, const PgQuery__CreateDomainStmt *create) {
    sl_ddl_object *object =
        sl_ddl_define_object(c, SL_OBJECT_TYPE, sl_ddl_make_name(create->domainname, create->n_domainname));
    object->type_kind = SL_DDL_DOMAIN;
    object->domain.name = "";
    object->domain.type = sl_ddl_read_type(c, create->type_name, create->constraints, create->n_constraints);
    return sl_ddl_read_clauses(c, object->name, &object->domain, &object->checks, create->constraints,
                               create->n_constraints);
}

static sl_ddl_object *require_type(sl_catalog *c, sl_node *const *parts, size_t count, bool is_enum) {
    const sl_ddl_name name = sl_ddl_make_name(parts, count);
    sl_ddl_object *object = sl_ddl_find_object(c, c->path, SL_OBJECT_TYPE, name);
    if (object && object->type_kind == (is_enum ? SL_DDL_ENUM : SL_DDL_DOMAIN)) return object;
    sl_ddl_fail(c, c->sql.line, "%s %s is not defined above", is_enum ? "enum" : "domain", sl_ddl_quote_name(c, name));
    return nullptr;
}

static bool alter_domain(sl_catalog *c, const PgQuery__AlterDomainStmt *alter) {
    sl_ddl_object *object = require_type(c, alter->type_name, alter->n_type_name, false);
    if (!object) return false;
    sl_ddl_constraint *constraint = sl_ddl_find_constraint(object->checks, alter->name);
    append_statement(c, object);
    switch (*alter->subtype) { /* PostgreSQL's subtype codes */
    case 'C':
        if (sl_ddl_find_not_null(c, alter->def->constraint)) return (object->domain.not_null = true);
        return sl_ddl_add_constraint(c, object->name, &object->checks, alter->def->constraint, "");
    case 'O':
    case 'N': object->domain.not_null = *alter->subtype == 'O'; break;
    case 'X':
        if (constraint) sl_ddl_remove_constraint(&object->checks, constraint);
        break;
    case 'T':
        object->domain.default_spec = (sl_ddl_default){};
        if (alter->def)
            sl_ddl_set_default(c, &object->domain, alter->def, sl_ddl_find_token(c, 0, PG_QUERY__TOKEN__DEFAULT) + 1,
                               c->tokens.count);
        break;
    default: break;
    }
    return true;
}

static bool add_label(sl_catalog *c, sl_ddl_object *object, const char *label) {
    if (sl_names_contain(object->labels, label))
        return sl_ddl_fail(c, c->sql.line, "enum \"%s\" has the label '%s' twice", object->name.name, label);
    sl_names_add(&object->labels, label, c->arena);
    return true;
}

static bool create_enum(sl_catalog *c, const PgQuery__CreateEnumStmt *create) {
    sl_ddl_object *object =
        sl_ddl_define_object(c, SL_OBJECT_TYPE, sl_ddl_make_name(create->type_name, create->n_type_name));
    object->type_kind = SL_DDL_ENUM;
    for (size_t i = 0; i < create->n_vals; i++)
        if (!add_label(c, object, sl_sql_get_string(create->vals[i]))) return false;
    return true;
}

static bool alter_enum(sl_catalog *c, const PgQuery__AlterEnumStmt *alter) {
    sl_ddl_object *object = require_type(c, alter->type_name, alter->n_type_name, true);
    if (!object) return false;
    if (alter->skip_if_new_val_exists && sl_names_contain(object->labels, alter->new_val)) return true;
    const char *anchor = *alter->old_val ? alter->old_val : alter->new_val_neighbor;
    if (*anchor && !sl_names_contain(object->labels, anchor))
        return sl_ddl_fail(c, c->sql.line, "enum \"%s\" has no label '%s'", object->name.name, anchor);
    size_t index = *anchor ? (size_t)sl_name_find(object->labels, anchor) : 0;
    if (!add_label(c, object, alter->new_val)) return false;
    if (!*anchor) return true;
    const char **labels = object->labels.items;
    if (*alter->old_val) {
        object->labels.count--;
    } else {
        index += alter->new_val_is_after != 0;
        memmove(labels + index + 1, labels + index, (object->labels.count - 1 - index) * sizeof *labels);
    }
    labels[index] = alter->new_val;
    return true;
}

/* Returns the table whose serial or identity column owns sequence `name`, or NULL. */
static sl_ddl_table *find_sequence_owner(const sl_catalog *c, sl_ddl_name name) {
    for (const char *suffix = name.name; (suffix = strchr(suffix, '_')); suffix++) {
        const char *prefix = sl_arena_strdup(c->arena, sl_make_text(name.name, (size_t)(suffix - name.name)));
        sl_ddl_table *table = sl_ddl_find_table(c, c->path, (sl_ddl_name){.schema = name.schema, .name = prefix});
        for (size_t i = 0; table && i < table->column_count; i++)
            if (table->columns[i].default_spec.kind == SL_DEFAULT_SEQUENCE &&
                strcmp(suffix, sl_arena_printf(c->arena, "_%s_seq", table->columns[i].name)) == 0)
                return table;
    }
    return nullptr;
}

/* Sequences are created before tables, so OWNED BY is deferred until its table exists. */
static bool apply_sequence(sl_catalog *c, const PgQuery__RangeVar *relation, sl_node *const *options, size_t count,
                           bool is_create) {
    const sl_ddl_name name = sl_ddl_get_relation_name(relation);
    sl_ddl_object *object = is_create ? sl_ddl_define_object(c, SL_OBJECT_SEQUENCE, name)
                                      : sl_ddl_find_object(c, c->path, SL_OBJECT_SEQUENCE, name);
    sl_ddl_table *table = object ? nullptr : find_sequence_owner(c, name);
    const char *sql = sl_ddl_get_statement(c);
    for (size_t i = 0; object && i < count; i++) {
        const PgQuery__DefElem *option = options[i]->def_elem;
        if (strcmp(option->defname, "owned_by") != 0 || option->arg->list->n_items < 2) continue;
        const PgQuery__List *parts = option->arg->list;
        if (!(table =
                  sl_ddl_require_table(c, c->path, sl_ddl_make_name(parts->items, parts->n_items - 1), c->sql.line)))
            return false;
        if (!is_create) break;
        const size_t start = sl_ddl_get_token_index(c, option->location);
        const size_t end =
            i + 1 < count ? sl_ddl_get_token_index(c, options[i + 1]->def_elem->location) : c->tokens.count;
        object->object.sql = sl_ddl_apply_search_path(
            c, c->path,
            sl_arena_printf(c->arena, "%s %s", sl_ddl_get_text(c, 0, start), sl_ddl_get_text(c, end, c->tokens.count)));
        sql = sl_ddl_apply_search_path(
            c, c->path,
            sl_arena_printf(c->arena, "ALTER SEQUENCE %s %s", object->object.sql_name, sl_ddl_get_text(c, start, end)));
    }
    if (table) sl_names_add(&table->post_create_sql, sql, c->arena);
    else if (object && !is_create) append_statement(c, object);
    return true;
}

bool sl_ddl_attach_statement(sl_catalog *c, sl_ddl_name relation) {
    sl_ddl_object *view = sl_ddl_find_object(c, c->path, SL_OBJECT_VIEW, relation);
    if (view) append_statement(c, view);
    if (view || (sl_names_contain(c->foreign_tables, relation.name) && !sl_ddl_find_table(c, c->path, relation)))
        return true;
    sl_ddl_table *table = sl_ddl_require_table(c, c->path, relation, c->sql.line);
    if (table) sl_names_add(&table->post_key_sql, sl_ddl_get_statement(c), c->arena);
    return table;
}

bool sl_ddl_apply_object_statement(sl_catalog *c, const sl_node *s) {
    switch (s->node_case) {
    case PG_QUERY__NODE__NODE_CREATE_SCHEMA_STMT:
        if (s->create_schema_stmt->n_schema_elts)
            return sl_ddl_fail_unsupported(c, "a statement inside CREATE SCHEMA",
                                           "End CREATE SCHEMA with a semicolon.");
        if (*s->create_schema_stmt->schemaname) sl_ddl_ensure_schema(c, s->create_schema_stmt->schemaname);
        return true;
    case PG_QUERY__NODE__NODE_CREATE_EXTENSION_STMT: create_extension(c, s->create_extension_stmt); return true;
    case PG_QUERY__NODE__NODE_CREATE_ENUM_STMT: return create_enum(c, s->create_enum_stmt);
    case PG_QUERY__NODE__NODE_ALTER_ENUM_STMT: return alter_enum(c, s->alter_enum_stmt);
    case PG_QUERY__NODE__NODE_CREATE_DOMAIN_STMT: return create_domain(c, s->create_domain_stmt);
    case PG_QUERY__NODE__NODE_ALTER_DOMAIN_STMT: return alter_domain(c, s->alter_domain_stmt);
    case PG_QUERY__NODE__NODE_COMPOSITE_TYPE_STMT:
        sl_ddl_define_object(c, SL_OBJECT_TYPE, sl_ddl_get_relation_name(s->composite_type_stmt->typevar))
            ->object.after_tables = sl_sql_any_node(s, depends_on_table, c);
        return true;
    case PG_QUERY__NODE__NODE_CREATE_RANGE_STMT:
        return sl_ddl_define_object(
            c, SL_OBJECT_TYPE, sl_ddl_make_name(s->create_range_stmt->type_name, s->create_range_stmt->n_type_name));
    case PG_QUERY__NODE__NODE_CREATE_SEQ_STMT:
        return apply_sequence(c, s->create_seq_stmt->sequence, s->create_seq_stmt->options,
                              s->create_seq_stmt->n_options, true);
    case PG_QUERY__NODE__NODE_ALTER_SEQ_STMT:
        return apply_sequence(c, s->alter_seq_stmt->sequence, s->alter_seq_stmt->options, s->alter_seq_stmt->n_options,
                              false);
    case PG_QUERY__NODE__NODE_CREATE_FUNCTION_STMT: create_function(c, s); return true;
    case PG_QUERY__NODE__NODE_DEFINE_STMT:
        if (s->define_stmt->kind != PG_QUERY__OBJECT_TYPE__OBJECT_AGGREGATE)
            return sl_ddl_apply_auxiliary_statement(c, s);
        sl_ddl_define_object(c, SL_OBJECT_FUNCTION,
                             sl_ddl_make_name(s->define_stmt->defnames, s->define_stmt->n_defnames));
        return true;
    case PG_QUERY__NODE__NODE_VIEW_STMT:
        return *s->view_stmt->view->relpersistence == 't' ||
               sl_ddl_define_object(c, SL_OBJECT_VIEW, sl_ddl_get_relation_name(s->view_stmt->view));
    case PG_QUERY__NODE__NODE_CREATE_TABLE_AS_STMT:
        if (s->create_table_as_stmt->objtype != PG_QUERY__OBJECT_TYPE__OBJECT_MATVIEW)
            return sl_ddl_fail_unsupported(c, "CREATE TABLE ... AS",
                                           "Write the table's columns, and fill it with \"from\" in its config file.");
        return sl_ddl_define_object(c, SL_OBJECT_VIEW, sl_ddl_get_relation_name(s->create_table_as_stmt->into->rel));
    default: return sl_ddl_apply_auxiliary_statement(c, s);
    }
}
