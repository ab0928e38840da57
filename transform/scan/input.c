#include "transform/scan/input.h"

enum { TOLERATED_ROW_COUNT = 10, BASIS_POINTS = 10000 };

void sl_add_row_counts(sl_row_counts *sum, const sl_row_counts *other) {
    sum->kept += other->kept;
    sum->duplicate += other->duplicate;
    sum->filtered += other->filtered;
    sum->rejected += other->rejected;
    sum->retired += other->retired;
    sum->orphans += other->orphans;
    sum->shared_rows += other->shared_rows;
    sum->vanished_keys += other->vanished_keys;
}

bool sl_exceeds_max_rejected(const sl_input *input, uint64_t row_count) {
    const uint64_t total_count = input->scan->stats.row_count;
    return input->source && row_count &&
           (row_count == total_count ||
            (row_count > TOLERATED_ROW_COUNT && row_count * BASIS_POINTS > total_count * input->source->max_rejected));
}

int32_t sl_find_last_column(const sl_input *input, const sl_plan *plan) {
    for (size_t i = 0; i < plan->input_column_count; i++)
        if (input->scan->header_indexes[i] == (int32_t)input->headers.count - 1) return (int32_t)i;
    return -1;
}

bool sl_is_unpivoted_header(const sl_input *input, size_t header_index) {
    for (size_t i = 0; i < input->scan->unpivoted_count; i++)
        if (input->scan->unpivoted_headers[i].index == header_index) return true;
    return false;
}
