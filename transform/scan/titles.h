/* titles.h: the lines above an export's header, as source_title() returns them. */
#pragma once
#include "transform/scan/scanner.h"

/* Returns entry->titles, trimmed and in NFC. A delimited line loses its cells' quotes and its trailing delimiters. */
sl_names sl_clean_titles(const sl_manifest_entry *entry, sl_arena *arena);
/* If the plan calls source_title(), reports each input that was staged without its titles. */
[[nodiscard]] bool sl_warn_of_missing_titles(sl_scanner *scanner, sl_error *err);
