/* text_chunk_reader.h: splits delimited text into chunks of complete lines, each with its first line number. Set the
 * first three fields of a zeroed struct; call start, then next until the chunk is empty. */
#pragma once
#include "stage/formats/container.h"
#include "stage/parse/decoder.h"

typedef struct {
    sl_member *member;
    sl_encoding *encoding;
    size_t bom_size;

    int64_t line, first_line;
    bool eof;
    bool is_unterminated; /* set with the last chunk if the file has no final line end */
    sl_buffer undecoded, rest;
} sl_text_chunk_reader;

typedef struct {
    sl_buffer text; /* ends with a line end, even if the file does not */
    int64_t line;
    sl_buffer scratch;
} sl_text_chunk;

/* Rewinds the member. Lines before `first_line` are skipped. */
[[nodiscard]] bool sl_text_reader_start(sl_text_chunk_reader *reader, int64_t first_line, sl_error *err);
/* Reads about `size` bytes. Tries to split between records, but may split inside a quoted cell. */
[[nodiscard]] bool sl_text_reader_next(sl_text_chunk_reader *reader, size_t size, char delimiter, sl_text_chunk *chunk,
                                       sl_error *err);
/* Converts `chunk` to UTF-8 without validating it. Thread-safe for different chunks. */
void sl_text_reader_decode(const sl_text_chunk_reader *reader, sl_text_chunk *chunk);
void sl_text_reader_free(sl_text_chunk_reader *reader);
void sl_text_chunk_free(sl_text_chunk *chunk);
