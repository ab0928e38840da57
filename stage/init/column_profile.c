#include "stage/init/column_profile.h"

#include "types/datetime_parser.h"
#include "types/format_choice.h"
#include "types/locale_words.h"
#include "types/number_parser.h"
#include "types/vector_ops.h"

enum {
    TEXT_THRESHOLD = 200, /* classification stops when SL_KIND_OTHER exceeds the typed values by this count */
    BIGINT_DIGITS = 18,
    UUID_LENGTH = 36,
    COMPACT_DATE_DIGITS = 8,
};

static bool parses_as(sl_type_id id, sl_text cell, sl_arena *scratch, sl_value *value) {
    const sl_type type = sl_make_type(id);
    sl_parse_options options = {};
    return sl_types[id].parse_cell(&type, cell, &options, scratch, value) == SL_PRESENT;
}

/* Returns whether `cell` is two digit sequences of one length, too long for thousands groups, around a comma. */
static bool is_code_pair(sl_text cell) {
    const uint32_t len = cell.len / 2;
    int64_t ignored = 0;
    return len > 3 && cell.len % 2 && cell.data[len] == ',' &&
           sl_parse_integer_fast(sl_make_text(cell.data, len), &ignored) &&
           sl_parse_integer_fast(sl_make_text(cell.data + len + 1, len), &ignored);
}

/* Whether `cell` ends in a separator and one or two digits, as amounts do and phone numbers do not. */
static bool has_short_fraction(sl_text cell) {
    for (size_t distance = 2; distance <= 3 && distance <= cell.len; distance++)
        if (cell.data[cell.len - distance] == '.' || cell.data[cell.len - distance] == ',') return true;
    return false;
}

/* `cell` must parse as a number. */
static sl_value_kind classify_number(sl_text cell, sl_column_profile *profile) {
    const char *p = cell.data, *const end = p + cell.len;
    while (p + 1 < end && !sl_is_digit(*p)) p++; /* an accounting zero, "$ -", has no digit */
    const bool is_fraction = p > cell.data && (p[-1] == '.' || p[-1] == ',');
    if (!is_fraction && *p == '0' && p + 1 < end && sl_is_digit(p[1])) return SL_KIND_CODE;
    bool has_separator = false, is_spaced = false, has_letters = false, has_currency = false;
    for (p = cell.data; p < end; p++) {
        if (sl_is_digit(*p) || *p == '-' || *p == '+' || *p == '(' || *p == ')') continue;
        const bool follows_digit = p > cell.data && sl_is_digit(p[-1]);
        sl_text_cursor rest = {p, end};
        if (*p == '.' || *p == ',') {
            has_separator = true;
        } else if (sl_consume_space(&rest) || sl_consume_minus(&rest) || sl_consume_byte(&rest, '\'')) {
            p = rest.pos - 1;
            is_spaced |= follows_digit && sl_is_digit(sl_peek_byte(&rest, 0));
        } else if ((*p | 0x20) == 'e' && follows_digit && p + 1 < end && strchr("+-0123456789", p[1])) {
            return cell.flags & SL_TEXT_NATIVE && !sl_is_rounded_identifier(cell) ? SL_KIND_DECIMAL : SL_KIND_CODE;
        } else {
            has_currency = true;
            has_letters = *p > '@'; /* only the last byte counts, so R$ is a symbol */
        }
    }
    if (!has_separator && (is_spaced || has_letters)) return SL_KIND_CODE;                    /* 912 345 678, CAD100 */
    if (*cell.data == '+' && !has_currency && !has_short_fraction(cell)) return SL_KIND_CODE; /* a phone number */
    profile->code_pair_count += is_code_pair(cell);
    const bool as_float = cell.len > 2 && cell.len <= BIGINT_DIGITS && memcmp(end - 2, ".0", 2) == 0;
    int64_t ignored = 0;
    return as_float && sl_parse_integer_fast(sl_make_text(cell.data, cell.len - 2), &ignored) ? SL_KIND_INTEGER_AS_FLOAT
                                                                                              : SL_KIND_DECIMAL;
}

static sl_value_kind classify_digits(sl_text cell, size_t digit_count, sl_column_profile *profile) {
    if (digit_count > BIGINT_DIGITS || (digit_count > 1 && cell.data[cell.len - digit_count] == '0'))
        return SL_KIND_CODE;
    sl_value value;
    if (digit_count > 15 && cell.flags & SL_TEXT_NATIVE && cell.data[cell.len - 1] == '0') return SL_KIND_CODE;
    const bool may_be_date =
        cell.len == COMPACT_DATE_DIGITS && profile->compact_date_count == profile->counts[SL_KIND_INTEGER];
    profile->compact_date_count += may_be_date && parses_as(SL_DATE, cell, nullptr, &value);
    return SL_KIND_INTEGER;
}

