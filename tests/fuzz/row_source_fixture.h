/* row_source_fixture.h: helpers shared by the xlsx and JSON export fuzzers. */
#pragma once
#include "stage/formats/row_source_util.h"
#include "tests/unit/container_fixtures.h"

/* Appends `data` to `out`, expanding each byte >= 0x80 to one of `tokens`, so that a fuzzer reaches deep parser states
 * without a seed corpus. */
static inline void expand_tokens(sl_buffer *out, const uint8_t *data, size_t size, const char *const *tokens,
                                 size_t token_count) {
    for (size_t i = 0; i < size; i++) {
        if (data[i] >= 0x80 && data[i] - 0x80U < token_count) sl_buffer_add_string(out, tokens[data[i] - 0x80]);
        else sl_buffer_add_byte(out, (char)data[i]);
    }
}

/* Aborts if `output` contains invalid text, unless it has a malformed row, which is rendered with `!`. */
static inline void check_valid_text(const sl_buffer *output) {
    if (!memchr(output->data, '!', output->len) && !sl_is_valid_cell_text(sl_buffer_to_text(output))) abort();
}
