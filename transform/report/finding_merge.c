#include "transform/report/finding_merge.h"

#include <inttypes.h>

#include "base/memory.h"
#include "transform/io/internal_csv.h"
#include "transform/report/correction_findings.h"
#include "transform/report/findings_csv.h"
#include "transform/report/repeated_notes.h"

/* The tables that decode a table's stored findings. */
typedef struct {
    const sl_processed_table *file;
    const sl_table_stats *stats;
    /* For its children: the last rejection under each key of a row that has no newer valid version. */
    bool rejections_listed, has_held_file;
    sl_map keys;
    sl_stored_finding *rejections;
    size_t rejection_count;
} finding_dictionary;

typedef struct {
    alignas(SL_CACHE_LINE) sl_buffer lines, findings;
} worker_state;

typedef struct {
    sl_transform *transform;
    sl_output *csv;
    sl_html_report *page;
    sl_finding_counts *counts;
    sl_correction_usage corrections;
    finding_dictionary *dictionaries; /* by table */
    worker_state *workers;
    /* The table that is being read. */
    finding_dictionary *current;
    uint32_t last_run_number;           /* dates the findings of rows that come from another table */
    uint32_t *from_run_numbers;         /* likewise, by `from` table */
    sl_csv_cause *csv_causes;           /* by cause */
    const finding_dictionary **parents; /* by cause, for orphans */
} merge_state;

bool sl_is_source_unconfigured(const sl_transform *transform, const sl_manifest_entry *entry) {
    return entry->source && !sl_project_find_source(transform->project, entry->source);
}

static sl_hold convert_note(const sl_transform *transform, const sl_manifest_entry *entry, const sl_note *note) {
    sl_cause cause = {.action = note->action,
                      .table = "",
                      .rule = note->rule,
                      .column = "",
                      .message = note->message,
                      .fix = note->fix,
                      .parent = ""};
    const sl_source *source = entry->source ? sl_project_find_source(transform->project, entry->source) : nullptr;
    if (source && source->tables.count && sl_find_table_source(source->tables.items[0], entry))
        cause.table = source->tables.items[0]->label;
    /* Release 0.1.0 staged these two notes with the whole row, unused columns included. */
    const bool has_whole_row = strcmp(note->message, "a row of totals at the end was skipped") == 0 ||
                               strcmp(note->message, "a note under the totals was skipped") == 0;
    return (sl_hold){
        .cause = cause, .value = sl_text_from_cstr(has_whole_row ? "" : note->value), .line = (uint32_t)note->line};
}

bool sl_get_hold(const sl_transform *transform, size_t entry_index, sl_hold *hold) {
    const sl_manifest_entry *entry = &transform->staging->entries[entry_index];
    const sl_note *note = sl_find_hold_note(entry);
    if (note) *hold = convert_note(transform, entry, note);
    else if (transform->holds[entry_index]) *hold = *transform->holds[entry_index];
    return note || transform->holds[entry_index];
}

static sl_finding_status get_status(const merge_state *m, uint32_t first_run_number, bool superseded) {
    if (superseded) return SL_STATUS_SUPERSEDED;
    return first_run_number == m->transform->staging->run_count ? SL_STATUS_NEW : SL_STATUS_OPEN;
}

/* Returns the last run that brought a file for `table` or, for one made `from` others, for any of those. */
static uint32_t find_last_run(const sl_transform *transform, const sl_table *table) {
    const sl_table_stats *stats = &transform->results[table->index].stats;
    const sl_manifest_entry *entry = stats->input_count ? stats->inputs[stats->input_count - 1].entry : nullptr;
    uint32_t run_number = entry ? entry->run_number : 0;
    for (size_t i = 0; i < table->rules.from.count; i++) {
        const uint32_t other = find_last_run(transform, table->rules.from.items[i]);
        run_number = SL_MAX(run_number, other);
    }
    return run_number;
}

/* A finding without a line may be about a result of [aggregate], which all `from` tables feed. */
static uint32_t get_inherited_run(const merge_state *m, const sl_stored_finding *finding) {
    return finding->line ? m->from_run_numbers[finding->input_index] : m->last_run_number;
}

