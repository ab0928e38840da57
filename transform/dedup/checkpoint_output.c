#include "transform/dedup/checkpoint_output.h"

#include "transform/dedup/compaction.h"

typedef struct {
    sl_buffer lines;
    size_t count;
} line_list;

typedef struct {
    uint64_t duplicate_count, filtered_count;
    uint64_t last_key_id; /* of the last key for which it has a retained valid version */
    bool lacks_keys;
} input_counts;

typedef struct {
    alignas(SL_CACHE_LINE) sl_version_encoder encoder;
    input_counts *counts; /* by input */
    uint64_t key_id;
    sl_buffer kept_versions;
    sl_arena arena;
    line_list added, removed;
} worker_state;

struct sl_checkpoint_output {
    const sl_deduplicator *dedup;
    worker_state *workers;
    bool has_groups;
};

sl_checkpoint_output *sl_checkpoint_output_new(const sl_deduplicator *dedup) {
    sl_checkpoint_output *output = sl_alloc(1, sizeof *output);
    *output = (sl_checkpoint_output){.dedup = dedup,
                                     .workers = sl_alloc_workers(dedup->run->thread_count, sizeof(worker_state)),
                                     .has_groups = dedup->grouping.mode == SL_PREFIX_GROUPS};
    for (size_t i = 0; i < dedup->run->thread_count; i++)
        output->workers[i].counts = sl_alloc(dedup->input_count + SL_CACHE_LINE, sizeof(input_counts));
    return output;
}

static inline void add_version(sl_checkpoint_output *output, size_t worker, const sl_record *record, uint32_t line_len,
                               bool has_dropped_versions) {
    const sl_version version = sl_decode_version(record);
    sl_get_mutable_header(record)->has_dropped_versions = has_dropped_versions || output->dedup->has_skipped_snapshots;
    sl_encode_version(&output->workers[worker].encoder, sl_record_get_key(record), &version, line_len,
                      output->has_groups);
}

void sl_checkpoint_output_add_row(sl_checkpoint_output *output, size_t worker, const sl_key_group *group) {
    add_version(output, worker, group->records[0], sl_decode_version(group->records[0]).header->text_len,
                group->has_dropped_versions);
}

/* Returns whether any version is dropped. A dropped rejection has later copies, so it counts as a duplicate. */
static bool count_dropped_versions(worker_state *ws, const sl_key_group *group) {
    bool has_dropped = false;
    ws->key_id++;
    for (size_t i = 0; i < group->count; i++) {
        const sl_version_header *header = sl_decode_version(group->records[i]).header;
        if (header->is_retained && header->status == SL_ROW_VALID)
            ws->counts[header->input_index].last_key_id = ws->key_id;
    }
    for (size_t i = 0; i < group->count; i++) {
        const sl_version_header *header = sl_decode_version(group->records[i]).header;
        if (header->is_retained) continue;
        input_counts *counts = &ws->counts[header->input_index];
        ++*(header->status == SL_ROW_FILTERED ? &counts->filtered_count : &counts->duplicate_count);
        counts->lacks_keys |= counts->last_key_id != ws->key_id;
        has_dropped = true;
    }
    return has_dropped;
}

void sl_checkpoint_output_add_key(sl_checkpoint_output *output, size_t worker, const sl_key_group *group,
                                  sl_history_steps steps, const sl_keyed_line *lines) {
    worker_state *ws = &output->workers[worker];
    const sl_record **kept = (const sl_record **)sl_buffer_reserve(&ws->kept_versions, group->count * sizeof *kept);
    size_t kept_count = 0;
    for (size_t i = 0; i < group->count; i++) {
        sl_version_header *header = sl_get_mutable_header(group->records[i]);
        header->is_retained = header->is_kept;
        if (header->is_kept) kept[kept_count++] = group->records[i];
    }
    sl_mark_retained_versions(output->dedup, group, steps, &ws->arena);
    const bool has_dropped = count_dropped_versions(ws, group) || group->has_dropped_versions;
    for (size_t i = 0; i < kept_count; i++) add_version(output, worker, kept[i], lines[i].len, has_dropped);
    for (size_t i = 0; i < group->count; i++) {
        const sl_version_header *header = sl_decode_version(group->records[i]).header;
        if (header->is_retained && !header->is_kept) add_version(output, worker, group->records[i], 0, has_dropped);
    }
}

