/* batch_reader.h: reads files in the internal CSV dialect on several threads, and verifies their digests.
 * The dialect (staging, processed): UTF-8, comma-separated, LF after every record; a cell that contains a comma, a
 * quote, CR or LF is quoted, with its quotes doubled. The first record is the header, and is skipped. A digest is
 * verified at end of file, so the caller must discard its results if the read fails. */
#pragma once
#include "base/digest.h"
#include "base/spool.h"
#include "csv/split.h"

typedef struct {
    const char *path; /* must stay valid until the read returns */
    sl_digest digest;
    uint64_t offset, size; /* if `size` is not 0, only this range of `path` is the file */
    const sl_spool *spool; /* replaces `path` and `digest`: complete records, without a header */
    size_t column_count;
    /* Reports a wrong digest or cell count, and returns false. NULL selects a generic message. */
    bool (*fail_corrupt)(sl_error *err, const char *path);
} sl_csv_file;

/* Only `thread_count` and `process_batch` are required. "Serial" callbacks never overlap with each other, except that
 * flush_chunk may overlap with the other three. */
typedef struct {
    void *context;
    size_t thread_count;
    size_t row_width; /* see sl_splitter_set_row_width */
    /* Serial; for sl_csv_read_files only. Sets *file to the next file, or leaves it zeroed if none remains. */
    bool (*get_next_file)(void *context, sl_csv_file *file, sl_error *err);
    /* Serial, before each read. Returns true to skip the rest of the current file, which is then not verified. */
    bool (*should_skip_file)(void *context, size_t read_chunk_count);
    /* Serial and in input order, after each chunk is read. May use `splitter`, which is restarted afterwards. */
    void (*start_chunk)(void *context, size_t worker_index, const sl_buffer *chunk, sl_splitter *splitter);
    /* Parallel. The chunk and the allocations in `arena` stay valid until flush_chunk returns. */
    bool (*process_batch)(void *context, size_t worker_index, const sl_splitter *batch, size_t row_count,
                          sl_arena *arena, sl_error *err);
    /* Serial and in input order, after the batches of one chunk. */
    bool (*flush_chunk)(void *context, size_t worker_index, sl_error *err);
} sl_csv_consumer;

[[nodiscard]] bool sl_csv_read_file(const sl_csv_file *file, const sl_csv_consumer *consumer, sl_error *err);
/* Reads the files that `get_next_file` supplies in one pipeline, so that no thread idles between them. */
[[nodiscard]] bool sl_csv_read_files(const sl_csv_consumer *consumer, sl_error *err);
