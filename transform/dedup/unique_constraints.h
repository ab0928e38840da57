/* unique_constraints.h: a table's secondary UNIQUE constraints. A value belongs to the key that had it first, for as
 * long as it has it. Each key takes its newest version whose values are available; newer versions are excluded. */
#pragma once
#include "transform/dedup/deduplicator.h"

[[nodiscard]] bool sl_exclude_unique_conflicts(sl_deduplicator *dedup, sl_error *err);
