/* Reads TZif files (RFC 8536). The footer's rule is expanded over one 400-year cycle, after which the calendar repeats,
 * so every lookup is one index access and a short linear scan of one array. */
#include "types/time_zone.h"

#include <dirent.h>

#include "base/file.h"
#include "base/memory.h"
#include "types/calendar.h"
#include "types/text_cursor.h"

enum { HEADER_SIZE = 44, MAX_FILE_SIZE = 1 << 20, MAX_OFFSET = 26 * 3600, NAME_SIZE = 8 };
enum { CYCLE_START_YEAR = 2100, LAST_RULE_YEAR = CYCLE_START_YEAR + 401 };
enum { BUCKET_BITS = 44, BUCKET_COUNT = 1280 }; /* 204 days each, from 1800 to past LAST_RULE_YEAR */
constexpr int64_t INDEX_START = -73048 * SL_DAY;
constexpr int64_t CYCLE_LENGTH = SL_DAYS_IN_400_YEARS * SL_DAY;
constexpr int64_t CYCLE_START = 36525 * SL_DAY;

typedef struct {
    int64_t start;  /* in UTC */
    int64_t offset; /* east of UTC */
    char name[NAME_SIZE];
} period;

struct sl_time_zone {
    period *periods; /* the first starts before any valid time; the last is a sentinel after any */
    size_t period_count;
    uint32_t bucket_index[BUCKET_COUNT]; /* index of the period in effect two days before each bucket */
};

typedef struct {
    enum { BY_WEEK, BY_DAY_SKIPPING_LEAP, BY_DAY } kind;
    int64_t month, week, day, time;
    period next_period;
} transition_rule;

static void add_period(sl_time_zone *zone, period next) {
    if (!zone->period_count || next.start > zone->periods[zone->period_count - 1].start)
        *SL_APPEND(zone->periods, zone->period_count) = next;
    else if (next.start == zone->periods[zone->period_count - 1].start) zone->periods[zone->period_count - 1] = next;
}

static void set_period_name(period *target, const char *name, size_t len) {
    *sl_put_bytes(target->name, name, SL_MIN(len, NAME_SIZE - 1)) = '\0';
}

static bool consume_duration(sl_text_cursor *in, int64_t *out) {
    const bool negative = !sl_consume_byte(in, '+') && sl_consume_byte(in, '-');
    int64_t hours = 0, minutes = 0, seconds = 0;
    if (!sl_consume_digits(in, 3, &hours)) return false;
    if (sl_consume_byte(in, ':')) sl_consume_digits(in, 2, &minutes);
    if (sl_consume_byte(in, ':')) sl_consume_digits(in, 2, &seconds);
    *out = (hours * SL_HOUR + minutes * SL_MINUTE + seconds * SL_SECOND) * (negative ? -1 : 1);
    return true;
}

/* Consumes a name and an optional offset, which is positive west of UTC in POSIX. */
static bool consume_period(sl_text_cursor *in, period *out) {
    sl_text name = sl_consume_letters(in);
    if (!name.len && sl_consume_byte(in, '<')) {
        for (name.data = in->pos; !sl_cursor_at_end(in) && *in->pos != '>'; in->pos++) name.len++;
        sl_consume_byte(in, '>');
    }
    set_period_name(out, name.data, name.len);
    int64_t west = 0;
    if (consume_duration(in, &west)) out->offset = -west;
    return name.len && sl_unsigned_abs(out->offset) <= MAX_OFFSET * SL_SECOND;
}

static bool consume_rule(sl_text_cursor *in, transition_rule *out) {
    if (!sl_consume_byte(in, ',')) return false;
    out->kind = sl_consume_byte(in, 'M') ? BY_WEEK : sl_consume_byte(in, 'J') ? BY_DAY_SKIPPING_LEAP : BY_DAY;
    if (out->kind == BY_WEEK &&
        !(sl_consume_digits(in, 2, &out->month) && out->month >= 1 && out->month <= 12 && sl_consume_byte(in, '.') &&
          sl_consume_digits(in, 1, &out->week) && sl_consume_byte(in, '.')))
        return false;
    out->time = 2 * SL_HOUR;
    return sl_consume_digits(in, 3, &out->day) && (!sl_consume_byte(in, '/') || consume_duration(in, &out->time));
}

