#include "base/memory.h"
#include "base/parallel.h"
#include "transform/aggregate/aggregator.h"
#include "transform/scan/rule_evaluation.h"
#include "transform/scan/value_util.h"

/* Beyond this size, a thread's hash table is slower than the sort that it avoids. */
static const size_t MAX_WORKER_BYTES = 24 * SL_MIB;
enum { WORKER_MEMORY_DIVISOR = 8 };

typedef struct {
    sl_text key;
    uint32_t pivot_index;
    sl_accumulator *slots; /* the key's values, then the aggregates */
} cell;

struct sl_aggregate_worker {
    alignas(SL_CACHE_LINE) sl_map cell_ids; /* from a cell's key to its index in `cells` */
    sl_map distinct_items;                  /* the DISTINCT values already sent to the sorter */
    sl_map pivot_ids;                       /* cache of the pivot indexes that this thread has resolved */
    cell *cells;
    size_t cell_count;
    sl_arena arena;
    sl_buffer bytes;
};

/* The evaluated arguments of one aggregate call, for one batch. */
typedef struct {
    sl_vector argument, separator;
    uint8_t *skip;
    sl_text *sort_keys;
} operands;

static bool sort_partial(const sl_aggregator *g, size_t worker, sl_text key, sl_error *err) {
    const sl_buffer *bytes = &g->workers[worker].bytes;
    char *payload = sl_sorter_add(g->partials, worker, key, bytes->len, err);
    if (payload) sl_put_bytes(payload, bytes->data, bytes->len);
    return payload != nullptr;
}

static void start_partial(sl_buffer *bytes, uint32_t pivot, int32_t aggregate_index) {
    bytes->len = 0;
    sl_buffer_add(bytes, &(sl_partial_header){pivot, aggregate_index}, sizeof(sl_partial_header));
}

static bool flush_worker(void *context, size_t, size_t worker, sl_error *err) {
    const sl_aggregator *g = context;
    const sl_plan *plan = g->scanner->plan;
    sl_aggregate_worker *ws = &g->workers[worker];
    for (size_t id = 0; id < ws->cell_count; id++) {
        const cell *c = &ws->cells[id];
        start_partial(&ws->bytes, c->pivot_index, SL_NOT_A_LIST_ITEM);
        for (size_t i = 0; i < plan->row.count; i++) sl_accumulator_pack(&plan->row.types[i], &c->slots[i], &ws->bytes);
        for (size_t i = 0; i < plan->aggregate_count; i++)
            sl_accumulator_pack(&plan->aggregates[i].type, &c->slots[plan->row.count + i], &ws->bytes);
        if (!sort_partial(g, worker, c->key, err)) return false;
    }
    sl_map_clear(&ws->cell_ids);
    sl_map_clear(&ws->distinct_items);
    sl_arena_reset(&ws->arena);
    ws->cells = nullptr;
    ws->cell_count = 0;
    return true;
}

static operands evaluate_operands(sl_batch *batch, const sl_aggregate_call *call, const sl_config_entry *entry) {
    const size_t row_count = batch->row_count;
    operands o = {.skip = sl_arena_alloc(&batch->arena, row_count, 1)};
    const sl_vector filter = call->filter ? sl_batch_evaluate(batch, call->filter, entry, entry->name) : (sl_vector){};
    /* Rows that FILTER excludes are not evaluated, so they cannot fail. */
    for (size_t row = 0; call->filter && row < row_count; row++) {
        o.skip[row] = !batch->statuses[row] && (filter.states[row] != SL_PRESENT || !filter.values[row].integer);
        if (o.skip[row]) batch->statuses[row] = SL_ROW_FILTERED;
    }
    if (call->argument) o.argument = sl_batch_evaluate(batch, call->argument, entry, entry->name);
    o.separator = call->separator ? sl_batch_evaluate(batch, call->separator, entry, entry->name) : (sl_vector){};
    sl_sort_column *columns = sl_arena_alloc_array(&batch->arena, call->order_count + 1, sizeof *columns);
    size_t count = 0;
    for (const sl_sort_term *term = call->order; count < call->order_count; term++)
        columns[count++] = (sl_sort_column){sl_batch_evaluate(batch, term->expr, entry, entry->name),
                                            sl_expr_get_type(term->expr), term->descending, term->nulls_first};
    if (call->distinct)
        columns[count++] = (sl_sort_column){.values = o.argument, .type = sl_expr_get_type(call->argument)};
    if (sl_needs_sorted_values(call))
        o.sort_keys = sl_encode_sort_keys(columns, count, row_count, batch->statuses, &batch->arena);
    for (size_t row = 0; call->filter && row < row_count; row++)
        if (o.skip[row]) batch->statuses[row] = SL_ROW_VALID;
    for (size_t row = 0; call->argument && row < row_count; row++) o.skip[row] |= o.argument.states[row];
    return o;
}

