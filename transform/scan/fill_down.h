/* fill_down.h: fill_down, which copies the value above into blank cells. A zeroed state has no values. The state can be
 * copied, so that threads fill different chunks of one file. */
#pragma once
#include "csv/split.h"
#include "transform/io/internal_csv.h"
#include "transform/scan/input.h"

typedef struct {
    sl_buffer *last_values; /* for each filled column, then for fill_within */
    size_t count;
    size_t next_gap_index;
    bool suspended; /* set after a malformed row, which may have begun another group */
} sl_fill_state;

typedef struct {
    sl_column_indexes columns; /* header indexes */
    int32_t within_column;     /* a header index; negative without fill_within */
    sl_line_numbers gaps;      /* the lines of malformed rows */
} sl_fill_rule;

/* Sets *rule to NULL if `input` has no column to fill. */
[[nodiscard]] bool sl_make_fill_rule(const sl_input *input, sl_arena *arena, const sl_fill_rule **rule, sl_error *err);
/* Returns the batch's filled columns in the rule's order, allocated in `arena`. Advances *state past the batch. */
sl_vector *sl_fill_batch(const sl_fill_rule *rule, sl_fill_state *state, const sl_splitter *batch, size_t row_count,
                         uint32_t unquoted_flags, sl_arena *arena);
void sl_fill_state_copy(sl_fill_state *to, const sl_fill_state *from);
void sl_fill_state_free(sl_fill_state *state); /* leaves it empty and usable */
