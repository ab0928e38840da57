/* date_parts.c: extract, date_part, date_trunc and date_bin. */
#include "transform/expr/functions/dates.h"
#include "types/text_cursor.h"

/* Fields that only extract supports, numbered after the sl_time_unit values. */
enum {
    EPOCH = SL_UNIT_COUNT,
    DOW,
    ISODOW,
    DOY,
    ISOYEAR,
    JULIAN,
    TIMEZONE,
    TIMEZONE_HOUR,
    TIMEZONE_MINUTE,
    FIELD_COUNT
};

#define UNKNOWN_UNIT "the unit is not known"
#define UNSUPPORTED_UNIT "the unit is not supported for this type"

static int find_field(sl_text name) {
    static const char *const extra_names[FIELD_COUNT - EPOCH] = {
        "epoch", "dow", "isodow", "doy", "isoyear", "julian", "timezone", "timezone_hour", "timezone_minute"};
    for (int field = EPOCH; field < FIELD_COUNT; field++)
        if (sl_is_word_in_list(name, extra_names[field - EPOCH])) return field;
    return (int)sl_parse_time_unit(name);
}

/* Resolves a constant field name once. Fails if it is unknown or its value is not less than `end`. */
static bool prepare_field(sl_call_site *site, int end, sl_error *err) {
    if (!site->constants[0]) return true;
    int *field = site->prepared = sl_arena_alloc(site->arena, 1, sizeof *field);
    *field = find_field(site->constants[0]->text);
    if (*field && *field < end) return true;
    sl_error_set(err, SL_BAD_SETUP, "unit \"%.*s\" is not known", SL_TEXT_ARGS(site->constants[0]->text));
    return sl_fail_hint(err, "Use year, quarter, month, week, day, hour, minute or second%s.",
                        end == FIELD_COUNT ? ", or dow, isodow, doy, isoyear or epoch" : "");
}

static inline bool has_field(sl_type_id id, int field) {
    switch (id) {
    case SL_DATE: return field >= SL_UNIT_DAY && field < TIMEZONE;
    case SL_TIME: return field <= SL_UNIT_HOUR || field == EPOCH;
    case SL_TIMESTAMP: return field < TIMEZONE;
    case SL_INTERVAL: return field <= EPOCH && field != SL_UNIT_WEEK;
    default: return true;
    }
}

static bool prepare_extract(sl_call_site *site, sl_error *err) {
    const sl_type_id id = (sl_type_id)site->option; /* the type whose fields are allowed */
    if (!prepare_field(site, FIELD_COUNT, err)) return false;
    if (!site->prepared || has_field(id, *(const int *)site->prepared)) return true;
    sl_error_set(err, SL_BAD_SETUP, "a value of type %s has no \"%.*s\"", sl_types[id].name,
                 SL_TEXT_ARGS(site->constants[0]->text));
    return false;
}

static bool prepare_trunc(sl_call_site *site, sl_error *err) { return prepare_field(site, SL_UNIT_COUNT, err); }

static bool prepare_trunc_in_zone(sl_call_site *site, sl_error *err) {
    return prepare_trunc(site, err) && sl_prepare_zones(site, 2, err);
}

static inline int get_field_arg(const sl_call *call, size_t row) {
    return call->prepared && call->arg_count == 2 ? *(const int *)call->prepared : find_field(SL_ARG(0).text);
}

static inline const char *set_decimal(int64_t coefficient, int32_t scale, sl_value *out) {
    out->decimal = sl_make_decimal(coefficient, scale);
    return nullptr;
}

static inline const char *extract_time(int field, int64_t time, sl_value *out) {
    switch (field) {
    case SL_UNIT_MICROSECOND: return set_decimal(time % SL_MINUTE, 0, out);
    case SL_UNIT_MILLISECOND: return set_decimal(time % SL_MINUTE, 3, out);
    case SL_UNIT_SECOND: return set_decimal(time % SL_MINUTE, 6, out);
    case SL_UNIT_MINUTE: return set_decimal(time / SL_MINUTE % 60, 0, out);
    default: return set_decimal(time / SL_HOUR, 0, out);
    }
}

static inline const char *extract_date(int field, int64_t day, sl_value *out) {
    const sl_civil_date date = sl_civil_from_days(day);
    switch (field) {
    case SL_UNIT_DAY: return set_decimal(date.day, 0, out);
    case SL_UNIT_WEEK: return set_decimal(sl_get_iso_week(day), 0, out);
    case SL_UNIT_MONTH: return set_decimal(date.month, 0, out);
    case SL_UNIT_QUARTER: return set_decimal((date.month + 2) / 3, 0, out);
    case SL_UNIT_YEAR: return set_decimal(date.year, 0, out);
    case SL_UNIT_DECADE: return set_decimal(date.year / 10, 0, out);
    case SL_UNIT_CENTURY: return set_decimal((date.year + 99) / 100, 0, out);
    case SL_UNIT_MILLENNIUM: return set_decimal((date.year + 999) / 1000, 0, out);
    case DOW: return set_decimal(sl_get_weekday(day), 0, out);
    case ISODOW: return set_decimal(sl_get_iso_weekday(day), 0, out);
    case DOY: return set_decimal(sl_get_day_of_year(day), 0, out);
    case ISOYEAR: return set_decimal(sl_get_iso_year(day), 0, out);
    case JULIAN: return set_decimal(day + SL_JULIAN_DAY_0, 0, out);
    default: return set_decimal(day * 86400 + SL_UNIX_EPOCH_OFFSET, 0, out);
    }
}

