/* fingerprint.h: digests of what a table's result depends on. The table's dependencies must be built. */
#pragma once
#include "transform/tables/table_result.h"

/* Increment it when a code change gives other results from the same files, or changes the layout of a checkpoint. */
#define SL_CACHE_FORMAT "14 " SL_VERSION

/* Of everything that any result depends on. */
sl_digest sl_compute_run_digest(const sl_project *project, const sl_staging *staging);
/* Of a table's DDL and config, and those of its dependencies. load's receipts store it. */
sl_digest sl_compute_rules_digest(sl_transform *transform, const sl_table *table);
/* Of everything but its files and its parents' rows. */
sl_digest sl_compute_definition_digest(sl_transform *transform, const sl_table *table);
/* Of a manifest entry, and whether a table has held it back so far. */
sl_digest sl_compute_entry_digest(const sl_transform *transform, size_t entry_index);
/* Of everything but the table's own holds. */
sl_digest sl_compute_table_fingerprint(sl_transform *transform, const sl_table *table);
/* Of everything. Call it before the table is built: the holds of a superseded result stay, and affect the next one. */
sl_digest sl_compute_cache_key(sl_transform *transform, const sl_table *table, sl_digest fingerprint);
