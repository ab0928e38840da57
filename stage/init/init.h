/* init.h: stage --init, which generates a project from the exports in data/import_manual. */
#pragma once
#include "cli/program.h"

/* Call instead of sl_project_open, since ddl.sql does not exist yet. Overwrites no file and stages nothing. Returns the
 * exit code. */
sl_status sl_init_project(const sl_run_context *run, sl_error *err);
