#include "transform/dedup/deduplicate.h"

#include <inttypes.h>

#include "base/memory.h"
#include "transform/dedup/checkpoint_output.h"
#include "transform/dedup/explain.h"
#include "transform/dedup/history.h"
#include "transform/dedup/key_group_iterator.h"
#include "transform/dedup/partial_groups.h"
#include "transform/dedup/shared_keys.h"
#include "transform/io/internal_csv.h"
#include "transform/scan/finding_identity.h"

typedef struct {
    alignas(SL_CACHE_LINE) size_t worker;
    sl_slice_lines kept;
    sl_buffer old_lines, key;
    sl_arena arena;
    sl_row_counts *counts; /* by input */
    sl_shared_key_counter shared_keys;
    bool has_conflict; /* among the versions of the current key */
} worker_state;

typedef struct {
    sl_deduplicator *dedup;
    worker_state *workers;
    sl_output *output, *old_rows_output;
    sl_sorter *ordered; /* if the kept rows are sorted again */
    bool has_redeliveries;
    sl_partial_groups *partial_groups;
    sl_checkpoint_output *checkpoint; /* may be NULL */
} dedup_state;

/* One version, with the winner of its key. */
typedef struct {
    const dedup_state *state;
    worker_state *worker;
    const sl_version *version, *winner; /* the winner may be NULL */
    const sl_key_group *key;            /* all its versions */
    bool is_counted_orphan;
    const sl_history_step *step; /* NULL unless the table has history */
} version_context;

static bool report_finding(const version_context *c, const sl_row_finding *finding, uint32_t rank,
                           sl_finding_state state, sl_error *err) {
    const sl_deduplicator *dedup = c->state->dedup;
    const sl_version *version = c->version;
    const sl_version *keyed = version->header->status == SL_ROW_FILTERED && c->winner ? c->winner : version;
    const sl_stored_finding stored = {
        .input_index = version->header->input_index,
        .line = version->header->line,
        .sequence = version->header->sequence,
        .rank = rank,
        .cause_id = finding->cause_id,
        .state = state,
        .winner_input_index = c->winner && state == SL_FINDING_OUTDATED ? c->winner->header->input_index : 0,
        .value = finding->value,
        .key = keyed->header->status == SL_ROW_VALID
                   ? sl_version_join_cells(keyed, dedup->plan->key_indexes, &c->worker->arena)
                   : sl_version_get_text(keyed),
        .detail = finding->detail,
        .is_counted_orphan = c->is_counted_orphan};
    const sl_digest digest = version->header->keyless ? sl_version_get_digest(version) : (sl_digest){};
    const bool ok = sl_report_row_finding(
        dedup->scanner, c->worker->worker, stored, version->header->keyless ? &digest : nullptr,
        version->header->status >= SL_ROW_REJECTED || sl_is_version_excluded(dedup, version, nullptr), err);
    sl_arena_reset(&c->worker->arena);
    return ok;
}

static bool report_row_findings(const version_context *c, sl_finding_state state, sl_error *err) {
    const char *cursor = sl_version_get_findings(c->state->dedup, c->version);
    sl_row_finding finding;
    for (uint32_t rank = 1; sl_version_read_finding(c->version, &cursor, &finding); rank++)
        if (finding.cause_id != SL_TRACE_CAUSE && !report_finding(c, &finding, rank, state, err)) return false;
    return true;
}

static sl_text format_location(const version_context *c, const char *prefix, uint32_t input_index, uint32_t line) {
    if (!line) return SL_TEXT("");
    return sl_text_from_cstr(sl_arena_printf(&c->worker->arena, "%s line %" PRIu32 " of %s", prefix, line,
                                             c->state->dedup->inputs[input_index].file));
}

