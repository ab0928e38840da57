#include "hash/hash_map.h"

#include <assert.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/memory.h"
#include "types/value.h"

enum { INITIAL_SLOT_COUNT = 64, MIN_MAPPED_SLOT_COUNT = 16384, ALIGNMENT = 4, PREFETCH_DISTANCE = 32 };

static uint32_t hash_key(sl_text key) { return (uint32_t)XXH3_64bits(key.data, key.len); }

static const sl_record *get_record(const sl_map *map, uint32_t offset) {
    return (const sl_record *)(map->records.data + (size_t)(offset - 1) * ALIGNMENT);
}

/* Returns the slot of `key`, or the empty slot where it would be inserted. */
static sl_map_slot *find_slot(const sl_map *map, sl_text key, uint32_t hash) {
    for (size_t index = hash;; index++) {
        sl_map_slot *slot = &map->slots[index & (map->slot_count - 1)];
        if (!slot->offset) return slot;
        if (slot->hash == hash && sl_text_equal(sl_record_get_key(get_record(map, slot->offset)), key)) return slot;
    }
}

static void free_slots(const sl_map *map) {
    if (map->slot_count < MIN_MAPPED_SLOT_COUNT) free(map->slots);
    else sl_pages_free(map->slots, map->slot_count * sizeof *map->slots);
}

static void resize_slots(sl_map *map, size_t count) {
    sl_map_slot *slots = count < MIN_MAPPED_SLOT_COUNT ? sl_alloc(count, sizeof *slots)
                                                       : sl_pages_alloc_populated(count * sizeof *slots);
    for (size_t i = 0; i < map->slot_count; i++) {
        if (!map->slots[i].offset) continue;
        size_t index = map->slots[i].hash;
        while (slots[index & (count - 1)].offset) index++;
        slots[index & (count - 1)] = map->slots[i];
    }
    free_slots(map);
    map->slots = slots;
    map->slot_count = count;
}

void sl_map_reserve(sl_map *map, size_t key_count) {
    size_t count = INITIAL_SLOT_COUNT;
    while (count < 2 * key_count) count *= 2;
    if (count > map->slot_count) resize_slots(map, count);
}

static const sl_record *find_or_add(sl_map *map, sl_text key, sl_text value) {
    if (2 * map->count >= map->slot_count)
        resize_slots(map, map->slot_count ? 2 * map->slot_count : INITIAL_SLOT_COUNT);
    const uint32_t hash = hash_key(key);
    sl_map_slot *slot = find_slot(map, key, hash);
    if (slot->offset) return get_record(map, slot->offset);
    if (map->records.len / ALIGNMENT >= UINT32_MAX) sl_out_of_memory();
    const size_t size = sl_get_record_size(key.len, value.len);
    sl_record *record = (sl_record *)sl_buffer_reserve(&map->records, size);
    *record = (sl_record){.key_len = key.len, .payload_len = value.len};
    sl_put_bytes(sl_put_bytes((char *)(record + 1), key.data, key.len), value.data, value.len);
    *slot = (sl_map_slot){.hash = hash, .offset = (uint32_t)(map->records.len / ALIGNMENT) + 1};
    map->records.len += size;
    map->count++;
    return record;
}

bool sl_map_add(sl_map *map, sl_text key, sl_text value) {
    const size_t old_count = map->count;
    find_or_add(map, key, value);
    return map->count > old_count;
}

void sl_map_add_all(sl_map *map, sl_text records) {
    for (size_t offset = 0; offset < records.len;) {
        const sl_record *batch[PREFETCH_DISTANCE];
        size_t count = 0;
        for (; count < PREFETCH_DISTANCE && offset < records.len; count++) {
            const sl_record *record = batch[count] = (const sl_record *)(records.data + offset);
            if (map->slots)
                __builtin_prefetch(&map->slots[hash_key(sl_record_get_key(record)) & (map->slot_count - 1)]);
            offset += sl_get_record_size(record->key_len, record->payload_len);
        }
        for (size_t i = 0; i < count; i++)
            find_or_add(map, sl_record_get_key(batch[i]), sl_record_get_payload(batch[i]));
    }
}

const sl_record *sl_map_find(const sl_map *map, sl_text key) {
    const uint32_t offset = map->count ? find_slot(map, key, hash_key(key))->offset : 0;
    return offset ? get_record(map, offset) : nullptr;
}

void sl_map_find_all(const sl_map *map, const sl_text *keys, size_t count, const sl_record **results) {
    if (map->count == 0) {
        for (size_t i = 0; i < count; i++) results[i] = nullptr;
        return;
    }
    assert(count <= SL_BATCH_ROWS);
    uint32_t hashes[SL_BATCH_ROWS];
    const size_t mask = map->slot_count - 1;
    /* Three steps per key, PREFETCH_DISTANCE keys apart, so that the cache misses of each overlap with the others. */
    for (size_t step = 0; step < count + 2 * (size_t)PREFETCH_DISTANCE; step++) {
        if (step < count) {
            hashes[step] = hash_key(keys[step]);
            __builtin_prefetch(&map->slots[hashes[step] & mask]);
        }
        size_t i = step - PREFETCH_DISTANCE;
        if (i < count) {
            size_t index = hashes[i] & mask;
            while (map->slots[index].offset && map->slots[index].hash != hashes[i]) index = (index + 1) & mask;
            results[i] = map->slots[index].offset && keys[i].len ? get_record(map, map->slots[index].offset) : nullptr;
            if (results[i]) {
                __builtin_prefetch(results[i]);
                __builtin_prefetch((const char *)(results[i] + 1) + keys[i].len - 1);
            }
        }
        i -= PREFETCH_DISTANCE;
        if (i < count && results[i] && !sl_text_equal(sl_record_get_key(results[i]), keys[i]))
            results[i] = sl_map_find(map, keys[i]);
    }
}

uint32_t sl_map_get_id(const sl_record *record) {
    uint32_t id = 0;
    memcpy(&id, sl_record_get_payload(record).data, sizeof id);
    return id;
}

uint32_t sl_map_intern(sl_map *map, sl_text key) {
    const uint32_t next_id = (uint32_t)map->count;
    return sl_map_get_id(find_or_add(map, key, sl_make_text((const char *)&next_id, sizeof next_id)));
}

const sl_record *sl_map_next(const sl_map *map, const sl_record *record) {
    const size_t offset = record ? (size_t)((const char *)record - map->records.data) +
                                       sl_get_record_size(record->key_len, record->payload_len)
                                 : 0;
    return offset < map->records.len ? (const sl_record *)(map->records.data + offset) : nullptr;
}

size_t sl_map_get_memory_size(const sl_map *map) { return map->records.len + map->slot_count * sizeof *map->slots; }

void sl_map_clear(sl_map *map) {
    if (map->slots) memset(map->slots, 0, map->slot_count * sizeof *map->slots);
    map->count = map->records.len = 0;
}

void sl_map_free(sl_map *map) {
    free_slots(map);
    sl_buffer_free(&map->records);
    *map = (sl_map){};
}
