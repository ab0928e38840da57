/* time_zone.c: AT TIME ZONE, and the casts between date and time types. */
#include <pthread.h>

#include "transform/expr/functions/dates.h"
#include "types/text_cursor.h"

typedef struct {
    char *name;
    sl_time_zone *zone;
    int64_t offset;
} cached_zone;

/* The zones loaded for one call site. With a constant name there is exactly one, and `lock` is not used. */
typedef struct {
    pthread_mutex_t lock;
    bool is_constant;
    cached_zone *zones;
    size_t count;
} zone_cache;

static bool find_zone(zone_cache *cache, sl_text name, sl_resolved_zone *out, sl_error *err) {
    size_t i = 0;
    while (i < cache->count &&
           !(strlen(cache->zones[i].name) == name.len && !strncasecmp(cache->zones[i].name, name.data, name.len)))
        i++;
    if (i == cache->count) {
        cached_zone entry = {.name = sl_alloc((size_t)name.len + 1, 1)};
        sl_put_bytes(entry.name, name.data, name.len);
        int32_t seconds = 0;
        if (!sl_zone_resolve_abbreviation(nullptr, name, 0, &seconds) &&
            !(entry.zone = sl_zone_open(entry.name, err))) {
            free(entry.name);
            return false;
        }
        entry.offset = seconds * SL_SECOND;
        *SL_APPEND(cache->zones, cache->count) = entry;
    }
    *out = (sl_resolved_zone){.zone = cache->zones[i].zone, .offset = cache->zones[i].offset};
    return true;
}

static void release_zones(void *prepared) {
    zone_cache *cache = prepared;
    for (size_t i = 0; i < cache->count; i++) {
        free(cache->zones[i].name);
        sl_zone_free(cache->zones[i].zone);
    }
    pthread_mutex_destroy(&cache->lock);
    free(cache->zones);
    free(cache);
}

bool sl_prepare_zones(sl_call_site *site, size_t arg_index, sl_error *err) {
    if (arg_index >= site->arg_count) return true;
    zone_cache *cache = sl_alloc(1, sizeof *cache);
    pthread_mutex_init(&cache->lock, nullptr);
    cache->is_constant = site->constants[arg_index] != nullptr;
    sl_resolved_zone tz;
    if (cache->is_constant && !find_zone(cache, site->constants[arg_index]->text, &tz, err)) {
        release_zones(cache);
        return false;
    }
    site->prepared = cache;
    site->release = release_zones;
    return true;
}

const char *sl_get_zone_arg(const sl_call *call, size_t arg_index, size_t row, sl_resolved_zone *out) {
    *out = (sl_resolved_zone){.zone = call->zone};
    if (arg_index >= call->arg_count) return nullptr;
    if (call->arg_types[arg_index].id == SL_INTERVAL) {
        const sl_interval interval = SL_ARG(arg_index).interval;
        *out = (sl_resolved_zone){.offset = interval.microseconds / SL_SECOND * SL_SECOND};
        return interval.months || interval.days || sl_unsigned_abs(out->offset) > SL_DAY
                   ? "a time zone's interval must be hours within a day"
                   : nullptr;
    }
    zone_cache *cache = (zone_cache *)call->prepared;
    if (cache->is_constant) {
        *out = (sl_resolved_zone){.zone = cache->zones[0].zone, .offset = cache->zones[0].offset};
        return nullptr;
    }
    sl_error ignored;
    pthread_mutex_lock(&cache->lock);
    const bool is_known = find_zone(cache, SL_ARG(arg_index).text, out, &ignored);
    pthread_mutex_unlock(&cache->lock);
    return is_known ? nullptr : "time zone is not known";
}

static bool prepare_timezone(sl_call_site *site, sl_error *err) { return sl_prepare_zones(site, 0, err); }

/* Returns the local time `local` of the instant `utc`, with its offset. */
static const char *return_local_timestamp(int64_t local, int64_t utc, sl_value *out) {
    out->timestamp.offset = (int32_t)((local - utc) / SL_SECOND);
    out->timestamp.has_offset = true;
    return sl_return_timestamp(nullptr, local, out);
}

SL_KERNEL(eval_at_time_zone) {
    sl_resolved_zone tz;
    const char *error = sl_get_zone_arg(call, 0, row, &tz);
    const int64_t time = SL_ARG(1).integer;
    if (error || !sl_is_timestamp_in_range(time)) return error ? error : sl_return_unchecked(time, out);
    if (call->arg_types[1].id == SL_TIMESTAMP) return sl_return_timestamp(tz.zone, time - tz.offset, out);
    return return_local_timestamp(sl_zone_to_local(tz.zone, time) + tz.offset, time, out);
}

SL_KERNEL(eval_to_date) {
    int64_t local = 0;
    if (!sl_get_local_arg(call, 0, row, &local)) return sl_return_unchecked(local < 0 ? INT32_MIN : INT32_MAX, out);
    return sl_return_date(sl_floor_divide(local, SL_DAY), out);
}

static inline const char *cast_to_timestamp(const sl_call *call, size_t row, const sl_time_zone *zone, sl_value *out) {
    int64_t local = 0;
    return sl_get_local_arg(call, 0, row, &local) ? sl_return_timestamp(zone, local, out)
                                                  : sl_return_unchecked(local, out);
}

