#include "transform/plan/output_schema.h"

#include "base/memory.h"
#include "hash/hash_map.h"
#include "transform/expr/expr.h"
#include "transform/plan/from_tables.h"

typedef enum { UNVISITED, VISITING, VISITED } visit_state;

typedef struct {
    const sl_project *project;
    const sl_staging *staging;
    sl_arena *arena;
    sl_output_schema *schemas;
    visit_state *states;
} schema_builder;

int32_t sl_find_output_column(const sl_processed_column *columns, size_t count, size_t ddl_column) {
    for (size_t i = 0; i < count; i++)
        if (columns[i].column_index == (int32_t)ddl_column) return (int32_t)i;
    return -1;
}

bool sl_find_output_columns(const sl_processed_table *file, sl_column_indexes declared, sl_arena *arena,
                            sl_column_indexes *out) {
    *out = (sl_column_indexes){sl_arena_alloc_array(arena, declared.count, sizeof(size_t)), declared.count};
    for (size_t i = 0; i < declared.count; i++) {
        const int32_t output_index = sl_find_output_column(file->columns, file->column_count, declared.items[i]);
        if (output_index < 0) return false;
        out->items[i] = (size_t)output_index;
    }
    return true;
}

sl_type sl_get_output_type(const sl_table *table, const sl_processed_column *columns, size_t count, size_t ddl_column) {
    const int32_t output_index = sl_find_output_column(columns, count, ddl_column);
    return output_index < 0 ? table->columns[ddl_column].type : columns[output_index].type;
}

const sl_source *sl_find_table_source(const sl_table *table, const sl_manifest_entry *entry) {
    for (size_t i = 0; entry->source && i < table->rules.source_count; i++)
        if (strcmp(table->rules.sources[i]->name, entry->source) == 0) return table->rules.sources[i];
    return nullptr;
}

bool sl_has_column(sl_column_indexes columns, size_t column) {
    for (size_t i = 0; i < columns.count; i++)
        if (columns.items[i] == column) return true;
    return false;
}

bool sl_have_same_columns(sl_column_indexes a, sl_column_indexes b) {
    for (size_t i = 0; i < a.count; i++)
        if (!sl_has_column(b, a.items[i])) return false;
    return a.count == b.count;
}

static void collect_headers(const schema_builder *s, sl_output_schema *schema) {
    sl_map seen = {};
    for (size_t i = 0; i < schema->entries.count; i++) {
        const sl_manifest_entry *entry = &s->staging->entries[schema->entries.items[i]];
        if (sl_find_hold_note(entry)) continue;
        schema->has_input = true;
        for (size_t h = 0; h < entry->headers.count; h++)
            if (sl_map_add(&seen, sl_text_from_cstr(entry->headers.items[h]), SL_TEXT("")))
                sl_names_add(&schema->headers, entry->headers.items[h], s->arena);
    }
    sl_map_free(&seen);
}

static const sl_config_entry *find_last_assignment(const sl_table *table, sl_config_entries entries, size_t column) {
    for (size_t i = entries.count; i--;)
        if (sl_table_find_column(table, entries.items[i].name) == (int32_t)column) return &entries.items[i];
    return nullptr;
}

static bool has_pivot_prefix(const schema_builder *s, const sl_table *table, const char *column) {
    const char *folded = sl_name_fold(sl_text_from_cstr(column), s->arena);
    for (size_t i = 0; table->rules.pivot.text && i < table->rules.aggregates.count; i++) {
        const char *prefix = sl_name_fold(sl_text_from_cstr(table->rules.aggregates.items[i].name), s->arena);
        if (strncmp(folded, prefix, strlen(prefix)) == 0) return true;
    }
    return false;
}

static bool has_source(const schema_builder *s, const sl_table *table, size_t column_index) {
    const sl_rules *rules = &table->rules;
    const sl_column *column = &table->columns[column_index];
    const sl_names headers = s->schemas[table->index].headers;
    if (rules->history.text && (column_index == rules->valid_from_column || column_index == rules->valid_to_column))
        return true;
    if (find_last_assignment(table, rules->sets, column_index) ||
        find_last_assignment(table, rules->aggregates, column_index) || has_pivot_prefix(s, table, column->name))
        return true;
    /* An aggregate table does not inherit a database-filled column, such as a sale's id, unless it is in the key. */
    if (rules->aggregates.count && column->default_kind > SL_DEFAULT_CONSTANT &&
        !sl_has_column(rules->key, column_index))
        return false;
    if (sl_names_contain(rules->unpivot_into, column->name)) return true;
    if (rules->from.count) return sl_name_find(headers, column->name) != SL_NAME_NOT_FOUND;
    for (size_t i = 0; i < rules->source_count; i++) {
        const sl_source *source = rules->sources[i];
        if (sl_source_find_column(source, headers, column->name) != SL_NAME_NOT_FOUND) return true;
        for (size_t a = 0; rules->unnest.text && a < source->alias_count; a++)
            if (sl_name_equal(source->aliases[a].name, column->name)) return true;
    }
    return rules->unnest.text && column->default_kind <= SL_DEFAULT_CONSTANT;
}

