/* scanner.h: the state of the scan operator, which evaluates one plan over its inputs. */
#pragma once
#include <pthread.h>

#include "base/memory.h"
#include "cli/program.h"
#include "hash/hash_map.h"
#include "transform/findings/causes.h"
#include "transform/findings/finding_store.h"
#include "transform/plan/correction_plan.h"
#include "transform/scan/input.h"
#include "transform/scan/lookup_index.h"
#include "transform/scan/read_set.h"

/* Each operator uses at most --memory divided by its divisor. */
enum {
    SL_SORT_MEMORY_DIVISOR = 2,
    SL_SECOND_SORT_MEMORY_DIVISOR = 4,
    SL_INDEX_MEMORY_DIVISOR = 4,
    SL_FINDINGS_MEMORY_DIVISOR = 16
};

/* How a sink ends a scan without a result. */
typedef enum {
    SL_NOT_CANCELLED,
    SL_USE_NEXT_SINK, /* it cannot process these inputs */
    SL_RETRY_SINK,    /* it has held a file, or set scans_all_snapshots or hidden_columns, and must start again */
} sl_cancellation;

typedef struct {
    const sl_run_context *run;
    const sl_project *project;
    const sl_plan *plan;
    sl_plan *const *all_plans; /* by table */
    sl_correction_plan correction_plan;
    sl_causes *causes;
    sl_findings *findings;
    sl_arena *result_arena; /* for what outlives the pass; not used while workers run */

    sl_input *inputs;
    size_t input_count;
    sl_index **indexes;      /* by probe */
    sl_read_set **read_sets; /* by probe; NULL elements unless the pass writes a checkpoint */
    bool is_referenced;      /* by a foreign key or a generated id */

    bool scans_all_snapshots;    /* otherwise older snapshots are scanned only for `unresolved_keys` */
    bool are_snapshots_selected; /* the snapshots in force are final */
    bool *hidden_columns;        /* by input column: an unnested element proved to hide the outer row's; may be NULL */
    _Atomic sl_cancellation cancelled;

    pthread_mutex_t lock; /* while workers run, guards `arena` and each input's statistics */
    sl_arena arena;
} sl_scanner;

/* Appends an input and returns its scan state. Sets `index`, `first_chunk_index` and `scan`. */
sl_input_scan *sl_scanner_add_input(sl_scanner *scanner, sl_input input);
/* Appends a file that transform wrote. Sets `data` and `headers` too. */
void sl_scanner_add_table(sl_scanner *scanner, const sl_processed_table *file, sl_input input);
/* Holds `input` back. Only the rule, column, message and fix of `cause` are used, and they are copied. */
void sl_hold_input(sl_scanner *scanner, const sl_input *input, sl_cause cause, sl_example example);
/* Clears the findings and row counts, so that the scanned inputs are selected and scanned again. */
void sl_scanner_reset(sl_scanner *scanner);
void sl_scanner_free_indexes(sl_scanner *scanner);
void sl_scanner_free(sl_scanner *scanner); /* accepts a zeroed struct */
