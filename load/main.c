#include <sqlite3.h>

#include "base/memory.h"
#include "base/spool.h"
#include "load/external_export.h"
#include "load/publication.h"
#include "load/status_recording.h"
#include "project/project.h"

enum { MAX_LOCK_SECONDS = 36000 };

typedef struct {
    const char *dry_run, *prune, *keep_existing, *migrate, *lock_timeout, *record, *list_published, *export;
} load_arguments;

static sl_status run_program(const sl_run_context *run, void *context, sl_error *err) {
    const load_arguments *arguments = context;
    if (arguments->dry_run && (arguments->record || arguments->list_published))
        return sl_error_set(err, SL_BAD_SETUP, "--dry-run cannot be used with --record or --list-published")->status;
    if (arguments->record) return sl_record_nightly_step(run, arguments->record, err);
    if (arguments->list_published) return sl_list_published_files(arguments->list_published, err) ? SL_OK : err->status;
    sl_load_request request = {.dry_run = arguments->dry_run,
                               .prune = arguments->prune,
                               .keep_existing = arguments->keep_existing,
                               .migrate = arguments->migrate};
    if (request.prune && request.keep_existing)
        return sl_error_set(err, SL_BAD_SETUP, "--prune and --keep-existing cannot be used together")->status;
    if (arguments->lock_timeout) {
        char *end = nullptr;
        const long seconds = strtol(arguments->lock_timeout, &end, 10);
        if (*end || seconds < 1 || seconds > MAX_LOCK_SECONDS)
            return sl_error_set(err, SL_BAD_SETUP, "--lock-timeout takes seconds from 1 to %d, not \"%s\"",
                                MAX_LOCK_SECONDS, arguments->lock_timeout)
                ->status;
        request.lock_seconds = (uint32_t)seconds;
    }
    if (arguments->export)
        return sl_export_external_table(run, arguments->export, request.lock_seconds, err) ? SL_OK : err->status;
    return sl_run_recorded_load(run, request, err);
}

int main(int argc, char **argv) {
    sl_set_spool_directory(SL_DATA_DIRECTORY);
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0); /* memory statistics lock a mutex per allocation */
    load_arguments arguments = {};
    const sl_option options[] = {
        {.name = "dry-run",
         .help = "say what would change, and change nothing",
         .value = &arguments.dry_run,
         .read_only = true},
        {.name = "migrate", .help = "change the warehouse's definitions to match ddl.sql", .value = &arguments.migrate},
        {.name = "prune",
         .help = "confirm the deletions that load does not make by default",
         .value = &arguments.prune},
        {.name = "keep-existing",
         .help = "treat the rows loaded so far as another writer's",
         .value = &arguments.keep_existing},
        {.name = "lock-timeout",
         .argument = "SECONDS",
         .help = "how long to wait for a lock in the warehouse",
         .value = &arguments.lock_timeout},
        {.name = "export",
         .argument = "TABLE",
         .help = "for stage: write an external table to standard output",
         .value = &arguments.export,
         .read_only = true,
         .uses_stdout = true},
        {.name = "record",
         .argument = "STEP [EXIT]",
         .help = "for nightly: record a step in reports/status.json",
         .value = &arguments.record,
         .takes_operands = true,
         .read_only = true,
         .uses_stdout = true},
        {.name = "list-published",
         .argument = "PATH",
         .help = "for nightly: list the files to publish, with a manifest at PATH",
         .value = &arguments.list_published,
         .read_only = true,
         .uses_stdout = true},
    };
    const sl_program program = {.name = "load",
                                .description =
                                    "Bring the warehouse up to date with the processed files, in one transaction.",
                                .example = "DATABASE_URL=postgresql:///shop load -C ~/shop",
                                .options = options,
                                .option_count = SL_COUNT(options),
                                .execute = run_program,
                                .context = &arguments};
    return sl_program_main(&program, argc, argv);
}
