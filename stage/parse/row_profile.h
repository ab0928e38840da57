/* row_profile.h: records what the data rows of a table look like, and compares other rows with them. */
#pragma once
#include "stage/parse/header_detection.h"

/* Counts of one column's cells. Placeholders such as `n/a` are not counted. */
typedef struct {
    uint64_t cell_count, digit_count, value_count, prose_count;
} sl_column_counts;

/* Bit i stands for column i, of the first 64. */
typedef uint64_t sl_column_mask;

typedef struct {
    const sl_table_layout *layout;
    sl_column_counts *columns;    /* one per header; release with free() */
    sl_column_mask blank_columns; /* blank in some data row */
    uint64_t row_count;
} sl_row_profile;

typedef enum { SL_NOT_HEADER, SL_AMBIGUOUS_HEADER, SL_OTHER_HEADER } sl_header_verdict;

bool sl_has_digit(sl_text cell);
/* These need no profile, and are true of every row for which the functions below report a header or a description. */
bool sl_may_be_names(const sl_raw_record *row);
bool sl_may_be_description(const sl_raw_record *row);
/* Whether `row` has at most two non-blank cells, under half of `column_count`. */
bool sl_may_be_footnote(const sl_raw_record *row, size_t column_count);

void sl_profile_add_row(sl_row_profile *profile, const sl_raw_record *row);
sl_column_mask sl_get_blank_columns(const sl_row_profile *profile, const sl_raw_record *row);
/* Whether `row` lacks a cell that every data row has. */
bool sl_is_sparse_row(const sl_row_profile *profile, const sl_raw_record *row);

/* `row` directly follows the header, and `profile` covers the other rows. */
bool sl_is_description_row(const sl_row_profile *profile, const sl_raw_record *row);
/* `row` is at the end of the table. `is_separated`: a blank row or a total is between it and the data. */
bool sl_is_trailer_row(const sl_row_profile *profile, const sl_raw_record *row, bool fits_header, bool is_separated);

/* Whether `row`, which satisfies sl_may_be_names, is the header of another table. `next_row` is NULL at the end of the
 * export. `has_gaps`: there are blank rows within the data. */
sl_header_verdict sl_classify_header(const sl_row_profile *profile, const sl_raw_record *row, bool fits_header,
                                     const sl_raw_record *next_row, bool has_gaps);
