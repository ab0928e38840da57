/* number_format.c: to_char of a number, and to_number, as in PostgreSQL with the C locale. */
#include <float.h>
#include <stdio.h>

#include "transform/expr/functions/format_pattern.h"
#include "transform/expr/functions/numbers.h"
#include "transform/expr/string_util.h"
#include "types/number_parser.h"

#define HAS_FIELD(layout, kind) ((layout)->kind_mask >> ((kind) - SL_F_NINE) & 1)

/* Summary of a number pattern. Its positions, for digits and the decimal point, are indexed from 0. */
typedef struct {
    sl_template template;
    uint32_t kind_mask;
    int32_t int_digits, frac_digits, shift; /* digits before the point, after it, and after V */
    int32_t first_zero, last_zero;          /* indexes; INT32_MAX if no 0 precedes the point, 0 if there is no 0 */
    bool has_leading_sign;                  /* S precedes an integer digit */
} number_layout;

static const char *parse_layout(const sl_call *call, size_t row, number_layout *out) {
    *out = (number_layout){.first_zero = INT32_MAX};
    const char *error = sl_get_template_arg(call, row, SL_NUMBER_TEMPLATE, &out->template);
    for (size_t i = 0; !error && i < out->template.count; i++) {
        const sl_field_kind kind = out->template.fields[i].kind;
        if (kind < SL_F_NINE) continue;
        if ((kind == SL_F_POINT || kind == SL_F_ANCHORED_SIGN) && HAS_FIELD(out, kind))
            return "the pattern has two decimal points or two S";
        out->kind_mask |= 1U << (kind - SL_F_NINE);
        if (kind > SL_F_ZERO) continue;
        if (HAS_FIELD(out, SL_F_BRACKETS)) return "PR must come after the digits of a pattern";
        if (HAS_FIELD(out, SL_F_POINT)) {
            out->frac_digits++;
        } else {
            if (kind == SL_F_ZERO) out->first_zero = SL_MIN(out->first_zero, out->int_digits);
            out->shift += kind == SL_F_NINE && HAS_FIELD(out, SL_F_SHIFT);
            out->int_digits++;
            out->has_leading_sign = HAS_FIELD(out, SL_F_ANCHORED_SIGN);
        }
        if (kind == SL_F_ZERO) out->last_zero = out->int_digits + out->frac_digits;
    }
    if (HAS_FIELD(out, SL_F_SHIFT) && HAS_FIELD(out, SL_F_POINT))
        return "a pattern cannot have both V and a decimal point";
    const bool has_fixed_sign = HAS_FIELD(out, SL_F_MINUS) || HAS_FIELD(out, SL_F_PLUS) || HAS_FIELD(out, SL_F_SIGN);
    return has_fixed_sign + HAS_FIELD(out, SL_F_ANCHORED_SIGN) + HAS_FIELD(out, SL_F_BRACKETS) > 1
               ? "the pattern has two kinds of sign"
               : error;
}

/* The character at each position of a number, and the range of visible positions. */
typedef struct {
    char chars[SL_MAX_TEMPLATE_SIZE + 1];
    int32_t first, last;
    bool negative, too_large;
} digit_buffer;

/* `digits` is the formatted, rounded number. A float may have fewer fractional digits than the pattern. */
static void align_digits(const number_layout *layout, sl_text digits, digit_buffer *out) {
    out->negative = *digits.data == '-';
    digits = sl_text_slice(digits, out->negative, digits.len);
    const char *point = memchr(digits.data, '.', digits.len);
    const int32_t int_digits = point ? (int32_t)(point - digits.data) : (int32_t)digits.len;
    const int32_t frac_digits = (int32_t)digits.len - int_digits - (point != nullptr),
                  pad_count = layout->int_digits - int_digits;
    out->too_large = pad_count < 0;
    memset(out->chars, out->too_large ? '#' : '0', (size_t)(layout->int_digits + layout->frac_digits) + 1);
    if (!out->too_large) sl_put_bytes(out->chars + pad_count, digits.data, digits.len);
    out->chars[layout->int_digits] = '.';
    out->first = SL_MIN(SL_MAX(pad_count, 0), layout->first_zero);
    out->last = layout->int_digits + frac_digits - (!frac_digits && !(out->too_large && HAS_FIELD(layout, SL_F_POINT)));
    while (HAS_FIELD(layout, SL_F_FILL_MODE) && out->last > SL_MAX(layout->int_digits, layout->last_zero) &&
           out->chars[out->last] == '0')
        out->last--;
    /* 0.5 is formatted as .5 unless the pattern has a 0 before the point. */
    if (layout->first_zero == INT32_MAX && *digits.data == '0' && pad_count >= 0 && out->last > layout->int_digits)
        out->first++;
}

static char *write_blank(char *out, const number_layout *layout) {
    *out = ' ';
    return out + !HAS_FIELD(layout, SL_F_FILL_MODE);
}

