#include "status/run_status.h"

#include <fcntl.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "page/page.h"
#include "status/alerts.h"
#include "status/run_history.h"
#include "json/file.h"

#define SUMMARY_FILE SL_REPORTS_DIRECTORY "/summary.json"
#define LOCK_FILE SL_DATA_DIRECTORY "/.status.lock"

static const char UNFINISHED_MESSAGE[] =
    "The run started and did not finish. Unless it is still running, run it again.";

static const char *get_string(const json_t *object, const char *key) {
    const char *string = json_string_value(json_object_get(object, key));
    return string ? string : "";
}

static json_int_t get_integer(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

static bool has_verdict(const json_t *object, const char *verdict) {
    return strcmp(get_string(object, "verdict"), verdict) == 0;
}

static void set_verdict(json_t *status, const char *verdict) {
    json_object_set_new(status, "verdict", json_string(verdict));
}

static void set_failure(json_t *status, const char *step, const char *message) {
    json_object_update_new(status, json_pack("{ss ss? ss}", "verdict", "act", "step", step, "message", message));
}

static json_t *create_status(const sl_run_history *history, time_t now) {
    struct tm utc;
    char text[32];
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &utc));
    const int64_t interval = sl_run_history_get_interval(history);
    return json_pack("{ss ss sn sb sn sn s{} s[] so? sn}", "time", text, "verdict", "ok", "exit", "loaded", false,
                     "step", "message", "tables", "alerts", "interval_seconds",
                     interval ? json_integer(interval) : nullptr, "report");
}

/* `project` is NULL after an invalid config, which leaves no alerts to compute. */
static void add_alerts(json_t *status, const sl_project *project, const sl_run_history *history, time_t now) {
    sl_error unused = {};
    sl_staging *staging = project ? sl_staging_open(&unused) : nullptr;
    const sl_alert_context context = {
        .now = now, .first_run_time = history->first_time, .loaded_run_number = (uint32_t)history->staging_run_number};
    json_t *alerts = staging ? sl_compute_alerts(project, staging, context) : json_array();
    for (size_t i = 0; i < json_array_size(alerts) && !has_verdict(status, "act"); i++)
        set_verdict(status, get_string(json_array_get(alerts, i), "verdict"));
    json_object_set_new(status, "alerts", alerts);
    sl_staging_free(staging);
}

/* summary.json calls the findings of the last staging run new until there is another, so they are compared with the
 * last load. Returns whether there are findings that it did not have, and updates `history`. */
static bool update_finding_counts(const json_t *summary, sl_run_history *history) {
    const json_t *findings = json_object_get(summary, "findings");
    const sl_run_history previous = *history;
    const json_int_t new_rejected_count = get_integer(findings, "rejected_new");
    history->staging_run_number = (json_int_t)json_array_size(json_object_get(summary, "runs"));
    history->rejected_count = new_rejected_count + get_integer(findings, "rejected_open");
    history->warning_count = get_integer(findings, "others_new");
    return history->rejected_count > previous.rejected_count || history->warning_count > previous.warning_count ||
           (history->staging_run_number != previous.staging_run_number &&
            (new_rejected_count || history->warning_count));
}

static void add_summary(json_t *status, sl_run_history *history) {
    sl_buffer text = {};
    if (sl_read_file(SUMMARY_FILE, 1024 * SL_MIB, &text, &(sl_error){})) {
        json_t *summary = json_loadb(text.data, text.len, 0, nullptr);
        json_object_set_new(status, "report",
                            json_string(sl_digest_format(sl_compute_digest(text.data, text.len)).text));
        if (update_finding_counts(summary, history) && has_verdict(status, "ok")) set_verdict(status, "look");
        const json_t *problem = json_array_get(json_object_get(summary, "problems"), 0);
        if (problem) {
            text.len = 0;
            sl_buffer_printf(&text, "%s: %s", get_string(problem, "file"), get_string(problem, "message"));
            set_failure(status, nullptr, sl_buffer_to_string(&text));
        }
        json_decref(summary);
    }
    sl_buffer_free(&text);
}

