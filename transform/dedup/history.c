#include "transform/dedup/history.h"

#include "base/memory.h"
#include "csv/split.h"

enum { TRAILER_BYTES = 2, MAX_LATEST_BYTES = UINT16_MAX - 2 * UINT8_MAX - TRAILER_BYTES };

/* A value of valid_from. Both texts are empty for NULL. */
typedef struct {
    sl_text key, cell;
} boundary;

/* One for each input. With `parts = yes`, the first part stands for the whole snapshot. */
typedef struct snapshot {

    const sl_input *input;
    boundary end;
    size_t rank;                 /* from 1, by `end` and then in staging order; 0 if it has no `end` */
    const struct snapshot *next; /* by rank, of the same source */
} snapshot;

typedef struct {
    alignas(SL_CACHE_LINE) sl_buffer steps;
    sl_buffer line;
    uint64_t key_id;
    uint64_t *last_key_ids; /* by snapshot: the id of the last key that it had */
} worker_state;

struct sl_history {
    const sl_deduplicator *dedup;
    snapshot *snapshots;
    worker_state *workers;
    bool has_snapshots;
};

sl_history *sl_history_new(const sl_deduplicator *dedup) {
    if (!dedup->plan->has_history) return nullptr;
    sl_history *history = sl_alloc(1, sizeof *history);
    *history = (sl_history){.dedup = dedup,
                            .snapshots = sl_alloc(dedup->input_count, sizeof(snapshot)),
                            .workers = sl_alloc_workers(dedup->run->thread_count, sizeof(worker_state))};
    for (size_t i = 0; i < dedup->run->thread_count; i++)
        history->workers[i].last_key_ids = sl_alloc(dedup->input_count + SL_CACHE_LINE, sizeof(uint64_t));
    return history;
}

void sl_history_free(sl_history *history) {
    if (!history) return;

    for (size_t i = 0; i < history->dedup->run->thread_count; i++) {
        sl_buffer_free(&history->workers[i].steps);
        sl_buffer_free(&history->workers[i].line);
        free(history->workers[i].last_key_ids);
    }
    free(history->snapshots);
    free(history->workers);
    free(history);
}

static boundary decode_boundary(sl_text latest) {
    if (!latest.len) return (boundary){SL_TEXT(""), SL_TEXT("")};
    const char *trailer = latest.data + latest.len - TRAILER_BYTES;
    const uint8_t key_len = (uint8_t)trailer[0], cell_len = (uint8_t)trailer[1];
    return (boundary){sl_make_text(latest.data, key_len), sl_make_text(trailer - cell_len, cell_len)};
}

static boundary get_valid_from(const sl_record *record) {
    const sl_version version = sl_decode_version(record);
    return decode_boundary(sl_version_get_latest(&version));
}

static void record_snapshot_end(const sl_batch *batch, const sl_text *latest) {
    sl_text greatest = SL_TEXT("");
    for (size_t row = 0; row < batch->row_count; row++)
        if (batch->statuses[row] <= SL_ROW_FILTERED && sl_text_compare(latest[row], greatest) > 0)
            greatest = latest[row];
    sl_input_scan *scan = batch->input->scan;
    pthread_mutex_lock(&batch->scanner->lock);
    if (sl_text_compare(greatest, scan->max_latest) > 0)
        scan->max_latest = sl_make_text(sl_arena_strdup(&batch->scanner->arena, greatest), greatest.len);
    pthread_mutex_unlock(&batch->scanner->lock);
}

void sl_history_encode_latest(sl_batch *batch, sl_text *latest) {
    const sl_plan *plan = batch->plan;
    const sl_tuple valid_from = {&plan->row.slots[plan->valid_from_index], &plan->row.types[plan->valid_from_index], 1};
    uint8_t *skip = sl_batch_get_tuple_states(batch, &valid_from);
    for (size_t row = 0; row < batch->row_count; row++) skip[row] &= SL_ANY_NULL | SL_ANY_ERROR;
    /* For a timestamp, `latest` may hold an offset or digits that valid_from lacks. */
    const bool is_latest_equal = plan->latest.count == 1 && valid_from.types->id != SL_TIMESTAMP &&
                                 valid_from.types->id != SL_TIMESTAMPTZ &&
                                 plan->latest.types->id == valid_from.types->id;
    const sl_text *keys = is_latest_equal ? latest : sl_batch_encode(batch, SL_ROW_KEY, &valid_from, skip);
    const sl_text *lines = sl_batch_encode(batch, SL_ROW_CSV, &valid_from, skip);
    for (size_t row = 0; row < batch->row_count; row++) {
        if (skip[row]) {
            latest[row] = SL_TEXT("");
            continue;
        }
        const uint32_t latest_len = is_latest_equal ? 0 : SL_MIN(latest[row].len, (uint32_t)MAX_LATEST_BYTES);
        const uint32_t cell_len = lines[row].len - 1;
        const size_t size = (size_t)keys[row].len + latest_len + cell_len + TRAILER_BYTES;
        char *const start = sl_arena_alloc_bytes(&batch->arena, size);
        char *out = sl_put_bytes(sl_put_bytes(start, keys[row].data, keys[row].len), latest[row].data, latest_len);
        out = sl_put_bytes(out, lines[row].data, cell_len);
        out[0] = (char)keys[row].len;
        out[1] = (char)cell_len;
        latest[row] = sl_make_text(start, size);
    }
    if (sl_is_snapshot(batch->input)) record_snapshot_end(batch, latest);
}

