#include "transform/tables/table_stats.h"

#include "transform/scan/corrector.h"
#include "transform/scan/format_inference.h"
#include "transform/scan/scan_stats.h"

/* A row of an older snapshot is a duplicate unless it stands in for a rejected row, or later proves to be referenced.
 * Only a referenced table is certain to scan that snapshot. */
static sl_row_counts get_final_counts(const sl_scanner *scanner, const sl_input *input) {
    const sl_input_scan *scan = input->scan;
    const bool is_scanned = scan->state == SL_INPUT_SCANNED;
    if (sl_is_replaced_snapshot(input, scanner->plan)) {
        const uint64_t row_count = is_scanned && scanner->is_referenced
                                       ? scan->stats.row_count
                                       : sl_count_input_rows(input) + input->malformed.row_count;
        const uint64_t carried_count = scan->counts.kept - scan->counts.retired;
        return (sl_row_counts){.kept = carried_count, .duplicate = row_count - SL_MIN(row_count, carried_count)};
    }
    if (!is_scanned) return (sl_row_counts){};
    sl_row_counts counts = scan->counts;
    counts.filtered += scan->stats.early_filtered_count;
    counts.duplicate += scan->stats.early_duplicate_count;
    return counts;
}

static sl_column_stats build_column_stats(const sl_scanner *scanner, size_t target_index) {
    sl_arena *arena = scanner->result_arena;
    const sl_processed_column *column = scanner->plan->targets[target_index].column;
    sl_profile profile = {};
    for (size_t i = 0; i < scanner->input_count; i++)
        if (sl_input_is_active(&scanner->inputs[i]))
            sl_merge_profile(&profile, &scanner->inputs[i].scan->stats.profiles[target_index], &column->type, arena);
    return (sl_column_stats){
        .name = column->name,
        .type = sl_type_to_sql(&column->type, arena),
        .min = profile.has_range ? sl_value_to_text(&column->type, &profile.min, arena).data : nullptr,
        .max = profile.has_range ? sl_value_to_text(&column->type, &profile.max, arena).data : nullptr,
        .null_count = profile.null_count};
}

static sl_input_stats build_input_stats(const sl_scanner *scanner, const sl_input *input) {
    const sl_input_scan *scan = input->scan;
    const bool is_active = sl_input_is_active(input);
    return (sl_input_stats){
        .entry = input->entry,
        .file = input->file,
        .hold = scan->hold,
        .decimal = is_active ? sl_get_detected_format(scanner, input, SL_AMBIGUOUS_DECIMAL) : nullptr,
        .dates = is_active ? sl_get_detected_format(scanner, input, SL_AMBIGUOUS_DATES) : nullptr,
        .is_old_snapshot = sl_is_replaced_snapshot(input, scanner->plan),
        .read_count = sl_count_read_rows(get_final_counts(scanner, input)),
        .vanished_key_count = scan->counts.vanished_keys,
        .excess_orphan_count = sl_exceeds_max_rejected(input, scan->counts.orphans) ? scan->counts.orphans : 0};
}

/* Findings refer to the `from` tables by index. The results share the first one's. */
static void add_aggregation_inputs(sl_table_stats *stats, const sl_scanner *aggregation, sl_arena *arena) {
    for (size_t i = 0; i < aggregation->input_count; i++) {
        const sl_input *input = &aggregation->inputs[i];
        if (i == stats->input_count)
            *SL_ARENA_APPEND(arena, stats->inputs, stats->input_count) = (sl_input_stats){.file = input->file};
        if (input->scan->hold) stats->inputs[i].hold = input->scan->hold;
        stats->counts.rejected += input->scan->counts.rejected;
    }
}

sl_table_stats sl_build_table_stats(const sl_scanner *scanner, const sl_scanner *aggregation) {
    sl_arena *arena = scanner->result_arena;
    sl_table_stats stats = {};
    for (size_t i = 0; i < scanner->input_count; i++) {
        const sl_input *input = &scanner->inputs[i];
        const sl_row_counts counts = get_final_counts(scanner, input);
        sl_add_row_counts(&stats.counts, &counts);
        *SL_ARENA_APPEND(arena, stats.inputs, stats.input_count) = build_input_stats(scanner, input);
        if (!sl_input_is_active(input)) continue;
        stats.valid_count += input->scan->stats.valid_count;
        stats.rounded_count += input->scan->stats.rounded_count;
    }
    if (aggregation) add_aggregation_inputs(&stats, aggregation, arena);
    for (size_t i = 0; i < scanner->plan->target_count; i++)
        *SL_ARENA_APPEND(arena, stats.columns, stats.column_count) = build_column_stats(scanner, i);
    for (uint32_t id = 0; id < sl_causes_get_count(scanner->causes); id++)
        *SL_ARENA_APPEND(arena, stats.causes, stats.cause_count) =
            sl_copy_cause(sl_causes_get(scanner->causes, id), arena);
    stats.applied_corrections = sl_list_applied_corrections(scanner, aggregation, arena);
    return stats;
}