static bool report_violation(const version_context *c, sl_violation violation, sl_finding_state state, sl_error *err) {
    const sl_plan *plan = c->state->dedup->plan;
    sl_finding_params params = {.kind = SL_FINDING_UNIQUE};
    sl_column_indexes output_indexes = {};
    if (violation.kind == SL_FINDING_TRUNCATED) {
        const sl_input *input = &c->state->dedup->inputs[c->version->header->input_index];
        const int32_t column_index = sl_find_last_column(input, plan);
        params = (sl_finding_params){.kind = violation.kind, .column = plan->input_columns[column_index].name};
        for (size_t i = 0; c->version->header->status == SL_ROW_VALID && i < plan->target_count; i++)
            if (plan->targets[i].input_column == column_index)
                *SL_ARENA_APPEND(&c->worker->arena, output_indexes.items, output_indexes.count) = i;
    } else if (violation.kind == SL_FINDING_ORPHAN) {
        const sl_reference *reference = &plan->self_references[violation.constraint_index];
        params = (sl_finding_params){.kind = SL_FINDING_ORPHAN,
                                     .column = reference->column,
                                     .parent = plan->table,
                                     .parent_key_id = reference->parent_key_id};
        output_indexes = reference->output_indexes;
    } else {
        params.column = plan->uniques[violation.constraint_index].column;
        output_indexes = plan->uniques[violation.constraint_index].output_indexes;
    }
    const sl_row_finding finding = {
        .cause_id = sl_causes_intern(c->state->dedup->scanner->causes, c->worker->worker, &params),
        .value = sl_version_join_cells(c->version, output_indexes, &c->worker->arena),
        .detail = format_location(c, "that is", violation.owner_input_index, violation.owner_line)};
    return report_finding(c, &finding, 0, state, err);
}

static bool is_in_conflict(const version_context *c) {
    const sl_deduplicator *dedup = c->state->dedup;
    const sl_manifest_entry *loser = dedup->inputs[c->version->header->input_index].entry,
                            *winner = dedup->inputs[c->winner->header->input_index].entry;
    return (!loser || loser->run_number == winner->run_number) &&
           sl_compare_latest(dedup, c->version, c->winner) == 0 &&
           !sl_text_equal(sl_version_get_text(c->version), sl_version_get_text(c->winner));
}

static bool report_conflict(const version_context *c, sl_finding_state state, sl_error *err) {
    const sl_deduplicator *dedup = c->state->dedup;
    sl_finding_params params = {.kind = SL_FINDING_CONFLICT, .action = SL_WARNED};
    sl_row_finding finding = {
        .value = SL_TEXT(""),
        .detail = format_location(c, "that is", c->winner->header->input_index, c->winner->header->line)};
    if (c->version->header->status == SL_ROW_VALID && c->winner->header->status == SL_ROW_VALID) {
        size_t column_index = sl_find_first_difference(c->version, c->winner);
        params.column = dedup->plan->targets[column_index].column->name;
        finding.value = sl_version_join_cells(c->version, (sl_column_indexes){&column_index, 1}, &c->worker->arena);
    }
    finding.cause_id = sl_causes_intern(dedup->scanner->causes, c->worker->worker, &params);
    return report_finding(c, &finding, 0, state, err);
}

static inline bool keep_version(const dedup_state *d, worker_state *ws, const sl_key_group *key,
                                const sl_version *version, sl_text line, sl_error *err) {
    ws->counts[version->header->input_index].kept++;
    ((sl_version_header *)version->header)->is_kept = true;
    if (d->checkpoint) {
        sl_set_keyed_line((sl_keyed_line *)sl_buffer_reserve(&ws->kept.lines, sizeof(sl_keyed_line)),
                          sl_record_get_key(key->records[0]), (uint32_t)ws->kept.bytes.len, line.len);
        ws->kept.lines.len += sizeof(sl_keyed_line);
    }
    if (d->checkpoint || !d->ordered) sl_buffer_add_text(&ws->kept.bytes, line);
    if (d->old_rows_output && version->header->rank == SL_VERSION_RETIRED) {
        ws->counts[version->header->input_index].retired++;
        sl_buffer_add_text(&ws->old_lines, line);
    }
    if (!d->ordered) return true;
    const uint64_t sequence = htobe64(version->header->sequence);
    ws->key.len = 0;
    sl_buffer_add_text(&ws->key, sl_version_get_field(version, sl_get_order_field(d->dedup->plan)));
    sl_buffer_add(&ws->key, &sequence, sizeof sequence);
    char *payload = sl_sorter_add(d->ordered, ws->worker, sl_buffer_to_text(&ws->key), line.len, err);
    if (payload) sl_put_bytes(payload, line.data, line.len);
    return payload != nullptr;
}

