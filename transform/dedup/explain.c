#include "transform/dedup/explain.h"

#include <inttypes.h>

#include "base/memory.h"
#include "cli/console.h"

enum { MAX_VALUE_BYTES = 200 };

bool sl_trace_init(sl_row_trace *trace, const sl_plan *plan, const sl_time_zone *zone, sl_error *err) {
    sl_arena arena = {};
    sl_names names = {};
    for (size_t i = 0; i < plan->key.count; i++)
        sl_names_add(&names, plan->targets[plan->key_indexes.items[i]].column->name, &arena);
    trace->key.len = trace->text.len = 0;
    bool ok = true;
    if (names.count == 0)
        ok = sl_fail(err, SL_BAD_SETUP, "table \"%s\" has no key by which to find a row", plan->table->label);
    else if (names.count != trace->key_parts.count)
        ok = sl_fail(err, SL_BAD_SETUP, "the key of table \"%s\" is %s, so --explain takes %zu value%s after the table",
                     plan->table->label, sl_names_join(names, ", ", &arena), names.count, names.count == 1 ? "" : "s");
    for (size_t i = 0; ok && i < names.count; i++) {
        const sl_type *type = &plan->key.types[i];
        const sl_text part = sl_text_trim(sl_text_from_cstr(trace->key_parts.items[i]));
        sl_parse_options options = {.zone = zone};
        sl_value value;
        if (!part.len || sl_value_parse_cell(type, part, &options, &arena, &value) != SL_PRESENT)
            sl_buffer_add_byte(&trace->key, (char)SL_NULL_KEY);
        else
            sl_buffer_set_end(&trace->key,
                              sl_types[type->id].encode_key(
                                  type, &value, sl_buffer_reserve(&trace->key, sl_get_max_encoded_size(type, &value))));
    }
    sl_arena_free(&arena);
    return ok;
}

/* A key that cannot be parsed is matched by its text. */
bool sl_is_traced_row(const sl_row_trace *trace, sl_batch *batch, size_t row, sl_text key) {

    if (key.len) return sl_text_equal(key, sl_buffer_to_text(&trace->key));
    const char *requested = sl_names_join(trace->key_parts, "|", &batch->arena);
    return sl_text_equal(sl_batch_format_tuple(batch, &batch->plan->key, row), sl_text_from_cstr(requested));
}

static void add_text(sl_buffer *out, sl_text text) {
    const sl_text shown = sl_text_truncate(text, MAX_VALUE_BYTES);
    sl_escape_for_terminal(out, shown);
    if (shown.len < text.len) sl_buffer_add_string(out, "…");
}

static void add_line(sl_buffer *out, const char *label, const char *name, const char *separator) {
    sl_buffer_printf(out, "    %-8s", label);
    add_text(out, sl_text_from_cstr(name));
    sl_buffer_add_string(out, separator);
}

static void add_value(sl_buffer *out, sl_batch *batch, int32_t slot, const sl_type *type, size_t row) {
    const sl_value_state state = batch->slots[slot].states[row];
    const bool quoted = state != SL_NULL && (state != SL_PRESENT || sl_types[type->id].is_text);
    sl_buffer_add_string(out, state == SL_NULL ? "NULL" : state != SL_PRESENT ? "fails on \"" : quoted ? "\"" : "");
    add_text(out, sl_batch_format_value(batch, slot, type, row));
    sl_buffer_add_string(out, quoted ? "\"" : "");
}

static void trace_cells(sl_buffer *out, sl_batch *batch, size_t row) {
    const sl_plan *plan = batch->plan;
    const sl_type text = sl_make_type(SL_STRING);
    for (const sl_input_column *column = plan->input_columns;
         column && column < plan->input_columns + plan->input_column_count; column++) {
        add_line(out, "read", column->name, ": ");
        add_value(out, batch, column->cell, column->is_inherited ? &column->type : &text, row);
        const sl_text cell =
            sl_batch_format_value(batch, column->cell, column->is_inherited ? &column->type : &text, row);
        if (column->typed != SL_NO_SLOT &&
            !sl_text_equal(cell, sl_batch_format_value(batch, column->typed, &column->type, row))) {
            sl_buffer_add_string(out, " as ");
            add_value(out, batch, column->typed, &column->type, row);
        }
        sl_buffer_add_byte(out, '\n');
    }
}

