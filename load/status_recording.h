/* status_recording.h: records a load, and the steps of nightly, in reports/status.json. */
#pragma once
#include "load/run.h"

/* Opens the project and calls sl_run_load. Records its start and its result, except in a dry run. A failure to record
 * is logged as a warning. */
sl_status sl_run_recorded_load(const sl_run_context *run, sl_load_request request, sl_error *err);
/* Implements --record STEP [EXIT]. With EXIT, reads the step's message from standard input, and prints the verdict and
 * then one line for each alert. */
sl_status sl_record_nightly_step(const sl_run_context *run, const char *step, sl_error *err);
