#include "types/interval.h"

#include <math.h>

#include "base/memory.h"
#include "types/datetime_parser.h"
#include "types/number_parser.h"
#include "types/type_ops.h"

const sl_interval sl_unit_intervals[SL_UNIT_COUNT] = {
    [SL_UNIT_MICROSECOND] = {.microseconds = 1},
    [SL_UNIT_MILLISECOND] = {.microseconds = 1000},
    [SL_UNIT_SECOND] = {.microseconds = SL_SECOND},
    [SL_UNIT_MINUTE] = {.microseconds = SL_MINUTE},
    [SL_UNIT_HOUR] = {.microseconds = SL_HOUR},
    [SL_UNIT_DAY] = {.days = 1},
    [SL_UNIT_WEEK] = {.days = 7},
    [SL_UNIT_MONTH] = {.months = 1},
    [SL_UNIT_QUARTER] = {.months = 3},
    [SL_UNIT_YEAR] = {.months = 12},
    [SL_UNIT_DECADE] = {.months = 120},
    [SL_UNIT_CENTURY] = {.months = 1200},
    [SL_UNIT_MILLENNIUM] = {.months = 12000},
};

static const char *const unit_names[SL_UNIT_COUNT] = {
    [SL_UNIT_MICROSECOND] = "microsecond microseconds us usec usecs",
    [SL_UNIT_MILLISECOND] = "millisecond milliseconds ms msec msecs",
    [SL_UNIT_SECOND] = "second seconds s sec secs",
    [SL_UNIT_MINUTE] = "minute minutes m min mins",
    [SL_UNIT_HOUR] = "hour hours h hr hrs",
    [SL_UNIT_DAY] = "day days d",
    [SL_UNIT_WEEK] = "week weeks w",
    [SL_UNIT_MONTH] = "month months mon mons",
    [SL_UNIT_QUARTER] = "quarter qtr",
    [SL_UNIT_YEAR] = "year years y yr yrs",
    [SL_UNIT_DECADE] = "decade decades dec decs",
    [SL_UNIT_CENTURY] = "century centuries c cent",
    [SL_UNIT_MILLENNIUM] = "millennium millennia mil mils",
};

sl_time_unit sl_parse_time_unit(sl_text word) {
    for (sl_time_unit unit = SL_UNIT_MICROSECOND; unit < SL_UNIT_COUNT; unit++)
        if (sl_is_word_in_list(word, unit_names[unit])) return unit;
    return SL_UNIT_NONE;
}

bool sl_interval_make(sl_int128 months, sl_int128 days, sl_int128 microseconds, sl_interval *out) {
    *out = (sl_interval){.microseconds = (int64_t)microseconds, .days = (int32_t)days, .months = (int32_t)months};
    return out->months == months && out->days == days && out->microseconds == microseconds;
}

bool sl_interval_add(sl_interval a, sl_interval b, sl_interval *out) {
    return sl_interval_make((int64_t)a.months + b.months, (int64_t)a.days + b.days,
                            (sl_int128)a.microseconds + b.microseconds, out);
}

bool sl_interval_negate(sl_interval interval, sl_interval *out) {
    return sl_interval_make(-(int64_t)interval.months, -(int64_t)interval.days, -(sl_int128)interval.microseconds, out);
}

static double round_to_six_decimals(double number) { return rint(number * 1e6) / 1e6; }

bool sl_interval_scale(sl_interval interval, double factor, double divisor, sl_interval *out) {
    const double months = interval.months * factor / divisor, days = interval.days * factor / divisor;
    const double fraction_days = round_to_six_decimals((months - trunc(months)) * (double)SL_DAYS_IN_MONTH);
    const double fraction_seconds =
        round_to_six_decimals((days - trunc(days) + fraction_days - trunc(fraction_days)) * 86400);
    const double carried_days = trunc(fraction_seconds / 86400);
    const double time =
        rint((double)interval.microseconds * factor / divisor + (fraction_seconds - carried_days * 86400) * 1e6);
    if (!(fabs(months) + fabs(days) + fabs(time) < 1e30)) return false;
    return sl_interval_make((sl_int128)months, (sl_int128)(trunc(days) + trunc(fraction_days) + carried_days),
                            (sl_int128)time, out);
}

