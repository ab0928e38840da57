#include "transform/dedup/grouping.h"

static bool is_hidden(const sl_scanner *scanner, const sl_target *target) {
    for (size_t i = 0; scanner->hidden_columns && i < target->dependencies.count; i++)
        if (scanner->hidden_columns[target->dependencies.items[i]]) return true;
    return false;
}

sl_grouping sl_choose_grouping(sl_scanner *scanner) {
    const sl_plan *plan = scanner->plan;
    if (plan->has_history) return (sl_grouping){};
    const bool is_explicit = plan->table->rules.replace_by.text, is_unnested = plan->unnest_column >= 0;
    size_t accumulating_count = 0;
    for (size_t i = 0; i < scanner->input_count; i++)
        accumulating_count += scanner->inputs[i].source && !sl_is_snapshot(&scanner->inputs[i]);
    if (!is_explicit && !is_unnested && !plan->unpivot && plan->key.count > 1 && accumulating_count)
        return (sl_grouping){.mode = SL_WATCHED_GROUPS,
                             .columns = {.slots = plan->key.slots, .types = plan->key.types, .count = 1}};
    if (!is_unnested && scanner->input_count < 2) return (sl_grouping){};
    sl_tuple columns = {.slots = sl_arena_alloc(&scanner->arena, plan->group_indexes.count, sizeof(int32_t)),
                        .types = sl_arena_alloc(&scanner->arena, plan->group_indexes.count, sizeof(sl_type))};
    bool is_prefix = true, has_input = is_explicit;
    for (size_t i = 0; i < plan->group_indexes.count; i++) {
        const sl_target *target = &plan->targets[plan->group_indexes.items[i]];
        if (is_hidden(scanner, target)) continue;
        is_prefix &= columns.count < plan->key.count && plan->key.slots[columns.count] == target->slot;
        has_input |= target->dependencies.count > 0;
        columns.slots[columns.count] = target->slot;
        columns.types[columns.count++] = target->column->type;
    }
    /* Constants alone would make the whole table one group. */
    if (!columns.count || !has_input) return (sl_grouping){};
    return (sl_grouping){.mode = is_prefix ? SL_PREFIX_GROUPS : SL_SEPARATE_GROUPS, .columns = columns};
}

bool sl_find_hidden_group_columns(sl_scanner *scanner) {
    const sl_plan *plan = scanner->plan;
    if (plan->unnest_column < 0 || plan->table->rules.replace_by.text || scanner->hidden_columns) return false;
    scanner->hidden_columns = sl_arena_alloc(&scanner->arena, plan->input_column_count, sizeof(bool));
    for (size_t i = 0; i < scanner->input_count; i++) {
        const sl_input_scan *scan = scanner->inputs[i].scan;
        if (scan->state != SL_INPUT_SCANNED || scan->is_background) continue; /* not every pass scans the latter */
        for (size_t column = 0; column < plan->input_column_count; column++)
            scanner->hidden_columns[column] |= scan->stats.found_in_elements[column];
    }
    for (size_t i = 0; i < plan->group_indexes.count; i++)
        if (is_hidden(scanner, &plan->targets[plan->group_indexes.items[i]])) return true;
    return false;
}

sl_text *sl_encode_groups(sl_batch *batch, const sl_grouping *grouping) {
    uint8_t *skip = sl_batch_get_tuple_states(batch, &grouping->columns);
    for (size_t row = 0; row < batch->row_count; row++) skip[row] &= SL_ANY_NULL | SL_ANY_ERROR;
    sl_text *groups = sl_batch_encode(batch, SL_ROW_KEY, &grouping->columns, skip);
    for (size_t row = 0; row < batch->row_count; row++)
        if (groups[row].len > UINT16_MAX) groups[row].len = 0; /* beyond sl_version_header.group_len */
    return groups;
}
