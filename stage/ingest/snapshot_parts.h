/* snapshot_parts.h: completes the newest run of a snapshot in parts. A part whose content is unchanged is no new
 * version, yet the run needs it. Only the export's mtime shows whether it was written with the other parts, so the
 * manifest records that for the sources concerned. */
#pragma once
#include "stage/ingest/ingest.h"

typedef struct {
    sl_names reentered; /* unchanged parts that were written again, and entered in the newest run */
    sl_names omitted;   /* unchanged exports that were not written again, with `parts` unset */
} sl_part_changes;

/* Updates `after`, whose entries are allocated in `arena` and may be left unsorted. With `parts = yes`, an unchanged
 * part that was not written again gets a held note entry in the newest run. */
sl_part_changes sl_complete_snapshots(const sl_ingest_context *context, const sl_ingest_job *jobs, size_t job_count,
                                      sl_staging *after, sl_arena *arena);
