#include "transform/scan/corrector.h"

#include "transform/scan/rule_evaluation.h"

typedef struct {
    sl_batch *batch;
    const sl_input_cells *cells; /* never parsed in place, so that they can be read again */
    size_t change_count;
} corrector;

/* What an evaluation changes in a begun batch. Unnesting may already have rejected rows. */
typedef struct {
    bool has_findings;
    uint8_t statuses[SL_BATCH_ROWS];
    sl_row_finding *rejections[SL_BATCH_ROWS];
    sl_parse_options *parse_options;
} batch_state;

static bool evaluate_cells(sl_batch *batch, const sl_input_cells *cells, sl_error *err) {
    sl_batch_read_cells(batch, cells);
    sl_apply_rules(batch);
    return sl_check_references(batch, err);
}

static bool evaluate_copy(const corrector *c, sl_error *err) {
    sl_batch *batch = c->batch;
    sl_input_cells copy = *c->cells;
    copy.filled = sl_arena_alloc_array(&batch->arena, batch->plan->input_column_count, sizeof *copy.filled);
    for (size_t i = 0; i < batch->plan->input_column_count; i++)
        copy.filled[i] = sl_copy_vector(c->cells->filled[i], batch->row_count, &batch->arena);
    copy.may_need_nfc |= c->change_count > 0;
    return evaluate_cells(batch, &copy, err);
}

static sl_parse_options *copy_parse_options(sl_batch *batch) {
    const size_t count = batch->plan->site_count;
    return memcpy(sl_arena_alloc_array(&batch->arena, count, sizeof *batch->parse_options), batch->parse_options,
                  count * sizeof *batch->parse_options);
}

static void save_state(sl_batch *batch, batch_state *state) {
    state->has_findings = batch->has_findings;
    memcpy(state->statuses, batch->statuses, batch->row_count);
    if (batch->has_findings) memcpy(state->rejections, batch->rejections, batch->row_count * sizeof *batch->rejections);
    state->parse_options = copy_parse_options(batch);
}

static void restore_state(sl_batch *batch, const batch_state *state) {
    batch->rounded_count = 0;
    batch->has_findings = state->has_findings;
    memcpy(batch->statuses, state->statuses, batch->row_count);
    memcpy(batch->parse_options, state->parse_options, batch->plan->site_count * sizeof *batch->parse_options);
    if (!state->has_findings) return;
    memcpy(batch->rejections, state->rejections, batch->row_count * sizeof *batch->rejections);
    memset(batch->findings, 0, batch->row_count * sizeof *batch->findings);
    memset(batch->unfilterable, 0, batch->row_count);
}

/* How a reviewer types a number or a date says nothing about the file's format. Ambiguous replacements still count. */
static void discard_replacement_evidence(sl_batch *batch, const sl_parse_options *uncorrected) {
    for (size_t site = 0; site < batch->plan->site_count; site++) {
        sl_format_stats *stats = &batch->parse_options[site].format_stats;
        const sl_format_stats *limit = &uncorrected[site].format_stats;
        for (size_t i = SL_SEPARATOR_UNKNOWN + 1; i < SL_SEPARATOR_COUNT; i++)
            stats->separator_counts[i] = SL_MIN(stats->separator_counts[i], limit->separator_counts[i]);
        for (size_t i = SL_ORDER_UNKNOWN + 1; i < SL_ORDER_COUNT; i++)
            stats->order_counts[i] = SL_MIN(stats->order_counts[i], limit->order_counts[i]);
        stats->deciding_date_separators &= limit->deciding_date_separators;
    }
}

/* Parses a replacement that no cell of the file stands for, so only the settings can resolve an ambiguity. */
static sl_value_state parse_replacement(sl_batch *batch, const sl_type *type, sl_text text, sl_value *value) {
    const sl_source *settings = batch->input->settings;
    sl_parse_options options = {.separator = settings->decimal, .order = settings->dates, .zone = settings->zone};
    sl_value cell = {.text = sl_text_trim(text)};
    uint8_t cell_state = cell.text.len ? SL_PRESENT : SL_NULL, state = SL_NULL;
    sl_column_parse_cells(type, (sl_vector){&cell, &cell_state}, 1, &options, &batch->arena,
                          (sl_vector){value, &state});
    const sl_format_stats *stats = &options.format_stats;
    if ((stats->separator_counts[SL_SEPARATOR_UNKNOWN] && !options.separator) ||
        (stats->order_counts[SL_ORDER_UNKNOWN] && !options.order) || stats->no_zone_count)
        state = SL_INVALID;
    if (state >= SL_INVALID) *value = cell;
    return state;
}

