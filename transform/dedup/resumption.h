/* resumption.h: what the deduplication sink checks before it relies on a checkpoint. Each failure abandons it. */
#pragma once
#include "transform/dedup/deduplicator.h"

/* Opens dedup->checkpoint, unless the table has none. Call it before the scan. */
[[nodiscard]] bool sl_start_checkpoint(sl_deduplicator *dedup, sl_error *err);
/* Call it once the grouping is final, and before the first visit. Adds the restored versions. */
[[nodiscard]] bool sl_resume_versions(sl_deduplicator *dedup, sl_error *err);
/* Call it after the last hold. */
[[nodiscard]] bool sl_verify_covered_inputs(const sl_deduplicator *dedup, sl_error *err);

/* Compares the checkpoint's versions of the first key in `records` with those that a changed parent has made of them.
 * Sets *has_new_valid_version if a rejected one is now valid. */
[[nodiscard]] bool sl_verify_reread_versions(const sl_deduplicator *dedup, const sl_record **records, size_t count,
                                             bool *has_new_valid_version, sl_error *err);
