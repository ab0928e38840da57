/* hash_map.h: a hash map from byte strings to byte strings. Zero-initialized is empty.
 * Returned records point into the map and are valid until the next insertion. Concurrent lookups are safe. */
#pragma once
#include "base/buffer.h"
#include "sort/record.h"

typedef struct {
    uint32_t hash, offset; /* offset: the record's byte offset / 4 + 1; 0 in an empty slot */
} sl_map_slot;

typedef struct {
    sl_map_slot *slots;
    size_t slot_count, count;
    sl_buffer records; /* in insertion order */
} sl_map;

/* Allocates the slots for `key_count` keys at once. */
void sl_map_reserve(sl_map *map, size_t key_count);
/* Returns false and changes nothing if `key` exists. */
bool sl_map_add(sl_map *map, sl_text key, sl_text value);
/* Inserts `records`, a sequence of contiguous sl_record. Much faster than sl_map_add per record in a large map. */
void sl_map_add_all(sl_map *map, sl_text records);
const sl_record *sl_map_find(const sl_map *map, sl_text key); /* NULL if not found */
/* Batched sl_map_find, much faster in a large map. `count` <= SL_BATCH_ROWS; an empty key yields NULL. */
void sl_map_find_all(const sl_map *map, const sl_text *keys, size_t count, const sl_record **results);
/* Returns the id of `key` (the number of keys inserted before it), inserting it if new. Only for a map that is filled
 * by this function alone. */
uint32_t sl_map_intern(sl_map *map, sl_text key);
uint32_t sl_map_get_id(const sl_record *record);

/* Returns the record after `record`, or the first if `record` is NULL. Returns NULL at the end. */
const sl_record *sl_map_next(const sl_map *map, const sl_record *record);
size_t sl_map_get_memory_size(const sl_map *map);
void sl_map_clear(sl_map *map); /* keeps the allocated memory */
void sl_map_free(sl_map *map);  /* the map is then empty and reusable */
