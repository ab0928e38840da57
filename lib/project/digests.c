#include "project/digests.h"

#include "base/memory.h"

static void add_string(sl_digest *digest, const char *string) { *digest = sl_digest_combine_string(*digest, string); }

static void add_number(sl_digest *digest, int64_t number) {
    *digest = sl_digest_combine(*digest, &number, sizeof number);
}

static void add_digest(sl_digest *digest, sl_digest part) { *digest = sl_digest_combine(*digest, &part, sizeof part); }

static void add_names(sl_digest *digest, sl_names names) {
    add_number(digest, (int64_t)names.count);
    for (size_t i = 0; i < names.count; i++) add_string(digest, names.items[i]);
}

static void add_expression(sl_digest *digest, const sl_config_entry *expression, sl_arena *scratch) {
    sl_tokens tokens;
    sl_error unused;
    const bool tokenized = expression->text && sl_sql_tokenize(expression, scratch, &tokens, &unused);
    if (!tokenized) add_string(digest, expression->text);
    else add_number(digest, (int64_t)tokens.count);
    for (size_t i = 0; tokenized && i < tokens.count; i++)
        add_string(digest, sl_sql_get_source_text(expression->text, tokens, i, i + 1, scratch));
}

/* Adds a setting only if it differs from its default. Receipts store these digests, so a key that a release adds must
 * not change the digest of a config that lacks it. */
static void add_setting(sl_digest *digest, const char *key, int64_t value, int64_t default_value) {
    if (value == default_value) return;
    add_string(digest, key);
    add_number(digest, value);
}

static void set_source_digest(sl_source *source) {
    sl_digest digest = {};
    add_string(&digest, source->encoding);
    add_string(&digest, source->sheet);
    add_string(&digest, source->overflow);
    add_number(&digest, source->delimiter);
    add_number(&digest, source->header_line);
    add_names(&digest, source->header_names);
    if (source->short_rows == SL_SHORT_ROWS_PAD) add_string(&digest, "pad"); /* the default adds nothing */
    add_setting(&digest, "header_last_line", source->header_last_line, 0);
    add_setting(&digest, "merged", source->merged, SL_MERGED_UNSET);
    add_setting(&digest, "convert", source->convert != nullptr, false);
    if (source->convert) add_string(&digest, source->convert);
    if (source->skip_rows) {
        add_string(&digest, "skip_rows");
        add_string(&digest, source->skip_rows);
    }
    source->parse_options_digest = digest;

    const sl_names lists[] = {source->patterns, source->nulls, source->fill_down, source->optional};
    const int64_t numbers[] = {source->dates, source->decimal, source->max_rejected, source->mode};
    for (size_t i = 0; i < SL_COUNT(lists); i++) add_names(&digest, lists[i]);
    digest = sl_digest_combine(digest, numbers, sizeof numbers);
    add_string(&digest, source->name);
    add_string(&digest, source->fill_within);
    for (size_t i = 0; i < source->alias_count; i++) {
        add_string(&digest, source->aliases[i].name);
        add_names(&digest, source->aliases[i].headers);
    }
    add_setting(&digest, "overlap", source->overlap, SL_OVERLAP_UNSET);
    add_setting(&digest, "parts", source->parts, SL_PARTS_UNSET);
    add_setting(&digest, "max_shrink", source->max_shrink, SL_DEFAULT_MAX_SHRINK);
    add_setting(&digest, "external", source->is_external, false);
    add_setting(&digest, "timezone", source->timezone.text != nullptr, false);
    if (source->timezone.text) add_string(&digest, source->timezone.text);
    source->digest = digest;
}

