#include "stage/ingest/manifest_update.h"

#include <time.h>

#include "base/memory.h"
#include "stage/ingest/external_snapshots.h"
#include "staging/file_order.h"

/* A part of an export that currently exists in import_manual. */
typedef struct {
    const char *name;
    sl_source_list sources;
} present_part;

typedef struct {
    const sl_project *project;
    const sl_staging *before;
    sl_arena *arena;
    present_part *present; /* sorted by name */
    size_t present_count;
    sl_staging after;
} update_state;

static int compare_present_parts(const void *a, const void *b) {
    return strcmp(((const present_part *)a)->name, ((const present_part *)b)->name);
}

static const present_part *find_present_part(const update_state *s, const char *name) {
    const present_part key = {.name = name};
    return s->present_count ? bsearch(&key, s->present, s->present_count, sizeof key, compare_present_parts) : nullptr;
}

static void list_present_parts(update_state *s, const sl_ingest_job *jobs, size_t job_count) {
    for (const sl_ingest_job *job = jobs; job < jobs + job_count; job++)
        for (size_t i = 0; i < job->part_count; i++)
            *SL_ARENA_APPEND(s->arena, s->present, s->present_count) =
                (present_part){.name = job->parts[i].name, .sources = job->sources[i]};
    if (s->present_count) qsort(s->present, s->present_count, sizeof *s->present, compare_present_parts);
}

static sl_manifest_entry *add_entry(update_state *s, const sl_manifest_entry *entry, sl_entry_state state) {
    sl_manifest_entry *added = state == SL_ENTRY_ACTIVE
                                   ? SL_ARENA_APPEND(s->arena, s->after.entries, s->after.entry_count)
                                   : SL_ARENA_APPEND(s->arena, s->after.inactive_entries, s->after.inactive_count);
    *added = *entry;
    added->state = state;
    return added;
}

/* A file that was in a pack may have been staged again at another location. */
static bool rows_are_in_use(const update_state *s, size_t first_index, const sl_manifest_entry *entry) {
    for (size_t i = first_index; i < s->after.entry_count; i++) {
        const sl_staged_file *used = &s->after.entries[i].rows_file, *file = &entry->rows_file;
        if (used->path && sl_digest_equal(used->digest, file->digest) &&
            (used->pack_size || file->pack_size || strcmp(used->path, file->path) == 0))
            return true;
    }
    return false;
}

/* Gives each source its best matching entry. If `version` has the same content as `latest`, uses the entries of
 * `latest`. */
static void resolve_version(update_state *s, sl_history version, sl_history latest, sl_source_list sources,
                            bool replaced) {
    const size_t first = s->after.entry_count;
    const bool same_content = sl_digest_equal(version.items[0]->content_digest, latest.items[0]->content_digest);
    for (size_t i = 0; i < sources.count; i++) {
        sl_manifest_entry *entry = add_entry(
            s, sl_history_find_best_entry(same_content ? latest : version, sources.items[i]), SL_ENTRY_ACTIVE);
        entry->run_number = version.items[0]->run_number;
        entry->source = sources.items[i]->name;
        entry->replaced = replaced;
    }
    for (size_t i = 0; i < version.count; i++)
        if (version.items[i]->rows_file.path && !rows_are_in_use(s, first, version.items[i]))
            add_entry(s, version.items[i], SL_ENTRY_INACTIVE);
}

static bool is_note_entry(const sl_manifest_entry *entry) { return !entry->source && entry->state == SL_ENTRY_ACTIVE; }

/* The config determines a file's sources, except that a deleted file that matches no source keeps its entries. */
static void resolve_export(update_state *s, sl_history versions) {
    const char *name = versions.items[0]->file;
    const present_part *present = find_present_part(s, name);
    const sl_source_list sources = present ? present->sources : sl_match_sources(s->project, name, s->arena);
    const sl_history latest = sl_history_find_latest(versions);
    const uint32_t last_run = versions.items[versions.count - 1]->run_number;
    while (versions.count) {
        const sl_history version = sl_history_pop_version(&versions);
        if (version.items[0]->source && (present || sources.count))
            resolve_version(s, version, latest, sources, version.items[0]->run_number < last_run);
        else
            for (size_t i = 0; i < version.count; i++) add_entry(s, version.items[i], version.items[i]->state);
    }
}

