/* env.c: parses .env in the usual dotenv syntax, without expansion or command substitution. The file holds secrets, so
 * no message quotes it. */
#include <stdlib.h>

#include "project/config/ini.h"
#include "project/project.h"

static bool is_value_end(const char *rest) {
    rest += strspn(rest, " \t");
    return !*rest || *rest == '#';
}

/* Returns NULL for an unterminated quote, and `text` unchanged if more follows the closing quote. */
static const char *unquote_value(const char *text, sl_arena *arena) {
    if (*text == '"' || *text == '\'') {
        char *value = sl_arena_alloc_bytes(arena, strlen(text));
        char *out = value;
        const char *in = text + 1;
        for (; *in && *in != *text; in++) {
            if (*text == '"' && *in == '\\' && (in[1] == '"' || in[1] == '\\')) in++;
            *out++ = *in;
        }
        *out = '\0';
        if (!*in) return nullptr;
        return is_value_end(in + 1) ? value : text;
    }
    size_t len = 0;
    while (text[len] && !(text[len] == '#' && (len ? strchr(" \t", text[len - 1]) != nullptr : text[1] == ' '))) len++;
    return sl_arena_strdup(arena, sl_text_trim(sl_make_text(text, len)));
}

static const char *get_variable_name(const sl_config_entry *setting) {
    const size_t word_length = strcspn(setting->name, " \t");
    const bool exported = word_length == strlen("export") && strncmp(setting->name, "export", word_length) == 0;
    return exported ? setting->name + word_length + strspn(setting->name + word_length, " \t") : setting->name;
}

static bool is_well_formed(const sl_config_entry *setting, const char *variable) {
    const bool is_bare_url =
        strncmp(setting->text, "//", 2) == 0 && strncmp(variable, "postgres", strlen("postgres")) == 0;
    return !is_bare_url &&
           !variable[strspn(variable, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-")];
}

bool sl_env_get_value(const char *name, sl_arena *arena, const char **out, sl_error *err) {
    *out = getenv(name);
    if (*out) return true;
    sl_ini lines;
    if (!sl_ini_read(SL_ENV_FILE, false, arena, &lines, err)) return false;
    const sl_config_entry *typo = nullptr;
    for (size_t i = 0; i < lines.count; i++) {
        const sl_config_entry *setting = &lines.items[i].setting;
        const char *variable = get_variable_name(setting);
        if (!is_well_formed(setting, variable))
            return sl_ini_fail(setting, err, "this line is not of the form NAME=value");
        if (strcmp(variable, name) != 0) {
            if (sl_name_equal(variable, name) || sl_name_is_typo(variable, name)) typo = setting;
        } else if (!(*out = unquote_value(setting->text, arena))) {
            return sl_ini_fail(setting, err, "the quote that opens the value of %s is not closed on its line", name);
        }
    }
    if (*out || !typo) return true;
    sl_ini_fail(typo, err, "%s is not set, and this line sets a name much like it", name);
    return sl_fail_hint(err, "Did you mean %s?", name);
}
