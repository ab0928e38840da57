/* regexp.c: regular expression operators and functions. Argument 0 is the subject, argument 1 the pattern. */
#include "transform/expr/regex.h"
#include "transform/expr/regex_dialect.h"
#include "transform/expr/text_array.h"

/* The pattern data prepared for one call site. */
typedef struct {
    sl_regex *regex;    /* NULL when the pattern or the flags vary by row */
    sl_text flags;      /* used if there is no flags argument */
    size_t flags_index; /* index of the flags argument; >= arg_count if there is none */
} pattern_plan;

/* An entry's option is the index of its flags parameter, or one of these. */
enum { NO_FLAGS = SL_MAX_PARAMETERS, IGNORE_CASE };

static void release_plan(void *plan) { sl_regex_free(((pattern_plan *)plan)->regex); }

/* PostgreSQL prefers the longest alternative and PCRE2 the first, which matters unless the result is a boolean. */
static bool translate_constraint_pattern(const sl_call_site *site, sl_text *pattern, sl_text flags) {
    if (site->result != SL_BOOLEAN && memchr(pattern->data, '|', pattern->len)) return false;
    const char *translated = sl_translate_postgres_regex(*pattern, flags, site->arena);
    if (translated) *pattern = sl_text_from_cstr(translated);
    return translated;
}

static bool prepare_pattern(sl_call_site *site, sl_error *err) {
    const size_t flags_index = (size_t)site->option;
    sl_text flags = site->option == IGNORE_CASE ? SL_TEXT("i") : SL_TEXT("");
    pattern_plan *plan = site->prepared = sl_arena_alloc(site->arena, 1, sizeof *plan);
    *plan = (pattern_plan){.flags = flags, .flags_index = flags_index};
    const bool has_flags = flags_index < site->arg_count;
    if (!site->constants[1] || (has_flags && !site->constants[flags_index]))
        return !site->is_constraint || sl_fail(err, SL_BAD_SETUP, "the pattern of a constraint must be a constant");
    const char *error = nullptr;
    sl_text pattern = site->constants[1]->text;
    if (has_flags) flags = site->constants[flags_index]->text;
    if (site->is_constraint && !translate_constraint_pattern(site, &pattern, flags))
        return sl_fail(err, SL_BAD_SETUP, "the pattern '%.*s' is not supported in a constraint", SL_TEXT_ARGS(pattern));
    plan->regex = sl_regex_new(pattern, flags, site->arena, &error);
    site->release = release_plan;
    return plan->regex || sl_fail(err, SL_BAD_SETUP, "%s", error) ||
           sl_fail_hint(err,
                        "Patterns use PCRE2 syntax: \\b is a word boundary, and a backslash escapes a metacharacter.");
}

static int64_t get_optional_int(const sl_call *call, size_t row, size_t arg_index, int64_t fallback) {
    return arg_index < call->arg_count ? SL_ARG(arg_index).integer : fallback;
}

/* Starts a search at the 1-based character position `start`. If `error` is set, the search has no matches. */
static inline sl_regex_search start_search(const sl_call *call, size_t row, int64_t start) {
    const pattern_plan *plan = call->prepared;
    sl_regex_search search = {.regex = plan->regex, .evaluator = call->evaluator, .subject = SL_ARG(0).text};
    if (!search.regex) {
        const sl_text flags = plan->flags_index < call->arg_count ? SL_ARG(plan->flags_index).text : plan->flags;
        search.regex = sl_regex_get_cached(search.evaluator, SL_ARG(1).text, flags, call->arena, &search.error);
    }
    if (start < 1) search.error = "the start must be 1 or more";
    if (start > 1) search.next_offset = sl_utf8_prefix(search.subject, start - 1).len;
    if (search.error || (start > 1 && start - 1 > sl_utf8_count_characters(search.subject)))
        search.next_offset = SIZE_MAX;
    return search;
}

static bool find_nth_match(sl_regex_search *search, int64_t nth) {
    if (nth < 1) search->error = "the match number must be 1 or more";
    while (nth > 0 && sl_search_next(search))
        if (--nth == 0) return true;
    return false;
}

