#include "transform/run.h"

#include <stdio.h>

#include "base/file.h"
#include "base/memory.h"
#include "transform/publish.h"
#include "transform/report/summary.h"
#include "transform/tables/build_table.h"
#include "transform/tables/cache.h"
#include "transform/tables/fingerprint.h"
#include "transform/tables/snapshot_pins.h"
#include "transform/tables/snapshot_retention.h"
#include "transform/tables/table_checkpoints.h"
#include "json/file.h"

static bool compile_plans(sl_transform *t, sl_error *err) {
    const size_t count = t->project->table_count;
    t->plans = sl_arena_alloc(&t->arena, count, sizeof *t->plans);
    t->results = sl_arena_alloc(&t->arena, count, sizeof *t->results);
    t->pins = sl_arena_alloc(&t->arena, count, sizeof *t->pins);
    t->was_superseded = sl_arena_alloc(&t->arena, count, sizeof *t->was_superseded);
    t->holds = sl_arena_alloc(&t->arena, t->staging->entry_count, sizeof *t->holds);
    if (!(t->schemas = sl_build_output_schemas(t->project, t->staging, &t->arena, err))) return false;
    for (size_t i = 0; i < count; i++) {
        const sl_table *table = &t->project->tables[i];
        const sl_plan_request request = {.project = t->project,
                                         .schemas = t->schemas,
                                         .table = table,
                                         .kind = table->rules.aggregates.count ? SL_PLAN_AGGREGATE : SL_PLAN_TABLE};
        if (!(t->plans[i] = sl_plan_compile(&request, err))) return false;
    }
    sl_arena scratch = {};
    const bool are_corrections_valid = sl_validate_corrections(&t->project->corrections, t->plans, &scratch, err);
    sl_arena_free(&scratch);
    return are_corrections_valid && sl_order_tables(t->plans, count, &t->arena, &t->order, err);
}

static bool update_table(sl_transform *t, const sl_table *table, const json_t *cache, sl_error *err) {
    sl_table_result *result = &t->results[table->index];
    const sl_digest fingerprint = sl_compute_table_fingerprint(t, table);
    if (result->is_built && sl_digest_equal(result->fingerprint, fingerprint)) return true;
    sl_supersede_result(t, table);
    if (t->trace && t->trace->table == table) cache = nullptr;
    const sl_digest cache_key = sl_compute_cache_key(t, table, fingerprint);
    if (!sl_cache_find(cache, t, table, SL_FINGERPRINT_KEY, cache_key) && !sl_build_table(t, table, cache, err))
        return false;
    if (result->is_cached) sl_log_message(t->run->console, SL_LOG_DEBUG, "%s is unchanged", table->label);
    result->fingerprint = fingerprint;
    result->cache_key = cache_key;
    return true;
}

/* Records the table's holds for all tables. Returns the index in t->order of the next table to update: the first that
 * reads a newly held file, or else the one after `index`. */
static size_t adopt_holds(sl_transform *t, size_t index) {
    const sl_table_stats *stats = &t->results[t->order.items[index]->index].stats;
    size_t next_index = index + 1;
    for (size_t i = 0; i < stats->input_count; i++) {
        const sl_input_stats *input = &stats->inputs[i];
        if (!input->hold || !input->entry || t->holds[input->entry - t->staging->entries]) continue;
        t->holds[input->entry - t->staging->entries] = input->hold;
        for (size_t reader = 0; reader < next_index; reader++)
            if (sl_find_table_source(t->order.items[reader], input->entry)) next_index = reader;
    }
    return next_index;
}

static size_t count_pins(const sl_transform *t) {
    size_t pin_count = 0;
    for (size_t i = 0; i < t->project->table_count; i++) pin_count += t->pins[i].count;
    return pin_count;
}

