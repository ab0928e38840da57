/* deduplicator.h: the sink that sorts all versions of all keys, and keeps the newest valid one of each. */
#pragma once
#include "sort/sorter.h"
#include "transform/checkpoint/checkpoint.h"
#include "transform/dedup/grouping.h"
#include "transform/dedup/prededup.h"
#include "transform/io/internal_csv.h"
#include "transform/scan/pass.h"

extern const sl_sink_ops sl_dedup_sink;

/* The rest is private to this directory. */
/* Whether keyless rows may repeat one another: by `distinct`, or within a file group. */
bool sl_may_have_duplicates(const sl_scanner *scanner);

typedef enum : uint8_t { SL_TRUNCATION_UNKNOWN, SL_NOT_TRUNCATED, SL_TRUNCATED } sl_truncation;

typedef struct sl_history sl_history;
typedef struct sl_version_reader sl_version_reader;

typedef struct {
    sl_pass *pass;
    sl_scanner *scanner;
    const sl_run_context *run;
    const sl_plan *plan;
    const sl_input *inputs;
    size_t input_count;

    sl_grouping grouping;
    sl_sorter *versions;
    sl_version_reader *restored;      /* NULL unless the pass resumes */
    sl_checkpoint_writer *checkpoint; /* NULL unless the pass writes one */
    sl_history *history;              /* NULL unless the table has history */
    sl_prededup_state *prededup;      /* by worker; NULL where an older version may still win */
    int32_t *successors;              /* by input: the next scanned input with the same name, or SL_NO_INPUT */
    bool may_have_duplicates;
    bool has_old_snapshots;           /* some are scanned */
    sl_truncation *truncations;       /* by input; see truncation.h */
    sl_line_numbers *malformed_lines; /* by input; NULL unless files are versions of groups */
    sl_map violations;                /* from a version's sequence to its sl_violation */
    sl_map contested_versions;  /* sequences of the newest versions of the keys that competed for a UNIQUE value */
    bool has_parent_change;     /* for some input */
    bool has_skipped_snapshots; /* the rows of some older snapshots were not all stored */
    pthread_mutex_t lock;       /* guards what the visitors of key groups share */
} sl_deduplicator;
