/* config.c: associates tables with their config files and sources. */
#include "project/config/config.h"

#include "project/config/external_table.h"

typedef struct {
    sl_project *project;
    sl_arena *arena;
    sl_source defaults;
    sl_names zone_names;     /* indexed like project->zones */
    sl_names *table_sources; /* source names, by table index */
    sl_error *err;
} config_state;

static bool fail_duplicate_file(const char *path, const char *other, sl_error *err) {
    return sl_fail_setup(err, path, 0, "this file and %s are for the same name", other) ||
           sl_fail_hint(err, "Keep one of them.");
}

static bool open_zone(config_state *s, const sl_config_entry *setting, const char *name, const sl_time_zone **out) {
    sl_project *project = s->project;
    size_t index = 0;
    while (index < s->zone_names.count && strcmp(s->zone_names.items[index], name) != 0) index++;
    if (index == s->zone_names.count) {
        sl_time_zone *zone = sl_zone_open(name, s->err);
        if (!zone) return sl_fail_at(s->err, setting->file, setting->line);
        *SL_ARENA_APPEND(s->arena, project->zones, project->zone_count) = zone;
        sl_names_add(&s->zone_names, name, s->arena);
    }
    *out = project->zones[index];
    return true;
}

static bool add_source(config_state *s, const sl_config_file *file) {
    sl_source *source = SL_ARENA_APPEND(s->arena, s->project->sources, s->project->source_count);
    *source = s->defaults;
    sl_name_index_add(&s->project->source_names, file->name);
    source->zone = s->project->zone;
    return sl_config_parse_source(file, s->arena, source, s->err) &&
           (!source->timezone.text || open_zone(s, &source->timezone, source->timezone.text, &source->zone));
}

static bool add_default_source(config_state *s, const char *name) {
    const char *path = sl_arena_printf(s->arena, SL_SOURCES_DIRECTORY "/%s.ini", name);
    return add_source(s, &(sl_config_file){.name = name, .path = path});
}

static bool read_pipeline(config_state *s, sl_ini ini, const char **timezone) {
    sl_config_entry setting = {};
    if (!sl_config_parse_pipeline(ini, s->arena, &s->defaults, &setting, &s->project->ignore_patterns, s->err))
        return false;
    if (!setting.text) return true;
    if (!(*timezone = sl_ini_parse_item(&setting, SL_INI_NAMES, s->arena, s->err))) return false;
    return open_zone(s, &setting, *timezone, &s->project->zone);
}

/* Whether a current or staged export starts with `name`. Distinguishes a source without a config file from a typo. */
static bool has_export_with_prefix(config_state *s, const char *name) {
    static const char *const directories[] = {SL_STAGING_DIRECTORY, SL_EXPORTS_DIRECTORY};
    const char *prefix = sl_name_fold(sl_text_from_cstr(name), s->arena);
    for (size_t i = 0; i < 2 && *name != '.' && !strpbrk(name, "/*?"); i++) {
        sl_names entries;
        sl_error unused;
        (void)sl_config_list_directory(directories[i], s->arena, &entries, &unused);
        for (size_t k = 0; k < entries.count; k++)
            if (strncmp(sl_name_fold(sl_text_from_cstr(entries.items[k]), s->arena), prefix, strlen(prefix)) == 0)
                return true;
    }
    return false;
}

/* Adds a default source called `name` if none exists; fails if `name` matches no table or export. */
static bool ensure_source(config_state *s, const sl_config_entry *setting, const char *name) {
    const int32_t source_index = sl_name_index_find(&s->project->source_names, name);
    const int32_t table_index = sl_name_index_find(&s->project->labels, name);
    if (source_index >= 0) return true;
    if (table_index >= 0) return add_default_source(s, s->project->labels.names.items[table_index]);
    const char *nearest = sl_name_find_nearest(s->project->source_names.names, name);
    if (source_index == SL_NAME_NOT_FOUND && !(nearest && sl_name_is_typo(nearest, name)) &&
        has_export_with_prefix(s, name))
        return add_default_source(s, name);
    sl_ini_fail(setting, s->err, "there is no source \"%s\"", name);
    return sl_fail_hint(s->err, "Did you mean \"%s\"? Else create " SL_SOURCES_DIRECTORY "/%s.ini, which may be empty.",
                        nearest ? nearest : sl_name_find_nearest(s->project->labels.names, name), name);
}

static void add_external_source(config_state *s, sl_table *table) {
    const sl_source source = sl_make_external_source(table, s->arena);
    *SL_ARENA_APPEND(s->arena, s->project->sources, s->project->source_count) = source;
    sl_name_index_add(&s->project->source_names, source.name);
    sl_names_add(&s->table_sources[table->index], source.name, s->arena);
    sl_remove_warehouse_rules(table);
}

static bool read_table(config_state *s, sl_table *table, const sl_config_file *file) {
    sl_config_entry setting = {};
    sl_names *names = &s->table_sources[table->index];
    if (!sl_config_parse_table(file, s->project, s->project->labels.names, table, &setting, s->err)) return false;
    if (table->rules.is_external) {
        add_external_source(s, table);
        return true;
    }
    if (table->rules.from.count) return true;
    if (!setting.text) sl_names_add(names, table->label, s->arena);
    else if (!sl_ini_parse_list(&setting, SL_INI_NAMES, s->arena, names, s->err)) return false;
    if (names->count == 0) return sl_ini_fail(&setting, s->err, "\"source\" names no source");
    for (size_t i = 0; i < names->count; i++) {
        if (sl_name_find((sl_names){.items = names->items, .count = i}, names->items[i]) != SL_NAME_NOT_FOUND)
            return sl_ini_fail(&setting, s->err, "source \"%s\" is named twice", names->items[i]);
        if (!ensure_source(s, &setting, names->items[i])) return false;
    }
    return true;
}

