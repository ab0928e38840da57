/* continuity.c: finds this project's receipts, and checks that staging continues what they record. */
#include "load/plan/plan.h"

static sl_receipt *find_receipt(const sl_load *load, const sl_load_target *target) {
    const sl_revision revision = sl_ancestry_get_revision(&load->processed->ancestry);
    sl_receipt *match = nullptr;
    for (size_t i = 0; i < load->receipt_store.count; i++) {
        sl_receipt *receipt = &load->receipt_store.receipts[i];
        if (strcmp(receipt->table, target->info.full_name) != 0) continue;
        if (strcmp(receipt->project_id, load->project_id) == 0) return receipt;
        /* The first id of staging identifies a project that has lost its own id. */
        if (load->processed->ancestry.count && sl_digest_equal(receipt->revision.first, revision.first))
            match = receipt;
    }
    return match;
}

static bool is_continued(const sl_processed *processed, const sl_receipt *receipt) {
    return processed->has_ancestry ? sl_ancestry_continues(&processed->ancestry, receipt->revision)
                                   : sl_digest_equal(receipt->revision.last, (sl_digest){});
}

bool sl_find_project_receipts(sl_load *load, sl_error *err) {
    for (size_t i = 0; i < load->targets.count; i++) {
        sl_load_plan *plan = &load->plans[i];
        const sl_receipt *receipt = plan->target->info.empty ? nullptr : find_receipt(load, plan->target);
        if (!receipt) continue;
        if (load->keep_existing) plan->obsolete_receipt_id = receipt->id;
        else plan->previous = receipt;
        if (load->keep_existing || load->prune || is_continued(load->processed, receipt)) continue;
        sl_error_set(err, SL_BAD_SETUP,
                     "staging does not continue what table \"%s\" received: it was restored from an older backup, "
                     "lost, or copied from another project directory; nothing was loaded",
                     plan->target->table->label);
        return sl_fail_hint(err, "Restore the newest " SL_STAGING_DIRECTORY " and run transform. Or run load "
                                 "--keep-existing to treat the loaded rows as another writer's, or load --prune to "
                                 "make the warehouse follow this staging.");
    }
    return true;
}
