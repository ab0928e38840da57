#include "transform/checkpoint/checkpoint.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "transform/scan/saved_scan.h"

static const char CORRUPT[] = "its checkpoint is corrupt, or does not match its processed file";

static const uint64_t RELEASE_SIZE = 4 * SL_MIB; /* a multiple of the largest unit of the page cache */

/* The last bytes of the file. */
typedef struct {
    sl_digest rules_digest, index_digest;
    uint64_t index_size;
} trailer;

static void serialize_blocks(sl_serializer *s, sl_checkpoint_blocks *blocks) {
    SL_SERIALIZE(s, blocks->count);
    if (!s->output) blocks->items = sl_arena_alloc(s->arena, blocks->count, sizeof *blocks->items);
    for (size_t i = 0; i < blocks->count; i++) {
        sl_serialize_bytes(s, &blocks->items[i], offsetof(sl_checkpoint_block, first_key));
        sl_serialize_text(s, &blocks->items[i].first_key);
    }
}

static void serialize_index(sl_serializer *s, const sl_plan *plan, sl_checkpoint_index *index) {
    SL_SERIALIZE(s, index->traits);
    serialize_blocks(s, &index->versions);
    serialize_blocks(s, &index->read_sets);
    SL_SERIALIZE(s, index->input_count);
    SL_SERIALIZE(s, index->cause_count);
    if (!s->output) {
        index->scans = sl_arena_alloc(s->arena, index->input_count, sizeof *index->scans);
        index->causes = sl_arena_alloc(s->arena, index->cause_count, sizeof *index->causes);
    }
    for (size_t i = 0; i < index->input_count; i++) sl_serialize_scan(s, plan, &index->scans[i]);
    for (size_t i = 0; i < index->cause_count; i++) sl_serialize_cause(s, &index->causes[i]);
}

static bool read_exactly(int fd, void *data, size_t size, uint64_t offset) {
    size_t read_size = 0;
    return sl_read_at(fd, data, size, offset, &read_size, "a checkpoint", &(sl_error){}) && read_size == size;
}

/* Returns NULL, or the reason for a rebuild. */
static const char *read_index(sl_checkpoint *checkpoint, uint64_t size, const sl_plan *plan, sl_digest rules_digest) {
    trailer end;
    if (size < sizeof end || !read_exactly(checkpoint->fd, &end, sizeof end, size - sizeof end) ||
        end.index_size > SL_MIN(size - sizeof end, UINT32_MAX))
        return CORRUPT;
    if (!sl_digest_equal(end.rules_digest, rules_digest)) return "its rules, its columns or the program changed";
    char *bytes = sl_alloc(end.index_size, 1);
    sl_serializer s = {.input = sl_make_text(bytes, end.index_size), .arena = &checkpoint->arena};
    const bool is_intact = read_exactly(checkpoint->fd, bytes, end.index_size, size - sizeof end - end.index_size) &&
                           sl_digest_equal(sl_compute_digest(bytes, end.index_size), end.index_digest);
    if (is_intact) serialize_index(&s, plan, &checkpoint->index);
    free(bytes);
    checkpoint->id = end.index_digest;
    return is_intact && !s.is_truncated && !s.input.len ? nullptr : CORRUPT;
}

sl_checkpoint *sl_checkpoint_open(const char *path, const char *lines_path, const sl_plan *plan, sl_digest rules_digest,
                                  const char **reason) {
    sl_checkpoint *checkpoint = sl_alloc(1, sizeof *checkpoint);
    checkpoint->fd = open(path, O_RDONLY | O_CLOEXEC);
    checkpoint->lines_fd = -1;
    *reason = checkpoint->fd < 0 ? "it has no checkpoint"
                                 : read_index(checkpoint, sl_get_file_signature(path).size, plan, rules_digest);
    if (!*reason && !checkpoint->index.traits.has_lines) {
        checkpoint->lines_fd = open(lines_path, O_RDONLY | O_CLOEXEC);
        if (sl_get_file_signature(lines_path).size != checkpoint->index.traits.output_size) *reason = CORRUPT;
    }
    if (!*reason) return checkpoint;
    sl_checkpoint_free(checkpoint);
    return nullptr;
}

bool sl_checkpoint_abandon(sl_checkpoint *checkpoint, const char *reason, sl_error *err) {
    checkpoint->rebuild_reason = reason;
    return sl_fail(err, SL_BAD_ENVIRONMENT, "%s", reason);
}

sl_digest sl_digest_checkpoint_block(sl_text data, sl_text lines) {
    return sl_digest_combine(sl_compute_digest(data.data, data.len), lines.data, lines.len);
}

