#include "transform/scan/header_mapping.h"

#include "base/memory.h"
#include "transform/scan/finding_identity.h"
#include "transform/scan/header_hints.h"
#include "transform/scan/unpivot.h"

static bool have_same_headers(const sl_input *a, const sl_input *b) {
    if (a->source != b->source || a->headers.count != b->headers.count) return false;
    for (size_t i = 0; i < a->headers.count; i++)
        if (strcmp(a->headers.items[i], b->headers.items[i]) != 0) return false;
    return true;
}

static int32_t *find_header_indexes(sl_scanner *scanner, const sl_input *input) {
    const sl_plan *plan = scanner->plan;
    int32_t *indexes = sl_arena_alloc_array(&scanner->arena, plan->input_column_count, sizeof *indexes);
    for (size_t i = 0; i < plan->input_column_count; i++) {
        const char *name = plan->input_columns[i].name;
        indexes[i] = input->source ? sl_source_find_column(input->source, input->headers, name)
                                   : sl_name_find(input->headers, name);
    }
    return indexes;
}

static bool has_column(const sl_input *input, size_t column_index) {
    return input->scan->header_indexes[column_index] >= 0 ||
           (input->scan->stats.found_in_elements && input->scan->stats.found_in_elements[column_index]);
}

/* A `from` table may lack a column that another one has. */
static bool is_optional(const sl_plan *plan, const sl_input *input, const char *column) {
    return sl_name_find(input->source ? input->source->optional : plan->schema->headers, column) != SL_NAME_NOT_FOUND;
}

static const char *describe_missing_columns(sl_names columns, const char *requirement, sl_arena *arena) {
    return sl_arena_printf(arena, "no column%s \"%s\", which %s", columns.count == 1 ? "" : "s",
                           sl_names_join(columns, "\", \"", arena), requirement);
}

static void hold_for_missing_column(sl_scanner *scanner, const sl_input *input, const sl_input_column *column,
                                    const char *requirement) {
    const char *name = column->name;
    const sl_names columns = {&name, 1};
    sl_hold_for_missing_columns(scanner, input, columns, !column->is_required,
                                describe_missing_columns(columns, requirement, &scanner->arena));
}

static void hold_for_collision(sl_scanner *scanner, const sl_input *input, const char *column) {
    sl_names candidates = {};
    for (size_t i = 0; i < input->headers.count; i++)
        if (sl_source_find_column(input->source, (sl_names){&input->headers.items[i], 1}, column) >= 0)
            sl_names_add(&candidates, input->headers.items[i], &scanner->arena);
    const char *listed = sl_names_join(candidates, "\", \"", &scanner->arena);
    const sl_cause cause = {
        .rule = "ambiguous",
        .column = column,
        .message = sl_arena_printf(&scanner->arena, "several headers could be column \"%s\": \"%s\"", column, listed),
        .fix = sl_arena_printf(&scanner->arena,
                               "Rename one, or name the right one exactly under [columns] in %s: \"%s = Header\", or "
                               "\"Header#2\" for the second of one spelling.",
                               input->source->file, column)};
    sl_hold_input(scanner, input, cause, (sl_example){});
}

/* Only the source's last such file matters: it had every column that the files before it had. */
static const sl_input *find_earlier_input(const sl_scanner *scanner, const sl_input *input) {
    for (const sl_input *other = input; other-- > scanner->inputs;)
        if (other->source == input->source &&
            (other->entry->run_number < input->entry->run_number || sl_is_snapshot(input)) &&
            other->scan->header_indexes && other->scan->state != SL_INPUT_HELD)
            return other;
    return nullptr;
}

static bool had_column_earlier(const sl_scanner *scanner, const sl_input *input, size_t column_index) {
    const sl_input *last = find_earlier_input(scanner, input);
    for (const sl_input *other = last;
         last && other >= scanner->inputs && other->entry->run_number == last->entry->run_number; other--)
        if (other->source == input->source && other->scan->header_indexes && other->scan->state != SL_INPUT_HELD &&
            other->scan->header_indexes[column_index] >= 0)
            return true;
    return false;
}

