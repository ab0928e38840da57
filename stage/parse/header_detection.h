/* header_detection.h: finds the header among an export's first rows and derives the table layout. */
#pragma once
#include "project/source.h"
#include "stage/parse/title_rows.h"

/* Copies of the first non-blank rows. A zeroed struct is empty. */
typedef struct {
    sl_raw_record *rows;
    size_t row_count, cell_count;
    bool delimited;  /* the rows are delimited text, so their cell counts are significant */
    sl_names titles; /* a workbook's rows above a configured header line; not in `arena` */
    sl_arena arena;
} sl_sample;

/* Returns false once the sample is full. */
bool sl_sample_add(sl_sample *sample, const sl_raw_record *record);
void sl_sample_free(sl_sample *sample); /* leaves `sample` empty and reusable */

typedef struct {
    size_t row_index;   /* in the sample */
    size_t known_count; /* cells that match a known column name of the source */
    bool is_textual;    /* no cell looks like a number, date or time */
} sl_header_match;

/* `sample` must not be empty. If the config sets the header line or names, the result is row 0. */
sl_header_match sl_find_header(const sl_sample *sample, const sl_source *source);

typedef struct {
    sl_names headers;             /* empty for an empty export */
    sl_names titles;              /* as in sl_manifest_entry */
    int64_t header_line;          /* 0 if the names do not come from a row */
    int64_t first_line;           /* the first data line */
    size_t named_count;           /* headers up to and including the last named one */
    size_t extra_cell_count;      /* empty cells that most rows have beyond the headers */
    int64_t ambiguous_title_line; /* line of a row above the header that is as full as a data row, or 0 */
} sl_table_layout;

/* `first_line` is the line at which `sample` starts. The header names are allocated in `arena`. */
[[nodiscard]] bool sl_layout_from_sample(const sl_sample *sample, const sl_source *source, int64_t first_line,
                                         sl_arena *arena, sl_table_layout *layout, sl_error *err);
/* For header names that do not come from a row of the export, such as JSON keys. */
[[nodiscard]] bool sl_layout_from_names(sl_names names, sl_arena *arena, sl_table_layout *layout, sl_error *err);
/* Sets *err for a `header` setting greater than `last_line`. Always returns false. */
bool sl_fail_header_past_end(sl_error *err, const sl_source *source, int64_t last_line);
/* Extends `layout` to `width` columns; the added columns are unnamed. */
[[nodiscard]] bool sl_layout_widen(sl_table_layout *layout, size_t width, sl_arena *arena, sl_error *err);
