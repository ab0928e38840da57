#include "transform/scan/rule_evaluation.h"

#include "base/memory.h"
#include "transform/findings/value_hints.h"
#include "transform/scan/latest.h"

/* The state of one expression's evaluation. */
typedef struct {
    sl_batch *batch;
    const sl_config_entry *entry;
    const char *column;
    sl_vector errors; /* of a [set] rule; allocated at the first error */
    bool is_set;
    const sl_rule *config_set; /* the rule, if it is one of sl_plan.sets */
} evaluation;

/* Returns the input column that is parsed into `slot`, unless a [set] line already assigns it; else NULL. */
static const sl_input_column *find_unassigned_column(const sl_plan *plan, int32_t slot) {
    const sl_input_column *column = nullptr;
    for (size_t i = 0; slot != SL_NO_SLOT && !column && i < plan->input_column_count; i++)
        if (plan->input_columns[i].typed == slot) column = &plan->input_columns[i];
    const sl_config_entries sets = plan->table->rules.sets;
    for (size_t i = 0; column && i < sets.count; i++)
        if (strcmp(sets.items[i].name, column->name) == 0) return nullptr;
    return column;
}

/* `column` may be NULL. */
static uint8_t find_notation(const sl_input_column *column, sl_value_state state, sl_text cell) {
    return column && state != SL_PRECISION_LOST ? sl_find_notation(&column->type, cell) : SL_NO_NOTATION;
}

static sl_finding_params describe_row_error(const evaluation *e, const sl_row_error *error) {
    const sl_action action = error->replaced_by_null ? SL_NULLED : SL_REJECTED;
    if (error->state == SL_PRESENT)
        return (sl_finding_params){.kind = SL_FINDING_EVAL_ERROR,
                                   .action = action,
                                   .column = e->column ? e->column : error->column,
                                   .entry = e->entry,
                                   .text = error->message};
    sl_type type = *error->type;
    if (error->state != SL_TOO_LONG && error->slot != SL_NO_SLOT) type.size = SL_UNBOUNDED;
    return (sl_finding_params){.kind = SL_FINDING_INVALID_VALUE,
                               .action = action,
                               .column = error->column ? error->column : e->column,
                               .state = error->state,
                               .type = type};
}

/* Whether a correction replaces the result of the rule, or of a later rule for its column. */
static bool is_result_replaced(const evaluation *e, size_t row) {
    for (const sl_row_correction *r = sl_batch_get_corrections(e->batch, row); e->config_set && r; r = r->next)
        if (r->set && r->set >= e->config_set && strcmp(r->set->column, e->column) == 0) return true;
    return false;
}

static void handle_row_error(void *context, size_t row, const sl_row_error *error) {
    evaluation *e = context;
    if (is_result_replaced(e, row)) return;
    sl_batch *batch = e->batch;
    const sl_text value = error->slot == SL_NO_SLOT ? error->value : batch->slots[error->slot].values[row].text;
    sl_finding_params params = describe_row_error(e, error);
    params.notation = find_notation(find_unassigned_column(batch->plan, error->slot), error->state, value);
    if (!error->replaced_by_null && !e->is_set) sl_batch_reject(batch, row, &params, value);
    else sl_batch_add_finding(batch, row, &params, value);
    if (error->replaced_by_null || !e->is_set) return;
    /* Evaluation continues, so that the row's key is known. An invalid value does not reject a filtered row. */
    batch->unfilterable[row] |= error->state == SL_PRESENT;
    if (!e->errors.values) e->errors = sl_make_null_vector(&batch->arena, batch->row_count);
    e->errors.states[row] = SL_INVALID;
    e->errors.values[row].text = value;
}