static period apply_rule(const transition_rule *rule, int32_t year, int64_t offset_before) {
    int64_t day = sl_days_from_civil((sl_civil_date){year, rule->kind == BY_WEEK ? (int32_t)rule->month : 1, 1});
    if (rule->kind == BY_WEEK) {
        const int64_t day_offset = sl_floor_modulo(rule->day - sl_get_weekday(day), 7) + 7 * (rule->week - 1);
        day += day_offset < sl_get_month_length(year, (int32_t)rule->month) ? day_offset : day_offset - 7;
    } else {
        day += rule->day;
        if (rule->kind == BY_DAY_SKIPPING_LEAP && (rule->day < 60 || sl_get_month_length(year, 2) == 28)) day--;
    }
    period next = rule->next_period;
    next.start = day * SL_DAY + rule->time - offset_before;
    return next;
}

/* Expands a footer such as CST6CDT,M3.2.0,M11.1.0. Without a rule, the last period continues indefinitely. */
static bool expand_footer(sl_time_zone *zone, sl_text_cursor in) {
    transition_rule daylight = {}, standard = {};
    if (!sl_consume_byte(&in, '\n')) return false;
    if (sl_consume_byte(&in, '\n')) return true;
    if (!consume_period(&in, &standard.next_period)) return false;
    if (sl_consume_byte(&in, '\n')) return true;
    daylight.next_period.offset = standard.next_period.offset + SL_HOUR;
    if (!consume_period(&in, &daylight.next_period) || !consume_rule(&in, &daylight) || !consume_rule(&in, &standard))
        return false;
    const int64_t last = SL_MAX(zone->periods[zone->period_count - 1].start, INDEX_START);
    for (int32_t year = sl_civil_from_days(last / SL_DAY).year - 1; year <= LAST_RULE_YEAR; year++) {
        const period a = apply_rule(&daylight, year, standard.next_period.offset),
                     b = apply_rule(&standard, year, daylight.next_period.offset);
        add_period(zone, a.start < b.start ? a : b);
        add_period(zone, a.start < b.start ? b : a);
    }
    return true;
}

static uint64_t load_big_endian(const char *pos, size_t size) {
    uint64_t number = 0;
    for (size_t i = 0; i < size; i++) number = number << 8 | (uint8_t)pos[i];
    return number;
}

typedef struct {
    const char *times, *type_indexes, *types, *names;
    size_t time_count, type_count, names_size, leap_count;
} tzif_block;

static bool consume_block(sl_text_cursor *in, size_t time_size, tzif_block *out) {
    if (in->end - in->pos < HEADER_SIZE || memcmp(in->pos, "TZif", 4) != 0) return false;
    const size_t indicator_count = load_big_endian(in->pos + 20, 4) + load_big_endian(in->pos + 24, 4);
    out->leap_count = load_big_endian(in->pos + 28, 4);
    out->time_count = load_big_endian(in->pos + 32, 4);
    out->type_count = load_big_endian(in->pos + 36, 4);
    out->names_size = load_big_endian(in->pos + 40, 4);
    const size_t size = HEADER_SIZE + out->time_count * (time_size + 1) + out->type_count * 6 + out->names_size +
                        out->leap_count * (time_size + 4) + indicator_count;
    if (size > (size_t)(in->end - in->pos)) return false;
    out->times = in->pos + HEADER_SIZE;
    out->type_indexes = out->times + out->time_count * time_size;
    out->types = out->type_indexes + out->time_count;
    out->names = out->types + out->type_count * 6;
    in->pos += size;
    return true;
}

