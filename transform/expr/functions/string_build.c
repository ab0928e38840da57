/* string_build.c: functions that build a new string. */
#include "transform/expr/string_util.h"

/* Lower than SL_MAX_RESULT_SIZE, since a wrong count in the data could reach the limit in every row. */
enum { MAX_REPEAT_SIZE = 1 << 20 };
static const char repeat_too_large_error[] = "the result would be longer than the limit of 1 MiB";

/* Joins the non-NULL arguments from index `first` on. If `first` is 1, argument 0 is the separator. */
static void join_arguments(const sl_call *call, size_t first) {
    const size_t count = call->arg_count;
    const sl_vector *parts = sl_call_format_args(call);
    for (size_t row = 0; row < call->row_count; row++) {
        if (first && SL_ARG_IS_NULL(0)) call->out.states[row] = SL_NULL;
        if (call->out.states[row] != SL_PRESENT) continue;
        const sl_text separator = first ? SL_ARG(0).text : SL_PLAIN_TEXT("");
        size_t len = 0;
        for (size_t i = first; i < count; i++)
            if (parts[i].states[row] == SL_PRESENT) len += (size_t)parts[i].values[row].text.len + separator.len;
        if (len > SL_MAX_RESULT_SIZE) {
            sl_call_fail(call, row, SL_RESULT_TOO_LARGE);
            continue;
        }
        char *start = sl_arena_alloc_bytes(call->arena, len);
        char *end = start;
        uint32_t flags = separator.flags;
        for (size_t i = first; i < count; i++) {
            if (parts[i].states[row] != SL_PRESENT) continue;
            const sl_text part = parts[i].values[row].text;
            end = sl_put_bytes(sl_put_bytes(end, part.data, part.len), separator.data, separator.len);
            flags &= part.flags;
        }
        call->out.values[row].text = sl_text_finish(call->arena, start, len ? end - separator.len : end, flags);
    }
}

static void eval_concat(const sl_call *call) { join_arguments(call, 0); }

static void eval_concat_ws(const sl_call *call) { join_arguments(call, 1); }

SL_KERNEL(eval_concat_operator) {
    sl_string_builder builder = {.arena = call->arena};
    uint32_t flags = SL_TEXT_PLAIN;
    for (size_t i = 0; i < call->arg_count; i++) {
        sl_string_builder_add(&builder, SL_ARG(i).text);
        flags &= SL_ARG(i).text.flags;
    }
    return sl_string_builder_finish(&builder, flags, out);
}

SL_KERNEL(eval_replace) {
    const sl_text text = SL_ARG(0).text;
    const sl_text needle = SL_ARG(1).text;
    int64_t match = needle.len ? sl_text_find(text, needle, 0) : SL_NOT_FOUND;
    out->text = text;
    if (match == SL_NOT_FOUND) return nullptr;
    sl_string_builder builder = {.arena = call->arena};
    size_t consumed = 0;
    for (; match != SL_NOT_FOUND; match = sl_text_find(text, needle, consumed)) {
        sl_string_builder_add(&builder, sl_text_slice(text, consumed, (size_t)match));
        sl_string_builder_add(&builder, SL_ARG(2).text);
        consumed = (size_t)match + needle.len;
    }
    sl_string_builder_add(&builder, sl_text_slice(text, consumed, text.len));
    return sl_string_builder_finish(&builder, text.flags & SL_ARG(2).text.flags, out);
}

SL_KERNEL(eval_overlay) {
    const sl_text text = SL_ARG(0).text;
    const int64_t start = SL_ARG(2).integer;
    const int64_t count = call->arg_count > 3 ? SL_ARG(3).integer : sl_utf8_count_characters(SL_ARG(1).text);
    if (start <= 0) return "negative substring length not allowed";
    if (start + count > INT32_MAX) return "integer out of range";
    sl_string_builder builder = {.arena = call->arena};
    sl_string_builder_add(&builder, sl_utf8_prefix(text, start - 1));
    sl_string_builder_add(&builder, SL_ARG(1).text);
    sl_string_builder_add(&builder, sl_utf8_skip(text, start + count - 1));
    return sl_string_builder_finish(&builder, text.flags & SL_ARG(1).text.flags, out);
}

/* Returns the replacement for `character`: itself, the corresponding character of `to`, or an empty text. */
static sl_text translate_character(sl_text character, sl_text from, sl_text to) {
    const int64_t offset = sl_text_find(from, character, 0);
    if (offset == SL_NOT_FOUND) return character;
    return sl_utf8_prefix(sl_utf8_skip(to, sl_utf8_count_characters(sl_text_slice(from, 0, (size_t)offset))), 1);
}

/* Latin code points, of one or two bytes, are translated by a lookup table. */
enum { TRANSLATE_TABLE_SIZE = 0x180 };

static bool prepare_translate(sl_call_site *site, sl_error *) {
    if (!site->constants[1] || !site->constants[2]) return true;
    sl_text *table = sl_arena_alloc_array(site->arena, TRANSLATE_TABLE_SIZE, sizeof *table);
    for (int32_t code = 0; code < TRANSLATE_TABLE_SIZE; code++) {
        char *bytes = sl_arena_alloc_bytes(site->arena, 4);
        const sl_text character = sl_text_finish(site->arena, bytes, sl_put_utf8(bytes, code), 0);
        table[code] = translate_character(character, site->constants[1]->text, site->constants[2]->text);
    }
    site->prepared = table;
    return true;
}

