/* tables.c: config/tables/TABLE.ini. */
#include "base/memory.h"
#include "project/config/config.h"
#include "project/config/expression_check.h"

enum { TABLE, SET, CHECK, WARN, AGGREGATE };
static const char *const sections[] = {
    [TABLE] = "table", [SET] = "set", [CHECK] = "check", [WARN] = "warn", [AGGREGATE] = "aggregate"};

enum {
    SOURCE,
    FROM,
    UNNEST,
    UNPIVOT,
    UNPIVOT_INTO,
    WHERE,
    INVALID,
    KEY,
    LATEST,
    DISTINCT,
    PIVOT,
    ORDER,
    LOAD,
    EXTERNAL,
    DISTRIBUTE,
    REPLACE_BY,
    HISTORY,
    DELETE,
    KEY_COUNT
};
static const char *const keys[KEY_COUNT] = {
    [SOURCE] = "source",
    [FROM] = "from",
    [UNNEST] = "unnest",
    [UNPIVOT] = "unpivot",
    [UNPIVOT_INTO] = "unpivot_into",
    [WHERE] = "where",
    [INVALID] = "invalid",
    [KEY] = "key",
    [LATEST] = "latest",
    [DISTINCT] = "distinct",
    [PIVOT] = "pivot",
    [ORDER] = "order",
    [LOAD] = "load",
    [DISTRIBUTE] = "distribute",
    [REPLACE_BY] = "replace_by",
    [DELETE] = "delete",
    [EXTERNAL] = "external",
    [HISTORY] = "history",
};

typedef struct {
    sl_arena *arena;
    sl_table *table;
    sl_rules *rules;
    sl_config_entry settings[KEY_COUNT];
    sl_names columns, inherited, scratch; /* declared, of the `from` table, and created by [set] */
    sl_error *err;
} table_parser;

/* Returns the declared form of column `name`, or NULL with *err set. Scratch columns are searched separately, because
 * folding drops their leading underscore. */
static const char *find_column(table_parser *p, const sl_config_entry *setting, const char *name, sl_names scratch,
                               sl_names inherited) {
    const sl_names groups[] = {scratch, p->columns, inherited};
    const bool may_be_scratch = *name == '_' && !sl_names_contain(p->columns, name);
    sl_names candidates = {};
    for (size_t i = may_be_scratch ? 0 : 1; i < SL_COUNT(groups); i++) {
        if (!groups[i].items) continue;
        const int32_t index = sl_name_find(groups[i], name);
        if (index >= 0) return groups[i].items[index];
        if (index == SL_NAME_AMBIGUOUS) {
            sl_ini_fail(setting, p->err, "\"%s\" could be more than one column of table \"%s\"", name, p->table->label);
            sl_error_set_hint(p->err, "Spell it exactly as it is defined.");
            return nullptr;
        }
        for (size_t j = 0; j < groups[i].count; j++) sl_names_add(&candidates, groups[i].items[j], p->arena);
    }
    for (size_t i = 0; i < scratch.count; i++) sl_names_add(&candidates, scratch.items[i], p->arena);
    sl_ini_fail(setting, p->err, "column \"%s\" does not exist in table \"%s\"", name, p->table->label);
    if (strchr(name, ',')) sl_error_set_hint(p->err, "The items of a list are separated by |.");
    else sl_hint_nearest(p->err, candidates, name);
    return nullptr;
}

static const char *find_declared_column(table_parser *p, const sl_config_entry *setting, const char *name) {
    return find_column(p, setting, name, (sl_names){}, (sl_names){});
}

static bool read_entry(table_parser *p, sl_ini ini, size_t index) {
    const sl_ini_entry *entry = &ini.items[index];
    const int32_t section = sl_ini_find_section(entry, SL_NAMES(sections), p->err);
    if (section < 0 || (section != SET && !sl_ini_check_unique(ini, index, p->err))) return false;
    const int32_t key = section == TABLE ? sl_ini_find_key(entry, SL_NAMES(keys), p->err) : 0;
    if (key < 0) return false;
    if (!*entry->setting.text)
        return sl_ini_fail(&entry->setting, p->err, "\"%s\" has no value", entry->setting.name) ||
               sl_fail_hint(p->err, "Give it one, or remove the line.");
    const bool is_expression = section != TABLE || key == WHERE || key == ORDER;
    if (is_expression && !sl_check_expression_setting(&entry->setting, p->columns, p->arena, p->err)) return false;
    sl_config_entries *const lists[] = {[SET] = &p->rules->sets,
                                        [CHECK] = &p->rules->checks,
                                        [WARN] = &p->rules->warnings,
                                        [AGGREGATE] = &p->rules->aggregates};
    if (section == TABLE) p->settings[key] = entry->setting;
    else *SL_ARENA_APPEND(p->arena, lists[section]->items, lists[section]->count) = entry->setting;
    return true;
}

