#include "json/file.h"

#include "base/file.h"
#include "base/memory.h"

json_t *sl_json_file_read(const char *path) {
    sl_buffer text = {};
    sl_error unused = {};
    json_t *json =
        sl_read_file(path, 1024 * SL_MIB, &text, &unused) ? json_loadb(text.data, text.len, 0, nullptr) : nullptr;
    sl_buffer_free(&text);
    return json;
}

static int add_to_buffer(const char *data, size_t len, void *buffer) {
    sl_buffer_add(buffer, data, len);
    return 0;
}

static bool serialize_json(const json_t *json, const char *path, size_t flags, sl_buffer *text, sl_error *err) {
    if (json_dump_callback(json, add_to_buffer, text, flags) != 0)
        return sl_fail(err, SL_BAD_ENVIRONMENT, "cannot serialize %s", path);
    sl_buffer_add_byte(text, '\n');
    return true;
}

bool sl_json_file_write(const json_t *json, const char *path, size_t flags, sl_output **output, sl_error *err) {
    sl_buffer text = {};
    const bool ok = serialize_json(json, path, flags, &text, err) && (*output = sl_output_open(path, err)) &&
                    sl_output_write(*output, text.data, text.len, err) && sl_output_close(*output, err);
    sl_buffer_free(&text);
    return ok;
}

bool sl_replace_json_file(const char *path, const json_t *json, sl_error *err) {
    sl_buffer text = {};
    const bool ok =
        serialize_json(json, path, JSON_INDENT(2), &text, err) && sl_replace_file(path, text.data, text.len, err);
    sl_buffer_free(&text);
    return ok;
}
