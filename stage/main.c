#include <stdio.h>

#include "base/memory.h"
#include "project/project.h"
#include "stage/forget.h"
#include "stage/init/init.h"
#include "stage/print.h"
#include "stage/run.h"
#include "stage/verify.h"

typedef struct {
    const char *print, *forget, *all_versions, *init, *setting, *verify;
} stage_args;

static bool validate_args(const stage_args *args, sl_error *err) {
    if (!!args->print + !!args->forget + !!args->init + !!args->setting + !!args->verify > 1)
        return sl_fail(err, SL_BAD_SETUP, "only one of --print, --forget, --init, --verify and --setting can be given");
    return args->forget || !args->all_versions || sl_fail(err, SL_BAD_SETUP, "--every-version needs --forget FILE");
}

/* Used by bin/nightly. DATABASE_URL is not supported, since it may contain a password. */
static sl_status print_setting(const char *name, sl_error *err) {
    sl_arena arena = {};
    const char *value = nullptr;
    bool ok = strcmp(name, "FETCH_FROM") == 0 || strcmp(name, "PUBLISH_TO") == 0 ||
              strcmp(name, "NOTIFY_COMMAND") == 0 || strcmp(name, "NOTIFY_ON") == 0 ||
              sl_fail(err, SL_BAD_SETUP, "--setting takes FETCH_FROM, PUBLISH_TO, NOTIFY_COMMAND or NOTIFY_ON");
    ok = ok && sl_env_get_value(name, &arena, &value, err);
    if (ok && value && (puts(value) < 0 || fflush(stdout) != 0)) ok = sl_fail_errno(err, "cannot write the setting");
    sl_arena_free(&arena);
    return ok ? SL_OK : err->status;
}

static sl_status run_stage(const sl_run_context *run, void *context, sl_error *err) {
    const stage_args *args = context;
    if (!validate_args(args, err)) return err->status;
    if (args->print) return sl_print_export(run, args->print, err);
    if (args->forget) return sl_forget_export(run, args->forget, args->all_versions != nullptr, err);
    if (args->init) return sl_init_project(run, err);
    if (args->verify) return sl_verify_staging(run, err);
    if (args->setting) return print_setting(args->setting, err);
    return sl_stage_exports(run, err);
}

int main(int argc, char **argv) {
    stage_args args = {};
    const sl_option options[] = {
        {.name = "print",
         .argument = "FILE",
         .help = "write FILE to standard output as staging reads it",
         .value = &args.print,
         .read_only = true,
         .uses_stdout = true},
        {.name = "forget",
         .argument = "FILE",
         .help = "delete the staged copy of FILE, and do not stage it again",
         .value = &args.forget},
        {.name = "every-version", .help = "with --forget: its earlier versions too", .value = &args.all_versions},
        {.name = "init", .help = "infer ddl.sql and config from the exports", .value = &args.init},
        {.name = "verify",
         .help = "check the digest of every staged file, and change nothing",
         .value = &args.verify,
         .read_only = true},
        {.name = "setting",
         .argument = "NAME",
         .help = "show a setting of nightly, such as FETCH_FROM",
         .value = &args.setting,
         .read_only = true,
         .uses_stdout = true},
    };
    const sl_program program = {
        .name = "stage",
        .description = "Copies new and changed exports from data/import_manual into data/staging, as UTF-8 CSV.",
        .example = "stage -C ~/shop --forget orders_test.csv",
        .options = options,
        .option_count = SL_COUNT(options),
        .execute = run_stage,
        .context = &args};
    return sl_program_main(&program, argc, argv);
}
