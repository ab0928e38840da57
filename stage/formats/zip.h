/* zip.h: reads zip entries with libzip. An archive and its streams must be used by one thread at a time. */
#pragma once
#include "project/names.h"
#include "stage/formats/byte_stream.h"

enum { SL_MAX_ARCHIVE_ENTRIES = 100000 };

typedef struct sl_archive sl_archive;

/* Borrows `fd`, which must outlive the archive. Returns NULL and sets *err on failure or if a limit is exceeded. */
sl_archive *sl_archive_open(int fd, sl_error *err);
/* The names are valid UTF-8 with `/` as the directory separator. */
sl_names sl_archive_get_entry_names(const sl_archive *archive);
/* Returns the index of the entry called `name` (case-insensitive), or -1. */
int64_t sl_archive_find_entry(const sl_archive *archive, const char *name);
/* Opens a stream of the entry's unpacked bytes; free it before `archive`. Returns NULL and sets *err on failure. */
sl_byte_stream *sl_archive_open_entry(sl_archive *archive, size_t entry_index, sl_error *err);
void sl_archive_free(sl_archive *archive); /* accepts NULL */
