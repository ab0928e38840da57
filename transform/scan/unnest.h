/* unnest.h: turns each element of a JSON array into a row, whose keys are columns. One per thread. Call
 * sl_unnester_start, then sl_unnester_next until it returns false. */
#pragma once
#include "transform/scan/input_columns.h"

typedef struct sl_unnester sl_unnester;

sl_unnester *sl_unnester_new(void);
/* The cells must outlive the batches. */
void sl_unnester_start(sl_unnester *unnester, const sl_input_cells *cells);
/* Begins the batch and sets its *cells. A row without elements is filtered, and one with invalid JSON is rejected. */
bool sl_unnester_next(sl_unnester *unnester, sl_batch *batch, sl_input_cells *cells);
void sl_unnester_free(sl_unnester *unnester); /* accepts NULL */
