#include "types/locale_words.h"

enum { KEY_SIZE = sizeof((sl_locale_word){}).text, FIRST_CJK_CODE_POINT = 0x2E80 };

/* The folded start of the input. */
typedef struct {
    char text[KEY_SIZE + 4];
    size_t len;
    /* By prefix length: the input bytes that the prefix covers, or 0 if it does not end at a word boundary. */
    uint8_t input_lengths[KEY_SIZE + 4];
} search_key;

/* Consumes a character, and returns it as the tables spell it; 0 at the end of the input or at invalid UTF-8. */
static int32_t consume_folded_character(sl_text_cursor *in) {
    if (sl_cursor_at_end(in)) return 0;
    if ((int8_t)*in->pos >= 0) return (uint8_t)sl_to_lower_ascii(*in->pos++);
    if (sl_consume_space(in)) return ' ';
    int32_t code_point = 0;
    const uint32_t len = sl_utf8_decode(in->pos, (size_t)(in->end - in->pos), &code_point);
    in->pos += len;
    if (code_point == U'’') return '\'';
    /* The round trip through upper case unifies σ with ς, and i with ı. */
    return !len ? 0 : utf8proc_tolower(utf8proc_toupper(code_point));
}

/* CJK characters are excluded, since no space separates their words. */
static bool is_word_character(int32_t code_point) {
    if (code_point < 0x80) return sl_is_letter((char)code_point);
    const utf8proc_category_t category = utf8proc_category(code_point);
    return code_point < FIRST_CJK_CODE_POINT && category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_ME;
}

static void make_key(sl_text_cursor in, search_key *key) {
    const char *const start = in.pos;
    for (bool is_in_word = false; key->len < KEY_SIZE;) {
        const int32_t code_point = consume_folded_character(&in);
        if (!code_point || (code_point >= '0' && code_point <= '9')) return; /* no entry contains a digit */
        const bool was_in_word = is_in_word;
        is_in_word = is_word_character(code_point);
        if (was_in_word && is_in_word) key->input_lengths[key->len] = 0;
        key->len = (size_t)(sl_put_utf8(key->text + key->len, code_point) - key->text);
        key->input_lengths[key->len] = (uint8_t)(in.pos - start);
    }
}

/* `word` is NUL-terminated, and `key` contains no NUL before key->len. */
static size_t get_common_length(const char *word, const search_key *key) {
    size_t len = 0;
    while (word[len] && word[len] == key->text[len]) len++;
    return len;
}

/* Returns how many of the first `count` words are not greater than `key`. */
static size_t find_upper_bound(const sl_locale_word *words, size_t count, const search_key *key) {
    size_t low = 0;
    while (low < count) {
        const size_t middle = (low + count) / 2, len = get_common_length(words[middle].text, key);
        if ((uint8_t)words[middle].text[len] <= (uint8_t)key->text[len]) low = middle + 1;
        else count = middle;
    }
    return low;
}

const sl_locale_word *sl_consume_locale_word(sl_text_cursor *in, const sl_locale_table *table) {
    search_key key = {};
    make_key(*in, &key);
    /* Any entry that is a prefix of the key is also a prefix of the last entry not greater than the key. */
    for (size_t count = table->count; *key.text && (count = find_upper_bound(table->words, count, &key)); count--) {
        const sl_locale_word *word = &table->words[count - 1];
        const size_t len = get_common_length(word->text, &key);
        if (!word->text[len] && key.input_lengths[len]) {
            in->pos += key.input_lengths[len];
            return word;
        }
        key.text[len] = '\0';
    }
    return nullptr;
}

const sl_locale_word *sl_find_locale_word(sl_text text, const sl_locale_table *table) {
    sl_text_cursor in = sl_cursor_init(text);
    const sl_locale_word *word = sl_consume_locale_word(&in, table);
    return sl_cursor_at_end(&in) ? word : nullptr;
}
