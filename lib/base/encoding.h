/* encoding.h: converts bytes in a named encoding to UTF-8, with iconv. */
#pragma once
#include "base/buffer.h"

#define SL_UTF8 "UTF-8"
#define SL_WINDOWS_1252 "WINDOWS-1252"

typedef struct sl_converter_state *sl_converter;

typedef enum {
    SL_CONVERSION_COMPLETE,
    SL_CONVERSION_TRUNCATED, /* the input ends inside a character */
    SL_CONVERSION_INVALID,   /* the next bytes are undefined in the encoding */
} sl_conversion_result;

/* Whether two encoding names are equal, ignoring case, spaces, hyphens and underscores. */
bool sl_encoding_name_equal(const char *name, const char *other);
/* Returns the iconv name for a label of the WHATWG Encoding Standard, and any other `name` unchanged. */
const char *sl_resolve_encoding(const char *name);

/* Resolves `encoding`. Returns NULL, with errno set, if iconv does not support `encoding`. */
sl_converter sl_converter_open(const char *encoding);
void sl_converter_close(sl_converter converter); /* accepts NULL */
/* Appends the longest valid prefix of *input to *output, and advances *input past that prefix. */
sl_conversion_result sl_converter_convert(sl_converter converter, sl_text *input, sl_buffer *output);
/* Appends any buffered character to *output, or discards it if `output` is NULL, and resets the shift state. */
void sl_converter_flush(sl_converter converter, sl_buffer *output);
/* Appends the longest valid prefix of `input` to *output. Returns false unless that is all of it. */
bool sl_convert_text(const char *encoding, sl_text input, sl_buffer *output);

/* Replaces bytes that are undefined in the encoding. It is never valid UTF-8, so its row becomes malformed. */
constexpr char SL_UNDECODABLE = (char)0xFF;
