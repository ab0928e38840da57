#include "project/names.h"

#include "base/memory.h"
#include "base/utf8.h"

enum {
    MAX_DECOMPOSED = 24,       /* code points in one character's decomposition */
    MAX_COMPARED_BYTES = 128,  /* per name, for the edit distance */
    MAX_IDENTIFIER_BYTES = 63, /* PostgreSQL truncates a longer name, at a character boundary */
};

/* Returns the ASCII form of a Latin ligature or stroked letter that Unicode does not decompose; else NULL. */
static const char *transliterate_letter(int32_t code) {
    switch (code) {
    case 0xE6: return "ae";
    case 0xF8: return "o";
    case 0x111: return "d";
    case 0x131: return "i";
    case 0x142: return "l";
    case 0x153: return "oe";
    default: return nullptr;
    }
}

/* Diacritics and variation selectors. Combining marks of other scripts (vowel signs, voicing) are significant. */
static bool is_accent(int32_t code) { return (code >= 0x300 && code <= 0x36F) || (code >= 0xFE00 && code <= 0xFE0F); }

static void append_alphanumeric(sl_buffer *out, int32_t code) {
    const utf8proc_category_t category = utf8proc_category(code);
    if (category > UTF8PROC_CATEGORY_NO || is_accent(code)) return;
    const char *ascii = transliterate_letter(code);
    if (ascii) sl_buffer_add_string(out, ascii);
    else sl_buffer_set_end(out, sl_put_utf8(sl_buffer_reserve(out, 4), code));
}

/* Returns the number of bytes consumed from `text`. An invalid UTF-8 byte is copied unchanged. */
static size_t fold_character(sl_buffer *out, const char *text, size_t size) {
    int32_t code = 0;
    const size_t len = sl_utf8_decode(text, size, &code);
    if (!len) {
        sl_buffer_add_byte(out, *text);
        return 1;
    }
    int32_t parts[MAX_DECOMPOSED];
    int boundary = 0;
    const utf8proc_ssize_t count = utf8proc_decompose_char(
        code, parts, MAX_DECOMPOSED, UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD, &boundary);
    for (utf8proc_ssize_t i = 0; i < SL_MIN(count, MAX_DECOMPOSED); i++) append_alphanumeric(out, parts[i]);
    return len;
}

/* Overwrites *out. */
static const char *fold_name(sl_buffer *out, sl_text name) {
    out->len = 0;
    for (size_t offset = 0; offset < name.len;) {
        const char byte = name.data[offset];
        if (byte & 0x80) {
            offset += fold_character(out, name.data + offset, name.len - offset);
            continue;
        }
        const char lower = (char)(byte | 0x20);
        if (lower >= 'a' && lower <= 'z') sl_buffer_add_byte(out, lower);
        else if (byte >= '0' && byte <= '9') sl_buffer_add_byte(out, byte);
        offset++;
    }
    if (out->len == 0) sl_buffer_add_text(out, sl_text_trim(name));
    return sl_buffer_to_string(out);
}

const char *sl_name_fold(sl_text name, sl_arena *arena) {
    sl_buffer folded = {};
    fold_name(&folded, name);
    return sl_arena_take_buffer(arena, &folded);
}

/* Returns the last letter (in lower case) or digit before *end, or 0 if none. Returns a non-ASCII byte unchanged. */
static uint8_t consume_last_alphanumeric(const char *name, size_t *end) {
    while (*end) {
        const uint8_t byte = (uint8_t)name[--*end], lower = byte | 0x20;
        if (byte >= 0x80 || (byte >= '0' && byte <= '9')) return byte;
        if (lower >= 'a' && lower <= 'z') return lower;
    }
    return 0;
}

/* Fast path that rejects most pairs without folding; a table of 1,600 columns needs millions of comparisons. */
static bool has_ascii_mismatch(const char *a, const char *b) {
    for (size_t end_a = strlen(a), end_b = strlen(b);;) {
        const uint8_t byte_a = consume_last_alphanumeric(a, &end_a), byte_b = consume_last_alphanumeric(b, &end_b);
        if ((byte_a | byte_b) >= 0x80 || !(byte_a | byte_b)) return false;
        if (byte_a != byte_b) return true;
    }
}

