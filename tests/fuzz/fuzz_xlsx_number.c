/* The input is a stored number, a newline and a number format. Without a format, 15 significant digits are kept. */
#include <math.h>
#include <stdlib.h>

#include "stage/formats/xlsx/number_format.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    sl_arena arena = {};
    char *stored = sl_arena_strdup(&arena, sl_make_text((const char *)data, size)), *format = strchrnul(stored, '\n');
    if (*format) *format++ = '\0';
    const sl_number_system system = {size & 1, size & 2};
    const sl_text text =
        sl_format_xlsx_number(sl_text_from_cstr(stored), sl_parse_number_format(format, &arena), system, &arena);
    if (!*format && (text.flags & SL_TEXT_NATIVE) && strspn(stored, "0123456789+-.eE") == strlen(stored)) {
        const double expected = strtod(stored, nullptr), actual = strtod(sl_arena_strdup(&arena, text), nullptr);
        if (isnormal(expected) && isfinite(actual) && fabs(actual / expected - 1) > 1e-14) abort();
    }
    sl_arena_free(&arena);
    return 0;
}
