/* sample_reader.h: reads an export's rows as columnar batches, without staging them. */
#pragma once
#include "csv/split.h"
#include "stage/init/inferred_project.h"
#include "stage/parse/read.h"

typedef struct {
    const sl_splitter *splitter;
    size_t row_count;
    uint32_t unquoted_flags;
    sl_arena *scratch; /* valid for the lifetime of the batch */
} sl_sample_batch;

typedef struct {
    void *context;
    /* May be called more than once, as in sl_staging_sink. May be NULL. */
    void (*begin_pass)(void *context, sl_names headers);
    bool (*visit_batch)(void *context, const sl_sample_batch *batch, sl_error *err);
    uint64_t max_rows; /* reading stops after the batch that reaches this count; 0 for no limit */
    sl_names *sheets;  /* as in sl_read_options */
} sl_batch_visitor;

enum { SL_LINE_COLUMN = -1 };

/* Returns the cells of column `header_index`, or the line numbers for SL_LINE_COLUMN. */
sl_vector sl_sample_get_column(const sl_sample_batch *batch, int32_t header_index);

/* Like sl_parse_member. If file->pass_count is set, only batches of the last pass are visited. */
[[nodiscard]] bool sl_read_sample_batches(const sl_run_context *run, sl_container *container,
                                          const sl_profiled_file *file, const sl_batch_visitor *visitor,
                                          sl_arena *arena, sl_manifest_entry *entry, sl_error *err);
/* Opens the export of `file`, which has been profiled, and visits its batches. */
[[nodiscard]] bool sl_reread_file(const sl_run_context *run, const sl_profiled_file *file,
                                  const sl_batch_visitor *visitor, sl_error *err);
/* Starts the progress display for one pass over the files of `table`. */
void sl_start_table_progress(const sl_run_context *run, const sl_inferred_table *table);
