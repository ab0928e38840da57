/* unicode.c: locale-independent case conversion, accent removal and Unicode normalization. */
#include "base/memory.h"
#include "transform/expr/string_util.h"

/* Flips the case of the ASCII letters from `first` to `first` + 25. */
static inline void flip_word_case(char *out, uint64_t word, char first) {
    const uint64_t low = word & SL_BROADCAST_BYTE(0x7F);
    const uint64_t letter_mask =
        (low + SL_BROADCAST_BYTE(0x80 - first)) & ~(low + SL_BROADCAST_BYTE(0x80 - first - 26)) & ~word;
    word = htole64(word ^ (letter_mask & SL_BROADCAST_BYTE(0x80)) >> 2);
    memcpy(out, &word, sizeof word);
}

/* Returns true if all of `text` is ASCII. Non-ASCII bytes are copied unchanged. */
static inline bool flip_ascii_case(char *out, sl_text text, char first) {
    uint64_t bits = 0;
    if (text.len < sizeof bits) {
        bits = sl_load_partial_word(text);
        flip_word_case(out, bits, first);
    }
    for (size_t next = 0; text.len >= sizeof bits && next < text.len; next += sizeof bits) {
        const size_t offset = SL_MIN(next, text.len - sizeof bits);
        bits |= sl_load_word(text.data + offset);
        flip_word_case(out + offset, sl_load_word(text.data + offset), first);
    }
    return !(bits & SL_BROADCAST_BYTE(0x80));
}

static int32_t convert_case(int32_t code, bool to_upper) {
    enum { SHARP_S = 0xDF }; /* PostgreSQL leaves it unchanged, unlike utf8proc */
    enum { FIRST_ACCENTED = 0xC0, LAST_ACCENTED = 0xFE, MULTIPLICATION_SIGN = 0xD7, DIVISION_SIGN = 0xF7 };
    if (code >= FIRST_ACCENTED && code <= LAST_ACCENTED && code != SHARP_S && code != MULTIPLICATION_SIGN &&
        code != DIVISION_SIGN)
        return to_upper ? code & ~0x20 : code | 0x20;
    if (code >= 0x80) return !to_upper ? utf8proc_tolower(code) : code == SHARP_S ? code : utf8proc_toupper(code);
    const int32_t first = to_upper ? 'a' : 'A';
    return code >= first && code < first + 26 ? code ^ 0x20 : code;
}

/* Converts the non-ASCII characters of `text` in place, which has 8 bytes of padding. Returns false if one of them is
 * not from À to þ. */
static inline bool flip_latin1_case(char *text, uint32_t len, bool to_upper) {
    for (uint32_t offset = 0; offset < len;) {
        const uint64_t non_ascii = sl_load_word(text + offset) & SL_NON_ASCII_BITS;
        offset += non_ascii ? (uint32_t)__builtin_ctzll(non_ascii) / 8 : 8;
        if (!non_ascii || offset >= len) continue;
        if (text[offset] != '\xC3' || text[offset + 1] == '\xBF') return false;
        text[offset + 1] = (char)(convert_case((uint8_t)text[offset + 1] + 0x40, to_upper) - 0x40);
        offset += 2;
    }
    return true;
}

/* Case conversion increases the size of a character by at most 50%. */
static char *alloc_case_buffer(sl_text text, sl_arena *arena) {
    return sl_arena_alloc_bytes(arena, (size_t)text.len * 2 + sizeof(uint64_t));
}

static inline sl_text change_case(sl_text text, bool to_upper, sl_arena *arena) {
    char *start = alloc_case_buffer(text, arena);
    char *end = start + text.len;
    if (!flip_ascii_case(start, text, to_upper ? 'a' : 'A') && !flip_latin1_case(start, text.len, to_upper)) {
        end = start;
        for (uint32_t offset = 0; offset < text.len;)
            end = sl_put_utf8(end, convert_case(sl_utf8_decode_next(text, &offset), to_upper));
    }
    return sl_text_finish(arena, start, end, text.flags);
}

sl_text sl_text_to_lower(sl_text text, sl_arena *arena) { return change_case(text, false, arena); }

SL_VALUE_KERNEL(eval_lower, text, change_case(SL_ARG(0).text, false, call->arena))
SL_VALUE_KERNEL(eval_upper, text, change_case(SL_ARG(0).text, true, call->arena))

static inline bool is_alphanumeric(int32_t code) {
    if (code < 0x80) return (uint32_t)((code | 0x20) - 'a') < 26 || (uint32_t)(code - '0') < 10;
    const utf8proc_category_t category = utf8proc_category(code);
    return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO) || category == UTF8PROC_CATEGORY_ND ||
           category == UTF8PROC_CATEGORY_NL;
}

SL_KERNEL(eval_initcap) {
    const sl_text text = SL_ARG(0).text;
    char *start = alloc_case_buffer(text, call->arena);
    char *end = start;
    bool in_word = false;
    for (uint32_t offset = 0; offset < text.len;) {
        const int32_t code = sl_utf8_decode_next(text, &offset);
        end = sl_put_utf8(end, convert_case(code, !in_word));
        in_word = is_alphanumeric(code);
    }
    out->text = sl_text_finish(call->arena, start, end, text.flags);
    return nullptr;
}

