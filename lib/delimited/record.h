/* record.h: one row of an export as cells, in any format, and its size limits. */
#pragma once
#include "base/error.h"
#include "types/integer_format.h"

enum { SL_MAX_RECORD_MIB = 32, SL_MAX_RECORD_SIZE = SL_MAX_RECORD_MIB << 20, SL_MAX_EXPORT_COLUMNS = 16384 };

/* A text flag internal to the parser: SL_BUFFER_PADDING bytes are readable from the start of the cell. */
enum { SL_TEXT_PADDED = 1 << 8 };

typedef struct {
    int64_t line, line_count; /* the first line, and the number of lines spanned */
    sl_text *cells;
    size_t cell_count;
    sl_text source;         /* the raw row; set for delimited text and with `error` */
    const char *error;      /* NULL, or why the row is malformed */
    bool has_suspect_bytes; /* may contain a NUL, invalid UTF-8 or mojibake */
} sl_raw_record;

static inline bool sl_is_blank(sl_text cell) { return sl_text_trim(cell).len == 0; }
static inline bool sl_is_line_end(char byte) { return byte == '\n' || byte == '\r'; }
static inline bool sl_is_space_or_tab(char byte) { return byte == ' ' || byte == '\t'; }
static inline bool sl_is_upper(char byte) { return byte >= 'A' && byte <= 'Z'; }
static inline bool sl_is_lower(char byte) { return byte >= 'a' && byte <= 'z'; }

/* Returns the number of non-blank cells, at most `limit`. */
static inline size_t sl_count_filled(const sl_raw_record *record, size_t limit) {
    size_t count = 0;
    for (size_t i = 0; i < record->cell_count && count < limit; i++) count += !sl_is_blank(record->cells[i]);
    return count;
}

/* Returns the index of the first non-blank cell. `record` must have one. */
static inline size_t sl_find_first_filled(const sl_raw_record *record) {
    size_t first = 0;
    while (sl_is_blank(record->cells[first])) first++;
    return first;
}

/* Returns the number of cells up to and including the last non-blank one. */
static inline size_t sl_get_used_width(const sl_raw_record *record) {
    size_t width = record->cell_count;
    while (width && sl_is_blank(record->cells[width - 1])) width--;
    return width;
}

static inline bool sl_fail_long_row(sl_error *err, int64_t line) {
    sl_error_set(err, SL_BAD_DATA, "a row is longer than the limit of %d MiB", SL_MAX_RECORD_MIB);
    sl_error_set_hint(err, "Check that the file is a table with one row to a line, or export it without its "
                           "largest column.");
    return sl_fail_at(err, "", line);
}
