#include "transform/dedup/version_sink.h"

#include <assert.h>

#include "base/memory.h"
#include "transform/dedup/explain.h"
#include "transform/dedup/history.h"
#include "transform/dedup/prededup.h"
#include "transform/dedup/row_version.h"
#include "transform/dedup/snapshot_filter.h"
#include "transform/scan/finding_identity.h"
#include "transform/scan/rule_evaluation.h"
#include "transform/scan/value_util.h"

/* Follows the bytes of an all-NULL key, so that neither kind of key is a prefix of the other. */
enum { COMPLETE_KEY, INCOMPLETE_KEY };

/* An encoded batch. An array is NULL where no row has that part. */
typedef struct {
    const sl_deduplicator *dedup;
    sl_batch *batch;
    const uint8_t *keyless, *latest_states;
    uint8_t *skip; /* rows that are dropped before the sort */
    sl_text *keys, *lines, *latest, *order, *groups;
    bool ends_unterminated; /* its last row may be cut off */
    sl_text **fields;
    size_t field_count;
    sl_version_encoder *encoder; /* NULL unless the rows arrive in the order of their keys */
} encoded_batch;

static sl_text *encode_order_keys(sl_batch *batch) {
    const sl_plan *plan = batch->plan;
    sl_sort_column *columns = sl_arena_alloc_array(&batch->arena, plan->order_count, sizeof *columns);
    for (size_t i = 0; i < plan->order_count; i++) {
        const sl_sort_term *term = &plan->order[i];
        columns[i] = (sl_sort_column){sl_batch_evaluate(batch, term->expr, &plan->table->rules.order, nullptr),
                                      sl_expr_get_type(term->expr), term->descending, term->nulls_first};
    }
    return sl_encode_sort_keys(columns, plan->order_count, batch->row_count, batch->statuses, &batch->arena);
}

/* NULL is older than any value. */
static sl_text *encode_latest_keys(sl_batch *batch, const uint8_t *states) {
    const sl_tuple *latest = &batch->plan->latest;
    uint8_t *skip = sl_arena_alloc_array(&batch->arena, batch->row_count, 1);
    for (size_t row = 0; row < batch->row_count; row++)
        skip[row] = states[row] & (latest->count == 1 ? SL_ANY_NULL | SL_ANY_ERROR : 0);
    if (latest->count == 1) return sl_batch_encode(batch, SL_ROW_KEY, latest, skip);
    sl_sort_column *columns = sl_arena_alloc_array(&batch->arena, latest->count, sizeof *columns);
    for (size_t i = 0; i < latest->count; i++)
        columns[i] = (sl_sort_column){batch->slots[latest->slots[i]], latest->types[i], false, true};
    return sl_encode_sort_keys(columns, latest->count, batch->row_count, nullptr, &batch->arena);
}

typedef enum { NEVER, IF_ALL_NULL, IF_ANY_NULL } exemption;

static sl_text *encode_nonexempt_keys(sl_batch *batch, const sl_tuple *tuple, exemption exempt) {
    uint8_t *skip = sl_batch_get_tuple_states(batch, tuple);
    for (size_t row = 0; row < batch->row_count; row++)
        skip[row] = batch->statuses[row] ||
                    (exempt == IF_ALL_NULL ? skip[row] == SL_ANY_NULL : exempt && skip[row] & SL_ANY_NULL);
    return sl_batch_encode(batch, SL_ROW_KEY, tuple, skip);
}

static void encode_fields(encoded_batch *e) {
    sl_batch *batch = e->batch;
    const sl_plan *plan = batch->plan;
    e->field_count = sl_get_order_field(plan) + sl_needs_second_sort(e->dedup);
    e->fields = sl_arena_alloc_array(&batch->arena, e->field_count + 1, sizeof *e->fields);
    for (size_t i = 0; i < plan->unique_count; i++)
        e->fields[sl_get_unique_field(i)] = encode_nonexempt_keys(
            batch, &plan->uniques[i].values, plan->uniques[i].nulls_not_distinct ? NEVER : IF_ANY_NULL);
    for (size_t i = 0; i < plan->self_reference_count; i++) {
        const sl_reference *reference = &plan->self_references[i];
        e->fields[sl_get_referencing_field(plan, i)] =
            encode_nonexempt_keys(batch, &reference->values, reference->match_full ? IF_ALL_NULL : IF_ANY_NULL);
        e->fields[sl_get_referenced_field(plan, i)] = encode_nonexempt_keys(batch, &reference->provided, IF_ANY_NULL);
    }
    e->fields[sl_get_order_field(plan)] =
        e->order ? e->order : sl_arena_alloc(&batch->arena, batch->row_count, sizeof(sl_text));
}

