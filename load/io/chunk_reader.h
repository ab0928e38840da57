/* chunk_reader.h: parallel reader of rows in the internal CSV dialect, from a processed file or a spool. */
#pragma once
#include "base/memory.h"
#include "cli/console.h"
#include "csv/batch_reader.h"
#include "processed/processed.h"

/* The columns of a set of rows. Only `name`, `type` and `type_sql` are used. */
typedef struct {
    sl_column *items;
    size_t count;
} sl_row_schema;

/* Set either `file` or `spool`. A file is verified against its digest while it is read. */
typedef struct {
    const sl_processed_table *file;
    const sl_spool *spool;
    sl_row_schema schema;
} sl_row_input;

/* One worker's chunk. Its contents stay valid until `emit_chunk` returns, and are reset for the next chunk. */
typedef struct {
    alignas(SL_CACHE_LINE) sl_text csv;
    const sl_splitter *splitter;
    sl_arena *arena;
    size_t row_count;                /* in the current batch */
    sl_vector *vectors;              /* per column; cache of sl_chunk_get_column */
    sl_buffer encoded, fingerprints; /* output accumulated over the batches */
    sl_buffer records;               /* of all batches, if the consumer sets `needs_records` */
} sl_chunk_state;

/* Returns one column of the current batch as text. */
sl_vector sl_chunk_get_column(sl_chunk_state *chunk, size_t column_index);

static inline const sl_text *sl_chunk_get_records(const sl_chunk_state *chunk) {
    return (const sl_text *)(void *)chunk->records.data;
}

typedef struct sl_hash_spec sl_hash_spec;

typedef struct {
    void *context;
    const sl_hash_spec *hash_spec; /* if set, each batch is first hashed into chunk->fingerprints */
    /* Runs concurrently with other chunks. Returns false if a cell is not in transform's output format. May be NULL. */
    bool (*process_batch)(void *context, sl_chunk_state *chunk);
    /* Runs serially, in row order. */
    bool (*emit_chunk)(void *context, sl_chunk_state *chunk, sl_error *err);
    bool needs_records;
} sl_chunk_consumer;

typedef struct {
    size_t thread_count, memory_budget;
    sl_console *console;
} sl_resources;

[[nodiscard]] bool sl_read_chunks(const sl_row_input *rows, const sl_chunk_consumer *consumer,
                                  const sl_resources *resources, sl_error *err);
/* Verifies `file` against its digest without parsing its rows. */
[[nodiscard]] bool sl_verify_digest(const sl_processed_table *file, sl_error *err);
/* Like sl_verify_digest, but accepts a large file that has not changed since the manifest was written. */
[[nodiscard]] bool sl_verify_file(const sl_processed_table *file, sl_error *err);
