/* batch.h: up to SL_BATCH_ROWS rows of one input while a plan evaluates them. One per thread. */
#pragma once
#include "transform/scan/scanner.h"
#include "types/vector_ops.h"

typedef enum { SL_ROW_VALID, SL_ROW_FILTERED, SL_ROW_REJECTED, SL_ROW_ORPHAN } sl_row_status;

typedef struct sl_row_finding {
    uint32_t cause_id;
    sl_text value, detail;
    struct sl_row_finding *next;
} sl_row_finding;

/* A replace line that was applied to one column of a row. */
typedef struct sl_row_correction {
    const sl_correction *correction;
    const sl_rule *set; /* the [set] line whose result is `state` and `value`; NULL if the cell was replaced */
    sl_value_state state;
    sl_value value;
    struct sl_row_correction *next;
} sl_row_correction;

typedef struct {
    sl_scanner *scanner;
    const sl_plan *plan;
    size_t worker;
    sl_evaluator *evaluator;
    const sl_input *input;
    const sl_time_zone *zone;        /* in which rules are evaluated; NULL for the plan's */
    sl_parse_options *parse_options; /* by parse site; their format_stats cover this batch only */
    bool *found_in_elements;         /* as in sl_scan_stats */

    sl_arena arena; /* reset for each batch */
    size_t row_count;
    uint64_t sequence; /* of the first row; increases in staging order */
    sl_vector *slots;  /* where the state is an error, the value is the unparsed text */
    uint64_t rounded_count;
    size_t early_filtered_count, early_duplicate_count; /* rows that the sink counted and dropped */
    bool has_findings;                                  /* while false, the next three arrays are unset */
    sl_row_finding *rejections[SL_BATCH_ROWS];          /* for a valid row: rejects it unless it is filtered */
    sl_row_finding *findings[SL_BATCH_ROWS];            /* a list of the row's nulled values and warnings */
    uint8_t unfilterable[SL_BATCH_ROWS];                /* the rejection applies even if `where` is not true */
    uint8_t statuses[SL_BATCH_ROWS];                    /* sl_row_status values, usable as a skip mask */
    uint8_t *has_no_value;           /* by row: an empty list of `unnest`, or a NULL cell of `unpivot`; else NULL */
    bool ends_inside_line;           /* with `unpivot`: the next batch has further cells of the last line */
    sl_row_correction **corrections; /* by row, in the order applied; NULL if no row has any */
    uint32_t lines[SL_BATCH_ROWS];
    sl_digest row_digests[SL_BATCH_ROWS]; /* of the cells, when the input is in a file group */
} sl_batch;

/* *batch must be zeroed. */
void sl_batch_open(sl_batch *batch, sl_scanner *scanner, size_t worker);
void sl_batch_close(sl_batch *batch);
/* Makes the following batches belong to this chunk of `input`. */
void sl_batch_start_chunk(sl_batch *batch, const sl_input *input, uint64_t chunk_index);
/* Discards the previous batch. Every row starts valid, and every slot unset. */
void sl_batch_begin(sl_batch *batch, size_t row_count);
sl_vector sl_make_null_vector(sl_arena *arena, size_t row_count);
sl_vector sl_copy_vector(sl_vector vector, size_t row_count, sl_arena *arena);

/* Records a finding by its action. A row keeps its first rejection, which takes effect in sl_batch_apply_rejections. */
sl_row_finding *sl_batch_add_finding(sl_batch *batch, size_t row, const sl_finding_params *params, sl_text value);
/* Sets SL_ROW_REJECTED for the valid rows that have a rejection. */
void sl_batch_apply_rejections(sl_batch *batch);
/* Records a rejection and applies it immediately. The row must be valid. */
sl_row_finding *sl_batch_reject(sl_batch *batch, size_t row, const sl_finding_params *params, sl_text value);
/* Returns the findings to report: only the rejection for a rejected row, and none for a filtered row. */
sl_row_finding *sl_batch_get_findings(const sl_batch *batch, size_t row);

static inline const sl_row_correction *sl_batch_get_corrections(const sl_batch *batch, size_t row) {
    return batch->corrections ? batch->corrections[row] : nullptr;
}

/* For rows that no other version can supersede: stores their findings, and counts the rejected rows. */
[[nodiscard]] bool sl_batch_report_findings(sl_batch *batch, const sl_tuple *key, sl_error *err);

/* Returns a value as findings show it: formatted, or its source text if it could not be parsed. */
sl_text sl_batch_format_value(sl_batch *batch, int32_t slot, const sl_type *type, size_t row);
/* Returns the formatted values of a tuple, joined by |. */
sl_text sl_batch_format_tuple(sl_batch *batch, const sl_tuple *tuple, size_t row);
/* Encodes a tuple for each row, in the batch's arena. `skip` is as for sl_encode_rows. */
sl_text *sl_batch_encode(sl_batch *batch, sl_row_format format, const sl_tuple *tuple, const uint8_t *skip);

/* Returns, for each row, the union of these flags over the values of a tuple. */
enum { SL_ANY_NULL = 1, SL_ANY_ERROR = 2, SL_ANY_PRESENT = 4 };
uint8_t *sl_batch_get_tuple_states(sl_batch *batch, const sl_tuple *tuple);

/* If the batch's last row is the last of an export without a final line end, and the plan reads its last cell, returns
 * the index of that input column. Otherwise returns -1. */
int32_t sl_find_unterminated_column(const sl_batch *batch);
