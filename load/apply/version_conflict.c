/* version_conflict.c: a table row that is newer than the file's row is replaced only if this project loaded it. */
#include "load/apply/merge.h"

#define OWNED_TABLE SL_INTERNAL_PREFIX "ours"

typedef struct {
    sl_load_plan *plan;
    sl_spool owned_rows; /* CSV records of row numbers */
} conflict_state;

/* Returns the condition that t is newer than s. As in transform, NULL is older than any value. */
static const char *build_newer_condition(const sl_merge *merge) {
    sl_warehouse *w = merge->w;
    const sl_column_indexes latest = merge->target->file->latest;
    const char *condition = nullptr;
    for (size_t i = latest.count; i--;) {
        const sl_column *column = &merge->target->schema.items[latest.items[i]];
        const char *t = w->ops->build_order_sql(w, sl_format(w, "t.%s", sl_quote_name(w, column->name)), &column->type);
        const char *s = w->ops->build_order_sql(w, sl_format(w, "s.%s", sl_quote_name(w, column->name)), &column->type);
        const char *tie = condition ? sl_format(w, " OR %s IS NOT DISTINCT FROM %s AND %s", t, s, condition) : "";
        condition = sl_format(w, "(coalesce(%s > %s, %s IS NOT NULL)%s)", t, s, t, tie);
    }
    return condition;
}

/* `cells` holds the row number, the identity, SL_ROW_PREVIOUS_LATEST and the table row's `latest` columns. */
static bool resolve_conflict(void *context, const sl_text *cells, size_t, sl_error *err) {
    conflict_state *self = context;
    const int64_t previous_latest = strtoll(cells[2].data, nullptr, 10);
    if (previous_latest == SL_PREVIOUS_UNKNOWN ||
        previous_latest == (int64_t)sl_hash_latest(&self->plan->hash_spec, cells + 3)) {
        sl_append_integer_cell(&self->owned_rows.tail, strtoll(cells[0].data, nullptr, 10), '\n');
    } else {
        sl_append_fingerprint(&self->plan->log.tail,
                              (sl_row_fingerprint){(uint64_t)strtoll(cells[1].data, nullptr, 10), 0});
        self->plan->stats.superseded_count++;
    }
    return sl_spool_flush(&self->owned_rows, err) && sl_spool_flush(&self->plan->log, err);
}

static bool mark_owned_rows(sl_warehouse *w, const sl_load_target *target, const sl_spool *row_numbers, sl_error *err) {
    sl_row_input rows = {.spool = row_numbers};
    sl_schema_add_column(&rows.schema, SL_ROW_NUMBER, sl_make_type(SL_BIGINT), &w->arena);
    return sl_copy_to_temp_table(w, OWNED_TABLE, target, &rows, err) &&
           sl_execute_format(w, err,
                             "UPDATE " SL_CHANGES_TABLE " SET " SL_ROW_PREVIOUS_LATEST " = %d WHERE " SL_ROW_NUMBER
                             " IN (SELECT " SL_ROW_NUMBER " FROM " OWNED_TABLE "); DROP TABLE " OWNED_TABLE,
                             SL_PREVIOUS_OWNED);
}

/* The UPDATE compares the versions itself, so a concurrent writer's newer row is also preserved. */
const char *sl_build_replace_condition(const sl_merge *merge) {
    const char *newer = build_newer_condition(merge);
    return newer ? sl_format(merge->w, "(s." SL_ROW_PREVIOUS_LATEST " = %d OR NOT %s)", SL_PREVIOUS_OWNED, newer)
                 : "true";
}

bool sl_resolve_version_conflicts(const sl_merge *merge, sl_error *err) {
    sl_warehouse *w = merge->w;
    const sl_load_target *target = merge->target;
    const char *newer = build_newer_condition(merge);
    if (!newer) return true;
    sl_names cells = {};
    for (size_t i = 0; i < target->file->latest.count; i++) {
        const sl_column *column = &target->schema.items[target->file->latest.items[i]];
        sl_names_add(&cells,
                     w->ops->build_text_sql(w, sl_format(w, "t.%s", sl_quote_name(w, column->name)), &column->type),
                     &w->arena);
    }
    const char *sql = sl_format(w,
                                "SELECT s." SL_ROW_NUMBER ", s." SL_ROW_IDENTITY ", s." SL_ROW_PREVIOUS_LATEST
                                ", %s FROM %s s JOIN %s t ON %s WHERE %s",
                                sl_join_sql(w, cells, ", "), merge->source, target->sql_name, merge->key_match, newer);
    conflict_state self = {.plan = merge->plan};
    const bool ok = w->ops->select(w, sql, &(sl_row_visitor){.visit_row = resolve_conflict, .context = &self}, err) &&
                    (!sl_spool_get_size(&self.owned_rows) || mark_owned_rows(w, target, &self.owned_rows, err));
    sl_spool_free(&self.owned_rows);
    return ok;
}
