/* converter.h: runs an external program that converts an export, and captures its standard output. */
#pragma once
#include "base/error.h"

enum { SL_CONVERTER_TIMEOUT_MS = 10 * 60 * 1000 };

typedef struct {
    const char *label;              /* names the program in messages */
    const char *const *arguments;   /* NULL-terminated; arguments[0] is searched in PATH */
    const char *const *environment; /* NULL, or NULL-terminated NAME=VALUE items that override inherited ones */
    const char *package;            /* the Debian package of arguments[0] */
    const char *hint;               /* for any failure of a program that was started */
    int input_fd;                   /* becomes standard input; -1 for /dev/null */
    uint64_t input_size;            /* limits the output, as in sl_check_unpacked_size */
    int64_t timeout_ms;
    bool needs_seekable_output; /* standard output is the temporary file itself instead of a pipe */
} sl_converter_command;

/* Returns an unlinked temporary file with the standard output, or -1 with *err set. A program that is missing, fails,
 * or exceeds the timeout or the output limit is SL_BAD_DATA. It does not inherit the warehouse's credentials, and no
 * process of its group is left running. Thread-safe. */
int sl_run_converter(const sl_converter_command *command, sl_error *err);
