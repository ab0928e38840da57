/* export_profiler.c: the first pass over each export, which profiles its columns. */
#include <unistd.h>

#include "base/memory.h"
#include "base/parallel.h"
#include "project/project.h"
#include "stage/init/sample_reader.h"
#include "stage/parse/code_page_check.h"
#include "types/text_cursor.h"

enum { MAX_COLUMNS = 1600 }; /* PostgreSQL's limit per table */

static const char NOT_EXPORT_REASON[] = "by its name it is no export";

typedef struct {
    sl_inferred_project *project;
    sl_profiled_file file;
    sl_column_profile *profiles;
    size_t column_count;
    uint32_t pass_count;
    sl_arena scratch;
    sl_manifest_entry entry;
    sl_names sheets;
} profiler;

static void begin_pass(void *context, sl_names headers) {
    profiler *p = context;
    p->profiles = sl_arena_alloc(&p->scratch, headers.count, sizeof *p->profiles);
    p->column_count = headers.count;
    p->pass_count++;
}

static bool profile_batch(void *context, const sl_sample_batch *batch, sl_error *) {
    profiler *p = context;
    const sl_vector lines = sl_sample_get_column(batch, SL_LINE_COLUMN);
    for (size_t i = 0; i < p->column_count; i++)
        sl_column_profile_add(&p->profiles[i], sl_sample_get_column(batch, (int32_t)i), lines, batch->row_count,
                              p->file.name, batch->scratch);
    return true;
}

static bool read_file(profiler *p, sl_container *container, sl_error *err) {
    const sl_batch_visitor visitor = {
        .context = p, .begin_pass = begin_pass, .visit_batch = profile_batch, .sheets = &p->sheets};
    p->sheets = (sl_names){};
    p->entry = (sl_manifest_entry){};
    p->pass_count = 0;
    p->column_count = 0;
    return sl_read_sample_batches(p->project->run, container, &p->file, &visitor, &p->scratch, &p->entry, err);
}

static bool is_number(sl_value_kind kind) { return kind >= SL_KIND_INTEGER && kind <= SL_KIND_CODE; }

/* Whether the header has the same kinds of value as the data rows. Years above numeric columns are a valid header, so
 * integers count only in the first column. */
static bool header_is_data(profiler *p) {
    bool looks_like_data = false;
    for (size_t i = 0; i < p->column_count && (p->entry.is_workbook || !p->entry.is_typed); i++) {
        const uint64_t *counts = p->profiles[i].counts;
        const sl_value_kind kind =
            sl_classify_cell(sl_text_from_cstr(p->entry.headers.items[i]), &(sl_column_profile){}, &p->scratch);
        if (kind == SL_KIND_BLANK || counts[SL_KIND_OTHER] || counts[SL_KIND_BLANK] == p->entry.rows_file.row_count)
            continue;
        if (!counts[kind] && !(is_number(kind) && counts[SL_KIND_INTEGER] + counts[SL_KIND_DECIMAL])) return false;
        looks_like_data |= kind != SL_KIND_INTEGER || i == 0;
    }
    return looks_like_data;
}

static void skip_file(sl_inferred_project *project, const char *name, const char *reason, const char *hint) {
    sl_names_add(&project->skipped_files, name, &project->arena);
    sl_log_message(project->run->console, SL_LOG_WARNING, "%s is not in the draft: %s", name, reason);
    if (*hint) sl_log_hint(project->run->console, SL_LOG_WARNING, "%s", hint);
}

static void accept_file(profiler *p) {
    sl_arena *arena = &p->project->arena;
    p->file.headers = (sl_names){};
    for (size_t i = 0; i < p->column_count; i++)
        sl_names_add(&p->file.headers, sl_arena_copy_string(arena, p->entry.headers.items[i]), arena);
    p->file.row_count = p->entry.rows_file.row_count;
    p->file.pass_count = p->pass_count;
    p->file.has_unterminated_row = p->entry.unterminated_line != 0;
    sl_assign_file_to_table(p->project, &p->file, p->profiles);
    if (p->entry.malformed_file.row_count)
        sl_log_message(p->project->run->console, SL_LOG_WARNING,
                       "%s has %llu malformed row%s, which stage --print shows", p->file.name,
                       SL_PLURAL_ARGS(p->entry.malformed_file.row_count));
}

/* Skips a file that no pattern may match. In contrast, an empty or corrupt file still belongs to its source. */
static void exclude_file(sl_inferred_project *project, const char *name, const char *reason) {
    sl_names_add(&project->excluded_files, name, &project->arena);
    skip_file(project, name, reason, "");
}

