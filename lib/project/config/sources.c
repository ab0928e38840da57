/* sources.c: the keys of [source], [columns] and [pipeline]. */
#include <ctype.h>

#include "base/encoding.h"
#include "base/memory.h"
#include "project/config/config.h"
#include "project/row_pattern.h"
#include "types/interval.h"

enum {
    FILES,
    DATES,
    DECIMAL,
    ENCODING,
    DELIMITER,
    SHEET,
    MERGED,
    CONVERT,
    HEADER,
    NULLS,
    FILL_DOWN,
    FILL_WITHIN,
    OPTIONAL,
    OVERFLOW,
    SHORT_ROWS,
    SKIP_ROWS,
    MAX_REJECTED,
    MODE,
    OVERLAP,
    MAX_SHRINK,
    PARTS,
    EXPECT_EVERY,
    IGNORE,
    TIMEZONE
};

/* All keys are valid in [pipeline], and all but ignore in [source]. */
static const char *const keys[] = {
    [FILES] = "files",
    [DATES] = "dates",
    [DECIMAL] = "decimal",
    [ENCODING] = "encoding",
    [DELIMITER] = "delimiter",
    [SHEET] = "sheet",
    [MERGED] = "merged",
    [CONVERT] = "convert",
    [HEADER] = "header",
    [NULLS] = "nulls",
    [FILL_DOWN] = "fill_down",
    [FILL_WITHIN] = "fill_within",
    [OPTIONAL] = "optional",
    [OVERFLOW] = "overflow",
    [SHORT_ROWS] = "short_rows",
    [SKIP_ROWS] = "skip_rows",
    [MAX_REJECTED] = "max_rejected",
    [MODE] = "mode",
    [OVERLAP] = "overlap",
    [MAX_SHRINK] = "max_shrink",
    [PARTS] = "parts",
    [EXPECT_EVERY] = "expect_every",
    [IGNORE] = "ignore",
    [TIMEZONE] = "timezone",
};

enum { DEFAULT_MAX_REJECTED = 2000, MAX_HEADER_LINE = 1000000, MAX_HEADER_LINE_COUNT = 10 };

static bool read_patterns(const sl_config_entry *setting, sl_arena *arena, sl_names *patterns, sl_error *err) {
    if (!sl_ini_parse_list(setting, SL_INI_NAMES, arena, patterns, err)) return false;
    if (patterns->count == 0) return sl_ini_fail(setting, err, "\"%s\" has no value", setting->name);
    for (size_t i = 0; i < patterns->count; i++) {
        char *pattern = sl_arena_copy_string(arena, patterns->items[i]);
        if (strpbrk(pattern, ",;") && strchr(pattern, '*') != strrchr(pattern, '*'))
            return sl_ini_fail(setting, err, "\"%s\" looks like several patterns", pattern) ||
                   sl_fail_hint(err, "The items of a list are separated by |.");
        for (char *slash = pattern; (slash = strchr(slash, '\\'));) *slash = '/';
        if (strncmp(pattern, "./", 2) == 0) pattern += 2;
        if (strncmp(pattern, SL_EXPORTS_DIRECTORY "/", sizeof SL_EXPORTS_DIRECTORY) == 0)
            pattern += sizeof SL_EXPORTS_DIRECTORY;
        const bool is_directory = *pattern && pattern[strlen(pattern) - 1] == '/';
        patterns->items[i] = is_directory ? sl_arena_printf(arena, "%s*", pattern) : pattern;
    }
    return true;
}

static bool read_encoding(const sl_config_entry *setting, sl_arena *arena, sl_source *source, sl_error *err) {
    if (!(source->encoding = sl_ini_parse_item(setting, SL_INI_NAMES, arena, err))) return false;
    if (sl_name_equal(source->encoding, "latin-1")) source->encoding = "ISO-8859-1";
    if (sl_name_equal(source->encoding, "utf-8-sig")) source->encoding = "UTF-8";
    sl_converter converter = sl_converter_open(source->encoding);
    const bool is_supported = converter != nullptr;
    sl_converter_close(converter);
    /* A suffix such as //IGNORE would drop bytes silently. */
    if (is_supported && !strchr(source->encoding, '/')) return true;
    sl_ini_fail(setting, err, "there is no encoding \"%s\"", source->encoding);
    return sl_fail_hint(err, "Usual ones are UTF-8, WINDOWS-1252 and UTF-16LE; iconv -l lists them all.");
}

