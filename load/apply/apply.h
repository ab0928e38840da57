/* apply.h: executes plans in SQL that both backends accept. Each call updates its plan's `stats` and `log`. */
#pragma once
#include "load/plan/plan.h"

/* Updates and inserts the rows in plan->changes. */
[[nodiscard]] bool sl_merge_changes(sl_load *load, sl_load_plan *plan, sl_error *err);
/* Deletes the rows in plan->stale_rows. Those that are referenced or annotated remain in that spool. */
[[nodiscard]] bool sl_delete_stale_rows(sl_load *load, sl_load_plan *plan, sl_error *err);
/* Applies `assignments`, which may use the distinct numbers s._sluice_row, to the rows in plan->stale_rows that, as
 * `t`, match one of the JOIN clauses `joins`. */
[[nodiscard]] bool sl_assign_placeholder_values(sl_load *load, sl_load_plan *plan, sl_names joins,
                                                const char *assignments, sl_error *err);
/* Call after the last deletion. Fails if a row that was assigned a placeholder value still exists. */
[[nodiscard]] bool sl_check_placeholders_deleted(const sl_load *load, sl_load_plan *plan, sl_error *err);
/* Executes all plans, from creating tables to writing receipts. */
[[nodiscard]] bool sl_apply_plans(sl_load *load, sl_error *err);
/* Returns the value that the table stores for the file's column `index` of row `c`. For a generated id, adds the JOIN
 * clause that finds it to *joins. */
const char *sl_build_stored_value_sql(const sl_load *load, const sl_load_target *target, size_t index, sl_names *joins);
/* Sets target->sql_name and target->info. */
[[nodiscard]] bool sl_describe_target(const sl_load *load, sl_load_target *target, sl_error *err);
