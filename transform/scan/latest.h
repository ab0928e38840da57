/* latest.h: makes the timestamps that `latest` names comparable as instants. */
#pragma once
#include "transform/scan/batch.h"

/* Sets the slots of plan->latest from those of plan->latest_values. A timestamp with an offset becomes the monotonic
 * local time of its instant in plan->zone. Every other value is unchanged, so a batch without offsets is not copied. */
void sl_compute_latest(sl_batch *batch);
/* With `history`: converts valid_from in the same way, so that the rows are in the order of their instants. */
void sl_normalize_valid_from(sl_batch *batch);
