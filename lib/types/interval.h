/* interval.h: interval arithmetic, as in PostgreSQL. The bool functions return false if a field overflows. */
#pragma once
#include "types/decimal.h"

enum { SL_DAYS_IN_MONTH = 30 }; /* for converting an interval's months to days */

/* In ascending order of duration. */
typedef enum {
    SL_UNIT_NONE,
    SL_UNIT_MICROSECOND,
    SL_UNIT_MILLISECOND,
    SL_UNIT_SECOND,
    SL_UNIT_MINUTE,
    SL_UNIT_HOUR,
    SL_UNIT_DAY,
    SL_UNIT_WEEK,
    SL_UNIT_MONTH,
    SL_UNIT_QUARTER,
    SL_UNIT_YEAR,
    SL_UNIT_DECADE,
    SL_UNIT_CENTURY,
    SL_UNIT_MILLENNIUM,
    SL_UNIT_COUNT
} sl_time_unit;

/* The interval that equals one of each unit. */
extern const sl_interval sl_unit_intervals[SL_UNIT_COUNT];

/* Accepts any of PostgreSQL's unit names (mins, hours, y). Returns SL_UNIT_NONE for other text. */
sl_time_unit sl_parse_time_unit(sl_text word);

bool sl_interval_make(sl_int128 months, sl_int128 days, sl_int128 microseconds, sl_interval *out);
bool sl_interval_add(sl_interval a, sl_interval b, sl_interval *out);
bool sl_interval_negate(sl_interval interval, sl_interval *out);
/* Computes interval * factor / divisor; fractional months and days carry into the smaller fields. For avg, `factor` is
 * 1 and `divisor` is the count. */
bool sl_interval_scale(sl_interval interval, double factor, double divisor, sl_interval *out);
/* Returns the duration with 30-day months, by which intervals are compared. */
sl_int128 sl_interval_to_microseconds(sl_interval interval);
