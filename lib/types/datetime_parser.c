/* A single pass collects three date fields, a time and an offset, in any of the common orders. */
#include "types/datetime_parser.h"

#include <stdlib.h>

#include "types/locale_words.h"

enum { DATE_FIELD_COUNT = 3, MAX_OFFSET_HOURS = 15, MIN_COMPACT_YEAR = 1800 };
enum { DAY_PERIOD = SL_WORD_AM | SL_WORD_PM };

typedef struct {
    int32_t number;
    int digit_count; /* 0 for a month name */
    char separator;  /* precedes the field: one of - / . or a space */
} date_field;

typedef struct {
    sl_text_cursor in;
    date_field *fields; /* capacity DATE_FIELD_COUNT */
    size_t field_count;
    char separator;
    bool has_weekday;
    bool prefers_weekday;  /* a first word that names both a month and a weekday is the weekday */
    bool may_have_weekday; /* such a word was read as the month */
    int day_period;        /* SL_WORD_AM or SL_WORD_PM if it preceded the time, else 0 */
    sl_text abbreviation;
    sl_datetime *datetime;
} parser_state;

bool sl_consume_microseconds(sl_text_cursor *in, int64_t *out) {
    int count = sl_consume_digits(in, 6, out);
    if (!count) return false;
    for (; count < 6; count++) *out *= 10;
    if (!sl_is_digit(sl_peek_byte(in, 0))) return true;
    const char next = *in->pos++;
    bool has_nonzero_tail = false;
    while (sl_is_digit(sl_peek_byte(in, 0))) has_nonzero_tail |= *in->pos++ != '0';
    *out += next > '5' || (next == '5' && (has_nonzero_tail || *out % 2)); /* round half to even */
    return true;
}

bool sl_consume_utc_offset(sl_text_cursor *in, int32_t *out) {
    sl_text_cursor lookahead = *in;
    const bool negative = sl_consume_minus(&lookahead);
    if (!negative && !sl_consume_byte(&lookahead, '+')) return false;
    int64_t hours = 0, minutes = 0, seconds = 0;
    const int digit_count = sl_consume_digits(&lookahead, 4, &hours);
    if (digit_count > 2) {
        minutes = hours % 100;
        hours /= 100;
    } else if (sl_consume_byte(&lookahead, ':')) {
        if (sl_consume_digits(&lookahead, 2, &minutes) != 2) return false;
        if (sl_consume_byte(&lookahead, ':') && sl_consume_digits(&lookahead, 2, &seconds) != 2) return false;
    }
    if (!digit_count || sl_is_digit(sl_peek_byte(&lookahead, 0)) || hours > MAX_OFFSET_HOURS || minutes > 59 ||
        seconds > 59)
        return false;
    *out = (int32_t)(hours * 3600 + minutes * 60 + seconds) * (negative ? -1 : 1);
    *in = lookahead;
    return true;
}

bool sl_parse_time_suffix(sl_text_cursor in, sl_datetime *out) {
    int64_t fraction = 0;
    if (sl_consume_byte(&in, '.') && !sl_consume_microseconds(&in, &fraction)) return false;
    out->time += fraction;
    if (sl_cursor_at_end(&in)) return true;
    sl_consume_byte(&in, ' ');
    out->has_offset = sl_consume_byte(&in, 'Z') || sl_consume_utc_offset(&in, &out->offset);
    return out->has_offset && sl_cursor_at_end(&in);
}

/* Consumes spaces, a word of sl_date_words that has one of `flags`, and the point of an abbreviation. Returns the
 * word's value, or 0 if there is no such word. */
static int consume_flagged_word(sl_text_cursor *in, int flags) {
    sl_text_cursor lookahead = *in;
    sl_consume_spaces(&lookahead);
    const char first = sl_peek_byte(&lookahead, 0), second = sl_peek_byte(&lookahead, 1);
    if (!sl_is_letter(first) && (int8_t)first >= 0) return 0;
    const sl_locale_word *word = sl_consume_locale_word(&lookahead, &sl_date_words);
    if (!word || !(word->value & flags)) return 0;
    /* 12:30 SA is before noon in Vietnamese, but 12:30 Sa is on a Saturday in German. */
    if (word->value & flags & DAY_PERIOD && word->value & SL_WORD_WEEKDAY && second >= 'a') return 0;
    sl_consume_byte(&lookahead, '.');
    *in = lookahead;
    return word->value;
}

