#include "json/scan.h"

#include <utf8proc.h>

/* Each skip_ function returns the end of the skipped text, or NULL if it is invalid JSON. */

enum { UNICODE_ESCAPE_LENGTH = 6 };

static inline const char *skip_space(const char *pos, const char *end) {
    while (pos < end && (uint8_t)*pos <= ' ' && (*pos == ' ' || *pos == '\n' || *pos == '\r' || *pos == '\t')) pos++;
    return pos;
}

/* Returns the UTF-16 code unit of the \uXXXX at `pos`, or -1. */
static int32_t parse_unicode_escape(const char *pos, const char *end) {
    if (end - pos < UNICODE_ESCAPE_LENGTH || pos[0] != '\\' || pos[1] != 'u') return -1;
    int32_t unit = 0;
    for (int i = 2; i < UNICODE_ESCAPE_LENGTH; i++) {
        const int letter = pos[i] | 0x20;
        if (pos[i] >= '0' && pos[i] <= '9') unit = unit * 16 + (pos[i] - '0');
        else if (letter >= 'a' && letter <= 'f') unit = unit * 16 + (letter - 'a' + 10);
        else return -1;
    }
    return unit;
}

/* `pos` is at a backslash. Sets *code_point to the escaped character. */
static const char *skip_escape(const char *pos, const char *end, int32_t *code_point) {
    static const char escapes[256] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                      ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};
    if (end - pos < 2) return nullptr;
    *code_point = (uint8_t)escapes[(uint8_t)pos[1]];
    if (*code_point) return pos + 2;
    *code_point = parse_unicode_escape(pos, end);
    if (*code_point <= 0) return nullptr;
    pos += UNICODE_ESCAPE_LENGTH;
    if (*code_point < 0xD800 || *code_point > 0xDFFF) return pos;
    const int32_t low = parse_unicode_escape(pos, end);
    if (*code_point > 0xDBFF || low < 0xDC00 || low > 0xDFFF) return nullptr;
    *code_point = 0x10000 + ((*code_point - 0xD800) << 10) + (low - 0xDC00);
    return pos + UNICODE_ESCAPE_LENGTH;
}

/* Skips to the next quote, backslash or control character, 8 bytes at a time. */
static inline const char *skip_plain(const char *pos, const char *end) {
    const uint64_t ones = UINT64_MAX / 255;
    for (; end - pos >= 8; pos += 8) {
        const uint64_t word = sl_load_word(pos);
        const uint64_t borrows = ((word ^ ones * '"') - ones) | ((word ^ ones * '\\') - ones) | (word - ones * ' ');
        const uint64_t matches = borrows & ~word & ones * 0x80;
        if (matches) return pos + __builtin_ctzll(matches) / 8;
    }

    while (pos < end && *pos != '"' && *pos != '\\' && (uint8_t)*pos >= ' ') pos++;
    return pos;
}

/* `pos` is at the opening quote. */
static inline const char *skip_string(const char *pos, const char *end, bool *unescaped) {
    *unescaped = true;
    for (pos++; pos; *unescaped = false) {
        pos = skip_plain(pos, end);
        if (pos == end) return nullptr;
        if (*pos == '"') return pos + 1;
        int32_t code_point = 0;
        pos = *pos == '\\' ? skip_escape(pos, end, &code_point) : nullptr;
    }
    return nullptr;
}

/* Requires at least one digit. */
static inline const char *skip_digits(const char *pos, const char *end) {
    const char *start = pos;
    while (pos < end && *pos >= '0' && *pos <= '9') pos++;
    return pos > start ? pos : nullptr;
}

static inline const char *skip_number(const char *pos, const char *end) {
    if (*pos == '-') pos++;
    pos = pos < end && *pos == '0' ? pos + 1 : skip_digits(pos, end);
    if (pos && pos < end && *pos == '.') pos = skip_digits(pos + 1, end);
    if (!pos || pos == end || (*pos != 'e' && *pos != 'E')) return pos;
    pos++;
    return skip_digits(pos + (pos < end && (*pos == '+' || *pos == '-')), end);
}

static inline const char *skip_literal(const char *pos, const char *end, sl_text literal) {
    return (size_t)(end - pos) >= literal.len && memcmp(pos, literal.data, literal.len) == 0 ? pos + literal.len
                                                                                             : nullptr;
}

/* Skips a member name, its colon and the white space around the colon. */
static inline const char *skip_name(const char *pos, const char *end, sl_json *name) {
    const char *next = pos < end && *pos == '"' ? skip_string(pos, end, &name->unescaped) : nullptr;
    if (!next) return nullptr;
    name->kind = SL_JSON_STRING;
    name->source = sl_make_text(pos, (size_t)(next - pos));
    next = skip_space(next, end);
    return next < end && *next == ':' ? skip_space(next + 1, end) : nullptr;
}