static int32_t find_equal_name(sl_names names, const char *name) {
    int32_t index = SL_NAME_NOT_FOUND;
    for (size_t i = 0; i < names.count; i++)
        if (strcmp(names.items[i], name) == 0) index = index == SL_NAME_NOT_FOUND ? (int32_t)i : SL_NAME_AMBIGUOUS;
    if (index != SL_NAME_NOT_FOUND) return index;

    sl_buffer folded = {};
    sl_buffer candidate = {};
    for (size_t i = 0; i < names.count; i++)
        if (!has_ascii_mismatch(names.items[i], name) &&
            strcmp(fold_name(&candidate, sl_text_from_cstr(names.items[i])),
                   folded.len ? folded.data : fold_name(&folded, sl_text_from_cstr(name))) == 0)
            index = index == SL_NAME_NOT_FOUND ? (int32_t)i : SL_NAME_AMBIGUOUS;
    sl_buffer_free(&folded);
    sl_buffer_free(&candidate);
    return index;
}

bool sl_name_equal(const char *a, const char *b) {
    return find_equal_name((sl_names){.items = &a, .count = 1}, b) == 0;
}

bool sl_name_is_truncation(const char *identifier, const char *name) {
    const size_t size = strlen(identifier);
    if (size > MAX_IDENTIFIER_BYTES || size + 3 < MAX_IDENTIFIER_BYTES) return false;
    if (size < MAX_IDENTIFIER_BYTES && sl_text_is_ascii(sl_text_from_cstr(name))) return false;
    sl_buffer prefix = {}, folded = {};
    fold_name(&prefix, sl_text_from_cstr(identifier));
    fold_name(&folded, sl_text_from_cstr(name));
    const bool is_prefix = sl_text_has_prefix(sl_buffer_to_text(&folded), sl_buffer_to_text(&prefix));
    sl_buffer_free(&prefix);
    sl_buffer_free(&folded);
    return is_prefix;
}

int32_t sl_name_find_truncated(sl_names names, const char *name) {
    int32_t index = SL_NAME_NOT_FOUND;
    if (strlen(name) + 3 < MAX_IDENTIFIER_BYTES) return index;
    for (size_t i = 0; i < names.count; i++)
        if (sl_name_is_truncation(name, names.items[i]) ||
            (strlen(name) > MAX_IDENTIFIER_BYTES && sl_name_is_truncation(names.items[i], name)))
            index = index == SL_NAME_NOT_FOUND ? (int32_t)i : SL_NAME_AMBIGUOUS;
    return index;
}

int32_t sl_name_find(sl_names names, const char *name) {
    const int32_t index = find_equal_name(names, name);
    return index == SL_NAME_NOT_FOUND ? sl_name_find_truncated(names, name) : index;
}

void sl_name_index_add(sl_name_index *index, const char *name) {
    sl_arena *arena = &index->by_folded_name.arena;
    sl_multimap_add(&index->by_folded_name, sl_text_from_cstr(sl_name_fold(sl_text_from_cstr(name), arena)),
                    index->names.count);
    sl_names_add(&index->names, name, arena);
}

int32_t sl_name_index_find(const sl_name_index *index, const char *name) {
    sl_arena arena = {};
    const sl_indexes matches =
        sl_multimap_find(&index->by_folded_name, sl_text_from_cstr(sl_name_fold(sl_text_from_cstr(name), &arena)));
    sl_names candidates = {};
    for (size_t i = 0; i < matches.count; i++) sl_names_add(&candidates, index->names.items[matches.items[i]], &arena);
    const int32_t match = find_equal_name(candidates, name);
    sl_arena_free(&arena);
    if (match == SL_NAME_NOT_FOUND) return sl_name_find_truncated(index->names, name);
    return match < 0 ? match : (int32_t)matches.items[match];
}

void sl_name_index_free(sl_name_index *index) {
    sl_multimap_free(&index->by_folded_name);
    index->names = (sl_names){};
}

