#include "stage/ingest/archive_check.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/parallel.h"

static const char WRONG_DIGEST[] = "has changed since it was staged", UNREADABLE[] = "cannot be read";

/* Defects beyond this count are listed only with --verbose. */
enum { MAX_LISTED_DEFECTS = 20 };

static int compare_locations(const void *a, const void *b) {
    return sl_compare_staged_files(((const sl_checked_file *)a)->file, ((const sl_checked_file *)b)->file);
}

static void add_files(sl_archive_check *check, const sl_manifest_entry *entries, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (entries[i].rows_file.path) check->items[check->count++].file = &entries[i].rows_file;
        if (entries[i].malformed_file.path) check->items[check->count++].file = &entries[i].malformed_file;
    }
}

static sl_archive_check list_distinct_files(const sl_staging *staging, sl_arena *arena) {
    const size_t capacity = 2 * (staging->entry_count + staging->inactive_count) + 1;
    sl_archive_check all = {.items = sl_arena_alloc(arena, capacity, sizeof *all.items)};
    add_files(&all, staging->entries, staging->entry_count);
    add_files(&all, staging->inactive_entries, staging->inactive_count);
    qsort(all.items, all.count, sizeof *all.items, compare_locations);
    sl_archive_check distinct = {.items = all.items};
    for (size_t i = 0; i < all.count; i++)
        if (i == 0 || compare_locations(&all.items[i], &all.items[i - 1]) != 0)
            distinct.items[distinct.count++] = all.items[i];
    return distinct;
}

static const char *check_size(const sl_staged_file *file) {
    struct stat status;
    if (stat(file->path, &status) != 0) return errno == ENOENT ? "is missing" : UNREADABLE;
    return (uint64_t)status.st_size == (file->pack_size ? file->pack_size : file->size) ? nullptr
                                                                                        : "has the wrong size";
}

static bool digest_staged_file(const sl_staged_file *file, sl_digest *out, sl_error *err) {
    if (!file->pack_size) return sl_digest_file(file->path, out, err);
    sl_buffer content = {};
    const bool ok = sl_read_packed_file(file, &content, err);
    *out = sl_compute_digest(content.data, content.len);
    sl_buffer_free(&content);
    return ok;
}

static bool check_digest(void *context, size_t, size_t index, sl_error *err) {
    sl_checked_file *item = (sl_checked_file *)context + index;
    if (item->defect) return true;
    sl_digest digest;
    sl_error read_err = {};
    if (!digest_staged_file(item->file, &digest, &read_err)) item->defect = UNREADABLE;
    else if (!sl_digest_equal(digest, item->file->digest)) item->defect = WRONG_DIGEST;
    return sl_check_interrupt(err);
}

bool sl_check_archive(const sl_staging *staging, sl_check_level level, size_t thread_count, sl_arena *arena,
                      sl_archive_check *out, sl_error *err) {
    *out = list_distinct_files(staging, arena);
    for (sl_checked_file *item = out->items; item < out->items + out->count; item++) {
        const bool is_same_path = item > out->items && strcmp(item[-1].file->path, item->file->path) == 0;
        item->defect = is_same_path ? item[-1].defect : check_size(item->file);
    }
    return level == SL_CHECK_SIZE || sl_parallel_for(out->count, thread_count, check_digest, out->items, err);
}

static sl_checked_file *find_defective_file(const sl_archive_check *check, const sl_staged_file *file) {
    if (!file->path) return nullptr;
    sl_checked_file *item =
        bsearch(&(sl_checked_file){.file = file}, check->items, check->count, sizeof *check->items, compare_locations);
    return item && item->defect ? item : nullptr;
}

bool sl_entry_has_defect(const sl_archive_check *check, const sl_manifest_entry *entry) {
    return find_defective_file(check, &entry->rows_file) || find_defective_file(check, &entry->malformed_file);
}

void sl_clear_defects(sl_archive_check *check, const char *path) {
    size_t first = 0;
    for (size_t end = check->count; first < end;) {
        const size_t middle = first + (end - first) / 2;
        if (strcmp(check->items[middle].file->path, path) < 0) first = middle + 1;
        else end = middle;
    }
    for (size_t i = first; i < check->count && strcmp(check->items[i].file->path, path) == 0; i++)
        check->items[i].defect = nullptr;
}

static void report_defect(const sl_checked_file *item, const sl_manifest_entry *entry, const sl_staging *staging,
                          sl_console *console, json_t *defects) {
    if (!item) return;
    json_array_append_new(
        defects, json_pack("{ss ss ss}", "path", item->file->path, "file", entry->file, "defect", item->defect));
    const sl_log_level level = json_array_size(defects) > MAX_LISTED_DEFECTS ? SL_LOG_DEBUG : SL_LOG_ERROR;
    sl_log_message(console, level, "%s %s; it is the copy of %s staged on %.10s", item->file->path, item->defect,
                   entry->file, staging->run_times[entry->run_number - 1]);
    if (entry->replaced)
        sl_log_hint(console, level,
                    "Restore it from a backup. To discard every version of that export instead, run stage --forget "
                    "FILE --every-version.");
    else if (item->defect == WRONG_DIGEST && item->file->pack_size)
        sl_log_hint(console, level,
                    "Restore it from a backup; or run stage --forget FILE, and bring the export under another name. "
                    "Do not delete the file: it holds other exports too.");
    else
        sl_log_hint(console, level,
                    "Restore it from a backup; or %sput the same export in %s and run stage. To discard its rows "
                    "instead, run stage --forget FILE.",
                    item->defect == WRONG_DIGEST ? "delete it, " : "", SL_EXPORTS_DIRECTORY);
}

bool sl_report_defects(const sl_archive_check *check, const sl_staging *staging, sl_console *console, json_t *result,
                       sl_error *err) {
    json_t *defects = json_array();
    json_object_set_new(result, "defective", defects);
    for (const sl_manifest_entry *entry = staging->entries; entry < staging->entries + staging->entry_count; entry++) {
        report_defect(find_defective_file(check, &entry->rows_file), entry, staging, console, defects);
        report_defect(find_defective_file(check, &entry->malformed_file), entry, staging, console, defects);
    }
    const size_t count = json_array_size(defects);
    if (!count) return true;
    sl_error_set(err, SL_BAD_ENVIRONMENT, "%zu staged %s missing or corrupt", count,
                 count == 1 ? "copy is" : "copies are");
    return count > MAX_LISTED_DEFECTS && sl_fail_hint(err, "--verbose lists all.");
}
