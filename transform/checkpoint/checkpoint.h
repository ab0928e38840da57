/* checkpoint.h: the file from which a table's pass resumes. It has the blocks of the versions that may still matter,
 * the read sets, and last an index of them with the state of each input. It is disposable and never synced: each part
 * is verified as it is read, and the table is rebuilt if one is corrupt. */
#pragma once
#include "transform/scan/scanner.h"

typedef struct {
    uint64_t offset, size;
    uint64_t lines_offset, lines_size; /* of the lines of its kept versions */
    sl_digest digest;                  /* of both */
    uint64_t decoded_size;             /* of its versions as records */
    size_t probe_index;                /* for a chunk of a read set */
    sl_text first_key;                 /* or the prefix of its group */
} sl_checkpoint_block;

typedef struct {
    sl_checkpoint_block *items;
    size_t count;
} sl_checkpoint_blocks;

typedef struct {
    sl_digest layout_digest; /* of what decides the versions' sort keys and fields */
    sl_digest output_digest;
    uint64_t output_size;
    bool has_lines;                  /* otherwise the lines are read from the table's file */
    uint64_t partial_group_location; /* see dedup/partial_groups.h */
} sl_checkpoint_traits;

typedef struct {
    sl_checkpoint_traits traits;
    sl_checkpoint_blocks versions, read_sets;
    sl_saved_scan *scans; /* by input */
    sl_cause *causes;     /* by id */
    size_t input_count, cause_count;
} sl_checkpoint_index;

typedef struct sl_checkpoint {
    sl_checkpoint_index index;
    sl_digest id;
    int fd, lines_fd;
    uint64_t released_size;
    _Atomic(const char *) rebuild_reason; /* NULL until the pass proves unable to resume from it */
    sl_arena arena;
} sl_checkpoint;

/* Returns NULL and sets *reason if the file is missing or corrupt, or was written with another `rules_digest`. */
sl_checkpoint *sl_checkpoint_open(const char *path, const char *lines_path, const sl_plan *plan, sl_digest rules_digest,
                                  const char **reason);
/* Sets rebuild_reason, and fails so that the pass ends. Always returns false. Thread-safe. */
bool sl_checkpoint_abandon(sl_checkpoint *checkpoint, const char *reason, sl_error *err);
/* Replaces the contents of *data, and appends to *lines. Abandons the checkpoint on any failure. Thread-safe. */
[[nodiscard]] bool sl_checkpoint_read_block(sl_checkpoint *checkpoint, const sl_checkpoint_block *block,
                                            sl_buffer *data, sl_buffer *lines, sl_error *err);
/* Drops the lines before `offset` from the page cache, so that the file that replaces them reuses that memory. In a
 * virtual machine, memory that was free for some time is several times slower to take. */
void sl_checkpoint_release_lines(sl_checkpoint *checkpoint, uint64_t offset);
void sl_checkpoint_free(sl_checkpoint *checkpoint); /* accepts NULL */

/* Zero-initialized, it is not open. */
typedef struct sl_checkpoint_writer {
    sl_output *output;
    _Atomic uint64_t size;
    sl_digest rules_digest, id;
    sl_checkpoint_index index;
    sl_arena arena;
} sl_checkpoint_writer;

sl_digest sl_digest_checkpoint_block(sl_text data, sl_text lines);
/* Writes `data` and sets its *offset. Thread-safe. */
[[nodiscard]] bool sl_checkpoint_append(sl_checkpoint_writer *writer, sl_text data, uint64_t *offset, sl_error *err);
/* Adds a block of versions to the index. */
void sl_checkpoint_list_versions(sl_checkpoint_writer *writer, sl_checkpoint_block block);
/* Call it before the scanner's indexes are freed. */
[[nodiscard]] bool sl_checkpoint_write_read_sets(sl_checkpoint_writer *writer, const sl_scanner *scanner,
                                                 sl_error *err);
/* Writes the index, sets `id`, and closes the output. `rows` is the pass's finished file. */
[[nodiscard]] bool sl_checkpoint_finish(sl_checkpoint_writer *writer, const sl_scanner *scanner,
                                        const sl_processed_table *rows, sl_error *err);
void sl_checkpoint_writer_free(sl_checkpoint_writer *writer); /* leaves it zeroed */