static void trace_targets(sl_buffer *out, sl_batch *batch, size_t row) {
    const sl_plan *plan = batch->plan;
    for (const sl_target *target = plan->targets; target && target < plan->targets + plan->target_count; target++) {
        const sl_type *type = &target->column->type;
        if (batch->slots[target->slot].states[row] != SL_PRESENT ||
            sl_text_equal(sl_batch_format_value(batch, target->source_slot, type, row),
                          sl_batch_format_value(batch, target->slot, type, row)))
            continue;
        add_line(out, batch->slots[target->source_slot].states[row] == SL_PRESENT ? "fit" : "default",
                 target->column->name, ": ");
        add_value(out, batch, target->slot, type, row);
        sl_buffer_add_byte(out, '\n');
    }
}

static void trace_corrections(sl_buffer *out, const sl_batch *batch, size_t row) {
    for (const sl_row_correction *r = sl_batch_get_corrections(batch, row); r; r = r->next) {
        if (r->next && r->next->correction == r->correction) continue; /* it changed several columns */
        add_line(out, "replace", r->correction->column, ": \"");
        add_text(out, sl_text_from_cstr(r->correction->value));
        sl_buffer_add_string(out, "\" with \"");
        add_text(out, sl_text_from_cstr(r->correction->replacement));
        sl_buffer_printf(out, "\", by " SL_CORRECTIONS_FILE ":%" PRId64 "\n", r->correction->line);
    }
}

sl_text sl_trace_rules(sl_batch *batch, size_t row) {
    const sl_plan *plan = batch->plan;
    sl_buffer out = {};
    trace_corrections(&out, batch, row);
    trace_cells(&out, batch, row);
    for (const sl_rule *rule = plan->sets.items; rule && rule < plan->sets.items + plan->sets.count; rule++) {
        add_line(&out, "set", rule->column, " = ");
        add_text(&out, sl_text_from_cstr(rule->entry->text));
        sl_buffer_add_string(&out, " -> ");
        add_value(&out, batch, rule->slot, &rule->type, row);
        sl_buffer_add_byte(&out, '\n');
    }
    if (batch->statuses[row] == SL_ROW_VALID) trace_targets(&out, batch, row);
    const sl_text text = sl_make_text(sl_arena_strdup(&batch->arena, sl_buffer_to_text(&out)), out.len);
    sl_buffer_free(&out);
    return text;
}

static void add_location(sl_buffer *out, const sl_deduplicator *dedup, uint32_t input_index, uint32_t line) {
    add_text(out, sl_text_from_cstr(dedup->inputs[input_index].file));
    if (line) sl_buffer_printf(out, ", line %" PRIu32, line);
}

static const char *describe_precedence(const sl_deduplicator *dedup, const sl_version *winner,
                                       const sl_version *loser) {
    const sl_input *winner_input = &dedup->inputs[winner->header->input_index],
                   *loser_input = &dedup->inputs[loser->header->input_index];
    if (loser_input->scan->snapshot_age > winner_input->scan->snapshot_age) return "is in a newer snapshot";
    if (winner->header->rank < loser->header->rank) return "is in a newer version of its group";
    if (sl_compare_latest(dedup, winner, loser)) return "is newer by latest";
    if (winner_input == loser_input) return "stands further down";
    if (!winner_input->entry) return "is in a table that from lists later";
    return winner_input->entry->run_number != loser_input->entry->run_number ? "came in a later run"
                                                                             : "is in a file whose name sorts later";
}