static bool add_transition(sl_time_zone *zone, const tzif_block *data, size_t type_index, int64_t start) {
    if (type_index >= data->type_count) return false;
    const int32_t offset = (int32_t)load_big_endian(data->types + type_index * 6, 4);
    const size_t name_offset = (uint8_t)data->types[type_index * 6 + 5];
    if (name_offset >= data->names_size || sl_unsigned_abs(offset) > MAX_OFFSET) return false;
    period next = {.start = start, .offset = offset * SL_SECOND};
    set_period_name(&next, data->names + name_offset,
                    strnlen(data->names + name_offset, data->names_size - name_offset));
    add_period(zone, next);
    return true;
}

static bool read_periods(sl_time_zone *zone, sl_text file) {
    sl_text_cursor in = sl_cursor_init(file);
    tzif_block data;
    if (!consume_block(&in, 4, &data) || !consume_block(&in, 8, &data) || data.leap_count) return false;
    if (!add_transition(zone, &data, 0, INT64_MIN / 2)) return false;
    for (size_t i = 0; i < data.time_count; i++) {
        const int64_t unix_time = (int64_t)load_big_endian(data.times + 8 * i, 8);
        if (unix_time >= CYCLE_START / SL_SECOND + SL_UNIX_EPOCH_OFFSET) break;
        const int64_t start = (SL_MAX(unix_time, INT64_MIN / 4 / SL_SECOND) - SL_UNIX_EPOCH_OFFSET) * SL_SECOND;
        if (!add_transition(zone, &data, (uint8_t)data.type_indexes[i], start)) return false;
    }
    return expand_footer(zone, in);
}

static void index_periods(sl_time_zone *zone) {
    add_period(zone, (period){.start = INT64_MAX / 2});
    uint32_t index = 0;
    for (int64_t bucket = 0; bucket < BUCKET_COUNT; bucket++) {
        while (zone->periods[index + 1].start <= INDEX_START + (bucket << BUCKET_BITS) - 2 * SL_DAY) index++;
        zone->bucket_index[bucket] = index;
    }
}

/* Appends to `path` the entry of that directory that matches `name`, ignoring case. Returns false if none does. */
static bool append_path_component(sl_buffer *path, sl_text name) {
    DIR *directory = opendir(sl_buffer_to_string(path));
    if (!directory) return false;
    const struct dirent *entry = nullptr;
    while ((entry = readdir(directory)))
        if (entry->d_name[0] != '.' && strlen(entry->d_name) == name.len &&
            !strncasecmp(entry->d_name, name.data, name.len))
            break;
    if (entry) sl_buffer_printf(path, "/%s", entry->d_name);
    closedir(directory);
    return entry != nullptr;
}

const char *sl_get_zone_directory(void) {
    const char *directory = getenv("TZDIR");
    return directory && *directory ? directory : "/usr/share/zoneinfo";
}

static bool read_zone_file(const char *name, sl_buffer *file, sl_error *err) {
    const char *root = sl_get_zone_directory();
    sl_buffer path = {};
    sl_buffer_add_string(&path, root);
    bool found = strcasecmp(name, "localtime") != 0; /* results must not depend on the machine */
    for (const char *part = name; found && *part; part += strcspn(part, "/"), part += *part == '/')
        found = append_path_component(&path, sl_make_text(part, strcspn(part, "/")));
    found = found && sl_read_file(sl_buffer_to_string(&path), MAX_FILE_SIZE, file, err);
    sl_buffer_free(&path);
    return found;
}

sl_time_zone *sl_zone_open(const char *name, sl_error *err) {
    sl_time_zone *zone = sl_alloc(1, sizeof *zone);
    sl_buffer file = {};
    bool known = strcasecmp(name, "UTC") == 0;
    if (known) add_period(zone, (period){.start = INT64_MIN / 2, .name = "UTC"});
    else known = read_zone_file(name, &file, err) && read_periods(zone, sl_buffer_to_text(&file));
    sl_buffer_free(&file);
    if (known) {
        index_periods(zone);
        return zone;
    }
    sl_zone_free(zone);
    sl_error_set(err, SL_BAD_SETUP, "time zone \"%s\" is not known", name);
    sl_error_set_hint(err, "Use a name from the tzdata package, such as America/Sao_Paulo, Europe/Lisbon or UTC.");
    return nullptr;
}

