#include "load/io/row_fingerprint.h"

#include <endian.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "types/text_cursor.h"

static inline uint64_t hash_cell(uint64_t hash, sl_type_id type, sl_text cell) {
    cell = sl_canonicalize_cell(type, cell);
    return XXH3_64bits_withSeed(cell.data, cell.len, hash);
}

static inline uint64_t hash_null(uint64_t hash) { return XXH3_64bits_withSeed("", 0, ~hash); }

/* Lowers only ASCII, as SQLite's NOCASE does, so that keys with one identity match in both warehouses. */
static sl_text fold_ascii_case(sl_text cell, sl_arena *arena) {
    char *folded = sl_arena_alloc_bytes(arena, cell.len);
    for (uint32_t offset = 0; offset < cell.len; offset++) folded[offset] = (char)sl_to_lower_ascii(cell.data[offset]);
    return sl_make_text(folded, cell.len);
}

/* Returns whether any cell was NULL, and sets has_null[row] for each such row. */
static bool hash_columns(const sl_hash_spec *spec, sl_column_indexes columns, const bool *null_mask,
                         sl_chunk_state *chunk, uint64_t *hashes, bool *has_null) {
    const size_t row_count = chunk->row_count;
    bool any_null = false;
    memset(hashes, 0, row_count * sizeof *hashes);
    for (size_t i = 0; i < columns.count; i++) {
        const size_t column_index = columns.items[i];
        const sl_vector cells = sl_chunk_get_column(chunk, column_index);
        const sl_type_id type = spec->schema.items[column_index].type.id;
        const bool ignores_case =
            columns.items == spec->key.items && spec->schema.items[column_index].type.variant == SL_CITEXT;
        const bool is_masked = null_mask && null_mask[column_index];
        for (size_t row = 0; row < row_count; row++) {
            if (!is_masked && cells.states[row] == SL_PRESENT) {
                const sl_text cell = cells.values[row].text;
                hashes[row] = hash_cell(hashes[row], type, ignores_case ? fold_ascii_case(cell, chunk->arena) : cell);
            } else {
                hashes[row] = hash_null(hashes[row]);
                any_null = has_null[row] = true;
            }
        }
    }
    return any_null;
}

void sl_hash_rows(const sl_hash_spec *spec, const bool *null_mask, sl_chunk_state *chunk) {
    const size_t row_count = chunk->row_count;
    uint64_t identities[SL_BATCH_ROWS], latest_hashes[SL_BATCH_ROWS];
    bool keyless[SL_BATCH_ROWS] = {}, ignored[SL_BATCH_ROWS];
    sl_row_fingerprint *fingerprints =
        (sl_row_fingerprint *)(void *)sl_buffer_reserve(&chunk->fingerprints, row_count * sizeof *fingerprints);
    chunk->fingerprints.len += row_count * sizeof *fingerprints;

    if (spec->key.count) {
        const bool any_keyless = hash_columns(spec, spec->key, null_mask, chunk, identities, keyless);
        hash_columns(spec, spec->latest, nullptr, chunk, latest_hashes, ignored);
        for (size_t row = 0; row < row_count; row++) {
            const sl_text record = sl_splitter_get_record(chunk->splitter, row);
            const uint64_t row_hash = (XXH3_64bits(record.data, record.len) ^ spec->salt) | (uint64_t)1 << 63;
            const uint64_t identity = identities[row] & ~(uint64_t)1;
            fingerprints[row] =
                (sl_row_fingerprint){identity ? identity : 2,
                                     (row_hash & ~(uint64_t)SL_LATEST_MASK) | (latest_hashes[row] & SL_LATEST_MASK)};
        }
        if (!any_keyless || !spec->identity_columns.count) return;
    }
    hash_columns(spec, spec->identity_columns, null_mask, chunk, identities, ignored);
    for (size_t row = 0; row < row_count; row++)
        if (keyless[row] || !spec->key.count) fingerprints[row] = (sl_row_fingerprint){identities[row] | 1, 1};
}

uint64_t sl_hash_latest(const sl_hash_spec *spec, const sl_text *cells) {
    uint64_t hash = 0;
    for (size_t i = 0; i < spec->latest.count; i++) {
        const sl_type_id type = spec->schema.items[spec->latest.items[i]].type.id;
        hash = cells[i].data ? hash_cell(hash, type, cells[i]) : hash_null(hash);
    }
    return hash & SL_LATEST_MASK;
}

void sl_swap_fingerprint_byte_order(const sl_buffer *fingerprints) {
    sl_row_fingerprint *items = sl_get_fingerprints(fingerprints);
    for (size_t i = 0; i < sl_count_fingerprints(fingerprints); i++)
        items[i] = (sl_row_fingerprint){htole64(items[i].identity), htole64(items[i].value)};
}

bool sl_filter_fingerprints(const sl_spool *log, sl_fingerprint_filter *filter, void *context, sl_spool *out,
                            sl_error *err) {
    sl_buffer block = {};
    bool ok = true;
    for (size_t block_index = 0; ok && block_index <= log->block_count;) {
        ok = sl_spool_read(log, &block_index, SL_SPOOL_BLOCK_SIZE, &block, err);
        for (size_t i = 0; ok && i < sl_count_fingerprints(&block); i++)
            filter(context, sl_get_fingerprints(&block)[i], &out->tail);
        ok = ok && sl_spool_flush(out, err);
    }
    sl_buffer_free(&block);
    return ok;
}
