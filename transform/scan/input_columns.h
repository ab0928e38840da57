/* input_columns.h: converts a file's cells to a plan's input slots: trimmed, normalized to NFC, and parsed. */
#pragma once
#include "transform/scan/batch.h"
#include "transform/scan/fill_down.h"

/* Rows of a file, by input column. A column that the file lacks is all NULL. */
typedef struct {
    size_t row_count;
    sl_vector *raw; /* for raw(); set only where the plan uses it */
    sl_vector *filled;
    sl_vector *unpivoted_raw, *unpivoted_filled; /* by unpivoted header */
    uint32_t *lines;
    sl_digest *row_digests;    /* NULL unless the input is in a file group */
    uint8_t **is_from_element; /* by input column and row; set where an element hides an inherited column, else NULL */
    bool may_need_nfc;
} sl_input_cells;

/* Returns the splitter's batch, allocated in `arena`. `fill_state` is used only with `fill`. Another table's rows store
 * no line number, so *line counts them. */
sl_input_cells sl_split_input_cells(const sl_plan *plan, const sl_input *input, const sl_splitter *splitter,
                                    size_t row_count, const sl_fill_rule *fill, sl_fill_state *fill_state,
                                    uint32_t *line, sl_arena *arena);
/* Sets the input slots, lines and row digests of a begun batch. Modifies the vectors of `cells` in place. */
void sl_batch_read_cells(sl_batch *batch, const sl_input_cells *cells);
