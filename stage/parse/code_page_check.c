#include "stage/parse/code_page_check.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <uchardet/uchardet.h>

#include "base/encoding.h"
#include "base/memory.h"
#include "base/utf8.h"

/* A file is plausible with one implausible word in TOLERANCE, since real data has typing errors. */
enum { TOLERANCE = 20, MAX_EXAMPLES = 5, MAX_EXAMPLE_SIZE = 40, MAX_EXAMPLES_SIZE = 90 };

#define UPPER "À-ÖØ-ÞŠŽŒŸ"
#define LOWER "ß-öø-ÿšžœ"
#define ACCENTED "[" UPPER LOWER "]"
#define LETTER "[A-Za-z" UPPER LOWER "]"
#define RARE_SYMBOL "[‚ƒ†‡ˆ‰‹›˜¢¤¥¦¨¬¯±¶¸¹¼½¾÷]"

/* Matches a word that no Western European language would spell so. */
static const char IMPLAUSIBLE_WORD[] =
    /* Control characters, and characters that Windows-1252 lacks. */
    "[^\\x00-\\x7F\\xA0-\\xFF€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]"
    /* Another script: accented letters only, or too many in a row. */
    "|" ACCENTED "{4}|^(?!(?i:þ.ð?|.ð|çà)$)[^A-Za-z]*" ACCENTED "[^A-Za-z]*" ACCENTED "[^A-Za-z]*$"
    /* A symbol in the position of a letter. */
    "|" RARE_SYMBOL "(?:(?!(?<=[¼½¾])x\\b)" LETTER "|" RARE_SYMBOL ")|(?!\\bx)" LETTER RARE_SYMBOL "|" LETTER
    "[„¡¿§µ]|[A-Z]£|£(?![kmM]$)" LETTER "|" LETTER "[‘“”«»©®™•](?![A-Z])" LETTER "|" LETTER "{2}[ªº°]" LETTER
    "|(?<![Nn])[ªº][a-z]*" ACCENTED "|(?<![mM]|ft|in)(?<=" LETTER ")[²³]|^[²³]" LETTER
    /* A capital inside a word, except those that start a word in CamelCase. */
    "|[a-z" LOWER "](?![ÁÄÅÉÍÓÖØÚÜÃÇ])[" UPPER "]|[A-Z][ÆŠŽŸ][a-z]"
    /* Central European letters, which become Western letters in the wrong context. */
    "|(?i:è[aeiouáéíýìjk]|è[ln][aouyáéíý]|^è(?!re|ve|me)" LETTER "|iè$|[ìù]" LETTER "|eò$|ø[áéíìù]|[áí]ø|^pø[ei]|^øe"
    "|iê(?!n|$)|ê[dkw]|êc[iyz]|ñ(?![aeiouáéíóú])|[aeiyœ]æ|œ(?![ui]|no|so|d)|õ(?!e)|û(?![clmnrt]|s?$)|ã(?![eiosz]"
    ")" LETTER
    "|[áíóöü].*û|û.*[áíóöü]|[šžý].*[èìùê]|[èìùê].*[šžýáí]|[šž].*[æøð]|[æøð].*[šž]|[ãâîçü].*[þðý]|[þðý].*[ãâîçü])";

/* Turkish ı, ş and ğ become ý, þ and ð, so these are plausible only in a file that has other signs of Icelandic or
 * Faroese. */
static const char ICELANDIC_LETTER[] = "(?i)[ýþð]";
static const char ICELANDIC_EVIDENCE[] = "(?i)[áíóúæø]|[rfg]ð";

static pcre2_code *compile_pattern(const char *pattern) {
    return pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, PCRE2_UTF, &(int){}, &(PCRE2_SIZE){}, nullptr);
}

static bool has_match(const pcre2_code *pattern, sl_text text) {
    pcre2_match_data *match = pcre2_match_data_create(1, nullptr);
    const bool is_found = pcre2_match(pattern, (PCRE2_SPTR)text.data, text.len, 0, 0, match, nullptr) >= 0;
    pcre2_match_data_free(match);
    return is_found;
}

/* Removes the first word from *words, and returns it. */
static sl_text take_word(sl_text *words) {
    const char *end = memchr(words->data, '\n', words->len);
    const sl_text word = sl_make_text(words->data, end ? (size_t)(end - words->data) : words->len);
    const size_t size = word.len + (end != nullptr);
    *words = sl_make_text(words->data + size, words->len - size);
    return word;
}

/* Returns the undecoded `words` that are implausible in the single-byte `encoding`. */
static sl_text select_implausible(sl_text words, const char *encoding, sl_arena *arena) {
    sl_buffer decoded = {}, selected = {};
    if (!sl_convert_text(encoding, words, &decoded)) {
        sl_buffer_free(&decoded);
        return words;
    }
    pcre2_code *implausible = compile_pattern(IMPLAUSIBLE_WORD), *letter = compile_pattern(ICELANDIC_LETTER),
               *evidence = compile_pattern(ICELANDIC_EVIDENCE);
    sl_text rest = sl_buffer_to_text(&decoded);
    const bool may_be_icelandic = has_match(evidence, rest);
    while (words.len) {
        const sl_text raw = take_word(&words), word = take_word(&rest);
        if (has_match(implausible, word) || (!may_be_icelandic && has_match(letter, word)))
            sl_buffer_printf(&selected, "%.*s\n", SL_TEXT_ARGS(raw));
    }
    pcre2_code_free(implausible);
    pcre2_code_free(letter);
    pcre2_code_free(evidence);
    sl_buffer_free(&decoded);
    return sl_text_from_cstr(sl_arena_take_buffer(arena, &selected));
}