/* The loop steps back only after a new hold or pin. Neither is ever removed and both are finite, so it terminates. */
static bool build_tables(sl_transform *t, const json_t *cache, sl_error *err) {
    if (!sl_create_directory(SL_PROCESSED_DIRECTORY, err) || !sl_create_directory(SL_CACHE_DIRECTORY, err))
        return false;
    for (size_t index = 0; index < t->order.count;) {
        if (!update_table(t, t->order.items[index], cache, err)) return false;
        index = adopt_holds(t, index);
        if (index < t->order.count) continue;
        const size_t pin_count = count_pins(t);
        if (!sl_pin_referenced_rows(t, err)) return false;
        if (count_pins(t) > pin_count) index = 0;
    }
    return true;
}

static bool find_traced_table(const sl_transform *t, const char *name, sl_error *err) {
    if ((t->trace->table = sl_project_find_table(t->project, name))) return true;
    sl_arena arena = {};
    sl_names labels = {};
    for (size_t i = 0; i < t->project->table_count; i++) sl_names_add(&labels, t->project->tables[i].label, &arena);
    sl_error_set(err, SL_BAD_SETUP, "table \"%s\" is not in ddl.sql", name);
    sl_hint_nearest(err, labels, name);
    sl_arena_free(&arena);
    return false;
}

static sl_status explain_row(sl_transform *t, const char *table, const json_t *cache, sl_error *err) {
    sl_row_trace trace = {.key_parts = t->run->operands};
    t->trace = &trace;
    bool ok = find_traced_table(t, table, err) && compile_plans(t, err) && build_tables(t, cache, err);
    if (ok && !trace.text.len)
        ok = sl_fail(err, SL_BAD_DATA, "no row that was read for table \"%s\" has the key \"%s\"", trace.table->label,
                     sl_names_join(trace.key_parts, "|", &t->arena)) ||
             sl_fail_hint(
                 err,
                 "Give the key as the processed file or the report has it. Files that are held back are not searched.");
    if (ok) fwrite(trace.text.data, 1, trace.text.len, stdout);
    sl_buffer_free(&trace.key);
    sl_buffer_free(&trace.text);
    t->trace = nullptr;
    return ok ? SL_OK : err->status;
}

static sl_status run_request(sl_transform *t, const sl_transform_request *request, sl_error *err) {
    json_t *cache = sl_cache_read(), *summary = nullptr;
    const json_t *usable = request->rebuild ? nullptr : cache;
    sl_status status = SL_OK;
    if (request->explain) {
        status = explain_row(t, request->explain, usable, err);
    } else {
        sl_remove_unpublished_files(SL_PROCESSED_DIRECTORY);
        sl_remove_unpublished_files(SL_CACHE_DIRECTORY);
        if (sl_cache_is_current(usable, t->project, t->staging)) summary = sl_json_file_read(SL_SUMMARY_FILE);
        const bool ok = summary || (compile_plans(t, err) && build_tables(t, usable, err) &&
                                    sl_retain_referenced_rows(t, err) && sl_publish(t, cache, &summary, err));
        status = ok ? sl_print_summary(t->run, summary) : err->status;
    }
    json_decref(summary);
    json_decref(cache);
    return status;
}

sl_status sl_run_transform(const sl_run_context *run, const sl_transform_request *request, sl_error *err) {
    sl_project *project = sl_project_open(err);
    sl_staging *staging = project ? sl_staging_open(err) : nullptr;
    for (size_t i = 0; staging && i < project->warning_count; i++)
        sl_log_error(run->console, SL_LOG_WARNING, &project->warnings[i]);
    sl_transform t = {.run = run, .project = project, .staging = staging};
    const sl_status status = staging ? run_request(&t, request, err) : err->status;
    for (size_t i = 0; t.plans && i < project->table_count; i++) {
        sl_table_result_free(&t.results[i]);
        sl_map_free(&t.pins[i]);
        sl_plan_free(t.plans[i]);
    }

    sl_arena_free(&t.arena);
    sl_staging_free(staging);
    sl_project_free(project);
    return status;
}
