#include "base/csv_quote.h"

char *sl_csv_put_quoted(char *out, sl_text cell) {
    *out++ = '"';
    for (const char *quote = nullptr; cell.len && (quote = memchr(cell.data, '"', cell.len));) {
        const uint32_t prefix_len = (uint32_t)(quote - cell.data) + 1;
        out = sl_put_bytes(out, cell.data, prefix_len);
        *out++ = '"';
        cell.data += prefix_len;
        cell.len -= prefix_len;
    }
    out = sl_put_bytes(out, cell.data, cell.len);
    *out++ = '"';
    return out;
}

/* Branch-free within a block, so that the compiler vectorizes the inner loop. */
static bool needs_quotes(sl_text cell) {
    enum { BLOCK_SIZE = 128 };
    uint8_t has_special = 0;
    for (size_t start = 0; start < cell.len && !has_special; start += BLOCK_SIZE) {
        const size_t end = start + BLOCK_SIZE < cell.len ? start + BLOCK_SIZE : cell.len;
        for (size_t i = start; i < end; i++) {
            const char byte = cell.data[i];
            has_special |= (uint8_t)((byte == ',') | (byte == '"') | (byte == '\n') | (byte == '\r'));
        }
    }
    return has_special;
}

char *sl_csv_put_cell(char *out, sl_text cell) {
    if (!(cell.flags & SL_TEXT_PLAIN) && needs_quotes(cell)) return sl_csv_put_quoted(out, cell);
    return sl_put_bytes(out, cell.data, cell.len);
}

/* A signed number is no formula, and stays a number. */
bool sl_needs_formula_escape(sl_text cell) {
    while (cell.len && cell.data[0] == '\'') cell = sl_make_text(cell.data + 1, cell.len - 1);
    if (cell.len && (cell.data[0] == '\t' || cell.data[0] == '\r')) return true;
    cell = sl_text_trim(cell);
    if (!cell.len || cell.data[0] == '=' || cell.data[0] == '@') return cell.len;
    if (cell.data[0] != '+' && cell.data[0] != '-') return false;
    for (uint32_t i = 1; i < cell.len; i++)
        if ((uint8_t)(cell.data[i] - '0') > 9 && cell.data[i] != '.' && cell.data[i] != ',') return true;
    return false;
}
