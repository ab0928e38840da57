#include "stage/formats/xlsx/spill_buffer.h"

#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

enum { CACHE_PAGE_SIZE = 2048, CACHE_PAGE_COUNT = 1024 };

static const char TEMP_FILE_NAME[] = "a workbook's temporary file (set TMPDIR to move it)";

struct sl_spill_cache {
    uint64_t page_numbers[CACHE_PAGE_COUNT]; /* 1-based; 0 is an empty slot */
    char pages[CACHE_PAGE_COUNT][CACHE_PAGE_SIZE];
};

bool sl_spill_append(sl_spill_buffer *spill, const void *data, size_t len, sl_error *err) {
    if (len == 0) return true;
    if (spill->spilled_size == 0 && spill->memory.len + len <= spill->memory_limit) {
        sl_buffer_add(&spill->memory, data, len);
        return true;
    }
    if (spill->spilled_size == 0 && (spill->fd = sl_open_scratch_file(nullptr, err)) < 0) return false;
    spill->spilled_size += len;
    return sl_write_at(spill->fd, data, len, spill->spilled_size - len, TEMP_FILE_NAME, err);
}

const char *sl_spill_read_file(const sl_spill_buffer *spill, uint64_t offset, size_t len, sl_spill_cache **cache,
                               sl_arena *arena, sl_error *err) {
    if (!*cache) *cache = sl_alloc(1, sizeof **cache);
    char *const copy = sl_arena_alloc_bytes(arena, len);
    for (size_t copied = 0; copied < len;) {
        const uint64_t page = (offset + copied) / CACHE_PAGE_SIZE;
        const size_t slot = page % CACHE_PAGE_COUNT, page_offset = (offset + copied) % CACHE_PAGE_SIZE;
        size_t read_size = 0;
        if ((*cache)->page_numbers[slot] != page + 1 &&
            !sl_read_at(spill->fd, (*cache)->pages[slot], CACHE_PAGE_SIZE, page * CACHE_PAGE_SIZE, &read_size,
                        TEMP_FILE_NAME, err))
            return nullptr;
        (*cache)->page_numbers[slot] = page + 1;
        const size_t n = SL_MIN(len - copied, CACHE_PAGE_SIZE - page_offset);
        sl_put_bytes(copy + copied, (*cache)->pages[slot] + page_offset, n);
        copied += n;
    }
    return copy;
}

void sl_spill_free(sl_spill_buffer *spill) {
    if (spill->spilled_size) close(spill->fd);
    sl_buffer_free(&spill->memory);
}
