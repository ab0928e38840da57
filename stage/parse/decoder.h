/* decoder.h: converts bytes in a named encoding to UTF-8. */
#pragma once
#include "base/encoding.h"

typedef enum {
    SL_ENCODING_UTF8,
    SL_ENCODING_TABLE, /* single-byte ASCII superset: chunks can be decoded independently */
    SL_ENCODING_UTF16LE,
    SL_ENCODING_UTF16BE,
    SL_ENCODING_ICONV,
} sl_encoding_kind;

/* The UTF-8 encodings of bytes 0x80 to 0xFF. */
typedef struct {
    struct {
        char bytes[3];
        uint8_t len;
    } characters[128];
} sl_code_page;

typedef struct {
    sl_encoding_kind kind;
    sl_code_page page;      /* SL_ENCODING_TABLE */
    sl_converter converter; /* SL_ENCODING_ICONV */
} sl_encoding;

/* Closing a zeroed encoding, or one that failed to open, is safe. */
[[nodiscard]] bool sl_encoding_open(sl_encoding *encoding, const char *name, sl_error *err);
void sl_encoding_close(sl_encoding *encoding);

/* Whether the input must be decoded sequentially before it can be split into lines. */
static inline bool sl_encoding_is_stream(const sl_encoding *encoding) { return encoding->kind > SL_ENCODING_TABLE; }
void sl_encoding_reset(sl_encoding *encoding);
/* Appends to *out and returns the number of bytes consumed. An incomplete last character is not consumed unless
 * `is_final`. */
size_t sl_encoding_decode(sl_encoding *encoding, const sl_buffer *in, bool is_final, sl_buffer *out);

const sl_code_page *sl_get_windows_1252(void);
void sl_code_page_decode(const sl_code_page *page, const sl_buffer *in, sl_buffer *out); /* appends to *out */
