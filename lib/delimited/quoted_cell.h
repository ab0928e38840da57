/* quoted_cell.h: uses libcsv to parse a quoted cell that is not just plain text between two quotes. */
#pragma once
#include <csv.h>

#include "base/arena.h"
#include "base/buffer.h"

typedef enum { SL_QUOTE_OPEN, SL_QUOTE_CLOSED, SL_QUOTE_STRAY } sl_quote_state;

typedef struct {
    struct csv_parser parser;
    bool backslashes, closed;
    sl_buffer unescaped;
    sl_arena *arena;
    sl_text cell; /* valid once `closed`; allocated in `arena` */
} sl_quoted_cell_parser;

void sl_quoted_cell_init(sl_quoted_cell_parser *quoted, sl_arena *arena);
void sl_quoted_cell_start(sl_quoted_cell_parser *quoted, char delimiter, bool backslashes);
/* Parses the next `part` of the cell, starting with its opening quote. The caller must end a part at every delimiter or
 * line end that could close the cell, and only at a delimiter or a line end. */
sl_quote_state sl_quoted_cell_parse(sl_quoted_cell_parser *quoted, sl_text part);
void sl_quoted_cell_free(sl_quoted_cell_parser *quoted);