static void trace_status(sl_buffer *out, const sl_deduplicator *dedup, const sl_version *version,
                         const sl_version *winner, const char *winner_status) {
    const sl_plan *plan = dedup->plan;
    const bool is_old = dedup->inputs[version->header->input_index].scan->snapshot_age;
    sl_violation violation = {};
    if (version->header->status >= SL_ROW_REJECTED) {
        sl_buffer_add_string(out, "rejected");
    } else if (version->header->is_truncated) {
        sl_buffer_add_string(out, "rejected, since the file ends without a line end in a cell that looks cut off");
    } else if (version->header->status == SL_ROW_FILTERED) {
        sl_buffer_add_string(out, "filtered, since this is not true: ");
        add_text(out, sl_text_from_cstr(plan->table->rules.where.text ? plan->table->rules.where.text
                                                                      : "its array has an element"));
    } else if (sl_is_version_excluded(dedup, version, &violation)) {
        const bool is_orphan = violation.kind == SL_FINDING_ORPHAN;
        sl_buffer_add_string(out, is_orphan ? "rejected, since no kept row is the parent that it names in "
                                            : "rejected, since another row has its ");
        add_text(out, sl_text_from_cstr(is_orphan ? plan->self_references[violation.constraint_index].column
                                                  : plan->uniques[violation.constraint_index].column));
        if (!is_orphan)
            sl_buffer_add_string(out, ": "),
                add_location(out, dedup, violation.owner_input_index, violation.owner_line);
    } else if (version->header->rank == SL_VERSION_REPLACED) {
        sl_buffer_add_string(out, is_old ? "a duplicate, since a newer snapshot lacks it"
                                         : "a duplicate, since a newer version of its group lacks it");
    } else if (winner && winner->header->sequence != version->header->sequence) {
        sl_buffer_add_string(out, "a duplicate, since ");
        add_location(out, dedup, winner->header->input_index, winner->header->line);
        sl_buffer_printf(out, " %s", describe_precedence(dedup, winner, version));
    } else if (winner_status) {
        sl_buffer_add_string(out, winner_status);
    } else {
        sl_buffer_add_string(out, version->header->rank == SL_VERSION_RETIRED
                                      ? "kept while other rows refer to it, though the newest snapshot lacks it"
                                  : is_old ? "kept, since its row in the newest snapshot is rejected"
                                           : "kept, as the newest valid version");
    }
}

static void trace_findings(sl_buffer *out, const sl_deduplicator *dedup, const sl_version *version) {
    static const char *const actions[] = {[SL_REJECTED] = "reject", [SL_NULLED] = "null", [SL_WARNED] = "warn"};
    sl_arena arena = {};
    const sl_text key = version->header->status == SL_ROW_VALID
                            ? sl_version_join_cells(version, dedup->plan->key_indexes, &arena)
                            : sl_get_first_key(sl_version_get_text(version));
    sl_row_finding finding;
    for (const char *cursor = sl_version_get_findings(dedup, version);
         sl_version_read_finding(version, &cursor, &finding);) {
        if (finding.cause_id == SL_TRACE_CAUSE) {
            sl_buffer_add_text(out, finding.value);
            continue;
        }
        const sl_cause cause = sl_causes_get(dedup->scanner->causes, finding.cause_id);
        add_line(out, actions[cause.action], cause.column, cause.column[0] ? " \"" : "\"");
        add_text(out, finding.value);
        sl_buffer_add_string(out, "\": ");
        sl_escape_for_terminal(out, sl_text_from_cstr(cause.message));
        sl_buffer_add_byte(out, '\n');
        const sl_correction *accepted =
            sl_find_accept_line(&dedup->scanner->project->corrections, cause.table, cause.column, finding.value, key);
        if (accepted) sl_buffer_printf(out, "    accept  by " SL_CORRECTIONS_FILE ":%" PRId64 "\n", accepted->line);
        else add_line(out, "fix", cause.fix, "\n");
    }
    sl_arena_free(&arena);
}

static bool has_trace(const sl_deduplicator *dedup, const sl_version *version) {
    const char *cursor = sl_version_get_findings(dedup, version);
    sl_row_finding finding;
    return sl_version_read_finding(version, &cursor, &finding) && finding.cause_id == SL_TRACE_CAUSE;
}

void sl_trace_versions(sl_deduplicator *dedup, const sl_key_group *group, const sl_version *winner,
                       const char *winner_status) {
    const sl_version first = sl_decode_version(group->records[0]);
    if (!has_trace(dedup, &first)) return;
    sl_sort_by_sequence(group->records, group->count);
    pthread_mutex_lock(&dedup->lock);
    sl_buffer *out = &dedup->pass->trace->text;
    for (size_t i = 0; i < group->count; i++) {
        const sl_version version = sl_decode_version(group->records[i]);
        const sl_manifest_entry *entry = dedup->inputs[version.header->input_index].entry;
        if (out->len) sl_buffer_add_byte(out, '\n');
        add_location(out, dedup, version.header->input_index, version.header->line);
        if (entry) sl_buffer_printf(out, " (run %" PRIu32 ")", entry->run_number);
        sl_buffer_add_string(out, ": ");
        trace_status(out, dedup, &version, winner, winner_status);
        sl_buffer_add_byte(out, '\n');
        trace_findings(out, dedup, &version);
    }
    pthread_mutex_unlock(&dedup->lock);
}
