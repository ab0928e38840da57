#include "transform/expr/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/digest.h"
#include "transform/expr/string_util.h"

enum {
    MAX_GROUPS = 255,
    /* PCRE2 match limit: ample for normal patterns, and ends catastrophic backtracking in milliseconds. */
    BASE_MATCH_LIMIT = 1000000,
    MATCH_LIMIT_PER_BYTE = 100,
    JIT_STACK_SIZE = 64 << 20, /* reserved; used only by a repeated group on a long text */
    CACHE_SLOT_COUNT = 64,
    JIT_USE_THRESHOLD = 50, /* a pattern that varies by row is interpreted for this many uses */
};

struct sl_regex {
    pcre2_code *code;
    uint32_t group_count;
    bool is_global, is_jit_compiled;
    uint32_t uses_until_jit; /* nonzero only for a pattern owned by one evaluator */
};

struct sl_evaluator {
    pcre2_match_data *data;
    const PCRE2_SIZE *offsets;
    pcre2_match_context *context;
    pcre2_jit_stack *stack;
    struct {
        sl_digest digest;
        sl_regex *regex;
    } cache[CACHE_SLOT_COUNT];
};

/* Returns false for an unknown `flag`. By default, as in PostgreSQL, a newline is an ordinary character. */
static bool apply_flag(char flag, uint32_t *options) {
    const uint32_t newline_options = PCRE2_DOTALL | PCRE2_MULTILINE;
    switch (flag) {
    case 'g':
    case 't': break;
    case 'i': *options |= PCRE2_CASELESS; break;
    case 'c': *options &= ~PCRE2_CASELESS; break;
    case 'x': *options |= PCRE2_EXTENDED; break;
    case 'm':
    case 'n': *options = (*options & ~newline_options) | PCRE2_MULTILINE; break;
    case 'p': *options &= ~newline_options; break;
    case 's': *options = (*options & ~newline_options) | PCRE2_DOTALL; break;
    case 'w': *options |= newline_options; break;
    default: return false;
    }
    return true;
}

/* Returns the PCRE2 equivalent of a PostgreSQL word-boundary escape, or "" for any other `letter`. */
static sl_text get_word_boundary(char letter) {
    switch (letter) {
    case 'y': return SL_TEXT("\\b");
    case 'Y': return SL_TEXT("\\B");
    case 'm': return SL_TEXT("\\b(?=\\w)");
    case 'M': return SL_TEXT("\\b(?<=\\w)");
    default: return SL_TEXT("");
    }
}

static sl_text translate_pattern(sl_text pattern, sl_arena *arena) {
    sl_string_builder builder = {.arena = arena};
    uint32_t consumed = 0;
    bool quoted = false; /* from \Q to \E */
    for (uint32_t offset = 0; offset + 1 < pattern.len; offset++) {
        if (pattern.data[offset] != '\\' || (quoted && pattern.data[offset + 1] != 'E')) continue;
        const char letter = pattern.data[++offset];
        quoted = letter == 'Q';
        if (get_word_boundary(letter).len == 0) continue;
        sl_string_builder_add(&builder, sl_text_slice(pattern, consumed, offset - 1));
        sl_string_builder_add(&builder, get_word_boundary(letter));
        consumed = offset + 1;
    }
    if (!consumed) return pattern;
    sl_string_builder_add(&builder, sl_text_slice(pattern, consumed, pattern.len));
    sl_value result = {.text = pattern};
    sl_string_builder_finish(&builder, 0, &result);
    return result.text;
}

static sl_regex *compile_regex(sl_text pattern, sl_text flags, sl_arena *arena, const char **error) {
    uint32_t options =
        PCRE2_UTF | PCRE2_UCP | PCRE2_DOTALL | PCRE2_DOLLAR_ENDONLY | PCRE2_ALT_CIRCUMFLEX | PCRE2_NEVER_BACKSLASH_C;
    for (uint32_t i = 0; i < flags.len; i++) {
        if (apply_flag(flags.data[i], &options)) continue;
        *error = "a pattern's flags must be among g, i, c, x, m, n, p, s and w";
        return nullptr;
    }
    int error_code = 0;
    PCRE2_SIZE offset = 0;
    sl_regex *regex = sl_alloc(1, sizeof *regex);
    regex->is_global = memchr(flags.data, 'g', flags.len);
    const sl_text translated = translate_pattern(pattern, arena);
    regex->code = pcre2_compile((PCRE2_SPTR)translated.data, translated.len, options, &error_code, &offset, nullptr);
    if (regex->code) pcre2_pattern_info(regex->code, PCRE2_INFO_CAPTURECOUNT, &regex->group_count);
    if (regex->code && regex->group_count <= MAX_GROUPS) return regex;
    char message[200] = "it has too many groups";
    if (!regex->code) pcre2_get_error_message(error_code, (PCRE2_UCHAR *)message, sizeof message);
    *error = sl_arena_printf(arena, "the pattern '%.*s' is not valid: %s", SL_TEXT_ARGS(sl_text_truncate(pattern, 200)),
                             message);
    sl_regex_free(regex);
    return nullptr;
}

static void compile_jit(sl_regex *regex) {
    size_t code_size = 0; /* (*NO_JIT) succeeds but generates no code */
    if (pcre2_jit_compile(regex->code, PCRE2_JIT_COMPLETE) == 0)
        pcre2_pattern_info(regex->code, PCRE2_INFO_JITSIZE, &code_size);
    regex->is_jit_compiled = code_size > 0;
    regex->uses_until_jit = 0;
}