static bool is_unaccepted_self_orphan(const version_context *c, sl_violation violation) {
    if (violation.kind != SL_FINDING_ORPHAN) return false;
    const sl_plan *plan = c->state->dedup->plan;
    const sl_reference *reference = &plan->self_references[violation.constraint_index];
    return !plan->table->correction_count ||
           !sl_find_accept_line(&c->state->dedup->scanner->project->corrections, plan->table->label, reference->column,
                                sl_version_join_cells(c->version, reference->output_indexes, &c->worker->arena),
                                sl_version_join_cells(c->version, plan->key_indexes, &c->worker->arena));
}

static bool account_for_version(const version_context *c, sl_error *err) {
    const sl_deduplicator *dedup = c->state->dedup;
    const sl_version *version = c->version;
    const sl_row_status status = version->header->status;
    sl_row_counts *counts = &c->worker->counts[version->header->input_index];
    const bool wins = c->winner && c->winner->header->sequence == version->header->sequence;
    const bool is_kept = wins && status == SL_ROW_VALID && (!c->step || c->step->starts_row);
    if (is_kept && !keep_version(c->state, c->worker, c->key, version,
                                 c->step ? sl_history_format_row(dedup->history, c->worker->worker, c->step)
                                         : sl_version_get_text(version),
                                 err))
        return false;
    sl_violation violation = {};
    const bool excluded = sl_is_version_excluded(dedup, version, &violation);
    if (sl_is_replaced_snapshot(&dedup->inputs[version->header->input_index], dedup->plan))
        return excluded ? report_violation(c, violation, SL_FINDING_UNREPORTED, err)
                        : report_row_findings(c, SL_FINDING_UNREPORTED, err);
    if (status >= SL_ROW_REJECTED || excluded) {
        const bool is_outdated = c->winner && (version->header->is_obsolete || sl_is_newer(dedup, c->winner, version));
        const sl_finding_state state = is_outdated                                   ? SL_FINDING_OUTDATED
                                       : sl_is_replaced_or_obsolete(version->header) ? SL_FINDING_SUPERSEDED
                                                                                     : SL_FINDING_ACTIVE;
        counts->rejected++;
        version_context rejection = *c;
        rejection.is_counted_orphan =
            (status == SL_ROW_ORPHAN || is_unaccepted_self_orphan(c, violation)) && state == SL_FINDING_ACTIVE;
        counts->orphans += rejection.is_counted_orphan;
        return excluded ? report_violation(&rejection, violation, state, err)
                        : report_row_findings(&rejection, state, err);
    }
    counts->filtered += status == SL_ROW_FILTERED;
    counts->duplicate += status == SL_ROW_VALID && !is_kept;
    if (wins || !c->winner) return report_row_findings(c, wins ? SL_FINDING_ACTIVE : SL_FINDING_SUPERSEDED, err);
    if (is_in_conflict(c)) {
        c->worker->has_conflict = true;
        if (!report_conflict(c, SL_FINDING_ACTIVE, err)) return false;
    }
    return report_row_findings(c, SL_FINDING_OUTDATED, err);
}

static bool has_text(const sl_input *inputs, const sl_key_group *group, sl_text text) {
    for (size_t i = 0; i < group->count; i++) {
        const sl_version version = sl_decode_version(group->records[i]);
        if (!inputs[version.header->input_index].scan->is_background &&
            sl_text_equal(sl_version_get_text(&version), text))
            return true;
    }
    return false;
}

