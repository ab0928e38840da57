/* split.h: splits a chunk of the internal CSV dialect into batches of text columns. One splitter per thread.
 * Call sl_splitter_start for each chunk, then sl_splitter_next_batch until *row_count is 0. */
#pragma once
#include "base/arena.h"
#include "base/buffer.h"
#include "types/value.h"

typedef struct sl_splitter sl_splitter;

/* Returns the number of rows in a full batch, which is below SL_BATCH_ROWS for wide rows to bound its memory. */
size_t sl_get_max_batch_rows(size_t column_count);

sl_splitter *sl_splitter_new(void);
/* Sizes the batches for rows of at least `row_width` columns, for a consumer that adds columns to those of the file. */
void sl_splitter_set_row_width(sl_splitter *splitter, size_t row_width);
/* `chunk` must outlive the batches, and is not modified. */
void sl_splitter_start(sl_splitter *splitter, const sl_buffer *chunk, size_t column_count);
/* Advances to the next batch. Returns false if a record's cell count is not `column_count` (corrupt file). */
bool sl_splitter_next_batch(sl_splitter *splitter, size_t *row_count);
/* Writes one column of the batch to `out`, with quoting removed. An unquoted empty cell is SL_NULL; other unquoted
 * cells get SL_TEXT_PLAIN and `unquoted_flags`. Only cells with doubled quotes use `arena`. */
void sl_splitter_get_column(const sl_splitter *splitter, size_t column_index, uint32_t unquoted_flags, sl_arena *arena,
                            sl_vector out);
/* Returns the raw record `row` of the batch, including its LF. */
sl_text sl_splitter_get_record(const sl_splitter *splitter, size_t row);
void sl_splitter_free(sl_splitter *splitter); /* accepts NULL */

/* Returns the cell at *cursor as written, quotes included, and advances *cursor past its comma or LF. *cursor must
 * point into a complete record. */
static inline sl_text sl_csv_consume_cell(const char **cursor) {
    const char *const start = *cursor;
    for (bool quoted = false; quoted || (**cursor != ',' && **cursor != '\n'); ++*cursor) quoted ^= **cursor == '"';
    return sl_make_text(start, (size_t)((*cursor)++ - start));
}
