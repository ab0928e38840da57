/* ddl.c: dispatches each statement of ddl.sql. Statements that cannot affect row validity (GRANT, SET, queries, roles)
 * are ignored. */
#include "project/ddl/ddl.h"

#include "project/ddl/catalog.h"
#include "project/ddl/statement_splitter.h"

enum { MAX_OBJECTS = 20000 };

#define OBJECT(name) PG_QUERY__OBJECT_TYPE__OBJECT_##name

static sl_ddl_name get_dropped_name(const sl_node *node) {
    switch (node->node_case) {
    case PG_QUERY__NODE__NODE_LIST: return sl_ddl_make_name(node->list->items, node->list->n_items);
    case PG_QUERY__NODE__NODE_TYPE_NAME: return sl_ddl_make_name(node->type_name->names, node->type_name->n_names);
    case PG_QUERY__NODE__NODE_OBJECT_WITH_ARGS:
        return sl_ddl_make_name(node->object_with_args->objname, node->object_with_args->n_objname);
    default: return (sl_ddl_name){.name = ""};
    }
}

/* DROP does not remove a table: it only lets a later CREATE reuse the name. */
static void apply_drop(sl_catalog *c, const PgQuery__DropStmt *drop) {
    const PgQuery__ObjectType kind = drop->remove_type;
    const bool is_view = kind == OBJECT(VIEW) || kind == OBJECT(MATVIEW);
    for (size_t i = 0; i < drop->n_objects; i++) {
        const sl_ddl_name name = get_dropped_name(drop->objects[i]);
        sl_ddl_table *table = kind == OBJECT(TABLE) ? sl_ddl_find_table(c, c->path, name) : nullptr;
        sl_ddl_object *object = sl_ddl_find_object(c, c->path, is_view ? SL_OBJECT_VIEW : SL_OBJECT_FUNCTION, name);
        if (table) table->dropped = true;
        if (object && (is_view || kind == OBJECT(FUNCTION))) object->dropped = true;
        if (kind == OBJECT(INDEX)) sl_ddl_drop_index(c, name, false);
    }
}

static void apply_set(sl_catalog *c, const PgQuery__VariableSetStmt *set) {
    static const char *const implicit[] = {"", "$user", "pg_catalog", "pg_temp"};
    if (strcmp(set->name, "search_path") != 0 && set->kind != PG_QUERY__VARIABLE_SET_KIND__VAR_RESET_ALL) return;
    c->path = (sl_names){};
    for (size_t i = 0; i < set->n_args; i++) {
        const PgQuery__AConst *value = set->args[i]->a_const;
        if (value->val_case == PG_QUERY__A__CONST__VAL_SVAL && !sl_names_contain(SL_NAMES(implicit), value->sval->sval))
            sl_names_add(&c->path, value->sval->sval, c->arena);
    }
    if (c->path.count == 1 && strcmp(c->path.items[0], "public") == 0) c->path = (sl_names){};
}

static bool apply_comment(sl_catalog *c, const PgQuery__CommentStmt *comment) {
    if (comment->objtype != OBJECT(TABLE) && comment->objtype != OBJECT(COLUMN) && comment->objtype != OBJECT(VIEW))
        return true;
    const PgQuery__List *parts = comment->object->list;
    const sl_ddl_name name = sl_ddl_make_name(parts->items, parts->n_items - (comment->objtype == OBJECT(COLUMN)));
    const bool defined = sl_ddl_find_table(c, c->path, name) || sl_ddl_find_object(c, c->path, SL_OBJECT_VIEW, name);
    return !defined || sl_ddl_attach_statement(c, name);
}

static const char *get_string_literal(const sl_node *node) {
    const bool is_string =
        node->node_case == PG_QUERY__NODE__NODE_A_CONST && node->a_const->val_case == PG_QUERY__A__CONST__VAL_SVAL;
    return is_string ? node->a_const->sval->sval : "?";
}

/* Sets the error and returns true for a function call that changes definitions. */
static bool is_unsupported_call(const sl_node *node, void *catalog) {
    if (node->node_case != PG_QUERY__NODE__NODE_FUNC_CALL) return false;
    const PgQuery__FuncCall *call = node->func_call;
    const char *name = sl_sql_get_last_name(call->funcname, call->n_funcname);
    if (strcmp(name, "create_distributed_table") == 0 || strcmp(name, "create_reference_table") == 0)
        return !sl_ddl_fail_unsupported(catalog, name,
                                        "Remove it, and set distribute = COLUMN in the table's config file.");
    if (strcmp(name, "set_config") == 0 && call->n_args > 1 &&
        strcmp(get_string_literal(call->args[0]), "search_path") == 0 && *get_string_literal(call->args[1]))
        return !sl_ddl_fail_unsupported(catalog, "set_config of the search path", "Write SET search_path instead.");
    return false;
}

