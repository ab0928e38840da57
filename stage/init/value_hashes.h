/* value_hashes.h: finds equal values across all rows of one or more tables, in bounded memory. Call init, add_table for
 * each table, visit, then free. Values are compared by 64 bits of their digest. */
#pragma once
#include "sort/sorter.h"
#include "stage/init/sample_reader.h"

/* Selects one or two columns of a table to hash. */
typedef struct {
    const size_t *column_indexes;
    size_t column_count;
    uint16_t group_id; /* only values of the same group compare equal */
    uint16_t probe_id; /* among equal values, probe_id 0 sorts first */
} sl_hash_probe;

/* The hash of one row for one probe. A row with a NULL in a probed column has none. */
typedef struct {
    uint64_t value;
    uint16_t group_id, probe_id;
    uint32_t version;  /* equal for rows of one file with the same `latest` */
    uint64_t row_hash; /* equal for identical rows */
} sl_value_hash;

typedef struct {
    const sl_run_context *run;
    sl_sorter *sorter;
    uint64_t max_file_rows; /* the most rows read from one file */
} sl_value_hashes;

/* Returns the hash of each row's typed value; 0 for NULL, and for every row if `header_index` is negative. */
const uint64_t *sl_hash_column(const sl_inferred_table *table, size_t column_index, int32_t header_index,
                               const sl_sample_batch *batch);
sl_sorter *sl_create_hash_sorter(const sl_run_context *run); /* for one worker */

sl_value_hashes sl_value_hashes_init(const sl_run_context *run);
/* Rereads the files of `table` and hashes about `max_rows` rows, or all rows if it is 0. */
[[nodiscard]] bool sl_value_hashes_add_table(sl_value_hashes *hashes, const sl_inferred_table *table,
                                             const sl_hash_probe *probes, size_t probe_count, uint64_t max_rows,
                                             sl_error *err);
/* Called for each `hash` in sorted order. `previous` is the preceding hash if it has the same value and group_id, else
 * NULL. */
typedef void sl_value_hash_visitor(void *context, const sl_value_hash *hash, const sl_value_hash *previous);
[[nodiscard]] bool sl_value_hashes_visit(sl_value_hashes *hashes, sl_value_hash_visitor *visit, void *context,
                                         sl_error *err);
void sl_value_hashes_free(sl_value_hashes *hashes);
