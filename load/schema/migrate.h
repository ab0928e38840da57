/* migrate.h: compares the warehouse with ddl.sql, and reports or resolves the differences. */
#pragma once
#include "load/plan/plan.h"

/* Fills load->migration. Fails with exit code 2 if a difference prevents this load. Changes nothing. */
[[nodiscard]] bool sl_plan_migration(sl_load *load, sl_error *err);
/* Executes the statements that precede the rows, and describes the targets again. */
[[nodiscard]] bool sl_start_migration(sl_load *load, sl_error *err);
/* Call after the commit. Records what ddl.sql declares, so that a later load can tell what was removed from it. */
void sl_save_declarations(const sl_load *load);
/* Prints the differences and the statements. Returns whether a person must act. */
bool sl_report_migration(sl_console *console, const sl_load *load, bool dry_run);
