/* dates.h: helpers for the date functions. Those that return a string return a kernel status (see SL_KERNEL). */
#pragma once
#include "transform/expr/functions/numbers.h"
#include "types/calendar.h"
#include "types/interval.h"

#define SL_DATE_OVERFLOW "date out of range"
#define SL_TIMESTAMP_OVERFLOW "timestamp out of range"
#define SL_INTERVAL_OVERFLOW "interval out of range"
#define SL_FIELD_OVERFLOW "date/time field value out of range"

/* Sets *local to a date, timestamp or timestamptz argument as local time in call->zone. Returns false if it is
 * infinite; *local is then the infinite timestamp of the same sign. */
static inline bool sl_get_local_arg(const sl_call *call, size_t arg_index, size_t row, int64_t *local) {
    const sl_type_id id = call->arg_types[arg_index].id;
    const int64_t datetime = SL_ARG(arg_index).integer;
    if (!(id == SL_DATE ? sl_is_day_in_range(datetime) : sl_is_timestamp_in_range(datetime))) {
        *local = datetime < 0 ? INT64_MIN : INT64_MAX;
        return false;
    }
    *local = id == SL_DATE          ? datetime * SL_DAY
             : id == SL_TIMESTAMPTZ ? sl_zone_to_local(call->zone, datetime)
                                    : datetime;
    return true;
}

static inline const char *sl_return_unchecked(int64_t value, sl_value *out) {
    out->integer = value;
    return nullptr;
}

static inline const char *sl_return_date(int64_t day, sl_value *out) {
    out->integer = day;
    return sl_is_day_in_range(day) ? nullptr : SL_DATE_OVERFLOW;
}

/* Converts `local` time in `zone` to a timestamptz and checks its range. If `zone` is NULL, only checks the range. */
static inline const char *sl_return_timestamp(const sl_time_zone *zone, sl_int128 local, sl_value *out) {
    if (local < (SL_MIN_DAY - 1) * SL_DAY || local > (SL_MAX_DAY + 2) * SL_DAY) return SL_TIMESTAMP_OVERFLOW;
    out->integer = sl_zone_to_utc(zone, (int64_t)local);
    return sl_is_timestamp_in_range(out->integer) ? nullptr : SL_TIMESTAMP_OVERFLOW;
}

static inline const char *sl_check_interval(bool fits) { return fits ? nullptr : SL_INTERVAL_OVERFLOW; }

/* The time zone specified by an argument, which may vary by row. */
typedef struct {
    const sl_time_zone *zone; /* NULL for a fixed offset */
    int64_t offset;           /* microseconds east of UTC */
} sl_resolved_zone;

/* Call from the `prepare` callback of an entry whose kernel calls sl_get_zone_arg. */
[[nodiscard]] bool sl_prepare_zones(sl_call_site *site, size_t arg_index, sl_error *err);
const char *sl_get_zone_arg(const sl_call *call, size_t arg_index, size_t row, sl_resolved_zone *out);
