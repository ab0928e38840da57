/* text.h: a non-owning string view. It is not NUL-terminated and is never freed. */
#pragma once
#include <endian.h>
#include <stdint.h>
#include <string.h>

/* Values of sl_text.flags. 0 is always valid; code that changes the bytes must clear the flags. */
enum {
    SL_TEXT_NATIVE = 1, /* a typed workbook or JSON number, date or boolean, in canonical format */
    SL_TEXT_PLAIN = 2,  /* contains no comma, quote, CR or LF, so needs no CSV quoting */
};

typedef struct {
    const char *data;
    uint32_t len;
    uint32_t flags;
} sl_text;

#define SL_TEXT(literal) ((sl_text){(literal), sizeof(literal) - 1, 0})
/* Expands to the arguments for printf's "%.*s". */
#define SL_TEXT_ARGS(text) (int)(text).len, (text).data

static inline sl_text sl_make_text(const char *data, size_t len) { return (sl_text){data, (uint32_t)len, 0}; }

static inline sl_text sl_text_from_cstr(const char *string) { return sl_make_text(string, strlen(string)); }

/* Loads 8 unaligned bytes as a little-endian integer. */
static inline uint64_t sl_load_word(const char *data) {
    uint64_t word = 0;
    memcpy(&word, data, sizeof word);
    return le64toh(word);
}

/* Avoids calling memcmp for lengths up to 24, which most keys have. */
static inline bool sl_text_equal(sl_text a, sl_text b) {
    if (a.len != b.len) return false;
    if (a.len > 24) return memcmp(a.data, b.data, a.len) == 0;
    if (a.len < 4)
        return !a.len || !((a.data[0] ^ b.data[0]) | (a.data[a.len / 2] ^ b.data[a.len / 2]) |
                           (a.data[a.len - 1] ^ b.data[a.len - 1]));
    if (a.len < 8) return !memcmp(a.data, b.data, 4) && !memcmp(a.data + a.len - 4, b.data + b.len - 4, 4);
    const size_t last = a.len - 8, middle = last / 2;
    return !((sl_load_word(a.data) ^ sl_load_word(b.data)) |
             (sl_load_word(a.data + middle) ^ sl_load_word(b.data + middle)) |
             (sl_load_word(a.data + last) ^ sl_load_word(b.data + last)));
}

static inline bool sl_text_has_prefix(sl_text text, sl_text prefix) {
    return text.len >= prefix.len && sl_text_equal(sl_make_text(text.data, prefix.len), prefix);
}

/* `digits` must hold only decimal digits, at most 19. An empty text gives 0. */
static inline uint64_t sl_digits_to_integer(sl_text digits) {
    uint64_t number = 0;
    for (uint32_t i = 0; i < digits.len; i++) number = number * 10 + (uint64_t)(digits.data[i] - '0');
    return number;
}

/* Compares bytewise; a prefix sorts first. */
static inline int sl_text_compare(sl_text a, sl_text b) {
    const uint32_t min_len = a.len < b.len ? a.len : b.len;
    const int order = min_len ? memcmp(a.data, b.data, min_len) : 0;
    return order ? order : (a.len > b.len) - (a.len < b.len);
}

/* Like mempcpy: returns out + len. Inlined for up to 32 bytes, which covers most cells. */
static inline char *sl_put_bytes(char *out, const char *data, size_t len) {
    if (len > 32) {
        memcpy(out, data, len);
    } else if (len >= 16) {
        memcpy(out, data, 16);
        memcpy(out + len - 16, data + len - 16, 16);
    } else if (len >= 8) {
        memcpy(out, data, 8);
        memcpy(out + len - 8, data + len - 8, 8);
    } else if (len >= 4) {
        memcpy(out, data, 4);
        memcpy(out + len - 4, data + len - 4, 4);
    } else if (len) {
        out[0] = data[0];
        out[len / 2] = data[len / 2];
        out[len - 1] = data[len - 1];
    }
    return out + len;
}

sl_text sl_text_trim_unicode(sl_text text);

/* Strips leading and trailing Unicode white space, including no-break, thin and zero-width spaces. */
static inline sl_text sl_text_trim(sl_text text) {
    if (text.len == 0 || ((int8_t)text.data[0] > ' ' && (int8_t)text.data[text.len - 1] > ' ')) return text;
    return sl_text_trim_unicode(text);
}

/* Returns the longest prefix of at most `max_len` bytes that ends on a UTF-8 character boundary. */
sl_text sl_text_truncate(sl_text text, size_t max_len);

/* Writes `number` in decimal (at most 20 digits) and returns the end. */
char *sl_format_unsigned(char *out, uint64_t number);
