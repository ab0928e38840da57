/* row_expansion.h: the step that `unnest` and `unpivot` share, in which one row of a file becomes several. */
#pragma once
#include "transform/scan/input_columns.h"

/* Begins a batch of `row_count` rows, and returns its cells: row i is a copy of row outer_rows[i] of `outer`. The
 * input columns below `first_column` are allocated, but left for the caller to set. */
sl_input_cells sl_begin_expanded_batch(sl_batch *batch, const sl_input_cells *outer, const uint32_t *outer_rows,
                                       size_t row_count, size_t first_column);
