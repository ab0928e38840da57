#include "project/config/ini.h"

#include <ini.h>
#include <stdio.h>

#include "base/memory.h"
#include "project/text_file.h"

enum { MAX_ENTRIES = 5000 };

/* State of the inih callbacks. read_line tracks line numbers and continuation lines, since inih passes its handler
 * neither the line number nor whether a value is a continuation or a duplicate. */
typedef struct {
    const char *rest, *path;
    bool multiline;
    int64_t line, section_line;
    size_t indent, key_indent;
    int64_t value_line; /* the last line of `value`; 0 while no key is open */
    sl_buffer value;
    sl_arena *arena;
    sl_ini *out;
    sl_error *err;
    bool failed;
} ini_parser;

static void end_value(ini_parser *p) {
    if (p->value_line)
        p->out->items[p->out->count - 1].setting.text = sl_arena_strdup(p->arena, sl_buffer_to_text(&p->value));
    p->value_line = 0;
    p->value.len = 0;
}

static bool is_comment(sl_text line) { return line.len == 0 || *line.data == '#' || *line.data == ';'; }

/* Rejects text after the closing bracket, which inih would silently drop. */
static void begin_section(ini_parser *p, sl_text line) {
    end_value(p);
    p->section_line = p->line;
    const char *bracket = memchr(line.data, ']', line.len);
    if (!bracket || is_comment(sl_text_trim(sl_make_text(bracket + 1, (size_t)(line.data + line.len - bracket) - 1))))
        return;
    p->failed = true;
    sl_fail_setup(p->err, p->path, p->line, "there is text after the section's name");
    sl_error_set_hint(p->err, "Give each key a line of its own.");
}

static char *read_line(char *buffer, int size, void *context) {
    ini_parser *p = context;
    if (!*p->rest || p->failed) return nullptr;
    const sl_text raw_line = sl_make_text(p->rest, strcspn(p->rest, "\n"));
    sl_text line = sl_text_trim(raw_line);
    p->rest += raw_line.len + (p->rest[raw_line.len] == '\n');
    p->line++;
    p->indent = (size_t)(line.data - raw_line.data);
    if (is_comment(line)) {
        line.len = 0;
    } else if (p->multiline && p->value_line && p->indent > p->key_indent) {
        for (; p->value_line < p->line; p->value_line++) sl_buffer_add_byte(&p->value, '\n');
        sl_buffer_add_text(&p->value, line);
        line.len = 0;
    } else if (*line.data == '[') {
        begin_section(p, line);
    }
    snprintf(buffer, (size_t)size, "%.*s\n", SL_TEXT_ARGS(line));
    return buffer;
}

static int handle_entry(void *context, const char *section, const char *name, const char *value) {
    ini_parser *p = context;
    sl_config_entry setting = {.text = "", .file = p->path, .line = p->line};
    setting.name = sl_arena_strdup(p->arena, sl_text_trim(sl_text_from_cstr(name)));
    end_value(p);
    if (p->out->count == MAX_ENTRIES) {
        p->failed = true;
        sl_ini_fail(&setting, p->err, "the file has more keys than the limit of %d", MAX_ENTRIES);
        return true;
    }
    *SL_ARENA_APPEND(p->arena, p->out->items, p->out->count) =
        (sl_ini_entry){.section = sl_arena_strdup(p->arena, sl_text_trim(sl_text_from_cstr(section))),
                       .section_line = p->section_line,
                       .setting = setting};
    sl_buffer_add_text(&p->value, sl_text_trim(sl_text_from_cstr(value)));
    p->value_line = p->line;
    p->key_indent = p->indent;
    return *setting.name != '\0';
}

bool sl_ini_parse(const char *text, const char *path, bool multiline, sl_arena *arena, sl_ini *out, sl_error *err) {
    ini_use_stack = false;
    ini_allow_realloc = false;
    ini_max_line = ini_initial_alloc = (int)strlen(text) + 3;
    ini_allow_inline_comments = false;
    ini_allow_multiline = false;
    *out = (sl_ini){};
    ini_parser p = {.rest = text, .path = path, .multiline = multiline, .arena = arena, .out = out, .err = err};
    const int error_line = ini_parse_stream(read_line, &p, handle_entry, &p);
    end_value(&p);
    sl_buffer_free(&p.value);
    if (error_line < 0) sl_out_of_memory();
    if (error_line == 0) return !p.failed;
    sl_fail_setup(err, path, error_line, "this line is not of the form name = value");
    return sl_fail_hint(err, "%sA comment starts with #.",
                        multiline ? "Indent a line that continues the one above. " : "");
}

