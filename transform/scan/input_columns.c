#include "transform/scan/input_columns.h"

#include "base/memory.h"
#include "transform/io/internal_csv.h"
#include "transform/scan/row_digest.h"
#include "transform/scan/unicode_nfc.h"

static uint32_t *read_line_numbers(const sl_input *input, const sl_splitter *splitter, size_t row_count, uint32_t *line,
                                   sl_arena *arena) {
    uint32_t *lines = sl_arena_alloc(arena, row_count, sizeof *lines);
    for (size_t row = 0; input->has_lines && row < row_count; row++) {
        const sl_text record = sl_splitter_get_record(splitter, row);
        if (input->entry) {
            for (const char *digit = record.data; (uint8_t)(*digit - '0') < 10; digit++)
                lines[row] = lines[row] * 10 + (uint32_t)(*digit - '0');
            continue;
        }
        lines[row] = *line;
        for (const char *cursor = record.data, *end = cursor + record.len; cursor && cursor < end; ++*line)
            if ((cursor = memchr(cursor, '\n', (size_t)(end - cursor)))) cursor++;
    }
    return lines;
}

typedef struct {
    const sl_input *input;
    const sl_splitter *splitter;
    size_t row_count;
    const sl_fill_rule *fill;
    const sl_vector *filled; /* by column of `fill`; NULL without it */
    sl_arena *arena;
} column_reader;

/* Returns the cells after fill_down, with `extra_flags`. Unless `raw` is NULL, sets it to the cells as exported. */
static sl_vector read_column(const column_reader *r, int32_t header_index, uint32_t extra_flags, sl_vector *raw) {
    const sl_vector cells =
        header_index < 0 ? sl_make_null_vector(r->arena, r->row_count) : sl_vector_new(r->arena, r->row_count);
    if (header_index >= 0)
        sl_splitter_get_column(r->splitter, (size_t)header_index + (r->input->entry != nullptr),
                               sl_get_unquoted_flags(r->input) | extra_flags, r->arena, cells);
    if (raw) *raw = sl_copy_vector(cells, r->row_count, r->arena);
    for (size_t i = 0; r->filled && header_index >= 0 && i < r->fill->columns.count; i++)
        if (r->fill->columns.items[i] == (size_t)header_index)
            return sl_copy_vector(r->filled[i], r->row_count, r->arena);
    return cells;
}

sl_input_cells sl_split_input_cells(const sl_plan *plan, const sl_input *input, const sl_splitter *splitter,
                                    size_t row_count, const sl_fill_rule *fill, sl_fill_state *fill_state,
                                    uint32_t *line, sl_arena *arena) {
    const uint32_t flags = sl_get_unquoted_flags(input);
    const sl_vector *filled = fill ? sl_fill_batch(fill, fill_state, splitter, row_count, flags, arena) : nullptr;
    const char *const start = sl_splitter_get_record(splitter, 0).data;
    const sl_text last = sl_splitter_get_record(splitter, row_count - 1);
    const sl_input_cells cells = {
        .row_count = row_count,
        .raw = sl_arena_alloc(arena, plan->input_column_count, sizeof(sl_vector)),
        .filled = sl_arena_alloc(arena, plan->input_column_count, sizeof(sl_vector)),
        .unpivoted_raw = sl_arena_alloc(arena, input->scan->unpivoted_count, sizeof(sl_vector)),
        .unpivoted_filled = sl_arena_alloc(arena, input->scan->unpivoted_count, sizeof(sl_vector)),
        .lines = read_line_numbers(input, splitter, row_count, line, arena),
        .row_digests =
            input->scan->file_group != SL_NO_INPUT ? sl_digest_rows(input, splitter, row_count, arena) : nullptr,
        .may_need_nfc =
            input->entry && (fill || sl_may_need_nfc(sl_make_text(start, (size_t)(last.data - start) + last.len)))};
    const column_reader reader = {input, splitter, row_count, fill, filled, arena};
    for (size_t i = 0; i < plan->input_column_count; i++)
        cells.filled[i] = read_column(&reader, input->scan->header_indexes[i], 0,
                                      plan->input_columns[i].raw != SL_NO_SLOT ? &cells.raw[i] : nullptr);
    for (size_t i = 0; i < input->scan->unpivoted_count; i++) {
        const sl_unpivoted_header *header = &input->scan->unpivoted_headers[i];
        cells.unpivoted_filled[i] =
            read_column(&reader, (int32_t)header->index, header->cell_flags,
                        cells.raw[SL_UNPIVOT_VALUE_COLUMN].values ? &cells.unpivoted_raw[i] : nullptr);
    }
    return cells;
}

