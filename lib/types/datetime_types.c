/* Type functions of date, time, timetz, timestamp and timestamptz. */
#include <stdlib.h>

#include "types/datetime_parser.h"
#include "types/number_parser.h"
#include "types/type_ops.h"

/* Day number of serial 0 in each date system. The 1900 system counts the nonexistent 1900-02-29 as serial 60. */
enum { EPOCH_1900 = -36526, EPOCH_1904 = -35064, FALSE_LEAP_DAY = 60, MILLISECONDS_IN_DAY = 86400000 };
/* A date in 2173. A larger number is a date in another format, such as 240131 or 1022024. */
enum { MAX_SERIAL = 99999 };

/* Parses a workbook serial date: days, with the time as the fraction, rounded to a millisecond. */
static bool parse_serial_date(sl_text cell, const sl_parse_options *options, sl_arena *arena, sl_datetime *out) {
    sl_decimal days, total;
    if (!(cell.flags & SL_TEXT_NATIVE) || options->date_system == SL_DATE_SYSTEM_NONE) return false;
    if (sl_parse_number(cell, nullptr, false, arena, &days) != SL_PRESENT || sl_decimal_get_sign(days) < 0)
        return false;
    if (!sl_decimal_multiply(days, sl_make_decimal(MILLISECONDS_IN_DAY, 0), arena, &total) ||
        !sl_decimal_round(total, 0, SL_HALF_AWAY, arena, &total) || total.limb_count)
        return false;
    const int64_t serial = total.small / MILLISECONDS_IN_DAY;
    const bool is_1900_system = options->date_system == SL_DATE_SYSTEM_1900;
    const int64_t day = serial + (is_1900_system ? EPOCH_1900 + (serial < FALSE_LEAP_DAY) : EPOCH_1904);
    if (serial > MAX_SERIAL || (is_1900_system && serial == FALSE_LEAP_DAY)) return false;
    *out = (sl_datetime){.time = total.small % MILLISECONDS_IN_DAY * 1000, .day = (int32_t)day, .has_date = serial > 0};
    out->has_time = !serial || out->time;
    return true;
}

static bool parse_infinity(sl_type_id id, sl_text cell, sl_value *out) {
    if (id == SL_TIME || id == SL_TIMETZ || !sl_is_word_in_list(cell, "infinity -infinity")) return false;
    const int64_t max = id == SL_DATE ? INT32_MAX : INT64_MAX;
    out->integer = cell.data[0] == '-' ? -max - 1 : max;
    return true;
}

static SL_CELL_PARSER(parse_with_options) {
    sl_datetime datetime;
    if (!sl_parse_datetime(cell, options, &datetime) && !parse_serial_date(cell, options, arena, &datetime))
        return parse_infinity(type->id, cell, out) ? SL_PRESENT : SL_INVALID;
    if (datetime.has_ambiguous_zone && (type->id == SL_TIMETZ || type->id == SL_TIMESTAMPTZ)) return SL_INVALID;
    if (type->id != SL_TIME && type->id != SL_TIMETZ)
        return datetime.has_date ? sl_convert_datetime(type->id, &datetime, options, out) : SL_INVALID;
    if (!datetime.has_time || (type->id == SL_TIMETZ && !datetime.has_offset)) return SL_INVALID;
    if (type->id == SL_TIME) out->integer = datetime.time;
    else out->timetz = (sl_timetz){.microseconds = datetime.time, .offset = datetime.offset};
    return SL_PRESENT;
}

SL_CELL_PARSER(sl_datetime_parse_cell) {
    if (options) return parse_with_options(type, cell, options, arena, out);
    sl_parse_options default_options = {};
    const sl_value_state state = parse_with_options(type, cell, &default_options, arena, out);
    return default_options.format_stats.order_counts[SL_ORDER_UNKNOWN] ? SL_INVALID : state;
}

int64_t sl_round_seconds(int64_t time, int32_t digit_count) {
    if (digit_count < 0 || digit_count >= 6) return time;
    const int64_t unit = sl_powers_of_ten[6 - digit_count];
    return (time + (time < 0 ? -unit : unit) / 2) / unit * unit;
}

SL_TYPMOD_FUNCTION(sl_datetime_apply_typmod) {
    int64_t *time = type->id == SL_TIMETZ ? &value->timetz.microseconds : &value->integer;
    if (!sl_is_timestamp_in_range(*time)) return SL_PRESENT;
    const int64_t result = sl_round_seconds(*time, type->size);
    if (!sl_is_timestamp_in_range(result)) return SL_OUT_OF_RANGE;
    *rounded_count += result != *time;
    *time = result;
    return SL_PRESENT;
}

char *sl_format_utc_offset(char *out, int32_t offset) {
    const uint32_t seconds = (uint32_t)abs(offset);
    *out++ = offset < 0 ? '-' : '+';
    sl_format_digit_pairs(out, seconds / 3600, seconds / 60 % 60, seconds % 60, ':');
    return out + (seconds % 60 ? 8 : seconds % 3600 ? 5 : 2);
}

SL_ENCODER(sl_datetime_format) {
    if (type->id == SL_TIMETZ)
        return sl_format_utc_offset(sl_format_time(out, (uint64_t)value->timetz.microseconds), value->timetz.offset);
    const int64_t time = value->integer;
    if (type->id == SL_TIME) return sl_format_time(out, (uint64_t)time);
    if (!(type->id == SL_DATE ? sl_is_day_in_range(time) : sl_is_timestamp_in_range(time)))
        return stpcpy(out, time < 0 ? "-infinity" : "infinity");
    return type->id == SL_DATE ? sl_format_date(out, time) : sl_format_timestamp(out, time, type->id == SL_TIMESTAMPTZ);
}

SL_ENCODER(sl_timetz_encode_binary) {
    return sl_put_big_endian(sl_put_big_endian(out, (uint64_t)value->timetz.microseconds, 8),
                             (uint64_t)-value->timetz.offset, 4);
}

/* Orders by UTC time, then by offset from east to west. */
static int64_t get_timetz_sort_key(sl_timetz time) {
    return (time.microseconds - time.offset * SL_SECOND) * 131072 - time.offset;
}

SL_ENCODER(sl_timetz_encode_key) { return sl_put_integer_key(out, get_timetz_sort_key(value->timetz)); }

int sl_timetz_compare(const sl_value *a, const sl_value *b) {
    return SL_COMPARE(get_timetz_sort_key(a->timetz), get_timetz_sort_key(b->timetz));
}
