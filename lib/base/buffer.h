/* buffer.h: a growable byte buffer. Zero-initialized is empty. Growing may reallocate `data`. */
#pragma once
#include "base/error.h"
#include "base/text.h"

/* Number of bytes past the capacity that SIMD loads and stores may read and overwrite. */
enum { SL_BUFFER_PADDING = 64 };

typedef struct {
    char *data;
    size_t len, capacity;
} sl_buffer;

void sl_buffer_grow(sl_buffer *buffer, size_t extra_size);

/* Reserves `extra_size` bytes after `len` and returns their address. Call sl_buffer_set_end after writing. */
static inline char *sl_buffer_reserve(sl_buffer *buffer, size_t extra_size) {
    if (!buffer->data || buffer->capacity - buffer->len < extra_size) sl_buffer_grow(buffer, extra_size);
    return buffer->data + buffer->len;
}

static inline void sl_buffer_set_end(sl_buffer *buffer, const char *end) { buffer->len = (size_t)(end - buffer->data); }

static inline void sl_buffer_add(sl_buffer *buffer, const void *data, size_t len) {
    sl_put_bytes(sl_buffer_reserve(buffer, len), data, len);
    buffer->len += len;
}

static inline void sl_buffer_add_byte(sl_buffer *buffer, char byte) { sl_buffer_add(buffer, &byte, 1); }

static inline void sl_buffer_add_text(sl_buffer *buffer, sl_text text) { sl_buffer_add(buffer, text.data, text.len); }

static inline void sl_buffer_add_string(sl_buffer *buffer, const char *string) {
    sl_buffer_add(buffer, string, strlen(string));
}

static inline sl_text sl_buffer_to_text(const sl_buffer *buffer) {
    return sl_make_text(buffer->data ? buffer->data : "", buffer->len);
}

SL_PRINTF(2, 3) void sl_buffer_printf(sl_buffer *buffer, const char *format, ...);
/* Returns `data`, NUL-terminated. `len` does not count the NUL. */
const char *sl_buffer_to_string(sl_buffer *buffer);
void sl_buffer_free(sl_buffer *buffer); /* the buffer is then empty and reusable */
