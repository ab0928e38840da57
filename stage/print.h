/* print.h: stage --print, which prints an export as it would be staged. */
#pragma once
#include "cli/program.h"

/* Writes the rows to standard output and logs malformed rows to the console. Returns the exit code. */
sl_status sl_print_export(const sl_run_context *run, const char *path, sl_error *err);
