#include "load/status_recording.h"

#include <stdio.h>

#include "base/memory.h"
#include "status/run_status.h"

enum { MAX_MESSAGE_SIZE = 8192 };

/* Appends the lines of `text` as valid UTF-8 without control characters. */
static void add_lines(sl_buffer *message, const char *text) {
    while (*text) {
        const size_t len = strcspn(text, "\n");
        if (message->len) sl_buffer_add_byte(message, '\n');
        sl_escape_for_terminal(message, sl_make_text(text, len));
        text += len + (text[len] == '\n');
    }
}

static void describe_error(sl_buffer *message, const sl_error *err) {
    sl_buffer text = {};
    if (*err->file && err->line) sl_buffer_printf(&text, "%s:%lld: ", err->file, (long long)err->line);
    else if (*err->file) sl_buffer_printf(&text, "%s: ", err->file);
    sl_buffer_printf(&text, "%s\n%s", err->message, err->hint);
    add_lines(message, sl_buffer_to_string(&text));
    sl_buffer_free(&text);
}

/* Returns a copy of `tables`, the result of --json, with only the counts of changed rows. */
static json_t *copy_change_counts(json_t *tables) {
    static const char *const keys[] = {"inserted", "updated", "deleted"};
    json_t *copy = json_object();
    for (void *iterator = json_object_iter(tables); iterator; iterator = json_object_iter_next(tables, iterator)) {
        json_t *counts = json_object();
        for (size_t i = 0; i < SL_COUNT(keys); i++)
            json_object_set(counts, keys[i], json_object_get(json_object_iter_value(iterator), keys[i]));
        json_object_set_new(copy, json_object_iter_key(iterator), counts);
    }
    return copy;
}

static void record_load_result(const sl_run_context *run, const sl_project *project, sl_status exit_code,
                               const sl_error *err) {
    sl_error status_error = {};
    json_t *tables = json_object_get(run->result, "tables");
    json_t *counts = tables ? copy_change_counts(tables) : nullptr;
    sl_buffer message = {};
    if (err->status) describe_error(&message, err);
    else add_lines(&message, "The rows were loaded, but the warehouse needs attention. Run load to see its warnings.");
    const sl_step_result result = {.step = "load", .exit_code = exit_code, .message = sl_buffer_to_string(&message)};
    if (!sl_status_record_load(project, result, counts, &status_error))
        sl_log_error(run->console, SL_LOG_WARNING, &status_error);
    sl_buffer_free(&message);
    json_decref(counts);
}

sl_status sl_run_recorded_load(const sl_run_context *run, sl_load_request request, sl_error *err) {
    /* A dry run has no ledger, nor has a run outside a project. */
    const bool is_recorded = run->ledger != nullptr;
    sl_error status_error = {};
    if (is_recorded && !sl_status_start_run("load", &status_error))
        sl_log_error(run->console, SL_LOG_WARNING, &status_error);
    sl_project *project = sl_project_open(err);
    const sl_status exit_code = project ? sl_run_load(run, project, request, err) : err->status;
    if (is_recorded) record_load_result(run, project, exit_code, err);
    sl_project_free(project);
    return exit_code;
}

static void print_verdict(const json_t *status) {
    const json_t *alerts = json_object_get(status, "alerts");
    sl_buffer lines = {};
    for (size_t i = 0; i <= json_array_size(alerts); i++) {
        const char *line = json_string_value(i ? json_object_get(json_array_get(alerts, i - 1), "message")
                                               : json_object_get(status, "verdict"));
        if (line) sl_escape_for_terminal(&lines, sl_text_from_cstr(line));
        sl_buffer_add_byte(&lines, '\n');
    }
    fputs(sl_buffer_to_string(&lines), stdout);
    sl_buffer_free(&lines);
}

static bool record_step_result(const char *step, sl_status exit_code, sl_error *err) {
    char input[MAX_MESSAGE_SIZE];
    input[fread(input, 1, sizeof input - 1, stdin)] = '\0';
    sl_buffer message = {};
    add_lines(&message, input);
    json_t *status = sl_status_record_step(
        (sl_step_result){.step = step, .exit_code = exit_code, .message = sl_buffer_to_string(&message)}, err);
    const bool ok = status != nullptr;
    if (ok) print_verdict(status);
    json_decref(status);
    sl_buffer_free(&message);
    return ok;
}

sl_status sl_record_nightly_step(const sl_run_context *run, const char *step, sl_error *err) {
    const char *exit_text = run->operands.count ? run->operands.items[0] : "0";
    if (!*step || step[strspn(step, "abcdefghijklmnopqrstuvwxyz")] || run->operands.count > 1 || *exit_text < '0' ||
        *exit_text > '3' || exit_text[1])
        return sl_error_set(err, SL_BAD_SETUP, "--record takes a step's name, and optionally an exit code from 0 to 3")
            ->status;
    const bool ok = run->operands.count            ? record_step_result(step, (sl_status)(*exit_text - '0'), err)
                    : strcmp(step, "nightly") == 0 ? sl_status_start_run(step, err)
                                                   : sl_status_start_step(step, err);
    return ok ? SL_OK : err->status;
}
