/* table_result.h: the state of a run: the whole project, and the result of each table so far. */
#pragma once
#include "transform/plan/dependency_order.h"
#include "transform/scan/pass.h"
#include "transform/tables/table_stats.h"

typedef struct {
    bool is_built;
    sl_digest fingerprint, cache_key; /* see fingerprint.h */
    sl_table_output kept;
    /* These differ from `kept` only where older snapshots have rows that the newest lacks. */
    sl_table_output with_old_rows; /* what foreign keys and lookups see */
    sl_table_output current;       /* what `from` sees */
    sl_table_output old_rows;
    sl_map evicted_keys;      /* the printed keys of old rows that lost a UNIQUE value */
    sl_table_output findings; /* its path is NULL if there are none */
    sl_table_stats stats;
    bool is_cached;          /* from an earlier run, with its checkpoint */
    sl_output *checkpoint;   /* NULL unless this run wrote one */
    sl_digest checkpoint_id; /* combined with the table's definition digest */
    sl_delta_writer *delta;  /* NULL unless it was resumed */
    sl_digest delta_base;
} sl_table_result;

typedef struct {
    const sl_run_context *run;
    const sl_project *project;
    const sl_staging *staging;
    sl_arena arena;
    const sl_output_schema *schemas;
    sl_plan **plans; /* by table: the plan that reads its inputs */
    sl_tables order;
    sl_table_result *results; /* by table */
    const sl_hold **holds;    /* by manifest entry; NULL unless a table holds it back */
    sl_map *pins;             /* by table: printed keys; see snapshot_pins.h */
    bool *was_superseded;     /* by table: this run has discarded a result of it */
    sl_row_trace *trace;      /* NULL without --explain */
} sl_transform;

/* Returns the indexes of the manifest entries that are inputs of `table`. */
sl_column_indexes sl_list_table_entries(const sl_transform *transform, const sl_table *table, sl_arena *arena);
void sl_table_result_free(sl_table_result *result); /* leaves it zeroed */