static void replace_cell(const corrector *c, size_t column_index, size_t row, sl_text text) {
    sl_batch *batch = c->batch;
    const sl_input_column *column = &batch->plan->input_columns[column_index];
    const uint8_t *is_from_element = c->cells->is_from_element ? c->cells->is_from_element[column_index] : nullptr;
    if (column->is_inherited && !(is_from_element && is_from_element[row])) { /* such a cell is in canonical format */
        sl_value value;
        const sl_value_state state = parse_replacement(batch, &column->type, text, &value);
        text = state == SL_PRESENT ? sl_value_to_text(&column->type, &value, &batch->arena)
               : state == SL_NULL  ? SL_TEXT("")
                                   : text;
    }
    const sl_vector vectors[] = {c->cells->filled[column_index], c->cells->raw[column_index]};
    for (size_t i = 0; i < SL_COUNT(vectors) && vectors[i].values; i++) {
        vectors[i].values[row].text = text;
        vectors[i].states[row] = text.len ? SL_PRESENT : SL_NULL;
    }
}

static sl_text format_cell(sl_batch *batch, const sl_corrected_column *column, size_t row) {
    const sl_input_column *input = &batch->plan->input_columns[column->input_column];
    const sl_type type = input->is_inherited ? input->type : sl_make_type(SL_STRING);
    return sl_batch_format_value(batch, input->cell, &type, row);
}

static sl_text format_output(sl_batch *batch, const sl_corrected_column *column, size_t row) {
    return sl_batch_format_value(batch, column->output_slot, &column->output_type, row);
}

/* Whether `value` is the column's cell, rather than a result of its [set] lines. */
static bool is_cell_value(sl_batch *batch, const sl_corrected_column *column, size_t row, sl_text value) {
    if (!column->set) return true;
    if (column->input_column < 0 || !sl_text_equal(format_cell(batch, column, row), value)) return false;
    return batch->slots[column->set->slot].states[row] >= SL_INVALID ||
           !(sl_text_equal(format_output(batch, column, row), value) ||
             sl_text_equal(sl_batch_format_value(batch, column->set->slot, &column->set->type, row), value));
}

static void replace_value(corrector *c, const sl_corrected_column *column, size_t row, sl_text value,
                          sl_row_correction change, sl_text replacement) {
    sl_batch *batch = c->batch;
    if (is_cell_value(batch, column, row, value)) {
        replace_cell(c, (size_t)column->input_column, row, replacement);
    } else {
        change.set = column->set;
        change.state = parse_replacement(batch, &column->set->type, replacement, &change.value);
    }
    if (!batch->corrections) batch->corrections = sl_arena_alloc(&batch->arena, batch->row_count, sizeof(void *));
    sl_row_correction **link = &batch->corrections[row];
    while (*link) link = &(*link)->next;
    *link = memcpy(sl_arena_alloc_array(&batch->arena, 1, sizeof change), &change, sizeof change);
    c->change_count++;
}

static void apply_correction(corrector *c, const sl_correction_site *site, size_t row, sl_text value,
                             const sl_correction *correction) {
    sl_batch *batch = c->batch;
    const sl_row_correction change = {.correction = correction};
    batch->input->scan->applied_corrections[correction->table_ordinal / 8] |=
        (uint8_t)(1 << correction->table_ordinal % 8);
    if (site->column_count == 1) {
        replace_value(c, site->columns, row, value, change, sl_text_from_cstr(correction->replacement));
        return;
    }
    const sl_names parts = sl_split_tuple_text(correction->replacement, &batch->arena);
    for (size_t i = 0; i < site->column_count; i++) {
        const sl_text current = format_output(batch, &site->columns[i], row), part = sl_text_from_cstr(parts.items[i]);
        /* An unchanged part is in canonical format, which the source's notation might read otherwise. */
        if (!sl_text_equal(current, part)) replace_value(c, &site->columns[i], row, current, change, part);
    }
}

static const sl_correction *find_line(sl_batch *batch, const char *column, sl_text value, size_t row) {
    const sl_corrections *corrections = &batch->scanner->project->corrections;
    sl_correction_group group;
    if (!sl_find_correction_group(corrections, batch->plan->table->label, column, value, &group)) return nullptr;
    return sl_find_correction(corrections, group,
                              batch->slots ? sl_batch_format_tuple(batch, &batch->plan->key, row) : SL_TEXT(""));
}

/* Returns whether a line decides about `value`. Each line is applied at most once to a row. */
static bool match_value(corrector *c, const sl_correction_site *site, size_t row, sl_text value) {
    const sl_correction *correction = find_line(c->batch, site->name, value, row);
    for (const sl_row_correction *r = sl_batch_get_corrections(c->batch, row); correction && r; r = r->next)
        if (r->correction == correction) return false;
    if (correction && correction->action == SL_CORRECTION_REPLACE) apply_correction(c, site, row, value, correction);
    return correction != nullptr;
}

