#include "transform/scan/scan.h"

#include <assert.h>

#include "base/memory.h"
#include "base/memory_limit.h"
#include "transform/io/internal_csv.h"
#include "transform/scan/corrector.h"
#include "transform/scan/format_inference.h"
#include "transform/scan/header_mapping.h"
#include "transform/scan/malformed_rows.h"
#include "transform/scan/saved_scan.h"
#include "transform/scan/scan_stats.h"
#include "transform/scan/snapshot_parts.h"
#include "transform/scan/snapshot_selection.h"
#include "transform/scan/unnest.h"
#include "transform/scan/unpivot.h"

enum { FIRST_DATA_LINE = 2 };

/* The position of a chunk in its file. */
typedef struct {
    const sl_input *input;
    bool is_malformed;
    uint64_t chunk_index;
    uint32_t line;
    const sl_fill_rule *fill;
} chunk_position;

typedef struct {
    chunk_position position;
    sl_fill_state fill_state;
    sl_unnester *unnester;
    sl_arena cells; /* outlives the batches that one batch is unnested into */
    sl_batch batch;
} worker_state;

typedef struct {
    sl_scanner *scanner;
    const sl_sink_ops *sink;
    void *sink_state;
    worker_state **workers;
    /* The state of the serial read. */
    size_t next_input_index;
    chunk_position next;
    sl_fill_state fill_state;
    const sl_input *second_previous; /* whose statistics are probably complete, unlike the previous input's */
} scan_state;

static sl_csv_file describe_file(const chunk_position *p) {
    if (p->is_malformed) return sl_describe_staged_file(&p->input->malformed, SL_MALFORMED_COLUMN_COUNT);
    return sl_describe_staged_file(&p->input->data, p->input->headers.count + (p->input->entry != nullptr));
}

static worker_state *get_worker(scan_state *s, size_t index) {
    if (s->workers[index]) return s->workers[index];
    worker_state *w = s->workers[index] = sl_alloc(1, sizeof *w);
    w->unnester = s->scanner->plan->unnest_column >= 0 ? sl_unnester_new() : nullptr;
    sl_batch_open(&w->batch, s->scanner, index);
    return w;
}

static void free_worker(worker_state *w) {
    if (!w) return;
    sl_fill_state_free(&w->fill_state);
    sl_unnester_free(w->unnester);
    sl_arena_free(&w->cells);
    sl_batch_close(&w->batch);
    free(w);
}

static bool start_input(scan_state *s, const sl_input *input, sl_error *err) {
    sl_scanner *scanner = s->scanner;
    const sl_input *previous = s->second_previous ? s->second_previous : s->next.input;
    s->second_previous = s->next.input;
    s->next = (chunk_position){.input = input, .chunk_index = input->first_chunk_index, .line = FIRST_DATA_LINE};
    sl_fill_state_free(&s->fill_state);
    pthread_mutex_lock(&scanner->lock);
    sl_init_scan_stats(scanner, input);
    input->scan->is_restored = false;
    input->scan->max_latest = SL_TEXT("");
    input->scan->applied_corrections =
        sl_arena_alloc(&scanner->arena, (scanner->plan->table->correction_count + 7) / 8, 1);
    sl_init_format_stats(scanner, input, previous);
    sl_map_clear(&input->scan->key_sample);
    sl_map_clear(&input->scan->unresolved_keys);
    const bool ok = sl_make_fill_rule(input, &scanner->arena, &s->next.fill, err);
    pthread_mutex_unlock(&scanner->lock);
    return ok;
}

/* Returns the index of the first pending input from `index` on, or the number of inputs. */
static size_t find_pending_input(const sl_scanner *scanner, size_t index) {
    while (index < scanner->input_count && scanner->inputs[index].scan->state != SL_INPUT_PENDING) index++;
    return index;
}

static bool get_next_file(void *context, sl_csv_file *file, sl_error *err) {
    scan_state *s = context;
    while (!file->path && !s->scanner->cancelled) {
        if (s->next.input && !s->next.is_malformed) s->next.is_malformed = true;
        else if ((s->next_input_index = find_pending_input(s->scanner, s->next_input_index)) == s->scanner->input_count)
            break;
        else if (!start_input(s, &s->scanner->inputs[s->next_input_index++], err)) return false;
        *file = describe_file(&s->next);
    }
    return true;
}

static bool should_skip_file(void *context, size_t) {
    const scan_state *s = context;
    return s->scanner->cancelled || s->next.input->scan->aborted;
}

