/* from_tables.h: the columns and the settings that a table inherits from the tables that its `from` lists. */
#pragma once
#include "transform/plan/output_schema.h"

typedef struct {
    sl_processed_column *columns; /* each in the common type of the tables that have it */
    const char **conflicts;       /* by column: describes two types that have no common type, else NULL */
    sl_names names;
} sl_from_columns;

/* Merges the columns of the `from` tables by name, in order of first occurrence. */
sl_from_columns sl_merge_from_columns(const sl_table *table, const sl_output_schema *schemas, sl_arena *arena);
/* Returns the `dates`, `decimal`, `nulls` and `zone` on which all sources of the rows of `table` agree. If their zones
 * differ, the project's applies. */
const sl_source *sl_get_common_settings(const sl_project *project, const sl_table *table, sl_arena *arena);
