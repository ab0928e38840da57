#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

sl_error *sl_error_set(sl_error *err, sl_status status, const char *format, ...) {
    sl_error new_error = {.status = status}; /* the arguments may point into *err */
    va_list args;
    va_start(args, format);
    vsnprintf(new_error.message, sizeof new_error.message, format, args);
    va_end(args);
    *err = new_error;
    return err;
}

sl_error *sl_error_set_errno(sl_error *err, const char *format, ...) {
    const int saved_errno = errno;
    char action[768];
    char reason[128];
    va_list args;
    va_start(args, format);
    vsnprintf(action, sizeof action, format, args);
    va_end(args);
    sl_error_set(err, SL_BAD_ENVIRONMENT, "%s: %s", action, strerror_r(saved_errno, reason, sizeof reason));
    if (saved_errno == ENOSPC || saved_errno == EDQUOT) sl_error_set_hint(err, "Free some disk space and run again.");
    errno = saved_errno;
    return err;
}

sl_error *sl_error_set_hint(sl_error *err, const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(err->hint, sizeof err->hint, format, args);
    va_end(args);
    return err;
}

sl_error *sl_error_set_location(sl_error *err, const char *file, int64_t line) {
    snprintf(err->file, sizeof err->file, "%s", file);
    err->line = line;
    return err;
}
