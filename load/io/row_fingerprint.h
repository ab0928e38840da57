/* row_fingerprint.h: the 16-byte record that the warehouse stores for each loaded row.
 * A table's fingerprints form a log, to which each load appends only the changes. They are persistent, so the hash
 * functions are fixed for a receipt format version. */
#pragma once
#include <assert.h>

#include "load/io/chunk_reader.h"

/* For a row with a key, `identity` is the key hash and `value` the row hash, whose low 24 bits hash only the `latest`
 * columns. A later fingerprint replaces an earlier one; a `value` of 0 is a tombstone.
 * For a keyless row, `identity` is the hash of its cells with the low bit set, and `value` is added to the count of
 * identical rows. */
typedef struct {
    uint64_t identity, value;
} sl_row_fingerprint;

enum {
    SL_LATEST_MASK = 0xFFFFFF,
    SL_ROW_HASH_UNKNOWN = 1 << 24, /* replaces the row hash: the row must be sent again */
    /* These replace the row hash of a row that an earlier load found absent from processed. */
    SL_ROW_HASH_UNCONFIRMED = 2 << 24, /* only --prune deletes it; every stale row in format version 1 */
    SL_ROW_HASH_STALE = 3 << 24,
};

static inline bool sl_fingerprint_is_keyless(sl_row_fingerprint fingerprint) { return fingerprint.identity & 1; }

static inline uint64_t sl_fingerprint_get_row_hash(sl_row_fingerprint fingerprint) {
    return fingerprint.value & ~(uint64_t)SL_LATEST_MASK;
}

static inline bool sl_fingerprint_is_stale(sl_row_fingerprint fingerprint) {
    const uint64_t row_hash = sl_fingerprint_get_row_hash(fingerprint);
    return row_hash == SL_ROW_HASH_STALE || row_hash == SL_ROW_HASH_UNCONFIRMED;
}

/* Returns the fingerprint that cancels `loaded` when appended to the log. */
static inline sl_row_fingerprint sl_make_tombstone(sl_row_fingerprint loaded) {
    return (sl_row_fingerprint){loaded.identity, sl_fingerprint_is_keyless(loaded) ? 0 - loaded.value : 0};
}

static inline void sl_append_fingerprint(sl_buffer *buffer, sl_row_fingerprint fingerprint) {
    sl_buffer_add(buffer, &fingerprint, sizeof fingerprint);
}

static inline sl_row_fingerprint *sl_get_fingerprints(const sl_buffer *buffer) {
    return (sl_row_fingerprint *)(void *)buffer->data;
}

static inline size_t sl_count_fingerprints(const sl_buffer *buffer) {
    assert(buffer->len % sizeof(sl_row_fingerprint) == 0);
    return buffer->len / sizeof(sl_row_fingerprint);
}

/* Normalizes formats that a warehouse may not distinguish, so that they hash equally: 1.50 and 1.5, 'a ' and 'a'. */
static inline sl_text sl_canonicalize_cell(sl_type_id type, sl_text cell) {
    if (type == SL_CHAR) {
        while (cell.len && cell.data[cell.len - 1] == ' ') cell.len--;
    } else if (type == SL_NUMERIC && memchr(cell.data, '.', cell.len)) {
        while (cell.data[cell.len - 1] == '0') cell.len--;
        cell.len -= cell.data[cell.len - 1] == '.';
    }
    return cell;
}

/* The columns from which fingerprints are computed. */
struct sl_hash_spec {
    sl_row_schema schema;
    sl_column_indexes key;
    sl_column_indexes identity_columns; /* identify a row with no key or a NULL in it; if empty, NULL is a key value */
    sl_column_indexes latest;
    uint64_t salt; /* changes every row hash when the column mapping changes */
};

/* Appends the fingerprint of each row in the batch to chunk->fingerprints. Columns set in `null_mask` (may be NULL) are
 * hashed as NULL. */
void sl_hash_rows(const sl_hash_spec *spec, const bool *null_mask, sl_chunk_state *chunk);
/* Returns the low 24 bits of a fingerprint's `value`, given the `latest` cells. A NULL cell has no `data`. */
uint64_t sl_hash_latest(const sl_hash_spec *spec, const sl_text *cells);
/* Converts between the stored (little-endian) and host byte order, in either direction. */
void sl_swap_fingerprint_byte_order(const sl_buffer *fingerprints);

/* sl_filter_fingerprints calls `filter` for each fingerprint of `log` in order, and adds to *out what the
 * filter appends to `output`. */
typedef void sl_fingerprint_filter(void *context, sl_row_fingerprint fingerprint, sl_buffer *output);
[[nodiscard]] bool sl_filter_fingerprints(const sl_spool *log, sl_fingerprint_filter *filter, void *context,
                                          sl_spool *out, sl_error *err);
