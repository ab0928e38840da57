/* text_cursor.h: a cursor over one cell, for the value parsers. A failed sl_consume_* call does not advance it. */
#pragma once
#include <strings.h>

#include "base/utf8.h"
#include "types/integer_format.h"

typedef struct {
    const char *pos, *end;
} sl_text_cursor;

static inline sl_text_cursor sl_cursor_init(sl_text text) { return (sl_text_cursor){text.data, text.data + text.len}; }

static inline bool sl_cursor_at_end(const sl_text_cursor *in) { return in->pos == in->end; }

/* Returns the byte at pos + offset, or NUL past the end. */
static inline char sl_peek_byte(const sl_text_cursor *in, size_t offset) {
    return (char)((size_t)(in->end - in->pos) > offset ? in->pos[offset] : '\0');
}

static inline bool sl_consume_byte(sl_text_cursor *in, char byte) {
    if (sl_cursor_at_end(in) || *in->pos != byte) return false;
    in->pos++;
    return true;
}

static inline bool sl_consume_string(sl_text_cursor *in, const char *string) {
    const size_t len = strlen(string);
    if ((size_t)(in->end - in->pos) < len || memcmp(in->pos, string, len) != 0) return false;
    in->pos += len;
    return true;
}

/* Consumes a tab or an ASCII, no-break, figure, thin or narrow space. */
static inline bool sl_consume_space(sl_text_cursor *in) {
    if ((int8_t)sl_peek_byte(in, 0) >= 0) return sl_consume_byte(in, ' ') || sl_consume_byte(in, '\t');
    return sl_consume_string(in, "\xC2\xA0") || sl_consume_string(in, "\u2007") || sl_consume_string(in, "\u2009") ||
           sl_consume_string(in, "\u202F");
}

static inline bool sl_consume_spaces(sl_text_cursor *in) {
    const char *start = in->pos;
    while (sl_consume_space(in)) {
    }
    return in->pos != start;
}

/* Consumes a hyphen, the Unicode minus, or the en dash that word processors substitute for either. */
static inline bool sl_consume_minus(sl_text_cursor *in) {
    if ((int8_t)sl_peek_byte(in, 0) >= 0) return sl_consume_byte(in, '-');
    return sl_consume_string(in, "\u2212") || sl_consume_string(in, "\u2013");
}

/* Consumes up to `max_count` (<= 18) digits into *number. Returns the number of digits consumed. */
static inline int sl_consume_digits(sl_text_cursor *in, int max_count, int64_t *number) {
    int count = 0;
    int64_t value = 0;
    for (; count < max_count && sl_is_digit(sl_peek_byte(in, 0)); count++) value = value * 10 + (*in->pos++ - '0');
    *number = value;
    return count;
}

static inline sl_text sl_consume_letters(sl_text_cursor *in) {
    const char *start = in->pos;
    while (sl_is_letter(sl_peek_byte(in, 0))) in->pos++;
    return sl_make_text(start, (size_t)(in->pos - start));
}

/* Returns whether `word` is in the space-separated `list`, ignoring ASCII case. */
static inline bool sl_is_word_in_list(sl_text word, const char *list) {
    for (;; list++) {
        uint32_t match_len = 0;
        while (match_len < word.len && (uint8_t)list[match_len] > ' ' &&
               sl_to_lower_ascii(list[match_len]) == sl_to_lower_ascii(word.data[match_len]))
            match_len++;
        list += match_len;
        if (match_len && match_len == word.len && (uint8_t)*list <= ' ') return true;
        while ((uint8_t)*list > ' ') list++;
        if (!*list) return false;
    }
}
