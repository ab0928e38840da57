#include "transform/scan/batch.h"

#include <assert.h>

#include "base/memory.h"
#include "transform/scan/finding_identity.h"

/* Enough to find the value in the export, and far below the size limit of a spreadsheet cell. */
enum { MAX_VALUE_BYTES = 1000 };

void sl_batch_open(sl_batch *batch, sl_scanner *scanner, size_t worker) {
    batch->scanner = scanner;
    batch->plan = scanner->plan;
    batch->worker = worker;
    batch->evaluator = sl_evaluator_new();
    batch->parse_options = sl_alloc(scanner->plan->site_count, sizeof *batch->parse_options);
    batch->found_in_elements = sl_alloc(scanner->plan->input_column_count, sizeof *batch->found_in_elements);
}

void sl_batch_close(sl_batch *batch) {
    sl_arena_free(&batch->arena);
    sl_evaluator_free(batch->evaluator);
    free(batch->parse_options);
    free(batch->found_in_elements);
}

void sl_batch_start_chunk(sl_batch *batch, const sl_input *input, uint64_t chunk_index) {
    const sl_plan *plan = batch->plan;
    batch->input = input;
    batch->zone = input->settings->zone;
    batch->sequence = chunk_index << 32;
    batch->row_count = 0;
    memcpy(batch->parse_options, input->scan->parse_options, plan->site_count * sizeof *batch->parse_options);
    memset(batch->found_in_elements, 0, plan->input_column_count * sizeof *batch->found_in_elements);
}

void sl_batch_begin(sl_batch *batch, size_t row_count) {
    assert(row_count <= SL_BATCH_ROWS);
    sl_arena_reset(&batch->arena);
    batch->sequence += batch->row_count;
    batch->row_count = row_count;
    batch->slots = sl_arena_alloc(&batch->arena, batch->plan->slot_count, sizeof *batch->slots);
    batch->rounded_count = batch->early_filtered_count = batch->early_duplicate_count = 0;
    batch->has_findings = false;
    batch->has_no_value = nullptr;
    batch->ends_inside_line = false;
    batch->corrections = nullptr;
    memset(batch->statuses, SL_ROW_VALID, row_count);
}

sl_vector sl_make_null_vector(sl_arena *arena, size_t row_count) {
    const sl_vector vector = sl_vector_new(arena, row_count);
    memset(vector.states, SL_NULL, row_count);
    return vector;
}

sl_vector sl_copy_vector(sl_vector vector, size_t row_count, sl_arena *arena) {
    const sl_vector copy = sl_vector_new(arena, row_count);
    memcpy(copy.values, vector.values, row_count * sizeof *copy.values);
    memcpy(copy.states, vector.states, row_count);
    return copy;
}

static sl_text truncate_value(sl_text value, sl_arena *arena) {
    if (value.len <= MAX_VALUE_BYTES) return value;
    return sl_text_from_cstr(sl_arena_printf(arena, "%.*s…", SL_TEXT_ARGS(sl_text_truncate(value, MAX_VALUE_BYTES))));
}

sl_row_finding *sl_batch_add_finding(sl_batch *batch, size_t row, const sl_finding_params *params, sl_text value) {
    if (!batch->has_findings) {
        memset(batch->rejections, 0, batch->row_count * sizeof *batch->rejections);
        memset(batch->findings, 0, batch->row_count * sizeof *batch->findings);
        memset(batch->unfilterable, 0, batch->row_count);
        batch->has_findings = true;
    }
    const bool rejects = params->action == SL_REJECTED;
    sl_row_finding **link = rejects ? &batch->rejections[row] : &batch->findings[row];
    if (rejects && *link) return *link;
    const uint32_t cause_id = sl_causes_intern(batch->scanner->causes, batch->worker, params);
    for (; *link; link = &(*link)->next)
        if ((*link)->cause_id == cause_id) return *link;
    *link = sl_arena_alloc_array(&batch->arena, 1, sizeof **link);
    **link = (sl_row_finding){cause_id, truncate_value(value, &batch->arena), SL_TEXT(""), nullptr};
    return *link;
}

void sl_batch_apply_rejections(sl_batch *batch) {
    for (size_t row = 0; batch->has_findings && row < batch->row_count; row++)
        if (batch->rejections[row] && batch->statuses[row] == SL_ROW_VALID) batch->statuses[row] = SL_ROW_REJECTED;
}

sl_row_finding *sl_batch_reject(sl_batch *batch, size_t row, const sl_finding_params *params, sl_text value) {
    batch->statuses[row] = params->kind == SL_FINDING_ORPHAN ? SL_ROW_ORPHAN : SL_ROW_REJECTED;
    return sl_batch_add_finding(batch, row, params, value);
}

sl_row_finding *sl_batch_get_findings(const sl_batch *batch, size_t row) {
    if (!batch->has_findings || batch->statuses[row] == SL_ROW_FILTERED) return nullptr;
    return batch->statuses[row] == SL_ROW_VALID ? batch->findings[row] : batch->rejections[row];
}

