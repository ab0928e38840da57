#include "transform/dedup/prededup.h"

enum { CHECK_INTERVAL_ROWS = 100000, MAX_ROWS_PER_HIT = 25, MEMORY_DIVISOR = 16, LATEST_BYTES = 15 };

typedef struct {
    uint8_t len;
    char bytes[LATEST_BYTES];
} short_latest;

static void check_hit_rate(sl_prededup_state *state, const sl_run_context *run) {
    const bool is_over_budget =
        sl_map_get_memory_size(&state->max_latest_by_key) > run->memory_limit / MEMORY_DIVISOR / run->thread_count;
    if (state->row_count < CHECK_INTERVAL_ROWS && !is_over_budget) return;
    state->disabled = is_over_budget || state->dropped_count * MAX_ROWS_PER_HIT < state->row_count;
    state->row_count = state->dropped_count = 0;
    if (state->disabled) sl_map_free(&state->max_latest_by_key);
}

static short_latest make_short_latest(sl_text latest) {
    short_latest result = {.len = (uint8_t)latest.len};
    sl_put_bytes(result.bytes, latest.data, latest.len);
    return result;
}

void sl_skip_superseded_rows(sl_prededup_state *state, sl_batch *batch, const sl_text *keys, const sl_text *latest,
                             uint8_t *skip) {
    if (state->disabled) return;
    if (state->input != batch->input || state->attempt != batch->input->scan->attempt)
        sl_map_free(&state->max_latest_by_key);
    state->input = batch->input;
    state->attempt = batch->input->scan->attempt;
    const sl_record **found = sl_arena_alloc_array(&batch->arena, batch->row_count, sizeof *found);
    sl_map_find_all(&state->max_latest_by_key, keys, batch->row_count, found);
    for (size_t row = 0; row < batch->row_count; row++) {
        if (!found[row] || batch->statuses[row]) continue;
        short_latest *max_latest = (short_latest *)sl_record_get_payload(found[row]).data;
        const int order = sl_text_compare(latest[row], sl_make_text(max_latest->bytes, max_latest->len));
        if (order > 0 && latest[row].len <= LATEST_BYTES) *max_latest = make_short_latest(latest[row]);
        skip[row] = order < 0 && !sl_batch_get_findings(batch, row);
        batch->early_duplicate_count += skip[row];
    }
    for (size_t row = 0; row < batch->row_count; row++) {
        if (found[row] || batch->statuses[row] || !keys[row].len || latest[row].len > LATEST_BYTES) continue;
        const short_latest first = make_short_latest(latest[row]);
        sl_map_add(&state->max_latest_by_key, keys[row], sl_make_text((const char *)&first, sizeof first));
    }
    state->row_count += batch->row_count;
    state->dropped_count += batch->early_duplicate_count;
    check_hit_rate(state, batch->scanner->run);
}
