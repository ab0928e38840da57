/* check_validation.h: tells a CHECK that PostgreSQL would refuse from one that only transform cannot evaluate. */
#pragma once
#include "project/project.h"

/* Returns false and sets *err if `check` has a subquery, or calls a function that does not exist. */
[[nodiscard]] bool sl_validate_check_names(const sl_project *project, const sl_config_entry *check, sl_arena *arena,
                                           sl_error *err);
/* Whether ddl.sql defines a function that `check` calls, which may then overload a built-in one. */
bool sl_calls_user_function(const sl_project *project, const sl_config_entry *check, sl_arena *arena);
