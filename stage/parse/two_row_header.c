#include "stage/parse/two_row_header.h"

#include "base/memory.h"
#include "project/source.h"

enum { MAX_COMPARED_COLUMNS = 256 }; /* bounds the quadratic search for duplicates */

sl_raw_record sl_join_header_rows(const sl_raw_record *upper, const sl_raw_record *lower, sl_arena *arena) {
    sl_raw_record joined = {.line = upper->line,
                            .line_count = lower->line + lower->line_count - upper->line,
                            .cell_count = SL_MAX(sl_get_used_width(upper), lower->cell_count),
                            .error = upper->error ? upper->error : lower->error};
    joined.cells = sl_arena_alloc_array(arena, joined.cell_count, sizeof *joined.cells);
    sl_text group = {};
    for (size_t i = 0; i < joined.cell_count; i++) {
        const sl_text above = sl_get_trimmed_cell(upper, i), name = sl_get_trimmed_cell(lower, i);
        if (above.len || !name.len) group = name.len && !sl_text_equal(above, name) ? above : (sl_text){};
        joined.cells[i] = name.len ? name : above;
        if (group.len)
            joined.cells[i] =
                sl_text_from_cstr(sl_arena_printf(arena, "%s" SL_HEADER_SEPARATOR "%s",
                                                  sl_make_header_name(group, arena), sl_make_header_name(name, arena)));
    }
    return joined;
}

static bool has_only_names(const sl_raw_record *row) {
    for (size_t i = 0; i < row->cell_count; i++)
        if (sl_is_value(row->cells[i]) && !sl_is_year(row->cells[i])) return false;
    return !row->error && !sl_has_label(row);
}

/* Whether a name of `upper` spans several names of `lower`: it is followed by a blank cell, or repeated. */
static bool has_group(const sl_raw_record *upper, const sl_raw_record *lower) {

    for (size_t i = 1; i < lower->cell_count; i++) {
        const sl_text group = sl_get_trimmed_cell(upper, i - 1), next = sl_get_trimmed_cell(upper, i);
        if (group.len && (!next.len || sl_text_equal(group, next)) && !sl_is_blank(lower->cells[i - 1]) &&
            !sl_is_blank(lower->cells[i]))
            return true;
    }
    return false;
}

/* Returns the number of distinct non-blank cells. */
static size_t count_distinct_names(const sl_raw_record *row) {
    size_t distinct_count = 0;
    for (size_t i = 0; i < SL_MIN(row->cell_count, (size_t)MAX_COMPARED_COLUMNS); i++) {
        size_t first = 0;
        while (!sl_text_equal(row->cells[first], row->cells[i])) first++;
        distinct_count += first == i && !sl_is_blank(row->cells[i]);
    }
    return distinct_count;
}

/* Whether `names` has a name over a value of `data` in most columns that have both. */
static bool has_names_over_values(const sl_raw_record *names, const sl_raw_record *data) {
    size_t name_count = 0, year_count = 0;
    for (size_t i = 0; i < SL_MIN(names->cell_count, data->cell_count); i++) {
        if (sl_is_blank(names->cells[i]) || !sl_is_value(data->cells[i])) continue;
        if (sl_is_year(names->cells[i]) && sl_is_year(data->cells[i])) year_count++;
        else name_count++;
    }
    return name_count > year_count;
}

bool sl_is_two_row_header(const sl_raw_record *upper, const sl_raw_record *lower, const sl_raw_record *data,
                          bool is_lower_header, sl_names known_names) {
    const bool is_title = sl_get_used_width(upper) == 1, is_grouped = has_group(upper, lower);
    if (upper->line + upper->line_count != lower->line || is_title || !(is_grouped || is_lower_header) ||
        !has_only_names(upper) || !has_only_names(lower))
        return false;
    sl_arena arena = {};
    const sl_raw_record joined = sl_join_header_rows(upper, lower, &arena);
    const sl_names folded = sl_fold_names(known_names, &arena);
    const size_t joined_count = sl_count_known_names(&joined, folded, &arena),
                 upper_count = sl_count_known_names(upper, folded, &arena),
                 lower_count = sl_count_known_names(lower, folded, &arena);
    const bool has_more_names = count_distinct_names(&joined) > count_distinct_names(lower);
    sl_arena_free(&arena);
    if (is_lower_header) return has_more_names || joined_count > (is_grouped ? 0 : lower_count);
    return joined_count > upper_count || lower_count > 1 || (data && has_names_over_values(lower, data));
}
