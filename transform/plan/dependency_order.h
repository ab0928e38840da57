/* dependency_order.h: orders tables so that each follows those that it references, looks up or reads with `from`. */
#pragma once
#include "transform/plan/plan.h"

/* Returns the tables that plan->table depends on, excluding itself. */
sl_tables sl_get_dependencies(const sl_plan *plan, sl_arena *arena);
/* `plans` is indexed by table. A cycle is an error, unless one of its tables has no input. */
[[nodiscard]] bool sl_order_tables(sl_plan *const *plans, size_t count, sl_arena *arena, sl_tables *out, sl_error *err);