bool sl_ini_read(const char *path, bool multiline, sl_arena *arena, sl_ini *out, sl_error *err) {
    const char *text = nullptr;
    *out = (sl_ini){};
    return sl_text_file_read(path, SL_INI_MAX_BYTES, arena, &text, err) &&
           (!text || sl_ini_parse(text, path, multiline, arena, out, err));
}

int32_t sl_ini_find_section(const sl_ini_entry *entry, sl_names valid_names, sl_error *err) {
    const int32_t index = sl_name_find(valid_names, entry->section);
    if (index >= 0) return index;
    if (*entry->section) {
        sl_ini_fail(&entry->setting, err, "this file can have no section [%s]", entry->section);
        sl_error_set_hint(err, "Did you mean [%s]?", sl_name_find_nearest(valid_names, entry->section));
        err->line = entry->section_line;
    } else {
        sl_ini_fail(&entry->setting, err, "key \"%s\" is in no section", entry->setting.name);
        sl_error_set_hint(err, "Put a line such as [%s] above it.", valid_names.items[0]);
    }
    return index;
}

int32_t sl_ini_find_key(const sl_ini_entry *entry, sl_names valid_names, sl_error *err) {
    const int32_t index = sl_name_find(valid_names, entry->setting.name);
    if (index >= 0) return index;
    sl_ini_fail(&entry->setting, err, "[%s] has no key \"%s\"", entry->section, entry->setting.name);
    sl_hint_nearest(err, valid_names, entry->setting.name);
    return index;
}

bool sl_ini_check_unique(sl_ini ini, size_t index, sl_error *err) {
    const sl_ini_entry *entry = &ini.items[index];
    for (const sl_ini_entry *earlier = ini.items; earlier < entry; earlier++) {
        if (!sl_name_equal(earlier->setting.name, entry->setting.name) ||
            !sl_name_equal(earlier->section, entry->section))
            continue;
        sl_ini_fail(&entry->setting, err, "\"%s\" is already set on line %lld", entry->setting.name,
                    (long long)earlier->setting.line);
        return sl_fail_hint(err, "Keep one of the two lines. The items of a list are separated by |.");
    }
    return true;
}

/* Returns the end of the item that starts at `p`: its separator or the end of the text. */
static const char *find_item_end(const char *p, sl_ini_style style) {
    if (style == SL_INI_VERBATIM) return p + strcspn(p, "|");
    const char *start = p;
    for (; *p && *p != '|' && *p != '\n'; p++)
        if ((*p == ';' || *p == '#') && p > start && strchr(" \t", p[-1])) break;
    return p;
}

/* Returns the byte length of the ASCII or typographic quotation mark at `p`; 0 if there is none. */
static size_t get_quote_length(const char *p) {
    static const char *const quotes[] = {"\"", "'", "\u201C", "\u201D", "\u2018", "\u2019"};
    for (size_t i = 0; i < SL_COUNT(quotes); i++)
        if (strncmp(p, quotes[i], strlen(quotes[i])) == 0) return strlen(quotes[i]);
    return 0;
}

/* Parses a fully quoted item into *item and returns its end; NULL if the item is not fully quoted. */
static const char *parse_quoted_item(const char *start, sl_ini_style style, sl_text *item) {
    const size_t quote_len = get_quote_length(start);
    if (!quote_len) return nullptr;
    const char *close = start + quote_len;
    while (*close && (quote_len == 1 ? *close != *start : get_quote_length(close) != quote_len)) close++;
    if (!*close) return nullptr;
    const char *end = find_item_end(close + quote_len, style);
    *item = sl_make_text(start + quote_len, (size_t)(close - start) - quote_len);
    return sl_text_trim(sl_make_text(close + quote_len, (size_t)(end - close) - quote_len)).len ? nullptr : end;
}

static const char *join_lines(sl_text item, sl_arena *arena) {
    char *copy = sl_arena_strdup(arena, item);
    char *out = copy;
    for (const char *in = copy; *in; in++)
        if (*in != '\n' || in[1] != '\n') *out++ = (char)(*in == '\n' ? ' ' : *in);
    *out = '\0';
    return copy;
}