static void validate_columns(sl_scanner *scanner, const sl_input *input, bool elements_known) {
    const sl_plan *plan = scanner->plan;
    sl_arena *arena = &scanner->arena;
    sl_names missing = {}, dropped = {}, descriptions = {};
    for (size_t i = 0; i < plan->input_column_count && input->scan->state != SL_INPUT_HELD; i++) {
        const sl_input_column *column = &plan->input_columns[i];
        if (input->scan->header_indexes[i] == SL_NAME_AMBIGUOUS) hold_for_collision(scanner, input, column->name);
        else if (has_column(input, i) || is_optional(plan, input, column->name)) continue;
        else if (column->is_required && (elements_known || (int32_t)i == plan->unnest_column))
            sl_names_add(&missing, column->name, arena);
        else if (elements_known && had_column_earlier(scanner, input, i)) sl_names_add(&dropped, column->name, arena);
    }
    if (input->scan->state == SL_INPUT_HELD || !(missing.count || dropped.count)) return;
    input->scan->lacks_earlier_column = !missing.count;
    if (missing.count)
        sl_names_add(&descriptions,
                     describe_missing_columns(missing, sl_arena_printf(arena, "%s needs", plan->table->label), arena),
                     arena);
    if (dropped.count)
        sl_names_add(&descriptions, describe_missing_columns(dropped, "earlier files had", arena), arena);
    for (size_t i = 0; i < dropped.count; i++) sl_names_add(&missing, dropped.items[i], arena);
    sl_hold_for_missing_columns(scanner, input, missing, dropped.count, sl_names_join(descriptions, ", and ", arena));
}

/* A file with none of the columns is most likely another table's, or one whose header was not found. */
static void require_any_column(sl_scanner *scanner, const sl_input *input) {
    const sl_plan *plan = scanner->plan;
    for (size_t i = 0; i < plan->input_column_count; i++)
        if (input->scan->header_indexes[i] >= 0) return;
    if (input->scan->state == SL_INPUT_HELD ||
        (!plan->input_column_count && (plan->target_count || !plan->table->column_count)))
        return;
    sl_names columns =
        plan->input_column_count ? (sl_names){} : sl_table_get_column_names(plan->table, &scanner->arena);
    for (size_t i = 0; i < plan->input_column_count; i++)
        sl_names_add(&columns, plan->input_columns[i].name, &scanner->arena);
    const char *requirement = sl_arena_printf(&scanner->arena, "%s reads", plan->table->label);
    sl_hold_for_missing_columns(scanner, input, columns, 0,
                                describe_missing_columns(columns, requirement, &scanner->arena));
}

/* Without the fill_within column, values would be filled from one group into the next. */
static void require_fill_within(sl_scanner *scanner, const sl_input *input) {
    const sl_input_column within = {.name = input->source->fill_within, .is_required = true};
    if (input->scan->state != SL_INPUT_HELD && within.name &&
        sl_source_find_column(input->source, input->headers, within.name) < 0)
        hold_for_missing_column(scanner, input, &within, "fill_within names");
}

void sl_map_headers(sl_scanner *scanner) {
    const sl_input *previous = nullptr;
    for (const sl_input *input = scanner->inputs; input && input < scanner->inputs + scanner->input_count; input++) {
        if (input->scan->state == SL_INPUT_HELD || !input->headers.count) continue;
        if (previous && have_same_headers(previous, input)) {
            input->scan->header_indexes = previous->scan->header_indexes;
            input->scan->unpivoted_headers = previous->scan->unpivoted_headers;
            input->scan->unpivoted_count = previous->scan->unpivoted_count;
        } else {
            input->scan->header_indexes = find_header_indexes(scanner, input);
            if (scanner->plan->unpivot) sl_map_unpivoted_headers(scanner, input);
        }
        previous = input;
        if (scanner->plan->unpivot) sl_require_unpivoted_header(scanner, input);
        if (!input->source || input->scan->state == SL_INPUT_HELD) continue;
        validate_columns(scanner, input, scanner->plan->unnest_column < 0);
        require_any_column(scanner, input);
        require_fill_within(scanner, input);
    }
}

