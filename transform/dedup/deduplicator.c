#include "transform/dedup/deduplicator.h"

#include "transform/dedup/column_loss.h"
#include "transform/dedup/deduplicate.h"
#include "transform/dedup/explain.h"
#include "transform/dedup/file_groups.h"
#include "transform/dedup/history.h"
#include "transform/dedup/resumption.h"
#include "transform/dedup/self_references.h"
#include "transform/dedup/unique_constraints.h"
#include "transform/dedup/version_blocks.h"
#include "transform/dedup/version_ranks.h"
#include "transform/dedup/version_sink.h"

static const size_t MIN_SORT_BYTES = 48 * SL_MIB;
enum { SORT_BYTES_PER_ROW = 112, ARCHIVE_DIVISOR = 16 };

/* Enough for the largest run, so that memory follows the number of keys and not the runs that repeat them. */
static size_t get_sort_budget(const sl_scanner *scanner) {
    uint64_t total = 0, run = 0, largest_run = 0;
    for (size_t i = 0; i < scanner->input_count; i++) {
        const sl_input *input = &scanner->inputs[i];
        if (input->scan->saved && !input->scan->must_rescan) continue;
        const uint64_t size = (scanner->plan->unnest_column < 0 ? 2 : 6) * input->data.size +
                              SORT_BYTES_PER_ROW * sl_count_input_rows(input);
        run = i && sl_get_run_number(input) == sl_get_run_number(input - 1) ? run + size : size;
        largest_run = SL_MAX(largest_run, run);
        total += size;
    }
    return SL_MIN(scanner->run->memory_limit / SL_SORT_MEMORY_DIVISOR,
                  SL_MAX(MIN_SORT_BYTES, SL_MAX(largest_run, total / ARCHIVE_DIVISOR)));
}

bool sl_may_have_duplicates(const sl_scanner *scanner) {
    return sl_has_file_groups(scanner) || (!scanner->plan->key.count && scanner->plan->table->rules.distinct);
}

/* The last row of such a file is compared with the snapshot before it, however old that is; see truncation.h. */
static bool has_unterminated_changes(const sl_scanner *scanner) {
    for (size_t i = 0; scanner->plan->key.count && i < scanner->input_count; i++) {
        const sl_input *input = &scanner->inputs[i];
        if (input->entry && input->entry->unterminated_line && !sl_is_snapshot(input)) return true;
    }
    return false;
}

static bool open_sink(sl_pass *pass, void **state, sl_error *err) {
    sl_scanner *scanner = &pass->scanner;
    const sl_plan *plan = scanner->plan;
    const size_t thread_count = scanner->run->thread_count;
    sl_deduplicator *dedup = *state = sl_alloc(1, sizeof *dedup);
    *dedup = (sl_deduplicator){.pass = pass,
                               .scanner = scanner,
                               .run = scanner->run,
                               .plan = plan,
                               .inputs = scanner->inputs,
                               .input_count = scanner->input_count,
                               .grouping = sl_choose_grouping(scanner),
                               .truncations = sl_alloc(scanner->input_count, sizeof(sl_truncation)),
                               .versions = sl_sorter_new(thread_count, get_sort_budget(scanner), SL_CACHE_DIRECTORY),
                               .successors = sl_alloc(scanner->input_count, sizeof(int32_t)),
                               .may_have_duplicates = sl_may_have_duplicates(scanner),
                               .lock = PTHREAD_MUTEX_INITIALIZER};
    dedup->history = sl_history_new(dedup);
    const bool replaces_groups = sl_replaces_groups(&dedup->grouping);
    if (replaces_groups) sl_sorter_set_groups(dedup->versions, sl_get_group_length);
    /* An older row of the same file may belong to another version or group, or conflict with a newer version's row. */
    const bool needs_all_rows = plan->has_history || replaces_groups;
    if (!plan->unique_count && !plan->self_reference_count && !pass->trace && !needs_all_rows)
        dedup->prededup = sl_alloc_workers(thread_count, sizeof *dedup->prededup);
    if (replaces_groups && plan->unnest_column < 0)
        dedup->malformed_lines = sl_arena_alloc(&scanner->arena, scanner->input_count, sizeof(sl_line_numbers));
    for (size_t i = 0; dedup->malformed_lines && i < scanner->input_count; i++)
        if (!sl_read_malformed_lines(&scanner->inputs[i].malformed, &scanner->arena, &dedup->malformed_lines[i], err))
            return false;
    scanner->scans_all_snapshots |=
        pass->scanner.is_referenced || plan->has_history || has_unterminated_changes(scanner);
    return sl_start_checkpoint(dedup, err) && (!pass->trace || sl_trace_init(pass->trace, plan, plan->zone, err));
}

static void free_prededup(sl_deduplicator *dedup) {
    for (size_t i = 0; dedup->prededup && i < dedup->run->thread_count; i++)
        sl_map_free(&dedup->prededup[i].max_latest_by_key);
    free(dedup->prededup);
    dedup->prededup = nullptr;
}

/* A row that loses a unique value may be another's parent, whose child may then release a value. Each further
 * iteration excludes at least one more version, so the loop terminates. */
static bool exclude_violations(sl_deduplicator *dedup, sl_error *err) {
    size_t violation_count = 0;
    do {
        if (!sl_exclude_self_orphans(dedup, err)) return false;
        violation_count = dedup->violations.count;
        if (!sl_exclude_unique_conflicts(dedup, err)) return false;
    } while (dedup->plan->self_reference_count && violation_count != dedup->violations.count);
    return true;
}

