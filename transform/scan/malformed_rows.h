/* malformed_rows.h: turns the rows that stage could not split into findings, each with the fix that suits it. */
#pragma once
#include "transform/scan/batch.h"
#include "transform/scan/input_columns.h"

/* Rejects every row of `batch`, which `splitter` read from the input's file of malformed rows. */
void sl_reject_malformed_rows(sl_batch *batch, const sl_splitter *splitter);
