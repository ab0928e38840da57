/* pack_writer.h: stores many small staged files in one file, a pack, which is their concatenation. Creating, syncing
 * and renaming a file costs several times as much as parsing a small export. */
#pragma once
#include "stage/ingest/staged_file_writer.h"

typedef struct {
    sl_staged_file *file; /* its directory is that of file->path */
    sl_buffer content;
} sl_pack_member;

typedef struct {
    sl_pack_member *items; /* malloc'd */
    size_t count;
} sl_pack_members;

/* Writes one pack for each directory of `members`, appends it to *files, and sets the path, offset and pack_size of
 * each member's file. */
[[nodiscard]] bool sl_write_packs(const sl_pack_members *members, sl_arena *arena, sl_pending_files *files,
                                  sl_error *err);
/* Replaces each pack that has bytes which no entry of `staging` lists, and updates those entries. A pack that is
 * missing or has the wrong size is left as it is. */
[[nodiscard]] bool sl_compact_packs(sl_staging *staging, sl_arena *arena, sl_pending_files *files, sl_error *err);
void sl_pack_members_free(sl_pack_members *members);
