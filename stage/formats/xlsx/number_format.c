#include "stage/formats/xlsx/number_format.h"

#include <stdio.h>
#include <strings.h>

#include "base/memory.h"
#include "types/datetime_parser.h"

enum {
    PRECISION = 15, /* the digits that a double preserves and a spreadsheet displays */
    MAX_DIGITS = 40,
    MAX_FORMAT_LENGTH = 255,
    MAX_NUMBER_SECTIONS = 3, /* a fourth section formats text */
    MAX_EXPONENT = 9999,
    MAX_TEXT_SIZE = 2 * MAX_DIGITS + 16,
    MS_PER_DAY = 86400000,
    LEAP_BUG_SERIAL = 60, /* 29 February 1900, a nonexistent date that Excel counts */
    DAYS_1900_TO_1904 = 1462,
    DAY_0_SERIAL = 36526, /* 2000-01-01, day 0 of types/calendar.h */
};

sl_number_style sl_get_builtin_number_style(uint32_t id) {
    static const struct {
        uint32_t first, last;
        sl_number_style style;
    } ranges[] = {
        {14, 17, {.has_date = true}},
        {18, 21, {.has_time = true}},
        {22, 22, {.has_date = true, .has_time = true}},
        {46, 46, {.is_duration = true}},
        {45, 47, {.has_time = true}},
        /* East Asian and Thai */
        {32, 33, {.has_time = true}},
        {34, 35, {.has_date = true, .has_time = true}},
        {27, 36, {.has_date = true}},
        {50, 58, {.has_date = true}},
        {79, 79, {.is_duration = true}},
        {77, 77, {.has_date = true, .has_time = true}},
        {75, 80, {.has_time = true}},
        {71, 81, {.has_date = true}},
    };
    for (size_t i = 0; i < SL_COUNT(ranges); i++)
        if (id >= ranges[i].first && id <= ranges[i].last) return ranges[i].style;
    return (sl_number_style){};
}

/* Returns the last character of the quoted text, bracket or escape that starts at `pos`, or else `pos`. */
static const char *find_literal_end(const char *pos) {
    if (*pos == '\\' || *pos == '_' || *pos == '*') return pos[1] ? pos + 1 : pos;
    if (*pos != '"' && *pos != '[') return pos;
    const char *closing = strchrnul(pos + 1, *pos == '"' ? '"' : ']');
    return *closing ? closing : closing - 1;
}

/* A comparison such as [<=100].  */
typedef struct {
    enum { NO_CONDITION, IF_LESS = 1, IF_EQUAL = 2, IF_GREATER = 4 } operators;
    double limit;
} condition;

struct sl_conditional_style {
    condition condition;
    sl_number_style style;
    const sl_conditional_style *next;
};

/* The part of a format between semicolons. */
typedef struct {
    condition condition;
    char fields[MAX_FORMAT_LENGTH + 1]; /* lower case, without literals and brackets */
    bool is_duration;
    size_t prefix_zero_count;
} format_section;

static void parse_bracket(const char *pos, format_section *section) {
    const size_t unit_len = strspn(pos, "hHmMsS"), operator_len = strspn(pos, "<=>");
    section->is_duration |= unit_len > 0 && pos[unit_len] == ']';
    for (size_t i = 0; i < operator_len; i++)
        section->condition.operators |= pos[i] == '<' ? IF_LESS : pos[i] == '=' ? IF_EQUAL : IF_GREATER;
    if (operator_len > 0) section->condition.limit = strtod(pos + operator_len, nullptr);
}

/* Returns the start of the next section, or NULL. */
static const char *parse_section(const char *pos, format_section *section) {
    size_t len = 0;
    for (; *pos && *pos != ';'; pos = find_literal_end(pos) + 1) {
        const size_t literal_len = (size_t)(find_literal_end(pos) - pos) - (*pos == '"');
        if (*pos == '[') parse_bracket(pos + 1, section);
        else if (!strchr("\"\\_*", *pos) && len < MAX_FORMAT_LENGTH)
            section->fields[len++] = (char)sl_to_lower_ascii(*pos);
        else if (len == 0 && strchr("\"\\", *pos) && strspn(pos + 1, "0") >= literal_len)
            section->prefix_zero_count += literal_len;
    }
    return *pos ? pos + 1 : nullptr;
}

