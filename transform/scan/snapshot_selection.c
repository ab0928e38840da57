#include "transform/scan/snapshot_selection.h"

#include <inttypes.h>

#include "transform/io/internal_csv.h"
#include "transform/scan/snapshot_parts.h"

enum { TOLERATED_SHRINK_ROWS = 10, BASIS_POINTS = 10000 };

/* Returns the number of files from files.items[start] on that form one snapshot. */
static size_t count_parts(sl_input_list files, size_t start) {
    return files.items[start]->source->parts == SL_PARTS_YES ? sl_count_files_of_run(files, start) : 1;
}

static void hold_parts(sl_scanner *scanner, sl_input_list parts, sl_cause cause) {
    for (size_t i = 0; i < parts.count; i++) {
        sl_input_scan *scan = parts.items[i]->scan;
        if (scan->state == SL_INPUT_HELD) continue;
        scan->is_held_by_selection = true;
        scan->state_before_hold = scan->state == SL_INPUT_PENDING ? SL_INPUT_UNUSED : scan->state;
        sl_hold_input(scanner, parts.items[i], cause, (sl_example){});
    }
}

static void release_holds(sl_input_list files) {
    for (size_t i = 0; i < files.count; i++) {
        sl_input_scan *scan = files.items[i]->scan;
        if (!scan->is_held_by_selection) continue;
        scan->is_held_by_selection = false;
        scan->state = scan->state_before_hold;
        scan->hold = nullptr;
    }
}

/* Whether the last row has no line end, and is malformed or ends in a short cell. */
static bool is_cut_off(const sl_input *input) {
    const uint64_t line = input->entry->unterminated_line;
    if (!line || input->entry->is_last_cell_short) return line;
    sl_arena arena = {};
    sl_line_numbers malformed;
    /* The scan reports a file that cannot be read. */
    const bool is_cut = sl_read_malformed_lines(&input->malformed, &arena, &malformed, &(sl_error){}) &&
                        malformed.count && malformed.items[malformed.count - 1] == line;
    sl_arena_free(&arena);
    return is_cut;
}

static sl_cause describe_shrink(sl_scanner *scanner, const sl_source *source, bool is_cut, uint64_t row_count,
                                uint64_t previous_count) {
    const uint64_t percent = ((previous_count - row_count) * 100 + previous_count - 1) / previous_count;
    return (sl_cause){
        .rule = "shrunk",
        .message =
            sl_arena_printf(&scanner->arena, "this snapshot %s %" PRIu64 " row%s, and the one before it had %" PRIu64,
                            is_cut ? "is cut off in its last row; it has" : "has", row_count, row_count == 1 ? "" : "s",
                            previous_count),
        .fix =
            is_cut
                ? "Export it again."
                : sl_arena_printf(
                      &scanner->arena,
                      "If it is incomplete, export it again. If those rows are really gone, add \"max_shrink = %" PRIu64
                      "%%\" under [source] in %s.",
                      percent, source->file)};
}

/* Holds the snapshot back if it must not replace one of *previous_count rows. Otherwise sets *previous_count to its
 * own number of rows, and returns true. */
static bool accept_snapshot(sl_scanner *scanner, sl_input_list parts, uint64_t *previous_count) {
    const sl_source *source = parts.items[0]->source;
    uint64_t row_count = 0;
    bool has_held_part = false;
    for (size_t i = 0; i < parts.count; i++) {
        const sl_input *part = parts.items[i];
        part->scan->first_part_index = parts.items[0]->index;
        row_count += sl_count_input_rows(part) + part->malformed.row_count;
        has_held_part |= part->scan->state == SL_INPUT_HELD || part->has_held_part;
    }
    const uint64_t lost_count = *previous_count - SL_MIN(row_count, *previous_count);
    bool is_cut = false;
    for (size_t i = 0; lost_count && i < parts.count; i++) is_cut |= is_cut_off(parts.items[i]);
    sl_cause cause = {};
    if (has_held_part)
        cause = (sl_cause){.rule = "unreadable",
                           .message = "another part of this snapshot is held back",
                           .fix = "Clear the hold on that part, or export all parts again."};
    else if (!row_count)
        cause = (sl_cause){.rule = "unreadable",
                           .message = "this snapshot has no rows, and would empty the table",
                           .fix = "Export it again, or drop it with stage --forget."};
    else if (is_cut ||
             (lost_count > TOLERATED_SHRINK_ROWS && lost_count * BASIS_POINTS > *previous_count * source->max_shrink))
        cause = describe_shrink(scanner, source, is_cut, row_count, *previous_count);
    if (cause.rule) hold_parts(scanner, parts, cause);
    else *previous_count = row_count;
    return !cause.rule;
}

