/* csv_quote.h: writes cells in the internal CSV dialect. */
#pragma once
#include "base/buffer.h"

/* Both need 2 * cell.len + 2 bytes at `out`, and return the end of the output. */
char *sl_csv_put_quoted(char *out, sl_text cell);
char *sl_csv_put_cell(char *out, sl_text cell); /* quotes only a cell with a comma, quote, CR or LF */

/* Whether a cell for a spreadsheet needs a leading apostrophe: it is a formula, or apostrophes and then a formula. The
 * second case makes the escape reversible. */
bool sl_needs_formula_escape(sl_text cell);

static inline void sl_csv_add_cell(sl_buffer *buffer, sl_text cell) {
    sl_buffer_set_end(buffer, sl_csv_put_cell(sl_buffer_reserve(buffer, 2 * (size_t)cell.len + 2), cell));
}