static void encode_keys(encoded_batch *e) {
    sl_batch *batch = e->batch;
    const sl_plan *plan = batch->plan;
    uint8_t *keyless = sl_batch_get_tuple_states(batch, &plan->key);
    const uint8_t invalid_mask = plan->schema->nulls_are_keys ? SL_ANY_ERROR : SL_ANY_ERROR | SL_ANY_NULL;
    for (size_t row = 0; row < batch->row_count; row++) keyless[row] &= invalid_mask;
    e->keyless = keyless;
    e->keys = sl_batch_encode(batch, SL_ROW_KEY, &plan->key, keyless);
    e->ends_unterminated = !keyless[batch->row_count - 1] && sl_find_unterminated_column(batch) >= 0;
    if (sl_is_snapshot(batch->input)) sl_filter_snapshot_rows(batch, e->keys, e->ends_unterminated, e->skip);
    else if (e->latest && e->dedup->prededup)
        sl_skip_superseded_rows(&e->dedup->prededup[batch->worker], batch, e->keys, e->latest, e->skip);
}

static encoded_batch encode_batch(const sl_deduplicator *dedup, sl_batch *batch) {
    const sl_plan *plan = batch->plan;
    encoded_batch e = {.dedup = dedup,
                       .batch = batch,
                       .keyless = memset(sl_arena_alloc_bytes(&batch->arena, batch->row_count), 1, batch->row_count)};
    if (batch->slots && plan->order_count) e.order = encode_order_keys(batch);
    e.skip = sl_arena_alloc(&batch->arena, batch->row_count, 1);
    if (!batch->slots) return e;
    if (dedup->grouping.mode) e.groups = sl_encode_groups(batch, &dedup->grouping);
    if (plan->latest.count && (plan->key.count || e.groups)) {
        e.latest_states = sl_batch_get_tuple_states(batch, &plan->latest);
        e.latest = encode_latest_keys(batch, e.latest_states);
        if (dedup->history) sl_history_encode_latest(batch, e.latest);
    }
    if (plan->key.count) encode_keys(&e);
    uint8_t *unprinted = sl_arena_alloc_array(&batch->arena, batch->row_count, 1);
    for (size_t row = 0; row < batch->row_count; row++) unprinted[row] = e.skip[row] | batch->statuses[row];
    e.lines = sl_batch_encode(batch, SL_ROW_CSV, &plan->row, unprinted);
    encode_fields(&e);
    return e;
}

static sl_text encode_keyless_sort_key(const encoded_batch *e, size_t row) {
    sl_batch *batch = e->batch;
    const sl_plan *plan = batch->plan;
    const bool valid = batch->statuses[row] == SL_ROW_VALID && e->lines, deduplicated = e->dedup->may_have_duplicates;
    const bool ordered = plan->order_count && !sl_needs_second_sort(e->dedup);
    const sl_text order = ordered && valid && e->order ? e->order[row] : SL_TEXT("");
    char *const start = sl_arena_alloc_bytes(&batch->arena, plan->key.count + 1 + order.len + sizeof(sl_digest));
    char *out = start;
    for (size_t i = 0; i < plan->key.count; i++) *out++ = (char)SL_NULL_KEY;
    if (plan->key.count) *out++ = INCOMPLETE_KEY;
    else if (ordered && !valid) *out++ = (char)SL_NULL_KEY;
    out = sl_put_bytes(out, order.data, order.len);
    sl_digest suffix = {htobe64(batch->sequence + row), 0};
    if (deduplicated && valid && !plan->key.count && plan->table->rules.distinct)
        suffix = sl_compute_digest(e->lines[row].data, e->lines[row].len);
    else if (deduplicated && batch->input->scan->file_group != SL_NO_INPUT) suffix = batch->row_digests[row];
    memcpy(out, &suffix, sizeof suffix);
    return sl_make_text(start, (size_t)(out - start) + (deduplicated ? sizeof suffix : sizeof suffix.high));
}