SL_KERNEL(eval_to_timestamp) { return cast_to_timestamp(call, row, nullptr, out); }
SL_KERNEL(eval_to_timestamptz) { return cast_to_timestamp(call, row, call->zone, out); }

SL_KERNEL(eval_to_local_timestamp) {
    int64_t local = 0;
    return sl_get_local_arg(call, 0, row, &local) ? return_local_timestamp(local, SL_ARG(0).integer, out)
                                                  : sl_return_unchecked(local, out);
}

static bool prepare_timestamptz_cast(sl_call_site *site, sl_error *) { return site->assumes_zone = true; }

SL_KERNEL(eval_to_time) {
    int64_t local = 0;
    return sl_get_local_arg(call, 0, row, &local) ? sl_return_unchecked(sl_floor_modulo(local, SL_DAY), out)
                                                  : sl_null_result;
}

SL_KERNEL(eval_to_timetz) {
    int64_t local = 0;
    if (!sl_get_local_arg(call, 0, row, &local)) return sl_null_result;
    out->timetz = (sl_timetz){sl_floor_modulo(local, SL_DAY), (int32_t)((local - SL_ARG(0).integer) / SL_SECOND)};
    return nullptr;
}

SL_VALUE_KERNEL(eval_timetz_to_time, integer, SL_ARG(0).timetz.microseconds)
SL_VALUE_KERNEL(eval_interval_to_time, integer, sl_floor_modulo(SL_ARG(0).interval.microseconds, SL_DAY))
SL_KERNEL(eval_time_to_interval) {
    return sl_check_interval(sl_interval_make(0, 0, SL_ARG(0).integer, &out->interval));
}

SL_KERNEL(eval_is_finite) {
    int64_t local = 0;
    return sl_return_unchecked(sl_get_local_arg(call, 0, row, &local), out);
}

const sl_function sl_time_zone_functions[] = {
    {SL_SIGNATURE("timezone", eval_at_time_zone, SL_TIMESTAMPTZ, SL_STRING, SL_TIMESTAMP), .prepare = prepare_timezone},
    {SL_SIGNATURE("timezone", eval_at_time_zone, SL_TIMESTAMP, SL_STRING, SL_TIMESTAMPTZ), .prepare = prepare_timezone},
    {SL_SIGNATURE("timezone", eval_at_time_zone, SL_TIMESTAMPTZ, SL_INTERVAL, SL_TIMESTAMP)},
    {SL_SIGNATURE("timezone", eval_at_time_zone, SL_TIMESTAMP, SL_INTERVAL, SL_TIMESTAMPTZ)},
    {SL_SIGNATURE("isfinite", eval_is_finite, SL_BOOLEAN, SL_DATE)},
    {SL_SIGNATURE("isfinite", eval_is_finite, SL_BOOLEAN, SL_TIMESTAMP)},
    {SL_SIGNATURE("isfinite", eval_is_finite, SL_BOOLEAN, SL_TIMESTAMPTZ)},
    {SL_SIGNATURE("date", nullptr, SL_DATE, SL_DATE)},
    {SL_SIGNATURE("date", eval_to_date, SL_DATE, SL_TIMESTAMP)},
    {SL_SIGNATURE("date", eval_to_date, SL_DATE, SL_TIMESTAMPTZ)},

    SL_CAST_ENTRY(SL_DATE, SL_TIMESTAMP, eval_to_timestamp, SL_IMPLICIT),
    {SL_SIGNATURE(SL_CAST, eval_to_timestamptz, SL_TIMESTAMPTZ, SL_DATE), .coercion = SL_IMPLICIT,
     .prepare = prepare_timestamptz_cast},
    {SL_SIGNATURE(SL_CAST, eval_to_timestamptz, SL_TIMESTAMPTZ, SL_TIMESTAMP), .coercion = SL_IMPLICIT,
     .prepare = prepare_timestamptz_cast},
    SL_CAST_ENTRY(SL_TIMESTAMP, SL_DATE, eval_to_date, SL_ASSIGNMENT),
    SL_CAST_ENTRY(SL_TIMESTAMP, SL_TIME, eval_to_time, SL_ASSIGNMENT),
    SL_CAST_ENTRY(SL_TIMESTAMPTZ, SL_DATE, eval_to_date, SL_ASSIGNMENT),
    SL_CAST_ENTRY(SL_TIMESTAMPTZ, SL_TIME, eval_to_time, SL_ASSIGNMENT),
    SL_CAST_ENTRY(SL_TIMESTAMPTZ, SL_TIMETZ, eval_to_timetz, SL_ASSIGNMENT),
    SL_CAST_ENTRY(SL_TIMESTAMPTZ, SL_TIMESTAMP, eval_to_local_timestamp, SL_ASSIGNMENT),
    SL_CAST_ENTRY(SL_TIMETZ, SL_TIME, eval_timetz_to_time, SL_ASSIGNMENT),
    SL_CAST_ENTRY(SL_TIME, SL_INTERVAL, eval_time_to_interval, SL_IMPLICIT),
    SL_CAST_ENTRY(SL_INTERVAL, SL_TIME, eval_interval_to_time, SL_ASSIGNMENT),
    {},
};
