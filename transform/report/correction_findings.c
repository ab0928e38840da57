#include "transform/report/correction_findings.h"

/* Such a file may have the rows that a line is for. */
static bool has_held_input(const sl_transform *transform, const sl_table *table) {
    const sl_table_stats *stats = &transform->results[table->index].stats;
    for (size_t i = 0; i < stats->input_count; i++) {
        const sl_manifest_entry *entry = stats->inputs[i].entry;
        if (entry ? !entry->replaced && transform->holds[entry - transform->staging->entries]
                  : stats->inputs[i].hold != nullptr)
            return true;
    }
    return false;
}

sl_correction_usage sl_start_correction_usage(sl_transform *transform) {
    const sl_project *project = transform->project;
    const sl_correction_usage usage = {
        &project->corrections, sl_arena_alloc(&transform->arena, project->corrections.count, sizeof(atomic_bool))};
    bool *is_held = sl_arena_alloc(&transform->arena, project->table_count, sizeof *is_held);
    for (size_t i = 0; i < project->table_count; i++) is_held[i] = has_held_input(transform, &project->tables[i]);
    for (size_t i = 0; i < project->corrections.count; i++) {
        const sl_correction *correction = &project->corrections.items[i];
        const size_t table_index = correction->table->index;
        usage.is_used[i] = correction->is_repeat || is_held[table_index] ||
                           transform->results[table_index].stats.applied_corrections[correction->table_ordinal] == '1';
    }
    return usage;
}

sl_finding_status sl_apply_accept_lines(const sl_correction_usage *usage, const sl_finding *finding) {
    const sl_cause *cause = finding->cause;
    const sl_correction *correction =
        sl_find_accept_line(usage->corrections, cause->table, cause->column, finding->value, finding->key);
    if (!correction || cause->action == SL_HELD) return finding->status;
    usage->is_used[correction - usage->corrections->items] = true;
    return finding->status == SL_STATUS_SUPERSEDED ? SL_STATUS_SUPERSEDED : SL_STATUS_ACCEPTED;
}

bool sl_get_unused_correction_warning(const sl_correction_usage *usage, sl_transform *transform, size_t index,
                                      sl_hold *warning) {
    const sl_correction *correction = &usage->corrections->items[index];
    if (usage->is_used[index]) return false;
    const char *message = sl_arena_printf(
        &transform->arena, "this %s line matches no %s of %s", sl_get_correction_action_name(correction->action),
        correction->action == SL_CORRECTION_ACCEPT ? "finding" : "row", correction->table->label);
    *warning = (sl_hold){.cause = {.action = SL_WARNED,
                                   .table = correction->table->label,
                                   .rule = SL_UNUSED_CORRECTION_RULE,
                                   .column = correction->column,
                                   .message = message,
                                   .fix = "Copy its value and key from inconsistencies.csv, or remove the line.",
                                   .parent = ""},
                         .value = sl_text_from_cstr(correction->value),
                         .line = (uint32_t)correction->line};
    return true;
}
