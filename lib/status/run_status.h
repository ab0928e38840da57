/* run_status.h: reports/status.json, the state of the last run. Each function replaces that file atomically and embeds
 * it in reports/index.html. None needs the project lock, so that a step that failed to get it can be recorded.
 *
 * load calls start_run, then record_load. nightly calls start_run, runs its steps, and adds their results. */
#pragma once
#include <jansson.h>

#include "project/project.h"

typedef struct {
    const char *step;
    sl_status exit_code;
    const char *message; /* valid UTF-8 without passwords; unused if exit_code is SL_OK */
} sl_step_result;

/* Replaces the status with that of a run that `step` started and did not finish. */
[[nodiscard]] bool sl_status_start_run(const char *step, sl_error *err);
/* Replaces the status with the result of a load. `tables` maps names to objects with the counts inserted, updated and
 * deleted, and is NULL if nothing was committed. `project` is NULL if it could not be opened. */
[[nodiscard]] bool sl_status_record_load(const sl_project *project, sl_step_result result, json_t *tables,
                                         sl_error *err);
/* Marks the run as unfinished in `step`, which follows the load, unless its verdict is already act. */
[[nodiscard]] bool sl_status_start_step(const char *step, sl_error *err);
/* Finishes the run, and raises its exit code to that of `result`, or to 1 if its verdict is act. Returns the new
 * status, which the caller must release, or NULL with *err set. */
json_t *sl_status_record_step(sl_step_result result, sl_error *err);
