/* deletion.c: deletes stale rows, except those that another project, another row or a person still needs. */
#include <inttypes.h>

#include "load/apply/candidates.h"
#include "load/receipts/loaded_row_set.h"

/* Each deleted parent row scans an unindexed child table, so above this row count an index is created. */
enum { INDEX_ROW_THRESHOLD = 50 };
/* The marks of the candidates that stay. */
enum : uint8_t { REFERENCED = 1, ANNOTATED, SKIPPED_BY_WAREHOUSE };

typedef struct {
    sl_load_plan *plan;
    sl_loaded_row_set row_set; /* compared with the stale rows */
} release_state;

/* The references between the candidates of a table that refers to itself, as a linked list per child. */
typedef struct {
    size_t parent, next; /* `next` is an index plus 1, or 0 at the end */
} reference_edge;

typedef struct {
    sl_candidates *candidates;
    size_t *first_edges; /* by candidate number; like `next` */
    reference_edge *edges;
    size_t edge_count;
} reference_graph;

static void filter_shared_row(void *context, sl_row_fingerprint loaded, sl_buffer *output) {
    const release_state *self = context;
    const bool is_shared = !sl_fingerprint_is_keyless(loaded) && sl_is_in_partition(&self->row_set, loaded.identity) &&
                           sl_loaded_row_set_find(&self->row_set, loaded.identity)->value;
    if (is_shared) sl_remove_stale_row(self->plan, loaded, &self->plan->log.tail);
    else sl_append_fingerprint(output, loaded);
}

/* Removes from this project's receipt the stale rows that `log` also lists. */
static bool release_shared_rows(const sl_load *load, sl_load_plan *plan, const sl_spool *log, sl_error *err) {
    release_state self = {.plan = plan,
                          .row_set = sl_loaded_row_set_create(log, load->warehouse->options.resources.memory_budget)};
    bool ok = true;
    for (size_t partition = 0; ok && partition < self.row_set.partition_count; partition++) {
        sl_spool unshared = {};
        ok = sl_loaded_row_set_load(&self.row_set, partition, err) &&
             sl_filter_fingerprints(&plan->stale_rows, filter_shared_row, &self, &unshared, err) &&
             sl_spool_flush(&plan->log, err);
        sl_spool_free(&plan->stale_rows);
        plan->stale_rows = unshared;
    }
    sl_loaded_row_set_free(&self.row_set);
    return ok;
}

static bool create_child_index(sl_load *load, sl_foreign_key_info *reference, sl_error *err) {
    sl_warehouse *w = load->warehouse;
    const char *name = sl_format(w, SL_INTERNAL_PREFIX "deletion_%zu", load->cleanup_statements.count);
    reference->needs_index = false;
    sl_add_sql(w, &load->cleanup_statements, "DROP INDEX %s%s", reference->schema, name);
    return sl_execute_format(w, err, "CREATE INDEX %s ON %s (%s)", name, reference->child,
                             sl_format_column_list(w, "", reference->child_columns));
}

/* `cells` holds the numbers of a referenced candidate and of its child, which is NULL if that is no candidate. */
static bool add_edge(void *context, const sl_text *cells, size_t, sl_error *) {
    reference_graph *graph = context;
    const size_t parent = sl_digits_to_integer(cells[0]);
    if (!cells[1].data) {
        graph->candidates->marks[parent] = REFERENCED;
        return true;
    }
    size_t *first_edge = &graph->first_edges[sl_digits_to_integer(cells[1])];
    *SL_APPEND(graph->edges, graph->edge_count) = (reference_edge){.parent = parent, .next = *first_edge};
    *first_edge = graph->edge_count;
    return true;
}

