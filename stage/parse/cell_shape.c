/* A cell's shape has X for each ASCII letter or digit, and keeps the other bytes. In the shape of a number, N replaces
 * the sign and the integer part, whose length varies: 1,250.00 is N.XX. */
#include "stage/parse/cell_shape.h"

#include <fnmatch.h>

#include "base/memory.h"
#include "delimited/record.h"

/* An unpadded run of at least MIN_IDENTIFIER_DIGITS digits is an identifier, not a quantity. */
enum { MIN_MATCHING_CELLS = 10, MAX_UNRELATED_CELLS = 100, MIN_IDENTIFIER_DIGITS = 10 };

/* Shapes that end in a field of fixed width, even if no cell has a leading zero there. */
static const char *const DATE_TIME_PATTERNS[] = {"*X:XX", "XXXX[-/.]XX[-/.]XX", "*X[-/.]*X[-/.]XXXX"};

static size_t count_trailing_digits(sl_text text) {
    size_t count = 0;
    while (count < text.len && sl_is_digit(text.data[text.len - 1 - count])) count++;
    return count;
}

static bool has_digit(sl_text text) {
    for (size_t i = 0; i < text.len; i++)
        if (sl_is_digit(text.data[i])) return true;
    return false;
}

static bool is_number_separator(char byte) { return byte == '.' || byte == ','; }

/* Returns the offset of the decimal separator, or 0 if `cell` is not a number with one. */
static size_t find_decimal_separator(sl_text cell) {
    const size_t end = cell.len - count_trailing_digits(cell);
    if (end < 2 || !is_number_separator(cell.data[end - 1]) || !sl_is_digit(cell.data[end - 2])) return 0;
    for (size_t i = 0; i < end - 1; i++)
        if (cell.data[i] == cell.data[end - 1] || cell.data[i] == ':') return 0;
    return end - 1;
}

static bool is_integer(sl_text cell) {
    const size_t digit_count = count_trailing_digits(cell);
    if (!digit_count) return false;
    for (size_t i = 0; i < cell.len - digit_count; i++)
        if (is_number_separator(cell.data[i]) || cell.data[i] == ':') return false;
    return true;
}

/* Returns 0 if `cell` is not a number. */
static size_t measure_integer_part(sl_text cell, char separator) {
    if (memchr(cell.data, separator, cell.len)) return find_decimal_separator(cell);
    return count_trailing_digits(cell) ? cell.len : 0;
}

static sl_text compute_shape(sl_text cell, size_t integer_len, sl_buffer *shape) {
    shape->len = 0;
    if (integer_len) sl_buffer_add_byte(shape, 'N');
    for (size_t i = integer_len; i < cell.len; i++) {
        const char byte = cell.data[i];
        sl_buffer_add_byte(shape, sl_is_digit(byte) || sl_is_upper(byte) || sl_is_lower(byte) ? 'X' : byte);
    }
    return sl_buffer_to_text(shape);
}

void sl_shape_test_init(sl_shape_test *test, sl_text cell) {
    *test = (sl_shape_test){.is_refuted = sl_is_blank(cell)};
    sl_buffer_add_text(&test->cell, sl_text_trim(cell));
}

static void add_matching_cell(sl_shape_test *test, sl_text cell, sl_text shape) {
    if (!test->matching_count++) {
        sl_buffer_add_text(&test->example, cell);
        sl_buffer_add_text(&test->format, shape);
        sl_buffer_to_string(&test->format);
        test->matched_len = test->cell_shape.len;
    }
    const size_t digit_count = count_trailing_digits(cell);
    test->is_refuted = !sl_text_equal(shape, sl_buffer_to_text(&test->format));
    test->is_zero_padded |= digit_count && cell.data[cell.len - (shape.data[0] == 'N' ? 1 : digit_count)] == '0';
    test->is_literal_prefix |= sl_text_has_prefix(cell, sl_buffer_to_text(&test->cell));
}

void sl_shape_test_add(sl_shape_test *test, sl_text other_cell) {
    const sl_text other = sl_text_trim(other_cell), cell = sl_buffer_to_text(&test->cell);
    if (test->is_refuted || !other.len) return;
    /* 12 may be the start of 1234.56 or of 12345, and 12.03 that of a date: `other` selects the interpretation. */
    const size_t separator = find_decimal_separator(other);
    const size_t integer_len = separator ? measure_integer_part(cell, other.data[separator]) : 0;
    const sl_text cell_shape = compute_shape(cell, integer_len, &test->cell_shape);
    const sl_text shape = compute_shape(other, separator, &test->scratch);
    test->has_integer |= is_integer(other) && sl_is_digit(other.data[0]);
    if (sl_text_has_prefix(cell_shape, shape)) test->is_refuted = true;
    else if (sl_text_has_prefix(shape, cell_shape)) add_matching_cell(test, other, shape);
    else test->is_refuted = ++test->unrelated_count > MAX_UNRELATED_CELLS;
}

static bool is_date_or_time(const char *format) {
    for (size_t i = 0; i < SL_COUNT(DATE_TIME_PATTERNS); i++)
        if (fnmatch(DATE_TIME_PATTERNS[i], format, 0) == 0) return true;
    return false;
}

bool sl_shape_test_is_short(const sl_shape_test *test) {
    if (test->is_refuted || test->matching_count < MIN_MATCHING_CELLS * SL_MAX(test->unrelated_count, 1U)) return false;
    const sl_text cell = sl_buffer_to_text(&test->cell), example = sl_buffer_to_text(&test->example);
    /* Three digits may be a group of thousands, which a smaller integer lacks. */
    const sl_text missing = sl_text_from_cstr(test->format.data + test->matched_len);
    if (missing.len % 4 == 0 && is_number_separator(missing.data[0]) && count_trailing_digits(example) == 3)
        return false;
    /* A writer that drops trailing zeros puts 12 among numbers with one decimal. */
    if (test->format.data[0] == 'N') {
        if (test->has_integer) return false;
        return test->is_zero_padded || !count_trailing_digits(cell) ||
               missing.len > (is_number_separator(missing.data[0]) ? 2 : 0);
    }
    /* Words of equal length are no format: `new` may follow `paid`. */
    if (!has_digit(example)) return test->is_literal_prefix;
    /* A counter has no fixed width: SKU-9 may follow SKU-10. */
    const size_t digit_count = count_trailing_digits(example);
    if (cell.len + digit_count > example.len)
        return test->is_zero_padded || digit_count >= MIN_IDENTIFIER_DIGITS || is_date_or_time(test->format.data);
    return has_digit(cell) || test->is_literal_prefix;
}

void sl_shape_test_free(sl_shape_test *test) {
    sl_buffer_free(&test->cell);
    sl_buffer_free(&test->cell_shape);
    sl_buffer_free(&test->example);
    sl_buffer_free(&test->format);
    sl_buffer_free(&test->scratch);
}
