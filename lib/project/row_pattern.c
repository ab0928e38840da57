#include "project/row_pattern.h"

pcre2_code *sl_row_pattern_compile(const char *pattern, sl_error *err) {
    int error_code = 0;
    PCRE2_SIZE offset = 0;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED,
                                     PCRE2_UTF | PCRE2_UCP | PCRE2_MATCH_INVALID_UTF, &error_code, &offset, nullptr);
    if (code) return code;
    char reason[200];
    pcre2_get_error_message(error_code, (PCRE2_UCHAR *)reason, sizeof reason);
    sl_error_set(err, SL_BAD_SETUP, "\"skip_rows\" is not a valid regular expression: %s at offset %zu", reason,
                 offset);
    sl_error_set_hint(err, "Put a backslash before each of ( ) [ * + ? that is meant literally.");
    return nullptr;
}
