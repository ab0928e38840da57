#include "stage/parse/row_profile.h"

#include "base/memory.h"
#include "stage/parse/cell_heuristics.h"
#include "stage/parse/repeated_header.h"
#include "stage/parse/row_labels.h"

enum { MASK_BITS = 64, MAX_NAME_SIZE = 80, MAX_COMPARED_NAMES = 64, MIN_PROSE_WORDS = 3, MIN_PROFILE_ROWS = 3 };

bool sl_has_digit(sl_text cell) {
    for (uint32_t pos = 0; pos < cell.len; pos++)
        if (sl_is_digit(cell.data[pos])) return true;
    return false;
}

/* Returns the trimmed cell, which is empty if it is absent or a placeholder. */
static sl_text get_cell(const sl_raw_record *row, size_t index) {
    const sl_text cell = index < row->cell_count ? sl_text_trim(row->cells[index]) : SL_TEXT("");
    return cell.len && sl_is_placeholder(cell) ? SL_TEXT("") : cell;
}

static size_t count_words(sl_text cell) {
    size_t word_count = 0;
    for (uint32_t pos = 0; pos < cell.len; pos++)
        word_count +=
            (sl_is_letter(cell.data[pos]) || (uint8_t)cell.data[pos] >= 0x80) && (!pos || cell.data[pos - 1] == ' ');
    return word_count;
}

static bool is_sentence(sl_text cell) {
    return (cell.len && cell.data[cell.len - 1] == '.' && count_words(cell) > 1) ||
           memmem(cell.data, cell.len, "。", strlen("。"));
}

static bool is_prose(sl_text cell) { return count_words(cell) >= MIN_PROSE_WORDS || is_sentence(cell); }

/* Whether `cell` is a number, a date or a time. */
static bool is_value(sl_text cell) {
    return cell.len && (sl_looks_like_number(cell) ||
                        (sl_is_digit(cell.data[0]) && sl_is_digit(cell.data[cell.len - 1]) && count_words(cell) < 2));
}

static sl_column_counts get_counts(const sl_row_profile *profile, size_t index) {
    return index < profile->layout->headers.count ? profile->columns[index] : (sl_column_counts){};
}

/* Whether `cell` is text in a column of values, or has no digit in a column of codes. A long column may have a few. */
static bool is_type_mismatch(const sl_row_profile *profile, size_t index, sl_text cell) {
    const sl_column_counts counts = get_counts(profile, index);
    const uint64_t min_count = counts.cell_count - counts.cell_count / 100;
    if (!cell.len || !counts.cell_count) return false;
    if (!sl_has_digit(cell))
        return counts.value_count >= min_count || (counts.digit_count >= min_count && min_count > 1);
    return counts.value_count >= min_count && !is_value(cell) &&
           (count_words(cell) > 1 || (!sl_is_digit(cell.data[0]) && memchr(cell.data, ':', cell.len)));
}

static size_t count_type_mismatches(const sl_row_profile *profile, const sl_raw_record *row) {
    size_t mismatch_count = 0;
    for (size_t i = 0; i < row->cell_count; i++) mismatch_count += is_type_mismatch(profile, i, get_cell(row, i));
    return mismatch_count;
}

sl_column_mask sl_get_blank_columns(const sl_row_profile *profile, const sl_raw_record *row) {
    sl_column_mask mask = 0;
    for (size_t i = 0; i < SL_MIN(profile->layout->named_count, (size_t)MASK_BITS); i++)
        if (!get_cell(row, i).len) mask |= (sl_column_mask)1 << i;
    return mask;
}

bool sl_is_sparse_row(const sl_row_profile *profile, const sl_raw_record *row) {
    return (sl_get_blank_columns(profile, row) & ~profile->blank_columns) != 0;
}

