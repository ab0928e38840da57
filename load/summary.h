/* summary.h: reports the result of a load or dry run to the console, --json and the ledger. */
#pragma once
#include "cli/program.h"
#include "load/plan/plan.h"

/* Returns SL_BAD_DATA if stale rows stay until a person acts. */
sl_status sl_print_load_summary(const sl_run_context *run, sl_load *load, bool dry_run);
