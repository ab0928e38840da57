/* row_filter.h: the per-row rules for all formats: a row is skipped, rejected as malformed, or staged with its cells
 * repaired. Each thread fills its own batch; row_collector.h puts the batches in order. */
#pragma once
#include "base/buffer.h"
#include "base/memory.h"
#include "project/row_pattern.h"
#include "stage/parse/block_hints.h"
#include "stage/parse/repeated_header.h"

typedef struct {
    sl_table_layout layout;
    sl_header_filter header_filter; /* of layout.headers */
    char delimiter;                 /* 0 for structured rows, whose cells cannot be shifted between columns */
    const char *encoding;           /* for error messages */
    int32_t overflow_index;         /* the overflow column, or negative */
    bool typed, pads_short_rows;
    bool has_layout_rows;           /* false for JSON, which has no header rows or unlabelled totals */
    pcre2_code *skip_pattern;       /* of skip_rows, or NULL */
    const sl_skipped_rows *skipped; /* found by the block analyzer */
    bool is_analyzing;              /* rows are copied to block_rows instead of being written */
} sl_row_rules;

enum { SL_MAX_LINE_DIGITS = 20 };

typedef enum { SL_OUTPUT_STAGED, SL_OUTPUT_MALFORMED, SL_OUTPUT_KIND_COUNT } sl_output_kind;

typedef struct {
    uint64_t row_counts[SL_OUTPUT_KIND_COUNT], skipped_count, repaired_count;
    uint64_t suspect_count, undecodable_count; /* rows that contradict a guessed encoding */
    uint64_t padded_count;                     /* rows with only empty cells beyond the headers */
    size_t max_padding, max_width;
    int64_t reordered_line; /* line of the first reordered header row, or 0 */
    sl_block_hints hints;
} sl_row_stats;

typedef struct {
    alignas(SL_CACHE_LINE) sl_buffer out[SL_OUTPUT_KIND_COUNT];
    size_t last_row_offset; /* of the last record in out[SL_OUTPUT_STAGED] */
    sl_block_row *block_rows;
    size_t block_row_count;
    sl_arena block_arena; /* holds block_rows */
    pcre2_match_data *match_data;
    sl_row_stats stats;
    sl_arena arena;
    sl_buffer scratch;
} sl_row_batch;

/* May modify record->cells. */
void sl_row_batch_add(sl_row_batch *batch, const sl_row_rules *rules, sl_raw_record *record);
/* Whether a row whose first non-blank cell is `cell`, at `column_index`, is certain to be data. */
bool sl_starts_data_row(const sl_row_rules *rules, sl_text cell, size_t column_index);
void sl_row_batch_clear(sl_row_batch *batch);
void sl_row_batch_free(sl_row_batch *batch);
