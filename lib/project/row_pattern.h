/* row_pattern.h: the PCRE2 regular expression of `[source] skip_rows`. */
#pragma once
#include "base/error.h"
#include "base/text.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/* Returns a pattern that threads may share, or NULL with SL_BAD_SETUP. Release with pcre2_code_free. */
pcre2_code *sl_row_pattern_compile(const char *pattern, sl_error *err);