static bool check_do_block(sl_catalog *c) {
    const char *text = c->sql.text;
    const bool has_ddl = strcasestr(text, "create ") || strcasestr(text, "alter ");
    const bool affects_tables = strcasestr(text, " table") || strcasestr(text, " type ") ||
                                strcasestr(text, " domain") || strcasestr(text, " index");
    return !has_ddl || !affects_tables ||
           sl_ddl_fail_unsupported(c, "a DO block that defines tables or types",
                                   "Write its statements plainly: load creates only what the warehouse lacks.");
}

/* Whether RENAME or SET SCHEMA on an object of this `kind` would change the meaning of later statements. */
static bool is_tracked(PgQuery__ObjectType kind) {
    return kind == OBJECT(TABLE) || kind == OBJECT(COLUMN) || kind == OBJECT(TABCONSTRAINT) || kind == OBJECT(TYPE) ||
           kind == OBJECT(DOMAIN) || kind == OBJECT(SCHEMA) || kind == OBJECT(SEQUENCE) || kind == OBJECT(VIEW) ||
           kind == OBJECT(MATVIEW) || kind == OBJECT(FUNCTION);
}

static bool apply_statement(sl_catalog *c, const sl_node *s) {
    const char *rename_hint = "Write the final name where it is created.";
    if (c->object_count >= MAX_OBJECTS)
        return sl_ddl_fail(c, c->sql.line, "there are more types, functions and views than the limit of %d",
                           MAX_OBJECTS);
    switch (s->node_case) {
    case PG_QUERY__NODE__NODE_CREATE_STMT: return sl_ddl_create_table(c, s->create_stmt);
    case PG_QUERY__NODE__NODE_ALTER_TABLE_STMT: return sl_ddl_alter_table(c, s->alter_table_stmt);
    case PG_QUERY__NODE__NODE_INDEX_STMT: return sl_ddl_create_index(c, s->index_stmt);
    case PG_QUERY__NODE__NODE_CREATE_TRIG_STMT:
        return sl_ddl_attach_statement(c, sl_ddl_get_relation_name(s->create_trig_stmt->relation));
    case PG_QUERY__NODE__NODE_CREATE_POLICY_STMT:
        return sl_ddl_attach_statement(c, sl_ddl_get_relation_name(s->create_policy_stmt->table));
    case PG_QUERY__NODE__NODE_ALTER_POLICY_STMT:
        return sl_ddl_attach_statement(c, sl_ddl_get_relation_name(s->alter_policy_stmt->table));
    case PG_QUERY__NODE__NODE_RULE_STMT:
        return sl_ddl_attach_statement(c, sl_ddl_get_relation_name(s->rule_stmt->relation));
    case PG_QUERY__NODE__NODE_COMMENT_STMT: return apply_comment(c, s->comment_stmt);
    case PG_QUERY__NODE__NODE_DROP_STMT: apply_drop(c, s->drop_stmt); return true;
    case PG_QUERY__NODE__NODE_VARIABLE_SET_STMT: apply_set(c, s->variable_set_stmt); return true;
    case PG_QUERY__NODE__NODE_DO_STMT: return check_do_block(c);
    case PG_QUERY__NODE__NODE_CREATE_FOREIGN_TABLE_STMT:
        sl_names_add(&c->foreign_tables, s->create_foreign_table_stmt->base_stmt->relation->relname, c->arena);
        return true;
    case PG_QUERY__NODE__NODE_RENAME_STMT:
        return !is_tracked(s->rename_stmt->rename_type) || sl_ddl_fail_unsupported(c, "RENAME", rename_hint);
    case PG_QUERY__NODE__NODE_ALTER_OBJECT_SCHEMA_STMT:
        return !is_tracked(s->alter_object_schema_stmt->object_type) ||
               sl_ddl_fail_unsupported(c, "SET SCHEMA", rename_hint);
    case PG_QUERY__NODE__NODE_SELECT_STMT:
        if (s->select_stmt->into_clause)
            return sl_ddl_fail_unsupported(c, "SELECT ... INTO", "Write the table with CREATE TABLE.");
        return !sl_sql_any_node(s, is_unsupported_call, c);
    default: return sl_ddl_apply_object_statement(c, s);
    }
}

static bool apply_script(sl_catalog *c, const char *text) {
    sl_script script = {.file = SL_DDL_FILE, .cursor = text, .line = 1};
    while (sl_script_next_statement(&script, c->arena, &c->sql, c->err)) {
        if (!c->sql.text) return true;
        const sl_node *statement = sl_ddl_parse_statement(c);
        if (!statement || !apply_statement(c, statement)) return false;
    }
    return false;
}

bool sl_ddl_parse(const char *text, sl_project *project, sl_error *err) {
    sl_catalog c = {.project = project, .arena = &project->arena, .err = err};
    const bool ok = apply_script(&c, text) && sl_ddl_resolve_catalog(&c);
    sl_multimap_free(&c.tables_by_name);
    sl_multimap_free(&c.owners_by_constraint_name);
    return ok;
}
