#include "status/run_history.h"

#include "base/memory.h"
#include "status/alerts.h"
#include "json/file.h"

#define HISTORY_FILE SL_DATA_DIRECTORY "/history.json"

enum { FORMAT_VERSION = 1, MIN_GAP_SECONDS = 30 * 60, MIN_GAP_COUNT = 2 };

sl_run_history sl_run_history_read(int64_t now) {
    sl_run_history history = {};
    json_t *root = json_load_file(HISTORY_FILE, 0, nullptr), *times = nullptr;
    json_int_t first_time = 0;
    int format = 0, needs_review = 0;
    const bool ok = json_unpack(root, "{si sI so sI sI sI sb}", "format", &format, "first_time", &first_time, "times",
                                &times, "staging_run", &history.staging_run_number, "rejected", &history.rejected_count,
                                "warnings", &history.warning_count, "needs_review", &needs_review) == 0 &&
                    format == FORMAT_VERSION;
    history.first_time = first_time;
    history.needs_review = needs_review;
    for (size_t i = 0; ok && i < json_array_size(times); i++)
        sl_run_history_add_run(&history, json_integer_value(json_array_get(times, i)));
    json_decref(root);
    return ok ? history : (sl_run_history){.first_time = now};
}

bool sl_run_history_write(const sl_run_history *history, sl_error *err) {
    json_t *times = json_array();
    for (size_t i = 0; i < history->time_count; i++) json_array_append_new(times, json_integer(history->times[i]));
    json_t *root =
        json_pack("{si sI so sI sI sI sb}", "format", FORMAT_VERSION, "first_time", (json_int_t)history->first_time,
                  "times", times, "staging_run", history->staging_run_number, "rejected", history->rejected_count,
                  "warnings", history->warning_count, "needs_review", history->needs_review);
    const bool ok = sl_replace_json_file(HISTORY_FILE, root, err);
    json_decref(root);
    return ok;
}

bool sl_run_history_add_run(sl_run_history *history, int64_t now) {
    while (history->time_count && history->times[history->time_count - 1] > now)
        history->time_count--; /* the clock was set back */
    if (history->time_count && now - history->times[history->time_count - 1] < MIN_GAP_SECONDS) return false;
    if (history->time_count == SL_MAX_HISTORY_RUNS)
        memmove(history->times, history->times + 1, --history->time_count * sizeof *history->times);
    history->times[history->time_count++] = now;
    return true;
}

int64_t sl_run_history_get_interval(const sl_run_history *history) {
    if (history->time_count <= MIN_GAP_COUNT) return 0;
    int64_t gaps[SL_MAX_HISTORY_RUNS];
    for (size_t i = 1; i < history->time_count; i++) gaps[i - 1] = history->times[i] - history->times[i - 1];
    return sl_compute_median(gaps, history->time_count - 1);
}
