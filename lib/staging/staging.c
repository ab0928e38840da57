#include "staging/staging.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "staging/manifest_fields.h"

static const size_t MAX_MANIFEST_SIZE = 2048 * SL_MIB;

/* Staged files without a manifest mean an unfinished first run, or an archive that must not be treated as empty. */
static bool check_never_staged(sl_error *err) {
    if (access(SL_STAGING_UNFINISHED, F_OK) == 0) return true;
    glob_t matches;
    const bool has_files = glob(SL_STAGING_DIRECTORY "/*/*.csv", GLOB_NOSORT, nullptr, &matches) == 0;
    globfree(&matches);
    if (!has_files) return true;
    sl_error_set(err, SL_BAD_ENVIRONMENT, "%s is missing, though there are staged files", SL_STAGING_MANIFEST);
    return sl_fail_hint(err, SL_STAGING_RECOVERY_HINT);
}

sl_staging *sl_staging_open(sl_error *err) {
    sl_staging *staging = sl_alloc(1, sizeof *staging);
    sl_buffer text = {};
    sl_error read_error = {};
    bool ok = sl_read_file(SL_STAGING_MANIFEST, MAX_MANIFEST_SIZE, &text, &read_error);
    if (ok) ok = sl_staging_parse(sl_buffer_to_text(&text), staging, err);
    else if (errno == ENOENT) ok = check_never_staged(err);
    else *err = read_error;
    sl_buffer_free(&text);
    if (ok) return staging;
    sl_staging_free(staging);
    return nullptr;
}

void sl_staging_free(sl_staging *staging) {
    if (!staging) return;
    sl_arena_free(&staging->arena);
    free(staging->entries);
    free(staging->inactive_entries);
    free(staging);
}

sl_multimap sl_index_entries_by_source(const sl_staging *staging) {
    sl_multimap map = {};
    for (size_t i = 0; i < staging->entry_count; i++)
        if (staging->entries[i].source) sl_multimap_add(&map, sl_text_from_cstr(staging->entries[i].source), i);
    return map;
}

int sl_compare_staged_files(const sl_staged_file *a, const sl_staged_file *b) {
    const int order = strcmp(a->path, b->path);
    return order ? order : (a->offset > b->offset) - (a->offset < b->offset);
}

bool sl_read_packed_file(const sl_staged_file *file, sl_buffer *out, sl_error *err) {
    const int fd = open(file->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return sl_fail_errno(err, "cannot read %s", file->path);
    size_t read_size = 0;
    const bool ok =
        sl_read_at(fd, sl_buffer_reserve(out, file->size), file->size, file->offset, &read_size, file->path, err);
    close(fd);
    out->len += read_size;
    return ok && (read_size == file->size || sl_fail(err, SL_BAD_ENVIRONMENT, "%s is truncated", file->path));
}

const sl_note *sl_find_hold_note(const sl_manifest_entry *entry) {
    for (size_t i = 0; i < entry->note_count; i++)
        if (entry->notes[i].action == SL_HELD) return &entry->notes[i];
    return nullptr;
}
