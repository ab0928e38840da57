#include "transform/plan/correction_plan.h"

sl_names sl_split_tuple_text(const char *text, sl_arena *arena) {
    sl_names parts = {};
    for (char *rest = sl_arena_copy_string(arena, text); rest;) sl_names_add(&parts, strsep(&rest, "|"), arena);
    return parts;
}

static sl_names list_column_names(const sl_plan *plan, sl_arena *arena) {
    sl_names names = sl_table_get_column_names(plan->table, arena), all = {};
    for (size_t i = 0; i < names.count; i++) sl_names_add(&all, names.items[i], arena);
    for (size_t i = 0; i < plan->input_column_count; i++) sl_names_add(&all, plan->input_columns[i].name, arena);
    for (size_t i = 0; i < plan->sets.count; i++) sl_names_add(&all, plan->sets.items[i].column, arena);
    return all;
}

/* A column's own name may contain `|`. */
static sl_names split_column_cell(const char *cell, sl_names known_names, sl_arena *arena) {
    if (!sl_names_contain(known_names, cell)) return sl_split_tuple_text(cell, arena);
    sl_names names = {};
    sl_names_add(&names, cell, arena);
    return names;
}

static bool validate_correction(const sl_correction *correction, const sl_plan *plan, sl_arena *arena, sl_error *err) {
    if (!correction->column[0] && correction->action == SL_CORRECTION_ACCEPT) return true;
    if (!correction->column[0])
        return sl_fail(err, SL_BAD_SETUP, "replace needs a column") ||
               sl_fail_hint(err, "A finding without a column can only be accepted, or corrected in the export.");
    const sl_names known_names = list_column_names(plan, arena);
    const sl_names names = split_column_cell(correction->column, known_names, arena);
    for (size_t i = 0; i < names.count; i++)
        if (!sl_names_contain(known_names, names.items[i]))
            return sl_fail(err, SL_BAD_SETUP, "column \"%s\" does not exist in table \"%s\"", names.items[i],
                           plan->table->label) ||
                   sl_hint_nearest(err, known_names, names.items[i]);
    return names.count == 1 || correction->action == SL_CORRECTION_ACCEPT ||
           sl_split_tuple_text(correction->replacement, arena).count == names.count ||
           sl_fail(err, SL_BAD_SETUP, "the replacement \"%s\" must have %zu values joined by |, one for each of %s",
                   correction->replacement, names.count, correction->column);
}

bool sl_validate_corrections(const sl_corrections *corrections, sl_plan *const *plans, sl_arena *arena, sl_error *err) {
    for (size_t i = 0; i < corrections->count; i++) {
        const sl_correction *correction = &corrections->items[i];
        sl_arena_reset(arena);
        if (!validate_correction(correction, plans[correction->table->index], arena, err))
            return sl_fail_at(err, SL_CORRECTIONS_FILE, correction->line);
    }
    return true;
}

/* False for a conversion that the compiler added. */
static bool is_config_set(const sl_plan *plan, const sl_rule *rule) {
    const sl_config_entries sets = plan->table->rules.sets;
    for (size_t i = 0; i < sets.count; i++)
        if (rule->entry == &sets.items[i]) return true;
    return false;
}

static sl_corrected_column resolve_column(const sl_plan *plan, const char *name) {
    sl_corrected_column column = {.name = name, .input_column = -1, .output_slot = SL_NO_SLOT};
    for (size_t i = 0; i < plan->input_column_count; i++)
        if (strcmp(plan->input_columns[i].name, name) == 0) column.input_column = (int32_t)i;
    for (size_t i = 0; i < plan->sets.count; i++) {
        const sl_rule *rule = &plan->sets.items[i];
        if (strcmp(rule->column, name) != 0 || !is_config_set(plan, rule)) continue;
        column.set = rule;
        column.output_slot = rule->slot;
        column.output_type = rule->type;
    }
    for (size_t i = 0; i < plan->target_count; i++) {
        if (strcmp(plan->targets[i].column->name, name) != 0) continue;
        column.output_slot = plan->targets[i].slot;
        column.output_type = plan->targets[i].column->type;
    }
    return column;
}

sl_correction_plan sl_plan_corrections(const sl_corrections *corrections, const sl_plan *plan, sl_arena *arena) {
    sl_correction_plan result = {};
    sl_names seen = {};
    for (size_t i = 0; plan->table->correction_count && i < corrections->count; i++) {
        const sl_correction *correction = &corrections->items[i];
        if (correction->table != plan->table || correction->action != SL_CORRECTION_REPLACE ||
            sl_names_contain(seen, correction->column))
            continue;
        sl_names_add(&seen, correction->column, arena);
        const sl_names names = split_column_cell(correction->column, list_column_names(plan, arena), arena);
        sl_correction_site site = {.name = correction->column};
        bool is_replaceable = true;
        for (size_t n = 0; n < names.count; n++) {
            const sl_corrected_column column = resolve_column(plan, names.items[n]);
            is_replaceable &= column.set || column.input_column >= 0;
            *SL_ARENA_APPEND(arena, site.columns, site.column_count) = column;
        }
        if (is_replaceable) *SL_ARENA_APPEND(arena, result.sites, result.site_count) = site;
    }
    return result;
}
