#include "stage/ingest/commit.h"

#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/parallel.h"

/* These threads only block on fsync, and one disk flush completes many concurrent calls. */
enum { MAX_SYNC_THREADS = 16 };

sl_staging_commit sl_staging_commit_new(void) {
    return (sl_staging_commit){.needs_cleanup = access(SL_STAGING_UNFINISHED, F_OK) == 0};
}

/* The marker file needs no fsync: creating the first source directory syncs the same parent directory. */
bool sl_staging_commit_begin(sl_staging_commit *commit, sl_error *err) {
    if (commit->started) return true;
    if (!sl_create_directory(SL_STAGING_DIRECTORY, err)) return false;
    const int fd = open(SL_STAGING_UNFINISHED, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0) return sl_fail_errno(err, "cannot write in %s", SL_STAGING_DIRECTORY);
    close(fd);
    commit->started = true;
    return true;
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void sort_paths(sl_names paths) {
    if (paths.count) qsort((void *)paths.items, paths.count, sizeof *paths.items, compare_paths);
}

/* Syncs each directory once. */
static bool sync_parent_directories(sl_names paths, sl_error *err) {
    sort_paths(paths);
    for (size_t i = 0; i < paths.count; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s", paths.items[i]);
        const char *directory = dirname(path);
        if (i > 0 && strncmp(paths.items[i - 1], paths.items[i], strlen(directory) + 1) == 0) continue;
        if (!sl_sync_directory(directory, err)) return false;
    }
    return true;
}

static bool sync_pending_file(void *context, size_t, size_t index, sl_error *err) {
    return sl_output_sync(((const sl_pending_file *)context)[index].output, err);
}

/* All syncs precede all renames, so that the file system journal is committed twice instead of once per file. */
static bool publish_pending_files(const sl_pending_files *files, sl_arena *arena, sl_error *err) {
    if (!sl_parallel_for(files->count, SL_MIN(1 + files->count / 8, (size_t)MAX_SYNC_THREADS), sync_pending_file,
                         files->items, err))
        return false;
    sl_names published = {};
    for (size_t i = 0; i < files->count; i++) {
        const sl_pending_file *file = &files->items[i];
        if (rename(sl_output_get_temp_path(file->output), file->path) != 0)
            return sl_fail_errno(err, "cannot create %s", file->path);
        sl_names_add(&published, file->path, arena);
    }
    return sync_parent_directories(published, err);
}

static void add_paths(sl_names *paths, const sl_manifest_entry *entries, size_t count, sl_arena *arena) {
    for (size_t i = 0; i < count; i++) {
        if (entries[i].rows_file.path) sl_names_add(paths, entries[i].rows_file.path, arena);
        if (entries[i].malformed_file.path) sl_names_add(paths, entries[i].malformed_file.path, arena);
    }
}

static bool is_staged_file_name(const char *path) {
    const char *name = strrchr(path, '/') + 1;
    return name[0] == '.' || strcmp(name + strspn(name, "0123456789abcdef"), ".csv") == 0;
}

static bool delete_unlisted_files(const sl_staging *staging, sl_arena *arena, sl_error *err) {
    sl_names listed = {};
    sl_names deleted = {};
    sl_names_add(&listed, SL_STAGING_MANIFEST, arena);
    add_paths(&listed, staging->entries, staging->entry_count, arena);
    add_paths(&listed, staging->inactive_entries, staging->inactive_count, arena);
    sort_paths(listed);
    glob_t matches;
    glob(SL_STAGING_DIRECTORY "/*/????????????????????????????????.csv", GLOB_NOSORT, nullptr, &matches);
    glob(SL_STAGING_DIRECTORY "/*/.copy-*.new", GLOB_NOSORT | GLOB_APPEND, nullptr, &matches);
    /* An interrupted run may have replaced the manifest without syncing its directory. */
    bool ok = sl_sync_directory(SL_STAGING_DIRECTORY, err);
    for (size_t i = 0; ok && i < matches.gl_pathc; i++) {
        const char *path = matches.gl_pathv[i];
        if (!is_staged_file_name(path) ||
            bsearch((const void *)&path, (const void *)listed.items, listed.count, sizeof path, compare_paths))
            continue;
        ok = unlink(path) == 0 || sl_fail_errno(err, "cannot delete %s", path);
        sl_names_add(&deleted, path, arena);
    }
    ok = ok && sync_parent_directories(deleted, err);
    globfree(&matches);
    return ok;
}

static bool replace_manifest(sl_staging *staging, sl_buffer *text, sl_arena *arena, sl_error *err) {
    if (!sl_ancestry_extend(&staging->ancestry, arena, err)) return false;
    text->len = 0;
    sl_staging_serialize(staging, text);
    return sl_replace_file(SL_STAGING_MANIFEST, text->data, text->len, err);
}

bool sl_staging_commit_finish(sl_staging_commit *commit, const sl_pending_files *files, const sl_staging *before,
                              const sl_staging *after, sl_error *err) {
    sl_arena arena = {};
    sl_buffer manifest = {};
    sl_staging next = *after;
    next.ancestry = before->ancestry;
    bool changed = after->run_count != before->run_count;
    if (!changed && after->run_count) {
        sl_staging_serialize(&next, &manifest);
        changed = !sl_digest_equal(sl_compute_digest(manifest.data, manifest.len), before->digest);
    }
    bool ok = publish_pending_files(files, &arena, err);
    if (ok && changed)
        ok = sl_staging_commit_begin(commit, err) && sl_check_interrupt(err) &&
             replace_manifest(&next, &manifest, &arena, err);
    if (ok && commit->needs_cleanup) ok = delete_unlisted_files(after, &arena, err);
    if (ok && (commit->started || commit->needs_cleanup)) unlink(SL_STAGING_UNFINISHED);
    sl_buffer_free(&manifest);
    sl_arena_free(&arena);
    return ok;
}
