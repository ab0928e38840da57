/* date_parse.c: to_date and to_timestamp, which parse text by a pattern as leniently as PostgreSQL. */
#include <ctype.h>

#include "transform/expr/functions/dates.h"
#include "transform/expr/functions/format_pattern.h"
#include "transform/expr/string_util.h"
#include "types/datetime_parser.h"
#include "types/locale_words.h"

#define PATTERN_MISMATCH "the text does not match the pattern"

typedef struct {
    sl_text_cursor in;
    bool is_fixed;               /* after FX, each pattern character matches one input character */
    int32_t skipped_count;       /* skipped spaces not yet matched by the pattern */
    bool has_iso, has_gregorian; /* which kinds of field were parsed */
    char next_letter;            /* the first byte of the literal text after the current field, or NUL */
    bool is_12_hour, has_offset;
    int32_t second_digits, offset; /* offset in seconds, excluding SL_F_ZONE_MINUTE */
    int32_t offset_sign;
    int32_t values[SL_F_ZONE_HOUR]; /* indexed by field kind; 0 if absent */
} date_parser;

static void skip_spaces(date_parser *p) {
    for (; !p->is_fixed && isspace((uint8_t)sl_peek_byte(&p->in, 0)); p->in.pos++) p->skipped_count++;
}

static void skip_literal(date_parser *p, const sl_field *field) {
    const uint8_t next = (uint8_t)sl_peek_byte(&p->in, 0);
    if (!p->is_fixed && field->kind == SL_F_SEPARATOR) {
        if (isspace(next) || ispunct(next)) p->in.pos++;
        else p->skipped_count--;
    } else if (!p->is_fixed && p->skipped_count > 0) {
        p->skipped_count--;
    } else {
        p->in.pos += sl_utf8_prefix(sl_make_text(p->in.pos, (size_t)(p->in.end - p->in.pos)), 1).len;
    }
}

/* True if another number follows `field` directly, so it has exactly field->width digits; else it takes all digits. */
static bool is_fixed_width(const sl_field *field, const sl_field *end) {
    if (field->unpadded || field->ordinal_case || field + 1 == end) return false;
    const sl_field_kind next = field[1].kind;
    return next == SL_F_TEXT ? sl_is_digit(*field[1].text.data) : next > SL_F_FIXED && next < SL_F_MERIDIEM;
}

/* Returns the digit count, or 0 on a mismatch. */
static int parse_number(date_parser *p, const sl_field *field, bool fixed_width, int32_t *out) {
    int64_t number = 0;
    while (isspace((uint8_t)sl_peek_byte(&p->in, 0))) p->in.pos++;
    const int digit_count = sl_consume_digits(&p->in, fixed_width ? field->width : 9, &number);
    *out = (int32_t)number;
    if (fixed_width ? digit_count != field->width : sl_is_digit(sl_peek_byte(&p->in, 0))) return 0;
    if (field->ordinal_case) p->in.pos += SL_MIN(2, p->in.end - p->in.pos);
    return digit_count;
}

/* Consumes the longest matching name of `field` and returns its 1-based index, or 0 if none matches. */
static int32_t parse_name(date_parser *p, const sl_field *field) {
    int32_t index = 0;
    size_t max_len = 0;
    const char *name = nullptr;
    for (size_t i = 0; (name = sl_get_field_name(field, i)); i++) {
        const size_t len = strnlen(name, (size_t)field->width);
        if (len <= max_len || len > (size_t)(p->in.end - p->in.pos) || (*name | 0x20) != (*p->in.pos | 0x20) ||
            strncasecmp(name, p->in.pos, len) != 0)
            continue;
        max_len = len;
        index = (int32_t)i + 1;
    }
    /* A name in another language may start with an English one: marraskuuta is November. */
    sl_text_cursor rest = p->in;
    p->in.pos += max_len;
    const char next = sl_peek_byte(&p->in, 0);
    if (field->kind != SL_F_MONTH_NAME || (index && (!sl_is_letter(next) || next == p->next_letter))) return index;
    const int32_t month = sl_get_word_month(sl_consume_locale_word(&rest, &sl_date_words));
    if (!month) return index;
    p->in = rest;
    return month;
}

static bool parse_offset(date_parser *p, const sl_field *field, bool fixed_width) {
    p->has_offset = true;
    /* A separator in the pattern may have consumed the sign. */
    if (p->skipped_count > 0 && sl_is_digit(sl_peek_byte(&p->in, 0)) && strchr("+-", p->in.pos[-1])) p->in.pos--;
    if (field->kind == SL_F_OFFSET) return sl_consume_utc_offset(&p->in, &p->offset);
    const bool negative = !sl_consume_byte(&p->in, '+') && sl_consume_byte(&p->in, '-');
    int32_t hours = 0;
    if (!parse_number(p, field, fixed_width, &hours) || hours > 15) return false;
    p->offset_sign = negative ? -1 : 1;
    p->offset = p->offset_sign * hours * 3600;
    return true;
}

