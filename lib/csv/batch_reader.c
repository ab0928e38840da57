#include "csv/batch_reader.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/parallel.h"

/* A chunk, its cell index and its values fit in a per-core cache. */
static const size_t CHUNK_SIZE = 256 * SL_KIB;
/* Far above the size of any record that Sluice writes: a longer one means corruption, which the splitter reports. */
static const size_t MAX_CHUNK_SIZE = 1024 * SL_MIB;

typedef struct {
    alignas(SL_CACHE_LINE) sl_buffer chunk;
    sl_csv_file file; /* the source of `chunk` */
    sl_splitter *splitter;
    sl_arena arena;
} worker_state;

typedef struct {
    const sl_csv_consumer *consumer;
    worker_state *workers;
    sl_csv_file file; /* zeroed between files */
    int fd;
    const char *open_path; /* of `fd`, which consecutive ranges of one path share; NULL if it is closed */
    sl_digester *digester; /* set once the header of `file` is read */
    uint64_t offset;
    bool eof;
    size_t spool_block_index, read_chunk_count;
} reader_state;

static bool has_source(const sl_csv_file *file) { return file->path || file->spool; }

static bool fail_corrupt(const sl_csv_file *file, sl_error *err) {
    if (file->fail_corrupt) return file->fail_corrupt(err, file->path);
    return sl_fail(err, SL_BAD_ENVIRONMENT, "%s is corrupt", file->spool ? "a temporary file" : file->path);
}

static bool has_odd_quotes(const char *data, size_t len) {
    const char *first = memchr(data, '"', len);
    uint8_t count = 0;
    for (size_t i = first ? (size_t)(first - data) : len; i < len; i++) count = (uint8_t)(count + (data[i] == '"'));
    return count & 1;
}

/* Both return the offset past the record's LF, or 0 if no record ends in `data`. */
static size_t find_first_record_end(const char *data, size_t len) {
    bool quoted = false;
    for (size_t i = 0; i < len; i++) {
        quoted ^= data[i] == '"';
        if (data[i] == '\n' && !quoted) return i + 1;
    }
    return 0;
}

static size_t find_last_record_end(const char *data, size_t len) {
    for (bool quoted = has_odd_quotes(data, len); len; len--) {
        if (data[len - 1] == '\n' && !quoted) break;
        quoted ^= data[len - 1] == '"';
    }
    return len;
}

static bool read_records(reader_state *self, size_t size, size_t (*find_end)(const char *, size_t), sl_buffer *chunk,
                         sl_error *err) {
    for (chunk->len = 0; chunk->len == 0 && !self->eof; size *= 2) {
        size_t bytes_read = 0;
        const sl_csv_file *file = &self->file;
        const size_t read_size = file->size ? SL_MIN(size, file->size - self->offset) : size;
        char *data = sl_buffer_reserve(chunk, read_size);
        if (!sl_read_at(self->fd, data, read_size, file->offset + self->offset, &bytes_read, file->path, err))
            return false;
        chunk->len = find_end(data, bytes_read);
        if (chunk->len == 0 && (bytes_read < size || size >= MAX_CHUNK_SIZE)) chunk->len = bytes_read;
        self->eof = bytes_read < size && chunk->len == bytes_read;
    }
    if (chunk->len) sl_digester_add(self->digester, chunk->data, chunk->len);
    self->offset += chunk->len;
    return true;
}

/* Opens the current file, and reads its header into *scratch. */
static bool open_file(reader_state *self, sl_buffer *scratch, sl_error *err) {
    const char *path = self->file.path;
    if (!self->open_path || strcmp(self->open_path, path) != 0) {
        if (self->open_path) close(self->fd);
        self->fd = open(path, O_RDONLY | O_CLOEXEC);
        self->open_path = self->fd < 0 ? nullptr : path;
        if (self->fd < 0) return sl_fail_errno(err, "cannot open %s", path);
    }
    self->digester = sl_digester_new();
    return read_records(self, 4 * SL_KIB, find_first_record_end, scratch, err);
}

