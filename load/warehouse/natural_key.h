/* natural_key.h: SQL that relates a processed cell that stands for a generated id to the row of its parent. */
#pragma once
#include "load/warehouse/warehouse.h"

/* Returns the table or subquery to join for the natural keys in `relation_sql`, which has rows of the parent. */
const char *sl_build_natural_key_source(sl_warehouse *w, const sl_processed_column *column, const char *relation_sql,
                                        bool with_id);
/* Returns the condition that the row `alias` of that source has the natural key in `cell_sql`, a value of `column`. */
const char *sl_build_natural_key_match(sl_warehouse *w, const sl_processed_column *column, const sl_load_target *parent,
                                       const char *alias, const char *cell_sql);
/* Returns the natural key of the parent's row `alias`, as `column` stores it. */
const char *sl_build_natural_key_sql(sl_warehouse *w, const sl_processed_column *column, const char *alias);
