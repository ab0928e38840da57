#include "hash/multimap.h"

#include <stdlib.h>

void sl_multimap_add(sl_multimap *map, sl_text key, size_t index) {
    size_t list_count = map->ids.count;
    const uint32_t id = sl_map_intern(&map->ids, key);
    if (id == list_count) *SL_ARENA_APPEND(&map->arena, map->lists, list_count) = (sl_indexes){};
    *SL_ARENA_APPEND(&map->arena, map->lists[id].items, map->lists[id].count) = index;
}

sl_indexes sl_multimap_find(const sl_multimap *map, sl_text key) {
    const sl_record *record = sl_map_find(&map->ids, key);
    return record ? map->lists[sl_map_get_id(record)] : (sl_indexes){};
}

void sl_multimap_collect(const sl_multimap *map, sl_text key, sl_indexes *out, sl_arena *arena) {
    const sl_indexes found = sl_multimap_find(map, key);
    for (size_t i = 0; i < found.count; i++) *SL_ARENA_APPEND(arena, out->items, out->count) = found.items[i];
}

void sl_multimap_free(sl_multimap *map) {
    sl_map_free(&map->ids);
    sl_arena_free(&map->arena);
    *map = (sl_multimap){};
}

static int compare_indexes(const void *left, const void *right) {
    const size_t a = *(const size_t *)left, b = *(const size_t *)right;
    return (a > b) - (a < b);
}

void sl_sort_unique_indexes(sl_indexes *indexes) {
    if (indexes->count < 2) return;
    qsort(indexes->items, indexes->count, sizeof *indexes->items, compare_indexes);
    size_t count = 1;
    for (size_t i = 1; i < indexes->count; i++)
        if (indexes->items[i] != indexes->items[count - 1]) indexes->items[count++] = indexes->items[i];
    indexes->count = count;
}
