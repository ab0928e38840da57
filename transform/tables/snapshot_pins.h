/* snapshot_pins.h: a row that only an older snapshot has loses its UNIQUE values to the newest snapshot's rows, unless
 * that creates orphans. It is then pinned: it keeps the values, and its table is built again. */
#pragma once
#include "transform/tables/table_result.h"

/* Adds to transform->pins. All tables must be built. */
[[nodiscard]] bool sl_pin_referenced_rows(sl_transform *transform, sl_error *err);