void sl_zone_free(sl_time_zone *zone) {
    if (zone) free(zone->periods);
    free(zone);
}

/* Maps a time after the expanded 400-year cycle to its equivalent in that cycle. */
SL_INLINE int64_t reduce_to_cycle(int64_t time) {
    return time >= CYCLE_START + CYCLE_LENGTH ? CYCLE_START + (time - CYCLE_START) % CYCLE_LENGTH : time;
}

/* In local time, a period starts at start + its own offset. So a skipped time gets the offset from before the
 * transition, and a repeated time the offset from after it, as in PostgreSQL. */
SL_INLINE const period *find_period(const sl_time_zone *zone, int64_t time, bool is_local) {
    time = reduce_to_cycle(time);
    const period *current =
        zone->periods + (time < INDEX_START ? 0 : zone->bucket_index[(time - INDEX_START) >> BUCKET_BITS]);
    while (current[1].start + (is_local ? current[1].offset : 0) <= time) current++;
    return current;
}

int64_t sl_zone_to_utc(const sl_time_zone *zone, int64_t local) {
    return zone ? local - find_period(zone, local, true)->offset : local;
}

int64_t sl_zone_to_local(const sl_time_zone *zone, int64_t utc) {
    return zone ? utc + find_period(zone, utc, false)->offset : utc;
}

int64_t sl_zone_to_monotonic_local(const sl_time_zone *zone, int64_t utc) {
    if (!zone) return utc;
    const period *current = find_period(zone, utc, false);
    const period *last = zone->periods + zone->period_count - 2; /* before the sentinel */
    for (const period *next = current + (current == zone->periods); next <= SL_MIN(current + 1, last); next++) {
        const int64_t repeated_length = next[-1].offset - next->offset;
        const int64_t elapsed = reduce_to_cycle(utc) - (next->start - repeated_length);
        if (elapsed >= 0 && elapsed < 2 * repeated_length) return utc - elapsed + next[-1].offset + elapsed / 2;
    }
    return utc + current->offset;
}

const char *sl_zone_get_abbreviation(const sl_time_zone *zone, int64_t utc) {
    return zone ? find_period(zone, utc, false)->name : "UTC";
}

/* CST, IST, BST and AST each have two common meanings, so they are resolved only through a zone. */
static const struct {
    const char *names;
    int32_t minutes;
} common_abbreviations[] = {
    {"z utc gmt ut wet", 0}, {"brt art", -180},      {"brst", -120},     {"edt", -240},         {"est cdt", -300},
    {"mdt", -360},           {"mst pdt", -420},      {"pst akdt", -480}, {"akst", -540},        {"hst", -600},
    {"cet west", 60},        {"cest eet sast", 120}, {"eest msk", 180},  {"hkt sgt awst", 480}, {"jst kst", 540},
    {"aest", 600},           {"aedt", 660},          {"nzst", 720},      {"nzdt", 780},
};

bool sl_zone_resolve_abbreviation(const sl_time_zone *zone, sl_text abbreviation, int64_t local, int32_t *offset) {
    static const int64_t day_offsets[] = {0, -91, 91, -182, 182};
    for (size_t i = 0; zone && i < SL_COUNT(day_offsets); i++) {
        const period *nearby = find_period(zone, local + day_offsets[i] * SL_DAY, true);
        if (!sl_is_word_in_list(abbreviation, nearby->name)) continue;
        *offset = (int32_t)(nearby->offset / SL_SECOND);
        return true;
    }
    for (size_t i = 0; i < SL_COUNT(common_abbreviations); i++) {
        if (!sl_is_word_in_list(abbreviation, common_abbreviations[i].names)) continue;
        *offset = common_abbreviations[i].minutes * 60;
        return true;
    }
    return false;
}