/* Returns the ASCII form that PostgreSQL's unaccent gives a letter with no Unicode decomposition, or NULL. */
static const char *get_transliteration(int32_t code) {
    static const struct {
        int32_t code;
        const char *ascii;
    } mappings[] = {{0xC6, "AE"},  {0xD0, "D"},   {0xD8, "O"},   {0xDE, "TH"},  {0xDF, "ss"},  {0xE6, "ae"},
                    {0xF0, "d"},   {0xF8, "o"},   {0xFE, "th"},  {0x110, "D"},  {0x111, "d"},  {0x126, "H"},
                    {0x127, "h"},  {0x131, "i"},  {0x132, "IJ"}, {0x133, "ij"}, {0x141, "L"},  {0x142, "l"},
                    {0x152, "OE"}, {0x153, "oe"}, {0x166, "T"},  {0x167, "t"},  {0x1E9E, "SS"}};
    for (size_t i = 0; i < SL_COUNT(mappings) && mappings[i].code <= code; i++)
        if (mappings[i].code == code) return mappings[i].ascii;
    return nullptr;
}

/* The combining marks of Latin and Greek. Marks of other scripts are part of the letter and are preserved. */
static bool is_accent(int32_t code) { return code >= 0x300 && code <= 0x36F; }

static char *write_unaccented(char *out, int32_t code) {
    enum { CYRILLIC_START = 0x400, CYRILLIC_END = 0x530 };
    utf8proc_int32_t parts[4];
    const utf8proc_ssize_t count = utf8proc_decompose_char(code, parts, SL_COUNT(parts), UTF8PROC_DECOMPOSE, nullptr);
    const bool is_cyrillic = code >= CYRILLIC_START && code < CYRILLIC_END;
    if (count > 1 && is_accent(parts[1]) && !is_cyrillic && (is_alphanumeric(code) || is_accent(code))) code = parts[0];
    const char *ascii = get_transliteration(code);
    if (ascii) return sl_put_bytes(out, ascii, strlen(ascii));
    return is_accent(code) ? out : sl_put_utf8(out, code);
}

SL_KERNEL(eval_unaccent) {
    const sl_text text = SL_ARG(0).text;
    out->text = text;
    if (sl_text_is_ascii(text)) return nullptr;
    char *start = alloc_case_buffer(text, call->arena);
    char *end = start;
    for (uint32_t offset = 0; offset < text.len;) {
        const int32_t code = sl_utf8_decode_next(text, &offset);
        end = code < 0x80 ? sl_put_utf8(end, code) : write_unaccented(end, code);
    }
    out->text = sl_text_finish(call->arena, start, end, text.flags);
    return nullptr;
}

SL_KERNEL(eval_normalize) {
    const sl_text text = SL_ARG(0).text;
    const sl_text form = call->arg_count > 1 ? SL_ARG(1).text : SL_TEXT("NFC");
    const bool is_compat = sl_text_has_prefix(form, SL_TEXT("NFK"));
    const bool is_composed = sl_text_equal(form, is_compat ? SL_TEXT("NFKC") : SL_TEXT("NFC"));
    if (!is_composed && !sl_text_equal(form, is_compat ? SL_TEXT("NFKD") : SL_TEXT("NFD")))
        return "the form must be NFC, NFD, NFKC or NFKD";
    out->text = text;
    if (sl_text_is_ascii(text)) return nullptr;
    const utf8proc_option_t options =
        UTF8PROC_STABLE | (is_composed ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE) | (is_compat ? UTF8PROC_COMPAT : 0);
    const utf8proc_uint8_t *bytes = (const utf8proc_uint8_t *)text.data;
    const utf8proc_ssize_t count = utf8proc_decompose(bytes, text.len, nullptr, 0, options);
    if (count < 0 || count > SL_MAX_RESULT_SIZE) return SL_RESULT_TOO_LARGE;
    utf8proc_int32_t *codes = sl_arena_alloc_array(call->arena, (size_t)count + 1, sizeof *codes);
    utf8proc_decompose(bytes, text.len, codes, count, options);
    out->text = sl_text_finish(call->arena, (char *)codes, (char *)codes + utf8proc_reencode(codes, count, options), 0);
    return nullptr;
}

const sl_function sl_unicode_functions[] = {
    {SL_SIGNATURE("lower", eval_lower, SL_STRING, SL_STRING)},
    {SL_SIGNATURE("upper", eval_upper, SL_STRING, SL_STRING)},
    {SL_SIGNATURE("initcap", eval_initcap, SL_STRING, SL_STRING)},
    {SL_SIGNATURE("unaccent", eval_unaccent, SL_STRING, SL_STRING)},
    {SL_SIGNATURE("normalize", eval_normalize, SL_STRING, SL_STRING, SL_STRING), .optional_count = 1},
    {},
};