/* Consumes spaces and the CJK character that follows a number as its unit, if `units` contains it. */
static bool consume_unit(sl_text_cursor *in, const char *units) {
    enum { UNIT_SIZE = 3 };
    sl_text_cursor lookahead = *in;
    sl_consume_spaces(&lookahead);
    if ((uint8_t)sl_peek_byte(&lookahead, 0) < 0xE0 || lookahead.end - lookahead.pos < UNIT_SIZE ||
        !memmem(units, strlen(units), lookahead.pos, UNIT_SIZE))
        return false;
    in->pos = lookahead.pos + UNIT_SIZE;
    return true;
}

/* Consumes MESZ or PST at `start`. `letters` is the run of ASCII letters there. */
static bool consume_zone_abbreviation(parser_state *parser, sl_text_cursor start, sl_text letters) {
    if (parser->field_count < 2 || sl_cursor_at_end(&start)) return false;
    const sl_locale_word *zone = sl_consume_locale_word(&start, &sl_zone_words);
    if (zone) {
        parser->datetime->offset = zone->value * 60;
    } else {
        if (letters.len < 3 || letters.len > 5) return false;
        if (parser->field_count < DATE_FIELD_COUNT && sl_get_word_month(sl_find_locale_word(letters, &sl_date_words)))
            return false;
        parser->abbreviation = letters;
        start.pos += letters.len;
    }
    parser->in = start;
    return parser->datetime->has_offset = true;
}

/* Consumes UTC, -03:00, GMT-0300 or an abbreviation. Positive offsets are always east of UTC, as in ISO 8601. */
static void consume_zone(parser_state *parser) {
    sl_text_cursor lookahead = parser->in;
    sl_consume_spaces(&lookahead);
    const sl_text_cursor start = lookahead;
    const sl_text word = sl_consume_letters(&lookahead);
    const bool is_utc = word.len && sl_is_word_in_list(word, "z utc gmt ut");
    if (!is_utc && consume_zone_abbreviation(parser, start, word)) return;
    if (word.len && !is_utc) return;
    sl_text_cursor offset = lookahead;
    sl_consume_spaces(&offset);
    if (sl_consume_utc_offset(&offset, &parser->datetime->offset)) lookahead = offset;
    else if (!is_utc) return;
    parser->datetime->has_offset = true;
    parser->in = lookahead;
}

/* Consumes the fraction, meridiem and zone after the minutes or seconds, and stores the time. */
static bool consume_time_suffix(parser_state *parser, int64_t hour, int64_t minute, int64_t second, bool has_seconds) {
    sl_text_cursor *in = &parser->in;
    int64_t fraction = 0;
    if (has_seconds && sl_is_digit(sl_peek_byte(in, 1)) && (sl_consume_byte(in, '.') || sl_consume_byte(in, ',')))
        sl_consume_microseconds(in, &fraction);
    int period = parser->day_period;
    parser->day_period = 0;
    /* Japanese counts the hours of a period from 0. */
    if (period == SL_WORD_PM && !hour) hour = 12;
    for (int value = 0; (value = consume_flagged_word(in, SL_WORD_TIME_SUFFIX | (period ? 0 : DAY_PERIOD)));)
        period |= value & DAY_PERIOD;
    if (period && (hour > 12 || (!hour && period == SL_WORD_PM))) return false;
    if (period) hour = hour % 12 + (period == SL_WORD_PM ? 12 : 0);
    parser->datetime->time = hour * SL_HOUR + minute * SL_MINUTE + second * SL_SECOND + fraction;
    if (parser->datetime->has_time || minute > 59 || second > 60 || parser->datetime->time > SL_DAY) return false;
    if (sl_is_digit(sl_peek_byte(in, 0))) return false;
    parser->datetime->has_time = true;
    consume_zone(parser);
    return true;
}

/* Consumes the text after the hour in 14:30, 14:30:15, 14.30.15, 14h30, 14h30min or 14h. */
static bool consume_time(parser_state *parser, int64_t hour) {
    sl_text_cursor *in = &parser->in;
    int64_t minute = 0, second = 0;
    const char separator = *in->pos++;
    const bool is_h_format = separator == 'h';
    const int digit_count = sl_consume_digits(in, 2, &minute);
    if (digit_count != 2 && !(is_h_format && !digit_count)) return false;
    const bool has_seconds = !is_h_format && sl_consume_byte(in, separator);
    if (has_seconds && sl_consume_digits(in, 2, &second) != 2) return false;
    if (is_h_format) sl_consume_string(in, "min");
    return consume_time_suffix(parser, hour, minute, second, has_seconds);
}

