/* vector_ops.h: the type functions applied to a batch. These are the hot loops of transform and load. */
#pragma once
#include "types/type.h"

/* Allocates `row_count` values and states, uninitialized. */
sl_vector sl_vector_new(sl_arena *arena, size_t row_count);

/* Applies `parse_cell` to trimmed, non-empty cells. A row that is not SL_PRESENT becomes SL_NULL, as do null tokens
 * (NULL, N/A, ...) in a non-text column and zero dates in a date or timestamp column. Returns the number of errors. */
size_t sl_column_parse_cells(const sl_type *type, sl_vector cells, size_t row_count, sl_parse_options *options,
                             sl_arena *arena, sl_vector out);
/* Applies `parse_canonical` to each row, and returns the number of errors. `out` may alias `texts`. */
size_t sl_column_parse_canonical(const sl_type *type, sl_vector texts, size_t row_count, sl_arena *arena,
                                 sl_vector out);
/* Runs `apply_typmod` in place. A value that does not fit is left unchanged, and its state is set to the error. */
size_t sl_column_apply_typmod(const sl_type *type, sl_vector column, size_t row_count, sl_arena *arena,
                              uint64_t *rounded_count);

typedef enum {
    SL_ROW_CSV,    /* a line of COPY (FORMAT csv), with its LF */
    SL_ROW_BINARY, /* a tuple of COPY (FORMAT binary) */
    SL_ROW_KEY,    /* the concatenated keys of the columns; SL_NULL_KEY for NULL */
} sl_row_format;

/* Encodes each row into `arena` and sets out[row] to it, or to empty text if skip_mask[row] is nonzero. `skip_mask` may
 * be NULL. Any state other than SL_PRESENT is encoded as NULL. */
void sl_encode_rows(sl_row_format format, const sl_type *types, const sl_vector *columns, size_t column_count,
                    size_t row_count, const uint8_t *skip_mask, sl_arena *arena, sl_text *out);

/* Finds the rows of the minimum and maximum value among rows not skipped. Returns false if there is no value. */
bool sl_column_find_min_max(const sl_type *type, sl_vector column, size_t row_count, const uint8_t *skip_mask,
                            size_t *min_row, size_t *max_row);

/* True for NULL, N/A, NaN, - or a backslash followed by N, which sl_column_parse_cells maps to SL_NULL and `parse_cell`
 * rejects. */
bool sl_is_null_token(sl_text cell);
/* Returns whether `cell` is a long number that a spreadsheet rounded: 7.89123E+12, 7,89123E+12. */
bool sl_is_rounded_identifier(sl_text cell);
