/* program.h: the runner shared by the three programs: options, project directory and lock, signals, the ledger's run
 * record, and the final error message. */
#pragma once
#include <jansson.h>

#include "cli/console.h"
#include "ledger/ledger.h"
#include "project/names.h"

#define SL_VERSION "0.1.0"

/* A program-specific option. */
typedef struct {
    const char *name;     /* without the dashes */
    const char *argument; /* argument name in --help, or NULL for a flag */
    const char *help;
    const char **value;  /* receives the argument, or `name` for a flag; stays NULL if absent */
    bool takes_operands; /* operands may follow, as in --explain TABLE KEY... */
    bool read_only;      /* the run takes no lock, creates nothing and is not recorded */
    bool uses_stdout;    /* the option writes to standard output, so --json is rejected */
} sl_option;

typedef struct {
    size_t thread_count; /* at least 1 */
    size_t memory_limit; /* bytes */
    bool strict, json;
    sl_names operands;
    sl_console *console;
    sl_ledger *ledger; /* NULL in a read-only run, and outside a project */
    json_t *result;    /* JSON object that the program fills; --json prints it with exit and error */
} sl_run_context;

typedef struct {
    const char *name, *description, *example;
    const sl_option *options;
    size_t option_count;
    /* Called in the project directory. Returns the exit code; *err is printed if it is set. */
    sl_status (*execute)(const sl_run_context *run, void *context, sl_error *err);
    void *context;
} sl_program;

/* Implements main and returns the exit code. */
int sl_program_main(const sl_program *program, int argc, char **argv);
