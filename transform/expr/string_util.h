/* string_util.h: helpers for string kernels: slicing by characters, search, case conversion and result building. */
#pragma once

#include "base/utf8.h"
#include "transform/expr/function.h"
#include "transform/expr/string_table.h"
#include "types/text_cursor.h"

#define SL_PLAIN_TEXT(literal) ((sl_text){.data = (literal), .len = sizeof(literal) - 1, .flags = SL_TEXT_PLAIN})
#define SL_RESULT_TOO_LARGE "the result would be longer than the limit of 16 MiB"

enum { SL_NOT_FOUND = -1 };

/* Every text in an expression is valid UTF-8 (literals are validated at compile time), so it is not validated again. */

/* Returns the end offset of the character that starts at `offset`. */
static inline uint32_t sl_utf8_next_offset(sl_text text, uint32_t offset) {
    for (offset++; offset < text.len && sl_is_utf8_continuation(text.data[offset]);) offset++;
    return offset;
}

/* Returns bytes [from, to) of `text`, preserving SL_TEXT_PLAIN. */
static inline sl_text sl_text_slice(sl_text text, size_t from, size_t to) {
    return (sl_text){.data = text.data + from, .len = (uint32_t)(to - from), .flags = text.flags & SL_TEXT_PLAIN};
}

/* Returns the first `count` characters: none if `count` is negative, all if `text` has fewer. */
static inline sl_text sl_utf8_prefix(sl_text text, int64_t count) {
    if (count <= 0 || count >= text.len) return sl_text_slice(text, 0, count <= 0 ? 0 : text.len);
    uint32_t end = (uint32_t)count;
    if (!sl_text_is_ascii(sl_text_slice(text, 0, end)))
        for (end = 0; count-- && end < text.len;) end = sl_utf8_next_offset(text, end);
    return sl_text_slice(text, 0, end);
}

/* Returns `text` without its first `count` characters. */
static inline sl_text sl_utf8_skip(sl_text text, int64_t count) {
    return sl_text_slice(text, sl_utf8_prefix(text, count).len, text.len);
}

/* Returns the code point at *offset, and advances *offset past it. */
static inline int32_t sl_utf8_decode_next(sl_text text, uint32_t *offset) {
    const uint8_t first = (uint8_t)text.data[*offset];
    const uint32_t start = *offset;
    *offset = first < 0x80 ? start + 1 : sl_utf8_next_offset(text, start);
    int32_t code = first < 0x80 ? first : first & (first < 0xE0 ? 0x1F : first < 0xF0 ? 0x0F : 0x07);
    for (uint32_t i = start + 1; i < *offset && i < start + 4; i++) code = code << 6 | (text.data[i] & 0x3F);
    return code;
}

#define SL_BROADCAST_BYTE(byte) (0x0101010101010101U * (uint8_t)(byte))

/* Returns a mask with the top bit set in each zero byte of `word`. */
static inline uint64_t sl_find_zero_bytes(uint64_t word) {
    return ~(((word & SL_BROADCAST_BYTE(0x7F)) + SL_BROADCAST_BYTE(0x7F)) | word) & SL_BROADCAST_BYTE(0x80);
}

/* True if none of the 16 offsets from `start` matches both the first and the last byte of `needle`. */
static inline bool sl_can_skip_16_offsets(const char *start, sl_text needle) {
    typedef char byte_vector [[gnu::vector_size(16)]];
    typedef uint64_t word_vector [[gnu::vector_size(16)]];
    byte_vector first_bytes, last_bytes;
    memcpy(&first_bytes, start, sizeof first_bytes);
    memcpy(&last_bytes, start + needle.len - 1, sizeof last_bytes);
    const word_vector hits =
        (word_vector)((first_bytes == needle.data[0]) & (last_bytes == needle.data[needle.len - 1]));
    return !(hits[0] | hits[1]);
}

/* Returns the first offset of `needle` in `text` at or after `from`, or SL_NOT_FOUND. */
static inline int64_t sl_text_find(sl_text text, sl_text needle, size_t from) {
    if (needle.len == 0) return (int64_t)from;
    if (from + needle.len > text.len) return SL_NOT_FOUND;
    if (needle.len > 32) { /* the search below is O(text.len * needle.len) */
        const char *match = memmem(text.data + from, text.len - from, needle.data, needle.len);
        return match ? match - text.data : SL_NOT_FOUND;
    }
    const size_t start_count = text.len - needle.len + 1;
    for (; start_count < 8 && from < start_count; from++)
        if (sl_bytes_equal(text.data + from, needle.data, needle.len)) return (int64_t)from;
    /* Test 8 offsets at a time by the first and last byte. The final 8 overlap the previous ones. */
    const uint64_t first_bytes = SL_BROADCAST_BYTE(needle.data[0]),
                   last_bytes = SL_BROADCAST_BYTE(needle.data[needle.len - 1]);
    for (; from < start_count; from += 8) {
        while (from + 16 < start_count && sl_can_skip_16_offsets(text.data + from, needle)) from += 16;
        const size_t offset = SL_MIN(from, start_count - 8);
        const uint64_t misses = (sl_load_word(text.data + offset) ^ first_bytes) |
                                (sl_load_word(text.data + offset + needle.len - 1) ^ last_bytes);
        for (uint64_t hits = sl_find_zero_bytes(misses) >> 8 * (from - offset); hits; hits &= hits - 1) {
            const size_t match = from + (size_t)__builtin_ctzll(hits) / 8;
            if (needle.len <= 2 || sl_bytes_equal(text.data + match, needle.data, needle.len)) return (int64_t)match;
        }
    }
    return SL_NOT_FOUND;
}

/* Returns the text [start, end) of the last allocation in `arena`, and releases the rest of that allocation. */
static inline sl_text sl_text_finish(sl_arena *arena, const char *start, char *end, uint32_t flags) {
    sl_arena_truncate(arena, end);
    return (sl_text){.data = start, .len = (uint32_t)(end - start), .flags = flags & SL_TEXT_PLAIN};
}

/* Builds a string of unknown length. Set only `arena`; do not allocate from the arena until it is finished. */
typedef struct {
    sl_arena *arena;
    size_t len;
    bool too_large;
} sl_string_builder;

/* The string grows in the arena's free space, and is moved to a new block when that is full. */
static inline void sl_string_builder_add(sl_string_builder *builder, sl_text text) {
    sl_arena *arena = builder->arena;
    const size_t len = builder->len + text.len;
    builder->too_large |= len > SL_MAX_RESULT_SIZE;
    if (builder->too_large) return;
    if (arena->available <= len) {
        const char *old = arena->next;
        sl_arena_add_block(arena, 2 * len);
        sl_put_bytes(arena->next, old, builder->len);
    }
    sl_put_bytes(arena->next + builder->len, text.data, text.len);
    builder->len = len;
}

/* Returns a kernel status (see SL_KERNEL). */
static inline const char *sl_string_builder_finish(const sl_string_builder *builder, uint32_t flags, sl_value *out) {
    if (builder->too_large) return SL_RESULT_TOO_LARGE;
    out->text =
        (sl_text){sl_arena_alloc_bytes(builder->arena, builder->len), (uint32_t)builder->len, flags & SL_TEXT_PLAIN};
    return nullptr;
}

sl_text sl_text_to_lower(sl_text text, sl_arena *arena);
