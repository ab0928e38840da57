/* source_inference.c: groups files into sources and maps their headers to columns. */
#include "base/memory.h"
#include "stage/init/inferred_project.h"
#include "stage/init/name_heuristics.h"

enum { MIN_SIGNIFICANT_HEADERS = 4 }; /* fewer headers, such as id and name, may match by chance */

static bool has_same_names(sl_names a, sl_names b) {
    for (size_t i = 0; a.count == b.count && i < a.count; i++)
        if (strcmp(a.items[i], b.items[i]) != 0) return false;
    return a.count == b.count;
}

static bool is_same_setting(const char *a, const char *b) { return a && b ? strcmp(a, b) == 0 : a == b; }

/* A file matches if it has the table's stable words and most of its headers, or its subject word and all headers. Sets
 * header_indexes[i] to the header index of column i, or SL_NAME_NOT_FOUND. */
static bool matches_table(const sl_inferred_table *table, const sl_profiled_file *file, sl_names words,
                          int32_t *header_indexes) {
    const bool same_name = has_same_names(words, table->name_words);
    if (file->headerless != table->files[0].headerless) return false;
    if (!is_same_setting(table->source.sheet, file->sheet) || !is_same_setting(table->source.encoding, file->encoding))
        return false;
    if (!same_name &&
        (file->headerless || strcmp(sl_find_subject_word(words), sl_find_subject_word(table->name_words)) != 0))
        return false;
    if (has_same_names(file->headers, table->files[0].headers)) {
        for (size_t i = 0; i < table->column_count; i++)
            header_indexes[i] = i < file->headers.count ? (int32_t)i : SL_NAME_NOT_FOUND;
        return same_name || file->headers.count >= MIN_SIGNIFICANT_HEADERS;
    }
    size_t shared_count = 0;
    for (size_t i = 0; i < table->column_count; i++) {
        header_indexes[i] = sl_source_find_column(&table->source, file->headers, table->columns[i].name);
        if (header_indexes[i] == SL_NAME_AMBIGUOUS) return false;
        shared_count += header_indexes[i] >= 0;
    }
    const size_t max_count = SL_MAX(table->column_count, file->headers.count);
    return !file->headerless && (same_name ? 2 * shared_count > max_count
                                           : shared_count == max_count && shared_count >= MIN_SIGNIFICANT_HEADERS);
}

/* Returns the alias text for header `index`: its name if unambiguous, else with an ordinal, as in Amount#2. */
static const char *make_header_reference(sl_names headers, size_t index, sl_arena *arena) {
    char *header = sl_arena_copy_string(arena, headers.items[index]);
    const bool has_both_quotes = strchr(header, '"') && strchr(header, '\'');
    for (char *p = header; *p; p++)
        if ((uint8_t)*p < ' ' || (*p == '"' && has_both_quotes) || (*p == '|' && p[1] == ' ')) *p = ' ';
    if (*header && sl_name_find(headers, header) == (int32_t)index) return header;
    size_t count = 0;
    for (size_t i = 0; i <= index; i++) count += sl_name_equal(headers.items[i], header);
    for (int width = 1;; width++) { /* if a header is literally #1, the ordinal is written #01 */
        const char *reference = sl_arena_printf(arena, "%s#%0*zu", header, width, count);
        if (!sl_names_contain(headers, reference)) return reference;
    }
}

static sl_inferred_column *add_column(sl_inferred_table *table, sl_names headers, size_t index, sl_arena *arena) {
    sl_source *source = &table->source;
    sl_names words = sl_split_name(sl_text_from_cstr(headers.items[index]), arena);
    if (words.count == 0) sl_names_add(&words, sl_arena_printf(arena, "column_%zu", index + 1), arena);
    sl_inferred_column *column = SL_ARENA_APPEND(arena, table->columns, table->column_count);
    column->name = sl_make_unique_name(words, source->known_names, arena);
    column->hints = sl_get_name_hints(column->name, arena);
    sl_names_add(&source->known_names, column->name, arena);
    sl_alias *alias = SL_ARENA_APPEND(arena, source->aliases, source->alias_count);
    alias->name = column->name;
    sl_names_add(&alias->headers, make_header_reference(headers, index, arena), arena);
    return column;
}

void sl_assign_file_to_table(sl_inferred_project *project, const sl_profiled_file *file,
                             const sl_column_profile *profiles) {
    sl_arena *arena = &project->arena;
    sl_arena scratch = {};
    const sl_names words = sl_get_stable_words(file->name, arena, &(const char *){});
    sl_inferred_table *table = nullptr;
    int32_t *header_indexes = nullptr;
    for (size_t i = 0; i < project->table_count && !table; i++) {
        header_indexes = sl_arena_alloc_array(&scratch, project->tables[i].column_count, sizeof *header_indexes);
        if (matches_table(&project->tables[i], file, words, header_indexes)) table = &project->tables[i];
    }
    size_t *column_numbers = sl_arena_alloc(&scratch, file->headers.count, sizeof *column_numbers); /* 1-based */
    for (size_t i = 0; table && i < table->column_count; i++)
        if (header_indexes[i] >= 0) column_numbers[header_indexes[i]] = i + 1;
    if (!table) {
        table = SL_ARENA_APPEND(arena, project->tables, project->table_count);
        table->name_words = words;
        table->source.sheet = file->sheet;
        table->source.encoding = file->encoding;
        if (file->headerless) table->source.header_names = file->headers;
    }
    for (size_t i = 0; i < file->headers.count; i++) {
        sl_inferred_column *column =
            column_numbers[i] ? &table->columns[column_numbers[i] - 1] : add_column(table, file->headers, i, arena);
        sl_column_profile_merge(&column->profile, &profiles[i]);
        column->file_count++;
    }
    *SL_ARENA_APPEND(arena, table->files, table->file_count) = *file;
    table->row_count += file->row_count;
    sl_arena_free(&scratch);
}
