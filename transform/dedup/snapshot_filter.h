/* snapshot_filter.h: limits the work on older snapshots to the keys that the newer ones leave unresolved, because their
 * row is rejected or may be cut off. */
#pragma once
#include "transform/scan/batch.h"

/* Sets skip[row] for the rows of a background snapshot that no newer one needs, and adds the keys that the others leave
 * unresolved to the input's `unresolved_keys`. An empty key is incomplete. */
void sl_filter_snapshot_rows(sl_batch *batch, const sl_text *keys, bool ends_unterminated, uint8_t *skip);
