/* source_matching.c: matches an export's file name against the patterns of the sources. */
#include <fnmatch.h>

#include "base/memory.h"
#include "project/project.h"

/* Folds each segment of `text` and keeps the `separators` characters between them. */
static const char *fold_segments(const char *text, const char *separators, sl_arena *arena) {
    sl_buffer folded = {};
    while (*text) {
        const size_t len = strcspn(text, separators);
        /* The "x" prefix stops a segment of only punctuation from folding to itself. */
        const char *part = sl_arena_printf(arena, "x%.*s", (int)len, text);
        sl_buffer_add_string(&folded, sl_name_fold(sl_text_from_cstr(part), arena) + 1);
        text += len;
        if (*text) sl_buffer_add_byte(&folded, *text++);
    }
    return sl_arena_take_buffer(arena, &folded);
}

enum { HEADER_RANK = 3 }; /* of a header, in which a wildcard also matches a slash */

/* One name of an export to match patterns against. */
typedef struct {
    const char *original, *folded;
    size_t rank; /* 2 for the file's name, 1 for its archive's */
} candidate;

typedef struct {
    candidate *items;
    size_t count;
} candidate_list;

/* Adds `path`, then `path` without its extension, and without a second one if the first is .gz. */
static void add_candidates(candidate_list *list, sl_text path, size_t rank, sl_arena *arena) {
    for (size_t stripped_count = 0; stripped_count <= 2; stripped_count++) {
        const char *original = sl_arena_strdup(arena, path);
        *SL_ARENA_APPEND(arena, list->items, list->count) =
            (candidate){.original = original, .folded = fold_segments(original, "/", arena), .rank = rank};
        const char *dot = strrchr(original, '.');
        if (!dot || strchr(dot, '/') || (stripped_count && strcasecmp(path.data + path.len, ".gz") != 0)) break;
        path.len = (uint32_t)(dot - original);
    }
}

static candidate_list list_candidates(const char *file, sl_arena *arena) {
    candidate_list list = {};
    for (const char *start = file;; start = strchr(start, '/') + 1) {
        add_candidates(&list, sl_text_from_cstr(start), 2, arena);
        const char *archive_end = strcasestr(start, ".zip/");
        if (archive_end) add_candidates(&list, sl_make_text(start, (size_t)(archive_end - start) + 4), 1, arena);
        if (!strchr(start, '/')) return list;
    }
}

/* Returns 0 if `pattern` matches none of `names`. The score orders by the name's rank, then the number of literal
 * characters in the pattern, then whether it matches without folding. */
static size_t score_pattern(const char *pattern, candidate_list names, sl_arena *arena) {
    const char *folded = fold_segments(pattern, "*?/", arena);
    const bool foldable = !strchr(pattern, '[') && strcmp(folded, "*") != 0; /* else it would overmatch */
    size_t literal_count = 0;
    for (const char *p = folded; *p; p++) literal_count += *p != '*' && *p != '?';
    size_t best = 0;
    for (const candidate *name = names.items; name < names.items + names.count; name++) {
        const int flags =
            FNM_NOESCAPE | FNM_CASEFOLD | (name->rank == HEADER_RANK || strchr(pattern, '/') ? 0 : FNM_PATHNAME);
        const bool matches_original = fnmatch(pattern, name->original, flags) == 0;
        if (!matches_original && !(foldable && fnmatch(folded, name->folded, flags) == 0)) continue;
        best = SL_MAX(best, name->rank << 24 | literal_count << 1 | matches_original);
    }
    return best;
}

bool sl_match_name_pattern(const char *pattern, const char *name, sl_arena *arena) {
    const char *original = sl_arena_strdup(arena, sl_text_trim(sl_text_from_cstr(name)));
    const candidate names = {original, fold_segments(original, "/", arena), HEADER_RANK};
    return score_pattern(pattern, (candidate_list){(candidate[]){names}, 1}, arena) > 0;
}

void sl_project_index_patterns(sl_project *project) {
    sl_arena arena = {};
    for (size_t i = 0; i < project->source_count; i++) {
        const sl_names patterns = project->sources[i].patterns;
        for (size_t j = 0; j < patterns.count; j++) {
            const char *prefix =
                sl_arena_strdup(&arena, sl_make_text(patterns.items[j], strcspn(patterns.items[j], "*?[")));
            sl_multimap_add(&project->sources_by_prefix, sl_text_from_cstr(fold_segments(prefix, "/", &arena)), i);
        }
    }
    sl_arena_free(&arena);
}

/* Folding maps each character by itself, so a pattern can match only a name that starts with its folded prefix. */
static sl_indexes find_sources_by_prefix(const sl_project *project, candidate_list names, sl_arena *arena) {
    sl_indexes sources = {};
    for (const candidate *name = names.items; name < names.items + names.count; name++)
        for (size_t prefix_len = 0, len = strlen(name->folded); prefix_len <= len; prefix_len++)
            sl_multimap_collect(&project->sources_by_prefix, sl_make_text(name->folded, prefix_len), &sources, arena);
    sl_sort_unique_indexes(&sources);
    return sources;
}

size_t sl_project_match_sources(const sl_project *project, const char *file, const sl_source **out) {
    sl_arena arena = {};
    const candidate_list names = list_candidates(file, &arena);
    size_t count = 0;
    size_t best = 1;
    const sl_indexes sources = find_sources_by_prefix(project, names, &arena);
    for (size_t i = 0; i < sources.count; i++) {
        const sl_source *source = &project->sources[sources.items[i]];
        size_t score = 0;
        for (size_t j = 0; j < source->patterns.count; j++) {
            const size_t pattern_score = score_pattern(source->patterns.items[j], names, &arena);
            score = SL_MAX(score, pattern_score);
        }
        if (score < best) continue;
        if (score > best) count = 0;
        best = score;
        out[count++] = source;
    }
    sl_arena_free(&arena);
    return count;
}

bool sl_project_ignores_file(const sl_project *project, const char *file) {
    sl_arena arena = {};
    const candidate_list names = list_candidates(file, &arena);
    bool is_ignored = false;
    for (size_t i = 0; !is_ignored && i < project->ignore_patterns.count; i++)
        is_ignored = score_pattern(project->ignore_patterns.items[i], names, &arena) > 0;
    sl_arena_free(&arena);
    return is_ignored;
}
