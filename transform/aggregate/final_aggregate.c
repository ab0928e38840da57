#include "base/memory.h"
#include "base/memory_limit.h"
#include "transform/aggregate/aggregator.h"
#include "transform/scan/rule_evaluation.h"
#include "transform/scan/value_util.h"

typedef struct {
    uint32_t group_index, pivot_index;
    sl_accumulator *slots; /* the key's values, then the aggregates */
} cell;

typedef struct {
    sl_batch batch;
    sl_arena arena; /* owns the buffered cells */
    cell cells[SL_BATCH_ROWS];
    size_t cell_count, group_count;
    uint32_t cell_by_pivot[SL_MAX_PIVOT_COLUMNS]; /* by pivot index: the index of its latest cell */
    sl_buffer lines, text;
    uint64_t row_count;
} worker_state;

typedef struct {
    sl_aggregator *aggregator;
    const sl_result_columns *columns;
    sl_output *output;
    worker_state **workers;
} writer_state;

/* The payload of a list item's record, after its sort key. */
typedef struct {
    sl_accumulator value, separator;
} list_item;

static cell *get_cell(worker_state *ws, const sl_plan *plan, uint32_t pivot) {
    cell *entry = &ws->cells[ws->cell_by_pivot[pivot]];
    if (ws->cell_by_pivot[pivot] < ws->cell_count && entry->group_index == ws->group_count &&
        entry->pivot_index == pivot)
        return entry;
    ws->cell_by_pivot[pivot] = (uint32_t)ws->cell_count;
    entry = &ws->cells[ws->cell_count++];
    *entry = (cell){(uint32_t)ws->group_count, pivot,
                    sl_arena_alloc(&ws->arena, plan->row.count + plan->aggregate_count, sizeof(sl_accumulator))};
    return entry;
}

static void merge_partial(worker_state *ws, const sl_plan *plan, cell *c, const char *cursor) {
    for (size_t i = 0; i < plan->row.count; i++) {
        const sl_accumulator part = sl_accumulator_unpack(&plan->row.types[i], &cursor, &ws->arena);
        sl_accumulate(&(sl_aggregate_call){.kind = SL_AGG_MIN, .type = plan->row.types[i]}, &c->slots[i], &part,
                      &ws->arena);
    }
    for (size_t i = 0; i < plan->aggregate_count; i++) {
        const sl_accumulator part = sl_accumulator_unpack(&plan->aggregates[i].type, &cursor, &ws->arena);
        sl_accumulate(&plan->aggregates[i], &c->slots[plan->row.count + i], &part, &ws->arena);
    }
}

/* Returns a record that sorts by cell, then by aggregate, then by the item's own sort key. */
static sl_sort_entry read_item(worker_state *ws, const sl_plan *plan, sl_partial_header head, sl_text payload) {
    const sl_aggregate_call *call = &plan->aggregates[head.aggregate_index];
    const char *cursor = payload.data + sizeof head;
    list_item item = {.value.count = 1};
    if (call->kind != SL_AGG_COUNT) item.value = sl_accumulator_unpack(&call->type, &cursor, &ws->arena);
    if (call->separator) item.separator = sl_accumulator_unpack(&call->type, &cursor, &ws->arena);
    const uint16_t position[] = {htobe16((uint16_t)head.pivot_index), htobe16((uint16_t)head.aggregate_index)};
    const size_t key_len = sizeof position + (size_t)(payload.data + payload.len - cursor);
    sl_record *record = sl_arena_alloc_array(&ws->arena, sl_get_record_size(key_len, sizeof item), 1);
    *record = (sl_record){(uint32_t)key_len, sizeof item};
    memcpy(sl_put_bytes(sl_put_bytes((char *)(record + 1), (const char *)position, sizeof position), cursor,
                        key_len - sizeof position),
           &item, sizeof item);
    return (sl_sort_entry){sl_get_key_prefix(sl_record_get_key(record), 0), record};
}

