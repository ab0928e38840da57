/* alter.c: ALTER TABLE, applied to the table definition instead of being stored as a statement. */
#include "project/ddl/catalog.h"

#define COMMAND(name) PG_QUERY__ALTER_TABLE_TYPE__AT_##name

static void drop_column(sl_ddl_table *table, sl_ddl_column *column) {
    sl_ddl_constraints *constraints = &table->constraints;
    for (size_t i = constraints->count; i-- > 0;)
        if (sl_names_contain(constraints->items[i].columns, column->name) ||
            sl_names_contain(constraints->items[i].included, column->name))
            sl_ddl_remove_constraint(constraints, &constraints->items[i]);
    table->column_count--;
    memmove(column, column + 1, (size_t)(table->columns + table->column_count - column) * sizeof *column);
}

/* Applies DROP IDENTITY or DROP EXPRESSION. `is_present` is whether `column` has that `property`. */
static bool drop_generation(const sl_catalog *c, sl_ddl_column *column, const PgQuery__AlterTableCmd *command,
                            bool is_present, const char *property) {
    if (is_present) column->default_spec = (sl_ddl_default){};
    return is_present || command->missing_ok ||
           sl_ddl_fail(c, c->sql.line, "column \"%s\" is not %s", column->name, property);
}

/* `start` is the index of the command's first token. */
static bool alter_column(sl_catalog *c, sl_ddl_table *table, const PgQuery__AlterTableCmd *command, size_t start) {
    if (table->partition_of) return true; /* rows are inserted through the parent, using its columns */
    if (command->subtype == COMMAND(DropColumn) && command->missing_ok && !sl_ddl_find_column(table, command->name))
        return true;
    sl_ddl_column *column =
        sl_ddl_require_column(c, table, command->name, sl_ddl_get_line(c, c->tokens.items[start]->start));
    if (!column) return false;
    const sl_ddl_default spec = column->default_spec;
    const bool is_generated = spec.kind == SL_DEFAULT_GENERATED;
    if (sl_ddl_find_clause(c, SL_DDL_SET_EXPRESSION, start, sl_ddl_find_item_end(c, start))) {
        sl_ddl_set_generated(c, column, command->def, start, spec.is_virtual);
        return is_generated || sl_ddl_fail(c, c->sql.line, "column \"%s\" is not generated", column->name);
    }
    switch (command->subtype) {
    case COMMAND(DropIdentity): return drop_generation(c, column, command, spec.sql && !spec.tree, "an identity");
    case COMMAND(DropExpression): return drop_generation(c, column, command, is_generated, "generated");
    case COMMAND(DropColumn): drop_column(table, column); return true;
    case COMMAND(SetNotNull): column->not_null = true; return true;
    case COMMAND(DropNotNull):
        column->not_null = false;
        column->not_null_name = nullptr;
        return true;
    case COMMAND(AddIdentity):
        return sl_ddl_read_clauses(c, table->name, column, &table->constraints, &command->def, 1);
    case COMMAND(AlterColumnType):
        column->type = sl_ddl_read_type(c, command->def->column_def->type_name, nullptr, 0);
        column->collation = sl_ddl_get_collation(c, command->def->column_def);
        return true;
    default: /* sets or drops a default */
        column->default_spec = (sl_ddl_default){};
        if (command->def)
            sl_ddl_set_default(c, column, command->def, sl_ddl_find_token(c, start, PG_QUERY__TOKEN__DEFAULT) + 1,
                               sl_ddl_find_item_end(c, start));
        return true;
    }
}

/* Returns false if no NOT NULL constraint of `table` has this declared or generated `name`. */
static bool drop_not_null(const sl_catalog *c, sl_ddl_table *table, const char *name) {
    for (size_t i = 0; i < table->column_count; i++) {
        sl_ddl_column *column = &table->columns[i];
        if (!column->not_null ||
            strcmp(name, column->not_null_name
                             ? column->not_null_name
                             : sl_arena_printf(c->arena, "%s_%s_not_null", table->name.name, column->name)) != 0)
            continue;
        column->not_null = false;
        column->not_null_name = nullptr;
        return true;
    }
    return false;
}

static bool drop_constraint(sl_catalog *c, sl_ddl_table *table, const PgQuery__AlterTableCmd *command) {
    sl_ddl_constraint *constraint = sl_ddl_find_constraint(table->constraints, command->name);
    if (constraint) sl_ddl_remove_constraint(&table->constraints, constraint);
    return constraint || drop_not_null(c, table, command->name) || command->missing_ok ||
           sl_ddl_fail(c, c->sql.line, "table \"%s\" has no constraint \"%s\"", table->name.name, command->name);
}

