/* render.h: generates the DDL and config text of an inferred project. Functions with `out` append to it. */
#pragma once
#include "stage/init/inferred_project.h"

void sl_render_ddl(const sl_inferred_project *project, sl_buffer *out);
void sl_render_source(const sl_inferred_table *table, sl_buffer *out);
/* Appends nothing if `table` needs no file under config/tables. */
void sl_render_rules(const sl_inferred_table *table, sl_buffer *out);

/* Returns the key's columns as an SQL list. */
const char *sl_render_key(const sl_inferred_table *table, sl_arena *arena);
