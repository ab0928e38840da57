#include "transform/plan/binder.h"

#include "base/memory.h"
#include "transform/plan/from_tables.h"

static void add_dependency(sl_binder *b, sl_lineage *lineage, size_t column_index) {
    if (!sl_has_column(lineage->input_columns, column_index))
        *SL_ARENA_APPEND(&b->plan->arena, lineage->input_columns.items, lineage->input_columns.count) = column_index;
}

static int32_t add_slot(sl_binder *b, sl_lineage lineage) {
    *SL_ARENA_APPEND(&b->plan->arena, b->lineages, b->plan->slot_count) = lineage;
    return (int32_t)b->plan->slot_count - 1;
}

static int32_t get_input_slot(sl_binder *b, size_t column_index, int32_t *slot) {
    sl_lineage lineage = {};
    add_dependency(b, &lineage, column_index);
    if (*slot == SL_NO_SLOT) *slot = add_slot(b, lineage);
    return *slot;
}

int32_t sl_binder_add_slot(sl_binder *binder) { return add_slot(binder, binder->lineage); }

void sl_binder_begin_expr(sl_binder *binder) {
    binder->lineage = (sl_lineage){};
    binder->first_binding = (sl_binding){.name = "", .slot = SL_NO_SLOT};
}

/* Returns `name` as the table or the input declares it, so that equivalent names compare equal. */
static const char *get_canonical_name(const sl_binder *b, const char *name) {
    const int32_t declared = sl_table_find_column(b->plan->table, name);
    if (declared >= 0) return b->plan->table->columns[declared].name;
    const int32_t inherited = sl_name_find(b->from_names, name);
    return inherited >= 0 ? b->from_names.items[inherited] : name;
}

static bool is_scratch(const sl_binder *b, const char *name) {
    return name[0] == '_' && (sl_table_find_column(b->plan->table, name) < 0 || get_canonical_name(b, name)[0] != '_');
}

/* `_total` differs from `total`, although punctuation is otherwise ignored. */
static bool is_same_name(const sl_binder *b, const char *left, const char *right) {
    if (!sl_name_equal(left, right)) return false;
    if (is_scratch(b, left) || is_scratch(b, right)) return is_scratch(b, left) && is_scratch(b, right);
    if (sl_table_find_column(b->plan->table, left) < 0 && sl_name_find(b->from_names, left) < 0) return true;
    return strcmp(get_canonical_name(b, left), get_canonical_name(b, right)) == 0;
}

void sl_binder_assign(sl_binder *binder, const char *name, int32_t slot, sl_type type) {
    size_t count = binder->assigned_names.count;
    *SL_ARENA_APPEND(&binder->plan->arena, binder->assigned, count) = (sl_binding){name, slot, type, false};
    sl_names_add(&binder->assigned_names, name, &binder->plan->arena);
}

const sl_binding *sl_binder_find_assigned(const sl_binder *binder, const char *name) {
    for (size_t i = binder->assigned_names.count; i--;)
        if (strcmp(binder->assigned[i].name, name) == 0) return &binder->assigned[i];
    for (size_t i = binder->assigned_names.count; i--;)
        if (is_same_name(binder, binder->assigned[i].name, name)) return &binder->assigned[i];
    return nullptr;
}

int32_t sl_binder_find_input_column(const sl_binder *binder, const char *name) {
    const char *canonical = get_canonical_name(binder, name);
    const bool exact = canonical != name;
    for (size_t i = 0; i < binder->plan->input_column_count; i++) {
        const char *existing = binder->plan->input_columns[i].name;
        if (exact ? strcmp(existing, canonical) == 0 : is_same_name(binder, existing, name)) return (int32_t)i;
    }
    return -1;
}

static sl_names list_known_names(const sl_binder *b, sl_arena *arena) {
    const sl_rules *rules = &b->plan->table->rules;
    sl_names names = {};
    for (size_t i = 0; i < b->plan->table->column_count; i++)
        sl_names_add(&names, b->plan->table->columns[i].name, arena);
    for (size_t s = 0; s < rules->source_count; s++) {
        const sl_source *source = rules->sources[s];
        for (size_t i = 0; i < source->alias_count; i++) sl_names_add(&names, source->aliases[i].name, arena);
        for (size_t i = 0; i < source->optional.count; i++) sl_names_add(&names, source->optional.items[i], arena);
    }
    const sl_names headers = b->from ? b->from_names : b->plan->schema->headers;
    for (size_t i = 0; i < headers.count; i++) sl_names_add(&names, headers.items[i], arena);
    return names;
}

