#include "cli/console.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/utf8.h"
#include "cli/progress.h"
#include "cli/resource_limits.h"

#define ERASE_LINE "\r\033[K"

static const double FIRST_DRAW_DELAY = 0.5, REDRAW_INTERVAL = 0.1; /* seconds */

struct sl_console {
    const char *program;
    sl_verbosity verbosity;
    bool is_terminal, use_color;
    pthread_mutex_t lock; /* guards standard error and the fields below */
    sl_buffer label;
    sl_progress progress; /* its label points into `label` */
    double start_time, next_draw_time;
    bool progress_active, bar_visible;
};

sl_console *sl_console_new(const char *program, sl_verbosity verbosity) {
    const char *term = getenv("TERM");
    const char *no_color = getenv("NO_COLOR");
    sl_console *console = sl_alloc(1, sizeof *console);
    console->program = program;
    console->verbosity = verbosity;
    console->is_terminal = isatty(STDERR_FILENO) && !(term && strcmp(term, "dumb") == 0);
    console->use_color = console->is_terminal && !(no_color && *no_color);
    pthread_mutex_init(&console->lock, nullptr);
    return console;
}

void sl_console_free(sl_console *console) {
    if (!console) return;
    sl_progress_end(console);
    pthread_mutex_destroy(&console->lock);
    sl_buffer_free(&console->label);
    free(console);
}

static bool is_unsafe_character(int32_t code_point) {
    const bool breaks_or_reorders =
        (code_point >= 0x2028 && code_point <= 0x202E) || (code_point >= 0x2066 && code_point <= 0x2069);
    return code_point < ' ' || (code_point >= 0x7F && code_point <= 0x9F) || breaks_or_reorders;
}

void sl_escape_for_terminal(sl_buffer *out, sl_text text) {
    for (size_t pos = 0; pos < text.len;) {
        const char *bytes = text.data + pos;
        int32_t code_point = 0;
        const uint32_t len = sl_utf8_decode(bytes, text.len - pos, &code_point);
        if (len > 0 && !is_unsafe_character(code_point)) sl_buffer_add(out, bytes, len);
        else if (len > 1) sl_buffer_printf(out, "\\u%04X", (unsigned)code_point);
        else if (*bytes == '\n') sl_buffer_add_string(out, "\\n");
        else if (*bytes == '\r') sl_buffer_add_string(out, "\\r");
        else if (*bytes == '\t') sl_buffer_add_string(out, "\\t");
        else sl_buffer_printf(out, "\\x%02X", (uint8_t)*bytes);
        pos += len > 0 ? len : 1;
    }
}

static void erase_bar(sl_console *console) {
    if (console->bar_visible) fputs(ERASE_LINE, stderr);
    console->bar_visible = false;
}

static bool is_level_enabled(const sl_console *console, sl_log_level level) {
    return level == SL_LOG_ERROR || console->verbosity >= (level == SL_LOG_DEBUG ? SL_VERBOSE : SL_NORMAL);
}

/* Writes `lines` in one call, so that output of threads and processes does not interleave, and frees it. */
static void write_lines(sl_console *console, sl_buffer *lines) {
    pthread_mutex_lock(&console->lock);
    erase_bar(console);
    fwrite(lines->data, 1, lines->len, stderr);
    pthread_mutex_unlock(&console->lock);
    sl_buffer_free(lines);
}

static void add_prefix(const sl_console *console, sl_buffer *line, const char *color, const char *prefix) {
    if (console->use_color) sl_buffer_printf(line, "\033[%sm%s:\033[0m ", color, prefix);
    else sl_buffer_printf(line, "%s: ", prefix);
}

SL_PRINTF(1, 0) static char *alloc_formatted(const char *format, va_list args) {
    char *text = nullptr;
    if (vasprintf(&text, format, args) < 0) sl_out_of_memory();
    return text;
}

void sl_log_message(sl_console *console, sl_log_level level, const char *format, ...) {
    if (!is_level_enabled(console, level)) return;
    va_list args;
    va_start(args, format);
    char *text = alloc_formatted(format, args);
    va_end(args);
    sl_buffer line = {};
    if (level >= SL_LOG_WARNING) add_prefix(console, &line, level == SL_LOG_ERROR ? "1;31" : "1;33", console->program);
    sl_escape_for_terminal(&line, sl_text_from_cstr(text));
    sl_buffer_add_byte(&line, '\n');
    write_lines(console, &line);
    free(text);
}

void sl_log_hint(sl_console *console, sl_log_level level, const char *format, ...) {
    if (!is_level_enabled(console, level)) return;
    va_list args;
    va_start(args, format);
    char *text = alloc_formatted(format, args);
    va_end(args);
    sl_buffer lines = {};
    sl_buffer_add_string(&lines, "  ");
    add_prefix(console, &lines, "36", "hint");
    for (char *rest = text; rest;) {
        sl_escape_for_terminal(&lines, sl_text_from_cstr(strsep(&rest, "\n")));
        if (rest && !*rest) rest = nullptr;
        sl_buffer_add_string(&lines, rest ? "\n        " : "\n");
    }
    write_lines(console, &lines);
    free(text);
}

void sl_log_error(sl_console *console, sl_log_level level, const sl_error *err) {
    if (*err->file && err->line)
        sl_log_message(console, level, "%s:%lld: %s", err->file, (long long)err->line, err->message);
    else if (*err->file) sl_log_message(console, level, "%s: %s", err->file, err->message);
    else sl_log_message(console, level, "%s", err->message);
    if (*err->hint) sl_log_hint(console, level, "%s", err->hint);
}

void sl_progress_start(sl_console *console, const char *label, uint64_t total_bytes) {
    if (!console->is_terminal || console->verbosity == SL_QUIET) return;
    pthread_mutex_lock(&console->lock);
    console->label.len = 0;
    sl_escape_for_terminal(&console->label, sl_text_from_cstr(label));
    console->progress = (sl_progress){.label = sl_buffer_to_text(&console->label), .total_bytes = total_bytes};
    console->start_time = sl_get_monotonic_seconds();
    console->next_draw_time = console->start_time + (console->bar_visible ? 0 : FIRST_DRAW_DELAY);
    console->progress_active = true;
    pthread_mutex_unlock(&console->lock);
}

static void draw_bar(sl_console *console, double now) {
    struct winsize size = {};
    const size_t width = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
    console->progress.elapsed_seconds = now - console->start_time;
    sl_buffer line = {};
    sl_buffer_add_string(&line, ERASE_LINE);
    sl_progress_draw(&console->progress, width - 1, &line);
    fwrite(line.data, 1, line.len, stderr);
    sl_buffer_free(&line);
    console->bar_visible = true;
    console->next_draw_time = now + REDRAW_INTERVAL;
}

void sl_progress_add(sl_console *console, uint64_t bytes) {
    if (!console->is_terminal) return;
    const double now = sl_get_monotonic_seconds();
    pthread_mutex_lock(&console->lock);
    console->progress.done_bytes += bytes;
    if (console->progress_active && now >= console->next_draw_time) draw_bar(console, now);
    pthread_mutex_unlock(&console->lock);
}

void sl_progress_end(sl_console *console) {
    pthread_mutex_lock(&console->lock);
    erase_bar(console);
    console->progress_active = false;
    pthread_mutex_unlock(&console->lock);
}
