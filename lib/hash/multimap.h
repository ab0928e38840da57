/* multimap.h: a map from byte strings to lists of array indexes. Zero-initialized is empty. Concurrent lookups are
 * safe. */
#pragma once
#include "base/arena.h"
#include "hash/hash_map.h"

typedef struct {
    size_t *items;
    size_t count;
} sl_indexes;

typedef struct {
    sl_map ids;
    sl_indexes *lists; /* by id */
    sl_arena arena;
} sl_multimap;

void sl_multimap_add(sl_multimap *map, sl_text key, size_t index);
/* Returns the indexes of `key` in insertion order; an empty list if it has none. */
sl_indexes sl_multimap_find(const sl_multimap *map, sl_text key);
/* Appends the indexes of `key` to *out, which is allocated in `arena`. */
void sl_multimap_collect(const sl_multimap *map, sl_text key, sl_indexes *out, sl_arena *arena);
void sl_multimap_free(sl_multimap *map); /* the map is then empty and reusable */

/* Sorts ascending, and removes duplicates. */
void sl_sort_unique_indexes(sl_indexes *indexes);
