/* internal_csv.h: describes staged and processed files to the CSV reader, and writes sorted lines. */
#pragma once
#include "base/atomic_file.h"
#include "csv/batch_reader.h"
#include "processed/processed.h"
#include "sort/sorter.h"
#include "staging/staging.h"

enum { SL_MALFORMED_COLUMN_COUNT = 3 }; /* line, reason, text */

/* Always returns false, like sl_fail. */
bool sl_fail_corrupt_file(sl_error *err, const char *path);
sl_csv_file sl_describe_staged_file(const sl_staged_file *file, size_t column_count);
/* Both do nothing for a file without a path, and use one thread unless `consumer` asks for more. */
[[nodiscard]] bool sl_read_table_file(const sl_processed_table *file, sl_csv_consumer consumer, sl_error *err);

[[nodiscard]] bool sl_read_staged_file(const sl_staged_file *file, size_t column_count, sl_csv_consumer consumer,
                                       sl_error *err);
typedef struct {
    uint32_t *items; /* ascending */
    size_t count;
} sl_line_numbers;

/* Reads the line numbers of a file of malformed rows into `arena`. */
[[nodiscard]] bool sl_read_malformed_lines(const sl_staged_file *file, sl_arena *arena, sl_line_numbers *out,
                                           sl_error *err);
/* Writes a sorter's payloads in the order of their keys. */
[[nodiscard]] bool sl_write_payloads(sl_sorter *sorter, size_t thread_count, sl_output *output, sl_error *err);