static bool read_delimiter(const sl_config_entry *setting, sl_arena *arena, sl_source *source, sl_error *err) {
    static const char *const names[] = {"tab", "\\t", "comma", "semicolon", "pipe", "space"};
    static const char characters[] = "\t\t,;| ";
    const bool is_pipe = setting->text[0] == '|' && (!setting->text[1] || isblank((unsigned char)setting->text[1]));
    const char *word = is_pipe ? "|" : sl_ini_parse_item(setting, SL_INI_NAMES, arena, err);
    if (word && !word[1] && *word != '"' && isascii(*word) && !isalnum(*word)) {
        source->delimiter = *word;
        return true;
    }
    const int32_t index = word && word[1] ? sl_name_find(SL_NAMES(names), word) : SL_NAME_NOT_FOUND;
    if (index >= 0) source->delimiter = characters[index];
    else if (word) sl_ini_fail(setting, err, "\"%s\" cannot be a delimiter", word);
    return index >= 0 || sl_fail_hint(err, "Write one ASCII punctuation mark, such as ; or |, or the word tab.");
}

static bool read_header(const sl_config_entry *setting, sl_arena *arena, sl_source *source, sl_error *err) {
    static const char *const booleans[] = {"yes", "no", "true", "false", "none"};
    sl_names items;
    source->header_line = source->header_last_line = 0;
    source->header_names = (sl_names){};
    if (!sl_ini_parse_list(setting, SL_INI_NAMES, arena, &items, err)) return false;
    char *end = nullptr;
    const long long number = items.count == 1 ? strtoll(items.items[0], &end, 10) : 0;
    if (end && !*end && number >= 1 && number <= MAX_HEADER_LINE) {
        source->header_line = number;
        return true;
    }
    const char *dash = end && number > 0 ? end + strspn(end, " ") : "";
    if (*dash == '-' && dash[1] && !dash[1 + strspn(dash + 1, " 0123456789")]) {
        source->header_line = number;
        source->header_last_line = strtoll(dash + 1, nullptr, 10);
        if (number < MAX_HEADER_LINE && source->header_last_line > number &&
            source->header_last_line - number < MAX_HEADER_LINE_COUNT)
            return true;
        return sl_ini_fail(setting, err, "\"header\" cannot be \"%s\"", setting->text) ||
               sl_fail_hint(err, "Give the header's first and last line, at most %d lines, as in 1-2.",
                            MAX_HEADER_LINE_COUNT);
    }
    if (items.count > 1 || (end && *end && !strpbrk(end, ",;") && sl_name_find(SL_NAMES(booleans), end) < 0)) {
        if (!sl_ini_parse_list(setting, SL_INI_VERBATIM, arena, &source->header_names, err)) return false;
        size_t pipe_count = 0;
        for (const char *p = setting->text; *p; p++) pipe_count += *p == '|';
        if (pipe_count < source->header_names.count || strpbrk(setting->text, "\"'")) return true;
        return sl_ini_fail(setting, err, "\"header\" leaves a column without a name") ||
               sl_fail_hint(err, "Name every column, even one that no table uses.");
    }
    sl_ini_fail(setting, err, "\"header\" cannot be \"%s\"", setting->text);
    return sl_fail_hint(err, "Give the header's line, from 1; or for a file with none, its columns: id | name | city.");
}

static bool read_nulls(const sl_config_entry *setting, sl_arena *arena, sl_source *source, sl_error *err) {
    const char *comment = strstr(setting->text, " ; ");
    if (!comment) comment = strstr(setting->text, " # ");
    if (comment && !strpbrk(setting->text, "\"'") && comment[-1] != '|' && comment[3] != '|')
        return sl_ini_fail(setting, err, "it is not clear whether \"%s\" is a comment", comment + 1) ||
               sl_fail_hint(err, "Give a comment a line of its own, or put the text in quotes.");
    return sl_ini_parse_list(setting, SL_INI_VERBATIM, arena, &source->nulls, err);
}

static bool read_percentage(const sl_config_entry *setting, sl_arena *arena, uint32_t *hundredths, sl_error *err) {
    const char *word = sl_ini_parse_item(setting, SL_INI_NAMES, arena, err);
    if (!word) return false;
    char *digits = sl_arena_copy_string(arena, word);
    char *end = strchr(digits, ',');
    if (end) *end = '.';
    const double percent = strtod(digits, &end);
    const sl_text unit = sl_text_trim(sl_text_from_cstr(end));
    /* Without %, 0.5 or 1 could be a fraction or a percentage. */
    const bool is_unambiguous = sl_text_equal(unit, SL_TEXT("%")) || (unit.len == 0 && (percent == 0 || percent > 1));
    if (!(end > digits && is_unambiguous && percent >= 0 && percent <= 100))
        return sl_ini_fail(setting, err, "\"%s\" cannot be \"%s\"", setting->name, word) ||
               sl_fail_hint(err, "Write a percentage from 0%% to 100%%, such as 20%%.");
    *hundredths = (uint32_t)((percent * 1000 + 5) / 10);
    return true;
}

