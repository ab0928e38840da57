/* structural_index.h: bitmaps of the structural characters in a chunk of delimited text, and the parse position. */
#pragma once
#include "base/buffer.h"
#include "delimited/dialect.h"

/* A zeroed struct is empty. Each bitmap has one extra zero word past the text. */
typedef struct {
    sl_dialect dialect;
    const char *text;
    size_t len;
    uint64_t *delimiters, *quotes, *line_ends;
    uint64_t *stops; /* union of the above, plus commas and bit `len` */
    size_t capacity;

    size_t pos; /* the start of the next record */
    int64_t line;
    size_t suspect_offset;  /* no NUL, invalid UTF-8 or mojibake from `pos` to here */
    size_t guard_offset;    /* no apostrophe that could start a cell from `pos` to here; stale if < pos */
    size_t single_line_end; /* a stray quote spanned the lines up to here; each is parsed singly */
} sl_structural_index;

/* `text` must start a record at `line`, end with a line end and outlive `index`. */
void sl_structural_index_build(sl_structural_index *index, sl_dialect dialect, const sl_buffer *text, int64_t line);
/* Updates guard_offset, searching from `pos`. */
void sl_find_text_guard(sl_structural_index *index);
void sl_structural_index_free(sl_structural_index *index);