static bool read_tables(config_state *s, sl_config_files files) {
    sl_project *project = s->project;
    const sl_config_file **table_files = sl_arena_alloc(s->arena, project->table_count, sizeof *table_files);
    for (size_t i = 0; i < files.count; i++) {
        const sl_config_file *file = &files.items[i];
        const sl_table *table = sl_project_find_table(project, file->name);
        if (!table)
            return sl_fail_setup(s->err, file->path, 0, "table \"%s\" is not in " SL_DDL_FILE, file->name) ||
                   sl_hint_nearest(s->err, s->project->labels.names, file->name);
        if (table_files[table->index]) return fail_duplicate_file(file->path, table_files[table->index]->path, s->err);
        table_files[table->index] = file;
    }
    for (size_t i = 0; i < project->table_count; i++) {
        const char *label = project->tables[i].label;
        const sl_config_file empty_file = {.name = label,
                                           .path = sl_arena_printf(s->arena, SL_TABLES_DIRECTORY "/%s.ini", label)};
        if (!read_table(s, &project->tables[i], table_files[i] ? table_files[i] : &empty_file)) return false;
    }
    return true;
}

/* Call after all sources are added: appending may reallocate project->sources. */
static void link_table_sources(config_state *s, sl_table *table) {
    const sl_names names = s->table_sources[table->index];
    for (size_t i = 0; i < names.count; i++) {
        sl_source *source = &s->project->sources[sl_name_index_find(&s->project->source_names, names.items[i])];
        *SL_ARENA_APPEND(s->arena, table->rules.sources, table->rules.source_count) = source;
        *SL_ARENA_APPEND(s->arena, source->tables.items, source->tables.count) = table;
        for (size_t k = 0; k < table->column_count; k++)
            sl_names_add(&source->known_names, table->columns[k].name, s->arena);
        for (size_t k = 0; k < table->rules.unpivot.count; k++)
            if (!strpbrk(table->rules.unpivot.items[k], "*?"))
                sl_names_add(&source->known_names, table->rules.unpivot.items[k], s->arena);
    }
}

static bool finalize_source(config_state *s, sl_source *source, const sl_config_file *file) {
    if (source->known_names.count == 0) {
        const char *message =
            sl_arena_printf(s->arena, "no table reads source \"%s\", so its files are only staged", source->name);
        sl_error_set_hint(sl_project_add_warning(s->project, source->file, 0, message),
                          "Add source = %s under [table] in " SL_TABLES_DIRECTORY
                          "/%s.ini, or in another table's file.",
                          source->name, sl_name_find_nearest(s->project->labels.names, source->name));
    }
    for (size_t i = 0; i < source->alias_count; i++) {
        const sl_alias *alias = &source->aliases[i];
        sl_names_add(&source->known_names, alias->name, s->arena);
        for (size_t k = 0; k < alias->headers.count; k++)
            sl_names_add(&source->known_names, alias->headers.items[k], s->arena);
    }
    return sl_config_check_typos(file, source, s->project, s->err);
}

/* The warehouse cannot have a foreign key to a table with load = no. */
static bool check_parents_are_loaded(const sl_table *table, sl_error *err) {
    for (size_t i = 0; table->rules.load && i < table->foreign_key_count; i++) {
        const sl_foreign_key *key = &table->foreign_keys[i];
        if (key->parent->rules.load || key->parent->rules.is_external) continue;
        sl_fail_setup(err, SL_DDL_FILE, key->line,
                      "table \"%s\" refers to \"%s\", which load = no keeps out of the warehouse", table->label,
                      key->parent->label);
        return sl_fail_hint(err, "Remove that line from %s, or this foreign key.", key->parent->rules.file);
    }
    return true;
}

bool sl_config_apply(const sl_config *config, sl_project *project, const char **timezone, sl_error *err) {
    config_state s = {.project = project, .arena = &project->arena, .err = err};
    s.table_sources = sl_arena_alloc(s.arena, project->table_count, sizeof *s.table_sources);
    if (!read_pipeline(&s, config->pipeline, timezone)) return false;
    for (size_t i = 0; i < config->sources.count; i++) {
        const sl_config_file *file = &config->sources.items[i];
        const int32_t duplicate_index = sl_name_index_find(&project->source_names, file->name);
        if (duplicate_index >= 0) return fail_duplicate_file(file->path, project->sources[duplicate_index].file, err);
        if (!add_source(&s, file)) return false;
    }
    if (!read_tables(&s, config->tables)) return false;
    for (size_t i = 0; i < project->table_count; i++) {
        link_table_sources(&s, &project->tables[i]);
        if (!check_parents_are_loaded(&project->tables[i], err)) return false;
    }
    for (size_t i = 0; i < project->source_count; i++) {
        const sl_config_file *file = i < config->sources.count ? &config->sources.items[i] : &(sl_config_file){};
        if (!finalize_source(&s, &project->sources[i], file)) return false;
    }
    return true;
}
