/* unpivot.h: turns each cell under the headers that `unpivot` matches into a row. */
#pragma once
#include "transform/scan/input_columns.h"

/* Sets the input's unpivoted_headers, and maps the two columns of `unpivot_into` to the last of them. */
void sl_map_unpivoted_headers(sl_scanner *scanner, const sl_input *input);
/* Holds `input` back if `unpivot` matches none of its named headers. */
void sl_require_unpivoted_header(sl_scanner *scanner, const sl_input *input);
/* Begins the batch with the unpivoted cells of `outer` from *position on, sets its *cells, and advances *position,
 * which starts at 0. Returns false if no cell is left. `outer` must outlive the batch. */
bool sl_unpivot_next_batch(const sl_input_cells *outer, size_t *position, sl_batch *batch, sl_input_cells *cells);
