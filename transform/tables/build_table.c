#include "transform/tables/build_table.h"

#include <assert.h>

#include "base/memory.h"
#include "transform/aggregate/aggregator.h"
#include "transform/checkpoint/resume.h"
#include "transform/dedup/deduplicator.h"
#include "transform/dedup/file_groups.h"
#include "transform/dedup/streaming_writer.h"
#include "transform/plan/from_tables.h"
#include "transform/scan/finding_identity.h"
#include "transform/scan/format_inference.h"
#include "transform/scan/header_mapping.h"
#include "transform/scan/scan.h"
#include "transform/scan/titles.h"
#include "transform/tables/cache.h"
#include "transform/tables/fingerprint.h"
#include "transform/tables/snapshot_retention.h"
#include "transform/tables/table_checkpoints.h"

enum { MAX_PASS_COUNT = 2, MAX_SINK_COUNT = 2 };

typedef struct {
    sl_plan_kind kind;
    const sl_sink_ops *sinks[MAX_SINK_COUNT]; /* tried in order; the last always applies */
    const char *cache_name;                   /* of an intermediate file; NULL in the last pass */
} pass_definition;

static const pass_definition TABLE_PASS = {.kind = SL_PLAN_TABLE, .sinks = {&sl_streaming_sink, &sl_dedup_sink}};
static const pass_definition SELF_LOOKUP_PASS = {
    .kind = SL_PLAN_SELF_LOOKUP, .sinks = {&sl_dedup_sink}, .cache_name = "lookup"};
static const pass_definition AGGREGATE_PASS = {
    .kind = SL_PLAN_AGGREGATE, .sinks = {&sl_aggregate_sink}, .cache_name = "results"};
static const pass_definition RESULTS_PASS = {.kind = SL_PLAN_RESULTS, .sinks = {&sl_dedup_sink}};

typedef struct {
    sl_transform *transform;
    const sl_table *table;
    const json_t *cache;
    sl_digest rules_digest, definition_digest;
    bool has_checkpoints;
    sl_checkpoint *checkpoint; /* NULL unless it resumes */
    sl_checkpoint_writer next_checkpoint;

    sl_causes *causes;
    sl_findings *findings;
    sl_pass passes[MAX_PASS_COUNT];
    sl_plan *compiled_plans[MAX_PASS_COUNT]; /* NULL where the pass uses transform->plans */
    size_t pass_count;
} table_build;

static bool has_held_part(const sl_staging *staging, const sl_manifest_entry *entry, const sl_source *source) {
    if (source->mode != SL_MODE_SNAPSHOT || source->parts != SL_PARTS_YES) return false;
    const sl_manifest_entry *other = entry;
    while (other > staging->entries && other[-1].run_number == entry->run_number) other--;
    for (; other < staging->entries + staging->entry_count && other->run_number == entry->run_number; other++)
        if (other->source && strcmp(other->source, source->name) == 0 && sl_find_hold_note(other)) return true;
    return false;
}

static void add_inputs(const table_build *b, sl_scanner *scanner, const sl_pass *previous) {
    const sl_transform *t = b->transform;
    if (scanner->plan->kind == SL_PLAN_RESULTS && previous) {
        sl_scanner_add_table(scanner, &previous->rows.file,
                             (sl_input){.file = previous->scanner.inputs->file,
                                        .settings = sl_get_common_settings(t->project, b->table, &scanner->arena)});
        return;
    }
    for (size_t i = 0; i < b->table->rules.from.count; i++) {
        const sl_table *from = b->table->rules.from.items[i];
        sl_scanner_add_table(scanner, &t->results[from->index].current.file,
                             (sl_input){.file = sl_make_processed_path(from, scanner->result_arena),
                                        .settings = sl_get_common_settings(t->project, from, &scanner->arena),
                                        .source_name = from->label,
                                        .has_lines = true});
    }
    const sl_column_indexes entries = sl_list_table_entries(t, b->table, &scanner->arena);
    for (size_t i = 0; i < entries.count; i++) {
        const sl_manifest_entry *entry = &t->staging->entries[entries.items[i]];
        const sl_source *source = sl_find_table_source(b->table, entry);
        sl_input_scan *scan =
            sl_scanner_add_input(scanner, (sl_input){.entry = entry,
                                                     .source = source,
                                                     .settings = source,
                                                     .source_name = source->name,
                                                     .titles = sl_clean_titles(entry, &scanner->arena),
                                                     .file = entry->file,
                                                     .data = entry->rows_file,
                                                     .malformed = entry->malformed_file,
                                                     .headers = entry->headers,
                                                     .digest = sl_compute_entry_digest(t, entries.items[i]),
                                                     .has_lines = true,
                                                     .has_held_part = has_held_part(t->staging, entry, source)});
        const sl_hold *hold = t->holds[entries.items[i]];
        if (hold) scan->state = SL_INPUT_HELD;
        if (sl_is_held_by(hold, b->table->label)) scan->hold = hold;
    }
}

