/* run_history.h: what the status of a run needs to know about earlier runs. It is kept in data/history.json; if that
 * file is lost or corrupt, the history restarts, and the current findings count as new once more. */
#pragma once
#include <jansson.h>

#include "base/error.h"

enum { SL_MAX_HISTORY_RUNS = 15 };

typedef struct {
    int64_t first_time, times[SL_MAX_HISTORY_RUNS]; /* Unix times of the first run and of the latest, oldest first */
    size_t time_count;
    /* As of the last successful load: */
    json_int_t staging_run_number, rejected_count, warning_count;
    bool needs_review; /* its verdict was look */
} sl_run_history;

/* A history without runs has `now` as its first_time. */
sl_run_history sl_run_history_read(int64_t now);
[[nodiscard]] bool sl_run_history_write(const sl_run_history *history, sl_error *err);
/* Returns false and adds nothing if `now` is so close to the last run that it is a retry. */
bool sl_run_history_add_run(sl_run_history *history, int64_t now);
/* Returns the median number of seconds between runs, or 0 if there are too few runs. */
int64_t sl_run_history_get_interval(const sl_run_history *history);
