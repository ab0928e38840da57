#include "stage/parse/header_detection.h"

#include <assert.h>
#include <stdio.h>

#include "base/memory.h"
#include "stage/parse/cell_heuristics.h"
#include "stage/parse/two_row_header.h"

enum { MAX_SAMPLE_ROWS = 100, MAX_SAMPLE_CELLS = 256 * 1024, MAX_TITLE_ROWS = 60, MAX_HEADER_LEVELS = 3 };

static size_t count_filled(const sl_raw_record *row) { return sl_count_filled(row, SIZE_MAX); }

bool sl_sample_add(sl_sample *sample, const sl_raw_record *record) {
    if (!sl_count_filled(record, 1) || (!sample->row_count && sl_is_separator_line(record))) return true;
    sl_raw_record *copy = SL_ARENA_APPEND(&sample->arena, sample->rows, sample->row_count);
    *copy = (sl_raw_record){.line = record->line, .line_count = record->line_count, .cell_count = record->cell_count};
    if (record->error) copy->error = sl_arena_copy_string(&sample->arena, record->error);
    copy->cells = sl_arena_alloc_array(&sample->arena, record->cell_count, sizeof *copy->cells);
    for (size_t i = 0; i < record->cell_count; i++)
        copy->cells[i] = sl_make_text(sl_arena_strdup(&sample->arena, record->cells[i]), record->cells[i].len);
    sample->cell_count += record->cell_count;
    return sample->row_count < MAX_SAMPLE_ROWS && sample->cell_count < MAX_SAMPLE_CELLS;
}

void sl_sample_free(sl_sample *sample) {
    sl_arena_free(&sample->arena);
    *sample = (sl_sample){.delimited = sample->delimited};
}

static bool starts_with_value(const sl_raw_record *row) { return sl_is_value(row->cells[sl_find_first_filled(row)]); }

/* Years are allowed as column names, except in the first non-blank cell. */
static bool is_textual_row(const sl_raw_record *row) {
    for (size_t i = 0; i < row->cell_count; i++)
        if (sl_is_value(row->cells[i]) && !sl_is_year(row->cells[i])) return false;
    return !starts_with_value(row);
}

/* Returns the row width that accounts for the most cells from row `start` on. Ignores single-cell rows. */
static size_t find_modal_width(const sl_sample *sample, size_t start) {
    size_t modal_width = 1, best = 0;
    for (size_t i = start; i < sample->row_count; i++) {
        const size_t count = sample->rows[i].cell_count;
        size_t cell_count = 0;
        if (count == modal_width || count == 1) continue;
        for (size_t j = i; j < sample->row_count; j++) cell_count += sample->rows[j].cell_count == count ? count : 0;
        if (cell_count == count && !is_textual_row(&sample->rows[i]))
            cell_count = 1; /* a single corrupt row of any width */
        if (cell_count > best) modal_width = count;
        best = SL_MAX(best, cell_count);
    }
    return modal_width;
}

static bool has_blank_line_after(const sl_sample *sample, size_t row) {
    return row + 1 < sample->row_count &&
           sample->rows[row + 1].line > sample->rows[row].line + sample->rows[row].line_count;
}

/* Whether each non-blank cell is a label and its value, as in `Account: 4711`. */
static bool has_only_labelled_values(const sl_raw_record *row) {
    for (size_t i = 0; i < row->cell_count; i++)
        if (!sl_is_blank(row->cells[i]) && !memmem(row->cells[i].data, row->cells[i].len, ": ", 2)) return false;
    return true;
}

/* `max_filled` is the maximum number of non-blank cells in a row of the table. */
static bool is_title(const sl_sample *sample, size_t index, size_t max_filled) {
    const sl_raw_record *row = &sample->rows[index];
    const size_t cell_count = count_filled(row);
    const sl_text first = sl_text_trim(row->cells[sl_find_first_filled(row)]);
    const bool is_label = first.data[first.len - 1] == ':' || (first.data[0] == '#' && first.len > 1);
    const bool is_separated = has_blank_line_after(sample, index) && !has_blank_line_after(sample, index + 1);
    if (cell_count >= max_filled) {
        const bool precedes_names =
            (is_label || is_separated) && index + 1 < sample->row_count && is_textual_row(&row[1]);
        return (precedes_names || (is_label && cell_count == 2)) && !is_textual_row(row);
    }
    const bool nearly_full =
        4 * cell_count >= 3 * max_filled && row->cell_count == max_filled && !sl_is_blank(row->cells[max_filled - 1]);
    if (cell_count + 1 == max_filled && row->cell_count == max_filled && sl_is_blank(row->cells[0]))
        return false; /* unnamed index column */
    return 2 * cell_count <= max_filled || is_label || (is_separated && !nearly_full) || !is_textual_row(row) ||
           has_only_labelled_values(row);
}