static bool build_indexes(const table_build *b, sl_scanner *scanner, const sl_pass *previous, sl_error *err) {
    const sl_plan *plan = scanner->plan;
    const sl_table_result *results = b->transform->results;
    scanner->indexes = sl_arena_alloc(&scanner->arena, plan->probe_count, sizeof *scanner->indexes);
    scanner->read_sets = sl_arena_alloc(&scanner->arena, plan->probe_count, sizeof *scanner->read_sets);
    for (size_t i = 0; i < plan->probe_count; i++) {
        const sl_probe *probe = &plan->probes[i];
        if (probe->returns_key) continue;
        const sl_processed_table *file = probe->table == b->table && previous
                                             ? &previous->rows.file
                                             : &results[probe->table->index].with_old_rows.file;
        size_t large_count = 1; /* the budget is divided among the indexes of at least an eighth of this one's size */
        for (size_t other = 0; other < plan->probe_count; other++)
            large_count += other != i &&
                           results[plan->probes[other].table->index].with_old_rows.file.row_count * 8 > file->row_count;
        const size_t budget = scanner->run->memory_limit / SL_INDEX_MEMORY_DIVISOR / large_count;
        if (!(scanner->indexes[i] = sl_index_build(file, probe, scanner->run->thread_count, budget, err))) return false;
        if (b->has_checkpoints)
            scanner->read_sets[i] =
                sl_read_set_new(scanner->indexes[i], file->digest,
                                scanner->run->memory_limit / SL_FINDINGS_MEMORY_DIVISOR / plan->probe_count);
    }
    return !b->checkpoint || sl_resume_searches(scanner, b->checkpoint, err);
}

static sl_processed_table describe_output(const table_build *b, const sl_plan *plan) {
    sl_arena *arena = &b->transform->arena;
    sl_processed_table file = {.table = b->table, .rules_digest = b->rules_digest};
    for (size_t i = 0; i < plan->target_count; i++)
        *SL_ARENA_APPEND(arena, file.columns, file.column_count) = *plan->targets[i].column;
    for (size_t i = 0; i < plan->key_indexes.count; i++)
        *SL_ARENA_APPEND(arena, file.key.items, file.key.count) = plan->key_indexes.items[i];
    if (plan->has_history) *SL_ARENA_APPEND(arena, file.key.items, file.key.count) = plan->valid_from_index;
    for (size_t i = 0; i < plan->latest_indexes.count; i++)
        *SL_ARENA_APPEND(arena, file.latest.items, file.latest.count) = plan->latest_indexes.items[i];
    for (size_t i = 0; i < plan->unevaluated_checks.count; i++)
        *SL_ARENA_APPEND(arena, file.unevaluated_checks.items, file.unevaluated_checks.count) =
            plan->unevaluated_checks.items[i];
    return file;
}

static const sl_plan *get_plan(table_build *b, sl_plan_kind kind, const sl_pass *previous, sl_error *err) {
    const sl_transform *t = b->transform;
    if (t->plans[b->table->index]->kind == kind) return t->plans[b->table->index];
    const sl_plan_request request = {.project = t->project,
                                     .schemas = t->schemas,
                                     .table = b->table,
                                     .kind = kind,
                                     .results = previous ? &previous->rows.file : nullptr,
                                     .output = previous ? &previous->table_columns : nullptr};
    return b->compiled_plans[b->pass_count] = sl_plan_compile(&request, err);
}

/* If the sink does not apply or cancels the scan, sets *cancellation and leaves the pass ready for another sink. */
static bool run_sink(sl_pass *pass, const sl_sink_ops *sink, sl_cancellation *cancellation, sl_error *err) {
    sl_scanner *scanner = &pass->scanner;
    void *state = nullptr;
    bool ok = sink->open(pass, &state, err);
    *cancellation = SL_USE_NEXT_SINK;
    if (!state) return ok;
    ok = ok && sl_scan_inputs(scanner, sink, state, err) && (scanner->cancelled || sink->finish(state, err));
    sink->free(state);
    if (!(*cancellation = atomic_exchange(&scanner->cancelled, SL_NOT_CANCELLED))) return ok;
    sl_output_free(pass->rows.output);
    pass->rows.output = nullptr;
    sl_map_clear(&pass->evicted_keys);
    sl_scanner_reset(scanner);
    return ok;
}

