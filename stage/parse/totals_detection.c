#include "stage/parse/totals_detection.h"

#include <stdlib.h>

#include "base/memory.h"
#include "stage/parse/cell_heuristics.h"
#include "stage/parse/repeated_header.h"
#include "stage/parse/row_labels.h"

/* Amounts are in units of 1/10,000. */
enum { AMOUNT_SCALE = 4, CENT = 100, UNIT = 10000, MAX_ROUNDED_TERMS = 20, STRONG_EVIDENCE = 4 };

/* The last separator is decimal, unless three digits follow it and it differs from `decimal_separator`. */
static uint64_t parse_amount(sl_text cell, char decimal_separator) {
    uint32_t separator = cell.len, scale = 0;
    bool is_negative = memmem(cell.data, cell.len, "−", strlen("−")) != nullptr;
    for (uint32_t pos = 0; pos < cell.len; pos++) {
        const char byte = cell.data[pos];
        is_negative |= byte == '-' || byte == '(';
        scale += sl_is_digit(byte);
        if ((byte != '.' && byte != ',') || pos + 1 == cell.len || !sl_is_digit(cell.data[pos + 1])) continue;
        separator = pos;
        scale = 0;
    }
    if (separator < cell.len && scale == 3 && !(cell.flags & SL_TEXT_NATIVE) &&
        cell.data[separator] != decimal_separator)
        separator = cell.len;

    uint64_t amount = 0;
    scale = 0;
    for (uint32_t pos = 0; pos < cell.len && scale < AMOUNT_SCALE; pos++) {
        if (!sl_is_digit(cell.data[pos])) continue;
        amount = amount * 10 + (uint64_t)(cell.data[pos] - '0');
        scale += pos > separator;
    }
    for (; scale < AMOUNT_SCALE; scale++) amount *= 10;
    return is_negative ? 0 - amount : amount;
}

static uint64_t get_magnitude(uint64_t amount) { return SL_MIN(amount, 0 - amount); }

static unsigned count_significant_digits(uint64_t magnitude) {
    unsigned digit_count = 0;
    while (magnitude && magnitude % 10 == 0) magnitude /= 10;
    for (; magnitude; magnitude /= 10) digit_count++;
    return digit_count;
}

/* The cells of a row that are not numbers. */
typedef struct {
    sl_totals_label label; /* the strongest */
    sl_text label_cell;
    size_t label_index, number_count;
    size_t repeated_count, other_count; /* cells that equal the one above, such as a group name, and the rest */
    bool has_blank;
} row_shape;

static bool is_repeated(const sl_totals *totals, size_t column_index, sl_text cell) {
    return totals && column_index < totals->width && totals->cell_hashes[column_index] == sl_hash_name(cell);
}

/* `totals` may be NULL. */
static row_shape get_shape(const sl_totals *totals, const sl_raw_record *row) {
    row_shape shape = {};
    for (size_t i = 0; i < row->cell_count && shape.other_count < 2; i++) {
        const sl_text cell = sl_text_trim(row->cells[i]);
        if (!cell.len || sl_is_placeholder(cell)) {
            shape.has_blank = true;
        } else if (cell.data[0] == '=' || sl_looks_like_number(cell)) {
            shape.number_count++;
        } else {
            const sl_totals_label label = sl_classify_label(cell);
            if (label < SL_LABEL_HAS_TOTAL)
                *(is_repeated(totals, i, cell) ? &shape.repeated_count : &shape.other_count) += 1;
            if (label < SL_LABEL_HAS_TOTAL || label <= shape.label) continue;
            shape.label = label;
            shape.label_cell = cell;
            shape.label_index = i;
        }
    }
    return shape;
}

bool sl_may_be_totals(const sl_raw_record *row, bool needs_known_label) {
    const row_shape shape = get_shape(nullptr, row);
    if (shape.label) return shape.number_count || shape.label == SL_LABEL_TOTAL;
    return shape.number_count && shape.has_blank && shape.other_count < (needs_known_label ? 1U : 2U);
}

