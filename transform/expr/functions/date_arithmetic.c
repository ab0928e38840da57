/* date_arithmetic.c: addition and subtraction of dates, times and intervals, and their constructors. */
#include "transform/expr/functions/dates.h"

#define INFINITE_DIFFERENCE "cannot subtract infinite dates"

/* Returns the index (0 or 1) of the operand of type `id` in a commutative operation. */
static inline size_t find_operand(const sl_call *call, sl_type_id id) { return call->arg_types[1].id == id; }

static inline const char *add_days(int64_t day, int64_t count, sl_value *out) {
    return sl_is_day_in_range(day) ? sl_return_date(day + count, out) : sl_return_unchecked(day, out);
}

SL_KERNEL(eval_date_plus_days) {
    const size_t date_index = find_operand(call, SL_DATE);
    return add_days(SL_ARG(date_index).integer, SL_ARG(1 - date_index).integer, out);
}

SL_KERNEL(eval_date_minus_days) { return add_days(SL_ARG(0).integer, -SL_ARG(1).integer, out); }

SL_KERNEL(eval_date_minus_date) {
    if (!sl_is_day_in_range(SL_ARG(0).integer) || !sl_is_day_in_range(SL_ARG(1).integer)) return INFINITE_DIFFERENCE;
    return sl_return_unchecked(SL_ARG(0).integer - SL_ARG(1).integer, out);
}

SL_KERNEL(eval_date_plus_time) {
    const size_t date_index = find_operand(call, SL_DATE);
    int64_t midnight = 0;
    if (!sl_get_local_arg(call, date_index, row, &midnight)) return sl_return_unchecked(midnight, out);
    const sl_value *time = &SL_ARG(1 - date_index);
    const bool has_offset = call->arg_types[1 - date_index].id == SL_TIMETZ;
    return sl_return_timestamp(
        nullptr, midnight + (has_offset ? time->timetz.microseconds - time->timetz.offset * SL_SECOND : time->integer),
        out);
}

/* Clamps the day to the length of the resulting month. */
static const char *add_months(const sl_time_zone *zone, int64_t local, int64_t months, sl_value *out) {
    sl_civil_date date = sl_civil_from_days(sl_floor_divide(local, SL_DAY));
    months += date.year * 12 + date.month - 1;
    if (months < 12 || months >= 10000 * 12) return SL_TIMESTAMP_OVERFLOW;
    date.year = (int32_t)(months / 12);
    date.month = (int32_t)(months % 12) + 1;
    date.day = SL_MIN(date.day, sl_get_month_length(date.year, date.month));
    return sl_return_timestamp(zone, sl_days_from_civil(date) * SL_DAY + sl_floor_modulo(local, SL_DAY), out);
}

/* Adds months and then days in local time, and the microseconds as elapsed time. */
static const char *add_interval(const sl_call *call, size_t arg_index, size_t row, int sign, sl_value *out) {
    const sl_time_zone *zone = call->arg_types[arg_index].id == SL_TIMESTAMPTZ ? call->zone : nullptr;
    const sl_interval interval = SL_ARG(1 - arg_index).interval;
    int64_t local = 0;
    if (!sl_get_local_arg(call, arg_index, row, &local)) return sl_return_unchecked(local, out);
    out->integer = zone ? SL_ARG(arg_index).integer : local;
    const char *error = interval.months ? add_months(zone, local, (int64_t)interval.months * sign, out) : nullptr;
    if (!error && interval.days)
        error = sl_return_timestamp(
            zone, sl_zone_to_local(zone, out->integer) + (sl_int128)interval.days * sign * SL_DAY, out);
    return error ? error : sl_return_timestamp(nullptr, out->integer + (sl_int128)interval.microseconds * sign, out);
}

SL_KERNEL(eval_datetime_plus_interval) { return add_interval(call, 1 - find_operand(call, SL_INTERVAL), row, 1, out); }
SL_KERNEL(eval_datetime_minus_interval) { return add_interval(call, 0, row, -1, out); }