static sl_text get_row_key(const encoded_batch *e, size_t row) {
    if (!e->keys || e->keyless[row]) return encode_keyless_sort_key(e, row);
    if (!e->batch->plan->schema->nulls_are_keys) return e->keys[row];
    char *key = sl_arena_alloc_bytes(&e->batch->arena, (size_t)e->keys[row].len + 1);
    *sl_put_bytes(key, e->keys[row].data, e->keys[row].len) = COMPLETE_KEY;
    return sl_make_text(key, (size_t)e->keys[row].len + 1);
}

/* In a table without a key, the rows that are in no group form one for each file name, so that they are not added again
 * when the file returns. */
static sl_text get_group(const encoded_batch *e, size_t row) {
    const sl_group_mode mode = e->dedup->grouping.mode;
    const sl_text group = e->groups ? e->groups[row] : SL_TEXT("");
    if (mode == SL_WATCHED_GROUPS && e->keyless[row]) return SL_TEXT("");
    if (group.len || mode != SL_SEPARATE_GROUPS || e->batch->plan->key.count || e->batch->plan->unnest_column >= 0)
        return group;
    return sl_text_from_cstr(
        sl_arena_printf(&e->batch->arena, "\xFF%s",
                        sl_digest_format(sl_digest_combine_string((sl_digest){}, e->batch->input->file)).text));
}

/* Where the row's own key does not start with its group, puts that before it, or one byte for a row without a group. */
static sl_text get_sort_key(const encoded_batch *e, size_t row, sl_text group) {
    const sl_text key = get_row_key(e, row);
    const sl_group_mode mode = e->dedup->grouping.mode;
    if (mode != SL_SEPARATE_GROUPS && !(mode == SL_PREFIX_GROUPS && e->keyless[row] && group.len)) return key;
    const sl_text prefix = group.len ? group : SL_TEXT("\xFF");
    char *const start = sl_arena_alloc_bytes(&e->batch->arena, (size_t)prefix.len + key.len);
    return sl_make_text(
        start, (size_t)(sl_put_bytes(sl_put_bytes(start, prefix.data, prefix.len), key.data, key.len) - start));
}

static char *put_number(char *out, uint32_t number) { return sl_put_bytes(out, (const char *)&number, sizeof number); }

static char *put_text(char *out, sl_text text) { return sl_put_bytes(put_number(out, text.len), text.data, text.len); }

static sl_row_finding *get_findings(const encoded_batch *e, size_t row) {
    sl_batch *batch = e->batch;
    sl_row_finding *findings = sl_batch_get_findings(batch, row);
    if (!e->dedup->pass->trace || !e->keys || !sl_is_traced_row(e->dedup->pass->trace, batch, row, e->keys[row]))
        return findings;
    sl_row_finding *trace = sl_arena_alloc(&batch->arena, 1, sizeof *trace);
    *trace = (sl_row_finding){SL_TRACE_CAUSE, sl_trace_rules(batch, row), SL_TEXT(""), findings};
    return trace;
}

static sl_text format_row_keys(sl_batch *batch, size_t row) {
    const sl_plan *plan = batch->plan;
    sl_text keys = sl_batch_format_tuple(batch, &plan->key, row);
    for (const sl_secondary_unique *unique = plan->uniques; unique && unique < plan->uniques + plan->unique_count;
         unique++) {
        const sl_text value = sl_batch_format_tuple(batch, &unique->values, row);
        const char prefix[] = {'\0', (char)unique->key_id};
        char *const start = sl_arena_alloc_bytes(&batch->arena, keys.len + sizeof prefix + value.len);
        const char *end = sl_put_bytes(sl_put_bytes(sl_put_bytes(start, keys.data, keys.len), prefix, sizeof prefix),
                                       value.data, value.len);
        keys = sl_make_text(start, (size_t)(end - start));
    }
    return keys;
}