static void select_snapshot(sl_scanner *scanner, sl_input_list files) {
    sl_input_list newest;
    sl_parts_check check = SL_PARTS_HELD;
    while (check == SL_PARTS_HELD) { /* each iteration holds the files of one more run */
        release_holds(files);
        newest = (sl_input_list){.items = files.items};
        uint64_t previous_count = 0;
        for (size_t start = 0; start < files.count; start += count_parts(files, start)) {
            const sl_input_list parts = {.items = files.items + start, .count = count_parts(files, start)};
            if (accept_snapshot(scanner, parts, &previous_count)) newest = parts;
        }
        check = sl_check_snapshot_parts(scanner, files, newest.items[0]->entry->run_number);
    }
    for (size_t i = 0; check == SL_PARTS_CLEAR && i < newest.count; i++)
        if (newest.items[i]->scan->state == SL_INPUT_UNUSED) newest.items[i]->scan->state = SL_INPUT_PENDING;
}

/* A checkpoint has what the newer snapshots need of the one that was unused when it was written. */
static bool is_always_scanned(const sl_scanner *scanner, const sl_input_scan *scan) {
    return scanner->scans_all_snapshots && !(scan->saved && scan->saved->state == SL_INPUT_UNUSED);
}

static void select_old_snapshots(sl_scanner *scanner, sl_input_list files) {
    uint32_t age = 0, current_run_number = 0;
    bool is_needed = false;     /* by the snapshot that follows */
    bool is_background = false; /* only a snapshot of an earlier run shows which findings are not new */
    bool has_findings = scanner->plan->key.count; /* a key may have a conflict, which no scan shows */
    for (size_t end = files.count, start = 0; end; end = start) {
        const uint32_t first_part_index = files.items[end - 1]->scan->first_part_index,
                       run_number = files.items[end - 1]->entry->run_number;
        bool is_held = false, needs_previous = false;
        for (start = end; start && files.items[start - 1]->index >= first_part_index; start--)
            is_held |= files.items[start - 1]->scan->state == SL_INPUT_HELD;
        for (size_t i = start; i < end; i++) {
            sl_input_scan *scan = files.items[i]->scan;
            needs_previous |= scan->state == SL_INPUT_SCANNED && scan->unresolved_keys.count;
            has_findings |= !age && scan->stats.has_findings;
            if (!(scan->snapshot_age = age)) continue;
            scan->is_background = is_background && !scanner->plan->has_history;
            scan->hold = nullptr;
            if (is_held) scan->state = SL_INPUT_HELD;
            else if (scan->state == SL_INPUT_UNUSED &&
                     (is_needed || (has_findings && !is_background) || is_always_scanned(scanner, scan)))
                scan->state = SL_INPUT_PENDING;
        }
        if (is_held) continue;
        if (!age++) current_run_number = run_number;
        is_background = run_number != current_run_number;
        is_needed = needs_previous;
    }
}

static void visit_snapshot_sources(sl_scanner *scanner, void (*visit)(sl_scanner *, sl_input_list)) {
    const sl_rules *rules = &scanner->plan->table->rules;
    sl_input_list files = {.items = sl_alloc(scanner->input_count, sizeof(sl_input *))};
    for (size_t s = 0; s < rules->source_count; s++) {
        files.count = 0;
        for (size_t i = 0; rules->sources[s]->mode == SL_MODE_SNAPSHOT && i < scanner->input_count; i++)
            if (scanner->inputs[i].source == rules->sources[s]) files.items[files.count++] = &scanner->inputs[i];
        if (files.count) visit(scanner, files);
    }
    free(files.items);
}

void sl_select_snapshots(sl_scanner *scanner) {
    if (!scanner->are_snapshots_selected) visit_snapshot_sources(scanner, select_snapshot);
}

void sl_select_old_snapshots(sl_scanner *scanner) {
    scanner->are_snapshots_selected = true;
    visit_snapshot_sources(scanner, select_old_snapshots);
}
