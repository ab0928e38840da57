/* fast_path.h: stages simple rows directly from the input text with SIMD. The output is identical to that of
 * record_parser.h and row_filter.h, which handle every row that needs further checks. */
#pragma once
#include "delimited/structural_index.h"
#include "stage/parse/row_filter.h"

/* Advances `index` to the first row that needs the slow path, or to the end. */
void sl_stage_rows_fast(sl_structural_index *index, const sl_row_rules *rules, sl_row_batch *batch);
