/* datetime_parser.h: parses dates and times in user formats. docs/values.md lists the formats. */
#pragma once
#include "types/calendar.h"
#include "types/text_cursor.h"
#include "types/type.h"

/* The components parsed from a cell. */
typedef struct {
    int64_t time; /* microseconds since midnight; 0 if there is no time */
    int32_t day;
    int32_t offset; /* seconds east of UTC */
    bool has_date, has_time, has_offset;
    bool has_ambiguous_zone; /* an abbreviation such as CST that several zones use; the offset is unknown */
} sl_datetime;

/* Parses a date, a time or both in any supported format, and updates options->format_stats. */
bool sl_parse_datetime(sl_text cell, sl_parse_options *options, sl_datetime *out);
/* Returns whether `cell` is 0000-00-00, 00/00/0000 or 00000000, with any time. Databases write it for a missing date.
 */
bool sl_is_zero_date(sl_text cell);
/* Consumes the digits after the decimal point and sets *out in microseconds. */
bool sl_consume_microseconds(sl_text_cursor *in, int64_t *out);
/* Consumes a signed offset (+05, -0300, +05:30) and sets *out in seconds. */
bool sl_consume_utc_offset(sl_text_cursor *in, int32_t *out);
/* Parses the canonical text after the seconds: an optional fraction, then an optional Z or offset. */
bool sl_parse_time_suffix(sl_text_cursor in, sl_datetime *out);

/* Parses 8 bytes as three digit pairs delimited by `separator`: 24-03-01, 12:30:59. */
SL_INLINE bool sl_parse_digit_pairs(const char *pos, char separator, int32_t pairs[3]) {
    const uint64_t separators = 0x0000010000010000, ones = 0x0101010101010101;
    const uint64_t digits = sl_load_word(pos) ^ ((ones - separators) * '0' + separators * (uint8_t)separator);
    if (((digits + ones * 0x76) | digits) & ones * 0x80 || digits & separators * 0xFF) return false;
    const uint64_t joined = digits * 10 + (digits >> 8);
    pairs[0] = (uint8_t)joined;
    pairs[1] = (uint8_t)(joined >> 24);
    pairs[2] = (uint8_t)(joined >> 48);
    return true;
}

SL_INLINE bool sl_parse_digit_pair(const char *pos, int32_t *pair) {
    *pair = (pos[0] - '0') * 10 + (pos[1] - '0');
    return sl_is_digit(pos[0]) && sl_is_digit(pos[1]);
}

enum { SL_DATE_TEXT_SIZE = 10 };

/* The date that was last parsed with one sl_parse_options, which the next cell of a column often repeats. */
typedef struct {
    uint64_t head; /* the first 8 bytes of its text; 0 if there is none */
    char tail[2];
    int32_t day;
    sl_date_order detected; /* SL_ORDER_COUNT if the date is no evidence of an order */
} sl_date_cache;

/* Parses the SL_DATE_TEXT_SIZE bytes at `pos` into *cache. On failure *cache is unchanged. */
SL_INLINE bool sl_parse_date_fast(const char *pos, sl_date_order order, sl_date_cache *cache) {
    if (sl_load_word(pos) == cache->head && cache->head && memcmp(pos + 8, cache->tail, 2) == 0) return true;
    int32_t pairs[3], pair = 0;
    sl_civil_date date;
    sl_date_order detected = SL_ORDER_COUNT;
    if (pos[4] == '-') {
        if (!sl_parse_digit_pair(pos, &pair) || !sl_parse_digit_pairs(pos + 2, '-', pairs)) return false;
        date = (sl_civil_date){.year = pair * 100 + pairs[0], .month = pairs[1], .day = pairs[2]};
    } else {
        if ((pos[2] != '/' && pos[2] != '-' && pos[2] != '.') || order == SL_ORDER_YMD) return false;
        if (!sl_parse_digit_pairs(pos, pos[2], pairs) || !sl_parse_digit_pair(pos + 8, &pair)) return false;
        const bool day_high = pairs[0] > 12, month_high = pairs[1] > 12;
        const bool month_first = month_high | (!day_high & (order == SL_ORDER_MDY));
        date = (sl_civil_date){pairs[2] * 100 + pair, month_first ? pairs[0] : pairs[1],
                               month_first ? pairs[1] : pairs[0]};
        if (pairs[0] != pairs[1]) detected = (sl_date_order)(day_high * SL_ORDER_DMY + month_high * SL_ORDER_MDY);
    }
    if (!sl_civil_is_valid(date)) return false;
    *cache = (sl_date_cache){sl_load_word(pos), {pos[8], pos[9]}, sl_days_from_civil(date), detected};
    return true;
}

/* Fast path of sl_parse_datetime, with the same result and format_stats: 2024-03-01 or 01/03/2024, optionally followed
 * by 12:30, or by 12:30:59 and its suffix. Returns false for other formats, without updating the stats. */