static void finish_file(reader_state *self) {
    sl_digester_free(self->digester);
    self->digester = nullptr;
    self->file = (sl_csv_file){};
    self->offset = self->spool_block_index = self->read_chunk_count = 0;
    self->eof = false;
}

/* Leaves *chunk empty at the end of the current file. */
static bool read_from_file(reader_state *self, sl_buffer *chunk, sl_error *err) {
    const sl_csv_consumer *consumer = self->consumer;
    const sl_csv_file *file = &self->file;
    chunk->len = 0;
    if (consumer->should_skip_file && consumer->should_skip_file(consumer->context, self->read_chunk_count++))
        return true;
    if (file->spool) return sl_spool_read(file->spool, &self->spool_block_index, SL_SPOOL_BLOCK_SIZE, chunk, err);
    if (!self->digester && !open_file(self, chunk, err)) return false;
    if (!read_records(self, CHUNK_SIZE, find_last_record_end, chunk, err)) return false;
    return chunk->len || sl_digest_equal(sl_digester_get_digest(self->digester), file->digest) ||
           fail_corrupt(file, err);
}

static bool read_chunk(void *context, size_t worker_index, bool *has_chunk, sl_error *err) {
    reader_state *self = context;
    const sl_csv_consumer *consumer = self->consumer;
    worker_state *worker = &self->workers[worker_index];
    while (true) {
        if (!has_source(&self->file) && consumer->get_next_file &&
            !consumer->get_next_file(consumer->context, &self->file, err))
            return false;
        *has_chunk = has_source(&self->file);
        if (!*has_chunk) return true;
        if (!read_from_file(self, &worker->chunk, err)) return false;
        if (worker->chunk.len) break;
        finish_file(self);
    }
    worker->file = self->file;
    if (!worker->splitter) worker->splitter = sl_splitter_new();
    sl_splitter_set_row_width(worker->splitter, consumer->row_width);
    if (consumer->start_chunk) consumer->start_chunk(consumer->context, worker_index, &worker->chunk, worker->splitter);
    return true;
}

static bool process_chunk(void *context, size_t worker_index, sl_error *err) {
    const reader_state *self = context;
    const sl_csv_consumer *consumer = self->consumer;
    worker_state *worker = &self->workers[worker_index];
    sl_arena_reset(&worker->arena);
    sl_splitter_start(worker->splitter, &worker->chunk, worker->file.column_count);
    for (size_t row_count = 0; sl_splitter_next_batch(worker->splitter, &row_count);) {
        if (row_count == 0) return true;
        if (!consumer->process_batch(consumer->context, worker_index, worker->splitter, row_count, &worker->arena, err))
            return false;
    }
    return fail_corrupt(&worker->file, err);
}

static bool emit_chunk(void *context, size_t worker_index, sl_error *err) {
    const sl_csv_consumer *consumer = ((const reader_state *)context)->consumer;
    return consumer->flush_chunk(consumer->context, worker_index, err);
}

bool sl_csv_read_file(const sl_csv_file *file, const sl_csv_consumer *consumer, sl_error *err) {
    reader_state self = {
        .consumer = consumer, .workers = sl_alloc_workers(consumer->thread_count, sizeof(worker_state)), .file = *file};
    const sl_pipeline pipeline = {.context = &self,
                                  .read_chunk = read_chunk,
                                  .process_chunk = process_chunk,
                                  .emit_chunk = consumer->flush_chunk ? emit_chunk : nullptr};
    const bool ok = sl_pipeline_run(&pipeline, consumer->thread_count, err);
    for (size_t i = 0; i < consumer->thread_count; i++) {
        sl_buffer_free(&self.workers[i].chunk);
        sl_splitter_free(self.workers[i].splitter);
        sl_arena_free(&self.workers[i].arena);
    }
    finish_file(&self);
    if (self.open_path) close(self.fd);
    free(self.workers);
    return ok;
}

bool sl_csv_read_files(const sl_csv_consumer *consumer, sl_error *err) {
    return sl_csv_read_file(&(sl_csv_file){}, consumer, err);
}
