/* rename_detection.h: detects an export that was only moved or renamed. It must keep its original run number; otherwise
 * moving old exports into a directory would make their rows the newest. */
#pragma once
#include "stage/ingest/export_cache.h"
#include "stage/ingest/manifest_index.h"

/* Views allocated in the arena. Safe to share between threads. */
typedef struct {
    sl_history history;
    sl_history by_basename;            /* sorted by basename, then by run */
    const sl_cached_export **by_inode; /* the exports of the previous run */
    size_t cached_count;
} sl_rename_index;

sl_rename_index sl_rename_index_new(sl_history history, const sl_export_cache *cache, sl_arena *arena);
/* Returns the run in which part `part_index` of `export` was staged under another name, or 0. A part counts as renamed
 * if it is the same file (inode and mtime), or if its path is new and its content equals that of the latest version
 * with the same basename in any directory. */
uint32_t sl_find_original_run(const sl_rename_index *renames, const sl_export *export, size_t part_index,
                              const sl_export_part *part);