static void add_line(line_list *list, sl_text line) {
    sl_buffer_add_text(&list->lines, line);
    list->count++;
}

/* Pairs equal lines. The keys only show which side to advance, so any input gives a correct delta. */
static void find_delta(worker_state *ws, const sl_slice_lines *before, const sl_slice_lines *after) {
    const sl_keyed_line *old_lines = (const sl_keyed_line *)before->lines.data,
                        *new_lines = (const sl_keyed_line *)after->lines.data;
    const size_t old_count = before->lines.len / sizeof *old_lines, new_count = after->lines.len / sizeof *new_lines;
    for (size_t o = 0, n = 0; o < old_count || n < new_count;) {
        const sl_text old_line =
            o < old_count ? sl_make_text(before->bytes.data + old_lines[o].offset, old_lines[o].len) : SL_TEXT("");
        const sl_text new_line =
            n < new_count ? sl_make_text(after->bytes.data + new_lines[n].offset, new_lines[n].len) : SL_TEXT("");
        const bool is_unchanged = sl_text_equal(old_line, new_line);
        const int order = is_unchanged    ? 0
                          : !old_line.len ? 1
                          : !new_line.len ? -1
                                          : sl_text_compare(old_lines[o].key, new_lines[n].key);
        if (!is_unchanged && order <= 0) add_line(&ws->removed, old_line);
        if (!is_unchanged && order >= 0) add_line(&ws->added, new_line);
        o += order <= 0;
        n += order >= 0;
    }
}

bool sl_checkpoint_output_finish_slice(sl_checkpoint_output *output, size_t worker, const sl_slice_lines *kept,
                                       sl_error *err) {
    worker_state *ws = &output->workers[worker];

    sl_arena_reset(&ws->arena);
    if (output->dedup->pass->delta) find_delta(ws, sl_get_restored_lines(output->dedup->restored, worker), kept);
    return sl_store_encoded_slice(&ws->encoder, output->dedup->checkpoint, sl_buffer_to_text(&kept->bytes), err);
}

bool sl_checkpoint_output_flush(sl_checkpoint_output *output, size_t worker, sl_error *err) {
    worker_state *ws = &output->workers[worker];
    const sl_deduplicator *dedup = output->dedup;
    const sl_pass *pass = dedup->pass;
    if (dedup->restored) sl_release_restored_lines(dedup->restored, worker);
    sl_list_encoded_slice(&ws->encoder, dedup->checkpoint, sl_output_get_size(pass->rows.output));
    const bool ok =
        !pass->delta || sl_delta_writer_add(pass->delta, sl_buffer_to_text(&ws->added.lines), ws->added.count,
                                            sl_buffer_to_text(&ws->removed.lines), ws->removed.count, err);
    ws->added.lines.len = ws->added.count = ws->removed.lines.len = ws->removed.count = 0;
    return ok;
}

void sl_checkpoint_output_finish(sl_checkpoint_output *output) {
    if (!output) return;
    const sl_deduplicator *dedup = output->dedup;
    for (worker_state *ws = output->workers; ws < output->workers + dedup->run->thread_count; ws++) {
        for (size_t i = 0; i < dedup->input_count; i++) {
            sl_input_summary *summary = &dedup->inputs[i].scan->summary;
            summary->dropped_counts.duplicate += ws->counts[i].duplicate_count;
            summary->dropped_counts.filtered += ws->counts[i].filtered_count;
            summary->lacks_keys |= ws->counts[i].lacks_keys;
        }
        sl_version_encoder_free(&ws->encoder);
        sl_buffer_free(&ws->kept_versions);
        sl_buffer_free(&ws->added.lines);
        sl_buffer_free(&ws->removed.lines);
        sl_arena_free(&ws->arena);
        free(ws->counts);
    }
    free(output->workers);
    free(output);
}
