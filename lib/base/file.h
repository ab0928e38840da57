/* file.h: full reads and writes, directories and scratch files. `name` is used only in error messages. */
#pragma once
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/digest.h"

/* Reads `len` bytes, or fewer at end of file, and sets *bytes_read. */
[[nodiscard]] bool sl_read_at(int fd, void *data, size_t len, uint64_t offset, size_t *bytes_read, const char *name,
                              sl_error *err);
[[nodiscard]] bool sl_write_at(int fd, const void *data, size_t len, uint64_t offset, const char *name, sl_error *err);
/* Appends the file to *out. On failure errno is preserved: ENOENT if missing, EFBIG if over `max_size`. */
[[nodiscard]] bool sl_read_file(const char *path, size_t max_size, sl_buffer *out, sl_error *err);
[[nodiscard]] bool sl_digest_file(const char *path, sl_digest *out, sl_error *err);

/* File metadata from stat(). Unlike `mtime`, `ctime` cannot be set back by a program. Has no padding bytes. */
typedef struct {
    uint64_t inode, size;
    int64_t mtime, ctime; /* in nanoseconds */
} sl_file_signature;

int64_t sl_timespec_to_ns(struct timespec time);
sl_file_signature sl_make_file_signature(const struct stat *status);
/* Follows symbolic links. Returns all zeros, which no file has, if stat() fails. */
sl_file_signature sl_get_file_signature(const char *path);
bool sl_file_signature_equal(sl_file_signature a, sl_file_signature b);

/* Like mkdir -p with mode 0700. Syncs the parent of each new directory. */
[[nodiscard]] bool sl_create_directory(const char *path, sl_error *err);
[[nodiscard]] bool sl_sync_directory(const char *path, sl_error *err);
/* Opens an unlinked file in `directory`, or in $TMPDIR or /tmp if that is NULL. Returns -1 on failure. */
int sl_open_scratch_file(const char *directory, sl_error *err);
