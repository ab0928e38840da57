/* header_hints.h: the hold of a file that lacks columns, with the config lines that would resolve it. */
#pragma once
#include "transform/scan/scanner.h"

/* Holds `input` back for the absent `columns`, which `description` names. The last `optional_count` of them may be
 * listed as optional. */
void sl_hold_for_missing_columns(sl_scanner *scanner, const sl_input *input, sl_names columns, size_t optional_count,
                                 const char *description);
