#include "transform/dedup/streaming_writer.h"

#include "base/memory.h"
#include "transform/dedup/file_groups.h"
#include "transform/dedup/grouping.h"
#include "transform/dedup/stream_checkpoint.h"
#include "types/decimal.h"

enum { PREFETCH_DISTANCE = 16 };

typedef struct {
    sl_digest digest;
    size_t len;
} line_entry;

/* The valid rows of one chunk. */
typedef struct {
    alignas(SL_CACHE_LINE) const sl_input *input;
    sl_buffer lines, entries;      /* `entries` only for `distinct` */
    sl_buffer first_key, last_key; /* of any row that has one */
    uint64_t row_count;
    uint32_t last_line; /* 0 at the start of a chunk */
} worker_state;

typedef struct {
    sl_scanner *scanner;
    sl_pass *pass;
    sl_grouping grouping;
    worker_state *workers;
    sl_digest *digests; /* for `distinct`: a hash table of the lines so far, in which 0 is a free slot */
    size_t slot_count;
    uint64_t row_count;
    sl_buffer last_key;
    sl_stream_checkpoint *checkpoint; /* may be NULL */
} stream_state;

static size_t count_needed_slots(const sl_scanner *scanner) {
    uint64_t row_count = 0;
    for (size_t i = 0; i < scanner->input_count; i++) row_count += sl_count_input_rows(&scanner->inputs[i]);
    return scanner->plan->table->rules.distinct && !scanner->plan->key.count ? row_count + row_count / 3 + 1 : 0;
}

/* Files of a later run usually revise some keys, which would be detected only after the other rows were written. */
static bool keys_may_be_in_order(const sl_scanner *scanner) {
    for (size_t i = 1; i < scanner->input_count; i++)
        if (sl_get_run_number(&scanner->inputs[i]) != sl_get_run_number(scanner->inputs) ||
            sl_is_snapshot(&scanner->inputs[i]))
            return false;
    return !scanner->plan->key_may_be_null && !scanner->plan->schema->nulls_are_keys;
}

static bool has_several_runs(const sl_scanner *scanner) {
    return sl_get_run_number(scanner->inputs) != sl_get_run_number(&scanner->inputs[scanner->input_count - 1]);
}

static bool may_stream(const sl_scanner *scanner) {
    const sl_plan *plan = scanner->plan;
    if (sl_has_file_groups(scanner)) return false;
    if (plan->table->rules.distinct && plan->unnest_column >= 0)
        return false; /* its rows cannot be counted beforehand */
    return plan->kind == SL_PLAN_TABLE && (!plan->key.count || keys_may_be_in_order(scanner)) && !plan->order_count &&
           !plan->unique_count && !plan->self_reference_count &&
           count_needed_slots(scanner) * sizeof(sl_digest) <= scanner->run->memory_limit / SL_SORT_MEMORY_DIVISOR;
}

/* Always returns true: a cancellation is not an error. */
static bool cancel_scan(const stream_state *s) {
    s->scanner->cancelled = SL_USE_NEXT_SINK;
    return true;
}

static bool advance_key(worker_state *ws, sl_text *last, sl_text key) {
    if (sl_text_compare(*last, key) >= 0) return false;
    if (!last->len) sl_buffer_add_text(&ws->first_key, key);
    *last = key;
    return true;
}

/* With `unnest`, each line must also start a new group, whose encoding is a prefix of its keys. */
static bool are_keys_ascending(const stream_state *s, worker_state *ws, sl_batch *batch, const sl_text *keys) {
    const sl_text before = sl_buffer_to_text(&ws->last_key);
    const sl_text *groups = sl_replaces_groups(&s->grouping) ? sl_encode_groups(batch, &s->grouping) : nullptr;
    sl_text last = before;
    for (size_t row = 0; row < batch->row_count; row++) {
        const bool starts_group = groups && groups[row].len && ws->last_line != batch->lines[row];
        if (starts_group && !advance_key(ws, &last, groups[row])) return false;
        if (starts_group) ws->last_line = batch->lines[row];
        if (keys[row].len && !(starts_group && keys[row].len == groups[row].len) && !advance_key(ws, &last, keys[row]))
            return false;
    }
    if (last.data != before.data) {
        ws->last_key.len = 0;
        sl_buffer_add_text(&ws->last_key, last);
    }
    return true;
}

