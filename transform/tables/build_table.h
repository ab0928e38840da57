/* build_table.h: builds one table as a list of passes. Its dependencies must be built. */
#pragma once
#include "transform/tables/table_result.h"

/* Fills the table's zeroed result, except for its two digests. Publishes nothing. It resumes from a checkpoint where it
 * can, unless `cache` is NULL. */
[[nodiscard]] bool sl_build_table(sl_transform *transform, const sl_table *table, const json_t *cache, sl_error *err);