static void look_up_keys(void *context, uint32_t id, const sl_vector *keys, size_t row_count, sl_vector out) {
    sl_batch *batch = ((const evaluation *)context)->batch;
    if (batch->plan->probes[id].returns_key) {
        memcpy(out.values, keys[0].values, row_count * sizeof *out.values);
        for (size_t row = 0; row < row_count; row++) out.states[row] = keys[0].states[row] != SL_PRESENT;
    } else {
        const sl_index_search search =
            sl_index_look_up(batch->scanner->indexes[id], keys, row_count, &batch->arena, out);
        sl_read_set_add(batch->scanner->read_sets[id], &search, nullptr, batch->input->index);
    }
}

static sl_vector evaluate_expr(evaluation *e, const sl_expr *expr) {
    sl_batch *batch = e->batch;
    const sl_eval_context context = {.row_count = batch->row_count,
                                     .slots = batch->slots,
                                     .skip_mask = batch->statuses,
                                     .parse_options = batch->parse_options,
                                     .arena = &batch->arena,
                                     .source_file = sl_text_from_cstr(batch->input->entry ? batch->input->file : ""),
                                     .source_name =
                                         sl_text_from_cstr(batch->input->source_name ? batch->input->source_name : ""),
                                     .source_titles = batch->input->titles,
                                     .source_lines = batch->lines,
                                     .zone = batch->zone,
                                     .invalid_is_null = batch->plan->table->rules.invalid_is_null,
                                     .user_data = e,
                                     .handle_error = handle_row_error,
                                     .lookup_rows = look_up_keys};
    return sl_expr_evaluate(expr, batch->evaluator, &context);
}

sl_vector sl_batch_evaluate(sl_batch *batch, const sl_expr *expr, const sl_config_entry *entry, const char *column) {
    return evaluate_expr(&(evaluation){.batch = batch, .entry = entry, .column = column}, expr);
}

static bool has_skipped_rows(const sl_batch *batch) {
    uint8_t combined = 0;
    for (size_t row = 0; row < batch->row_count; row++) combined |= batch->statuses[row];
    return combined != SL_ROW_VALID;
}

static void replace_results(const sl_batch *batch, const sl_rule *rule, sl_vector result) {
    for (size_t row = 0; row < batch->row_count; row++) {
        for (const sl_row_correction *r = batch->corrections[row]; r; r = r->next) {
            if (r->set != rule) continue;
            result.states[row] = (uint8_t)r->state;
            result.values[row] = r->value;
        }
    }
}

static void run_sets(sl_batch *batch, sl_rule_list sets) {
    const bool skips = has_skipped_rows(batch);
    for (const sl_rule *rule = sets.items; rule && rule < sets.items + sets.count; rule++) {
        evaluation e = {.batch = batch, .entry = rule->entry, .column = rule->column, .is_set = true};
        if (sets.items == batch->plan->sets.items) e.config_set = rule;
        sl_vector result = evaluate_expr(&e, rule->expr);
        if (e.errors.values || skips || batch->corrections)
            result = sl_copy_vector(result, batch->row_count, &batch->arena);
        for (size_t row = 0; skips && row < batch->row_count; row++)
            if (batch->statuses[row]) result.states[row] = SL_NULL;
        for (size_t row = 0; e.errors.values && row < batch->row_count; row++) {
            if (e.errors.states[row] == SL_NULL) continue;
            result.states[row] = SL_INVALID;
            result.values[row] = e.errors.values[row];
        }
        if (batch->corrections) replace_results(batch, rule, result);
        batch->slots[rule->slot] = result;
    }
}

static void apply_where(sl_batch *batch, const sl_rule *where) {
    const sl_vector result = sl_batch_evaluate(batch, where->expr, where->entry, where->column);
    for (size_t row = 0; row < batch->row_count; row++) {
        const bool passes = result.states[row] == SL_PRESENT && result.values[row].integer;
        if (!passes && !batch->statuses[row] && !(batch->has_findings && batch->unfilterable[row]))
            batch->statuses[row] = SL_ROW_FILTERED;
    }
}