/* A conflict is not new if an earlier run had one between the winner's row and the loser's value too. */
static bool report_earlier_conflicts(version_context c, const sl_key_group *group, sl_error *err) {
    const sl_input *inputs = c.state->dedup->inputs;
    const uint32_t run_number = sl_get_run_number(&inputs[c.winner->header->input_index]);
    const sl_text winner_text = sl_version_get_text(c.winner);
    sl_key_group tie;
    for (size_t cursor = 0; run_number && (tie = sl_find_next_tie(c.state->dedup, group, &cursor)).count;) {
        if (sl_get_run_number(&inputs[sl_decode_version(tie.records[0]).header->input_index]) >= run_number ||
            !has_text(inputs, &tie, winner_text))
            continue;
        for (size_t i = 0; i < tie.count; i++) {
            const sl_version version = sl_decode_version(tie.records[i]);
            c.version = &version;
            if (version.header->status <= SL_ROW_FILTERED &&
                !sl_text_equal(sl_version_get_text(&version), winner_text) &&
                !report_conflict(&c, SL_FINDING_UNREPORTED, err))
                return false;
        }
    }
    return true;
}

static bool account_for_versions(version_context c, const sl_key_group *group, sl_error *err) {
    sl_deduplicator *dedup = c.state->dedup;
    c.worker->has_conflict = false;
    if (dedup->pass->trace) {
        sl_trace_versions(dedup, group, c.winner,
                          c.step ? sl_history_describe_step(c.step, &c.worker->arena) : nullptr);
        sl_arena_reset(&c.worker->arena);
    }
    for (size_t i = 0; i < group->count; i++) {
        const sl_version version = sl_decode_version(group->records[i]);
        c.version = &version;
        if (!account_for_version(&c, err)) return false;
    }
    return !c.winner || !c.worker->has_conflict || report_earlier_conflicts(c, group, err);
}

static bool account_for_history(version_context c, sl_history_steps steps, sl_error *err) {
    for (c.step = steps.items; c.step < steps.items + steps.count; c.step++) {
        c.winner = c.step->winner.header ? &c.step->winner : nullptr;
        if (!account_for_versions(c, &c.step->group, err)) return false;
    }
    return true;
}

/* Sets *steps if the table has history. */
static bool select_winning_version(dedup_state *d, worker_state *ws, const sl_key_group *group, sl_history_steps *steps,
                                   sl_error *err) {
    const sl_deduplicator *dedup = d->dedup;
    sl_version version = sl_decode_version(group->records[0]), winner = version;
    version_context c = {.state = d, .worker = ws, .version = &version, .key = group};
    if (group->is_repeat && version.header->status <= SL_ROW_FILTERED) {
        ws->counts[version.header->input_index].duplicate++;
        return report_row_findings(&c, SL_FINDING_ACTIVE, err);
    }
    if (d->has_redeliveries) sl_count_shared_keys(&ws->shared_keys, group);
    if (dedup->history && !version.header->keyless)
        return account_for_history(c, *steps = sl_history_list_steps(dedup->history, ws->worker, group), err);
    if (sl_find_winner(dedup, group, &winner)) c.winner = &winner;
    return account_for_versions(c, group, err);
}

static bool deduplicate_group(void *context, size_t worker, const sl_key_group *group, sl_error *err) {
    dedup_state *d = context;
    worker_state *ws = &d->workers[worker];
    const sl_version only = sl_decode_version(group->records[0]);
    sl_partial_groups_add_key(d->partial_groups, worker, group);
    /* Fast path: most keys have one version and no findings. */
    if (group->count == 1 && only.header->rank == SL_VERSION_CURRENT && only.header->status == SL_ROW_VALID &&
        !only.header->has_findings && !group->is_repeat && !d->dedup->history &&
        !sl_is_version_excluded(d->dedup, &only, nullptr)) {
        if (d->has_redeliveries) sl_count_shared_keys(&ws->shared_keys, group);
        if (!keep_version(d, ws, group, &only, sl_version_get_text(&only), err)) return false;
        if (d->checkpoint) sl_checkpoint_output_add_row(d->checkpoint, worker, group);
        return true;
    }
    const size_t first_line_offset = ws->kept.lines.len;
    sl_history_steps steps = {};
    if (!select_winning_version(d, ws, group, &steps, err)) return false;
    if (d->checkpoint)
        sl_checkpoint_output_add_key(
            d->checkpoint, worker, group, steps,
            (const sl_keyed_line *)(sl_buffer_to_text(&ws->kept.lines).data + first_line_offset));
    return true;
}

