#include "stage/ingest/ingest.h"

#include <errno.h>
#include <fnmatch.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

/* The state of one sl_ingest_export call. */
typedef struct {
    sl_ingest_job *job;
    const sl_ingest_context *context;
    sl_arena *arena;
    size_t thread_count;
    sl_progress_counter progress;
    sl_container *container; /* NULL if opening failed; see open_err */
    sl_error open_err;
    sl_pack_members *pack_members; /* NULL if each file is written separately */
    sl_buffer small_rows;
} ingest_state;

sl_source_list sl_match_sources(const sl_project *project, const char *name, sl_arena *arena) {
    const sl_source **matches = sl_arena_alloc_array(arena, project->source_count, sizeof(const sl_source *));
    const size_t count = sl_project_match_sources(project, name, matches);
    sl_arena_truncate(arena, (char *)(matches + count));
    return (sl_source_list){.items = matches, .count = count};
}

/* If no member name matches a source, all members get the sources that match the archive name. */
static void find_sources(sl_ingest_job *job, const sl_project *project, sl_arena *arena) {
    job->sources = sl_arena_alloc(arena, job->part_count, sizeof *job->sources);
    bool any_matched = false;
    for (size_t i = 0; i < job->part_count; i++) {
        job->sources[i] = sl_match_sources(project, job->parts[i].name, arena);
        any_matched = any_matched || job->sources[i].count;
    }
    if (any_matched) return;
    const sl_source_list archive_sources = sl_match_sources(project, job->export->name, arena);
    for (size_t i = 0; i < job->part_count; i++) job->sources[i] = archive_sources;
}

static bool has_content(sl_history version, sl_digest content) {
    return version.count && sl_digest_equal(version.items[0]->content_digest, content);
}

/* Returns the hold of an export whose format was not determined, or NULL. Every run reads such an export again, since
 * the cause may lie outside it: a converter that was missing or failed, or a release that lacked the format. */
static const sl_note *find_retried_hold(const sl_manifest_entry *entry) {
    const sl_note *hold = entry->format ? nullptr : sl_find_hold_note(entry);
    return hold && strcmp(hold->rule, "unreadable") == 0 ? hold : nullptr;
}

/* `result` is NULL, or the entry that parsing has just produced. */
static bool needs_parsing(const sl_ingest_context *context, sl_history history, sl_digest content,
                          const sl_source *source, const sl_manifest_entry *result) {
    if (sl_digest_equal(content, (sl_digest){})) return true; /* not hashed yet */
    const sl_history latest = sl_history_find_latest(history);
    if (!has_content(latest, content)) return !sl_history_is_forgotten(history, content);
    const sl_manifest_entry *entry = sl_history_find_best_entry(latest, source);
    const sl_note *old_hold = find_retried_hold(entry), *new_hold = result ? find_retried_hold(result) : nullptr;
    if (old_hold && (!new_hold || strcmp(old_hold->message, new_hold->message) != 0)) return true;
    return !sl_entry_is_current(entry, source) || sl_entry_has_defect(&context->archive, entry);
}

static sl_manifest_entry *add_entry(sl_ingest_job *job, const sl_manifest_entry *entry, sl_arena *arena) {
    sl_manifest_entry *copy = sl_arena_alloc_array(arena, 1, sizeof *copy);
    *copy = *entry;
    *SL_ARENA_APPEND(arena, job->entries.items, job->entries.count) = copy;
    return copy;
}

/* Every run recreates a note entry while its cause persists. The entry keeps the run number of its first occurrence. */
static void add_note_entry(sl_ingest_job *job, const sl_ingest_context *context, sl_manifest_entry entry,
                           sl_arena *arena) {
    const sl_history history = sl_history_find_by_name(context->history, entry.file);
    if (sl_history_is_forgotten(history, entry.content_digest)) return;
    entry.run_number = context->run;
    for (size_t i = 0; i < history.count; i++) {
        const sl_manifest_entry *old = history.items[i];
        if (!old->source && old->note_count && old->notes[0].action == entry.notes[0].action)
            entry.run_number = old->run_number;
    }
    add_entry(job, &entry, arena);
}

static void note_unknown_file(sl_ingest_job *job, const sl_ingest_context *context, const char *name, sl_arena *arena) {
    if (sl_project_ignores_file(context->project, name)) return;
    sl_manifest_entry entry = {.file = name};
    *SL_ARENA_APPEND(arena, entry.notes, entry.note_count) = (sl_note){
        .action = SL_WARNED,
        .rule = "unknown_file",
        .value = "",
        .message = "the file belongs to no source, so it was not read",
        .fix = "Start its name with that of a table, or add a pattern for it to \"files\" in config/sources/NAME.ini."};
    add_note_entry(job, context, entry, arena);
}