static bool report_row(sl_batch *batch, size_t row, const sl_tuple *key, bool is_keyless, sl_error *err) {
    const sl_row_finding *r = sl_batch_get_findings(batch, row);
    const sl_digest digest = r && is_keyless ? sl_digest_keyless_row(batch, row) : (sl_digest){};
    for (uint32_t rank = 0; r; r = r->next) {
        const sl_stored_finding finding = {.input_index = batch->input->index,
                                           .line = batch->lines[row],
                                           .sequence = batch->sequence + row,
                                           .rank = rank++,
                                           .cause_id = r->cause_id,
                                           .value = r->value,
                                           .key = batch->slots ? sl_batch_format_tuple(batch, key, row) : SL_TEXT(""),
                                           .detail = r->detail};
        if (!sl_report_row_finding(batch->scanner, batch->worker, finding, is_keyless ? &digest : nullptr,
                                   batch->statuses[row] >= SL_ROW_REJECTED, err))
            return false;
    }
    return true;
}

bool sl_batch_report_findings(sl_batch *batch, const sl_tuple *key, sl_error *err) {
    if (!batch->has_findings) return true;
    const uint8_t *key_states = batch->slots ? sl_batch_get_tuple_states(batch, key) : nullptr;
    uint64_t rejected_count = 0, orphan_count = 0;
    for (size_t row = 0; row < batch->row_count; row++) {
        rejected_count += batch->statuses[row] >= SL_ROW_REJECTED;
        orphan_count += batch->statuses[row] == SL_ROW_ORPHAN;
        if (!report_row(batch, row, key, !key_states || key_states[row] != SL_ANY_PRESENT, err)) return false;
    }
    if (!rejected_count || batch->input->scan->snapshot_age) return true;
    pthread_mutex_lock(&batch->scanner->lock);
    batch->input->scan->counts.rejected += rejected_count;
    batch->input->scan->counts.orphans += orphan_count;
    pthread_mutex_unlock(&batch->scanner->lock);
    return true;
}

sl_text sl_batch_format_value(sl_batch *batch, int32_t slot, const sl_type *type, size_t row) {
    if (slot == SL_NO_SLOT || batch->slots[slot].states[row] == SL_NULL) return SL_TEXT("");
    const sl_value *value = &batch->slots[slot].values[row];
    if (batch->slots[slot].states[row] != SL_PRESENT || sl_types[type->id].is_text) return value->text;
    return sl_value_to_text(type, value, &batch->arena);
}

sl_text sl_batch_format_tuple(sl_batch *batch, const sl_tuple *tuple, size_t row) {
    sl_text joined = SL_TEXT("");
    for (size_t i = 0; i < tuple->count; i++) {
        const sl_text part = sl_batch_format_value(batch, tuple->slots[i], &tuple->types[i], row);
        if (i == 0) {
            joined = part;
            continue;
        }
        char *const start = sl_arena_alloc_bytes(&batch->arena, (size_t)joined.len + 1 + part.len);
        char *separator = sl_put_bytes(start, joined.data, joined.len);
        *separator = '|';
        joined = sl_make_text(start, (size_t)(sl_put_bytes(separator + 1, part.data, part.len) - start));
    }
    return joined;
}

sl_text *sl_batch_encode(sl_batch *batch, sl_row_format format, const sl_tuple *tuple, const uint8_t *skip) {
    sl_vector *columns = sl_arena_alloc_array(&batch->arena, tuple->count, sizeof *columns);
    for (size_t i = 0; i < tuple->count; i++) columns[i] = batch->slots[tuple->slots[i]];
    sl_text *encoded = sl_arena_alloc_array(&batch->arena, batch->row_count, sizeof *encoded);
    sl_encode_rows(format, tuple->types, columns, tuple->count, batch->row_count, skip, &batch->arena, encoded);
    return encoded;
}

uint8_t *sl_batch_get_tuple_states(sl_batch *batch, const sl_tuple *tuple) {
    const size_t row_count = batch->row_count;
    uint8_t *restrict flags = sl_arena_alloc(&batch->arena, row_count, 1);
    for (size_t i = 0; i < tuple->count; i++) {
        const uint8_t *restrict states = batch->slots[tuple->slots[i]].states;
        for (size_t row = 0; row < row_count; row++)
            flags[row] |= states[row] == SL_PRESENT ? SL_ANY_PRESENT
                          : states[row] == SL_NULL  ? SL_ANY_NULL
                                                    : SL_ANY_ERROR;
    }
    return flags;
}

int32_t sl_find_unterminated_column(const sl_batch *batch) {
    const sl_input *input = batch->input;
    /* A cut leaves JSON malformed, and so an array to unnest too. */
    if (!input->entry || !batch->slots || input->entry->is_typed || batch->plan->unnest_column >= 0 ||
        batch->ends_inside_line || batch->lines[batch->row_count - 1] != input->entry->unterminated_line)
        return -1;
    return sl_find_last_column(input, batch->plan);
}