/* Whether row `index` is the header of a report with no rows, which at most a note follows. */
static bool is_final_header(const sl_sample *sample, size_t index) {
    const sl_raw_record *row = &sample->rows[index];
    const size_t later_count = sample->row_count - index - 1, name_count = count_filled(row);
    if (later_count > (name_count > 2 ? 1 : 0) || name_count < 2 || !is_textual_row(row)) return false;
    return !row->cells[1].len || row->cells[1].data[0] != ' '; /* `Roe, Jo` is one value */
}

/* Whether the table has one column, and the wider rows from `index` on are just values that contain a delimiter. */
static bool is_one_column(const sl_sample *sample, size_t index) {
    size_t single_count = 0;
    for (size_t i = 0; i < sample->row_count; i++) {
        const bool is_single = (sample->delimited ? sample->rows[i].cell_count : count_filled(&sample->rows[i])) == 1;
        if (i < index && (!is_single || has_blank_line_after(sample, i))) return false;
        single_count += i > index && is_single;
    }
    return 2 * single_count + 1 >= sample->row_count - index && !is_final_header(sample, index);
}

/* Matches a title row wider than the table, directly above a textual row that is followed by values. */
static bool is_wide_title(const sl_sample *sample, size_t index, size_t modal_width) {
    const sl_raw_record *row = &sample->rows[index];
    return index + 2 < sample->row_count && sl_get_used_width(row) > modal_width && row[1].cell_count == modal_width &&
           row[2].cell_count == modal_width && modal_width > 1 && is_textual_row(&row[1]) && !is_textual_row(&row[2]);
}

static size_t find_header_by_shape(const sl_sample *sample) {
    const size_t modal_width = sample->delimited ? find_modal_width(sample, 0) : SIZE_MAX;
    size_t max_filled = 1, index = 0;
    for (size_t i = 0; i < sample->row_count; i++)
        if (sample->rows[i].cell_count <= modal_width) max_filled = SL_MAX(max_filled, count_filled(&sample->rows[i]));
    while (index < sample->row_count &&
           (is_title(sample, index, max_filled) || is_wide_title(sample, index, modal_width)))
        index++;
    if (index == 0 || index == sample->row_count || is_one_column(sample, index)) return 0;

    const sl_raw_record *row = &sample->rows[index];
    const bool is_separated = count_filled(row - 1) == 1 || has_blank_line_after(sample, index - 1);
    if (is_textual_row(row) || (is_separated && !starts_with_value(row))) return index;
    /* Row `index` is already data, so the header is an earlier row with few names. */
    while (index && !is_textual_row(&sample->rows[index])) index--;
    return index;
}

/* Overrides the shape-based *header only if another row matches clearly more known names. */
static void find_header_by_names(const sl_sample *sample, sl_names names, size_t candidate_count,
                                 sl_header_match *header) {
    sl_arena arena = {};
    const sl_names folded = sl_fold_names(names, &arena);
    const size_t shape_index = header->row_index;
    header->known_count = sl_count_known_names(&sample->rows[shape_index], folded, &arena);
    const bool is_confident = 2 * header->known_count > count_filled(&sample->rows[shape_index]);
    for (size_t i = 0; i < candidate_count && !is_confident; i++) {
        const sl_raw_record *row = &sample->rows[i];
        const bool after_titles =
            i && (has_blank_line_after(sample, i - 1) || count_filled(row - 1) < count_filled(row));
        if (i > shape_index + MAX_HEADER_LEVELS && !after_titles && !is_textual_row(row)) continue;
        const size_t known_count = sl_count_known_names(row, folded, &arena);
        /* A single match may be a data value, unless only titles precede the row. */
        if (known_count == 1 && i > shape_index && !(after_titles && is_textual_row(row))) continue;
        if (known_count > header->known_count && (header->known_count < 2 || known_count >= 2 * header->known_count))
            *header = (sl_header_match){.row_index = i, .known_count = known_count};
    }
    sl_arena_free(&arena);
}

