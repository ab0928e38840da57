/* manifest_update.h: computes the next manifest from the previous one, the config and this run's ingest jobs. */
#pragma once
#include "stage/ingest/snapshot_parts.h"

typedef struct {
    sl_history outdated; /* entries whose parse settings have newly changed but whose export no longer exists */
    sl_part_changes parts;
} sl_manifest_changes;

/* The result is allocated in `arena` and borrows from all arguments; do not pass it to sl_staging_free. */
sl_staging sl_build_next_manifest(const sl_ingest_context *context, const sl_staging *before, const sl_ingest_job *jobs,
                                  size_t job_count, sl_arena *arena, sl_manifest_changes *changes);