/* Expands a `year` of up to 3 digits to the matching year nearest to 2020. */
static int32_t expand_year(int32_t year, int digit_count) {
    return digit_count < 3 ? sl_expand_two_digit_year(year) : year + (year < 520 ? 2000 : 1000);
}

/* Returns the index of `kind` in date_parser.values; equivalent fields share an index. */
static sl_field_kind get_value_slot(sl_field_kind kind) {
    switch (kind) {
    case SL_F_ROUNDED_FRACTION: return SL_F_FRACTION;
    case SL_F_HOUR_12: return SL_F_HOUR;
    case SL_F_MONTH_NAME:
    case SL_F_ROMAN_MONTH: return SL_F_MONTH;
    case SL_F_ISO_YEAR: return SL_F_YEAR;
    case SL_F_ISO_WEEK: return SL_F_WEEK;
    case SL_F_ISO_DAY_OF_YEAR: return SL_F_DAY_OF_YEAR;
    case SL_F_ISO_WEEKDAY:
    case SL_F_DAY_NAME: return SL_F_WEEKDAY;
    default: return kind;
    }
}

static const char *parse_field(date_parser *p, const sl_field *field, bool fixed_width) {
    const sl_field_kind kind = field->kind, slot = get_value_slot(kind);
    if (kind == SL_F_CENTURY || kind == SL_F_ZONE_NAME) return "CC and TZ are supported only in to_char";
    if (kind >= SL_F_ZONE_HOUR) return parse_offset(p, field, fixed_width) ? nullptr : PATTERN_MISMATCH;
    int32_t value = 0;
    const int digit_count =
        kind < SL_F_MERIDIEM ? parse_number(p, field, fixed_width, &value) : (value = parse_name(p, field));
    if (!digit_count) return PATTERN_MISMATCH;
    if (slot == SL_F_YEAR && digit_count < (field->width < 4 ? 4 : 3)) value = expand_year(value, digit_count);
    if (kind == SL_F_ISO_WEEKDAY) value = value < 7 ? value + 1 : 1;
    if (slot == SL_F_FRACTION) {
        if (digit_count > (kind == SL_F_FRACTION ? field->width : 6)) return SL_FIELD_OVERFLOW;
        value *= (int32_t)sl_powers_of_ten[6 - digit_count];
    }
    if (kind == SL_F_ROUNDED_FRACTION) p->second_digits = field->width;
    p->is_12_hour |= kind == SL_F_HOUR_12 || kind == SL_F_MERIDIEM;
    p->has_iso |= kind >= SL_F_ISO_WEEKDAY && kind <= SL_F_ISO_YEAR;
    p->has_gregorian |= slot == SL_F_MONTH || (kind >= SL_F_DAY && kind <= SL_F_WEEK);
    if (p->values[slot] && p->values[slot] != value && kind != SL_F_QUARTER)
        return "the text has conflicting values for a field";
    p->values[slot] = value;
    return nullptr;
}

static const char *parse_fields(date_parser *p, sl_template template) {
    const sl_field *const end = template.fields + template.count;
    for (const sl_field *field = template.fields; field < end && !sl_cursor_at_end(&p->in); field++) {
        p->is_fixed |= field->kind == SL_F_FIXED;
        if (field->kind > SL_F_FIXED || field == template.fields) skip_spaces(p);
        if (field->kind < SL_F_FIXED) skip_literal(p, field);
        if (field->kind <= SL_F_FIXED) continue;
        p->next_letter = (char)(field + 1 < end && field[1].kind == SL_F_TEXT ? *field[1].text.data : '\0');
        const char *error = parse_field(p, field, is_fixed_width(field, end));
        if (error) return error;
        p->skipped_count = 0;
        skip_spaces(p);
    }
    return p->has_iso && p->has_gregorian ? "the pattern mixes ISO week and Gregorian date fields" : nullptr;
}