/* Before the first export is staged, and inside a JSON array, any name may be a column. */
static bool check_name_exists(const sl_binder *b, const char *name, sl_error *err) {
    const bool is_open_schema = !b->from && (b->plan->schema->headers.count == 0 || b->plan->table->rules.unnest.text);
    const bool scratch = is_scratch(b, name);
    sl_arena arena = {}; /* the plan's would grow with the square of the number of columns */
    sl_names names = list_known_names(b, &arena);
    const int32_t found = sl_name_find(names, name);
    const bool exists =
        scratch ? found >= 0 && names.items[found][0] == '_' : is_open_schema || found != SL_NAME_NOT_FOUND;
    sl_arena_free(&arena);
    if (exists) return true;
    names = list_known_names(b, &b->plan->arena);
    for (size_t i = 0; i < b->assigned_names.count; i++) sl_names_add(&names, b->assigned[i].name, &b->plan->arena);
    if (scratch)
        return sl_fail(err, SL_BAD_SETUP, "no line above sets \"%s\"", name) || sl_hint_nearest(err, names, name);
    return sl_fail(err, SL_BAD_SETUP, "column \"%s\" is neither in table \"%s\" nor in %s", name, b->plan->table->label,
                   b->from ? "the table that it is made from" : "any of its exports") ||
           sl_hint_nearest(err, names, name);
}

static int32_t add_input_column(sl_binder *b, const char *name) {
    const int32_t declared = sl_table_find_column(b->plan->table, name), inherited = sl_name_find(b->from_names, name);
    sl_input_column *input = SL_ARENA_APPEND(&b->plan->arena, b->plan->input_columns, b->plan->input_column_count);
    *input = (sl_input_column){.name = sl_arena_strdup(&b->plan->arena, sl_text_from_cstr(get_canonical_name(b, name))),
                               .raw = SL_NO_SLOT,
                               .cell = SL_NO_SLOT,
                               .typed = SL_NO_SLOT,
                               .type = sl_make_type(SL_STRING)};
    /* The unnested column holds an element, which is read like a cell of an export. */
    const char *unnest = b->plan->kind == SL_PLAN_RESULTS ? nullptr : b->plan->table->rules.unnest.text;
    input->is_inherited = inherited >= 0 && !(unnest && sl_name_find(b->from_names, unnest) == inherited);
    if (input->is_inherited) input->type = b->from[inherited].type;
    else if (declared >= 0) input->type = b->plan->table->columns[declared].type;
    input->is_inherited |= b->plan->table->rules.is_external;
    return (int32_t)b->plan->input_column_count - 1;
}

static uint32_t add_parse_site(void *context, const char *column, const sl_type *type) {
    sl_binder *b = context;
    sl_plan *plan = b->plan;
    int32_t column_index = column ? sl_binder_find_input_column(b, column) : -1;
    if (column_index >= 0 && !sl_has_text_cells(&plan->input_columns[column_index])) column_index = -1;
    const sl_type_id scalar_id = sl_get_scalar_type(type)->id;
    if (column_index >= 0)
        plan->input_columns[column_index].read_as_number |= scalar_id >= SL_NUMERIC && scalar_id <= SL_DOUBLE;
    for (size_t i = 0; column && i < plan->site_count; i++)
        if (column_index >= 0 ? plan->sites[i].input_column == column_index
                              : plan->sites[i].column && is_same_name(b, plan->sites[i].column, column))
            return (uint32_t)i;
    *SL_ARENA_APPEND(&plan->arena, plan->sites, plan->site_count) = (sl_parse_site){
        column ? sl_arena_strdup(&plan->arena, sl_text_from_cstr(column)) : nullptr, *type, column_index};
    return (uint32_t)plan->site_count - 1;
}

static bool is_plain_text(sl_type type) { return type.id >= SL_STRING && type.id <= SL_CHAR; }

static bool check_common_type(const sl_binder *b, const char *name, sl_error *err) {
    const int32_t index = sl_name_find(b->from_names, name);
    const char *conflict = b->from_conflicts && index >= 0 ? b->from_conflicts[index] : nullptr;
    return !conflict || sl_fail(err, SL_BAD_SETUP, "\"from\" cannot combine column \"%s\": it is %s", name, conflict) ||
           sl_fail_hint(err, "Give it one type in these tables, or different names and combine those under [set].");
}