static bool get_pivot_index(sl_aggregator *g, sl_batch *batch, size_t row, sl_text key, uint32_t *id, sl_error *err) {
    sl_map *known_ids = &g->workers[batch->worker].pivot_ids;
    const sl_record *known = sl_map_find(known_ids, key);
    if (known) return *id = sl_map_get_id(known), true;
    const sl_text value = sl_batch_format_tuple(batch, &g->scanner->plan->pivot, row);
    pthread_mutex_lock(&g->pivot_lock);
    const bool ok = sl_pivot_get_index(&g->pivot, g->scanner->plan, key, value, id, err);
    pthread_mutex_unlock(&g->pivot_lock);
    sl_map_add(known_ids, key, sl_make_text((const char *)id, sizeof *id));
    return ok;
}

/* Equal keys that print differently (1.0, 1.00) get separate cells, and the merge chooses one deterministically. */
static bool has_multiple_formats(const sl_tuple *key) {
    for (size_t i = 0; i < key->count; i++) {
        const sl_type_id id = key->types[i].id;
        if ((id == SL_NUMERIC && key->types[i].size == SL_UNBOUNDED) || id == SL_REAL || id == SL_DOUBLE ||
            id == SL_INTERVAL || key->types[i].variant == SL_CITEXT)
            return true;
    }
    return false;
}

static sl_text *concatenate_keys(sl_batch *batch, sl_text *prefixes, const sl_text *suffixes) {
    sl_text *keys = sl_arena_alloc_array(&batch->arena, batch->row_count, sizeof *keys);
    for (size_t row = 0; row < batch->row_count; row++) {
        char *bytes = sl_arena_alloc_bytes(&batch->arena, (size_t)prefixes[row].len + suffixes[row].len);
        sl_put_bytes(sl_put_bytes(bytes, prefixes[row].data, prefixes[row].len), suffixes[row].data, suffixes[row].len);
        keys[row] = sl_make_text(bytes, (size_t)prefixes[row].len + suffixes[row].len);
    }
    return keys;
}

static cell *add_cell(sl_aggregate_worker *ws, const sl_batch *batch, size_t row, sl_text key) {
    const sl_plan *plan = batch->plan;
    cell *added = SL_ARENA_APPEND(&ws->arena, ws->cells, ws->cell_count);
    added->key = sl_make_text(sl_arena_strdup(&ws->arena, key), key.len);
    added->slots = sl_arena_alloc(&ws->arena, plan->row.count + plan->aggregate_count, sizeof *added->slots);
    for (size_t i = 0; i < plan->row.count; i++) {
        const sl_vector column = batch->slots[plan->row.slots[i]];
        if (column.states[row] == SL_PRESENT)
            added->slots[i] = (sl_accumulator){1, sl_copy_value(&plan->row.types[i], column.values[row], &ws->arena)};
    }
    return added;
}

static bool find_cells(sl_aggregator *g, sl_batch *batch, uint32_t *cell_ids, sl_error *err) {
    const sl_plan *plan = g->scanner->plan;
    sl_aggregate_worker *ws = &g->workers[batch->worker];
    sl_text *keys = sl_batch_encode(batch, SL_ROW_KEY, &plan->row, batch->statuses), *names = keys;
    const sl_text *pivots =
        plan->pivot.count ? sl_batch_encode(batch, SL_ROW_KEY, &plan->pivot, batch->statuses) : nullptr;
    if (pivots) names = concatenate_keys(batch, names, pivots);
    if (has_multiple_formats(&plan->row))
        names = concatenate_keys(batch, names, sl_batch_encode(batch, SL_ROW_CSV, &plan->row, batch->statuses));
    const sl_record **found = sl_arena_alloc_array(&batch->arena, batch->row_count, sizeof *found);
    sl_map_find_all(&ws->cell_ids, names, batch->row_count, found);
    for (size_t row = 0; row < batch->row_count; row++)
        cell_ids[row] = found[row] ? sl_map_get_id(found[row]) : UINT32_MAX;
    for (size_t row = 0; row < batch->row_count; row++) {
        if (cell_ids[row] != UINT32_MAX || batch->statuses[row]) continue;
        cell_ids[row] = sl_map_intern(&ws->cell_ids, names[row]);
        if (cell_ids[row] < ws->cell_count) continue;
        cell *added = add_cell(ws, batch, row, keys[row]);
        if (pivots && !get_pivot_index(g, batch, row, pivots[row], &added->pivot_index, err)) return false;
    }
    return true;
}

