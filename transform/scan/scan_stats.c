#include "transform/scan/scan_stats.h"

#include <inttypes.h>

#include "base/memory.h"
#include "transform/scan/corrector.h"
#include "transform/scan/format_inference.h"
#include "transform/scan/value_util.h"

void sl_init_scan_stats(sl_scanner *scanner, const sl_input *input) {
    const sl_plan *plan = scanner->plan;
    input->scan->stats =
        (sl_scan_stats){.profiles = sl_arena_alloc(&scanner->arena, plan->target_count, sizeof(sl_profile)),
                        .found_in_elements = sl_arena_alloc(&scanner->arena, plan->input_column_count, sizeof(bool))};
}

void sl_merge_profile(sl_profile *profile, const sl_profile *other, const sl_type *type, sl_arena *arena) {
    profile->null_count += other->null_count;
    if (!other->has_range) return;
    if (!profile->has_range || sl_compare_with_scale(type, &other->min, &profile->min) < 0)
        profile->min = sl_copy_value(type, other->min, arena);
    if (!profile->has_range || sl_compare_with_scale(type, &other->max, &profile->max) > 0)
        profile->max = sl_copy_value(type, other->max, arena);
    profile->has_range = true;
}

static sl_profile profile_target(const sl_batch *batch, const sl_target *target) {
    const sl_type *type = &target->column->type;
    const sl_vector column = batch->slots[target->slot];
    const uint8_t *statuses = batch->statuses;
    uint16_t null_count = 0;
    for (size_t row = 0; row < batch->row_count; row++)
        null_count = (uint16_t)(null_count + (!statuses[row] & (column.states[row] != SL_PRESENT)));
    size_t min_row = 0, max_row = 0;
    if (sl_types[type->id].is_text ||
        !sl_column_find_min_max(type, column, batch->row_count, statuses, &min_row, &max_row))
        return (sl_profile){.null_count = null_count};
    return (sl_profile){null_count, true, column.values[min_row], column.values[max_row]};
}

static void count_rejection(sl_batch *batch, size_t row) {
    sl_scan_stats *stats = &batch->input->scan->stats;
    sl_arena *arena = &batch->scanner->arena;
    const sl_row_finding *rejection = batch->rejections[row];
    size_t index = 0;
    while (index < stats->rejection_count && stats->rejections[index].cause_id != rejection->cause_id) index++;
    if (index == stats->rejection_count)
        SL_ARENA_APPEND(arena, stats->rejections, stats->rejection_count)->cause_id = rejection->cause_id;
    sl_cause_stats *cause = &stats->rejections[index];
    if (cause->row_count++ == 0 || batch->sequence + row < cause->first.sequence)
        cause->first = (sl_example){sl_make_text(sl_arena_strdup(arena, rejection->value), rejection->value.len),
                                    batch->lines[row], batch->sequence + row};
}

bool sl_merge_batch_stats(sl_batch *batch) {
    sl_scanner *scanner = batch->scanner;
    const sl_plan *plan = scanner->plan;
    sl_scan_stats *stats = &batch->input->scan->stats;
    uint16_t valid_count = 0;
    for (size_t row = 0; row < batch->row_count; row++) valid_count = (uint16_t)(valid_count + !batch->statuses[row]);
    const size_t profile_count = valid_count ? plan->target_count : 0;
    sl_profile *profiles = sl_arena_alloc_array(&batch->arena, profile_count, sizeof *profiles);
    for (size_t i = 0; i < profile_count; i++) profiles[i] = profile_target(batch, &plan->targets[i]);

    pthread_mutex_lock(&scanner->lock);
    stats->row_count += batch->row_count;
    if (batch->slots) stats->last_line = SL_MAX(stats->last_line, batch->lines[batch->row_count - 1]);
    stats->has_findings |= batch->has_findings;
    stats->valid_count += valid_count;
    stats->rounded_count += batch->rounded_count;
    stats->early_filtered_count += batch->early_filtered_count;
    stats->early_duplicate_count += batch->early_duplicate_count;
    for (size_t i = 0; i < profile_count; i++)
        sl_merge_profile(&stats->profiles[i], &profiles[i], &plan->targets[i].column->type, &scanner->arena);
    for (size_t row = 0; batch->has_findings && row < batch->row_count; row++)
        if (batch->statuses[row] == SL_ROW_REJECTED && !sl_is_rejection_accepted(batch, row))
            count_rejection(batch, row);
    for (size_t i = 0; plan->unnest_column >= 0 && i < plan->input_column_count; i++)
        stats->found_in_elements[i] |= batch->found_in_elements[i];
    sl_merge_format_stats(batch);
    const bool mismatch = sl_has_format_mismatch(scanner, batch->input);
    pthread_mutex_unlock(&scanner->lock);
    return mismatch;
}

void sl_enforce_max_rejected(sl_scanner *scanner, const sl_input *input) {
    const sl_scan_stats *stats = &input->scan->stats;
    const sl_cause_stats *most_frequent = nullptr;
    uint64_t rejected_count = 0;
    for (size_t i = 0; i < stats->rejection_count; i++) {
        const sl_cause_stats *next = &stats->rejections[i];
        rejected_count += next->row_count;
        if (!most_frequent || next->row_count > most_frequent->row_count ||
            (next->row_count == most_frequent->row_count && next->first.sequence < most_frequent->first.sequence))
            most_frequent = next;
    }
    if (!most_frequent || !sl_exceeds_max_rejected(input, rejected_count)) return;
    sl_cause cause = sl_causes_get(scanner->causes, most_frequent->cause_id);
    const char *location = cause.column[0] ? sl_arena_printf(&scanner->arena, ", in column \"%s\",", cause.column) : "";
    cause.message = sl_arena_printf(
        &scanner->arena, "%s would reject %" PRIu64 " of its %" PRIu64 " rows; for %" PRIu64 " of them%s %s",
        cause.table, rejected_count, stats->row_count, most_frequent->row_count, location, cause.message);
    if (rejected_count < stats->row_count)
        cause.fix = sl_arena_printf(
            &scanner->arena, "%s To take only the other rows, set `max_rejected = %" PRIu64 "%%` under [source] in %s.",
            cause.fix, (rejected_count * 100 + stats->row_count - 1) / stats->row_count, input->source->file);
    sl_hold_input(scanner, input, cause, most_frequent->first);
}
