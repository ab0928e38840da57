#include "transform/io/serializer.h"

void sl_serialize_bytes(sl_serializer *s, void *data, size_t size) {
    if (s->output) {
        sl_buffer_add(s->output, data, size);
    } else if ((s->is_truncated |= size > s->input.len)) {
        memset(data, 0, size);
    } else {
        sl_put_bytes(data, s->input.data, size);
        s->input = sl_make_text(s->input.data + size, s->input.len - size);
    }
}

void *sl_serialize_array(sl_serializer *s, void *items, size_t count, size_t size) {
    if (!s->output) items = sl_arena_alloc_array(s->arena, count, size);
    sl_serialize_bytes(s, items, count * size);
    return items;
}

void sl_serialize_text(sl_serializer *s, sl_text *text) {
    uint32_t len = text->len;
    SL_SERIALIZE(s, len);
    if (s->output) {
        sl_buffer_add_text(s->output, *text);
        return;
    }
    char *data = sl_arena_alloc(s->arena, (size_t)len + 1, 1);
    sl_serialize_bytes(s, data, len);
    *text = sl_make_text(data, len);
}

void sl_serialize_string(sl_serializer *s, const char **string) {
    sl_text text = s->output ? sl_text_from_cstr(*string) : SL_TEXT("");
    sl_serialize_text(s, &text);
    if (!s->output) *string = text.data;
}
