#include <assert.h>
#include <unistd.h>

#include "base/file.h"
#include "base/parallel.h"
#include "stage/formats/container_internal.h"
#include "stage/formats/conversion.h"
#include "stage/formats/format.h"

/* In order of detection. */
static const sl_format_ops *const FORMATS[] = {&sl_xlsx_format, &sl_html_format, &sl_json_format};

struct sl_member {
    sl_container *container; /* the caller's, or the owned output of a converter */
    bool is_converted;
    size_t index;
    sl_byte_stream *stream; /* NULL once ownership has passed to `reader` */
    sl_format_input input;
    const sl_format_ops *format; /* NULL for delimited text */
    void *reader;
    sl_row_source rows;
    sl_cell_ranges merged;
    sl_range_filler *filler;
    sl_names headers;
    int64_t first_line;
};

static bool is_packed(const sl_member *member) { return member->container->archive || member->stream->inner->inner; }

/* Sets input.fd, unless it is set, to the container's file if that is not compressed, else to an unpacked copy. */
static bool open_seekable_file(sl_member *member, sl_error *err) {
    if (member->input.fd >= 0) return true;
    member->input.fd = is_packed(member) ? sl_open_scratch_file(nullptr, err) : member->container->fd;
    return !is_packed(member) ||
           (member->input.fd >= 0 && sl_stream_copy_to_file(member->stream, member->input.fd, err));
}

static void close_input(sl_member *member) {
    sl_stream_free(member->stream);
    if (member->input.fd >= 0 && member->input.fd != member->container->fd) close(member->input.fd);
    if (member->is_converted) sl_container_free(member->container);
    member->input.fd = -1;
}

/* Replaces the member's input with `output_fd`, which is -1 if the converter failed. */
static bool open_converted_file(sl_member *member, int output_fd, sl_error *err) {
    sl_container *output = output_fd < 0 ? nullptr : sl_container_adopt_file(output_fd, "a converted export", err);
    if (!output) return false;
    close_input(member);
    member->container = output;
    member->is_converted = true;
    member->index = 0;
    member->input.name = output->path;
    if (!(member->stream = sl_container_open_stream(output, 0, err))) return false;
    if (output->member_count == 1) return true;
    sl_error_set(err, SL_BAD_DATA, "the \"convert\" command wrote an archive of %zu files", output->member_count);
    return sl_fail_hint(err, "Make it write one export.");
}

static bool apply_convert_setting(sl_member *member, sl_error *err) {
    const char *command = member->input.options.convert;
    if (!command) return true;
    const int fd =
        sl_convert_with_command(command, member->input.name, is_packed(member) ? member->stream : nullptr, err);
    return open_converted_file(member, fd, err);
}

/* Sets *type to NULL unless the member is a spreadsheet that ssconvert reads. */
static bool detect_spreadsheet(sl_member *member, const sl_spreadsheet_type **type, sl_error *err) {
    sl_text head;
    if (!sl_stream_peek(member->stream, &head, err)) return false;
    sl_archive *archive = nullptr;
    if (sl_is_zip(head) && !(open_seekable_file(member, err) && (archive = sl_archive_open(member->input.fd, err))))
        return false;
    *type = sl_detect_spreadsheet_type(head, archive);
    sl_archive_free(archive);
    return true;
}

static bool open_reader(sl_member *member, sl_error *err) {
    sl_text head;
    if (!sl_stream_peek(member->stream, &head, err)) return false;
    for (size_t i = 0; i < SL_COUNT(FORMATS); i++) {
        if (!FORMATS[i]->detect(head, member->input.name)) continue;
        member->format = FORMATS[i];
        if (member->format->needs_seekable_file && !open_seekable_file(member, err)) return false;
        member->reader = member->format->open(&member->input, &member->rows, err);
        return member->reader;
    }
    if (!sl_require_text(head, member->input.name, err)) return false;
    member->input.metadata->format = "csv";
    return true;
}

static bool convert_and_open_reader(sl_member *member, sl_error *err) {
    const sl_spreadsheet_type *type = nullptr;
    if (!apply_convert_setting(member, err) || !detect_spreadsheet(member, &type, err)) return false;
    if (!type) return open_reader(member, err);
    const bool ok = open_seekable_file(member, err) &&
                    open_converted_file(member, sl_convert_spreadsheet(type, member->input.fd, err), err) &&
                    open_reader(member, err);
    if (member->input.metadata->format) member->input.metadata->format = type->format;
    return ok;
}

sl_member *sl_member_open(sl_container *container, size_t index, const sl_member_options *options, sl_arena *arena,
                          sl_manifest_entry *metadata, sl_error *err) {
    const char *name = container->archive ? sl_container_get_member_name(container, index) : container->path;
    sl_member *member = sl_alloc(1, sizeof *member);
    *member = (sl_member){.container = container,
                          .index = index,
                          .stream = sl_container_open_stream(container, index, err),
                          .input = {.name = name, .fd = -1, .options = *options, .arena = arena, .metadata = metadata}};
    if (!options->chunk_size) member->input.options.chunk_size = SL_DEFAULT_SOURCE_CHUNK_SIZE;
    member->input.merged = &member->merged;
    if (member->stream && convert_and_open_reader(member, err)) return member;
    sl_member_free(member);
    return nullptr;
}

const sl_row_source *sl_member_get_row_source(sl_member *member) { return member->format ? &member->rows : nullptr; }

bool sl_member_read(sl_member *member, void *data, size_t len, size_t *read_size, sl_error *err) {
    assert(!member->format);
    return sl_stream_read(member->stream, data, len, read_size, err);
}

bool sl_member_rewind(sl_member *member, sl_error *err) {
    const sl_format_ops *format = member->format;
    if (format && format->needs_seekable_file) return format->rewind(member->reader, nullptr, err);
    if (!member->stream || member->stream->position > 0) {
        sl_stream_free(member->stream);
        if (!(member->stream = sl_container_open_stream(member->container, member->index, err))) return false;
    }
    if (!format) return true;
    sl_byte_stream *stream = member->stream;
    member->stream = nullptr;
    return format->rewind(member->reader, stream, err);
}

/* A workbook lists its merged ranges after its rows, so filling takes a pass for them and one for their values. */
bool sl_member_set_header(sl_member *member, sl_names headers, int64_t first_line, sl_error *err) {
    member->headers = headers;
    member->first_line = first_line;
    if (member->input.options.merged != SL_MERGED_FILL) return true;
    if (!sl_member_rewind(member, err)) return false;
    for (bool has_chunk = true; has_chunk;)
        if (!sl_check_interrupt(err) || !member->rows.read_chunk(member->rows.context, 0, &has_chunk, err))
            return false;
    if (member->merged.count == 0) return true;
    const sl_cell_ranges ranges = member->merged;
    member->merged = (sl_cell_ranges){};
    if (sl_member_rewind(member, err))
        member->filler =
            sl_range_filler_new(ranges, first_line, member->input.options.thread_count, &member->rows, err);
    free(ranges.items);
    return member->filler;
}

void sl_member_finish(sl_member *member) {
    const sl_format_input *input = &member->input;
    if (input->options.merged == SL_MERGED_UNSET)
        sl_warn_about_merged_cells(member->merged, member->headers, member->first_line, &input->options, input->arena,
                                   input->metadata);
    if (member->format && member->format->finish) member->format->finish(member->reader);
}

void sl_member_free(sl_member *member) {
    if (!member) return;
    if (member->reader) member->format->free(member->reader);
    close_input(member);
    sl_range_filler_free(member->filler);
    free(member->merged.items);
    free(member);
}