static const char *get_no_match_status(const sl_regex_search *search) {
    return search->error ? search->error : sl_null_result;
}

SL_KERNEL(eval_regexp_like) {
    sl_regex_search search = start_search(call, row, 1);
    out->integer = sl_search_next(&search);
    return search.error;
}

SL_KERNEL(eval_regexp_count) {
    sl_regex_search search = start_search(call, row, get_optional_int(call, row, 2, 1));
    for (out->integer = 0; sl_search_next(&search);) out->integer++;
    return search.error;
}

SL_KERNEL(eval_substring) {
    sl_regex_search search = start_search(call, row, 1);
    if (!sl_search_next(&search)) return get_no_match_status(&search);
    out->text = sl_search_get_group(&search, sl_regex_get_group_count(search.regex) > 0);
    return out->text.data ? nullptr : sl_null_result;
}

/* Finds the group given by argument `group_arg`, in the match given by arguments 2 (start) and 3 (occurrence). */
static const char *find_group(const sl_call *call, size_t row, size_t group_arg, sl_text *group) {
    sl_regex_search search = start_search(call, row, get_optional_int(call, row, 2, 1));
    const int64_t group_index = get_optional_int(call, row, group_arg, 0);
    *group = (sl_text){};
    if (group_index < 0) return "the group number must be 0 or more";
    if (find_nth_match(&search, get_optional_int(call, row, 3, 1)))
        *group = sl_search_get_group(&search,
                                     group_index == 1 && sl_regex_get_group_count(search.regex) == 0 ? 0 : group_index);
    return search.error;
}

SL_KERNEL(eval_regexp_substr) {
    const char *error = find_group(call, row, 5, &out->text);
    return error || out->text.data ? error : sl_null_result;
}

SL_KERNEL(eval_regexp_instr) {
    const int64_t end_option = get_optional_int(call, row, 4, 0);
    if (end_option != 0 && end_option != 1) return "the endoption argument must be 0 or 1";
    sl_text group;
    const char *error = find_group(call, row, 6, &group);
    const sl_text text = SL_ARG(0).text;
    const size_t offset = group.data ? (size_t)(group.data - text.data) + (end_option ? group.len : 0) : 0;
    out->integer = group.data ? sl_utf8_count_characters(sl_text_slice(text, 0, offset)) + 1 : 0;
    return error;
}

SL_KERNEL(eval_regexp_match) {
    sl_regex_search search = start_search(call, row, 1);
    if (!sl_search_next(&search)) return get_no_match_status(&search);
    const uint32_t group_count = sl_regex_get_group_count(search.regex);
    sl_string_builder list = {.arena = call->arena};
    for (uint32_t group = group_count > 0; group <= group_count; group++)
        sl_list_add(&list, sl_search_get_group(&search, group));
    return sl_list_finish(&list, out);
}

SL_KERNEL(eval_regexp_split) {
    sl_regex_search search = start_search(call, row, 1);
    const sl_text text = search.subject;
    sl_string_builder list = {.arena = call->arena};
    size_t consumed = 0;
    while (sl_search_next(&search)) {
        if (search.start >= text.len || search.end <= consumed) continue; /* ignore an empty match at a boundary */
        sl_list_add(&list, sl_text_slice(text, consumed, search.start));
        consumed = search.end;
    }
    sl_list_add(&list, sl_text_slice(text, consumed, text.len));
    return search.error ? search.error : sl_list_finish(&list, out);
}

/* In a replacement, \1 to \9 are groups, \& is the match and \\ is a backslash. */
static void add_replacement(sl_string_builder *builder, sl_text replacement, const sl_regex_search *search) {
    uint32_t consumed = 0;
    for (uint32_t offset = 0; offset + 1 < replacement.len; offset++) {
        const char next = replacement.data[offset + 1];
        if (replacement.data[offset] != '\\' || !(next == '&' || next == '\\' || (next >= '1' && next <= '9')))
            continue;
        sl_string_builder_add(builder, sl_text_slice(replacement, consumed, offset));
        sl_string_builder_add(builder,
                              next == '\\' ? SL_TEXT("\\") : sl_search_get_group(search, next == '&' ? 0 : next - '0'));
        consumed = ++offset + 1;
    }
    sl_string_builder_add(builder, sl_text_slice(replacement, consumed, replacement.len));
}

