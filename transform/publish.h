/* publish.h: writes the reports, and publishes them with the processed files. Every file is synced before any is
 * renamed, so a full disk changes nothing. */
#pragma once
#include "transform/tables/table_result.h"

/* On success the caller owns *summary. */
[[nodiscard]] bool sl_publish(sl_transform *transform, const json_t *old_cache, json_t **summary, sl_error *err);
