/* like.c: LIKE and ILIKE, and the functions in which the parser wraps ESCAPE and SIMILAR TO patterns. */
#include "transform/expr/string_util.h"

static const char trailing_escape_error[] = "LIKE pattern must not end with escape character";
static const char long_escape_error[] = "the escape must be one character, or none";

static bool ends_in_escape(sl_text pattern) {
    uint32_t count = 0;
    while (count < pattern.len && pattern.data[pattern.len - 1 - count] == '\\') count++;
    return count % 2;
}

/* On a mismatch only the last % backtracks, by one character, so the time is never exponential. */
static bool match_like(sl_text text, sl_text pattern) {
    uint32_t offset = 0;
    uint32_t pattern_offset = 0;
    uint32_t retry_offset = 0;
    uint32_t retry_pattern_offset = 0; /* just after the last %, or 0 */
    while (offset < text.len) {
        const int pattern_byte = pattern_offset < pattern.len ? (uint8_t)pattern.data[pattern_offset] : 0;
        const uint32_t escaped = pattern_byte == '\\';
        if (pattern_byte == '%') {
            retry_offset = offset;
            retry_pattern_offset = ++pattern_offset;
            if (pattern_offset == pattern.len) return true;
        } else if (pattern_byte == '_') {
            offset = sl_utf8_next_offset(text, offset);
            pattern_offset++;
        } else if (pattern_offset < pattern.len && pattern.data[pattern_offset + escaped] == text.data[offset]) {
            offset++;
            pattern_offset += 1 + escaped;
        } else if (retry_pattern_offset) {
            offset = retry_offset = sl_utf8_next_offset(text, retry_offset);
            pattern_offset = retry_pattern_offset;
        } else {
            return false;
        }
    }
    while (pattern_offset < pattern.len && pattern.data[pattern_offset] == '%') pattern_offset++;
    return pattern_offset == pattern.len;
}

/* A constant pattern. Most have no _ and no escape, and are literal segments separated by %. */
typedef struct {
    sl_text pattern;
    sl_text *segments; /* NULL if the pattern has _ or an escape */
    size_t segment_count;
} like_plan;

static inline bool match_plan(sl_text text, const like_plan *plan) {
    if (!plan->segments) return match_like(text, plan->pattern);
    const size_t last = plan->segment_count - 1;
    const sl_text prefix = plan->segments[0], suffix = plan->segments[last];
    if (last == 0) return sl_short_text_equal(text, prefix);
    if (text.len < prefix.len + suffix.len) return false;
    text.len -= suffix.len;
    bool is_match = sl_bytes_equal(text.data, prefix.data, prefix.len);
    is_match &= sl_bytes_equal(text.data + text.len, suffix.data, suffix.len);
    size_t offset = prefix.len;
    for (size_t i = 1; i < last && is_match; i++) {
        const int64_t match = sl_text_find(text, plan->segments[i], offset);
        is_match = match != SL_NOT_FOUND;
        offset = (size_t)match + plan->segments[i].len;
    }
    return is_match;
}

enum { MATCH_CASE, IGNORE_CASE }; /* values of sl_function.option */

static bool prepare_like(sl_call_site *site, sl_error *err) {
    if (!site->constants[1]) return true;
    const sl_text pattern = site->option == IGNORE_CASE ? sl_text_to_lower(site->constants[1]->text, site->arena)
                                                        : site->constants[1]->text;
    if (ends_in_escape(pattern)) return sl_fail(err, SL_BAD_SETUP, trailing_escape_error);
    like_plan *plan = site->prepared = sl_arena_alloc(site->arena, 1, sizeof *plan);
    plan->pattern = pattern;
    if (strpbrk(sl_arena_strdup(site->arena, pattern), "_\\")) return true;
    for (uint32_t offset = 0, start = 0; offset <= pattern.len; offset++) {
        if (offset < pattern.len && pattern.data[offset] != '%') continue;
        *SL_ARENA_APPEND(site->arena, plan->segments, plan->segment_count) = sl_text_slice(pattern, start, offset);
        start = offset + 1;
    }
    return true;
}