static bool open_outputs(const sl_deduplicator *dedup, sl_error *err) {
    sl_pass *pass = dedup->pass;
    sl_arena *arena = dedup->scanner->result_arena;
    const bool has_old_rows =
        dedup->has_old_snapshots && pass->scanner.is_referenced && dedup->plan->kind != SL_PLAN_SELF_LOOKUP;
    if (dedup->checkpoint) dedup->checkpoint->index.traits.has_lines = has_old_rows || sl_needs_second_sort(dedup);
    /* A delta pairs the lines as they are visited, and must have them in the order of the file. */
    const bool has_delta =
        pass->checkpoint && dedup->grouping.mode != SL_SEPARATE_GROUPS && !sl_needs_second_sort(dedup);
    if (!has_old_rows)
        return sl_table_output_open(&pass->rows, pass->path, err) &&
               (!has_delta || (pass->delta = sl_delta_writer_open(&pass->rows.file,
                                                                  pass->checkpoint->index.traits.output_size, err)));
    pass->old_rows.file = pass->rows.file;
    return sl_table_output_open(&pass->rows, sl_make_table_cache_path(dedup->plan->table, "all", arena), err) &&
           sl_table_output_open(&pass->old_rows, sl_make_table_cache_path(dedup->plan->table, "old", arena), err);
}

static size_t count_held_inputs(const sl_deduplicator *dedup) {
    size_t held_count = 0;
    for (size_t i = 0; i < dedup->input_count; i++) held_count += dedup->inputs[i].scan->state == SL_INPUT_HELD;
    return held_count;
}

/* Applies the rules that compare rows. Sets *must_retry if their outcome invalidates the scan or the first sort. */
static bool compare_versions(sl_deduplicator *dedup, bool *must_retry, sl_error *err) {
    sl_scanner *scanner = dedup->scanner;
    const bool sorts_twice = dedup->grouping.mode == SL_SEPARATE_GROUPS;
    const size_t held_count = count_held_inputs(dedup);
    bool has_snapshot_history = false;
    for (size_t i = 0; i < dedup->input_count; i++) {
        const sl_input_scan *scan = dedup->inputs[i].scan;
        has_snapshot_history |= scan->snapshot_age > 0;
        dedup->has_old_snapshots |= scan->snapshot_age && scan->state == SL_INPUT_SCANNED && !dedup->history;
    }
    dedup->has_skipped_snapshots = has_snapshot_history && !scanner->scans_all_snapshots;
    if (!sl_resume_versions(dedup, err) || (sorts_twice && !sl_sort_ranked_versions(dedup, err)) ||
        !sl_hold_files_that_lose_columns(dedup, err) || !sl_compare_redelivered_files(dedup, err))
        return false;
    if ((*must_retry = sorts_twice && count_held_inputs(dedup) > held_count)) return true;
    memset(dedup->truncations, SL_TRUNCATION_UNKNOWN, dedup->input_count); /* a hold changes what a row replaces */
    if (!sl_verify_covered_inputs(dedup, err) || !exclude_violations(dedup, err)) return false;
    /* Only the older snapshots show which key had a UNIQUE value first. */
    *must_retry = dedup->violations.count && dedup->has_skipped_snapshots;
    scanner->scans_all_snapshots |= *must_retry;
    return true;
}

static bool finish_sink(void *state, sl_error *err) {
    sl_deduplicator *dedup = state;
    sl_pass *pass = dedup->pass;
    free_prededup(dedup);
    if (dedup->checkpoint && !sl_checkpoint_write_read_sets(dedup->checkpoint, dedup->scanner, err)) return false;
    sl_scanner_free_indexes(dedup->scanner);
    bool must_retry = sl_find_hidden_group_columns(dedup->scanner);
    if (!must_retry && !compare_versions(dedup, &must_retry, err)) return false;
    if (must_retry) {
        dedup->scanner->cancelled = SL_RETRY_SINK;
        return true;
    }
    if (!open_outputs(dedup, err) || !sl_deduplicate(dedup, pass->rows.output, pass->old_rows.output, err))
        return false;
    uint64_t kept_count = 0, old_count = 0;
    for (size_t i = 0; i < dedup->input_count; i++) {
        const sl_input_scan *scan = dedup->inputs[i].scan;
        kept_count += scan->counts.kept;
        old_count += scan->counts.retired;
    }
    return sl_table_output_close(&pass->rows, kept_count, err) &&
           (!pass->old_rows.output || sl_table_output_close(&pass->old_rows, old_count, err)) &&
           (!dedup->checkpoint || sl_checkpoint_finish(dedup->checkpoint, dedup->scanner, &pass->rows.file, err));
}

static void free_sink(void *state) {
    sl_deduplicator *dedup = state;
    free_prededup(dedup);
    sl_sorter_free(dedup->versions);
    sl_version_reader_free(dedup->restored);
    sl_history_free(dedup->history);
    sl_map_free(&dedup->contested_versions);
    sl_map_free(&dedup->violations);
    free(dedup->successors);
    free(dedup->truncations);
    free(dedup);
}

const sl_sink_ops sl_dedup_sink = {
    .open = open_sink, .consume_batch = sl_store_versions, .finish = finish_sink, .free = free_sink};
