/* key_group_iterator.h: iterates over the sorted versions, one key at a time. A keyless row is a group of its own. */
#pragma once
#include "transform/dedup/row_version.h"

typedef struct {
    const sl_record **records; /* the live versions, in no particular order */
    size_t count;
    bool has_dropped_versions;  /* the checkpoint that the pass resumes from lacks some */
    bool has_new_valid_version; /* in an input that the checkpoint covers */
    bool is_repeat;             /* a keyless row that duplicates an earlier one */
    bool is_redundant;          /* and no later file's count of such rows depends on it */
} sl_key_group;

typedef struct {
    void *context;
    bool in_order; /* `visit` then runs serially, in key order */
    bool (*visit)(void *context, size_t worker, const sl_key_group *group, sl_error *err);
    /* Runs after the visits of a slice, as they do. May be NULL. */
    bool (*finish_slice)(void *context, size_t worker, sl_error *err);
    /* Runs serially and in order, after each slice of one worker's groups. May be NULL. */
    bool (*flush_slice)(void *context, size_t worker, sl_error *err);
    /* Receives each set of identical keyless rows, the earliest first. May be NULL. */
    void (*visit_duplicates)(void *context, size_t worker, const sl_record **records, size_t count);
    bool is_last; /* as in sl_slice_consumer */
} sl_key_group_visitor;

[[nodiscard]] bool sl_visit_key_groups(const sl_deduplicator *dedup, const sl_key_group_visitor *visitor,
                                       sl_error *err);
void sl_sort_by_sequence(const sl_record **records, size_t count);

/* The cross-row constraint that an otherwise valid version violates. */
typedef struct {
    sl_finding_kind kind;                   /* SL_FINDING_ORPHAN, SL_FINDING_UNIQUE or SL_FINDING_TRUNCATED */
    uint32_t constraint_index;              /* into the self-references for an orphan, else into the uniques */
    uint32_t owner_input_index, owner_line; /* the row that has the unique value */
} sl_violation;

void sl_exclude_version(sl_deduplicator *dedup, uint64_t sequence, sl_violation violation);
bool sl_find_violation(const sl_deduplicator *dedup, const sl_version *version, sl_violation *violation);
/* `violation` may be NULL. */
static inline bool sl_is_version_excluded(const sl_deduplicator *dedup, const sl_version *version,
                                          sl_violation *violation) {
    return (dedup->violations.count || version->header->is_truncated) && sl_find_violation(dedup, version, violation);
}
static inline bool sl_can_win(const sl_deduplicator *dedup, const sl_version *version) {
    return version->header->status <= SL_ROW_FILTERED && !sl_is_replaced_or_obsolete(version->header) &&
           !sl_is_version_excluded(dedup, version, nullptr);
}
/* Finds the newest version that can win. Returns false if there is none. */
bool sl_find_winner(const sl_deduplicator *dedup, const sl_key_group *group, sl_version *winner);
/* Replaces *candidates with an array of the sl_version that could be kept, the newest first. Returns their count. */
size_t sl_list_candidates(const sl_deduplicator *dedup, const sl_key_group *group, sl_buffer *candidates);

/* Returns the next versions that have one run and one `latest` but differ, or none at the end. *cursor starts at 0,
 * which reorders group->records. */
sl_key_group sl_find_next_tie(const sl_deduplicator *dedup, const sl_key_group *group, size_t *cursor);
