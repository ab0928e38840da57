/* serializer.h: a binary format for disposable files, in the byte order and struct layout of this build. The same calls
 * write a value or read it, so each list of fields exists once. */
#pragma once
#include "base/arena.h"

typedef struct {
    sl_buffer *output; /* NULL when reading */
    sl_text input;     /* the unread bytes */
    sl_arena *arena;   /* for the values that are read */
    bool is_truncated; /* a read passed the end of `input`, and gave zeros */
} sl_serializer;

void sl_serialize_bytes(sl_serializer *s, void *data, size_t size);
#define SL_SERIALIZE(s, value) sl_serialize_bytes((s), &(value), sizeof(value))
/* Returns `items`, or when reading a new array. */
void *sl_serialize_array(sl_serializer *s, void *items, size_t count, size_t size);
/* A text that is read is NUL-terminated. */
void sl_serialize_text(sl_serializer *s, sl_text *text);
void sl_serialize_string(sl_serializer *s, const char **string);