/* Beside digit placeholders, letters are an unquoted unit, as in `0.0 m` or `#,##0 days`, unless they form one of these
 * patterns. The zeros are then literal, as in `hh:mm:00`, or the fraction of a second. */
static bool has_datetime_fields(const format_section *section) {
    static const char *const patterns[] = {"yy", "mmm", "dd", "h:m", "h:0", "hh", "m:s", "s.0", "s,0", "d/m", "m/d"};
    if (strpbrk(section->fields, "#?") || strstr(section->fields, "general") || strstr(section->fields, "standard"))
        return false;
    if (!strchr(section->fields, '0') || section->is_duration) return true;
    for (size_t i = 0; i < SL_COUNT(patterns); i++)
        if (strstr(section->fields, patterns[i])) return true;
    return false;
}

static sl_number_style get_section_style(const format_section *section) {
    const char *fields = section->fields;
    if (has_datetime_fields(section)) {
        const bool has_time = strpbrk(fields, "hs");
        return (sl_number_style){.has_date = strpbrk(fields, "dy") ||
                                             (strchr(fields, 'm') && !has_time && !section->is_duration),
                                 .has_time = has_time,
                                 .is_duration = section->is_duration};
    }
    size_t zero_count = 0, point_count = 0;
    for (const char *pos = fields; *pos; pos++) {
        zero_count += *pos == '0';
        point_count += *pos == '.';
    }
    const bool is_general = strcmp(fields, "general") == 0;
    if (point_count == 1 || (strpbrk(fields, "%,e") && !is_general) ||
        zero_count + section->prefix_zero_count > MAX_DIGITS)
        return (sl_number_style){};
    return (sl_number_style){.min_digits = zero_count > 1 && !strpbrk(fields, "#?") ? (uint8_t)zero_count : 0,
                             .prefix_zero_count = (uint8_t)section->prefix_zero_count};
}

static bool is_datetime_style(sl_number_style style) { return style.has_date || style.has_time || style.is_duration; }

static void prepend_conditional(sl_number_style *style, condition when, sl_number_style alternative, sl_arena *arena) {
    sl_conditional_style *added = sl_arena_alloc(arena, 1, sizeof *added);
    *added = (sl_conditional_style){.condition = when, .style = alternative, .next = style->conditional};
    style->conditional = added;
}

static bool meets_condition(condition when, double value) {
    return when.operators & (value < when.limit ? IF_LESS : value > when.limit ? IF_GREATER : IF_EQUAL);
}

/* The first section without a condition is the default. With no condition at all, the sections for negative numbers and
 * zero change only the appearance, except that a date format may hide 0. */
sl_number_style sl_parse_number_format(const char *code, sl_arena *arena) {
    format_section sections[MAX_NUMBER_SECTIONS] = {};
    size_t count = 0, default_index = 0;
    while (code && count < MAX_NUMBER_SECTIONS) code = parse_section(code, &sections[count++]);
    while (default_index < count && sections[default_index].condition.operators) default_index++;
    sl_number_style style = default_index < count ? get_section_style(&sections[default_index]) : (sl_number_style){};
    bool has_date = style.has_date;
    size_t zero_index = default_index == 0 && count == MAX_NUMBER_SECTIONS && !sections[1].condition.operators
                            ? count - 1
                            : default_index;
    for (size_t i = count; i-- > 0;) {
        if (!sections[i].condition.operators) continue;
        const sl_number_style alternative = get_section_style(&sections[i]);
        prepend_conditional(&style, sections[i].condition, alternative, arena);
        has_date |= alternative.has_date;
        if (meets_condition(sections[i].condition, 0)) zero_index = i;
    }
    if (has_date && zero_index < count && !sections[zero_index].fields[strspn(sections[zero_index].fields, " -")])
        prepend_conditional(&style, (condition){.operators = IF_EQUAL}, (sl_number_style){.is_blank = true}, arena);
    return style;
}

static sl_number_style select_style(sl_number_style style, sl_text stored, sl_arena *arena) {
    const char *text = sl_arena_strdup(arena, stored);
    char *end = nullptr;
    const double value = strtod(text, &end);
    for (const sl_conditional_style *item = style.conditional; item && end > text; item = item->next)
        if (meets_condition(item->condition, value)) return item->style;
    return style;
}

