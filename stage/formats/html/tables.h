/* tables.h: extracts the tables of an HTML document with libxml2's parser, which loads no external resource. */
#pragma once
#include "stage/formats/merged_cells.h"

typedef struct {
    uint32_t row, column; /* 1-based */
    sl_text text;
} sl_html_cell;

typedef struct {
    const char *id;      /* NULL if it has none */
    sl_html_cell *cells; /* the non-empty ones, in reading order */
    size_t cell_count;
    sl_cell_ranges merged;
    bool has_nested_table;
} sl_html_table;

typedef struct {
    sl_html_table *items; /* those that have text, in the order of their start tags */
    size_t count;
    sl_arena arena;
} sl_html_tables;

/* `html` is valid UTF-8 without NUL, and is modified. Fills the zeroed *tables; free it even on failure. A nested table
 * with one value is part of the cell that contains it. */
[[nodiscard]] bool sl_html_parse_tables(sl_buffer *html, sl_html_tables *tables, sl_error *err);
void sl_html_tables_free(sl_html_tables *tables);
