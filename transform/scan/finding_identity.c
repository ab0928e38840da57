#include "transform/scan/finding_identity.h"

#include "transform/findings/repeated_findings.h"

static sl_digest combine_text(sl_digest digest, sl_text text) { return sl_digest_combine(digest, text.data, text.len); }

static bool may_repeat(const sl_scanner *scanner, const sl_input *input) {
    return input->entry && scanner->input_count > 1;
}

sl_digest sl_digest_keyless_row(const sl_batch *batch, size_t row) {
    if (!batch->slots || batch->input->scan->file_group != SL_NO_INPUT) return batch->row_digests[row];
    sl_digest digest = {};
    for (size_t i = 0; batch->input->entry && i < batch->plan->input_column_count; i++) {
        const sl_vector cells = batch->slots[batch->plan->input_columns[i].cell];
        digest = combine_text(digest, cells.states[row] == SL_PRESENT ? cells.values[row].text : SL_TEXT(""));
    }
    return digest;
}

/* Equal keyless rows of two inputs are one row only if the inputs have the same scope. */
static sl_digest get_scope(const sl_plan *plan, const sl_input *input, bool is_rejected) {
    if (sl_is_snapshot(input)) return sl_digest_combine_string((sl_digest){}, input->source->name);
    if (plan->table->rules.replace_by_columns.count ||
        (plan->key.count && is_rejected && input->source->overlap != SL_OVERLAP_APPEND))
        return (sl_digest){};
    return (sl_digest){.high = 1, .low = input->scan->merge_set};
}

bool sl_report_row_finding(const sl_scanner *scanner, size_t worker, sl_stored_finding finding,
                           const sl_digest *row_digest, bool is_rejected, sl_error *err) {
    const sl_input *input = &scanner->inputs[finding.input_index];
    if ((finding.has_identity = may_repeat(scanner, input))) {
        /* A row without a key has one rejection, whose fix may depend on the rest of the file. */
        const sl_digest cause = {.low = row_digest && is_rejected ? 0 : (uint64_t)finding.cause_id + 1};
        const sl_digest row =
            row_digest ? sl_digest_combine(get_scope(scanner->plan, input, is_rejected), row_digest, sizeof *row_digest)
                       : combine_text((sl_digest){.high = 2}, sl_get_first_key(finding.key));
        finding.identity = combine_text(sl_digest_combine(row, &cause, sizeof cause), finding.value);
        finding.attempt = input->scan->attempt;
    }
    return sl_findings_add(scanner->findings, worker, &finding, err);
}

bool sl_report_file_finding(const sl_scanner *scanner, sl_stored_finding finding, sl_error *err) {
    const sl_input *input = &scanner->inputs[finding.input_index];
    if ((finding.has_identity = may_repeat(scanner, input)))
        finding.identity =
            combine_text(sl_digest_combine_string((sl_digest){.high = 3, .low = finding.cause_id}, input->source->name),
                         finding.value);
    return sl_findings_add(scanner->findings, 0, &finding, err);
}

bool sl_collapse_repeated_findings(const sl_scanner *scanner, sl_error *err) {
    /* The findings of an aggregation refer to its `from` tables. */
    sl_finding_input *inputs =
        sl_alloc(SL_MAX(scanner->input_count, scanner->plan->table->rules.from.count), sizeof *inputs);
    for (size_t i = 0; i < scanner->input_count; i++) {
        const sl_input *input = &scanner->inputs[i];
        inputs[i] = (sl_finding_input){.first_part_index = input->scan->first_part_index,
                                       .run_number = sl_get_run_number(input),
                                       .attempt = input->scan->attempt,
                                       .is_ignored = input->scan->state == SL_INPUT_HELD || input->scan->is_background,
                                       .is_old_snapshot = sl_is_replaced_snapshot(input, scanner->plan),
                                       .is_corrected = input->scan->counts.shared_rows > 0};
    }
    const bool ok = sl_collapse_findings(scanner->findings, scanner->causes, inputs, err);
    for (size_t i = 0; i < scanner->input_count; i++) {
        sl_row_counts *counts = &scanner->inputs[i].scan->counts;
        counts->rejected -= inputs[i].repeated_count;
        counts->duplicate += inputs[i].repeated_count;
        counts->orphans -= inputs[i].closed_orphan_count;
    }
    free(inputs);
    return ok;
}
