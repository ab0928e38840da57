/* run.h: one run of stage, from listing the exports to the commit. */
#pragma once
#include "cli/program.h"

/* Returns the exit code. */
sl_status sl_stage_exports(const sl_run_context *run, sl_error *err);
