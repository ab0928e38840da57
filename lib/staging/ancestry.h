/* ancestry.h: the sequence of changes that produced a staging directory. Each change gets a random id, since times and
 * run numbers repeat when a restored directory stages the same exports again. The processed manifest copies the
 * ancestry and each receipt stores a revision, so load can tell whether staging continues what a warehouse received. */
#pragma once
#include "base/arena.h"
#include "base/digest.h"
#include "base/error.h"

typedef struct {
    sl_digest *ids; /* oldest first; empty if nothing was ever staged */
    size_t count;
    bool starts_at_version_1; /* ids[0] is the digest of a manifest of format version 1, which has no ancestry */
} sl_ancestry;

/* The first and last id of an ancestry. Both are zero if it is empty or unknown. */
typedef struct {
    sl_digest first, last;
} sl_revision;

[[nodiscard]] bool sl_generate_random_id(sl_digest *out, sl_error *err);
/* Appends a random id to a copy of ancestry->ids in `arena`. */
[[nodiscard]] bool sl_ancestry_extend(sl_ancestry *ancestry, sl_arena *arena, sl_error *err);
sl_revision sl_ancestry_get_revision(const sl_ancestry *ancestry);
/* Returns whether `ancestry` passed through `revision`. A zero revision was recorded before ancestries existed, and
 * only an ancestry that starts at version 1 can continue it. */
bool sl_ancestry_continues(const sl_ancestry *ancestry, sl_revision revision);
