#include "base/spool.h"

#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

static const char temp_file_name[] = "a temporary file";
static const char *spill_directory;

void sl_set_spool_directory(const char *directory) { spill_directory = directory; }

static bool spill_tail(sl_spool *spool, sl_error *err) {
    const char *directory = spill_directory ? spill_directory : getenv("TMPDIR");
    const int fd =
        spool->spilled_size ? spool->fd : sl_open_scratch_file(directory && *directory ? directory : "/tmp", err);
    if (fd < 0) return false;
    const uint64_t offset = spool->spilled_size;
    const size_t len = spool->tail.len;
    spool->fd = fd;
    spool->spilled_size += len;
    spool->tail.len = 0;
    return sl_write_at(fd, spool->tail.data, len, offset, temp_file_name, err);
}

static uint64_t get_block_start(const sl_spool *spool, size_t block_index) {
    if (block_index > spool->block_count) return sl_spool_get_size(spool);
    return block_index ? spool->block_ends[block_index - 1] : 0;
}

bool sl_spool_flush(sl_spool *spool, sl_error *err) {
    if (sl_spool_get_size(spool) - get_block_start(spool, spool->block_count) < SL_SPOOL_BLOCK_SIZE) return true;
    *SL_APPEND(spool->block_ends, spool->block_count) = sl_spool_get_size(spool);
    return spool->tail.len < SL_MIB || spill_tail(spool, err);
}

bool sl_spool_add(sl_spool *spool, sl_text records, sl_error *err) {
    sl_buffer_add_text(&spool->tail, records);
    return sl_spool_flush(spool, err);
}

/* A block is never split between the file and the tail. */
bool sl_spool_read(const sl_spool *spool, size_t *block_index, size_t min_size, sl_buffer *out, sl_error *err) {
    for (out->len = 0; out->len < min_size && *block_index <= spool->block_count;) {
        const uint64_t start = get_block_start(spool, *block_index);
        const size_t len = get_block_start(spool, ++*block_index) - start;
        size_t read_size = len;
        char *data = sl_buffer_reserve(out, len);
        if (start >= spool->spilled_size)
            memcpy(data, sl_buffer_to_text(&spool->tail).data + (start - spool->spilled_size), len);
        else if (!sl_read_at(spool->fd, data, len, start, &read_size, temp_file_name, err)) return false;
        if (read_size != len) return sl_fail(err, SL_BAD_ENVIRONMENT, "%s is truncated", temp_file_name);
        out->len += len;
    }
    return true;
}

bool sl_spool_append(sl_spool *spool, const sl_spool *source, sl_error *err) {
    sl_buffer block = {};
    bool ok = true;
    for (size_t block_index = 0; ok && block_index <= source->block_count;)
        ok = sl_spool_read(source, &block_index, SL_SPOOL_BLOCK_SIZE, &block, err) &&
             sl_spool_add(spool, sl_buffer_to_text(&block), err);
    sl_buffer_free(&block);
    return ok;
}

void sl_spool_free(sl_spool *spool) {
    free(spool->block_ends);
    if (spool->spilled_size) close(spool->fd);
    sl_buffer_free(&spool->tail);
    *spool = (sl_spool){};
}
