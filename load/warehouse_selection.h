/* warehouse_selection.h: opens the warehouse that DATABASE_URL selects. */
#pragma once
#include "load/project_state.h"
#include "load/run.h"
#include "load/warehouse/warehouse.h"

/* Returns NULL and sets *err on failure. */
sl_warehouse *sl_open_project_warehouse(const sl_run_context *run, sl_load_request request, const sl_load_state *state,
                                        sl_arena *arena, bool *is_postgres, sl_error *err);