static sl_value_kind classify_datetime(sl_text cell, const sl_datetime *datetime) {
    if (!datetime->has_date)
        return !datetime->has_offset && memchr(cell.data, ':', cell.len) ? SL_KIND_TIME : SL_KIND_OTHER;
    if (datetime->has_offset) return SL_KIND_TIMESTAMPTZ;
    return datetime->has_time ? SL_KIND_TIMESTAMP : SL_KIND_DATE;
}

sl_value_kind sl_classify_cell(sl_text cell, sl_column_profile *profile, sl_arena *scratch) {
    if (cell.len == 0) return SL_KIND_BLANK;
    const size_t sign_length = *cell.data == '-';
    size_t end = sign_length;
    while (end < cell.len && sl_is_digit(cell.data[end])) end++;
    if (end == cell.len && end > sign_length) return classify_digits(cell, end - sign_length, profile);

    sl_value value;
    sl_datetime datetime;
    if (sl_parse_datetime_fast(cell, &profile->options, &(sl_date_cache){}, &datetime))
        return classify_datetime(cell, &datetime);
    if (sl_parse_number(cell, &profile->options, false, scratch, &value.decimal) == SL_PRESENT)
        return classify_number(cell, profile);
    if (sl_is_null_token(cell) || sl_is_zero_date(cell)) return SL_KIND_NULL_WORD;
    if (cell.len == UUID_LENGTH && parses_as(SL_UUID, cell, scratch, &value)) return SL_KIND_UUID;
    if ((*cell.data == '[' || *cell.data == '{') && parses_as(SL_JSON, cell, scratch, &value)) return SL_KIND_JSON;
    /* Two capitals such as NE or SI are more likely a region code. */
    const bool is_region_code =
        cell.len == 2 && cell.data[1] >= 'A' && cell.data[1] <= 'Z' && !sl_is_word_in_list(cell, "no");
    const sl_locale_word *boolean = is_region_code ? nullptr : sl_find_locale_word(cell, &sl_boolean_words);
    if (boolean) return boolean->value ? SL_KIND_TRUE : SL_KIND_FALSE;
    return sl_parse_datetime(cell, &profile->options, &datetime) ? classify_datetime(cell, &datetime) : SL_KIND_OTHER;
}

static bool is_mostly_text(const sl_column_profile *profile) {
    uint64_t typed_count = 0;
    for (int kind = SL_KIND_INTEGER; kind < SL_KIND_OTHER; kind++) typed_count += profile->counts[kind];
    return profile->counts[SL_KIND_OTHER] > TEXT_THRESHOLD + typed_count;
}

void sl_column_profile_add(sl_column_profile *profile, sl_vector cells, sl_vector lines, size_t row_count,
                           const char *file, sl_arena *scratch) {
    const bool is_text = is_mostly_text(profile);
    for (size_t row = 0; row < row_count; row++) {
        const sl_text cell = sl_text_trim(cells.values[row].text);
        const sl_value_kind kind = is_text && cell.len ? SL_KIND_OTHER : sl_classify_cell(cell, profile, scratch);
        if (profile->counts[kind]++) continue;
        profile->first[kind].file = file;
        sl_parse_integer_fast(lines.values[row].text, &profile->first[kind].line);
    }
}

void sl_column_profile_merge(sl_column_profile *total, const sl_column_profile *partial) {
    for (int kind = 0; kind < SL_KIND_COUNT; kind++) {
        if (!total->counts[kind]) total->first[kind] = partial->first[kind];
        total->counts[kind] += partial->counts[kind];
    }
    total->compact_date_count += partial->compact_date_count;
    total->code_pair_count += partial->code_pair_count;
    const sl_format_stats *stats = &partial->options.format_stats;
    sl_format_stats_add(&total->options.format_stats, stats);
    const sl_type type = sl_make_type(SL_NUMERIC);
    const sl_format_choice choice = sl_choose_format(&type, stats, nullptr, 0, (sl_format_settings){});
    total->ambiguous_separator |= choice.separator.status >= SL_CHOICE_NO_EVIDENCE;
    total->ambiguous_order |= choice.order.status >= SL_CHOICE_NO_EVIDENCE;
}
