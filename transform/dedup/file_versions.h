/* file_versions.h: the versions of a file, which arrive under one name. */
#pragma once
#include "transform/dedup/deduplicator.h"

/* Sets each input's first_version, and its merge_set to the same. */
void sl_find_first_versions(sl_scanner *scanner);
/* Sets dedup->successors. Call it again after a hold. */
void sl_find_successors(sl_deduplicator *dedup);
/* With no key and no `mode`: holds back each version that lacks a valid row of the last one that is not held. */
[[nodiscard]] bool sl_hold_incomplete_versions(sl_deduplicator *dedup, sl_error *err);
