/* shared_rows.h: finds what each file shares with earlier ones. A shared row, or range of rows, is attributed only to
 * the first file that has it, which keeps the work linear. Private to this directory. */
#pragma once
#include "overlap/row_sequences.h"

typedef enum : uint32_t {
    SL_SHARES_RANGE = 1,  /* three consecutive distinct rows, or the last rows of one as the first of the other */
    SL_CONTAINS_RUN = 2,  /* the earlier file is a single run, which the later has between other rows */
    SL_CONTAINS_FILE = 4, /* the later file has all of the earlier as a range, in any other way */
    SL_IS_COPY = 8,       /* and no other rows */
} sl_sharing_flags;

typedef struct {
    uint32_t later_index, earlier_index;
    uint32_t flags;
    uint64_t row_count; /* of the shared rows that are in one run of each file */
} sl_file_pair;

/* Sets each file's repeated_count, then calls `visit_pairs` for each file that shares something, in order, with its
 * pairs in the order of their earlier files. */
[[nodiscard]] bool sl_find_shared_rows(sl_row_sequences *sequences,
                                       void (*visit_pairs)(void *context, const sl_file_pair *pairs, size_t count),
                                       void *context, sl_error *err);
