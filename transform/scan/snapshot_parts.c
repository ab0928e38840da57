#include "transform/scan/snapshot_parts.h"

/* Larger files are compared by a sample of about this many keys, chosen by hash and so the same in each file. */
enum { MAX_SAMPLE_SIZE = 100000 };

size_t sl_count_files_of_run(sl_input_list files, size_t start) {
    size_t end = start + 1;
    while (end < files.count && files.items[end]->entry->run_number == files.items[start]->entry->run_number) end++;
    return end - start;
}

void sl_sample_keys(sl_batch *batch) {
    sl_input_scan *scan = batch->input->scan;
    const sl_plan *plan = batch->plan;
    if (!scan->sample_threshold || !batch->slots) return;
    uint8_t *skip = plan->key.count ? sl_batch_get_tuple_states(batch, &plan->key) : batch->statuses;
    for (size_t row = 0; plan->key.count && row < batch->row_count; row++) skip[row] &= SL_ANY_NULL | SL_ANY_ERROR;
    const sl_text *keys = plan->key.count ? sl_batch_encode(batch, SL_ROW_KEY, &plan->key, skip)
                                          : sl_batch_encode(batch, SL_ROW_CSV, &plan->row, skip);
    pthread_mutex_lock(&batch->scanner->lock);
    for (size_t row = 0; row < batch->row_count; row++) {
        const uint64_t hash = sl_compute_digest(keys[row].data, keys[row].len).low;
        if (!skip[row] && hash <= scan->sample_threshold)
            sl_map_add(&scan->key_sample, sl_make_text((const char *)&hash, sizeof hash), SL_TEXT(""));
    }
    pthread_mutex_unlock(&batch->scanner->lock);
}

static bool are_disjoint(const sl_map *a, const sl_map *b) {
    for (const sl_record *record = nullptr; (record = sl_map_next(a, record));)
        if (sl_map_find(b, sl_record_get_key(record))) return false;
    return a->count && b->count;
}

/* A file that is held only for its size takes part: a part is smaller than the whole. */
static bool is_candidate(const sl_input *input) {
    return input->data.row_count && (input->scan->state != SL_INPUT_HELD || input->scan->is_held_by_selection);
}

/* Returns whether any file was not scanned yet. */
static bool request_scans(sl_input_list run) {
    uint64_t max_row_count = 0;
    for (size_t i = 0; i < run.count; i++) max_row_count = SL_MAX(max_row_count, run.items[i]->data.row_count);
    bool is_pending = false;
    for (size_t i = 0; i < run.count; i++) {
        sl_input_scan *scan = run.items[i]->scan;
        const sl_input_state state = scan->is_held_by_selection ? scan->state_before_hold : scan->state;
        if (state == SL_INPUT_SCANNED) continue;
        scan->sample_threshold = UINT64_MAX / (max_row_count / MAX_SAMPLE_SIZE + 1);
        scan->state = SL_INPUT_PENDING;
        scan->is_held_by_selection = false;
        scan->hold = nullptr;
        is_pending = true;
    }
    return is_pending;
}

static sl_parts_check check_run(sl_scanner *scanner, sl_input_list run) {
    if (run.count < 2) return SL_PARTS_CLEAR;
    if (request_scans(run)) return SL_PARTS_PENDING;
    size_t second = 1;
    while (second < run.count &&
           !are_disjoint(&run.items[second - 1]->scan->key_sample, &run.items[second]->scan->key_sample))
        second++;
    if (second == run.count) return SL_PARTS_CLEAR;
    const sl_cause cause = {
        .rule = "ambiguous",
        .message = sl_arena_printf(
            &scanner->arena, "%s and %s came together and share no %s, so they may be parts of one snapshot",
            run.items[second - 1]->file, run.items[second]->file, scanner->plan->key.count ? "key" : "row"),
        .fix = sl_arena_printf(&scanner->arena,
                               "Under [source] in %s, add \"parts = yes\" to read a run's files together, or \"parts = "
                               "no\" if the last one is the whole snapshot.",
                               run.items[0]->source->file)};
    for (size_t i = 0; i < run.count; i++) {
        run.items[i]->scan->is_held_by_selection = false;
        sl_hold_input(scanner, run.items[i], cause, (sl_example){});
    }
    return SL_PARTS_HELD;
}

sl_parts_check sl_check_snapshot_parts(sl_scanner *scanner, sl_input_list files, uint32_t first_run) {
    sl_parts_check check = SL_PARTS_CLEAR;
    sl_input_list run = {.items = sl_alloc(files.count, sizeof(sl_input *))};
    for (size_t start = 0, end = 0; check == SL_PARTS_CLEAR && start < files.count; start = end) {
        end = start + sl_count_files_of_run(files, start);
        if (files.items[start]->source->parts != SL_PARTS_UNSET || files.items[start]->entry->run_number < first_run)
            continue;
        run.count = 0;
        for (size_t i = start; i < end; i++)
            if (is_candidate(files.items[i])) run.items[run.count++] = files.items[i];
        check = check_run(scanner, run);
    }
    free(run.items);
    return check;
}
