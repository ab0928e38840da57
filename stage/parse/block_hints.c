#include "stage/parse/block_hints.h"

#include <stdlib.h>

#include "base/memory.h"
#include "stage/parse/repeated_header.h"
#include "stage/parse/row_labels.h"
#include "stage/parse/totals_detection.h"

void sl_block_hints_merge(sl_block_hints *hints, const sl_block_hints *next) {
    if (!hints->first_line) {
        const sl_block_hints before = *hints;
        *hints = *next;
        hints->last_block_line = SL_MAX(before.last_block_line, next->last_block_line);
        hints->has_candidate |= before.has_candidate;
        return;
    }
    const bool starts_block = next->first_line > hints->end_line;
    hints->has_candidate |= next->has_candidate || (starts_block && next->starts_with_names);
    hints->last_block_line =
        SL_MAX(hints->last_block_line, SL_MAX(next->last_block_line, starts_block ? next->first_line : 0));
    hints->end_line = SL_MAX(hints->end_line, next->end_line);
}

void sl_block_hints_add(sl_block_hints *hints, const sl_table_layout *layout, const sl_raw_record *row,
                        sl_row_kind kind, bool starts_data) {
    sl_block_hints next = {.first_line = row->line, .end_line = row->line + row->line_count};
    if (kind == SL_ROW_IGNORED) {
        next.has_candidate = true; /* the row may hide the start of a block */
    } else if (kind == SL_ROW_REGULAR || kind == SL_ROW_OTHER_WIDTH) {
        const bool is_single_cell = sl_count_filled(row, 2) == 1;
        next.starts_with_names = !sl_continues_block(hints, row->line) && sl_may_be_names(row);
        next.starts_with_description = !hints->first_line && sl_may_be_description(row);
        next.has_candidate =
            (!starts_data || kind == SL_ROW_OTHER_WIDTH) &&
            (sl_may_be_totals(row, true) || (sl_may_be_names(row) && sl_starts_with_header_name(layout, row)));
        if (is_single_cell) next.end_line = next.last_block_line = row->line;
    }
    sl_block_hints_merge(hints, &next);
}

/* Splits the first record of `staged`, without its line number, into `row`. Embedded quotes stay doubled. */
static void split_staged_row(sl_text staged, sl_raw_record *row) {
    const char *cursor = memchr(staged.data, ',', staged.len);
    while (*cursor == ',') {
        const char *const start = ++cursor;
        for (bool is_quoted = false; is_quoted || (*cursor != ',' && *cursor != '\n'); cursor++)
            is_quoted ^= *cursor == '"';
        const size_t quote_size = *start == '"';
        *SL_APPEND(row->cells, row->cell_count) =
            sl_make_text(start + quote_size, (size_t)(cursor - start) - 2 * quote_size);
    }
}

static bool may_end_table(sl_text staged) {
    sl_raw_record row = {};
    split_staged_row(staged, &row);
    const size_t filled_count = sl_count_filled(&row, SIZE_MAX);
    bool is_candidate = sl_may_be_totals(&row, false) || sl_may_be_footnote(&row, row.cell_count);
    for (size_t i = 0; i < row.cell_count; i++) {
        const sl_text cell = sl_text_trim(row.cells[i]);
        is_candidate |=
            cell.len && (sl_classify_label(cell) ||
                         (filled_count < row.cell_count && (sl_is_balance_label(cell) || sl_has_trailer_word(cell))));
    }
    free(row.cells);
    return is_candidate;
}

bool sl_needs_block_analysis(const sl_block_hints *hints, const sl_table_layout *layout, sl_text last_row) {
    if (layout->named_count < 2 || !hints->first_line) return false;
    const int64_t last_block_line =
        SL_MAX(hints->last_block_line, hints->first_line > layout->first_line ? hints->first_line : 0);
    return hints->has_candidate || hints->starts_with_description ||
           (hints->starts_with_names && hints->first_line > layout->first_line) ||
           (last_block_line && hints->end_line - last_block_line <= SL_MAX_TRAILER_ROWS) ||
           (last_row.len && may_end_table(last_row));
}
