#include "base/digest.h"

#include <string.h>
#include <xxhash.h>
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h> /* picks AVX2 at run time */
#endif

#include "base/memory.h"

static const char HEX_DIGITS[] = "0123456789abcdef";

static sl_digest from_xxh(XXH128_hash_t hash) { return (sl_digest){.high = hash.high64, .low = hash.low64}; }

sl_digest sl_compute_digest(const void *data, size_t len) { return from_xxh(XXH3_128bits(data, len)); }

sl_digest sl_digest_combine(sl_digest digest, const void *data, size_t len) {
    const sl_digest pair[] = {digest, sl_compute_digest(data, len)};
    return sl_compute_digest(pair, sizeof pair);
}

sl_digest sl_digest_combine_string(sl_digest digest, const char *string) {
    return sl_digest_combine(digest, string ? string : "", string ? strlen(string) + 1 : 0);
}

sl_digester *sl_digester_new(void) {
    XXH3_state_t *state = XXH3_createState();
    if (!state) sl_out_of_memory();
    XXH3_128bits_reset(state);
    return (sl_digester *)state;
}

void sl_digester_add(sl_digester *digester, const void *data, size_t len) {
    XXH3_128bits_update((XXH3_state_t *)digester, data, len);
}

sl_digest sl_digester_get_digest(const sl_digester *digester) {
    return from_xxh(XXH3_128bits_digest((const XXH3_state_t *)digester));
}

void sl_digester_free(sl_digester *digester) { XXH3_freeState((XXH3_state_t *)digester); }

sl_digest_hex sl_digest_format(sl_digest digest) {
    sl_digest_hex hex = {};
    for (int i = 0; i < 32; i++)
        hex.text[i] = HEX_DIGITS[(i < 16 ? digest.high : digest.low) >> (60 - i % 16 * 4) & 15];
    return hex;
}

bool sl_digest_parse(const char *hex, sl_digest *out) {
    if (!hex || strlen(hex) != 32 || strspn(hex, HEX_DIGITS) != 32) return false;
    uint64_t halves[2] = {};
    for (int i = 0; i < 32; i++) halves[i / 16] = halves[i / 16] << 4 | (uint64_t)((hex[i] & 15) + 9 * (hex[i] >> 6));
    *out = (sl_digest){.high = halves[0], .low = halves[1]};
    return true;
}
