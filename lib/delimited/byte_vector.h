/* byte_vector.h: 16-byte compiler vectors: SSE2 or NEON where available, scalar code elsewhere. */
#pragma once
#include <stdint.h>
#include <string.h>

enum { SL_SIMD_WIDTH = 16 };
typedef int8_t sl_byte_vector [[gnu::vector_size(SL_SIMD_WIDTH)]];

static inline sl_byte_vector sl_load_bytes(const char *data) {
    sl_byte_vector bytes;
    memcpy(&bytes, data, sizeof bytes);
    return bytes;
}

static inline bool sl_any_byte_set(sl_byte_vector mask) {
    uint64_t halves[2];
    memcpy(halves, &mask, sizeof halves);
    return halves[0] | halves[1];
}