/* Returns the index in `choices` plus 1, since enum value 0 means unset; 0 with *err set. */
static int32_t read_enum(const sl_config_entry *setting, sl_names choices, sl_arena *arena, sl_error *err) {
    const int32_t index = sl_ini_parse_choice(setting, choices, arena, err);
    return index < 0 ? 0 : index + 1;
}

/* The text is taken verbatim, since | and quotes are part of the pattern. An empty value overrides [pipeline]. */
static bool read_skip_rows(const sl_config_entry *setting, sl_source *source, sl_error *err) {
    pcre2_code *code = sl_row_pattern_compile(setting->text, err);
    if (!code) return sl_fail_at(err, setting->file, setting->line);
    pcre2_code_free(code);
    source->skip_rows = *setting->text ? setting->text : nullptr;
    return true;
}

static bool read_parts(const sl_config_entry *setting, sl_arena *arena, sl_source *source, sl_error *err) {
    bool has_parts = false;
    if (!sl_ini_parse_boolean(setting, arena, &has_parts, err)) return false;
    source->parts = has_parts ? SL_PARTS_YES : SL_PARTS_NO;
    return true;
}

static bool read_expect_every(const sl_config_entry *setting, sl_arena *arena, sl_source *source, sl_error *err) {
    const char *text = sl_ini_parse_item(setting, SL_INI_NAMES, arena, err);
    if (!text) return false;
    source->inherits_expect_every = !source->name;
    source->expect_every_seconds = SL_EXPECT_NEVER;
    if (sl_name_equal(text, "never")) return true;
    char *end = nullptr;
    const long long count = strtoll(text, &end, 10);
    const sl_time_unit unit = sl_parse_time_unit(sl_text_trim(sl_text_from_cstr(end)));
    if (count < 1 || count > INT32_MAX || unit < SL_UNIT_SECOND || unit > SL_UNIT_YEAR)
        return sl_ini_fail(setting, err, "\"expect_every\" cannot be \"%s\"", text) ||
               sl_fail_hint(err, "Write a whole number and a unit, such as 6 hours, 1 day or 1 month; or never.");
    sl_interval interval = sl_unit_intervals[unit];
    interval.days += interval.months; /* 31 days each, so that a long month is not overdue */
    source->expect_every_seconds = count * (int64_t)(sl_interval_to_microseconds(interval) / 1000000);
    return true;
}

static bool read_key(int32_t key, const sl_config_entry *setting, sl_arena *arena, sl_source *source, sl_error *err) {
    static const char *const orders[] = {"dmy", "mdy", "ymd"};
    static const char *const separators[] = {"point", "comma"};
    static const char *const modes[] = {"changes", "snapshot"};
    static const char *const policies[] = {"reject", "pad"};
    static const char *const overlaps[] = {"merge", "append"};
    static const char *const merged_policies[] = {"fill", "first"};
    switch (key) {
    case FILES: return read_patterns(setting, arena, &source->patterns, err);
    case DATES: return (source->dates = (sl_date_order)read_enum(setting, SL_NAMES(orders), arena, err));
    case DECIMAL: return (source->decimal = (sl_decimal_separator)read_enum(setting, SL_NAMES(separators), arena, err));
    case MODE: return (source->mode = (sl_mode)read_enum(setting, SL_NAMES(modes), arena, err));
    case SHORT_ROWS: return (source->short_rows = (sl_short_rows)read_enum(setting, SL_NAMES(policies), arena, err));
    case SKIP_ROWS: return read_skip_rows(setting, source, err);
    case ENCODING: return read_encoding(setting, arena, source, err);
    case DELIMITER: return read_delimiter(setting, arena, source, err);
    case SHEET: return (source->sheet = sl_ini_parse_item(setting, SL_INI_VERBATIM, arena, err));
    case MERGED: return (source->merged = (sl_merged)read_enum(setting, SL_NAMES(merged_policies), arena, err));
    case CONVERT: return *(source->convert = setting->text) || sl_ini_fail(setting, err, "\"convert\" has no value");
    case HEADER: return read_header(setting, arena, source, err);
    case NULLS: return read_nulls(setting, arena, source, err);
    case FILL_DOWN: return sl_ini_parse_list(setting, SL_INI_NAMES, arena, &source->fill_down, err);
    case FILL_WITHIN: return (source->fill_within = sl_ini_parse_item(setting, SL_INI_NAMES, arena, err));
    case OPTIONAL: return sl_ini_parse_list(setting, SL_INI_NAMES, arena, &source->optional, err);
    case OVERFLOW: return (source->overflow = sl_ini_parse_item(setting, SL_INI_NAMES, arena, err));
    case MAX_REJECTED: return read_percentage(setting, arena, &source->max_rejected, err);
    case MAX_SHRINK: return read_percentage(setting, arena, &source->max_shrink, err);
    case OVERLAP: return (source->overlap = (sl_overlap)read_enum(setting, SL_NAMES(overlaps), arena, err));
    case EXPECT_EVERY: return read_expect_every(setting, arena, source, err);
    case TIMEZONE:
        source->timezone = *setting;
        return (source->timezone.text = sl_ini_parse_item(setting, SL_INI_NAMES, arena, err));
    case PARTS: return read_parts(setting, arena, source, err);
    default: return false;
    }
}