/* Rejects a key indented by mistake, which would otherwise be parsed as part of the preceding list. */
static bool check_continuation(const sl_config_entry *setting, sl_error *err) {
    const char *second_line = strchr(setting->text, '\n');
    const char *equals = second_line ? strchr(second_line, '=') : nullptr;
    if (!equals) return true;
    sl_ini_fail(setting, err, "this line is indented, so it continues \"%s\", but it looks like a key", setting->name);
    for (const char *p = setting->text; p < equals; p++) err->line += *p == '\n';
    return sl_fail_hint(err, "Remove the indentation, or join the two lines.");
}

static bool split_items(const sl_config_entry *setting, sl_ini_style style, sl_arena *arena, sl_names *out,
                        sl_error *err) {
    *out = (sl_names){};
    if (!check_continuation(setting, err)) return false;
    for (const char *p = setting->text; *p;) {
        sl_text item = {};
        const char *end = parse_quoted_item(p + strspn(p, " \t\n"), style, &item);
        if (!end) {
            end = find_item_end(p, style);
            item = sl_text_trim(sl_make_text(p, (size_t)(end - p)));
        }
        if (item.len) sl_names_add(out, join_lines(item, arena), arena);
        if (*end == ';' || *end == '#') end += strcspn(end, "\n");
        p = end + (*end != '\0');
    }
    return true;
}

bool sl_ini_parse_list(const sl_config_entry *setting, sl_ini_style style, sl_arena *arena, sl_names *out,
                       sl_error *err) {
    if (!split_items(setting, style, arena, out, err)) return false;
    if (out->count != 1 || !strstr(out->items[0], " | ")) return true;
    sl_config_entry unquoted = *setting;
    unquoted.text = out->items[0];
    return split_items(&unquoted, style, arena, out, err);
}

const char *sl_ini_parse_item(const sl_config_entry *setting, sl_ini_style style, sl_arena *arena, sl_error *err) {
    sl_names items;
    if (!split_items(setting, style, arena, &items, err)) return nullptr;
    if (items.count == 1) return items.items[0];
    if (items.count) sl_ini_fail(setting, err, "\"%s\" takes one value, not a list", setting->name);
    else sl_ini_fail(setting, err, "\"%s\" has no value", setting->name);
    sl_error_set_hint(err, "%s",
                      items.count ? "Put a value that has a | in quotes." : "Give it one, or remove the line.");
    return nullptr;
}

int32_t sl_ini_parse_choice(const sl_config_entry *setting, sl_names choices, sl_arena *arena, sl_error *err) {
    const char *word = sl_ini_parse_item(setting, SL_INI_NAMES, arena, err);
    const int32_t index = word ? sl_name_find(choices, word) : SL_NAME_NOT_FOUND;
    if (!word || index >= 0) return index;
    sl_ini_fail(setting, err, "\"%s\" cannot be \"%s\"", setting->name, word);
    sl_error_set_hint(err, "Write one of: %s.", sl_names_join(choices, ", ", arena));
    return index;
}

bool sl_ini_parse_boolean(const sl_config_entry *setting, sl_arena *arena, bool *out, sl_error *err) {
    static const char *const words[] = {"yes", "no", "true", "false", "on", "off", "1", "0"};
    const int32_t index = sl_ini_parse_choice(setting, SL_NAMES(words), arena, err);
    *out = index % 2 == 0;
    return index >= 0 || sl_fail_hint(err, "Write yes or no.");
}

const char *sl_ini_format_key(const char *name, sl_arena *arena) {
    return strpbrk(name, "=:#;[|\"'\n") ? sl_name_fold(sl_text_from_cstr(name), arena) : name;
}

const char *sl_ini_format_list(sl_names items, sl_arena *arena) {
    sl_names formatted = {};
    for (size_t i = 0; i < items.count; i++) {
        const char *item = join_lines(sl_text_from_cstr(items.items[i]), arena);
        const char *quote = !strchr(item, '|') && !get_quote_length(item) ? "" : strchr(item, '"') ? "'" : "\"";
        sl_names_add(&formatted, sl_arena_printf(arena, "%s%s%s", quote, item, quote), arena);
    }
    return sl_names_join(formatted, " | ", arena);
}