/* For the epoch, a year is 365.25 days and each remaining month is 30 days. */
static const char *extract_interval(int field, sl_interval interval, sl_arena *arena, sl_value *out) {
    if (field == SL_UNIT_DAY) return set_decimal(interval.days, 0, out);
    if (field == SL_UNIT_MONTH) return set_decimal(interval.months % 12, 0, out);
    if (field == SL_UNIT_QUARTER) return set_decimal(interval.months % 12 / 3 + 1, 0, out);
    if (field >= SL_UNIT_YEAR && field < SL_UNIT_COUNT)
        return set_decimal(interval.months / sl_unit_intervals[field].months, 0, out);
    if (field != EPOCH) return extract_time(field, interval.microseconds, out);
    const sl_int128 time =
        sl_interval_to_microseconds(interval) + (sl_int128)(interval.months / 12) * (5 * SL_DAY + 6 * SL_HOUR);
    return sl_check_numeric(sl_decimal_from_int128(time, 6, arena, &out->decimal));
}

static const char *extract_julian(int64_t day, int64_t time, sl_arena *arena, sl_value *out) {
    return sl_check_numeric(
        sl_decimal_divide(sl_make_decimal(time, 0), sl_make_decimal(SL_DAY, 0), arena, &out->decimal) &&
        sl_decimal_add(out->decimal, sl_make_decimal(day + SL_JULIAN_DAY_0, 0), arena, &out->decimal));
}

SL_INLINE const char *extract_field(const sl_call *call, size_t row, sl_type_id id, sl_value *out) {
    const int field = get_field_arg(call, row);
    if (!field || !has_field(id, field)) return field ? UNSUPPORTED_UNIT : UNKNOWN_UNIT;
    const sl_value *value = &SL_ARG(1);
    if (id == SL_INTERVAL) return extract_interval(field, value->interval, call->arena, out);
    if (id == SL_TIME)
        return field == EPOCH ? set_decimal(value->integer, 6, out) : extract_time(field, value->integer, out);
    int64_t local = 0;
    if (!sl_get_local_arg(call, 1, row, &local))
        return field == EPOCH || field == ISOYEAR || field == JULIAN || (field >= SL_UNIT_YEAR && field < EPOCH)
                   ? "the date is infinite"
                   : sl_null_result;
    const int64_t day = sl_floor_divide(local, SL_DAY), time = local - day * SL_DAY;
    if (id == SL_DATE) return extract_date(field, day, out);
    if (field <= SL_UNIT_HOUR) return extract_time(field, time, out);
    if (field == EPOCH) return set_decimal(value->integer + SL_UNIX_EPOCH_OFFSET * SL_SECOND, 6, out);
    if (field == JULIAN) return extract_julian(day, time, call->arena, out);
    if (field < TIMEZONE) return extract_date(field, day, out);
    const int64_t offset = (local - value->integer) / SL_SECOND;
    return set_decimal(field == TIMEZONE ? offset : field == TIMEZONE_HOUR ? offset / 3600 : offset / 60 % 60, 0, out);
}

SL_KERNEL(eval_extract) { return extract_field(call, row, call->arg_types[1].id, out); }

/* Unlike extract, accepts time fields of a date, which is treated as midnight. */
SL_KERNEL(eval_date_part) {
    const int field = get_field_arg(call, row);
    const bool at_midnight = call->arg_types[1].id == SL_DATE && field <= SL_UNIT_HOUR;
    sl_value exact;
    const char *error = extract_field(call, row, at_midnight ? SL_TIMESTAMP : call->arg_types[1].id, &exact);
    if (error) return error;
    if (field == SL_UNIT_SECOND || field == SL_UNIT_MILLISECOND) { /* rounded twice, as in PostgreSQL */
        const int64_t fraction = exact.decimal.small % SL_SECOND;
        const double unit = (double)sl_powers_of_ten[exact.decimal.scale];
        out->real = (double)(exact.decimal.small - fraction) / unit + (double)fraction / unit;
    } else {
        sl_decimal_to_float(exact.decimal, SL_DOUBLE, &out->real);
    }
    return nullptr;
}

/* Truncates *day to the start of `unit` (a day or longer). Centuries and millennia start in a year ending in 1. */
static bool truncate_day(sl_time_unit unit, int64_t *day) {
    if (unit == SL_UNIT_WEEK) *day -= sl_get_iso_weekday(*day) - 1;
    if (unit <= SL_UNIT_WEEK) return true;
    const sl_civil_date date = sl_civil_from_days(*day);
    int32_t months = date.year * 12 + date.month - 1;
    months -= (months - (unit >= SL_UNIT_CENTURY ? 12 : 0)) % sl_unit_intervals[unit].months;
    if (months >= 12) *day = sl_days_from_civil((sl_civil_date){months / 12, months % 12 + 1, 1});
    return months >= 12;
}

