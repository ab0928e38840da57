#include "stage/summary.h"

#include <inttypes.h>

/* Files beyond this count in one section are listed only with --verbose. */
enum { MAX_LISTED_FILES = 20 };

/* One section of the summary: lines on the console and an array in the JSON result. */
typedef struct {
    sl_console *console;
    sl_log_level level;
    json_t *items;
    const char *last_fix;
} summary_section;

static summary_section begin_section(const sl_run_context *run, const char *key, sl_log_level level) {
    json_t *items = json_array();
    json_object_set_new(run->result, key, items);
    return (summary_section){.console = run->console, .level = level, .items = items, .last_fix = ""};
}

/* Takes ownership of `item`. Returns the log level at which to print it. */
static sl_log_level add_item(summary_section *section, json_t *item) {
    json_array_append_new(section->items, item ? item : json_null());
    return json_array_size(section->items) > MAX_LISTED_FILES ? SL_LOG_DEBUG : section->level;
}

static size_t end_section(const summary_section *section) {
    const size_t count = json_array_size(section->items);
    if (count > MAX_LISTED_FILES)
        sl_log_message(section->console, section->level, "and %zu more; --verbose lists all", count - MAX_LISTED_FILES);
    return count;
}

static const char *get_plural_suffix(uint64_t count) { return count == 1 ? "" : "s"; }

static void report_note(summary_section *section, const sl_manifest_entry *entry, const sl_note *note) {
    const sl_log_level level = add_item(
        section, json_pack("{ss ss? ss sI ss ss}", "file", entry->file, "source", entry->source, "rule", note->rule,
                           "line", (json_int_t)note->line, "message", note->message, "fix", note->fix));
    const char *prefix = note->action == SL_HELD ? "held back: " : "";
    if (note->line)
        sl_log_message(section->console, level, "%s:%" PRId64 ": %s%s", entry->file, note->line, prefix, note->message);
    else sl_log_message(section->console, level, "%s: %s%s", entry->file, prefix, note->message);
    if (note->fix[0] && strcmp(note->fix, section->last_fix) != 0)
        sl_log_hint(section->console, level, "%s", note->fix);
    section->last_fix = note->fix;
}

static void report_staged_entry(summary_section *section, const sl_manifest_entry *entry, bool restaged) {
    const uint64_t row_count = entry->rows_file.row_count;
    const uint64_t malformed_count = entry->malformed_file.row_count;
    const sl_log_level level =
        add_item(section, json_pack("{ss ss sI sI sb ss?}", "file", entry->file, "source", entry->source, "rows",
                                    (json_int_t)row_count, "malformed", (json_int_t)malformed_count, "restaged",
                                    restaged, "path", entry->rows_file.path));
    sl_buffer line = {};
    sl_buffer_printf(&line, "%s: %" PRIu64 " row%s for %s", entry->file, row_count, get_plural_suffix(row_count),
                     entry->source);
    if (malformed_count) sl_buffer_printf(&line, ", and %" PRIu64 " malformed", malformed_count);
    if (restaged) sl_buffer_add_string(&line, " (read again)");
    sl_log_message(section->console, level, "%s", sl_buffer_to_string(&line));
    sl_buffer_free(&line);
}

typedef struct {
    uint64_t file_count, row_count, malformed_count, unchanged_count;
} stage_totals;

static stage_totals report_staged_entries(const sl_run_context *run, const sl_stage_result *result) {
    stage_totals totals = {};
    summary_section staged = begin_section(run, "staged", SL_LOG_INFO);
    for (size_t i = 0; i < result->job_count; i++) {
        const sl_ingest_job *job = &result->jobs[i];
        totals.unchanged_count += !job->deferred && !job->entries.count;
        for (size_t r = 0; r < job->entries.count; r++) {
            const sl_manifest_entry *entry = job->entries.items[r];
            if (!entry->source || sl_find_hold_note(entry)) continue;
            report_staged_entry(&staged, entry, entry->run_number != result->run);
            totals.row_count += entry->rows_file.row_count;
            totals.malformed_count += entry->malformed_file.row_count;
        }
    }
    const sl_external_snapshots *external = result->external;
    totals.unchanged_count += external->unchanged_count;
    for (size_t i = 0; i < external->staged.count; i++) {
        report_staged_entry(&staged, external->staged.items[i], false);
        totals.row_count += external->staged.items[i]->rows_file.row_count;
    }
    totals.file_count = end_section(&staged);
    return totals;
}

