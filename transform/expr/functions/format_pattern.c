#include "transform/expr/functions/format_pattern.h"

#include <ctype.h>

#include "transform/expr/string_util.h"

typedef struct {
    const char *name;
    sl_field_kind kind;
    int32_t width;
} keyword;

/* In both tables, a keyword precedes any keyword that is a prefix of it. */
static const keyword date_keywords[] = {
    {"A.D.", SL_F_ERA, 4},
    {"A.M.", SL_F_MERIDIEM, 4},
    {"AD", SL_F_ERA, 2},
    {"AM", SL_F_MERIDIEM, 2},
    {"B.C.", SL_F_ERA, 4},
    {"BC", SL_F_ERA, 2},
    {"CC", SL_F_CENTURY, 2},
    {"DAY", SL_F_DAY_NAME, 9},
    {"DDD", SL_F_DAY_OF_YEAR, 3},
    {"DD", SL_F_DAY, 2},
    {"DY", SL_F_DAY_NAME, 3},
    {"D", SL_F_WEEKDAY, 1},
    {"FF1", SL_F_ROUNDED_FRACTION, 1},
    {"FF2", SL_F_ROUNDED_FRACTION, 2},
    {"FF3", SL_F_ROUNDED_FRACTION, 3},
    {"FF4", SL_F_ROUNDED_FRACTION, 4},
    {"FF5", SL_F_ROUNDED_FRACTION, 5},
    {"FF6", SL_F_ROUNDED_FRACTION, 6},
    {"FX", SL_F_FIXED, 0},
    {"HH24", SL_F_HOUR, 2},
    {"HH12", SL_F_HOUR_12, 2},
    {"HH", SL_F_HOUR_12, 2},
    {"IDDD", SL_F_ISO_DAY_OF_YEAR, 3},
    {"ID", SL_F_ISO_WEEKDAY, 1},
    {"IW", SL_F_ISO_WEEK, 2},
    {"IYYY", SL_F_ISO_YEAR, 4},
    {"IYY", SL_F_ISO_YEAR, 3},
    {"IY", SL_F_ISO_YEAR, 2},
    {"I", SL_F_ISO_YEAR, 1},
    {"J", SL_F_JULIAN, 1},
    {"MI", SL_F_MINUTE, 2},
    {"MM", SL_F_MONTH, 2},
    {"MONTH", SL_F_MONTH_NAME, 9},
    {"MON", SL_F_MONTH_NAME, 3},
    {"MS", SL_F_FRACTION, 3},
    {"OF", SL_F_OFFSET, 2},
    {"P.M.", SL_F_MERIDIEM, 4},
    {"PM", SL_F_MERIDIEM, 2},
    {"Q", SL_F_QUARTER, 1},
    {"RM", SL_F_ROMAN_MONTH, 4},
    {"SSSSS", SL_F_SECOND_OF_DAY, 5},
    {"SSSS", SL_F_SECOND_OF_DAY, 4},
    {"SS", SL_F_SECOND, 2},
    {"TZH", SL_F_ZONE_HOUR, 2},
    {"TZM", SL_F_ZONE_MINUTE, 2},
    {"TZ", SL_F_ZONE_NAME, 8},
    {"US", SL_F_FRACTION, 6},
    {"WW", SL_F_WEEK, 2},
    {"W", SL_F_WEEK_OF_MONTH, 1},
    {"Y,YYY", SL_F_UNSUPPORTED, 0},
    {"YYYY", SL_F_YEAR, 4},
    {"YYY", SL_F_YEAR, 3},
    {"YY", SL_F_YEAR, 2},
    {"Y", SL_F_YEAR, 1},
    {},
};

static const keyword number_keywords[] = {
    {"9", SL_F_NINE, 0},           {"0", SL_F_ZERO, 0},         {".", SL_F_POINT, 0},
    {"D", SL_F_POINT, 0},          {",", SL_F_GROUP, 0},        {"G", SL_F_GROUP, 0},
    {"L", SL_F_CURRENCY, 0},       {"SG", SL_F_SIGN, 0},        {"SP", SL_F_UNSUPPORTED, 0},
    {"S", SL_F_ANCHORED_SIGN, 0},  {"MI", SL_F_MINUS, 0},       {"PL", SL_F_PLUS, 0},
    {"PR", SL_F_BRACKETS, 0},      {"TH", SL_F_ORDINAL, 0},     {"V", SL_F_SHIFT, 0},
    {"FM", SL_F_FILL_MODE, 0},     {"B", SL_F_UNSUPPORTED, 0},  {"C", SL_F_UNSUPPORTED, 0},
    {"EEEE", SL_F_UNSUPPORTED, 0}, {"RN", SL_F_UNSUPPORTED, 0}, {},
};

/* Matches `name` in uppercase, lowercase or, if `allow_title_case`, title case. Returns SL_NO_CASE on a mismatch. */
static sl_letter_case consume_name(sl_text_cursor *in, const char *name, bool allow_title_case) {
    for (sl_letter_case letter_case = SL_UPPER_CASE; letter_case <= (allow_title_case ? SL_TITLE_CASE : SL_LOWER_CASE);
         letter_case++) {
        size_t offset = 0;
        while (name[offset] &&
               sl_peek_byte(in, offset) == (letter_case == SL_UPPER_CASE || (letter_case == SL_TITLE_CASE && !offset)
                                                ? name[offset]
                                                : tolower(name[offset])))
            offset++;
        if (name[offset]) continue;
        in->pos += offset;
        return letter_case;
    }
    return SL_NO_CASE;
}

