#include "transform/report/summary.h"

#include <inttypes.h>

#include "base/memory.h"

typedef struct {
    sl_transform *transform;
    json_t **files; /* by manifest entry; NULL for an entry that is not reported */
    json_t *problems, *notices;
} writer;

static void add_message(json_t *list, const char *file, int64_t line, const char *message, const char *fix) {
    json_array_append_new(
        list, json_pack("{ss sI ss ss}", "file", file, "line", (json_int_t)line, "message", message, "fix", fix));
}

static void add_problem(const writer *w, const char *file, const sl_hold *hold) {
    add_message(w->problems, file, hold->line,
                sl_arena_printf(&w->transform->arena, "held back: %s", hold->cause.message), hold->cause.fix);
}

static json_t *describe_file(const writer *w, size_t entry_index) {
    const sl_staging *staging = w->transform->staging;
    const sl_manifest_entry *entry = &staging->entries[entry_index];
    sl_hold hold = {};
    const bool held = sl_get_hold(w->transform, entry_index, &hold);
    if (held && !entry->replaced) add_problem(w, entry->file, &hold);
    if (held && entry->replaced && entry->run_number + 1 == staging->run_count)
        add_message(w->notices, entry->file, 0,
                    "a new version replaces the one that was held back, whose rows stay out", "");
    return json_pack("{ss ss? sI ss? ss? ss? ss? sn sn sI sI sI sb ss? sb}", "file", entry->file, "source",
                     entry->source, "run", (json_int_t)entry->run_number, "format", entry->format, "encoding",
                     entry->encoding, "delimiter", entry->delimiter, "sheet", entry->sheet, "decimal", "dates", "rows",
                     (json_int_t)entry->rows_file.row_count + (json_int_t)entry->malformed_file.row_count, "skipped",
                     (json_int_t)entry->skipped_row_count, "mended", (json_int_t)entry->repaired_cell_count, "held",
                     held, "reason", hold.cause.message, "replaced", entry->replaced);
}

static void add_detected_format(json_t *file, const char *key, const char *format) {
    const char *known = json_string_value(json_object_get(file, key));
    if (format) json_object_set_new(file, key, json_string(known && strcmp(known, format) != 0 ? "mixed" : format));
}

static void add_input(const writer *w, const sl_table *table, const sl_input_stats *input) {
    sl_arena *arena = &w->transform->arena;
    const sl_manifest_entry *entry = input->entry;
    json_t *file = w->files[entry - w->transform->staging->entries];
    const bool is_new = entry->run_number == w->transform->staging->run_count;
    add_detected_format(file, "decimal", input->decimal);
    add_detected_format(file, "dates", input->dates);
    if (input->excess_orphan_count)
        add_message(w->problems, entry->file, 0,
                    sl_arena_printf(arena, "%" PRIu64 " of its %" PRIu64 " rows for %s refer to rows that are missing",
                                    input->excess_orphan_count, input->read_count, table->label),
                    "Bring the export that has those rows; these then follow by themselves.");
    if (input->is_old_snapshot && is_new)
        add_message(w->notices, entry->file, 0,
                    sl_arena_printf(arena, "not used for %s, since a snapshot whose name sorts later came with it",
                                    table->label),
                    "");
    if (!input->vanished_key_count) return;
    json_object_set_new(file, "vanished_keys", json_integer((json_int_t)input->vanished_key_count));
    if (is_new)
        add_message(w->notices, entry->file, 0,
                    sl_arena_printf(arena, "it came again without %" PRIu64 " of its keys, which stay in %s",
                                    input->vanished_key_count, table->label),
                    sl_arena_printf(
                        arena, "If the newest file is the whole truth, add \"mode = snapshot\" under [source] in %s.",
                        sl_find_table_source(table, entry)->file));
}

static json_t *describe_table(const sl_table_stats *stats) {
    json_t *columns = json_array(), *batches = json_array();
    for (size_t i = 0; i < stats->column_count; i++) {
        const sl_column_stats *column = &stats->columns[i];
        json_array_append_new(columns, json_pack("{ss ss sI sI ss? ss?}", "name", column->name, "type", column->type,
                                                 "rows", stats->valid_count, "empty", column->null_count, "min",
                                                 column->min, "max", column->max));
    }
    uint64_t read_count = 0;
    for (size_t i = 0; i < stats->input_count && stats->inputs[i].entry; i++) {
        const uint32_t run_number = stats->inputs[i].entry->run_number;
        read_count += stats->inputs[i].read_count;
        if (i + 1 < stats->input_count && stats->inputs[i + 1].entry->run_number == run_number) continue;
        json_array_append_new(batches, json_pack("{si sI}", "run", run_number, "read", read_count));
        read_count = 0;
    }
    const sl_row_counts counts = stats->counts;
    return json_pack("{sI sI sI sI sI sI so so}", "read", sl_count_read_rows(counts), "kept", counts.kept, "duplicate",
                     counts.duplicate, "filtered", counts.filtered, "rejected", counts.rejected, "rounded",
                     stats->rounded_count, "columns", columns, "batches", batches);
}

static json_t *describe_tables(const writer *w) {
    sl_transform *transform = w->transform;
    json_t *tables = json_object();
    for (size_t t = 0; t < transform->order.count; t++) {
        const sl_table *table = transform->order.items[t];
        const sl_table_stats *stats = &transform->results[table->index].stats;
        json_t *description = describe_table(stats);
        json_object_set_new(description, "digest",
                            json_string(sl_digest_format(transform->results[table->index].kept.file.digest).text));
        json_object_set_new(tables, table->label, description);
        for (size_t i = 0; i < stats->input_count; i++) {
            const sl_input_stats *input = &stats->inputs[i];
            if (input->entry) add_input(w, table, input);
            else if (input->hold) add_problem(w, input->file, input->hold);
        }
    }
    return tables;
}

json_t *sl_build_summary(sl_transform *transform, const sl_finding_counts *counts) {
    const sl_staging *staging = transform->staging;
    const writer w = {transform, sl_arena_alloc(&transform->arena, staging->entry_count, sizeof(json_t *)),
                      json_array(), json_array()};
    json_t *files = json_array(), *runs = json_array();
    for (size_t i = 0; i < staging->entry_count; i++)
        if (!sl_is_source_unconfigured(transform, &staging->entries[i]))
            json_array_append_new(files, w.files[i] = describe_file(&w, i));
    for (uint32_t run = 1; run <= staging->run_count; run++)
        json_array_append_new(runs, json_pack("{sI ss}", "run", (json_int_t)run, "time", staging->run_times[run - 1]));
    json_t *tables = describe_tables(&w);
    const char *verdict = json_array_size(w.problems)                  ? "act"
                          : counts->rejected_new || counts->others_new ? "look"
                                                                       : "ok";
    return json_pack("{ss ss so so s{sI sI sI sI} so so so}", "version", SL_VERSION, "verdict", verdict, "problems",
                     w.problems, "notices", w.notices, "findings", "rejected_new", (json_int_t)counts->rejected_new,
                     "rejected_open", (json_int_t)counts->rejected_open, "others_new", (json_int_t)counts->others_new,
                     "accepted", (json_int_t)counts->accepted, "tables", tables, "runs", runs, "files", files);
}
