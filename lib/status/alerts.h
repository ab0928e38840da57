/* alerts.h: detects exports that are unknown, overdue or of an unusual size. Alerts depend on the clock, so they are
 * only in reports/status.json. */
#pragma once
#include <jansson.h>

#include "staging/staging.h"

typedef struct {
    int64_t now, first_run_time; /* Unix times; the second is that of the project's first recorded run */
    uint32_t loaded_run_number;  /* the volume of arrivals up to this staging run was already checked */
} sl_alert_context;

/* Returns a new array of objects with the keys rule, verdict, source or file, and message. */
json_t *sl_compute_alerts(const sl_project *project, const sl_staging *staging, sl_alert_context context);

/* Sorts `values` and returns their median, or the upper of two. `count` must not be 0. */
int64_t sl_compute_median(int64_t *values, size_t count);