static bool add_from_table(table_parser *p, const sl_config_entry *setting, const sl_table *from) {
    sl_tables *tables = &p->rules->from;
    if (from == p->table) return sl_ini_fail(setting, p->err, "table \"%s\" cannot be made from itself", from->label);
    for (size_t i = 0; i < tables->count; i++)
        if (tables->items[i] == from) return sl_ini_fail(setting, p->err, "table \"%s\" is named twice", from->label);
    *SL_ARENA_APPEND(p->arena, tables->items, tables->count) = from;
    const size_t earlier_count = p->inherited.count;
    for (size_t i = 0; i < from->column_count; i++)
        if (sl_name_find((sl_names){p->inherited.items, earlier_count}, from->columns[i].name) < 0)
            sl_names_add(&p->inherited, from->columns[i].name, p->arena);
    return true;
}

static bool read_from(table_parser *p, sl_project *project, sl_names labels) {
    const sl_config_entry *setting = &p->settings[FROM];
    if (!setting->text) return true;
    if (p->settings[SOURCE].text)
        return sl_ini_fail(setting, p->err, "a table has either \"source\" or \"from\", not both");
    sl_names names;
    if (!sl_ini_parse_list(setting, SL_INI_NAMES, p->arena, &names, p->err)) return false;
    if (names.count == 0) return sl_ini_fail(setting, p->err, "\"from\" names no table");
    for (size_t i = 0; i < names.count; i++) {
        const sl_table *from = sl_project_find_table(project, names.items[i]);
        if (!from)
            return sl_ini_fail(setting, p->err, "table \"%s\" is not in " SL_DDL_FILE, names.items[i]) ||
                   sl_hint_nearest(p->err, labels, names.items[i]);
        if (!add_from_table(p, setting, from)) return false;
    }
    return true;
}

static bool check_settable(table_parser *p, const sl_config_entry *setting) {
    if (!sl_names_contain(p->columns, setting->name)) return true;
    const sl_column *column = &p->table->columns[sl_name_find(p->columns, setting->name)];
    return column->default_kind != SL_DEFAULT_GENERATED ||
           sl_ini_fail(setting, p->err, "column \"%s\" is GENERATED in " SL_DDL_FILE ", so it cannot be set",
                       setting->name);
}

static bool resolve_set_targets(table_parser *p) {
    for (size_t i = 0; i < p->rules->sets.count; i++) {
        sl_config_entry *set = &p->rules->sets.items[i];
        if (*set->name == '_' && !sl_names_contain(p->columns, set->name) && sl_name_find(p->scratch, set->name) < 0)
            sl_names_add(&p->scratch, set->name, p->arena);
        const char *name = find_column(p, set, set->name, p->scratch, p->inherited);
        if (!name) {
            const char *nearest = sl_name_find_nearest(p->columns, set->name);
            return sl_fail_hint(p->err, "Did you mean \"%s\"? The name of a scratch column starts with _.", nearest);
        }
        set->name = name;
        if (!check_settable(p, set)) return false;
    }
    return true;
}

/* Sets *out to the setting for `key`, with its text parsed as a single name. */
static bool read_name(table_parser *p, int key, sl_config_entry *out) {
    *out = p->settings[key];
    return !out->text || (out->text = sl_ini_parse_item(out, SL_INI_NAMES, p->arena, p->err));
}

