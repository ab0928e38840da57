#include "base/byte_scan.h"

#include <string.h>

#include "base/memory.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

typedef void scan_kernel_fn(const char *data, size_t block_count, const char needles[SL_NEEDLE_COUNT],
                            sl_byte_masks *out);

static const uint64_t EACH_BYTE = 0x0101010101010101, LOW_BITS = 0x7F7F7F7F7F7F7F7F;

static uint64_t gather_top_bits(uint64_t word) { return (((word >> 7) & EACH_BYTE) * 0x0102040810204080) >> 56; }

static void scan_portable(const char *data, size_t block_count, const char needles[SL_NEEDLE_COUNT],
                          sl_byte_masks *out) {
    for (; block_count; block_count--, out++) {
        *out = (sl_byte_masks){};
        for (unsigned offset = 0; offset < SL_SCAN_BLOCK_SIZE; offset += 8, data += 8) {
            uint64_t word = 0;
            memcpy(&word, data, sizeof word);
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
            word = __builtin_bswap64(word);
#endif
            for (size_t n = 0; n < SL_NEEDLE_COUNT; n++) {
                const uint64_t difference = word ^ (EACH_BYTE * (uint8_t)needles[n]);
                out->matches[n] |= gather_top_bits(~(((difference & LOW_BITS) + LOW_BITS) | difference)) << offset;
            }
            out->non_ascii |= gather_top_bits(word) << offset;
        }
    }
}

#ifdef __x86_64__
static void scan_sse2(const char *data, size_t block_count, const char needles[SL_NEEDLE_COUNT], sl_byte_masks *out) {
    __m128i patterns[SL_NEEDLE_COUNT];
    for (size_t n = 0; n < SL_NEEDLE_COUNT; n++) patterns[n] = _mm_set1_epi8(needles[n]);
    for (; block_count; block_count--) {
        sl_byte_masks masks = {};
        for (unsigned offset = 0; offset < SL_SCAN_BLOCK_SIZE; offset += 16, data += 16) {
            const __m128i bytes = _mm_loadu_si128((const __m128i *)data);
            for (size_t n = 0; n < SL_NEEDLE_COUNT; n++)
                masks.matches[n] |= (uint64_t)_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, patterns[n])) << offset;
            masks.non_ascii |= (uint64_t)_mm_movemask_epi8(bytes) << offset;
        }
        *out++ = masks;
    }
}

[[gnu::target("avx2")]] static uint64_t extract_top_bits(__m256i first, __m256i second) {
    return (uint32_t)_mm256_movemask_epi8(first) | (uint64_t)(uint32_t)_mm256_movemask_epi8(second) << 32;
}

[[gnu::target("avx2")]] static void scan_avx2(const char *data, size_t block_count, const char needles[SL_NEEDLE_COUNT],
                                              sl_byte_masks *out) {
    __m256i patterns[SL_NEEDLE_COUNT];
    for (size_t n = 0; n < SL_NEEDLE_COUNT; n++) patterns[n] = _mm256_set1_epi8(needles[n]);
    for (; block_count; block_count--, out++, data += SL_SCAN_BLOCK_SIZE) {
        const __m256i first = _mm256_loadu_si256((const __m256i *)data);
        const __m256i second = _mm256_loadu_si256((const __m256i *)(data + 32));
        for (size_t n = 0; n < SL_NEEDLE_COUNT; n++)
            out->matches[n] =
                extract_top_bits(_mm256_cmpeq_epi8(first, patterns[n]), _mm256_cmpeq_epi8(second, patterns[n]));
        out->non_ascii = extract_top_bits(first, second);
    }
}

[[gnu::target("avx512bw")]] static void scan_avx512(const char *data, size_t block_count,
                                                    const char needles[SL_NEEDLE_COUNT], sl_byte_masks *out) {
    __m512i patterns[SL_NEEDLE_COUNT];
    for (size_t n = 0; n < SL_NEEDLE_COUNT; n++) patterns[n] = _mm512_set1_epi8(needles[n]);
    for (; block_count; block_count--, out++, data += SL_SCAN_BLOCK_SIZE) {
        const __m512i bytes = _mm512_loadu_si512(data);
        for (size_t n = 0; n < SL_NEEDLE_COUNT; n++) out->matches[n] = _mm512_cmpeq_epi8_mask(bytes, patterns[n]);
        out->non_ascii = _mm512_movepi8_mask(bytes);
    }
}

static scan_kernel_fn *const kernels[] = {scan_portable, scan_sse2, scan_avx2, scan_avx512};

/* CPUs that have AVX-512 without VBMI2 lower their clock frequency to run it. */
size_t sl_count_scan_kernels(void) {
    return SL_COUNT(kernels) - !__builtin_cpu_supports("avx512vbmi2") - !__builtin_cpu_supports("avx2");
}
#else
static scan_kernel_fn *const kernels[] = {scan_portable};

size_t sl_count_scan_kernels(void) { return SL_COUNT(kernels); }
#endif

static scan_kernel_fn *forced_kernel;

void sl_select_scan_kernel(size_t kernel_index) { forced_kernel = kernels[kernel_index]; }

void sl_scan_bytes(const char *data, size_t len, const char needles[SL_NEEDLE_COUNT], sl_byte_masks *out) {
    scan_kernel_fn *const scan = forced_kernel ? forced_kernel : kernels[sl_count_scan_kernels() - 1];
    const size_t block_count = len / SL_SCAN_BLOCK_SIZE, tail_size = len % SL_SCAN_BLOCK_SIZE;
    scan(data, block_count, needles, out);
    if (!tail_size) return;
    char padded[SL_SCAN_BLOCK_SIZE] = {};
    memcpy(padded, data + len - tail_size, tail_size);
    scan(padded, 1, needles, &out[block_count]);
    for (size_t n = 0; n < SL_NEEDLE_COUNT; n++) out[block_count].matches[n] &= ((uint64_t)1 << tail_size) - 1;
}
