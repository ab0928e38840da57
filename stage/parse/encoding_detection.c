#include "stage/parse/encoding_detection.h"

#include "base/encoding.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "base/utf8.h"
#include "delimited/record.h"
#include "delimited/text_scan.h"

enum { BLOCK_SIZE = 64 * 1024, WORD_RADIUS = 256, UTF16_PROBE_SIZE = 4096 };
/* A code page is judged by at least MIN_WORDS occurrences of words, if the file has them, and at most MAX_WORDS. */
enum { MIN_WORDS = 100, MAX_WORDS = 2000, MAX_WORDS_SIZE = 8 * 1024 };

typedef struct {
    sl_buffer block;
    bool eof;
    uint64_t valid_count, invalid_count; /* non-ASCII UTF-8 characters; bytes that are invalid UTF-8 */
    int64_t line, first_invalid_line;
    sl_buffer words;   /* the distinct undecoded words around the first invalid bytes, each ending with LF */
    size_t word_count; /* including repeats */
} byte_stats;

static bool read_block(sl_member *member, byte_stats *stats, sl_error *err) {
    size_t read_size = 0;
    if (!sl_member_read(member, sl_buffer_reserve(&stats->block, BLOCK_SIZE), BLOCK_SIZE, &read_size, err))
        return false;
    stats->block.len += read_size;
    stats->eof = read_size < BLOCK_SIZE;
    return true;
}

/* The second byte of a double-byte character may be ASCII punctuation from @ on. */
static bool is_word_byte(const char *data, size_t pos) {
    return (uint8_t)data[pos] >= 0x80 || sl_is_letter(data[pos]) ||
           (data[pos] >= '@' && pos && (uint8_t)data[pos - 1] >= 0x80);
}

static size_t find_word_start(const char *data, size_t pos) {
    size_t start = pos;
    while (start && pos - start < WORD_RADIUS && is_word_byte(data, start - 1)) start--;
    return start;
}

/* Returns the end offset of the word that contains byte `pos`. */
static size_t add_sample_word(byte_stats *stats, size_t pos) {
    const char *const data = stats->block.data;
    const size_t start = find_word_start(data, pos), old_size = stats->words.len;
    size_t end = pos;
    while (end < stats->block.len && end - pos < WORD_RADIUS && is_word_byte(data, end)) end++;
    sl_buffer_add(&stats->words, data + start, end - start);
    sl_buffer_add_byte(&stats->words, '\n');
    if (memmem(stats->words.data, old_size, stats->words.data + old_size, end - start + 1)) stats->words.len = old_size;
    stats->word_count++;
    return end;
}

/* Keeps the last word in stats->block, since the next block may complete it. */
static void count_block(byte_stats *stats) {
    const char *const data = stats->block.data;
    const size_t len = stats->block.len, end = stats->eof ? len : find_word_start(data, len - 4);
    size_t pos = 0, word_end = 0;
    while (pos < end) {
        while (end - pos > 8 && !(sl_load_word(data + pos) & SL_NON_ASCII_BITS)) pos += 8;
        const size_t char_len = sl_utf8_decode(data + pos, len - pos, &(int32_t){});
        stats->valid_count += char_len > 1;
        if (!char_len && !stats->invalid_count++) stats->first_invalid_line = stats->line + sl_count_lines(data, pos);
        if (!char_len && pos >= word_end && stats->word_count < MAX_WORDS && stats->words.len < MAX_WORDS_SIZE)
            word_end = add_sample_word(stats, pos);
        pos += SL_MAX(char_len, 1U);
    }
    if (pos < len && data[pos] == '\n') pos++;
    if (!stats->invalid_count) stats->line += sl_count_lines(data, pos);
    memmove(stats->block.data, data + pos, len - pos);
    stats->block.len -= pos;
}

/* Text in a code page is rarely valid UTF-8 by chance, so UTF-8 wins a tie. */
static bool is_code_page(const byte_stats *stats) { return stats->invalid_count > stats->valid_count; }

static bool needs_more_words(const byte_stats *stats) {
    return is_code_page(stats) && stats->word_count < MIN_WORDS && stats->words.len < MAX_WORDS_SIZE;
}

static void select_by_stats(const byte_stats *stats, sl_arena *arena, sl_charset *charset) {
    *charset = (sl_charset){.name = is_code_page(stats) ? SL_WINDOWS_1252 : SL_UTF8, .is_final = stats->eof};
    if (!is_code_page(stats)) return;
    charset->sample_line = stats->first_invalid_line;
    charset->sample_words = sl_arena_strdup(arena, sl_buffer_to_text(&stats->words));
}

