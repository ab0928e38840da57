#include "stage/ingest/pack_writer.h"

#include <libgen.h>

#include "base/file.h"
#include "base/memory.h"

/* Writes the members whose item of `directories` equals `directory`, and sets those items to NULL. Members with equal
 * content share an offset. */
static bool write_pack(const sl_pack_members *members, const char *directory, const char **directories, sl_arena *arena,
                       sl_pending_files *files, sl_error *err) {
    sl_output *output = sl_open_staged_output(directory, err);
    sl_staged_file **written = sl_alloc(members->count, sizeof(sl_staged_file *));
    size_t written_count = 0;
    bool ok = output != nullptr;
    for (size_t i = 0; ok && i < members->count; i++) {
        if (!directories[i] || strcmp(directories[i], directory) != 0) continue;
        directories[i] = nullptr;
        sl_staged_file *file = members->items[i].file;
        size_t equal_index = 0;
        while (equal_index < written_count && !sl_digest_equal(written[equal_index]->digest, file->digest))
            equal_index++;
        file->offset = equal_index < written_count ? written[equal_index]->offset : sl_output_get_size(output);
        if (equal_index == written_count) ok = sl_output_write(output, members->items[i].content.data, file->size, err);
        written[written_count++] = file;
    }
    ok = ok && sl_output_close(output, err);
    sl_staged_file pack = {};
    if (ok) sl_add_pending_file(files, &output, directory, arena, &pack);
    for (size_t i = 0; ok && i < written_count; i++) {
        written[i]->path = pack.path;
        written[i]->pack_size = written[i]->size < pack.size ? pack.size : 0;
    }
    free((void *)written);
    sl_output_free(output);
    return ok;
}

bool sl_write_packs(const sl_pack_members *members, sl_arena *arena, sl_pending_files *files, sl_error *err) {
    const char **directories = sl_arena_alloc_array(arena, members->count, sizeof *directories);
    for (size_t i = 0; i < members->count; i++)
        directories[i] = dirname(sl_arena_copy_string(arena, members->items[i].file->path));
    for (size_t i = 0; i < members->count; i++)
        if (directories[i] && !write_pack(members, directories[i], directories, arena, files, err)) return false;
    return true;
}

/* `packed` lists all uses of one pack, sorted by offset. */
static bool compact_pack(sl_staged_file *const *packed, size_t count, sl_arena *arena, sl_pending_files *files,
                         sl_error *err) {
    const uint64_t pack_size = packed[0]->pack_size;
    uint64_t listed_size = 0;
    for (size_t i = 0; i < count; i++)
        if (i == 0 || packed[i]->offset != packed[i - 1]->offset) listed_size += packed[i]->size;
    if (listed_size == pack_size || sl_get_file_signature(packed[0]->path).size != pack_size) return true;
    sl_pack_members members = {};
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        sl_pack_member *member = SL_APPEND(members.items, members.count);
        member->file = packed[i];
        ok = sl_read_packed_file(packed[i], &member->content, err);
    }
    ok = ok && sl_write_packs(&members, arena, files, err);
    sl_pack_members_free(&members);
    return ok;
}

static int compare_locations(const void *a, const void *b) {
    return sl_compare_staged_files(*(sl_staged_file *const *)a, *(sl_staged_file *const *)b);
}

bool sl_compact_packs(sl_staging *staging, sl_arena *arena, sl_pending_files *files, sl_error *err) {
    const size_t entry_count = staging->entry_count + staging->inactive_count;
    sl_staged_file **packed = sl_arena_alloc_array(arena, entry_count + 1, sizeof(sl_staged_file *));
    size_t count = 0;
    for (size_t i = 0; i < entry_count; i++) {
        sl_manifest_entry *entry =
            i < staging->entry_count ? &staging->entries[i] : &staging->inactive_entries[i - staging->entry_count];
        if (entry->rows_file.pack_size) packed[count++] = &entry->rows_file;
    }
    qsort((void *)packed, count, sizeof(sl_staged_file *), compare_locations);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && strcmp(packed[end]->path, packed[first]->path) == 0) end++;
        if (!compact_pack(packed + first, end - first, arena, files, err)) return false;
    }
    return true;
}

void sl_pack_members_free(sl_pack_members *members) {
    for (size_t i = 0; i < members->count; i++) sl_buffer_free(&members->items[i].content);
    free(members->items);
    *members = (sl_pack_members){};
}
