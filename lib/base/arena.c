#include "base/arena.h"

#include <stdarg.h>
#include <stdckdint.h>
#include <stdio.h>

#include "base/memory.h"

struct sl_arena_block {
    sl_arena_block *previous;
    size_t size;
    char data[];
};

void sl_arena_add_block(sl_arena *arena, size_t min_size) {
    if (min_size > SIZE_MAX / 4) sl_out_of_memory();
    const size_t default_size = arena->blocks ? SL_MIN(arena->blocks->size * 2, 4 * SL_MIB) : 4 * SL_KIB;
    const size_t size = SL_MAX(default_size, min_size + 1);
    sl_arena_block *block = sl_resize(nullptr, sizeof *block + size + SL_BUFFER_PADDING, 1);
    block->previous = arena->blocks;
    block->size = size;
    *arena = (sl_arena){.next = block->data, .available = size, .blocks = block};
}

void *sl_arena_alloc_array(sl_arena *arena, size_t count, size_t size) {
    const size_t align = alignof(max_align_t);
    size_t total_size = 0;
    if (ckd_mul(&total_size, count, size) || total_size > SIZE_MAX / 4) sl_out_of_memory();
    char *start = sl_arena_alloc_bytes(arena, total_size + align);
    start += (align - (uintptr_t)start % align) % align;
    sl_arena_truncate(arena, start + total_size);
    return start;
}

void *sl_arena_alloc(sl_arena *arena, size_t count, size_t size) {
    return memset(sl_arena_alloc_array(arena, count, size), 0, count * size);
}

void *sl_arena_grow(sl_arena *arena, const void *items, size_t count, size_t size) {
    if (count & (count - 1)) return memset((char *)items + count * size, 0, size), (void *)items;
    void *resized = sl_arena_alloc(arena, count ? count * 2 : 1, size);
    return count ? memcpy(resized, items, count * size) : resized;
}

char *sl_arena_strdup(sl_arena *arena, sl_text text) {
    char *copy = sl_arena_alloc_bytes(arena, (size_t)text.len + 1);
    *sl_put_bytes(copy, text.data, text.len) = '\0';
    return copy;
}

char *sl_arena_copy_string(sl_arena *arena, const char *string) {
    return sl_arena_strdup(arena, sl_text_from_cstr(string));
}

char *sl_arena_take_buffer(sl_arena *arena, sl_buffer *buffer) {
    char *copy = sl_arena_strdup(arena, sl_buffer_to_text(buffer));
    sl_buffer_free(buffer);
    return copy;
}

char *sl_arena_printf(sl_arena *arena, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const int len = vsnprintf(nullptr, 0, format, args);
    va_end(args);
    if (len < 0) sl_out_of_memory();
    char *text = sl_arena_alloc_bytes(arena, (size_t)len + 1);
    va_start(args, format);
    vsnprintf(text, (size_t)len + 1, format, args);
    va_end(args);
    return text;
}

/* Returns the total size of the freed blocks. */
static size_t free_blocks(sl_arena_block *block) {
    size_t total = 0;
    while (block) {
        sl_arena_block *previous = block->previous;
        total += block->size;
        free(block);
        block = previous;
    }
    return total;
}

void sl_arena_reset(sl_arena *arena) {
    if (!arena->blocks) return;
    if (arena->blocks->previous) { /* replace the blocks with one of their total size */
        const size_t total = free_blocks(arena->blocks);
        *arena = (sl_arena){};
        sl_arena_add_block(arena, total);
    }
    arena->next = arena->blocks->data;
    arena->available = arena->blocks->size;
}

void sl_arena_free(sl_arena *arena) {
    free_blocks(arena->blocks);
    *arena = (sl_arena){};
}