SL_KERNEL(eval_trunc_timestamp) {
    const int unit = get_field_arg(call, row);
    if (!unit || unit >= SL_UNIT_COUNT) return UNKNOWN_UNIT;
    sl_resolved_zone tz = {.zone = call->arg_types[1].id == SL_TIMESTAMPTZ ? call->zone : nullptr};
    const char *error = call->arg_count > 2 ? sl_get_zone_arg(call, 2, row, &tz) : nullptr;
    const int64_t time = SL_ARG(1).integer;
    if (error || !sl_is_timestamp_in_range(time)) return error ? error : sl_return_unchecked(time, out);
    const int64_t local = sl_zone_to_local(tz.zone, time) + tz.offset;
    /* For units shorter than a day the UTC offset is preserved, so a repeated DST hour stays unambiguous. */
    if (unit < SL_UNIT_DAY)
        return sl_return_timestamp(nullptr, time - sl_floor_modulo(local, sl_unit_intervals[unit].microseconds), out);
    int64_t day = sl_floor_divide(local, SL_DAY);
    return truncate_day((sl_time_unit)unit, &day) ? sl_return_timestamp(tz.zone, day * SL_DAY - tz.offset, out)
                                                  : SL_TIMESTAMP_OVERFLOW;
}

SL_KERNEL(eval_trunc_interval) {
    const int unit = get_field_arg(call, row);
    if (!unit || unit >= SL_UNIT_COUNT || unit == SL_UNIT_WEEK) return UNSUPPORTED_UNIT;
    const sl_interval interval = SL_ARG(1).interval, unit_size = sl_unit_intervals[unit];
    out->interval = interval;
    if (unit_size.months) out->interval = (sl_interval){.months = interval.months - interval.months % unit_size.months};
    else if (unit_size.days) out->interval.microseconds = 0;
    else out->interval.microseconds -= interval.microseconds % unit_size.microseconds;
    return nullptr;
}

SL_KERNEL(eval_date_bin) {
    const int64_t time = SL_ARG(1).integer, origin = SL_ARG(2).integer;
    if (!sl_is_timestamp_in_range(time)) return sl_return_unchecked(time, out);
    if (!sl_is_timestamp_in_range(origin)) return "origin out of range";
    if (SL_ARG(0).interval.months) return "timestamps cannot be binned into intervals containing months or years";
    const sl_int128 stride = sl_interval_to_microseconds(SL_ARG(0).interval);
    if (stride <= 0 || stride > INT64_MAX)
        return stride <= 0 ? "stride must be greater than zero" : SL_INTERVAL_OVERFLOW;
    return sl_return_timestamp(nullptr, (sl_int128)time - sl_floor_modulo(time - origin, (int64_t)stride), out);
}

#define EXTRACT(id) \
    {SL_SIGNATURE("extract", eval_extract, SL_NUMERIC, SL_STRING, id), .prepare = prepare_extract, .option = (id)}
#define DATE_PART(id, as) \
    {SL_SIGNATURE("date_part", eval_date_part, SL_DOUBLE, SL_STRING, id), .prepare = prepare_extract, .option = (as)}

const sl_function sl_date_part_functions[] = {
    EXTRACT(SL_DATE),
    DATE_PART(SL_DATE, SL_TIMESTAMP),
    EXTRACT(SL_TIME),
    DATE_PART(SL_TIME, SL_TIME),
    EXTRACT(SL_TIMESTAMP),
    DATE_PART(SL_TIMESTAMP, SL_TIMESTAMP),
    EXTRACT(SL_TIMESTAMPTZ),
    DATE_PART(SL_TIMESTAMPTZ, SL_TIMESTAMPTZ),
    EXTRACT(SL_INTERVAL),
    DATE_PART(SL_INTERVAL, SL_INTERVAL),
    {SL_SIGNATURE("date_trunc", eval_trunc_timestamp, SL_TIMESTAMP, SL_STRING, SL_TIMESTAMP), .prepare = prepare_trunc},
    {SL_SIGNATURE("date_trunc", eval_trunc_timestamp, SL_TIMESTAMPTZ, SL_STRING, SL_TIMESTAMPTZ, SL_STRING),
     .optional_count = 1, .prepare = prepare_trunc_in_zone},
    {SL_SIGNATURE("date_trunc", eval_trunc_interval, SL_INTERVAL, SL_STRING, SL_INTERVAL), .prepare = prepare_trunc},
    {SL_SIGNATURE("date_bin", eval_date_bin, SL_TIMESTAMP, SL_INTERVAL, SL_TIMESTAMP, SL_TIMESTAMP)},
    {SL_SIGNATURE("date_bin", eval_date_bin, SL_TIMESTAMPTZ, SL_INTERVAL, SL_TIMESTAMPTZ, SL_TIMESTAMPTZ)},
    {},
};
