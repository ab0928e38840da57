/* calendar.h: the Gregorian calendar. Day numbers and microseconds are relative to 2000-01-01 00:00. */
#pragma once
#include "types/integer_format.h"

constexpr int64_t SL_SECOND = 1'000'000;
constexpr int64_t SL_MINUTE = 60 * SL_SECOND;
constexpr int64_t SL_HOUR = 60 * SL_MINUTE;
constexpr int64_t SL_DAY = 24 * SL_HOUR;
constexpr int64_t SL_UNIX_EPOCH_OFFSET = 946'684'800; /* seconds from 1970 to 2000 */

/* Every date and timestamp is in the years 1 to 9999, or infinite: the maximum or minimum int32_t for a date and
 * int64_t for a timestamp, as in PostgreSQL. */
enum { SL_MIN_DAY = -730119, SL_MAX_DAY = 2921939, SL_DAYS_IN_400_YEARS = 146097 };
enum { SL_DAYS_FROM_MARCH_0 = 730425 }; /* years counted from March end with the leap day */

enum { SL_JULIAN_DAY_0 = 2451545 };

typedef struct {
    int32_t year, month, day;
} sl_civil_date;

static inline bool sl_is_day_in_range(int64_t day) { return day >= SL_MIN_DAY && day <= SL_MAX_DAY; }

static inline bool sl_is_timestamp_in_range(int64_t time) {
    return time >= SL_MIN_DAY * SL_DAY && time < (SL_MAX_DAY + 1) * SL_DAY;
}

static inline int32_t sl_get_month_length(int32_t year, int32_t month) {
    if (month != 2) return 30 + ((month ^ month >> 3) & 1);
    return 28 + (year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
}

SL_INLINE bool sl_civil_is_valid(sl_civil_date date) {
    return date.year >= 1 && date.year <= 9999 && date.month >= 1 && date.month <= 12 && date.day >= 1 &&
           (date.day <= 28 || date.day <= sl_get_month_length(date.year, date.month));
}

/* This function and sl_civil_from_days are valid from March of year 0 to far beyond 9999. */
static inline int32_t sl_days_from_civil(sl_civil_date date) {
    const uint32_t is_jan_feb = date.month <= 2;
    const uint32_t year = (uint32_t)date.year - is_jan_feb, month = (uint32_t)date.month + 12 * is_jan_feb - 3;
    const uint32_t century = year / 100;
    const uint32_t days = 1461 * year / 4 - century + century / 4 + (153 * month + 2) / 5;
    return (int32_t)days + date.day - 1 - SL_DAYS_FROM_MARCH_0;
}

static inline sl_civil_date sl_civil_from_days(int64_t day) {
    const uint32_t quarters = 4 * (uint32_t)(day + SL_DAYS_FROM_MARCH_0) + 3;
    const uint32_t in_century = quarters % SL_DAYS_IN_400_YEARS | 3;
    const uint32_t year = quarters / SL_DAYS_IN_400_YEARS * 100 + in_century / 1461;
    const uint32_t fifths = in_century % 1461 / 4 * 5 + 2, month = fifths / 153, is_jan_feb = month >= 10;
    return (sl_civil_date){(int32_t)(year + is_jan_feb), (int32_t)(month + 3 - 12 * is_jan_feb),
                           (int32_t)(fifths % 153 / 5 + 1)};
}

/* Sunday is 0. */
static inline int32_t sl_get_weekday(int64_t day) { return (int32_t)sl_floor_modulo(day + 6, 7); }

/* Monday is 1. */
static inline int32_t sl_get_iso_weekday(int64_t day) { return sl_get_weekday(day - 1) + 1; }

static inline int32_t sl_get_day_of_year(int64_t day) {
    return (int32_t)day - sl_days_from_civil((sl_civil_date){sl_civil_from_days(day).year, 1, 1}) + 1;
}

/* An ISO week belongs to the year that contains its Thursday. */
static inline int32_t sl_get_iso_year(int64_t day) {
    return sl_civil_from_days(day + 4 - sl_get_iso_weekday(day)).year;
}

static inline int32_t sl_get_iso_week(int64_t day) {
    return (sl_get_day_of_year(day + 4 - sl_get_iso_weekday(day)) + 6) / 7;
}

enum { SL_YEAR_PIVOT = 50 }; /* two-digit years from this one are 19xx */

static inline int32_t sl_expand_two_digit_year(int32_t year) { return year + (year < SL_YEAR_PIVOT ? 2000 : 1900); }
