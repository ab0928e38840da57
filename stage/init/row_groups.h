/* row_groups.h: visits the rows of all files of a keyed table, grouped by a prefix of the key, through an external
 * sort. Values are compared by 64 bits of their digest. */
#pragma once
#include "stage/init/inferred_project.h"

typedef struct {
    uint64_t key_hash;
    uint64_t row_hash;  /* of every column but table->latest */
    uint64_t date_hash; /* of the date columns */
    uint64_t row_index; /* within its file */
    size_t file_index;
} sl_grouped_row;

/* `rows` is sorted by file_index, then key_hash. */
typedef void sl_row_group_visitor(void *context, const sl_grouped_row *rows, size_t row_count);

/* Calls `visit` for each value of the first `prefix_length` key columns. Omits the rows whose key has a NULL. */
[[nodiscard]] bool sl_visit_row_groups(const sl_run_context *run, const sl_inferred_table *table, size_t prefix_length,
                                       sl_row_group_visitor *visit, void *context, sl_error *err);