static bool detect_bom(sl_text head, sl_charset *charset) {
    static const struct {
        const char *bytes, *name;
        size_t len;
    } boms[] = {{"\uFEFF\uFEFF", SL_UTF8, 6}, /* first three: a BOM that was re-encoded as text */
                {"\uFEFFï»¿", SL_UTF8, 9},       {"ï»¿", SL_UTF8, 6},
                {"\xEF\xBB\xBF", SL_UTF8, 3},    {"\xFF\xFE\0\0", "UTF-32LE", 4},
                {"\0\0\xFE\xFF", "UTF-32BE", 4}, {"\xFF\xFE", "UTF-16LE", 2},
                {"\xFE\xFF", "UTF-16BE", 2}};
    for (size_t i = 0; i < SL_COUNT(boms); i++) {
        if (head.len < boms[i].len || memcmp(head.data, boms[i].bytes, boms[i].len) != 0) continue;
        *charset = (sl_charset){.name = boms[i].name, .bom_size = boms[i].len, .is_final = true};
        return true;
    }
    return false;
}

/* In UTF-16, delimiters, digits and line ends all have a zero byte at the same position of the code unit. */
static const char *detect_utf16_without_bom(sl_text head) {
    /* An ASCII first line means that any UTF-16 was only appended to the file. */
    uint32_t ascii = 0;
    while (ascii < head.len && (int8_t)head.data[ascii] > 0 && !sl_is_line_end(head.data[ascii])) ascii++;
    if (ascii > 2 && ascii + 2 < head.len && sl_is_line_end(head.data[ascii]) && head.data[ascii + 1]) return nullptr;

    const size_t unit_count = SL_MIN(head.len, (uint32_t)UTF16_PROBE_SIZE) / 2;
    size_t le_count = 0, be_count = 0, line_ends[2] = {};
    for (const char *unit = head.data; unit < head.data + 2 * unit_count; unit += 2) {
        le_count += unit[0] && !unit[1];
        be_count += !unit[0] && unit[1];
        if (!unit[0] != !unit[1]) line_ends[!unit[0]] += sl_is_line_end((char)(unit[0] | unit[1]));
    }
    const size_t max_count = SL_MAX(le_count, be_count);
    if (max_count < 2 || SL_MIN(le_count, be_count) * 4 > max_count) return nullptr;
    if (max_count * 2 <= unit_count && (max_count * 8 <= unit_count || line_ends[be_count > le_count] < 2))
        return nullptr;
    return le_count > be_count ? "UTF-16LE" : "UTF-16BE";
}

static bool matches_encoding_family(const char *setting, const char *detected) {
    char family[sizeof "UTF-16"] = {};
    memcpy(family, detected, strnlen(detected, sizeof family - 1));
    return sl_encoding_name_equal(sl_resolve_encoding(setting), detected) || sl_encoding_name_equal(setting, family);
}

/* Returns false if neither a BOM, `setting` nor the zero bytes of UTF-16 determine the encoding. */
static bool select_by_head(sl_text head, const char *setting, sl_charset *charset) {
    /* No table starts with the characters that a BOM would decode to in another encoding. */
    if (detect_bom(head, charset)) {
        charset->overrides_setting = setting && !matches_encoding_family(setting, charset->name);
        return true;
    }
    const char *name = detect_utf16_without_bom(head);
    if (setting && !(name && matches_encoding_family(setting, name))) name = setting;
    *charset = (sl_charset){.name = name, .is_final = true};
    return name != nullptr;
}

bool sl_charset_detect(sl_member *member, const sl_source *source, bool scan_all, sl_arena *arena, sl_charset *charset,
                       sl_error *err) {
    byte_stats stats = {.line = 1};
    bool ok = sl_member_rewind(member, err) && read_block(member, &stats, err);
    if (ok && !select_by_head(sl_buffer_to_text(&stats.block), source->encoding, charset)) {
        do count_block(&stats);
        while ((scan_all || needs_more_words(&stats)) && !stats.eof &&
               (ok = sl_check_interrupt(err) && read_block(member, &stats, err)));
        if (ok) select_by_stats(&stats, arena, charset);
    }
    sl_buffer_free(&stats.block);
    sl_buffer_free(&stats.words);
    return ok;
}