SL_KERNEL(eval_timestamp_difference) {
    if (!sl_is_timestamp_in_range(SL_ARG(0).integer) || !sl_is_timestamp_in_range(SL_ARG(1).integer))
        return INFINITE_DIFFERENCE;
    const int64_t elapsed = SL_ARG(0).integer - SL_ARG(1).integer;
    return sl_check_interval(sl_interval_make(0, elapsed / SL_DAY, elapsed % SL_DAY, &out->interval));
}

/* Subtracts field by field; a borrowed month has the length of the earlier date's month. */
SL_KERNEL(eval_age) {
    int64_t later = 0, earlier = 0;
    const bool is_negative = SL_ARG(0).integer < SL_ARG(1).integer;
    if (!sl_get_local_arg(call, is_negative, row, &later) || !sl_get_local_arg(call, !is_negative, row, &earlier))
        return INFINITE_DIFFERENCE;
    const sl_civil_date to = sl_civil_from_days(sl_floor_divide(later, SL_DAY)),
                        from = sl_civil_from_days(sl_floor_divide(earlier, SL_DAY));
    const int64_t time = sl_floor_modulo(later, SL_DAY) - sl_floor_modulo(earlier, SL_DAY), sign = is_negative ? -1 : 1;
    int32_t days = to.day - from.day - (time < 0), months = (to.year - from.year) * 12 + to.month - from.month;
    for (; days < 0; months--) days += sl_get_month_length(from.year, from.month);
    return sl_check_interval(
        sl_interval_make(months * sign, days * sign, sl_floor_modulo(time, SL_DAY) * sign, &out->interval));
}

SL_KERNEL(eval_time_plus_interval) {
    const size_t time_index = find_operand(call, SL_TIME);
    return sl_return_unchecked(
        sl_floor_modulo(SL_ARG(time_index).integer + SL_ARG(1 - time_index).interval.microseconds % SL_DAY, SL_DAY),
        out);
}

SL_VALUE_KERNEL(eval_time_minus_interval, integer,
                sl_floor_modulo(SL_ARG(0).integer - SL_ARG(1).interval.microseconds % SL_DAY, SL_DAY))

SL_KERNEL(eval_time_minus_time) {
    return sl_check_interval(sl_interval_make(0, 0, SL_ARG(0).integer - SL_ARG(1).integer, &out->interval));
}

SL_KERNEL(eval_interval_add) {
    return sl_check_interval(sl_interval_add(SL_ARG(0).interval, SL_ARG(1).interval, &out->interval));
}
SL_KERNEL(eval_interval_negate) { return sl_check_interval(sl_interval_negate(SL_ARG(0).interval, &out->interval)); }

SL_KERNEL(eval_interval_subtract) {
    sl_interval negated;
    return sl_check_interval(sl_interval_negate(SL_ARG(1).interval, &negated) &&
                             sl_interval_add(SL_ARG(0).interval, negated, &out->interval));
}

SL_KERNEL(eval_interval_multiply) {
    const size_t interval_index = find_operand(call, SL_INTERVAL);
    return sl_check_interval(
        sl_interval_scale(SL_ARG(interval_index).interval, SL_ARG(1 - interval_index).real, 1, &out->interval));
}

SL_KERNEL(eval_interval_divide) {
    if (SL_ARG(1).real == 0) return SL_DIVISION_BY_ZERO;
    return sl_check_interval(sl_interval_scale(SL_ARG(0).interval, 1, SL_ARG(1).real, &out->interval));
}

SL_KERNEL(eval_justify_hours) {
    const sl_interval interval = SL_ARG(0).interval;
    const sl_int128 time = (sl_int128)interval.days * SL_DAY + interval.microseconds;
    return sl_check_interval(sl_interval_make(interval.months, time / SL_DAY, time % SL_DAY, &out->interval));
}

SL_KERNEL(eval_justify_days) {
    const sl_interval interval = SL_ARG(0).interval;
    const int64_t days = (int64_t)interval.months * SL_DAYS_IN_MONTH + interval.days;
    return sl_check_interval(
        sl_interval_make(days / SL_DAYS_IN_MONTH, days % SL_DAYS_IN_MONTH, interval.microseconds, &out->interval));
}

