/* currency.h: the currency codes and symbols that may surround a number. */
#pragma once
#include "types/locale_words.h"
#include "types/type.h"

typedef struct {
    const char *name;  /* the ISO code, or a symbol that several currencies share */
    const char *codes; /* the space-separated ISO codes that it can denote */
} sl_currency;

enum { SL_WORD_ISO_CODE = SL_MAX_CURRENCIES }; /* the word is a code, not a symbol */

extern const sl_currency sl_currencies[];
/* The value is an index in sl_currencies, with SL_WORD_ISO_CODE. */
extern const sl_locale_table sl_currency_words;

/* Consumes a code or symbol and returns its entry in sl_currency_words, or NULL. */
const sl_locale_word *sl_consume_currency(sl_text_cursor *in);
/* Adds the currency of `word`, an entry in sl_currency_words, to stats->currencies. */
void sl_count_currency(sl_format_stats *stats, const sl_locale_word *word);
/* Sets `names` to two currencies in `stats` that cannot be the same one, as $ and USD can. Returns false, without
 * setting `names`, if there are none. */
bool sl_find_different_currencies(const sl_format_stats *stats, const char *names[2]);
