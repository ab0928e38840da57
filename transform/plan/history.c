/* Compiles [table] history. plan->key identifies the entity; the processed file's key has valid_from too. */
#include "base/memory.h"
#include "transform/plan/binder.h"

static bool is_column_reference(const sl_node *node, const char *name) {
    if (!node || node->node_case != PG_QUERY__NODE__NODE_COLUMN_REF) return false;
    const char *last_name = sl_sql_get_last_name(node->column_ref->fields, node->column_ref->n_fields);
    return last_name && sl_name_equal(last_name, name);
}

static bool is_valid_to(const sl_node *node, void *context) {
    const sl_table *table = ((const sl_plan *)context)->table;
    return is_column_reference(node, table->columns[table->rules.valid_to_column].name);
}

bool sl_reads_valid_to(sl_plan *plan, const sl_config_entry *expression) {
    const sl_node *tree =
        plan->table->rules.history.text ? sl_sql_parse_expression(expression, &plan->arena, &(sl_error){}) : nullptr;
    return tree && sl_sql_any_node(tree, is_valid_to, plan);
}

bool sl_is_implied_by_history(const sl_plan *plan, const sl_node *condition) {
    const sl_table *table = plan->table;
    if (!table->rules.history.text) return false;
    if (condition->node_case == PG_QUERY__NODE__NODE_BOOL_EXPR) {
        const PgQuery__BoolExpr *junction = condition->bool_expr;
        for (size_t i = 0; junction->boolop == PG_QUERY__BOOL_EXPR_TYPE__OR_EXPR && i < junction->n_args; i++)
            if (sl_is_implied_by_history(plan, junction->args[i])) return true;
        return false;
    }
    if (condition->node_case != PG_QUERY__NODE__NODE_A_EXPR) return false;
    const PgQuery__AExpr *comparison = condition->a_expr;
    if (comparison->kind != PG_QUERY__A__EXPR__KIND__AEXPR_OP) return false;
    const char *symbol = sl_sql_get_last_name(comparison->name, comparison->n_name);
    const bool is_less = strcmp(symbol, "<") == 0 || strcmp(symbol, "<=") == 0;
    return (is_less || strcmp(symbol, ">") == 0 || strcmp(symbol, ">=") == 0) &&
           is_column_reference(is_less ? comparison->lexpr : comparison->rexpr,
                               table->columns[table->rules.valid_from_column].name) &&
           is_column_reference(is_less ? comparison->rexpr : comparison->lexpr,
                               table->columns[table->rules.valid_to_column].name);
}

static bool fail_at_setting(const sl_plan *plan, sl_error *err) {
    return sl_fail_at(err, plan->table->rules.history.file, plan->table->rules.history.line);
}

/* valid_from is a copy of the first column of `latest`. valid_to is NULL until the versions are sorted. */
bool sl_list_history_sets(sl_binder *binder, sl_config_entries *sets, sl_error *err) {
    sl_plan *plan = binder->plan;
    const sl_rules *rules = &plan->table->rules;
    *sets = (sl_config_entries){};
    if (!rules->history.text) return true;
    const sl_column *valid_from = &plan->table->columns[rules->valid_from_column];
    const char *latest = rules->latest.items[0].text;
    sl_binding value = {};
    sl_binder_begin_expr(binder);
    if (!sl_binder_bind(binder, latest, SL_BIND_VALUE, &value, err)) return fail_at_setting(plan, err);
    if (value.is_untyped || value.type.id != valid_from->type.id)
        return sl_fail(err, SL_BAD_SETUP, "\"latest\" column \"%s\" does not have the type of \"%s\", which is %s",
                       latest, valid_from->name, valid_from->type_sql) ||
               sl_fail_hint(err, "Declare both with one type, or cast it to %s in a scratch column under [set].",
                            valid_from->type_sql) ||
               fail_at_setting(plan, err);
    *sets = (sl_config_entries){sl_arena_alloc(&plan->arena, 2, sizeof(sl_config_entry)), 2};
    sets->items[0] = sets->items[1] = rules->history;
    sets->items[0].name = valid_from->name;
    sets->items[0].text = sl_sql_quote_identifier(latest, &plan->arena);
    sets->items[1].name = plan->table->columns[rules->valid_to_column].name;
    sets->items[1].text = "NULL";
    return true;
}

static bool is_named_in_order(sl_plan *plan, const char *name) {
    const sl_config_entry *order = &plan->table->rules.order;
    sl_tokens tokens;
    if (!order->text || !sl_sql_tokenize(order, &plan->arena, &tokens, &(sl_error){})) return false;
    for (size_t i = 0; i < tokens.count; i++)
        if (sl_name_equal(sl_sql_get_source_text(order->text, tokens, i, i + 1, &plan->arena), name)) return true;
    return false;
}

static bool check_constraints(sl_plan *plan, sl_error *err) {
    const sl_table *table = plan->table;
    sl_names key = {};
    for (size_t i = 0; i < plan->schema->key.count; i++)
        sl_names_add(&key, table->columns[plan->schema->key.items[i]].name, &plan->arena);
    if (plan->unique_count)
        return sl_fail(err, SL_BAD_SETUP, "the rows of one key's history could collide in the unique key (%s)",
                       plan->uniques[0].column) ||
               sl_fail_hint(err, "In " SL_DDL_FILE ", make that key (%s), or remove it.",
                            sl_names_join(key, ", ", &plan->arena));
    if (plan->self_reference_count || plan->has_self_lookup)
        return sl_fail(err, SL_BAD_SETUP, "table \"%s\" has history, so it cannot refer to itself", table->label) ||
               sl_fail_hint(err, "Refer to a table that has one row for each key.");
    const sl_config_entries lists[] = {table->rules.checks, table->rules.warnings};
    const char *valid_to = table->columns[table->rules.valid_to_column].name;
    bool is_read = is_named_in_order(plan, valid_to);
    for (size_t list = 0; list < SL_COUNT(lists); list++)
        for (size_t i = 0; i < lists[list].count; i++) is_read |= sl_reads_valid_to(plan, &lists[list].items[i]);
    if (is_read)
        return sl_fail(err, SL_BAD_SETUP, "column \"%s\" is not known yet in \"order\", [check] and [warn]",
                       valid_to) ||
               sl_fail_hint(err, "Use it in another table, with: from = %s", table->label);
    return true;
}

bool sl_compile_history(sl_binder *binder, sl_error *err) {
    sl_plan *plan = binder->plan;
    const sl_rules *rules = &plan->table->rules;
    if (!rules->history.text || !plan->key.count) return true;
    plan->has_history = true;
    plan->key_may_be_null = false;
    plan->latest_indexes = (sl_column_indexes){}; /* load compares no versions: valid_from is in the key */
    for (size_t i = 0; i < plan->target_count; i++) {
        sl_target *target = &plan->targets[i];
        const size_t declared = (size_t)target->column->column_index;
        const bool is_in_key = sl_has_column(plan->schema->key, declared);
        if (declared == rules->valid_from_column) plan->valid_from_index = i;
        if (declared == rules->valid_to_column) {
            plan->valid_to_index = i;
            target->default_expr = nullptr;
        }
        target->not_null |= is_in_key;
        target->is_history_attribute = !is_in_key;
        for (size_t l = 0; l < rules->latest.count; l++)
            target->is_history_attribute &= strcmp(rules->latest.items[l].text, target->column->name) != 0;
    }
    return check_constraints(plan, err) || fail_at_setting(plan, err);
}
