/* publication.h: selects the processed files that nightly publishes, which are those of the loaded tables. */
#pragma once
#include "base/error.h"

/* Prints each file's name on a line, and writes a manifest of only those files to `manifest_path`. */
[[nodiscard]] bool sl_list_published_files(const char *manifest_path, sl_error *err);
