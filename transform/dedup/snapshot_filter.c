#include "transform/dedup/snapshot_filter.h"

static void skip_unneeded_rows(sl_batch *batch, const sl_text *keys, uint8_t *skip) {
    const sl_scanner *scanner = batch->scanner;
    const sl_input *input = batch->input;
    const sl_record **found = sl_arena_alloc_array(&batch->arena, batch->row_count, sizeof *found);
    memset(skip, 1, batch->row_count);
    for (const sl_input *newer = input + 1; newer < scanner->inputs + scanner->input_count; newer++) {
        if (newer->source != input->source || newer->scan->snapshot_age + 1 != input->scan->snapshot_age ||
            newer->scan->state != SL_INPUT_SCANNED)
            continue;
        sl_map_find_all(&newer->scan->unresolved_keys, keys, batch->row_count, found);
        for (size_t row = 0; row < batch->row_count; row++) skip[row] &= !found[row];
    }
}

void sl_filter_snapshot_rows(sl_batch *batch, const sl_text *keys, bool ends_unterminated, uint8_t *skip) {
    sl_input_scan *scan = batch->input->scan;
    if (batch->scanner->scans_all_snapshots) return;
    if (scan->is_background) skip_unneeded_rows(batch, keys, skip);
    if (!batch->has_findings && !ends_unterminated) return;
    pthread_mutex_lock(&batch->scanner->lock);
    for (size_t row = 0; row < batch->row_count; row++)
        if (keys[row].len && !skip[row] &&
            (batch->statuses[row] >= SL_ROW_REJECTED || (ends_unterminated && row + 1 == batch->row_count)))
            sl_map_add(&scan->unresolved_keys, keys[row], SL_TEXT(""));
    pthread_mutex_unlock(&batch->scanner->lock);
}
