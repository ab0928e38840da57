#include "load/summary.h"

#include <inttypes.h>

#include "base/memory.h"
#include "load/schema/migrate.h"

/* A dry run does not query individual rows, so its counts are derived from the receipts. */
static void estimate_stats(sl_load_plan *plan) {
    sl_load_stats *stats = &plan->stats;
    stats->inserted_count = stats->new_row_count;
    stats->updated_count = stats->changed_count;
    if (plan->deletion == SL_DELETION_ENABLED) stats->deleted_count = stats->stale_count - stats->unconfirmed_count;
    stats->stale_count -= stats->deleted_count;
}

static const char *pluralize_row(uint64_t count) { return count == 1 ? "row" : "rows"; }

static void print_warnings(sl_console *console, const char *table, const sl_load_stats *stats) {
    if (stats->missing_count)
        sl_log_message(console, SL_LOG_WARNING,
                       "table \"%s\": someone deleted %" PRIu64 " %s that processed still has; load "
                       "restores such rows",
                       table, stats->missing_count, pluralize_row(stats->missing_count));
    if (stats->superseded_count)
        sl_log_message(console, SL_LOG_WARNING, "table \"%s\": kept %" PRIu64 " newer %s of another writer", table,
                       stats->superseded_count, pluralize_row(stats->superseded_count));
}

/* Returns whether `count` is not 0. `hint` may be NULL. */
static bool print_stale_rows(sl_console *console, sl_log_level level, const sl_load_plan *plan, uint64_t count,
                             const char *reason, const char *hint) {
    if (!count) return false;
    sl_log_message(console, level, "table \"%s\": the warehouse keeps %" PRIu64 " %s that processed no longer has: %s",
                   plan->target->table->label, count, pluralize_row(count), reason);
    if (hint) sl_log_hint(console, level, "%s", hint);
    return true;
}

/* Returns whether a person must act. */
static bool report_stale_rows(sl_console *console, const sl_load *load, const sl_load_plan *plan) {
    static const char prune_hint[] = "To delete such rows, run load --prune. To keep them, set [table] delete = no.";
    const sl_load_stats *stats = &plan->stats;
    switch (plan->deletion) {
    case SL_DELETION_DISABLED:
        print_stale_rows(console, SL_LOG_INFO, plan, stats->stale_count, "delete = no", nullptr);
        return false;
    case SL_DELETION_SUSPENDED:
        return print_stale_rows(
                   console, SL_LOG_WARNING, plan, stats->stale_count, "deletion is suspended while a file is held back",
                   "Fix the files that " SL_REPORTS_DIRECTORY "/index.html names, or drop them with stage --forget.") &&
               (load->prune || stats->unconfirmed_count);
    case SL_DELETION_NO_PRIVILEGE:
        return print_stale_rows(
            console, SL_LOG_WARNING, plan, stats->stale_count, "this role lacks the DELETE privilege",
            sl_format(load->warehouse, "Have the owner run GRANT DELETE ON %s, or set [table] delete = no.",
                      plan->target->info.full_name));
    case SL_DELETION_NO_ROW_ID:
        return print_stale_rows(console, SL_LOG_WARNING, plan, stats->stale_count, "its rows have no unique identifier",
                                "Give it a primary key, or set [table] delete = no.");
    case SL_DELETION_ENABLED: break;
    }
    print_stale_rows(console, SL_LOG_WARNING, plan, stats->referenced_count, "other rows refer to them", nullptr);
    print_stale_rows(console, SL_LOG_WARNING, plan, stats->skipped_count, "a trigger or policy skipped the deletion",
                     nullptr);
    const bool has_annotated = print_stale_rows(console, SL_LOG_WARNING, plan, stats->annotated_count,
                                                "someone filled a column that has no source", prune_hint);
    return print_stale_rows(console, SL_LOG_WARNING, plan, stats->unconfirmed_count,
                            plan->is_unconfirmed ? "they may have been loaded from another staging directory"
                                                 : "an earlier release left rows in this table",
                            prune_hint) ||
           has_annotated;
}