SL_KERNEL(eval_translate) {
    const sl_text text = SL_ARG(0).text;
    const sl_text *table = call->prepared;
    char *start = sl_arena_alloc_bytes(call->arena, (size_t)text.len * 4);
    char *end = start;
    for (uint32_t offset = 0; offset < text.len;) {
        const uint32_t from = offset;
        const int32_t code = sl_utf8_decode_next(text, &offset);
        const sl_text replacement =
            table && code < TRANSLATE_TABLE_SIZE
                ? table[code]
                : translate_character(sl_text_slice(text, from, offset), SL_ARG(1).text, SL_ARG(2).text);
        if (replacement.len == 1) *end++ = replacement.data[0];
        else end = sl_put_bytes(end, replacement.data, replacement.len);
    }
    out->text = sl_text_finish(call->arena, start, end, text.flags & SL_ARG(2).text.flags);
    return out->text.len > SL_MAX_RESULT_SIZE ? SL_RESULT_TOO_LARGE : nullptr;
}

static char *write_repeated(char *out, sl_text text, size_t repeat_count) {
    if (text.len == 1) return (char *)memset(out, text.data[0], repeat_count) + repeat_count;
    for (size_t i = 0; i < repeat_count && text.len; i++) out = sl_put_bytes(out, text.data, text.len);
    return out;
}

static inline const char *pad_text(const sl_call *call, size_t row, bool at_start, sl_value *out) {
    const sl_text fill = call->arg_count > 2 ? SL_ARG(2).text : SL_PLAIN_TEXT(" ");
    const sl_text text = sl_utf8_prefix(SL_ARG(0).text, SL_ARG(1).integer);
    const int64_t pad_length = SL_ARG(1).integer - sl_utf8_count_characters(text);
    const uint32_t fill_length = sl_utf8_count_characters(fill);
    out->text = text;
    if (pad_length <= 0 || fill_length == 0) return nullptr;
    const size_t repeat_count = (uint32_t)pad_length / fill_length;
    const sl_text tail = sl_utf8_prefix(fill, (uint32_t)pad_length % fill_length);
    if (repeat_count * fill.len > MAX_REPEAT_SIZE) return repeat_too_large_error;
    char *start = sl_arena_alloc_bytes(call->arena, repeat_count * fill.len + tail.len + text.len);
    char *end = at_start ? start : sl_put_bytes(start, text.data, text.len);
    end = sl_put_bytes(write_repeated(end, fill, repeat_count), tail.data, tail.len);
    if (at_start) end = sl_put_bytes(end, text.data, text.len);
    out->text = sl_text_finish(call->arena, start, end, text.flags & fill.flags);
    return nullptr;
}

SL_KERNEL(eval_lpad) { return pad_text(call, row, true, out); }

SL_KERNEL(eval_rpad) { return pad_text(call, row, false, out); }

SL_KERNEL(eval_repeat) {
    const sl_text text = SL_ARG(0).text;
    const size_t repeat_count = (size_t)SL_MAX(SL_ARG(1).integer, 0);
    if (repeat_count * text.len > MAX_REPEAT_SIZE) return repeat_too_large_error;
    char *start = sl_arena_alloc_bytes(call->arena, repeat_count * text.len);
    out->text = sl_text_finish(call->arena, start, write_repeated(start, text, repeat_count), text.flags);
    return nullptr;
}

SL_KERNEL(eval_reverse) {
    const sl_text text = SL_ARG(0).text;
    char *start = sl_arena_alloc_bytes(call->arena, text.len);
    for (uint32_t offset = 0, next = 0; offset < text.len; offset = next) {
        next = sl_utf8_next_offset(text, offset);
        sl_put_bytes(start + text.len - next, text.data + offset, next - offset);
    }
    out->text = sl_text_finish(call->arena, start, start + text.len, text.flags);
    return nullptr;
}

SL_KERNEL(eval_chr) {
    const int64_t code = SL_ARG(0).integer;
    if (code <= 0 || !utf8proc_codepoint_valid((int32_t)code)) return "the argument of chr() is not a valid code point";
    char *start = sl_arena_alloc_bytes(call->arena, 4);
    out->text = sl_text_finish(call->arena, start, sl_put_utf8(start, (int32_t)code), 0);
    return nullptr;
}

const sl_function sl_string_build_functions[] = {
    {SL_SIGNATURE("||", eval_concat_operator, SL_STRING, SL_STRING, SL_STRING), .variadic = true},
    {SL_SIGNATURE("concat", eval_concat, SL_STRING, SL_ANY), .variadic = true, .accepts_nulls = true},
    {SL_SIGNATURE("concat_ws", eval_concat_ws, SL_STRING, SL_STRING, SL_ANY), .variadic = true, .accepts_nulls = true},
    {SL_SIGNATURE("replace", eval_replace, SL_STRING, SL_STRING, SL_STRING, SL_STRING)},
    {SL_SIGNATURE("overlay", eval_overlay, SL_STRING, SL_STRING, SL_STRING, SL_INTEGER, SL_INTEGER),
     .optional_count = 1},
    {SL_SIGNATURE("translate", eval_translate, SL_STRING, SL_STRING, SL_STRING, SL_STRING),
     .prepare = prepare_translate},
    {SL_SIGNATURE("lpad", eval_lpad, SL_STRING, SL_STRING, SL_INTEGER, SL_STRING), .optional_count = 1},
    {SL_SIGNATURE("rpad", eval_rpad, SL_STRING, SL_STRING, SL_INTEGER, SL_STRING), .optional_count = 1},
    {SL_SIGNATURE("repeat", eval_repeat, SL_STRING, SL_STRING, SL_INTEGER)},
    {SL_SIGNATURE("reverse", eval_reverse, SL_STRING, SL_STRING)},
    {SL_SIGNATURE("chr", eval_chr, SL_STRING, SL_INTEGER)},
    {},
};
