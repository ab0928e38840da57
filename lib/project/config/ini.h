/* ini.h: parses config files and .env into entries, and entries into typed values. Results are allocated in the
 * caller's arena. Errors are SL_BAD_SETUP, with file and line. */
#pragma once
#include "project/source.h"

enum { SL_INI_MAX_BYTES = 1 << 20 };

typedef struct {
    const char *section; /* "" before the first section */
    int64_t section_line;
    sl_config_entry setting; /* continuation lines are joined by one LF per source line */
} sl_ini_entry;

typedef struct {
    sl_ini_entry *items;
    size_t count;
} sl_ini;

/* If `multiline`, a line indented further than its key continues the value. No message quotes a line. */
[[nodiscard]] bool sl_ini_parse(const char *text, const char *path, bool multiline, sl_arena *arena, sl_ini *out,
                                sl_error *err);
/* A missing file has no entries. */
[[nodiscard]] bool sl_ini_read(const char *path, bool multiline, sl_arena *arena, sl_ini *out, sl_error *err);

#define sl_ini_fail(setting, err, ...) sl_fail_setup(err, (setting)->file, (setting)->line, __VA_ARGS__)
/* Return the index of the entry's section or key in `valid_names`; negative with *err set. */
int32_t sl_ini_find_section(const sl_ini_entry *entry, sl_names valid_names, sl_error *err);
int32_t sl_ini_find_key(const sl_ini_entry *entry, sl_names valid_names, sl_error *err);
/* Fails if an earlier entry has the same section and key as entry `index`. */
[[nodiscard]] bool sl_ini_check_unique(sl_ini ini, size_t index, sl_error *err);

typedef enum {
    SL_INI_NAMES,    /* keywords and names: a comment may follow, and a line break separates like | */
    SL_INI_VERBATIM, /* text from exports: no trailing comments, and a line break is a space */
} sl_ini_style;

/* Splits the value at |. Items are trimmed and unquoted, and empty ones are dropped. The whole list may be in one pair
 * of quotes, as in "a | b". */
[[nodiscard]] bool sl_ini_parse_list(const sl_config_entry *setting, sl_ini_style style, sl_arena *arena, sl_names *out,
                                     sl_error *err);
/* Parses a list of exactly one item. Returns NULL with *err set on failure. */
const char *sl_ini_parse_item(const sl_config_entry *setting, sl_ini_style style, sl_arena *arena, sl_error *err);
/* Returns the index of the value in `choices`, ignoring case; negative with *err set. */
int32_t sl_ini_parse_choice(const sl_config_entry *setting, sl_names choices, sl_arena *arena, sl_error *err);
[[nodiscard]] bool sl_ini_parse_boolean(const sl_config_entry *setting, sl_arena *arena, bool *out, sl_error *err);

/* For hints: return the text that the parser reads back as a key that matches `name`, or as the list `items`. */
const char *sl_ini_format_key(const char *name, sl_arena *arena);
const char *sl_ini_format_list(sl_names items, sl_arena *arena);
