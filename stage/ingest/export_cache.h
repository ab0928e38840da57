/* export_cache.h: the file signature and content digests of each export, so that unchanged exports are not opened.
 * Stored in data/cache. It does not record what is staged: a lost or partly written cache only costs time. */
#pragma once
#include "base/buffer.h"
#include "base/digest.h"
#include "stage/ingest/export_discovery.h"

/* A whole export, or one member if the export is an archive. */
typedef struct {
    const char *name;  /* as in a manifest entry */
    sl_digest content; /* zero if not computed */
} sl_export_part;

typedef struct {
    const char *name;
    sl_file_signature signature;
    sl_export_part *parts;
    size_t part_count;
} sl_cached_export;

typedef struct {
    sl_cached_export *items; /* sorted by sl_compare_file_names */
    size_t count;
    sl_digest digest; /* checksum of the cache file */
} sl_export_cache;

/* Allocates in `arena`. Returns an empty cache if the file is missing or invalid. */
sl_export_cache sl_export_cache_load(sl_arena *arena);
const sl_cached_export *sl_export_cache_find(const sl_export_cache *cache, const char *name); /* NULL if absent */
/* Writes nothing if the checksum of the items equals cache->digest. */
[[nodiscard]] bool sl_export_cache_save(const sl_export_cache *cache, sl_error *err);
