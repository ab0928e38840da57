#include "cli/program.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "cli/options.h"
#include "cli/resource_limits.h"
#include "project/project.h"

#define LOCK_FILE SL_DATA_DIRECTORY "/.lock"

/* State for the out-of-memory handler, which cannot return to main. */
static struct {
    const char *name;
    bool json;
} oom_context;

static void exit_out_of_memory(void) {
    fprintf(stderr, "%s: out of memory; the next run will finish the job\n", oom_context.name);
    fputs("  hint: Run again with a smaller --memory or fewer --threads.\n", stderr);
    if (oom_context.json)
        dprintf(STDOUT_FILENO, "{\"program\": \"%s\", \"exit\": 3, \"error\": {\"message\": \"out of memory\"}}\n",
                oom_context.name);
    _exit(SL_BAD_ENVIRONMENT);
}

static void *allocate_for_json(size_t bytes) { return sl_resize(nullptr, bytes, 1); }

static void handle_stop_signal(int) { sl_request_stop(); }

/* The first signal requests a stop. A second one terminates the process, which is also safe. */
static void install_stop_handlers(void) {
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    const struct sigaction stop = {.sa_handler = handle_stop_signal, .sa_flags = (int)(SA_RESTART | SA_RESETHAND)};
    for (size_t i = 0; i < SL_COUNT(signals); i++) {
        struct sigaction inherited; /* nohup and background jobs ignore some signals on purpose */
        if (sigaction(signals[i], nullptr, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
            sigaction(signals[i], &stop, nullptr);
    }
}

static void prepare_process(const sl_program *program) {
    /* A file that reused the descriptor of a closed standard stream would receive the log messages. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd) _exit(SL_BAD_ENVIRONMENT);
    umask(S_IRWXG | S_IRWXO);
    signal(SIGXFSZ, SIG_IGN); /* the write then fails with EFBIG, which is reported */
    install_stop_handlers();
    oom_context.name = program->name;
    sl_set_out_of_memory_handler(exit_out_of_memory);
    json_set_alloc_funcs(allocate_for_json, free);
}

static bool change_directory(const char *directory, sl_error *err) {
    if (!directory || chdir(directory) == 0) return true;
    const bool is_usage_error = errno == ENOENT || errno == ENOTDIR;
    sl_error_set_errno(err, "cannot enter the directory \"%s\"", directory);
    if (is_usage_error) err->status = SL_BAD_SETUP;
    return false;
}

/* The kernel releases the lock on any process exit, so it is never stale. */
static bool acquire_project_lock(int *fd, sl_error *err) {
    if (!sl_create_directory(SL_DATA_DIRECTORY, err)) return false;
    *fd = open(LOCK_FILE, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (*fd >= 0 && flock(*fd, LOCK_EX | LOCK_NB) == 0) return true;
    if (errno != EWOULDBLOCK) return sl_fail_errno(err, "cannot lock %s", LOCK_FILE);
    sl_error_set(err, SL_BAD_ENVIRONMENT, "another run holds this project's lock (%s); nothing was changed", LOCK_FILE);
    return sl_fail_hint(err, "Wait for it to end, and run again.");
}

static sl_status run_program(const sl_program *program, const sl_run_context *run, sl_error *err) {
    const sl_status status = program->execute(run, program->context, err);
    sl_progress_end(run->console);
    return status;
}

/* The run is complete and the ledger is only its history, so a failure here is logged as a warning. */
static void record_run(const sl_program *program, const sl_run_context *run, sl_status status, double seconds,
                       const sl_error *err) {
    char *result = json_dumps(run->result, JSON_COMPACT);
    const sl_ledger_run entry = {.program = program->name,
                                 .seconds = seconds,
                                 .exit_code = status,
                                 .error = err->status ? err->message : nullptr,
                                 .result = result};
    sl_error ledger_error = {};
    if (!sl_ledger_record_run(run->ledger, &entry, &ledger_error) && status != SL_BAD_ENVIRONMENT)
        sl_log_error(run->console, SL_LOG_WARNING, &ledger_error);
    free(result);
}

static sl_status run_in_project(const sl_program *program, sl_run_context *run, sl_error *err) {
    const double start_time = sl_get_monotonic_seconds();
    int lock_fd = -1;
    if (acquire_project_lock(&lock_fd, err)) run->ledger = sl_ledger_open(SL_LEDGER_FILE, err);
    const sl_status status = run->ledger ? run_program(program, run, err) : err->status;
    if (run->ledger) record_run(program, run, status, sl_get_monotonic_seconds() - start_time, err);
    sl_ledger_free(run->ledger);
    run->ledger = nullptr;
    if (lock_fd >= 0) close(lock_fd);
    return status;
}

static sl_status dispatch_command(const sl_program *program, const sl_cli_options *cli, sl_run_context *run,
                                  sl_error *err) {
    if (cli->help || cli->version) {
        if (cli->help) sl_options_print_help(program);
        else printf("%s (Sluice) %s\n", program->name, SL_VERSION);
        run->json = false;
        return SL_OK;
    }
    if (!change_directory(cli->directory, err)) return err->status;
    /* A run outside a project directory must not create files there. */
    const bool in_project = access(SL_DDL_FILE, F_OK) == 0 || access(SL_EXPORTS_DIRECTORY, F_OK) == 0;
    return in_project && !cli->read_only ? run_in_project(program, run, err) : run_program(program, run, err);
}

static void set_json_string(json_t *object, const char *key, const char *text) {
    if (!*text) return;
    json_t *string = json_string(text);
    if (!string) { /* not UTF-8 */
        sl_buffer escaped = {};
        sl_escape_for_terminal(&escaped, sl_text_from_cstr(text));
        string = json_string(sl_buffer_to_string(&escaped));
        sl_buffer_free(&escaped);
    }
    json_object_set_new(object, key, string);
}

static void print_result(const sl_program *program, const sl_run_context *run, sl_status status, const sl_error *err) {
    json_t *result = json_pack("{s:s, s:i}", "program", program->name, "exit", (int)status);
    json_object_update_missing(result, run->result);
    if (err->status) {
        json_t *error = json_object();
        set_json_string(error, "message", err->message);
        set_json_string(error, "file", err->file);
        if (err->line) json_object_set_new(error, "line", json_integer(err->line));
        set_json_string(error, "hint", err->hint);
        json_object_set_new(result, "error", error);
    }
    json_dumpf(result, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    putchar('\n');
    json_decref(result);
}

int sl_program_main(const sl_program *program, int argc, char **argv) {
    prepare_process(program);
    sl_error err = {};
    sl_cli_options cli = {};
    sl_run_context run = {.result = json_object()};
    const bool parsed = sl_options_parse(program, argc, argv, &cli, &run, &err);
    oom_context.json = run.json;
    run.console = sl_console_new(program->name, cli.verbosity);
    sl_status status = parsed ? dispatch_command(program, &cli, &run, &err) : err.status;
    if (err.status) sl_log_error(run.console, SL_LOG_ERROR, &err);
    if (run.json) print_result(program, &run, status, &err);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status < SL_BAD_SETUP) {
        sl_log_message(run.console, SL_LOG_ERROR, "cannot write to standard output");
        status = SL_BAD_ENVIRONMENT;
    }
    sl_console_free(run.console);
    json_decref(run.result);
    return (int)status;
}
