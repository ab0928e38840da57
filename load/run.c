#include "load/run.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/parallel.h"
#include "load/apply/apply.h"
#include "load/external_export.h"
#include "load/schema/migrate.h"
#include "load/summary.h"
#include "load/warehouse_selection.h"

enum { MAX_TRANSIENT_RETRIES = 3 };

typedef struct {
    const sl_run_context *run;
    sl_load_request request;
    sl_project *project;
    sl_processed *processed;
    sl_load_state state;
    bool is_postgres;
    sl_warehouse *receipt_database; /* SQLite fallback for a role that cannot store receipts in the warehouse */
    unsigned retry_count;           /* after transient failures */
    sl_load load;
} load_job;

static bool open_warehouse(load_job *self, sl_error *err) {
    self->load.warehouse = sl_open_project_warehouse(self->run, self->request, &self->state, &self->project->arena,
                                                     &self->is_postgres, err);
    return self->load.warehouse;
}

static void add_target(sl_load *load, const sl_processed_table *file) {
    sl_arena *arena = &load->warehouse->arena;
    sl_load_target *target = SL_ARENA_APPEND(arena, load->targets.items, load->targets.count);
    *target = (sl_load_target){.table = file->table, .file = file};
    for (size_t i = 0; i < file->column_count; i++)
        sl_schema_add_column(&target->schema, file->columns[i].name, file->columns[i].type, arena);
}

static bool add_external_table(sl_load *load, const sl_table *table, sl_error *err) {
    sl_load_target *target =
        SL_ARENA_APPEND(&load->warehouse->arena, load->targets.external_items, load->targets.external_count);
    return sl_describe_external_table(load->warehouse, table, target, err);
}

static bool check_lookups(const sl_load *load, const sl_load_target *target, sl_error *err) {
    for (size_t i = 0; i < target->file->column_count; i++) {
        const sl_processed_column *column = &target->file->columns[i];
        if (column->id_table && !sl_find_target(&load->targets, column->id_table))
            return sl_fail(err, SL_BAD_SETUP,
                           "column \"%s\" needs the generated ids of table \"%s\", which is not loaded", column->name,
                           column->id_table->label) ||
                   sl_fail_hint(err, "Remove `load = no` from %s.", column->id_table->rules.file) ||
                   sl_fail_at(err, target->table->rules.file, 0);
    }
    return true;
}

static bool collect_targets(load_job *self, sl_error *err) {
    sl_load *load = &self->load;
    for (size_t i = 0; i < self->processed->table_count; i++) {
        const sl_processed_table *file = &self->processed->tables[i];
        if (file->table->rules.is_external && !add_external_table(load, file->table, err)) return false;
        /* A ddl.sql dumped from a loaded warehouse also defines the internal tables. */
        if (file->table->rules.load && strncmp(file->table->name, SL_INTERNAL_PREFIX, strlen(SL_INTERNAL_PREFIX)) != 0)
            add_target(load, file);
    }
    load->plans = sl_arena_alloc(&load->warehouse->arena, load->targets.count, sizeof *load->plans);
    for (size_t i = 0; i < load->targets.count; i++) {
        load->plans[i].target = &load->targets.items[i];
        if (!check_lookups(load, &load->targets.items[i], err) ||
            !sl_describe_target(load, &load->targets.items[i], err))
            return false;
    }
    load->warehouse->current_table = nullptr;
    return true;
}

static bool open_receipt_store(load_job *self, sl_error *err) {
    sl_load *load = &self->load;
    sl_warehouse *w = load->warehouse;
    if (!sl_receipt_store_open(&load->receipt_store, w, &load->targets, err)) return false;
    if (load->receipt_store.warehouse) return true;
    const sl_digest_hex name_hash = sl_digest_format(sl_compute_digest(w->display_name, strlen(w->display_name)));
    const char *path = sl_format(w, SL_DATA_DIRECTORY "/receipts-%.8s.db", name_hash.text);
    load->force_audit = true;
    if (!self->receipt_database) {
        sl_log_message(self->run->console, SL_LOG_DEBUG,
                       "this role may not keep receipts in the warehouse, so they are in %s and every row is compared",
                       path);
        self->receipt_database = sl_sqlite_open(path, &w->options, err);
    }
    return self->receipt_database && self->receipt_database->ops->begin(self->receipt_database, err) &&
           sl_receipt_store_open(&load->receipt_store, self->receipt_database, &load->targets, err);
}

