#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/memory.h"

void sl_buffer_grow(sl_buffer *buffer, size_t extra_size) {
    if (extra_size > SIZE_MAX / 4 - buffer->len) sl_out_of_memory();
    buffer->capacity = SL_MAX(buffer->len + extra_size, buffer->capacity + buffer->capacity / 2 + 64);
    buffer->data = sl_resize(buffer->data, buffer->capacity + SL_BUFFER_PADDING, 1);
}

void sl_buffer_printf(sl_buffer *buffer, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const int len = vsnprintf(nullptr, 0, format, args);
    va_end(args);
    if (len < 0) sl_out_of_memory();
    va_start(args, format);
    vsnprintf(sl_buffer_reserve(buffer, (size_t)len + 1), (size_t)len + 1, format, args);
    va_end(args);
    buffer->len += (size_t)len;
}

const char *sl_buffer_to_string(sl_buffer *buffer) {
    *sl_buffer_reserve(buffer, 1) = '\0';
    return buffer->data;
}

void sl_buffer_free(sl_buffer *buffer) {
    free(buffer->data);
    *buffer = (sl_buffer){};
}
