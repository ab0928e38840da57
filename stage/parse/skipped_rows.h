/* skipped_rows.h: the lines of an export that are not data, and their findings. A zeroed struct is empty. */
#pragma once
#include "delimited/record.h"
#include "project/source.h"
#include "staging/staging.h"

typedef enum { SL_SKIP_TOTALS, SL_SKIP_TRAILER, SL_SKIP_DESCRIPTION, SL_SKIP_TABLE } sl_skip_reason;

enum { SL_MAX_SKIP_FINDINGS = 20, SL_MAX_SKIP_LABEL_SIZE = 48 };

typedef struct {
    int64_t first_line, last_line; /* the lines at which the first and the last row start */
} sl_line_range;

typedef struct {
    sl_line_range lines;
    sl_skip_reason reason;
    char label[SL_MAX_SKIP_LABEL_SIZE + 1]; /* the start of the first non-blank cell */
    size_t label_column_index;
} sl_skip;

typedef struct {
    sl_skip items[SL_MAX_SKIP_FINDINGS];
    uint64_t count;           /* may exceed SL_MAX_SKIP_FINDINGS */
    sl_line_range more_lines; /* spans the skips that `items` lacks */
} sl_skip_findings;

typedef struct {
    sl_line_range *ranges;
    size_t range_count;
    sl_skip_findings totals, others;
} sl_skipped_rows;

sl_skip sl_make_skip(const sl_raw_record *row, sl_skip_reason reason);
/* Ranges may come in any order, but must not overlap. Call sl_skipped_rows_sort after the last. */
void sl_skipped_rows_add(sl_skipped_rows *skipped, const sl_skip *skip);
void sl_skipped_rows_sort(sl_skipped_rows *skipped);
/* Returns the first skipped line that is not before `line`, or INT64_MAX. */
int64_t sl_find_skipped_line(const sl_skipped_rows *skipped, int64_t line);
/* A finding shows its label only if that is in a used column, or is the word for a total. */
void sl_note_skipped_rows(const sl_skipped_rows *skipped, const sl_source *source, sl_arena *arena,
                          sl_manifest_entry *metadata);
void sl_skipped_rows_free(sl_skipped_rows *skipped); /* leaves it empty */

/* Copies metadata->notes before appending, so the array may come from any allocator. */
void sl_add_note(sl_manifest_entry *metadata, sl_note note, sl_arena *arena);