SL_KERNEL(eval_justify_interval) {
    const sl_int128 length = sl_interval_to_microseconds(SL_ARG(0).interval), days = length / SL_DAY;
    return sl_check_interval(
        sl_interval_make(days / SL_DAYS_IN_MONTH, days % SL_DAYS_IN_MONTH, length % SL_DAY, &out->interval));
}

static bool to_microseconds(double seconds, sl_int128 *out) {
    if (!(fabs(seconds) < 1e18)) return false;
    *out = (sl_int128)rint(seconds * 1e6);
    return true;
}

SL_KERNEL(eval_make_date) {
    const sl_civil_date date = {(int32_t)SL_ARG(0).integer, (int32_t)SL_ARG(1).integer, (int32_t)SL_ARG(2).integer};
    return sl_civil_is_valid(date) ? sl_return_date(sl_days_from_civil(date), out) : SL_FIELD_OVERFLOW;
}

static const char *make_time_of_day(const sl_call *call, size_t first, size_t row, sl_value *out) {
    const int64_t hour = SL_ARG(first).integer, minute = SL_ARG(first + 1).integer;
    sl_int128 fraction = 0;
    if (!to_microseconds(SL_ARG(first + 2).real, &fraction) || fraction < 0 || fraction > SL_MINUTE || hour < 0 ||
        hour > 24 || minute < 0 || minute > 59)
        return SL_FIELD_OVERFLOW;
    out->integer = hour * SL_HOUR + minute * SL_MINUTE + (int64_t)fraction;
    return out->integer > SL_DAY ? SL_FIELD_OVERFLOW : nullptr;
}

SL_KERNEL(eval_make_time) { return make_time_of_day(call, 0, row, out); }

SL_KERNEL(eval_make_timestamp) {
    sl_value date, time;
    const char *error = eval_make_date_row(call, row, &date);
    if (!error) error = make_time_of_day(call, 3, row, &time);
    return error ? error : sl_return_timestamp(nullptr, date.integer * SL_DAY + time.integer, out);
}

enum { ZONE_ARG_INDEX = 6 };

static bool prepare_make_timestamptz(sl_call_site *site, sl_error *err) {
    site->assumes_zone = site->arg_count == ZONE_ARG_INDEX;
    return sl_prepare_zones(site, ZONE_ARG_INDEX, err);
}

SL_KERNEL(eval_make_timestamptz) {
    sl_resolved_zone tz;
    const char *error = eval_make_timestamp_row(call, row, out);
    if (!error) error = sl_get_zone_arg(call, ZONE_ARG_INDEX, row, &tz);
    return error ? error : sl_return_timestamp(tz.zone, out->integer - tz.offset, out);
}

SL_KERNEL(eval_make_interval) {
    sl_int128 time = 0;
    if (!to_microseconds(SL_ARG(6).real, &time)) return SL_INTERVAL_OVERFLOW;
    time += (sl_int128)(SL_ARG(4).integer * 60 + SL_ARG(5).integer) * SL_MINUTE;
    return sl_check_interval(sl_interval_make(SL_ARG(0).integer * 12 + SL_ARG(1).integer,
                                              SL_ARG(2).integer * 7 + SL_ARG(3).integer, time, &out->interval));
}

SL_KERNEL(eval_from_unix_time) {
    sl_int128 time = 0;
    if (isinf(SL_ARG(0).real)) return sl_return_unchecked(SL_ARG(0).real < 0 ? INT64_MIN : INT64_MAX, out);
    return to_microseconds(SL_ARG(0).real - (double)SL_UNIX_EPOCH_OFFSET, &time)
               ? sl_return_timestamp(nullptr, time, out)
               : SL_TIMESTAMP_OVERFLOW;
}

static const char *const interval_parameter_names[] = {"years", "months", "weeks", "days", "hours", "mins", "secs"};

#define COMMUTATIVE(symbol, kernel, result, a, b) \
    {SL_SIGNATURE(symbol, kernel, result, a, b)}, { SL_SIGNATURE(symbol, kernel, result, b, a) }
