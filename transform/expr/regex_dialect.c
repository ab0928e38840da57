#include "transform/expr/regex_dialect.h"

#include <ctype.h>

#include "base/memory.h"
#include "transform/expr/string_util.h"

#define ALNUM "\\p{Alphabetic}\\p{Nd}"
#define WORD "[_" ALNUM "]"
#define SPACE "\\x{9}-\\x{d}\\x{20}\\x{1680}\\x{2000}-\\x{2006}\\x{2008}-\\x{200a}\\x{2028}\\x{2029}\\x{205f}\\x{3000}"
#define UNPRINTABLE "\\p{Cc}\\p{Cn}\\x{2028}\\x{2029}"
#define WORD_START "(?<!" WORD ")(?=" WORD ")"
#define WORD_END "(?<=" WORD ")(?!" WORD ")"

enum { INVALID = -1, MAX_CODE_POINT = 0x10FFFF };

/* A class is the union of `members` and the complement of `non_members`; both are bracket contents or NULL. */
typedef struct {
    const char *name, *members, *non_members;
} character_class;

static const character_class classes[] = {
    {"alpha", "\\p{Alphabetic}", "\\P{Nd}0-9"},
    {"alnum", ALNUM, nullptr},
    {"upper", "\\p{Uppercase}\\p{Lt}", nullptr},
    {"lower", "\\p{Lowercase}\\x{1c5}\\x{1c8}\\x{1cb}\\x{1f2}", nullptr},
    {"digit", "0-9", nullptr},
    {"xdigit", "0-9A-Fa-f", nullptr},
    {"word", "_" ALNUM, nullptr},
    {"space", SPACE, nullptr},
    {"blank", "\\x{9}\\x{20}", nullptr},
    {"ascii", "\\x{0}-\\x{7f}", nullptr},
    {"cntrl", "\\p{Cc}", nullptr},
    {"print", nullptr, UNPRINTABLE},
    {"graph", nullptr, UNPRINTABLE SPACE},
    {"punct", nullptr, UNPRINTABLE SPACE ALNUM},
};

typedef struct {
    const char *pos; /* in the NUL-terminated pattern */
    sl_arena *arena;
    sl_buffer output;
    bool ignores_case, is_expanded, is_literal, newline_stops, newline_anchors;
} translator;

/* The parts of a bracket expression. */
typedef struct {
    sl_buffer members, alternatives;
} character_set;

static bool consume_prefix(translator *t, const char *prefix) {
    if (strncmp(t->pos, prefix, strlen(prefix)) != 0) return false;
    t->pos += strlen(prefix);
    return true;
}

static bool emit_text(translator *t, const char *text) {
    sl_buffer_add_string(&t->output, text);
    return true;
}

static bool apply_option(translator *t, char option) {
    if (strchr("ic", option)) t->ignores_case = option == 'i';
    else if (strchr("xt", option)) t->is_expanded = option == 'x';
    else if (option == 'q') t->is_literal = true;
    else if (!strchr("mnpsw", option)) return false;
    else t->newline_stops = strchr("mnp", option), t->newline_anchors = strchr("mnw", option);
    return true;
}

static int32_t read_character(translator *t) {
    if (!*t->pos) return INVALID;
    uint32_t length = 0;
    const int32_t code_point = sl_utf8_decode_next(sl_make_text(t->pos, strnlen(t->pos, 4)), &length);
    t->pos += length;
    return code_point;
}

static int32_t read_digits(translator *t, int32_t base, size_t min_count, size_t max_count) {
    int32_t value = 0;
    size_t count = 0;
    for (; count < max_count && isxdigit((uint8_t)*t->pos) && value <= MAX_CODE_POINT; count++, t->pos++) {
        const int32_t digit = (*t->pos & 0xF) + 9 * (*t->pos >> 6);
        if (digit >= base) break;
        value = value * base + digit;
    }
    return count < min_count || value > MAX_CODE_POINT ? INVALID : value;
}

/* Reads one character, which may be written as an escape. */
static int32_t read_literal(translator *t) {
    static const char letters[] = "abBefnrtv", values[] = "\a\b\\\033\f\n\r\t\v";
    if (t->is_literal || !consume_prefix(t, "\\") || !isalnum((uint8_t)*t->pos)) return read_character(t);
    const char letter = *t->pos++;
    switch (letter) {
    case 'u': return read_digits(t, 16, 4, 4);
    case 'U': return read_digits(t, 16, 8, 8);
    case 'x': return read_digits(t, 16, 1, SIZE_MAX);
    case '0': return read_digits(t, 8, 0, 2);
    case 'c': return *t->pos ? read_character(t) & 0x1F : INVALID;
    default: return strchr(letters, letter) ? values[strchr(letters, letter) - letters] : INVALID;
    }
}

static bool add_literal(translator *t, sl_buffer *output) {
    const int32_t code_point = read_literal(t);
    sl_buffer_add_string(output, sl_arena_printf(t->arena, "\\x{%x}", (unsigned)code_point));
    return code_point != INVALID;
}

static bool add_class(translator *t, character_set *set, const char *name, bool is_negated) {
    if (t->ignores_case && (strcmp(name, "upper") == 0 || strcmp(name, "lower") == 0)) name = "alpha";
    for (size_t i = 0; i < SL_COUNT(classes); i++) {
        if (strcmp(classes[i].name, name) != 0) continue;
        const char *non_members = is_negated ? classes[i].members : classes[i].non_members;
        if (!is_negated && classes[i].members) sl_buffer_add_string(&set->members, classes[i].members);
        if (non_members) sl_buffer_add_string(&set->alternatives, sl_arena_printf(t->arena, "|[^%s]", non_members));
        return true;
    }
    return false;
}