static void count_finding(const merge_state *m, const sl_finding *finding) {
    const sl_action action = finding->cause->action;
    m->counts->held_files += action == SL_HELD;
    m->counts->rejected_new += action == SL_REJECTED && finding->status == SL_STATUS_NEW;
    m->counts->rejected_open += action == SL_REJECTED && finding->status == SL_STATUS_OPEN;
    m->counts->others_new += action >= SL_NULLED && finding->status == SL_STATUS_NEW;
    m->counts->accepted += finding->status == SL_STATUS_ACCEPTED;
    sl_html_report_add(m->page, finding);
}

static bool write_rows(void *context, size_t worker, sl_error *err) {
    const merge_state *m = context;
    worker_state *ws = &m->workers[worker];
    for (size_t cursor = 0; cursor < ws->findings.len; cursor += sizeof(sl_finding))
        count_finding(m, (const sl_finding *)(ws->findings.data + cursor));
    const bool ok = sl_output_write(m->csv, ws->lines.data, ws->lines.len, err);
    ws->lines.len = ws->findings.len = 0;
    return ok;
}

static void add_file_finding(const merge_state *m, sl_hold note, const char *file, sl_finding_status status) {
    sl_arena *arena = &m->transform->arena;
    sl_finding finding = {.cause =
                              memcpy(sl_arena_alloc_array(arena, 1, sizeof(sl_cause)), &note.cause, sizeof(sl_cause)),
                          .status = status,
                          .file = file,
                          .line = note.line,
                          .value = note.value,
                          .key = SL_TEXT(""),
                          .detail = SL_TEXT("")};
    if (strcmp(note.cause.rule, SL_UNUSED_CORRECTION_RULE) != 0)
        finding.status = sl_apply_accept_lines(&m->corrections, &finding);
    const sl_csv_cause csv_cause = sl_encode_csv_cause(finding.cause, arena);
    sl_findings_csv_add_row(&m->workers->lines, &finding, &csv_cause, arena);
    count_finding(m, &finding);
}

static void list_files(const merge_state *m) {
    const sl_staging *staging = m->transform->staging;
    uint32_t **first_runs = sl_find_first_note_runs(staging, &m->transform->arena);
    for (size_t i = 0; i < staging->entry_count; i++) {
        const sl_manifest_entry *entry = &staging->entries[i];
        sl_hold hold;
        const bool held = sl_get_hold(m->transform, i, &hold);
        if (sl_is_source_unconfigured(m->transform, entry) || (held && entry->replaced)) continue;
        if (held) add_file_finding(m, hold, entry->file, get_status(m, entry->run_number, false));
        for (size_t n = 0; n < entry->note_count; n++)
            if (entry->notes[n].action != SL_HELD && first_runs[i][n])
                add_file_finding(m, convert_note(m->transform, entry, &entry->notes[n]), entry->file,
                                 get_status(m, first_runs[i][n], entry->replaced));
    }
}

static finding_dictionary load_dictionary(sl_transform *transform, const sl_table *table) {
    const sl_table_result *result = &transform->results[table->index];
    finding_dictionary dictionary = {.file = &result->findings.file, .stats = &result->stats};
    const sl_indexes all_entries = transform->schemas[table->index].entries;
    for (size_t i = 0; i < all_entries.count; i++) {
        const sl_manifest_entry *entry = &transform->staging->entries[all_entries.items[i]];
        dictionary.has_held_file |=
            !entry->replaced && (transform->holds[all_entries.items[i]] || sl_find_hold_note(entry));
    }
    return dictionary;
}

static const sl_stored_finding *read_findings(const finding_dictionary *dictionary, const sl_splitter *batch,
                                              size_t row_count, sl_arena *arena, sl_error *err) {
    const sl_stored_finding *stored = sl_findings_read(batch, row_count, arena);
    for (size_t row = 0; row < row_count; row++)
        if (stored[row].cause_id >= dictionary->stats->cause_count ||
            stored[row].input_index >= dictionary->stats->input_count ||
            stored[row].input_age > stored[row].input_index)
            return sl_fail_corrupt_file(err, dictionary->file->path), nullptr;
    return stored;
}

static bool is_superseded(const finding_dictionary *dictionary, const sl_stored_finding *finding) {
    const sl_manifest_entry *entry = dictionary->stats->inputs[finding->input_index].entry;
    return finding->state != SL_FINDING_ACTIVE || (entry && entry->replaced && !finding->line);
}

