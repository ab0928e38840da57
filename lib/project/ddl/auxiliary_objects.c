/* auxiliary_objects.c: objects that only PostgreSQL interprets, and that tables, indexes and views may depend on:
 * collations, text search objects, operators, casts and extended statistics. */
#include "base/memory.h"
#include "project/ddl/catalog.h"

#define OBJECT(name) PG_QUERY__OBJECT_TYPE__OBJECT_##name

typedef struct {
    PgQuery__ObjectType type;
    const char *catalog, *prefix; /* the system catalog, and the prefix of its `name` and `namespace` columns */
    bool may_use_tables;          /* through the types and functions that it names */
} object_class;

static const object_class classes[] = {
    {OBJECT(COLLATION), "pg_collation", "coll", false},    {OBJECT(TSCONFIGURATION), "pg_ts_config", "cfg", false},
    {OBJECT(TSDICTIONARY), "pg_ts_dict", "dict", false},   {OBJECT(TSPARSER), "pg_ts_parser", "prs", false},
    {OBJECT(TSTEMPLATE), "pg_ts_template", "tmpl", false}, {OBJECT(CONVERSION), "pg_conversion", "con", false},
    {OBJECT(OPERATOR), "pg_operator", "opr", true},        {OBJECT(OPCLASS), "pg_opclass", "opc", true},
    {OBJECT(OPFAMILY), "pg_opfamily", "opf", true}};

static bool warn_not_applied(sl_catalog *c) {
    const char *message = sl_arena_printf(c->arena, "%s ... is not applied to the warehouse",
                                          sl_ddl_get_text(c, 0, SL_MIN(c->tokens.count, (size_t)3)));
    sl_error_set_hint(sl_project_add_warning(c->project, SL_DDL_FILE, c->sql.line, message),
                      "Run the statement with psql, and remove it from this file.");
    return true;
}

static bool names_table_dependent(const sl_node *node, void *catalog) {
    const sl_catalog *c = catalog;
    const char *name = sl_sql_get_string(node);
    for (size_t i = 0; name && i < c->object_count; i++)
        if (c->objects[i]->object.after_tables && strcmp(c->objects[i]->object.name, name) == 0) return true;
    return name && sl_ddl_find_table(c, c->path, (sl_ddl_name){.name = name});
}

/* Creates the object, or adds `statement` to those of the object with that name: an ALTER, or an overload. */
static bool apply_named_object(sl_catalog *c, const sl_node *statement, PgQuery__ObjectType type, sl_node *const *parts,
                               size_t count) {
    const object_class *class = classes;
    while (class < classes + SL_COUNT(classes) && class->type != type) class++;
    if (class == classes + SL_COUNT(classes)) return warn_not_applied(c);
    const sl_ddl_name name = sl_ddl_qualify_name(c, sl_ddl_make_name(parts, count));
    /* Each catalog has its own namespace. */
    const sl_ddl_name key = {name.schema, sl_arena_printf(c->arena, "%s %s", class->catalog, name.name)};
    sl_ddl_object *object = sl_ddl_find_object(c, c->path, SL_OBJECT_AUXILIARY, key);
    if (!object && sl_ddl_is_token(c, 0, PG_QUERY__TOKEN__ALTER)) return warn_not_applied(c);
    const bool after_tables = class->may_use_tables && sl_sql_any_node(statement, names_table_dependent, c);
    object = sl_ddl_define_object(c, SL_OBJECT_AUXILIARY, key);
    object->object.name = name.name;
    object->object.sql_name = sl_ddl_quote_name(c, name);
    object->object.after_tables |= after_tables;
    object->object.exists_sql = sl_arena_printf(
        c->arena, "SELECT 1 FROM %s JOIN pg_namespace s ON s.oid = %snamespace WHERE %sname = %s AND nspname = %s",
        class->catalog, class->prefix, class->prefix, sl_sql_quote_literal(name.name, c->arena),
        name.schema ? sl_sql_quote_literal(name.schema, c->arena) : "current_schema()");
    return true;
}

