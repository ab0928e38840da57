#include "types/number_parser.h"

#include "types/currency.h"
#include "types/vector_ops.h"

/* Prefixes and suffixes around the digits. Each may occur once. */
typedef struct {
    bool has_sign, negative, has_open_paren, has_close_paren;
    const sl_locale_word *symbol, *code; /* of the currency, or NULL */
} number_affixes;

typedef struct {
    sl_text source;             /* digits and separators */
    const char *last_separator; /* the last point or comma, or NULL */
    uint32_t separator_count;   /* number of points and commas */
    uint32_t last_kind_count;   /* number of separators equal to *last_separator */
    bool space_grouped;         /* grouped by spaces or apostrophes */
    bool scientific;
    int64_t exponent;
} number_token;

static bool consume_currency(sl_text_cursor *in, number_affixes *affixes) {
    const sl_locale_word *word = sl_consume_currency(in);
    if (!word) return false;
    const sl_locale_word **slot = word->value & SL_WORD_ISO_CODE ? &affixes->code : &affixes->symbol;
    if (*slot) return false;
    *slot = word;
    return true;
}

static bool is_separator(char byte) { return byte == '.' || byte == ','; }

static bool consume_prefix(sl_text_cursor *in, number_affixes *affixes) {
    for (; !sl_cursor_at_end(in) && !sl_is_digit(*in->pos) && !is_separator(*in->pos); sl_consume_spaces(in)) {
        if (!affixes->has_sign && sl_consume_byte(in, '+')) affixes->has_sign = true;
        else if (!affixes->has_sign && sl_consume_minus(in)) affixes->has_sign = affixes->negative = true;
        else if (!affixes->has_sign && sl_consume_byte(in, '('))
            affixes->has_sign = affixes->negative = affixes->has_open_paren = true;
        else if (!consume_currency(in, affixes)) return false;
    }
    return true;
}

static bool consume_suffix(sl_text_cursor *in, number_affixes *affixes) {
    for (sl_consume_spaces(in); !sl_cursor_at_end(in); sl_consume_spaces(in)) {
        if (!affixes->has_sign && sl_consume_minus(in)) affixes->has_sign = affixes->negative = true;
        else if (!affixes->has_close_paren && sl_consume_byte(in, ')')) affixes->has_close_paren = true;
        else if (!consume_currency(in, affixes)) return false;
    }
    return affixes->has_open_paren == affixes->has_close_paren;
}

static bool consume_group_space(sl_text_cursor *in) {
    sl_text_cursor lookahead = *in;
    if (!(sl_consume_space(&lookahead) || sl_consume_byte(&lookahead, '\'') || sl_consume_string(&lookahead, "’")))
        return false;
    if (!sl_is_digit(sl_peek_byte(&lookahead, 0))) return false;
    *in = lookahead;
    return true;
}

static void consume_exponent(sl_text_cursor *in, number_token *out) {
    sl_text_cursor lookahead = *in;
    if (!sl_consume_byte(&lookahead, 'e') && !sl_consume_byte(&lookahead, 'E')) return;
    const bool negative = !sl_consume_byte(&lookahead, '+') && sl_consume_minus(&lookahead);
    if (!sl_consume_digits(&lookahead, 8, &out->exponent)) return;
    if (negative) out->exponent = -out->exponent;
    out->scientific = true;
    *in = lookahead;
}

static bool consume_number_token(sl_text_cursor *in, number_token *out) {
    const char *start = in->pos;
    uint32_t point_count = 0;
    bool has_digit = false;
    for (;;) {
        const char byte = sl_peek_byte(in, 0);
        if (sl_is_digit(byte)) {
            has_digit = true;
            in->pos++;
        } else if (is_separator(byte)) {
            point_count += byte == '.';
            out->separator_count++;
            out->last_separator = in->pos++;
        } else if (consume_group_space(in)) {
            out->space_grouped = true;
        } else {
            break;
        }
    }
    out->source = sl_make_text(start, (size_t)(in->pos - start));
    out->last_kind_count =
        out->last_separator && *out->last_separator == '.' ? point_count : out->separator_count - point_count;
    consume_exponent(in, out);
    return has_digit;
}

