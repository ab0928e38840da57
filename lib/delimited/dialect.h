/* dialect.h: the delimiter, quoting and expected row width of a delimited text file. */
#pragma once
#include "base/text.h"

typedef struct {
    char delimiter;
    bool backslash_escapes;      /* \" escapes a quote; each record may fall back to the other style */
    char outer_delimiter;        /* 0, or the delimiter of the outer layer (see record_parser.c) */
    bool single_quotes;          /* with outer_delimiter: ' is the quote character */
    size_t min_cells, max_cells; /* valid cell counts, to detect stray quotes; both 0 if unknown */
} sl_dialect;

static inline bool sl_dialect_allows_width(const sl_dialect *dialect, size_t cell_count) {
    return !dialect->max_cells || (cell_count >= dialect->min_cells && cell_count <= dialect->max_cells);
}

/* Whether the lines of `record` are separate rows that a stray quote joined. `valid_width` and `has_bare_quote` (a
 * quote in an unquoted cell) describe the result of parsing it as one record. */
bool sl_lines_are_rows(sl_text record, const sl_dialect *dialect, bool valid_width, bool has_bare_quote);
