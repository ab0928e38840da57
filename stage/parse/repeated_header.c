#include "stage/parse/repeated_header.h"

#include <strings.h>

#include "project/source.h"
#include "stage/parse/cell_heuristics.h"

static inline sl_text normalize_name(sl_text cell) {
    cell = sl_text_trim(cell);
    return cell.len && (cell.data[0] == '=' || cell.data[0] == '\'') ? sl_text_trim(sl_strip_text_guard(cell)) : cell;
}

static inline size_t get_filter_bit(sl_text name) {
    const size_t first = (uint8_t)name.data[0] | 0x20U, last = (uint8_t)name.data[name.len - 1] | 0x20U;
    return (first * 131 + last * 17 + (size_t)name.len * 613) % ((size_t)SL_HEADER_FILTER_WORDS * 64);
}

/* Case-insensitive FNV-1a with a final mix, so that a sum of hashes is also well distributed. */
uint64_t sl_hash_name(sl_text name) {
    uint64_t hash = 0xCBF29CE484222325;
    for (uint32_t pos = 0; pos < name.len; pos++) hash = (hash ^ ((uint8_t)name.data[pos] | 0x20U)) * 0x100000001B3;
    return (hash ^ hash >> 29) * 0xBF58476D1CE4E5B9;
}

/* The cells of a two-row header that a name was joined from. For any other name, both are the name itself. */
typedef struct {
    sl_text upper, lower;
} name_parts;

static name_parts split_name(const char *header) {
    const char *separator = strstr(header, SL_HEADER_SEPARATOR);
    const sl_text lower =
        normalize_name(sl_text_from_cstr(separator ? separator + strlen(SL_HEADER_SEPARATOR) : header));
    return (name_parts){separator ? normalize_name(sl_make_text(header, (size_t)(separator - header))) : lower, lower};
}

static void add_to_filter(sl_header_filter *filter, sl_text name) {
    if (name.len) filter->name_bits[get_filter_bit(name) / 64] |= (uint64_t)1 << get_filter_bit(name) % 64;
}

void sl_header_filter_init(const sl_table_layout *layout, sl_header_filter *filter) {
    *filter = (sl_header_filter){};
    for (size_t i = 0; i < layout->named_count; i++) {
        const sl_text name = normalize_name(sl_text_from_cstr(layout->headers.items[i]));
        if (!name.len) continue;
        const name_parts parts = split_name(layout->headers.items[i]);
        add_to_filter(filter, parts.upper);
        add_to_filter(filter, parts.lower);
        filter->unordered_hash += sl_hash_name(name);
    }
}

bool sl_may_be_header(const sl_header_filter *filter, sl_text cell) {
    cell = normalize_name(cell);
    return cell.len && filter->name_bits[get_filter_bit(cell) / 64] >> get_filter_bit(cell) % 64 & 1;
}

static bool matches_name(sl_text cell, sl_text name) {
    cell = normalize_name(cell);
    return cell.len == name.len && (cell.len == 0 || strncasecmp(cell.data, name.data, cell.len) == 0);
}

static bool matches_header(sl_text cell, const char *header) {
    return matches_name(cell, normalize_name(sl_text_from_cstr(header)));
}

/* Whether `record` is either row of a two-row header. */
static bool is_joined_header_row(const sl_table_layout *layout, const sl_raw_record *record) {
    bool has_joined_name = false;
    for (size_t i = 0; i < record->cell_count; i++) {
        if (sl_is_blank(record->cells[i])) continue;
        const name_parts parts = split_name(i < layout->named_count ? layout->headers.items[i] : "");
        if (!matches_name(record->cells[i], parts.upper) && !matches_name(record->cells[i], parts.lower)) return false;
        has_joined_name |= parts.upper.data != parts.lower.data;
    }
    return has_joined_name && sl_count_filled(record, 2) > 1;
}

/* Requires two names longer than one character, since single letters may be data. */
static bool is_reordered(const sl_header_filter *filter, const sl_raw_record *record) {
    uint64_t unordered_hash = 0;
    size_t word_count = 0;
    for (size_t i = 0; i < record->cell_count; i++) {
        const sl_text name = normalize_name(record->cells[i]);
        if (name.len) unordered_hash += sl_hash_name(name);
        word_count += name.len > 1;
    }
    return word_count > 1 && unordered_hash == filter->unordered_hash;
}

sl_header_repeat sl_detect_repeated_header(const sl_table_layout *layout, const sl_header_filter *filter,
                                           const sl_raw_record *record, size_t first_index) {
    const sl_text cell = record->cells[first_index];
    if (record->cell_count < layout->named_count || !sl_may_be_header(filter, cell)) return SL_NO_REPEAT;
    /* A single-column header must match exactly: under `status`, `Status` may be a value. */
    if (layout->named_count == 1 && layout->header_line &&
        !sl_text_equal(cell, sl_text_from_cstr(layout->headers.items[0])))
        return SL_NO_REPEAT;
    for (size_t i = 0; i < record->cell_count; i++)
        if (!matches_header(record->cells[i], i < layout->named_count ? layout->headers.items[i] : ""))
            return is_joined_header_row(layout, record) ? SL_REPEATED
                   : is_reordered(filter, record)       ? SL_REORDERED
                                                        : SL_NO_REPEAT;
    return SL_REPEATED;
}

bool sl_starts_with_header_name(const sl_table_layout *layout, const sl_raw_record *record) {
    const sl_text cell = record->cells[sl_find_first_filled(record)];
    for (size_t i = 0; i < layout->named_count; i++)
        if (matches_header(cell, layout->headers.items[i])) return true;
    return false;
}