/* Consumes the optional 30分 or 15초 whose unit is in `units`. Returns its number, or 0. */
static int64_t consume_number_with_unit(sl_text_cursor *in, const char *units) {
    sl_text_cursor lookahead = *in;
    int64_t number = 0;
    sl_consume_spaces(&lookahead);
    if (!sl_consume_digits(&lookahead, 2, &number) || !consume_unit(&lookahead, units)) return 0;
    *in = lookahead;
    return number;
}

static bool add_field(parser_state *parser, int64_t number, int digit_count) {
    if (parser->field_count == DATE_FIELD_COUNT) return false;
    parser->fields[parser->field_count++] = (date_field){(int32_t)number, digit_count, parser->separator};
    parser->separator = ' ';
    return true;
}

/* 20240131, 20240131103000, 20240131T103000 or 20240131T1030. */
static bool consume_compact_date(parser_state *parser, int64_t date) {
    sl_text_cursor *in = &parser->in;
    if (parser->field_count || date / 10000 < MIN_COMPACT_YEAR) return false;
    add_field(parser, date / 10000, 4);
    add_field(parser, date / 100 % 100, 2);
    add_field(parser, date % 100, 2);
    sl_text_cursor lookahead = *in;
    int64_t time = 0;
    if (!sl_consume_byte(&lookahead, 'T')) sl_consume_byte(&lookahead, ' ');
    const int digit_count = sl_consume_digits(&lookahead, 6, &time);
    if (digit_count != 4 && digit_count != 6) return !sl_is_digit(sl_peek_byte(in, 0));
    if (digit_count == 4) time *= 100;
    *in = lookahead;
    return consume_time_suffix(parser, time / 10000, time / 100 % 100, time % 100, digit_count == 6);
}

static bool consume_number(parser_state *parser) {
    sl_text_cursor *in = &parser->in;
    int64_t number = 0;
    const int digit_count = sl_consume_digits(in, 8, &number);
    if (digit_count == 8) return consume_compact_date(parser, number);
    if (digit_count == 2 && consume_unit(in, "年년"))
        return add_field(parser, sl_expand_two_digit_year((int32_t)number), 4);
    if (digit_count == 4) {
        consume_unit(in, "年년");
        return add_field(parser, number, digit_count);
    }
    if (digit_count > 2) return false;
    const char next = sl_peek_byte(in, 0);
    if (next == '/' || next == '-' || next == ',') return add_field(parser, number, digit_count);
    if (next == ':' || next == 'h' || (next == '.' && parser->field_count == 3)) return consume_time(parser, number);
    if (parser->field_count < 2 && consume_unit(in, "月월")) return number && add_field(parser, number, 0);
    const bool follows_name = parser->field_count && !parser->fields[parser->field_count - 1].digit_count;
    if (follows_name && consume_unit(in, "日일号號")) return add_field(parser, number, digit_count);
    if (consume_unit(in, "時时点點시")) {
        const int64_t minute = consume_number_with_unit(in, "分분");
        return consume_time_suffix(parser, number, minute, consume_number_with_unit(in, "秒초"), false);
    }
    /* Among the fields of a date, a word such as de is no day period. */
    sl_text_cursor lookahead = *in;
    if (parser->field_count % DATE_FIELD_COUNT == 0) {
        const int value = consume_flagged_word(&lookahead, DAY_PERIOD | SL_WORD_TIME_SUFFIX);
        if (value && !(value & (SL_WORD_DATE_LITERAL | SL_WORD_WEEKDAY)))
            return consume_time_suffix(parser, number, 0, 0, false);
        lookahead = *in;
    }
    if (sl_is_letter(next) && sl_is_word_in_list(sl_consume_letters(&lookahead), "st nd rd th er")) *in = lookahead;
    else if (!sl_consume_string(in, "º")) sl_consume_string(in, "°");
    return add_field(parser, number, digit_count);
}

