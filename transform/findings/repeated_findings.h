/* repeated_findings.h: reduces the copies of a finding in several inputs to the newest one. The nth copy in one input
 * repeats the nth copy in an earlier input, so equal rows of one file remain separate findings. */
#pragma once
#include <stdatomic.h>

#include "sort/sorter.h"
#include "transform/findings/causes.h"
#include "transform/findings/finding_store.h"

/* The final state of one input's scan. */
typedef struct {
    uint32_t first_part_index, run_number, attempt;
    bool is_ignored;      /* it is held back, or is a background snapshot */
    bool is_old_snapshot; /* its findings are not reported, and only show that a later copy is not new */
    bool is_corrected;    /* the next version of the file supersedes the rejections that it does not repeat */
    /* Results: the rejected rows that a later input repeats, and the orphans that are repeated or superseded. */
    atomic_uint_fast64_t repeated_count, closed_orphan_count;
} sl_finding_input;

/* Copies a finding that has an identity to `copies`. */
[[nodiscard]] bool sl_add_finding_copy(sl_sorter *copies, size_t worker, const sl_stored_finding *finding,
                                       sl_error *err);
/* Adds to `findings` one copy of each finding that has an identity. Call it once, before sl_findings_write. */
[[nodiscard]] bool sl_collapse_findings(sl_findings *findings, sl_causes *causes, sl_finding_input *inputs,
                                        sl_error *err);