sl_header_match sl_find_header(const sl_sample *sample, const sl_source *source) {
    assert(sample->row_count > 0);
    const bool is_configured = source->header_line || source->header_names.count;
    sl_header_match header = {.row_index = is_configured ? 0 : find_header_by_shape(sample)};
    if (source->known_names.count)
        find_header_by_names(sample, source->known_names,
                             is_configured ? 0 : SL_MIN(sample->row_count, (size_t)MAX_TITLE_ROWS), &header);
    header.is_textual = is_textual_row(&sample->rows[header.row_index]);
    return header;
}

static bool check_width(size_t width, int64_t line, sl_error *err) {
    if (width <= SL_MAX_EXPORT_COLUMNS) return true;
    sl_error_set(err, SL_BAD_DATA, "the table has more columns than the limit of %d", SL_MAX_EXPORT_COLUMNS);
    sl_error_set_hint(err, "Export fewer columns, and check that each row is on a line of its own.");
    return sl_fail_at(err, "", line);
}

bool sl_layout_widen(sl_table_layout *layout, size_t width, sl_arena *arena, sl_error *err) {
    if (!check_width(width, layout->header_line, err)) return false;
    const sl_names old = layout->headers;
    if (width <= old.count) return true;
    layout->headers = (sl_names){.items = sl_arena_alloc_array(arena, width, sizeof *old.items), .count = width};
    for (size_t i = 0; i < width; i++) layout->headers.items[i] = i < old.count ? old.items[i] : "";
    return true;
}

static bool check_header(const sl_raw_record *row, bool has_stray_quote, const sl_source *source, sl_error *err) {
    if (!check_width(row->cell_count, row->line, err)) return false;
    for (size_t i = 0; i < row->cell_count; i++) {
        if (!memchr(row->cells[i].data, '\0', row->cells[i].len)) continue;
        sl_error_set(err, SL_BAD_DATA, "the header holds a NUL byte, so this is not a table in text");
        sl_error_set_hint(err, "Export it again as CSV or xlsx. If it is text, set its \"encoding\" in %s.",
                          source->file);
        return sl_fail_at(err, "", row->line);
    }
    if (!row->error || has_stray_quote) return true;
    sl_error_set(err, SL_BAD_DATA, "the header cannot be read: %s", row->error);
    sl_error_set_hint(err, "Correct that line, or set \"header\" to the header's line number in %s.", source->file);
    return sl_fail_at(err, "", row->line);
}

/* Adjusts `layout` for the trailing delimiters of the sample rows from `start` on. */
static void adjust_for_trailing_delimiters(const sl_sample *sample, size_t start, sl_table_layout *layout) {
    const size_t modal_width = find_modal_width(sample, start), width = layout->headers.count;
    size_t match_count = 0;
    for (size_t i = start; i < sample->row_count; i++)
        match_count += sample->rows[i].cell_count == modal_width && sl_get_used_width(&sample->rows[i]) <= width;
    if (2 * match_count <= sample->row_count - start) return;
    if (modal_width > width) layout->extra_cell_count = modal_width - width;
    else layout->headers.count = SL_MAX(modal_width, layout->named_count);
}

/* The sample's rows from `start` to before `end`. */
typedef struct {
    size_t start, end;
} row_range;

static bool starts_two_row_header(const sl_sample *sample, size_t upper, bool is_lower_header,
                                  const sl_source *source) {
    const sl_raw_record *row = &sample->rows[upper];
    return upper + 1 < sample->row_count && (!sample->delimited || sl_get_used_width(row) <= row[1].cell_count) &&
           sl_is_two_row_header(row, row + 1, upper + 2 < sample->row_count ? row + 2 : nullptr, is_lower_header,
                                source->known_names);
}

static row_range find_header_rows(const sl_sample *sample, const sl_source *source) {
    const size_t index = sl_find_header(sample, source).row_index;
    row_range range = {.start = index, .end = index + 1};
    if (source->header_line) {
        while (range.end < sample->row_count && sample->rows[range.end].line <= source->header_last_line) range.end++;
    } else if (index && starts_two_row_header(sample, index - 1, true, source)) {
        range.start--;
    } else if (starts_two_row_header(sample, index, false, source)) {
        range.end++;
    }
    return range;
}

