/* date_format.c: to_char of a timestamp or an interval. */
#include <ctype.h>

#include "transform/expr/functions/dates.h"
#include "transform/expr/functions/format_pattern.h"
#include "transform/expr/string_util.h"

enum { MAX_FIELD_SIZE = 24 };

/* For an interval only `date`, `day` and `time` are set, and they may be negative or out of range. */
typedef struct {
    sl_civil_date date;
    int64_t day, time, offset;
    const char *zone_name;
    bool is_interval;
} datetime_fields;

static int64_t truncate_year(int64_t year, int32_t width) { return width == 4 ? year : year % sl_powers_of_ten[width]; }

static inline int64_t get_field_value(const sl_field *field, const datetime_fields *value) {
    switch (field->kind) {
    case SL_F_FRACTION:
    case SL_F_ROUNDED_FRACTION: return value->time % SL_SECOND / sl_powers_of_ten[6 - field->width];
    case SL_F_SECOND: return value->time / SL_SECOND % 60;
    case SL_F_SECOND_OF_DAY: return value->time / SL_SECOND;
    case SL_F_MINUTE: return value->time / SL_MINUTE % 60;
    case SL_F_HOUR_12: return value->time / SL_HOUR % 12 ? value->time / SL_HOUR % 12 : 12;
    case SL_F_HOUR: return value->time / SL_HOUR;
    case SL_F_DAY: return value->date.day;
    case SL_F_DAY_OF_YEAR: return value->is_interval ? value->day : sl_get_day_of_year(value->day);
    case SL_F_MONTH: return value->date.month;
    case SL_F_YEAR: return truncate_year(value->date.year, field->width);
    case SL_F_WEEKDAY: return sl_get_weekday(value->day) + 1;
    case SL_F_WEEK_OF_MONTH: return (value->date.day + 6) / 7;
    case SL_F_WEEK: return (sl_get_day_of_year(value->day) + 6) / 7;
    case SL_F_JULIAN: return value->day + SL_JULIAN_DAY_0;
    case SL_F_ISO_WEEKDAY: return sl_get_iso_weekday(value->day);
    case SL_F_ISO_DAY_OF_YEAR: return (sl_get_iso_week(value->day) - 1) * 7 + sl_get_iso_weekday(value->day);
    case SL_F_ISO_WEEK: return sl_get_iso_week(value->day);
    case SL_F_ISO_YEAR: return truncate_year(sl_get_iso_year(value->day), field->width);
    case SL_F_QUARTER: return (value->date.month + 2) / 3;
    case SL_F_CENTURY: return (value->date.year + 99) / 100;
    default: return (int64_t)(sl_unsigned_abs(value->offset) / SL_MINUTE % 60);
    }
}

static inline char *format_padded(char *out, uint64_t number, int32_t width) {
    return width && number < (uint64_t)sl_powers_of_ten[width] ? sl_format_padded(out, (uint32_t)number, width)
                                                               : sl_format_digits(out, number);
}

static inline char *format_number(char *out, const sl_field *field, int64_t number) {
    const sl_field_kind kind = field->kind;
    const bool is_fraction = kind == SL_F_FRACTION || kind == SL_F_ROUNDED_FRACTION;
    int32_t width = field->width;
    if (kind == SL_F_SECOND_OF_DAY || (field->unpadded && !is_fraction && kind != SL_F_ZONE_MINUTE)) width = 0;
    if (number < 0) {
        *out++ = '-';
        if (width && (is_fraction || kind == SL_F_DAY || kind == SL_F_DAY_OF_YEAR)) width--;
    }
    out = format_padded(out, sl_unsigned_abs(number), width);
    return field->ordinal_case && kind != SL_F_ZONE_MINUTE
               ? sl_format_ordinal(out, sl_unsigned_abs(number), field->ordinal_case)
               : out;
}

static char *format_name(char *out, const sl_field *field, const char *name, bool padded) {
    int32_t count = 0;
    for (; name[count] && count < field->width; count++)
        *out++ = (char)(field->letter_case == SL_LOWER_CASE   ? tolower(name[count])
                        : field->letter_case == SL_UPPER_CASE ? toupper(name[count])
                                                              : name[count]);
    for (; padded && count < field->width; count++) *out++ = ' ';
    return out;
}

