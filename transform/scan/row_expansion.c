#include "transform/scan/row_expansion.h"

static void gather_values(sl_vector outer, const uint32_t *outer_rows, size_t row_count, sl_vector out) {
    for (size_t i = 0; outer.values && i < row_count; i++) {
        out.values[i] = outer.values[outer_rows[i]];
        out.states[i] = outer.states[outer_rows[i]];
    }
}

sl_input_cells sl_begin_expanded_batch(sl_batch *batch, const sl_input_cells *outer, const uint32_t *outer_rows,
                                       size_t row_count, size_t first_column) {
    sl_batch_begin(batch, row_count);
    sl_arena *arena = &batch->arena;
    batch->has_no_value = sl_arena_alloc_array(arena, row_count, 1);
    const size_t column_count = batch->plan->input_column_count;
    const sl_input_cells cells = {
        .row_count = row_count,
        .raw = sl_arena_alloc(arena, column_count, sizeof(sl_vector)),
        .filled = sl_arena_alloc_array(arena, column_count, sizeof(sl_vector)),
        .lines = sl_arena_alloc_array(arena, row_count, sizeof(uint32_t)),
        .row_digests = outer->row_digests ? sl_arena_alloc_array(arena, row_count, sizeof(sl_digest)) : nullptr,
        .is_from_element = sl_arena_alloc(arena, column_count, sizeof(uint8_t *)),
        .may_need_nfc = outer->may_need_nfc};
    for (size_t i = 0; i < column_count; i++) {
        cells.filled[i] = sl_vector_new(arena, row_count);
        if (outer->raw[i].values) cells.raw[i] = sl_vector_new(arena, row_count);
        if (i < first_column) continue;
        gather_values(outer->raw[i], outer_rows, row_count, cells.raw[i]);
        gather_values(outer->filled[i], outer_rows, row_count, cells.filled[i]);
    }
    for (size_t i = 0; i < row_count; i++) cells.lines[i] = outer->lines[outer_rows[i]];
    for (size_t i = 0; cells.row_digests && i < row_count; i++)
        cells.row_digests[i] = outer->row_digests[outer_rows[i]];
    return cells;
}
