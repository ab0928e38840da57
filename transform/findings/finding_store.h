/* finding_store.h: one table's findings, sorted by input and line into the file from which reports are made. Each
 * thread adds findings under its own worker index; sl_findings_write is then called once. */
#pragma once
#include "base/arena.h"
#include "base/atomic_file.h"
#include "csv/split.h"
#include "sort/sorter.h"
#include "transform/io/table_output.h"

typedef enum {
    SL_FINDING_ACTIVE,
    SL_FINDING_OUTDATED,   /* its key has a newer valid version */
    SL_FINDING_SUPERSEDED, /* a newer version of its file or group lacks the row */
    SL_FINDING_UNREPORTED, /* only shows that a later copy is not new */
} sl_finding_state;

typedef struct {
    uint32_t input_index, line;
    uint64_t sequence; /* with `rank`, orders the findings of one line */
    uint32_t rank, cause_id;
    sl_finding_state state;
    sl_text value, detail;
    sl_text key;        /* the table's key; each other key may follow as a NUL, its id and its text */
    uint32_t input_age; /* input_index minus the index of the input that had the finding first */
    /* For repeated_findings.h. */
    bool has_identity;
    sl_digest identity;
    uint32_t attempt;            /* of the input's scan */
    uint32_t winner_input_index; /* with SL_FINDING_OUTDATED; else 0 */
    bool is_counted_orphan;      /* in sl_row_counts.orphans; set only for a finding that may repeat */
} sl_stored_finding;

enum { SL_FINDING_COLUMN_COUNT = 8 };

static inline sl_text sl_get_first_key(sl_text keys) {
    const char *end = memchr(keys.data, '\0', keys.len);
    return end ? sl_make_text(keys.data, (size_t)(end - keys.data)) : keys;
}

typedef struct sl_findings sl_findings;

sl_findings *sl_findings_new(size_t thread_count, size_t budget);
[[nodiscard]] bool sl_findings_add(sl_findings *findings, size_t worker, const sl_stored_finding *finding,
                                   sl_error *err);
/* Returns the findings that have an identity, which sl_findings_write omits; NULL if there are none. */
sl_sorter *sl_findings_get_copies(const sl_findings *findings);
void sl_findings_clear(sl_findings *findings);
/* Leaves *table zeroed if there are no findings. */
[[nodiscard]] bool sl_findings_write(sl_findings *findings, const char *path, sl_table_output *table, sl_error *err);
void sl_findings_free(sl_findings *findings); /* accepts NULL */

/* Parses a batch of the findings file into `arena`. `sequence`, `rank` and the identity are not stored. */
sl_stored_finding *sl_findings_read(const sl_splitter *batch, size_t row_count, sl_arena *arena);