sl_regex *sl_regex_new(sl_text pattern, sl_text flags, sl_arena *arena, const char **error) {
    sl_regex *regex = compile_regex(pattern, flags, arena, error);
    if (regex) compile_jit(regex);
    return regex;
}

void sl_regex_free(void *regex) {
    if (regex) pcre2_code_free(((sl_regex *)regex)->code);
    free(regex);
}

uint32_t sl_regex_get_group_count(const sl_regex *regex) { return regex->group_count; }

bool sl_regex_is_global(const sl_regex *regex) { return regex->is_global; }

sl_evaluator *sl_evaluator_new(void) { return sl_alloc(1, sizeof(sl_evaluator)); }

/* Deferred until the first match, since most expressions have no pattern. */
static void init_match_state(sl_evaluator *evaluator) {
    evaluator->data = pcre2_match_data_create(MAX_GROUPS + 1, nullptr);
    evaluator->context = pcre2_match_context_create(nullptr);
    if (!evaluator->data || !evaluator->context) sl_out_of_memory();
    evaluator->offsets = pcre2_get_ovector_pointer(evaluator->data);
    pcre2_set_heap_limit(evaluator->context, JIT_STACK_SIZE / SL_KIB);
}

void sl_evaluator_free(sl_evaluator *evaluator) {
    if (!evaluator) return;
    for (size_t i = 0; i < CACHE_SLOT_COUNT; i++) sl_regex_free(evaluator->cache[i].regex);
    pcre2_match_data_free(evaluator->data);
    pcre2_match_context_free(evaluator->context);
    pcre2_jit_stack_free(evaluator->stack);
    free(evaluator);
}

sl_regex *sl_regex_get_cached(sl_evaluator *evaluator, sl_text pattern, sl_text flags, sl_arena *arena,
                              const char **error) {
    sl_digest digest = sl_compute_digest(pattern.data, pattern.len);
    if (flags.len) digest = sl_digest_combine(digest, flags.data, flags.len);
    const size_t slot = digest.low % CACHE_SLOT_COUNT;
    if (!evaluator->cache[slot].regex || !sl_digest_equal(evaluator->cache[slot].digest, digest)) {
        sl_regex_free(evaluator->cache[slot].regex);
        evaluator->cache[slot].regex = compile_regex(pattern, flags, arena, error);
        evaluator->cache[slot].digest = digest;
        if (!evaluator->cache[slot].regex) return nullptr;
        evaluator->cache[slot].regex->uses_until_jit = JIT_USE_THRESHOLD;
    }
    sl_regex *regex = evaluator->cache[slot].regex;
    if (regex->uses_until_jit && --regex->uses_until_jit == 0) compile_jit(regex);
    return regex;
}

static int run_match(const sl_regex_search *search) {
    sl_evaluator *evaluator = search->evaluator;
    const sl_text subject = search->subject;
    const uint64_t limit = BASE_MATCH_LIMIT + (uint64_t)subject.len * MATCH_LIMIT_PER_BYTE;
    pcre2_set_match_limit(evaluator->context, (uint32_t)SL_MIN(limit, UINT32_MAX));
    return (search->regex->is_jit_compiled ? pcre2_jit_match : pcre2_match)(
        search->regex->code, (PCRE2_SPTR)subject.data, subject.len, search->next_offset, PCRE2_NO_UTF_CHECK,
        evaluator->data, evaluator->context);
}

bool sl_search_next(sl_regex_search *search) {
    sl_evaluator *evaluator = search->evaluator;
    if (search->next_offset > search->subject.len) return false;
    if (!evaluator->data) init_match_state(evaluator);
    int result = run_match(search);
    /* The interpreter reaches its limits sooner, and a row's result must not depend on earlier rows. */
    if (result < PCRE2_ERROR_NOMATCH && search->regex->uses_until_jit) {
        compile_jit(search->regex);
        result = run_match(search);
    }
    if (result == PCRE2_ERROR_JIT_STACKLIMIT && !evaluator->stack) {
        evaluator->stack = pcre2_jit_stack_create(SL_MIB, JIT_STACK_SIZE, nullptr);
        if (!evaluator->stack) sl_out_of_memory();
        pcre2_jit_stack_assign(evaluator->context, nullptr, evaluator->stack);
        result = run_match(search);
    }
    if (result == PCRE2_ERROR_NOMATCH) return false;
    if (result <= 0) {
        search->error = "the pattern exceeds the match limit for this text; check for nested quantifiers";
        return false;
    }
    search->set_group_count = (uint32_t)result;
    search->start = evaluator->offsets[0];
    search->end = evaluator->offsets[1];
    /* After an empty match, advance by one character. */
    search->next_offset =
        search->end > search->start ? search->end : sl_utf8_next_offset(search->subject, (uint32_t)search->end);
    return true;
}

sl_text sl_search_get_group(const sl_regex_search *search, int64_t group) {
    const PCRE2_SIZE *offsets = search->evaluator->offsets;
    if (group >= search->set_group_count || offsets[2 * group] == PCRE2_UNSET) return (sl_text){};
    return sl_text_slice(search->subject, offsets[2 * group], offsets[2 * group + 1]);
}
