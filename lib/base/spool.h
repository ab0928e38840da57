/* spool.h: a sequence of records stored for later in the same run. Spills to a temporary file above 1 MiB.
 * A zeroed struct is an empty spool. Not thread-safe. */
#pragma once
#include "base/buffer.h"

enum { SL_SPOOL_BLOCK_SIZE = 128 << 10 };

typedef struct {
    sl_buffer tail; /* the bytes that follow those in the file; a writer may append to it, then call sl_spool_flush */
    uint64_t spilled_size;
    uint64_t *block_ends; /* record boundaries, at least SL_SPOOL_BLOCK_SIZE apart */
    size_t block_count;
    int fd; /* open if `spilled_size` is not 0 */
} sl_spool;

static inline uint64_t sl_spool_get_size(const sl_spool *spool) { return spool->spilled_size + spool->tail.len; }

/* Sets the directory of every spool's temporary file. The default is $TMPDIR, or /tmp. */
void sl_set_spool_directory(const char *directory);
/* Bounds the size of `tail`, which must end with a complete record. Reading does not require a final flush. */
[[nodiscard]] bool sl_spool_flush(sl_spool *spool, sl_error *err);
[[nodiscard]] bool sl_spool_add(sl_spool *spool, sl_text records, sl_error *err);
/* Replaces *out with complete records from *block_index (initially 0) until it holds at least `min_size` bytes. *out is
 * empty at the end of the spool. */
[[nodiscard]] bool sl_spool_read(const sl_spool *spool, size_t *block_index, size_t min_size, sl_buffer *out,
                                 sl_error *err);
[[nodiscard]] bool sl_spool_append(sl_spool *spool, const sl_spool *source, sl_error *err);
void sl_spool_free(sl_spool *spool); /* leaves the spool empty and reusable */
