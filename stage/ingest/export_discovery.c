#include "stage/ingest/export_discovery.h"

#include <errno.h>
#include <fts.h>
#include <time.h>

#include "base/memory.h"
#include "base/utf8.h"
#include "project/project.h"
#include "stage/formats/container.h"
#include "staging/file_order.h"

static const int64_t MILLISECOND = 1000000;

/* Following a link into one of these directories would ingest Sluice's own output as exports. */
static const char *const INTERNAL_DIRECTORIES[] = {
    ".", SL_DATA_DIRECTORY, SL_STAGING_DIRECTORY, SL_PROCESSED_DIRECTORY, SL_CACHE_DIRECTORY, SL_REPORTS_DIRECTORY};

bool sl_export_is_unchanged(const sl_export *export) {
    return sl_file_signature_equal(sl_get_file_signature(export->path), export->signature);
}

/* Decodes invalid UTF-8 bytes as Latin-1, which old Windows shares use for file names. */
static const char *convert_name_to_utf8(const char *bytes, sl_arena *arena) {
    const size_t size = strlen(bytes);
    char *name = sl_arena_alloc_bytes(arena, 2 * size + 1), *end = name;
    for (size_t offset = 0; offset < size;) {
        int32_t code_point = 0;
        const uint32_t len = sl_utf8_decode(bytes + offset, size - offset, &code_point);
        end = sl_put_utf8(end, len ? code_point : (uint8_t)bytes[offset]);
        offset += SL_MAX(len, 1);
    }
    *end = '\0';
    return name;
}

static bool is_internal_directory(const struct stat *directory) {
    for (size_t i = 0; i < SL_COUNT(INTERNAL_DIRECTORIES); i++) {
        struct stat internal;
        if (stat(INTERNAL_DIRECTORIES[i], &internal) == 0 && internal.st_dev == directory->st_dev &&
            internal.st_ino == directory->st_ino)
            return true;
    }
    return false;
}

static void add_export(const FTSENT *entry, sl_arena *arena, sl_exports *exports) {
    sl_export *export = SL_ARENA_APPEND(arena, exports->items, exports->count);
    export->path = sl_arena_copy_string(arena, entry->fts_path);
    export->name = convert_name_to_utf8(export->path + sizeof SL_EXPORTS_DIRECTORY, arena);
    export->is_directory = entry->fts_info == FTS_DNR;
    if (entry->fts_info == FTS_F) export->signature = sl_make_file_signature(entry->fts_statp);
    else if (entry->fts_info == FTS_SLNONE) export->open_error = "it is a link that leads nowhere";
    else if (entry->fts_info == FTS_DEFAULT) export->open_error = "it is not an ordinary file";
    else export->open_error = sl_arena_copy_string(arena, strerror(entry->fts_errno));
}

/* Returns false and sets errno if import_manual itself cannot be listed. */
static bool visit_entry(FTS *walk, FTSENT *entry, sl_console *console, sl_arena *arena, sl_exports *exports) {
    const int kind = entry->fts_info;
    const bool deleted = kind == FTS_NS && entry->fts_errno == ENOENT;
    if (kind == FTS_DP || deleted) return true;
    if (entry->fts_level == FTS_ROOTLEVEL) {
        errno = entry->fts_errno ? entry->fts_errno : ENOTDIR;
        return kind == FTS_D;
    }
    if (sl_is_ignored_path(entry->fts_name) || kind == FTS_DC ||
        (kind == FTS_D && is_internal_directory(entry->fts_statp))) {
        sl_log_message(console, SL_LOG_DEBUG, "%s: ignored", entry->fts_path);
        fts_set(walk, entry, FTS_SKIP);
    } else if (kind != FTS_D) {
        add_export(entry, arena, exports);
    }
    return true;
}

static int compare_exports(const void *left, const void *right) {
    const sl_export *a = left;
    const sl_export *b = right;
    const int order = sl_compare_file_names(a->name, b->name);
    return order ? order : strcmp(a->path, b->path);
}

/* Two files can have the same name after conversion, if one was in UTF-8 and the other in Latin-1. */
static void sort_and_disambiguate(sl_exports *exports, sl_arena *arena) {
    for (bool renamed = exports->count > 1; renamed;) {
        qsort(exports->items, exports->count, sizeof *exports->items, compare_exports);
        renamed = false;
        for (size_t i = 1; i < exports->count; i++) {
            sl_export *export = &exports->items[i];
            if (strcmp(export->name, export[-1].name) != 0) continue;
            export->name = sl_arena_printf(arena, "%s (2)", export->name);
            renamed = true;
        }
    }
}

static int64_t get_coarse_time(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    return sl_timespec_to_ns(now);
}

/* Two writes within one clock tick give the same signature, so this waits for the current tick to end. A ctime that is
 * a multiple of 10 ms indicates a file system (FAT, SFTP) without a real ctime. */
static void check_signature_reliability(sl_exports *exports) {
    const int64_t max_tick = 20 * MILLISECOND;
    const int64_t deadline = get_coarse_time() + max_tick;
    for (size_t i = 0; i < exports->count; i++) {
        const int64_t ctime = exports->items[i].signature.ctime;
        while (ctime < deadline && ctime >= get_coarse_time() && get_coarse_time() > deadline - 2 * max_tick)
            nanosleep(&(struct timespec){.tv_nsec = MILLISECOND}, nullptr);
        exports->items[i].signature_reliable = ctime < get_coarse_time() && ctime % (10 * MILLISECOND) != 0;
    }
}

bool sl_list_exports(sl_console *console, sl_arena *arena, sl_exports *out, sl_error *err) {
    char root[] = SL_EXPORTS_DIRECTORY;
    *out = (sl_exports){};
    FTS *walk = fts_open((char *[]){root, nullptr}, FTS_LOGICAL | FTS_NOCHDIR, nullptr);
    bool ok = walk != nullptr;
    for (FTSENT *entry = nullptr; ok;) {
        errno = 0;
        entry = fts_read(walk);
        if (!entry) break;
        ok = visit_entry(walk, entry, console, arena, out);
    }
    ok = (ok && errno == 0) || sl_fail_errno(err, "cannot list %s", SL_EXPORTS_DIRECTORY);
    if (walk) fts_close(walk);
    sort_and_disambiguate(out, arena);
    check_signature_reliability(out);
    return ok;
}
