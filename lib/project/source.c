#include "project/source.h"

#include <stdlib.h>

/* Returns 2 if `alias` lists `header` exactly, 1 if it matches after folding, else 0. */
static int score_alias_match(const sl_alias *alias, const char *header) {
    if (sl_names_contain(alias->headers, header)) return 2;
    return sl_name_find(alias->headers, header) != SL_NAME_NOT_FOUND;
}

/* Returns the first alias with the highest score for `header`, or NULL. */
static const sl_alias *find_alias_by_header(const sl_source *source, const char *header) {
    const sl_alias *best = nullptr;
    int best_score = 0;
    for (size_t i = 0; i < source->alias_count && best_score < 2; i++) {
        const int score = score_alias_match(&source->aliases[i], header);
        if (score <= best_score) continue;
        best_score = score;
        best = &source->aliases[i];
    }
    return best;
}

const char *sl_source_resolve_alias(const sl_source *source, const char *header) {
    const sl_alias *alias = find_alias_by_header(source, header);
    return alias ? alias->name : header;
}

static const sl_alias *find_alias_by_name(const sl_source *source, const char *column) {
    for (size_t i = 0; i < source->alias_count; i++)
        if (strcmp(source->aliases[i].name, column) == 0) return &source->aliases[i];
    for (size_t i = 0; i < source->alias_count; i++)
        if (sl_name_equal(source->aliases[i].name, column)) return &source->aliases[i];
    for (size_t i = 0; i < source->alias_count; i++)
        if (sl_name_is_truncation(column, source->aliases[i].name)) return &source->aliases[i];
    return nullptr;
}

/* Returns how well `header` matches `column`; 0 for no match. `alias` is the column's, or NULL. */
static int score_header(const sl_source *source, const sl_alias *alias, const char *header, const char *column) {
    const int alias_score = alias ? score_alias_match(alias, header) : 0;
    if (alias_score)
        return alias_score == score_alias_match(find_alias_by_header(source, header), header) ? 2 + alias_score : 0;
    if (!sl_name_equal(header, column)) return 0;
    const sl_alias *best_alias = find_alias_by_header(source, header);
    if (strcmp(header, column) == 0) return best_alias && score_alias_match(best_alias, header) == 2 ? 0 : 2;
    return best_alias ? 0 : 1;
}

/* Resolves `reference`: `Amount#2` is the second header named Amount, and `#1` the first unnamed header. */
static int32_t find_by_ordinal(sl_names headers, const char *reference) {
    const char *suffix = strrchr(reference, '#');
    if (!suffix || !suffix[1] || suffix[1 + strspn(suffix + 1, "0123456789")] || sl_names_contain(headers, reference))
        return SL_NAME_NOT_FOUND;
    sl_arena arena = {};
    const char *name = sl_arena_strdup(&arena, sl_make_text(reference, (size_t)(suffix - reference)));
    unsigned long remaining = strtoul(suffix + 1, nullptr, 10);
    int32_t index = SL_NAME_NOT_FOUND;
    for (size_t i = 0; i < headers.count && remaining; i++)
        if (sl_name_equal(headers.items[i], name) && --remaining == 0) index = (int32_t)i;
    sl_arena_free(&arena);
    return index;
}

static int32_t find_best_header(const sl_source *source, sl_names headers, const char *column) {
    const sl_alias *alias = find_alias_by_name(source, column);
    int32_t index = SL_NAME_NOT_FOUND;
    int best_score = 0;
    for (size_t i = 0; alias && i < alias->headers.count; i++)
        if ((index = find_by_ordinal(headers, alias->headers.items[i])) >= 0) return index;
    for (size_t i = 0; i < headers.count; i++) {
        const int score = score_header(source, alias, headers.items[i], column);
        if (score == 0 || score < best_score) continue;
        index = score > best_score ? (int32_t)i : SL_NAME_AMBIGUOUS;
        best_score = score;
    }
    return index;
}

/* Returns the part of `header` after the last SL_HEADER_SEPARATOR, or all of it. */
static const char *get_lower_name(const char *header) {
    for (const char *separator; (separator = strstr(header, SL_HEADER_SEPARATOR));)
        header = separator + strlen(SL_HEADER_SEPARATOR);
    return header;
}

int32_t sl_source_find_column(const sl_source *source, sl_names headers, const char *column) {
    int32_t index = find_best_header(source, headers, column);
    if (index != SL_NAME_NOT_FOUND) return index;
    sl_arena arena = {};
    sl_names lower_names = {};
    bool is_joined = false;
    for (size_t i = 0; i < headers.count; i++) is_joined |= get_lower_name(headers.items[i]) != headers.items[i];
    for (size_t i = 0; is_joined && i < headers.count; i++)
        sl_names_add(&lower_names,
                     find_alias_by_header(source, headers.items[i]) ? headers.items[i]
                                                                    : get_lower_name(headers.items[i]),
                     &arena);
    if (is_joined) index = find_best_header(source, lower_names, column);
    sl_arena_free(&arena);
    return index == SL_NAME_NOT_FOUND ? sl_name_find_truncated(headers, column) : index;
}