static bool continues_key_order(stream_state *s, worker_state *ws) {
    if (!ws->first_key.len) return true;
    const bool follows = sl_text_compare(sl_buffer_to_text(&s->last_key), sl_buffer_to_text(&ws->first_key)) < 0;
    s->last_key.len = 0;
    sl_buffer_add_text(&s->last_key, sl_buffer_to_text(&ws->last_key));
    ws->first_key.len = ws->last_key.len = 0;
    return follows;
}

static sl_encoded_rows encode_rows(sl_batch *batch) {
    const sl_plan *plan = batch->plan;
    if (!batch->slots) return (sl_encoded_rows){};
    for (size_t row = 0; row < batch->row_count; row++)
        batch->early_filtered_count += batch->statuses[row] == SL_ROW_FILTERED;
    sl_encoded_rows rows = {.lines = sl_batch_encode(batch, SL_ROW_CSV, &plan->row, batch->statuses)};
    if (!plan->key.count) return rows;
    uint8_t *keyless = sl_batch_get_tuple_states(batch, &plan->key);
    for (size_t row = 0; row < batch->row_count; row++) keyless[row] &= SL_ANY_NULL | SL_ANY_ERROR;
    rows.keys = sl_batch_encode(batch, SL_ROW_KEY, &plan->key, keyless);
    return rows;
}

static bool consume_batch(void *context, sl_batch *batch, sl_error *err) {
    stream_state *s = context;
    const sl_plan *plan = s->scanner->plan;
    worker_state *ws = &s->workers[batch->worker];
    if (batch->input->scan->snapshot_age) return sl_batch_report_findings(batch, &plan->key, err);
    sl_encoded_rows rows = {};
    if (!s->checkpoint) rows = encode_rows(batch);
    else if (!sl_stream_checkpoint_add(s->checkpoint, batch, &rows, err)) return false;
    if (rows.keys && !are_keys_ascending(s, ws, batch, rows.keys)) return cancel_scan(s);
    const sl_text *lines = rows.lines;
    ws->input = batch->input;
    for (size_t row = 0; lines && row < batch->row_count; row++) {
        if (batch->statuses[row]) continue;
        ws->row_count++;
        sl_buffer_add_text(&ws->lines, lines[row]);
        if (s->digests)
            sl_buffer_add(&ws->entries,
                          &(line_entry){sl_compute_digest(lines[row].data, lines[row].len), lines[row].len},
                          sizeof(line_entry));
    }
    return sl_batch_report_findings(batch, &plan->key, err);
}

static size_t get_home_slot(const stream_state *s, sl_digest digest) {
    return (size_t)((sl_uint128)digest.high * s->slot_count >> 64);
}

static bool insert_digest(const stream_state *s, sl_digest digest) {
    digest.low |= 1;
    size_t offset = get_home_slot(s, digest);
    for (; s->digests[offset].low; offset = offset + 1 == s->slot_count ? 0 : offset + 1)
        if (sl_digest_equal(s->digests[offset], digest)) return false;
    s->digests[offset] = digest;
    return true;
}

/* Returns the number of rows that remain. */
static uint64_t drop_duplicates(const stream_state *s, worker_state *ws) {
    const line_entry *entries = (const line_entry *)ws->entries.data;
    uint64_t kept_count = 0;
    size_t kept_bytes = 0;
    for (size_t i = 0, offset = 0; i < ws->row_count; offset += entries[i++].len) {
        if (i + PREFETCH_DISTANCE < ws->row_count)
            __builtin_prefetch(&s->digests[get_home_slot(s, entries[i + PREFETCH_DISTANCE].digest)], 1);
        if (!insert_digest(s, entries[i].digest)) continue;
        if (kept_bytes != offset) memmove(ws->lines.data + kept_bytes, ws->lines.data + offset, entries[i].len);
        kept_bytes += entries[i].len;
        kept_count++;
    }
    ws->lines.len = kept_bytes;
    return kept_count;
}

