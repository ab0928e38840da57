
#include "base/memory.h"
#include "base/utf8.h"
#include "transform/report/summary.h"

enum { MAX_MESSAGES = 10, COUNT_WIDTH = 11 };

static const char *const COUNTS[] = {"read", "kept", "duplicate", "filtered", "rejected"};

static const char *get_text(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static json_int_t get_number(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

static void print_messages(sl_console *console, sl_log_level level, const json_t *messages) {
    const size_t count = json_array_size(messages);
    const char *last_fix = "";
    for (size_t i = 0; i < SL_MIN(count, (size_t)MAX_MESSAGES); i++) {
        const json_t *message = json_array_get(messages, i);
        const char *file = get_text(message, "file"), *fix = get_text(message, "fix");
        if (get_number(message, "line"))
            sl_log_message(console, level, "%s:%lld: %s", file, get_number(message, "line"),
                           get_text(message, "message"));
        else sl_log_message(console, level, "%s: %s", file, get_text(message, "message"));
        if (fix[0] && strcmp(fix, last_fix) != 0) sl_log_hint(console, level, "%s", fix);
        last_fix = fix;
    }
    if (count > MAX_MESSAGES)
        sl_log_message(console, level, "and %zu more, which " SL_SUMMARY_FILE " lists", count - MAX_MESSAGES);
}

static int get_display_width(const char *name) {
    int32_t width = 0, code = 0;
    for (uint32_t len = 0; (len = sl_utf8_decode(name, strlen(name), &code)); name += len)
        width += utf8proc_charwidth(code);
    return width;
}

static void print_row(sl_console *console, const char *name, int width, const json_t *counts) {
    sl_buffer line = {};
    sl_buffer_printf(&line, "%s%*s", name, width - get_display_width(name), "");
    for (size_t i = 0; i < SL_COUNT(COUNTS); i++) {
        if (counts) sl_buffer_printf(&line, "%*lld", COUNT_WIDTH, get_number(counts, COUNTS[i]));
        else sl_buffer_printf(&line, "%*s", COUNT_WIDTH, COUNTS[i]);
    }
    sl_log_message(console, SL_LOG_INFO, "%s", sl_buffer_to_string(&line));
    sl_buffer_free(&line);
}

/* Returns the counts alone, for --json. */
static json_t *print_tables(sl_console *console, json_t *tables) {
    json_t *brief = json_object();
    int width = get_display_width("table");
    for (void *iterator = json_object_iter(tables); iterator; iterator = json_object_iter_next(tables, iterator))
        width = SL_MAX(width, get_display_width(json_object_iter_key(iterator)));
    print_row(console, "table", width, nullptr);
    for (void *iterator = json_object_iter(tables); iterator; iterator = json_object_iter_next(tables, iterator)) {
        json_t *counts = json_object();
        for (size_t i = 0; i < SL_COUNT(COUNTS); i++)
            json_object_set(counts, COUNTS[i], json_object_get(json_object_iter_value(iterator), COUNTS[i]));
        print_row(console, json_object_iter_key(iterator), width, counts);
        json_object_set_new(brief, json_object_iter_key(iterator), counts);
    }
    return brief;
}

sl_status sl_print_summary(const sl_run_context *run, json_t *summary) {
    static const char *const repeated[] = {"verdict", "problems", "notices", "findings"};
    const json_t *findings = json_object_get(summary, "findings"), *problems = json_object_get(summary, "problems");
    const json_int_t new_count = get_number(findings, "rejected_new"),
                     rejected_count = new_count + get_number(findings, "rejected_open"),
                     other_count = get_number(findings, "others_new");
    for (size_t i = 0; i < SL_COUNT(repeated); i++)
        json_object_set(run->result, repeated[i], json_object_get(summary, repeated[i]));
    json_object_set_new(run->result, "tables", print_tables(run->console, json_object_get(summary, "tables")));
    print_messages(run->console, SL_LOG_WARNING, json_object_get(summary, "notices"));
    print_messages(run->console, SL_LOG_ERROR, problems);
    if (rejected_count)
        sl_log_message(run->console, run->strict ? SL_LOG_ERROR : SL_LOG_WARNING,
                       "%lld %s rejected and not yet corrected, %lld of them new", rejected_count,
                       rejected_count == 1 ? "row is" : "rows are", new_count);
    if (get_number(findings, "accepted"))
        sl_log_message(run->console, SL_LOG_INFO, "%lld accepted in " SL_CORRECTIONS_FILE,
                       get_number(findings, "accepted"));
    if (other_count)
        sl_log_message(run->console, SL_LOG_WARNING, "%lld new warning%s", other_count, other_count == 1 ? "" : "s");
    sl_log_message(run->console, SL_LOG_INFO,
                   rejected_count || other_count || json_array_size(problems)
                       ? "See " SL_HTML_REPORT_FILE ", or every finding in " SL_FINDINGS_FILE "."
                       : "Nothing needs a look. The report is " SL_HTML_REPORT_FILE ".");
    return json_array_size(problems) || (run->strict && rejected_count) ? SL_BAD_DATA : SL_OK;
}