/* Accepts 1,234,567 with one kind of separator, or the Indian grouping 12,34,567. */
static bool has_valid_grouping(sl_text_cursor in, bool space_grouped) {
    int64_t ignored = 0;
    if (sl_peek_byte(&in, 0) == '0') return false;
    const int first = sl_consume_digits(&in, 3, &ignored);
    const char separator = sl_peek_byte(&in, 0);
    bool western = true, indian = separator == ',' && first <= 2;
    while (!sl_cursor_at_end(&in)) {
        if (!(space_grouped ? consume_group_space(&in) : is_separator(separator) && sl_consume_byte(&in, separator)))
            return false;
        const int size = sl_consume_digits(&in, 3, &ignored);
        western = western && size == 3;
        indian = indian && size == (sl_cursor_at_end(&in) ? 3 : 2);
    }
    return first && (western || indian);
}

static sl_decimal_separator classify_separator(char byte) {
    return byte == '.' ? SL_SEPARATOR_POINT : SL_SEPARATOR_COMMA;
}

/* Sets *point to the decimal separator of `number`, or NULL if it has none, and updates options->format_stats. */
static bool resolve_decimal_separator(const number_token *number, sl_parse_options *options, bool is_integer,
                                      const char **point) {
    const sl_text_cursor span = sl_cursor_init(number->source);
    const char *last_separator = number->last_separator;
    *point = last_separator && number->last_kind_count == 1 ? last_separator : nullptr;
    const bool grouped = number->space_grouped || number->separator_count > (*point != nullptr);
    if (grouped && (number->scientific ||
                    !has_valid_grouping((sl_text_cursor){span.pos, *point ? *point : span.end}, number->space_grouped)))
        return false;
    if (!last_separator) return true;
    if (last_separator + 1 == span.end) return *last_separator == '.' && !grouped;
    for (const char *pos = last_separator + 1; pos < span.end; pos++)
        if (!sl_is_digit(*pos)) return false;
    if (!grouped && !number->scientific && has_valid_grouping(span, false)) {
        sl_count_ambiguous_number(&options->format_stats, classify_separator(*last_separator));
        if (options->separator == SL_SEPARATOR_UNKNOWN ? is_integer
                                                       : options->separator != classify_separator(*last_separator))
            *point = nullptr;
    } else {
        options->format_stats.separator_counts[*point ? classify_separator(*last_separator)
                                                      : classify_separator(*last_separator == '.' ? ',' : '.')]++;
    }
    return true;
}

static sl_value_state convert_to_decimal(const number_token *number, const char *point, bool negative, sl_arena *arena,
                                         sl_decimal *out) {
    if (number->source.len > SL_DECIMAL_TEXT_SIZE) return SL_OUT_OF_RANGE;
    char digits[SL_DECIMAL_TEXT_SIZE];
    const char *end = number->source.data + number->source.len;
    uint32_t count = 0;
    for (const char *pos = number->source.data; pos < end; pos++)
        if (sl_is_digit(*pos)) digits[count++] = *pos;
    const int32_t scale = (int32_t)((point ? end - point - 1 : 0) - number->exponent);
    return sl_decimal_from_digits(sl_make_text(digits, count), scale, negative, arena, out) ? SL_PRESENT
                                                                                            : SL_OUT_OF_RANGE;
}

static sl_value_state parse_canonical_number(sl_text_cursor in, sl_arena *arena, sl_decimal *out) {
    const bool negative = !sl_consume_byte(&in, '+') && sl_consume_byte(&in, '-');
    number_token number = {};
    if (!consume_number_token(&in, &number) || !sl_cursor_at_end(&in) || number.space_grouped) return SL_INVALID;
    if (number.separator_count > 1 || (number.last_separator && *number.last_separator != '.')) return SL_INVALID;
    return convert_to_decimal(&number, number.last_separator, negative, arena, out);
}

