#include "base/memory_limit.h"

#include "base/memory.h"

/* Below this size, a structure is smaller than the program's fixed buffers. */
static const size_t MIN_LIMIT = 4 * SL_MIB;

static size_t limit = SIZE_MAX;

void sl_set_unspillable_limit(size_t memory_size) { limit = SL_MAX(memory_size / 2, MIN_LIMIT); }

bool sl_check_unspillable_size(size_t size, const char *contents, const char *table, sl_error *err) {
    if (size <= limit) return true;
    sl_error_set(err, SL_BAD_ENVIRONMENT,
                 "%s%s%s%s cannot spill to disk, and need more than the %zu MiB that --memory allows them",
                 table ? "table \"" : "", table ? table : "", table ? "\": " : "", contents, limit / SL_MIB);
    return sl_fail_hint(err, "Run again with a --memory well above %zuM: they may use half of it.", 2 * limit / SL_MIB);
}
