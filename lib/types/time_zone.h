/* time_zone.h: a time zone from the system's tz database. Immutable after opening, so threads may share it.
 * Times are finite, in microseconds since 2000-01-01 00:00. A NULL zone is UTC. */
#pragma once
#include "base/error.h"
#include "base/text.h"

typedef struct sl_time_zone sl_time_zone;

/* Returns the directory of the database: $TZDIR, by default /usr/share/zoneinfo. */
const char *sl_get_zone_directory(void);
/* `name` is case-insensitive. */
sl_time_zone *sl_zone_open(const char *name, sl_error *err); /* returns NULL and sets *err on failure */
void sl_zone_free(sl_time_zone *zone);                       /* accepts NULL */
/* A local time that a daylight saving transition skips or repeats is resolved as in PostgreSQL. */
int64_t sl_zone_to_utc(const sl_time_zone *zone, int64_t local);
int64_t sl_zone_to_local(const sl_time_zone *zone, int64_t utc);
/* As sl_zone_to_local, but monotonic: where a transition repeats a range of local times, both occurrences are mapped
 * into that range at half scale. */
int64_t sl_zone_to_monotonic_local(const sl_time_zone *zone, int64_t utc);
/* Returns the zone's abbreviation at the time `utc`: CEST, -03. */
const char *sl_zone_get_abbreviation(const sl_time_zone *zone, int64_t utc);
/* Sets *offset to the seconds east of UTC for `abbreviation`: as `zone` uses it around the time `local`, or else by its
 * single common meaning. Returns false if neither applies. */
bool sl_zone_resolve_abbreviation(const sl_time_zone *zone, sl_text abbreviation, int64_t local, int32_t *offset);