sl_int128 sl_interval_to_microseconds(sl_interval interval) {
    return ((sl_int128)interval.months * SL_DAYS_IN_MONTH + interval.days) * SL_DAY + interval.microseconds;
}

/* The accumulators are wide enough that only the final total can overflow. */
typedef struct {
    sl_text_cursor in;
    sl_int128 months, days, time;
    uint32_t seen_units; /* bit set of the units parsed so far */
} parser_state;

/* sign * (integer + fraction / FRACTION_UNIT). */
typedef struct {
    int64_t integer, fraction;
    int sign;
    bool has_point;
} quantity;

enum { FRACTION_DIGITS = 12 };
constexpr int64_t FRACTION_UNIT = 1'000'000'000'000;

static bool consume_quantity(sl_text_cursor *in, quantity *out) {
    *out = (quantity){.sign = !sl_consume_byte(in, '+') && sl_consume_minus(in) ? -1 : 1};
    const int integer_digits = sl_consume_digits(in, SL_INT64_DIGITS, &out->integer);
    if (!(out->has_point = sl_consume_byte(in, '.'))) return integer_digits;
    const int fraction_digits = sl_consume_digits(in, FRACTION_DIGITS, &out->fraction);
    out->fraction *= sl_powers_of_ten[FRACTION_DIGITS - fraction_digits];
    while (sl_is_digit(sl_peek_byte(in, 0))) in->pos++;
    return fraction_digits;
}

/* A fractional year is rounded to months; a fractional month or day carries into the smaller fields. */
static bool add_quantity(parser_state *parser, quantity number, sl_time_unit unit) {
    if (unit == SL_UNIT_NONE || unit == SL_UNIT_QUARTER || parser->seen_units & 1U << unit) return false;
    parser->seen_units |= 1U << unit;
    const sl_interval unit_interval = sl_unit_intervals[unit];
    const sl_int128 integer = (sl_int128)number.integer * number.sign;
    parser->months += integer * unit_interval.months;
    parser->days += integer * unit_interval.days;
    parser->time += integer * unit_interval.microseconds;
    if (unit_interval.months > 1) {
        parser->months +=
            llrint((double)(number.fraction * unit_interval.months) / (double)FRACTION_UNIT) * (sl_int128)number.sign;
        return true;
    }
    const int64_t days = number.fraction * (unit_interval.days + unit_interval.months * SL_DAYS_IN_MONTH);
    const sl_int128 time =
        (sl_int128)(days % FRACTION_UNIT) * SL_DAY + (sl_int128)number.fraction * unit_interval.microseconds;
    parser->days += days / FRACTION_UNIT * (sl_int128)number.sign;
    parser->time += (time + FRACTION_UNIT / 2 - 1) / FRACTION_UNIT * number.sign;
    return true;
}

/* Consumes the minutes and seconds that follow the hours and their colon. */
static bool consume_time(parser_state *parser, quantity hours) {
    quantity minutes = {.sign = hours.sign}, seconds = minutes;
    if (hours.has_point || !sl_consume_digits(&parser->in, 2, &minutes.integer)) return false;
    if (sl_consume_byte(&parser->in, ':') &&
        !(sl_is_digit(sl_peek_byte(&parser->in, 0)) && consume_quantity(&parser->in, &seconds)))
        return false;
    seconds.sign = hours.sign;
    return minutes.integer < 60 && seconds.integer < 60 && !sl_is_digit(sl_peek_byte(&parser->in, 0)) &&
           add_quantity(parser, hours, SL_UNIT_HOUR) && add_quantity(parser, minutes, SL_UNIT_MINUTE) &&
           add_quantity(parser, seconds, SL_UNIT_SECOND);
}

/* Consumes the text after the P in P1Y2M3DT4H5M6S. */
static bool consume_iso8601(parser_state *parser) {
    bool in_time_part = false;
    do {
        in_time_part = in_time_part || sl_consume_byte(&parser->in, 'T');
        quantity number;
        if (!consume_quantity(&parser->in, &number) || sl_cursor_at_end(&parser->in)) return false;
        const sl_text letter = sl_make_text(parser->in.pos++, 1);
        if (!sl_is_word_in_list(letter, in_time_part ? "h m s" : "y m w d")) return false;
        const sl_time_unit unit = sl_parse_time_unit(letter);
        if (!add_quantity(parser, number, unit == SL_UNIT_MINUTE && !in_time_part ? SL_UNIT_MONTH : unit)) return false;
    } while (!sl_cursor_at_end(&parser->in));
    return true;
}