/* The value is 0.DIGITS * 10^point. `digits` has no leading or trailing zeros. */
typedef struct {
    bool negative, had_exponent;
    int32_t count, point;
    char digits[MAX_DIGITS];
} decimal;

static bool parse_exponent(const char *pos, const char *end, int32_t *exponent) {
    const bool negative = pos < end && *pos == '-';
    pos += pos < end && (*pos == '-' || *pos == '+');
    if (pos == end) return false;
    for (*exponent = 0; pos < end; pos++) {
        if (!sl_is_digit(*pos) || *exponent > MAX_EXPONENT) return false;
        *exponent = *exponent * 10 + (*pos - '0');
    }
    if (negative) *exponent = -*exponent;
    return true;
}

static void trim_trailing_zeros(decimal *number) {
    while (number->count > 0 && number->digits[number->count - 1] == '0') number->count--;
}

static bool parse_decimal(sl_text text, decimal *number) {
    const char *pos = text.data, *const end = pos + text.len;
    number->count = number->point = 0;
    number->negative = pos < end && *pos == '-';
    pos += pos < end && (*pos == '-' || *pos == '+');
    bool has_digit = false, fraction = false;
    for (; pos < end; pos++) {
        if (sl_is_digit(*pos)) {
            has_digit = true;
            if (number->count == 0 && *pos == '0') {
                number->point -= fraction;
                continue;
            }
            if (number->count < MAX_DIGITS) number->digits[number->count++] = *pos;
            number->point += !fraction;
        } else if (*pos == '.' && !fraction) {
            fraction = true;
        } else {
            break;
        }
    }
    int32_t exponent = 0;
    number->had_exponent = pos < end;
    if (!has_digit || (pos < end && ((*pos | 0x20) != 'e' || !parse_exponent(pos + 1, end, &exponent)))) return false;
    trim_trailing_zeros(number);
    number->point = number->count ? number->point + exponent : 0;
    number->negative &= number->count > 0;
    return true;
}

static void round_to_precision(decimal *number) {
    if (number->count <= PRECISION) return;
    number->count = PRECISION;
    if (number->digits[PRECISION] < '5') {
        trim_trailing_zeros(number);
        return;
    }
    while (number->count > 0 && number->digits[number->count - 1] == '9') number->count--;
    if (number->count > 0) {
        number->digits[number->count - 1]++;
    } else {
        number->digits[number->count++] = '1';
        number->point++;
    }
}

static char get_digit(const decimal *number, int32_t index) {
    return (char)(index >= 0 && index < number->count ? number->digits[index] : '0');
}

static char *format_fixed(char *out, const decimal *number, int32_t width) {
    if (number->negative) *out++ = '-';
    for (int32_t i = SL_MIN(0, number->point - width); i < number->point; i++) *out++ = get_digit(number, i);
    if (number->count > number->point) *out++ = '.';
    for (int32_t i = number->point; i < number->count; i++) *out++ = get_digit(number, i);
    return out;
}

static char *format_scientific(char *out, const decimal *number) {
    return out + snprintf(out, MAX_TEXT_SIZE, "%s%c%s%.*sE%+03d", number->negative ? "-" : "", number->digits[0],
                          number->count > 1 ? "." : "", number->count - 1, number->digits + 1, number->point - 1);
}

/* An integer that has lost its last digits is written with an exponent, by which transform detects the loss. */
static char *format_number(char *out, decimal *number, sl_number_style style, sl_number_system system,
                           uint32_t *flags) {
    const bool is_long_integer =
        number->point > PRECISION && number->point <= MAX_DIGITS && number->count <= number->point;
    const bool exact =
        is_long_integer && (number->had_exponent ? number->count == PRECISION + 1 && number->count == number->point
                                                 : !system.rounds_long_numbers || number->count > PRECISION);
    if (!exact) round_to_precision(number);
    if (!exact && (number->point > PRECISION || number->point < -PRECISION)) return format_scientific(out, number);
    const int32_t min_digits = SL_MAX(SL_MAX(number->point, 1), style.min_digits) + style.prefix_zero_count;
    const bool zero_padded =
        min_digits > SL_MAX(number->point, 1) && !number->negative && number->count <= number->point;
    if (zero_padded) *flags = SL_TEXT_PLAIN;
    return format_fixed(out, number, zero_padded ? min_digits : 1);
}