static bool read_aggregates(table_parser *p) {
    sl_config_entry *pivot = &p->rules->pivot;
    const sl_config_entries aggregates = p->rules->aggregates;
    if (!read_name(p, PIVOT, pivot)) return false;
    if (pivot->text && aggregates.count == 0)
        return sl_ini_fail(pivot, p->err, "\"pivot\" needs an [aggregate] section, such as: qty = sum(quantity)");
    if (aggregates.count && !p->rules->from.count)
        return sl_ini_fail(aggregates.items, p->err, "[aggregate] needs \"from\" in [table]") ||
               sl_fail_hint(p->err, "Read the rows into a table of their own, and name it: from = TABLE");
    if (pivot->text) return (pivot->text = find_column(p, pivot, pivot->text, p->scratch, p->inherited));
    for (sl_config_entry *setting = aggregates.items; setting && setting < aggregates.items + aggregates.count;
         setting++)
        if (!(setting->name = find_declared_column(p, setting, setting->name)) || !check_settable(p, setting))
            return false;
    return true;
}

/* Parses the setting for `key` as a list of distinct column names. */
static bool read_columns(table_parser *p, int key, sl_names scratch, sl_names *out) {
    const sl_config_entry *setting = &p->settings[key];
    *out = (sl_names){};
    if (!setting->text) return true;
    if (!sl_ini_parse_list(setting, SL_INI_NAMES, p->arena, out, p->err)) return false;
    if (out->count == 0) return sl_ini_fail(setting, p->err, "\"%s\" names no column", setting->name);
    for (size_t i = 0; i < out->count; i++) {
        if (!(out->items[i] = find_column(p, setting, out->items[i], scratch, (sl_names){}))) return false;
        if (sl_names_contain((sl_names){.items = out->items, .count = i}, out->items[i]))
            return sl_ini_fail(setting, p->err, "\"%s\" names column \"%s\" twice", setting->name, out->items[i]);
    }
    return true;
}

static bool read_unpivot(table_parser *p) {
    const sl_config_entry *patterns = &p->settings[UNPIVOT], *into = &p->settings[UNPIVOT_INTO];
    sl_names *names = &p->rules->unpivot_into;
    if (!patterns->text) return !into->text || sl_ini_fail(into, p->err, "\"unpivot_into\" needs \"unpivot\"");
    if (p->settings[UNNEST].text)
        return sl_ini_fail(patterns, p->err, "a table has either \"unnest\" or \"unpivot\", not both") ||
               sl_fail_hint(p->err, "Apply one in a table of its own, and name that table: from = TABLE");
    if (!sl_ini_parse_list(patterns, SL_INI_NAMES, p->arena, &p->rules->unpivot, p->err) ||
        (into->text && !sl_ini_parse_list(into, SL_INI_NAMES, p->arena, names, p->err)))
        return false;
    if (!p->rules->unpivot.count) return sl_ini_fail(patterns, p->err, "\"unpivot\" names no header");
    if (names->count != 2)
        return sl_ini_fail(into->text ? into : patterns, p->err, "\"unpivot\" needs two columns in \"unpivot_into\"") ||
               sl_fail_hint(p->err, "Name the header's column, then the cell's: unpivot_into = month | amount");
    for (size_t i = 0; i < names->count; i++)
        if (*names->items[i] == '_' && !sl_names_contain(p->columns, names->items[i]) &&
            sl_name_find(p->scratch, names->items[i]) < 0)
            sl_names_add(&p->scratch, names->items[i], p->arena);
    if (!read_columns(p, UNPIVOT_INTO, p->scratch, names)) return false;
    for (size_t i = 0; i < names->count; i++)
        if (!check_settable(p, &(sl_config_entry){names->items[i], into->text, into->file, into->line})) return false;
    return true;
}

static bool read_keys(table_parser *p) {
    sl_rules *rules = p->rules;
    sl_names key;
    sl_names latest;
    if (!read_columns(p, KEY, (sl_names){}, &key) || !read_columns(p, LATEST, p->scratch, &latest)) return false;
    for (size_t i = 0; i < key.count; i++)
        *SL_ARENA_APPEND(p->arena, rules->key.items, rules->key.count) = (size_t)sl_name_find(p->columns, key.items[i]);
    for (size_t i = 0; i < latest.count; i++) {
        sl_config_entry *column = SL_ARENA_APPEND(p->arena, rules->latest.items, rules->latest.count);
        *column = p->settings[LATEST];
        column->text = latest.items[i];
    }
    sl_config_entry *shard = &rules->distribute;
    return read_name(p, DISTRIBUTE, shard) &&
           (!shard->text || (shard->text = find_declared_column(p, shard, shard->text)));
}

