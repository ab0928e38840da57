/* ingest.h: ingests one export: parses the parts that are new, have changed, or whose parse settings have changed. */
#pragma once
#include "stage/ingest/archive_check.h"
#include "stage/ingest/pack_writer.h"
#include "stage/ingest/rename_detection.h"

/* Read-only state shared by all jobs of a run. */
typedef struct {
    const sl_project *project;
    sl_history history;
    sl_export_cache cache;
    sl_archive_check archive; /* a part whose staged copy is defective is parsed again */
    uint32_t run;             /* the run number for new manifest entries */
    sl_console *console;
    sl_history external_snapshots; /* needed only by sl_build_next_manifest */
    sl_rename_index renames;       /* needed only by sl_ingest_export */
} sl_ingest_context;

typedef struct {
    const sl_source **items;
    size_t count;
} sl_source_list;

/* Initialize with only `export` set. */
typedef struct {
    const sl_export *export;
    bool finished;
    bool deferred; /* the export changed while being read; the fields below are empty */
    bool opened;   /* parts were listed or cached; if false, the export is the only part */
    sl_export_part *parts;
    sl_source_list *sources; /* one list per part */
    size_t part_count;
    sl_history entries;             /* new entries, unordered, including notes for parts without a source */
    sl_pending_files pending_files; /* freed by the caller */
} sl_ingest_job;

sl_source_list sl_match_sources(const sl_project *project, const char *name, sl_arena *arena);

/* Sets job->finished if the export cache shows that the export need not be opened. */
void sl_ingest_from_cache(sl_ingest_job *job, const sl_ingest_context *context, sl_arena *arena);
/* Opens and ingests the export. Thread-safe for different jobs. Returns false only on environment errors. */
[[nodiscard]] bool sl_ingest_export(sl_ingest_job *job, const sl_ingest_context *context, size_t thread_count,
                                    sl_arena *arena, sl_error *err);
/* Like sl_ingest_export for each job on one thread, but stores their small files in packs, which become pending files
 * of the first job. */
[[nodiscard]] bool sl_ingest_into_packs(sl_ingest_job *const *jobs, size_t job_count, const sl_ingest_context *context,
                                        sl_arena *arena, sl_error *err);