static char *write_sign(char *out, const number_layout *layout, bool visible, char sign) {
    *out = sign;
    return visible ? out + 1 : write_blank(out, layout);
}

/* Writes position `index`. The sign goes before the first visible position or after the last. */
static char *write_digit(char *out, const number_layout *layout, const digit_buffer *number, int32_t index) {
    const bool anchored = HAS_FIELD(layout, SL_F_ANCHORED_SIGN), bracketed = HAS_FIELD(layout, SL_F_BRACKETS);
    const char sign = number->negative ? '-' : '+';
    if (index < number->first) return write_blank(out, layout);
    if (index > number->last) return out;
    if (index == number->first &&
        (anchored ? layout->has_leading_sign : !HAS_FIELD(layout, SL_F_MINUS) && !HAS_FIELD(layout, SL_F_SIGN)))
        out = write_sign(out, layout, anchored || number->negative, (char)(bracketed ? '<' : sign));
    *out++ = number->chars[index];
    if (index == number->last && (bracketed || (anchored && !layout->has_leading_sign)))
        out = write_sign(out, layout, anchored || number->negative, (char)(bracketed ? '>' : sign));
    return out;
}

static sl_text format_digits(const number_layout *layout, const digit_buffer *number, sl_arena *arena) {
    char *const start = sl_arena_alloc_bytes(arena, 4 * layout->template.count + 4), *out = start;
    const char sign = number->negative ? '-' : '+';
    int32_t index = 0;
    for (size_t i = 0; i < layout->template.count; i++) {
        const sl_field *field = &layout->template.fields[i];
        switch (field->kind) {
        case SL_F_TEXT:
        case SL_F_SEPARATOR: out = sl_put_bytes(out, field->text.data, field->text.len); break;
        case SL_F_NINE:
        case SL_F_ZERO:
        case SL_F_POINT: out = write_digit(out, layout, number, index++); break;
        case SL_F_GROUP:
            out =
                write_sign(out, layout,
                           index > number->first && index <= number->last + 1 && index != layout->int_digits + 1, ',');
            break;
        case SL_F_CURRENCY: *out++ = ' '; break;
        case SL_F_MINUS: out = write_sign(out, layout, number->negative, sign); break;
        case SL_F_PLUS: out = write_sign(out, layout, !number->negative, sign); break;
        case SL_F_SIGN: *out++ = sign; break;
        case SL_F_ORDINAL:
            if (number->negative || number->too_large || HAS_FIELD(layout, SL_F_POINT)) break;
            const char *last = number->chars + layout->int_digits - 1;
            out = sl_format_ordinal(out, (uint64_t)((layout->int_digits > 1 ? last[-1] - '0' : 0) * 10 + *last - '0'),
                                    field->letter_case);
            break;
        default: break;
        }
    }
    return sl_text_finish(arena, start, out, 0);
}

/* Formats `number` with no fractional digits beyond `precision` significant digits. */
static sl_text format_float(double number, int32_t precision, const number_layout *layout, sl_arena *arena) {
    number *= pow(10, layout->shift);
    if (precision == FLT_DIG) number = (double)(float)number;
    const int32_t int_digits = snprintf(nullptr, 0, "%.0f", fabs(number));
    return sl_text_from_cstr(
        sl_arena_printf(arena, "%.*f", SL_MAX(SL_MIN(layout->frac_digits, precision - int_digits), 0), number));
}

SL_KERNEL(eval_to_char) {
    number_layout layout;
    const char *error = parse_layout(call, row, &layout);
    if (error) return error;
    const sl_type_id id = call->arg_types[0].id;
    sl_text digits;
    if (id == SL_REAL || id == SL_DOUBLE) {
        if (!isfinite(SL_ARG(0).real)) return "the number is not finite";
        digits = format_float(SL_ARG(0).real, id == SL_REAL ? FLT_DIG : DBL_DIG, &layout, call->arena);
    } else {
        const sl_type numeric = sl_make_type(SL_NUMERIC);
        sl_value value = {.decimal = id == SL_NUMERIC ? SL_ARG(0).decimal : sl_make_decimal(SL_ARG(0).integer, 0)};
        if (!sl_decimal_divide_to_scale(value.decimal, sl_make_decimal(1, layout.shift), layout.frac_digits,
                                        SL_HALF_AWAY, call->arena, &value.decimal))
            return SL_NUMERIC_OVERFLOW;
        digits = sl_value_to_text(&numeric, &value, call->arena);
    }
    digit_buffer number;
    align_digits(&layout, digits, &number);
    out->text = format_digits(&layout, &number, call->arena);
    return nullptr;
}

typedef struct {
    sl_text_cursor in;
    char sign; /* 0 until a sign is parsed */
    bool after_point;
    int32_t digit_count, frac_digits;
    char digits[SL_MAX_TEMPLATE_SIZE];
} number_parser;

static bool parse_sign(number_parser *p, bool bracketed) {
    const char next = sl_peek_byte(&p->in, 0);
    if (next != '+' && next != '-' && !(bracketed && next == '<')) return false;
    p->sign = *p->in.pos++;
    return true;
}

