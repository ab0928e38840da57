/* error.h: the error that is propagated to main. The struct owns copies of its strings, so it outlives cleanup. */
#pragma once
#include <stdint.h>

#define SL_PRINTF(format_index, first_argument_index) [[gnu::format(printf, format_index, first_argument_index)]]

/* The values are also the exit codes of the programs. */
typedef enum { SL_OK = 0, SL_BAD_DATA = 1, SL_BAD_SETUP = 2, SL_BAD_ENVIRONMENT = 3 } sl_status;

typedef struct {
    sl_status status;
    char message[1024], hint[2048];
    char file[512]; /* empty if not applicable */
    int64_t line;   /* 1-based; 0 if not applicable */
} sl_error;

SL_PRINTF(3, 4) sl_error *sl_error_set(sl_error *err, sl_status status, const char *format, ...);
/* Sets SL_BAD_ENVIRONMENT, with the formatted message followed by strerror(errno). */
SL_PRINTF(2, 3) sl_error *sl_error_set_errno(sl_error *err, const char *format, ...);
SL_PRINTF(2, 3) sl_error *sl_error_set_hint(sl_error *err, const char *format, ...);
sl_error *sl_error_set_location(sl_error *err, const char *file, int64_t line);

static inline bool sl_return_false(const sl_error *) { return false; }

/* Each evaluates to false in a way that static analyzers can see: `return sl_fail(...)`. Set the hint and the location
 * after the message. */
#define sl_fail(...) sl_return_false(sl_error_set(__VA_ARGS__))
#define sl_fail_errno(...) sl_return_false(sl_error_set_errno(__VA_ARGS__))
#define sl_fail_hint(...) sl_return_false(sl_error_set_hint(__VA_ARGS__))
#define sl_fail_at(...) sl_return_false(sl_error_set_location(__VA_ARGS__))
