/* staged_file_writer.h: writes the staged copy of one part of an export under a temporary name (see commit.h). */
#pragma once
#include "base/atomic_file.h"
#include "cli/console.h"
#include "stage/parse/read.h"

/* A closed file that is not yet renamed to `path`. The path contains its digest, so identical files are stored once. */
typedef struct {
    sl_output *output;
    const char *path;
} sl_pending_file;

typedef struct {
    sl_pending_file *items; /* malloc'd */
    size_t count;
} sl_pending_files;

/* Reports the progress of reading one export on the console, capped at the export's size. */
typedef struct {
    sl_console *console;
    uint64_t remaining;
} sl_progress_counter;

void sl_progress_counter_add(sl_progress_counter *progress, uint64_t size);

const char *sl_get_source_directory(const sl_source *source, sl_arena *arena);
/* Creates `directory`, and a file with a temporary name in it. Returns NULL and sets *err on failure. Thread-safe. */
sl_output *sl_open_staged_output(const char *directory, sl_error *err);
/* Moves the closed *output to `files`, and sets the path, size and digest of *file. */
void sl_add_pending_file(sl_pending_files *files, sl_output **output, const char *directory, sl_arena *arena,
                         sl_staged_file *file);

/* Like sl_parse_member, but also fills entry->rows_file and entry->malformed_file and appends their files to *files.
 * If `small_rows` is not NULL and the rows are small enough for a pack (pack_writer.h), they are left in that empty
 * buffer instead of being written. Thread-safe. */
[[nodiscard]] bool sl_write_staged_part(sl_container *container, size_t member_index, const sl_read_options *options,
                                        sl_progress_counter *progress, sl_arena *arena, sl_manifest_entry *entry,
                                        sl_pending_files *files, sl_buffer *small_rows, sl_error *err);

/* Deletes the files that were not renamed, and empties the list. */
void sl_pending_files_free(sl_pending_files *files);
