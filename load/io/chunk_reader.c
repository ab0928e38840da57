#include "load/io/chunk_reader.h"

#include "base/file.h"
#include "load/io/row_fingerprint.h"
#include "types/vector_ops.h"

/* All rows go through one connection, which this number of threads saturates. */
enum { MAX_THREADS = 8 };
constexpr size_t MEMORY_PER_THREAD = 32 * SL_MIB; /* a chunk of empty cells takes over a third of this */
constexpr size_t ALWAYS_VERIFIED_SIZE = 4 * SL_MIB;

typedef struct {
    sl_chunk_state chunks[MAX_THREADS];
    sl_csv_file file;
    const sl_chunk_consumer *consumer;
    sl_console *console;
} reader_state;

/* `path` is NULL for a spool. */
static bool fail_corrupt(sl_error *err, const char *path) {
    if (!path) return sl_fail(err, SL_BAD_ENVIRONMENT, "a row holds a value that is not of its column's type");
    sl_error_set(err, SL_BAD_SETUP, "the file is not as transform wrote it: it is incomplete, or was edited");
    sl_error_set_hint(err, "Run transform --rebuild, then load. To change a row, change its export or the config.");
    return sl_fail_at(err, path, 0);
}

bool sl_verify_digest(const sl_processed_table *file, sl_error *err) {
    sl_digest digest;
    if (sl_get_file_signature(file->path).size != file->size) return fail_corrupt(err, file->path);
    return sl_digest_file(file->path, &digest, err) &&
           (sl_digest_equal(digest, file->digest) || fail_corrupt(err, file->path));
}

bool sl_verify_file(const sl_processed_table *file, sl_error *err) {
    const sl_file_signature signature = sl_get_file_signature(file->path);
    /* A ctime cannot be set by an editor, and the manifest is published after the files. */
    return (signature.size == file->size && file->size > ALWAYS_VERIFIED_SIZE &&
            signature.ctime <= sl_get_file_signature(SL_PROCESSED_MANIFEST).ctime) ||
           sl_verify_digest(file, err);
}

sl_vector sl_chunk_get_column(sl_chunk_state *chunk, size_t column_index) {
    if (!chunk->vectors[column_index].values) {
        chunk->vectors[column_index] = sl_vector_new(chunk->arena, chunk->row_count);
        sl_splitter_get_column(chunk->splitter, column_index, 0, chunk->arena, chunk->vectors[column_index]);
    }
    return chunk->vectors[column_index];
}

static void start_chunk(void *context, size_t worker_index, const sl_buffer *csv, sl_splitter *) {
    sl_chunk_state *chunk = &((reader_state *)context)->chunks[worker_index];
    chunk->csv = sl_buffer_to_text(csv);
    chunk->encoded.len = chunk->fingerprints.len = chunk->records.len = 0;
}

static bool process_batch(void *context, size_t worker_index, const sl_splitter *batch, size_t row_count,
                          sl_arena *arena, sl_error *err) {
    reader_state *self = context;
    sl_chunk_state *chunk = &self->chunks[worker_index];
    chunk->splitter = batch;
    chunk->row_count = row_count;
    chunk->arena = arena;
    chunk->vectors = sl_arena_alloc(arena, self->file.column_count, sizeof *chunk->vectors);
    if (self->consumer->needs_records) {
        sl_text *records = (sl_text *)(void *)sl_buffer_reserve(&chunk->records, row_count * sizeof *records);
        chunk->records.len += row_count * sizeof *records;
        for (size_t row = 0; row < row_count; row++) records[row] = sl_splitter_get_record(batch, row);
    }
    if (self->consumer->hash_spec) sl_hash_rows(self->consumer->hash_spec, nullptr, chunk);
    return !self->consumer->process_batch || self->consumer->process_batch(self->consumer->context, chunk) ||
           fail_corrupt(err, self->file.path);
}

static bool flush_chunk(void *context, size_t worker_index, sl_error *err) {
    reader_state *self = context;
    sl_progress_add(self->console, self->chunks[worker_index].csv.len);
    return self->consumer->emit_chunk(self->consumer->context, &self->chunks[worker_index], err);
}

bool sl_read_chunks(const sl_row_input *rows, const sl_chunk_consumer *consumer, const sl_resources *resources,
                    sl_error *err) {
    const sl_processed_table *file = rows->file;
    if (file && (!file->row_count || sl_get_file_signature(file->path).size != file->size))
        return sl_verify_file(file, err);
    reader_state self = {.file = {.path = file ? file->path : nullptr,
                                  .digest = file ? file->digest : (sl_digest){},
                                  .spool = rows->spool,
                                  .column_count = rows->schema.count,
                                  .fail_corrupt = fail_corrupt},
                         .consumer = consumer,
                         .console = resources->console};
    const size_t thread_count =
        SL_MIN(SL_MIN(resources->thread_count, (size_t)MAX_THREADS), 1 + resources->memory_budget / MEMORY_PER_THREAD);
    const sl_csv_consumer csv_consumer = {.context = &self,
                                          .thread_count = thread_count,
                                          .start_chunk = start_chunk,
                                          .process_batch = process_batch,
                                          .flush_chunk = flush_chunk};
    sl_progress_start(resources->console, file ? file->table->label : "changes",
                      file ? file->size : sl_spool_get_size(rows->spool));
    const bool ok = sl_csv_read_file(&self.file, &csv_consumer, err);
    sl_progress_end(resources->console);
    for (size_t i = 0; i < thread_count; i++) {
        sl_buffer_free(&self.chunks[i].encoded);
        sl_buffer_free(&self.chunks[i].fingerprints);
        sl_buffer_free(&self.chunks[i].records);
    }
    return ok;
}