/* `nth` is the match to replace, 0 for all, or NTH_FROM_FLAGS for all with the flag g and else the first. */
enum { NTH_FROM_FLAGS = -1 };

static const char *replace_matches(const sl_call *call, size_t row, int64_t start, int64_t nth, sl_value *out) {
    sl_regex_search search = start_search(call, row, start);
    const sl_text text = search.subject;
    if (nth == NTH_FROM_FLAGS) nth = !search.regex || !sl_regex_is_global(search.regex);
    out->text = text;
    if (!find_nth_match(&search, SL_MAX(nth, 1))) return search.error;
    sl_string_builder builder = {.arena = call->arena};
    size_t consumed = 0;
    do {
        sl_string_builder_add(&builder, sl_text_slice(text, consumed, search.start));
        add_replacement(&builder, SL_ARG(2).text, &search);
        consumed = search.end;
    } while (nth == 0 && !builder.too_large && sl_search_next(&search));
    sl_string_builder_add(&builder, sl_text_slice(text, consumed, text.len));
    return search.error ? search.error : sl_string_builder_finish(&builder, text.flags & SL_ARG(2).text.flags, out);
}

SL_KERNEL(eval_regexp_replace) { return replace_matches(call, row, 1, NTH_FROM_FLAGS, out); }

SL_KERNEL(eval_regexp_replace_nth) {
    if (get_optional_int(call, row, 4, 0) < 0) return "the match number must be 0 or more";
    return replace_matches(call, row, SL_ARG(3).integer, get_optional_int(call, row, 4, NTH_FROM_FLAGS), out);
}

#define SEARCH(name, kernel, result, ...) \
    SL_SIGNATURE(name, kernel, result, SL_STRING, __VA_ARGS__), .prepare = prepare_pattern

const sl_function sl_regexp_functions[] = {
    {SEARCH("~", eval_regexp_like, SL_BOOLEAN, SL_STRING), .option = NO_FLAGS},
    {SEARCH("~*", eval_regexp_like, SL_BOOLEAN, SL_STRING), .option = IGNORE_CASE},
    {SEARCH("substring", eval_substring, SL_STRING, SL_STRING), .option = NO_FLAGS},
    {SEARCH("regexp_like", eval_regexp_like, SL_BOOLEAN, SL_STRING, SL_STRING), .optional_count = 1, .option = 2},
    {SEARCH("regexp_match", eval_regexp_match, SL_OPAQUE, SL_STRING, SL_STRING), .optional_count = 1, .option = 2},
    {SEARCH("regexp_split_to_array", eval_regexp_split, SL_OPAQUE, SL_STRING, SL_STRING), .optional_count = 1,
     .option = 2},
    {SEARCH("regexp_count", eval_regexp_count, SL_INTEGER, SL_STRING, SL_INTEGER, SL_STRING), .optional_count = 2,
     .option = 3},
    {SEARCH("regexp_substr", eval_regexp_substr, SL_STRING, SL_STRING, SL_INTEGER, SL_INTEGER, SL_STRING, SL_INTEGER),
     .optional_count = 4, .option = 4},
    {SEARCH("regexp_instr", eval_regexp_instr, SL_INTEGER, SL_STRING, SL_INTEGER, SL_INTEGER, SL_INTEGER, SL_STRING,
            SL_INTEGER),
     .optional_count = 5, .option = 5},
    {SEARCH("regexp_replace", eval_regexp_replace, SL_STRING, SL_STRING, SL_STRING, SL_STRING), .optional_count = 1,
     .option = 3},
    {SEARCH("regexp_replace", eval_regexp_replace_nth, SL_STRING, SL_STRING, SL_STRING, SL_INTEGER, SL_INTEGER,
            SL_STRING),
     .optional_count = 2, .option = 5},
    {},
};
