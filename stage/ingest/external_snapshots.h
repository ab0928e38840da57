/* external_snapshots.h: stages the tables with external = yes. Staging keeps only the last snapshot of each, since the
 * warehouse holds the original and no result depends on an earlier one. */
#pragma once
#include "stage/ingest/commit.h"
#include "stage/ingest/ingest.h"

typedef struct {
    sl_history entries;             /* one for each external table */
    sl_history staged;              /* those that this run wrote */
    size_t unchanged_count;         /* of those that still equal their table */
    sl_pending_files pending_files; /* freed by the caller */
} sl_external_snapshots;

bool sl_is_external_snapshot(const sl_manifest_entry *entry);

/* Fills the zeroed *out. Sets commit->needs_cleanup if a snapshot of `before` becomes obsolete. */
[[nodiscard]] bool sl_stage_external_tables(const sl_ingest_context *context, const sl_staging *before,
                                            sl_staging_commit *commit, sl_arena *arena, sl_external_snapshots *out,
                                            sl_error *err);
