#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/memory.h"

bool sl_read_at(int fd, void *data, size_t len, uint64_t offset, size_t *bytes_read, const char *name, sl_error *err) {
    for (*bytes_read = 0; *bytes_read < len;) {
        const ssize_t result = pread(fd, (char *)data + *bytes_read, len - *bytes_read, (off_t)(offset + *bytes_read));
        if (result == 0) break;
        if (result < 0 && errno != EINTR) return sl_fail_errno(err, "cannot read %s", name);
        if (result > 0) *bytes_read += (size_t)result;
    }
    return true;
}

bool sl_write_at(int fd, const void *data, size_t len, uint64_t offset, const char *name, sl_error *err) {
    for (size_t written = 0; written < len;) {
        const ssize_t result = pwrite(fd, (const char *)data + written, len - written, (off_t)(offset + written));
        if (result < 0 && errno != EINTR) return sl_fail_errno(err, "cannot write %s", name);
        if (result > 0) written += (size_t)result;
    }
    return true;
}

/* Reads a file block by block into `digester`, or appends it to *buffer if `digester` is NULL. */
static bool read_blocks(const char *path, size_t max_size, sl_buffer *buffer, sl_digester *digester, sl_error *err) {
    const size_t block_size = 256 * SL_KIB;
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return sl_fail_errno(err, "cannot read %s", path);
    bool ok = true;
    for (size_t total = 0, bytes_read = block_size; ok && bytes_read == block_size; total += bytes_read) {
        char *target = sl_buffer_reserve(buffer, block_size);
        ok = sl_read_at(fd, target, block_size, total, &bytes_read, path, err);
        if (digester) sl_digester_add(digester, target, bytes_read);
        else buffer->len += bytes_read;
        if (ok && total + bytes_read > max_size) {
            errno = EFBIG;
            ok = sl_fail_errno(err, "cannot read %s, which is over the limit of %zu bytes", path, max_size);
        }
    }
    const int saved_errno = errno;
    close(fd);
    errno = saved_errno;
    return ok;
}

bool sl_read_file(const char *path, size_t max_size, sl_buffer *out, sl_error *err) {
    return read_blocks(path, max_size, out, nullptr, err);
}

bool sl_digest_file(const char *path, sl_digest *out, sl_error *err) {
    sl_buffer block = {};
    sl_digester *digester = sl_digester_new();
    const bool ok = read_blocks(path, SIZE_MAX, &block, digester, err);
    *out = sl_digester_get_digest(digester);
    sl_digester_free(digester);
    sl_buffer_free(&block);
    return ok;
}

int64_t sl_timespec_to_ns(struct timespec time) {
    return (int64_t)((uint64_t)time.tv_sec * 1000000000U + (uint64_t)time.tv_nsec);
}

sl_file_signature sl_make_file_signature(const struct stat *status) {
    return (sl_file_signature){.inode = status->st_ino,
                               .size = (uint64_t)status->st_size,
                               .mtime = sl_timespec_to_ns(status->st_mtim),
                               .ctime = sl_timespec_to_ns(status->st_ctim)};
}

sl_file_signature sl_get_file_signature(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 ? sl_make_file_signature(&status) : (sl_file_signature){};
}

bool sl_file_signature_equal(sl_file_signature a, sl_file_signature b) { return memcmp(&a, &b, sizeof a) == 0; }

bool sl_create_directory(const char *path, sl_error *err) {
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode)) return true;
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    const char *parent = dirname(copy);
    if (strcmp(parent, path) != 0 && !sl_create_directory(parent, err)) return false;
    if (mkdir(path, 0700) != 0 && (errno != EEXIST || stat(path, &status) != 0 || !S_ISDIR(status.st_mode)))
        return sl_fail_errno(err, "cannot create the directory %s", path);
    return sl_sync_directory(parent, err);
}

bool sl_sync_directory(const char *path, sl_error *err) {
    const int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* EINVAL: the file system does not support fsync on a directory. */
    const bool ok = (fd >= 0 && (fsync(fd) == 0 || errno == EINVAL)) || sl_fail_errno(err, "cannot sync %s", path);
    if (fd >= 0) close(fd);
    return ok;
}

int sl_open_scratch_file(const char *directory, sl_error *err) {
    if (!directory) directory = getenv("TMPDIR");
    if (!directory || !*directory) directory = "/tmp";
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/.scratch-XXXXXX", directory);
    const int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0) sl_error_set_errno(err, "cannot create a scratch file in %s", directory);
    else unlink(path);
    return fd;
}