static bool has_all_columns(const sl_output_schema *schema, sl_column_indexes columns) {
    for (size_t i = 0; i < columns.count; i++)
        if (sl_find_output_column(schema->columns, schema->column_count, columns.items[i]) < 0) return false;
    return true;
}

static bool choose_key(const sl_table *table, sl_output_schema *schema, sl_arena *arena, sl_error *err) {
    for (size_t i = 0; i < table->rules.key.count; i++)
        *SL_ARENA_APPEND(arena, schema->key.items, schema->key.count) = table->rules.key.items[i];
    if (table->rules.history.text)
        *SL_ARENA_APPEND(arena, schema->key.items, schema->key.count) = table->rules.valid_from_column;
    schema->nulls_are_keys = table->rules.aggregates.count > 0;
    if (schema->has_input && !has_all_columns(schema, schema->key))
        return sl_fail(err, SL_BAD_SETUP, "the key of table \"%s\" has a column that only the database fills",
                       table->label) ||
               sl_fail_hint(err, "Choose columns that the exports have.") || sl_fail_at(err, table->rules.file, 0);
    if (!has_all_columns(schema, schema->key)) schema->key = (sl_column_indexes){};
    for (size_t i = 0; schema->key.count == 0 && i < table->unique_count; i++) {
        if (!has_all_columns(schema, table->uniques[i].columns)) continue;
        schema->key = table->uniques[i].columns;
        schema->nulls_are_keys |= table->uniques[i].nulls_not_distinct;
    }
    return true;
}

static bool build_schema(const schema_builder *s, const sl_table *table, sl_error *err) {
    sl_output_schema *schema = &s->schemas[table->index];
    const sl_tables from = table->rules.from;
    if (s->states[table->index] == VISITED) return true;
    if (s->states[table->index] == VISITING)
        return sl_fail(err, SL_BAD_SETUP, "table \"%s\" is made from itself, through `from`", table->label) ||
               sl_fail_at(err, table->rules.file, 0);
    s->states[table->index] = VISITING;
    for (size_t i = 0; i < from.count; i++) {
        if (!build_schema(s, from.items[i], err)) return false;
        schema->has_input |= s->schemas[from.items[i]->index].has_input;
    }
    if (from.count) schema->headers = sl_merge_from_columns(table, s->schemas, s->arena).names;
    else collect_headers(s, schema);
    if (table->rules.is_external && !schema->has_input)
        return sl_fail(err, SL_BAD_SETUP, "external table \"%s\" has no snapshot yet", table->label) ||
               sl_fail_hint(err, "Run stage, which reads it from the warehouse.");
    for (size_t i = 0; i < table->column_count; i++) {
        const sl_column *column = &table->columns[i];
        const bool sourced = has_source(s, table, i), database_fills = column->default_kind > SL_DEFAULT_CONSTANT;
        if (column->default_kind == SL_DEFAULT_GENERATED || (database_fills && !sourced)) continue;
        *SL_ARENA_APPEND(s->arena, schema->columns, schema->column_count) =
            (sl_processed_column){.name = column->name,
                                  .type = column->type,
                                  .column_index = (int32_t)i,
                                  .has_source = sourced,
                                  .database_fills_null = database_fills};
    }
    s->states[table->index] = VISITED;
    if (!choose_key(table, schema, s->arena, err)) return false;
    for (size_t i = 0; i < schema->column_count; i++)
        if (sl_has_column(schema->key, (size_t)schema->columns[i].column_index))
            schema->columns[i].database_fills_null = false;
    return true;
}