static bool profile_file(sl_inferred_project *project, sl_container *container, sl_profiled_file file, sl_error *err);

static bool profile_sheets(const profiler *p, sl_container *container, sl_error *err) {
    sl_profiled_file file = p->file;
    for (size_t i = 0; i < p->sheets.count; i++) {
        file.sheet = sl_arena_copy_string(&p->project->arena, p->sheets.items[i]);
        if (!profile_file(p->project, container, file, err)) return false;
    }
    return true;
}

/* No config exists yet in which to follow the hint of a held code page, so the draft takes its suggestion. */
static bool retry_with_suggested_encoding(profiler *p, sl_container *container, sl_error *err) {
    const sl_note *hold = sl_find_hold_note(&p->entry);
    p->file.encoding = hold ? sl_find_suggested_encoding(hold->fix, &p->project->arena) : nullptr;
    if (!p->file.encoding) return true;
    sl_log_message(p->project->run->console, SL_LOG_WARNING,
                   "%s is not Unicode, so the draft sets encoding = %s; check its words", p->file.name,
                   p->file.encoding);
    return read_file(p, container, err);
}

static bool read_and_classify_file(profiler *p, sl_container *container, sl_error *err) {
    if (!read_file(p, container, err) || !retry_with_suggested_encoding(p, container, err)) return false;
    if (p->sheets.count > 1) return profile_sheets(p, container, err);
    if (!sl_find_hold_note(&p->entry) && header_is_data(p)) {
        p->file.headerless = true;
        for (size_t i = 1; i <= p->column_count; i++)
            sl_names_add(&p->file.headers, sl_arena_printf(&p->scratch, "column_%zu", i), &p->scratch);
        if (!read_file(p, container, err)) return false;
    }
    const sl_note *hold = sl_find_hold_note(&p->entry);
    if (hold) skip_file(p->project, p->file.name, hold->message, hold->fix);
    else if (p->column_count == 0) skip_file(p->project, p->file.name, "it is empty", "");
    else if (p->column_count > MAX_COLUMNS) exclude_file(p->project, p->file.name, "a table has at most 1600 columns");
    else accept_file(p);
    return true;
}

static bool profile_file(sl_inferred_project *project, sl_container *container, sl_profiled_file file, sl_error *err) {
    profiler p = {.project = project, .file = file};
    const bool ok = read_and_classify_file(&p, container, err);
    sl_arena_free(&p.scratch);
    return ok;
}

/* Any text parses as a one-column table, so documents must be recognized by name. */
static bool is_document(const char *name) {
    const char *dot = strrchr(name, '.');
    return strcasestr(basename(name), "readme") ||
           (dot &&
            sl_is_word_in_list(sl_text_from_cstr(dot + 1), "md rst rtf pdf doc docx png jpg jpeg svg sql ini py sh"));
}

static bool profile_export(sl_inferred_project *project, const sl_export *export, sl_error *err) {
    sl_error error = {};
    if (export->open_error || access(export->path, R_OK) != 0) {
        skip_file(project, export->name, export->open_error ? export->open_error : "it may not be read", "");
        return true;
    }
    if (is_document(export->name)) {
        exclude_file(project, export->name, NOT_EXPORT_REASON);
        return true;
    }
    sl_container *container = sl_container_open(export->path, &error);
    bool ok = container || error.status == SL_BAD_DATA;
    if (!ok) *err = error;
    else if (!container) skip_file(project, export->name, error.message, error.hint);
    for (size_t i = 0; ok && container && i < sl_container_get_member_count(container); i++) {
        const char *member = sl_container_get_member_name(container, i);
        const char *name = member ? sl_arena_printf(&project->arena, "%s/%s", export->name, member) : export->name;
        const sl_profiled_file file = {.export = export, .member_index = i, .name = name};
        if (is_document(name)) exclude_file(project, name, NOT_EXPORT_REASON);
        else ok = profile_file(project, container, file, err);
    }
    sl_container_free(container);
    return ok;
}

bool sl_profile_exports(sl_inferred_project *project, sl_error *err) {
    sl_exports exports;
    if (!sl_list_exports(project->run->console, &project->arena, &exports, err)) return false;
    uint64_t total_size = 0;
    for (size_t i = 0; i < exports.count; i++) total_size += exports.items[i].signature.size;
    sl_progress_start(project->run->console, "reading", total_size);
    for (size_t i = 0; i < exports.count; i++)
        if (!sl_check_interrupt(err) || !profile_export(project, &exports.items[i], err)) return false;
    return true;
}
