#include "load/plan/table_scan.h"

typedef struct {
    bool same_identities, adopt, has_missing_stale_rows;
    uint64_t unowned_row_count; /* rows not recognized as loaded by this project */
    uint64_t missing_count, missing_keyless_count;
} audit_state;

static void record_present_row(void *context, sl_text, sl_row_fingerprint fingerprint, sl_row_fingerprint loaded,
                               sl_buffer *output) {
    audit_state *self = context;
    self->unowned_row_count += !loaded.value;
    if (!loaded.value) {
        if (self->adopt && sl_fingerprint_is_keyless(fingerprint))
            sl_append_fingerprint(output, (sl_row_fingerprint){fingerprint.identity, SL_UNOWNED_ROW});
    } else if (self->same_identities) {
        const uint64_t row_hash = sl_fingerprint_get_row_hash(loaded);
        if (!sl_fingerprint_is_keyless(loaded) && !sl_fingerprint_is_stale(loaded) &&
            row_hash != sl_fingerprint_get_row_hash(fingerprint))
            loaded.value = SL_ROW_HASH_UNKNOWN | (loaded.value & SL_LATEST_MASK);
        sl_append_fingerprint(output, loaded);
    } else {
        if (!sl_fingerprint_is_keyless(fingerprint))
            fingerprint.value = SL_ROW_HASH_UNKNOWN | (loaded.value & SL_LATEST_MASK);
        sl_append_fingerprint(output, fingerprint);
    }
}

static void record_missing_row(void *context, sl_row_fingerprint loaded, sl_buffer *output) {
    audit_state *self = context;
    if (sl_fingerprint_is_keyless(loaded)) {
        self->missing_keyless_count += loaded.value;
        sl_append_fingerprint(output, loaded);
    } else {
        self->missing_count += !sl_fingerprint_is_stale(loaded);
        self->has_missing_stale_rows |= sl_fingerprint_is_stale(loaded);
    }
}

static void subtract_unowned_rows(void *, sl_row_fingerprint fingerprint, sl_buffer *output) {
    if (sl_fingerprint_is_keyless(fingerprint))
        sl_append_fingerprint(output,
                              (sl_row_fingerprint){fingerprint.identity, 0 - fingerprint.value * SL_UNOWNED_ROW});
}

/* Identical rows that another project loaded belong to that project, so this project loads separate copies. */
static bool subtract_other_project_rows(const sl_load *load, const sl_load_plan *plan, sl_spool *loaded_log,
                                        sl_error *err) {
    bool ok = true;
    for (size_t i = 0; ok && i < load->receipt_store.count; i++) {
        if (!sl_is_other_project_receipt(load, plan, &load->receipt_store.receipts[i])) continue;
        sl_spool other_log = {};
        ok = sl_receipt_store_read_log(&load->receipt_store, &load->receipt_store.receipts[i], &other_log, err) &&
             sl_filter_fingerprints(&other_log, subtract_unowned_rows, nullptr, loaded_log, err);
        sl_spool_free(&other_log);
    }
    return ok;
}

bool sl_audit_table(const sl_load *load, sl_load_plan *plan, bool adopt, sl_spool *loaded_log, sl_error *err) {
    const sl_receipt_layout *log_layout = plan->previous ? &plan->previous->layout : &plan->layout;
    audit_state self = {.same_identities = sl_has_same_identity_columns(log_layout, &plan->layout), .adopt = adopt};
    sl_spool present_rows = {}, missing_keyless = {};
    sl_table_scan scan = {.log_layout = log_layout,
                          .row_layout = &plan->layout,
                          .log = loaded_log,
                          .row_hash_spec = plan->layout.key.count ? &plan->hash_spec : nullptr,
                          .context = &self,
                          .visit_row = record_present_row,
                          .visit_missing = record_missing_row,
                          .row_output = &present_rows,
                          .missing_output = &missing_keyless};
    bool ok = sl_scan_warehouse_table(load, plan->target, &scan, err);
    /* An edited keyless row appears as one deletion and one insertion. Resending it would duplicate it, so keyless rows
     * count as missing only if the table has no unowned rows. */
    if (self.unowned_row_count && !adopt) ok = ok && sl_spool_append(&present_rows, &missing_keyless, err);
    else self.missing_count += self.missing_keyless_count;
    ok = ok && (!adopt || subtract_other_project_rows(load, plan, &present_rows, err));
    /* Under another text format, a row that is not recognized need not have been deleted. */
    plan->stats.missing_count = sl_has_text_format_changed(plan) ? 0 : self.missing_count;
    plan->rewrite_log |= self.missing_count || self.has_missing_stale_rows || !self.same_identities;
    sl_spool_free(&missing_keyless);
    sl_spool_free(loaded_log);
    *loaded_log = present_rows;
    return ok;
}
