/* digest.h: 128-bit content hashes (XXH3). Digests are persisted, so the algorithm must not change. */
#pragma once
#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t high, low;
} sl_digest;

typedef struct {
    char text[33];
} sl_digest_hex;

typedef struct sl_digester sl_digester;

sl_digest sl_compute_digest(const void *data, size_t len);
/* Combines `digest` with the hash of `data`. The result depends on the order and boundaries of the parts. */
sl_digest sl_digest_combine(sl_digest digest, const void *data, size_t len);
sl_digest sl_digest_combine_string(sl_digest digest, const char *string); /* accepts NULL */

sl_digester *sl_digester_new(void);
void sl_digester_add(sl_digester *digester, const void *data, size_t len);
sl_digest sl_digester_get_digest(const sl_digester *digester); /* digest of all bytes added so far */
void sl_digester_free(sl_digester *digester);                  /* accepts NULL */

sl_digest_hex sl_digest_format(sl_digest digest);
bool sl_digest_parse(const char *hex, sl_digest *out); /* returns false if `hex` is NULL */

static inline bool sl_digest_equal(sl_digest a, sl_digest b) { return a.high == b.high && a.low == b.low; }
