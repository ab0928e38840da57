/* external_reader.h: reads an external table by running `load --export`, from the directory of this program. Linking
 * the database clients instead would slow down every start of stage. */
#pragma once
#include "base/atomic_file.h"

/* Writes the table `label` to `output` as a staged file. Sets *is_unavailable if the warehouse caused the failure and a
 * later attempt may succeed. */
[[nodiscard]] bool sl_read_external_table(const char *label, sl_output *output, uint64_t *row_count,
                                          bool *is_unavailable, sl_error *err);