/* A digit or point field consumes one character of any kind, and a space or sign before it. */
static void parse_digit(number_parser *p, const number_layout *layout, bool is_digit_field) {
    sl_consume_byte(&p->in, ' ');
    if (is_digit_field && !p->sign && !p->digit_count) parse_sign(p, HAS_FIELD(layout, SL_F_BRACKETS));
    if (sl_cursor_at_end(&p->in)) return;
    const char next = *p->in.pos++;
    if (sl_is_digit(next)) {
        if (p->after_point && p->frac_digits == layout->frac_digits) return;
        p->digits[p->digit_count++] = next;
        p->frac_digits += p->after_point;
    } else if (next == '.' && HAS_FIELD(layout, SL_F_POINT) && !p->after_point) {
        p->after_point = true;
    } else {
        const bool has_fixed_sign =
            HAS_FIELD(layout, SL_F_MINUS) || HAS_FIELD(layout, SL_F_PLUS) || HAS_FIELD(layout, SL_F_SIGN);
        if (has_fixed_sign && p->digit_count && !p->sign && (next == '+' || next == '-')) p->sign = next;
        return;
    }
    if (HAS_FIELD(layout, SL_F_ANCHORED_SIGN) && p->digit_count && !p->sign) parse_sign(p, false);
}

static void skip_character(number_parser *p, bool skip_numeric) {
    if (sl_cursor_at_end(&p->in) || (!skip_numeric && strchr("0123456789.,+-", *p->in.pos))) return;
    p->in.pos += sl_utf8_prefix(sl_make_text(p->in.pos, (size_t)(p->in.end - p->in.pos)), 1).len;
}

static void parse_field(number_parser *p, const number_layout *layout, sl_field_kind kind) {
    const char next = sl_peek_byte(&p->in, 0);
    if (kind < SL_F_NINE) skip_character(p, true);
    else if (kind <= SL_F_POINT) parse_digit(p, layout, kind != SL_F_POINT);
    else if (kind == SL_F_GROUP) sl_consume_byte(&p->in, ',');
    else if (kind == SL_F_CURRENCY) skip_character(p, false);
    else if (kind >= SL_F_MINUS && kind <= SL_F_SIGN &&
             (next == (kind == SL_F_MINUS  ? '+'
                       : kind == SL_F_PLUS ? '-'
                                           : '\0') ||
              !parse_sign(p, false)))
        skip_character(p, false);
}

/* Detects a mismatched pattern, with which PostgreSQL parses '49,9' as 499 and '12345' as 123. */
static bool is_misparsed(sl_text text, sl_decimal result, sl_arena *arena) {
    sl_parse_options options = {.separator = SL_SEPARATOR_POINT};
    sl_decimal expected;
    return sl_parse_number(sl_text_trim(text), &options, false, arena, &expected) == SL_PRESENT &&
           sl_decimal_round(expected, result.scale, SL_TOWARD_ZERO, arena, &expected) &&
           sl_decimal_compare(expected, result) != 0;
}

SL_KERNEL(eval_to_number) {
    number_layout layout;
    const char *error = parse_layout(call, row, &layout);
    if (error || !SL_ARG(1).text.len) return error ? error : sl_null_result;
    if (HAS_FIELD(&layout, SL_F_SHIFT)) return "V is supported only in to_char";
    number_parser p = {.in = sl_cursor_init(SL_ARG(0).text)};
    for (size_t i = 0; i < layout.template.count; i++) parse_field(&p, &layout, layout.template.fields[i].kind);
    if (!p.digit_count) return "the text has no digits where the pattern has them";
    if (!sl_decimal_from_digits(sl_make_text(p.digits, (size_t)p.digit_count), p.frac_digits, p.sign && p.sign != '+',
                                call->arena, &out->decimal) ||
        sl_decimal_get_magnitude(out->decimal) > layout.int_digits)
        return "the number has more digits than the pattern";
    return is_misparsed(SL_ARG(0).text, out->decimal, call->arena)
               ? "the pattern would misread the number; cast it with ::numeric"
               : nullptr;
}

#define TO_CHAR(id)                                                                                   \
    {SL_SIGNATURE("to_char", eval_to_char, SL_STRING, id, SL_STRING), .prepare = sl_prepare_template, \
     .option = SL_NUMBER_TEMPLATE, .matches_pattern = sl_is_number_template}

const sl_function sl_number_format_functions[] = {
    TO_CHAR(SL_INTEGER),
    TO_CHAR(SL_BIGINT),
    TO_CHAR(SL_NUMERIC),
    TO_CHAR(SL_REAL),
    TO_CHAR(SL_DOUBLE),
    {SL_SIGNATURE("to_number", eval_to_number, SL_NUMERIC, SL_STRING, SL_STRING), .prepare = sl_prepare_template,
     .option = SL_NUMBER_TEMPLATE},
    {},
};