/* A duration may have more than two digits of hours. */
static char *format_time(char *out, int64_t ms) {
    const uint64_t time = (uint64_t)ms * 1000, hundred_hours = 100 * SL_HOUR;
    if (time >= hundred_hours) out = sl_format_unsigned(out, time / hundred_hours);
    return sl_format_time(out, time % hundred_hours);
}

/* Rounds to the nearest millisecond, since a time such as 11:30 is stored slightly below its exact value. */
static int64_t days_to_milliseconds(const decimal *number) {
    const uint64_t scale = 100000000000;
    uint64_t days = 0, fraction = 0;
    for (int32_t i = 0; i < number->point; i++) days = days * 10 + (uint64_t)(get_digit(number, i) - '0');
    for (int32_t i = 0; number->count > number->point && i < 11; i++)
        fraction = fraction * 10 + (uint64_t)(get_digit(number, number->point + i) - '0');
    const int64_t ms = (int64_t)(days * MS_PER_DAY + (fraction * MS_PER_DAY + scale / 2) / scale);
    return number->negative ? -ms : ms;
}

/* Returns NULL if `number` is outside the date range. Excel's two nonexistent dates are written as it displays them. */
static char *format_datetime(char *out, const decimal *number, sl_number_style style, bool date1904, uint32_t *flags) {
    if (number->point > 7) return nullptr;
    int64_t ms = days_to_milliseconds(number);
    if (style.is_duration || (!style.has_date && ms < 0)) {
        if (ms < 0) *out++ = '-';
        *flags = SL_TEXT_PLAIN;
        return format_time(out, llabs(ms));
    }
    int64_t serial = sl_floor_divide(ms, MS_PER_DAY);
    ms -= serial * MS_PER_DAY;
    if (serial == 0 && style.has_time && (!style.has_date || !date1904)) return format_time(out, ms);
    if (!date1904 && (serial == 0 || serial == LEAP_BUG_SERIAL)) {
        out = stpcpy(out, serial ? "1900-02-29" : "1900-01-00");
        *flags = SL_TEXT_PLAIN;
    } else {
        serial += date1904 ? DAYS_1900_TO_1904 : serial > 0 && serial < LEAP_BUG_SERIAL;
        const int64_t day = serial - DAY_0_SERIAL;
        if (day < SL_MIN_DAY || day > SL_MAX_DAY) return nullptr;
        out = sl_format_date(out, day);
    }
    if (ms == 0 && !style.has_time) return out;
    *out++ = ' ';
    return format_time(out, ms);
}

/* Whether `text` needs no reformatting, such as 12 or -0.25. True for most cells. */
static bool is_canonical(sl_text text) {
    if (text.len == 0 || text.len > PRECISION) return false;
    const char *const start = text.data + (text.data[0] == '-'), *const end = text.data + text.len, *pos = start;
    while (pos < end && sl_is_digit(*pos)) pos++;
    if (pos == start || (*start == '0' && pos > start + 1)) return false;
    if (pos == end) return *start != '0' || text.len == 1;
    if (*pos != '.' || end[-1] == '0' || end[-1] == '.') return false;
    for (pos++; pos < end && sl_is_digit(*pos);) pos++;
    return pos == end;
}

sl_text sl_format_xlsx_number(sl_text stored, sl_number_style style, sl_number_system system, sl_arena *arena) {
    if (style.conditional) style = select_style(style, stored, arena);
    if (style.is_blank) return SL_TEXT("");
    const bool is_datetime = is_datetime_style(style);
    uint32_t flags = SL_TEXT_NATIVE | SL_TEXT_PLAIN;
    if (!is_datetime && !style.min_digits && !style.prefix_zero_count && is_canonical(stored))
        return (sl_text){.data = stored.data, .len = stored.len, .flags = flags};
    decimal number;
    if (!parse_decimal(sl_text_trim(stored), &number)) return stored;
    char *const start = sl_arena_alloc_bytes(arena, MAX_TEXT_SIZE);
    char *end = is_datetime ? format_datetime(start, &number, style, system.date1904, &flags) : nullptr;
    if (!end) end = format_number(start, &number, style, system, &flags);
    sl_arena_truncate(arena, end);
    return (sl_text){.data = start, .len = (uint32_t)(end - start), .flags = flags};
}