/* The lock serializes the writers of the two temporary files. Takes ownership of `status`. */
static bool write_status(json_t *status, sl_error *err) {
    int fd = -1;
    const bool ok = sl_create_directory(SL_REPORTS_DIRECTORY, err) && sl_create_directory(SL_DATA_DIRECTORY, err) &&
                    (((fd = open(LOCK_FILE, O_RDWR | O_CREAT | O_CLOEXEC, 0600)) >= 0 && flock(fd, LOCK_EX) == 0) ||
                     sl_fail_errno(err, "cannot lock " LOCK_FILE)) &&
                    sl_replace_json_file(SL_STATUS_FILE, status, err);
    if (!ok) unlink(SL_STATUS_FILE); /* it describes an earlier state */
    const bool is_embedded = sl_page_update_status(ok ? err : &(sl_error){});
    if (fd >= 0) close(fd);
    json_decref(status);
    return ok && is_embedded;
}

bool sl_status_start_run(const char *step, sl_error *err) {
    const time_t now = time(nullptr);
    sl_run_history history = sl_run_history_read(now);
    const bool is_new_run = sl_run_history_add_run(&history, now);
    json_t *status = create_status(&history, now);
    set_failure(status, step, UNFINISHED_MESSAGE);
    return write_status(status, err) && (!is_new_run || sl_run_history_write(&history, err));
}

bool sl_status_record_load(const sl_project *project, sl_step_result result, json_t *tables, sl_error *err) {
    const time_t now = time(nullptr);
    sl_run_history history = sl_run_history_read(now);
    json_t *status = create_status(&history, now);
    json_object_update_new(status, json_pack("{si sb}", "exit", (int)result.exit_code, "loaded", tables != nullptr));
    add_alerts(status, project, &history, now);
    if (tables) {
        json_object_set(status, "tables", tables);
        add_summary(status, &history);
    }
    if (result.exit_code) set_failure(status, result.step, result.message);
    history.needs_review = has_verdict(status, "look");
    /* In this order a kill between the two repeats a notification, and never loses one. */
    return write_status(status, err) && (!tables || sl_run_history_write(&history, err));
}

bool sl_status_start_step(const char *step, sl_error *err) {
    json_t *status = json_load_file(SL_STATUS_FILE, 0, nullptr);
    if (!status) return sl_status_start_run(step, err);
    if (!has_verdict(status, "act")) {
        set_failure(status, step, UNFINISHED_MESSAGE);
        json_object_set_new(status, "exit", json_null());
    }
    return write_status(status, err);
}

/* Whether `result` explains the run better than the recorded step. The step that prevented the load stays. */
static bool should_replace_step(const json_t *status, sl_step_result result) {
    if (!json_is_true(json_object_get(status, "loaded"))) return result.exit_code && !*get_string(status, "step");
    if (result.exit_code > SL_BAD_DATA) return result.exit_code > get_integer(status, "exit");
    return result.exit_code &&
           (!*get_string(status, "message") || strcmp(get_string(status, "step"), result.step) == 0);
}

json_t *sl_status_record_step(sl_step_result result, sl_error *err) {
    const time_t now = time(nullptr);
    const sl_run_history history = sl_run_history_read(now);
    json_t *status = json_load_file(SL_STATUS_FILE, 0, nullptr);
    if (!status) status = create_status(&history, now);
    json_t *previous = json_deep_copy(status);
    const bool is_loaded = json_is_true(json_object_get(status, "loaded"));
    if (json_is_null(json_object_get(status, "exit"))) {
        if (!is_loaded) {
            sl_project *project = sl_project_open(&(sl_error){});
            add_alerts(status, project, &history, now);
            sl_project_free(project);
        }
        if (is_loaded || result.exit_code) json_object_update_new(status, json_pack("{sn sn}", "step", "message"));
        set_verdict(status, !is_loaded ? "act" : history.needs_review ? "look" : "ok");
    }
    if (should_replace_step(status, result)) set_failure(status, result.step, result.message);
    const json_int_t exit_code = SL_MAX(get_integer(status, "exit"), (json_int_t)result.exit_code);
    json_object_set_new(status, "exit", json_integer(exit_code ? exit_code : has_verdict(status, "act")));
    const bool ok = json_equal(status, previous) || write_status(json_incref(status), err);
    json_decref(previous);
    if (ok) return status;
    json_decref(status);
    return nullptr;
}