static sl_text format_site(sl_batch *batch, const sl_correction_site *site, size_t row) {
    sl_text joined = format_output(batch, site->columns, row);
    for (size_t i = 1; i < site->column_count; i++)
        joined = sl_text_from_cstr(
            sl_arena_printf(&batch->arena, "%.*s|%s", SL_TEXT_ARGS(joined),
                            sl_arena_strdup(&batch->arena, format_output(batch, &site->columns[i], row))));
    return joined;
}

static void match_site(corrector *c, const sl_correction_site *site, size_t row) {
    sl_batch *batch = c->batch;
    for (const sl_row_finding *f = sl_batch_get_findings(batch, row); f; f = f->next)
        if (strcmp(sl_causes_get(batch->scanner->causes, f->cause_id).column, site->name) == 0 &&
            match_value(c, site, row, f->value))
            return;
    /* The table's own columns exist only after aggregation. */
    if (batch->plan->kind == SL_PLAN_AGGREGATE || (batch->plan->unnest_column >= 0 && batch->has_no_value[row])) return;
    /* A replacement is replaced again only for a finding, so that two lines can swap values. */
    for (const sl_row_correction *r = sl_batch_get_corrections(batch, row); r; r = r->next)
        if (strcmp(r->correction->column, site->name) == 0) return;
    const sl_corrected_column *column = site->columns;
    const bool has_cell = site->column_count == 1 && column->input_column >= 0;
    const sl_text cell = has_cell ? format_cell(batch, column, row) : SL_TEXT("");
    /* With [set], an empty cell says nothing about the column's value. */
    if (has_cell && (cell.len || !column->set) && match_value(c, site, row, cell)) return;
    if (column->output_slot == SL_NO_SLOT) return;
    const sl_text output = format_site(batch, site, row);
    /* An output is also empty where a rule skipped a rejected row, or nulled an invalid cell. */
    if (output.len || (column->set && batch->statuses[row] == SL_ROW_VALID && !sl_batch_get_findings(batch, row)))
        match_value(c, site, row, output);
}

static bool match_rows(corrector *c) {
    const sl_correction_plan *plan = &c->batch->scanner->correction_plan;
    const size_t previous_count = c->change_count;
    for (size_t row = 0; row < c->batch->row_count; row++)
        for (size_t i = 0; i < plan->site_count; i++) match_site(c, &plan->sites[i], row);
    return c->change_count > previous_count;
}

static bool evaluate_with_replacements(sl_batch *batch, const sl_input_cells *cells, sl_error *err) {
    corrector c = {.batch = batch, .cells = cells};
    batch_state *state = sl_arena_alloc_array(&batch->arena, 1, sizeof *state);
    save_state(batch, state);
    if (!evaluate_copy(&c, err)) return false;
    const sl_parse_options *uncorrected = copy_parse_options(batch);
    while (match_rows(&c)) {
        restore_state(batch, state);
        if (!evaluate_copy(&c, err)) return false;
    }
    discard_replacement_evidence(batch, uncorrected);
    return true;
}

bool sl_is_rejection_accepted(sl_batch *batch, size_t row) {
    if (!batch->plan->table->correction_count) return false;
    const sl_row_finding *rejection = batch->rejections[row];
    const sl_correction *correction =
        find_line(batch, sl_causes_get(batch->scanner->causes, rejection->cause_id).column, rejection->value, row);
    return correction && correction->action == SL_CORRECTION_ACCEPT;
}

bool sl_evaluate_batch(sl_batch *batch, const sl_input_cells *cells, sl_error *err) {
    if (!(batch->scanner->correction_plan.site_count ? evaluate_with_replacements : evaluate_cells)(batch, cells, err))
        return false;
    /* Orphans count toward max_rejected by their status, and an accepted one must not. */
    for (size_t row = 0; batch->plan->table->correction_count && row < batch->row_count; row++)
        if (batch->statuses[row] == SL_ROW_ORPHAN && sl_is_rejection_accepted(batch, row))
            batch->statuses[row] = SL_ROW_REJECTED;
    return true;
}

static void flag_applied_corrections(const sl_scanner *scanner, char *flags) {
    for (size_t i = 0; i < scanner->input_count; i++) {
        const sl_input_scan *scan = scanner->inputs[i].scan;
        if (scan->is_background && !scanner->is_referenced && !scan->counts.kept) continue;
        for (size_t n = 0; scan->state == SL_INPUT_SCANNED && scan->applied_corrections && flags[n]; n++)
            if (scan->applied_corrections[n / 8] >> n % 8 & 1) flags[n] = '1';
    }
}

const char *sl_list_applied_corrections(const sl_scanner *scanner, const sl_scanner *aggregation, sl_arena *arena) {
    const size_t count = scanner->plan->table->correction_count;
    char *flags = sl_arena_alloc(arena, count + 1, 1);
    for (size_t i = 0; i < count; i++) flags[i] = '0';
    flag_applied_corrections(scanner, flags);
    if (aggregation) flag_applied_corrections(aggregation, flags);
    return flags;
}