/* Returns whether some cell ends in an exponent, as 7.89123E+12 does. */
static bool trim_cells(sl_vector cells, size_t row_count) {
    bool has_exponent = false;
    for (size_t row = 0; row < row_count; row++) {
        if (cells.states[row] != SL_PRESENT) continue;
        sl_text cell = cells.values[row].text;
        if (!cell.len || (int8_t)cell.data[0] <= ' ' || (int8_t)cell.data[cell.len - 1] <= ' ') {
            cell = cells.values[row].text = sl_text_trim(cell);
            cells.states[row] = cell.len ? SL_PRESENT : SL_NULL;
        }
        has_exponent |= cell.len > 4 && cell.data[cell.len - 3] == '+';
    }
    return has_exponent;
}

static void apply_null_words(sl_vector cells, size_t row_count, sl_names nulls) {
    for (size_t i = 0; i < nulls.count; i++) {
        const sl_text word = sl_text_from_cstr(nulls.items[i]);
        for (size_t row = 0; row < row_count; row++)
            if (cells.states[row] == SL_PRESENT && sl_text_equal(cells.values[row].text, word))
                cells.states[row] = SL_NULL;
    }
}

static bool is_digits(sl_text cell) {
    uint32_t offset = 0;
    while (offset < cell.len && (uint8_t)(cell.data[offset] - '0') < 10) offset++;
    return offset == cell.len;
}

static bool is_column_of_digits(sl_vector cells, size_t row_count) {
    size_t digit_cell_count = 0, other_count = 0;
    for (size_t row = 0; row < row_count; row++) {
        if (cells.states[row] != SL_PRESENT || sl_is_rounded_identifier(cells.values[row].text)) continue;
        if (is_digits(cells.values[row].text)) digit_cell_count++;
        else other_count++;
    }
    return digit_cell_count >= other_count;
}

static bool is_in_key(const sl_plan *plan, size_t column_index) {
    for (size_t i = 0; i < plan->key_indexes.count; i++)
        if (plan->targets[plan->key_indexes.items[i]].input_column == (int32_t)column_index) return true;
    return false;
}

/* A column that is parsed as an integer reports them in its parser. */
static void report_rounded_identifiers(sl_batch *batch, size_t column_index, sl_vector cells) {
    const sl_plan *plan = batch->plan;
    const sl_input_column *column = &plan->input_columns[column_index];
    const bool in_key = is_in_key(plan, column_index);
    if (!in_key && (column->read_as_number || column->typed != SL_NO_SLOT || !sl_has_text_cells(column))) return;
    if (!column->is_identifier && !is_column_of_digits(cells, batch->row_count)) return;
    const sl_finding_params params = {.kind = SL_FINDING_INVALID_VALUE,
                                      .action = column->is_identifier ? SL_REJECTED : SL_WARNED,
                                      .column = column->name,
                                      .state = SL_PRECISION_LOST,
                                      .type = column->type};
    for (size_t row = 0; row < batch->row_count; row++)
        if (cells.states[row] == SL_PRESENT && sl_is_rounded_identifier(cells.values[row].text))
            sl_batch_add_finding(batch, row, &params, cells.values[row].text);
}

/* Every text that comes from an export, as a cell or inside one, goes through this function and parse_cells. */
static void clean_cells(sl_batch *batch, size_t column_index, sl_vector cells, bool may_need_nfc) {
    const bool has_exponent = trim_cells(cells, batch->row_count);
    for (size_t row = 0; may_need_nfc && row < batch->row_count; row++)
        if (cells.states[row] == SL_PRESENT)
            cells.values[row].text = sl_normalize_nfc(cells.values[row].text, &batch->arena);
    apply_null_words(cells, batch->row_count, batch->input->settings->nulls);
    if (has_exponent) report_rounded_identifiers(batch, column_index, cells);
}

