/* input.h: one file that a pass reads: its immutable description, and the state of its scan. */
#pragma once
#include <stdatomic.h>

#include "hash/hash_map.h"
#include "overlap/overlap.h"
#include "transform/findings/finding.h"
#include "transform/plan/plan.h"
#include "transform/scan/read_set.h"

enum { SL_NO_INPUT = -1, SL_MAX_SCAN_ATTEMPT = 3 };

typedef struct {
    sl_text value;
    uint32_t line;     /* 0 when it does not apply */
    uint64_t sequence; /* identifies the first example, in whatever order threads find them */
} sl_example;

/* The kinds of ambiguity in a file, each named after the setting that resolves it. */
typedef enum { SL_AMBIGUOUS_DECIMAL, SL_AMBIGUOUS_DATES, SL_AMBIGUOUS_TIMEZONE, SL_AMBIGUITY_COUNT } sl_ambiguity;

typedef struct {
    uint32_t cause_id;
    uint64_t row_count;
    sl_example first;
} sl_cause_stats;

typedef struct {
    uint64_t null_count;
    bool has_range;
    sl_value min, max;
} sl_profile;

/* The statistics of one scan of a file. */
typedef struct {
    uint64_t row_count, valid_count, rounded_count;
    uint64_t early_filtered_count, early_duplicate_count;
    bool has_findings;
    uint32_t last_line;                                /* of the rows that are not malformed */
    sl_format_stats *formats;                          /* by parse site, followed by a copy of `sibling_stats` */
    sl_example (*first_ambiguous)[SL_AMBIGUITY_COUNT]; /* by parse site */
    sl_profile *profiles;                              /* by target, of the valid rows */
    sl_cause_stats *rejections;                        /* excluding orphans */
    size_t rejection_count;
    bool *found_in_elements; /* by input column: whether an element of the unnested array had it */
} sl_scan_stats;

/* The numbers of rows by outcome, after deduplication. */
typedef struct {
    uint64_t kept, duplicate, filtered, rejected;
    uint64_t orphans;       /* that no newer valid row supersedes */
    uint64_t retired;       /* of the kept rows, those that a newer snapshot lacks */
    uint64_t vanished_keys; /* that the previous version of the file had */
    uint64_t shared_rows;   /* valid rows whose key or content the next, complete version of the file has too */
} sl_row_counts;

/* A header that `unpivot` matches. */
typedef struct {
    size_t index;
    sl_text text; /* in NFC */
    const char *folded_name;
    uint32_t cell_flags; /* the text flags that all its cells have */
} sl_unpivoted_header;

/* docs/architecture.md has the transitions. */
typedef enum {
    SL_INPUT_UNUSED, /* a snapshot that is not selected */
    SL_INPUT_PENDING,
    SL_INPUT_SCANNED,
    SL_INPUT_HELD,
} sl_input_state;

/* What comparing an input's rows with others showed, and a checkpoint's remaining versions no longer show. */
typedef struct {
    sl_row_counts dropped_counts; /* of the versions that the checkpoint lacks */
    uint64_t vanished_keys, shared_rows;
    bool lacks_keys; /* the checkpoint has no equivalent of one of those versions */
    /* See dedup/truncation.h: the row that its last row was compared with, if replaced_line is not 0. */
    bool is_truncated;
    uint32_t replaced_input_index, replaced_line;
    /* See dedup/file_versions.h: the rows of an earlier version of the file that it lacks. */
    uint64_t missing_row_count;
    uint32_t base_input_index, first_missing_line;
} sl_input_summary;

/* The result of reading an input once. A checkpoint stores it; see saved_scan.h. */
typedef struct {
    const sl_hold *hold; /* NULL unless its own rows hold it back */
    sl_scan_stats stats;
    size_t sibling_count;
    _Atomic uint8_t *applied_corrections;
    sl_text max_latest;
} sl_scan_result;

typedef struct {
    sl_digest digest; /* of everything about the input that its rows depend on */
    sl_input_state state;
    bool has_result;
    sl_scan_result result;
    sl_input_summary summary;
} sl_saved_scan;

