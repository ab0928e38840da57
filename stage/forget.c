#include "stage/forget.h"

#include "base/memory.h"
#include "stage/ingest/commit.h"
#include "stage/ingest/manifest_index.h"
#include "stage/ingest/pack_writer.h"

typedef struct {
    sl_arena arena;
    const char *name;
    uint32_t first_run; /* versions from this run on are forgotten */
    size_t forgotten_count, retained_count;
    sl_staging after;
} forget_state;

static bool matches_name(const sl_manifest_entry *entry, const char *name) {
    const size_t len = strlen(name);
    return strncmp(entry->file, name, len) == 0 && (entry->file[len] == '\0' || entry->file[len] == '/');
}

static uint32_t find_latest_run(sl_history history, const char *name) {
    uint32_t run = 0;
    for (size_t i = 0; i < history.count; i++)
        if (matches_name(history.items[i], name)) run = SL_MAX(run, history.items[i]->run_number);
    return run;
}

static const char *resolve_export_name(sl_history history, const char *file) {
    static const char prefix[] = "import_manual/";
    const char *match = strstr(file, prefix);
    if (find_latest_run(history, file)) return file;
    if (match) return match + sizeof prefix - 1;
    return strncmp(file, "./", 2) == 0 ? file + 2 : file;
}

static bool fail_unknown_export(sl_history history, const char *name, sl_arena *arena, sl_error *err) {
    sl_names names = {};
    while (history.count) sl_names_add(&names, sl_history_pop_name(&history).items[0]->file, arena);
    sl_error_set(err, SL_BAD_SETUP, "no export named \"%s\" has been staged", name);
    if (!names.count) return false;
    return sl_fail_hint(err, "Use the file name from the reports. The closest match is \"%s\".",
                        sl_name_find_nearest(names, name));
}

static void add_updated_entry(forget_state *s, const sl_manifest_entry *entry) {
    sl_manifest_entry updated = *entry;
    if (matches_name(entry, s->name)) {
        const bool should_forget = entry->run_number >= s->first_run;
        if (entry->state != SL_ENTRY_FORGOTTEN) ++*(should_forget ? &s->forgotten_count : &s->retained_count);
        if (should_forget)
            updated = (sl_manifest_entry){.run_number = entry->run_number,
                                          .file = entry->file,
                                          .content_digest = entry->content_digest,
                                          .state = SL_ENTRY_FORGOTTEN};
    }
    if (updated.state == SL_ENTRY_ACTIVE) *SL_ARENA_APPEND(&s->arena, s->after.entries, s->after.entry_count) = updated;
    else *SL_ARENA_APPEND(&s->arena, s->after.inactive_entries, s->after.inactive_count) = updated;
}

static void print_summary(const sl_run_context *run, const forget_state *s) {
    if (s->forgotten_count)
        sl_log_message(run->console, SL_LOG_INFO, "Forgot %s. That content will not be staged under that name again.",
                       s->name);
    else sl_log_message(run->console, SL_LOG_INFO, "%s was already forgotten.", s->name);
    if (s->retained_count)
        sl_log_message(run->console, SL_LOG_INFO,
                       "Earlier copies that stay staged: %zu. --every-version forgets them too.", s->retained_count);
    json_object_set_new(run->result, "forgotten", json_integer((json_int_t)s->forgotten_count));
    json_object_set_new(run->result, "staying", json_integer((json_int_t)s->retained_count));
}

static bool forget_versions(forget_state *s, const sl_staging *before, const char *file, bool all_versions,
                            sl_error *err) {
    const sl_history history = sl_history_new(before, (sl_history){}, &s->arena);
    s->name = resolve_export_name(history, file);
    s->first_run = find_latest_run(history, s->name);
    if (!s->first_run) return fail_unknown_export(history, s->name, &s->arena, err);
    if (all_versions) s->first_run = 1;
    s->after = (sl_staging){.run_times = before->run_times, .run_count = before->run_count};
    for (size_t i = 0; i < before->inactive_count; i++) add_updated_entry(s, &before->inactive_entries[i]);
    for (size_t i = 0; i < before->entry_count; i++) add_updated_entry(s, &before->entries[i]);
    sl_staging_commit commit = sl_staging_commit_new();
    commit.needs_cleanup = commit.needs_cleanup || s->forgotten_count;
    sl_pending_files files = {};
    const bool ok = (!s->forgotten_count ||
                     (sl_staging_commit_begin(&commit, err) && sl_compact_packs(&s->after, &s->arena, &files, err))) &&
                    sl_staging_commit_finish(&commit, &files, before, &s->after, err);
    sl_pending_files_free(&files);
    return ok;
}

sl_status sl_forget_export(const sl_run_context *run, const char *file, bool all_versions, sl_error *err) {
    forget_state s = {};
    sl_staging *before = sl_staging_open(err);
    const bool ok = before && forget_versions(&s, before, file, all_versions, err);
    if (ok) print_summary(run, &s);
    sl_staging_free(before);
    sl_arena_free(&s.arena);
    return ok ? SL_OK : err->status;
}