static void run_conditions(sl_batch *batch, sl_rule_list rules, sl_finding_kind kind, sl_action action) {
    for (const sl_rule *rule = rules.items; rule && rule < rules.items + rules.count; rule++) {
        const sl_vector result = sl_batch_evaluate(batch, rule->expr, rule->entry, rule->column);
        const sl_finding_params params = {.kind = kind, .action = action, .column = rule->column, .entry = rule->entry};
        for (size_t row = 0; row < batch->row_count; row++) {
            if (result.states[row] != SL_PRESENT || result.values[row].integer || batch->statuses[row]) continue;
            const sl_text value = sl_batch_format_value(batch, rule->slot, &rule->type, row);
            (action == SL_REJECTED ? sl_batch_reject : sl_batch_add_finding)(batch, row, &params, value);
        }
    }
}

static uint8_t combine_states(sl_vector vector, size_t row_count) {
    uint8_t combined = 0;
    for (size_t row = 0; row < row_count; row++) combined |= vector.states[row];
    return combined;
}

static void assign_target(sl_batch *batch, const sl_target *target) {
    const sl_processed_column *column = target->column;
    const sl_vector source = batch->slots[target->source_slot];
    const bool has_errors = combine_states(source, batch->row_count) > SL_NULL;
    const bool may_change = has_errors || target->default_expr || column->id_table ||
                            sl_get_scalar_type(&column->type)->size != SL_UNBOUNDED || column->type.id == SL_CHAR;
    const sl_vector output = batch->slots[target->slot] =
        may_change ? sl_copy_vector(source, batch->row_count, &batch->arena) : source;
    const bool null_on_error = batch->plan->table->rules.invalid_is_null;
    sl_finding_params params = {.kind = SL_FINDING_INVALID_VALUE,
                                .action = null_on_error ? SL_NULLED : SL_REJECTED,
                                .column = column->name,
                                .type = column->type};
    params.type.size = SL_UNBOUNDED;
    const sl_input_column *input = has_errors ? find_unassigned_column(batch->plan, target->source_slot) : nullptr;
    for (size_t row = 0; has_errors && row < batch->row_count; row++) {
        if (output.states[row] < SL_INVALID) continue;
        params.state = output.states[row];
        params.notation = find_notation(input, params.state, output.values[row].text);
        if (!batch->statuses[row])
            (null_on_error ? sl_batch_add_finding : sl_batch_reject)(batch, row, &params, output.values[row].text);
        if (null_on_error && batch->statuses[row] != SL_ROW_REJECTED) output.states[row] = SL_NULL;
    }
}

/* A blank cell takes the default only where NULL is not allowed. */
static void fill_default(sl_batch *batch, const sl_target *target) {
    const sl_vector output = batch->slots[target->slot];
    const bool missing = target->input_column >= 0 && batch->input->scan->header_indexes[target->input_column] < 0;
    if (!target->default_expr || !(missing || target->not_null) || !combine_states(output, batch->row_count)) return;
    const sl_config_entry *entry = &batch->plan->table->columns[target->column->column_index].default_sql;
    const sl_vector defaults = sl_batch_evaluate(batch, target->default_expr, entry, target->column->name);
    for (size_t row = 0; row < batch->row_count; row++) {
        if (output.states[row] != SL_NULL || batch->statuses[row]) continue;
        output.values[row] = defaults.values[row];
        output.states[row] = defaults.states[row];
    }
}

static void fit_to_type(sl_batch *batch, const sl_target *target) {
    const sl_type *type = &target->column->type;
    const sl_vector output = batch->slots[target->slot], source = batch->slots[target->source_slot];
    if (!sl_column_apply_typmod(type, output, batch->row_count, &batch->arena, &batch->rounded_count)) return;
    sl_finding_params params = {.kind = SL_FINDING_INVALID_VALUE, .column = target->column->name, .type = *type};
    for (size_t row = 0; row < batch->row_count; row++) {
        if (output.states[row] < SL_INVALID || source.states[row] >= SL_INVALID) continue;
        if (!sl_types[type->id].is_text)
            output.values[row].text = sl_value_to_text(type, &output.values[row], &batch->arena);
        params.state = output.states[row];
        if (!batch->statuses[row]) sl_batch_reject(batch, row, &params, output.values[row].text);
    }
}

