/* For any XML as worksheet, shared strings and styles, the output is valid UTF-8 at every chunk size. */
#include "row_source_fixture.h"

static const char *const tokens[] = {"<row>",
                                     "<row r=\"3\">",
                                     "</row>",
                                     "<c>",
                                     "<c r=\"B2\"",
                                     "<c",
                                     " s=\"1\"",
                                     " t=\"s\"",
                                     " t=\"b\"",
                                     " t=\"d\"",
                                     " t=\"str\"",
                                     "><v>",
                                     "<v>",
                                     "</v>",
                                     "</c>",
                                     "</v></c>",
                                     "><is><t>",
                                     "</t></is></c>",
                                     "<f>",
                                     "</f>",
                                     "<si><t>",
                                     "</t></si>",
                                     "<r>",
                                     "<t>",
                                     "</t>",
                                     "<rPh>",
                                     "<![CDATA[",
                                     "]]>",
                                     "<!--",
                                     "-->",
                                     "&amp;",
                                     "&#x",
                                     "_xD83D_",
                                     "_xDE00_",
                                     "</sheetData>",
                                     "2024-01-31T00:00",
                                     "<xf numFmtId='14'/>"};

static sl_text build_part(sl_buffer *part, const char *prefix, const char *suffix, const uint8_t **data,
                          const uint8_t *end) {
    const uint8_t *separator = memchr(*data, 0xFF, (size_t)(end - *data));
    sl_buffer_add_string(part, prefix);
    expand_tokens(part, *data, (size_t)((separator ? separator : end) - *data), tokens, SL_COUNT(tokens));
    sl_buffer_add_string(part, suffix);
    *data = separator ? separator + 1 : end;
    return sl_buffer_to_text(part);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const uint8_t *const end = data + size;
    sl_buffer sheet = {}, strings = {}, styles = {}, bytes = {}, output = {};
    workbook_parts workbook = {};
    workbook.sheets[0] =
        build_part(&sheet, "<worksheet><sheetData><row>", "</row></sheetData></worksheet>", &data, end);
    workbook.strings = build_part(&strings, "<sst><si><t>a", "</t></si></sst>", &data, end);
    workbook.styles = build_part(&styles, "<styleSheet><cellXfs><xf/>", "</cellXfs></styleSheet>", &data, end);
    append_workbook(&bytes, &workbook, ZIP_CM_STORE);
    render_export(sl_buffer_to_text(&bytes), ".xlsx", (sl_member_options){.chunk_size = 1 + size % 40}, &output);
    check_valid_text(&output);
    sl_buffer_free(&sheet), sl_buffer_free(&strings), sl_buffer_free(&styles), sl_buffer_free(&bytes),
        sl_buffer_free(&output);
    return 0;
}
