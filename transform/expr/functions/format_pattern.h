/* format_pattern.h: parses the patterns of to_char, to_date, to_timestamp and to_number into fields.
 * Error strings are kernel statuses (see SL_KERNEL). */
#pragma once
#include "transform/expr/function.h"
#include "types/text_cursor.h"

enum { SL_MAX_TEMPLATE_SIZE = 1000 };

/* Date fields first. SL_F_YEAR and SL_F_ISO_YEAR keep `width` digits; a name is truncated to `width` letters. */
typedef enum {
    SL_F_TEXT,
    SL_F_SEPARATOR, /* an unquoted space or punctuation character */
    SL_F_FIXED,
    /* Numeric fields that also apply to intervals */
    SL_F_FRACTION,
    SL_F_ROUNDED_FRACTION,
    SL_F_SECOND,
    SL_F_SECOND_OF_DAY,
    SL_F_MINUTE,
    SL_F_HOUR_12,
    SL_F_HOUR,
    SL_F_DAY,
    SL_F_DAY_OF_YEAR,
    SL_F_MONTH,
    SL_F_YEAR,
    /* Other numeric fields */
    SL_F_WEEKDAY,
    SL_F_WEEK_OF_MONTH,
    SL_F_WEEK,
    SL_F_JULIAN,
    SL_F_ISO_WEEKDAY,
    SL_F_ISO_DAY_OF_YEAR,
    SL_F_ISO_WEEK,
    SL_F_ISO_YEAR,
    SL_F_QUARTER,
    SL_F_CENTURY,
    SL_F_ZONE_MINUTE,
    /* Names and zone offsets */
    SL_F_MERIDIEM,
    SL_F_ERA,
    SL_F_MONTH_NAME,
    SL_F_ROMAN_MONTH,
    SL_F_DAY_NAME,
    SL_F_ZONE_HOUR,
    SL_F_OFFSET,
    SL_F_ZONE_NAME,
    /* Fields of number patterns */
    SL_F_NINE,
    SL_F_ZERO,
    SL_F_POINT,
    SL_F_GROUP,
    SL_F_CURRENCY,
    SL_F_ANCHORED_SIGN,
    SL_F_MINUS,
    SL_F_PLUS,
    SL_F_SIGN,
    SL_F_BRACKETS,
    SL_F_ORDINAL,
    SL_F_SHIFT,
    SL_F_FILL_MODE,
    SL_F_UNSUPPORTED,
} sl_field_kind;

typedef enum { SL_NO_CASE, SL_UPPER_CASE, SL_LOWER_CASE, SL_TITLE_CASE } sl_letter_case;

typedef struct {
    sl_field_kind kind;
    int32_t width;
    sl_text text;                /* one literal character, or the keyword's source text */
    sl_letter_case letter_case;  /* of `text` */
    sl_letter_case ordinal_case; /* of a TH suffix */
    bool unpadded, translated;   /* has an FM or TM prefix */
} sl_field;

typedef struct {
    const sl_field *fields;
    size_t count;
} sl_template;

typedef enum { SL_DATE_TEMPLATE, SL_NUMBER_TEMPLATE } sl_template_kind; /* also an sl_function.option */

/* Both use the call's second argument as the pattern. sl_prepare_template parses a constant pattern once. */
[[nodiscard]] bool sl_prepare_template(sl_call_site *site, sl_error *err);
const char *sl_get_template_arg(const sl_call *call, size_t row, sl_template_kind kind, sl_template *out);

/* Each is true only if `pattern` is unambiguously of that kind; both are false for "MI". */
bool sl_is_date_template(sl_text pattern);
bool sl_is_number_template(sl_text pattern);

/* Returns the English name, not truncated, for the 0-based `value` of `field`; NULL after the last name. */
const char *sl_get_field_name(const sl_field *field, size_t value);
/* Writes st, nd, rd or th for a number that ends in the two digits `last_digits`. */
char *sl_format_ordinal(char *out, uint64_t last_digits, sl_letter_case letter_case);
