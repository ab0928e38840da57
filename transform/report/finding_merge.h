/* finding_merge.h: merges every finding of a project into inconsistencies.csv and the HTML report: first those about
 * whole files, then each table's. */
#pragma once
#include "transform/report/html_report.h"
#include "transform/tables/table_result.h"

typedef struct {
    uint64_t held_files;
    uint64_t rejected_new, rejected_open; /* rows */
    uint64_t others_new, accepted;        /* findings */
} sl_finding_counts;

/* Gets the reason for which stage or a table holds a manifest entry back. Returns false if none does. */
bool sl_get_hold(const sl_transform *transform, size_t entry_index, sl_hold *hold);
/* Whether the entry's source is no longer in the project. The reports omit such an entry. */
bool sl_is_source_unconfigured(const sl_transform *transform, const sl_manifest_entry *entry);
[[nodiscard]] bool sl_list_findings(sl_transform *transform, sl_output *csv, sl_html_report *page,
                                    sl_finding_counts *counts, sl_error *err);
