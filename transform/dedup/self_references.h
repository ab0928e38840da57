/* self_references.h: foreign keys of a table to itself. A version whose parent is not kept is excluded, which may in
 * turn orphan other rows. It keeps some dozens of bytes in memory for each row. */
#pragma once
#include "transform/dedup/deduplicator.h"

[[nodiscard]] bool sl_exclude_self_orphans(sl_deduplicator *dedup, sl_error *err);
