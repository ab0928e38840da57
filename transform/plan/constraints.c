/* Compiles the constraints of ddl.sql on an output row. A constraint that needs a value or a function that only the
 * database has is left to the database. */
#include "base/memory.h"
#include "transform/findings/finding.h"
#include "transform/plan/binder.h"
#include "transform/plan/check_validation.h"

static void compile_generated_columns(sl_binder *b) {
    sl_plan *plan = b->plan;
    for (size_t i = 0; i < plan->table->column_count; i++) {
        const sl_column *column = &plan->table->columns[i];
        if (column->default_kind != SL_DEFAULT_GENERATED || sl_reads_valid_to(plan, &column->default_sql)) continue;
        sl_config_entry *cast = sl_arena_alloc(&plan->arena, 1, sizeof *cast);
        *cast = column->default_sql;
        if (column->type.id == SL_NUMERIC)
            cast->text =
                sl_arena_printf(&plan->arena, "(%s)::%s", cast->text, sl_type_to_sql(&column->type, &plan->arena));
        sl_error unused = {};
        sl_binder_begin_expr(b);
        sl_expr *expr = sl_expr_compile(cast, &b->scope, &column->type, &unused);
        if (!expr) continue;
        const sl_rule rule = {expr, &column->default_sql, column->name, sl_binder_add_slot(b), column->type};
        *SL_ARENA_APPEND(&plan->arena, plan->derived.items, plan->derived.count) = rule;
        sl_binder_assign(b, column->name, rule.slot, rule.type);
    }
}

static bool reads_natural_key(const sl_node *node, void *context) {
    const sl_plan *plan = context;
    if (node->node_case != PG_QUERY__NODE__NODE_COLUMN_REF) return false;
    const char *name = sl_sql_get_last_name(node->column_ref->fields, node->column_ref->n_fields);
    for (size_t i = 0; name && i < plan->target_count; i++)
        if (plan->targets[i].column->id_table && strcmp(plan->targets[i].column->name, name) == 0) return true;
    return false;
}

/* Sets *expr to NULL if only the database can evaluate `check`. Fails if PostgreSQL would refuse it. */
static bool compile_check(sl_binder *b, const sl_config_entry *check, sl_expr **expr, sl_error *err) {
    sl_plan *plan = b->plan;
    const sl_project *project = b->request->project;
    const sl_type boolean = sl_make_type(SL_BOOLEAN);
    sl_error error = {};
    const sl_node *tree = sl_sql_parse_expression(check, &plan->arena, &error);
    bool has_type_error = false;
    sl_scope scope = b->scope;
    scope.is_constraint = true;
    scope.zone = project->zone;
    scope.has_type_error = &has_type_error;
    sl_binder_begin_expr(b);
    const bool needs_valid_to = tree && sl_reads_valid_to(plan, check) && !sl_is_implied_by_history(plan, tree);
    if (tree && !needs_valid_to && !sl_sql_any_node(tree, reads_natural_key, plan))
        *expr = sl_expr_compile(check, &scope, &boolean, &error);
    if (*expr) return true;
    if (has_type_error && !sl_calls_user_function(project, check, &plan->arena))
        return sl_fail(err, SL_BAD_SETUP, "CHECK \"%s\": %s", check->name, error.message) ||
               sl_fail_hint(err, "%s", error.hint) || sl_fail_at(err, check->file, check->line);
    return sl_validate_check_names(project, check, &plan->arena, err);
}

static bool compile_checks(sl_binder *b, sl_error *err) {
    sl_plan *plan = b->plan;
    for (size_t i = 0; i < plan->table->checks.count; i++) {
        const sl_config_entry *check = &plan->table->checks.items[i];
        sl_expr *expr = nullptr;
        if (!compile_check(b, check, &expr, err)) return false;
        if (expr)
            *SL_ARENA_APPEND(&plan->arena, plan->constraints.items, plan->constraints.count) =
                (sl_rule){expr, check, b->first_binding.name, b->first_binding.slot, b->first_binding.type};
        else *SL_ARENA_APPEND(&plan->arena, plan->unevaluated_checks.items, plan->unevaluated_checks.count) = i;
    }
    return true;
}

