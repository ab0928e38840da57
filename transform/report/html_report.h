/* html_report.h: the data of reports/index.html. Add every finding, write the missing parents, then write the page.
 * Its size and memory stay bounded. */
#pragma once
#include <jansson.h>

#include "base/atomic_file.h"
#include "project/corrections.h"
#include "transform/findings/finding.h"

typedef struct sl_html_report sl_html_report;

/* `sort_budget` is the memory, in bytes, for counting missing parents. */
sl_html_report *sl_html_report_new(size_t sort_budget);
void sl_html_report_add(sl_html_report *report, const sl_finding *finding);
/* Writes reports/missing_parents.csv to `output`. */
[[nodiscard]] bool sl_html_report_write_parents(sl_html_report *report, sl_output *output, sl_error *err);
/* `summary` and `summary_digest` are those of reports/summary.json. */
[[nodiscard]] bool sl_html_report_write(sl_html_report *report, const json_t *summary, sl_digest summary_digest,
                                        sl_corrections corrections, sl_output *output, sl_error *err);
void sl_html_report_free(sl_html_report *report); /* accepts NULL */
