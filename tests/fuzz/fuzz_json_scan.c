/* Any input that the scanner accepts can be traversed fully, and the scanner accepts all that jansson accepts. */
#include <jansson.h>
#include <stdlib.h>

#include "json/scan.h"

static void traverse_value(sl_json value, sl_arena *arena) {
    if (sl_json_get_text(value, arena).len > value.source.len) abort();
    if (value.kind != SL_JSON_ARRAY && value.kind != SL_JSON_OBJECT) return;
    sl_json_cursor cursor = sl_json_enter(value);
    sl_json name, child;
    while (value.kind == SL_JSON_ARRAY ? sl_json_next_element(&cursor, &child)
                                       : sl_json_next_member(&cursor, &name, &child))
        traverse_value(child, arena);
    if (!sl_json_is_at_end(cursor)) abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    sl_arena arena = {};
    sl_json value;
    if (sl_json_parse(sl_make_text((const char *)data, size), &value)) {
        traverse_value(value, &arena);
    } else if (size <= 2 * SL_JSON_MAX_DEPTH && !memchr(data, 0, size)) { /* jansson ignores some NULs */
        if (json_loadb((const char *)data, size, JSON_DECODE_ANY, nullptr)) abort();
    }
    sl_arena_free(&arena);
    return 0;
}