static bool parse_keyword(sl_text_cursor *in, sl_template_kind kind, sl_field *out) {
    const char *start = in->pos;
    for (const keyword *entry = kind == SL_DATE_TEMPLATE ? date_keywords : number_keywords; entry->name; entry++) {
        out->letter_case =
            consume_name(in, entry->name, entry->kind == SL_F_DAY_NAME || entry->kind == SL_F_MONTH_NAME);
        if (!out->letter_case) continue;
        out->kind = entry->kind;
        out->width = entry->width;
        out->text = sl_make_text(start, (size_t)(in->pos - start));
        if (kind == SL_DATE_TEMPLATE && !(out->ordinal_case = consume_name(in, "TH", false)))
            consume_name(in, "SP", false);
        return true;
    }
    return false;
}

static const char *parse_template(sl_text pattern, sl_template_kind kind, sl_arena *arena, sl_template *out) {
    if (pattern.len > SL_MAX_TEMPLATE_SIZE) return "the pattern is longer than the limit of 1000 bytes";
    sl_field *fields = sl_arena_alloc_array(arena, pattern.len, sizeof *fields);
    *out = (sl_template){.fields = fields};
    bool quoted = false;
    for (sl_text_cursor in = sl_cursor_init(pattern); !sl_cursor_at_end(&in);) {
        sl_field field = {};
        if (!quoted && kind == SL_DATE_TEMPLATE) {
            field.unpadded = consume_name(&in, "FM", false);
            field.translated = !field.unpadded && consume_name(&in, "TM", false);
            if (sl_cursor_at_end(&in)) break;
        }
        if (sl_consume_byte(&in, '"')) {
            quoted = !quoted;
            continue;
        }
        if (quoted || !parse_keyword(&in, kind, &field)) {
            if (quoted ? sl_peek_byte(&in, 1) : sl_peek_byte(&in, 1) == '"') sl_consume_byte(&in, '\\');
            field.text = sl_utf8_prefix(sl_make_text(in.pos, (size_t)(in.end - in.pos)), 1);
            if (!quoted && (ispunct((uint8_t)*in.pos) || isspace((uint8_t)*in.pos))) field.kind = SL_F_SEPARATOR;
            in.pos += field.text.len;
        }
        if (field.kind == SL_F_UNSUPPORTED)
            return sl_arena_printf(arena, "\"%.*s\" is not supported in a pattern", SL_TEXT_ARGS(field.text));
        fields[out->count++] = field;
    }
    return nullptr;
}

bool sl_prepare_template(sl_call_site *site, sl_error *err) {
    if (!site->constants[1]) return true;
    site->prepared = sl_arena_alloc(site->arena, 1, sizeof(sl_template));
    const char *error =
        parse_template(site->constants[1]->text, (sl_template_kind)site->option, site->arena, site->prepared);
    if (!error) return true;
    sl_error_set(err, SL_BAD_SETUP, "%s", error);
    return sl_fail_hint(err, "Put literal text in double quotes.");
}

const char *sl_get_template_arg(const sl_call *call, size_t row, sl_template_kind kind, sl_template *out) {
    if (!call->prepared) return parse_template(SL_ARG(1).text, kind, call->arena, out);
    *out = *(const sl_template *)call->prepared;
    return nullptr;
}

/* True if `pattern` has a field of a kind in [first, last] whose text has at least `min_len` characters. */
static bool has_field(sl_text pattern, sl_template_kind kind, sl_field_kind first, sl_field_kind last,
                      uint32_t min_len) {
    sl_arena arena = {};
    sl_template template = {};
    bool has_match = false;
    parse_template(pattern, kind, &arena, &template);
    for (size_t i = 0; i < template.count; i++) {
        const sl_field *field = &template.fields[i];
        has_match |=
            field->kind >= first && field->kind <= last && field->kind != SL_F_MINUTE && field->text.len >= min_len;
    }
    sl_arena_free(&arena);
    return has_match;
}

bool sl_is_date_template(sl_text pattern) {
    return has_field(pattern, SL_DATE_TEMPLATE, SL_F_FRACTION, SL_F_ZONE_NAME, 2);
}

bool sl_is_number_template(sl_text pattern) {
    return has_field(pattern, SL_NUMBER_TEMPLATE, SL_F_NINE, SL_F_ZERO, 1) && !sl_is_date_template(pattern);
}

const char *sl_get_field_name(const sl_field *field, size_t value) {
    static const char *const months[] = {"January", "February",  "March",   "April",    "May",      "June", "July",
                                         "August",  "September", "October", "November", "December", nullptr};
    static const char *const days[] = {"Sunday",   "Monday", "Tuesday",  "Wednesday",
                                       "Thursday", "Friday", "Saturday", nullptr};
    static const char *const romans[] = {"I",    "II", "III", "IV", "V",   "VI",   "VII",
                                         "VIII", "IX", "X",   "XI", "XII", nullptr};
    static const char *const meridiems[][3] = {{"AM", "PM"}, {"A.M.", "P.M."}}, *const eras[][2] = {{"AD"}, {"A.D."}};
    switch (field->kind) {
    case SL_F_MONTH_NAME: return months[value];
    case SL_F_DAY_NAME: return days[value];
    case SL_F_ROMAN_MONTH: return romans[value];
    case SL_F_MERIDIEM: return meridiems[field->width > 2][value];
    default: return eras[field->width > 2][value];
    }
}

char *sl_format_ordinal(char *out, uint64_t last_digits, sl_letter_case letter_case) {
    const uint64_t last = last_digits % 10;
    const size_t suffix_index = last > 3 || last_digits / 10 % 10 == 1 ? 0 : last;
    return sl_put_bytes(out, &(letter_case == SL_UPPER_CASE ? "THSTNDRD" : "thstndrd")[2 * suffix_index], 2);
}
