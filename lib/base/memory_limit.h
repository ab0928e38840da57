/* memory_limit.h: the process-wide limit on one data structure that cannot spill to disk. */
#pragma once
#include <stddef.h>

#include "base/error.h"

/* `memory_size` is the value of --memory that the limit follows from. Call it before any thread starts; without a call
 * there is no limit. */
void sl_set_unspillable_limit(size_t memory_size);
/* Returns false and sets *err if `size` bytes exceed the limit. `contents` is a plural noun phrase, and `table` may be
 * NULL. */
[[nodiscard]] bool sl_check_unspillable_size(size_t size, const char *contents, const char *table, sl_error *err);