static void require_value(sl_batch *batch, const sl_target *target) {
    const sl_vector output = batch->slots[target->slot];
    if (!target->not_null || !combine_states(output, batch->row_count)) return;
    const sl_plan *plan = batch->plan;
    const sl_finding_params params = {.kind = SL_FINDING_NOT_NULL, .column = target->column->name};
    const sl_type text = sl_make_type(SL_STRING);
    const int32_t cell = target->input_column >= 0 && !plan->input_columns[target->input_column].is_inherited
                             ? plan->input_columns[target->input_column].cell
                             : SL_NO_SLOT;
    for (size_t row = 0; row < batch->row_count; row++)
        if (output.states[row] == SL_NULL && !batch->statuses[row])
            sl_batch_reject(batch, row, &params, sl_batch_format_value(batch, cell, &text, row));
}

/* A filtered row may replace another version, so its `latest` must be valid. */
static void require_latest(sl_batch *batch) {
    const sl_plan *plan = batch->plan;
    for (size_t i = 0; (plan->key.count || plan->group_indexes.count) && i < plan->latest.count; i++) {
        const sl_vector latest = batch->slots[plan->latest.slots[i]];
        sl_finding_params params = {.kind = SL_FINDING_INVALID_VALUE,
                                    .column = plan->table->rules.latest.items[i].text,
                                    .type = plan->latest.types[i]};
        for (size_t row = 0; row < batch->row_count; row++) {
            if (latest.states[row] < SL_INVALID || batch->statuses[row] != SL_ROW_FILTERED) continue;
            params.state = latest.states[row];
            sl_batch_reject(batch, row, &params, latest.values[row].text);
        }
    }
}

static void reject_short_last_cell(sl_batch *batch) {
    const int32_t column_index = sl_find_unterminated_column(batch);
    if (column_index < 0 || !batch->input->entry->is_last_cell_short) return;
    /* `unpivot` repeats any other column in each row of the line. */
    const size_t count = column_index == SL_UNPIVOT_VALUE_COLUMN ? 1 : SL_MAX(1, batch->input->scan->unpivoted_count);
    const sl_input_column *column = &batch->plan->input_columns[column_index];
    const sl_type text = sl_make_type(SL_STRING);
    for (size_t row = batch->row_count - SL_MIN(count, batch->row_count); row < batch->row_count; row++)
        if (batch->statuses[row] <= SL_ROW_FILTERED)
            sl_batch_reject(batch, row, &(sl_finding_params){.kind = SL_FINDING_TRUNCATED, .column = column->name},
                            sl_batch_format_value(batch, column->cell, &text, row));
}

/* Such a row may be a balance in a column that the table does not read, or a record with no values. The export does not
 * tell which, so the row is kept. */
static void warn_of_blank_rows(sl_batch *batch) {
    const sl_plan *plan = batch->plan;
    if (!batch->input->entry || plan->table->rules.is_external || !plan->input_column_count) return;
    const size_t row_count = batch->row_count;
    uint8_t is_blank[SL_BATCH_ROWS];
    for (size_t row = 0; row < row_count; row++) is_blank[row] = batch->statuses[row] == SL_ROW_VALID;
    for (size_t i = 0; i < plan->input_column_count; i++) {
        const sl_input_column *column = &plan->input_columns[i];
        const uint8_t *states = batch->slots[column->typed != SL_NO_SLOT ? column->typed : column->cell].states;
        for (size_t row = 0; row < row_count; row++) is_blank[row] &= states[row] == SL_NULL;
        if (!memchr(is_blank, true, row_count)) return;
    }
    const sl_finding_params params = {.kind = SL_FINDING_BLANK_ROW, .action = SL_WARNED};
    for (size_t row = 0; row < row_count; row++)
        if (is_blank[row]) sl_batch_add_finding(batch, row, &params, SL_TEXT(""));
}

