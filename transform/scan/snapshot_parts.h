/* snapshot_parts.h: finds out whether the files of one run may be parts of one snapshot, where `parts` is unset. They
 * may if two consecutive files share no key, or no row in a table without a key. */
#pragma once
#include "transform/scan/batch.h"

typedef struct {
    const sl_input **items;
    size_t count;
} sl_input_list;

typedef enum {
    SL_PARTS_CLEAR,
    SL_PARTS_PENDING, /* the files of a run must be scanned first, and are now pending */
    SL_PARTS_HELD,    /* the files of a run are now held back */
} sl_parts_check;

/* Returns the number of files from files.items[start] on that came in the same run. */
size_t sl_count_files_of_run(sl_input_list files, size_t start);
/* Checks the runs from `first_run` on. `files` are those of one source. */
sl_parts_check sl_check_snapshot_parts(sl_scanner *scanner, sl_input_list files, uint32_t first_run);
/* Adds the batch's keys to the sample of its input, if that has one. */
void sl_sample_keys(sl_batch *batch);
