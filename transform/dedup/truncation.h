/* truncation.h: rejects the last row of an export without a final line end, if its last cell is the start of the cell
 * that it would replace. */
#pragma once
#include "transform/dedup/key_group_iterator.h"

/* Sets is_truncated in the versions of one key. Reads the two cells from staging, once, if the rows differ. */
[[nodiscard]] bool sl_flag_truncated_versions(const sl_deduplicator *dedup, const sl_key_group *group, sl_error *err);