/* Returns false if the processed file lacks one of the `declared` columns. */
static bool find_targets(sl_binder *b, sl_column_indexes declared, sl_column_indexes *output_indexes,
                         const char **names) {
    sl_plan *plan = b->plan;
    sl_names list = {};
    for (size_t i = 0; i < declared.count; i++) {
        size_t index = 0;
        while (index < plan->target_count && plan->targets[index].column->column_index != (int32_t)declared.items[i])
            index++;
        if (index == plan->target_count) return false;
        *SL_ARENA_APPEND(&plan->arena, output_indexes->items, output_indexes->count) = index;
        sl_names_add(&list, plan->targets[index].column->name, &plan->arena);
    }
    *names = sl_names_join(list, "|", &plan->arena);
    return true;
}

static sl_tuple make_tuple(sl_binder *b, sl_column_indexes output_indexes) {
    sl_tuple tuple = {};
    for (size_t i = 0; i < output_indexes.count; i++)
        sl_tuple_add(b, &tuple, b->plan->row.slots[output_indexes.items[i]],
                     b->plan->row.types[output_indexes.items[i]]);
    return tuple;
}

static void compile_uniques(sl_binder *b) {
    sl_plan *plan = b->plan;
    for (size_t i = 0; i < plan->table->unique_count; i++) {
        const sl_unique *declared = &plan->table->uniques[i];
        bool implied = plan->key.count > 0 && !(declared->nulls_not_distinct && plan->key_may_be_null);
        for (size_t k = 0; k < plan->schema->key.count; k++)
            implied &= sl_has_column(declared->columns, plan->schema->key.items[k]);
        sl_secondary_unique unique = {.nulls_not_distinct = declared->nulls_not_distinct,
                                      .key_id = SL_FIRST_UNIQUE_KEY_ID + (uint32_t)i};
        if (implied || !find_targets(b, declared->columns, &unique.output_indexes, &unique.column)) continue;
        unique.values = make_tuple(b, unique.output_indexes);
        *SL_ARENA_APPEND(&plan->arena, plan->uniques, plan->unique_count) = unique;
    }
}

static bool have_same_key_encoding(sl_type a, sl_type b) {
    const bool integers = a.id >= SL_SMALLINT && a.id <= SL_BIGINT && b.id >= SL_SMALLINT && b.id <= SL_BIGINT;
    const bool texts = a.id >= SL_STRING && a.id <= SL_CHAR && b.id >= SL_STRING && b.id <= SL_CHAR;
    return integers || texts || a.id == b.id;
}

/* Also reorders *columns to match that key, so that an orphan's value prints like its parent's. */
static uint32_t find_parent_key_id(const sl_binder *b, const sl_table *parent, sl_column_indexes *columns) {
    for (uint32_t id = SL_TABLE_KEY_ID; id <= parent->unique_count; id++) {
        const sl_column_indexes key = id == SL_TABLE_KEY_ID ? b->request->schemas[parent->index].key
                                                            : parent->uniques[id - SL_FIRST_UNIQUE_KEY_ID].columns;
        if (!sl_have_same_columns(*columns, key)) continue;
        *columns = key;
        return id;
    }
    return SL_NO_KEY_ID;
}