/* The cells of an external table are in canonical format, but may not be of the type that ddl.sql declares. */
static bool is_external(const sl_batch *batch) { return batch->plan->table->rules.is_external; }

/* A value that cannot be parsed keeps its text, for the finding. */
static sl_vector parse_cells(sl_batch *batch, const sl_input_column *column, sl_vector cells) {
    const sl_vector typed = sl_vector_new(&batch->arena, batch->row_count);
    sl_parse_options *options = is_external(batch) ? nullptr : &batch->parse_options[column->site_index];
    const bool has_errors =
        sl_column_parse_cells(&column->type, cells, batch->row_count, options, &batch->arena, typed);
    for (size_t row = 0; has_errors && row < batch->row_count; row++)
        if (typed.states[row] >= SL_INVALID) typed.values[row] = cells.values[row];
    return typed;
}

/* Parses in place. The rows that an element provides are export text; all others are in canonical format. */
static void parse_inherited_column(sl_batch *batch, size_t column_index, const sl_input_cells *cells) {
    const sl_input_column *column = &batch->plan->input_columns[column_index];
    const uint8_t *is_from_element = cells->is_from_element ? cells->is_from_element[column_index] : nullptr;
    const sl_vector values = cells->filled[column_index];
    sl_vector elements = is_from_element ? sl_copy_vector(values, batch->row_count, &batch->arena) : (sl_vector){};
    for (size_t row = 0; is_from_element && row < batch->row_count; row++)
        (is_from_element[row] ? values : elements).states[row] = SL_NULL;
    sl_column_parse_canonical(&column->type, values, batch->row_count, &batch->arena, values);
    if (!is_from_element) return;
    clean_cells(batch, column_index, elements, cells->may_need_nfc);
    if (!sl_has_text_cells(column)) elements = parse_cells(batch, column, elements);
    for (size_t row = 0; row < batch->row_count; row++) {
        if (!is_from_element[row]) continue;
        values.values[row] = elements.values[row];
        values.states[row] = elements.states[row];
    }
}

static void flag_null_unpivoted_cells(sl_batch *batch) {
    const sl_input_column *column = &batch->plan->input_columns[SL_UNPIVOT_VALUE_COLUMN];
    const sl_vector values = batch->slots[column->typed != SL_NO_SLOT ? column->typed : column->cell];
    for (size_t row = 0; row < batch->row_count; row++) batch->has_no_value[row] = values.states[row] == SL_NULL;
    if (column->typed != SL_NO_SLOT || batch->plan->unpivot->is_value_text) return;
    for (size_t row = 0; row < batch->row_count; row++)
        batch->has_no_value[row] = batch->has_no_value[row] || sl_is_null_token(values.values[row].text);
}

void sl_batch_read_cells(sl_batch *batch, const sl_input_cells *cells) {
    const sl_plan *plan = batch->plan;
    memcpy(batch->lines, cells->lines, batch->row_count * sizeof *batch->lines);
    if (cells->row_digests)
        memcpy(batch->row_digests, cells->row_digests, batch->row_count * sizeof *batch->row_digests);
    for (size_t i = 0; i < plan->input_column_count; i++) {
        const sl_input_column *column = &plan->input_columns[i];
        const sl_vector filled = batch->slots[column->cell] = cells->filled[i];
        if (column->raw != SL_NO_SLOT) batch->slots[column->raw] = cells->raw[i];
        if (is_external(batch)) batch->slots[column->cell] = parse_cells(batch, column, filled);
        else if (column->is_inherited) parse_inherited_column(batch, i, cells);
        else clean_cells(batch, i, filled, cells->may_need_nfc);
        if (column->typed != SL_NO_SLOT) batch->slots[column->typed] = parse_cells(batch, column, filled);
    }
    if (plan->unpivot) flag_null_unpivoted_cells(batch);
}
