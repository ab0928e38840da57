/* table_output.h: a file of rows that transform writes. */
#pragma once
#include "base/atomic_file.h"
#include "processed/processed.h"

/* Published by an earlier run, or not published yet. `file.path` is its current location. */
typedef struct {
    sl_processed_table file;
    sl_output *output; /* NULL if the file is published, or owned by another sl_table_output */
} sl_table_output;

/* Opens a file for the columns of table->file, and writes its header. */
[[nodiscard]] bool sl_table_output_open(sl_table_output *table, const char *path, sl_error *err);
[[nodiscard]] bool sl_table_output_close(sl_table_output *table, uint64_t row_count, sl_error *err);
