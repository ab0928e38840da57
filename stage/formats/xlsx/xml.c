#include "stage/formats/xlsx/xml.h"

#include "base/utf8.h"

enum { ESCAPE_LENGTH = 7, MAX_ENTITY_LENGTH = 16, MAX_CODE_POINT = 0x10FFFF };

#define CDATA_START "<![CDATA["
#define CDATA_END "]]>"

static bool fail_malformed(sl_xml_scanner *xml) {
    xml->malformed = true;
    xml->pos = xml->end;
    return false;
}

static bool has_prefix(const char *pos, const char *end, sl_text prefix) {
    return sl_text_has_prefix(sl_make_text(pos, (size_t)(end - pos)), prefix);
}

const char *sl_xml_skip_markup(const char *pos, const char *end) {
    const sl_text terminator = pos[1] == '?'                                ? SL_TEXT("?>")
                               : has_prefix(pos, end, SL_TEXT(CDATA_START)) ? SL_TEXT(CDATA_END)
                               : has_prefix(pos, end, SL_TEXT("<!--"))      ? SL_TEXT("-->")
                                                                            : SL_TEXT(">");
    const char *match = memmem(pos + 2, (size_t)(end - pos - 2), terminator.data, terminator.len);
    return match ? match + terminator.len : nullptr;
}

/* Returns the `>` that ends the tag, or `end`. */
static const char *find_tag_end(const char *pos, const char *end) {
    for (; pos < end && *pos != '>'; pos++) {
        if (*pos != '"' && *pos != '\'') continue;
        const char quote = *pos++;
        while (pos < end && *pos != quote) pos++;
        if (pos == end) break;
    }
    return pos;
}

static inline bool scan_tag(sl_xml_scanner *xml, sl_xml_tag *tag) {
    const char *pos = xml->pos, *const end = xml->end;
    for (;;) {
        while (pos < end && *pos != '<') pos++;
        xml->pos = pos;
        if (pos == end) return false;
        if (pos + 1 == end) return fail_malformed(xml);
        if (pos[1] != '!' && pos[1] != '?') break;
        if (!(pos = sl_xml_skip_markup(pos, end))) return fail_malformed(xml);
    }
    const bool closes = *++pos == '/';
    const char *const start = pos += closes, *name = start;
    for (; pos < end && *pos != '>' && *pos != '/' && (uint8_t)*pos > ' '; pos++)
        if (*pos == ':') name = pos + 1;
    const char *last = find_tag_end(pos, end);
    if (last == end || pos == name) return fail_malformed(xml);
    const bool empty = last[-1] == '/';
    const sl_tag_kind start_kind = empty ? SL_TAG_EMPTY : SL_TAG_OPEN;
    *tag = (sl_xml_tag){.kind = closes ? SL_TAG_CLOSE : start_kind,
                        .prefix = sl_make_text(start, (size_t)(name - start)),
                        .name = sl_make_text(name, (size_t)(pos - name)),
                        .attributes = pos,
                        .attributes_end = last - empty};
    xml->pos = last + 1;
    return true;
}

bool sl_xml_next_tag(sl_xml_scanner *xml, sl_xml_tag *tag) {
    size_t choice_depth = 0;
    while (scan_tag(xml, tag)) {
        if (!SL_TAG_IS(*tag, "Choice")) {
            if (choice_depth == 0) return true;
        } else if (tag->kind == SL_TAG_OPEN) {
            choice_depth++;
        } else if (tag->kind == SL_TAG_CLOSE && choice_depth > 0) {
            choice_depth--;
        }
    }
    return choice_depth > 0 && fail_malformed(xml);
}

sl_text sl_xml_find_attribute(sl_xml_tag tag, sl_text name) {
    for (sl_text current, value; sl_xml_next_attribute(&tag, &current, &value);)
        if (sl_text_equal(current, name)) return value;
    return SL_TEXT("");
}

bool sl_xml_next_attribute(sl_xml_tag *tag, sl_text *name, sl_text *value) {
    const char *pos = tag->attributes, *const end = tag->attributes_end;
    while (pos < end && sl_is_markup_space(*pos)) pos++;
    const char *start = pos;
    while (pos < end && *pos != '=' && !sl_is_markup_space(*pos)) pos++;
    *name = sl_make_text(start, (size_t)(pos - start));
    while (pos < end && *pos != '"' && *pos != '\'') pos++;
    if (pos == end) return false;
    const char quote = *pos++;
    for (start = pos; pos < end && *pos != quote;) pos++;
    if (pos == end) return false;
    *value = sl_make_text(start, (size_t)(pos - start));
    tag->attributes = pos + 1;
    return true;
}

bool sl_xml_is_literal(sl_text text) {
    for (uint32_t i = 0; i < text.len; i++) {
        const char byte = text.data[i];
        if (byte == '&' || byte == '\r' || (byte == '_' && text.data[i + 1] == 'x')) return false;
    }
    return true;
}

