#include "transform/tables/cache.h"

#include <dirent.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "page/page.h"
#include "transform/tables/fingerprint.h"
#include "transform/tables/stats_json.h"
#include "json/file.h"

#define CACHE_FILE SL_CACHE_DIRECTORY "/transform.json"

json_t *sl_cache_read(void) {
    json_t *cache = sl_json_file_read(CACHE_FILE);
    const char *format = json_string_value(json_object_get(cache, "format"));
    if (format && strcmp(format, SL_CACHE_FORMAT) == 0) return cache;
    json_decref(cache);
    return json_object();
}

static sl_digest_hex get_signature(const char *path) {
    /* load rewrites the status in the page, which does not outdate its report. */
    if (strcmp(path, SL_HTML_REPORT_FILE) == 0) return sl_digest_format(sl_page_digest_report());
    const sl_file_signature signature = sl_get_file_signature(path);
    return sl_digest_format(sl_compute_digest(&signature, sizeof signature));
}

static bool has_text(const json_t *object, const char *key, sl_digest_hex expected) {
    const char *text = json_string_value(json_object_get(object, key));
    return text && strcmp(text, expected.text) == 0;
}

static bool is_unmodified(const json_t *cache, const char *path) {
    return has_text(json_object_get(cache, "files"), path, get_signature(path));
}

bool sl_cache_is_current(const json_t *cache, const sl_project *project, const sl_staging *staging) {
    if (!has_text(cache, "run", sl_digest_format(sl_compute_run_digest(project, staging)))) return false;
    json_t *files = json_object_get(cache, "files");
    for (void *iterator = json_object_iter(files); iterator; iterator = json_object_iter_next(files, iterator))
        if (!is_unmodified(cache, json_object_iter_key(iterator))) return false;
    return true;
}

/* The fingerprint covers the table's entries, but not their indexes in the manifest. */
static bool link_inputs(sl_transform *transform, const sl_table *table, sl_table_stats *stats) {
    const sl_column_indexes entries = sl_list_table_entries(transform, table, &transform->arena);
    const sl_tables from = table->rules.from;
    if (stats->input_count != from.count + entries.count) return false;
    for (size_t i = 0; i < from.count; i++)
        stats->inputs[i].file = sl_make_processed_path(from.items[i], &transform->arena);
    for (size_t i = 0; i < entries.count; i++) {
        stats->inputs[i].entry = &transform->staging->entries[entries.items[i]];
        stats->inputs[i].file = stats->inputs[i].entry->file;
    }
    return true;
}

bool sl_cache_find(const json_t *cache, sl_transform *transform, const sl_table *table, const char *key,
                   sl_digest digest) {
    sl_arena *arena = &transform->arena;
    const json_t *entry = json_object_get(json_object_get(cache, "tables"), table->label);
    sl_table_result result = {.is_built = true, .is_cached = true};
    sl_processed_table *file = &result.kept.file, *findings = &result.findings.file;
    if (sl_digest_parse(json_string_value(json_object_get(entry, "findings")), &findings->digest))
        *findings = (sl_processed_table){.path = sl_make_table_cache_path(table, "findings", arena),
                                         .digest = findings->digest,
                                         .column_count = SL_FINDING_COLUMN_COUNT};
    if (!has_text(entry, key, sl_digest_format(digest)) ||
        !sl_digest_parse(json_string_value(json_object_get(entry, SL_CHECKPOINT_KEY)), &result.checkpoint_id) ||
        !sl_table_stats_from_json(json_object_get(entry, "stats"), arena, &result.stats) ||
        strlen(result.stats.applied_corrections) != table->correction_count ||
        !link_inputs(transform, table, &result.stats) ||
        !sl_processed_table_from_json(json_object_get(entry, "file"), transform->project, arena, file) ||
        !is_unmodified(cache, file->path) || (findings->path && !is_unmodified(cache, findings->path)))
        return false;
    result.with_old_rows.file = result.current.file = *file;
    transform->results[table->index] = result;
    return true;
}

static void add_signature(json_t *files, const char *path) {
    json_object_set_new(files, path, json_string(get_signature(path).text));
}

/* `name` is that of a processed file. Those in data/cache have a kind and a hyphen before it, and may have a suffix. */
static void remove_cached_files(const char *name) {
    DIR *directory = opendir(SL_CACHE_DIRECTORY);
    if (!directory) return;
    const int fd = dirfd(directory);
    for (const struct dirent *entry; fd >= 0 && (entry = readdir(directory));) {
        const char *hyphen = strchr(entry->d_name, '-');
        if (hyphen && strncmp(hyphen + 1, name, strlen(name)) == 0) unlinkat(fd, entry->d_name, 0);
    }
    closedir(directory);
}

/* Removes files only from the directories that transform writes, whatever the old cache lists. */
static void remove_stale_files(json_t *old_files, const json_t *files) {
    for (void *iterator = json_object_iter(old_files); iterator;
         iterator = json_object_iter_next(old_files, iterator)) {
        const char *path = json_object_iter_key(iterator), *name = strrchr(path, '/');
        const sl_text directory = sl_make_text(path, name ? (size_t)(name - path) : 0);
        const bool is_processed = sl_text_equal(directory, SL_TEXT(SL_PROCESSED_DIRECTORY));
        if (json_object_get(files, path) || !(is_processed || sl_text_equal(directory, SL_TEXT(SL_CACHE_DIRECTORY))))
            continue;
        unlink(path);
        if (is_processed) remove_cached_files(name + 1);
    }
}

bool sl_cache_write(const json_t *old, sl_transform *transform, sl_names reports, sl_error *err) {
    json_t *files = json_object(), *tables = json_object();
    for (size_t i = 0; i < reports.count; i++) add_signature(files, reports.items[i]);
    for (size_t i = 0; i < transform->project->table_count; i++) {
        const sl_table *table = &transform->project->tables[i];
        const sl_table_result *result = &transform->results[i];
        add_signature(files, sl_make_processed_path(table, &transform->arena));
        if (result->findings.file.path)
            add_signature(files, sl_make_table_cache_path(table, "findings", &transform->arena));
        if (result->old_rows.output) continue; /* which of those rows stay depends on other tables */
        json_object_set_new(
            tables, table->label,
            json_pack("{ss ss so ss? so}", SL_FINGERPRINT_KEY, sl_digest_format(result->cache_key).text,
                      SL_CHECKPOINT_KEY, sl_digest_format(result->checkpoint_id).text, "file",
                      sl_processed_table_to_json(&result->kept.file), "findings",
                      result->findings.file.path ? sl_digest_format(result->findings.file.digest).text : nullptr,
                      "stats", sl_table_stats_to_json(&result->stats)));
    }
    remove_stale_files(json_object_get(old, "files"), files);
    json_t *cache = json_pack("{ss ss so so}", "format", SL_CACHE_FORMAT, "run",
                              sl_digest_format(sl_compute_run_digest(transform->project, transform->staging)).text,
                              "files", files, "tables", tables);
    sl_output *output = nullptr;
    const bool ok = sl_json_file_write(cache, CACHE_FILE, JSON_COMPACT, &output, err) && sl_output_publish(output, err);
    sl_output_free(output);
    json_decref(cache);
    return ok;
}
