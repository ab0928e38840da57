/* totals_detection.h: tests whether a row holds the sums of the rows above it. Call init, then pass each row of the
 * table, in order, to sl_totals_match and, unless it matches, to sl_totals_add_row. */
#pragma once
#include "base/buffer.h"
#include "stage/parse/row_profile.h"

enum { SL_MAX_TOTALS_DEPTH = 8 };

/* The first row of a range that a total may cover. Indexes below SL_MAX_TOTALS_DEPTH are nesting levels. */
enum { SL_RANGE_TABLE = SL_MAX_TOTALS_DEPTH, SL_RANGE_BLOCK, SL_RANGE_GROUP, SL_RANGE_COUNT };

typedef struct {
    uint64_t amounts[2]; /* with a decimal point and with a decimal comma; they wrap around */
    uint64_t term_count, negative_count;
} sl_column_sum;

typedef struct {
    size_t width;
    sl_column_sum *sums;                         /* of all data rows, by column */
    sl_column_sum *range_starts[SL_RANGE_COUNT]; /* `sums` before the first row of each range */
    uint64_t row_count, range_offsets[SL_RANGE_COUNT];
    uint64_t *cell_hashes; /* of each column's last non-blank cell */
    sl_buffer group_name;  /* the last non-blank cell of the first column */
    size_t next_level;     /* 0 after a data row */
} sl_totals;

typedef enum {
    SL_TOTALS_NONE,
    SL_TOTALS_UNCONFIRMED, /* labelled as a total, but not a sum */
    SL_TOTALS_TENTATIVE,   /* a sum without a known label: the whole table decides */
    SL_TOTALS_CONFIRMED,
} sl_totals_verdict;

typedef struct {
    sl_totals_verdict verdict;
    unsigned evidence; /* roughly the decimal digits of the odds against a coincidence */
    bool has_unknown_label;
} sl_totals_result;

/* Whether `row` has the cells of a total: numbers, and otherwise labels or blanks. With `needs_known_label`, a row with
 * any text must have a label from row_labels.h. */
bool sl_may_be_totals(const sl_raw_record *row, bool needs_known_label);

void sl_totals_init(sl_totals *totals, size_t width);
/* `is_sparse`: `row` lacks a cell that every data row has. */
sl_totals_result sl_totals_match(sl_totals *totals, const sl_raw_record *row, bool is_sparse, bool allows_tentative);
void sl_totals_add_row(sl_totals *totals, const sl_raw_record *row);
/* Starts `range` at the next data row. */
void sl_totals_start_range(sl_totals *totals, size_t range);
void sl_totals_free(sl_totals *totals);
