/* history.c: validates [table] history against the table's other settings and its columns. */
#include "project/config/config.h"

static bool check_settings(const sl_rules *rules, sl_error *err) {
    const sl_config_entry *setting = &rules->history;
    const char *conflict = rules->aggregates.count           ? "[aggregate]"
                           : rules->unnest.text              ? "\"unnest\""
                           : rules->replace_by_columns.count ? "\"replace_by\""
                                                             : nullptr;
    if (conflict)
        return sl_ini_fail(setting, err, "\"history\" cannot be combined with %s", conflict) ||
               sl_fail_hint(err, "Build the versions in a table of their own, and name it here: from = TABLE");
    if (!rules->latest.count)
        return sl_ini_fail(setting, err, "\"history\" needs \"latest\"") ||
               sl_fail_hint(err, "Name the column that dates each version: latest = COLUMN");
    return rules->key.count || sl_ini_fail(setting, err, "\"history\" needs \"key\"") ||
           sl_fail_hint(err, "Name the columns that all versions of one entity share: key = COLUMN");
}

static bool check_column(const sl_table *table, size_t column_index, sl_error *err) {
    const sl_rules *rules = &table->rules;
    const sl_column *column = &table->columns[column_index];
    const bool is_valid_to = column_index == rules->valid_to_column;
    bool is_assigned = false, is_in_key = false;
    for (size_t i = 0; i < rules->sets.count; i++) is_assigned |= strcmp(rules->sets.items[i].name, column->name) == 0;
    for (size_t i = 0; i < rules->key.count; i++) is_in_key |= rules->key.items[i] == column_index;
    for (size_t i = 0; is_valid_to && i < rules->latest.count; i++)
        is_in_key |= strcmp(rules->latest.items[i].text, column->name) == 0;
    if (is_in_key || (is_assigned && strcmp(rules->latest.items[0].text, column->name) != 0))
        return sl_ini_fail(&rules->history, err, "\"history\" computes column \"%s\"", column->name) ||
               sl_fail_hint(err, "Remove it from \"key\", \"latest\" and [set].");
    if (column->default_kind == SL_DEFAULT_GENERATED ||
        (is_valid_to && (column->not_null || column->default_kind > SL_DEFAULT_CONSTANT)))
        return sl_ini_fail(&rules->history, err, "\"history\" writes column \"%s\"%s", column->name,
                           is_valid_to ? ", with NULL in the current row" : "") ||
               sl_fail_hint(err, "Declare it in " SL_DDL_FILE " as: %s %s", column->name, column->type_sql);
    return true;
}

static bool check_types(const sl_table *table, sl_error *err) {
    const sl_rules *rules = &table->rules;
    const sl_column *from = &table->columns[rules->valid_from_column], *to = &table->columns[rules->valid_to_column];
    const sl_type_id id = from->type.id;
    const bool is_supported =
        id == SL_DATE || id == SL_TIMESTAMP || id == SL_TIMESTAMPTZ || (id >= SL_SMALLINT && id <= SL_BIGINT);
    return (is_supported && id == to->type.id && from->type.size == to->type.size) ||
           sl_ini_fail(&rules->history, err, "\"history\" cannot use \"%s\" of type %s with \"%s\" of type %s",
                       from->name, from->type_sql, to->name, to->type_sql) ||
           sl_fail_hint(err, "Declare both with one type: date, timestamp, timestamptz or an integer.");
}

bool sl_config_check_history(const sl_table *table, sl_error *err) {
    return check_settings(&table->rules, err) && check_column(table, table->rules.valid_from_column, err) &&
           check_column(table, table->rules.valid_to_column, err) && check_types(table, err);
}