/* Hands the position to the worker, and advances the line number and the fill_down state past its chunk. */
static void start_chunk(void *context, size_t worker, const sl_buffer *chunk, sl_splitter *splitter) {
    scan_state *s = context;
    worker_state *w = get_worker(s, worker);
    const sl_input *input = s->next.input;
    assert(input + 1 == s->scanner->inputs + s->scanner->input_count ||
           s->next.chunk_index < input[1].first_chunk_index);
    w->position = s->next;
    sl_batch_start_chunk(&w->batch, input, s->next.chunk_index++);
    sl_progress_add(s->scanner->run->console, chunk->len);
    if (!input->entry && input->has_lines) {
        uint32_t line_count = 0;
        for (size_t i = 0; i < chunk->len; i++) line_count += chunk->data[i] == '\n';
        s->next.line += line_count;
    }
    if (!s->next.fill || s->next.is_malformed) return;
    sl_fill_state_copy(&w->fill_state, &s->fill_state);
    sl_splitter_start(splitter, chunk, describe_file(&s->next).column_count);
    for (size_t row_count = 0; sl_splitter_next_batch(splitter, &row_count) && row_count;) {
        sl_arena_reset(&w->cells);
        sl_fill_batch(s->next.fill, &s->fill_state, splitter, row_count, sl_get_unquoted_flags(input), &w->cells);
    }
}

static bool check_unresolved_keys(const sl_batch *batch, sl_error *err) {
    if (!batch->has_findings || !sl_is_snapshot(batch->input)) return true;
    pthread_mutex_lock(&batch->scanner->lock);
    const size_t size = sl_map_get_memory_size(&batch->input->scan->unresolved_keys);
    pthread_mutex_unlock(&batch->scanner->lock);
    return sl_check_unspillable_size(size, "the keys that a snapshot rejects", batch->plan->table->label, err);
}

static bool finish_batch(const scan_state *s, sl_batch *batch, sl_error *err) {
    sl_sample_keys(batch);
    if (!s->sink->consume_batch(s->sink_state, batch, err) || !check_unresolved_keys(batch, err)) return false;
    if (sl_merge_batch_stats(batch) && batch->input->scan->attempt == 0) batch->input->scan->aborted = true;
    return true;
}

static bool run_batch(const scan_state *s, sl_batch *batch, const sl_input_cells *cells, sl_error *err) {
    return sl_evaluate_batch(batch, cells, err) && finish_batch(s, batch, err);
}

static bool process_batch(void *context, size_t worker, const sl_splitter *splitter, size_t row_count, sl_arena *,
                          sl_error *err) {
    const scan_state *s = context;
    worker_state *w = s->workers[worker];
    sl_batch *batch = &w->batch;
    chunk_position *p = &w->position;
    if (p->is_malformed) {
        sl_batch_begin(batch, row_count);
        sl_reject_malformed_rows(batch, splitter);
        return finish_batch(s, batch, err);
    }
    sl_arena_reset(&w->cells);
    const sl_input_cells cells =
        sl_split_input_cells(batch->plan, p->input, splitter, row_count, p->fill, &w->fill_state, &p->line, &w->cells);
    sl_input_cells elements;
    if (batch->plan->unpivot) {
        for (size_t position = 0; sl_unpivot_next_batch(&cells, &position, batch, &elements);)
            if (!run_batch(s, batch, &elements, err)) return false;
        return true;
    }
    if (!w->unnester) {
        sl_batch_begin(batch, row_count);
        return run_batch(s, batch, &cells, err);
    }
    for (sl_unnester_start(w->unnester, &cells); sl_unnester_next(w->unnester, batch, &elements);)
        if (!run_batch(s, batch, &elements, err)) return false;
    return true;
}

static bool flush_chunk(void *context, size_t worker, sl_error *err) {
    const scan_state *s = context;
    return s->sink->flush_chunk(s->sink_state, worker, err);
}

/* Sets the state after a scan: scanned, held, or pending if the assumed decimal separator or date order was wrong. */
static bool update_input_state(sl_scanner *scanner, const sl_input *input, sl_error *err) {
    sl_input_scan *scan = input->scan;
    const bool aborted = atomic_exchange(&scan->aborted, false);
    if (!aborted && !sl_collect_sibling_format_stats(scanner, input, err)) return false;
    scan->state = SL_INPUT_SCANNED;
    if (!aborted) sl_hold_if_ambiguous(scanner, input);
    if (aborted || (scan->state == SL_INPUT_SCANNED && scan->attempt < SL_MAX_SCAN_ATTEMPT &&
                    sl_has_format_mismatch(scanner, input))) {
        sl_update_parse_options(scanner, input);
        scan->attempt++;
        scan->state = SL_INPUT_PENDING;
    }
    if (scan->state == SL_INPUT_SCANNED && scanner->plan->unnest_column >= 0)
        sl_validate_unnested_columns(scanner, input);
    if (scan->state == SL_INPUT_SCANNED && scanner->plan->kind == SL_PLAN_TABLE)
        sl_enforce_max_rejected(scanner, input);
    scan->has_result = scan->state != SL_INPUT_PENDING;
    scan->scan_hold = scan->hold;
    return true;
}