/* Returns -1 unless all bytes are digits in `base` and the value is at most MAX_CODE_POINT. */
static int32_t parse_code_point(const char *pos, const char *end, int32_t base) {
    int32_t code = pos < end ? 0 : -1;
    for (; pos < end; pos++) {
        const int letter = *pos | 0x20;
        const int32_t digit = *pos >= '0' && *pos <= '9'       ? *pos - '0'
                              : letter >= 'a' && letter <= 'f' ? letter - 'a' + 10
                                                               : base;
        code = code * base + digit;
        if (digit >= base || code > MAX_CODE_POINT) return -1;
    }
    return code;
}

/* Returns the code point of the entity or _xHHHH_ escape at *pos and advances *pos, or returns -1. */
static int32_t parse_escape(const char **pos, const char *end) {
    static const struct {
        const char *name;
        char character;
    } entities[] = {{"&amp;", '&'}, {"&lt;", '<'}, {"&gt;", '>'}, {"&quot;", '"'}, {"&apos;", '\''}};
    const char *start = *pos, *last = nullptr;
    int32_t code = -1;
    if (end - start >= ESCAPE_LENGTH && start[0] == '_' && start[1] == 'x' && start[ESCAPE_LENGTH - 1] == '_') {
        last = start + ESCAPE_LENGTH - 1;
        code = parse_code_point(start + 2, last, 16);
    } else if (start < end && *start == '&' &&
               (last = memchr(start, ';', (size_t)SL_MIN(end - start, MAX_ENTITY_LENGTH)))) {
        if (start[1] == '#')
            code = start[2] == 'x' ? parse_code_point(start + 3, last, 16) : parse_code_point(start + 2, last, 10);
        for (size_t i = 0; code < 0 && i < SL_COUNT(entities); i++)
            if (has_prefix(start, end, sl_text_from_cstr(entities[i].name))) code = (uint8_t)entities[i].character;
    }
    if (code >= 0) *pos = last + 1;
    return code;
}

/* Some programs write a character outside the BMP as an escaped surrogate pair. */
static int32_t parse_escaped_character(const char **pos, const char *end) {
    const int32_t code = parse_escape(pos, end);
    if (code < 0xD800 || code > 0xDBFF) return code;
    const char *next = *pos;
    const int32_t low = parse_escape(&next, end);
    if (low < 0xDC00 || low > 0xDFFF) return code;
    *pos = next;
    return 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
}

/* XML normalizes line ends to LF. The output is never longer than the input. */
static void append_decoded(const char *pos, const char *end, bool decode_escapes, sl_buffer *buffer) {
    char *out = sl_buffer_reserve(buffer, (size_t)(end - pos));
    while (pos < end) {
        const int32_t code = decode_escapes && (*pos == '&' || *pos == '_') ? parse_escaped_character(&pos, end) : -1;
        if (code >= 0) {
            out = sl_put_utf8(out, code);
        } else if (*pos == '\r') {
            *out++ = '\n';
            pos += 1 + (pos + 1 < end && pos[1] == '\n');
        } else {
            *out++ = *pos++;
        }
    }
    sl_buffer_set_end(buffer, out);
}

void sl_xml_append_text(sl_xml_scanner *xml, sl_buffer *out) {
    for (;;) {
        const char *tag = memchr(xml->pos, '<', (size_t)(xml->end - xml->pos));
        if (!tag || tag + 1 == xml->end) break;
        append_decoded(xml->pos, tag, true, out);
        xml->pos = tag;
        if (tag[1] != '!' && tag[1] != '?') return;
        const char *next = sl_xml_skip_markup(tag, xml->end);
        if (!next) break;
        if (has_prefix(tag, next, SL_TEXT(CDATA_START)))
            append_decoded(tag + strlen(CDATA_START), next - strlen(CDATA_END), false, out);
        xml->pos = next;
    }
    fail_malformed(xml);
}

void sl_xml_append_string(sl_xml_scanner *xml, const sl_xml_tag *start_tag, sl_buffer *out) {
    if (start_tag->kind != SL_TAG_OPEN) return;
    bool phonetic = false;
    for (sl_xml_tag tag; sl_xml_next_tag(xml, &tag);) {
        if (SL_TAG_IS(tag, "t")) {
            if (tag.kind == SL_TAG_OPEN && !phonetic) sl_xml_append_text(xml, out);
        } else if (SL_TAG_IS(tag, "rPh")) {
            phonetic = tag.kind == SL_TAG_OPEN;
        } else if (sl_text_equal(tag.name, start_tag->name)) {
            if (tag.kind == SL_TAG_CLOSE) return;
            break;
        }
    }
    fail_malformed(xml);
}
