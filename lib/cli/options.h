/* options.h: command-line parsing and --help, shared by all programs. */
#pragma once
#include "cli/program.h"

typedef struct {
    const char *directory; /* NULL for the current directory */
    sl_verbosity verbosity;
    bool help, version, read_only;
} sl_cli_options;

/* Fills *cli, the values of the program-specific options, and the command-line fields of *run. run->operands points
 * into `argv`. */
[[nodiscard]] bool sl_options_parse(const sl_program *program, int argc, char **argv, sl_cli_options *cli,
                                    sl_run_context *run, sl_error *err);
void sl_options_print_help(const sl_program *program);
