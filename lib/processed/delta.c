#include "processed/delta.h"

#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

enum { FORMAT_VERSION = 1 };
enum { ADDED, REMOVED, FILE_COUNT };

static const char *const FILE_KINDS[FILE_COUNT] = {"added", "removed"};

struct sl_delta_writer {
    sl_arena arena;
    const sl_table *table;
    const char *descriptor_path;
    sl_output *outputs[FILE_COUNT]; /* NULL once the delta is discarded */
    uint64_t row_counts[FILE_COUNT], remaining_size;
};

static const char *make_descriptor_path(const sl_table *table, sl_arena *arena) {
    return sl_arena_printf(arena, "%s.json", sl_make_table_cache_path(table, "delta", arena));
}

sl_delta_writer *sl_delta_writer_open(const sl_processed_table *table, uint64_t table_size, sl_error *err) {
    sl_delta_writer *writer = sl_alloc(1, sizeof *writer);
    writer->descriptor_path = make_descriptor_path(table->table, &writer->arena);
    writer->table = table->table;
    writer->remaining_size = table_size / 2;
    for (size_t i = 0; i < FILE_COUNT; i++) {
        writer->outputs[i] =
            sl_output_open_cache(sl_make_table_cache_path(table->table, FILE_KINDS[i], &writer->arena), err);
        if (!writer->outputs[i] || !sl_write_processed_header(table, writer->outputs[i], err)) {
            sl_delta_writer_free(writer);
            return nullptr;
        }
    }
    return writer;
}

static void free_outputs(sl_delta_writer *writer) {
    for (size_t i = 0; i < FILE_COUNT; i++) {
        sl_output_free(writer->outputs[i]);
        writer->outputs[i] = nullptr;
    }
}

bool sl_delta_writer_add(sl_delta_writer *writer, sl_text added, size_t added_row_count, sl_text removed,
                         size_t removed_row_count, sl_error *err) {
    const uint64_t size = (uint64_t)added.len + removed.len;
    if (size > writer->remaining_size) free_outputs(writer);
    if (!writer->outputs[ADDED]) return true;
    writer->remaining_size -= size;
    writer->row_counts[ADDED] += added_row_count;
    writer->row_counts[REMOVED] += removed_row_count;
    return sl_output_write(writer->outputs[ADDED], added.data, added.len, err) &&
           sl_output_write(writer->outputs[REMOVED], removed.data, removed.len, err);
}

static bool write_descriptor(const sl_delta_writer *writer, sl_digest base_digest, sl_digest result_digest,
                             sl_error *err) {
    json_t *root = json_pack("{si ss ss}", "format", FORMAT_VERSION, "base", sl_digest_format(base_digest).text,
                             "result", sl_digest_format(result_digest).text);
    for (size_t i = 0; i < FILE_COUNT; i++)
        json_object_set_new(root, FILE_KINDS[i],
                            json_pack("{sI sI ss}", "rows", (json_int_t)writer->row_counts[i], "bytes",
                                      (json_int_t)sl_output_get_size(writer->outputs[i]), "digest",
                                      sl_digest_format(sl_output_get_digest(writer->outputs[i])).text));
    char *text = json_dumps(root, JSON_COMPACT);
    if (!text) sl_out_of_memory();
    sl_output *output = sl_output_open_cache(writer->descriptor_path, err);
    const bool ok = output && sl_output_write(output, text, strlen(text), err) && sl_output_publish(output, err);
    sl_output_free(output);
    free(text);
    json_decref(root);
    return ok;
}

void sl_delta_remove(const sl_table *table, sl_arena *arena) {
    unlink(make_descriptor_path(table, arena));
    for (size_t i = 0; i < FILE_COUNT; i++) unlink(sl_make_table_cache_path(table, FILE_KINDS[i], arena));
}

bool sl_delta_writer_publish(sl_delta_writer *writer, sl_digest base_digest, sl_digest result_digest, sl_error *err) {
    if (writer->outputs[ADDED])
        return sl_output_publish(writer->outputs[ADDED], err) && sl_output_publish(writer->outputs[REMOVED], err) &&
               write_descriptor(writer, base_digest, result_digest, err);
    sl_delta_remove(writer->table, &writer->arena);
    return true;
}

void sl_delta_writer_free(sl_delta_writer *writer) {
    if (!writer) return;
    free_outputs(writer);
    sl_arena_free(&writer->arena);
    free(writer);
}

static bool read_file_entry(const json_t *root, const char *kind, const sl_processed_table *table, sl_arena *arena,
                            sl_processed_table *out) {
    json_int_t row_count = 0, size = 0;
    const char *digest = nullptr;
    if (json_unpack(json_object_get(root, kind), "{sI sI ss}", "rows", &row_count, "bytes", &size, "digest", &digest))
        return false;
    *out = *table;
    out->path = sl_make_table_cache_path(table->table, kind, arena);
    out->row_count = (uint64_t)row_count;
    out->size = (uint64_t)size;
    sl_digest actual_digest = {};
    /* Every line has at least its LF. */
    return out->row_count < out->size && sl_get_file_signature(out->path).size == out->size &&
           sl_digest_parse(digest, &out->digest) && sl_digest_file(out->path, &actual_digest, &(sl_error){}) &&
           sl_digest_equal(actual_digest, out->digest);
}

bool sl_delta_read(const sl_processed_table *table, sl_arena *arena, sl_delta *out) {
    json_t *root = json_load_file(make_descriptor_path(table->table, arena), 0, nullptr);
    int format = 0;
    const char *base = nullptr, *result = nullptr;
    const bool ok = json_unpack(root, "{si ss ss}", "format", &format, "base", &base, "result", &result) == 0 &&
                    format == FORMAT_VERSION && strcmp(result, sl_digest_format(table->digest).text) == 0 &&
                    sl_digest_parse(base, &out->base_digest) &&
                    read_file_entry(root, FILE_KINDS[ADDED], table, arena, &out->added) &&
                    read_file_entry(root, FILE_KINDS[REMOVED], table, arena, &out->removed);
    json_decref(root);
    return ok;
}