typedef struct {
    sl_input_state state;
    const sl_hold *hold;       /* NULL unless this table holds it back */
    bool lacks_earlier_column; /* held back only for a column that earlier files had */
    const sl_hold *scan_hold;  /* `hold` as its scan left it */
    bool has_result;           /* it was scanned to its end, or restored */

    int32_t *header_indexes; /* by input column; negative if the file lacks the column */
    sl_unpivoted_header *unpivoted_headers;
    size_t unpivoted_count;
    uint32_t attempt;    /* rows of an earlier attempt were parsed in a wrong format, and are void */
    atomic_bool aborted; /* the assumed format is wrong, so the rest of this attempt is skipped */
    sl_parse_options *parse_options;
    sl_scan_stats stats;
    _Atomic uint8_t *applied_corrections; /* a bit set by sl_correction.table_ordinal */
    sl_format_stats *sibling_stats;       /* of the columns that only other tables read; NULL until they are needed */
    size_t sibling_count;

    /* For keyless rows: the first input whose rows may repeat in this one, or SL_NO_INPUT. The scan then digests each
     * row's cells under the headers that the whole group has. */
    int32_t file_group;
    sl_column_indexes common_headers;
    bool has_mixed_formats; /* the group has numbers both as text and as native values */
    uint32_t first_version; /* the first input with its name and source */
    uint32_t merge_set;     /* among the inputs with one value, a row counts as often as in the one that has it most */
    /* Set by dedup/file_overlap.h. */
    bool is_classified;
    sl_file_relation relation;
    uint32_t related_input;
    const sl_hold *overlap_hold;

    /* For mode = snapshot. */
    uint32_t snapshot_age;     /* 0 for the snapshot in force, 1 for the one before it, and so on */
    bool is_background;        /* it is replaced, and older than the snapshots that show whether a finding is new */
    uint32_t first_part_index; /* the first input of its snapshot; its own index unless parts = yes */
    bool is_held_by_selection; /* for its size or for another part; reconsidered whenever a scan holds a file */
    sl_input_state state_before_hold;
    uint64_t sample_threshold; /* keys whose hash is at most this enter `key_sample`; 0 for none */
    sl_map key_sample;
    sl_map unresolved_keys; /* keys for which the previous snapshot is needed; set by the sink */

    /* For a pass that resumes from a checkpoint. */
    const sl_saved_scan *saved; /* NULL if the checkpoint does not cover the input */
    bool must_rescan;
    sl_parent_change parent_change;
    bool must_recount; /* the keys that it shares with the version of its file before it */
    bool is_restored;  /* its versions come from the checkpoint */

    /* Set by the sink. */
    sl_text max_latest; /* of a snapshot in a table with history; see dedup/history.h */
    sl_input_summary summary;
    sl_row_counts counts;
} sl_input_scan;

typedef struct {
    uint32_t index;                 /* among the pass's inputs, which are in staging order */
    const sl_manifest_entry *entry; /* NULL for a file that transform wrote */
    const sl_source *source;        /* NULL if `entry` is */
    const sl_source *settings;      /* whose `dates`, `decimal`, `nulls` and `zone` apply to its text */
    const char *source_name;        /* of its source or `from` table; NULL for the results of [aggregate] */
    sl_names titles;                /* for source_title() */
    const char *file;               /* as findings name it */
    sl_staged_file data, malformed;
    sl_names headers;
    bool has_lines;     /* false for the results of [aggregate], which have no source line */
    bool has_held_part; /* stage holds back another part of its snapshot */
    sl_digest digest;   /* of its manifest entry */
    uint64_t first_chunk_index;
    sl_input_scan *scan; /* owned by the scanner */
} sl_input;

/* Returns 0 for a file that transform wrote. */
static inline uint32_t sl_get_run_number(const sl_input *input) { return input->entry ? input->entry->run_number : 0; }

static inline bool sl_is_snapshot(const sl_input *input) {
    return input->source && input->source->mode == SL_MODE_SNAPSHOT;
}

/* Whether a newer snapshot replaces the input. In a table with history, none does. */
static inline bool sl_is_replaced_snapshot(const sl_input *input, const sl_plan *plan) {
    return input->scan->snapshot_age && !(plan->has_history && input->scan->state == SL_INPUT_SCANNED);
}

/* Whether the input's rows may differ from those in the checkpoint, if that has any. */
static inline bool sl_has_changed(const sl_input *input) { return !input->scan->saved || input->scan->parent_change; }

/* Returns the text flags of the input's unquoted cells. */
static inline uint32_t sl_get_unquoted_flags(const sl_input *input) {
    return input->entry && input->entry->is_typed ? SL_TEXT_NATIVE : 0;
}

static inline bool sl_input_is_active(const sl_input *input) {
    return input->scan->state == SL_INPUT_SCANNED && !input->scan->snapshot_age;
}

/* Returns the number of rows that the input's well-formed lines yield, not counting `unnest`. */
static inline uint64_t sl_count_input_rows(const sl_input *input) {
    return input->data.row_count * (input->scan->unpivoted_count ? input->scan->unpivoted_count : 1);
}

bool sl_is_unpivoted_header(const sl_input *input, size_t header_index);
void sl_add_row_counts(sl_row_counts *sum, const sl_row_counts *other);
/* Whether `row_count` rows of the input exceed the source's max_rejected. */
bool sl_exceeds_max_rejected(const sl_input *input, uint64_t row_count);

/* Returns the index of the input column that the file's last header maps to, or -1. */
int32_t sl_find_last_column(const sl_input *input, const sl_plan *plan);
