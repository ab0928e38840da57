/* page.h: reports/index.html, one offline file that embeds the report data and a copy of reports/status.json.
 * Paths are relative to the project directory. A status file that is missing or is not JSON is embedded as null. */
#pragma once
#include <jansson.h>

#include "base/atomic_file.h"
#include "project/project.h"

#define SL_HTML_REPORT_FILE SL_REPORTS_DIRECTORY "/index.html"
#define SL_STATUS_FILE SL_REPORTS_DIRECTORY "/status.json"

/* Writes the page for `report` and the current SL_STATUS_FILE to `output`, which the caller publishes.
 * `examples` is the JSON text of the findings. */
[[nodiscard]] bool sl_page_write(const json_t *report, sl_text examples, sl_output *output, sl_error *err);
/* Atomically replaces the status in SL_HTML_REPORT_FILE with the current SL_STATUS_FILE. If the page is missing or has
 * no status element, writes one without report data. SL_REPORTS_DIRECTORY must exist. */
[[nodiscard]] bool sl_page_update_status(sl_error *err);
/* Returns the digest of SL_HTML_REPORT_FILE without its status, or zero if the page is unreadable or has no status. */
sl_digest sl_page_digest_report(void);
