/* merge.h: the SQL fragments of one table's merge. Alias `t` is the target table and `s` the changes. */
#pragma once
#include "load/apply/apply.h"

#define SL_CHANGES_TABLE SL_INTERNAL_PREFIX "changes"

typedef struct {
    sl_load *load;
    sl_warehouse *w;
    sl_load_plan *plan;
    const sl_load_target *target;
    sl_row_schema changes_schema;
    sl_join_strategy join_strategy;     /* for a join on `key_match` */
    const char *source;                 /* the changes with generated ids resolved, without an alias */
    const char *key_match;              /* t and s have equal keys; NULL if no row of t can match */
    const char *replace_condition;      /* t is not a newer row from another writer */
    sl_names columns;                   /* set by the UPDATE */
    sl_names values, change_conditions; /* per column: the new value; true if it differs from t */
} sl_merge;

/* Creates SL_CHANGES_TABLE from `changes`, which are records of plan->changes. */
[[nodiscard]] bool sl_create_changes_table(const sl_merge *merge, const sl_spool *changes, sl_error *err);
[[nodiscard]] bool sl_drop_changes_table(const sl_merge *merge, sl_error *err);
/* Updates and inserts from SL_CHANGES_TABLE, whatever the target holds, and then drops that table. */
[[nodiscard]] bool sl_apply_changes_table(const sl_merge *merge, sl_error *err);
/* Applies the changes as the receipts predict, if the table allows it. Unless it sets *is_complete, it has at most
 * updated some rows, and all changes must still be applied. */
[[nodiscard]] bool sl_merge_directly(sl_merge *merge, bool *is_complete, sl_error *err);
/* Releases the UNIQUE values that move from one changed row to another, which would make a plain UPDATE fail. Changes
 * nothing if they cannot be released. */
[[nodiscard]] bool sl_resolve_unique_swaps(const sl_merge *merge, sl_error *err);
/* Returns the value of merge->replace_condition. */
const char *sl_build_replace_condition(const sl_merge *merge);
/* Marks the changes that may replace a newer row, and drops from the receipt the rows for which another writer has a
 * newer version. */
[[nodiscard]] bool sl_resolve_version_conflicts(const sl_merge *merge, sl_error *err);
/* Removes the changes that a row that stays prevents, if this table or a parent is in load->blocked_tables. */
[[nodiscard]] bool sl_remove_blocked_changes(const sl_merge *merge, sl_error *err);
/* Sets *out to `(columns)=(values)` of the first change that satisfies `filter`, or to NULL. */
[[nodiscard]] bool sl_describe_change(const sl_merge *merge, const char *filter, const char **out, sl_error *err);
/* Returns the condition that change `s` replaces row `t` and differs from it. Needs `key_match` and a column. */
const char *sl_build_update_condition(const sl_merge *merge);
/* Returns the UPDATE for the changes that satisfy `filter`; NULL if it would set no column. `modifier` follows the
 * keyword. */
const char *sl_build_update_sql(const sl_merge *merge, const char *modifier, const char *filter);
/* Returns an expression for the maximum of `column` over the table and the changes. */
const char *sl_build_max_sql(const sl_merge *merge, const char *column);
