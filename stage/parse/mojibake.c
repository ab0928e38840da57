#include "stage/parse/mojibake.h"

#include "base/utf8.h"
#include "delimited/record.h"
#include "stage/parse/decoder.h"

/* In this file, characters are identified by their Windows-1252 byte. */
enum { A_CIRCUMFLEX = 0xC2, A_TILDE = 0xC3, TIMES = 0xD7, SHARP_S = 0xDF, SMALL_A_CIRCUMFLEX = 0xE2 };
enum { APOSTROPHE = 0x92, NO_BREAK_SPACE = 0xA0 };

/* … ‘ ’ “ ” • – — ™ › no-break space ¡ § © « ® ° ² ³ ´ · ¹ » ¿ */
static const char WORD_END_CHARS[] =
    "\x85\x91\x92\x93\x94\x95\x96\x97\x99\x9B\xA0\xA1\xA7\xA9\xAB\xAE\xB0\xB2\xB3\xB4\xB7\xB9\xBB\xBF";
/* … ’ ” – — ™ no-break space ® »: the other WORD_END_CHARS are usually the second byte of a common letter */
static const char A_TILDE_END_CHARS[] = "\x85\x92\x94\x96\x97\x99\xA0\xAE\xBB";
/* … ’ – — no-break space ´ · */
static const char WORD_SEPARATORS[] = "\x85\x92\x96\x97\xA0\xB4\xB7";
/* š ž, which follow accented vowels in Czech */
static const char CARONS[] = "\x9A\x9E";
/* Lead bytes of characters that may occur singly among Latin letters: other Latin letters, accents and Greek. */
static const char ISOLATED_LEAD_BYTES[] = "\xC2\xC3\xC4\xC5\xC6\xC8\xCB\xCC\xCE\xCF";

static bool is_in_set(uint8_t byte, const char *set) { return byte && strchr(set, byte); }

/* Returns the byte that decodes to `character`, or 0. A control character maps to the byte with its value. */
static uint8_t encode_windows_1252(const char *character, size_t len, int32_t code_point) {
    if (code_point <= 0xFF) return (uint8_t)code_point;
    const sl_code_page *page = sl_get_windows_1252();
    for (uint8_t i = 0; i < 0x20; i++)
        if (page->characters[i].len == len && memcmp(page->characters[i].bytes, character, len) == 0) return 0x80 + i;
    return 0;
}

static bool reverse_decoding(sl_text cell, sl_arena *arena, sl_text *repaired) {
    char *bytes = sl_arena_alloc_bytes(arena, cell.len + 1);
    uint32_t count = 0;
    int32_t code_point = 0;
    for (size_t pos = 0, len = 0; pos < cell.len; pos += len) {
        len = sl_utf8_decode(cell.data + pos, cell.len - pos, &code_point);
        const uint8_t byte = len ? encode_windows_1252(cell.data + pos, len, code_point) : 0;
        if (!byte) return false;
        bytes[count++] = (char)byte;
    }
    bytes[count] = '\0';
    *repaired = sl_make_text(bytes, count);
    return sl_is_valid_utf8(*repaired);
}

/* Ã ends words in Portuguese, but only after a consonant: IRMÃ, MANHÃ. */
static bool is_plausible_a_tilde(uint8_t before, uint8_t last, const uint8_t *after) {
    if (last == APOSTROPHE && after[0] == 's' && !sl_is_letter((char)after[1])) return true;
    if (!sl_is_upper((char)before) || is_in_set(before, "AEIOU") || !is_in_set(last, A_TILDE_END_CHARS)) return false;
    return !sl_is_letter((char)*after) || (last == NO_BREAK_SPACE && sl_is_upper((char)*after));
}

/* Whether the `len` characters at `pos`, which also form one UTF-8 sequence, could be intended text: a word's last
 * letter followed by punctuation, as in NESTLÉ® or VOCÊ…. */
static bool is_plausible_text(uint8_t before, const uint8_t *pos, size_t len) {
    const uint8_t lead = pos[0], last = pos[len - 1], after = pos[len];
    if (after >= 0x80 || lead == SMALL_A_CIRCUMFLEX) return false;
    if (lead < SHARP_S && lead != TIMES && sl_is_lower((char)before)) return false;
    if (lead == A_TILDE) return is_plausible_a_tilde(before, last, pos + len);
    if (lead == A_CIRCUMFLEX) return sl_is_upper((char)before) && last == NO_BREAK_SPACE && sl_is_upper((char)after);
    if (len == 2 && !is_in_set(lead, ISOLATED_LEAD_BYTES)) return true;
    for (size_t i = 1; i < len; i++)
        if (!is_in_set(pos[i], WORD_END_CHARS) && !(len > 2 && is_in_set(pos[i], CARONS))) return false;
    return !sl_is_letter((char)after) || is_in_set(last, WORD_SEPARATORS) || is_in_set(last, CARONS);
}

/* `repaired` must be valid, NUL-terminated UTF-8. */
static bool is_certain_mojibake(sl_text repaired) {
    const uint8_t *const bytes = (const uint8_t *)repaired.data;
    for (size_t pos = 0, len = 0; pos < repaired.len; pos += len) {
        len = sl_utf8_decode(repaired.data + pos, repaired.len - pos, &(int32_t){});
        if (len > 1 && !is_plausible_text(pos ? bytes[pos - 1] : 0, bytes + pos, len)) return true;
    }
    return false;
}

/* In mojibake, the first letter from À to ÿ is directly followed by another non-ASCII character. */
static bool may_be_mojibake(sl_text cell) {
    const char *lead = cell.len > 3 ? memchr(cell.data, 0xC3, cell.len - 3) : nullptr;
    return lead && (uint8_t)lead[2] >= 0x80;
}

bool sl_repair_mojibake(sl_text *cell, sl_arena *arena) {
    bool changed = false;
    for (sl_text repaired;
         may_be_mojibake(*cell) && reverse_decoding(*cell, arena, &repaired) && is_certain_mojibake(repaired);
         changed = true)
        *cell = repaired;
    return changed;
}
