#include "stage/ingest/external_snapshots.h"

#include "base/memory.h"
#include "stage/ingest/external_reader.h"

#define SNAPSHOT_FORMAT "warehouse"

typedef struct {
    const sl_ingest_context *context;
    const sl_staging *before;
    sl_arena *arena;
    sl_external_snapshots *out;
} snapshot_state;

bool sl_is_external_snapshot(const sl_manifest_entry *entry) {
    return entry->format && strcmp(entry->format, SNAPSHOT_FORMAT) == 0;
}

static void add_entry(const snapshot_state *s, sl_history *list, const sl_manifest_entry *entry) {
    *SL_ARENA_APPEND(s->arena, list->items, list->count) = entry;
}

/* `note` is NULL if the warehouse confirmed the snapshot in this run. */
static void keep_snapshot(const snapshot_state *s, const sl_manifest_entry *last, const sl_note *note) {
    sl_manifest_entry *entry = sl_arena_alloc(s->arena, 1, sizeof *entry);
    *entry = *last;
    entry->notes = nullptr;
    entry->note_count = 0;
    if (note) *SL_ARENA_APPEND(s->arena, entry->notes, entry->note_count) = *note;
    add_entry(s, &s->out->entries, entry);
    s->out->unchanged_count += !note;
}

/* Returns NULL if there is none, or if its staged file is defective. */
static const sl_manifest_entry *find_last_snapshot(const snapshot_state *s, const sl_source *source) {
    const sl_history history = sl_history_find_by_name(s->context->history, source->name);
    for (size_t i = 0; i < history.count; i++)
        if (sl_is_external_snapshot(history.items[i]) && !sl_entry_has_defect(&s->context->archive, history.items[i]))
            return history.items[i];
    return nullptr;
}

/* `cause` is the warehouse's error. */
static bool reuse_last_snapshot(const snapshot_state *s, const sl_table *table, const sl_manifest_entry *last,
                                const sl_error *cause, sl_error *err) {
    bool has_all_columns = last != nullptr;
    for (size_t i = 0; has_all_columns && i < table->column_count; i++)
        has_all_columns = sl_names_contain(last->headers, table->columns[i].name);
    if (!has_all_columns)
        return sl_fail(err, SL_BAD_ENVIRONMENT, "external table \"%s\" has no snapshot%s yet, and cannot be read: %s",
                       table->label, last ? " with all its columns" : "", cause->message) ||
               sl_fail_hint(err, "Nothing was staged. Run stage again when the warehouse is available.");
    const char *message =
        sl_arena_printf(s->arena, "external table \"%s\" cannot be read, so its snapshot of %.10s is used: %s",
                        table->label, s->before->run_times[last->run_number - 1], cause->message);
    sl_log_message(s->context->console, SL_LOG_WARNING, "%s", message);
    const sl_note note = {.action = SL_WARNED,
                          .rule = "stale_snapshot",
                          .value = "",
                          .message = message,
                          .fix = "Run stage again when the warehouse is available."};
    keep_snapshot(s, last, &note);
    return true;
}

static void add_new_snapshot(const snapshot_state *s, const sl_table *table, sl_staged_file rows_file) {
    const sl_source *source = table->rules.sources[0];
    sl_manifest_entry *entry = sl_arena_alloc(s->arena, 1, sizeof *entry);
    *entry = (sl_manifest_entry){.run_number = s->context->run,
                                 .file = source->name,
                                 .source = source->name,
                                 .content_digest = rows_file.digest,
                                 .options_digest = source->parse_options_digest,
                                 .rows_file = rows_file,
                                 .headers = sl_table_get_column_names(table, s->arena),
                                 .format = SNAPSHOT_FORMAT};
    add_entry(s, &s->out->entries, entry);
    add_entry(s, &s->out->staged, entry);
}

static bool stage_table(const snapshot_state *s, const sl_table *table, sl_error *err) {
    const char *directory = sl_get_source_directory(table->rules.sources[0], s->arena);
    const sl_manifest_entry *last = find_last_snapshot(s, table->rules.sources[0]);
    sl_output *output = sl_open_staged_output(directory, err);
    if (!output) return false;
    sl_staged_file file = {};
    sl_error cause = {};
    bool is_unavailable = false;
    bool ok = sl_read_external_table(table->label, output, &file.row_count, &is_unavailable, &cause) &&
              sl_output_close(output, &cause);
    if (is_unavailable) {
        ok = reuse_last_snapshot(s, table, last, &cause, err);
    } else if (!ok) {
        *err = cause;
    } else if (last && sl_digest_equal(last->rows_file.digest, sl_output_get_digest(output))) {
        keep_snapshot(s, last, nullptr);
    } else {
        sl_add_pending_file(&s->out->pending_files, &output, directory, s->arena, &file);
        add_new_snapshot(s, table, file);
    }
    sl_output_free(output);
    return ok;
}

bool sl_stage_external_tables(const sl_ingest_context *context, const sl_staging *before, sl_staging_commit *commit,
                              sl_arena *arena, sl_external_snapshots *out, sl_error *err) {
    const snapshot_state s = {.context = context, .before = before, .arena = arena, .out = out};
    for (size_t i = 0; i < context->project->table_count; i++) {
        const sl_table *table = &context->project->tables[i];
        if (table->rules.is_external && !(sl_staging_commit_begin(commit, err) && stage_table(&s, table, err)))
            return false;
    }
    size_t previous_count = 0;
    for (size_t i = 0; i < before->entry_count; i++) previous_count += sl_is_external_snapshot(&before->entries[i]);
    commit->needs_cleanup |= previous_count > out->entries.count - out->staged.count;
    return true;
}