/* Counts the insertions, deletions, substitutions and adjacent transpositions that turn `a` into `b`. */
static size_t compute_edit_distance(sl_text a, sl_text b) {
    size_t rows[3][MAX_COMPARED_BYTES + 1] = {{}};
    for (size_t j = 0; j <= b.len; j++) rows[0][j] = j;
    for (size_t i = 1; i <= a.len; i++) {
        size_t *row = rows[i % 3];
        const size_t *previous = rows[(i + 2) % 3];
        const size_t *second_previous = rows[(i + 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b.len; j++) {
            const size_t gap_cost = SL_MIN(previous[j], row[j - 1]) + 1;
            row[j] = SL_MIN(gap_cost, previous[j - 1] + (a.data[i - 1] != b.data[j - 1]));
            if (i > 1 && j > 1 && a.data[i - 1] == b.data[j - 2] && a.data[i - 2] == b.data[j - 1])
                row[j] = SL_MIN(row[j], second_previous[j - 2] + 1);
        }
    }
    return rows[a.len % 3][b.len];
}

/* Returns 0 (equal) to 1. The distance is halved for a substring (`price`, `unit price`). */
static double compute_name_distance(sl_text a, sl_text b) {
    const sl_text longer = sl_text_truncate(a.len > b.len ? a : b, MAX_COMPARED_BYTES);
    const sl_text shorter = sl_text_truncate(a.len > b.len ? b : a, longer.len);
    if (shorter.len == 0) return 1;
    const double ratio = (double)compute_edit_distance(longer, shorter) / longer.len;
    return shorter.len > 2 && memmem(longer.data, longer.len, shorter.data, shorter.len) ? ratio / 2 : ratio;
}

const char *sl_name_find_nearest(sl_names names, const char *name) {
    sl_buffer folded = {};
    sl_buffer candidate = {};
    const char *nearest = nullptr;
    double min_distance = 2;
    fold_name(&folded, sl_text_from_cstr(name));
    for (size_t i = 0; i < names.count; i++) {
        fold_name(&candidate, sl_text_from_cstr(names.items[i]));
        const double distance = compute_name_distance(sl_buffer_to_text(&folded), sl_buffer_to_text(&candidate));
        if (distance >= min_distance) continue;
        min_distance = distance;
        nearest = names.items[i];
    }
    sl_buffer_free(&folded);
    sl_buffer_free(&candidate);
    return nearest;
}

bool sl_name_is_typo(const char *a, const char *b) {
    static const char digits[] = "0123456789";
    sl_arena arena = {};
    const sl_text first =
        sl_text_from_cstr(sl_name_fold(sl_text_truncate(sl_text_from_cstr(a), MAX_COMPARED_BYTES), &arena));
    const sl_text second =
        sl_text_from_cstr(sl_name_fold(sl_text_truncate(sl_text_from_cstr(b), MAX_COMPARED_BYTES), &arena));
    const bool is_typo = SL_MIN(first.len, second.len) > 3 && SL_MAX(first.len, second.len) > 4 &&
                         SL_MAX(first.len, second.len) <= MAX_COMPARED_BYTES && !strpbrk(a, digits) &&
                         !strpbrk(b, digits) && compute_edit_distance(first, second) == 1;
    sl_arena_free(&arena);
    return is_typo;
}

bool sl_names_contain(sl_names names, const char *name) {
    for (size_t i = 0; i < names.count; i++)
        if (strcmp(names.items[i], name) == 0) return true;
    return false;
}

void sl_names_add(sl_names *names, const char *name, sl_arena *arena) {
    *SL_ARENA_APPEND(arena, names->items, names->count) = name;
}

const char *sl_names_join(sl_names names, const char *separator, sl_arena *arena) {
    sl_buffer joined = {};
    for (size_t i = 0; i < names.count; i++) sl_buffer_printf(&joined, "%s%s", i ? separator : "", names.items[i]);
    return sl_arena_take_buffer(arena, &joined);
}

bool sl_hint_nearest(sl_error *err, sl_names names, const char *name) {
    const char *nearest = sl_name_find_nearest(names, name);
    return nearest && sl_fail_hint(err, "Did you mean \"%s\"?", nearest);
}
