/* accumulator.h: the running state of one aggregate of one group. A zeroed struct has accumulated no row. */
#pragma once
#include "base/buffer.h"
#include "transform/expr/expr.h"

enum { SL_OVERFLOWED = -1 };

typedef struct {
    int64_t count; /* or SL_OVERFLOWED */
    sl_value value;
} sl_accumulator;

/* Whether the values must be collected and sorted first: for DISTINCT, or because their order affects the result. */
bool sl_needs_sorted_values(const sl_aggregate_call *call);
/* Merges `other` into `total`; a single value is an accumulator with a count of 1. Retained data is copied to
 * `arena`. */
void sl_accumulate(const sl_aggregate_call *call, sl_accumulator *total, const sl_accumulator *other, sl_arena *arena);
/* Adds each value that is not skipped to totals[row][aggregate_index]. `values` may be NULL for count(). */
void sl_accumulate_rows(const sl_aggregate_call *call, sl_accumulator *const *totals, size_t aggregate_index,
                        const sl_value *values, const uint8_t *skip, size_t row_count, sl_arena *arena);
/* Returns SL_OUT_OF_RANGE after an overflow. */
sl_value_state sl_accumulator_finalize(const sl_aggregate_call *call, const sl_accumulator *total, sl_arena *arena,
                                       sl_value *out);

/* Serializes an accumulator into a sorter's payload. Unpacking advances *cursor. */
void sl_accumulator_pack(const sl_type *type, const sl_accumulator *accumulator, sl_buffer *out);
sl_accumulator sl_accumulator_unpack(const sl_type *type, const char **cursor, sl_arena *arena);