/* `ambiguous_count` is the number of ambiguous cells in `stats` before this cell was parsed. */
static void record_currency(const number_affixes *affixes, uint64_t ambiguous_count, sl_format_stats *stats) {
    if (!affixes->symbol && !affixes->code) return;
    if (affixes->symbol) sl_count_currency(stats, affixes->symbol);
    if (affixes->code) sl_count_currency(stats, affixes->code);
    stats->has_ambiguous_amount |= stats->separator_counts[SL_SEPARATOR_UNKNOWN] != ambiguous_count;
}

SL_FLATTEN sl_value_state sl_parse_number(sl_text cell, sl_parse_options *options, bool is_integer, sl_arena *arena,
                                          sl_decimal *out) {
    sl_text_cursor in = sl_cursor_init(cell);
    if (!options || cell.flags & SL_TEXT_NATIVE) return parse_canonical_number(in, arena, out);
    number_affixes affixes = {};
    if (!consume_prefix(&in, &affixes)) return SL_INVALID;
    if (sl_cursor_at_end(&in)) { /* a spreadsheet's accounting format writes zero as $ - */
        *out = sl_make_decimal(0, 0);
        return affixes.negative && !affixes.has_open_paren && affixes.symbol ? SL_PRESENT : SL_INVALID;
    }
    sl_text_cursor tail = {.pos = in.end, .end = in.end};
    while (tail.pos > in.pos && !sl_is_digit(tail.pos[-1])) tail.pos--;
    const sl_text middle = sl_make_text(in.pos, (size_t)(tail.pos - in.pos));
    const uint64_t ambiguous_count = options->format_stats.separator_counts[SL_SEPARATOR_UNKNOWN];
    number_affixes all_affixes = affixes;
    if (consume_suffix(&tail, &all_affixes) && sl_parse_number_fast(middle, options, out)) {
        if (all_affixes.negative) out->small = -out->small;
        record_currency(&all_affixes, ambiguous_count, &options->format_stats);
        return SL_PRESENT;
    }
    number_token number = {};
    const char *point = nullptr;
    if (!consume_number_token(&in, &number)) return SL_INVALID;
    if (is_separator(in.pos[-1]) && !sl_cursor_at_end(&in)) return SL_INVALID; /* 12.- is twelve in Switzerland */
    if (!consume_suffix(&in, &affixes) || !resolve_decimal_separator(&number, options, is_integer, &point))
        return SL_INVALID;
    record_currency(&affixes, ambiguous_count, &options->format_stats);
    return convert_to_decimal(&number, point, affixes.negative, arena, out);
}

/* Spreadsheets switch to scientific notation at 12 digits, or from 8 digits in a narrow column. */
bool sl_is_rounded_identifier(sl_text cell) {
    sl_text_cursor in = sl_cursor_init(cell);
    int64_t ignored = 0, exponent = 0;
    if (cell.len < 4 || sl_is_digit(cell.data[1]) || sl_peek_byte(&in, 0) == '0' ||
        !sl_consume_digits(&in, 1, &ignored))
        return false;
    const int fraction_digits =
        sl_consume_byte(&in, '.') || sl_consume_byte(&in, ',') ? sl_consume_digits(&in, SL_INT64_DIGITS, &ignored) : 0;
    const bool is_spreadsheet_format = sl_consume_string(&in, "E+");
    if (!is_spreadsheet_format && !sl_consume_string(&in, "e+") &&
        !(fraction_digits && (sl_consume_byte(&in, 'E') || sl_consume_byte(&in, 'e'))))
        return false;
    if (!sl_consume_digits(&in, 2, &exponent) || !sl_cursor_at_end(&in) || fraction_digits >= exponent) return false;
    if (cell.flags & SL_TEXT_NATIVE) return exponent >= 15; /* a double represents shorter ones exactly */
    return exponent >= (is_spreadsheet_format && fraction_digits ? 7 : 11);
}
