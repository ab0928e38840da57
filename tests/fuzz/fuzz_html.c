/* The rows of an HTML table are valid UTF-8, and do not depend on the chunk size. */
#include "row_source_fixture.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const tokens[] = {"<table>", "</table>",     "<tr>",         "</tr>",   "<td>",
                                         "</td>",   "<td colspan=", "<td rowspan=", "<tbody>", "<br>",
                                         "<p>",     "&amp;",        "&#x",          "<!--",    "<meta charset=latin1>"};
    sl_buffer text = {}, output = {}, chunked_output = {};
    sl_buffer_add_string(&text, "<table>");
    expand_tokens(&text, data, size, tokens, SL_COUNT(tokens));
    sl_buffer_add_string(&text, "</table></html>");
    render_export(sl_buffer_to_text(&text), ".html", (sl_member_options){}, &output);
    render_export(sl_buffer_to_text(&text), ".html", (sl_member_options){.chunk_size = 1}, &chunked_output);
    if (strcmp(output.data, chunked_output.data) != 0) abort();
    check_valid_text(&output);
    sl_buffer_free(&text), sl_buffer_free(&output), sl_buffer_free(&chunked_output);
    return 0;
}
