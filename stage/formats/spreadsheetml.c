#include "stage/formats/spreadsheetml.h"

#include <expat.h>

#include "base/parallel.h"
#include "stage/formats/byte_stream.h"

enum { MAX_ROWS = 65536, MAX_COLUMNS = 256, BLOCK_SIZE = 64 << 10 };

typedef struct {
    int64_t row, column;
    bool is_too_large;
} cell_position;

static bool has_local_name(const char *name, const char *expected) {
    const char *colon = strrchr(name, ':');
    return strcmp(colon ? colon + 1 : name, expected) == 0;
}

static int64_t get_count(const char **attributes, const char *name, int64_t default_count) {
    for (; *attributes; attributes += 2)
        if (has_local_name(*attributes, name))
            return (uint32_t)SL_MIN(strtoull(attributes[1], nullptr, 10), UINT32_MAX);
    return default_count;
}

static void handle_element_start(void *context, const char *name, const char **attributes) {
    cell_position *position = context;
    if (has_local_name(name, "Table")) {
        position->row = 0;
    } else if (has_local_name(name, "Row")) {
        position->row = get_count(attributes, "Index", position->row + 1) + get_count(attributes, "Span", 0);
        position->column = 0;
    } else if (has_local_name(name, "Cell")) {
        position->column =
            get_count(attributes, "Index", position->column + 1) + get_count(attributes, "MergeAcross", 0);
    } else if (has_local_name(name, "Data")) {
        position->is_too_large |= position->row > MAX_ROWS || position->column > MAX_COLUMNS;
    }
}

/* Only the ASCII markup matters, so an encoding that expat lacks is read as Latin-1. */
static int define_encoding(void *, const char *, XML_Encoding *encoding) {
    for (int byte = 0; byte < (int)SL_COUNT(encoding->map); byte++) encoding->map[byte] = byte;
    return XML_STATUS_OK;
}

bool sl_validate_spreadsheetml(int fd, sl_error *err) {
    XML_Parser parser = XML_ParserCreate(nullptr);
    if (!parser) sl_out_of_memory();
    cell_position position = {};
    XML_SetUserData(parser, &position);
    XML_SetStartElementHandler(parser, handle_element_start);
    XML_SetUnknownEncodingHandler(parser, define_encoding, nullptr);
    sl_byte_stream *stream = sl_stream_from_file(fd, "a workbook");
    sl_buffer block = {};
    bool ok = true;
    for (bool eof = false; ok && !eof; block.len = 0)
        ok = sl_check_interrupt(err) && sl_stream_append(stream, &block, BLOCK_SIZE, &eof, err) &&
             (XML_Parse(parser, block.data, (int)block.len, eof) == XML_STATUS_OK ||
              sl_fail_corrupt_archive(err, "it is truncated, or is not valid XML"));
    sl_buffer_free(&block);
    sl_stream_free(stream);
    XML_ParserFree(parser);
    if (!ok || !position.is_too_large) return ok;
    sl_error_set(err, SL_BAD_DATA, "a sheet has over %d rows or %d columns, which is the limit for Excel 2003 XML",
                 MAX_ROWS, MAX_COLUMNS);
    return sl_fail_hint(err, "Open it in a spreadsheet program and save it as .xlsx or CSV.");
}