/* The result of comparing a row's numbers with the sums of one range. */
typedef struct {
    size_t match_count, mismatch_count; /* zeros match without being counted */
    uint64_t term_count, max_match, max_mismatch;
    unsigned evidence;
    bool has_own_key; /* a number before the label or in the first column is neither a sum nor a group name */
} sum_comparison;

static void compare_cell(const sl_totals *totals, size_t range, size_t index, sl_text cell, const row_shape *shape,
                         sum_comparison *result) {
    const sl_column_sum *end = &totals->sums[index], *start = &totals->range_starts[range][index];
    const uint64_t term_count = end->term_count - start->term_count;
    const uint64_t negative_count = end->negative_count - start->negative_count;
    uint64_t magnitude = 0;
    for (size_t i = 0; i < SL_COUNT(end->amounts); i++) {
        const uint64_t amount = parse_amount(cell, ".,"[i]), sum = end->amounts[i] - start->amounts[i];
        magnitude = get_magnitude(amount);
        const unsigned digit_count = count_significant_digits(magnitude);
        /* Each term may have been rounded for display, and is truncated to AMOUNT_SCALE decimals here. */
        const bool may_be_rounded = (sum % UNIT || magnitude % UNIT) && digit_count > (shape->label ? 2 : 4);
        const uint64_t rounding = may_be_rounded ? SL_MIN(term_count, (uint64_t)MAX_ROUNDED_TERMS) / 2 * CENT : 0;
        if (get_magnitude(sum - amount) > rounding + (cell.flags & SL_TEXT_NATIVE ? term_count : 0)) continue;
        result->term_count = SL_MAX(result->term_count, term_count);
        if (!magnitude) return;
        /* A sum of many terms with one sign is far from a typical value. Equal sums are not independent. */
        const bool has_one_sign = !negative_count || negative_count == term_count;
        if (term_count > 1 && magnitude != result->max_match)
            result->evidence += digit_count + (has_one_sign ? (unsigned)SL_MIN(term_count - 2, 3U) : 0);
        result->match_count++;
        result->max_match = SL_MAX(result->max_match, magnitude);
        return;
    }
    const bool is_key = index < SL_MAX(shape->label_index, 1U);
    if (is_key && is_repeated(totals, index, cell)) return;
    result->has_own_key |= is_key;
    result->mismatch_count++;
    result->max_mismatch = SL_MAX(result->max_mismatch, magnitude);
}

static sum_comparison compare_sums(const sl_totals *totals, size_t range, const sl_raw_record *row,
                                   const row_shape *shape) {
    sum_comparison result = {};
    for (size_t i = 0; i < SL_MIN(row->cell_count, totals->width); i++)
        if (sl_looks_like_number(row->cells[i]))
            compare_cell(totals, range, i, sl_text_trim(row->cells[i]), shape, &result);
    return result;
}

static bool is_labelled_sum(const sl_totals *totals, size_t range, const row_shape *shape, const sum_comparison *sums,
                            bool is_sparse) {
    const bool is_strong = sums->evidence >= STRONG_EVIDENCE;
    if (!is_sparse && !is_strong && is_repeated(totals, shape->label_index, shape->label_cell))
        return false; /* a category */
    /* The other numbers may be averages, counts or percentages. */
    if (sums->mismatch_count &&
        !(sums->match_count &&
          (is_sparse || is_strong || (sums->max_match > sums->max_mismatch && sums->term_count > 1))))
        return false;
    if ((sums->has_own_key || shape->other_count) && !is_sparse) return is_strong && !sums->has_own_key;
    const sl_text group = sl_buffer_to_text(&totals->group_name), label = shape->label_cell;
    const bool names_group =
        group.len > 1 && group.len < label.len && memmem(label.data, label.len, group.data, group.len);
    if (names_group || is_strong) return true;
    if (shape->label == SL_LABEL_HAS_TOTAL)
        return is_sparse && !shape->other_count && !sums->mismatch_count &&
               (sums->evidence >= STRONG_EVIDENCE - 1 || (label.len == 1 && sums->term_count > 1));
    if (is_sparse) return true;
    if (range > SL_RANGE_TABLE) return sums->evidence >= STRONG_EVIDENCE - 1;
    return sums->term_count > 1 || !shape->repeated_count;
}