static void add_items(worker_state *ws, const sl_plan *plan, sl_sort_entry *items, size_t count) {
    sl_sort_entries(items, items + count, count);
    for (size_t i = 0; i < count; i++) {
        const sl_text key = sl_record_get_key(items[i].record);
        if (i + 1 < count && sl_text_equal(key, sl_record_get_key(items[i + 1].record))) continue;
        uint16_t position[2];
        list_item next;
        memcpy(position, key.data, sizeof position);
        memcpy(&next, key.data + key.len, sizeof next);
        const sl_aggregate_call *call = &plan->aggregates[be16toh(position[1])];
        sl_accumulator *sum = &get_cell(ws, plan, be16toh(position[0]))->slots[plan->row.count + be16toh(position[1])];
        if (call->kind != SL_AGG_STRING) {
            sl_accumulate(call, sum, &next.value, &ws->arena);
            continue;
        }
        if (sum->count++ == 0) ws->text.len = 0;
        else if (next.separator.count) sl_buffer_add_text(&ws->text, next.separator.value.text);
        sl_buffer_add_text(&ws->text, next.value.value.text);
        if (i + 1 < count && memcmp(position, sl_record_get_key(items[i + 1].record).data, sizeof position) == 0)
            continue;
        if (ws->text.len > SL_MAX_LIST_BYTES) sum->count = SL_OVERFLOWED;
        else sum->value.text = sl_make_text(sl_arena_strdup(&ws->arena, sl_buffer_to_text(&ws->text)), ws->text.len);
    }
}

static void merge_group(worker_state *ws, const sl_plan *plan, const sl_record **records, size_t count) {
    sl_sort_entry *items = nullptr;
    size_t item_count = 0;
    for (size_t i = 0; i < count; i++) {
        const sl_text payload = sl_record_get_payload(records[i]);
        sl_partial_header head;
        memcpy(&head, payload.data, sizeof head);
        if (head.aggregate_index == SL_NOT_A_LIST_ITEM) {
            merge_partial(ws, plan, get_cell(ws, plan, head.pivot_index), payload.data + sizeof head);
            continue;
        }
        if (!items) items = sl_arena_alloc_array(&ws->arena, 2 * count, sizeof *items);
        items[item_count++] = read_item(ws, plan, head, payload);
    }
    if (items) add_items(ws, plan, items, item_count);
    ws->group_count++;
}

static void fill_slots(worker_state *ws, const sl_plan *plan) {
    sl_batch *batch = &ws->batch;
    batch->slots = sl_arena_alloc(&batch->arena, plan->result_slot_count, sizeof *batch->slots);
    memset(batch->lines, 0, batch->row_count * sizeof *batch->lines);
    for (size_t i = 0; i < plan->row.count + plan->aggregate_count; i++) {
        const bool is_key = i < plan->row.count;
        const sl_aggregate_call *call =
            is_key ? &(sl_aggregate_call){.kind = SL_AGG_MIN} : &plan->aggregates[i - plan->row.count];
        const sl_vector out = batch->slots[is_key ? (int32_t)i : plan->aggregate_slots[i - plan->row.count]] =
            sl_vector_new(&batch->arena, batch->row_count);
        for (size_t row = 0; row < batch->row_count; row++) {
            out.values[row].text = SL_TEXT("");
            out.states[row] =
                (uint8_t)sl_accumulator_finalize(call, &ws->cells[row].slots[i], &batch->arena, &out.values[row]);
        }
    }
}

/* Returns a flag for each group. A group is rejected once, however many of its cells fail. */
static uint8_t *find_rejected_groups(worker_state *ws) {
    sl_batch *batch = &ws->batch;
    uint8_t *rejected = sl_arena_alloc(&batch->arena, ws->group_count, 1);
    for (size_t row = 0; row < batch->row_count; row++) {
        if (!batch->statuses[row]) continue;
        if (rejected[ws->cells[row].group_index]) batch->statuses[row] = SL_ROW_FILTERED;
        rejected[ws->cells[row].group_index] = 1;
    }
    return rejected;
}

static void add_rows(const writer_state *w, worker_state *ws, const uint8_t *rejected) {
    const sl_plan *plan = w->aggregator->scanner->plan;
    const sl_result_columns *columns = w->columns;
    sl_batch *batch = &ws->batch;
    const size_t key_count = plan->row.count, column_count = columns->file.column_count;
    sl_vector *vectors = sl_arena_alloc_array(&batch->arena, column_count, sizeof *vectors);
    for (size_t i = 0; i < column_count; i++) vectors[i] = sl_make_null_vector(&batch->arena, ws->group_count);
    for (size_t slot = 0; slot < key_count + plan->results.count; slot++) {
        const sl_vector source =
            batch->slots[slot < key_count ? (int32_t)slot : plan->results.items[slot - key_count].slot];
        for (size_t row = 0; row < batch->row_count; row++) {
            const cell *c = &ws->cells[row];
            const int32_t column_index =
                slot < key_count ? (int32_t)slot
                                 : columns->column_indexes[c->pivot_index * plan->results.count + slot - key_count];
            if (column_index < 0) break;
            vectors[column_index].values[c->group_index] = source.values[row];
            vectors[column_index].states[c->group_index] = source.states[row];
        }
    }
    sl_text *lines = sl_arena_alloc_array(&batch->arena, ws->group_count, sizeof *lines);
    sl_encode_rows(SL_ROW_CSV, columns->types, vectors, column_count, ws->group_count, rejected, &batch->arena, lines);
    for (size_t group = 0; group < ws->group_count; group++) {
        sl_buffer_add_text(&ws->lines, lines[group]);
        ws->row_count += !rejected[group];
    }
}

