/* ddl.h: parses ddl.sql without executing it. Its statements are applied in order to a catalog, whose final state gives
 * the project's tables and objects. */
#pragma once
#include "project/project.h"

enum { SL_DDL_MAX_BYTES = 256 << 20 };

/* Fills project->tables, except their rules and digests, and project->objects. Keeps no pointer into `text`. */
[[nodiscard]] bool sl_ddl_parse(const char *text, sl_project *project, sl_error *err);
