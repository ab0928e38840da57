/* typo_check.c: a source's config may name columns that only the exports have, so an unknown name is an error only if
 * it is clearly a typo of a table column. */
#include "base/memory.h"
#include "project/config/config.h"

typedef struct {
    sl_names columns;    /* the columns of the source's tables */
    sl_names referenced; /* the columns, and every token in their tables' rules */
    sl_arena *arena;
} known_names;

static void add_tokens(known_names *known, const sl_config_entry *setting) {
    sl_tokens tokens;
    sl_error unused; /* transform reports a bad expression */
    if (!setting->text) return;
    sl_names_add(&known->referenced, setting->text, known->arena);
    if (!sl_sql_tokenize(setting, known->arena, &tokens, &unused)) return;
    for (size_t i = 0; i < tokens.count; i++)
        sl_names_add(&known->referenced, sl_sql_get_source_text(setting->text, tokens, i, i + 1, known->arena),
                     known->arena);
}

static void add_table(known_names *known, const sl_table *table) {
    const sl_rules *rules = &table->rules;
    const sl_config_entries lists[] = {rules->sets, rules->checks, rules->warnings};
    for (size_t i = 0; i < SL_COUNT(lists); i++)
        for (size_t j = 0; j < lists[i].count; j++) add_tokens(known, &lists[i].items[j]);
    add_tokens(known, &rules->where);
    add_tokens(known, &rules->unnest);
    for (size_t i = 0; i < rules->unpivot.count; i++)
        sl_names_add(&known->referenced, rules->unpivot.items[i], known->arena);
    for (size_t i = 0; i < table->column_count; i++) {
        sl_names_add(&known->columns, table->columns[i].name, known->arena);
        sl_names_add(&known->referenced, table->columns[i].name, known->arena);
    }
}

/* `listed` holds the names in the same list; a column already listed there cannot be the intended one. */
static bool check_name(const known_names *known, const sl_config_entry *setting, const char *name, sl_names listed,
                       sl_error *err) {
    if (sl_name_find(known->referenced, name) != SL_NAME_NOT_FOUND) return true;
    const char *nearest = sl_name_find_nearest(known->columns, name);
    if (!nearest || !sl_name_is_typo(nearest, name) || sl_name_find(listed, nearest) != SL_NAME_NOT_FOUND) return true;
    return sl_ini_fail(setting, err, "no table or rule uses a column \"%s\"", name) ||
           sl_hint_nearest(err, known->columns, name);
}

static bool check_file(known_names *known, const sl_config_file *file, const sl_source *source, sl_error *err) {
    static const char *const column_keys[] = {"fill_down", "fill_within", "optional", "overflow"};
    sl_names aliased = {};
    for (size_t i = 0; i < source->alias_count; i++) sl_names_add(&aliased, source->aliases[i].name, known->arena);
    for (size_t i = 0; i < source->alias_count; i++) {
        const sl_alias *alias = &source->aliases[i];
        if (!check_name(known, &(sl_config_entry){.file = file->path, .line = alias->line}, alias->name, aliased, err))
            return false;
        sl_names_add(&known->referenced, alias->name, known->arena);
        for (size_t j = 0; j < alias->headers.count; j++)
            sl_names_add(&known->referenced, alias->headers.items[j], known->arena);
    }
    for (size_t i = 0; i < file->ini.count; i++) {
        const sl_ini_entry *entry = &file->ini.items[i];
        sl_names names;
        if (!sl_name_equal(entry->section, "source") || sl_name_find(SL_NAMES(column_keys), entry->setting.name) < 0)
            continue;
        if (!sl_ini_parse_list(&entry->setting, SL_INI_NAMES, known->arena, &names, err)) return false;
        for (size_t j = 0; j < names.count; j++) {
            if (strchr(names.items[j], ',') && sl_name_find(known->referenced, names.items[j]) == SL_NAME_NOT_FOUND)
                return sl_ini_fail(&entry->setting, err, "no table or rule uses a column \"%s\"", names.items[j]) ||
                       sl_fail_hint(err, "The items of a list are separated by |.");
            if (!check_name(known, &entry->setting, names.items[j], names, err)) return false;
        }
    }
    return true;
}

bool sl_config_check_typos(const sl_config_file *file, sl_source *source, sl_project *project, sl_error *err) {
    known_names known = {.arena = &project->arena};
    for (size_t i = 0; i < source->tables.count; i++) add_table(&known, source->tables.items[i]);
    source->expression_names = known.referenced;
    return check_file(&known, file, source, err);
}
