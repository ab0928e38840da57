/* grouping.h: decides how the rows of a pass form groups, which one version replaces together (replace_by). */
#pragma once
#include "transform/scan/batch.h"

typedef enum {
    SL_NO_GROUPS,
    SL_WATCHED_GROUPS,  /* nothing is replaced, but the key's first column is checked for partial groups */
    SL_PREFIX_GROUPS,   /* the columns are a prefix of the key, so the sort by key brings each group together */
    SL_SEPARATE_GROUPS, /* the versions are sorted by group first, and then again by key */
} sl_group_mode;

typedef struct {
    sl_group_mode mode;
    sl_tuple columns;
} sl_grouping;

static inline bool sl_replaces_groups(const sl_grouping *grouping) { return grouping->mode >= SL_PREFIX_GROUPS; }

/* Allocates in the scanner's arena. */
sl_grouping sl_choose_grouping(sl_scanner *scanner);
/* After a scan with `unnest`: if elements hid a column that the groups were taken to get from the outer row, records
 * that in scanner->hidden_columns and returns true. The groups must then be chosen again. */
bool sl_find_hidden_group_columns(sl_scanner *scanner);
/* Returns each row's encoded group; empty where a column is NULL or invalid. */
sl_text *sl_encode_groups(sl_batch *batch, const sl_grouping *grouping);