void sl_profile_add_row(sl_row_profile *profile, const sl_raw_record *row) {
    for (size_t i = 0; i < profile->layout->headers.count; i++) {
        const sl_text cell = get_cell(row, i);
        sl_column_counts *counts = &profile->columns[i];
        if (!cell.len) continue;
        const bool has_digit = sl_has_digit(cell);
        counts->cell_count++;
        counts->digit_count += has_digit;
        counts->value_count += has_digit && is_value(cell);
        counts->prose_count += is_prose(cell);
    }
    profile->blank_columns |= sl_get_blank_columns(profile, row);
    profile->row_count++;
}

bool sl_may_be_description(const sl_raw_record *row) {
    size_t filled_count = 0, annotation_count = 0;
    for (size_t i = 0; i < row->cell_count; i++) {
        const sl_text cell = get_cell(row, i);
        if (!cell.len) continue;
        if (is_value(cell)) return false;
        filled_count++;
        annotation_count += is_prose(cell) || sl_is_unit_label(cell);
    }
    return annotation_count && 2 * annotation_count >= filled_count;
}

bool sl_is_description_row(const sl_row_profile *profile, const sl_raw_record *row) {
    size_t filled_count = 0, mismatch_count = 0, sentence_count = 0, plausible_count = 0;
    for (size_t i = 0; i < row->cell_count; i++) {
        const sl_text cell = get_cell(row, i);
        if (!cell.len) continue;
        const sl_column_counts counts = get_counts(profile, i);
        const bool is_annotation = is_prose(cell) || sl_is_unit_label(cell);
        const bool is_mismatch = is_type_mismatch(profile, i, cell);
        filled_count++;
        mismatch_count += is_mismatch && is_annotation;
        sentence_count += is_sentence(cell) && !counts.prose_count;
        plausible_count += !is_mismatch && !is_sentence(cell) && !sl_is_unit_label(cell) && counts.cell_count;
    }
    /* `Blue mug,to be agreed` is a data row with an invalid value. */
    if (mismatch_count) return mismatch_count + sentence_count > 2 * plausible_count;
    return sentence_count == filled_count && filled_count > 1 &&
           (profile->row_count >= MIN_PROFILE_ROWS || filled_count >= MIN_PROFILE_ROWS);
}

bool sl_may_be_footnote(const sl_raw_record *row, size_t column_count) {
    const size_t filled_count = sl_count_filled(row, 3);
    return filled_count < 3 && 2 * filled_count < column_count;
}

bool sl_is_trailer_row(const sl_row_profile *profile, const sl_raw_record *row, bool fits_header, bool is_separated) {
    const bool is_sparse = !fits_header || sl_is_sparse_row(profile, row);
    const size_t filled_count = sl_count_filled(row, SIZE_MAX), first = sl_find_first_filled(row);
    bool has_balance_label = false, has_trailer_word = false;
    for (size_t i = first; i < row->cell_count && (is_sparse || is_separated); i++) {
        const sl_text cell = get_cell(row, i);
        has_balance_label |= cell.len && sl_is_balance_label(cell);
        has_trailer_word |= cell.len && is_sparse && sl_has_trailer_word(cell);
    }
    if (has_balance_label) return true;
    if (!is_separated)
        return fits_header && is_sparse && profile->row_count >= MIN_PROFILE_ROWS &&
               sl_may_be_footnote(row, profile->layout->named_count) &&
               count_type_mismatches(profile, row) == filled_count;
    const sl_text label = sl_text_trim(row->cells[first]);
    /* A row with only an invalid value is data, and is rejected later. */
    if (!is_sparse) return sl_has_trailer_word(label) && is_type_mismatch(profile, first, label);
    if (is_type_mismatch(profile, first, get_cell(row, first))) return true;
    if (has_trailer_word && filled_count <= SL_MAX(3U, profile->layout->named_count / 2)) return true;
    if (label.data[label.len - 1] == ':') return true;
    const bool is_note = is_sentence(label) || memmem(label.data, label.len, ": ", 2);
    return filled_count == 1 &&
           (fits_header ? is_note && !get_counts(profile, first).prose_count : count_words(label) > 1);
}

