#include "stage/parse/title_rows.h"

#include "base/memory.h"
#include "base/utf8.h"
#include "delimited/text_scan.h"
#include "stage/parse/cell_heuristics.h"

/* In a table of only text, fewer than MIN_TEXT_ROWS full rows may be further levels of the header. */
enum { MAX_COMPARED_ROWS = 10, MIN_TEXT_ROWS = 3 };

void sl_add_title_line(sl_names *titles, int64_t line, sl_text text, sl_arena *arena) {
    if (line > SL_MAX_TITLE_LINES || sl_is_blank(text)) return;
    while ((int64_t)titles->count < line - 1) sl_names_add(titles, "", arena);
    sl_buffer escaped = {};
    sl_append_escaped(&escaped, sl_text_truncate(text, SL_MAX_TITLE_SIZE));
    sl_names_add(titles, sl_arena_take_buffer(arena, &escaped), arena);
}

void sl_add_title_row(sl_names *titles, const sl_raw_record *row, sl_arena *arena) {
    sl_buffer text = {};
    for (size_t i = 0; i < row->cell_count && text.len < SL_MAX_TITLE_SIZE; i++) {
        if (sl_is_blank(row->cells[i])) continue;
        if (text.len) sl_buffer_add_byte(&text, ' ');
        sl_buffer_add_text(&text, sl_text_trim(row->cells[i]));
    }
    sl_add_title_line(titles, row->line, sl_buffer_to_text(&text), arena);
    sl_buffer_free(&text);
}

typedef enum { CELL_TEXT, CELL_CODE, CELL_NUMBER, CELL_DATE } cell_kind;

static cell_kind classify_cell(sl_text cell) {
    if (sl_is_value(cell)) return sl_looks_like_number(cell) ? CELL_NUMBER : CELL_DATE;
    return sl_is_digit(cell.data[cell.len - 1]) && !memchr(cell.data, ' ', cell.len) ? CELL_CODE : CELL_TEXT;
}

/* Whether `row` has the kind of cell that `data` has in most of the columns that `data` fills, and no other kind. Sets
 * *has_value if one of those cells is not plain text. */
static bool has_same_kinds(const sl_raw_record *row, const sl_raw_record *data, bool *has_value) {
    size_t match_count = 0;
    bool is_text = true;
    for (size_t i = 0; i < data->cell_count; i++) {
        const sl_text cell = sl_get_trimmed_cell(row, i), other = sl_get_trimmed_cell(data, i);
        if (!cell.len || !other.len) continue;
        const cell_kind kind = classify_cell(cell);
        if (kind != classify_cell(other)) return false;
        is_text &= kind == CELL_TEXT;
        match_count++;
    }
    if (match_count < 2 || 2 * match_count <= sl_count_filled(data, SIZE_MAX)) return false;
    *has_value |= !is_text;
    return true;
}

/* Whether row `index` is the last, with under half the cells of the first, as a balance that mirrors a title has. */
static bool may_be_trailer(const sl_raw_record *data, size_t index, size_t data_count) {
    return index + 1 == data_count && 2 * sl_count_filled(&data[index], SIZE_MAX) < sl_count_filled(data, SIZE_MAX);
}

/* Matches a report parameter such as `Rows,12`, with a colon or in a block that a blank line ends. */
static bool is_parameter(const sl_raw_record *row, bool is_separated) {
    return sl_has_label(row) || (is_separated && sl_count_filled(row, 3) == 2 &&
                                 classify_cell(sl_get_trimmed_cell(row, sl_find_first_filled(row))) == CELL_TEXT);
}

const sl_raw_record *sl_find_data_in_titles(const sl_raw_record *titles, size_t title_count,
                                            const sl_raw_record *header, const sl_raw_record *data, size_t data_count) {
    if (!title_count) return nullptr;
    const sl_raw_record *const last = &titles[title_count - 1], *first_match = nullptr;
    const bool is_separated = last->line + last->line_count < header->line;
    size_t match_count = 0;
    bool has_value = false;
    for (const sl_raw_record *row = titles; row <= last; row++) {
        if (sl_get_used_width(row) > header->cell_count || is_parameter(row, is_separated)) continue;
        bool is_match = false;
        for (size_t i = 0; i < SL_MIN(data_count, (size_t)MAX_COMPARED_ROWS) && !is_match; i++)
            is_match = !may_be_trailer(data, i, data_count) && has_same_kinds(row, &data[i], &has_value);
        if (is_match && !match_count++) first_match = row;
    }
    return has_value || match_count >= MIN_TEXT_ROWS ? first_match : nullptr;
}