static bool bind_input_column(sl_binder *b, const char *name, sl_binding_mode mode, sl_binding *out, sl_error *err) {
    int32_t found = sl_binder_find_input_column(b, name);
    if ((found < 0 || is_scratch(b, name)) && !check_name_exists(b, name, err)) return false;
    if (found < 0) found = add_input_column(b, name);
    const size_t column_index = (size_t)found;
    sl_input_column *input = &b->plan->input_columns[column_index];
    if (input->is_inherited && !check_common_type(b, input->name, err)) return false;
    *out = (sl_binding){input->name, get_input_slot(b, column_index, &input->cell), sl_make_type(SL_STRING), false};
    if (mode == SL_BIND_RAW) {
        out->slot = get_input_slot(b, column_index, &input->raw);
    } else if (input->is_inherited) {
        out->type = input->type;
        /* An element's key may hide the column. */
        if (b->plan->unnest_column >= 0 && !is_plain_text(input->type))
            input->site_index = add_parse_site(b, input->name, &input->type);
    } else if (sl_table_find_column(b->plan->table, name) < 0) {
        out->is_untyped = true;
    } else if (mode == SL_BIND_VALUE && !is_plain_text(input->type)) {
        out->slot = get_input_slot(b, column_index, &input->typed);
        out->type = input->type;
        input->site_index = add_parse_site(b, input->name, &input->type);
    }
    if (mode == SL_BIND_VALUE && input->type.variant == SL_CITEXT) out->type.variant = SL_CITEXT;
    if (!input->is_inherited || b->plan->unnest_column >= 0)
        out->type.size = SL_UNBOUNDED; /* the size limit applies only after [set] */
    return true;
}

bool sl_binder_bind(sl_binder *binder, const char *name, sl_binding_mode mode, sl_binding *out, sl_error *err) {
    const sl_binding *assigned = mode == SL_BIND_RAW ? nullptr : sl_binder_find_assigned(binder, name);
    if (sl_name_find(binder->omitted_names, name) >= 0 && is_scratch(binder, name)) {
        binder->lineage.uses_self_lookup = true;
        return sl_fail(err, SL_BAD_SETUP, "\"%s\" depends on a lookup into this table", name);
    }
    if (assigned) *out = *assigned;
    else if (binder->output_columns_only) return sl_fail(err, SL_BAD_SETUP, "only the database knows \"%s\"", name);
    else if (!bind_input_column(binder, name, mode, out, err)) return false;
    const sl_lineage lineage = binder->lineages[out->slot];
    for (size_t i = 0; i < lineage.input_columns.count; i++)
        add_dependency(binder, &binder->lineage, lineage.input_columns.items[i]);
    if (binder->first_binding.slot == SL_NO_SLOT) binder->first_binding = *out;
    return true;
}

static bool bind_column(void *context, const char *name, sl_binding_mode mode, sl_binding *out, sl_error *err) {
    return sl_binder_bind(context, name, mode, out, err);
}

size_t sl_binder_add_probe(sl_binder *binder, sl_probe probe) {
    sl_plan *plan = binder->plan;
    for (size_t i = 0; i < plan->probe_count; i++) {
        const sl_probe *existing = &plan->probes[i];
        if (existing->table == probe.table && existing->returns_key == probe.returns_key &&
            existing->is_as_of == probe.is_as_of &&
            (existing->value_column == probe.value_column || (probe.value_column < 0 && !probe.is_as_of)) &&
            existing->key_columns.count == probe.key_columns.count &&
            memcmp(existing->key_columns.items, probe.key_columns.items,
                   probe.key_columns.count * sizeof *probe.key_columns.items) == 0)
            return i;
    }
    *SL_ARENA_APPEND(&plan->arena, plan->probes, plan->probe_count) = probe;
    return plan->probe_count - 1;
}

static bool find_column(const sl_binder *b, const sl_table *table, const char *name, int32_t *out, sl_error *err) {
    *out = sl_table_find_column(table, name);
    return *out >= 0 ||
           sl_fail(err, SL_BAD_SETUP, "column \"%s\" does not exist in table \"%s\"", name, table->label) ||
           sl_hint_nearest(err, sl_table_get_column_names(table, &b->plan->arena), name);
}