SL_INLINE const char *test_like(const sl_call *call, size_t row, bool ignore_case, sl_value *out) {
    const sl_text text = ignore_case ? sl_text_to_lower(SL_ARG(0).text, call->arena) : SL_ARG(0).text;
    if (call->prepared) out->integer = match_plan(text, call->prepared);
    else if (ends_in_escape(SL_ARG(1).text)) return trailing_escape_error;
    else out->integer = match_like(text, ignore_case ? sl_text_to_lower(SL_ARG(1).text, call->arena) : SL_ARG(1).text);
    return nullptr;
}

SL_KERNEL(eval_like) { return test_like(call, row, false, out); }
SL_KERNEL(eval_ilike) { return test_like(call, row, true, out); }

/* Rewrites a pattern to use backslash as its escape character. */
SL_KERNEL(eval_like_escape) {
    const sl_text pattern = SL_ARG(0).text;
    const sl_text escape = SL_ARG(1).text;
    if (sl_utf8_count_characters(escape) > 1) return long_escape_error;
    sl_string_builder builder = {.arena = call->arena};
    bool escaped = false;
    for (uint32_t offset = 0, next = 0; offset < pattern.len; offset = next) {
        next = sl_utf8_next_offset(pattern, offset);
        const sl_text character = sl_text_slice(pattern, offset, next);
        const bool is_escape = !escaped && sl_text_equal(character, escape);
        if (is_escape || (!escaped && character.data[0] == '\\')) sl_string_builder_add(&builder, SL_TEXT("\\"));
        if (!is_escape) sl_string_builder_add(&builder, character);
        escaped = is_escape;
    }
    return sl_string_builder_finish(&builder, 0, out);
}

static sl_text translate_to_regex(sl_text character) {
    switch (character.data[0]) {
    case '%': return SL_TEXT(".*");
    case '_': return SL_TEXT(".");
    case '(': return SL_TEXT("(?:");
    case '.': return SL_TEXT("\\.");
    case '^': return SL_TEXT("\\^");
    case '$': return SL_TEXT("\\$");
    default: return character;
    }
}

/* Translates a SIMILAR TO pattern to a regular expression. */
SL_KERNEL(eval_similar_to_escape) {
    const sl_text pattern = SL_ARG(0).text;
    const sl_text escape = call->arg_count > 1 ? SL_ARG(1).text : SL_TEXT("\\");
    if (sl_utf8_count_characters(escape) > 1) return long_escape_error;
    sl_string_builder builder = {.arena = call->arena};
    sl_string_builder_add(&builder, SL_TEXT("^(?:"));
    bool escaped = false;
    int bracket_depth = 0; /* 2 within [[:alpha:]] */
    for (uint32_t offset = 0, next = 0; offset < pattern.len; offset = next) {
        next = sl_utf8_next_offset(pattern, offset);
        const sl_text character = sl_text_slice(pattern, offset, next);
        const char byte = character.data[0];
        if (!escaped && sl_text_equal(character, escape)) {
            escaped = true;
            continue;
        }
        if (escaped || byte == '\\') sl_string_builder_add(&builder, SL_TEXT("\\"));
        sl_string_builder_add(&builder, escaped || bracket_depth ? character : translate_to_regex(character));
        if (!escaped && byte == '[' && (!bracket_depth || (next < pattern.len && pattern.data[next] == ':')))
            bracket_depth++;
        if (!escaped && byte == ']' && bracket_depth) bracket_depth--;
        escaped = false;
    }
    sl_string_builder_add(&builder, SL_TEXT(")$"));
    return sl_string_builder_finish(&builder, 0, out);
}

const sl_function sl_like_functions[] = {
    {SL_SIGNATURE("~~", eval_like, SL_BOOLEAN, SL_STRING, SL_STRING), .prepare = prepare_like},
    {SL_SIGNATURE("~~*", eval_ilike, SL_BOOLEAN, SL_STRING, SL_STRING), .prepare = prepare_like, .option = IGNORE_CASE},
    {SL_SIGNATURE("like_escape", eval_like_escape, SL_STRING, SL_STRING, SL_STRING)},
    {SL_SIGNATURE("similar_to_escape", eval_similar_to_escape, SL_STRING, SL_STRING, SL_STRING), .optional_count = 1},
    {},
};