bool sl_config_parse_pipeline(sl_ini ini, sl_arena *arena, sl_source *defaults, sl_config_entry *timezone,
                              sl_names *ignore_patterns, sl_error *err) {
    static const char *const sections[] = {"pipeline"};
    *defaults = (sl_source){.max_rejected = DEFAULT_MAX_REJECTED, .max_shrink = SL_DEFAULT_MAX_SHRINK};
    for (size_t i = 0; i < ini.count; i++) {
        const sl_ini_entry *entry = &ini.items[i];
        if (sl_ini_find_section(entry, SL_NAMES(sections), err) < 0 || !sl_ini_check_unique(ini, i, err)) return false;
        const int32_t key = sl_ini_find_key(entry, SL_NAMES(keys), err);
        if (key == TIMEZONE) *timezone = entry->setting;
        else if (key == IGNORE ? !read_patterns(&entry->setting, arena, ignore_patterns, err)
                               : !read_key(key, &entry->setting, arena, defaults, err))
            return false;
    }
    return true;
}

/* Entries with the same name accumulate their headers in one alias. */
static bool read_alias(const sl_config_entry *setting, sl_arena *arena, sl_source *source, sl_error *err) {
    sl_names headers;
    const sl_config_entry key = {.name = "name", .text = setting->name, .file = setting->file, .line = setting->line};
    const char *name = sl_ini_parse_item(&key, SL_INI_VERBATIM, arena, err);
    if (!name || !sl_ini_parse_list(setting, SL_INI_VERBATIM, arena, &headers, err)) return false;
    if (headers.count == 0)
        return sl_ini_fail(setting, err, "\"%s\" lists no header", name) ||
               sl_fail_hint(err, "Write: %s = A header | Another", name);
    const char *unsplit = sl_ini_parse_item(setting, SL_INI_VERBATIM, arena, &(sl_error){});
    if (unsplit && headers.count > 1) sl_names_add(&headers, unsplit, arena); /* "a | b" may be one header too */
    size_t index = 0;
    while (index < source->alias_count && strcmp(source->aliases[index].name, name) != 0) index++;
    if (index == source->alias_count)
        *SL_ARENA_APPEND(arena, source->aliases, source->alias_count) = (sl_alias){.name = name, .line = setting->line};
    for (size_t i = 0; i < headers.count; i++) sl_names_add(&source->aliases[index].headers, headers.items[i], arena);
    return true;
}

static bool read_source_key(sl_ini ini, size_t index, sl_arena *arena, sl_source *source, sl_error *err) {
    const sl_ini_entry *entry = &ini.items[index];
    const int32_t key = sl_ini_find_key(entry, SL_NAMES(keys), err);
    if (key == IGNORE)
        return sl_ini_fail(&entry->setting, err, "\"%s\" is set for the whole project", keys[key]) ||
               sl_fail_hint(err, "Move it under [pipeline] in " SL_PIPELINE_FILE ".");
    return sl_ini_check_unique(ini, index, err) && read_key(key, &entry->setting, arena, source, err);
}

/* Returns `name`*, with wildcards and slashes in `name` replaced by _. */
static const char *make_default_pattern(const char *name, sl_arena *arena) {
    char *literal = sl_arena_copy_string(arena, name);
    for (char *special = literal; (special = strpbrk(special, "*?[]/"));) *special = '_';
    return sl_arena_printf(arena, "%s*", literal);
}

bool sl_config_parse_source(const sl_config_file *file, sl_arena *arena, sl_source *source, sl_error *err) {
    static const char *const sections[] = {"source", "columns"};
    source->name = file->name;
    source->file = file->path;
    for (size_t i = 0; i < file->ini.count; i++) {
        const int32_t section = sl_ini_find_section(&file->ini.items[i], SL_NAMES(sections), err);
        if (section < 0) return false;
        if (section == 0 ? !read_source_key(file->ini, i, arena, source, err)
                         : !read_alias(&file->ini.items[i].setting, arena, source, err))
            return false;
    }
    if (source->patterns.count == 0) sl_names_add(&source->patterns, make_default_pattern(file->name, arena), arena);
    return true;
}
