/* render.c: generates the DDL for the final catalog, with keys as separate statements from their tables. */
#include "project/ddl/catalog.h"

static const char *finalize_statement(const sl_catalog *c, sl_names path, sl_buffer *sql) {
    const char *copy = sl_arena_strdup(c->arena, sl_text_trim(sl_buffer_to_text(sql)));
    sl_buffer_free(sql);
    return sl_ddl_apply_search_path(c, path, copy);
}

const char *sl_ddl_render_object(const sl_catalog *c, const sl_ddl_object *object) {
    if (object->type_kind != SL_DDL_ENUM) return object->object.sql;
    /* Lists all labels here: one added by ALTER TYPE cannot be used in the same transaction. */
    sl_buffer sql = {};
    sl_buffer_printf(&sql, "CREATE TYPE %s AS ENUM (", object->object.sql_name);
    for (size_t i = 0; i < object->labels.count; i++)
        sl_buffer_printf(&sql, "%s%s", i ? ", " : "", sl_sql_quote_literal(object->labels.items[i], c->arena));
    sl_buffer_add_byte(&sql, ')');
    return finalize_statement(c, (sl_names){}, &sql);
}

static void add_column(const sl_catalog *c, sl_buffer *sql, const sl_ddl_column *definition, sl_column *column) {
    const size_t start = sql->len;
    static const char *const serials[] = {
        [SL_SMALLINT] = "smallserial", [SL_INTEGER] = "serial", [SL_BIGINT] = "bigserial"};
    const sl_ddl_default *spec = &definition->default_spec;
    const bool is_serial = spec->kind == SL_DEFAULT_SEQUENCE && !spec->sql;
    sl_buffer_printf(sql, "%s %s", sl_sql_quote_identifier(definition->name, c->arena),
                     is_serial ? serials[column->type.id] : column->type_sql);
    if (definition->collation) sl_buffer_printf(sql, " COLLATE %s", definition->collation);
    if (spec->kind == SL_DEFAULT_GENERATED)
        sl_buffer_printf(sql, " GENERATED ALWAYS AS (%s) %s", spec->sql, spec->is_virtual ? "VIRTUAL" : "STORED");
    else if (spec->tree) sl_buffer_printf(sql, " DEFAULT (%s)", spec->sql);
    else if (spec->sql) sl_buffer_printf(sql, " %s", spec->sql);
    column->definition_sql = sl_arena_strdup(c->arena, sl_make_text(sql->data + start, sql->len - start));
    column->expression_sql = spec->tree || spec->kind == SL_DEFAULT_GENERATED ? spec->sql : nullptr;
    if (definition->not_null_name)
        sl_buffer_printf(sql, " CONSTRAINT %s", sl_sql_quote_identifier(definition->not_null_name, c->arena));
    if (column->not_null) sl_buffer_add_string(sql, " NOT NULL");
}

const char *sl_ddl_render_table(const sl_catalog *c, const sl_ddl_table *table) {
    sl_buffer sql = {};
    sl_buffer_printf(&sql, "CREATE %sTABLE %s (", table->unlogged ? "UNLOGGED " : "", table->resolved->sql_name);
    for (size_t i = 0; i < table->column_count; i++) {
        if (i) sl_buffer_add_string(&sql, ", ");
        add_column(c, &sql, &table->columns[i], &table->resolved->columns[i]);
    }
    for (size_t i = 0; i < table->constraints.count; i++) {
        const sl_ddl_constraint *check = &table->constraints.items[i];
        if (check->kind == SL_DDL_CHECK && !check->not_enforced) {
            sl_buffer_printf(&sql, ", CONSTRAINT %s CHECK (%s)", sl_sql_quote_identifier(check->name, c->arena),
                             check->sql);
            sl_names_add(&table->resolved->check_sql, sl_ddl_render_constraint(c, table, check), c->arena);
        }
    }
    table->resolved->path_sql = table->path.count ? sl_arena_printf(c->arena, "SET LOCAL search_path TO %s; ",
                                                                    sl_ddl_quote_list(c, table->path))
                                                  : "";
    sl_buffer_printf(&sql, ") %s", table->options);
    return finalize_statement(c, table->path, &sql);
}

const char *sl_ddl_render_partition(const sl_catalog *c, const sl_ddl_table *partition) {
    sl_buffer sql = {};
    sl_buffer_printf(&sql, "CREATE TABLE %s PARTITION OF %s %s %s", sl_ddl_quote_name(c, partition->name),
                     sl_ddl_quote_name(c, partition->partition_of->name), partition->bound, partition->options);
    return finalize_statement(c, partition->path, &sql);
}

