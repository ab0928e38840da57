/* string_table.h: inline, branch-free comparison of short strings, and a hash table keyed by strings. */
#pragma once
#include "base/arena.h"
#include "base/digest.h"

enum { SL_INLINE_KEY_SIZE = 16 };

/* Together with the length, uniquely identifies a string of up to SL_INLINE_KEY_SIZE bytes. */
typedef struct {
    uint64_t head, tail;
} sl_inline_key;

static inline uint64_t sl_load_4_bytes(const char *bytes) {
    uint32_t word = 0;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static inline sl_inline_key sl_make_inline_key(const char *data, size_t len) {
    if (len < 4) {
        const uint8_t *bytes = (const uint8_t *)data;
        return (sl_inline_key){len ? (uint64_t)bytes[0] << 16 | (uint64_t)bytes[len / 2] << 8 | bytes[len - 1] : 0, 0};
    }
    const size_t inner_offset = len >= 8 ? 4 : 0;
    return (sl_inline_key){sl_load_4_bytes(data) << 32 | sl_load_4_bytes(data + inner_offset),
                           sl_load_4_bytes(data + len - 4) << 32 | sl_load_4_bytes(data + len - 4 - inner_offset)};
}

static inline bool sl_inline_keys_equal(sl_inline_key a, sl_inline_key b) {
    return !((a.head ^ b.head) | (a.tail ^ b.tail));
}

static inline bool sl_bytes_equal(const char *a, const char *b, size_t len) {
    if (len > SL_INLINE_KEY_SIZE) return memcmp(a, b, len) == 0;
    return sl_inline_keys_equal(sl_make_inline_key(a, len), sl_make_inline_key(b, len));
}

static inline bool sl_short_text_equal(sl_text a, sl_text b) {
    if (b.len > SL_INLINE_KEY_SIZE) return sl_text_equal(a, b);
    return (a.len == b.len) &
           sl_inline_keys_equal(sl_make_inline_key(a.data, a.len), sl_make_inline_key(b.data, b.len));
}

typedef struct {
    sl_inline_key key;
    const char *data;
    uint32_t len;
    uint32_t value; /* 0 in an empty slot */
} sl_string_slot;

/* Maps strings to nonzero integers. Borrows the strings, and has a fixed capacity. */
typedef struct {
    sl_string_slot *slots;
    unsigned bits; /* log2 of the slot count */
} sl_string_table;

/* The load factor is at most 1/4, so nearly every lookup needs one probe. */
static inline sl_string_table sl_string_table_new(sl_arena *arena, size_t capacity) {
    unsigned bits = 7;
    while (((size_t)1 << bits) < 4 * capacity) bits++;
    return (sl_string_table){.slots = sl_arena_alloc(arena, (size_t)1 << bits, sizeof(sl_string_slot)), .bits = bits};
}

/* Returns the slot that contains `text`, or the empty slot where it would be inserted. */
static inline sl_string_slot *sl_string_table_find_slot(sl_string_table table, sl_text text) {
    const sl_inline_key key = sl_make_inline_key(text.data, text.len);
    const bool is_long = text.len > SL_INLINE_KEY_SIZE;
    const uint64_t hash = is_long ? sl_compute_digest(text.data, text.len).low
                                  : (key.head * 0x9E3779B97F4A7C15U + key.tail + text.len) * 0xBF58476D1CE4E5B9U;
    for (size_t i = hash >> (64 - table.bits);; i = (i + 1) & (((size_t)1 << table.bits) - 1)) {
        sl_string_slot *slot = &table.slots[i];
        uint64_t difference = (slot->key.head ^ key.head) | (slot->key.tail ^ key.tail) | (slot->len ^ text.len);
        if (is_long && !difference) difference = memcmp(slot->data, text.data, text.len) != 0;
        if (!(difference & -(uint64_t)(slot->value != 0))) return slot; /* one branch for hit and miss */
    }
}

/* If `text` is already in the table, its value is unchanged. */
static inline void sl_string_table_add(sl_string_table table, sl_text text, uint32_t value) {
    sl_string_slot *slot = sl_string_table_find_slot(table, text);
    if (!slot->value) *slot = (sl_string_slot){sl_make_inline_key(text.data, text.len), text.data, text.len, value};
}
