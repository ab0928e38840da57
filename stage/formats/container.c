#include "stage/formats/container_internal.h"

#include <assert.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "stage/formats/format_detection.h"

/* A .gz file that a web server compressed again has two layers. */
enum { MAX_GZIP_LAYERS = 2 };
/* Detection reads a file several times, so one of up to this size is kept in memory. */
enum { MAX_CACHED_SIZE = 64 << 10 };

/* The outermost stream of a member: computes the digest, and applies one size limit to all layers together. */
typedef struct {
    sl_byte_stream stream;
    sl_container *container;
    size_t index;
    sl_digester *digester;
} member_stream;

static bool read_member(sl_byte_stream *stream, char *data, size_t len, size_t *read_size, sl_error *err) {
    const member_stream *member = (member_stream *)stream;
    sl_container *container = member->container;
    if (!sl_stream_read(stream->inner, data, len, read_size, err)) return false;
    sl_digester_add(member->digester, data, *read_size);
    if (*read_size < len) {
        container->digest = sl_digester_get_digest(member->digester);
        container->digest_index = member->index;
        container->has_digest = true;
    }
    return !stream->inner->inner || sl_check_unpacked_size(container->size, stream->inner->position, err);
}

static void release_member_stream(sl_byte_stream *stream) { sl_digester_free(((member_stream *)stream)->digester); }

sl_byte_stream *sl_container_open_stream(sl_container *container, size_t index, sl_error *err) {
    sl_byte_stream *stream = container->archive
                                 ? sl_archive_open_entry(container->archive, container->entry_indexes[index], err)
                             : container->is_cached ? sl_stream_from_memory(sl_buffer_to_text(&container->head))
                                                    : sl_stream_from_file(container->fd, container->path);
    if (!stream) return nullptr;
    for (int layer = 0; layer < MAX_GZIP_LAYERS; layer++) {
        sl_text head;
        if (!sl_stream_peek(stream, &head, err)) {
            sl_stream_free(stream);
            return nullptr;
        }
        if (sl_is_gzip(head)) stream = sl_stream_gunzip(stream);
    }
    member_stream *member = sl_alloc(1, sizeof *member);
    *member = (member_stream){.stream = {.read = read_member, .release = release_member_stream, .inner = stream},
                              .container = container,
                              .index = index,
                              .digester = sl_digester_new()};
    container->has_digest = false;
    return &member->stream;
}

static const char *const IGNORED_PATTERNS[] = {".*",         "~$*",   "*.crdownload", "*.part",      "*.partial",
                                               "*.filepart", "*.tmp", "Thumbs.db",    "desktop.ini", "__MACOSX"};

bool sl_is_ignored_path(const char *path) {
    for (const char *component = path; component; component = strchr(component, '/')) {
        component += strspn(component, "/");
        if (strncmp(component, "./", 2) == 0 || strncmp(component, "../", 3) == 0) continue;
        for (size_t i = 0; i < SL_COUNT(IGNORED_PATTERNS); i++)
            if (fnmatch(IGNORED_PATTERNS[i], component, FNM_CASEFOLD | FNM_PATHNAME | FNM_LEADING_DIR) == 0)
                return true;
    }
    return false;
}

static int compare_entry_names(const void *a, const void *b, void *context) {
    const sl_names *names = context;
    return strcmp(names->items[*(const size_t *)a], names->items[*(const size_t *)b]);
}

static bool list_members(sl_container *container, sl_error *err) {
    sl_names names = sl_archive_get_entry_names(container->archive);
    container->member_count = 0;
    for (size_t i = 0; i < names.count; i++)
        if (*basename(names.items[i]) && !sl_is_ignored_path(names.items[i])) /* a directory has an empty basename */
            *SL_APPEND(container->entry_indexes, container->member_count) = i;
    if (container->member_count == 0) {
        sl_error_set(err, SL_BAD_DATA, "the archive holds no files");
        return sl_fail_hint(err, "Export it again, under the same name.");
    }
    size_t *indexes = container->entry_indexes;
    qsort_r(indexes, container->member_count, sizeof *indexes, compare_entry_names, &names);
    for (size_t i = 1; i < container->member_count; i++) {
        if (compare_entry_names(&indexes[i - 1], &indexes[i], &names) != 0) continue;
        sl_error_set(err, SL_BAD_DATA, "the archive holds two files named \"%s\"", names.items[indexes[i]]);
        return sl_fail_hint(err, "Pack them again under different names.");
    }
    return true;
}

static bool open_and_list_members(sl_container *container, sl_error *err) {
    struct stat status;
    sl_buffer *head = &container->head;
    if (fstat(container->fd, &status) != 0) return sl_fail_errno(err, "cannot read %s", container->path);
    container->size = (uint64_t)status.st_size;
    const size_t read_size = container->size <= MAX_CACHED_SIZE ? container->size + 1 : SL_PEEK_SIZE;
    if (!sl_read_at(container->fd, sl_buffer_reserve(head, read_size), read_size, 0, &head->len, container->path, err))
        return false;
    container->is_cached = head->len < read_size;
    if (!sl_is_zip(sl_buffer_to_text(head))) return true;
    container->archive = sl_archive_open(container->fd, err);
    if (!container->archive) return false;
    if (!sl_is_document(container->archive)) return list_members(container, err);
    sl_archive_free(container->archive);
    container->archive = nullptr;
    return true;
}

sl_container *sl_container_adopt_file(int fd, const char *path, sl_error *err) {
    sl_container *container = sl_alloc(1, sizeof *container);
    container->fd = fd;
    const size_t size = strlen(path) + 1;
    container->path = memcpy(sl_alloc(size, 1), path, size);
    container->member_count = 1;
    if (open_and_list_members(container, err)) return container;
    sl_container_free(container);
    return nullptr;
}

sl_container *sl_container_open(const char *path, sl_error *err) {
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* opening a FIFO must not block */
    if (fd >= 0) return sl_container_adopt_file(fd, path, err);
    sl_error_set_errno(err, "cannot read %s", path);
    return nullptr;
}

size_t sl_container_get_member_count(const sl_container *container) { return container->member_count; }

const char *sl_container_get_member_name(const sl_container *container, size_t index) {
    assert(index < container->member_count);
    if (!container->archive) return nullptr;
    return sl_archive_get_entry_names(container->archive).items[container->entry_indexes[index]];
}

bool sl_container_get_digest(sl_container *container, size_t index, sl_digest *out, sl_error *err) {
    if (!container->has_digest || container->digest_index != index) {
        sl_error read_err = {};
        sl_byte_stream *stream = sl_container_open_stream(container, index, &read_err);
        const bool unpacked = stream && sl_stream_drain(stream, &read_err);
        sl_stream_free(stream);
        if (read_err.status == SL_BAD_DATA) return sl_digest_file(container->path, out, err);
        if (!unpacked) {
            *err = read_err;
            return false;
        }
    }
    *out = container->digest;
    return true;
}

void sl_container_free(sl_container *container) {
    if (!container) return;
    sl_archive_free(container->archive);
    close(container->fd);
    sl_buffer_free(&container->head);
    free(container->entry_indexes);
    free(container->path);
    free(container);
}
