/* manifest_index.h: an index of all manifest entries by export name. A name has one version per run in which its
 * content changed. A version has one entry per source and set of parse settings; the entries that the config selects
 * are active, and the others are inactive. */
#pragma once
#include "staging/staging.h"

/* The rule of the note entry that holds a part which its snapshot's newest run lacks (snapshot_parts.h). */
#define SL_MISSING_PART_RULE "ambiguous"

/* A view sorted by name, then by run. The entries must outlive it. */
typedef struct {
    const sl_manifest_entry **items;
    size_t count;
} sl_history;

/* Indexes the entries of `staging` in any state, followed by those of `added`. Omits the holds of missing parts, which
 * are no versions. Allocates in `arena`. */
sl_history sl_history_new(const sl_staging *staging, sl_history added, sl_arena *arena);
sl_history sl_history_find_by_name(sl_history history, const char *name);
/* Returns the entries of the members of the archive `name`. */
sl_history sl_history_find_members(sl_history history, const char *name);
/* These remove and return the entries of the first name, or of a name's first version. *history must not be empty. */
sl_history sl_history_pop_name(sl_history *history);
sl_history sl_history_pop_version(sl_history *history);

/* `history` must cover one name. Returns the entries of its latest version that is not forgotten. */
sl_history sl_history_find_latest(sl_history history);
bool sl_history_is_forgotten(sl_history history, sl_digest content);

/* Returns the entry of `version` that best matches the settings of `source`, or NULL if there is none. */
const sl_manifest_entry *sl_history_find_best_entry(sl_history version, const sl_source *source);
/* Returns false if parsing the export again for `source` could give a different result. */
bool sl_entry_is_current(const sl_manifest_entry *entry, const sl_source *source);
sl_digest sl_hash_known_names(const sl_source *source);