static void restore_pending_inputs(sl_scanner *scanner) {
    for (size_t i = 0; (i = find_pending_input(scanner, i)) < scanner->input_count; i++)
        sl_restore_scan(scanner, &scanner->inputs[i]);
}

/* Passing the turn to emit between threads costs more than scanning an input of a few rows. */
static size_t choose_thread_count(const sl_scanner *scanner) {
    enum { MIN_INPUT_COUNT = 64, MIN_MEAN_INPUT_SIZE = 2048 };
    uint64_t total_size = 0, input_count = 0;
    for (size_t i = 0; (i = find_pending_input(scanner, i)) < scanner->input_count; i++, input_count++)
        total_size += scanner->inputs[i].data.size + scanner->inputs[i].malformed.size;
    return input_count > MIN_INPUT_COUNT && total_size < input_count * MIN_MEAN_INPUT_SIZE ? 1
                                                                                           : scanner->run->thread_count;
}

/* Scans each pending input once. Resets a sink that has consumed rows that are now void. */
static bool scan_pending_inputs(scan_state *s, sl_error *err) {
    sl_scanner *scanner = s->scanner;
    const sl_csv_consumer consumer = {.context = s,
                                      .thread_count = choose_thread_count(scanner),
                                      .row_width = scanner->plan->input_column_count,
                                      .get_next_file = get_next_file,
                                      .should_skip_file = should_skip_file,
                                      .start_chunk = start_chunk,
                                      .process_batch = process_batch,
                                      .flush_chunk = s->sink->flush_chunk ? flush_chunk : nullptr};
    restore_pending_inputs(scanner);
    s->next_input_index = 0;
    s->next = (chunk_position){};
    if (!sl_csv_read_files(&consumer, err)) return false;
    bool has_void_rows = false;
    for (size_t i = 0; !scanner->cancelled && (i = find_pending_input(scanner, i)) < scanner->input_count; i++) {
        if (!update_input_state(scanner, &scanner->inputs[i], err)) return false;
        has_void_rows |= scanner->inputs[i].scan->state != SL_INPUT_SCANNED;
    }
    if (!has_void_rows || !s->sink->reset) return true;
    sl_scanner_reset(scanner);
    return s->sink->reset(s->sink_state, err);
}

/* Applies the first of these steps that leaves an input pending. Returns false if none does. */
static bool select_pending_inputs(sl_scanner *scanner) {
    static void (*const steps[])(sl_scanner *) = {sl_revalidate_missing_columns, sl_select_snapshots,
                                                  sl_select_old_snapshots};
    for (size_t i = 0; i < SL_COUNT(steps) && find_pending_input(scanner, 0) == scanner->input_count; i++)
        steps[i](scanner);
    return find_pending_input(scanner, 0) < scanner->input_count;
}

bool sl_scan_inputs(sl_scanner *scanner, const sl_sink_ops *sink, void *sink_state, sl_error *err) {
    const size_t thread_count = scanner->run->thread_count;
    scan_state s = {.scanner = scanner,
                    .sink = sink,
                    .sink_state = sink_state,
                    .workers = sl_alloc(thread_count, sizeof *s.workers)};
    scanner->correction_plan = sl_plan_corrections(&scanner->project->corrections, scanner->plan, &scanner->arena);
    sl_select_snapshots(scanner);
    uint64_t total_size = 0;
    for (size_t i = 0; (i = find_pending_input(scanner, i)) < scanner->input_count; i++)
        if (!scanner->inputs[i].scan->saved || scanner->inputs[i].scan->must_rescan)
            total_size += scanner->inputs[i].data.size;
    sl_progress_start(scanner->run->console, scanner->plan->table->label, total_size);
    bool ok = true;
    /* A round either advances the attempt of an input, or finishes one; a reset adds one round to each of those. */
    for ([[maybe_unused]] size_t round = 0; ok && !scanner->cancelled && select_pending_inputs(scanner); round++) {
        assert(round <= 2 * (SL_MAX_SCAN_ATTEMPT + 1) * scanner->input_count);
        ok = scan_pending_inputs(&s, err);
    }
    for (size_t i = 0; i < thread_count; i++) free_worker(s.workers[i]);
    free(s.workers);
    sl_fill_state_free(&s.fill_state);
    return ok;
}
