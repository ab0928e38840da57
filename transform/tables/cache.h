/* cache.h: the results of the last run, so that a table whose inputs are unchanged is not built again. A cached file is
 * valid only while its signature is unchanged. A missing, corrupt or outdated cache is empty. */
#pragma once
#include "transform/tables/table_result.h"

json_t *sl_cache_read(void);
/* Whether the last run had this project and this staging, and all its output files are unmodified. */
bool sl_cache_is_current(const json_t *cache, const sl_project *project, const sl_staging *staging);

#define SL_FINGERPRINT_KEY "fingerprint"
#define SL_CHECKPOINT_KEY "checkpoint"

/* Fills the table's zeroed result, if the cache has one with this fingerprint or checkpoint id. */
bool sl_cache_find(const json_t *cache, sl_transform *transform, const sl_table *table, const char *key,
                   sl_digest digest);
/* Call it after publishing. Also removes the files of the old cache that no table has now. */
[[nodiscard]] bool sl_cache_write(const json_t *old, sl_transform *transform, sl_names reports, sl_error *err);
