/* retail.c: tax numbers, barcodes and product descriptions. */
#include "transform/expr/string_util.h"

SL_KERNEL(eval_digits) {
    const sl_text text = SL_ARG(0).text;
    char *start = sl_arena_alloc_bytes(call->arena, text.len);
    char *end = start;
    for (uint32_t offset = 0; offset < text.len; offset++) {
        *end = text.data[offset];
        end += sl_is_digit(text.data[offset]);
    }
    out->text = sl_text_finish(call->arena, start, end, SL_TEXT_PLAIN);
    return out->text.len ? nullptr : sl_null_result;
}

/* Returns the offset of the first . ! or ? at or after `offset`, or text.len. */
static uint32_t find_terminator(sl_text text, uint32_t offset) {
    for (; offset + 8 <= text.len; offset += 8) {
        const uint64_t word = sl_load_word(text.data + offset);
        const uint64_t hits = sl_find_zero_bytes(word ^ SL_BROADCAST_BYTE('.')) |
                              sl_find_zero_bytes(word ^ SL_BROADCAST_BYTE('!')) |
                              sl_find_zero_bytes(word ^ SL_BROADCAST_BYTE('?'));
        if (hits) return offset + (uint32_t)__builtin_ctzll(hits) / 8;
    }
    while (offset < text.len && text.data[offset] != '.' && text.data[offset] != '!' && text.data[offset] != '?')
        offset++;
    return offset;
}

/* Returns the offset after the first terminator that is followed by whitespace, or text.len. */
static uint32_t find_sentence_end(sl_text text) {
    for (uint32_t offset = 0; (offset = find_terminator(text, offset) + 1) < text.len;)
        if (text.data[offset] == ' ' ||
            sl_text_trim(sl_text_slice(text, offset, sl_utf8_next_offset(text, offset))).len == 0)
            return offset;
    return text.len;
}

SL_KERNEL(eval_sentence) {
    sl_text remaining = sl_text_trim(SL_ARG(0).text);
    for (int64_t number = 1; remaining.len && number <= SL_ARG(1).integer; number++) {
        out->text = sl_text_slice(remaining, 0, find_sentence_end(remaining));
        if (number == SL_ARG(1).integer) return nullptr;
        const bool has_space =
            out->text.len < remaining.len && remaining.data[out->text.len] == ' '; /* for a faster trim */
        remaining = sl_text_trim(sl_text_slice(remaining, out->text.len + has_space, remaining.len));
    }
    return sl_null_result;
}

/* A spreadsheet may have appended ".0" to a number. */
static sl_text strip_zero_fraction(sl_text text) {
    uint32_t end = text.len;
    while (end && text.data[end - 1] == '0') end--;
    const bool has_fraction =
        end && end < text.len && text.len - end < 3 && (text.data[end - 1] == '.' || text.data[end - 1] == ',');
    return has_fraction ? sl_text_slice(text, 0, end - 1) : text;
}

enum { MAX_CODE_LENGTH = 14 };

typedef struct {
    char chars[MAX_CODE_LENGTH];
    size_t count;
} parsed_code;

/* Returns the digits of `text` without `separators`; `count` is 0 if it contains any other character. */
static parsed_code parse_code(sl_text text, const char *separators, bool allow_letters) {
    parsed_code code = {.count = 0};
    for (uint32_t offset = 0; offset < text.len; offset++) {
        const char byte = text.data[offset];
        const char upper = (char)(byte & ~0x20);
        const bool is_letter = allow_letters && upper >= 'A' && upper <= 'Z';
        if (!sl_is_digit(byte) && !is_letter) {
            if (!strchr(separators, byte)) return (parsed_code){.count = 0};
        } else if (code.count == MAX_CODE_LENGTH) {
            return (parsed_code){.count = 0};
        } else {
            code.chars[code.count++] = (char)(is_letter ? upper : byte);
        }
    }
    return code;
}

static parsed_code parse_barcode(sl_text text) {
    return parse_code(strip_zero_fraction(sl_text_trim(text)), " -", false);
}

SL_KERNEL(eval_ean13) {
    enum { LENGTH = 13 };
    if (sl_text_trim(SL_ARG(0).text).len == 0) return sl_null_result;
    const parsed_code code = parse_barcode(SL_ARG(0).text);
    const size_t excess = code.count > LENGTH; /* a GTIN-14 with a leading 0 is the same number */
    if (code.count == 0 || (excess && code.chars[0] != '0'))
        return sl_call_warn(call, row, "the value is not a barcode of up to 13 digits");
    char *start = memset(sl_arena_alloc_bytes(call->arena, LENGTH), '0', LENGTH);
    memcpy(start + LENGTH - (code.count - excess), code.chars + excess, code.count - excess);
    out->text = (sl_text){.data = start, .len = LENGTH, .flags = SL_TEXT_PLAIN};
    return nullptr;
}

SL_KERNEL(eval_valid_gtin) {
    const parsed_code code = parse_barcode(SL_ARG(0).text);
    int sum = 0;
    for (size_t i = 0; i < code.count; i++) sum += (code.chars[code.count - 1 - i] - '0') * (i % 2 ? 3 : 1);
    out->integer = (code.count == 8 || code.count >= 12) && sum % 10 == 0;
    return nullptr;
}

/* Validates Brazil's two check digits: weights increase from 2 leftwards, and restart after `max_weight`. */
static bool has_check_digits(sl_text text, bool allow_letters, size_t length, int max_weight) {
    const parsed_code code = parse_code(text, " .-/", allow_letters);
    /* A code of one repeated digit can pass the checksum, but is never issued. */
    if (code.count != length || memcmp(code.chars, code.chars + 1, length - 1) == 0) return false;
    for (size_t check_index = length - 2; check_index < length; check_index++) {
        int sum = 0;
        int weight = 2;
        for (size_t i = check_index; i-- > 0; weight = weight == max_weight ? 2 : weight + 1)
            sum += (code.chars[i] - '0') * weight;
        if (code.chars[check_index] - '0' != sum * 10 % 11 % 10) return false;
    }
    return true;
}

SL_VALUE_KERNEL(eval_valid_cpf, integer, has_check_digits(SL_ARG(0).text, false, 11, 11))

/* Since July 2026 a CNPJ may contain letters, each valued as its ASCII code minus '0'. */
SL_VALUE_KERNEL(eval_valid_cnpj, integer, has_check_digits(SL_ARG(0).text, true, 14, 9))

const sl_function sl_retail_functions[] = {
    {SL_SIGNATURE("digits", eval_digits, SL_STRING, SL_STRING)},
    {SL_SIGNATURE("sentence", eval_sentence, SL_STRING, SL_STRING, SL_INTEGER)},
    {SL_SIGNATURE("ean13", eval_ean13, SL_STRING, SL_STRING)},
    {SL_SIGNATURE("valid_gtin", eval_valid_gtin, SL_BOOLEAN, SL_STRING)},
    {SL_SIGNATURE("valid_cpf", eval_valid_cpf, SL_BOOLEAN, SL_STRING)},
    {SL_SIGNATURE("valid_cnpj", eval_valid_cnpj, SL_BOOLEAN, SL_STRING)},
    {},
};