static bool is_unlabelled_sum(const sum_comparison *sums) {
    return !sums->mismatch_count ||
           (!sums->has_own_key && sums->evidence >= STRONG_EVIDENCE && sums->max_match > sums->max_mismatch);
}

static void close_level(sl_totals *totals, size_t range) {
    const size_t level = range > SL_RANGE_TABLE ? totals->next_level : SL_MIN(range, SL_MAX_TOTALS_DEPTH - 1U);
    for (size_t i = 0; i <= level; i++) sl_totals_start_range(totals, i);
    totals->next_level = SL_MIN(level + 1, SL_MAX_TOTALS_DEPTH - 1U);
}

sl_totals_result sl_totals_match(sl_totals *totals, const sl_raw_record *row, bool is_sparse, bool allows_tentative) {
    const row_shape shape = get_shape(totals, row);
    if (shape.other_count > 1 || (!shape.label && !(is_sparse && allows_tentative))) return (sl_totals_result){};
    /* The innermost range that matches is the row's nesting level. */
    for (size_t range = 0; shape.number_count && range < SL_RANGE_COUNT; range++) {
        if (totals->range_offsets[range] == totals->row_count) continue;
        const sum_comparison sums = compare_sums(totals, range, row, &shape);
        if (shape.label ? !is_labelled_sum(totals, range, &shape, &sums, is_sparse) : !is_unlabelled_sum(&sums))
            continue;
        close_level(totals, range);
        if (shape.label) return (sl_totals_result){.verdict = SL_TOTALS_CONFIRMED};
        const bool has_only_numbers = sums.evidence && !shape.other_count && !shape.repeated_count;
        return (sl_totals_result){.verdict = SL_TOTALS_TENTATIVE,
                                  .evidence = sums.evidence +
                                              (has_only_numbers ? 1U + (sums.max_match >= (uint64_t)100 * UNIT) : 0),
                                  .has_unknown_label = shape.other_count > 0};
    }
    const bool is_labelled = shape.label >= SL_LABEL_GROUP_TOTAL && !shape.other_count &&
                             (shape.number_count || sl_has_digit(shape.label_cell));
    return (sl_totals_result){.verdict = is_labelled ? SL_TOTALS_UNCONFIRMED : SL_TOTALS_NONE};
}

void sl_totals_add_row(sl_totals *totals, const sl_raw_record *row) {
    for (size_t i = 0; i < SL_MIN(row->cell_count, totals->width); i++) {
        const sl_text cell = sl_text_trim(row->cells[i]);
        if (!cell.len) continue;
        const uint64_t hash = sl_hash_name(cell);
        if (i == 0 && hash != totals->cell_hashes[0]) {
            sl_totals_start_range(totals, SL_RANGE_GROUP);
            totals->group_name.len = 0;
            sl_buffer_add_text(&totals->group_name, cell);
        }
        totals->cell_hashes[i] = hash;
        if (!sl_looks_like_number(cell)) continue;
        sl_column_sum *sum = &totals->sums[i];
        const uint64_t amount = parse_amount(cell, '.');
        sum->amounts[0] += amount;
        sum->amounts[1] += parse_amount(cell, ',');
        sum->term_count += amount != 0;
        sum->negative_count += amount > INT64_MAX;
    }
    totals->row_count++;
    totals->next_level = 0;
}

void sl_totals_start_range(sl_totals *totals, size_t range) {
    memcpy(totals->range_starts[range], totals->sums, totals->width * sizeof *totals->sums);
    totals->range_offsets[range] = totals->row_count;
}

void sl_totals_init(sl_totals *totals, size_t width) {
    *totals = (sl_totals){.width = width,
                          .sums = sl_alloc((SL_RANGE_COUNT + 1) * width, sizeof *totals->sums),
                          .cell_hashes = sl_alloc(width, sizeof *totals->cell_hashes)};
    for (size_t i = 0; i < SL_RANGE_COUNT; i++) totals->range_starts[i] = totals->sums + (i + 1) * width;
}

void sl_totals_free(sl_totals *totals) {
    free(totals->sums);
    free(totals->cell_hashes);
    sl_buffer_free(&totals->group_name);
}
