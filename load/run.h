/* run.h: runs one load, from opening the warehouse to the commit. */
#pragma once
#include "cli/program.h"
#include "project/project.h"

typedef struct {
    bool dry_run, prune, keep_existing, migrate;
    uint32_t lock_seconds; /* 0 if --lock-timeout is not set */
} sl_load_request;

sl_status sl_run_load(const sl_run_context *run, sl_project *project, sl_load_request request, sl_error *err);
