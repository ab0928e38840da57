/* Compiles replace_by: the columns whose rows one version of a group replaces together. */
#include "base/memory.h"
#include "transform/plan/binder.h"

static bool is_outer_column(const sl_plan *plan, size_t column_index) {
    const sl_rules *rules = &plan->table->rules;
    const char *name = plan->input_columns[column_index].name;
    bool is_found = rules->from.count && sl_name_find(plan->schema->headers, name) != SL_NAME_NOT_FOUND;
    for (size_t i = 0; i < rules->source_count; i++)
        is_found |= sl_source_find_column(rules->sources[i], plan->schema->headers, name) != SL_NAME_NOT_FOUND;
    return is_found && (int32_t)column_index != plan->unnest_column;
}

static void add_group_column(sl_plan *plan, size_t target_index) {
    *SL_ARENA_APPEND(&plan->arena, plan->group_indexes.items, plan->group_indexes.count) = target_index;
}

static void add_outer_key_columns(sl_plan *plan) {
    for (size_t i = 0; i < plan->key_indexes.count; i++) {
        const sl_column_indexes dependencies = plan->targets[plan->key_indexes.items[i]].dependencies;
        bool is_outer = true;
        for (size_t j = 0; j < dependencies.count; j++) is_outer &= is_outer_column(plan, dependencies.items[j]);
        if (is_outer) add_group_column(plan, plan->key_indexes.items[i]);
    }
}

bool sl_compile_groups(sl_binder *binder, sl_error *err) {
    sl_plan *plan = binder->plan;
    const sl_rules *rules = &plan->table->rules;
    if (!rules->replace_by.text && plan->unnest_column >= 0) add_outer_key_columns(plan);
    /* In the order of the key, so that the columns form a prefix of it where they can. */
    const sl_column_indexes lists[] = {plan->schema->key, rules->replace_by_columns};
    for (size_t list = 0; list < SL_COUNT(lists); list++)
        for (size_t i = 0; i < lists[list].count; i++) {
            const size_t declared = lists[list].items[i];
            const int32_t index = sl_find_output_column(plan->schema->columns, plan->schema->column_count, declared);
            if (index < 0 && plan->schema->has_input)
                return sl_fail(err, SL_BAD_SETUP, "only the database fills column \"%s\"",
                               plan->table->columns[declared].name) ||
                       sl_fail_hint(err, "Choose columns that the exports have.") ||
                       sl_fail_at(err, rules->replace_by.file, rules->replace_by.line);
            if (index >= 0 && sl_has_column(rules->replace_by_columns, declared) &&
                !sl_has_column(plan->group_indexes, (size_t)index))
                add_group_column(plan, (size_t)index);
        }
    return true;
}
