/* spill_buffer.h: an append-only byte buffer with random-access reads and bounded memory. The first `memory_limit`
 * bytes stay in memory; the rest spill to a temporary file. */
#pragma once
#include "base/arena.h"
#include "base/buffer.h"

/* Set `memory_limit` and zero the other fields. */
typedef struct {
    size_t memory_limit;
    sl_buffer memory;
    uint64_t spilled_size;
    int fd; /* valid if spilled_size > 0 */
} sl_spill_buffer;

/* A per-thread cache of recently read file pages. Initialize the pointer to NULL; release it with free(). */
typedef struct sl_spill_cache sl_spill_cache;

[[nodiscard]] bool sl_spill_append(sl_spill_buffer *spill, const void *data, size_t len, sl_error *err);
const char *sl_spill_read_file(const sl_spill_buffer *spill, uint64_t offset, size_t len, sl_spill_cache **cache,
                               sl_arena *arena, sl_error *err);
void sl_spill_free(sl_spill_buffer *spill);

static inline uint64_t sl_spill_get_size(const sl_spill_buffer *spill) {
    return spill->memory.len + spill->spilled_size;
}

/* The range must lie within the data of one sl_spill_append. The result is unaligned and may be allocated in `arena`.
 * Returns NULL and sets *err on failure. */
static inline const char *sl_spill_read(const sl_spill_buffer *spill, uint64_t offset, size_t len,
                                        sl_spill_cache **cache, sl_arena *arena, sl_error *err) {
    if (offset < spill->memory.len) return spill->memory.data + offset;
    return sl_spill_read_file(spill, offset - spill->memory.len, len, cache, arena, err);
}