static sl_text prefix_key_id(uint32_t key_id, sl_text text, sl_arena *arena) {
    char *bytes = sl_arena_alloc_bytes(arena, (size_t)text.len + 1);
    *bytes = (char)key_id;
    sl_put_bytes(bytes + 1, text.data, text.len);
    return sl_make_text(bytes, (size_t)text.len + 1);
}

static bool index_rejections(void *context, size_t, const sl_splitter *batch, size_t row_count, sl_arena *arena,
                             sl_error *err) {
    const merge_state *m = context;
    finding_dictionary *parent = m->current;
    const sl_stored_finding *stored = read_findings(parent, batch, row_count, arena, err);
    const size_t bytes = sl_map_get_memory_size(&parent->keys) + parent->rejection_count * sizeof *stored;
    for (size_t row = 0; stored && row < row_count && bytes < m->transform->run->memory_limit / SL_INDEX_MEMORY_DIVISOR;
         row++) {
        if (is_superseded(parent, &stored[row]) || parent->stats->causes[stored[row].cause_id].action != SL_REJECTED)
            continue;
        for (sl_text rest = prefix_key_id(SL_TABLE_KEY_ID, stored[row].key, arena); rest.len;) {
            const uint32_t len = 1 + sl_get_first_key(sl_make_text(rest.data + 1, rest.len - 1)).len,
                           consumed = SL_MIN(len + 1, rest.len);
            const uint32_t id = sl_map_intern(&parent->keys, sl_make_text(rest.data, len));
            if (id == parent->rejection_count) SL_APPEND(parent->rejections, parent->rejection_count)->line = 0;
            parent->rejections[id] = (sl_stored_finding){
                .input_index = stored[row].input_index, .line = stored[row].line, .cause_id = stored[row].cause_id};
            rest = sl_make_text(rest.data + consumed, rest.len - consumed);
        }
    }
    return stored != nullptr;
}

static sl_text describe_root_cause(const finding_dictionary *parent, sl_finding *orphan, sl_arena *arena) {
    const sl_record *found =
        sl_map_find(&parent->keys, prefix_key_id(orphan->cause->parent_key_id, orphan->value, arena));
    if (!found) return parent->has_held_file ? SL_TEXT("it may be in a file that is held back") : SL_TEXT("");
    const sl_stored_finding *rejection = &parent->rejections[sl_map_get_id(found)];
    const sl_cause *cause = &parent->stats->causes[rejection->cause_id];
    orphan->parent_file = parent->stats->inputs[rejection->input_index].file;
    orphan->parent_line = rejection->line;
    return sl_text_from_cstr(sl_arena_printf(arena, "that row was itself rejected, on line %" PRIu32 " of %s (%s%s%s)",
                                             rejection->line, orphan->parent_file, cause->column,
                                             cause->column[0] ? ": " : "", cause->message));
}

static bool list_batch(void *context, size_t worker, const sl_splitter *batch, size_t row_count, sl_arena *arena,
                       sl_error *err) {
    const merge_state *m = context;
    const sl_stored_finding *batch_findings = read_findings(m->current, batch, row_count, arena, err);
    for (const sl_stored_finding *stored = batch_findings; batch_findings && stored < batch_findings + row_count;
         stored++) {
        const sl_manifest_entry *entry = m->current->stats->inputs[stored->input_index].entry,
                                *first = m->current->stats->inputs[stored->input_index - stored->input_age].entry;
        sl_finding finding = {.cause = &m->current->stats->causes[stored->cause_id],
                              .status = get_status(m, first ? first->run_number : get_inherited_run(m, stored),
                                                   is_superseded(m->current, stored)),
                              .file = m->current->stats->inputs[stored->input_index].file,
                              .line = stored->line,
                              .value = stored->value,
                              .key = sl_get_first_key(stored->key),
                              .detail = stored->detail};
        if (entry && entry->malformed_file.path && strcmp(finding.cause->rule, "malformed") == 0)
            finding.detail = sl_text_from_cstr(sl_arena_printf(
                arena, "%.*s; its text is in %s", SL_TEXT_ARGS(finding.detail), entry->malformed_file.path));
        if (m->parents[stored->cause_id])
            finding.detail = describe_root_cause(m->parents[stored->cause_id], &finding, arena);
        finding.status = sl_apply_accept_lines(&m->corrections, &finding);
        sl_findings_csv_add_row(&m->workers[worker].lines, &finding, &m->csv_causes[stored->cause_id], arena);
        sl_buffer_add(&m->workers[worker].findings, &finding, sizeof finding);
    }
    return batch_findings != nullptr;
}