static bool read_self_references(reference_graph *graph, const sl_foreign_key_info *reference, sl_error *err) {
    const sl_candidates *candidates = graph->candidates;
    sl_warehouse *w = candidates->load->warehouse;
    if (!graph->first_edges) graph->first_edges = sl_alloc(candidates->count, sizeof *graph->first_edges);
    const char *sql =
        sl_format(w,
                  "SELECT p." SL_CANDIDATE_NUMBER ", d." SL_CANDIDATE_NUMBER " FROM (SELECT d." SL_CANDIDATE_NUMBER
                  ", %s FROM %s) p JOIN %s t ON %s LEFT JOIN " SL_CANDIDATES_TABLE " d ON %s",
                  sl_format_column_list(w, "t.", reference->parent_columns), candidates->joined_sql, reference->child,
                  sl_build_join_condition(w, "p", reference->parent_columns, "t", reference->child_columns),
                  candidates->match_sql);
    return w->ops->select(w, sql, &(sl_row_visitor){.visit_row = add_edge, .context = graph}, err);
}

/* Marks the ancestors of each candidate that stays, visiting each edge once. */
static void mark_ancestors(const reference_graph *graph) {
    const sl_candidates *candidates = graph->candidates;
    size_t *stack = sl_alloc(candidates->count, sizeof *stack), depth = 0;
    for (size_t number = 0; number < candidates->count; number++)
        if (candidates->marks[number]) stack[depth++] = number;
    while (depth) {
        for (size_t edge = graph->first_edges[stack[--depth]]; edge; edge = graph->edges[edge - 1].next) {
            const size_t parent = graph->edges[edge - 1].parent;
            if (candidates->marks[parent]) continue;
            candidates->marks[parent] = REFERENCED;
            stack[depth++] = parent;
        }
    }
    free(stack);
}

static size_t count_marks(const sl_candidates *candidates, uint8_t mark) {
    size_t count = 0;
    for (size_t number = 0; number < candidates->count; number++) count += candidates->marks[number] == mark;
    return count;
}

static bool mark_referenced_rows(sl_candidates *candidates, sl_error *err) {
    sl_warehouse *w = candidates->load->warehouse;
    const sl_table_info *info = &candidates->plan->target->info;
    reference_graph graph = {.candidates = candidates};
    bool ok = true;
    for (size_t i = 0; ok && i < info->reference_count; i++) {
        const sl_foreign_key_info *reference = &info->references[i];
        if (strcmp(reference->parent, info->full_name) != 0) continue;
        const char *query =
            sl_format(w, "SELECT DISTINCT d." SL_CANDIDATE_NUMBER " FROM %s JOIN %s c ON %s", candidates->joined_sql,
                      reference->child,
                      sl_build_join_condition(w, "t", reference->parent_columns, "c", reference->child_columns));
        ok = strcmp(reference->child, info->full_name) == 0 ? read_self_references(&graph, reference, err)
                                                            : sl_candidates_mark(candidates, query, REFERENCED, err);
    }
    if (ok && graph.edge_count) mark_ancestors(&graph);
    free(graph.first_edges);
    free(graph.edges);
    return ok;
}

static bool mark_annotated_rows(sl_candidates *candidates, sl_error *err) {
    sl_warehouse *w = candidates->load->warehouse;
    const char *condition = candidates->load->prune ? nullptr : sl_build_annotated_condition(w, candidates->plan);
    return !condition || sl_candidates_mark(candidates,
                                            sl_format(w, "SELECT d." SL_CANDIDATE_NUMBER " FROM %s WHERE %s",
                                                      candidates->joined_sql, condition),
                                            ANNOTATED, err);
}

static bool has_self_referencing_action(const sl_table_info *info) {
    for (size_t i = 0; i < info->reference_count; i++)
        if (info->references[i].has_delete_action && strcmp(info->references[i].child, info->references[i].parent) == 0)
            return true;
    return false;
}

/* ON DELETE CASCADE would recurse along a chain of rows, and SQLite limits that depth. No remaining row refers to a
 * deleted one, so the foreign keys have nothing to do, unless a trigger writes. */
