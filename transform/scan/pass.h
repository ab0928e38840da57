/* pass.h: one scan of a plan over its inputs, into a sink that writes a file. A table is a list of passes, each of
 * which may read the file of the one before. */
#pragma once
#include "processed/delta.h"
#include "transform/io/table_output.h"
#include "transform/scan/batch.h"

/* The key that --explain traces. */
typedef struct {
    const sl_table *table;
    sl_names key_parts; /* as given on the command line */
    sl_buffer key;      /* encoded as the versions' sort key */
    sl_buffer text;     /* the output of --explain */
} sl_row_trace;

typedef struct {
    sl_scanner scanner;
    const char *path; /* of `rows` */

    const sl_map *pins;  /* see tables/snapshot_pins.h */
    sl_row_trace *trace; /* NULL unless it is on this pass */

    /* See checkpoint/checkpoint.h. */
    struct sl_checkpoint *checkpoint;             /* NULL unless the pass resumes */
    const char *next_checkpoint_path;             /* NULL if the table has no checkpoints */
    sl_digest rules_digest;                       /* of everything but the inputs and the parents' rows */
    struct sl_checkpoint_writer *next_checkpoint; /* the sink may open it */
    sl_delta_writer *delta;                       /* from the checkpoint's result to `rows`; the sink may open it */

    /* Written by the sink. rows.file describes the plan's output columns beforehand. */
    sl_table_output rows;
    sl_table_output
        old_rows;        /* the rows that only an older snapshot has; if there is this file, `rows` is in data/cache */
    sl_map evicted_keys; /* the printed keys of old rows that lost a UNIQUE value */
    sl_processed_table table_columns; /* of SL_PLAN_AGGREGATE: the table's columns, with those that a pivot adds */
} sl_pass;

/* An operator that receives the batches after their rules have run. It may reject further rows. */
typedef struct {
    /* Leaves *state NULL if this sink does not apply to the pass. A sink that finds that out later, `finish` included,
     * sets scanner.cancelled. */
    bool (*open)(sl_pass *pass, void **state, sl_error *err);
    /* Runs in parallel. A batch of malformed rows has no slots. An input may be scanned more than once, and only the
     * rows of its last attempt count. */
    bool (*consume_batch)(void *state, sl_batch *batch, sl_error *err);
    /* Runs serially and in input order, after the batches of one chunk. May be NULL. */
    bool (*flush_chunk)(void *state, size_t worker, sl_error *err);
    /* For a sink that cannot retract rows: discards them all, before every input is scanned again. May be NULL. */
    bool (*reset)(void *state, sl_error *err);
    /* Writes and closes the pass's files, and sets each input's counts. */
    bool (*finish)(void *state, sl_error *err);
    void (*free)(void *state);
} sl_sink_ops;
