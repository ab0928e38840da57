#include "stage/formats/zip.h"

#include <fcntl.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zip.h>

#include "base/encoding.h"

struct sl_archive {
    zip_t *zip;
    sl_arena arena;
    sl_names names;
};

static bool fail_zip(int code, sl_error *err) {
    switch (code) {
    case ZIP_ER_MEMORY: sl_out_of_memory();
    case ZIP_ER_READ:
    case ZIP_ER_OPEN: return sl_fail_errno(err, "cannot read an archive");
    case ZIP_ER_NOZIP:
    case ZIP_ER_EOF: return sl_fail_corrupt_archive(err, "it is cut short");
    case ZIP_ER_CRC: return sl_fail_corrupt_archive(err, "its checksum does not match");
    case ZIP_ER_NOPASSWD:
    case ZIP_ER_ENCRNOTSUPP:
        sl_error_set(err, SL_BAD_DATA, "the archive is protected by a password");
        return sl_fail_hint(err, "Unpack it with the password, and supply the files that it holds.");
    case ZIP_ER_COMPNOTSUPP:
    case ZIP_ER_MULTIDISK:
        sl_error_set(err, SL_BAD_DATA, "the archive is split in parts, or packed by a method other than deflate");
        return sl_fail_hint(err, "Unpack it, and supply the files that it holds.");
    default: return sl_fail_corrupt_archive(err, "its zip structure is corrupt");
    }
}

/* libzip decodes a non-UTF-8 name as code page 437. Windows in Western Europe and Latin America writes code page 850,
 * which has the same letters at the same byte values, plus ã, õ and accented capitals. */
static char *decode_entry_name(sl_archive *archive, size_t entry_index) {
    const char *raw = zip_get_name(archive->zip, entry_index, ZIP_FL_ENC_RAW);
    const char *guessed = zip_get_name(archive->zip, entry_index, ZIP_FL_ENC_GUESS);
    if (!raw || !guessed) return nullptr;
    if (strcmp(raw, guessed) == 0) return sl_arena_copy_string(&archive->arena, raw);
    sl_converter converter = sl_converter_open("CP850");
    if (!converter) return nullptr;
    sl_text input = sl_text_from_cstr(raw);
    sl_buffer output = {};
    sl_converter_convert(converter, &input, &output); /* every byte is defined in CP850 */
    sl_converter_close(converter);
    return sl_arena_take_buffer(&archive->arena, &output);
}

/* Checks the sum of the unpacked sizes, since entries can overlap in the compressed data. */
static bool list_entries(sl_archive *archive, uint64_t packed_size, sl_error *err) {
    const size_t entry_count = (size_t)zip_get_num_entries(archive->zip, 0);
    if (entry_count > SL_MAX_ARCHIVE_ENTRIES) {
        sl_error_set(err, SL_BAD_DATA, "the archive has over %d entries, which is the limit", SL_MAX_ARCHIVE_ENTRIES);
        return sl_fail_hint(err, "Unpack it, and supply the files that it holds.");
    }
    uint64_t unpacked_size = 0;
    for (size_t i = 0; i < entry_count; i++) {
        zip_stat_t status;
        char *name = decode_entry_name(archive, i);
        if (!name || zip_stat_index(archive->zip, i, 0, &status) != 0) return fail_zip(ZIP_ER_INCONS, err);
        for (char *slash = name; (slash = strchr(slash, '\\'));) *slash = '/';
        sl_names_add(&archive->names, name, &archive->arena);
        unpacked_size += SL_MIN(status.size, UINT64_MAX / 2);
        if (!sl_check_unpacked_size(packed_size, unpacked_size, err)) return false;
    }
    return true;
}

sl_archive *sl_archive_open(int fd, sl_error *err) {
    struct stat status;
    const int dup_fd = fstat(fd, &status) == 0 ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
    if (dup_fd < 0) {
        fail_zip(ZIP_ER_OPEN, err);
        return nullptr;
    }
    int code = 0;
    sl_archive *archive = sl_alloc(1, sizeof *archive);
    archive->zip = zip_fdopen(dup_fd, 0, &code);
    if (archive->zip ? list_entries(archive, (uint64_t)status.st_size, err) : fail_zip(code, err)) return archive;
    if (!archive->zip) close(dup_fd);
    sl_archive_free(archive);
    return nullptr;
}

sl_names sl_archive_get_entry_names(const sl_archive *archive) { return archive->names; }

int64_t sl_archive_find_entry(const sl_archive *archive, const char *name) {
    for (size_t i = 0; i < archive->names.count; i++)
        if (strcasecmp(archive->names.items[i], name) == 0) return (int64_t)i;
    return -1;
}

typedef struct {
    sl_byte_stream stream;
    zip_file_t *file;
    uint64_t remaining; /* according to the central directory */
} entry_stream;

static bool read_entry(sl_byte_stream *stream, char *data, size_t len, size_t *read_size, sl_error *err) {
    entry_stream *entry = (entry_stream *)stream;
    const zip_int64_t n = zip_fread(entry->file, data, len);
    if (n < 0) return fail_zip(zip_error_code_zip(zip_file_get_error(entry->file)), err);
    *read_size = (size_t)n;
    if (*read_size > entry->remaining) return fail_zip(ZIP_ER_INCONS, err);
    entry->remaining -= *read_size;
    return true;
}

static void release_entry(sl_byte_stream *stream) { zip_fclose(((entry_stream *)stream)->file); }

/* Reads deflate entries compressed and inflates them with ISA-L, which is faster than libzip's zlib. */
sl_byte_stream *sl_archive_open_entry(sl_archive *archive, size_t entry_index, sl_error *err) {
    zip_stat_t status = {};
    const bool deflated =
        zip_stat_index(archive->zip, entry_index, 0, &status) == 0 && status.comp_method == ZIP_CM_DEFLATE;
    if (status.encryption_method != ZIP_EM_NONE) {
        fail_zip(ZIP_ER_NOPASSWD, err);
        return nullptr;
    }
    zip_file_t *file = zip_fopen_index(archive->zip, entry_index, deflated ? ZIP_FL_COMPRESSED : 0);
    if (!file) {
        fail_zip(zip_error_code_zip(zip_get_error(archive->zip)), err);
        return nullptr;
    }
    entry_stream *entry = sl_alloc(1, sizeof *entry);
    *entry = (entry_stream){.stream = {.read = read_entry, .release = release_entry},
                            .file = file,
                            .remaining = deflated ? status.comp_size : status.size};
    return deflated ? sl_stream_inflate(&entry->stream, status.size, status.crc) : &entry->stream;
}

void sl_archive_free(sl_archive *archive) {
    if (!archive) return;
    if (archive->zip) zip_discard(archive->zip);
    sl_arena_free(&archive->arena);
    free(archive);
}