static int compare_snapshots(const void *a, const void *b) {
    const snapshot *left = *(snapshot *const *)a, *right = *(snapshot *const *)b;
    const int order = sl_text_compare(left->end.key, right->end.key);
    return order ? order : (left > right) - (left < right);
}

void sl_history_order_snapshots(sl_history *history) {
    const sl_deduplicator *dedup = history->dedup;
    snapshot **ordered = sl_alloc(dedup->input_count, sizeof *ordered);
    size_t count = 0;
    for (size_t i = 0; i < dedup->input_count; i++) {
        const sl_input *input = &dedup->inputs[i];
        if (!input->scan->max_latest.len || input->scan->state != SL_INPUT_SCANNED) continue;
        snapshot *whole = &history->snapshots[input->scan->first_part_index];
        const boundary end = decode_boundary(input->scan->max_latest);
        if (!whole->input) ordered[count++] = whole;
        if (!whole->input || sl_text_compare(end.key, whole->end.key) > 0) whole->end = end;
        whole->input = input;
    }
    if (count > 1) qsort(ordered, count, sizeof *ordered, compare_snapshots);
    for (size_t i = 0; i < count; i++) {
        ordered[i]->rank = i + 1;
        for (size_t later = i + 1; !ordered[i]->next && later < count; later++)
            if (ordered[later]->input->source == ordered[i]->input->source) ordered[i]->next = ordered[later];
    }
    history->has_snapshots = count > 0;
    free(ordered);
}

/* Returns NULL if the version is not in a snapshot. */
static const snapshot *find_snapshot(const sl_history *history, const sl_record *record) {
    const sl_input *input = &history->dedup->inputs[sl_decode_version(record).header->input_index];
    return sl_is_snapshot(input) ? &history->snapshots[input->scan->first_part_index] : nullptr;
}

static int compare_valid_from(const void *a, const void *b) {
    return sl_text_compare(get_valid_from(*(const sl_record *const *)a).key,
                           get_valid_from(*(const sl_record *const *)b).key);
}

static bool have_equal_attributes(const sl_plan *plan, const sl_version *a, const sl_version *b) {
    const char *in_a = sl_version_get_text(a).data, *in_b = sl_version_get_text(b).data;
    size_t cell_count = plan->target_count;
    while (cell_count && !plan->targets[cell_count - 1].is_history_attribute) cell_count--;
    for (size_t i = 0; i < cell_count; i++) {
        const sl_text left = sl_csv_consume_cell(&in_a), right = sl_csv_consume_cell(&in_b);
        if (plan->targets[i].is_history_attribute && !sl_text_equal(left, right)) return false;
    }
    return true;
}

/* The iteration over the steps of one key. */
typedef struct {
    const sl_history *history;
    const worker_state *worker;
    sl_history_step *open_row;     /* NULL if no row is open */
    boundary last_valid_from;      /* of the last step with a winner */
    const snapshot *last_snapshot; /* of the greatest rank among those steps; may be NULL */
} key_state;

/* Ends the open row at the first snapshot that lacks the key, if that is before `limit`, which is empty for none. */
static void end_row_at_absence(key_state *s, sl_text limit) {
    if (!s->open_row || !s->last_snapshot) return;
    for (const snapshot *later = s->last_snapshot->next; later; later = later->next) {
        if (limit.len && sl_text_compare(later->end.key, limit) >= 0) return;
        if (s->worker->last_key_ids[later - s->history->snapshots] == s->worker->key_id ||
            sl_text_compare(later->end.key, s->last_valid_from.key) <= 0)
            continue;
        s->open_row->valid_to = later->end.cell;
        s->open_row = nullptr;
        return;
    }
}

