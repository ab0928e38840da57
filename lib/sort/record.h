/* record.h: the record layout of the sorter, and the in-memory sort. */
#pragma once
#include <endian.h>

#include "base/text.h"

/* Record header, followed by the key bytes and then the payload bytes, which are unaligned. */
typedef struct {
    uint32_t key_len, payload_len;
} sl_record;

static inline sl_text sl_record_get_key(const sl_record *record) {
    return sl_make_text((const char *)(record + 1), record->key_len);
}

static inline sl_text sl_record_get_payload(const sl_record *record) {
    return sl_make_text((const char *)(record + 1) + record->key_len, record->payload_len);
}

typedef uint32_t (*sl_group_length_fn)(const sl_record *record);

/* Includes the padding that aligns the next record. */
static inline size_t sl_get_record_size(size_t key_len, size_t payload_len) {
    return (sizeof(sl_record) + key_len + payload_len + 3) & ~(size_t)3;
}

/* Returns 8 bytes of `key` from offset `depth`, zero-padded, as an integer with the same sort order. Always reads 8
 * bytes, which must be readable. */
static inline uint64_t sl_get_key_prefix(sl_text key, size_t depth) {
    if (key.len <= depth) return 0;
    uint64_t bytes = 0;
    memcpy(&bytes, key.data + depth, sizeof bytes);
    const size_t remaining = key.len - depth;
    return remaining >= sizeof bytes ? be64toh(bytes) : be64toh(bytes) & ~(UINT64_MAX >> (8 * remaining));
}

typedef struct {
    uint64_t prefix; /* first 8 bytes of the key */
    const sl_record *record;
} sl_sort_entry;

/* Returns the length of the common prefix of all keys, given that they share the first `known_len` bytes. */
size_t sl_find_common_prefix_length(const sl_sort_entry *entries, size_t count, size_t known_len);
/* Sorts by key and overwrites the `prefix` fields. `scratch` must have capacity for `count` entries. */
void sl_sort_entries(sl_sort_entry *entries, sl_sort_entry *scratch, size_t count);
