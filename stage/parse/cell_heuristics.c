#include "stage/parse/cell_heuristics.h"

#include <strings.h>

static size_t count_letters(const char *start, const char *end) {
    size_t letter_count = 0;
    for (; start < end; start++) letter_count += sl_is_letter(*start);
    return letter_count;
}

static bool is_currency(const char *start, const char *end) {
    const size_t letter_count = count_letters(start, end);
    if (letter_count == 0 || (letter_count <= 3 && memchr(start, '$', (size_t)(end - start)))) return true;
    return end - start == 4 && sl_is_upper(start[0]) && sl_is_upper(start[1]) && sl_is_upper(start[2]) &&
           start[3] == ' ';
}

bool sl_looks_like_number(sl_text cell) {
    cell = sl_text_trim(cell);
    const char *const end = cell.data + cell.len, *first = cell.data, *last = end;
    while (first < end && !sl_is_digit(*first)) first++;
    if (first == end || !is_currency(cell.data, first)) return false;
    while (!sl_is_digit(last[-1])) last--;
    for (const char *pos = first; pos < last; pos++)
        if (!sl_is_digit(*pos) && (uint8_t)*pos < 0x80 && !strchr(".,' ", *pos)) return false;
    const bool has_unit = last < end && *last == ' ' && !memchr(last + 1, ' ', (size_t)(end - last - 1));
    return has_unit || count_letters(last, end) == 0;
}

bool sl_is_separator_line(const sl_raw_record *record) {
    bool has_run = false;
    for (const sl_text *cell = record->cells; cell < record->cells + record->cell_count; cell++) {
        for (uint32_t pos = 0; pos < cell->len; pos++)
            if (!cell->data[pos] || !strchr(SL_SEPARATOR_LINE_CHARS " ", cell->data[pos])) return false;
        has_run |= memmem(cell->data, cell->len, "---", 3) || memmem(cell->data, cell->len, "===", 3);
    }
    return has_run;
}

char sl_parse_sep_directive(sl_text line) {
    uint32_t pos = line.len && line.data[0] == '"';
    if (line.len < pos + strlen("sep=;") || strncasecmp(line.data + pos, "sep=", 4) != 0) return 0;
    const char delimiter = line.data[pos + 4];
    for (pos += 5; pos < line.len; pos++)
        if (line.data[pos] != delimiter && !strchr("\",; \r\n", line.data[pos])) return 0;
    const bool usable = (uint8_t)delimiter < 0x80 && delimiter != '"' && !sl_is_line_end(delimiter);
    return (char)(usable ? delimiter : 0);
}

/* Matches a code, a telephone number or a signed amount, but not the year in '98. */
static bool is_guarded_number(sl_text text) {
    const bool has_sign = text.data[0] == '+' || text.data[0] == '-';
    uint32_t digit_count = 0;
    for (uint32_t pos = has_sign; pos < text.len; pos++) {
        if (sl_is_digit(text.data[pos])) digit_count++;
        else if (!strchr(" .,-/()", text.data[pos])) return false;
    }
    return has_sign ? digit_count > 0 : digit_count > 2;
}

sl_text sl_strip_text_guard(sl_text cell) {
    const sl_text text = sl_text_trim(cell);
    if (text.len < 3) return cell;
    const sl_text guarded = sl_make_text(text.data + 1, text.len - 1),
                  inner = sl_make_text(text.data + 2, text.len - 3);
    if (text.data[0] == '\'') return is_guarded_number(guarded) ? guarded : cell;
    const bool wrapped = text.data[0] == '=' && text.data[1] == '"' && text.data[text.len - 1] == '"';
    return wrapped && !memchr(inner.data, '"', inner.len) ? inner : cell;
}
