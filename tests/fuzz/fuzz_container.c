/* Any input is either read or held, whether used as is or to corrupt a zipped workbook. It never causes an environment
 * error. */
#include "tests/unit/container_fixtures.h"

static void check_export(sl_text bytes) {
    sl_buffer output = {};
    if (strncmp(render_export(bytes, ".csv", (sl_member_options){}, &output), "failed 0: cannot", 16) == 0 &&
        !sl_text_equal(bytes, sl_buffer_to_text(&output)))
        abort();
    sl_buffer_free(&output);
}

/* Corrupts a copy of `original`. Each three bytes of `data` are a 16-bit offset and the byte to store there. */
static void check_corrupted(const sl_buffer *original, const uint8_t *data, size_t size) {
    sl_buffer bytes = {};
    sl_buffer_add_text(&bytes, sl_buffer_to_text(original));
    for (size_t i = 0; i + 2 < size; i += 3) bytes.data[(data[i] * 256U + data[i + 1]) % bytes.len] = (char)data[i + 2];
    check_export(sl_buffer_to_text(&bytes));
    sl_buffer_free(&bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static sl_buffer workbook;
    const sl_text sheet = SL_TEXT("<w><sheetData><row><c><v>7</v></c></row></sheetData></w>");
    if (workbook.len == 0) append_workbook(&workbook, &(workbook_parts){.sheets = {sheet, sheet}}, ZIP_CM_DEFLATE);
    check_export(sl_make_text((const char *)data, size));
    check_corrupted(&workbook, data, size);
    return 0;
}
