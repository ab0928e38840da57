/* row_source_util.h: helpers shared by the xlsx, HTML and JSON readers. */
#pragma once
#include "stage/formats/byte_stream.h"
#include "stage/formats/container.h"

enum { SL_DEFAULT_SOURCE_CHUNK_SIZE = 256 << 10, SL_MAX_SOURCE_ROW_SIZE = 64 << 20, SL_MAX_ROW_CELLS = 16384 };

/* Whether `byte` is white space in XML and JSON. */
static inline bool sl_is_markup_space(char byte) { return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t'; }
/* Whether `text` is valid UTF-8 without NUL bytes. */
bool sl_is_valid_cell_text(sl_text text);
/* Appends more input to a `chunk` that is empty or has no complete row yet. Fails at SL_MAX_SOURCE_ROW_SIZE. */
[[nodiscard]] bool sl_extend_chunk(sl_byte_stream *stream, sl_buffer *chunk, size_t chunk_size, bool *eof,
                                   sl_error *err);
/* Truncates `chunk` at `offset` and replaces the content of *rest with the removed bytes. */
void sl_split_chunk(sl_buffer *chunk, size_t offset, sl_buffer *rest);
/* Compares as sl_name_find does. */
bool sl_is_known_name(sl_names known_names, sl_text name);
/* Returns false unless `text` consists of digits only and its value is below 2^32. */
bool sl_parse_index(sl_text text, uint32_t *index);
/* Reads the next row as worker 0. *has_row must be false before the first call, and becomes false after the last row.
 */
[[nodiscard]] bool sl_read_row_serially(const sl_row_source *rows, sl_row *row, bool *has_row, sl_error *err);