static sl_text strip_quotes(sl_text cell) {
    if (cell.len && cell.data[0] == '"') cell = sl_make_text(cell.data + 1, cell.len - 1);
    if (cell.len && cell.data[cell.len - 1] == '"') cell.len--;
    return cell;
}

static bool check_titles(const sl_sample *sample, row_range range, const sl_raw_record *header, const sl_source *source,
                         sl_error *err) {
    const sl_raw_record *row = sl_find_data_in_titles(sample->rows, range.start, header, sample->rows + range.end,
                                                      sample->row_count - range.end);
    if (!row) return true;
    char lines[64];
    snprintf(lines, sizeof lines, range.end - range.start > 1 ? "%lld-%lld" : "%lld", (long long)header->line,
             (long long)sample->rows[range.end - 1].line);
    sl_error_set(err, SL_BAD_DATA, "this row looks like data, but is above the header on line %lld",
                 (long long)header->line);
    sl_error_set_hint(err,
                      "If the rows above the header are data, move the header to the top. If they are not, add "
                      "\"header = %s\" under [source] in %s.",
                      lines, source->file);
    return sl_fail_at(err, "", row->line);
}

static bool set_header(const sl_sample *sample, row_range range, const sl_source *source, sl_arena *arena,
                       sl_table_layout *layout, sl_error *err) {
    sl_raw_record row = sample->rows[range.start];
    for (size_t i = range.start + 1; i < range.end; i++) row = sl_join_header_rows(&row, &sample->rows[i], arena);
    /* A line with a stray quote was split at every delimiter, which is right if that gives the width of the data. */
    const bool has_stray_quote = row.error && sample->delimited && range.end < sample->row_count &&
                                 row.cell_count == find_modal_width(sample, range.end);
    if (!check_header(&row, has_stray_quote, source, err) || !check_titles(sample, range, &row, source, err))
        return false;
    layout->header_line = row.line;
    layout->first_line = row.line + row.line_count;
    layout->named_count = sl_get_used_width(&row);
    for (size_t i = 0; i < (sample->delimited ? row.cell_count : layout->named_count); i++)
        sl_names_add(&layout->headers,
                     sl_make_header_name(has_stray_quote ? strip_quotes(row.cells[i]) : row.cells[i], arena), arena);
    for (size_t i = range.start; i--;)
        if (count_filled(&sample->rows[i]) >= SL_MAX(count_filled(&row), 3U))
            layout->ambiguous_title_line = sample->rows[i].line;
    for (size_t i = 0; i < range.start && !sample->delimited; i++)
        sl_add_title_row(&layout->titles, &sample->rows[i], arena);
    return true;
}

bool sl_layout_from_names(sl_names names, sl_arena *arena, sl_table_layout *layout, sl_error *err) {
    layout->headers = (sl_names){};
    layout->named_count = names.count;
    for (size_t i = 0; i < names.count; i++)
        sl_names_add(&layout->headers, sl_make_header_name(sl_text_from_cstr(names.items[i]), arena), arena);
    return check_width(names.count, 0, err);
}

bool sl_fail_header_past_end(sl_error *err, const sl_source *source, int64_t last_line) {
    sl_error_set(err, SL_BAD_DATA, "the header is set to line %lld, but the file ends at line %lld",
                 (long long)source->header_line, (long long)last_line);
    return sl_fail_hint(err, "Correct \"header\" in %s.", source->file);
}

bool sl_layout_from_sample(const sl_sample *sample, const sl_source *source, int64_t first_line, sl_arena *arena,
                           sl_table_layout *layout, sl_error *err) {
    *layout = (sl_table_layout){.first_line = first_line, .titles = sample->titles};
    if (!sample->row_count) return true;
    size_t data_index = 0;
    if (source->header_names.count) {
        if (!sl_layout_from_names(source->header_names, arena, layout, err)) return false;
    } else {
        const row_range range = find_header_rows(sample, source);
        data_index = range.end;
        if (!set_header(sample, range, source, arena, layout, err)) return false;
    }
    size_t width = 0;
    if (sample->delimited) adjust_for_trailing_delimiters(sample, data_index, layout);
    else
        for (size_t i = data_index; i < sample->row_count; i++)
            width = SL_MAX(width, sl_get_used_width(&sample->rows[i]));
    return sl_layout_widen(layout, width, arena, err);
}