static bool execute_delete(sl_warehouse *w, const sl_table_info *info, const char *sql, uint64_t *deleted_count,
                           sl_error *err) {
    const bool skips_foreign_keys =
        w->ops->enforce_foreign_keys && !info->has_triggers && has_self_referencing_action(info);
    if (skips_foreign_keys) w->ops->enforce_foreign_keys(w, false);
    const bool ok = w->ops->execute(w, sql, nullptr, deleted_count, err);
    if (skips_foreign_keys) w->ops->enforce_foreign_keys(w, true);
    return ok;
}

/* One statement deletes parents and children of the same table, since foreign keys are checked at its end. */
static bool delete_unmarked_rows(sl_candidates *candidates, sl_error *err) {
    sl_warehouse *w = candidates->load->warehouse;
    const sl_load_target *target = candidates->plan->target;
    const size_t expected_count = count_marks(candidates, 0);
    if (!expected_count) return true;
    for (size_t i = 0; expected_count > INDEX_ROW_THRESHOLD && i < target->info.reference_count; i++) {
        sl_foreign_key_info *reference = &target->info.references[i];
        if (reference->needs_index && strcmp(reference->parent, target->info.full_name) == 0 &&
            !create_child_index(candidates->load, reference, err))
            return false;
    }
    const char *sql =
        sl_format(w, "DELETE FROM %s AS t WHERE (%s) IN (SELECT %s FROM " SL_CANDIDATES_TABLE ")", target->sql_name,
                  sl_join_sql(w, candidates->id_sql, ", "), sl_join_sql(w, candidates->id_columns, ", "));
    uint64_t deleted_count = 0;
    /* A trigger or a policy may skip rows. */
    return sl_candidates_restrict(candidates, false, err) &&
           execute_delete(w, &target->info, sql, &deleted_count, err) &&
           (deleted_count == expected_count ||
            sl_candidates_mark(candidates,
                               sl_format(w, "SELECT d." SL_CANDIDATE_NUMBER " FROM %s", candidates->joined_sql),
                               SKIPPED_BY_WAREHOUSE, err));
}

static bool record_deletions(const sl_candidates *candidates, sl_error *err) {
    sl_load_plan *plan = candidates->plan;
    plan->stats.deleted_count += count_marks(candidates, 0);
    plan->stats.referenced_count = count_marks(candidates, REFERENCED);
    plan->stats.annotated_count = count_marks(candidates, ANNOTATED);
    plan->stats.skipped_count = count_marks(candidates, SKIPPED_BY_WAREHOUSE);
    sl_spool deleted = {};
    sl_spool_free(&plan->stale_rows);
    const bool ok = sl_candidates_get_fingerprints(candidates, true, &plan->stale_rows, err) &&
                    sl_candidates_get_fingerprints(candidates, false, &deleted, err) &&
                    sl_filter_fingerprints(&deleted, sl_remove_stale_row, plan, &plan->log, err) &&
                    sl_candidates_save_marked_keys(candidates, err);
    sl_spool_free(&deleted);
    return ok;
}

static bool release_other_project_rows(const sl_load *load, sl_load_plan *plan, sl_error *err) {
    bool ok = true;
    for (size_t i = 0; ok && i < load->receipt_store.count; i++) {
        if (!sl_is_other_project_receipt(load, plan, &load->receipt_store.receipts[i])) continue;
        sl_spool log = {};
        ok = sl_receipt_store_read_log(&load->receipt_store, &load->receipt_store.receipts[i], &log, err) &&
             release_shared_rows(load, plan, &log, err);
        sl_spool_free(&log);
    }
    return ok;
}