static bool create_cast(sl_catalog *c, const sl_node *statement) {
    const size_t open = 2, separator = sl_ddl_find_token(c, open + 1, PG_QUERY__TOKEN__AS);
    const size_t close = sl_ddl_find_bracket_end(c, open);
    const bool after_tables = sl_sql_any_node(statement, names_table_dependent, c);
    sl_object *object =
        &sl_ddl_define_object(c, SL_OBJECT_AUXILIARY, (sl_ddl_name){.name = sl_ddl_get_text(c, 1, close + 1)})->object;
    object->after_tables = after_tables;
    object->exists_sql = sl_arena_printf(
        c->arena, "SELECT 1 FROM pg_cast WHERE castsource = to_regtype(%s) AND casttarget = to_regtype(%s)",
        sl_sql_quote_literal(sl_ddl_get_text(c, open + 1, separator), c->arena),
        sl_sql_quote_literal(sl_ddl_get_text(c, separator + 1, close), c->arena));
    return true;
}

bool sl_ddl_apply_auxiliary_statement(sl_catalog *c, const sl_node *s) {
    switch (s->node_case) {
    case PG_QUERY__NODE__NODE_DEFINE_STMT:
        return apply_named_object(c, s, s->define_stmt->kind, s->define_stmt->defnames, s->define_stmt->n_defnames);
    case PG_QUERY__NODE__NODE_ALTER_TSCONFIGURATION_STMT:
        return apply_named_object(c, s, OBJECT(TSCONFIGURATION), s->alter_tsconfiguration_stmt->cfgname,
                                  s->alter_tsconfiguration_stmt->n_cfgname);
    case PG_QUERY__NODE__NODE_ALTER_TSDICTIONARY_STMT:
        return apply_named_object(c, s, OBJECT(TSDICTIONARY), s->alter_tsdictionary_stmt->dictname,
                                  s->alter_tsdictionary_stmt->n_dictname);
    case PG_QUERY__NODE__NODE_CREATE_CONVERSION_STMT:
        return apply_named_object(c, s, OBJECT(CONVERSION), s->create_conversion_stmt->conversion_name,
                                  s->create_conversion_stmt->n_conversion_name);
    case PG_QUERY__NODE__NODE_CREATE_OP_CLASS_STMT:
        return apply_named_object(c, s, OBJECT(OPCLASS), s->create_op_class_stmt->opclassname,
                                  s->create_op_class_stmt->n_opclassname);
    case PG_QUERY__NODE__NODE_CREATE_OP_FAMILY_STMT:
        return apply_named_object(c, s, OBJECT(OPFAMILY), s->create_op_family_stmt->opfamilyname,
                                  s->create_op_family_stmt->n_opfamilyname);
    case PG_QUERY__NODE__NODE_ALTER_OP_FAMILY_STMT:
        return apply_named_object(c, s, OBJECT(OPFAMILY), s->alter_op_family_stmt->opfamilyname,
                                  s->alter_op_family_stmt->n_opfamilyname);
    case PG_QUERY__NODE__NODE_CREATE_CAST_STMT: return create_cast(c, s);
    case PG_QUERY__NODE__NODE_CREATE_STATS_STMT:
        const sl_node *relation = s->create_stats_stmt->relations[0];
        return relation->node_case == PG_QUERY__NODE__NODE_RANGE_VAR
                   ? sl_ddl_attach_statement(c, sl_ddl_get_relation_name(relation->range_var))
                   : warn_not_applied(c);
    case PG_QUERY__NODE__NODE_CREATE_ROLE_STMT:
    case PG_QUERY__NODE__NODE_CREATEDB_STMT: return true; /* not part of a schema */
    default: return !sl_ddl_is_token(c, 0, PG_QUERY__TOKEN__CREATE) || warn_not_applied(c);
    }
}
