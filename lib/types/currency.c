#include "types/currency.h"

#include "base/memory.h"

const sl_locale_word *sl_consume_currency(sl_text_cursor *in) {
    sl_text_cursor rest = *in;
    const sl_locale_word *word = sl_consume_locale_word(&rest, &sl_currency_words);
    if (!word) return nullptr;
    /* 12 Ft is forints, but 12 ft is feet. */
    if (strcmp(word->text, "ft") == 0 && memcmp(in->pos, "Ft", 2) != 0) return nullptr;
    /* R 12 and R12.50 are rand, but R12 is a label. */
    if (strcmp(word->text, "r") == 0 && (*in->pos != 'R' || rest.end - rest.pos < 3 ||
                                         (sl_is_digit(*rest.pos) && rest.end[-3] != '.' && rest.end[-3] != ',')))
        return nullptr;
    *in = rest;
    return word;
}

void sl_count_currency(sl_format_stats *stats, const sl_locale_word *word) {
    const int index = word->value & ~SL_WORD_ISO_CODE;
    stats->currencies[index / 64] |= UINT64_C(1) << index % 64;
}

static bool has_currency(const sl_format_stats *stats, size_t index) {
    return stats->currencies[index / 64] >> index % 64 & 1;
}

static bool has_common_code(const char *codes, const char *other_codes) {
    while (*codes) {
        const size_t len = strcspn(codes, " ");
        if (sl_is_word_in_list(sl_make_text(codes, len), other_codes)) return true;
        codes += len + (codes[len] == ' ');
    }
    return false;
}

bool sl_find_different_currencies(const sl_format_stats *stats, const char *names[2]) {
    uint64_t any_currency = 0;
    for (size_t i = 0; i < SL_COUNT(stats->currencies); i++) any_currency |= stats->currencies[i];
    for (size_t first = 0; any_currency && first < SL_MAX_CURRENCIES; first++)
        for (size_t second = first + 1; has_currency(stats, first) && second < SL_MAX_CURRENCIES; second++) {
            if (!has_currency(stats, second) ||
                has_common_code(sl_currencies[first].codes, sl_currencies[second].codes))
                continue;
            names[0] = sl_currencies[first].name;
            names[1] = sl_currencies[second].name;
            return true;
        }
    return false;
}