static bool finish_cells(const writer_state *w, worker_state *ws, sl_error *err) {
    const sl_plan *plan = w->aggregator->scanner->plan;
    sl_batch *batch = &ws->batch;
    if (!ws->cell_count) return true;
    sl_batch_begin(batch, ws->cell_count);
    fill_slots(ws, plan);
    for (const sl_rule *rule = plan->results.items; rule < plan->results.items + plan->results.count; rule++)
        batch->slots[rule->slot] = sl_batch_evaluate(batch, rule->expr, rule->entry, rule->column);
    const uint8_t *rejected = find_rejected_groups(ws);
    sl_tuple key = plan->row;
    key.slots = sl_arena_alloc_array(&batch->arena, key.count, sizeof *key.slots);
    for (size_t i = 0; i < key.count; i++) key.slots[i] = (int32_t)i;
    add_rows(w, ws, rejected);
    const bool ok = sl_batch_report_findings(batch, &key, err);
    sl_arena_reset(&ws->arena);
    ws->cell_count = ws->group_count = 0;
    return ok;
}

static worker_state *get_worker(const writer_state *w, size_t worker) {
    if (w->workers[worker]) return w->workers[worker];
    worker_state *ws = w->workers[worker] = sl_alloc(1, sizeof *ws);
    sl_batch_open(&ws->batch, w->aggregator->scanner, worker);
    sl_batch_start_chunk(&ws->batch, w->aggregator->scanner->inputs, 0);
    ws->batch.zone = nullptr; /* a group may have rows of several inputs */
    return ws;
}

/* read_item copies each record, and gives it a list_item and two sort entries. */
static bool check_group_size(const sl_plan *plan, const sl_record **records, size_t count, sl_error *err) {
    size_t size = count * (sizeof(list_item) + 2 * sizeof(sl_sort_entry));
    for (size_t i = 0; i < count; i++) size += 2 * sl_get_record_size(records[i]->key_len, records[i]->payload_len);
    return sl_check_unspillable_size(size, "the values of one group", plan->table->label, err);
}

static bool finish_slice(void *context, size_t worker, const sl_record **records, size_t count, sl_error *err) {
    const writer_state *w = context;
    worker_state *ws = get_worker(w, worker);
    const size_t max_cells = SL_MAX(w->aggregator->pivot.values.count, (size_t)1);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && sl_text_equal(sl_record_get_key(records[end]), sl_record_get_key(records[start]))) end++;
        if (ws->cell_count + max_cells > SL_BATCH_ROWS && !finish_cells(w, ws, err)) return false;
        if (!check_group_size(w->aggregator->scanner->plan, records + start, end - start, err)) return false;
        merge_group(ws, w->aggregator->scanner->plan, records + start, end - start);
    }
    return finish_cells(w, ws, err);
}

static bool write_slice(void *context, size_t worker, sl_error *err) {
    const writer_state *w = context;
    sl_buffer *lines = &w->workers[worker]->lines;
    const bool ok = sl_output_write(w->output, lines->data, lines->len, err);
    lines->len = 0;
    return ok;
}

bool sl_write_aggregate_results(sl_aggregator *aggregator, const sl_result_columns *columns, sl_output *output,
                                sl_error *err) {
    const size_t thread_count = aggregator->scanner->run->thread_count;
    writer_state w = {aggregator, columns, output, sl_alloc(thread_count, sizeof(worker_state *))};
    const bool ok = sl_sorter_drain(
        aggregator->partials,
        &(sl_slice_consumer){
            .context = &w, .process_slice = finish_slice, .emit_slice = write_slice, .is_last_pass = true},
        err);
    for (size_t i = 0; i < thread_count; i++) {
        worker_state *ws = w.workers[i];
        if (!ws) continue;
        aggregator->row_count += ws->row_count;
        sl_batch_close(&ws->batch);
        sl_arena_free(&ws->arena);
        sl_buffer_free(&ws->lines);
        sl_buffer_free(&ws->text);
        free(ws);
    }
    free(w.workers);
    return ok;
}
