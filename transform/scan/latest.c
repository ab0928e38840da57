#include "transform/scan/latest.h"

#include "types/calendar.h"

static sl_vector apply_offsets(sl_batch *batch, sl_vector source) {
    sl_vector result = source;
    const sl_time_zone *zone = batch->input->settings->zone;
    const bool is_other_zone = zone && zone != batch->plan->zone;
    for (size_t row = 0; row < batch->row_count; row++) {
        const sl_timestamp *time = &source.values[row].timestamp;
        if (source.states[row] != SL_PRESENT || !sl_is_timestamp_in_range(time->microseconds) ||
            !(time->has_offset || is_other_zone))
            continue;
        if (result.values == source.values) result = sl_copy_vector(source, batch->row_count, &batch->arena);
        result.values[row].integer = sl_zone_to_monotonic_local(
            batch->plan->zone, time->has_offset ? time->microseconds - time->offset * SL_SECOND
                                                : sl_zone_to_utc(zone, time->microseconds));
        result.values[row].timestamp.has_offset = false;
    }
    return result;
}

void sl_compute_latest(sl_batch *batch) {
    const sl_plan *plan = batch->plan;
    for (size_t i = 0; i < plan->latest.count; i++)
        if (plan->latest.types[i].id == SL_TIMESTAMP)
            batch->slots[plan->latest.slots[i]] = apply_offsets(batch, batch->slots[plan->latest_values.slots[i]]);
}

void sl_normalize_valid_from(sl_batch *batch) {
    const sl_plan *plan = batch->plan;
    if (!plan->has_history || plan->row.types[plan->valid_from_index].id != SL_TIMESTAMP) return;
    sl_vector *values = &batch->slots[plan->targets[plan->valid_from_index].source_slot];
    *values = apply_offsets(batch, *values);
}