SL_INLINE bool sl_parse_datetime_fast(sl_text cell, sl_parse_options *options, sl_date_cache *cache, sl_datetime *out) {
    if (cell.len != 10 && cell.len != 16 && cell.len < 19) return false;
    const char *pos = cell.data;
    if (!sl_parse_date_fast(pos, options->order, cache)) return false;
    *out = (sl_datetime){.day = cache->day, .has_date = true, .has_time = cell.len > 10};
    if (out->has_time) {
        int32_t pairs[3] = {};
        if (pos[10] != ' ' && pos[10] != 'T') return false;
        if (cell.len == 16 ? !sl_parse_digit_pair(pos + 11, &pairs[0]) || pos[13] != ':' ||
                                 !sl_parse_digit_pair(pos + 14, &pairs[1])
                           : !sl_parse_digit_pairs(pos + 11, ':', pairs))
            return false;
        if (pairs[0] > 23 || pairs[1] > 59 || pairs[2] > 59) return false;
        out->time = (pairs[0] * 3600 + pairs[1] * 60 + pairs[2]) * SL_SECOND;
        if (cell.len == 22 && memcmp(pos + 19, "+00", 3) == 0) out->has_offset = true;
        else if (cell.len > 19 && !sl_parse_time_suffix((sl_text_cursor){pos + 19, pos + cell.len}, out)) return false;
    }
    const sl_date_order detected = cache->detected;
    if (detected == SL_ORDER_COUNT) return true;
    sl_count_date(&options->format_stats, detected, pos[2]);
    options->format_stats.invalid_orders |= (uint16_t)((detected == SL_ORDER_UNKNOWN) << SL_ORDER_YMD);
    return true;
}

/* Converts `datetime`, which must have a date, to a date, timestamp or timestamptz. Only timestamptz applies the
 * offset. */
SL_INLINE sl_value_state sl_convert_datetime(sl_type_id id, const sl_datetime *datetime, sl_parse_options *options,
                                             sl_value *out) {
    if (id == SL_DATE) {
        out->integer = datetime->day;
        return SL_PRESENT;
    }
    int64_t time = datetime->day * SL_DAY + datetime->time;
    if (id == SL_TIMESTAMPTZ) {
        if (datetime->has_offset) time -= datetime->offset * SL_SECOND;
        else if (options->zone) time = sl_zone_to_utc(options->zone, time);
        else options->format_stats.no_zone_count++;
    } else {
        out->timestamp.offset = datetime->offset;
        out->timestamp.has_offset = datetime->has_offset && !datetime->has_ambiguous_zone;
    }
    out->integer = time;
    return sl_is_timestamp_in_range(time) ? SL_PRESENT : SL_OUT_OF_RANGE;
}

/* Writes three numbers below 100 as digit pairs delimited by `separator`. */
SL_INLINE char *sl_format_digit_pairs(char *out, uint32_t first, uint32_t second, uint32_t third, char separator) {
    const uint64_t packed = first | (uint64_t)second << 24 | (uint64_t)third << 48;
    const uint64_t tens = (packed * 103 >> 10) & 0x000F00000F00000F;
    sl_store_word(out,
                  tens | (packed - 10 * tens) << 8 | 0x3030003030003030 | (uint64_t)separator * 0x0000010000010000);
    return out + 8;
}

/* The next three functions require finite values. */
SL_INLINE char *sl_format_date(char *out, int64_t day) {
    const sl_civil_date date = sl_civil_from_days(day);
    const uint32_t year = (uint32_t)date.year;
    out[0] = (char)('0' + year / 1000);
    out[1] = (char)('0' + year / 100 % 10);
    return sl_format_digit_pairs(out + 2, year % 100, (uint32_t)date.month, (uint32_t)date.day, '-');
}

/* `time` is in microseconds and must be less than 100 hours. */
SL_INLINE char *sl_format_time(char *out, uint64_t time) {
    const uint32_t seconds = (uint32_t)(time / SL_SECOND), fraction = (uint32_t)(time % SL_SECOND);
    out = sl_format_digit_pairs(out, seconds / 3600, seconds / 60 % 60, seconds % 60, ':');
    if (!fraction) return out;
    *out = '.';
    for (out = sl_format_padded(out + 1, fraction, 6); out[-1] == '0';) out--;
    return out;
}

SL_INLINE char *sl_format_timestamp(char *out, int64_t time, bool has_zone) {
    const uint64_t since_min_day = (uint64_t)(time - SL_MIN_DAY * SL_DAY);
    out = sl_format_date(out, (int64_t)(since_min_day / SL_DAY) + SL_MIN_DAY);
    *out = ' ';
    out = sl_format_time(out + 1, since_min_day % SL_DAY);
    return has_zone ? sl_put_bytes(out, "+00", 3) : out;
}

/* Writes +05, or +05:30 if `offset` has minutes. */
char *sl_format_utc_offset(char *out, int32_t offset);
/* Rounds `time` to `digit_count` fractional second digits, half away from zero. */
int64_t sl_round_seconds(int64_t time, int32_t digit_count);