static bool consume_name(parser_state *parser) {
    sl_text_cursor *in = &parser->in;
    const bool follows_digit = parser->field_count && sl_is_digit(in->pos[-1]);
    const sl_locale_word *word = sl_consume_locale_word(in, &sl_date_words);
    if (!word) return false;
    const bool is_abbreviation = sl_consume_byte(in, '.');
    const bool is_before_time = parser->field_count == DATE_FIELD_COUNT && !parser->datetime->has_time;
    const bool is_outside_date = is_before_time || !parser->field_count;
    /* After the time, the word may be the abbreviation of a zone. */
    const bool may_be_weekday = word->value & SL_WORD_WEEKDAY && !parser->has_weekday && is_outside_date;
    const int32_t month = sl_get_word_month(word);
    if (month && !(may_be_weekday && (is_before_time || parser->prefers_weekday || sl_peek_byte(in, 0) == ','))) {
        parser->may_have_weekday |= may_be_weekday;
        return add_field(parser, month, 0);
    }
    if (word->value & SL_WORD_MONTH_PREFIX) {
        int64_t number = 0;
        sl_consume_spaces(in);
        return sl_consume_digits(in, 2, &number) && add_field(parser, number, 0);
    }
    /* PO20240305, SO-2024-03-05 and 20240305D are codes. */
    const char next = sl_peek_byte(in, 0);
    const bool is_attached = follows_digit || sl_is_digit(next) || next == '-' || next == '/';
    if (word->value & SL_WORD_TIME_PREFIX && is_before_time && (!is_attached || sl_is_digit(next))) return true;
    if (is_attached && !is_abbreviation && sl_is_letter(in->pos[-1])) return false;
    /* The Hungarian periods de. and du. are other words without their point. */
    if (word->value & SL_WORD_PERIOD_FIRST && is_outside_date && !parser->datetime->has_time && !parser->day_period &&
        (is_abbreviation || !(word->value & (SL_WORD_DATE_LITERAL | SL_WORD_WEEKDAY)))) {
        parser->day_period = word->value & DAY_PERIOD;
        return true;
    }
    if (word->value & SL_WORD_DATE_LITERAL && (parser->field_count || parser->has_weekday)) return true;
    return may_be_weekday && (parser->has_weekday = true);
}

/* JavaScript and Java append the zone name in brackets after an offset, and CJK dates the weekday after the day. */
static bool consume_comment(parser_state *parser) {
    sl_text_cursor *in = &parser->in;
    const char close = *in->pos++ == '(' ? ')' : ']';
    if (!parser->datetime->has_offset)
        return parser->field_count == DATE_FIELD_COUNT && !parser->datetime->has_time &&
               consume_flagged_word(in, SL_WORD_WEEKDAY) && sl_consume_byte(in, close);
    in->pos = in->end;
    return in->end[-1] == close;
}

static bool consume_fields(parser_state *parser) {
    sl_text_cursor *in = &parser->in;
    for (;;) {
        const char next = sl_peek_byte(in, 0);
        if (!(sl_is_digit(next)            ? consume_number(parser)
              : next == '(' || next == '[' ? consume_comment(parser)
                                           : consume_name(parser)))
            return false;
        if (sl_cursor_at_end(in)) return true;
        if (parser->field_count < 3 && (*in->pos == '/' || *in->pos == '-') && sl_is_digit(sl_peek_byte(in, 1))) {
            parser->separator = *in->pos++;
            continue;
        }
        /* Ordinal numbers end in a point in many languages: 3. 10. 2024. */
        if (parser->field_count == 3 && *in->pos == '.' && (in->pos + 1 == in->end || in->pos[1] == ',') &&
            !parser->datetime->has_time && ++in->pos == in->end)
            return true;
        sl_consume_spaces(in);
        const char separator = sl_peek_byte(in, 0);
        if (separator == '/' || separator == '.' || separator == '-' || separator == ',') {
            in->pos++;
            /* 2024-03-01-03:00 has an offset and no time, while "01/03/2024 - 03:00" has a time. */
            if (!sl_consume_spaces(in) && parser->field_count == 3 && separator != ',') return false;
            parser->separator = separator;
        }
    }
}

/* Returns false unless `year`, `month` and `day` form a valid date. */
static bool make_date(date_field year, date_field month, date_field day, int32_t *out) {
    if (year.digit_count < 2 || month.digit_count > 2 || day.digit_count < 1 || day.digit_count > 2) return false;
    const sl_civil_date date = {year.digit_count == 2 ? sl_expand_two_digit_year(year.number) : year.number,
                                month.number, day.number};
    if (!sl_civil_is_valid(date)) return false;
    *out = sl_days_from_civil(date);
    return true;
}

/* Resolves three numeric fields whose first is not a four-digit year. No cell is counted for SL_ORDER_YMD, because one
 * typo such as 31/02/24 would then shift the years of the entire file. */
