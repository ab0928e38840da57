/* locale_words.h: looks up the words of dates, booleans and currencies in the tables of locale_tables.c. */
#pragma once
#include "types/text_cursor.h"

typedef struct {
    char text[30]; /* in lower case and NUL-padded; a pointer would need a relocation at start-up */
    int16_t value;
} sl_locale_word;

typedef struct {
    const sl_locale_word *words; /* in byte order */
    size_t count;
} sl_locale_table;

/* The value of a word in sl_date_words: a month from 1 to 12, or 0, and flags. */
enum {
    SL_WORD_MONTH_MASK = 15,
    SL_WORD_AMBIGUOUS_MONTH = 15,  /* different months in different languages; no date is valid with it */
    SL_WORD_MONTH_PREFIX = 1 << 4, /* precedes the number of a month: tháng 10 */
    SL_WORD_WEEKDAY = 1 << 5,
    SL_WORD_DATE_LITERAL = 1 << 6, /* de, г. */
    SL_WORD_TIME_PREFIX = 1 << 7,  /* at, um */
    SL_WORD_TIME_SUFFIX = 1 << 8,  /* Uhr */
    SL_WORD_AM = 1 << 9,
    SL_WORD_PM = 1 << 10,
    SL_WORD_PERIOD_FIRST = 1 << 11, /* the day period may precede the time: 下午3:04 */
};

extern const sl_locale_table sl_date_words;
extern const sl_locale_table sl_zone_words;    /* abbreviations; the value is in minutes east of UTC */
extern const sl_locale_table sl_boolean_words; /* the value is 0 or 1 */

/* Consumes the longest entry of `table` that ends at a word boundary, ignoring case. Returns NULL if there is none. */
const sl_locale_word *sl_consume_locale_word(sl_text_cursor *in, const sl_locale_table *table);
/* Returns the entry of `table` that equals all of `text`, ignoring case, or NULL. */
const sl_locale_word *sl_find_locale_word(sl_text text, const sl_locale_table *table);
/* Returns the month from 1 to 12 that `word` of sl_date_words names, or 0. Accepts NULL. */
static inline int32_t sl_get_word_month(const sl_locale_word *word) {
    const int32_t month = word ? word->value & SL_WORD_MONTH_MASK : 0;
    return month == SL_WORD_AMBIGUOUS_MONTH ? 0 : month;
}