static bool includes_columns(sl_column_indexes columns, sl_column_indexes subset) {
    for (size_t i = 0; i < subset.count; i++)
        if (!sl_has_column(columns, subset.items[i])) return false;
    return subset.count > 0;
}

/* Fails unless the processed file has the probe's columns, and no two of its rows can tie in them. */
static bool check_as_of_key(const sl_binder *b, const sl_lookup_call *call, const sl_probe *probe, sl_error *err) {
    const sl_table *table = probe->table;
    const sl_output_schema *schema = &b->request->schemas[table->index];
    for (size_t i = 0; i < probe->key_columns.count; i++) {
        const int32_t index = sl_find_output_column(schema->columns, schema->column_count, probe->key_columns.items[i]);
        if (index < 0 ? schema->has_input : i + 1 == probe->key_columns.count && schema->columns[index].id_table)
            return sl_fail(err, SL_BAD_SETUP, "only the database knows \"%s\" of table \"%s\"",
                           call->key_names.items[i], table->label);
    }
    bool unique = includes_columns(probe->key_columns, schema->key);
    /* A lookup into the table itself sees rows whose secondary UNIQUE constraints are not checked yet. */
    for (size_t i = 0; i < table->unique_count && !(table == b->plan->table && schema->has_input); i++)
        unique |= includes_columns(probe->key_columns, table->uniques[i].columns);
    const char *names = sl_names_join(call->key_names, ", ", &b->plan->arena);
    return unique ||
           sl_fail(err, SL_BAD_SETUP, "lookup could find several rows of table \"%s\" with the same (%s)", table->label,
                   names) ||
           sl_fail_hint(err, "Name every column of its key, or make (%s) its key in ddl.sql.", names);
}

static bool find_lookup_key(const sl_binder *b, const sl_lookup_call *call, sl_probe *probe, sl_error *err) {
    const sl_table *table = probe->table;
    const sl_column_indexes key = b->request->schemas[table->index].key;
    for (size_t i = 0; i < call->key_names.count; i++) {
        int32_t column = 0;
        if (!find_column(b, table, call->key_names.items[i], &column, err)) return false;
        *SL_ARENA_APPEND(&b->plan->arena, probe->key_columns.items, probe->key_columns.count) = (size_t)column;
    }
    if (call->is_as_of) return check_as_of_key(b, call, probe, err);
    if (call->key_names.count == 0) probe->key_columns = key;
    /* Without input, it is unknown whether a serial primary key has a source, so it may be the key. */
    if (probe->key_columns.count == 0 && table->unique_count && !b->request->schemas[table->index].has_input)
        probe->key_columns = table->uniques[0].columns;
    bool unique = key.count && sl_have_same_columns(probe->key_columns, key);
    for (size_t i = 0; i < table->unique_count; i++)
        unique |= sl_have_same_columns(probe->key_columns, table->uniques[i].columns);
    if (!unique)
        return sl_fail(err, SL_BAD_SETUP, "lookup could find several rows of table \"%s\"", table->label) ||
               sl_fail_hint(err, "Look up by its key, or by columns that ddl.sql makes UNIQUE.");
    return probe->key_columns.count == call->key_count ||
           sl_fail(err, SL_BAD_SETUP, "the key of table \"%s\" has %zu column%s, but lookup is given %zu", table->label,
                   probe->key_columns.count, probe->key_columns.count == 1 ? "" : "s", call->key_count);
}

