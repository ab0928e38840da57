/* record_parser.h: splits a chunk of delimited text into records. One parser per thread. The result for a record
 * depends only on the text from its start on, never on where the chunk ends: a record that cannot be decided within the
 * chunk is left for a longer chunk. */
#pragma once
#include "delimited/record.h"
#include "delimited/structural_index.h"

typedef enum { SL_RECORD_FOUND, SL_RECORD_NONE, SL_RECORD_TOO_LONG } sl_record_result;

typedef struct sl_record_parser sl_record_parser;

sl_record_parser *sl_record_parser_new(void);
/* `text` must start a record at `line`, end with a line end and outlive the parsed records. */
void sl_record_parser_start(sl_record_parser *parser, sl_dialect dialect, const sl_buffer *text, int64_t line,
                            bool is_final);
/* *record is valid until the next call; record->line is set for every result. A line with a stray quote is returned as
 * a record with `error` set, split with quotes treated as literal characters. */
sl_record_result sl_record_parser_next(sl_record_parser *parser, sl_raw_record *record);
/* Returns the structural index, which the fast path may advance by complete records. */
sl_structural_index *sl_record_parser_get_index(sl_record_parser *parser);
/* Returns the unparsed text after SL_RECORD_NONE. Empty if the chunk `is_final`. */
sl_text sl_record_parser_get_rest(const sl_record_parser *parser);
void sl_record_parser_free(sl_record_parser *parser); /* accepts NULL */
