#include "transform/scan/scanner.h"

#include "base/memory.h"

/* Any two consecutive chunks together have at least this size. */
static const uint64_t MIN_CHUNK_PAIR_BYTES = 256 * SL_KIB;

sl_input_scan *sl_scanner_add_input(sl_scanner *scanner, sl_input input) {
    const sl_input *last = scanner->input_count ? &scanner->inputs[scanner->input_count - 1] : nullptr;
    const uint64_t last_size = last ? last->data.size + last->malformed.size : 0;
    input.index = (uint32_t)scanner->input_count;
    input.first_chunk_index = last ? last->first_chunk_index + 2 * (last_size / MIN_CHUNK_PAIR_BYTES + 2) : 0;
    input.scan = sl_arena_alloc(&scanner->arena, 1, sizeof *input.scan);
    input.scan->file_group = SL_NO_INPUT;
    input.scan->first_part_index = input.index;
    input.scan->state = sl_is_snapshot(&input) ? SL_INPUT_UNUSED : SL_INPUT_PENDING;
    *SL_ARENA_APPEND(&scanner->arena, scanner->inputs, scanner->input_count) = input;
    return input.scan;
}

void sl_scanner_add_table(sl_scanner *scanner, const sl_processed_table *file, sl_input input) {
    input.data =
        (sl_staged_file){.path = file->path, .row_count = file->row_count, .size = file->size, .digest = file->digest};
    for (size_t i = 0; i < file->column_count; i++)
        sl_names_add(&input.headers, file->columns[i].name, &scanner->arena);
    sl_scanner_add_input(scanner, input);
}

void sl_hold_input(sl_scanner *scanner, const sl_input *input, sl_cause cause, sl_example example) {
    cause.action = SL_HELD;
    cause.table = scanner->plan->table->label;
    cause.parent = nullptr;
    sl_hold *hold = sl_arena_alloc(scanner->result_arena, 1, sizeof *hold);
    *hold = (sl_hold){.cause = sl_copy_cause(cause, scanner->result_arena),
                      .value = sl_make_text(sl_arena_strdup(scanner->result_arena, example.value), example.value.len),
                      .line = example.line};
    input->scan->state = SL_INPUT_HELD;
    input->scan->hold = hold;
}

void sl_scanner_reset(sl_scanner *scanner) {
    sl_findings_clear(scanner->findings);
    for (size_t i = 0; i < scanner->input_count; i++) {
        sl_input_scan *scan = scanner->inputs[i].scan;
        scan->counts = (sl_row_counts){};
        scan->aborted = false;
        if (scan->state == SL_INPUT_SCANNED) scan->state = scan->snapshot_age ? SL_INPUT_UNUSED : SL_INPUT_PENDING;
        if (scan->state_before_hold == SL_INPUT_SCANNED) scan->state_before_hold = SL_INPUT_UNUSED;
    }
}

void sl_scanner_free_indexes(sl_scanner *scanner) {
    for (size_t i = 0; scanner->indexes && i < scanner->plan->probe_count; i++) {
        sl_read_set_free(scanner->read_sets[i]);
        sl_index_free(scanner->indexes[i]);
    }
    scanner->indexes = nullptr;
}

void sl_scanner_free(sl_scanner *scanner) {
    sl_scanner_free_indexes(scanner);
    for (size_t i = 0; i < scanner->input_count; i++) {
        sl_map_free(&scanner->inputs[i].scan->key_sample);
        sl_map_free(&scanner->inputs[i].scan->unresolved_keys);
    }
    sl_arena_free(&scanner->arena);
}