bool sl_checkpoint_read_block(sl_checkpoint *checkpoint, const sl_checkpoint_block *block, sl_buffer *data,
                              sl_buffer *lines, sl_error *err) {
    data->len = 0;
    char *bytes = sl_buffer_reserve(data, block->size), *line_bytes = sl_buffer_reserve(lines, block->lines_size);
    data->len = block->size;
    lines->len += block->lines_size;
    return (read_exactly(checkpoint->fd, bytes, block->size, block->offset) &&
            read_exactly(checkpoint->index.traits.has_lines ? checkpoint->fd : checkpoint->lines_fd, line_bytes,
                         block->lines_size, block->lines_offset) &&
            sl_digest_equal(block->digest, sl_digest_checkpoint_block(sl_buffer_to_text(data),
                                                                      sl_make_text(line_bytes, block->lines_size)))) ||
           sl_checkpoint_abandon(checkpoint, CORRUPT, err);
}

void sl_checkpoint_release_lines(sl_checkpoint *checkpoint, uint64_t offset) {
    const uint64_t size = offset - offset % RELEASE_SIZE;
    if (checkpoint->lines_fd < 0 || size <= checkpoint->released_size) return;
    posix_fadvise(checkpoint->lines_fd, (off_t)checkpoint->released_size, (off_t)(size - checkpoint->released_size),
                  POSIX_FADV_DONTNEED);
    checkpoint->released_size = size;
}

void sl_checkpoint_free(sl_checkpoint *checkpoint) {
    if (!checkpoint) return;
    if (checkpoint->fd >= 0) close(checkpoint->fd);
    if (checkpoint->lines_fd >= 0) close(checkpoint->lines_fd);
    sl_arena_free(&checkpoint->arena);
    free(checkpoint);
}

bool sl_checkpoint_append(sl_checkpoint_writer *writer, sl_text data, uint64_t *offset, sl_error *err) {
    *offset = atomic_fetch_add(&writer->size, data.len);
    return sl_output_write_at(writer->output, data.data, data.len, *offset, err);
}

static void list_block(sl_checkpoint_writer *writer, sl_checkpoint_blocks *blocks, sl_checkpoint_block block) {
    block.first_key.data = sl_arena_strdup(&writer->arena, block.first_key);
    *SL_ARENA_APPEND(&writer->arena, blocks->items, blocks->count) = block;
}

void sl_checkpoint_list_versions(sl_checkpoint_writer *writer, sl_checkpoint_block block) {
    list_block(writer, &writer->index.versions, block);
}

typedef struct {
    sl_checkpoint_writer *writer;
    size_t probe_index;
} read_set_writer;

static bool write_read_set_chunk(void *context, sl_text chunk, sl_error *err) {
    const read_set_writer *w = context;
    sl_checkpoint_block block = {.size = chunk.len,
                                 .digest = sl_digest_checkpoint_block(chunk, SL_TEXT("")),
                                 .probe_index = w->probe_index,
                                 .first_key = SL_TEXT("")};
    if (!sl_checkpoint_append(w->writer, chunk, &block.offset, err)) return false;
    list_block(w->writer, &w->writer->index.read_sets, block);
    return true;
}

bool sl_checkpoint_write_read_sets(sl_checkpoint_writer *writer, const sl_scanner *scanner, sl_error *err) {
    for (size_t i = 0; i < scanner->plan->probe_count; i++)
        if (scanner->read_sets[i] &&
            !sl_read_set_write(scanner->read_sets[i], write_read_set_chunk, &(read_set_writer){writer, i}, err))
            return false;
    return true;
}

bool sl_checkpoint_finish(sl_checkpoint_writer *writer, const sl_scanner *scanner, const sl_processed_table *rows,
                          sl_error *err) {
    sl_checkpoint_index *index = &writer->index;
    index->traits.output_digest = rows->digest;
    index->traits.output_size = rows->size;
    for (size_t i = 0; i < scanner->input_count; i++)
        *SL_ARENA_APPEND(&writer->arena, index->scans, index->input_count) = sl_save_scan(&scanner->inputs[i]);
    for (uint32_t id = 0; id < sl_causes_get_count(scanner->causes); id++)
        *SL_ARENA_APPEND(&writer->arena, index->causes, index->cause_count) = sl_causes_get(scanner->causes, id);
    sl_buffer bytes = {};
    serialize_index(&(sl_serializer){.output = &bytes}, scanner->plan, index);
    writer->id = sl_compute_digest(bytes.data, bytes.len);
    const trailer end = {.rules_digest = writer->rules_digest, .index_digest = writer->id, .index_size = bytes.len};
    sl_buffer_add(&bytes, &end, sizeof end);
    const bool ok = sl_output_write_at(writer->output, bytes.data, bytes.len, writer->size, err) &&
                    sl_output_close(writer->output, err);
    sl_buffer_free(&bytes);
    return ok;
}

void sl_checkpoint_writer_free(sl_checkpoint_writer *writer) {
    sl_output_free(writer->output);
    sl_arena_free(&writer->arena);
    *writer = (sl_checkpoint_writer){};
}
