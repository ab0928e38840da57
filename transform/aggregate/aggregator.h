/* aggregator.h: [aggregate] and `pivot`. Each thread pre-aggregates its rows, a sort brings the partial results of each
 * group together, and the final results go to a file that the next pass checks like any other input. A cell is a group
 * or, with `pivot`, a group's rows of one pivot value. */
#pragma once
#include "sort/sorter.h"
#include "transform/aggregate/accumulator.h"
#include "transform/aggregate/pivot.h"
#include "transform/scan/pass.h"

extern const sl_sink_ops sl_aggregate_sink;

/* The rest is private to this directory. */
typedef struct sl_aggregate_worker sl_aggregate_worker;

typedef struct {
    sl_pass *pass;
    sl_scanner *scanner;
    sl_sorter *partials; /* sorted by group key */
    sl_aggregate_worker *workers;
    sl_pivot pivot;
    pthread_mutex_t pivot_lock;
    uint64_t row_count; /* written by sl_write_aggregate_results */
} sl_aggregator;

/* The header of a partial result's payload. Packed accumulators follow: for a cell, its key values and then each
 * aggregate; for a list item, its value and separator, and then its sort key. */
typedef struct {
    uint32_t pivot_index;
    int32_t aggregate_index; /* of a list item, or SL_NOT_A_LIST_ITEM */
} sl_partial_header;

enum { SL_NOT_A_LIST_ITEM = -1, SL_MAX_LIST_BYTES = 256 << 20 }; /* the result size of one string_agg */

/* Writes a row for each group: its key, then a cell for each of `columns`. */
[[nodiscard]] bool sl_write_aggregate_results(sl_aggregator *aggregator, const sl_result_columns *columns,
                                              sl_output *output, sl_error *err);