bool sl_delete_stale_rows(sl_load *load, sl_load_plan *plan, sl_error *err) {
    sl_warehouse *w = load->warehouse;
    if (!release_other_project_rows(load, plan, err)) return false;
    if (!sl_spool_get_size(&plan->stale_rows)) return true;
    if (w->ops->lock_table && !w->ops->lock_table(w, plan->target, err)) return false;
    sl_candidates candidates;
    const bool ok =
        sl_candidates_open(&candidates, load, plan, err) &&
        (!candidates.count || (mark_annotated_rows(&candidates, err) && mark_referenced_rows(&candidates, err) &&
                               delete_unmarked_rows(&candidates, err))) &&
        record_deletions(&candidates, err);
    return sl_candidates_close(&candidates, ok, err);
}

/* Excludes keyless rows: they are identified by their cells, which a placeholder would change. */
static void unmark_keyless_row(void *context, sl_row_fingerprint loaded, sl_buffer *) {
    uint8_t **mark = context;
    if (sl_fingerprint_is_keyless(loaded)) **mark = 0;
    ++*mark;
}

static bool update_marked_rows(const sl_candidates *candidates, const char *assignments, sl_error *err) {
    sl_warehouse *w = candidates->load->warehouse;
    sl_load_plan *plan = candidates->plan;
    const char *columns = sl_join_sql(w, candidates->id_columns, ", ");
    sl_names source_columns = {};
    for (size_t i = 0; i < candidates->id_columns.count; i++)
        sl_add_sql(w, &source_columns, "s.%s", candidates->id_columns.items[i]);
    const char *sql = sl_format(w,
                                "UPDATE %s AS t SET %s FROM (SELECT %s, %" PRIu64
                                " + row_number() OVER (ORDER BY " SL_CANDIDATE_NUMBER ") AS " SL_ROW_NUMBER
                                " FROM " SL_CANDIDATES_TABLE ") s WHERE (%s) = (%s)",
                                plan->target->sql_name, assignments, columns, plan->stats.sent_count,
                                sl_join_sql(w, candidates->id_sql, ", "), sl_join_sql(w, source_columns, ", "));
    bool applied = false;
    return sl_candidates_restrict(candidates, true, err) && sl_try_execute(w, sql, nullptr, &applied, err) &&
           (!applied || sl_candidates_get_fingerprints(candidates, true, &plan->placeholder_rows, err));
}

bool sl_assign_placeholder_values(sl_load *load, sl_load_plan *plan, sl_names joins, const char *assignments,
                                  sl_error *err) {
    sl_warehouse *w = load->warehouse;
    sl_candidates candidates;
    bool ok = sl_candidates_open(&candidates, load, plan, err);
    for (size_t i = 0; ok && candidates.count && i < joins.count; i++)
        ok = sl_candidates_mark(
            &candidates,
            sl_format(w, "SELECT d." SL_CANDIDATE_NUMBER " FROM %s %s", candidates.joined_sql, joins.items[i]),
            REFERENCED, err);
    uint8_t *mark = candidates.marks;
    ok = ok &&
         sl_filter_fingerprints(&candidates.fingerprints, unmark_keyless_row, (void *)&mark, &(sl_spool){}, err) &&
         (!count_marks(&candidates, REFERENCED) || update_marked_rows(&candidates, assignments, err));
    return sl_candidates_close(&candidates, ok, err);
}

bool sl_check_placeholders_deleted(const sl_load *load, sl_load_plan *plan, sl_error *err) {
    if (!sl_spool_get_size(&plan->placeholder_rows)) return true;
    const uint64_t stale_count = plan->stats.stale_count;
    if (!release_shared_rows(load, plan, &plan->placeholder_rows, err)) return false;
    if (plan->stats.stale_count == stale_count) return true;
    plan->stats.stale_count = stale_count;
    load->warehouse->current_table = plan->target->table->label;
    load->warehouse->is_unique_violation = true;
    return sl_fail(err, SL_BAD_ENVIRONMENT,
                   "table \"%s\": a row that must stay holds a UNIQUE value that another row needs",
                   plan->target->table->label);
}