/* Fails if changed rules made rows stale: rows whose keys changed would otherwise be in the warehouse twice. */
static bool check_new_stale_rows(const sl_load_plan *plan, sl_error *err) {
    const sl_load_target *target = plan->target;
    if (plan->prune || !plan->stats.new_stale_count ||
        sl_digest_equal(plan->previous->rules_digest, target->file->rules_digest))
        return true;
    sl_error_set(err, SL_BAD_SETUP,
                 "table \"%s\": after a change of config or ddl.sql, processed no longer has %" PRIu64
                 " of the rows that were loaded",
                 target->table->label, plan->stats.new_stale_count);
    return sl_fail_hint(err, "If that is meant, %s load --prune, which deletes them. Otherwise undo the change.",
                        plan->deletion == SL_DELETION_SUSPENDED      ? "fix the files that are held back and run"
                        : plan->deletion == SL_DELETION_NO_PRIVILEGE ? "grant this role DELETE on the table and run"
                                                                     : "run");
}

/* Release 0.1.0 left money and array elements to the server. If the server read another value than transform now does,
 * the row has another identity, which no receipt records, and would stay beside its replacement. */
static bool check_reinterpreted_rows(const sl_load_plan *plan, sl_error *err) {
    const sl_load_target *target = plan->target;
    if (!plan->previous || !sl_digest_equal(plan->previous->revision.last, (sl_digest){}) || !plan->stats.new_row_count)
        return true;
    const sl_names identity = plan->layout.key.count ? plan->layout.key : plan->layout.identity_columns;
    for (size_t i = 0; i < target->schema.count; i++) {
        const sl_column *column = &target->schema.items[i];
        if ((column->type.element || column->type.variant == SL_MONEY) && sl_names_contain(identity, column->name))
            return sl_fail(err, SL_BAD_SETUP,
                           "table \"%s\": release 0.1.0 may have stored other values in column \"%s\", so its rows "
                           "could be loaded twice",
                           target->table->label, column->name) ||
                   sl_fail_hint(err, "Delete the rows of this project from the table, and load will send them again.");
    }
    return true;
}

/* Job 0 applies the plans. Each other job verifies the file of one table that was compared by its delta, and removes
 * the previous version, which takes long for a large file. */
static bool run_apply_job(void *context, size_t, size_t job_index, sl_error *err) {
    load_job *self = context;
    if (job_index == 0) return self->request.dry_run || sl_apply_plans(&self->load, err);
    const sl_load_plan *plan = &self->load.plans[job_index - 1];
    if (!plan->uses_delta) return true;
    sl_arena arena = {};
    if (!self->request.dry_run) unlink(sl_make_previous_path(plan->target->table, &arena));
    sl_arena_free(&arena);
    return sl_verify_digest(plan->target->file, err);
}

static bool apply_and_verify(load_job *self, sl_error *err) {
    const size_t thread_count = SL_MIN(self->load.warehouse->options.resources.thread_count, (size_t)2);
    return sl_parallel_for(1 + self->load.targets.count, thread_count, run_apply_job, self, err);
}

static bool commit_load(load_job *self, sl_error *err) {
    sl_warehouse *w = self->load.warehouse;
    if (!sl_load_state_save(&self->state, self->is_postgres, err) || !w->ops->commit(w, err)) return false;
    for (size_t i = 0; i < self->load.targets.count; i++)
        unlink(sl_make_previous_path(self->load.targets.items[i].table, &w->arena));
    sl_save_declarations(&self->load);
    sl_error error = {};
    /* Not fatal: the next load compares every row. */
    if (self->receipt_database && !self->receipt_database->ops->commit(self->receipt_database, &error))
        sl_log_error(self->run->console, SL_LOG_WARNING, &error);
    return true;
}

static bool begin_load(load_job *self, sl_error *err) {
    sl_warehouse *w = self->load.warehouse;
    self->load = (sl_load){.warehouse = w,
                           .project_id = self->state.project_id.text,
                           .targets = {.project = self->project},
                           .processed = self->processed,
                           .prune = self->request.prune,
                           .keep_existing = self->request.keep_existing,
                           .migrate = self->request.migrate,
                           .blocked_tables = self->load.blocked_tables};
    return w->ops->begin(w, err) && collect_targets(self, err) && sl_plan_migration(&self->load, err);
}

/* New enum labels are committed first, and the load then begins again. */
static bool start_migration(load_job *self, sl_error *err) {
    sl_load *load = &self->load;
    if (!self->request.migrate || self->request.dry_run) return true;
    if (load->migration.statements[SL_PHASE_LABELS].count) {
        const sl_migration planned = load->migration;
        if (!sl_execute_migration(&planned, SL_PHASE_LABELS, SL_PHASE_LABELS, err) ||
            !load->warehouse->ops->commit(load->warehouse, err))
            return false;
        sl_log_message(self->run->console, SL_LOG_INFO, "Committed: %s;",
                       sl_join_sql(load->warehouse, planned.statements[SL_PHASE_LABELS], "; "));
        if (!begin_load(self, err)) return false;
    }
    return sl_start_migration(load, err);
}