static void apply_step(key_state *s, sl_history_step *step, boundary valid_from) {
    sl_find_winner(s->history->dedup, &step->group, &step->winner);
    if (!step->winner.header) return;
    const bool is_valid = step->winner.header->status == SL_ROW_VALID;
    end_row_at_absence(s, valid_from.key);
    s->last_valid_from = valid_from;
    for (size_t i = 0; s->history->has_snapshots && i < step->group.count; i++) {
        const snapshot *own = find_snapshot(s->history, step->group.records[i]);
        if (!own || sl_decode_version(step->group.records[i]).header->status > SL_ROW_FILTERED) continue;
        if (!step->last_seen || own->rank > find_snapshot(s->history, step->last_seen)->rank)
            step->last_seen = step->group.records[i];
        if (!s->last_snapshot || own->rank > s->last_snapshot->rank) s->last_snapshot = own;
    }
    if (is_valid && s->open_row && have_equal_attributes(s->history->dedup->plan, &s->open_row->winner, &step->winner))
        return;
    if (s->open_row) s->open_row->valid_to = valid_from.cell;
    step->starts_row = is_valid;
    s->open_row = is_valid ? step : nullptr;
}

/* A rejected version without a valid_from is corrected by a valid one in a later version of its file, or a later
 * snapshot. */
static sl_version find_correction(const sl_deduplicator *dedup, const sl_key_group *group, const sl_record *record) {
    const sl_version_header *header = sl_decode_version(record).header;
    const sl_input *input = &dedup->inputs[header->input_index];
    sl_version correction = {};
    if (header->status < SL_ROW_REJECTED || (!input->scan->snapshot_age && dedup->successors[input->index] < 0))
        return correction;
    for (size_t i = 0; i < group->count; i++) {
        const sl_version version = sl_decode_version(group->records[i]);
        const sl_input *other = &dedup->inputs[version.header->input_index];
        const bool is_redelivery = sl_is_snapshot(input) ? other->source == input->source
                                                         : other->scan->first_version == input->scan->first_version;
        if (other > input && is_redelivery && version.header->status == SL_ROW_VALID &&
            (!correction.header || version.header->sequence > correction.header->sequence))
            correction = version;
    }
    return correction;
}

sl_history_steps sl_history_list_steps(sl_history *history, size_t worker, const sl_key_group *group) {
    worker_state *ws = &history->workers[worker];
    ws->key_id++;
    for (size_t i = 0; history->has_snapshots && i < group->count; i++) {
        const snapshot *own = find_snapshot(history, group->records[i]);
        if (own) ws->last_key_ids[own - history->snapshots] = ws->key_id;
    }
    if (group->count > 1) qsort(group->records, group->count, sizeof *group->records, compare_valid_from);
    sl_history_steps steps = {
        .items = (sl_history_step *)sl_buffer_reserve(&ws->steps, group->count * sizeof(sl_history_step))};
    key_state s = {.history = history, .worker = ws};
    for (size_t start = 0, end = 0; start < group->count; start = end) {
        const boundary valid_from = get_valid_from(group->records[start]);
        while (++end < group->count && valid_from.key.len &&
               sl_text_equal(get_valid_from(group->records[end]).key, valid_from.key))
            continue;
        sl_history_step *step = &steps.items[steps.count++];
        *step = (sl_history_step){.group = {.records = group->records + start, .count = end - start},
                                  .valid_to = SL_TEXT("")};
        if (!valid_from.key.len) step->winner = find_correction(history->dedup, group, group->records[start]);
        else apply_step(&s, step, valid_from);
    }
    end_row_at_absence(&s, SL_TEXT(""));
    return steps;
}

sl_text sl_history_format_row(sl_history *history, size_t worker, const sl_history_step *step) {
    const sl_text line = sl_version_get_text(&step->winner);
    if (!step->valid_to.len) return line;
    const sl_plan *plan = history->dedup->plan;
    const bool is_last_cell = plan->valid_to_index + 1 == plan->target_count;
    const char *cursor = is_last_cell ? line.data + line.len - 1 : line.data;
    for (size_t i = 0; !is_last_cell && i < plan->valid_to_index; i++) sl_csv_consume_cell(&cursor);
    const size_t offset = (size_t)(cursor - line.data);
    sl_buffer *out = &history->workers[worker].line;
    out->len = 0;
    sl_buffer_add(out, line.data, offset);
    sl_buffer_add_text(out, step->valid_to);
    sl_buffer_add(out, cursor, line.len - offset);
    return sl_buffer_to_text(out);
}

const char *sl_history_describe_step(const sl_history_step *step, sl_arena *arena) {
    const sl_text from = get_valid_from(step->group.records[0]).cell, to = step->valid_to;
    if (!step->starts_row) return "a duplicate, since it changes nothing in the version before it";
    return sl_arena_printf(arena, "kept, valid from %.*s%s%.*s", (int)from.len, from.data, to.len ? " to " : " on",
                           (int)to.len, to.data);
}
