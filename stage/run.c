#include "stage/run.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "stage/ingest/commit.h"
#include "stage/ingest/manifest_update.h"
#include "stage/summary.h"

/* Exports up to SMALL_EXPORT_SIZE are stored in packs if a run has at least EXPORTS_PER_PACK of them. */
enum { SMALL_EXPORT_SIZE = 32 << 10, EXPORTS_PER_PACK = 64 };

typedef struct {
    const sl_run_context *run;
    sl_arena *arenas; /* one per worker; the main thread uses the first */
    sl_ingest_context ingest;
    sl_ingest_job *jobs;
    size_t job_count;
    sl_ingest_job **pending; /* jobs whose export must be opened, largest first; small ones by name */
    size_t pending_count;
    size_t unpacked_count; /* the remaining pending jobs are stored in packs */
    sl_external_snapshots external;
    sl_staging_commit commit;
} stage_state;

static uint64_t get_export_size(const sl_ingest_job *job) { return job->export->signature.size; }

static int compare_by_size(const void *left, const void *right) {
    const sl_ingest_job *a = *(sl_ingest_job *const *)left;
    const sl_ingest_job *b = *(sl_ingest_job *const *)right;
    if (get_export_size(a) != get_export_size(b) && SL_MAX(get_export_size(a), get_export_size(b)) > SMALL_EXPORT_SIZE)
        return get_export_size(a) > get_export_size(b) ? -1 : 1;
    return (a > b) - (a < b);
}

static bool find_exports(stage_state *s, sl_error *err) {
    sl_exports exports;
    if (!sl_create_directory(SL_EXPORTS_DIRECTORY, err) || !sl_list_exports(s->run->console, s->arenas, &exports, err))
        return false;
    s->job_count = exports.count;
    s->jobs = sl_arena_alloc(s->arenas, s->job_count, sizeof *s->jobs);
    s->pending = sl_arena_alloc_array(s->arenas, s->job_count, sizeof(sl_ingest_job *));
    for (size_t i = 0; i < s->job_count; i++) {
        s->jobs[i].export = &exports.items[i];
        sl_ingest_from_cache(&s->jobs[i], &s->ingest, s->arenas);
        if (!s->jobs[i].finished) s->pending[s->pending_count++] = &s->jobs[i];
    }
    qsort((void *)s->pending, s->pending_count, sizeof(sl_ingest_job *), compare_by_size);
    while (s->unpacked_count < s->pending_count && get_export_size(s->pending[s->unpacked_count]) > SMALL_EXPORT_SIZE)
        s->unpacked_count++;
    if (s->pending_count - s->unpacked_count < EXPORTS_PER_PACK) s->unpacked_count = s->pending_count;
    return true;
}

static bool run_single_threaded_job(void *context, size_t worker_index, size_t index, sl_error *err) {
    const stage_state *s = context;
    sl_arena *arena = &s->arenas[worker_index];
    if (index < s->unpacked_count)
        return s->pending[index]->finished || sl_ingest_export(s->pending[index], &s->ingest, 1, arena, err);
    const size_t first = s->unpacked_count + (index - s->unpacked_count) * EXPORTS_PER_PACK;
    return sl_ingest_into_packs(s->pending + first, SL_MIN(s->pending_count - first, (size_t)EXPORTS_PER_PACK),
                                &s->ingest, arena, err);
}

/* One file per thread needs no synchronization. A file is parsed by all threads only if it is so large that it would
 * otherwise finish long after the rest. */
static bool read_exports(stage_state *s, sl_error *err) {
    if (s->pending_count == 0) return true;
    if (!sl_staging_commit_begin(&s->commit, err)) return false;
    s->ingest.renames = sl_rename_index_new(s->ingest.history, &s->ingest.cache, s->arenas);
    const size_t thread_count = s->run->thread_count;
    uint64_t remaining = 0;
    for (size_t i = 0; i < s->pending_count; i++) remaining += get_export_size(s->pending[i]);
    sl_progress_start(s->run->console, "Staging", remaining);
    bool ok = true;
    for (size_t i = 0; ok && i < s->pending_count; i++) {
        const uint64_t size = get_export_size(s->pending[i]);
        if (size < 256 * SL_KIB || size <= remaining / (2 * thread_count)) break;
        ok = sl_ingest_export(s->pending[i], &s->ingest, thread_count, s->arenas, err);
        remaining -= size;
    }
    const size_t pack_count = (s->pending_count - s->unpacked_count + EXPORTS_PER_PACK - 1) / EXPORTS_PER_PACK;
    ok = ok && sl_parallel_for(s->unpacked_count + pack_count, thread_count, run_single_threaded_job, s, err);
    sl_progress_end(s->run->console);
    return ok;
}