static bool store_row(const encoded_batch *e, size_t row, sl_error *err) {
    sl_batch *batch = e->batch;
    const sl_row_status status = batch->statuses[row];
    const sl_text text = status == SL_ROW_VALID && e->lines          ? e->lines[row]
                         : status != SL_ROW_FILTERED && batch->slots ? format_row_keys(batch, row)
                                                                     : SL_TEXT("");
    const sl_text latest =
        e->latest ? sl_make_text(e->latest[row].data, SL_MIN(e->latest[row].len, (uint32_t)UINT16_MAX)) : SL_TEXT("");
    const sl_row_finding *const findings = get_findings(e, row);
    const size_t field_count = status == SL_ROW_VALID ? e->field_count : 0;
    size_t size = sizeof(sl_version_header) + text.len + latest.len;
    for (size_t i = 0; i < field_count; i++) size += sizeof(uint32_t) + e->fields[i][row].len;
    for (const sl_row_finding *r = findings; r; r = r->next)
        size += 3 * sizeof(uint32_t) + r->value.len + r->detail.len;
    const bool has_digest = findings && e->keyless[row];
    if (has_digest) size += sizeof(sl_digest);
    const sl_text group = get_group(e, row);
    const sl_text key = get_sort_key(e, row, group);
    const bool is_in_order = e->encoder && (!e->keyless[row] || !batch->plan->key.count);
    char *out = is_in_order ? sl_buffer_reserve(&e->encoder->payload, size)
                            : sl_sorter_add(e->dedup->versions, batch->worker, key, size, err);
    if (!out) return false;
    const sl_version version = {.header = (sl_version_header *)out, .end = out + size};
    *(sl_version_header *)out = (sl_version_header){
        .sequence = batch->sequence + row,
        .input_index = batch->input->index,
        .line = batch->lines[row],
        .text_len = text.len,
        .latest_len = (uint16_t)latest.len,
        .group_len = (uint16_t)group.len,
        .attempt = batch->input->scan->attempt & SL_MAX_SCAN_ATTEMPT,
        .status = status & SL_ROW_ORPHAN,
        .keyless = e->keyless[row] != 0,
        .latest_unknown = status >= SL_ROW_REJECTED && e->latest && e->latest_states[row] != SL_ANY_PRESENT,
        .has_findings = findings != nullptr,
        .is_kept = is_in_order && status == SL_ROW_VALID,
        .is_unterminated = e->ends_unterminated && row + 1 == batch->row_count && status <= SL_ROW_FILTERED};
    out = sl_put_bytes(sl_put_bytes(out + sizeof(sl_version_header), text.data, text.len), latest.data, latest.len);
    for (size_t i = 0; i < field_count; i++) out = put_text(out, e->fields[i][row]);
    for (const sl_row_finding *r = findings; r; r = r->next)
        out = put_text(put_text(put_number(out, r->cause_id), r->value), r->detail);
    if (has_digest) {
        const sl_digest digest = sl_digest_keyless_row(batch, row);
        out = sl_put_bytes(out, (const char *)&digest, sizeof digest);
    }
    assert(out == version.end && batch->input->scan->attempt <= SL_MAX_SCAN_ATTEMPT);
    if (is_in_order) sl_encode_version(e->encoder, key, &version, status == SL_ROW_VALID ? text.len : 0, false);
    return true;
}

static bool store_rows(const encoded_batch *e, sl_error *err) {
    sl_batch *batch = e->batch;
    for (size_t row = 0; row < batch->row_count; row++) {
        const bool is_in_group = sl_replaces_groups(&e->dedup->grouping) && e->groups && e->groups[row].len;
        if (batch->statuses[row] == SL_ROW_FILTERED && e->keyless[row] && !is_in_group) batch->early_filtered_count++;
        else if (!e->skip[row] && !store_row(e, row, err)) return false;
    }
    return true;
}

bool sl_store_versions(void *state, sl_batch *batch, sl_error *err) {
    const encoded_batch e = encode_batch(state, batch);
    return store_rows(&e, err);
}

bool sl_store_ordered_versions(const sl_deduplicator *dedup, sl_batch *batch, sl_version_encoder *encoder,
                               sl_encoded_rows *out, sl_error *err) {
    encoded_batch e = encode_batch(dedup, batch);
    e.encoder = encoder;
    *out = (sl_encoded_rows){.keys = e.keys, .lines = e.lines};
    const bool ok = store_rows(&e, err);
    sl_version_encoder_retain_key(encoder);
    return ok;
}
