/* correction_findings.h: the effect of corrections.csv on the reports: accepted findings and unused lines. */
#pragma once
#include "transform/tables/table_result.h"

#define SL_UNUSED_CORRECTION_RULE "unused_correction"

typedef struct {
    const sl_corrections *corrections;
    atomic_bool *is_used; /* by line */
} sl_correction_usage;

/* Call once all tables are built. Allocates in transform->arena. */
sl_correction_usage sl_start_correction_usage(sl_transform *transform);
/* Returns the finding's status, or SL_STATUS_ACCEPTED if an accept line closes it. Thread-safe. */
sl_finding_status sl_apply_accept_lines(const sl_correction_usage *usage, const sl_finding *finding);
/* Call after every finding went through sl_apply_accept_lines. Returns false unless line `index` needs a warning. */
bool sl_get_unused_correction_warning(const sl_correction_usage *usage, sl_transform *transform, size_t index,
                                      sl_hold *warning);
