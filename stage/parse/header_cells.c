#include "stage/parse/header_cells.h"

#include "base/utf8.h"
#include "delimited/text_scan.h"
#include "stage/parse/cell_heuristics.h"
#include "stage/parse/mojibake.h"

enum { MAX_NAME_LENGTH = 1024 };

bool sl_is_year(sl_text cell) {
    return cell.len == 4 && (memcmp(cell.data, "19", 2) == 0 || memcmp(cell.data, "20", 2) == 0);
}

bool sl_is_value(sl_text cell) {
    cell = sl_text_trim(cell);
    if (sl_looks_like_number(cell)) return true;
    if (cell.len == 0 || !sl_is_digit(cell.data[0])) return false;
    for (uint32_t pos = 0; pos < cell.len; pos++)
        if (sl_is_letter(cell.data[pos]) && cell.data[pos] != 'T' && cell.data[pos] != 'Z') return false;
    return true;
}

const char *sl_make_header_name(sl_text cell, sl_arena *arena) {
    if (!sl_is_valid_utf8(cell) || memchr(cell.data, '\0', cell.len)) {
        sl_buffer escaped = {};
        sl_append_escaped(&escaped, cell);
        return sl_arena_take_buffer(arena, &escaped);
    }
    sl_repair_mojibake(&cell, arena);
    return sl_arena_strdup(arena, sl_strip_text_guard(cell));
}

size_t sl_count_known_names(const sl_raw_record *row, sl_names folded, sl_arena *arena) {
    bool *seen = sl_arena_alloc(arena, folded.count, sizeof *seen);
    size_t known_count = 0;
    for (size_t i = 0; i < row->cell_count; i++) {
        if (row->cells[i].len > MAX_NAME_LENGTH || sl_is_blank(row->cells[i])) continue;
        const char *name = sl_name_fold(sl_text_from_cstr(sl_make_header_name(row->cells[i], arena)), arena);
        size_t match = 0;
        while (match < folded.count && strcmp(name, folded.items[match]) != 0) match++;
        if (match == folded.count || seen[match]) continue;
        seen[match] = true;
        known_count++;
    }
    return known_count;
}

sl_names sl_fold_names(sl_names names, sl_arena *arena) {
    sl_names folded = {};
    for (size_t i = 0; i < names.count; i++)
        sl_names_add(&folded, sl_name_fold(sl_text_from_cstr(names.items[i]), arena), arena);
    return folded;
}

bool sl_has_label(const sl_raw_record *row) {
    for (size_t i = 0; i < row->cell_count; i++) {
        const sl_text cell = sl_text_trim(row->cells[i]);
        if (cell.len && cell.data[cell.len - 1] == ':') return true;
    }
    return false;
}