#define WITH_INTERVAL(prefix, result, id)                                          \
    COMMUTATIVE("+", eval_##prefix##_plus_interval, result, id, SL_INTERVAL), {    \
        SL_SIGNATURE("-", eval_##prefix##_minus_interval, result, id, SL_INTERVAL) \
    }
#define DATE_PARTS SL_INTEGER, SL_INTEGER, SL_INTEGER
#define TIME_PARTS SL_INTEGER, SL_INTEGER, SL_DOUBLE

const sl_function sl_date_arithmetic_functions[] = {
    COMMUTATIVE("+", eval_date_plus_days, SL_DATE, SL_DATE, SL_INTEGER),
    COMMUTATIVE("+", eval_date_plus_time, SL_TIMESTAMP, SL_DATE, SL_TIME),
    COMMUTATIVE("+", eval_date_plus_time, SL_TIMESTAMPTZ, SL_DATE, SL_TIMETZ),
    WITH_INTERVAL(datetime, SL_TIMESTAMP, SL_DATE),
    WITH_INTERVAL(datetime, SL_TIMESTAMP, SL_TIMESTAMP),
    WITH_INTERVAL(datetime, SL_TIMESTAMPTZ, SL_TIMESTAMPTZ),
    WITH_INTERVAL(time, SL_TIME, SL_TIME),
    {SL_SIGNATURE("-", eval_date_minus_days, SL_DATE, SL_DATE, SL_INTEGER)},
    {SL_SIGNATURE("-", eval_date_minus_date, SL_INTEGER, SL_DATE, SL_DATE)},
    {SL_SIGNATURE("-", eval_timestamp_difference, SL_INTERVAL, SL_TIMESTAMP, SL_TIMESTAMP)},
    {SL_SIGNATURE("-", eval_timestamp_difference, SL_INTERVAL, SL_TIMESTAMPTZ, SL_TIMESTAMPTZ)},
    {SL_SIGNATURE("-", eval_time_minus_time, SL_INTERVAL, SL_TIME, SL_TIME)},
    {SL_SIGNATURE("age", eval_age, SL_INTERVAL, SL_TIMESTAMP, SL_TIMESTAMP)},
    {SL_SIGNATURE("age", eval_age, SL_INTERVAL, SL_TIMESTAMPTZ, SL_TIMESTAMPTZ)},
    SL_BINARY("+", eval_interval_add, SL_INTERVAL),
    SL_BINARY("-", eval_interval_subtract, SL_INTERVAL),
    SL_UNARY("-", eval_interval_negate, SL_INTERVAL),
    COMMUTATIVE("*", eval_interval_multiply, SL_INTERVAL, SL_INTERVAL, SL_DOUBLE),
    {SL_SIGNATURE("/", eval_interval_divide, SL_INTERVAL, SL_INTERVAL, SL_DOUBLE)},
    SL_UNARY("justify_hours", eval_justify_hours, SL_INTERVAL),
    SL_UNARY("justify_days", eval_justify_days, SL_INTERVAL),
    SL_UNARY("justify_interval", eval_justify_interval, SL_INTERVAL),
    {SL_SIGNATURE("make_date", eval_make_date, SL_DATE, DATE_PARTS)},
    {SL_SIGNATURE("make_time", eval_make_time, SL_TIME, TIME_PARTS)},
    {SL_SIGNATURE("make_timestamp", eval_make_timestamp, SL_TIMESTAMP, DATE_PARTS, TIME_PARTS)},
    {SL_SIGNATURE("make_timestamptz", eval_make_timestamptz, SL_TIMESTAMPTZ, DATE_PARTS, TIME_PARTS, SL_STRING),
     .optional_count = 1, .prepare = prepare_make_timestamptz},
    {SL_SIGNATURE("make_interval", eval_make_interval, SL_INTERVAL, DATE_PARTS, SL_INTEGER, TIME_PARTS),
     .parameter_names = interval_parameter_names},
    {SL_SIGNATURE("to_timestamp", eval_from_unix_time, SL_TIMESTAMPTZ, SL_DOUBLE)},
    {},
};
