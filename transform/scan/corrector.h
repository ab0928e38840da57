/* corrector.h: evaluates a batch with the replace lines of corrections.csv. A line names a value and a key as findings
 * show them, which are known only after the rules have run. So the batch is evaluated, its matching rows are changed,
 * and it is evaluated again, until no line matches. */
#pragma once
#include "transform/scan/input_columns.h"

/* Reads `cells` into a begun batch, and runs the rules and the foreign key checks. Modifies `cells` in place. */
[[nodiscard]] bool sl_evaluate_batch(sl_batch *batch, const sl_input_cells *cells, sl_error *err);
/* Whether an accept line matches the rejection of `row`, which must have one. */
bool sl_is_rejection_accepted(sl_batch *batch, size_t row);
/* Returns, by sl_correction.table_ordinal, '1' if the line replaced a value in a scanned input and else '0'. */
const char *sl_list_applied_corrections(const sl_scanner *scanner, const sl_scanner *aggregation, sl_arena *arena);
