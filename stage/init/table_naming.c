/* table_naming.c: infers a table's name, and patterns that match its current and future files. */
#include "base/memory.h"
#include "project/project.h"
#include "stage/init/inferred_project.h"
#include "stage/init/name_heuristics.h"
#include "types/locale_words.h"

static bool starts_with_digit(sl_names words, size_t index) {
    return index < words.count && sl_is_digit(*words.items[index]);
}

/* Returns word `index` without trailing digits; empty if the word varies between exports. */
static sl_text get_stable_part(sl_names words, size_t index) {
    sl_text word = sl_text_from_cstr(words.items[index]);
    while (word.len && sl_is_digit(word.data[word.len - 1])) word.len--;
    /* `out` and `set` are months in Portuguese, so a month counts only next to a number or at the end. */
    const bool is_month = sl_get_word_month(sl_find_locale_word(word, &sl_date_words)) &&
                          (words.items[index][word.len] || index + 1 == words.count ||
                           starts_with_digit(words, index + 1) || (index && starts_with_digit(words, index - 1)));
    const bool is_qualifier =
        index && sl_is_word_in_list(word, "copy copia final new old novo nova part parte sample dataset export");
    const bool is_letter = word.len == 1 && words.count > 1;
    return is_month || is_qualifier || is_letter || starts_with_digit(words, index) ? SL_TEXT("") : word;
}

static sl_text strip_extensions(sl_text name) {
    for (bool is_compressed = true; is_compressed;) {
        const char *dot = memrchr(name.data, '.', name.len);
        if (!dot) break;
        is_compressed = sl_is_word_in_list(sl_make_text(dot, (size_t)(name.data + name.len - dot)), ".gz");
        name.len = (uint32_t)(dot - name.data);
    }
    return name;
}

sl_names sl_get_stable_words(const char *file, sl_arena *arena, const char **pattern) {
    sl_names stable = {};
    sl_buffer prefix = {};
    const char *suffix = "*";
    for (const char *end = file + strlen(file); end > file;) {
        const char *slash = memrchr(file, '/', (size_t)(end - file));
        const char *start = slash ? slash + 1 : file;
        const sl_names words = sl_split_name(strip_extensions(sl_make_text(start, (size_t)(end - start))), arena);
        const char *separator = "";
        for (size_t i = 0; i < words.count; i++) {
            const sl_text word = get_stable_part(words, i);
            if (word.len) sl_names_add(&stable, sl_arena_strdup(arena, word), arena);
            if (word.len) sl_buffer_printf(&prefix, "%s%.*s", separator, SL_TEXT_ARGS(word));
            separator = words.items[i][word.len] ? "*" : "_";
        }
        if (stable.count) break;
        suffix = "*/*";
        end = slash ? slash : file;
    }
    *pattern = sl_arena_printf(arena, "%s%s", sl_buffer_to_string(&prefix), stable.count ? suffix : "*");
    sl_buffer_free(&prefix);
    return stable;
}

static void add_pattern(sl_source *source, const char *pattern, sl_arena *arena) {
    if (!sl_names_contain(source->patterns, pattern)) sl_names_add(&source->patterns, pattern, arena);
}

static void infer_table_name(sl_inferred_table *table, sl_names *used_names, sl_arena *arena) {
    sl_names common = table->name_words;
    for (size_t i = 0; i < table->file_count; i++) {
        const char *pattern = nullptr;
        const sl_names words = sl_get_stable_words(table->files[i].name, arena, &pattern);
        add_pattern(&table->source, pattern, arena);
        size_t count = 0;
        while (count < SL_MIN(common.count, words.count) && strcmp(common.items[count], words.items[count]) == 0)
            count++;
        common.count = count;
    }
    const char *subject = sl_find_subject_word(table->name_words);
    if (!common.count && *subject) common = (sl_names){.items = &subject, .count = 1};
    const sl_names sheet_words =
        sl_split_name(sl_text_from_cstr(table->source.sheet ? table->source.sheet : ""), arena);
    sl_names words = {};
    /* These prefixes are reserved for internal tables of the warehouse. */
    if (!common.count || sl_is_word_in_list(sl_text_from_cstr(common.items[0]), "sqlite pg sluice"))
        sl_names_add(&words, "exports", arena);
    for (size_t i = 0; i < common.count; i++) sl_names_add(&words, common.items[i], arena);
    for (size_t i = 0; i < sheet_words.count; i++) sl_names_add(&words, sheet_words.items[i], arena);
    table->source.name = sl_make_unique_name(words, *used_names, arena);
    sl_names_add(used_names, table->source.name, arena);
}

/* Returns a pattern for `file` only, with ? for each character that is special in config or in a pattern. */
static const char *make_exact_pattern(const char *file, sl_arena *arena) {
    char *pattern = sl_arena_copy_string(arena, file);
    for (char *p = pattern; *p; p++)
        if ((uint8_t)*p < ' ' || strchr("*[]\\|\"';#,=", *p) || (*p == ' ' && (p == pattern || !p[1]))) *p = '?';
    return pattern;
}

static bool has_file(const sl_inferred_table *table, const char *name) {
    for (size_t i = 0; i < table->file_count; i++)
        if (strcmp(table->files[i].name, name) == 0) return true;
    return false;
}

/* Replaces the table's patterns with its file names. Returns false if that was already done. */
static bool use_exact_patterns(sl_inferred_table *table, sl_arena *arena) {
    if (table->has_exact_patterns) return false;
    table->source.patterns = (sl_names){};
    for (size_t i = 0; i < table->file_count; i++)
        add_pattern(&table->source, make_exact_pattern(table->files[i].name, arena), arena);
    return table->has_exact_patterns = true;
}

/* If `file` matches the wrong table or misses `owner`, switches the affected tables to exact patterns. Returns whether
 * any changed. `owner` is NULL for a file that belongs to no table. */
static bool repair_file_match(sl_inferred_project *inferred, const sl_project *project, const char *file,
                              sl_inferred_table *owner) {
    const sl_source **matches = sl_alloc(project->source_count, sizeof(const sl_source *));
    const size_t count = sl_project_match_sources(project, file, matches);
    bool matches_owner = !owner, changed = false;
    for (size_t i = 0; i < count; i++) {
        sl_inferred_table *table = &inferred->tables[matches[i] - project->sources];
        if (table == owner) matches_owner = true;
        else if (!has_file(table, file)) changed |= use_exact_patterns(table, &inferred->arena);
    }
    free(matches);
    return changed || (!matches_owner && use_exact_patterns(owner, &inferred->arena));
}

static bool repair_patterns(sl_inferred_project *inferred) {
    const size_t count = inferred->table_count;
    sl_project project = {.sources = sl_alloc(count, sizeof(sl_source)), .source_count = count};
    for (size_t i = 0; i < count; i++) project.sources[i] = inferred->tables[i].source;
    sl_project_index_patterns(&project);
    bool changed = false;
    for (sl_inferred_table *table = inferred->tables; table < inferred->tables + count; table++)
        for (size_t i = 0; i < table->file_count; i++)
            changed |= repair_file_match(inferred, &project, table->files[i].name, table);
    for (size_t i = 0; i < inferred->excluded_files.count; i++)
        changed |= repair_file_match(inferred, &project, inferred->excluded_files.items[i], nullptr);
    sl_multimap_free(&project.sources_by_prefix);
    free(project.sources);
    return changed;
}

void sl_infer_table_names(sl_inferred_project *project) {
    sl_names used_names = {};
    for (size_t i = 0; i < project->table_count; i++)
        infer_table_name(&project->tables[i], &used_names, &project->arena);
    while (repair_patterns(project)) continue;
}
