/* missing_parents.h: counts the rows that wait for each missing parent, exactly and in bounded memory.
 * Add every finding, then write the CSV file, then get the JSON. */
#pragma once
#include <jansson.h>

#include "base/atomic_file.h"
#include "transform/findings/finding.h"

typedef struct sl_missing_parents sl_missing_parents;

/* Data over `budget` bytes is spilled to SL_CACHE_DIRECTORY. */
sl_missing_parents *sl_missing_parents_new(size_t budget);
/* Ignores all but rejected orphans that are new or open. A failure is reported by sl_missing_parents_write_csv. */
void sl_missing_parents_add(sl_missing_parents *parents, const sl_finding *finding);
/* Writes reports/missing_parents.csv to `output`. Call it once. */
[[nodiscard]] bool sl_missing_parents_write_csv(sl_missing_parents *parents, sl_output *output, sl_error *err);
/* Returns a new array with one {table, count, rows, absentCount, absentRows, lineCount, top} for each parent table.
 * `count` is of distinct values; the `absent` counts omit parents that were themselves rejected. `top` has the first
 * of the table's `lineCount` CSV lines as [value, child table, rows, detail, parent file, parent line]. */
json_t *sl_missing_parents_to_json(const sl_missing_parents *parents);
void sl_missing_parents_free(sl_missing_parents *parents); /* accepts NULL */