/* Checkpoints of different rules may have the same content, and so the same id. */
static sl_digest qualify_checkpoint_id(const table_build *b, sl_digest id) {
    return sl_digest_combine(b->definition_digest, &id, sizeof id);
}

/* Takes the result from the cache if the parents have changed nothing that its rows depend on. */
static bool resume_pass(const table_build *b, sl_scanner *scanner, sl_error *err) {
    if (!sl_resume_inputs(scanner, b->checkpoint, err) || !build_indexes(b, scanner, nullptr, err)) return false;
    if (sl_is_checkpoint_current(scanner) &&
        sl_cache_find(b->cache, b->transform, b->table, SL_CHECKPOINT_KEY, qualify_checkpoint_id(b, b->checkpoint->id)))
        return true;
    size_t rescan_count = 0;
    for (size_t i = 0; i < scanner->input_count; i++) rescan_count += scanner->inputs[i].scan->must_rescan;
    sl_log_message(scanner->run->console, SL_LOG_DEBUG,
                   "resuming %s from its checkpoint: %zu of %zu files are new, and %zu read again", b->table->label,
                   scanner->input_count - b->checkpoint->index.input_count, scanner->input_count, rescan_count);
    return true;
}

static bool run_pass(table_build *b, const pass_definition *definition, sl_error *err) {
    assert(b->pass_count < MAX_PASS_COUNT);
    sl_transform *t = b->transform;
    const char *cache_name = definition->cache_name;
    const sl_pass *previous = b->pass_count ? &b->passes[b->pass_count - 1] : nullptr;
    const sl_plan *plan = get_plan(b, definition->kind, previous, err);
    if (!plan) return false;
    sl_pass *pass = &b->passes[b->pass_count++];
    sl_scanner *scanner = &pass->scanner;
    *pass =
        (sl_pass){.scanner = {.run = t->run,
                              .project = t->project,
                              .plan = plan,
                              .all_plans = t->plans,
                              .causes = b->causes,
                              .findings = b->findings,
                              .result_arena = &t->arena,
                              .is_referenced = t->schemas[b->table->index].is_referenced,
                              .lock = PTHREAD_MUTEX_INITIALIZER},
                  .path = cache_name ? sl_make_table_cache_path(b->table, cache_name, &t->arena)
                                     : sl_make_processed_path(b->table, &t->arena),
                  .checkpoint = b->checkpoint,
                  .next_checkpoint_path =
                      b->has_checkpoints ? sl_make_checkpoint_path(b->table, SL_FINAL_CHECKPOINT, &t->arena) : nullptr,
                  .rules_digest = b->definition_digest,
                  .next_checkpoint = &b->next_checkpoint,
                  .pins = &t->pins[b->table->index],
                  .trace = !cache_name && t->trace && t->trace->table == b->table ? t->trace : nullptr,
                  .rows.file = describe_output(b, plan)};
    add_inputs(b, scanner, previous);
    sl_map_headers(scanner);
    bool ok = sl_group_related_files(scanner, err) && (!b->checkpoint || resume_pass(b, scanner, err));
    sl_cancellation cancellation = t->results[b->table->index].is_cached ? SL_NOT_CANCELLED : SL_RETRY_SINK;
    for (size_t i = 0; ok && cancellation; i += cancellation == SL_USE_NEXT_SINK) {
        assert(i < MAX_SINK_COUNT);
        ok = (scanner->indexes || build_indexes(b, scanner, previous, err)) &&
             run_sink(pass, definition->sinks[i], &cancellation, err);
    }
    sl_scanner_free_indexes(scanner);
    if (plan->kind == SL_PLAN_SELF_LOOKUP) sl_findings_clear(b->findings); /* the next pass finds them again */
    return ok;
}

