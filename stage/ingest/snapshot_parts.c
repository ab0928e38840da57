#include "stage/ingest/snapshot_parts.h"

#include <time.h>

#include "base/memory.h"

enum { NANOSECONDS_PER_MICROSECOND = 1000, MICROSECONDS_PER_SECOND = 1000000 };

typedef struct {
    const sl_ingest_context *context;
    sl_staging *after;
    sl_arena *arena;
    sl_history history; /* of `after` */
    sl_history added;   /* appended to `after` last, since that invalidates `history` */
    sl_part_changes changes;
} completion_state;

typedef struct {
    const sl_source *source;
    uint32_t run;        /* the source's newest run */
    sl_history replaced; /* earlier versions of the names in `run` */
    bool *is_replaced;   /* by run number: whether `replaced` has an entry of that run */
} newest_snapshot;

static bool may_have_parts(const sl_source *source) {
    return source->mode == SL_MODE_SNAPSHOT && source->parts != SL_PARTS_NO;
}

static bool is_active_for(const sl_manifest_entry *entry, const sl_source *source) {
    return entry->state == SL_ENTRY_ACTIVE && entry->source && strcmp(entry->source, source->name) == 0;
}

static sl_manifest_entry *get_mutable_entry(const completion_state *s, const sl_manifest_entry *entry) {
    return s->after->entries + (entry - s->after->entries);
}

/* With `parts` unset the files may be unrelated, so only a new version in this run counts, with the one it replaces. */
static newest_snapshot find_newest_snapshot(const completion_state *s, const sl_source *source) {
    newest_snapshot snapshot = {.source = source,
                                .is_replaced = sl_arena_alloc(s->arena, s->after->run_count + 1, sizeof(bool))};
    for (size_t i = 0; i < s->history.count; i++)
        if (is_active_for(s->history.items[i], source))
            snapshot.run = SL_MAX(snapshot.run, s->history.items[i]->run_number);
    if (source->parts != SL_PARTS_YES && snapshot.run != s->context->run) return snapshot;
    for (sl_history rest = s->history; rest.count;) {
        const sl_history versions = sl_history_pop_name(&rest);
        bool is_in_newest_run = false;
        for (size_t i = versions.count; i--;) {
            const sl_manifest_entry *entry = versions.items[i];
            if (!is_active_for(entry, source)) continue;
            if (entry->run_number == snapshot.run) is_in_newest_run = true;
            if (entry->run_number == snapshot.run || !is_in_newest_run) continue;
            *SL_ARENA_APPEND(s->arena, snapshot.replaced.items, snapshot.replaced.count) = entry;
            snapshot.is_replaced[entry->run_number] = true;
            if (source->parts != SL_PARTS_YES) break;
        }
    }
    return snapshot;
}

/* Whether `versions` is absent from the newest run, though it once came with a name that is in it. */
static bool is_missing_part(const newest_snapshot *snapshot, sl_history versions) {
    bool is_part = false;
    for (size_t i = 0; i < versions.count; i++) {
        if (versions.items[i]->run_number >= snapshot->run) return false;
        is_part |= versions.items[i]->source && snapshot->is_replaced[versions.items[i]->run_number];
    }
    return is_part;
}

/* A moved export has the run and content of the version that its old name had. */
static bool is_moved_copy(const newest_snapshot *snapshot, const sl_manifest_entry *entry) {
    for (size_t i = 0; i < snapshot->replaced.count; i++) {
        const sl_manifest_entry *other = snapshot->replaced.items[i];
        if (other->run_number == entry->run_number && sl_digest_equal(other->content_digest, entry->content_digest))
            return true;
    }
    return false;
}

static uint64_t get_export_mtime(const sl_export *export) {
    return (uint64_t)SL_MAX(export->signature.mtime / NANOSECONDS_PER_MICROSECOND, 1);
}

/* Without a recorded mtime, compares with the time of the run that staged `entry`, which has whole seconds. */
static bool is_rewritten(const completion_state *s, const sl_manifest_entry *entry, uint64_t mtime) {
    const sl_history staged = sl_history_find_latest(sl_history_find_by_name(s->context->history, entry->file));
    if (!staged.count || staged.items[0]->run_number != entry->run_number) return false; /* it was just renamed */
    for (size_t i = staged.count; i--;)
        if (staged.items[i]->export_mtime) return staged.items[i]->export_mtime != mtime;
    struct tm utc = {};
    return strptime(s->after->run_times[entry->run_number - 1], "%Y-%m-%dT%H:%M:%SZ", &utc) &&
           (time_t)(mtime / MICROSECONDS_PER_SECOND) > timegm(&utc);
}

