/* table_stats.h: what the reports need to know of a built table. The cache stores it; see stats_json.h. */
#pragma once
#include "transform/scan/scanner.h"

typedef struct {
    const sl_manifest_entry *entry; /* NULL for another table's rows */
    const char *file;
    const sl_hold *hold;         /* NULL unless this table holds it back */
    const char *decimal, *dates; /* the detected formats as config values, or NULL */
    bool is_old_snapshot;
    uint64_t read_count, vanished_key_count;
    uint64_t excess_orphan_count; /* 0 unless the orphans exceed max_rejected */
} sl_input_stats;

typedef struct {
    const char *name, *type;
    const char *min, *max; /* NULL for text, and without values */
    uint64_t null_count;
} sl_column_stats;

typedef struct {
    sl_row_counts counts;
    uint64_t valid_count, rounded_count;
    sl_input_stats *inputs;
    sl_column_stats *columns;
    sl_cause *causes;                /* by id */
    const char *applied_corrections; /* see sl_list_applied_corrections */
    size_t input_count, column_count, cause_count;
} sl_table_stats;

/* Allocates in scanner->result_arena. `aggregation` is the scanner of the pass before, for [aggregate]; else NULL. */
sl_table_stats sl_build_table_stats(const sl_scanner *scanner, const sl_scanner *aggregation);

static inline uint64_t sl_count_read_rows(sl_row_counts counts) {
    return counts.kept + counts.duplicate + counts.filtered + counts.rejected;
}
