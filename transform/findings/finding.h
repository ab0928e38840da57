/* finding.h: one row of reports/inconsistencies.csv. All strings are borrowed. */
#pragma once
#include "staging/staging.h"

typedef enum { SL_STATUS_NEW, SL_STATUS_OPEN, SL_STATUS_SUPERSEDED, SL_STATUS_ACCEPTED } sl_finding_status;

/* Ids of the keys by which a row can be referenced: the table's key, then each unique constraint of the DDL. */
enum { SL_TABLE_KEY_ID, SL_FIRST_UNIQUE_KEY_ID, SL_NO_KEY_ID = 0xFF };

/* The shared part of findings. Findings of one cause point to the same struct until the reports are written. */
typedef struct {
    sl_action action;
    const char *table, *rule, *column, *message, *fix; /* "" where they do not apply */
    const char *parent;                                /* the table that an orphan's value is missing from */
    uint32_t parent_key_id; /* the parent's key that an orphan's value refers to, or SL_NO_KEY_ID */
} sl_cause;

typedef struct {
    const sl_cause *cause;
    sl_finding_status status;
    const char *file;
    int64_t line; /* 0 when it does not apply */
    sl_text value, key;
    sl_text detail; /* appended to the cause's message for this row */
    /* The location of an orphan's parent, if that row was rejected; else NULL and 0. */
    const char *parent_file;
    int64_t parent_line;
} sl_finding;

static inline bool sl_is_unresolved(const sl_finding *finding) {
    return finding->status == SL_STATUS_NEW || finding->status == SL_STATUS_OPEN;
}

/* The reason for which a table holds a file back. */
typedef struct {
    sl_cause cause;
    sl_text value;
    uint32_t line; /* 0 when it does not apply */
} sl_hold;

/* Returns false if `hold` is NULL. */
static inline bool sl_is_held_by(const sl_hold *hold, const char *table_label) {
    return hold && strcmp(hold->cause.table, table_label) == 0;
}
