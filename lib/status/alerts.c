#include "status/alerts.h"

#include <inttypes.h>
#include <time.h>

#include "base/memory.h"

enum { MINUTE = 60, HOUR = 60 * MINUTE, DAY = 24 * HOUR };
enum { BASELINE_ARRIVAL_COUNT = 7, MAX_VOLUME_FACTOR = 5, MAX_UNKNOWN_FILE_ALERTS = 20 };

/* The files of one source in one staging run. */
typedef struct {
    uint32_t run_number;
    int64_t time, row_count;
    bool has_held_file; /* row_count is then incomplete */
} arrival;

typedef struct {
    arrival *items; /* oldest first */
    size_t count;
} arrival_list;

typedef struct {
    const sl_staging *staging;
    sl_multimap entries_by_source;
    sl_alert_context context;
    sl_arena arena;
    json_t *alerts;
} alert_state;

static int compare_integers(const void *left, const void *right) {
    const int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

int64_t sl_compute_median(int64_t *values, size_t count) {
    qsort(values, count, sizeof *values, compare_integers);
    return values[count / 2];
}

static void add_alert(const alert_state *s, const char *rule, const char *verdict, const char *subject_key,
                      const char *subject, const char *message) {
    json_array_append_new(s->alerts, json_pack("{ss ss ss ss}", "rule", rule, "verdict", verdict, subject_key, subject,
                                               "message", message));
}

static int64_t get_run_time(const sl_staging *staging, uint32_t run_number) {
    struct tm utc = {};
    return strptime(staging->run_times[run_number - 1], "%Y-%m-%dT%H:%M:%SZ", &utc) ? timegm(&utc) : 0;
}

static const char *format_duration(int64_t seconds, sl_arena *arena) {
    const int64_t unit = seconds >= 3 * DAY ? DAY : seconds >= 2 * HOUR ? HOUR : MINUTE;
    const int64_t count = (seconds + unit / 2) / unit;
    const char *name = unit == DAY ? "day" : unit == HOUR ? "hour" : "minute";
    return sl_arena_printf(arena, "%" PRId64 " %s%s", count, name, count == 1 ? "" : "s");
}

static void check_unknown_files(alert_state *s, const sl_project *project) {
    const char *last_file = nullptr;
    size_t count = 0;
    for (size_t i = 0; i < s->staging->entry_count; i++) {
        const sl_manifest_entry *entry = &s->staging->entries[i];
        if (entry->source || sl_find_hold_note(entry) || sl_project_ignores_file(project, entry->file)) continue;
        last_file = entry->file;
        if (++count > MAX_UNKNOWN_FILE_ALERTS) continue;
        add_alert(s, "unknown_file", "act", "file", entry->file,
                  sl_arena_printf(&s->arena,
                                  "\"%s\" matches no source, so it was not read. Add a pattern for it to \"files\" "
                                  "in " SL_SOURCES_DIRECTORY "/NAME.ini, or to \"ignore\" in " SL_PIPELINE_FILE ".",
                                  entry->file));
    }
    if (count > MAX_UNKNOWN_FILE_ALERTS)
        add_alert(
            s, "unknown_file", "act", "file", last_file,
            sl_arena_printf(&s->arena, "%zu files in all match no source; the findings list each of them.", count));
}

static arrival_list list_arrivals(alert_state *s, const sl_source *source) {
    arrival_list list = {};
    const sl_indexes entries = sl_multimap_find(&s->entries_by_source, sl_text_from_cstr(source->name));
    for (size_t i = 0; i < entries.count; i++) {
        const sl_manifest_entry *entry = &s->staging->entries[entries.items[i]];
        if (!list.count || list.items[list.count - 1].run_number != entry->run_number)
            *SL_ARENA_APPEND(&s->arena, list.items, list.count) =
                (arrival){.run_number = entry->run_number, .time = get_run_time(s->staging, entry->run_number)};
        arrival *last = &list.items[list.count - 1];
        last->row_count += (int64_t)(entry->rows_file.row_count + entry->malformed_file.row_count);
        last->has_held_file |= sl_find_hold_note(entry) != nullptr;
    }
    return list;
}

static void check_expected_interval(alert_state *s, const sl_source *source, arrival_list arrivals) {
    /* Every table has a source, also one that no export is meant to fill. */
    if (!arrivals.count && source->inherits_expect_every) return;
    int64_t since = s->context.first_run_time;
    if (arrivals.count) since = arrivals.items[arrivals.count - 1].time;
    else if (s->staging->run_count) since = SL_MIN(since, get_run_time(s->staging, 1));
    /* A scheduled run may start slightly less than one interval after the previous one staged its exports. */
    const int64_t tolerance = SL_MIN(source->expect_every_seconds / 100, 15 * MINUTE);
    const int64_t elapsed = s->context.now - since;
    if (elapsed <= source->expect_every_seconds - tolerance) return;
    add_alert(s, "overdue", "act", "source", source->name,
              sl_arena_printf(&s->arena, "Source \"%s\" has had no new export for %s, and one is expected every %s.",
                              source->name, format_duration(elapsed, &s->arena),
                              format_duration(source->expect_every_seconds, &s->arena)));
}

static void check_longest_gap(alert_state *s, const sl_source *source, arrival_list arrivals) {
    if (arrivals.count < BASELINE_ARRIVAL_COUNT) return;
    int64_t longest_gap = 0;
    for (size_t i = 1; i < arrivals.count; i++)
        longest_gap = SL_MAX(longest_gap, arrivals.items[i].time - arrivals.items[i - 1].time);
    const int64_t elapsed = s->context.now - arrivals.items[arrivals.count - 1].time;
    if (elapsed <= SL_MAX(2 * longest_gap, HOUR)) return;
    add_alert(s, "overdue", "act", "source", source->name,
              sl_arena_printf(&s->arena,
                              "Source \"%s\" has had no new export for %s, and its longest gap so far was %s. If that "
                              "is normal, set \"expect_every\" in %s.",
                              source->name, format_duration(elapsed, &s->arena),
                              format_duration(longest_gap, &s->arena), source->file));
}

/* Compares the last arrival with the median of the complete arrivals before it. */
static void check_volume(alert_state *s, const sl_source *source, arrival_list arrivals) {
    if (!arrivals.count) return;
    const arrival last = arrivals.items[arrivals.count - 1];
    int64_t row_counts[BASELINE_ARRIVAL_COUNT];
    size_t count = 0;
    for (size_t i = arrivals.count - 1; i-- && count < SL_COUNT(row_counts);)
        if (!arrivals.items[i].has_held_file) row_counts[count++] = arrivals.items[i].row_count;
    if (count < SL_COUNT(row_counts) || last.has_held_file || last.run_number <= s->context.loaded_run_number) return;
    const int64_t median = sl_compute_median(row_counts, count);
    if (!median || (2 * last.row_count >= median && last.row_count <= MAX_VOLUME_FACTOR * median)) return;
    add_alert(s, "volume", "look", "source", source->name,
              sl_arena_printf(&s->arena, "Source \"%s\" brought %" PRId64 " row%s, and usually brings %" PRId64 ".",
                              source->name, last.row_count, last.row_count == 1 ? "" : "s", median));
}

/* The snapshot of an external table has a note only if the last stage could not read the table. */
static void check_stale_snapshot(const alert_state *s, const sl_source *source) {
    const sl_indexes entries = sl_multimap_find(&s->entries_by_source, sl_text_from_cstr(source->name));
    for (size_t i = 0; i < entries.count; i++) {
        const sl_manifest_entry *entry = &s->staging->entries[entries.items[i]];
        if (entry->note_count) add_alert(s, "stale_snapshot", "look", "source", source->name, entry->notes[0].message);
    }
}

json_t *sl_compute_alerts(const sl_project *project, const sl_staging *staging, sl_alert_context context) {
    alert_state s = {.staging = staging,
                     .entries_by_source = sl_index_entries_by_source(staging),
                     .context = context,
                     .alerts = json_array()};
    check_unknown_files(&s, project);
    for (size_t i = 0; i < project->source_count; i++) {
        const sl_source *source = &project->sources[i];
        if (source->is_external) {
            check_stale_snapshot(&s, source);
            continue;
        }
        const arrival_list arrivals = list_arrivals(&s, source);
        if (source->expect_every_seconds > 0) check_expected_interval(&s, source, arrivals);
        else if (source->expect_every_seconds != SL_EXPECT_NEVER) check_longest_gap(&s, source, arrivals);
        check_volume(&s, source, arrivals);
    }
    sl_multimap_free(&s.entries_by_source);
    sl_arena_free(&s.arena);
    return s.alerts;
}
