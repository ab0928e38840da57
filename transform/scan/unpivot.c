#include "transform/scan/unpivot.h"

#include "base/memory.h"
#include "transform/scan/row_digest.h"
#include "transform/scan/row_expansion.h"
#include "transform/scan/unicode_nfc.h"

static int32_t find_header(const sl_input *input, sl_names headers, const char *name) {
    return input->source ? sl_source_find_column(input->source, headers, name) : sl_name_find(headers, name);
}

/* Returns, by header, whether a column of the table or a rule uses it. The result is the same in each pass. */
static bool *flag_used_headers(const sl_scanner *scanner, const sl_input *input, sl_arena *arena) {
    const sl_table *table = scanner->plan->table;
    const sl_plan *plan = scanner->all_plans[table->index];
    sl_names names = {};
    for (size_t i = 0; i < table->column_count; i++)
        if (!sl_names_contain(table->rules.unpivot_into, table->columns[i].name))
            sl_names_add(&names, table->columns[i].name, arena);
    for (size_t i = SL_UNPIVOT_COLUMN_COUNT; i < plan->input_column_count; i++)
        sl_names_add(&names, plan->input_columns[i].name, arena);
    if (input->source && input->source->fill_within) sl_names_add(&names, input->source->fill_within, arena);
    bool *is_used = sl_arena_alloc(arena, input->headers.count, sizeof *is_used);
    for (size_t i = 0; i < names.count; i++) {
        const int32_t index = find_header(input, input->headers, names.items[i]);
        if (index >= 0) is_used[index] = true;
    }
    return is_used;
}

static bool is_unpivoted(const sl_input *input, size_t header_index, bool is_used, sl_names patterns, sl_arena *arena) {
    const char **header = &input->headers.items[header_index];
    for (size_t i = 0; i < patterns.count; i++)
        if (strpbrk(patterns.items[i], "*?") ? !is_used && sl_match_name_pattern(patterns.items[i], *header, arena)
                                             : find_header(input, (sl_names){header, 1}, patterns.items[i]) == 0)
            return true;
    return false;
}

void sl_map_unpivoted_headers(sl_scanner *scanner, const sl_input *input) {
    sl_input_scan *scan = input->scan;
    sl_arena scratch = {};
    const bool *is_used = flag_used_headers(scanner, input, &scratch);
    int32_t last_index = SL_NAME_NOT_FOUND;
    scan->unpivoted_headers = nullptr;
    scan->unpivoted_count = 0;
    for (size_t i = 0; i < input->headers.count; i++) {
        if (!is_unpivoted(input, i, is_used[i], scanner->plan->table->rules.unpivot, &scratch)) continue;
        const sl_text text = sl_normalize_nfc(sl_text_from_cstr(input->headers.items[i]), &scanner->arena);
        const bool is_native = sl_names_contain(scanner->plan->unpivot->native_headers, input->headers.items[i]);
        *SL_ARENA_APPEND(&scanner->arena, scan->unpivoted_headers, scan->unpivoted_count) =
            (sl_unpivoted_header){.index = i,
                                  .text = text,
                                  .folded_name = sl_name_fold(text, &scanner->arena),
                                  .cell_flags = is_native ? SL_TEXT_NATIVE : 0};
        last_index = (int32_t)i;
    }
    scan->header_indexes[SL_UNPIVOT_VALUE_COLUMN] = scan->header_indexes[SL_UNPIVOT_HEADER_COLUMN] = last_index;
    sl_arena_free(&scratch);
}

void sl_require_unpivoted_header(sl_scanner *scanner, const sl_input *input) {
    for (size_t i = 0; i < input->scan->unpivoted_count; i++)
        if (input->scan->unpivoted_headers[i].text.len) return;
    const sl_rules *rules = &scanner->plan->table->rules;
    sl_arena *arena = &scanner->arena;
    const sl_cause cause = {
        .rule = "missing_column",
        .column = rules->unpivot_into.items[0],
        .message = sl_arena_printf(arena, "no header matches \"unpivot = %s\"; the headers are \"%s\"",
                                   sl_names_join(rules->unpivot, " | ", arena),
                                   sl_names_join(input->headers, "\", \"", arena)),
        .fix = sl_arena_printf(arena,
                               "Add its value columns to \"unpivot\" in %s. A pattern with * or ? skips the headers "
                               "that other columns use.",
                               rules->file)};
    sl_hold_input(scanner, input, cause, (sl_example){});
}

/* Copies the cells from `position` on, in row-major order, from one vector per header into `out`. */
static void transpose_cells(const sl_vector *columns, size_t column_count, size_t position, size_t count,
                            sl_vector out) {
    for (size_t first = 0; out.values && first < SL_MIN(column_count, count); first++) {
        const sl_vector column = columns[(position + first) % column_count];
        for (size_t i = first, row = (position + first) / column_count; i < count; i += column_count, row++) {
            out.values[i] = column.values[row];
            out.states[i] = column.states[row];
        }
    }
}

static void repeat_headers(const sl_input_scan *scan, size_t position, size_t count, sl_vector out) {
    if (!out.values) return;
    memset(out.states, SL_PRESENT, count);
    for (size_t i = 0, header = position % scan->unpivoted_count; i < count; i++) {
        out.values[i].text = scan->unpivoted_headers[header].text;
        if (++header == scan->unpivoted_count) header = 0;
    }
}

bool sl_unpivot_next_batch(const sl_input_cells *outer, size_t *position, sl_batch *batch, sl_input_cells *cells) {
    const sl_input_scan *scan = batch->input->scan;
    const size_t header_count = scan->unpivoted_count, start = *position;
    const size_t remaining_count = outer->row_count * header_count - start;
    if (!remaining_count) return false;
    /* A line that fits in a batch is not split. */
    const size_t count = SL_MIN(
        remaining_count, header_count > SL_BATCH_ROWS ? SL_BATCH_ROWS : SL_BATCH_ROWS / header_count * header_count);
    uint32_t outer_rows[SL_BATCH_ROWS] = {};
    for (size_t i = 0, row = start / header_count, header = start % header_count; i < count; i++) {
        outer_rows[i] = (uint32_t)row;
        if (++header == header_count) header = 0, row++;
    }
    *cells = sl_begin_expanded_batch(batch, outer, outer_rows, count, SL_UNPIVOT_COLUMN_COUNT);
    const sl_vector values = cells->filled[SL_UNPIVOT_VALUE_COLUMN];
    transpose_cells(outer->unpivoted_filled, header_count, start, count, values);
    transpose_cells(outer->unpivoted_raw, header_count, start, count, cells->raw[SL_UNPIVOT_VALUE_COLUMN]);
    repeat_headers(scan, start, count, cells->filled[SL_UNPIVOT_HEADER_COLUMN]);
    repeat_headers(scan, start, count, cells->raw[SL_UNPIVOT_HEADER_COLUMN]);
    for (size_t i = 0; cells->row_digests && i < count; i++)
        cells->row_digests[i] = sl_digest_unpivoted_cell(
            scan, cells->row_digests[i], (start + i) % header_count,
            values.states[i] == SL_PRESENT ? values.values[i].text : SL_TEXT(""), &batch->arena);
    *position += count;
    batch->ends_inside_line = *position % header_count != 0;
    return true;
}
