#include "transform/scan/row_digest.h"

#include "transform/scan/unicode_nfc.h"
#include "types/vector_ops.h"

/* Returns 10.5 for 10.50 and 10 for 10.00, as a workbook or JSON has them. Other text is unchanged. */
static sl_text trim_fraction_zeros(sl_text cell) {
    if (!cell.len || cell.data[cell.len - 1] != '0') return cell;
    size_t point_count = 0, len = cell.len;
    for (size_t i = cell.data[0] == '-'; i < len; i++) {
        if (cell.data[i] == '.') point_count++;
        else if (cell.data[i] < '0' || cell.data[i] > '9') return cell;
    }
    if (point_count != 1) return cell;
    while (cell.data[len - 1] == '0') len--;
    return sl_make_text(cell.data, len - (cell.data[len - 1] == '.'));
}

sl_digest *sl_digest_rows(const sl_input *input, const sl_splitter *splitter, size_t row_count, sl_arena *arena) {
    const sl_input_scan *scan = input->scan;
    const sl_column_indexes headers = scan->common_headers;
    sl_vector *columns = sl_arena_alloc_array(arena, headers.count, sizeof *columns);
    for (size_t i = 0; i < headers.count; i++) {
        if (headers.items[i] == SL_NO_HEADER) continue;
        columns[i] = sl_vector_new(arena, row_count);
        sl_splitter_get_column(splitter, headers.items[i] + 1, 0, arena, columns[i]);
    }
    const char *const start = sl_splitter_get_record(splitter, 0).data;
    const sl_text last = sl_splitter_get_record(splitter, row_count - 1);
    const bool may_need_nfc = sl_may_need_nfc(sl_make_text(start, (size_t)(last.data - start) + last.len));
    sl_digest *digests = sl_arena_alloc_array(arena, row_count, sizeof *digests);
    sl_buffer bytes = {};
    for (size_t row = 0; row < row_count; row++) {
        bytes.len = 0;
        sl_buffer_add(&bytes, &scan->file_group, sizeof scan->file_group);
        for (size_t i = 0; i < headers.count; i++) {
            sl_text cell = headers.items[i] == SL_NO_HEADER ? SL_TEXT("") : sl_text_trim(columns[i].values[row].text);
            if (may_need_nfc) cell = sl_normalize_nfc(cell, arena);
            if (scan->has_mixed_formats) cell = trim_fraction_zeros(cell);
            sl_buffer_add(&bytes, &cell.len, sizeof cell.len);
            sl_buffer_add_text(&bytes, cell);
        }
        digests[row] = sl_compute_digest(bytes.data, bytes.len);
    }
    sl_buffer_free(&bytes);
    return digests;
}

sl_digest sl_digest_unpivoted_cell(const sl_input_scan *scan, sl_digest line_digest, size_t unpivoted_index,
                                   sl_text cell, sl_arena *arena) {
    cell = sl_text_trim(cell);
    if (sl_may_need_nfc(cell)) cell = sl_normalize_nfc(cell, arena);
    if (scan->has_mixed_formats) cell = trim_fraction_zeros(cell);
    return sl_digest_combine(
        sl_digest_combine_string(line_digest, scan->unpivoted_headers[unpivoted_index].folded_name), cell.data,
        cell.len);
}
