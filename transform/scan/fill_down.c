#include "transform/scan/fill_down.h"

#include "base/memory.h"
#include "transform/io/internal_csv.h"
#include "types/vector_ops.h"

static sl_vector read_column(const sl_splitter *batch, size_t row_count, size_t column, uint32_t flags,
                             sl_arena *arena) {
    const sl_vector cells = sl_vector_new(arena, row_count);
    sl_splitter_get_column(batch, column, flags, arena, cells);
    return cells;
}

bool sl_make_fill_rule(const sl_input *input, sl_arena *arena, const sl_fill_rule **rule, sl_error *err) {
    const sl_source *source = input->source;
    *rule = nullptr;
    if (!source || !source->fill_down.count) return true;
    sl_fill_rule *new_rule = sl_arena_alloc(arena, 1, sizeof *new_rule);
    for (size_t i = 0; i < source->fill_down.count; i++) {
        const int32_t header_index = sl_source_find_column(source, input->headers, source->fill_down.items[i]);
        if (header_index >= 0)
            *SL_ARENA_APPEND(arena, new_rule->columns.items, new_rule->columns.count) = (size_t)header_index;
    }
    new_rule->within_column =
        source->fill_within ? sl_source_find_column(source, input->headers, source->fill_within) : -1;
    if (new_rule->columns.count) *rule = new_rule;
    return sl_read_malformed_lines(&input->malformed, arena, &new_rule->gaps, err);
}

/* A stored value is its flags byte, then its text. */
static sl_text load_value(const sl_buffer *stored, sl_arena *arena) {
    if (!stored->len) return SL_TEXT("");
    const sl_text bytes = sl_make_text(stored->data + 1, stored->len - 1);
    return (sl_text){sl_arena_strdup(arena, bytes), bytes.len, (uint8_t)stored->data[0]};
}

static void store_value(sl_buffer *stored, sl_text value) {
    stored->len = 0;
    sl_buffer_add_byte(stored, (char)value.flags);
    sl_buffer_add_text(stored, value);
}

static void reserve_columns(sl_fill_state *state, size_t count) {
    if (state->count >= count) return;
    state->last_values = sl_resize(state->last_values, count, sizeof *state->last_values);
    for (; state->count < count; state->count++) state->last_values[state->count] = (sl_buffer){};
}

typedef enum { FILL, RESTART, SKIP } fill_action;

static uint8_t *choose_actions(const sl_fill_rule *rule, sl_fill_state *state, const sl_splitter *batch,
                               size_t row_count, sl_arena *arena) {
    uint8_t *actions = sl_arena_alloc_array(arena, row_count, 1);
    const sl_vector lines = rule->gaps.count ? read_column(batch, row_count, 0, 0, arena) : (sl_vector){};
    const sl_vector group_cells = rule->within_column >= 0
                                      ? read_column(batch, row_count, (size_t)rule->within_column + 1, 0, arena)
                                      : (sl_vector){};
    sl_text group = load_value(&state->last_values[rule->columns.count], arena);
    for (size_t row = 0; row < row_count; row++) {
        for (; lines.values && state->next_gap_index < rule->gaps.count &&
               rule->gaps.items[state->next_gap_index] < (uint32_t)sl_digits_to_integer(lines.values[row].text);
             state->next_gap_index++)
            state->suspended = true;
        const sl_text name = group_cells.values ? sl_text_trim(group_cells.values[row].text) : SL_TEXT("");
        if (!group_cells.values) actions[row] = state->suspended ? RESTART : FILL;
        else if (!name.len) actions[row] = state->suspended ? SKIP : FILL;
        else actions[row] = sl_text_equal(name, group) ? FILL : RESTART;
        if (name.len) group = name;
        state->suspended = actions[row] == SKIP;
    }
    store_value(&state->last_values[rule->columns.count], group);
    return actions;
}

sl_vector *sl_fill_batch(const sl_fill_rule *rule, sl_fill_state *state, const sl_splitter *batch, size_t row_count,
                         uint32_t unquoted_flags, sl_arena *arena) {
    reserve_columns(state, rule->columns.count + 1);
    const uint8_t *actions = choose_actions(rule, state, batch, row_count, arena);
    sl_vector *filled = sl_arena_alloc_array(arena, rule->columns.count, sizeof *filled);
    for (size_t i = 0; i < rule->columns.count; i++) {
        const sl_vector cells = filled[i] =
            read_column(batch, row_count, rule->columns.items[i] + 1, unquoted_flags, arena);
        sl_text last_value = load_value(&state->last_values[i], arena);
        for (size_t row = 0; row < row_count; row++) {
            if (actions[row] == SKIP) continue;
            const sl_text cell = sl_text_trim(cells.values[row].text);
            if (cell.len || actions[row] == RESTART) last_value = cell;
            cells.values[row].text = last_value;
            cells.states[row] = last_value.len ? SL_PRESENT : SL_NULL;
        }
        store_value(&state->last_values[i], last_value);
    }
    return filled;
}

void sl_fill_state_copy(sl_fill_state *to, const sl_fill_state *from) {
    reserve_columns(to, from->count);
    for (size_t i = 0; i < to->count; i++) {
        to->last_values[i].len = 0;
        if (i < from->count) sl_buffer_add_text(&to->last_values[i], sl_buffer_to_text(&from->last_values[i]));
    }
    to->next_gap_index = from->next_gap_index;
    to->suspended = from->suspended;
}

void sl_fill_state_free(sl_fill_state *state) {
    for (size_t i = 0; i < state->count; i++) sl_buffer_free(&state->last_values[i]);
    free(state->last_values);
    *state = (sl_fill_state){};
}