/* Returns the undecoded `words` that occur in `quotable`, which was decoded as Windows-1252. */
static sl_text select_quotable(sl_text words, const char *quotable, sl_arena *arena) {
    if (!quotable) return words;
    sl_buffer decoded = {}, selected = {};
    for (size_t count = 0; words.len && count < MAX_EXAMPLES;) {
        const sl_text word = take_word(&words);
        decoded.len = 0;
        if (!sl_convert_text(SL_WINDOWS_1252, word, &decoded) || !strstr(quotable, sl_buffer_to_string(&decoded)))
            continue;
        sl_buffer_printf(&selected, "%.*s\n", SL_TEXT_ARGS(word));
        count++;
    }
    sl_buffer_free(&decoded);
    return sl_text_from_cstr(sl_arena_take_buffer(arena, &selected));
}

static size_t count_words(sl_text words) {
    size_t word_count = 0;
    for (; words.len; word_count++) take_word(&words);
    return word_count;
}

/* Returns the first few `words` in UTF-8, or NULL if any of them is invalid in `encoding`. */
static const char *format_examples(sl_text words, const char *encoding, sl_arena *arena) {
    sl_buffer decoded = {}, examples = {};
    const bool is_valid = sl_convert_text(encoding, words, &decoded);
    sl_text rest = sl_buffer_to_text(&decoded);
    for (size_t i = 0; i < MAX_EXAMPLES && rest.len; i++) {
        const sl_text word = sl_text_truncate(take_word(&rest), MAX_EXAMPLE_SIZE);
        if (examples.len + word.len > MAX_EXAMPLES_SIZE) break;
        sl_buffer_printf(&examples, "%s%.*s", i ? ", " : "", SL_TEXT_ARGS(word));
    }
    sl_buffer_free(&decoded);
    const char *text = sl_arena_take_buffer(arena, &examples);
    return is_valid ? text : nullptr;
}

static bool has_c1_byte(sl_text text) {
    for (size_t pos = 0; pos < text.len; pos++)
        if (((uint8_t)text.data[pos] & 0xE0) == 0x80) return true;
    return false;
}

/* Returns NULL if there is no suggestion other than Windows-1252. */
static const char *suggest_encoding(sl_text words, sl_arena *arena) {
    /* uchardet has no model for the Western DOS code page, and would name an unrelated one. */
    if (!select_implausible(words, "CP850", arena).len) return "cp850";
    uchardet_t detector = uchardet_new();
    uchardet_handle_data(detector, words.data, words.len);
    uchardet_data_end(detector);
    char *name = sl_arena_copy_string(arena, uchardet_get_charset(detector));
    uchardet_delete(detector);
    for (char *pos = name; *pos; pos++)
        if (*pos >= 'A' && *pos <= 'Z') *pos |= 0x20;
    const char *resolved = sl_resolve_encoding(name);
    /* uchardet ignores bytes 0x80 to 0x9F, which are control characters in ISO 8859. */
    if (strncmp(resolved, "iso-8859-", strlen("iso-8859-")) == 0 && has_c1_byte(words))
        return strcmp(name, "iso-8859-2") == 0 ? "windows-1250" : nullptr;
    return *name && strcmp(resolved, SL_WINDOWS_1252) != 0 ? name : nullptr;
}

#define SUGGESTION_PREFIX ", add \"encoding = "

const char *sl_find_suggested_encoding(const char *hint, sl_arena *arena) {
    const char *prefix = strstr(hint, SUGGESTION_PREFIX);
    if (!prefix) return nullptr;
    const char *name = prefix + strlen(SUGGESTION_PREFIX), *end = strchr(name, '"');
    return end ? sl_arena_strdup(arena, sl_make_text(name, (size_t)(end - name))) : nullptr;
}

bool sl_check_windows_1252(sl_text words, const char *quotable, const char *config_file, sl_arena *arena,
                           const char **examples, sl_error *err) {
    const sl_text implausible = select_implausible(words, SL_WINDOWS_1252, arena);
    const bool is_plausible = count_words(implausible) * TOLERANCE <= count_words(words);
    const sl_text shown = select_quotable(is_plausible ? words : implausible, quotable, arena);
    *examples = format_examples(shown, SL_WINDOWS_1252, arena);
    if (!*examples) return sl_fail(err, SL_BAD_ENVIRONMENT, "this system cannot convert from " SL_WINDOWS_1252);
    if (!shown.len) *examples = "see the accented words on this line";
    if (is_plausible) return true;

    const char *suggestion = suggest_encoding(words, arena);
    const char *reading = suggestion && format_examples(implausible, suggestion, arena)
                              ? format_examples(shown, suggestion, arena)
                              : nullptr;
    if (reading && !shown.len) reading = sl_arena_printf(arena, "right in %s", suggestion);
    sl_error_set(err, SL_BAD_DATA, "the file is not Unicode, and its encoding does not seem to be Windows-1252: %s",
                 *examples);
    if (reading)
        return sl_fail_hint(
            err, "If the words are %s" SUGGESTION_PREFIX "%s\" under [source] in %s; if not, name its encoding there.",
            reading, suggestion, config_file);
    return sl_fail_hint(err,
                        "Export it as UTF-8, or set \"encoding\" under [source] in %s: windows-1252 if those words "
                        "are right, windows-1250 for Central European, windows-1254 for Turkish.",
                        config_file);
}
