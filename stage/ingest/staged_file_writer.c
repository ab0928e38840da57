#include "stage/ingest/staged_file_writer.h"

#include <stdatomic.h>

#include "base/csv_quote.h"
#include "base/file.h"
#include "base/memory.h"

static const size_t MAX_PACKED_SIZE = 64 * SL_KIB;

typedef struct {
    const sl_source *source;
    const char *directory;
    sl_progress_counter *progress;
    sl_output *rows, *malformed;
    sl_buffer *small_rows; /* may be NULL; empty if `rows` is open */
} writer_state;

void sl_progress_counter_add(sl_progress_counter *progress, uint64_t size) {
    size = SL_MIN(size, progress->remaining);
    progress->remaining -= size;
    sl_progress_add(progress->console, size);
}

/* Sanitizes the name: a source is named after a table, and a quoted table name may contain any character. */
const char *sl_get_source_directory(const sl_source *source, sl_arena *arena) {
    char *directory = sl_arena_printf(arena, "%s/%s", SL_STAGING_DIRECTORY, source->name);
    char *name = directory + sizeof SL_STAGING_DIRECTORY;
    if (*name == '.' || strcmp(directory, SL_STAGING_MANIFEST) == 0) *name = '_';
    for (char *slash = strchr(name, '/'); slash; slash = strchr(slash, '/')) *slash = '_';
    return directory;
}

sl_output *sl_open_staged_output(const char *directory, sl_error *err) {
    static atomic_size_t file_count;
    sl_buffer path = {};
    sl_buffer_printf(&path, "%s/copy-%zu", directory, ++file_count);
    sl_output *output = sl_create_directory(directory, err) ? sl_output_open(sl_buffer_to_string(&path), err) : nullptr;
    sl_buffer_free(&path);
    return output;
}

static bool open_output(const writer_state *writer, sl_output **output, sl_text header, sl_error *err) {
    *output = sl_open_staged_output(writer->directory, err);
    return *output && sl_output_write(*output, header.data, header.len, err);
}

static void discard_outputs(writer_state *writer) {
    sl_output_free(writer->rows);
    sl_output_free(writer->malformed);
    writer->rows = writer->malformed = nullptr;
    if (writer->small_rows) writer->small_rows->len = 0;
}

static bool append_rows(writer_state *writer, const char *data, size_t len, sl_error *err) {
    sl_buffer *small_rows = writer->small_rows;
    if (!writer->rows && small_rows && small_rows->len + len <= MAX_PACKED_SIZE) {
        sl_buffer_add(small_rows, data, len);
        return true;
    }
    if (!writer->rows) {
        if (!open_output(writer, &writer->rows, small_rows ? sl_buffer_to_text(small_rows) : SL_TEXT(""), err))
            return false;
        if (small_rows) small_rows->len = 0;
    }
    return sl_output_write(writer->rows, data, len, err);
}

static bool write_header(void *context, sl_names headers, sl_error *err) {
    writer_state *writer = context;
    discard_outputs(writer);
    sl_buffer header = {};
    sl_buffer_add_string(&header, "_line");
    for (size_t i = 0; i < headers.count; i++) {
        sl_buffer_add_byte(&header, ',');
        sl_csv_add_cell(&header, sl_text_from_cstr(sl_source_resolve_alias(writer->source, headers.items[i])));
    }
    sl_buffer_add_byte(&header, '\n');
    const bool ok = append_rows(writer, header.data, header.len, err);
    sl_buffer_free(&header);
    return ok;
}

static bool write_rows(void *context, const char *data, size_t len, sl_error *err) {
    writer_state *writer = context;
    sl_progress_counter_add(writer->progress, len);
    return append_rows(writer, data, len, err);
}

static bool write_malformed(void *context, const char *data, size_t len, sl_error *err) {
    writer_state *writer = context;
    if (len == 0) return true;
    return (writer->malformed || open_output(writer, &writer->malformed, SL_TEXT("line,reason,text\n"), err)) &&
           sl_output_write(writer->malformed, data, len, err);
}

static void describe_file(sl_staged_file *file, const char *directory, uint64_t size, sl_digest digest,
                          sl_arena *arena) {
    file->size = size;
    file->digest = digest;
    file->path = sl_arena_printf(arena, "%s/%s.csv", directory, sl_digest_format(digest).text);
}

void sl_add_pending_file(sl_pending_files *files, sl_output **output, const char *directory, sl_arena *arena,
                         sl_staged_file *file) {
    describe_file(file, directory, sl_output_get_size(*output), sl_output_get_digest(*output), arena);
    *SL_APPEND(files->items, files->count) = (sl_pending_file){.output = *output, .path = file->path};
    *output = nullptr;
}

/* Closes *output, if not NULL, and transfers its ownership to `files`. */
static bool close_output(const writer_state *writer, sl_output **output, sl_arena *arena, sl_staged_file *file,
                         sl_pending_files *files, sl_error *err) {
    if (!*output) {
        *file = (sl_staged_file){};
        return true;
    }
    if (!sl_output_close(*output, err)) return false;
    sl_add_pending_file(files, output, writer->directory, arena, file);
    return true;
}

bool sl_write_staged_part(sl_container *container, size_t member_index, const sl_read_options *options,
                          sl_progress_counter *progress, sl_arena *arena, sl_manifest_entry *entry,
                          sl_pending_files *files, sl_buffer *small_rows, sl_error *err) {
    writer_state writer = {.source = options->source,
                           .directory = sl_get_source_directory(options->source, arena),
                           .progress = progress,
                           .small_rows = small_rows};
    const sl_staging_sink sink = {
        .context = &writer, .begin = write_header, .write_rows = write_rows, .write_malformed = write_malformed};
    bool ok = sl_parse_member(container, member_index, options, &sink, arena, entry, err);
    if (sl_find_hold_note(entry)) discard_outputs(&writer);
    if (small_rows && small_rows->len)
        describe_file(&entry->rows_file, writer.directory, small_rows->len,
                      sl_compute_digest(small_rows->data, small_rows->len), arena);
    else ok = ok && close_output(&writer, &writer.rows, arena, &entry->rows_file, files, err);
    ok = ok && close_output(&writer, &writer.malformed, arena, &entry->malformed_file, files, err);
    sl_output_free(writer.rows);
    sl_output_free(writer.malformed);
    return ok;
}

void sl_pending_files_free(sl_pending_files *files) {
    for (size_t i = 0; i < files->count; i++) sl_output_free(files->items[i].output);
    free(files->items);
    *files = (sl_pending_files){};
}
