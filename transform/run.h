/* run.h: one run of transform, from the project's files to its exit code. */
#pragma once
#include "cli/program.h"

typedef struct {
    const char *rebuild; /* NULL unless the option is given */
    const char *explain; /* a table; the run's operands are the key. Nothing is published then */
} sl_transform_request;

sl_status sl_run_transform(const sl_run_context *run, const sl_transform_request *request, sl_error *err);
