/* snapshot_retention.h: rows that only an older snapshot has. They are retained while kept rows reference them, which
 * is known only after the referencing tables are built. */
#pragma once
#include "transform/tables/table_result.h"

/* For a result with old-snapshot rows: writes `current`, which has none of them. */
[[nodiscard]] bool sl_write_current_rows(sl_transform *transform, const sl_table *table, sl_error *err);
/* Writes `kept` for each table that has old-snapshot rows. All tables must be built. */
[[nodiscard]] bool sl_retain_referenced_rows(sl_transform *transform, sl_error *err);
