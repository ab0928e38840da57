/* version_blocks.h: the versions in a checkpoint, in the order of the last sort. A kept version's text is not stored
 * twice: it is its line of the table's file. */
#pragma once
#include "transform/dedup/row_version.h"

/* A line of the table's file, with its version's sort key. */
typedef struct {
    sl_text key;
    uint32_t offset, len; /* in the lines of its slice */
} sl_keyed_line;

/* Assigns member by member: a copy of the whole struct would stall on the stores that built it. */
static inline void sl_set_keyed_line(sl_keyed_line *line, sl_text key, uint32_t offset, uint32_t len) {
    line->key.data = key.data;
    line->key.len = key.len;
    line->offset = offset;
    line->len = len;
}

/* The kept rows of one slice, in the order of their keys. Zero-initialized is empty. */
typedef struct {
    sl_buffer bytes;
    sl_buffer lines; /* of sl_keyed_line */
} sl_slice_lines;

/* Encodes one slice at a time. Zero-initialized is empty. */
typedef struct {
    sl_buffer data, blocks, first_keys;
    sl_text previous_key;
    sl_buffer key_copy;
    uint64_t shape; /* with tail_len, of the last long head */
    uint32_t tail_len;
    sl_buffer payload;               /* for a caller that has no record */
    sl_checkpoint_block *open_block; /* NULL at the start of a slice */
} sl_version_encoder;

/* `line_len` is 0 unless the version is kept; its line then follows that of the previous kept version. No group is
 * divided between blocks if `has_groups` is set. */
void sl_encode_version(sl_version_encoder *encoder, sl_text key, const sl_version *version, uint32_t line_len,
                       bool has_groups);
/* Call it before the last key becomes invalid, if the slice may continue. */
void sl_version_encoder_retain_key(sl_version_encoder *encoder);
/* Writes the slice, whose kept versions have `lines`. Thread-safe. */
[[nodiscard]] bool sl_store_encoded_slice(sl_version_encoder *encoder, sl_checkpoint_writer *writer, sl_text lines,
                                          sl_error *err);
/* Then ends it. Its lines start at `lines_offset` in the table's file. Call it for the slices in order. */
void sl_list_encoded_slice(sl_version_encoder *encoder, sl_checkpoint_writer *writer, uint64_t lines_offset);
void sl_version_encoder_free(sl_version_encoder *encoder);

/* Adds the checkpoint's versions to dedup->versions, and sets dedup->restored. Only those of restored inputs are live.
 * Call it after the scan. */
[[nodiscard]] bool sl_restore_versions(sl_deduplicator *dedup, sl_error *err);
/* Returns the checkpoint's kept rows in the slice that `worker` is visiting. Not for SL_SEPARATE_GROUPS. */
const sl_slice_lines *sl_get_restored_lines(const sl_version_reader *reader, size_t worker);
/* Call it in the last visit, for the slices in order. */
void sl_release_restored_lines(const sl_version_reader *reader, size_t worker);
void sl_version_reader_free(sl_version_reader *reader); /* accepts NULL */
