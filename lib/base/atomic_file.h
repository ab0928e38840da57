/* atomic_file.h: atomic file creation by write, fsync and rename.
 * Call open, write, close, publish and free, then sl_sync_directory once per directory. Until it is published, the file
 * has a hidden temporary name in the target directory, which the next attempt reuses. Writeback starts during writing,
 * so that the fsync is short. */
#pragma once
#include "base/digest.h"
#include "base/error.h"

typedef struct sl_output sl_output;

sl_output *sl_output_open(const char *path, sl_error *err); /* returns NULL and sets *err on failure */
/* Opens a disposable file, which is never synced. After a crash it may be missing or corrupt, so its reader must verify
 * its digest. */
sl_output *sl_output_open_cache(const char *path, sl_error *err);
/* Buffers small writes. Not thread-safe. */
[[nodiscard]] bool sl_output_write(sl_output *output, const void *data, size_t len, sl_error *err);
/* For a file that sl_output_write is not used on, and whose size and digest are not needed. Thread-safe. */
[[nodiscard]] bool sl_output_write_at(const sl_output *output, const void *data, size_t len, uint64_t offset,
                                      sl_error *err);
/* Flushes and closes the file, and starts asynchronous writeback of the remaining bytes. */
[[nodiscard]] bool sl_output_close(sl_output *output, sl_error *err);
/* Closes the file if it is open, then calls fsync. */
[[nodiscard]] bool sl_output_sync(sl_output *output, sl_error *err);
/* Syncs the file if necessary, then renames it to its final path. */
[[nodiscard]] bool sl_output_publish(sl_output *output, sl_error *err);
void sl_output_free(sl_output *output); /* accepts NULL; deletes an unpublished file */

/* Deletes the temporary files that a killed program left in `directory`. No output may be open in it. */
void sl_remove_unpublished_files(const char *directory);

uint64_t sl_output_get_size(const sl_output *output);
sl_digest sl_output_get_digest(const sl_output *output);      /* valid after close */
const char *sl_output_get_temp_path(const sl_output *output); /* readable between close and publish */

/* Atomically replaces the small file `path` with `data`, and syncs its directory. */
[[nodiscard]] bool sl_replace_file(const char *path, const void *data, size_t len, sl_error *err);
