/* lookup_index.h: finds a table's kept rows by some of their columns, for lookups and foreign keys. Past its memory
 * budget it spills to a scratch file. Thread-safe once built. */
#pragma once
#include "csv/split.h"
#include "hash/hash_map.h"
#include "sort/record.h"
#include "transform/plan/plan.h"

typedef struct sl_index sl_index;

/* `file` may be zeroed, for a table that is not built.  Returns NULL with *err set. */
sl_index *sl_index_build(const sl_processed_table *file, const sl_probe *probe, size_t thread_count, size_t budget,
                         sl_error *err);

/* A batch of searches. An empty key matches nothing. */
typedef struct {
    const sl_text *keys;
    const sl_text *groups; /* in an as-of index: the prefix of each key that the record must have; else NULL */
    size_t count;
    const sl_record **found; /* each may be NULL */
} sl_index_search;

/* Sets search->found. */
void sl_index_find(sl_index *index, sl_index_search *search, sl_arena *arena);
/* Implements the `lookup` callback of expression evaluation. Returns the searches that it made. */
sl_index_search sl_index_look_up(sl_index *index, const sl_vector *keys, size_t row_count, sl_arena *arena,
                                 sl_vector out);
/* Whether it has no records because the table has no rows, or lacks the columns. A lookup then makes no search. */
bool sl_index_is_void(const sl_index *index);
/* Returns the map that has all its records, or NULL if it is ordered or spilled. */
const sl_map *sl_index_get_map(const sl_index *index);
/* Returns false if a read of the scratch file failed, so that a row may have been missed. Accepts NULL. */
[[nodiscard]] bool sl_index_check_error(const sl_index *index, sl_error *err);
void sl_index_free(sl_index *index); /* accepts NULL */

/* Returns the keys of a batch of a processed file: its columns `output_indexes`, parsed as `types`. A key with a NULL
 * is empty. */
sl_text *sl_encode_batch_keys(sl_column_indexes output_indexes, const sl_type *types, const sl_splitter *batch,
                              size_t row_count, sl_arena *arena);
/* Returns those columns in the format of sl_processed_column.composite_key. A key with a NULL is SL_NULL. */
sl_vector sl_format_composite_keys(sl_column_indexes output_indexes, const sl_splitter *batch, size_t row_count,
                                   sl_arena *arena);
