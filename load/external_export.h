/* external_export.h: load --export, by which stage reads an external table without linking a database client. */
#pragma once
#include "cli/program.h"
#include "load/warehouse/warehouse.h"

/* Fills *target from the catalog. Fails if the warehouse lacks the table or one of its columns. */
[[nodiscard]] bool sl_describe_external_table(sl_warehouse *w, const sl_table *table, sl_load_target *target,
                                              sl_error *err);

/* Writes the external table `name` to standard output as a staged file (staging/staging.h) with canonical values.
 * Fails with SL_BAD_ENVIRONMENT if the warehouse is unavailable, and with SL_BAD_SETUP if a retry cannot succeed. */
[[nodiscard]] bool sl_export_external_table(const sl_run_context *run, const char *name, uint32_t lock_seconds,
                                            sl_error *err);