/* Moves the files of the last pass to the table's result. */
static bool store_result(table_build *b, sl_table_result *result, sl_error *err) {
    sl_transform *t = b->transform;
    sl_pass *last = &b->passes[b->pass_count - 1];
    const sl_scanner *aggregation = last->scanner.plan->kind == SL_PLAN_RESULTS ? &b->passes->scanner : nullptr;
    *result =
        (sl_table_result){.is_built = true,
                          .old_rows = last->old_rows,
                          .evicted_keys = last->evicted_keys,
                          .checkpoint = b->next_checkpoint.output,
                          .checkpoint_id = qualify_checkpoint_id(b, b->next_checkpoint.id),
                          .delta = last->delta,
                          .delta_base = b->checkpoint ? b->checkpoint->index.traits.output_digest : (sl_digest){}};
    b->next_checkpoint.output = nullptr;
    last->delta = nullptr;
    *(last->old_rows.output ? &result->with_old_rows : &result->kept) = last->rows;
    result->with_old_rows.file = result->current.file = last->rows.file;
    last->rows = last->old_rows = (sl_table_output){};
    last->evicted_keys = (sl_map){};
    if (!sl_warn_of_missing_columns(&last->scanner, err) || !sl_warn_of_currencies(&last->scanner, err) ||
        !sl_warn_of_missing_titles(&last->scanner, err) || !sl_warn_of_duplicate_files(&last->scanner, err) ||
        !sl_collapse_repeated_findings(&last->scanner, err))
        return false;
    result->stats = sl_build_table_stats(&last->scanner, aggregation);
    return (!result->old_rows.output || sl_write_current_rows(t, b->table, err)) &&
           sl_findings_write(b->findings, sl_make_table_cache_path(b->table, "findings", &t->arena), &result->findings,
                             err);
}

static bool run_passes(table_build b, sl_error *err) {
    const sl_run_context *run = b.transform->run;
    const sl_plan *plan = b.transform->plans[b.table->index];
    sl_table_result *result = &b.transform->results[b.table->index];
    b.causes = sl_causes_new(b.table, run->thread_count);
    b.findings = sl_findings_new(run->thread_count, run->memory_limit / SL_FINDINGS_MEMORY_DIVISOR);
    const pass_definition *const *definitions =
        plan->kind == SL_PLAN_AGGREGATE ? (const pass_definition *[]){&AGGREGATE_PASS, &RESULTS_PASS, nullptr}
        : plan->has_self_lookup         ? (const pass_definition *[]){&SELF_LOOKUP_PASS, &TABLE_PASS, nullptr}
                                        : (const pass_definition *[]){&TABLE_PASS, nullptr};
    bool ok = true;
    for (; ok && *definitions; definitions++) ok = run_pass(&b, *definitions, err);
    ok = ok && (result->is_cached || store_result(&b, result, err));
    sl_progress_end(run->console);
    for (size_t i = 0; i < b.pass_count; i++) {
        sl_scanner_free(&b.passes[i].scanner);
        sl_output_free(b.passes[i].rows.output);
        sl_output_free(b.passes[i].old_rows.output);
        sl_delta_writer_free(b.passes[i].delta);
        sl_map_free(&b.passes[i].evicted_keys);
        sl_plan_free(b.compiled_plans[i]);
    }
    sl_checkpoint_writer_free(&b.next_checkpoint);
    sl_findings_free(b.findings);
    sl_causes_free(b.causes);
    return ok;
}

/* Sets *reason, and succeeds, if the table cannot resume from that checkpoint. */
static bool resume_table(table_build b, sl_checkpoint_kind kind, const char **reason, sl_error *err) {
    if (!(b.checkpoint = sl_open_table_checkpoint(b.transform, b.table, kind, b.definition_digest, reason)))
        return true;
    sl_error failure = {};
    const bool ok = run_passes(b, &failure);
    *reason = b.checkpoint->rebuild_reason;
    if (!ok && !*reason) *err = failure;
    sl_checkpoint_free(b.checkpoint);
    return ok || *reason;
}

bool sl_build_table(sl_transform *transform, const sl_table *table, const json_t *cache, sl_error *err) {
    const char *reason = transform->trace && transform->trace->table == table
                             ? "--explain needs every version"
                             : sl_get_no_checkpoint_reason(transform, table);
    const table_build b = {.transform = transform,
                           .table = table,
                           .cache = cache,
                           .rules_digest = sl_compute_rules_digest(transform, table),
                           .definition_digest = sl_compute_definition_digest(transform, table),
                           .has_checkpoints = !reason};
    if (!reason && !cache) reason = "--rebuild is given";
    const bool may_resume = !reason;
    for (size_t i = 0; may_resume && i < SL_CHECKPOINT_KIND_COUNT; i++) {
        const sl_checkpoint_kind kind =
            transform->was_superseded[table->index] == !i ? SL_FINAL_CHECKPOINT : SL_PROVISIONAL_CHECKPOINT;
        const char *failure = nullptr;
        if (!resume_table(b, kind, &failure, err)) return false;
        if (!failure) return true;
        if (kind == SL_FINAL_CHECKPOINT) reason = failure;
    }
    sl_log_message(transform->run->console, SL_LOG_DEBUG, "rebuilding %s: %s", table->label, reason);
    return run_passes(b, err);
}