static void drop_absent_holds(const update_state *s, sl_history history, sl_history range, bool *dropped) {
    for (size_t i = 0; i < range.count; i++)
        if (sl_find_hold_note(range.items[i]) && !find_present_part(s, range.items[i]->file))
            dropped[(size_t)(range.items - history.items) + i] = true;
}

/* Drops the previous run's note entries and external snapshots, and held entries of members that a redelivered archive
 * no longer contains. */
static sl_history drop_expired_entries(const update_state *s, sl_history history, const sl_ingest_job *jobs,
                                       size_t job_count) {
    bool *dropped = sl_arena_alloc(s->arena, history.count, sizeof *dropped);
    for (const sl_ingest_job *job = jobs; job < jobs + job_count; job++) {
        if (!job->opened) continue;
        drop_absent_holds(s, history, sl_history_find_by_name(history, job->export->name), dropped);
        drop_absent_holds(s, history, sl_history_find_members(history, job->export->name), dropped);
    }
    size_t kept_count = 0;
    for (size_t i = 0; i < history.count; i++)
        if (!dropped[i] && !is_note_entry(history.items[i]) && !sl_is_external_snapshot(history.items[i]))
            history.items[kept_count++] = history.items[i];
    return (sl_history){.items = history.items, .count = kept_count};
}

static void add_run(update_state *s) {
    const time_t now = time(nullptr);
    struct tm utc;
    char text[32];
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &utc));
    s->after.run_times = sl_arena_alloc_array(s->arena, s->before->run_count + 1, sizeof(const char *));
    for (uint32_t i = 0; i < s->before->run_count; i++) s->after.run_times[i] = s->before->run_times[i];
    s->after.run_times[s->after.run_count++] = sl_arena_copy_string(s->arena, text);
}

static sl_history mark_outdated(update_state *s) {
    sl_history outdated = {};
    for (size_t i = 0; i < s->after.entry_count; i++) {
        sl_manifest_entry *entry = &s->after.entries[i];
        const sl_source *source = entry->rows_file.path ? sl_project_find_source(s->project, entry->source) : nullptr;
        if (!source || sl_digest_equal(entry->options_digest, source->parse_options_digest) ||
            sl_digest_equal(entry->warned_digest, source->parse_options_digest))
            continue;
        entry->warned_digest = source->parse_options_digest;
        *SL_ARENA_APPEND(s->arena, outdated.items, outdated.count) = entry;
    }
    return outdated;
}

sl_staging sl_build_next_manifest(const sl_ingest_context *context, const sl_staging *before, const sl_ingest_job *jobs,
                                  size_t job_count, sl_arena *arena, sl_manifest_changes *changes) {
    update_state s = {.project = context->project,
                      .before = before,
                      .arena = arena,
                      .after = {.run_times = before->run_times, .run_count = before->run_count}};
    list_present_parts(&s, jobs, job_count);
    sl_history added = {};
    for (const sl_ingest_job *job = jobs; job < jobs + job_count; job++)
        for (size_t i = 0; i < job->entries.count; i++) {
            const sl_manifest_entry *entry = job->entries.items[i];
            if (is_note_entry(entry)) add_entry(&s, entry, SL_ENTRY_ACTIVE);
            else *SL_ARENA_APPEND(arena, added.items, added.count) = entry;
            if (entry->run_number > s.after.run_count) add_run(&s);
        }
    sl_history history = drop_expired_entries(&s, sl_history_new(before, added, arena), jobs, job_count);
    while (history.count) resolve_export(&s, sl_history_pop_name(&history));
    changes->parts = sl_complete_snapshots(context, jobs, job_count, &s.after, arena);
    for (size_t i = 0; i < context->external_snapshots.count; i++)
        if (add_entry(&s, context->external_snapshots.items[i], SL_ENTRY_ACTIVE)->run_number > s.after.run_count)
            add_run(&s);
    sl_sort_manifest_entries(&s.after);
    changes->outdated = mark_outdated(&s);
    return s.after;
}
