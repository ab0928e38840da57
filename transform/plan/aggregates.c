/* Compiles [aggregate] and `pivot`. Inside an aggregate call, names resolve to the input's columns; outside it, to the
 * key and to earlier [aggregate] entries. */
#include "base/memory.h"
#include "transform/plan/binder.h"

static bool bind_result(void *context, const char *name, sl_binding_mode, sl_binding *out, sl_error *err) {
    const sl_plan *plan = ((const sl_binder *)context)->plan;
    for (size_t i = plan->results.count; i--;) {
        const sl_rule *rule = &plan->results.items[i];
        *out = (sl_binding){rule->column, rule->slot, rule->type, false};
        if (sl_name_equal(rule->column, name) && (rule->column[0] == '_') == (name[0] == '_')) return true;
    }
    for (size_t i = 0; i < plan->target_count; i++) {
        const sl_processed_column *column = plan->targets[i].column;
        *out = (sl_binding){column->name, (int32_t)i, column->type, false};
        if (sl_name_equal(column->name, name)) return true;
    }
    return sl_fail(err, SL_BAD_SETUP, "column \"%s\" is not in the key, so a group has no single value for it", name) ||
           sl_fail_hint(err, "Put it inside an aggregate, such as min(%s).", name);
}

static int32_t add_aggregate(void *context, const sl_aggregate_call *call) {
    sl_plan *plan = ((sl_binder *)context)->plan;
    size_t count = plan->aggregate_count;
    *SL_ARENA_APPEND(&plan->arena, plan->aggregate_slots, count) = (int32_t)plan->result_slot_count;
    *SL_ARENA_APPEND(&plan->arena, plan->aggregates, plan->aggregate_count) = *call;
    return (int32_t)plan->result_slot_count++;
}

static bool compile_result(sl_binder *b, const sl_scope *scope, const sl_config_entry *entry, sl_error *err) {
    sl_plan *plan = b->plan;
    const sl_table *table = plan->table;
    const bool is_column = !table->rules.pivot.text && entry->name[0] != '_';
    const int32_t declared = is_column ? sl_table_find_column(table, entry->name) : -1;
    if (is_column && declared < 0)
        return sl_fail(err, SL_BAD_SETUP, "column \"%s\" does not exist in table \"%s\"", entry->name, table->label) ||
               sl_hint_nearest(err, sl_table_get_column_names(table, &plan->arena), entry->name) ||
               sl_fail_at(err, entry->file, entry->line);
    if (is_column && sl_has_column(plan->schema->key, (size_t)declared))
        return sl_fail(err, SL_BAD_SETUP, "column \"%s\" is in the key, by which the rows are grouped", entry->name) ||
               sl_fail_hint(err, "Compute it under [set].") || sl_fail_at(err, entry->file, entry->line);
    sl_expr *expr = sl_expr_compile(entry, scope, is_column ? &table->columns[declared].type : nullptr, err);
    if (!expr) return false;
    *SL_ARENA_APPEND(&plan->arena, plan->results.items, plan->results.count) =
        (sl_rule){expr, entry, is_column ? table->columns[declared].name : entry->name,
                  (int32_t)plan->result_slot_count++, sl_expr_get_type(expr)};
    return true;
}

/* [set] runs before grouping, so a non-key column that only [set] computes would stay NULL. */
static bool check_sets_are_used(const sl_binder *b, sl_error *err) {
    const sl_plan *plan = b->plan;
    const sl_config_entries sets = plan->table->rules.sets;
    for (const sl_config_entry *entry = sets.items; entry && entry < sets.items + sets.count; entry++) {
        sl_binding unused = {};
        sl_error ignored = {};
        if (entry->name[0] == '_' || sl_table_find_column(plan->table, entry->name) < 0 ||
            bind_result((void *)b, entry->name, SL_BIND_VALUE, &unused, &ignored))
            continue;
        return sl_fail(err, SL_BAD_SETUP, "column \"%s\" is set before the rows are grouped, and is not in the key",
                       entry->name) ||
               sl_fail_hint(err, "Move the line under [aggregate].") || sl_fail_at(err, entry->file, entry->line);
    }
    return true;
}

bool sl_compile_aggregates(sl_binder *binder, sl_error *err) {
    sl_plan *plan = binder->plan;
    const sl_rules *rules = &plan->table->rules;
    sl_binding pivot = {};
    if (rules->pivot.text) {
        if (!sl_binder_bind(binder, rules->pivot.text, SL_BIND_VALUE, &pivot, err))
            return sl_fail_at(err, rules->pivot.file, rules->pivot.line);
        sl_tuple_add(binder, &plan->pivot, pivot.slot, pivot.type);
    }
    sl_scope scope = binder->scope;
    scope.bind_column = bind_result;
    scope.row_scope = &binder->scope;
    scope.add_aggregate = add_aggregate;
    plan->result_slot_count = plan->target_count;
    for (size_t i = 0; i < rules->aggregates.count; i++)
        if (!compile_result(binder, &scope, &rules->aggregates.items[i], err)) return false;
    return check_sets_are_used(binder, err);
}