static void for_each_target(sl_batch *batch, void (*apply)(sl_batch *, const sl_target *)) {
    const sl_plan *plan = batch->plan;
    for (size_t i = 0; i < plan->target_count; i++) apply(batch, &plan->targets[i]);
}

void sl_apply_rules(sl_batch *batch) {
    const sl_plan *plan = batch->plan;
    run_sets(batch, plan->sets);
    /* Only now, since an empty list replaces the rows of its group, whose columns [set] may compute. */
    for (size_t row = 0; batch->has_no_value && row < batch->row_count; row++)
        if (batch->has_no_value[row]) batch->statuses[row] = SL_ROW_FILTERED;
    if (plan->where.count) apply_where(batch, plan->where.items);
    sl_batch_apply_rejections(batch);
    sl_normalize_valid_from(batch);
    for_each_target(batch, assign_target);
    run_conditions(batch, plan->checks, SL_FINDING_CONFIG_RULE, SL_REJECTED);
    run_conditions(batch, plan->warnings, SL_FINDING_CONFIG_RULE, SL_WARNED);
    for_each_target(batch, fill_default);
    for_each_target(batch, fit_to_type);
    for_each_target(batch, require_value);
    sl_compute_latest(batch);
    if (plan->where.count || batch->has_no_value) require_latest(batch);
    run_sets(batch, plan->derived);
    sl_batch_apply_rejections(batch);
    reject_short_last_cell(batch);
    run_conditions(batch, plan->constraints, SL_FINDING_CHECK, SL_REJECTED);
    warn_of_blank_rows(batch);
}

static bool has_correction(const sl_batch *batch, const char *column, sl_text value) {
    const sl_table *table = batch->plan->table;
    return table->correction_count && sl_find_correction_group(&batch->scanner->project->corrections, table->label,
                                                               column, value, &(sl_correction_group){});
}

static void check_reference(sl_batch *batch, const sl_reference *reference) {
    const size_t row_count = batch->row_count;
    const uint8_t *states = sl_batch_get_tuple_states(batch, &reference->values);
    uint8_t *restrict skip = sl_arena_alloc_array(&batch->arena, row_count, 1);
    const uint8_t exempt = reference->match_full ? 0 : SL_ANY_NULL;
    for (size_t row = 0; row < row_count; row++)
        skip[row] = (uint8_t)(batch->statuses[row] | (states[row] & exempt) | (states[row] == SL_ANY_NULL));
    sl_index_search search = {.keys = sl_batch_encode(batch, SL_ROW_KEY, &reference->values, skip), .count = row_count};
    sl_index_find(batch->scanner->indexes[reference->probe_index], &search, &batch->arena);
    bool *is_orphan = sl_arena_alloc(&batch->arena, row_count, sizeof *is_orphan);
    const sl_finding_params params = {.kind = SL_FINDING_ORPHAN,
                                      .action = reference->null_if_missing ? SL_NULLED : SL_REJECTED,
                                      .column = reference->column,
                                      .parent = reference->parent,
                                      .parent_key_id = reference->parent_key_id};
    for (size_t row = 0; row < row_count; row++) {
        if (search.found[row] || skip[row]) continue;
        const sl_text value = sl_batch_format_tuple(batch, &reference->values, row);
        (reference->null_if_missing ? sl_batch_add_finding : sl_batch_reject)(batch, row, &params, value);
        if (reference->null_if_missing) batch->slots[reference->values.slots[0]].states[row] = SL_NULL;
        is_orphan[row] = !reference->null_if_missing && !has_correction(batch, reference->column, value);
    }
    sl_read_set_add(batch->scanner->read_sets[reference->probe_index], &search, is_orphan, batch->input->index);
}

bool sl_check_references(sl_batch *batch, sl_error *err) {
    const sl_plan *plan = batch->plan;
    for (size_t i = 0; i < plan->reference_count; i++) check_reference(batch, &plan->references[i]);
    for (size_t i = 0; i < plan->probe_count; i++)
        if (!sl_index_check_error(batch->scanner->indexes[i], err)) return false;
    return true;
}
