/* substring.c: functions that measure or search a string, or return a slice of it without copying. */
#include "transform/expr/string_util.h"

SL_VALUE_KERNEL(eval_char_length, integer, sl_utf8_count_characters(SL_ARG(0).text))
SL_VALUE_KERNEL(eval_octet_length, integer, SL_ARG(0).text.len)
SL_VALUE_KERNEL(eval_bit_length, integer, (int64_t)SL_ARG(0).text.len * 8)

SL_KERNEL(eval_ascii) {
    uint32_t offset = 0;
    out->integer = SL_ARG(0).text.len ? sl_utf8_decode_next(SL_ARG(0).text, &offset) : 0;
    return nullptr;
}

SL_KERNEL(eval_position) {
    const sl_text text = SL_ARG(0).text;
    const int64_t offset = sl_text_find(text, SL_ARG(1).text, 0);
    out->integer = offset == SL_NOT_FOUND ? 0 : sl_utf8_count_characters(sl_text_slice(text, 0, (size_t)offset)) + 1;
    return nullptr;
}

SL_VALUE_KERNEL(eval_starts_with, integer, sl_text_has_prefix(SL_ARG(0).text, SL_ARG(1).text))

SL_KERNEL(eval_substring) {
    const int64_t start = SL_ARG(1).integer;
    out->text = sl_utf8_skip(SL_ARG(0).text, start - 1);
    if (call->arg_count == 2) return nullptr;
    if (SL_ARG(2).integer < 0) return "negative substring length not allowed";
    out->text = sl_utf8_prefix(out->text, SL_ARG(2).integer + SL_MIN(start - 1, 0));
    return nullptr;
}

SL_KERNEL(eval_left) {
    const int64_t count = SL_ARG(1).integer;
    out->text = sl_utf8_prefix(SL_ARG(0).text, count < 0 ? sl_utf8_count_characters(SL_ARG(0).text) + count : count);
    return nullptr;
}

SL_KERNEL(eval_right) {
    const int64_t count = SL_ARG(1).integer;
    out->text = sl_utf8_skip(SL_ARG(0).text, count < 0 ? -count : sl_utf8_count_characters(SL_ARG(0).text) - count);
    return nullptr;
}

static int64_t count_fields(sl_text text, sl_text separator) {
    int64_t count = 1;
    for (int64_t offset = 0; (offset = sl_text_find(text, separator, (size_t)offset)) != SL_NOT_FOUND;
         offset += separator.len)
        count++;
    return count;
}

SL_KERNEL(eval_split_part) {
    const sl_text text = SL_ARG(0).text;
    const sl_text separator = SL_ARG(1).text;
    int64_t field = SL_ARG(2).integer;
    if (field == 0) return "field position must not be zero";
    if (separator.len == 0) {
        out->text = sl_text_slice(text, 0, field == 1 || field == -1 ? text.len : 0);
        return nullptr;
    }
    if (field < 0) field += count_fields(text, separator) + 1;
    size_t start = 0;
    int64_t end = sl_text_find(text, separator, 0);
    for (; field > 1 && end != SL_NOT_FOUND; field--) {
        start = (size_t)end + separator.len;
        end = sl_text_find(text, separator, start);
    }
    out->text = field != 1 ? sl_text_slice(text, 0, 0) : sl_text_slice(text, start, end < 0 ? text.len : (size_t)end);
    return nullptr;
}

static inline sl_text trim_text(const sl_call *call, size_t row, bool at_start, bool at_end) {
    const sl_text text = SL_ARG(0).text;
    uint32_t start = 0;
    uint32_t end = text.len;
    if (call->arg_count == 1) {
        while (at_start && start < end && text.data[start] == ' ') start++;
        while (at_end && start < end && text.data[end - 1] == ' ') end--;
        return sl_text_slice(text, start, end);
    }
    while (at_start && start < end) {
        const uint32_t next = sl_utf8_next_offset(text, start);
        if (sl_text_find(SL_ARG(1).text, sl_text_slice(text, start, next), 0) == SL_NOT_FOUND) break;
        start = next;
    }
    while (at_end && start < end) {
        uint32_t last = end - 1;
        while (last > start && sl_is_utf8_continuation(text.data[last])) last--;
        if (sl_text_find(SL_ARG(1).text, sl_text_slice(text, last, end), 0) == SL_NOT_FOUND) break;
        end = last;
    }
    return sl_text_slice(text, start, end);
}

SL_VALUE_KERNEL(eval_btrim, text, trim_text(call, row, true, true))
SL_VALUE_KERNEL(eval_ltrim, text, trim_text(call, row, true, false))
SL_VALUE_KERNEL(eval_rtrim, text, trim_text(call, row, false, true))

const sl_function sl_substring_functions[] = {
    {SL_SIGNATURE("length", eval_char_length, SL_INTEGER, SL_STRING)},
    {SL_SIGNATURE("char_length", eval_char_length, SL_INTEGER, SL_STRING)},
    {SL_SIGNATURE("character_length", eval_char_length, SL_INTEGER, SL_STRING)},
    {SL_SIGNATURE("octet_length", eval_octet_length, SL_INTEGER, SL_STRING)},
    {SL_SIGNATURE("bit_length", eval_bit_length, SL_INTEGER, SL_STRING)},
    {SL_SIGNATURE("ascii", eval_ascii, SL_INTEGER, SL_STRING)},
    {SL_SIGNATURE("strpos", eval_position, SL_INTEGER, SL_STRING, SL_STRING)},
    {SL_SIGNATURE("position", eval_position, SL_INTEGER, SL_STRING, SL_STRING)},
    {SL_SIGNATURE("starts_with", eval_starts_with, SL_BOOLEAN, SL_STRING, SL_STRING)},
    {SL_SIGNATURE("^@", eval_starts_with, SL_BOOLEAN, SL_STRING, SL_STRING)},
    {SL_SIGNATURE("substring", eval_substring, SL_STRING, SL_STRING, SL_INTEGER, SL_INTEGER), .optional_count = 1},
    {SL_SIGNATURE("substr", eval_substring, SL_STRING, SL_STRING, SL_INTEGER, SL_INTEGER), .optional_count = 1},
    {SL_SIGNATURE("left", eval_left, SL_STRING, SL_STRING, SL_INTEGER)},
    {SL_SIGNATURE("right", eval_right, SL_STRING, SL_STRING, SL_INTEGER)},
    {SL_SIGNATURE("split_part", eval_split_part, SL_STRING, SL_STRING, SL_STRING, SL_INTEGER)},
    {SL_SIGNATURE("btrim", eval_btrim, SL_STRING, SL_STRING, SL_STRING), .optional_count = 1},
    {SL_SIGNATURE("ltrim", eval_ltrim, SL_STRING, SL_STRING, SL_STRING), .optional_count = 1},
    {SL_SIGNATURE("rtrim", eval_rtrim, SL_STRING, SL_STRING, SL_STRING), .optional_count = 1},
    {},
};
