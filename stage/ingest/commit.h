/* commit.h: updates data/staging atomically: a crash or power loss leaves either the old or the new state. Call begin,
 * write the pending files (staged_file_writer.h), then call finish. New files are synced and renamed first; replacing
 * the manifest commits them. Files listed in a manifest are never modified. */
#pragma once
#include "stage/ingest/staged_file_writer.h"

typedef struct {
    bool started;
    bool needs_cleanup; /* delete the files that the new manifest does not list */
} sl_staging_commit;

/* Sets needs_cleanup if an earlier run was interrupted. Creates no files. */
sl_staging_commit sl_staging_commit_new(void);
/* Required before the first pending file is written. Idempotent. */
[[nodiscard]] bool sl_staging_commit_begin(sl_staging_commit *commit, sl_error *err);
/* Writes no manifest if `after` equals `before`. */
[[nodiscard]] bool sl_staging_commit_finish(sl_staging_commit *commit, const sl_pending_files *files,
                                            const sl_staging *before, const sl_staging *after, sl_error *err);