static bool try_load(load_job *self, sl_error *err) {
    sl_warehouse *w = self->load.warehouse;
    sl_load *load = &self->load;
    w->current_table = nullptr;
    w->row_error = SL_ROW_ERROR_NONE;
    w->is_unique_violation = w->is_transient_failure = false;
    bool ok = begin_load(self, err) && start_migration(self, err) && open_receipt_store(self, err) &&
              sl_find_project_receipts(load, err) &&
              (!w->ops->validate_targets || w->ops->validate_targets(w, &load->targets, err));
    /* Rows cannot be compared before a migration that they need. */
    const bool can_plan = !self->request.dry_run || load->migration.severity == SL_DIFFERENCE_DRIFT;
    for (size_t i = 0; ok && can_plan && i < load->targets.count; i++) {
        w->current_table = load->targets.items[i].table->label;
        ok = sl_build_load_plan(load, &load->plans[i], err) && check_reinterpreted_rows(&load->plans[i], err) &&
             check_new_stale_rows(&load->plans[i], err);
    }
    ok = ok && apply_and_verify(self, err) && (self->request.dry_run || commit_load(self, err));
    w->ops->rollback(w);
    if (self->receipt_database) self->receipt_database->ops->rollback(self->receipt_database);
    for (size_t i = 0; load->plans && i < load->targets.count; i++) sl_load_plan_free(&load->plans[i]);
    return ok;
}

/* Adds the table of a unique violation to load->blocked_tables if it has stale rows. Returns whether it was added. */
static bool add_blocked_table(sl_load *load) {
    sl_warehouse *w = load->warehouse;
    for (size_t i = 0; w->is_unique_violation && load->plans && i < load->targets.count; i++) {
        const sl_load_target *target = &load->targets.items[i];
        if (target->table->label != w->current_table || sl_is_blocked_table(load, target) ||
            !load->plans[i].stats.stale_count)
            continue;
        sl_names_add(&load->blocked_tables, target->table->label, &w->arena);
        return true;
    }
    return false;
}

/* Returns whether another attempt may succeed, or explain the failure `err` better, and prepares it. */
static bool prepare_retry(load_job *self, const sl_error *err) {
    sl_warehouse *w = self->load.warehouse;
    if (w->is_transient_failure && self->retry_count++ < MAX_TRANSIENT_RETRIES) {
        sl_log_message(self->run->console, SL_LOG_WARNING, "%s; trying again", err->message);
        return true;
    }
    if (add_blocked_table(&self->load)) return true;
    /* The fast path cannot always identify a rejected row. */
    if (w->row_error != SL_ROW_ERROR_UNIDENTIFIED || w->diagnostic_mode) return false;
    w->diagnostic_mode = true;
    return true;
}

static bool load_warehouse(load_job *self, sl_error *err) {
    const sl_warehouse *w = self->load.warehouse;
    do {
        *err = (sl_error){};
        if (try_load(self, err)) return true;
    } while (prepare_retry(self, err));
    if (w->row_error && !*err->hint && !self->request.migrate && self->load.migration.differences.count)
        sl_error_set_hint(err, "Nothing was loaded. The warehouse differs from ddl.sql, which may be the cause: see "
                               "load --migrate --dry-run.");
    if (w->row_error && !*err->hint)
        sl_error_set_hint(err, "Nothing was loaded. Correct the row in its export, or reject such rows by a [check] in "
                               "its table's config.");
    return false;
}

/* SQLite's tables have no CHECK constraints, so one that transform skipped is enforced nowhere. */
static void warn_of_unenforced_checks(const load_job *self) {
    for (size_t i = 0; i < self->load.targets.count; i++) {
        const sl_processed_table *file = self->load.targets.items[i].file;
        for (size_t k = 0; k < file->unevaluated_checks.count; k++) {
            const sl_config_entry *check = &file->table->checks.items[file->unevaluated_checks.items[k]];
            sl_log_message(self->run->console, SL_LOG_WARNING,
                           "table \"%s\": CHECK \"%s\" is not enforced, because only PostgreSQL can evaluate %s",
                           file->table->label, check->name, check->text);
        }
    }
}

sl_status sl_run_load(const sl_run_context *run, sl_project *project, sl_load_request request, sl_error *err) {
    load_job self = {.run = run, .request = request, .project = project};
    const bool ok = (self.processed = sl_processed_open(self.project, err)) && sl_load_state_read(&self.state, err) &&
                    open_warehouse(&self, err) && load_warehouse(&self, err);
    if (ok && !self.is_postgres) warn_of_unenforced_checks(&self);
    const sl_status status = ok ? sl_print_load_summary(run, &self.load, request.dry_run) : err->status;
    if (self.receipt_database) self.receipt_database->ops->close(self.receipt_database);
    if (self.load.warehouse) self.load.warehouse->ops->close(self.load.warehouse);
    sl_processed_free(self.processed);
    return status;
}
