/* container_internal.h: the part of container.c that member.c uses. */
#pragma once
#include "stage/formats/container.h"
#include "stage/formats/zip.h"

struct sl_container {
    char *path;
    int fd;
    sl_buffer head; /* the first bytes of the file */
    bool is_cached; /* `head` is the whole file */
    uint64_t size;
    sl_archive *archive;   /* NULL if the file is not an archive */
    size_t *entry_indexes; /* the archive entry of each member */
    size_t member_count;
    bool has_digest;
    size_t digest_index;
    sl_digest digest;
};

/* Opens a stream of a member's unpacked bytes, from offset 0. Returns NULL and sets *err on failure. */
sl_byte_stream *sl_container_open_stream(sl_container *container, size_t index, sl_error *err);
/* As sl_container_open, for a file that is already open. Takes ownership of `fd`, also on failure. */
sl_container *sl_container_adopt_file(int fd, const char *path, sl_error *err);
