#include "transform/scan/header_hints.h"

#include "base/memory.h"
#include "project/config/ini.h"

enum { MAX_LISTED_HEADERS = 12 };

/* Returns the non-empty headers that map to no column. Sets *has_mapped_header if any other does. */
static sl_names list_unmapped_headers(sl_scanner *scanner, const sl_input *input, bool *has_mapped_header) {
    bool *is_mapped = sl_arena_alloc(&scanner->arena, input->headers.count, sizeof *is_mapped);
    for (size_t i = 0; i < scanner->plan->input_column_count; i++)
        if (input->scan->header_indexes[i] >= 0) *has_mapped_header = is_mapped[input->scan->header_indexes[i]] = true;
    sl_names unmapped = {};
    for (size_t i = 0; i < input->headers.count; i++)
        if (!is_mapped[i] && input->headers.items[i][0])
            sl_names_add(&unmapped, input->headers.items[i], &scanner->arena);
    return unmapped;
}

/* Whether `part` is the first or last words of `name`, as `price` is of `Unit Price`. */
static bool is_affix(const char *part, const char *name, sl_arena *arena) {
    for (const char *gap = name; (gap = strpbrk(gap, " _-.(")); gap++)
        if (sl_name_equal(part, gap) ||
            sl_name_equal(part, sl_arena_strdup(arena, sl_make_text(name, (size_t)(gap - name)))))
            return true;
    return false;
}

/* Whether `part` is `name` without some of its inner letters, as `qty` is of `quantity`. */
static bool is_contraction(const char *part, const char *name, sl_arena *arena) {
    part = sl_name_fold(sl_text_from_cstr(part), arena);
    name = sl_name_fold(sl_text_from_cstr(name), arena);
    if (strlen(part) < 3 || *part != *name || part[strlen(part) - 1] != name[strlen(name) - 1] ||
        strpbrk(part + 1, "aeiou0123456789"))
        return false;
    for (; *name; name++) part += *part == *name;
    return !*part;
}

static bool are_similar(const char *a, const char *b) {
    sl_arena arena = {};
    const bool is_similar = sl_name_is_typo(a, b) || is_affix(a, b, &arena) || is_affix(b, a, &arena) ||
                            is_contraction(a, b, &arena) || is_contraction(b, a, &arena);
    sl_arena_free(&arena);
    return is_similar;
}

/* Returns the only item of `names` that is similar to `name`; NULL if there are none or several. */
static const char *find_similar_name(sl_names names, const char *name) {
    const char *found = nullptr;
    for (size_t i = 0; i < names.count; i++) {
        if (!are_similar(names.items[i], name)) continue;
        if (found) return nullptr;
        found = names.items[i];
    }
    return found;
}

static sl_value_state parse_header(sl_type type, const char *header, sl_arena *arena) {
    const sl_text cell = sl_text_trim(sl_text_from_cstr(header));
    return cell.len ? sl_value_parse_cell(&type, cell, &(sl_parse_options){}, arena, &(sl_value){}) : SL_NULL;
}

static bool has_data_in_header(const sl_input *input, sl_arena *arena) {
    for (size_t i = 0; i < input->headers.count; i++)
        if (parse_header(sl_make_type(SL_NUMERIC), input->headers.items[i], arena) == SL_PRESENT ||
            parse_header(sl_make_type(SL_DATE), input->headers.items[i], arena) == SL_PRESENT)
            return true;
    return false;
}

/* Returns the table's columns if they fit the cells of the first row in number and type; else no names. */
static sl_names match_columns_by_position(const sl_table *table, sl_names cells, sl_arena *arena) {
    sl_names names = {};
    for (const sl_column *column = table->columns; column < table->columns + table->column_count; column++) {
        if (table->column_count > cells.count && column->default_kind >= SL_DEFAULT_VOLATILE) continue;
        if (names.count == cells.count || parse_header(column->type, cells.items[names.count], arena) >= SL_INVALID)
            return (sl_names){};
        sl_names_add(&names, column->name, arena);
    }
    return names.count == cells.count ? names : (sl_names){};
}

static const char *format_header_fix(sl_scanner *scanner, const sl_input *input) {
    sl_arena *arena = &scanner->arena;
    const sl_names names = match_columns_by_position(scanner->plan->table, input->headers, arena);
    return sl_arena_printf(arena,
                           "Its first row looks like data. If the file has no header, add `header = %s` under [source] "
                           "in %s, with the names of its %zu columns in the file's order.",
                           names.count ? sl_ini_format_list(names, arena) : "NAME | NAME | ...", input->source->file,
                           input->headers.count);
}

/* Sets *first_header to the first header that it suggests. */
static const char *format_alias_fix(const sl_source *source, sl_names columns, sl_names headers, sl_arena *arena,
                                    const char **first_header) {
    sl_names lines = {};
    for (size_t i = 0; i < columns.count; i++) {
        const char *header = find_similar_name(headers, columns.items[i]);
        if (!header || !find_similar_name(columns, header)) continue;
        if (!lines.count) *first_header = header;
        sl_names_add(&lines,
                     sl_arena_printf(arena, "`%s = %s`", sl_ini_format_key(columns.items[i], arena),
                                     sl_ini_format_list((sl_names){&header, 1}, arena)),
                     arena);
    }
    if (!lines.count)
        return sl_arena_printf(arena, "If a column has another name, add COLUMN = HEADER under [columns] in %s.",
                               source->file);
    return sl_arena_printf(arena, "If the similar header is that column, add %s under [columns] in %s.",
                           sl_names_join(lines, " and ", arena), source->file);
}

static const char *format_optional_fix(const sl_source *source, sl_names columns, sl_arena *arena) {
    sl_names optional = {};
    for (size_t i = 0; i < source->optional.count; i++) sl_names_add(&optional, source->optional.items[i], arena);
    for (size_t i = 0; i < columns.count; i++) sl_names_add(&optional, columns.items[i], arena);
    return sl_arena_printf(arena, "If files may lack \"%s\", set `optional = %s` under [source] in %s.",
                           sl_names_join(columns, "\", \"", arena), sl_ini_format_list(optional, arena), source->file);
}

void sl_hold_for_missing_columns(sl_scanner *scanner, const sl_input *input, sl_names columns, size_t optional_count,
                                 const char *description) {
    sl_arena *arena = &scanner->arena;
    bool has_mapped_header = false;
    const sl_names unmapped = list_unmapped_headers(scanner, input, &has_mapped_header);
    const char *suggested = "";
    sl_cause cause = {.rule = "missing_column",
                      .column = columns.items[0],
                      .message = sl_arena_printf(arena, "the file has %s", description)};
    if (!has_mapped_header && has_data_in_header(input, arena)) {
        cause.fix = format_header_fix(scanner, input);
    } else {
        const sl_names listed = {unmapped.items, SL_MIN(unmapped.count, (size_t)MAX_LISTED_HEADERS)};
        const sl_names optional = {columns.items + columns.count - optional_count, optional_count};
        if (has_mapped_header && listed.count)
            cause.message =
                sl_arena_printf(arena, "%s; its unused headers are \"%s\"%s", cause.message,
                                sl_names_join(listed, "\", \"", arena), listed.count < unmapped.count ? ", …" : "");
        cause.fix =
            sl_arena_printf(arena, "%s %s", format_alias_fix(input->source, columns, unmapped, arena, &suggested),
                            optional.count ? format_optional_fix(input->source, optional, arena)
                                           : "Otherwise export the file again with every column.");
    }
    sl_hold_input(scanner, input, cause, (sl_example){.value = sl_text_from_cstr(suggested)});
}