static void note_unmatched_parts(sl_ingest_job *job, const sl_ingest_context *context, sl_arena *arena) {
    for (size_t i = 0; i < job->part_count; i++)
        if (!job->sources[i].count) note_unknown_file(job, context, job->parts[i].name, arena);
}

void sl_ingest_from_cache(sl_ingest_job *job, const sl_ingest_context *context, sl_arena *arena) {
    const sl_export *export = job->export;
    const sl_cached_export *cached = sl_export_cache_find(&context->cache, export->name);
    if (!cached || export->open_error || !sl_file_signature_equal(cached->signature, export->signature)) return;
    sl_ingest_job restored = {
        .export = export, .finished = true, .opened = true, .parts = cached->parts, .part_count = cached->part_count};
    find_sources(&restored, context->project, arena);
    for (size_t i = 0; i < restored.part_count; i++) {
        const sl_history history = sl_history_find_by_name(context->history, restored.parts[i].name);
        for (size_t s = 0; s < restored.sources[i].count; s++)
            if (needs_parsing(context, history, restored.parts[i].content, restored.sources[i].items[s], nullptr))
                return;
    }
    note_unmatched_parts(&restored, context, arena);
    *job = restored;
}

static void list_parts(const ingest_state *st) {
    sl_ingest_job *job = st->job;
    const char *name = job->export->name;
    job->opened = st->container != nullptr;
    job->part_count = st->container ? sl_container_get_member_count(st->container) : 1;
    job->parts = sl_arena_alloc(st->arena, job->part_count, sizeof *job->parts);
    for (size_t i = 0; i < job->part_count; i++) {
        const char *member = st->container ? sl_container_get_member_name(st->container, i) : nullptr;
        job->parts[i].name = member ? sl_arena_printf(st->arena, "%s/%s", name, member) : name;
    }
    find_sources(job, st->context->project, st->arena);
}

static uint32_t get_part_run(const ingest_state *st, size_t index, sl_history history) {
    const sl_export_part *part = &st->job->parts[index];
    const sl_history latest = sl_history_find_latest(history);
    if (has_content(latest, part->content)) return latest.items[0]->run_number;
    const uint32_t original_run = sl_find_original_run(&st->context->renames, st->job->export, index, part);
    return original_run ? original_run : st->context->run;
}

/* Returns an intact staged file in `history` that has the content of `file`, or NULL. */
static const sl_staged_file *find_equal_file(const ingest_state *st, sl_history history, const sl_staged_file *file) {
    for (size_t i = history.count; i--;) {
        const sl_manifest_entry *old = history.items[i];
        if (sl_digest_equal(old->rows_file.digest, file->digest) && !sl_entry_has_defect(&st->context->archive, old))
            return &old->rows_file;
    }
    return nullptr;
}

static bool read_part(ingest_state *st, size_t index, sl_history history, const sl_source *source, sl_error *err) {
    sl_export_part *part = &st->job->parts[index];
    sl_pending_files *files = &st->job->pending_files;
    const size_t old_file_count = files->count;
    const sl_read_options options = {.source = source, .thread_count = st->thread_count};
    sl_manifest_entry entry = {};
    st->small_rows.len = 0;
    if (st->container) {
        /* The number of members of an archive, and so their total size, has no bound. */
        sl_buffer *small_rows = st->pack_members && st->job->part_count == 1 ? &st->small_rows : nullptr;
        if (!sl_write_staged_part(st->container, index, &options, &st->progress, st->arena, &entry, files, small_rows,
                                  err))
            return false;
        part->content = entry.content_digest;
    } else {
        sl_hold_unreadable(&entry, &st->open_err, st->arena);
    }
    if (!needs_parsing(st->context, history, part->content, source,
                       &entry)) { /* parsing showed that the content is not new */
        while (files->count > old_file_count) sl_output_free(files->items[--files->count].output);
        return true;
    }
    entry.run_number = get_part_run(st, index, history);
    entry.file = part->name;
    entry.source = source->name;
    entry.content_digest = part->content;
    entry.options_digest = source->parse_options_digest;
    entry.names_digest = sl_hash_known_names(source);
    entry.are_titles_staged = true;
    sl_staged_file *rows_file = &add_entry(st->job, &entry, st->arena)->rows_file;
    if (!st->small_rows.len) return true;
    const sl_staged_file *equal_file = find_equal_file(st, history, rows_file);
    if (equal_file) {
        *rows_file = *equal_file;
        return true;
    }
    *SL_APPEND(st->pack_members->items, st->pack_members->count) = (sl_pack_member){rows_file, st->small_rows};
    st->small_rows = (sl_buffer){};
    return true;
}

