/* archive_check.h: checks the staged files against the manifest. Staging may be the only copy of an export. */
#pragma once
#include <jansson.h>

#include "cli/console.h"
#include "staging/staging.h"

typedef enum { SL_CHECK_SIZE, SL_CHECK_DIGEST } sl_check_level;

typedef struct {
    const sl_staged_file *file;
    const char *defect; /* NULL, or a predicate such as "is missing" */
} sl_checked_file;

typedef struct {
    sl_checked_file *items; /* sorted by sl_compare_staged_files, each once */
    size_t count;
} sl_archive_check;

/* Checks the files of all entries with one stat for each path, and with SL_CHECK_DIGEST also reads them. *out is
 * allocated in `arena` and borrows from `staging`. Returns false only if interrupted or if a thread cannot be started.
 */
[[nodiscard]] bool sl_check_archive(const sl_staging *staging, sl_check_level level, size_t thread_count,
                                    sl_arena *arena, sl_archive_check *out, sl_error *err);
/* Whether either file of `entry` was found defective. */
bool sl_entry_has_defect(const sl_archive_check *check, const sl_manifest_entry *entry);
/* Records that `path` has been written again. */
void sl_clear_defects(sl_archive_check *check, const char *path);
/* Logs each defective file of an active entry with its export and its remedy, and sets "defective" in the JSON object
 * `result`. Returns false and sets *err if there is any. */
[[nodiscard]] bool sl_report_defects(const sl_archive_check *check, const sl_staging *staging, sl_console *console,
                                     json_t *result, sl_error *err);
