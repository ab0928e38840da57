/* value_fixture.h: parses the input as each type in a range, and aborts if a check in value_invariants.h fails. */
#pragma once
#include <stdio.h>
#include <stdlib.h>

#include "tests/unit/value_invariants.h"

/* data[0] selects the parse options; the remaining bytes are the cell. */
static inline int fuzz_types(sl_type_id first, sl_type_id last, const uint8_t *data, size_t size) {
    static sl_time_zone *zone;
    if (!zone) zone = sl_zone_open("America/Sao_Paulo", &(sl_error){});
    if (size < 2 || memchr(data + 1, 0, size - 1)) return 0;
    const sl_parse_options options = {
        data[0] % 3, data[0] >> 2 & 3, data[0] & 16 ? zone : nullptr, (data[0] >> 5) % 3, {{}, {}, 0}};
    const sl_text cell = {(const char *)data + 1, (uint32_t)size - 1, data[0] & 128 ? SL_TEXT_NATIVE : 0};
    sl_arena arena = {};
    for (sl_type_id id = first; id <= last; id++) {
        const sl_type type = sl_make_type(id);
        uint8_t state = SL_NULL;
        sl_value value;
        const char *violation = check_cell_invariants(&type, cell, options, &arena, &state, &value);
        if (!violation) continue;
        fprintf(stderr, "%s: %s\n", sl_types[id].name, violation);
        abort();
    }
    sl_arena_free(&arena);
    return 0;
}
