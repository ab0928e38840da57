/* merged_cells.h: the merged ranges of a sheet or an HTML table: reports them, or fills them with their value. */
#pragma once
#include "stage/formats/container.h"

/* Inclusive and 1-based. */
typedef struct {
    uint32_t first_row, last_row, first_column, last_column;
} sl_cell_range;

/* `items` is grown by SL_APPEND. */
typedef struct {
    sl_cell_range *items;
    size_t count;
} sl_cell_ranges;

typedef struct sl_range_filler sl_range_filler;

/* Returns a reference such as AB12. */
const char *sl_format_cell_reference(uint32_t column, int64_t row, sl_arena *arena);

/* Adds one `merged` warning if ranges from `first_line` on leave cells of used columns empty. */
void sl_warn_about_merged_cells(sl_cell_ranges ranges, sl_names headers, int64_t first_line,
                                const sl_member_options *options, sl_arena *arena, sl_manifest_entry *metadata);

/* Reads the value of each range from `first_line` on, in one pass over the rewound *rows. Then replaces *rows with a
 * source that fills those ranges. Returns NULL and sets *err on failure. */
sl_range_filler *sl_range_filler_new(sl_cell_ranges ranges, int64_t first_line, size_t thread_count,
                                     sl_row_source *rows, sl_error *err);
void sl_range_filler_free(sl_range_filler *filler); /* accepts NULL */