static sl_manifest_entry *add_entry(completion_state *s, sl_manifest_entry entry) {
    sl_manifest_entry *added = sl_arena_alloc_array(s->arena, 1, sizeof *added);
    *added = entry;
    *SL_ARENA_APPEND(s->arena, s->added.items, s->added.count) = added;
    return added;
}

/* A version applies to every source of its name. One that is marked as replaced was entered for another source. */
static void reenter_version(completion_state *s, sl_history version, uint32_t run) {
    const size_t old_count = s->added.count;
    for (size_t i = 0; i < version.count; i++) {
        if (version.items[i]->state != SL_ENTRY_ACTIVE || version.items[i]->replaced) continue;
        add_entry(s, *version.items[i])->run_number = run;
        get_mutable_entry(s, version.items[i])->replaced = true;
    }
    if (s->added.count > old_count) sl_names_add(&s->changes.reentered, version.items[0]->file, s->arena);
}

static void hold_missing_part(completion_state *s, const newest_snapshot *snapshot, const char *name) {
    sl_manifest_entry *entry =
        add_entry(s, (sl_manifest_entry){.run_number = snapshot->run, .file = name, .source = snapshot->source->name});
    *SL_ARENA_APPEND(s->arena, entry->notes, entry->note_count) = (sl_note){
        .action = SL_HELD,
        .rule = SL_MISSING_PART_RULE,
        .value = "",
        .message = "the other parts of its snapshot were written again, but this one was not",
        .fix = "If it is still a part, export it again or touch it. If not, take it out of " SL_EXPORTS_DIRECTORY "."};
}

static void complete_part(completion_state *s, const newest_snapshot *snapshot, const sl_export_part *part,
                          uint64_t mtime) {
    const sl_history versions = sl_history_find_by_name(s->history, part->name);
    const sl_history latest = sl_history_find_latest(versions);
    if (!latest.count || !sl_digest_equal(latest.items[0]->content_digest, part->content) ||
        sl_history_is_forgotten(versions, part->content))
        return;
    for (size_t i = 0; i < versions.count; i++)
        if (versions.items[i]->state == SL_ENTRY_ACTIVE &&
            sl_digest_equal(versions.items[i]->content_digest, part->content))
            get_mutable_entry(s, versions.items[i])->export_mtime = mtime;
    if (!is_missing_part(snapshot, versions)) return;
    if (is_rewritten(s, latest.items[0], mtime)) reenter_version(s, latest, snapshot->run);
    else if (is_moved_copy(snapshot, latest.items[0])) return;
    else if (snapshot->source->parts == SL_PARTS_YES) hold_missing_part(s, snapshot, part->name);
    else sl_names_add(&s->changes.omitted, part->name, s->arena);
}

static void complete_export(completion_state *s, const newest_snapshot *snapshot, const sl_ingest_job *job) {
    const bool is_unread = job->deferred || job->export->open_error;
    if (is_unread && snapshot->source->parts == SL_PARTS_YES &&
        is_missing_part(snapshot, sl_history_find_by_name(s->history, job->export->name)))
        hold_missing_part(s, snapshot, job->export->name);
    for (size_t i = 0; !is_unread && i < job->part_count; i++)
        for (size_t k = 0; k < job->sources[i].count; k++)
            if (job->sources[i].items[k] == snapshot->source)
                complete_part(s, snapshot, &job->parts[i], get_export_mtime(job->export));
}

sl_part_changes sl_complete_snapshots(const sl_ingest_context *context, const sl_ingest_job *jobs, size_t job_count,
                                      sl_staging *after, sl_arena *arena) {
    completion_state s = {.context = context, .after = after, .arena = arena};
    const sl_project *project = context->project;
    for (const sl_source *source = project->sources; source < project->sources + project->source_count; source++) {
        if (!may_have_parts(source)) continue;
        if (!s.history.count) s.history = sl_history_new(after, (sl_history){}, arena);
        const newest_snapshot snapshot = find_newest_snapshot(&s, source);
        for (size_t i = 0; i < job_count; i++) complete_export(&s, &snapshot, &jobs[i]);
    }
    for (size_t i = 0; i < s.added.count; i++)
        *SL_ARENA_APPEND(arena, after->entries, after->entry_count) = *s.added.items[i];
    return s.changes;
}