static bool add_reference(sl_binder *b, sl_reference reference, sl_column_indexes parent_columns, sl_error *err) {
    sl_plan *plan = b->plan;
    reference.values = make_tuple(b, reference.output_indexes);
    reference.parent_key_id = find_parent_key_id(b, reference.parent, &parent_columns);
    for (size_t i = 0; i < reference.output_indexes.count; i++) {
        const sl_type type = reference.parent->columns[parent_columns.items[i]].type;
        const sl_processed_column *column = plan->targets[reference.output_indexes.items[i]].column;
        reference.values.types[i].variant = type.variant; /* the parent's type decides whether case matters */
        if (column->id_table || have_same_key_encoding(column->type, type)) continue;
        reference.values.types[i] = type;
        reference.values.slots[i] = sl_binder_add_conversion(b, &plan->derived, column->name, type, err);
        if (reference.values.slots[i] == SL_NO_SLOT) return false;
    }
    if (reference.parent != plan->table) {
        reference.probe_index = sl_binder_add_probe(
            b, (sl_probe){.table = reference.parent, .key_columns = parent_columns, .value_column = -1});
        *SL_ARENA_APPEND(&plan->arena, plan->references, plan->reference_count) = reference;
        return true;
    }
    sl_column_indexes provided = {};
    const char *names = nullptr;
    if (!find_targets(b, parent_columns, &provided, &names)) return true;
    reference.provided = make_tuple(b, provided);
    *SL_ARENA_APPEND(&plan->arena, plan->self_references, plan->self_reference_count) = reference;
    return true;
}

/* Whether the two columns hold comparable data: plain values, or the same natural key. */
static bool is_checkable(const sl_binder *b, const sl_table *parent, size_t child_column, size_t parent_column) {
    const sl_output_schema *child_schema = b->plan->schema, *parent_schema = &b->request->schemas[parent->index];
    const int32_t child_index = sl_find_output_column(child_schema->columns, child_schema->column_count, child_column);
    const int32_t parent_index =
        sl_find_output_column(parent_schema->columns, parent_schema->column_count, parent_column);
    if (child_index < 0) return false;
    if (parent_index < 0) return !parent_schema->has_input && !child_schema->columns[child_index].id_table;
    return child_schema->columns[child_index].natural_column == parent_schema->columns[parent_index].natural_column;
}

static bool compile_foreign_key(sl_binder *b, const sl_foreign_key *declared, sl_error *err) {
    sl_arena *arena = &b->plan->arena;
    sl_column_indexes parent_columns = declared->parent_columns;
    find_parent_key_id(b, declared->parent, &parent_columns);
    sl_column_indexes child_columns = {};
    for (size_t i = 0; i < parent_columns.count; i++) {
        size_t pair = 0;
        while (declared->parent_columns.items[pair] != parent_columns.items[i]) pair++;
        if (!is_checkable(b, declared->parent, declared->columns.items[pair], parent_columns.items[i])) return true;
        *SL_ARENA_APPEND(arena, child_columns.items, child_columns.count) = declared->columns.items[pair];
    }
    sl_reference reference = {.parent = declared->parent, .match_full = declared->match_full};
    return !find_targets(b, child_columns, &reference.output_indexes, &reference.column) ||
           add_reference(b, reference, parent_columns, err);
}

static bool compile_generated_id(sl_binder *b, size_t target_index, sl_error *err) {
    const sl_target *target = &b->plan->targets[target_index];
    const sl_table *parent = target->column->id_table;
    if (target->column->composite_key.count) return true; /* it was read from a kept row of the parent */
    size_t *pair = sl_arena_alloc_array(&b->plan->arena, 2, sizeof *pair);
    pair[0] = target_index;
    pair[1] = (size_t)sl_table_find_column(parent, target->column->natural_column);
    const sl_reference reference = {.parent = parent,
                                    .column = target->column->name,
                                    .output_indexes = {&pair[0], 1},
                                    .null_if_missing = !target->not_null};
    return add_reference(b, reference, (sl_column_indexes){&pair[1], 1}, err);
}

bool sl_compile_constraints(sl_binder *binder, sl_error *err) {
    const sl_plan *plan = binder->plan;
    binder->output_columns_only = true;
    binder->scope.bind_lookup = nullptr;
    compile_generated_columns(binder);
    if (!compile_checks(binder, err)) return false;
    compile_uniques(binder);
    for (size_t i = 0; i < plan->target_count; i++)
        if (plan->targets[i].column->id_table && !compile_generated_id(binder, i, err)) return false;
    for (size_t i = 0; i < plan->table->foreign_key_count; i++)
        if (!compile_foreign_key(binder, &plan->table->foreign_keys[i], err)) return false;
    return true;
}