static bool is_class_escape(const char *pos) { return pos[0] == '\\' && pos[1] && strchr("dDsSwW", pos[1]); }

static bool add_class_escape(translator *t, character_set *set) {
    const char letter = t->pos[1], lower = (char)(letter | 0x20);
    t->pos += 2;
    return add_class(t, set, lower == 'd' ? "digit" : lower == 's' ? "space" : "word", letter != lower);
}

static bool is_bracket_element(const char *pos) { return pos[0] == '[' && pos[1] && strchr(":.=", pos[1]); }

static bool add_bracket_item(translator *t, character_set *set) {
    if (is_class_escape(t->pos)) return add_class_escape(t, set);
    if (consume_prefix(t, "[:")) {
        const sl_text name = sl_make_text(t->pos, strcspn(t->pos, ":"));
        t->pos += name.len;
        return consume_prefix(t, ":]") && add_class(t, set, sl_arena_strdup(t->arena, name), false);
    }
    if (is_bracket_element(t->pos) || !add_literal(t, &set->members)) return false;
    if (t->pos[0] != '-' || t->pos[1] == ']') return true;
    sl_buffer_add(&set->members, t->pos++, 1);
    return !is_bracket_element(t->pos) && add_literal(t, &set->members);
}

/* Translates a bracket expression or a class escape. */
static bool translate_set(translator *t) {
    character_set set = {};
    const bool is_bracket = consume_prefix(t, "["), is_negated = is_bracket && consume_prefix(t, "^");
    bool ok = add_bracket_item(t, &set);
    while (ok && is_bracket && !consume_prefix(t, "]")) ok = add_bracket_item(t, &set);
    if (is_negated && t->newline_stops) sl_buffer_add_string(&set.members, "\\n");
    const char *members = sl_arena_take_buffer(t->arena, &set.members);
    const char *alternatives = sl_arena_take_buffer(t->arena, &set.alternatives);
    if (!ok) return false;
    if (!*alternatives) return emit_text(t, sl_arena_printf(t->arena, "[%s%s]", is_negated ? "^" : "", members));
    const char *choice = *members ? sl_arena_printf(t->arena, "[%s]%s", members, alternatives) : alternatives + 1;
    if (is_negated) return emit_text(t, sl_arena_printf(t->arena, "(?:(?!%s)(?s:.))", choice));
    return emit_text(t, strchr(choice, '|') ? sl_arena_printf(t->arena, "(?>%s)", choice) : choice);
}

static bool translate_token(translator *t) {
    static const char *const tokens[][2] = {
        {"[[:<:]]", WORD_START},
        {"[[:>:]]", WORD_END},
        {"\\m", WORD_START},
        {"\\M", WORD_END},
        {"\\y", "(?:" WORD_START "|" WORD_END ")"},
        {"\\Y", "(?!" WORD_START "|" WORD_END ")"},
        {"\\A", "\\A"},
        {"\\Z", "\\z"},
        {"(?:", "(?:"},
        {"(?=", "(?="},
        {"(?!", "(?!"},
        {"(?<=", "(?<="},
        {"(?<!", "(?<!"},
    };
    if (t->is_literal) return add_literal(t, &t->output);
    for (size_t i = 0; i < SL_COUNT(tokens); i++)
        if (consume_prefix(t, tokens[i][0])) return emit_text(t, tokens[i][1]);
    const char *start = t->pos;
    if (t->is_expanded && (isspace((uint8_t)*start) || *start == '#')) {
        t->pos += *start == '#' ? strcspn(start, "\n") : 1;
        return true;
    }
    if (*start == '[' || is_class_escape(start)) return translate_set(t);
    if (*start == '(' && (start[1] == '?' || start[1] == '*')) return false;
    if (*start == '\\' && start[1] >= '1' && start[1] <= '9') {
        t->pos += 2;
        return !sl_is_digit(*t->pos) && emit_text(t, sl_arena_printf(t->arena, "\\g{%c}", start[1]));
    }
    if (*start == '{' && t->is_expanded && isspace((uint8_t)start[1])) return false;
    if (*start == '{' && sl_is_digit(start[1])) {
        t->pos += 1 + strspn(start + 1, "0123456789,");
        if (!consume_prefix(t, "}")) return false;
    } else if (strchr("()|*+?.^$", *start)) {
        t->pos++;
    } else {
        return add_literal(t, &t->output);
    }
    sl_buffer_add(&t->output, start, (size_t)(t->pos - start));
    return true;
}

static bool read_options(translator *t, sl_text flags) {
    for (uint32_t i = 0; i < flags.len; i++)
        if (flags.data[i] != 'g' && !apply_option(t, flags.data[i])) return false;
    if (t->is_literal || consume_prefix(t, "***=")) return t->is_literal = true;
    consume_prefix(t, "***:");
    if (strncmp(t->pos, "(?", 2) != 0 || !sl_is_letter(t->pos[2])) return true;
    for (t->pos += 2; sl_is_letter(*t->pos); t->pos++)
        if (!apply_option(t, *t->pos)) return false;
    return consume_prefix(t, ")");
}

const char *sl_translate_postgres_regex(sl_text pattern, sl_text flags, sl_arena *arena) {
    translator t = {.pos = sl_arena_strdup(arena, pattern), .arena = arena};
    bool ok = read_options(&t, flags);
    emit_text(&t, sl_arena_printf(arena, "(?^%s%s%s)", t.ignores_case ? "i" : "", t.newline_stops ? "" : "s",
                                  t.newline_anchors ? "m" : ""));
    while (ok && *t.pos) ok = translate_token(&t);
    const char *translated = sl_arena_take_buffer(arena, &t.output);
    return ok ? translated : nullptr;
}
