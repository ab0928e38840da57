/* row_digest.h: identifies a row of a staged file by its cells, for tables with no key. */
#pragma once
#include "csv/split.h"
#include "transform/scan/input.h"

/* In common_headers: the file lacks that column. */
constexpr size_t SL_NO_HEADER = SIZE_MAX;

/* Returns, for each row, the digest of the input's file_group and of its cells under common_headers, trimmed and in
 * NFC. */
sl_digest *sl_digest_rows(const sl_input *input, const sl_splitter *splitter, size_t row_count, sl_arena *arena);
/* Returns the digest of the row that `unpivot` makes of `cell`, from the digest of its line. */
sl_digest sl_digest_unpivoted_cell(const sl_input_scan *scan, sl_digest line_digest, size_t unpivoted_index,
                                   sl_text cell, sl_arena *arena);
