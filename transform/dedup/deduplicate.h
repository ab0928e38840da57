/* deduplicate.h: keeps the newest valid version of each key, and accounts for all other versions. */
#pragma once
#include "transform/dedup/deduplicator.h"

/* Writes the kept rows, adds the findings and sets each input's counts. Rows that only an older snapshot has also go to
 * `old_rows_output`, which may be NULL. Frees the sorter. */
[[nodiscard]] bool sl_deduplicate(sl_deduplicator *dedup, sl_output *output, sl_output *old_rows_output, sl_error *err);