static void add_definition(sl_digest *digest, const sl_table *table, sl_arena *scratch) {
    add_string(digest, table->label);
    add_string(digest, table->sql_name);
    for (size_t i = 0; i < table->column_count; i++) {
        const sl_column *column = &table->columns[i];
        const sl_type *scalar = sl_get_scalar_type(&column->type);
        const sl_enum *labels = scalar->enumeration;
        const int64_t numbers[] = {column->type.id, column->type.size, column->type.scale, column->not_null,
                                   column->default_kind};
        add_string(digest, column->name);
        *digest = sl_digest_combine(*digest, numbers, sizeof numbers);
        if (column->type.id == SL_OPAQUE) add_string(digest, column->type_sql);
        if (column->type.element) add_string(digest, sl_type_to_sql(scalar, scratch));
        add_setting(digest, "variant", scalar->variant, SL_NO_VARIANT);
        if (labels) add_names(digest, (sl_names){.items = labels->labels, .count = labels->label_count});
        add_expression(digest, &column->default_sql, scratch);
    }
    for (size_t i = 0; i < table->unique_count; i++) add_string(digest, table->uniques[i].sql);
    for (size_t i = 0; i < table->foreign_key_count; i++) add_string(digest, table->foreign_keys[i].sql);
}

static void set_table_digest(sl_table *table, const char *timezone, sl_arena *scratch) {
    const sl_rules *rules = &table->rules;
    sl_digest digest = {};
    add_definition(&digest, table, scratch);
    const sl_config_entries lists[] = {table->checks, rules->sets, rules->checks, rules->warnings, rules->aggregates};
    for (size_t i = 0; i < SL_COUNT(lists); i++) {
        add_number(&digest, (int64_t)lists[i].count);
        for (size_t j = 0; j < lists[i].count; j++) {
            add_string(&digest, lists[i].items[j].name);
            add_expression(&digest, &lists[i].items[j], scratch);
        }
    }
    add_expression(&digest, &rules->where, scratch);
    add_expression(&digest, &rules->order, scratch);
    const char *strings[] = {timezone, rules->unnest.text, rules->pivot.text, rules->distribute.text,
                             rules->from.count ? rules->from.items[0]->label : nullptr};
    add_names(&digest, SL_NAMES(strings));
    for (size_t i = 1; i < rules->from.count; i++) add_string(&digest, rules->from.items[i]->label);
    add_number(&digest, rules->invalid_is_null | rules->distinct << 1 | rules->load << 2);
    for (size_t i = 0; i < rules->latest.count; i++) add_string(&digest, rules->latest.items[i].text);
    for (size_t i = 0; i < rules->key.count; i++) add_number(&digest, (int64_t)rules->key.items[i]);
    for (size_t i = 0; i < rules->source_count; i++) add_digest(&digest, rules->sources[i]->digest);
    add_setting(&digest, "valid_from", rules->history.text ? (int64_t)rules->valid_from_column : -1, -1);
    add_setting(&digest, "valid_to", rules->history.text ? (int64_t)rules->valid_to_column : -1, -1);
    if (rules->unpivot.count) {
        add_string(&digest, "unpivot");
        add_names(&digest, rules->unpivot);
        add_names(&digest, rules->unpivot_into);
    }
    add_setting(&digest, "replace_by", rules->replace_by.text != nullptr, false);
    for (size_t i = 0; i < rules->replace_by_columns.count; i++)
        add_number(&digest, (int64_t)rules->replace_by_columns.items[i]);
    table->digest = digest;
}

/* Corrections stay out of sl_table.digest, since load refuses to delete the rows that a change of it removed. */
static void add_corrections(sl_project *project) {
    for (size_t i = 0; i < project->corrections.count; i++) {
        const sl_correction *correction = &project->corrections.items[i];
        sl_table *table = &project->tables[correction->table->index];
        const char *strings[] = {sl_get_correction_action_name(correction->action), correction->column,
                                 correction->value, correction->key, correction->replacement};
        add_names(&table->corrections_digest, SL_NAMES(strings));
    }
    for (size_t i = 0; project->corrections.count && i < project->table_count; i++)
        add_digest(&project->digest, project->tables[i].corrections_digest);
}

void sl_project_set_digests(sl_project *project, const char *timezone) {
    sl_arena scratch = {};
    for (size_t i = 0; i < project->source_count; i++) {
        set_source_digest(&project->sources[i]);
        add_digest(&project->digest, project->sources[i].digest);
    }
    for (size_t i = 0; i < project->table_count; i++) {
        set_table_digest(&project->tables[i], timezone, &scratch);
        add_digest(&project->digest, project->tables[i].digest);
        sl_arena_reset(&scratch);
    }
    sl_arena_free(&scratch);
    add_corrections(project);
}
