/* row_blocks.h: finds the rows of an export that are not data: totals, trailers, a description row and further tables.
 * It reads all rows in order, so it runs only on exports in which block_hints.h found a candidate.
 * Call new, add for each non-blank row, finish, then free. */
#pragma once
#include "stage/parse/header_detection.h"
#include "stage/parse/skipped_rows.h"

typedef enum {
    SL_ROW_REGULAR,
    SL_ROW_OTHER_WIDTH, /* its cell count differs from the header's */
    SL_ROW_UNREADABLE,  /* its cells are not known */
    SL_ROW_HEADER,      /* the table's header again */
    SL_ROW_IGNORED,     /* matches skip_rows */
} sl_row_kind;

typedef struct {
    sl_raw_record record;
    sl_row_kind kind;
} sl_block_row;

/* The cells of the copy are allocated in `arena`. */
sl_block_row sl_copy_block_row(const sl_raw_record *record, sl_row_kind kind, sl_arena *arena);

typedef struct {
    sl_skipped_rows skipped;
    uint64_t unconfirmed_count; /* rows that look like totals and stay data */
    int64_t unconfirmed_line;   /* the first of them */
    int64_t ambiguous_line;     /* a row that is either data or the header of a second table, or 0 */
} sl_block_result;

typedef struct sl_block_analyzer sl_block_analyzer;

/* `layout` and the zeroed `result` must outlive the analyzer. Without `has_layout_rows`, only labelled totals are
 * found. */
sl_block_analyzer *sl_block_analyzer_new(const sl_table_layout *layout, bool has_layout_rows, sl_block_result *result);
void sl_block_analyzer_add(sl_block_analyzer *analyzer, const sl_block_row *row);
/* Returns false if rows that were assumed to be totals are data. The analyzer is then reset, and all rows must be added
 * again; this happens at most once. */
bool sl_block_analyzer_finish(sl_block_analyzer *analyzer);
void sl_block_analyzer_free(sl_block_analyzer *analyzer);

void sl_note_block_result(const sl_block_result *result, const sl_source *source, sl_arena *arena,
                          sl_manifest_entry *metadata);

/* A longer run of rows at the end of a table is data, not a trailer. */
enum { SL_MAX_TRAILER_ROWS = 32 };
