#include "stage/ingest/rename_detection.h"

#include "base/memory.h"

static int compare_basenames(const void *left, const void *right) {
    const sl_manifest_entry *a = *(const sl_manifest_entry *const *)left;
    const sl_manifest_entry *b = *(const sl_manifest_entry *const *)right;
    const int order = strcmp(basename(a->file), basename(b->file));
    return order ? order : (a->run_number > b->run_number) - (a->run_number < b->run_number);
}

/* A new file may reuse the inode of a deleted one, but is unlikely to have the same mtime too. */
static int compare_file_identities(const void *left, const void *right) {
    const sl_file_signature a = (*(const sl_cached_export *const *)left)->signature;
    const sl_file_signature b = (*(const sl_cached_export *const *)right)->signature;
    if (a.inode != b.inode) return a.inode < b.inode ? -1 : 1;
    return (a.mtime > b.mtime) - (a.mtime < b.mtime);
}

sl_rename_index sl_rename_index_new(sl_history history, const sl_export_cache *cache, sl_arena *arena) {
    sl_rename_index renames = {
        .history = history,
        .by_basename.items = sl_arena_alloc_array(arena, history.count + 1, sizeof(const sl_manifest_entry *)),
        .by_inode = sl_arena_alloc_array(arena, cache->count + 1, sizeof(const sl_cached_export *)),
        .cached_count = cache->count};
    sl_history *staged = &renames.by_basename;
    for (size_t i = 0; i < history.count; i++)
        if (history.items[i]->source) staged->items[staged->count++] = history.items[i];
    for (size_t i = 0; i < cache->count; i++) renames.by_inode[i] = &cache->items[i];
    qsort((void *)staged->items, staged->count, sizeof(const sl_manifest_entry *), compare_basenames);
    qsort((void *)renames.by_inode, cache->count, sizeof(const sl_cached_export *), compare_file_identities);
    return renames;
}

static uint32_t find_run_by_inode(const sl_rename_index *renames, const sl_export *export, size_t part_index,
                                  sl_digest content) {
    const sl_cached_export *key = &(sl_cached_export){.signature = export->signature};
    const sl_cached_export *const *match =
        bsearch((const void *)&key, (const void *)renames->by_inode, renames->cached_count,
                sizeof(const sl_cached_export *), compare_file_identities);
    if (!match || part_index >= (*match)->part_count) return 0;
    const sl_history latest =
        sl_history_find_latest(sl_history_find_by_name(renames->history, (*match)->parts[part_index].name));
    return latest.count && sl_digest_equal(latest.items[0]->content_digest, content) ? latest.items[0]->run_number : 0;
}

static uint32_t find_run_by_basename(sl_history staged, const sl_export_part *part) {
    const sl_manifest_entry *key = &(sl_manifest_entry){.file = part->name, .run_number = UINT32_MAX};
    size_t end = 0;
    for (size_t limit = staged.count; end < limit;) {
        const size_t middle = end + (limit - end) / 2;
        if (compare_basenames((const void *)&staged.items[middle], (const void *)&key) < 0) end = middle + 1;
        else limit = middle;
    }
    if (end == 0 || strcmp(basename(staged.items[end - 1]->file), basename(part->name)) != 0) return 0;
    const sl_manifest_entry *newest = staged.items[end - 1];
    while (end-- && compare_basenames((const void *)&staged.items[end], (const void *)&newest) == 0)
        if (sl_digest_equal(staged.items[end]->content_digest, part->content)) return newest->run_number;
    return 0;
}

uint32_t sl_find_original_run(const sl_rename_index *renames, const sl_export *export, size_t part_index,
                              const sl_export_part *part) {
    const uint32_t run = find_run_by_inode(renames, export, part_index, part->content);
    const sl_history versions = sl_history_find_by_name(renames->history, part->name);
    if (versions.count)
        return run > versions.items[versions.count - 1]->run_number ? run : 0; /* keeps versions in run order */
    return run ? run : find_run_by_basename(renames->by_basename, part);
}
