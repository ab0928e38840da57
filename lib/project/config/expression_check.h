/* expression_check.h: detects INI habits that change the meaning of an expression in a table's config. */
#pragma once
#include "project/source.h"

/* Fails if the expression has a trailing comment that is not SQL's, or is wholly in double quotes and not plausible
 * as a header. `columns` are the table's. */
[[nodiscard]] bool sl_check_expression_setting(const sl_config_entry *setting, sl_names columns, sl_arena *arena,
                                               sl_error *err);
