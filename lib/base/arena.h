/* arena.h: arena allocator for allocations that share one lifetime. Zero-initialized is empty. Not thread-safe. */
#pragma once
#include "base/buffer.h"

typedef struct sl_arena_block sl_arena_block;

typedef struct {
    char *next;
    size_t available;
    sl_arena_block *blocks;
} sl_arena;

void sl_arena_add_block(sl_arena *arena, size_t min_size);

/* Allocates `size` bytes, neither aligned nor zeroed. */
static inline char *sl_arena_alloc_bytes(sl_arena *arena, size_t size) {
    if (arena->available <= size) sl_arena_add_block(arena, size);
    char *start = arena->next;
    arena->next += size;
    arena->available -= size;
    return start;
}

/* Shrinks the most recent allocation so that it ends at `end`. */
static inline void sl_arena_truncate(sl_arena *arena, char *end) {
    arena->available += (size_t)(arena->next - end);
    arena->next = end;
}

/* Allocates `count` elements, aligned for any type and not zeroed. */
[[gnu::returns_nonnull]] void *sl_arena_alloc_array(sl_arena *arena, size_t count, size_t size);
/* Allocates `count` elements, aligned and zeroed. */
[[gnu::returns_nonnull]] void *sl_arena_alloc(sl_arena *arena, size_t count, size_t size);
[[gnu::returns_nonnull]] void *sl_arena_grow(sl_arena *arena, const void *items, size_t count, size_t size);
/* Appends a zeroed element and evaluates to its address. `items` must have been grown only by this macro. */
#define SL_ARENA_APPEND(arena, items, count) \
    ((items) = sl_arena_grow((arena), (items), (count), sizeof *(items)), &(items)[(count)++])

/* These return a NUL-terminated string in the arena. */
char *sl_arena_strdup(sl_arena *arena, sl_text text);
char *sl_arena_copy_string(sl_arena *arena, const char *string);
char *sl_arena_take_buffer(sl_arena *arena, sl_buffer *buffer); /* also frees `buffer` */
SL_PRINTF(2, 3) char *sl_arena_printf(sl_arena *arena, const char *format, ...);

void sl_arena_reset(sl_arena *arena); /* invalidates all allocations; keeps the memory for reuse */
void sl_arena_free(sl_arena *arena);  /* the arena is then empty and reusable */