static bool attach_partition(sl_catalog *c, sl_ddl_table *table, const PgQuery__PartitionCmd *attach) {
    sl_ddl_table *partition = sl_ddl_require_table(c, c->path, sl_ddl_get_relation_name(attach->name), c->sql.line);
    if (!partition) return false;
    for (const sl_ddl_table *ancestor = table; ancestor; ancestor = ancestor->partition_of)
        if (ancestor == partition) return sl_ddl_fail(c, c->sql.line, "a table cannot be a partition of itself");
    partition->partition_of = table;
    table->has_partitions = true;
    partition->bound = sl_ddl_get_text(c, sl_ddl_find_name_end(c, attach->name), c->tokens.count);
    return true;
}

static bool is_ignored(const PgQuery__AlterTableCmd *command) {
    const PgQuery__AlterTableType type = command->subtype;
    return type == COMMAND(ChangeOwner) || type == COMMAND(ValidateConstraint) || type == COMMAND(SetTableSpace) ||
           type == COMMAND(DropOids) || type == COMMAND(ClusterOn) || type == COMMAND(DropCluster);
}

static bool apply_command(sl_catalog *c, sl_ddl_table *table, const PgQuery__AlterTableCmd *command, size_t start) {
    switch (command->subtype) {
    case COMMAND(ColumnDefault):
    case COMMAND(DropNotNull):
    case COMMAND(SetNotNull):
    case COMMAND(DropExpression):
    case COMMAND(DropColumn):
    case COMMAND(AlterColumnType):
    case COMMAND(AddIdentity):
    case COMMAND(DropIdentity): return alter_column(c, table, command, start);
    case COMMAND(AddColumn):
        return (command->missing_ok && sl_ddl_find_column(table, command->def->column_def->colname)) ||
               sl_ddl_add_column(c, table, command->def->column_def);
    case COMMAND(AddConstraint): return sl_ddl_add_table_constraint(c, table, command->def->constraint);
    case COMMAND(DropConstraint): return drop_constraint(c, table, command);
    case COMMAND(AttachPartition): return attach_partition(c, table, command->def->partition_cmd);
    case COMMAND(DetachPartition):
    case COMMAND(AddInherit):
    case COMMAND(AddOf):
        return sl_ddl_fail_unsupported(c, "this form of ALTER TABLE", "Write the table as it should finally be.");
    case COMMAND(AlterConstraint):
        if (!sl_ddl_read_enforcement(c, sl_ddl_find_constraint(table->constraints, command->def->constraint->conname),
                                     start, sl_ddl_find_item_end(c, start)))
            return false;
        [[fallthrough]];
    default: /* storage, triggers, row security: no effect on row validity */
        const char *sql = sl_arena_printf(c->arena, "ALTER TABLE %s %s", sl_ddl_quote_name(c, table->name),
                                          sl_ddl_get_text(c, start, sl_ddl_find_item_end(c, start)));
        sl_names_add(&table->post_key_sql, sl_ddl_apply_search_path(c, c->path, sql), c->arena);
        return true;
    }
}

/* pg_dump --clean starts by dropping parts of tables that are not yet defined. */
static bool is_drop(const PgQuery__AlterTableCmd *command) {
    return command->subtype == COMMAND(DropConstraint) || command->subtype == COMMAND(DropColumn) ||
           (command->subtype == COMMAND(ColumnDefault) && !command->def);
}

bool sl_ddl_alter_table(sl_catalog *c, const PgQuery__AlterTableStmt *alter) {
    const PgQuery__AlterTableCmd *first = alter->cmds[0]->alter_table_cmd;
    if (alter->objtype == PG_QUERY__OBJECT_TYPE__OBJECT_INDEX) {
        /* Creating the parent's index also creates this one. */
        if (first->subtype == COMMAND(AttachPartition))
            sl_ddl_drop_index(c, sl_ddl_get_relation_name(first->def->partition_cmd->name), true);
        return true;
    }
    if (alter->objtype != PG_QUERY__OBJECT_TYPE__OBJECT_TABLE) return true;
    const sl_ddl_name name = sl_ddl_get_relation_name(alter->relation);
    sl_ddl_table *table = sl_ddl_find_table(c, c->path, name);
    size_t start = sl_ddl_find_name_end(c, alter->relation);
    start += sl_ddl_is_token(c, start, '*') || sl_ddl_is_token(c, start, ')');
    for (size_t i = 0; i < alter->n_cmds && start < c->tokens.count; i++, start = sl_ddl_find_item_end(c, start) + 1) {
        const PgQuery__AlterTableCmd *command = alter->cmds[i]->alter_table_cmd;
        if (is_ignored(command)) continue;
        if (!table && !is_drop(command)) return alter->missing_ok || sl_ddl_attach_statement(c, name);
        if (table && !apply_command(c, table, command, start)) return false;
    }
    return true;
}