static void count_shared_rows(void *context, size_t worker, const sl_record **records, size_t count) {
    sl_count_shared_rows(&((dedup_state *)context)->workers[worker].shared_keys, records, count);
}

static bool finish_slice(void *context, size_t worker, sl_error *err) {
    const dedup_state *d = context;
    return !d->checkpoint || sl_checkpoint_output_finish_slice(d->checkpoint, worker, &d->workers[worker].kept, err);
}

static bool flush_worker(void *context, size_t worker, sl_error *err) {
    const dedup_state *d = context;
    worker_state *ws = &d->workers[worker];
    sl_partial_groups_flush(d->partial_groups, worker);
    const bool ok =
        (!d->checkpoint || sl_checkpoint_output_flush(d->checkpoint, worker, err)) &&
        (d->ordered || sl_output_write(d->output, ws->kept.bytes.data, ws->kept.bytes.len, err)) &&
        (!ws->old_lines.len || sl_output_write(d->old_rows_output, ws->old_lines.data, ws->old_lines.len, err));
    ws->kept.bytes.len = ws->kept.lines.len = ws->old_lines.len = 0;
    return ok;
}

static void finish_worker(sl_deduplicator *dedup, worker_state *ws) {
    for (size_t i = 0; i < dedup->input_count; i++) sl_add_row_counts(&dedup->inputs[i].scan->counts, &ws->counts[i]);
    sl_buffer_free(&ws->kept.bytes);
    sl_buffer_free(&ws->kept.lines);
    sl_buffer_free(&ws->old_lines);
    sl_buffer_free(&ws->key);
    sl_arena_free(&ws->arena);
    free(ws->counts);
    free(ws->shared_keys.last_key_ids);
}

bool sl_deduplicate(sl_deduplicator *dedup, sl_output *output, sl_output *old_rows_output, sl_error *err) {
    const size_t thread_count = dedup->run->thread_count;
    dedup_state d = {.dedup = dedup,
                     .workers = sl_alloc_workers(thread_count, sizeof(worker_state)),
                     .output = output,
                     .old_rows_output = old_rows_output,
                     .has_redeliveries = sl_has_compared_versions(dedup),
                     .partial_groups = sl_partial_groups_new(dedup),
                     .checkpoint = dedup->checkpoint ? sl_checkpoint_output_new(dedup) : nullptr};
    if (dedup->history) sl_history_order_snapshots(dedup->history);
    if (sl_needs_second_sort(dedup))
        d.ordered =
            sl_sorter_new(thread_count, dedup->run->memory_limit / SL_SECOND_SORT_MEMORY_DIVISOR, SL_CACHE_DIRECTORY);

    for (size_t i = 0; i < thread_count; i++) {
        sl_row_counts *counts = sl_alloc(dedup->input_count + SL_CACHE_LINE, sizeof *counts);
        uint64_t *last_key_ids = sl_alloc(dedup->input_count + SL_CACHE_LINE, sizeof *last_key_ids);
        d.workers[i] = (worker_state){.worker = i,
                                      .counts = counts,
                                      .shared_keys = {.dedup = dedup, .counts = counts, .last_key_ids = last_key_ids}};
    }
    bool ok = sl_visit_key_groups(
        dedup,
        &(sl_key_group_visitor){.context = &d,
                                .visit = deduplicate_group,
                                .finish_slice = finish_slice,
                                .flush_slice = flush_worker,
                                .visit_duplicates = d.has_redeliveries ? count_shared_rows : nullptr,
                                .is_last = true},
        err);
    for (size_t i = 0; i < thread_count; i++) finish_worker(dedup, &d.workers[i]);
    free(d.workers);
    sl_checkpoint_output_finish(d.checkpoint);
    sl_finalize_shared_key_counts(dedup);
    ok = sl_partial_groups_finish(d.partial_groups, ok ? err : &(sl_error){}) && ok;
    sl_sorter_free(dedup->versions);
    dedup->versions = nullptr;
    ok = ok && (!d.ordered || sl_write_payloads(d.ordered, thread_count, output, err));
    sl_sorter_free(d.ordered);
    return ok;
}