static bool resolve_day(const date_parser *p, int64_t *day) {
    const int32_t *values = p->values;
    sl_civil_date date = {.year = values[SL_F_YEAR], .month = 1, .day = 1};
    if (values[SL_F_JULIAN]) {
        if (!sl_is_day_in_range(values[SL_F_JULIAN] - SL_JULIAN_DAY_0)) return false;
        date = sl_civil_from_days(values[SL_F_JULIAN] - SL_JULIAN_DAY_0);
    }
    if (!sl_civil_is_valid(date) || values[SL_F_WEEK] > 53 || values[SL_F_WEEK_OF_MONTH] > 5) return false;
    int32_t day_of_year = values[SL_F_DAY_OF_YEAR];
    if (values[SL_F_WEEK]) day_of_year = values[SL_F_WEEK] * 7 - 6;
    if (day_of_year && p->has_iso) {
        const int64_t january_4 = sl_days_from_civil((sl_civil_date){date.year, 1, 4}); /* always in ISO week 1 */
        *day = january_4 - sl_get_iso_weekday(january_4) + day_of_year;
        if (values[SL_F_WEEK] && values[SL_F_WEEKDAY]) *day += (values[SL_F_WEEKDAY] + 5) % 7;
        return sl_is_day_in_range(*day);
    }
    if (day_of_year) {
        if (day_of_year > 337 + sl_get_month_length(date.year, 2)) return false;
        date = sl_civil_from_days(sl_days_from_civil((sl_civil_date){date.year, 1, 1}) + day_of_year - 1);
    }
    if (values[SL_F_MONTH]) date.month = values[SL_F_MONTH];
    if (values[SL_F_DAY]) date.day = values[SL_F_DAY];
    if (values[SL_F_WEEK_OF_MONTH]) date.day = values[SL_F_WEEK_OF_MONTH] * 7 - 6;
    if (!sl_civil_is_valid(date)) return false;
    *day = sl_days_from_civil(date);
    return true;
}

static bool resolve_time(const date_parser *p, int64_t *time) {
    const int32_t *values = p->values, second_of_day = values[SL_F_SECOND_OF_DAY];
    int32_t hour = values[SL_F_HOUR] ? values[SL_F_HOUR] : second_of_day / 3600;
    const int32_t minute = values[SL_F_MINUTE] ? values[SL_F_MINUTE] : second_of_day / 60 % 60;
    const int32_t second = values[SL_F_SECOND] ? values[SL_F_SECOND] : second_of_day % 60;
    if (p->is_12_hour) {
        if (hour < 1 || hour > 12) return false;
        hour = hour % 12 + (values[SL_F_MERIDIEM] == 2 ? 12 : 0);
    }
    *time = hour * SL_HOUR + minute * SL_MINUTE + second * SL_SECOND + values[SL_F_FRACTION];
    return hour < 24 && minute < 60 && second < 60 && values[SL_F_ZONE_MINUTE] < 60;
}

static const char *parse_datetime(const sl_call *call, size_t row, bool date_only, sl_value *out) {
    sl_template template;
    date_parser p = {.in = sl_cursor_init(SL_ARG(0).text), .second_digits = SL_UNBOUNDED};
    const char *error = sl_get_template_arg(call, row, SL_DATE_TEMPLATE, &template);
    if (error || (error = parse_fields(&p, template))) return error;
    int64_t day = 0, time = 0;
    if (!resolve_day(&p, &day) || !resolve_time(&p, &time)) return SL_FIELD_OVERFLOW;
    if (date_only) return sl_return_date(day, out);
    const int64_t offset = p.offset * SL_SECOND + p.offset_sign * SL_MINUTE * p.values[SL_F_ZONE_MINUTE];
    error = sl_return_timestamp(p.has_offset ? nullptr : call->zone, day * SL_DAY + time - offset, out);
    return error ? error : sl_return_timestamp(nullptr, sl_round_seconds(out->integer, p.second_digits), out);
}

SL_KERNEL(eval_to_date) { return parse_datetime(call, row, true, out); }
SL_KERNEL(eval_to_timestamp) { return parse_datetime(call, row, false, out); }

static bool prepare_timestamp(sl_call_site *site, sl_error *err) {
    if (!sl_prepare_template(site, err)) return false;
    const sl_template *template = site->prepared;
    site->assumes_zone = true;
    for (size_t i = 0; template && i < template->count; i++)
        if (template->fields[i].kind >= SL_F_ZONE_HOUR) site->assumes_zone = false;
    return true;
}

const sl_function sl_date_parse_functions[] = {
    {SL_SIGNATURE("to_date", eval_to_date, SL_DATE, SL_STRING, SL_STRING), .prepare = sl_prepare_template},
    {SL_SIGNATURE("to_timestamp", eval_to_timestamp, SL_TIMESTAMPTZ, SL_STRING, SL_STRING),
     .prepare = prepare_timestamp},
    {},
};
