/* The file uses native byte order, since file signatures are machine-specific. Layout: a checksum of the format version
 * and the remaining bytes; then per export its name, signature, part count, and each part's name and digest. */
#include "stage/ingest/export_cache.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "project/project.h"
#include "stage/formats/container.h"
#include "staging/file_order.h"

#define CACHE_FILE SL_CACHE_DIRECTORY "/exports"

enum { FORMAT_VERSION = 1 };

static sl_digest compute_checksum(const sl_buffer *file) {
    return sl_digest_combine((sl_digest){.low = FORMAT_VERSION}, file->data + sizeof(sl_digest),
                             file->len - sizeof(sl_digest));
}

static bool consume_bytes(sl_text *rest, void *out, uint32_t len) {
    if (rest->len < len) return false;
    memcpy(out, rest->data, len);
    *rest = sl_make_text(rest->data + len, rest->len - len);
    return true;
}

static bool consume_name(sl_text *rest, sl_arena *arena, const char **out) {
    const uint32_t len = (uint32_t)strnlen(rest->data, rest->len) + 1;
    char *name = sl_arena_alloc_bytes(arena, len);
    *out = name;
    return consume_bytes(rest, name, len);
}

static bool consume_export(sl_text *rest, sl_arena *arena, sl_cached_export *export) {
    uint64_t part_count = 0;
    bool ok = consume_name(rest, arena, &export->name) &&
              consume_bytes(rest, &export->signature, sizeof export->signature) &&
              consume_bytes(rest, &part_count, sizeof part_count);
    for (; ok && part_count > 0; part_count--) {
        sl_export_part *part = SL_ARENA_APPEND(arena, export->parts, export->part_count);
        ok = consume_name(rest, arena, &part->name) && consume_bytes(rest, &part->content, sizeof part->content);
        /* Release 0.1.0 also cached some ignored members. */
        if (ok && sl_is_ignored_path(part->name + strlen(export->name))) export->part_count--;
    }
    return ok;
}

static int compare_names(const void *a, const void *b) {
    return sl_compare_file_names(((const sl_cached_export *)a)->name, ((const sl_cached_export *)b)->name);
}

sl_export_cache sl_export_cache_load(sl_arena *arena) {
    sl_export_cache cache = {};
    sl_buffer file = {};
    sl_error ignored;
    bool ok = sl_read_file(CACHE_FILE, 1024 * SL_MIB, &file, &ignored);
    sl_text rest = sl_buffer_to_text(&file);
    ok = ok && consume_bytes(&rest, &cache.digest, sizeof cache.digest) &&
         sl_digest_equal(cache.digest, compute_checksum(&file));
    while (ok && rest.len) ok = consume_export(&rest, arena, SL_ARENA_APPEND(arena, cache.items, cache.count));
    sl_buffer_free(&file);
    if (ok && cache.count) qsort(cache.items, cache.count, sizeof *cache.items, compare_names); /* 0.1.0 used strcmp */
    return ok ? cache : (sl_export_cache){};
}

const sl_cached_export *sl_export_cache_find(const sl_export_cache *cache, const char *name) {
    const sl_cached_export key = {.name = name};
    return cache->count ? bsearch(&key, cache->items, cache->count, sizeof key, compare_names) : nullptr;
}

static void serialize_export(sl_buffer *file, const sl_cached_export *export) {
    const uint64_t part_count = export->part_count;
    sl_buffer_add(file, export->name, strlen(export->name) + 1);
    sl_buffer_add(file, &export->signature, sizeof export->signature);
    sl_buffer_add(file, &part_count, sizeof part_count);
    for (const sl_export_part *part = export->parts; part < export->parts + part_count; part++) {
        sl_buffer_add(file, part->name, strlen(part->name) + 1);
        sl_buffer_add(file, &part->content, sizeof part->content);
    }
}

/* Overwrites the file without fsync; the checksum detects a partial write. */
static bool write_file(const sl_buffer *file, sl_error *err) {
    if (!sl_create_directory(SL_CACHE_DIRECTORY, err)) return false;
    const int fd = open(CACHE_FILE, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0) return sl_fail_errno(err, "cannot create %s", CACHE_FILE);
    const bool ok = sl_write_at(fd, file->data, file->len, 0, CACHE_FILE, err);
    close(fd);
    return ok;
}

bool sl_export_cache_save(const sl_export_cache *cache, sl_error *err) {
    sl_buffer file = {};
    sl_buffer_add(&file, &cache->digest, sizeof cache->digest);
    for (size_t i = 0; i < cache->count; i++) serialize_export(&file, &cache->items[i]);
    const sl_digest checksum = compute_checksum(&file);
    memcpy(file.data, &checksum, sizeof checksum);
    const bool ok = sl_digest_equal(checksum, cache->digest) || write_file(&file, err);
    sl_buffer_free(&file);
    return ok;
}