/* Sets o->skip for the values that this thread has already added for their cell. */
static void skip_repeated_values(sl_aggregate_worker *ws, sl_batch *batch, uint32_t aggregate_index, const operands *o,
                                 const uint32_t *cell_ids) {
    sl_text *keys = sl_arena_alloc_array(&batch->arena, batch->row_count, sizeof *keys);
    for (size_t row = 0; row < batch->row_count; row++) {
        const uint32_t position[] = {cell_ids[row], aggregate_index};
        const size_t len = o->skip[row] ? 0 : sizeof position + o->sort_keys[row].len;
        char *key = sl_arena_alloc_bytes(&batch->arena, len);
        if (len) sl_put_bytes(mempcpy(key, position, sizeof position), o->sort_keys[row].data, o->sort_keys[row].len);
        keys[row] = sl_make_text(key, len);
    }
    const sl_record **found = sl_arena_alloc_array(&batch->arena, batch->row_count, sizeof *found);
    sl_map_find_all(&ws->distinct_items, keys, batch->row_count, found);
    for (size_t row = 0; row < batch->row_count; row++)
        if (!o->skip[row]) o->skip[row] = found[row] || !sl_map_add(&ws->distinct_items, keys[row], SL_TEXT(""));
}

static bool add_list_items(const sl_aggregator *g, sl_batch *batch, size_t aggregate_index, const operands *o,
                           const uint32_t *cell_ids, sl_error *err) {
    const sl_aggregate_call *call = &g->scanner->plan->aggregates[aggregate_index];
    sl_aggregate_worker *ws = &g->workers[batch->worker];
    if (call->distinct) skip_repeated_values(ws, batch, (uint32_t)aggregate_index, o, cell_ids);
    for (size_t row = 0; row < batch->row_count; row++) {
        if (o->skip[row]) continue;
        const cell *c = &ws->cells[cell_ids[row]];
        const uint64_t sequence = htobe64(batch->sequence + row);
        start_partial(&ws->bytes, c->pivot_index, (int32_t)aggregate_index);
        if (call->kind != SL_AGG_COUNT)
            sl_accumulator_pack(&call->type, &(sl_accumulator){1, o->argument.values[row]}, &ws->bytes);
        if (call->separator)
            sl_accumulator_pack(&call->type,
                                &(sl_accumulator){o->separator.states[row] == SL_PRESENT, o->separator.values[row]},
                                &ws->bytes);
        sl_buffer_add_text(&ws->bytes, o->sort_keys[row]);
        if (!call->distinct) sl_buffer_add(&ws->bytes, &sequence, sizeof sequence);
        if (!sort_partial(g, batch->worker, c->key, err)) return false;
    }
    return true;
}

/* Returns, for each valid row, the first aggregate accumulator of its cell. */
static sl_accumulator **get_accumulators(const sl_aggregate_worker *ws, sl_batch *batch, const uint32_t *cell_ids) {
    const sl_plan *plan = batch->plan;
    sl_accumulator **sums = sl_arena_alloc_array(&batch->arena, batch->row_count, sizeof *sums);
    for (size_t row = 0; row < batch->row_count; row++) {
        if (batch->statuses[row]) continue;
        sums[row] = ws->cells[cell_ids[row]].slots + plan->row.count;
        __builtin_prefetch(sums[row], 1);
        __builtin_prefetch(sums[row] + plan->aggregate_count - 1, 1);
    }
    return sums;
}

/* Returns the [aggregate] entry that contains an aggregate call. The call's slot precedes that entry's slot. */
static const sl_config_entry *find_config_entry(const sl_plan *plan, size_t aggregate) {
    const sl_rule *rule = plan->results.items;
    while (rule->slot < plan->aggregate_slots[aggregate]) rule++;
    return rule->entry;
}

