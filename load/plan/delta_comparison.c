/* delta_comparison.c: plans a merge from transform's delta, without hashing the file or reading the fingerprint log.
 * If the log lists exactly the rows of the delta's base and the stale rows, then comparing the added lines with the
 * removed lines and the stale rows gives the same result as comparing the whole file with the whole log. */
#include "load/plan/plan.h"
#include "processed/delta.h"

/* An unchanged file, whose stale rows are tried again, has the empty delta. */
static bool find_delta(const sl_load_plan *plan, sl_arena *arena, sl_delta *out) {
    *out = (sl_delta){.base_digest = plan->target->file->digest};
    return sl_digest_equal(plan->previous->file_digest, sl_compute_plan_digest(plan)) ||
           sl_delta_read(plan->target->file, arena, out);
}

/* Returns why the delta does not describe the changes since plan->previous, or NULL. */
static const char *find_mismatch(const sl_load_plan *plan, sl_arena *arena, sl_delta *delta) {
    const sl_receipt *previous = plan->previous;
    const sl_processed_table *file = plan->target->file;
    if (!sl_digest_equal(previous->rules_digest, file->rules_digest)) return "its config or DDL changed";
    if (*sl_get_text_format(plan) || *previous->text_format) return "the warehouse normalizes its values";
    if (!find_delta(plan, arena, delta)) return "data/cache has no valid delta";
    if (!sl_digest_equal(sl_get_loaded_file_digest(plan), delta->base_digest))
        return "the warehouse does not have the delta's base";
    /* The log omits the rows for which another writer had a newer version. */
    if (previous->row_count - previous->stale_count + delta->added.row_count - delta->removed.row_count !=
        file->row_count)
        return "the last load kept another writer's rows";
    return previous->stale_count && !previous->stale_fingerprint_count ? "the receipt does not list its stale rows"
                                                                       : nullptr;
}

static bool append_fingerprints(void *log, sl_chunk_state *chunk, sl_error *err) {
    return sl_spool_add(log, sl_buffer_to_text(&chunk->fingerprints), err);
}

static bool compare_delta(const sl_load *load, sl_load_plan *plan, const sl_delta *delta, sl_error *err) {
    const sl_row_schema schema = plan->target->schema;
    const sl_spool no_rows = {};
    const sl_row_input added = {.file = delta->added.row_count ? &delta->added : nullptr,
                                .spool = delta->added.row_count ? nullptr : &no_rows,
                                .schema = schema};
    sl_spool loaded_log = {};
    const sl_chunk_consumer consumer = {
        .context = &loaded_log, .hash_spec = &plan->hash_spec, .emit_chunk = append_fingerprints};
    const bool ok =
        sl_receipt_store_read_stale_rows(&load->receipt_store, plan->previous, &loaded_log, err) &&
        (!delta->removed.row_count || sl_read_chunks(&(sl_row_input){.file = &delta->removed, .schema = schema},
                                                     &consumer, &load->warehouse->options.resources, err)) &&
        sl_compare_with_receipts(load, plan, &added, &loaded_log, err) &&
        sl_find_stale_keys(load, plan, &delta->removed, err);
    sl_spool_free(&loaded_log);
    return ok;
}

bool sl_compare_delta(const sl_load *load, sl_load_plan *plan, const char **reason, sl_error *err) {
    sl_delta delta;
    *reason = find_mismatch(plan, &load->warehouse->arena, &delta);
    plan->uses_delta = !*reason;
    return *reason || (sl_receipt_store_check_log(&load->receipt_store, plan->previous, err) &&
                       compare_delta(load, plan, &delta, err));
}