static bool flush_chunk(void *context, size_t worker, sl_error *err) {
    stream_state *s = context;
    worker_state *ws = &s->workers[worker];
    ws->last_line = 0;
    /* A cancelled chunk may have encoded versions whose lines it lacks. */
    if (s->scanner->cancelled || !continues_key_order(s, ws)) return cancel_scan(s);
    if (s->checkpoint && !sl_stream_checkpoint_flush(s->checkpoint, worker, sl_buffer_to_text(&ws->lines), err))
        return false;
    if (!ws->row_count) return true;
    const uint64_t kept = s->digests ? drop_duplicates(s, ws) : ws->row_count;
    ws->input->scan->counts.kept += kept;
    ws->input->scan->counts.duplicate += ws->row_count - kept;
    s->row_count += kept;
    const bool ok = sl_output_write(s->pass->rows.output, ws->lines.data, ws->lines.len, err);
    ws->row_count = ws->lines.len = ws->entries.len = 0;
    return ok;
}

static bool reset_stream(void *context, sl_error *err) {
    stream_state *s = context;
    sl_pages_free(s->digests, s->slot_count * sizeof *s->digests);
    s->digests = s->slot_count ? sl_pages_alloc_populated(s->slot_count * sizeof *s->digests) : nullptr;
    s->row_count = s->last_key.len = 0;
    sl_output_free(s->pass->rows.output);
    sl_stream_checkpoint_free(s->checkpoint);
    return sl_stream_checkpoint_open(s->pass, s->grouping, &s->checkpoint, err) &&
           sl_table_output_open(&s->pass->rows, s->pass->path, err);
}

static bool open_stream(sl_pass *pass, void **state, sl_error *err) {
    sl_scanner *scanner = &pass->scanner;
    const sl_grouping grouping = sl_choose_grouping(scanner);
    const bool can_check_groups = grouping.mode == SL_PREFIX_GROUPS && scanner->plan->unnest_column >= 0;
    if (pass->trace || pass->checkpoint || (pass->next_checkpoint_path && has_several_runs(scanner)) ||
        scanner->plan->has_history || !may_stream(scanner) || (sl_replaces_groups(&grouping) && !can_check_groups))
        return true;
    stream_state *s = *state = sl_alloc(1, sizeof *s);
    *s = (stream_state){.scanner = scanner,
                        .pass = pass,
                        .grouping = grouping,
                        .workers = sl_alloc_workers(scanner->run->thread_count, sizeof(worker_state)),
                        .slot_count = count_needed_slots(scanner)};
    return reset_stream(s, err);
}

static bool finish_stream(void *context, sl_error *err) {
    const stream_state *s = context;
    if (sl_find_hidden_group_columns(s->scanner)) return cancel_scan(s);
    for (size_t i = 0; i < s->scanner->input_count; i++) {
        const sl_input *input = &s->scanner->inputs[i];
        /* A snapshot may be replaced or held back after its rows were written. */
        if (!sl_input_is_active(input) &&
            input->scan->counts.kept + input->scan->counts.duplicate + input->scan->counts.rejected)
            return cancel_scan(s);
    }
    return sl_table_output_close(&s->pass->rows, s->row_count, err) &&
           (!s->checkpoint || sl_stream_checkpoint_finish(s->checkpoint, err));
}

static void free_stream(void *context) {
    stream_state *s = context;
    for (size_t i = 0; i < s->scanner->run->thread_count; i++) {
        sl_buffer_free(&s->workers[i].lines);
        sl_buffer_free(&s->workers[i].entries);
        sl_buffer_free(&s->workers[i].first_key);
        sl_buffer_free(&s->workers[i].last_key);
    }
    free(s->workers);
    sl_pages_free(s->digests, s->slot_count * sizeof *s->digests);
    sl_buffer_free(&s->last_key);
    sl_stream_checkpoint_free(s->checkpoint);
    free(s);
}

const sl_sink_ops sl_streaming_sink = {.open = open_stream,
                                       .consume_batch = consume_batch,
                                       .flush_chunk = flush_chunk,
                                       .reset = reset_stream,
                                       .finish = finish_stream,
                                       .free = free_stream};
