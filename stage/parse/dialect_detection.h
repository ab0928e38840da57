/* dialect_detection.h: detects the dialect and table layout of delimited text from its first lines. */
#pragma once
#include "delimited/record_parser.h"
#include "stage/parse/header_detection.h"
#include "stage/parse/text_chunk_reader.h"

/* Sets the delimiter and escape style in *dialect. Leaves `input` at an unspecified position. */
[[nodiscard]] bool sl_detect_dialect(sl_text_chunk_reader *input, const sl_source *source, sl_arena *arena,
                                     sl_dialect *dialect, sl_table_layout *layout, sl_error *err);
