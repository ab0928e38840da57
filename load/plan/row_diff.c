#include "load/plan/plan.h"
#include "load/receipts/loaded_row_set.h"

typedef struct {
    sl_load_plan *plan;
    sl_loaded_row_set loaded_rows;
    bool same_latest;
} diff_state;

static void add_change(diff_state *self, sl_text record, sl_row_fingerprint fingerprint, uint64_t old_value) {
    sl_load_stats *stats = &self->plan->stats;
    int64_t previous_latest = SL_PREVIOUS_NONE;
    if (old_value) previous_latest = self->same_latest ? (int64_t)(old_value & SL_LATEST_MASK) : SL_PREVIOUS_UNKNOWN;
    stats->new_row_count += !old_value;
    stats->changed_count += old_value && old_value != fingerprint.value;
    sl_buffer_add(&self->plan->changes.tail, record.data, record.len - 1);
    sl_buffer_add_byte(&self->plan->changes.tail, ',');
    sl_append_integer_cell(&self->plan->changes.tail, (int64_t)++stats->sent_count, ',');
    sl_append_integer_cell(&self->plan->changes.tail, (int64_t)fingerprint.identity, ',');
    sl_append_integer_cell(&self->plan->changes.tail, previous_latest, '\n');
}

static bool compare_chunk(void *context, sl_chunk_state *chunk, sl_error *err) {
    diff_state *self = context;
    sl_load_plan *plan = self->plan;
    const sl_row_fingerprint *fingerprints = sl_get_fingerprints(&chunk->fingerprints);
    const sl_text *records = sl_chunk_get_records(chunk);
    const size_t count = sl_count_fingerprints(&chunk->fingerprints);
    for (size_t row = 0; row < count; row++) {
        sl_loaded_row_set_prefetch(&self->loaded_rows, fingerprints, row, count);
        const sl_row_fingerprint fingerprint = fingerprints[row];
        if (plan->rewrite_log && !self->loaded_rows.partition)
            sl_append_fingerprint(&plan->log.tail, fingerprint); /* in file order */
        if (!sl_is_in_partition(&self->loaded_rows, fingerprint.identity)) continue;
        sl_row_fingerprint *slot = sl_loaded_row_set_find(&self->loaded_rows, fingerprint.identity);
        const uint64_t old_value = sl_remove_loaded_row(slot);
        const bool is_unchanged = old_value == fingerprint.value;
        if (!is_unchanged && !plan->rewrite_log) sl_append_fingerprint(&plan->log.tail, fingerprint);
        const bool is_present = sl_fingerprint_is_keyless(fingerprint) ? is_unchanged || sl_remove_unowned_row(slot)
                                                                       : is_unchanged && !plan->resend_all;
        if (!is_present) add_change(self, records[row], fingerprint, old_value);
    }
    return sl_spool_flush(&plan->changes, err) && sl_spool_flush(&plan->log, err);
}

static void count_stale_row(void *context, sl_row_fingerprint loaded, sl_buffer *output) {
    sl_load_stats *stats = context;
    stats->stale_count += sl_count_loaded_rows(loaded);
    if (sl_fingerprint_is_keyless(loaded)) stats->stale_keyless_count += loaded.value;
    else stats->new_stale_count += !sl_fingerprint_is_stale(loaded);
    sl_append_fingerprint(output, loaded);
}

static bool is_unconfirmed(const sl_load_plan *plan, sl_row_fingerprint loaded) {
    if (sl_fingerprint_is_keyless(loaded)) return plan->has_unconfirmed_keyless;
    return !plan->prune && (plan->is_unconfirmed || sl_fingerprint_get_row_hash(loaded) == SL_ROW_HASH_UNCONFIRMED);
}

/* Stale rows stay in the log, marked so that later loads do not count them as newly stale. */
static sl_row_fingerprint mark_stale_row(const sl_load_plan *plan, sl_row_fingerprint loaded) {
    const uint64_t mark = is_unconfirmed(plan, loaded) ? SL_ROW_HASH_UNCONFIRMED : SL_ROW_HASH_STALE;
    if (!sl_fingerprint_is_keyless(loaded)) loaded.value = mark | (loaded.value & SL_LATEST_MASK);
    return loaded;
}

static bool is_deletable(const sl_load_plan *plan, sl_row_fingerprint loaded) {
    return plan->deletion == SL_DELETION_ENABLED && !is_unconfirmed(plan, loaded);
}

static void select_deletable_row(void *plan, sl_row_fingerprint loaded, sl_buffer *output) {
    if (is_deletable(plan, loaded)) sl_append_fingerprint(output, mark_stale_row(plan, loaded));
}

static void select_kept_row(void *context, sl_row_fingerprint loaded, sl_buffer *output) {
    sl_load_plan *plan = context;
    if (is_unconfirmed(plan, loaded)) plan->stats.unconfirmed_count += sl_count_loaded_rows(loaded);
    if (!is_deletable(plan, loaded)) sl_append_fingerprint(output, mark_stale_row(plan, loaded));
}

static void log_stale_row(void *context, sl_row_fingerprint loaded, sl_buffer *output) {
    const sl_load_plan *plan = context;
    const sl_row_fingerprint marked = mark_stale_row(plan, loaded);
    if (plan->rewrite_log || marked.value != loaded.value) sl_append_fingerprint(output, marked);
}

static bool are_names_equal(sl_names a, sl_names b) {
    for (size_t i = 0; a.count == b.count && i < a.count; i++)
        if (strcmp(a.items[i], b.items[i]) != 0) return false;
    return a.count == b.count;
}

bool sl_has_same_identity_columns(const sl_receipt_layout *a, const sl_receipt_layout *b) {
    return are_names_equal(a->key, b->key) && are_names_equal(a->identity_columns, b->identity_columns);
}

bool sl_compare_with_receipts(const sl_load *load, sl_load_plan *plan, const sl_row_input *rows,
                              const sl_spool *loaded_log, sl_error *err) {
    const sl_resources *resources = &load->warehouse->options.resources;
    const sl_row_input input = rows ? *rows : sl_get_plan_rows(plan);
    diff_state self = {.plan = plan,
                       .loaded_rows = sl_loaded_row_set_create(loaded_log, resources->memory_budget),
                       .same_latest =
                           plan->previous && are_names_equal(plan->previous->layout.latest, plan->layout.latest)};
    sl_spool stale_rows = {};
    bool ok = true;
    const sl_chunk_consumer consumer = {
        .context = &self, .hash_spec = &plan->hash_spec, .emit_chunk = compare_chunk, .needs_records = true};
    for (size_t partition = 0; ok && partition < self.loaded_rows.partition_count; partition++)
        ok = sl_loaded_row_set_load(&self.loaded_rows, partition, err) &&
             sl_read_chunks(&input, &consumer, resources, err) &&
             sl_loaded_row_set_filter(&self.loaded_rows, count_stale_row, &plan->stats, &stale_rows, err);
    ok = ok && sl_filter_fingerprints(&stale_rows, log_stale_row, plan, &plan->log, err) &&
         sl_filter_fingerprints(&stale_rows, select_deletable_row, plan, &plan->stale_rows, err) &&
         sl_filter_fingerprints(&stale_rows, select_kept_row, plan, &plan->kept_rows, err);
    sl_spool_free(&stale_rows);
    if (plan->previous && plan->stats.stale_keyless_count > plan->previous->stale_keyless_count)
        plan->stats.new_stale_count += plan->stats.stale_keyless_count - plan->previous->stale_keyless_count;
    sl_loaded_row_set_free(&self.loaded_rows);
    return ok;
}
