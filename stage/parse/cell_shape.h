/* cell_shape.h: decides whether a cell is a truncated instance of the fixed format of its column: a number of decimals,
 * a date, a time or a fixed-length code. Call init, add for the column's other cells, then is_short and free. */
#pragma once
#include "base/buffer.h"

typedef struct {
    sl_buffer cell, cell_shape; /* the cell in question */
    sl_buffer example, format;  /* the first cell whose shape extends cell_shape, and that shape */
    size_t matched_len;         /* the length of the prefix of `format` that the cell has */
    sl_buffer scratch;
    uint64_t matching_count, unrelated_count; /* cells that have `format`; cells with an unrelated shape */
    bool is_zero_padded;                      /* a matching cell has a zero that only a fixed width explains */
    bool is_literal_prefix;                   /* a matching cell starts with `cell` */
    bool has_integer;                         /* so the column has no fixed number of decimals */
    bool is_refuted;                          /* further cells cannot change the result */
} sl_shape_test;

void sl_shape_test_init(sl_shape_test *test, sl_text cell); /* copies `cell` */
void sl_shape_test_add(sl_shape_test *test, sl_text other_cell);
bool sl_shape_test_is_short(const sl_shape_test *test);
void sl_shape_test_free(sl_shape_test *test);
