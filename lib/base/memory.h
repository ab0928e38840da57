/* memory.h: allocation that never returns NULL.
 * When memory runs out, the handler that main installed terminates the program. That is as safe as a kill, because
 * every change is published by a rename or a commit. */
#pragma once
#include <stddef.h>
#include <stdlib.h>

#define SL_COUNT(array) (sizeof(array) / sizeof *(array))
#define SL_MIN(a, b) ((a) < (b) ? (a) : (b))
#define SL_MAX(a, b) ((a) > (b) ? (a) : (b))
constexpr size_t SL_KIB = (size_t)1 << 10;
constexpr size_t SL_MIB = (size_t)1 << 20;

enum { SL_CACHE_LINE = 64 }; /* bytes; this distance prevents false sharing */

/* `handler` must not return. Without a handler, the program aborts. */
void sl_set_out_of_memory_handler(void (*handler)(void));
[[noreturn]] void sl_out_of_memory(void);

/* Returns zeroed memory. Release with free(). */
[[gnu::returns_nonnull]] void *sl_alloc(size_t count, size_t size);
/* Returns a zeroed array, aligned to SL_CACHE_LINE, of per-thread structs. Declare the first member of the struct
 * alignas(SL_CACHE_LINE), so that no two threads share a cache line. Release with free(). */
[[gnu::returns_nonnull]] void *sl_alloc_workers(size_t thread_count, size_t size);
[[gnu::returns_nonnull]] void *sl_resize(void *items, size_t count, size_t size);
/* Grows an array that gains only one element at a time, and zeroes the element at index `count`. */
[[gnu::returns_nonnull]] void *sl_grow_array(void *items, size_t count, size_t size);
/* Appends a zeroed element to a malloc'd array and evaluates to its address. Release with free(). */
#define SL_APPEND(items, count) ((items) = sl_grow_array((items), (count), sizeof *(items)), &(items)[(count)++])

/* Maps zeroed anonymous memory, with huge pages if available. For large tables. */
[[gnu::returns_nonnull]] void *sl_pages_alloc(size_t bytes);
/* The same for a hash table. Its slots are read before they are written, which would fault twice on each page, and
 * interrupt the other threads. */
[[gnu::returns_nonnull]] void *sl_pages_alloc_populated(size_t bytes);
void sl_pages_free(void *pages, size_t bytes); /* accepts NULL */