static bool consume_batch(void *context, sl_batch *batch, sl_error *err) {
    sl_aggregator *g = context;
    const sl_plan *plan = g->scanner->plan;
    operands *arguments = sl_arena_alloc_array(&batch->arena, plan->aggregate_count, sizeof *arguments);
    for (size_t i = 0; i < plan->aggregate_count; i++)
        arguments[i] = evaluate_operands(batch, &plan->aggregates[i], find_config_entry(plan, i));

    uint32_t *cell_ids = sl_arena_alloc_array(&batch->arena, batch->row_count, sizeof *cell_ids);
    if (!sl_batch_report_findings(batch, &plan->row, err) || !find_cells(g, batch, cell_ids, err)) return false;
    sl_aggregate_worker *ws = &g->workers[batch->worker];
    sl_accumulator **sums = get_accumulators(ws, batch, cell_ids);
    for (size_t i = 0; i < plan->aggregate_count; i++) {
        const sl_aggregate_call *call = &plan->aggregates[i];
        for (size_t row = 0; row < batch->row_count; row++) arguments[i].skip[row] |= batch->statuses[row];
        if (!sl_needs_sorted_values(call))
            sl_accumulate_rows(call, sums, i, arguments[i].argument.values, arguments[i].skip, batch->row_count,
                               &ws->arena);
        else if (!add_list_items(g, batch, i, &arguments[i], cell_ids, err)) return false;
    }
    const size_t bytes =
        ws->cell_ids.records.len * 3 + ws->distinct_items.records.len * 2 +
        ws->cell_count * (sizeof(cell) + (plan->row.count + plan->aggregate_count) * sizeof(sl_accumulator));
    const sl_run_context *run = g->scanner->run;
    return bytes < SL_MIN(MAX_WORKER_BYTES, run->memory_limit / WORKER_MEMORY_DIVISOR / run->thread_count) ||
           flush_worker(g, batch->worker, batch->worker, err);
}

static void init_aggregator(sl_aggregator *g, sl_pass *pass) {
    const sl_run_context *run = pass->scanner.run;
    *g = (sl_aggregator){
        .pass = pass,
        .scanner = &pass->scanner,
        .partials = sl_sorter_new(run->thread_count, run->memory_limit / SL_SORT_MEMORY_DIVISOR, SL_CACHE_DIRECTORY),
        .workers = sl_alloc_workers(run->thread_count, sizeof(sl_aggregate_worker)),
        .pivot_lock = PTHREAD_MUTEX_INITIALIZER};
}

static void clear_aggregator(sl_aggregator *g) {
    for (sl_aggregate_worker *ws = g->workers; ws < g->workers + g->scanner->run->thread_count; ws++) {
        sl_map_free(&ws->cell_ids);
        sl_map_free(&ws->distinct_items);
        sl_map_free(&ws->pivot_ids);
        sl_arena_free(&ws->arena);
        sl_buffer_free(&ws->bytes);
    }
    free(g->workers);
    sl_sorter_free(g->partials);
    sl_pivot_free(&g->pivot);
}

static bool open_aggregator(sl_pass *pass, void **state, sl_error *) {
    init_aggregator(*state = sl_alloc(1, sizeof(sl_aggregator)), pass);
    return true;
}

static bool reset_aggregator(void *state, sl_error *) {
    sl_aggregator *g = state;
    clear_aggregator(g);
    init_aggregator(g, g->pass);
    return true;
}

static bool finish_aggregator(void *state, sl_error *err) {
    sl_aggregator *g = state;
    sl_pass *pass = g->pass;
    const size_t thread_count = g->scanner->run->thread_count;
    sl_result_columns columns = {};
    if (!sl_parallel_for(thread_count, g->workers[thread_count - 1].cell_count ? thread_count : 1, flush_worker, g,
                         err) ||
        !sl_name_result_columns(g->scanner, &g->pivot, g->scanner->result_arena, &columns, err))
        return false;
    pass->rows.file = columns.file;
    pass->table_columns = columns.table;
    return sl_table_output_open(&pass->rows, pass->path, err) &&
           sl_write_aggregate_results(g, &columns, pass->rows.output, err) &&
           sl_table_output_close(&pass->rows, g->row_count, err);
}

static void free_aggregator(void *state) {
    clear_aggregator(state);
    free(state);
}

const sl_sink_ops sl_aggregate_sink = {.open = open_aggregator,
                                       .consume_batch = consume_batch,
                                       .reset = reset_aggregator,
                                       .finish = finish_aggregator,
                                       .free = free_aggregator};
