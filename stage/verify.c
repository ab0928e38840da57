#include "stage/verify.h"

#include "stage/ingest/archive_check.h"

/* No result depends on an inactive entry, so its defect is only a warning. */
static void warn_of_inactive_defects(const sl_run_context *run, const sl_archive_check *check,
                                     const sl_staging *staging) {
    for (size_t i = 0; i < staging->inactive_count; i++)
        if (sl_entry_has_defect(check, &staging->inactive_entries[i]))
            sl_log_message(run->console, SL_LOG_WARNING,
                           "%s: its unused copy, staged with earlier settings, is missing or corrupt",
                           staging->inactive_entries[i].file);
}

static bool verify_files(const sl_run_context *run, const sl_staging *staging, sl_arena *arena, sl_error *err) {
    if (!staging->run_count)
        return sl_fail(err, SL_BAD_SETUP, "there is no " SL_STAGING_MANIFEST ", so nothing can be verified");
    sl_archive_check check;
    if (!sl_check_archive(staging, SL_CHECK_DIGEST, run->thread_count, arena, &check, err)) return false;
    json_object_set_new(run->result, "checked", json_integer((json_int_t)check.count));
    warn_of_inactive_defects(run, &check, staging);
    if (!sl_report_defects(&check, staging, run->console, run->result, err)) return false;
    sl_log_message(run->console, SL_LOG_INFO, "Verified %zu staged file%s.", check.count, check.count == 1 ? "" : "s");
    return true;
}

sl_status sl_verify_staging(const sl_run_context *run, sl_error *err) {
    sl_arena arena = {};
    sl_staging *staging = sl_staging_open(err);
    const bool ok = staging && verify_files(run, staging, &arena, err);
    sl_staging_free(staging);
    sl_arena_free(&arena);
    return ok ? SL_OK : err->status;
}
