#include "json/write.h"

void sl_json_add_string(sl_buffer *out, sl_text text) {
    static const char special[] = "\"\\\b\f\n\r\t", escapes[] = "\"\\bfnrt";
    uint32_t copied = 0;
    sl_buffer_add_byte(out, '"');
    for (uint32_t pos = 0; pos < text.len; pos++) {
        const char byte = text.data[pos];
        if ((uint8_t)byte >= ' ' && byte != '"' && byte != '\\') continue;
        sl_buffer_add(out, text.data + copied, pos - copied);
        copied = pos + 1;
        const char *match = strchr(special, byte);
        if (match) sl_buffer_add(out, (char[]){'\\', escapes[match - special]}, 2);
        else sl_buffer_printf(out, "\\u%04x", (unsigned)byte);
    }
    sl_buffer_add(out, text.data + copied, text.len - copied);
    sl_buffer_add_byte(out, '"');
}
