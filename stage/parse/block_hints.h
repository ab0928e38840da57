/* block_hints.h: decides cheaply, during the first pass, whether an export needs the analysis of row_blocks.h. The
 * decision does not depend on how the rows are divided into batches, or on which rows take the fast path.
 * A table with subtotals ends in one, so a row that starts like data is tested for totals only if it is the last. */
#pragma once
#include "base/buffer.h"
#include "stage/parse/row_blocks.h"

/* Describes consecutive rows; a zeroed struct has none. Blank rows and rows of one cell separate blocks. */
typedef struct {
    int64_t first_line, end_line; /* of the first row, and after the last */
    int64_t last_block_line;      /* the start of the last block, unless that is the first */
    bool starts_with_names, starts_with_description, has_candidate;
} sl_block_hints;

/* Whether a row at `line` continues a block. If it also satisfies sl_starts_data_row, it only advances end_line. */
static inline bool sl_continues_block(const sl_block_hints *hints, int64_t line) { return line == hints->end_line; }

/* `starts_data` is the result of sl_starts_data_row. */
void sl_block_hints_add(sl_block_hints *hints, const sl_table_layout *layout, const sl_raw_record *row,
                        sl_row_kind kind, bool starts_data);
/* `next` describes the rows that follow those of `hints`. */
void sl_block_hints_merge(sl_block_hints *hints, const sl_block_hints *next);
/* `last_row` starts with the last staged record, or is empty. */
bool sl_needs_block_analysis(const sl_block_hints *hints, const sl_table_layout *layout, sl_text last_row);