static void report_warnings(const sl_run_context *run, const sl_stage_result *result) {
    summary_section warnings = begin_section(run, "warnings", SL_LOG_WARNING);
    for (size_t i = 0; i < result->job_count; i++) {
        const sl_history entries = result->jobs[i].entries;
        for (size_t r = 0; r < entries.count; r++) {
            const sl_manifest_entry *entry = entries.items[r];
            for (size_t n = 0; n < entry->note_count && !sl_find_hold_note(entry); n++)
                report_note(&warnings, entry, &entry->notes[n]);
        }
    }
    end_section(&warnings);
}

static void report_deferred(const sl_run_context *run, const sl_stage_result *result) {
    summary_section deferred = begin_section(run, "waiting", SL_LOG_WARNING);
    for (size_t i = 0; i < result->job_count; i++) {
        const char *name = result->jobs[i].export->name;
        if (result->jobs[i].deferred)
            sl_log_message(run->console, add_item(&deferred, json_string(name)),
                           "%s: changed while it was read, so it is deferred to the next run", name);
    }
    end_section(&deferred);
}

static void report_outdated(const sl_run_context *run, const sl_stage_result *result) {
    summary_section outdated = begin_section(run, "not_restaged", SL_LOG_WARNING);
    bool any_missing = false;
    for (size_t i = 0; i < result->changes.outdated.count; i++) {
        const sl_manifest_entry *entry = result->changes.outdated.items[i];
        add_item(&outdated, json_string(entry->file));
        any_missing = any_missing || !entry->replaced;
        /* Not limited to MAX_LISTED_FILES, since this warning is issued only once. */
        sl_log_message(run->console, SL_LOG_WARNING,
                       entry->replaced ? "%s: its earlier version of %.10s stays as it was read"
                                       : "%s: stays as it was read on %.10s, since that export is no longer there",
                       entry->file, result->staging->run_times[entry->run_number - 1]);
    }
    if (any_missing)
        sl_log_hint(run->console, SL_LOG_WARNING,
                    "The parse settings have changed. To apply them, restore the export under the same name.");
}

static void report_names(summary_section section, sl_names names, const char *message) {
    for (size_t i = 0; i < names.count; i++)
        sl_log_message(section.console, add_item(&section, json_string(names.items[i])), "%s: %s", names.items[i],
                       message);
    end_section(&section);
}

static void report_parts(const sl_run_context *run, const sl_part_changes *parts) {
    report_names(begin_section(run, "reentered", SL_LOG_INFO), parts->reentered,
                 "written again with the same content, so it is a part of the new snapshot");
    report_names(begin_section(run, "omitted", SL_LOG_WARNING), parts->omitted,
                 "was not written again with the other files of its run, so it is not a part of the new snapshot");
    if (parts->omitted.count)
        sl_log_hint(run->console, SL_LOG_WARNING,
                    "Under [source], set \"parts = yes\" if the files of a run are one snapshot, else \"parts = no\".");
}

static size_t report_held(const sl_run_context *run, const sl_staging *staging) {
    summary_section held = begin_section(run, "held", SL_LOG_ERROR);
    for (size_t i = 0; i < staging->entry_count; i++) {
        const sl_note *hold = sl_find_hold_note(&staging->entries[i]);
        if (hold && !staging->entries[i].replaced) report_note(&held, &staging->entries[i], hold);
    }
    return end_section(&held);
}

static void report_totals(const sl_run_context *run, const sl_stage_result *result, stage_totals totals,
                          size_t held_count) {
    sl_buffer line = {};
    if (totals.file_count)
        sl_buffer_printf(&line, "Staged %" PRIu64 " file%s with %" PRIu64 " row%s", totals.file_count,
                         get_plural_suffix(totals.file_count), totals.row_count, get_plural_suffix(totals.row_count));
    else if (result->job_count) sl_buffer_add_string(&line, "Nothing new was staged");
    else sl_buffer_printf(&line, "There are no exports in %s", SL_EXPORTS_DIRECTORY);
    if (totals.unchanged_count) sl_buffer_printf(&line, "; %" PRIu64 " unchanged", totals.unchanged_count);
    if (held_count) sl_buffer_printf(&line, "; %zu held back", held_count);
    sl_log_message(run->console, SL_LOG_INFO, "%s.", sl_buffer_to_string(&line));
    sl_buffer_free(&line);
    json_object_set_new(run->result, "rows", json_integer((json_int_t)totals.row_count));
    json_object_set_new(run->result, "unchanged", json_integer((json_int_t)totals.unchanged_count));
}

sl_status sl_print_stage_summary(const sl_run_context *run, const sl_stage_result *result) {
    const stage_totals totals = report_staged_entries(run, result);
    report_warnings(run, result);
    report_deferred(run, result);
    report_outdated(run, result);
    report_parts(run, &result->changes.parts);
    const size_t held_count = report_held(run, result->staging);
    report_totals(run, result, totals, held_count);
    return held_count || (run->strict && totals.malformed_count) ? SL_BAD_DATA : SL_OK;
}
