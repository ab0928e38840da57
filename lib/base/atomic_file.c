#include "base/atomic_file.h"

#include <assert.h>
#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

static const size_t WRITE_BUFFER_SIZE = 128 * SL_KIB;
static const size_t WRITEBACK_SIZE = 4 * SL_MIB;

struct sl_output {
    sl_buffer path, temp_path, buffer;
    int fd; /* -1 after close: a run may have more outputs than the open file limit */
    uint64_t written_size, writeback_offset;
    sl_digester *digester;
    bool is_cache, synced, published;
};

sl_output *sl_output_open(const char *path, sl_error *err) {
    sl_output *output = sl_alloc(1, sizeof *output);
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    sl_buffer_printf(&output->path, "%s", path);
    sl_buffer_printf(&output->temp_path, "%.*s.%s.new", (int)(name - path), path, name);
    output->digester = sl_digester_new();
    output->fd = open(output->temp_path.data, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (output->fd >= 0) return output;
    sl_error_set_errno(err, "cannot create %s", path);
    sl_output_free(output);
    return nullptr;
}

sl_output *sl_output_open_cache(const char *path, sl_error *err) {
    sl_output *output = sl_output_open(path, err);
    if (output) output->is_cache = true;
    return output;
}

static void start_writeback(sl_output *output) {
    if (output->is_cache) return;
    /* An optimization only: fsync reports any failure again. */
    sync_file_range(output->fd, (off_t)output->writeback_offset,
                    (off_t)(output->written_size - output->writeback_offset), SYNC_FILE_RANGE_WRITE);
    output->writeback_offset = output->written_size;
}

static bool write_unbuffered(sl_output *output, const void *data, size_t len, sl_error *err) {
    if (len == 0) return true;
    if (!sl_write_at(output->fd, data, len, output->written_size, output->path.data, err)) return false;
    sl_digester_add(output->digester, data, len);
    output->written_size += len;
    if (output->written_size - output->writeback_offset >= WRITEBACK_SIZE) start_writeback(output);
    return true;
}

static bool flush_buffer(sl_output *output, sl_error *err) {
    const size_t len = output->buffer.len;
    output->buffer.len = 0;
    return write_unbuffered(output, output->buffer.data, len, err);
}

bool sl_output_write(sl_output *output, const void *data, size_t len, sl_error *err) {
    assert(output->fd >= 0);
    if (len >= WRITE_BUFFER_SIZE / 2) return flush_buffer(output, err) && write_unbuffered(output, data, len, err);
    sl_buffer_add(&output->buffer, data, len);
    return output->buffer.len < WRITE_BUFFER_SIZE || flush_buffer(output, err);
}

bool sl_output_write_at(const sl_output *output, const void *data, size_t len, uint64_t offset, sl_error *err) {
    return sl_write_at(output->fd, data, len, offset, output->path.data, err);
}

bool sl_output_close(sl_output *output, sl_error *err) {
    if (output->fd < 0) return true;
    if (!flush_buffer(output, err)) return false;
    sl_buffer_free(&output->buffer);
    start_writeback(output);
    const int fd = output->fd;
    output->fd = -1;
    return close(fd) == 0 || sl_fail_errno(err, "cannot write %s", output->path.data);
}

bool sl_output_sync(sl_output *output, sl_error *err) {
    if (output->synced) return true;
    if (!sl_output_close(output, err)) return false;
    if (output->is_cache) return true;
    /* Linux reports an unseen writeback error even to a descriptor that is opened later. */
    const int fd = open(output->temp_path.data, O_WRONLY | O_CLOEXEC);
    output->synced = (fd >= 0 && fsync(fd) == 0) || sl_fail_errno(err, "cannot sync %s", output->path.data);
    if (fd >= 0) close(fd);
    return output->synced;
}

bool sl_output_publish(sl_output *output, sl_error *err) {
    if (!sl_output_sync(output, err)) return false;
    /* ext4 flushes a file that is renamed over another. If unlink fails, rename reports the cause. */
    if (output->is_cache) unlink(output->path.data);
    output->published = rename(output->temp_path.data, output->path.data) == 0;
    return output->published || sl_fail_errno(err, "cannot replace %s", output->path.data);
}

void sl_output_free(sl_output *output) {
    if (!output) return;
    if (output->fd >= 0) close(output->fd);
    if (!output->published) unlink(output->temp_path.data);
    sl_buffer_free(&output->path);
    sl_buffer_free(&output->temp_path);
    sl_buffer_free(&output->buffer);
    sl_digester_free(output->digester);
    free(output);
}

void sl_remove_unpublished_files(const char *directory) {
    sl_buffer pattern = {};
    glob_t matches = {};
    sl_buffer_printf(&pattern, "%s/.*.new", directory);
    glob(sl_buffer_to_string(&pattern), GLOB_NOSORT, nullptr, &matches);
    for (size_t i = 0; i < matches.gl_pathc; i++) unlink(matches.gl_pathv[i]);
    globfree(&matches);
    sl_buffer_free(&pattern);
}

uint64_t sl_output_get_size(const sl_output *output) { return output->written_size + output->buffer.len; }

sl_digest sl_output_get_digest(const sl_output *output) { return sl_digester_get_digest(output->digester); }

const char *sl_output_get_temp_path(const sl_output *output) { return output->temp_path.data; }

bool sl_replace_file(const char *path, const void *data, size_t len, sl_error *err) {
    char directory[PATH_MAX];
    snprintf(directory, sizeof directory, "%s", path);
    sl_output *output = sl_output_open(path, err);
    const bool ok = output && sl_output_write(output, data, len, err) && sl_output_publish(output, err) &&
                    sl_sync_directory(dirname(directory), err);
    sl_output_free(output);
    return ok;
}