/* `code` is PostgreSQL's referential action code. Returns NULL for NO ACTION. */
static const char *get_action_sql(char code) {
    switch (code) {
    case 'r': return "RESTRICT";
    case 'c': return "CASCADE";
    case 'n': return "SET NULL";
    case 'd': return "SET DEFAULT";
    default: return nullptr;
    }
}

const char *sl_ddl_render_actions(const sl_catalog *c, const PgQuery__Constraint *foreign_key) {
    const char *on_delete = get_action_sql(*foreign_key->fk_del_action);
    const char *on_update = get_action_sql(*foreign_key->fk_upd_action);
    sl_buffer sql = {};
    if (on_delete) sl_buffer_printf(&sql, "ON DELETE %s", on_delete);
    if (foreign_key->n_fk_del_set_cols)
        sl_buffer_printf(
            &sql, " (%s)",
            sl_ddl_quote_list(c, sl_ddl_get_strings(c, foreign_key->fk_del_set_cols, foreign_key->n_fk_del_set_cols)));
    if (on_update) sl_buffer_printf(&sql, " ON UPDATE %s", on_update);
    return finalize_statement(c, (sl_names){}, &sql);
}

static const char *render_reference_columns(const sl_catalog *c, const sl_ddl_constraint *key, sl_names columns) {
    if (!key->is_temporal || columns.count < 2) return sl_ddl_quote_list(c, columns);
    return sl_arena_printf(c->arena, "%s, PERIOD %s",
                           sl_ddl_quote_list(c, (sl_names){columns.items, columns.count - 1}),
                           sl_sql_quote_identifier(columns.items[columns.count - 1], c->arena));
}

static void add_reference(const sl_catalog *c, sl_buffer *sql, const sl_ddl_constraint *key) {
    const PgQuery__Constraint *tree = key->tree;
    const sl_ddl_name declared = sl_ddl_get_relation_name(tree->pktable);
    const sl_ddl_table *parent = sl_ddl_find_table(c, key->path, declared);
    const char *actions = sl_ddl_render_actions(c, tree);
    sl_buffer_printf(sql, "FOREIGN KEY (%s) REFERENCES %s", render_reference_columns(c, key, key->columns),
                     sl_ddl_quote_name(c, parent ? parent->name : declared));
    if (tree->n_pk_attrs)
        sl_buffer_printf(sql, " (%s)",
                         render_reference_columns(c, key, sl_ddl_get_strings(c, tree->pk_attrs, tree->n_pk_attrs)));
    sl_buffer_printf(sql, "%s%s%s", *tree->fk_matchtype == 'f' ? " MATCH FULL" : "", *actions ? " " : "", actions);
}

const char *sl_ddl_render_constraint(const sl_catalog *c, const sl_ddl_table *table,
                                     const sl_ddl_constraint *constraint) {
    if (constraint->is_index) return sl_ddl_apply_search_path(c, constraint->path, constraint->sql);
    sl_buffer sql = {};
    sl_buffer_printf(&sql, "ALTER TABLE %s ADD CONSTRAINT %s ", sl_ddl_quote_name(c, table->name),
                     sl_sql_quote_identifier(constraint->name, c->arena));
    switch (constraint->kind) {
    case SL_DDL_CHECK:
        sl_buffer_printf(&sql, "CHECK (%s)%s", constraint->sql, constraint->not_enforced ? " NOT ENFORCED" : "");
        return finalize_statement(c, constraint->path, &sql);
    case SL_DDL_UNCHECKED:
        sl_buffer_add_string(&sql, constraint->sql);
        return finalize_statement(c, constraint->path, &sql);
    case SL_DDL_FOREIGN: add_reference(c, &sql, constraint); break;
    default:
        sl_buffer_printf(&sql, "%s%s (%s%s)", constraint->kind == SL_DDL_PRIMARY ? "PRIMARY KEY" : "UNIQUE",
                         constraint->nulls_not_distinct ? " NULLS NOT DISTINCT" : "",
                         sl_ddl_quote_list(c, constraint->columns), constraint->is_temporal ? " WITHOUT OVERLAPS" : "");
        if (constraint->included.count)
            sl_buffer_printf(&sql, " INCLUDE (%s)", sl_ddl_quote_list(c, constraint->included));
    }
    if (constraint->not_enforced) sl_buffer_add_string(&sql, " NOT ENFORCED");
    if (constraint->deferrable)
        sl_buffer_printf(&sql, " DEFERRABLE%s", constraint->deferred ? " INITIALLY DEFERRED" : "");
    return finalize_statement(c, (sl_names){}, &sql);
}
