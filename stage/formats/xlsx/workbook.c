/* Reads the rows of one sheet of an xlsx workbook. */
#include <inttypes.h>

#include "stage/formats/format.h"
#include "stage/formats/format_detection.h"
#include "stage/formats/sheet_selection.h"
#include "stage/formats/xlsx/sheet.h"

enum { SAMPLE_CHUNK_SIZE = 16 << 10 };

typedef struct {
    const sl_format_input *input;
    sl_archive *archive;
    sl_package package;
    sl_shared_strings strings;
    sl_sheet *sheet;
    size_t sheet_index;
} workbook_reader;

static bool start_sheet(workbook_reader *workbook, size_t index, size_t chunk_size, sl_error *err) {
    sl_byte_stream *stream = sl_archive_open_entry(workbook->archive, workbook->package.sheets[index].entry_index, err);
    return stream && sl_sheet_start(workbook->sheet, stream, chunk_size, err);
}

static bool start_sample(void *context, size_t index, sl_row_source *rows, sl_error *err) {
    workbook_reader *workbook = context;
    *rows = sl_sheet_get_row_source(workbook->sheet);
    return start_sheet(workbook, index, SL_MIN(workbook->input->options.chunk_size, SAMPLE_CHUNK_SIZE), err);
}

static bool select_sheet(workbook_reader *workbook, sl_error *err) {
    const sl_package *package = &workbook->package;
    sl_sheet_info *sheets = sl_arena_alloc(workbook->input->arena, package->sheet_count, sizeof *sheets);
    for (size_t i = 0; i < package->sheet_count; i++)
        sheets[i] = (sl_sheet_info){.name = package->sheets[i].name, .hidden = package->sheets[i].hidden};
    const sl_sheet_list list = {"workbook", "sheet", "hidden", sheets, package->sheet_count, workbook, start_sample};
    return sl_select_sheet(&list, workbook->input, &workbook->sheet_index, err);
}

static bool read_parts(workbook_reader *workbook, const sl_member_options *options, sl_error *err) {
    if (!sl_require_workbook(workbook->archive, err)) return false;
    workbook->input->metadata->format = "xlsx";
    if (!sl_package_read(workbook->archive, workbook->input->arena, &workbook->package, err)) return false;
    if (workbook->package.strings_entry_index >= 0) {
        sl_byte_stream *stream =
            sl_archive_open_entry(workbook->archive, (size_t)workbook->package.strings_entry_index, err);
        if (!stream ||
            !sl_shared_strings_read(&workbook->strings, stream, options->thread_count, options->chunk_size, err))
            return false;
    }
    workbook->sheet =
        sl_sheet_new(&workbook->package, &workbook->strings, workbook->input->merged, options->thread_count);
    return select_sheet(workbook, err);
}

static void free_workbook(void *context) {
    workbook_reader *workbook = context;
    sl_sheet_free(workbook->sheet);
    sl_shared_strings_free(&workbook->strings);
    sl_archive_free(workbook->archive);
    free(workbook);
}

static void *open_workbook(const sl_format_input *input, sl_row_source *rows, sl_error *err) {
    sl_manifest_entry *metadata = input->metadata;
    workbook_reader *workbook = sl_alloc(1, sizeof *workbook);
    *workbook = (workbook_reader){.input = input, .archive = sl_archive_open(input->fd, err)};
    if (!workbook->archive || !read_parts(workbook, &input->options, err)) {
        free_workbook(workbook);
        return nullptr;
    }
    metadata->is_typed = metadata->is_workbook = true;
    metadata->date1904 = workbook->package.number_system.date1904;
    *rows = sl_sheet_get_row_source(workbook->sheet);
    return workbook;
}

static bool rewind_workbook(void *context, sl_byte_stream *, sl_error *err) {
    workbook_reader *workbook = context;
    return start_sheet(workbook, workbook->sheet_index, workbook->input->options.chunk_size, err);
}

static void warn_about_uncalculated(void *context) {
    const workbook_reader *workbook = context;
    const sl_uncalculated_formulas formulas = sl_sheet_get_uncalculated(workbook->sheet);
    if (formulas.count == 0) return;
    const char *cell = sl_format_cell_reference(formulas.first_column, formulas.first_row, workbook->input->arena);
    sl_add_format_warning(workbook->input, cell,
                          sl_arena_printf(workbook->input->arena,
                                          "the workbook stores no result, or only a 0 in its place, for %" PRIu64
                                          " formula%s, from cell %s on",
                                          formulas.count, formulas.count == 1 ? "" : "s", cell),
                          "Open it in a spreadsheet program and save it again, so that they are calculated.",
                          formulas.first_row);
}

static bool detect_workbook(sl_text head, const char *) { return sl_is_zip(head); }

const sl_format_ops sl_xlsx_format = {.needs_seekable_file = true,
                                      .detect = detect_workbook,
                                      .open = open_workbook,
                                      .rewind = rewind_workbook,
                                      .finish = warn_about_uncalculated,
                                      .free = free_workbook};
