#include "transform/scan/malformed_rows.h"

#include "base/memory.h"
#include "transform/io/internal_csv.h"

enum { FIRST_DATA_LINE = 2, MAX_TRAILER_ROWS = 16 };

/* Returns the cell count that stage's `reason` states; 0 if the row is malformed for another reason. */
static size_t parse_cell_count(sl_text reason) {
    const sl_text prefix = SL_TEXT("the row has ");
    if (!sl_text_has_prefix(reason, prefix)) return 0;
    sl_text digits = sl_make_text(reason.data + prefix.len, 0);
    while (prefix.len + digits.len < reason.len && (uint8_t)(digits.data[digits.len] - '0') < 10) digits.len++;
    return sl_digits_to_integer(digits);
}

/* A short row after the last complete row may be a trailer or cut off, unless one as wide precedes a complete row. */
static bool is_padding_plausible(const sl_batch *batch, const sl_vector *reasons, size_t row) {
    const sl_input *input = batch->input;
    const size_t cell_count = parse_cell_count(reasons->values[row].text);
    if (cell_count < 2 || batch->lines[row] == input->entry->unterminated_line) return false;
    if (input->malformed.row_count > MAX_TRAILER_ROWS) return true;
    if (!input->data.row_count) return input->malformed.row_count > 1;
    for (size_t other = 0; other <= row; other++)
        if (parse_cell_count(reasons->values[other].text) == cell_count &&
            batch->lines[other] < FIRST_DATA_LINE + other + input->data.row_count)
            return true;
    return false;
}

static sl_finding_kind classify_row(const sl_batch *batch, const sl_vector *reasons, size_t row) {
    if (parse_cell_count(reasons->values[row].text) > batch->input->headers.count) return SL_FINDING_LONG_ROW;
    return is_padding_plausible(batch, reasons, row) ? SL_FINDING_SHORT_ROW : SL_FINDING_MALFORMED;
}

void sl_reject_malformed_rows(sl_batch *batch, const sl_splitter *splitter) {
    sl_vector columns[SL_MALFORMED_COLUMN_COUNT];
    for (size_t i = 0; i < SL_MALFORMED_COLUMN_COUNT; i++) {
        columns[i] = sl_vector_new(&batch->arena, batch->row_count);
        sl_splitter_get_column(splitter, i, 0, &batch->arena, columns[i]);
    }
    batch->slots = nullptr;
    for (size_t row = 0; row < batch->row_count; row++) {
        const sl_text text = columns[2].values[row].text;
        batch->lines[row] = (uint32_t)sl_digits_to_integer(columns[0].values[row].text);
        /* Equal fragments at the ends of different files are different rows. */
        const bool is_fragment = batch->lines[row] == batch->input->entry->unterminated_line;
        const sl_digest seed = {.high = is_fragment ? batch->input->data.digest.high : 1,
                                .low = (uint64_t)batch->input->scan->file_group};
        batch->row_digests[row] = sl_digest_combine(seed, text.data, text.len);
        const sl_finding_params params = {.kind = classify_row(batch, &columns[1], row),
                                          .text = batch->input->source->file};
        /* The text may have cells of columns that no table uses. */
        sl_batch_reject(batch, row, &params, SL_TEXT(""))->detail = columns[1].values[row].text;
    }
}