static bool find_parent(merge_state *m, const sl_cause *cause, const finding_dictionary **out, sl_error *err) {
    const sl_table *table = cause->parent[0] ? sl_project_find_table(m->transform->project, cause->parent) : nullptr;
    if (!table) return true;
    finding_dictionary *parent = m->current = &m->dictionaries[table->index];
    *out = parent;
    if (parent->rejections_listed) return true;
    parent->rejections_listed = true;
    return sl_read_table_file(parent->file, (sl_csv_consumer){.context = m, .process_batch = index_rejections}, err);
}

static bool list_table(merge_state *m, const sl_table *table, sl_error *err) {
    sl_arena *arena = &m->transform->arena;
    finding_dictionary *dictionary = &m->dictionaries[table->index];
    for (size_t i = 0; i < table->rules.from.count; i++) {
        const sl_input_stats *input = &dictionary->stats->inputs[i];
        if (input->hold) add_file_finding(m, *input->hold, input->file, SL_STATUS_NEW);
    }
    if (!write_rows(m, 0, err)) return false;
    if (!dictionary->file->path) return true;
    m->csv_causes = sl_arena_alloc_array(arena, dictionary->stats->cause_count, sizeof *m->csv_causes);
    m->parents = sl_arena_alloc(arena, dictionary->stats->cause_count, sizeof *m->parents);
    for (size_t i = 0; i < dictionary->stats->cause_count; i++) {
        m->csv_causes[i] = sl_encode_csv_cause(&dictionary->stats->causes[i], arena);
        if (!find_parent(m, &dictionary->stats->causes[i], &m->parents[i], err)) return false;
    }
    m->current = dictionary;
    m->last_run_number = find_last_run(m->transform, table);
    m->from_run_numbers = sl_arena_alloc(arena, table->rules.from.count, sizeof *m->from_run_numbers);
    for (size_t i = 0; i < table->rules.from.count; i++)
        m->from_run_numbers[i] = find_last_run(m->transform, table->rules.from.items[i]);
    return sl_read_table_file(dictionary->file,
                              (sl_csv_consumer){.context = m,
                                                .thread_count = m->transform->run->thread_count,
                                                .process_batch = list_batch,
                                                .flush_chunk = write_rows},
                              err);
}

bool sl_list_findings(sl_transform *transform, sl_output *csv, sl_html_report *page, sl_finding_counts *counts,
                      sl_error *err) {
    const size_t table_count = transform->project->table_count, thread_count = transform->run->thread_count;
    merge_state m = {.transform = transform,
                     .csv = csv,
                     .page = page,
                     .counts = counts,
                     .corrections = sl_start_correction_usage(transform),
                     .dictionaries = sl_alloc(table_count, sizeof(finding_dictionary)),
                     .workers = sl_alloc_workers(thread_count, sizeof(worker_state))};
    for (size_t i = 0; i < table_count; i++)
        m.dictionaries[i] = load_dictionary(transform, &transform->project->tables[i]);
    sl_buffer_add_string(&m.workers->lines, SL_FINDINGS_CSV_HEADER);
    list_files(&m);
    bool ok = write_rows(&m, 0, err);
    for (size_t i = 0; ok && i < table_count; i++) ok = list_table(&m, transform->order.items[i], err);
    sl_hold warning;
    for (size_t i = 0; ok && i < transform->project->corrections.count; i++)
        if (sl_get_unused_correction_warning(&m.corrections, transform, i, &warning))
            add_file_finding(&m, warning, SL_CORRECTIONS_FILE, SL_STATUS_NEW);
    ok = ok && write_rows(&m, 0, err);
    for (size_t i = 0; i < table_count; i++) {
        sl_map_free(&m.dictionaries[i].keys);
        free(m.dictionaries[i].rejections);
    }
    for (size_t i = 0; i < thread_count; i++) {
        sl_buffer_free(&m.workers[i].lines);
        sl_buffer_free(&m.workers[i].findings);
    }
    free(m.dictionaries);
    free(m.workers);
    return ok;
}
