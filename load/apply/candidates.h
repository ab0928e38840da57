/* candidates.h: locates a plan's stale rows in the warehouse, and lists them in a temporary table.
 * Call order: open, other operations, close (also after a failure). */
#pragma once
#include "load/apply/apply.h"

#define SL_CANDIDATES_TABLE SL_INTERNAL_PREFIX "candidates"
#define SL_CANDIDATE_NUMBER SL_INTERNAL_PREFIX "candidate" /* a column; counts from 0 */

typedef struct {
    sl_load *load;
    sl_load_plan *plan;
    size_t count;
    uint8_t *marks;         /* by candidate number; initially 0 */
    sl_spool fingerprints;  /* in the order of the numbers */
    sl_spool keys;          /* CSV records, in the same order */
    sl_names id_columns;    /* of the temporary table; they identify a row */
    sl_names id_sql;        /* the same values as expressions over `t` */
    const char *match_sql;  /* the condition that row `t` is candidate `d` */
    const char *joined_sql; /* a FROM clause of the candidates `d` and their rows `t` */
} sl_candidates;

/* Removes from the plan the stale rows that the table no longer has. Creates no table if out->count is 0. */
[[nodiscard]] bool sl_candidates_open(sl_candidates *out, sl_load *load, sl_load_plan *plan, sl_error *err);
/* Sets `mark` on each candidate whose number `query` returns. */
[[nodiscard]] bool sl_candidates_mark(sl_candidates *self, const char *query, uint8_t mark, sl_error *err);
/* Keeps in the temporary table only the marked candidates, or only the unmarked ones. */
[[nodiscard]] bool sl_candidates_restrict(const sl_candidates *self, bool keep_marked, sl_error *err);
/* Appends the fingerprints of the marked, or the unmarked, candidates to *out. */
[[nodiscard]] bool sl_candidates_get_fingerprints(const sl_candidates *self, bool marked, sl_spool *out, sl_error *err);
/* Replaces plan->stale_keys with the keys of the marked candidates. */
[[nodiscard]] bool sl_candidates_save_marked_keys(const sl_candidates *self, sl_error *err);
/* Drops the temporary table if `ok`. Returns false if `ok` is false or that fails. */
[[nodiscard]] bool sl_candidates_close(sl_candidates *self, bool ok, sl_error *err);

/* Returns the condition that someone filled a column of `t` that has no source and no default; NULL if there is no such
 * column. */
const char *sl_build_annotated_condition(sl_warehouse *w, const sl_load_plan *plan);
/* An sl_fingerprint_filter whose context is a plan: uncounts a stale row, and appends its tombstone to `log`. */
void sl_remove_stale_row(void *plan, sl_row_fingerprint loaded, sl_buffer *log);
