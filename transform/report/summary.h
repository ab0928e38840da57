/* summary.h: reports/summary.json, from which the console output and the exit code are derived. */
#pragma once
#include "page/page.h"
#include "transform/report/finding_merge.h"

#define SL_SUMMARY_FILE SL_REPORTS_DIRECTORY "/summary.json"
#define SL_MISSING_PARENTS_FILE SL_REPORTS_DIRECTORY "/missing_parents.csv"
#define SL_FINDINGS_FILE SL_REPORTS_DIRECTORY "/inconsistencies.csv"

json_t *sl_build_summary(sl_transform *transform, const sl_finding_counts *counts);
/* Prints the summary and fills the run's JSON result. Returns the exit code. */
sl_status sl_print_summary(const sl_run_context *run, json_t *summary);
