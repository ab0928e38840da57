/* file.h: reads and writes a JSON document as a file. */
#pragma once
#include <jansson.h>

#include "base/atomic_file.h"

/* Returns NULL if the file is missing or corrupt. */
json_t *sl_json_file_read(const char *path);
/* Opens and fills *output, which the caller publishes and frees. `flags` are jansson's. */
[[nodiscard]] bool sl_json_file_write(const json_t *json, const char *path, size_t flags, sl_output **output,
                                      sl_error *err);
/* Atomically replaces `path` with the indented text of `json`, and syncs its directory. */
[[nodiscard]] bool sl_replace_json_file(const char *path, const json_t *json, sl_error *err);
