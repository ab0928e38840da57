#include "transform/plan/from_tables.h"

#include "base/memory.h"

static bool is_number(sl_type_id id) { return id >= SL_SMALLINT && id <= SL_DOUBLE; }

static bool is_unpadded_text(sl_type_id id) { return id == SL_STRING || id == SL_VARCHAR; }

/* Widens *type so that it parses the canonical text of `other` too. Returns false if no type does. */
static bool widen_type(sl_type *type, const sl_type *other) {
    const sl_type *scalar = sl_get_scalar_type(type), *other_scalar = sl_get_scalar_type(other);
    if (sl_have_same_values(type, other) && scalar->variant == other_scalar->variant) {
        if (scalar->size == other_scalar->size && scalar->scale == other_scalar->scale) return true;
        if (type->element) return false;
        const sl_type unbounded = sl_make_type(type->id);
        type->size = unbounded.size;
        type->scale = unbounded.scale;
    } else if (is_unpadded_text(type->id) && is_unpadded_text(other->id)) {
        *type = sl_make_type(SL_STRING);
    } else if (is_number(type->id) && is_number(other->id) && type->variant == other->variant) {
        *type = sl_make_type(SL_MAX(type->id, other->id));
    } else {
        return false;
    }
    return true;
}

static bool have_same_generated_id(const sl_processed_column *a, const sl_processed_column *b) {
    return a->id_table == b->id_table && (!a->id_table || (strcmp(a->id_column, b->id_column) == 0 &&
                                                           strcmp(a->natural_column, b->natural_column) == 0));
}

static const char *describe_type(const sl_processed_column *column, sl_arena *arena) {
    return column->id_table ? sl_arena_printf(arena, "the generated id of \"%s\" by \"%s\"", column->id_table->label,
                                              column->natural_column)
                            : sl_type_to_sql(&column->type, arena);
}

sl_from_columns sl_merge_from_columns(const sl_table *table, const sl_output_schema *schemas, sl_arena *arena) {
    const sl_tables from = table->rules.from;
    size_t capacity = 1;
    for (size_t t = 0; t < from.count; t++) capacity += schemas[from.items[t]->index].column_count;
    sl_from_columns merged = {.columns = sl_arena_alloc(arena, capacity, sizeof *merged.columns),
                              .conflicts = sl_arena_alloc(arena, capacity, sizeof *merged.conflicts)};
    const char **first_uses = sl_arena_alloc(arena, capacity, sizeof *first_uses);
    for (size_t t = 0; t < from.count; t++) {
        const sl_output_schema *schema = &schemas[from.items[t]->index];
        const size_t earlier_count = merged.names.count;
        for (size_t i = 0; i < schema->column_count; i++) {
            const sl_processed_column *column = &schema->columns[i];
            const char *use =
                sl_arena_printf(arena, "%s in \"%s\"", describe_type(column, arena), from.items[t]->label);
            const int32_t index = sl_name_find((sl_names){merged.names.items, earlier_count}, column->name);
            if (index < 0) {
                first_uses[merged.names.count] = use;
                merged.columns[merged.names.count] = *column;
                sl_names_add(&merged.names, column->name, arena);
            } else if (!have_same_generated_id(&merged.columns[index], column) ||
                       !widen_type(&merged.columns[index].type, &column->type)) {
                merged.conflicts[index] = sl_arena_printf(arena, "%s and %s", first_uses[index], use);
            }
        }
    }
    return merged;
}

static void intersect_settings(sl_source *settings, const sl_source *other, const sl_project *project,
                               sl_arena *arena) {
    if (strcmp(settings->file, other->file) != 0) settings->file = SL_PIPELINE_FILE;
    if (settings->dates != other->dates) settings->dates = SL_ORDER_UNKNOWN;
    if (settings->decimal != other->decimal) settings->decimal = SL_SEPARATOR_UNKNOWN;
    if (settings->zone != other->zone) settings->zone = project->zone;
    sl_names nulls = {};
    for (size_t i = 0; i < settings->nulls.count; i++)
        if (sl_names_contain(other->nulls, settings->nulls.items[i]))
            sl_names_add(&nulls, settings->nulls.items[i], arena);
    settings->nulls = nulls;
}

const sl_source *sl_get_common_settings(const sl_project *project, const sl_table *table, sl_arena *arena) {
    const sl_rules *rules = &table->rules;
    sl_source *settings = sl_arena_alloc(arena, 1, sizeof *settings);
    for (size_t i = 0; i < rules->from.count + rules->source_count; i++) {
        const sl_source *other =
            rules->from.count ? sl_get_common_settings(project, rules->from.items[i], arena) : rules->sources[i];
        if (i) intersect_settings(settings, other, project, arena);
        else
            *settings = (sl_source){.file = other->file,
                                    .dates = other->dates,
                                    .decimal = other->decimal,
                                    .nulls = other->nulls,
                                    .zone = other->zone};
    }
    return settings;
}