bool sl_may_be_names(const sl_raw_record *row) {
    const size_t width = sl_get_used_width(row), first = sl_find_first_filled(row);
    size_t year_count = 0;
    for (size_t i = first; i < width; i++) {
        const sl_text cell = get_cell(row, i);
        const bool is_year = i > first && cell.len == 4 && sl_text_has_prefix(cell, SL_TEXT("20")) && is_value(cell);
        year_count += is_year;
        if (!cell.len || cell.len > MAX_NAME_SIZE || (is_value(cell) && !is_year)) return false;
    }
    return width - first > 1 && year_count != 1;
}

static size_t count_header_names(const sl_table_layout *layout, const sl_raw_record *row) {
    uint64_t hashes[MAX_COMPARED_NAMES];
    const size_t name_count = SL_MIN(layout->named_count, SL_COUNT(hashes));
    size_t shared_count = 0;
    for (size_t i = 0; i < name_count; i++)
        hashes[i] = sl_hash_name(sl_text_trim(sl_text_from_cstr(layout->headers.items[i])));
    for (size_t i = 0; i < row->cell_count; i++) {
        const sl_text cell = get_cell(row, i);
        if (cell.len < 2) continue; /* a single letter may be data */
        const uint64_t hash = sl_hash_name(cell);
        size_t index = 0;
        while (index < name_count && hashes[index] != hash) index++;
        shared_count += index < name_count;
    }
    return shared_count;
}

/* Whether `row` has a value in a column whose data has no digits. */
static bool has_unexpected_value(const sl_row_profile *profile, const sl_raw_record *row) {
    for (size_t i = 0; i < row->cell_count; i++) {
        const sl_column_counts counts = get_counts(profile, i);
        if (counts.cell_count > 1 && !counts.digit_count && is_value(get_cell(row, i))) return true;
    }
    return false;
}

static bool has_equal_neighbors(const sl_raw_record *row) {
    for (size_t i = 1; i < sl_get_used_width(row); i++)
        if (row->cells[i].len && sl_text_equal(row->cells[i - 1], row->cells[i])) return true;
    return false;
}

sl_header_verdict sl_classify_header(const sl_row_profile *profile, const sl_raw_record *row, bool fits_header,
                                     const sl_raw_record *next_row, bool has_gaps) {
    const size_t mismatch_count = count_type_mismatches(profile, row), width = sl_get_used_width(row);
    const size_t shared_count = count_header_names(profile->layout, row);
    if (has_equal_neighbors(row)) return SL_NOT_HEADER;
    if (shared_count && shared_count + mismatch_count > 1 && (next_row || shared_count > 1)) return SL_OTHER_HEADER;
    if (!next_row || sl_count_filled(next_row, 2) < 2) return SL_NOT_HEADER;
    const bool has_other_width = !fits_header || width > profile->layout->named_count || sl_is_sparse_row(profile, row);
    const bool has_other_types = has_unexpected_value(profile, next_row);
    if (sl_get_used_width(next_row) > width) return SL_NOT_HEADER;
    if (!fits_header && next_row->cell_count != row->cell_count) return SL_NOT_HEADER;
    if (!mismatch_count) {
        const bool has_values = !sl_may_be_names(next_row) && sl_get_used_width(next_row) == width;
        if (has_values && (!fits_header || (has_other_width && !profile->row_count))) return SL_OTHER_HEADER;
        return has_other_types && !has_gaps ? SL_AMBIGUOUS_HEADER : SL_NOT_HEADER;
    }
    if (has_other_types || !fits_header || mismatch_count > 2) return SL_OTHER_HEADER;
    if (has_other_width && !has_gaps) return mismatch_count > 1 ? SL_OTHER_HEADER : SL_AMBIGUOUS_HEADER;
    return has_gaps && mismatch_count == 1 ? SL_NOT_HEADER : SL_AMBIGUOUS_HEADER;
}