/* A [set] entry that consists only of the lookup of a generated id makes its column carry the natural key. */
static void link_generated_id(const schema_builder *s, const sl_config_entry *entry, sl_processed_column *column) {
    sl_error unused = {}; /* the binder reports errors in the entry */
    const sl_node *root =
        entry && strcasestr(entry->text, "lookup") ? sl_sql_parse_expression(entry, s->arena, &unused) : nullptr;
    if (!root || root->node_case != PG_QUERY__NODE__NODE_FUNC_CALL) return;
    const PgQuery__FuncCall *call = root->func_call;
    sl_lookup_call lookup;
    if (!sl_name_equal(sl_sql_get_last_name(call->funcname, call->n_funcname), "lookup") ||
        sl_parse_lookup(call, s->arena, &lookup))
        return;
    const sl_table *parent = sl_project_find_table(s->project, lookup.table);
    const int32_t id = parent ? sl_table_find_column(parent, lookup.column) : -1;
    if (id < 0) return;
    const sl_output_schema *parent_schema = &s->schemas[parent->index];
    if (sl_find_output_column(parent_schema->columns, parent_schema->column_count, (size_t)id) >= 0) return;
    if (!lookup.key_names.count && parent_schema->key.count == 1)
        sl_names_add(&lookup.key_names, parent->columns[parent_schema->key.items[0]].name, s->arena);
    sl_link_generated_id(column, parent, lookup.column, lookup.key_names, lookup.is_as_of, s->arena);
}

/* Returns the column that looks up the generated id which `table` inherits as `name`, or NULL. */
static const sl_processed_column *find_inherited_id(const schema_builder *s, const sl_table *table, const char *name) {
    const int32_t column_index = sl_table_find_column(table, name);
    if (column_index < 0 || find_last_assignment(table, table->rules.sets, (size_t)column_index) ||
        find_last_assignment(table, table->rules.aggregates, (size_t)column_index))
        return nullptr;
    for (size_t i = 0; i < table->rules.from.count; i++) {
        const sl_table *from = table->rules.from.items[i];
        const sl_output_schema *schema = &s->schemas[from->index];
        const int32_t declared = sl_table_find_column(from, name);
        const int32_t found =
            declared < 0 ? -1 : sl_find_output_column(schema->columns, schema->column_count, (size_t)declared);
        if (found < 0) continue;
        const sl_processed_column *column =
            schema->columns[found].id_table ? &schema->columns[found] : find_inherited_id(s, from, name);
        if (column) return column;
    }
    return nullptr;
}

/* A column inherited through `from` carries the natural key too. */
static void inherit_generated_id(const schema_builder *s, const sl_table *table, sl_processed_column *column) {
    const sl_processed_column *inherited = find_inherited_id(s, table, column->name);
    if (!inherited) return;
    column->id_table = inherited->id_table;
    column->id_column = inherited->id_column;
    column->natural_column = inherited->natural_column;
    column->composite_key = inherited->composite_key;
    column->type = inherited->type;
}

static void assign_entries(const schema_builder *s) {
    sl_multimap entries_by_source = sl_index_entries_by_source(s->staging);
    for (size_t t = 0; t < s->project->table_count; t++) {
        const sl_rules *rules = &s->project->tables[t].rules;
        for (size_t i = 0; i < rules->source_count; i++)
            sl_multimap_collect(&entries_by_source, sl_text_from_cstr(rules->sources[i]->name), &s->schemas[t].entries,
                                s->arena);
        sl_sort_unique_indexes(&s->schemas[t].entries);
    }
    sl_multimap_free(&entries_by_source);
}

static void flag_referenced_tables(const schema_builder *s) {
    for (size_t t = 0; t < s->project->table_count; t++) {
        sl_output_schema *schema = &s->schemas[t];
        if (s->project->tables[t].children.count) schema->is_referenced = true;
        for (size_t i = 0; i < schema->column_count; i++)
            if (schema->columns[i].id_table) s->schemas[schema->columns[i].id_table->index].is_referenced = true;
    }
}

sl_output_schema *sl_build_output_schemas(const sl_project *project, const sl_staging *staging, sl_arena *arena,
                                          sl_error *err) {
    const size_t count = project->table_count;
    const schema_builder s = {project, staging, arena, sl_arena_alloc(arena, count, sizeof(sl_output_schema)),
                              sl_arena_alloc(arena, count, sizeof(visit_state))};
    assign_entries(&s);
    for (size_t t = 0; t < count; t++)
        if (!build_schema(&s, &project->tables[t], err)) return nullptr;
    for (size_t t = 0; t < count; t++) {
        const sl_table *table = &project->tables[t];
        for (size_t i = 0; i < s.schemas[t].column_count; i++) {
            sl_processed_column *column = &s.schemas[t].columns[i];
            link_generated_id(&s, find_last_assignment(table, table->rules.sets, (size_t)column->column_index), column);
        }
    }
    for (size_t t = 0; t < count; t++)
        for (size_t i = 0; i < s.schemas[t].column_count; i++)
            inherit_generated_id(&s, &project->tables[t], &s.schemas[t].columns[i]);
    flag_referenced_tables(&s);
    return s.schemas;
}