/* Consumes 1 year 2 mons, 3 days 04:05:06, 1h30m or 2 hours ago. Rejects a number without a unit as ambiguous. */
static bool consume_postgres_format(parser_state *parser, bool *ago) {
    sl_text_cursor *in = &parser->in;
    if (sl_consume_byte(in, '@')) sl_consume_spaces(in);
    do {
        quantity number;
        if (!consume_quantity(in, &number)) return false;
        const bool has_space = sl_consume_spaces(in);
        if (!has_space && sl_consume_byte(in, ':')) {
            if (!consume_time(parser, number)) return false;
        } else if (!add_quantity(parser, number,
                                 has_space && sl_is_digit(sl_peek_byte(in, 0)) &&
                                         memchr(in->pos, ':', (size_t)(in->end - in->pos))
                                     ? SL_UNIT_DAY
                                     : sl_parse_time_unit(sl_consume_letters(in)))) {
            return false;
        }
        sl_consume_byte(in, ',');
        sl_consume_spaces(in);
        *ago = sl_consume_string(in, "ago");
    } while (!sl_cursor_at_end(in) && !*ago);
    return sl_cursor_at_end(in);
}

SL_CELL_PARSER(sl_interval_parse) {
    parser_state parser = {.in = sl_cursor_init(cell)};
    bool ago = false;
    if (!(sl_consume_byte(&parser.in, 'P') ? consume_iso8601(&parser) : consume_postgres_format(&parser, &ago)))
        return SL_INVALID;
    const int sign = ago ? -1 : 1;
    return sl_interval_make(parser.months * sign, parser.days * sign, parser.time * sign, &out->interval)
               ? SL_PRESENT
               : SL_OUT_OF_RANGE;
}

SL_TYPMOD_FUNCTION(sl_interval_apply_typmod) {
    const int64_t time = value->interval.microseconds;
    if (type->size == SL_UNBOUNDED) return SL_PRESENT;
    if (sl_unsigned_abs(time) > INT64_MAX - SL_SECOND) return SL_OUT_OF_RANGE;
    value->interval.microseconds = sl_round_seconds(time, type->size);
    *rounded_count += value->interval.microseconds != time;
    return SL_PRESENT;
}

SL_ENCODER(sl_interval_format) {
    const sl_interval interval = value->interval;
    const struct {
        int32_t count;
        const char *unit;
    } fields[] = {{interval.months / 12, " year"}, {interval.months % 12, " mon"}, {interval.days, " day"}};
    const char *start = out;
    bool after_negative = false;
    for (size_t i = 0; i < SL_COUNT(fields); i++) {
        if (!fields[i].count) continue;
        if (out != start) *out++ = ' ';
        if (after_negative && fields[i].count > 0) *out++ = '+';
        out = stpcpy(sl_format_integer(out, fields[i].count), fields[i].unit);
        if (fields[i].count != 1) *out++ = 's';
        after_negative = fields[i].count < 0;
    }
    if (out != start && !interval.microseconds) return out;
    if (out != start) *out++ = ' ';
    if (interval.microseconds < 0 || after_negative) *out++ = interval.microseconds < 0 ? '-' : '+';
    const uint64_t time = sl_unsigned_abs(interval.microseconds), hundred_hours = 100 * SL_HOUR;
    if (time >= hundred_hours) out = sl_format_digits(out, time / hundred_hours);
    return sl_format_time(out, time % hundred_hours);
}

SL_ENCODER(sl_interval_encode_binary) {
    out = sl_put_big_endian(out, (uint64_t)value->interval.microseconds, 8);
    out = sl_put_big_endian(out, (uint64_t)value->interval.days, 4);
    return sl_put_big_endian(out, (uint64_t)value->interval.months, 4);
}

SL_ENCODER(sl_interval_encode_key) {
    const sl_int128 length = sl_interval_to_microseconds(value->interval);
    return sl_put_big_endian(sl_put_integer_key(out, (int64_t)(length >> 32)), (uint64_t)length, 4);
}

int sl_interval_compare(const sl_value *a, const sl_value *b) {
    return SL_COMPARE(sl_interval_to_microseconds(a->interval), sl_interval_to_microseconds(b->interval));
}
