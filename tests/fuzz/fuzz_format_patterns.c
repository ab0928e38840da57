/* Splits the input at the first newline into a value and a pattern for to_char, to_timestamp and to_number. */
#include <stdlib.h>
#include <utf8proc.h>

#include "tests/unit/expr_fixture.h"

static expr_fixture fixture;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const calls[] = {"to_timestamp(cell, pattern)",      "to_number(cell, pattern)",
                                        "to_char(cell::numeric, pattern)",  "to_char(cell::real, pattern)",
                                        "to_char(cell::interval, pattern)", "to_char(cell::timestamptz, pattern)"};
    const uint8_t *line_end = memchr(data, '\n', size);
    if (!line_end || memchr(data, 0, size)) return 0;
    utf8proc_ssize_t codepoint_count = utf8proc_decompose(data, (utf8proc_ssize_t)size, nullptr, 0, 0);
    if (codepoint_count < 0) return 0; /* cells are always UTF-8 */
    fixture_init(&fixture, 1, nullptr);
    char *cell = sl_arena_strdup(&fixture.arena, sl_make_text((const char *)data, size));
    cell[line_end - data] = '\0';
    fixture_add_column(&fixture, "cell", "text", (const char *[SL_BATCH_ROWS]){cell});
    fixture_add_column(&fixture, "pattern", "text", (const char *[SL_BATCH_ROWS]){cell + (line_end - data) + 1});
    sl_expr *expr = fixture_compile(&fixture, calls[size % SL_COUNT(calls)], nullptr, &(sl_error){});
    if (!expr) abort();
    fixture_evaluate(&fixture, expr);
    sl_expr_free(expr);
    fixture_free(&fixture);
    return 0;
}