static bool resolve_lookup(void *context, sl_lookup_call *call, sl_error *err) {
    sl_binder *b = context;
    const sl_project *project = b->request->project;
    sl_arena *arena = &b->plan->arena;
    sl_probe probe = {.table = sl_project_find_table(project, call->table), .is_as_of = call->is_as_of};
    if (!probe.table) {
        sl_names labels = {};
        for (size_t i = 0; i < project->table_count; i++) sl_names_add(&labels, project->tables[i].label, arena);
        return sl_fail(err, SL_BAD_SETUP, "table \"%s\" is not in ddl.sql", call->table) ||
               sl_hint_nearest(err, labels, call->table);
    }
    if (!find_column(b, probe.table, call->column, &probe.value_column, err) || !find_lookup_key(b, call, &probe, err))
        return false;
    sl_type *key_types = sl_arena_alloc_array(arena, probe.key_columns.count, sizeof *key_types);
    const sl_output_schema *schema = &b->request->schemas[probe.table->index];
    for (size_t i = 0; i < probe.key_columns.count; i++)
        key_types[i] =
            sl_get_output_type(probe.table, schema->columns, schema->column_count, probe.key_columns.items[i]);
    const int32_t output_index =
        sl_find_output_column(schema->columns, schema->column_count, (size_t)probe.value_column);
    const bool is_generated_id = output_index < 0 && b->generated_id_allowed;
    probe.returns_key = is_generated_id && !probe.is_as_of;
    if (output_index < 0 ? !is_generated_id && schema->has_input : schema->columns[output_index].id_table != nullptr)
        return sl_fail(err, SL_BAD_SETUP, "only the database knows \"%s\" of table \"%s\"", call->column,
                       probe.table->label) ||
               sl_fail_hint(err, "Set a column to that lookup alone, by one unique column, and load will resolve it.");
    if (is_generated_id && probe.is_as_of && probe.table == b->plan->table)
        return sl_fail(err, SL_BAD_SETUP, "an as-of lookup cannot find the generated id \"%s\" of its own table",
                       call->column) ||
               sl_fail_hint(err, "Look up a column that the exports have.");
    if (probe.table == b->plan->table && !probe.returns_key) {
        b->lineage.uses_self_lookup = b->plan->has_self_lookup = true;
        if (b->plan->kind == SL_PLAN_SELF_LOOKUP || b->plan->table->rules.aggregates.count)
            return sl_fail(err, SL_BAD_SETUP, "a table with [aggregate] cannot look itself up");
    }
    b->generated_id_allowed = false;
    call->key_types = key_types;
    call->type = probe.returns_key ? key_types[0] : probe.table->columns[probe.value_column].type;
    if (is_generated_id && probe.is_as_of) {
        probe.value_column = -1;
        call->type = sl_make_type(SL_STRING);
    }
    call->id = (uint32_t)sl_binder_add_probe(b, probe);
    return true;
}

int32_t sl_binder_add_conversion(sl_binder *binder, sl_rule_list *rules, const char *name, sl_type type,
                                 sl_error *err) {
    sl_config_entry *entry = sl_arena_alloc(&binder->plan->arena, 1, sizeof *entry);
    *entry = (sl_config_entry){name, name, binder->plan->table->rules.file, 0};
    sl_binder_begin_expr(binder);
    sl_expr *expr = sl_expr_compile_column(name, entry, &binder->scope, &type, err);
    if (!expr) return SL_NO_SLOT;
    const int32_t slot = sl_binder_add_slot(binder);
    *SL_ARENA_APPEND(&binder->plan->arena, rules->items, rules->count) = (sl_rule){expr, entry, name, slot, type};
    return slot;
}

void sl_tuple_add(sl_binder *binder, sl_tuple *tuple, int32_t slot, sl_type type) {
    size_t count = tuple->count;
    *SL_ARENA_APPEND(&binder->plan->arena, tuple->types, count) = type;
    *SL_ARENA_APPEND(&binder->plan->arena, tuple->slots, tuple->count) = slot;
}

void sl_binder_init(sl_binder *binder, const sl_plan_request *request, sl_plan *plan) {
    *binder = (sl_binder){.plan = plan, .request = request};
    binder->scope = (sl_scope){.context = binder,
                               .arena = &plan->arena,
                               .zone = plan->zone,
                               .uses_source_file = &plan->uses_source_file,
                               .uses_source_title = plan->table->rules.from.count ? nullptr : &plan->uses_source_title,
                               .bind_column = bind_column,
                               .bind_lookup = resolve_lookup,
                               .add_parse_site = add_parse_site};
    if (plan->kind == SL_PLAN_RESULTS) {
        const sl_processed_table *results = request->results;
        binder->from = results->columns ? results->columns : sl_arena_alloc(&plan->arena, 1, sizeof *binder->from);
        for (size_t i = 0; i < results->column_count; i++)
            sl_names_add(&binder->from_names, binder->from[i].name, &plan->arena);
    } else if (plan->table->rules.from.count) {
        const sl_from_columns merged = sl_merge_from_columns(plan->table, request->schemas, &plan->arena);
        binder->from = merged.columns;
        binder->from_names = merged.names;
        binder->from_conflicts = merged.conflicts;
    }
}
