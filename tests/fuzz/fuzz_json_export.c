/* The rows of a JSON export are valid UTF-8, and an array of objects that jansson accepts is never held. */
#include <jansson.h>

#include "row_source_fixture.h"

static bool is_array_of_objects(sl_text text) {
    json_t *array = memchr(text.data, 0, text.len) ? nullptr : json_loadb(text.data, text.len, 0, nullptr);
    bool only_objects = json_is_array(array);
    for (size_t i = 0; i < json_array_size(array); i++) only_objects &= json_is_object(json_array_get(array, i));
    json_decref(array);
    return only_objects;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const tokens[] = {"{\"id\":", "{\"rows\":[", ",\"b\":", "}\n", "},\n",        "\"x\"",
                                         "\\\"",     "\\u00e9",     "null",    "NaN", "\xEF\xBB\xBF"};
    static const char *names[] = {"id"};
    sl_buffer text = {}, output = {};
    sl_buffer_add_byte(&text, size % 4 < 2 ? '[' : '{');
    expand_tokens(&text, data, size, tokens, SL_COUNT(tokens));
    render_export(sl_buffer_to_text(&text), ".json", (sl_member_options){.known_names = {names, size % 2}}, &output);
    if (strncmp(output.data, "held ", 5) == 0 && strstr(output.data, "JSON") &&
        is_array_of_objects(sl_buffer_to_text(&text)))
        abort();
    check_valid_text(&output);
    sl_buffer_free(&text), sl_buffer_free(&output);
    return 0;
}