static bool read_replace_by(table_parser *p) {
    sl_rules *rules = p->rules;
    sl_names names;
    rules->replace_by = p->settings[REPLACE_BY];
    if (!rules->replace_by.text) return true;
    if (!sl_ini_parse_list(&rules->replace_by, SL_INI_NAMES, p->arena, &names, p->err)) return false;
    if (names.count == 1 && sl_name_equal(names.items[0], "none") && !sl_names_contain(p->columns, names.items[0]))
        return true;
    if (rules->from.count && !rules->unnest.text)
        return sl_ini_fail(&rules->replace_by, p->err,
                           "\"replace_by\" compares files, and this table is made from another table") ||
               sl_fail_hint(p->err, "Set it on the table that reads the exports.");
    if (!read_columns(p, REPLACE_BY, (sl_names){}, &names)) return false;
    for (size_t i = 0; i < names.count; i++)
        *SL_ARENA_APPEND(p->arena, rules->replace_by_columns.items, rules->replace_by_columns.count) =
            (size_t)sl_name_find(p->columns, names.items[i]);
    return true;
}

static bool read_history(table_parser *p) {
    sl_rules *rules = p->rules;
    sl_names names;
    rules->history = p->settings[HISTORY];
    if (!rules->history.text) return true;
    if (!read_columns(p, HISTORY, (sl_names){}, &names)) return false;
    if (names.count != 2)
        return sl_ini_fail(&rules->history, p->err, "\"history\" takes two columns") ||
               sl_fail_hint(p->err, "For example: history = valid_from | valid_to");
    rules->valid_from_column = (size_t)sl_name_find(p->columns, names.items[0]);
    rules->valid_to_column = (size_t)sl_name_find(p->columns, names.items[1]);
    return sl_config_check_history(p->table, p->err);
}

/* Leaves *out unchanged if the key is unset. */
static bool read_boolean(table_parser *p, int key, bool *out) {
    return !p->settings[key].text || sl_ini_parse_boolean(&p->settings[key], p->arena, out, p->err);
}

static bool read_flags(table_parser *p) {
    static const char *const policies[] = {"reject", "null"};
    const int32_t policy = p->settings[INVALID].text
                               ? sl_ini_parse_choice(&p->settings[INVALID], SL_NAMES(policies), p->arena, p->err)
                               : 0;
    p->rules->invalid_is_null = policy == 1;
    bool deletes = true;
    const bool ok = policy >= 0 && read_boolean(p, DISTINCT, &p->rules->distinct) &&
                    read_boolean(p, LOAD, &p->rules->load) && read_boolean(p, DELETE, &deletes);
    p->rules->keeps_stale_rows = !deletes;
    return ok;
}

static bool read_external(table_parser *p, sl_ini ini) {
    if (!read_boolean(p, EXTERNAL, &p->rules->is_external)) return false;
    if (!p->rules->is_external) return true;
    p->rules->load = false;
    for (size_t i = 0; i < ini.count; i++) {
        const sl_config_entry *setting = &ini.items[i].setting;
        if (setting->line != p->settings[EXTERNAL].line && setting->line != p->settings[KEY].line)
            return sl_ini_fail(setting, p->err, "\"%s\" cannot be used with external = yes", setting->name) ||
                   sl_fail_hint(p->err, "Set it on another table, with from = %s and load = no.", p->table->label);
    }
    return p->table->column_count || sl_ini_fail(&p->settings[EXTERNAL], p->err, "an external table needs a column");
}

bool sl_config_parse_table(const sl_config_file *file, sl_project *project, sl_names labels, sl_table *table,
                           sl_config_entry *source, sl_error *err) {
    table_parser p = {.arena = &project->arena, .table = table, .rules = &table->rules, .err = err};
    p.columns = sl_table_get_column_names(table, p.arena);
    table->rules = (sl_rules){.file = file->path, .load = true};
    for (size_t i = 0; i < file->ini.count; i++)
        if (!read_entry(&p, file->ini, i)) return false;
    if (!read_external(&p, file->ini)) return false;
    *source = p.settings[SOURCE];
    table->rules.where = p.settings[WHERE];
    table->rules.order = p.settings[ORDER];
    return read_from(&p, project, labels) && read_unpivot(&p) && resolve_set_targets(&p) &&
           read_name(&p, UNNEST, &table->rules.unnest) && read_aggregates(&p) && read_keys(&p) && read_replace_by(&p) &&
           read_history(&p) && read_flags(&p);
}
