#include "stage/parse/skipped_rows.h"

#include <stdlib.h>

#include "base/memory.h"
#include "stage/parse/quotable_text.h"
#include "stage/parse/row_labels.h"

void sl_add_note(sl_manifest_entry *metadata, sl_note note, sl_arena *arena) {
    sl_note *notes = sl_arena_alloc_array(arena, metadata->note_count + 1, sizeof *notes);
    for (size_t i = 0; i < metadata->note_count; i++) notes[i] = metadata->notes[i];
    notes[metadata->note_count++] = note;
    metadata->notes = notes;
}

sl_skip sl_make_skip(const sl_raw_record *row, sl_skip_reason reason) {
    sl_skip skip = {.lines = {row->line, row->line}, .reason = reason, .label_column_index = sl_find_first_filled(row)};
    const sl_text label = sl_text_truncate(sl_text_trim(row->cells[skip.label_column_index]), SL_MAX_SKIP_LABEL_SIZE);
    memcpy(skip.label, label.data, label.len);
    return skip;
}

void sl_skipped_rows_add(sl_skipped_rows *skipped, const sl_skip *skip) {
    *SL_APPEND(skipped->ranges, skipped->range_count) = skip->lines;
    sl_skip_findings *findings = skip->reason == SL_SKIP_TOTALS ? &skipped->totals : &skipped->others;
    sl_line_range *more = &findings->more_lines;
    if (findings->count < SL_MAX_SKIP_FINDINGS) findings->items[findings->count] = *skip;
    else if (findings->count == SL_MAX_SKIP_FINDINGS) *more = skip->lines;
    else
        *more = (sl_line_range){SL_MIN(more->first_line, skip->lines.first_line),
                                SL_MAX(more->last_line, skip->lines.last_line)};
    findings->count++;
}

static int compare_ranges(const void *left, const void *right) {
    const sl_line_range *a = left, *b = right;
    return (a->first_line > b->first_line) - (a->first_line < b->first_line);
}

void sl_skipped_rows_sort(sl_skipped_rows *skipped) {
    if (skipped->range_count) qsort(skipped->ranges, skipped->range_count, sizeof *skipped->ranges, compare_ranges);
}

int64_t sl_find_skipped_line(const sl_skipped_rows *skipped, int64_t line) {
    size_t low = 0;
    for (size_t high = skipped->range_count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (skipped->ranges[middle].last_line < line) low = middle + 1;
        else high = middle;
    }
    return low < skipped->range_count ? SL_MAX(line, skipped->ranges[low].first_line) : INT64_MAX;
}

static void note_findings(const sl_skip_findings *findings, const char *rule, const bool *is_used, sl_arena *arena,
                          sl_manifest_entry *metadata) {
    static const char *const messages[] = {[SL_SKIP_TOTALS] = "a row of totals was skipped",
                                           [SL_SKIP_TRAILER] = "a trailer or balance below the data was skipped",
                                           [SL_SKIP_DESCRIPTION] =
                                               "a description or units row below the header was skipped"};
    const char *const fix = "Nothing, unless it is data. Rows that match \"skip_rows\" under [source] get no warning.";
    for (size_t i = 0; i < SL_MIN(findings->count, (uint64_t)SL_MAX_SKIP_FINDINGS); i++) {
        const sl_skip *skip = &findings->items[i];
        sl_note note = {.action = SL_WARNED, .rule = rule, .line = skip->lines.first_line, .fix = fix};
        const bool is_quotable =
            (skip->label_column_index < metadata->headers.count && is_used[skip->label_column_index]) ||
            (skip->label[0] && sl_classify_label(sl_text_from_cstr(skip->label)) == SL_LABEL_TOTAL);
        note.value = is_quotable ? sl_arena_copy_string(arena, skip->label) : "";
        if (skip->reason == SL_SKIP_TABLE) {
            note.message =
                sl_arena_printf(arena, "lines %lld to %lld were skipped: they are a second table, with its own header",
                                (long long)skip->lines.first_line, (long long)skip->lines.last_line);
            note.fix = "To load that table, export it as a file of its own.";
        } else {
            note.message = messages[skip->reason];
        }
        sl_add_note(metadata, note, arena);
    }
    if (findings->count <= SL_MAX_SKIP_FINDINGS) return;
    sl_note note = {
        .action = SL_WARNED, .rule = rule, .value = "", .line = findings->more_lines.first_line, .fix = fix};
    note.message = sl_arena_printf(arena, "%llu more such rows or tables were skipped, from line %lld to line %lld",
                                   (unsigned long long)(findings->count - SL_MAX_SKIP_FINDINGS), (long long)note.line,
                                   (long long)findings->more_lines.last_line);
    sl_add_note(metadata, note, arena);
}

void sl_note_skipped_rows(const sl_skipped_rows *skipped, const sl_source *source, sl_arena *arena,
                          sl_manifest_entry *metadata) {
    if (!skipped->range_count) return;
    const bool *is_used = sl_find_used_columns(source, metadata->headers, arena);
    note_findings(&skipped->totals, "totals", is_used, arena, metadata);
    note_findings(&skipped->others, "skipped", is_used, arena, metadata);
}

void sl_skipped_rows_free(sl_skipped_rows *skipped) {
    free(skipped->ranges);
    *skipped = (sl_skipped_rows){};
}