/* Returns whether rows were left out. */
static bool report_blocked_rows(sl_console *console, const sl_load *load, const sl_load_plan *plan) {
    const uint64_t count = plan->stats.blocked_count;
    if (!count) return false;
    sl_log_message(console, SL_LOG_WARNING, "table \"%s\": left out %" PRIu64 " new or changed %s, such as %s: %s",
                   plan->target->table->label, count, pluralize_row(count), plan->first_blocked_row,
                   sl_is_blocked_table(load, plan->target)
                       ? "a row that stays in the warehouse holds a UNIQUE value that it needs"
                       : "it refers to a row that was left out");
    sl_log_hint(console, SL_LOG_WARNING, "Each load tries again, so it loads once the value is free.");
    return true;
}

sl_status sl_print_load_summary(const sl_run_context *run, sl_load *load, bool dry_run) {
    const char *display_name = load->warehouse->display_name;
    json_t *tables = json_object();
    int width = (int)strlen("table");
    bool has_changes = false;
    for (size_t i = 0; i < load->targets.count; i++) {
        const sl_load_target *target = &load->targets.items[i];
        if (dry_run) estimate_stats(&load->plans[i]);
        const sl_load_stats stats = load->plans[i].stats;
        const bool created = target->created || !target->info.exists;
        width = SL_MAX(width, (int)strlen(target->table->label));
        has_changes |= created || stats.inserted_count || stats.updated_count || stats.deleted_count;
        json_object_set_new(tables, target->table->label,
                            json_pack("{sb sI sI sI sI sI sI}", "created", created, "sent",
                                      (json_int_t)stats.sent_count, "inserted", (json_int_t)stats.inserted_count,
                                      "updated", (json_int_t)stats.updated_count, "deleted",
                                      (json_int_t)stats.deleted_count, "outranked", (json_int_t)stats.superseded_count,
                                      "left", (json_int_t)stats.stale_count));
        if (stats.inserted_count || stats.updated_count || stats.deleted_count)
            sl_ledger_add_load(run->ledger, &(sl_ledger_load){.warehouse = display_name,
                                                              .table = target->table->label,
                                                              .inserted_count = stats.inserted_count,
                                                              .updated_count = stats.updated_count,
                                                              .deleted_count = stats.deleted_count});
    }
    json_object_set_new(run->result, "warehouse", json_string(display_name));
    json_object_set_new(run->result, "dry_run", json_boolean(dry_run));
    json_object_set_new(run->result, "tables", tables);

    if (dry_run && load->migration.severity != SL_DIFFERENCE_DRIFT)
        sl_log_message(run->console, SL_LOG_INFO,
                       "Dry run. The rows are not compared, because they need this migration.");
    else if (!has_changes && load->migration.differences.count)
        sl_log_message(run->console, SL_LOG_INFO, "No rows to load into %s.", display_name);
    else if (!has_changes)
        sl_log_message(run->console, SL_LOG_INFO, "Nothing to load: %s is up to date.", display_name);
    else {
        sl_log_message(run->console, SL_LOG_INFO,
                       dry_run ? "Dry run. This would be loaded into %s:" : "Loaded into %s:", display_name);
        sl_log_message(run->console, SL_LOG_INFO, "%-*s %11s %11s %11s", width, "table", "inserted", "updated",
                       "deleted");
    }
    for (size_t i = 0; has_changes && i < load->targets.count; i++) {
        const sl_load_target *target = &load->targets.items[i];
        const sl_load_stats stats = load->plans[i].stats;
        sl_log_message(run->console, SL_LOG_INFO, "%-*s %11" PRIu64 " %11" PRIu64 " %11" PRIu64 "%s", width,
                       target->table->label, stats.inserted_count, stats.updated_count, stats.deleted_count,
                       target->created || !target->info.exists ? "  new table" : "");
    }
    sl_status status = sl_report_migration(run->console, load, dry_run) ? SL_BAD_DATA : SL_OK;
    for (size_t i = 0; i < load->targets.count; i++) {
        print_warnings(run->console, load->targets.items[i].table->label, &load->plans[i].stats);
        if (report_blocked_rows(run->console, load, &load->plans[i])) status = SL_BAD_DATA;
        if (report_stale_rows(run->console, load, &load->plans[i])) status = SL_BAD_DATA;
    }
    return status;
}
