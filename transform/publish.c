#include "transform/publish.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "transform/report/summary.h"
#include "transform/tables/cache.h"
#include "transform/tables/table_checkpoints.h"
#include "json/file.h"

/* In the order of publishing. load reads the manifest, so it follows the files that it lists. */
enum { MANIFEST, FINDINGS, MISSING_PARENTS, HTML_REPORT, SUMMARY, REPORT_COUNT };

static const char *REPORTS[REPORT_COUNT] = {SL_PROCESSED_MANIFEST, SL_FINDINGS_FILE, SL_MISSING_PARENTS_FILE,
                                            SL_HTML_REPORT_FILE, SL_SUMMARY_FILE};

/* These threads wait for the disk, not for a processor. */
enum { SYNC_THREADS = 4 };

static bool has_held_file(const sl_transform *transform, const sl_table *table) {
    const sl_indexes all_entries = transform->schemas[table->index].entries;
    for (size_t i = 0; i < all_entries.count; i++) {
        const sl_manifest_entry *entry = &transform->staging->entries[all_entries.items[i]];
        sl_hold hold;
        if (!entry->replaced && sl_get_hold(transform, all_entries.items[i], &hold)) return true;
    }
    const sl_table_stats *stats = &transform->results[table->index].stats;
    for (size_t i = 0; i < stats->input_count; i++)
        if (!stats->inputs[i].entry && stats->inputs[i].hold) return true; /* the file of a `from` table */
    return false;
}

/* Returns, by table, whether a held file feeds it or a table that it depends on. */
static const bool *find_held_tables(sl_transform *transform) {
    bool *is_held = sl_arena_alloc(&transform->arena, transform->order.count, sizeof *is_held);
    for (size_t i = 0; i < transform->order.count; i++)
        is_held[i] = has_held_file(transform, &transform->project->tables[i]);
    /* A table without input may precede its dependencies. */
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = 0; i < transform->order.count; i++) {
            const size_t index = transform->order.items[i]->index;
            const sl_tables parents = sl_get_dependencies(transform->plans[index], &transform->arena);
            for (size_t p = 0; !is_held[index] && p < parents.count; p++)
                if (is_held[parents.items[p]->index]) changed = is_held[index] = true;
        }
    }
    return is_held;
}

/* An existing link is older, and stays. Without the link, load scans the table for the rows to delete. */
static void link_previous_files(sl_transform *transform) {
    for (size_t i = 0; i < transform->order.count; i++) {
        const sl_table *table = &transform->project->tables[i];
        if (!transform->results[i].kept.output || !table->rules.load || !transform->results[i].kept.file.key.count)
            continue;
        const char *path = sl_make_processed_path(table, &transform->arena);
        if (link(path, sl_make_previous_path(table, &transform->arena)) != 0)
            sl_log_message(transform->run->console, SL_LOG_DEBUG, "%s was not linked into the cache: %s", path,
                           strerror(errno));
    }
}

static bool write_manifest(sl_transform *transform, sl_output **output, sl_error *err) {
    sl_processed processed = {
        .tables = sl_arena_alloc_array(&transform->arena, transform->order.count, sizeof(sl_processed_table)),
        .table_count = transform->order.count,
        .ancestry = transform->staging->ancestry};
    const bool *is_held = find_held_tables(transform);
    for (size_t i = 0; i < processed.table_count; i++) {
        const size_t index = transform->order.items[i]->index;
        processed.tables[i] = transform->results[index].kept.file;
        processed.tables[i].has_held_input = is_held[index];
    }
    json_t *manifest = sl_processed_to_json(&processed, transform->project);
    const bool ok = sl_json_file_write(manifest, SL_PROCESSED_MANIFEST, JSON_INDENT(1), output, err);
    json_decref(manifest);
    return ok;
}

static bool write_reports(sl_transform *transform, sl_output **outputs, json_t **summary, sl_error *err) {
    sl_html_report *report = sl_html_report_new(transform->run->memory_limit / SL_SECOND_SORT_MEMORY_DIVISOR);
    sl_finding_counts counts = {};
    bool ok = (outputs[FINDINGS] = sl_output_open(SL_FINDINGS_FILE, err)) &&
              sl_list_findings(transform, outputs[FINDINGS], report, &counts, err) &&
              sl_output_close(outputs[FINDINGS], err) &&
              (outputs[MISSING_PARENTS] = sl_output_open(SL_MISSING_PARENTS_FILE, err)) &&
              sl_html_report_write_parents(report, outputs[MISSING_PARENTS], err);
    if (ok) *summary = sl_build_summary(transform, &counts);
    ok = ok && sl_json_file_write(*summary, SL_SUMMARY_FILE, JSON_INDENT(2), &outputs[SUMMARY], err) &&
         (outputs[HTML_REPORT] = sl_output_open(SL_HTML_REPORT_FILE, err)) &&
         sl_html_report_write(report, *summary, sl_output_get_digest(outputs[SUMMARY]), transform->project->corrections,
                              outputs[HTML_REPORT], err) &&
         write_manifest(transform, &outputs[MANIFEST], err);
    sl_html_report_free(report);
    return ok;
}

static bool sync_output(void *context, size_t, size_t index, sl_error *err) {
    return sl_output_sync(((sl_output **)context)[index], err);
}

bool sl_publish(sl_transform *transform, const json_t *old_cache, json_t **summary, sl_error *err) {
    sl_output **outputs = sl_arena_alloc(&transform->arena, 2 * transform->order.count + REPORT_COUNT, sizeof *outputs);
    size_t count = 0;
    for (size_t i = 0; i < transform->order.count; i++) {
        const sl_table_result *result = &transform->results[i];
        if (result->kept.output) outputs[count++] = result->kept.output;
        if (result->findings.output) outputs[count++] = result->findings.output;
    }
    sl_output **reports = outputs + count;
    count += REPORT_COUNT;
    bool ok = sl_create_directory(SL_REPORTS_DIRECTORY, err) && write_reports(transform, reports, summary, err) &&
              sl_parallel_for(count, SYNC_THREADS, sync_output, outputs, err);
    if (ok) link_previous_files(transform);
    for (size_t i = 0; ok && i < count; i++) ok = sl_output_publish(outputs[i], err);
    for (size_t i = 0; ok && i < transform->order.count; i++)
        ok = sl_publish_checkpoint(transform, transform->order.items[i], err);
    for (size_t i = 0; i < REPORT_COUNT; i++) sl_output_free(reports[i]);
    return ok && sl_sync_directory(SL_PROCESSED_DIRECTORY, err) && sl_sync_directory(SL_REPORTS_DIRECTORY, err) &&
           sl_cache_write(old_cache, transform, SL_NAMES(REPORTS), err);
}
