/* external_table.h: [table] external = yes. */
#pragma once
#include "project/project.h"

/* Removes from `table` the defaults, checks and foreign keys: the warehouse has applied them, and applying them again
 * could change a row or reject it. */
void sl_remove_warehouse_rules(sl_table *table);
/* Returns the source of the table's snapshot. It matches no export, and inherits nothing from [pipeline]. */
sl_source sl_make_external_source(const sl_table *table, sl_arena *arena);
