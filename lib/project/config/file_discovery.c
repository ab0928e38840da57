/* file_discovery.c: finds and reads the files under config/. */
#include <dirent.h>
#include <errno.h>

#include "base/memory.h"
#include "project/config/config.h"

static int is_visible(const struct dirent *entry) { return !strchr(".~#", entry->d_name[0]); }

bool sl_config_list_directory(const char *directory, sl_arena *arena, sl_names *out, sl_error *err) {
    struct dirent **entries = nullptr;
    const int count = scandir(directory, &entries, is_visible, alphasort);
    *out = (sl_names){};
    if (count < 0) return errno == ENOENT || sl_fail_errno(err, "cannot list %s", directory);
    for (int i = 0; i < count; i++) {
        sl_names_add(out, sl_arena_copy_string(arena, entries[i]->d_name), arena);
        free(entries[i]);
    }
    free(entries);
    return true;
}

static bool ends_with(const char *name, const char *suffix) {
    return strlen(name) > strlen(suffix) && strcasecmp(name + strlen(name) - strlen(suffix), suffix) == 0;
}

static bool fail_invalid_name(const char *path, const char *hint, sl_error *err) {
    return sl_fail_setup(err, path, 0, "config is not read under this name") || sl_fail_hint(err, "%s", hint);
}

static bool read_directory(const char *directory, sl_arena *arena, sl_config_files *out, sl_error *err) {
    sl_names names;
    if (!sl_config_list_directory(directory, arena, &names, err)) return false;
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        const char *path = sl_arena_printf(arena, "%s/%s", directory, name);
        if (ends_with(name, ".ini.txt")) return fail_invalid_name(path, "Take .txt off its name.", err);
        if (!ends_with(name, ".ini") || strcasecmp(name, "desktop.ini") == 0) continue;
        sl_config_file *file = SL_ARENA_APPEND(arena, out->items, out->count);
        file->name = sl_arena_strdup(arena, sl_make_text(name, strlen(name) - strlen(".ini")));
        file->path = path;
        if (!sl_ini_read(path, true, arena, &file->ini, err)) return false;
    }
    return true;
}

static bool check_config_root(sl_arena *arena, sl_error *err) {
    static const char *const valid_names[] = {"pipeline.ini", "sources", "tables", "desktop.ini"};
    static const char *const directories[] = {"source", "sources", "table", "tables"};
    sl_names names;
    if (!sl_config_list_directory("config", arena, &names, err)) return false;
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (sl_names_contain(SL_NAMES(valid_names), name)) continue;
        if (strncasecmp(name, "corrections", strlen("corrections")) == 0 && strcmp(name, "corrections.csv") != 0 &&
            (ends_with(name, ".csv") || ends_with(name, ".txt") || ends_with(name, ".xlsx")))
            return fail_invalid_name(sl_arena_printf(arena, "config/%s", name),
                                     "Save it as " SL_CORRECTIONS_FILE ", or move it out of config.", err);
        if (ends_with(name, ".ini") || ends_with(name, ".ini.txt") || sl_name_find(SL_NAMES(directories), name) >= 0)
            return fail_invalid_name(sl_arena_printf(arena, "config/%s", name),
                                     "The files are " SL_PIPELINE_FILE ", " SL_SOURCES_DIRECTORY
                                     "/NAME.ini and " SL_TABLES_DIRECTORY "/TABLE.ini.",
                                     err);
    }
    return true;
}

bool sl_config_read(sl_arena *arena, sl_config *out, sl_error *err) {
    *out = (sl_config){};
    return check_config_root(arena, err) && sl_ini_read(SL_PIPELINE_FILE, true, arena, &out->pipeline, err) &&
           read_directory(SL_SOURCES_DIRECTORY, arena, &out->sources, err) &&
           read_directory(SL_TABLES_DIRECTORY, arena, &out->tables, err);
}