static bool resolve_date_order(const date_field *fields, sl_parse_options *options, int32_t *out) {
    if (fields[0].number >= SL_YEAR_PIVOT || (options->order == SL_ORDER_YMD && fields[2].digit_count <= 2))
        return make_date(fields[0], fields[1], fields[2], out);
    int32_t days[SL_ORDER_COUNT] = {};
    const bool valid[SL_ORDER_COUNT] = {
        [SL_ORDER_DMY] = make_date(fields[2], fields[1], fields[0], &days[SL_ORDER_DMY]),
        [SL_ORDER_MDY] = make_date(fields[2], fields[0], fields[1], &days[SL_ORDER_MDY]),
        [SL_ORDER_YMD] = make_date(fields[0], fields[1], fields[2], &days[SL_ORDER_YMD]),
    };
    sl_date_order first = SL_ORDER_UNKNOWN;
    int valid_count = 0;
    bool differ = false;
    for (sl_date_order order = SL_ORDER_DMY; order < SL_ORDER_COUNT; order++) {
        if (!valid[order]) continue;
        if (!valid_count++) first = order;
        differ |= days[order] != days[first];
    }
    if (!valid_count) return false;
    *out = days[valid[options->order] ? options->order : first];
    if (first == SL_ORDER_YMD && options->order != SL_ORDER_UNKNOWN) return false;
    sl_format_stats *stats = &options->format_stats;
    if (first != SL_ORDER_YMD && !differ) {
        if (valid_count == 1) sl_count_date(stats, first, fields[1].separator);
        return true;
    }
    sl_count_date(stats, SL_ORDER_UNKNOWN, fields[1].separator);
    for (sl_date_order order = SL_ORDER_DMY; order < SL_ORDER_COUNT; order++)
        stats->invalid_orders |= (uint16_t)(!valid[order] << order);
    if (options->order == SL_ORDER_UNKNOWN || valid[options->order]) return true;
    sl_count_date(stats, first, fields[1].separator); /* invalid in options->order, so it counts against that order */
    return false;
}

static bool resolve_date(const parser_state *parser, sl_parse_options *options, int32_t *out) {
    const date_field *fields = parser->fields;
    if (!fields[0].digit_count) return make_date(fields[2], fields[0], fields[1], out);
    if (fields[1].digit_count && fields[2].digit_count &&
        (fields[1].separator != fields[2].separator || fields[1].separator == ','))
        return false;
    if (fields[0].digit_count == 4 && !fields[2].digit_count) /* Latvian: 2024. gada 5. marts */
        return fields[1].separator != '-' && make_date(fields[0], fields[2], fields[1], out);
    if (fields[0].digit_count == 4) return make_date(fields[0], fields[1], fields[2], out);
    if (fields[1].digit_count) return fields[2].digit_count && resolve_date_order(fields, options, out);
    /* 28-Nov-23 is day first, unless options->order is SL_ORDER_YMD. */
    int32_t year_first = 0;
    if (!make_date(fields[2], fields[1], fields[0], out)) return false;
    return options->order != SL_ORDER_YMD || !make_date(fields[0], fields[1], fields[2], &year_first) ||
           year_first == *out;
}

bool sl_is_zero_date(sl_text cell) {
    sl_text_cursor in = sl_cursor_init(cell);
    int zero_count = 0;
    while (zero_count < 8 && sl_consume_byte(&in, '0'))
        if (++zero_count < 8 && zero_count % 2 == 0 && !sl_consume_byte(&in, '-') && !sl_consume_byte(&in, '/'))
            sl_consume_byte(&in, '.');
    if (zero_count < 8) return false;
    if (sl_cursor_at_end(&in)) return true;
    sl_datetime time;
    return (sl_consume_byte(&in, 'T') || sl_consume_spaces(&in)) &&
           sl_parse_datetime(sl_make_text(in.pos, (size_t)(in.end - in.pos)), &(sl_parse_options){}, &time) &&
           !time.has_date;
}

SL_FLATTEN bool sl_parse_datetime(sl_text cell, sl_parse_options *options, sl_datetime *out) {
    date_field fields[DATE_FIELD_COUNT];
    parser_state parser;
    /* "mar 5 mar 2024" starts with Spanish for Tuesday, which the second attempt assumes. */
    for (bool prefers_weekday = false;; prefers_weekday = true) {
        parser = (parser_state){.in = sl_cursor_init(cell),
                                .fields = fields,
                                .separator = ' ',
                                .prefers_weekday = prefers_weekday,
                                .datetime = out};
        *out = (sl_datetime){};
        if (consume_fields(&parser)) break;
        if (prefers_weekday || !parser.may_have_weekday) return false;
    }
    if (parser.day_period) return false;
    out->has_date = parser.field_count || parser.has_weekday;
    if (out->has_date && (parser.field_count != 3 || !resolve_date(&parser, options, &out->day))) return false;
    if (!out->has_date && !out->has_time) return false;
    if (!parser.abbreviation.len ||
        sl_zone_resolve_abbreviation(options->zone, parser.abbreviation, out->day * SL_DAY + out->time, &out->offset))
        return true;
    return out->has_ambiguous_zone = sl_is_word_in_list(parser.abbreviation, "cst ist bst ast");
}