/* Hashing is much cheaper than parsing, but is wasted on a file that is known to have changed. */
static bool may_be_unchanged(const ingest_state *st, sl_history history) {
    const sl_cached_export *cached = sl_export_cache_find(&st->context->cache, st->job->export->name);
    const bool resized = cached && cached->signature.size != st->job->export->signature.size;
    return history.count && !(resized && st->job->part_count == 1);
}

static bool read_parts(ingest_state *st, sl_error *err) {
    for (size_t i = 0; i < st->job->part_count; i++) {
        sl_export_part *part = &st->job->parts[i];
        const sl_source_list sources = st->job->sources[i];
        const sl_history history = sl_history_find_by_name(st->context->history, part->name);
        if (st->container && sources.count && may_be_unchanged(st, history) &&
            !sl_container_get_digest(st->container, i, &part->content, err))
            return false;
        for (size_t s = 0; s < sources.count; s++)
            if (needs_parsing(st->context, history, part->content, sources.items[s], nullptr) &&
                !read_part(st, i, history, sources.items[s], err))
                return false;
    }
    return true;
}

/* An export that cannot be opened is held if it may contain a source's rows; otherwise it is noted as unknown. */
static void note_open_failure(const ingest_state *st) {
    const sl_export *export = st->job->export;
    if (!st->job->sources[0].count && sl_project_ignores_file(st->context->project, export->name)) return;
    if (!st->job->sources[0].count && !export->is_directory && fnmatch("*.zip", export->name, FNM_CASEFOLD) != 0) {
        note_unknown_file(st->job, st->context, export->name, st->arena);
        return;
    }
    sl_manifest_entry entry = {.file = export->name, .content_digest = st->job->parts[0].content};
    sl_hold_unreadable(&entry, &st->open_err, st->arena);
    add_note_entry(st->job, st->context, entry, st->arena);
}

static bool read_export(ingest_state *st, sl_error *err) {
    const char *path = st->job->export->path;
    st->container = sl_container_open(path, &st->open_err);
    if (!st->container && st->open_err.status != SL_BAD_DATA) {
        *err = st->open_err;
        return false;
    }
    list_parts(st);
    if (st->container) {
        note_unmatched_parts(st->job, st->context, st->arena);
    } else {
        if (!sl_digest_file(path, &st->job->parts[0].content, err)) return false;
        if (!st->job->sources[0].count) note_open_failure(st);
    }
    return read_parts(st, err);
}

static bool ingest_export(sl_ingest_job *job, const sl_ingest_context *context, size_t thread_count,
                          sl_pack_members *pack_members, sl_arena *arena, sl_error *err) {
    const sl_export *export = job->export;
    ingest_state st = {.job = job,
                       .context = context,
                       .arena = arena,
                       .thread_count = thread_count,
                       .pack_members = pack_members,
                       .progress = {.console = context->console, .remaining = export->signature.size}};
    const char *open_error = export->open_error;
    if (!open_error && access(export->path, R_OK) != 0 && errno == EACCES) open_error = "Permission denied";
    job->finished = true;
    if (open_error) { /* records no version, so the staging order is preserved once the error is fixed */
        sl_error_set(&st.open_err, SL_BAD_DATA, "it cannot be opened: %s", open_error);
        sl_error_set_hint(&st.open_err, "Let the user that runs Sluice read it, or take it out of %s.",
                          SL_EXPORTS_DIRECTORY);
        list_parts(&st);
        note_open_failure(&st);
        return true;
    }
    sl_error read_err = {};
    const size_t old_member_count = pack_members ? pack_members->count : 0;
    const bool ok = read_export(&st, &read_err);
    sl_buffer_free(&st.small_rows);
    sl_container_free(st.container);
    sl_progress_counter_add(&st.progress, export->signature.size);
    if (!sl_export_is_unchanged(export)) {
        sl_pending_files_free(&job->pending_files);
        while (pack_members && pack_members->count > old_member_count)
            sl_buffer_free(&pack_members->items[--pack_members->count].content);
        *job = (sl_ingest_job){.export = export, .finished = true, .deferred = true};
        return true;
    }
    if (!ok) *err = read_err;
    return ok;
}

bool sl_ingest_export(sl_ingest_job *job, const sl_ingest_context *context, size_t thread_count, sl_arena *arena,
                      sl_error *err) {
    return ingest_export(job, context, thread_count, nullptr, arena, err);
}

bool sl_ingest_into_packs(sl_ingest_job *const *jobs, size_t job_count, const sl_ingest_context *context,
                          sl_arena *arena, sl_error *err) {
    sl_pack_members members = {};
    bool ok = true;
    for (size_t i = 0; ok && i < job_count; i++) ok = ingest_export(jobs[i], context, 1, &members, arena, err);
    ok = ok && sl_write_packs(&members, arena, &jobs[0]->pending_files, err);
    sl_pack_members_free(&members);
    return ok;
}