static char *format_offset(char *out, const sl_field *field, int64_t offset) {
    const uint64_t minutes = sl_unsigned_abs(offset) / SL_MINUTE;
    *out++ = offset < 0 ? '-' : '+';
    out = format_padded(out, minutes / 60, field->kind == SL_F_OFFSET && field->unpadded ? 0 : 2);
    if (field->kind != SL_F_OFFSET || !(sl_unsigned_abs(offset) % SL_HOUR)) return out;
    *out = ':';
    return format_padded(out + 1, minutes % 60, 2);
}

static char *format_text_field(char *out, const sl_field *field, const datetime_fields *value) {
    const bool padded = !field->unpadded && (!field->translated || field->kind == SL_F_ROMAN_MONTH);
    switch (field->kind) {
    case SL_F_MERIDIEM:
        return format_name(out, field, sl_get_field_name(field, value->time % SL_DAY >= 12 * SL_HOUR), false);
    case SL_F_ERA: return format_name(out, field, sl_get_field_name(field, 0), false);
    case SL_F_DAY_NAME:
        return format_name(out, field, sl_get_field_name(field, (size_t)sl_get_weekday(value->day)), padded);
    case SL_F_ZONE_NAME: return format_name(out, field, value->zone_name, false);
    case SL_F_ZONE_HOUR:
    case SL_F_OFFSET: return format_offset(out, field, value->offset);
    default: return format_name(out, field, sl_get_field_name(field, (size_t)value->date.month - 1), padded);
    }
}

static const char *format_datetime(const sl_call *call, size_t row, const datetime_fields *value, sl_value *out) {
    sl_template template;
    const char *error = sl_get_template_arg(call, row, SL_DATE_TEMPLATE, &template);
    if (error || !SL_ARG(1).text.len) return error ? error : sl_null_result;
    char *const start = sl_arena_alloc_bytes(call->arena, (template.count + 1) * MAX_FIELD_SIZE), *end = start;
    for (const sl_field *field = template.fields; field < template.fields + template.count; field++) {
        if (field->kind < SL_F_FIXED) end = sl_put_bytes(end, field->text.data, field->text.len);
        else if (field->kind == SL_F_FIXED) continue;
        else if (value->is_interval && field->kind > SL_F_YEAR && field->kind != SL_F_MERIDIEM)
            return "the pattern has a field that is invalid for an interval";
        else if (field->kind < SL_F_MERIDIEM) end = format_number(end, field, get_field_value(field, value));
        else end = format_text_field(end, field, value);
    }
    out->text = sl_text_finish(call->arena, start, end, SL_ARG(1).text.flags);
    return nullptr;
}

SL_KERNEL(eval_timestamp_to_char) {
    int64_t local = 0;
    if (!sl_get_local_arg(call, 0, row, &local)) return sl_null_result;
    const int64_t day = sl_floor_divide(local, SL_DAY), datetime = SL_ARG(0).integer;
    const char *zone_name =
        call->arg_types[0].id == SL_TIMESTAMPTZ ? sl_zone_get_abbreviation(call->zone, datetime) : "";
    const datetime_fields value = {.date = sl_civil_from_days(day),
                                   .day = day,
                                   .time = local - day * SL_DAY,
                                   .offset = local - datetime,
                                   .zone_name = zone_name};
    return format_datetime(call, row, &value, out);
}

SL_KERNEL(eval_interval_to_char) {
    const sl_interval interval = SL_ARG(0).interval;
    const datetime_fields value = {.date = {interval.months / 12, interval.months % 12, interval.days},
                                   .day = (int64_t)interval.months * SL_DAYS_IN_MONTH + interval.days,
                                   .time = interval.microseconds,
                                   .is_interval = true};
    return format_datetime(call, row, &value, out);
}

const sl_function sl_date_format_functions[] = {
    {SL_SIGNATURE("to_char", eval_timestamp_to_char, SL_STRING, SL_TIMESTAMP, SL_STRING),
     .prepare = sl_prepare_template, .matches_pattern = sl_is_date_template},
    {SL_SIGNATURE("to_char", eval_timestamp_to_char, SL_STRING, SL_TIMESTAMPTZ, SL_STRING),
     .prepare = sl_prepare_template, .matches_pattern = sl_is_date_template},
    {SL_SIGNATURE("to_char", eval_interval_to_char, SL_STRING, SL_INTERVAL, SL_STRING), .prepare = sl_prepare_template},
    {},
};
