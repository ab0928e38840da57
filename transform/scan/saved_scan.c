#include "transform/scan/saved_scan.h"

#include "transform/scan/value_util.h"

sl_digest sl_digest_input(const sl_input *input) {
    const sl_input_scan *scan = input->scan;
    const int32_t traits[] = {input->has_held_part, scan->file_group, scan->has_mixed_formats};
    return sl_digest_combine(sl_digest_combine(input->digest, traits, sizeof traits), scan->common_headers.items,
                             scan->common_headers.count * sizeof *scan->common_headers.items);
}

sl_saved_scan sl_save_scan(const sl_input *input) {
    const sl_input_scan *scan = input->scan;
    sl_saved_scan saved = {.digest = sl_digest_input(input),
                           .state = scan->state,
                           .has_result = scan->has_result,
                           .summary = scan->summary};
    if (scan->has_result) {
        saved.result = (sl_scan_result){.hold = scan->scan_hold,
                                        .stats = scan->stats,
                                        .sibling_count = scan->sibling_count,
                                        .applied_corrections = scan->applied_corrections,
                                        .max_latest = scan->max_latest};
    } else if (scan->saved && scan->saved->has_result && scan->saved->result.hold && !scan->must_rescan) {
        saved.has_result = true;
        saved.result = scan->saved->result;
    }
    return saved;
}

void sl_serialize_cause(sl_serializer *s, sl_cause *cause) {
    const char **strings[] = {&cause->table,   &cause->rule, &cause->column,
                              &cause->message, &cause->fix,  &cause->parent};
    for (size_t i = 0; i < SL_COUNT(strings); i++) sl_serialize_string(s, strings[i]);
    SL_SERIALIZE(s, cause->action);
    SL_SERIALIZE(s, cause->parent_key_id);
}

static void serialize_hold(sl_serializer *s, const sl_hold **pointer) {
    bool exists = *pointer != nullptr;
    SL_SERIALIZE(s, exists);
    if (!exists) return;
    sl_hold hold = *pointer ? **pointer : (sl_hold){};
    sl_serialize_cause(s, &hold.cause);
    sl_serialize_text(s, &hold.value);
    SL_SERIALIZE(s, hold.line);
    if (!s->output) *pointer = memcpy(sl_arena_alloc_array(s->arena, 1, sizeof hold), &hold, sizeof hold);
}

static void serialize_value(sl_serializer *s, const sl_type *type, sl_value *value) {
    sl_text bytes = s->output ? sl_get_value_bytes(type, value) : SL_TEXT("");
    SL_SERIALIZE(s, *value);
    sl_serialize_text(s, &bytes);
    if (!s->output) *value = sl_attach_value_bytes(type, *value, bytes, s->arena);
}

/* Omits what only decides about a hold, since the hold is stored. */
static void serialize_stats(sl_serializer *s, const sl_plan *plan, size_t sibling_count, sl_scan_stats *stats) {
    uint64_t *counts[] = {&stats->row_count, &stats->valid_count, &stats->rounded_count, &stats->early_filtered_count,
                          &stats->early_duplicate_count};
    for (size_t i = 0; i < SL_COUNT(counts); i++) SL_SERIALIZE(s, *counts[i]);
    SL_SERIALIZE(s, stats->has_findings);
    SL_SERIALIZE(s, stats->last_line);
    stats->formats = sl_serialize_array(s, stats->formats, plan->site_count + sibling_count, sizeof *stats->formats);
    stats->found_in_elements = sl_serialize_array(s, stats->found_in_elements, plan->input_column_count, sizeof(bool));
    if (!s->output) stats->profiles = sl_arena_alloc(s->arena, plan->target_count, sizeof *stats->profiles);
    for (size_t i = 0; i < plan->target_count; i++) {
        sl_profile *profile = &stats->profiles[i];
        SL_SERIALIZE(s, profile->null_count);
        SL_SERIALIZE(s, profile->has_range);
        if (!profile->has_range) continue;
        serialize_value(s, &plan->targets[i].column->type, &profile->min);
        serialize_value(s, &plan->targets[i].column->type, &profile->max);
    }
}

void sl_serialize_scan(sl_serializer *s, const sl_plan *plan, sl_saved_scan *saved) {
    SL_SERIALIZE(s, saved->digest);
    SL_SERIALIZE(s, saved->state);
    SL_SERIALIZE(s, saved->summary);
    SL_SERIALIZE(s, saved->has_result);
    if (!saved->has_result) return;
    sl_scan_result *result = &saved->result;
    serialize_hold(s, &result->hold);
    SL_SERIALIZE(s, result->sibling_count);
    serialize_stats(s, plan, result->sibling_count, &result->stats);
    result->applied_corrections =
        sl_serialize_array(s, (void *)result->applied_corrections, (plan->table->correction_count + 7) / 8, 1);
    sl_serialize_text(s, &result->max_latest);
}

bool sl_restore_scan(sl_scanner *scanner, const sl_input *input) {
    sl_input_scan *scan = input->scan;
    const sl_saved_scan *saved = scan->saved;
    /* The sample of keys is not stored. Neither are the rows of a held file, whose keys a new hold depends on. */
    if (!saved || !saved->has_result || scan->must_rescan || scan->sample_threshold ||
        (saved->state == SL_INPUT_HELD && !saved->result.hold && scanner->plan->key.count))
        return false;
    scan->stats = saved->result.stats;
    scan->sibling_count = saved->result.sibling_count;
    scan->applied_corrections = saved->result.applied_corrections;
    scan->max_latest = saved->result.max_latest;
    scan->summary = saved->summary;
    scan->counts = saved->summary.dropped_counts;
    scan->is_restored = scan->has_result = true;
    scan->state = SL_INPUT_SCANNED;
    const sl_hold *hold = saved->result.hold;
    if (hold) sl_hold_input(scanner, input, hold->cause, (sl_example){.value = hold->value, .line = hold->line});
    scan->scan_hold = scan->hold;
    return true;
}
