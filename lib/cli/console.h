/* console.h: thread-safe logging and progress display on standard error.
 * Control characters in messages are escaped, so that user data cannot inject terminal sequences. */
#pragma once
#include "base/buffer.h"

typedef struct sl_console sl_console;

typedef enum {
    SL_LOG_DEBUG,   /* only with --verbose */
    SL_LOG_INFO,    /* suppressed by --quiet */
    SL_LOG_WARNING, /* suppressed by --quiet; prefixed with the program name */
    SL_LOG_ERROR,   /* always shown; prefixed with the program name */
} sl_log_level;

/* Each call writes one line and appends the newline. */
SL_PRINTF(3, 4) void sl_log_message(sl_console *console, sl_log_level level, const char *format, ...);
SL_PRINTF(3, 4) void sl_log_hint(sl_console *console, sl_log_level level, const char *format, ...);

/* Progress bar with rate and remaining time. Drawn only on a terminal, and only after an initial delay. */
void sl_progress_start(sl_console *console, const char *label, uint64_t total_bytes);
void sl_progress_add(sl_console *console, uint64_t bytes);
void sl_progress_end(sl_console *console);

/* For the program runner (program.h). */

typedef enum { SL_QUIET, SL_NORMAL, SL_VERBOSE } sl_verbosity;

sl_console *sl_console_new(const char *program, sl_verbosity verbosity); /* borrows `program` */
void sl_console_free(sl_console *console);                               /* accepts NULL */
/* Logs the location, message and hint of `err`. A hint may have several lines. */
void sl_log_error(sl_console *console, sl_log_level level, const sl_error *err);
/* Appends `text` as valid UTF-8, escaping characters that move the cursor or reorder a line. */
void sl_escape_for_terminal(sl_buffer *out, sl_text text);
