/* row_version.h: the record of one row in the sorter, among the other versions of its key. A row without a complete key
 * is keyless, and is sorted by its sequence or by the digest of its cells. */
#pragma once
#include "transform/dedup/deduplicator.h"

/* How a version stands after the newer versions of its group, or the newer snapshots, are considered. */
typedef enum {
    SL_VERSION_CURRENT,
    SL_VERSION_FALLBACK, /* a newer version of its group has a valid row for its key */
    SL_VERSION_RETIRED,  /* a newer snapshot lacks its key; it is kept only while other rows reference it */
    SL_VERSION_REPLACED, /* a newer version of its group, or a newer snapshot, lacks its key; it is never kept */
} sl_version_rank;

/* Starts a record's payload, at any alignment. There follow: the text, `latest`, a valid row's key fields, the
 * findings and, if a keyless row has findings, its digest. */
typedef struct [[gnu::packed, gnu::may_alias]] {
    uint64_t sequence;
    uint32_t input_index, line, text_len;
    uint16_t latest_len; /* `latest` is truncated to this length */
    uint16_t group_len;  /* of the sort key's prefix that identifies its group; 0 if it has none */
    uint8_t attempt : 2, status : 2, keyless : 1, latest_unknown : 1, has_findings : 1;
    uint8_t is_unterminated : 1; /* the last row of an export without a final line end */
    /* Set each time that the key group is visited. */
    uint8_t rank : 2, is_truncated : 1;
    uint8_t is_obsolete : 1; /* a newer version of its group leaves it no way to win */
    /* Set in the last visit. */
    uint8_t is_kept : 1, is_retained : 1;
    uint8_t has_dropped_versions : 1; /* a checkpoint lacks some versions of its key */
    uint8_t has_group_suffix : 1;     /* the payload ends with the group prefix that its sort key had */
} sl_version_header;

typedef struct {
    const sl_version_header *header;
    const char *end;
} sl_version;

/* A cause id whose finding holds the --explain trace of the row's rules. */
constexpr uint32_t SL_TRACE_CAUSE = UINT32_MAX;

static inline sl_version sl_decode_version(const sl_record *record) {
    const sl_text payload = sl_record_get_payload(record);
    return (sl_version){(const sl_version_header *)payload.data, payload.data + payload.len};
}

/* The records of a slice belong to the thread that visits it. */
static inline sl_version_header *sl_get_mutable_header(const sl_record *record) {
    return (sl_version_header *)sl_record_get_payload(record).data;
}

static inline uint32_t sl_get_group_suffix_length(const sl_version_header *header) {
    return header->has_group_suffix ? SL_MAX(header->group_len, 1U) : 0;
}

/* Returns a valid row's line of the processed file, or any other row's keys as in sl_stored_finding. */
static inline sl_text sl_version_get_text(const sl_version *version) {
    return sl_make_text((const char *)(version->header + 1), version->header->text_len);
}

/* Whether the version's file is not held back and was not scanned again. */
static inline bool sl_version_is_live(const sl_deduplicator *dedup, const sl_version *version) {
    const sl_input *input = &dedup->inputs[version->header->input_index];
    return input->scan->state == SL_INPUT_SCANNED && input->scan->attempt == version->header->attempt;
}

/* Whether the version is from a checkpoint, and its input was scanned again. */
static inline bool sl_version_is_reread(const sl_deduplicator *dedup, const sl_version *version) {
    return version->header->is_retained &&
           dedup->inputs[version->header->input_index].scan->state == SL_INPUT_SCANNED &&
           !sl_version_is_live(dedup, version);
}

/* A checkpoint lacks most obsolete versions, so the rank of one that it has may differ from that in a rebuild. */
static inline bool sl_is_replaced_or_obsolete(const sl_version_header *header) {
    return header->rank == SL_VERSION_REPLACED || header->is_obsolete;
}

/* Indexes of the key fields. The field of a unique or a reference is empty where a NULL exempts the row. */
static inline size_t sl_get_unique_field(size_t unique_index) { return unique_index; }
static inline size_t sl_get_referencing_field(const sl_plan *plan, size_t reference_index) {
    return plan->unique_count + 2 * reference_index;
}
static inline size_t sl_get_referenced_field(const sl_plan *plan, size_t reference_index) {
    return sl_get_referencing_field(plan, reference_index) + 1;
}
static inline size_t sl_get_order_field(const sl_plan *plan) {
    return sl_get_referencing_field(plan, plan->self_reference_count);
}
sl_text sl_version_get_field(const sl_version *version, size_t field_index);

/* Whether the kept rows must be sorted again, by their order field and their sequence. */
static inline bool sl_needs_second_sort(const sl_deduplicator *dedup) {
    return dedup->plan->key.count ? dedup->plan->order_count > 0 : dedup->may_have_duplicates;
}

/* Returns a cursor at the first finding. Each read advances *cursor, and returns false at the end. */
const char *sl_version_get_findings(const sl_deduplicator *dedup, const sl_version *version);
bool sl_version_read_finding(const sl_version *version, const char **cursor, sl_row_finding *finding);

/* Returns the encoded findings. */
sl_text sl_version_get_finding_bytes(const sl_deduplicator *dedup, const sl_version *version);

/* Returns the digest that identifies a keyless row. */
sl_digest sl_version_get_digest(const sl_version *version);

/* Returns `latest` as a sort key; empty for NULL. */
sl_text sl_version_get_latest(const sl_version *version);
/* Positive if `a` is newer than `b` by `latest` or by being in a newer snapshot; 0 if neither decides. */
int sl_compare_latest(const sl_deduplicator *dedup, const sl_version *a, const sl_version *b);
static inline bool sl_is_newer(const sl_deduplicator *dedup, const sl_version *a, const sl_version *b) {
    if (a->header->rank != b->header->rank) return a->header->rank < b->header->rank;
    const int order = sl_compare_latest(dedup, a, b);
    return order ? order > 0 : a->header->sequence > b->header->sequence;
}

/* Returns some cells of a valid row, joined by |. */
sl_text sl_version_join_cells(const sl_version *version, sl_column_indexes output_indexes, sl_arena *arena);
/* Returns the index of the first cell in which two valid rows differ. */
size_t sl_find_first_difference(const sl_version *a, const sl_version *b);
