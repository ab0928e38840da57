/* summary.h: reports the result of a run on the console and in the --json output. */
#pragma once
#include "cli/program.h"
#include "stage/ingest/external_snapshots.h"
#include "stage/ingest/manifest_update.h"

typedef struct {
    const sl_ingest_job *jobs;
    size_t job_count;
    const sl_staging *staging; /* as committed */
    uint32_t run;              /* the run number of new manifest entries */
    sl_manifest_changes changes;
    const sl_external_snapshots *external;
} sl_stage_result;

/* Returns the exit code: SL_BAD_DATA while any file is held, or with --strict if there are new malformed rows. */
sl_status sl_print_stage_summary(const sl_run_context *run, const sl_stage_result *result);