static bool commit_changes(stage_state *s, const sl_staging *before, const sl_staging *after, sl_error *err) {
    sl_pending_files files = {}; /* does not own the outputs */
    for (size_t i = 0; i < s->job_count; i++)
        for (size_t d = 0; d < s->jobs[i].pending_files.count; d++)
            *SL_ARENA_APPEND(s->arenas, files.items, files.count) = s->jobs[i].pending_files.items[d];
    for (size_t i = 0; i < s->external.pending_files.count; i++)
        *SL_ARENA_APPEND(s->arenas, files.items, files.count) = s->external.pending_files.items[i];
    for (size_t i = 0; i < files.count; i++) sl_clear_defects(&s->ingest.archive, files.items[i].path);
    return sl_staging_commit_finish(&s->commit, &files, before, after, err);
}

static void save_export_cache(const stage_state *s) {
    sl_export_cache cache = {.digest = s->ingest.cache.digest};
    for (size_t i = 0; i < s->job_count; i++) {
        const sl_ingest_job *job = &s->jobs[i];
        if (job->opened && job->export->signature_reliable)
            *SL_ARENA_APPEND(s->arenas, cache.items, cache.count) =
                (sl_cached_export){.name = job->export->name,
                                   .signature = job->export->signature,
                                   .parts = job->parts,
                                   .part_count = job->part_count};
    }
    sl_error save_err;
    if (!sl_export_cache_save(&cache, &save_err))
        sl_log_message(s->run->console, SL_LOG_WARNING, "%s; the next run will take longer", save_err.message);
}

static sl_status stage_and_commit(stage_state *s, const sl_project *project, const sl_staging *before, sl_error *err) {
    s->ingest = (sl_ingest_context){.project = project,
                                    .history = sl_history_new(before, (sl_history){}, s->arenas),
                                    .cache = sl_export_cache_load(s->arenas),
                                    .run = before->run_count + 1,
                                    .console = s->run->console};
    if (!sl_check_archive(before, SL_CHECK_SIZE, 1, s->arenas, &s->ingest.archive, err) ||
        !sl_stage_external_tables(&s->ingest, before, &s->commit, s->arenas, &s->external, err) ||
        !find_exports(s, err) || !read_exports(s, err))
        return err->status;
    s->ingest.external_snapshots = s->external.entries;
    sl_manifest_changes changes;
    const sl_staging after = sl_build_next_manifest(&s->ingest, before, s->jobs, s->job_count, s->arenas, &changes);
    if (!commit_changes(s, before, &after, err)) return err->status;
    save_export_cache(s);
    const sl_stage_result result = {.jobs = s->jobs,
                                    .job_count = s->job_count,
                                    .staging = &after,
                                    .run = s->ingest.run,
                                    .changes = changes,
                                    .external = &s->external};
    const sl_status status = sl_print_stage_summary(s->run, &result);
    return sl_report_defects(&s->ingest.archive, &after, s->run->console, s->run->result, err) ? status : err->status;
}

sl_status sl_stage_exports(const sl_run_context *run, sl_error *err) {
    stage_state s = {
        .run = run, .arenas = sl_alloc(run->thread_count, sizeof(sl_arena)), .commit = sl_staging_commit_new()};
    sl_project *project = sl_project_open(err);
    sl_staging *before = project ? sl_staging_open(err) : nullptr;
    const sl_status status = before ? stage_and_commit(&s, project, before, err) : err->status;
    for (size_t i = 0; i < s.job_count; i++) sl_pending_files_free(&s.jobs[i].pending_files);
    sl_pending_files_free(&s.external.pending_files);
    for (size_t i = 0; i < run->thread_count; i++) sl_arena_free(&s.arenas[i]);
    free(s.arenas);
    sl_staging_free(before);
    sl_project_free(project);
    return status;
}