static const char *skip_container(const char *pos, const char *end, int depth);

[[gnu::always_inline]] static inline const char *skip_value(const char *pos, const char *end, int depth,
                                                            sl_json *value) {
    if (pos == end) return nullptr;
    const char *next = nullptr;
    value->unescaped = false;
    if (*pos == '"') {
        value->kind = SL_JSON_STRING;
        next = skip_string(pos, end, &value->unescaped);
    } else if (*pos <= '9') {
        value->kind = SL_JSON_NUMBER;
        next = skip_number(pos, end);
    } else if (*pos == '[' || *pos == '{') {
        value->kind = *pos == '[' ? SL_JSON_ARRAY : SL_JSON_OBJECT;
        next = skip_container(pos, end, depth + 1);
    } else if (*pos == 'n') {
        value->kind = SL_JSON_NULL;
        next = skip_literal(pos, end, SL_TEXT("null"));
    } else {
        value->kind = SL_JSON_BOOLEAN;
        next = *pos == 't' ? skip_literal(pos, end, SL_TEXT("true")) : skip_literal(pos, end, SL_TEXT("false"));
    }
    if (next) value->source = sl_make_text(pos, (size_t)(next - pos));
    return next;
}

static const char *skip_container(const char *pos, const char *end, int depth) {
    if (depth > SL_JSON_MAX_DEPTH) return nullptr;
    const char close = *pos == '[' ? ']' : '}';
    pos = skip_space(pos + 1, end);
    if (pos < end && *pos == close) return pos + 1;
    for (;;) {
        sl_json item;
        if (close == '}') pos = skip_name(pos, end, &item);
        if (pos) pos = skip_value(pos, end, depth, &item);
        if (!pos) return nullptr;
        pos = skip_space(pos, end);
        if (pos == end || (*pos != ',' && *pos != close)) return nullptr;
        if (*pos == close) return pos + 1;
        pos = skip_space(pos + 1, end);
    }
}

bool sl_json_parse(sl_text text, sl_json *out) {
    if (text.len == 0) return false;
    const char *end = text.data + text.len;
    const char *next = skip_value(skip_space(text.data, end), end, 0, out);
    return next && skip_space(next, end) == end;
}

sl_json_cursor sl_json_enter(sl_json container) {
    const char *end = container.source.data + container.source.len - 1;
    return (sl_json_cursor){skip_space(container.source.data + 1, end), end};
}

[[gnu::always_inline]] static inline bool skip_separator(sl_json_cursor *cursor, const char *pos) {
    const char *end = cursor->end;
    pos = skip_space(pos, end);
    if (pos < end) {
        if (*pos != ',') return false;
        pos = skip_space(pos + 1, end);
        if (pos == end) return false;
    }
    cursor->pos = pos;
    return true;
}

/* Advances `cursor` past the value at `pos` and its comma. Returns false if either is invalid. */
[[gnu::always_inline]] static inline bool consume_value(sl_json_cursor *cursor, const char *pos, sl_json *value) {
    pos = skip_value(pos, cursor->end, 1, value);
    return pos && skip_separator(cursor, pos);
}

bool sl_json_resume(sl_json_cursor *cursor, const char *value_end) { return skip_separator(cursor, value_end); }

bool sl_json_next_element(sl_json_cursor *cursor, sl_json *value) { return consume_value(cursor, cursor->pos, value); }

bool sl_json_next_member(sl_json_cursor *cursor, sl_json *name, sl_json *value) {
    const char *pos = skip_name(cursor->pos, cursor->end, name);
    return pos && consume_value(cursor, pos, value);
}

const char *sl_json_find_member_value(sl_json_cursor cursor, sl_json *name) {
    return skip_name(cursor.pos, cursor.end, name);
}

/* No escape sequence is shorter than its UTF-8 encoding, so the result fits in the source length. */
sl_text sl_json_unescape(const char *pos, const char *end, sl_arena *arena) {
    if (skip_plain(pos, end + 1) == end) return sl_make_text(pos, (size_t)(end - pos));
    char *const start = sl_arena_alloc_bytes(arena, (size_t)(end - pos));
    char *out = start;
    while (pos && pos < end) {
        const char *stop = skip_plain(pos, end);
        out = sl_put_bytes(out, pos, (size_t)(stop - pos));
        int32_t code_point = 0;
        pos = skip_escape(stop, end, &code_point);
        if (pos) out += utf8proc_encode_char(code_point, (utf8proc_uint8_t *)out);
    }
    sl_arena_truncate(arena, out);
    return sl_make_text(start, (size_t)(out - start));
}
