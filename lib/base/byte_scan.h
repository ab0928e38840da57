/* byte_scan.h: finds given bytes in blocks of 64, with the widest SIMD instructions that the CPU supports. */
#pragma once
#include <stddef.h>
#include <stdint.h>

enum { SL_SCAN_BLOCK_SIZE = 64, SL_NEEDLE_COUNT = 4 };

/* Bit i of each mask corresponds to byte i of a block. */
typedef struct {
    uint64_t matches[SL_NEEDLE_COUNT];
    uint64_t non_ascii; /* bytes >= 0x80 */
} sl_byte_masks;

typedef void sl_byte_scan_fn(const char *data, size_t len, const char needles[SL_NEEDLE_COUNT], sl_byte_masks *out);

/* Fills one sl_byte_masks per block, including a partial last block. Reads nothing past `len`; those bits are 0. Pass a
 * few kilobytes per call to keep the masks in the L1 cache. */
sl_byte_scan_fn sl_scan_bytes;

/* Returns the number of kernels that this CPU supports. Kernel 0 is the portable one. */
size_t sl_count_scan_kernels(void);
/* For tests: makes sl_scan_bytes use the given kernel. Must not be called while other threads scan. */
void sl_select_scan_kernel(size_t kernel_index);

/* Bit i of the result is the XOR of bits 0 to i. Maps a quote mask to the mask of quoted bytes. */
static inline uint64_t sl_compute_prefix_xor(uint64_t mask) {
    for (unsigned shift = 1; shift < SL_SCAN_BLOCK_SIZE; shift *= 2) mask ^= mask << shift;
    return mask;
}

/* Popcount that avoids a libgcc call on CPUs that may lack the instruction. */
static inline uint32_t sl_count_bits(uint64_t mask) {
    mask -= (mask >> 1) & 0x5555555555555555;
    mask = (mask & 0x3333333333333333) + ((mask >> 2) & 0x3333333333333333);
    return (uint32_t)((((mask + (mask >> 4)) & 0x0F0F0F0F0F0F0F0F) * 0x0101010101010101) >> 56);
}

/* Writes base + i for each set bit i and returns the end. May overwrite 8 entries past the end. */
static inline uint32_t *sl_put_bit_positions(uint32_t *out, uint32_t base, uint64_t mask) {
    uint32_t *const end = out + sl_count_bits(mask);
    do { /* unrolled by 8, since a branch per bit would be mispredicted in most blocks */
        for (int i = 0; i < 8; i++, mask &= mask - 1)
            *out++ = base + (uint32_t)__builtin_ctzll(mask | (uint64_t)1 << 63);
    } while (mask);
    return end;
}
