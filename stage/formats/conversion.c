#include "stage/formats/conversion.h"

#include <fcntl.h>
#include <limits.h>
#include <strings.h>
#include <unistd.h>

#include "base/file.h"
#include "stage/formats/converter.h"
#include "stage/formats/spreadsheetml.h"

static int run_shell_command(const char *command, const char *path, sl_error *err) {
    const char *const arguments[] = {"bash", "-o", "pipefail", "-c", command, "convert", path, nullptr};
    return sl_run_converter(
        &(sl_converter_command){.label = "the \"convert\" command",
                                .arguments = arguments,
                                .package = "bash",
                                .hint = "Correct the export, or \"convert\" under [source]. Each run tries it again.",
                                .input_fd = -1,
                                .input_size = sl_get_file_signature(path).size,
                                .timeout_ms = SL_CONVERTER_TIMEOUT_MS},
        err);
}

/* Keeps the end of the name, since programs choose their reader by the extension. */
static const char *get_unpacked_name(const char *name, sl_arena *arena) {
    char *base = sl_arena_copy_string(arena, basename(name));
    size_t len = strlen(base);
    if (len > strlen(".gz") && strcasecmp(base + len - strlen(".gz"), ".gz") == 0) base[len -= strlen(".gz")] = '\0';
    return base + len - SL_MIN(len, NAME_MAX);
}

static int convert_unpacked_copy(const char *command, const char *name, sl_byte_stream *unpacked, sl_arena *arena,
                                 sl_error *err) {
    const char *parent = getenv("TMPDIR");
    char *directory = sl_arena_printf(arena, "%s/sluice-XXXXXX", parent && *parent ? parent : "/tmp");
    if (!mkdtemp(directory)) return sl_error_set_errno(err, "cannot create %s", directory), -1;
    const char *path = sl_arena_printf(arena, "%s/%s", directory, get_unpacked_name(name, arena));
    const int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    const bool copied =
        fd >= 0 ? sl_stream_copy_to_file(unpacked, fd, err) : sl_fail_errno(err, "cannot create %s", path);
    if (fd >= 0) close(fd);
    const int output_fd = copied ? run_shell_command(command, path, err) : -1;
    unlink(path);
    rmdir(directory);
    return output_fd;
}

int sl_convert_with_command(const char *command, const char *name, sl_byte_stream *unpacked, sl_error *err) {
    sl_arena arena = {};
    const int fd = unpacked
                       ? convert_unpacked_copy(command, name, unpacked, &arena, err)
                       : run_shell_command(command, *name == '-' ? sl_arena_printf(&arena, "./%s", name) : name, err);
    sl_arena_free(&arena);
    return fd;
}

int sl_convert_spreadsheet(const sl_spreadsheet_type *type, int fd, sl_error *err) {
    static const char *const environment[] = {"LC_ALL=C.UTF-8", "LANGUAGE=C", "GSETTINGS_BACKEND=memory", nullptr};
    const char *const arguments[] = {"ssconvert", "-I",     type->importer, "-T", "Gnumeric_Excel:xlsx2",
                                     "fd://0",    "fd://1", nullptr};
    if (type->is_xml && !sl_validate_spreadsheetml(fd, err)) return -1;
    struct stat status;
    if (fstat(fd, &status) != 0) return sl_error_set_errno(err, "cannot read a workbook"), -1;
    return sl_run_converter(
        &(sl_converter_command){
            .label = "ssconvert",
            .arguments = arguments,
            .environment = environment,
            .package = "gnumeric",
            .needs_seekable_output = true,
            .hint = "Download it again, or open it in a spreadsheet program and save it as .xlsx with no password.",
            .input_fd = fd,
            .input_size = (uint64_t)status.st_size,
            .timeout_ms = SL_CONVERTER_TIMEOUT_MS},
        err);
}