void sl_revalidate_missing_columns(sl_scanner *scanner) {

    for (const sl_input *input = scanner->inputs; input && input < scanner->inputs + scanner->input_count; input++) {
        if ((sl_is_snapshot(input) && scanner->are_snapshots_selected) || !input->scan->lacks_earlier_column ||
            scanner->plan->unnest_column >= 0)
            continue; /* `unnest` validates after the scan */

        input->scan->hold = nullptr;
        input->scan->lacks_earlier_column = false;
        input->scan->state = sl_is_snapshot(input) ? SL_INPUT_UNUSED : SL_INPUT_PENDING;
        validate_columns(scanner, input, true);
        require_fill_within(scanner, input);
    }
}

static bool had_elements(const sl_scanner *scanner, const sl_input *input) {
    return input->scan->stats.found_in_elements && input->scan->stats.found_in_elements[scanner->plan->unnest_column];
}

void sl_validate_unnested_columns(sl_scanner *scanner, const sl_input *input) {
    if (input->source && had_elements(scanner, input)) validate_columns(scanner, input, true);
}

static bool warn_of_missing_columns(sl_scanner *scanner, const sl_input *input, sl_error *err) {
    const sl_plan *plan = scanner->plan;
    if (!input->scan->header_indexes || !input->has_lines ||
        (plan->unnest_column >= 0 && (input->scan->state != SL_INPUT_SCANNED || !had_elements(scanner, input))))
        return true;
    for (size_t i = 0; i < plan->input_column_count; i++) {
        const char *name = plan->input_columns[i].name;
        if (has_column(input, i) || is_optional(plan, input, name)) continue;
        const sl_cause cause = {
            .action = SL_WARNED,
            .rule = "missing_column",
            .column = name,
            .message = sl_arena_printf(&scanner->arena,
                                       "the file has no column \"%s\", so it is empty or has its default", name),
            .fix = input->source ? sl_arena_printf(&scanner->arena,
                                                   "In %s, give its header under [columns], or list it as optional.",
                                                   input->source->file)
                                 : sl_arena_printf(&scanner->arena, "Give it a line under [set] in %s.",
                                                   plan->table->rules.file)};
        const sl_stored_finding finding = {.input_index = input->index,
                                           .rank = (uint32_t)i,
                                           .cause_id = sl_causes_add(scanner->causes, cause),
                                           .value = SL_TEXT(""),
                                           .key = SL_TEXT(""),
                                           .detail = SL_TEXT("")};
        if (!sl_report_file_finding(scanner, finding, err)) return false;
    }
    return true;
}

bool sl_warn_of_missing_columns(sl_scanner *scanner, sl_error *err) {
    for (size_t i = 0; i < scanner->input_count; i++)
        if ((sl_input_is_active(&scanner->inputs[i]) || scanner->inputs[i].scan->snapshot_age) &&
            !warn_of_missing_columns(scanner, &scanner->inputs[i], err))
            return false;
    return true;
}

bool sl_lacks_column(const sl_scanner *scanner, const sl_input *input, size_t column_index) {
    return input->source && input->scan->header_indexes && !has_column(input, column_index) &&
           !is_optional(scanner->plan, input, scanner->plan->input_columns[column_index].name);
}

void sl_hold_for_column_loss(sl_scanner *scanner, const sl_input *input, size_t column_index) {
    hold_for_missing_column(scanner, input, &scanner->plan->input_columns[column_index],
                            "the rows that it would replace have");
}
