/* digests.h: digests of the parsed DDL and config, independent of comments and formatting. */
#pragma once
#include "project/project.h"

/* Sets the digests of the sources, the tables and the project. `timezone` may be NULL. */
void sl_project_set_digests(sl_project *project, const char *timezone);
