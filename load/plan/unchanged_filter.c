/* unchanged_filter.c: a log starts with one fingerprint per row of an earlier file, in file order, and the file usually
 * changes little between loads. Merging the two sequences eliminates the unchanged rows without a hash table of all
 * loaded rows. */
#include "base/memory.h"
#include "load/plan/plan.h"
#include "load/receipts/loaded_row_set.h"

enum { MIN_LOOKAHEAD = 16, MAX_LOOKAHEAD = 1 << 16 };

typedef struct {
    const sl_load_plan *plan;
    const sl_spool *log;
    size_t block_index;
    uint64_t unread_count; /* fingerprints left in the ordered prefix of the log */
    sl_buffer window, block;
    size_t cursor;              /* index of the next fingerprint in `window` */
    size_t miss_count;          /* rows since the last match */
    sl_loaded_row_set appended; /* the rest of the log, which overrides the prefix */
    sl_prefilter_result *out;
} filter_state;

static void skip_ordered_prefix(void *context, sl_row_fingerprint fingerprint, sl_buffer *output) {
    uint64_t *ordered_count = context;
    if (*ordered_count) --*ordered_count;
    else sl_append_fingerprint(output, fingerprint);
}

static bool fill_window(filter_state *self, sl_error *err) {
    if (!self->unread_count || sl_count_fingerprints(&self->window) - self->cursor >= MAX_LOOKAHEAD) return true;
    self->window.len -= self->cursor * sizeof(sl_row_fingerprint);
    if (self->cursor) memmove(self->window.data, sl_get_fingerprints(&self->window) + self->cursor, self->window.len);
    self->cursor = 0;
    if (!sl_spool_read(self->log, &self->block_index, 2 * sizeof(sl_row_fingerprint) * MAX_LOOKAHEAD, &self->block,
                       err))
        return false;
    const size_t count = (size_t)SL_MIN(sl_count_fingerprints(&self->block), self->unread_count);
    sl_buffer_add(&self->window, self->block.data, count * sizeof(sl_row_fingerprint));
    self->unread_count = count ? self->unread_count - count : 0;
    return true;
}

static void emit_unmatched(filter_state *self, size_t count) {
    if (count)
        sl_buffer_add(&self->out->log.tail, sl_get_fingerprints(&self->window) + self->cursor,
                      count * sizeof(sl_row_fingerprint));
    self->cursor += count;
}

/* Consecutive misses may be new rows or a gap of deleted rows, so the lookahead widens when miss_count is a power of
 * 2. */
static bool match_unchanged_row(filter_state *self, sl_row_fingerprint fingerprint) {
    const size_t extra_lookahead =
        self->miss_count & (self->miss_count - 1) ? 0 : SL_MIN(self->miss_count * MIN_LOOKAHEAD, (size_t)MAX_LOOKAHEAD);
    const size_t lookahead =
        SL_MIN(MIN_LOOKAHEAD + extra_lookahead, sl_count_fingerprints(&self->window) - self->cursor);
    const sl_row_fingerprint *candidates = lookahead ? sl_get_fingerprints(&self->window) + self->cursor : nullptr;
    size_t distance = 0;
    while (distance < lookahead && candidates[distance].identity != fingerprint.identity) distance++;
    self->miss_count = distance < lookahead ? 0 : self->miss_count + 1;
    if (self->miss_count) return false;
    const bool unchanged = candidates[distance].value == fingerprint.value &&
                           !sl_loaded_row_set_find(&self->appended, fingerprint.identity)->identity;
    emit_unmatched(self, distance + !unchanged);
    self->cursor += unchanged;
    return unchanged;
}

static bool filter_chunk(void *context, sl_chunk_state *chunk, sl_error *err) {
    filter_state *self = context;
    const sl_row_fingerprint *fingerprints = sl_get_fingerprints(&chunk->fingerprints);
    const size_t count = sl_count_fingerprints(&chunk->fingerprints);
    for (size_t row = 0; row < count; row++) {
        if (!fill_window(self, err)) return false;
        sl_loaded_row_set_prefetch(&self->appended, fingerprints, row, count);
        if (!match_unchanged_row(self, fingerprints[row]))
            sl_buffer_add_text(&self->out->rows.tail, sl_chunk_get_records(chunk)[row]);
    }
    return sl_spool_flush(&self->out->rows, err) && sl_spool_flush(&self->out->log, err);
}

static bool emit_remaining(filter_state *self, sl_error *err) {
    do {
        if (!fill_window(self, err)) return false;
        emit_unmatched(self, sl_count_fingerprints(&self->window) - self->cursor);
        if (!sl_spool_flush(&self->out->log, err)) return false;
    } while (self->unread_count);
    return true;
}

bool sl_skip_unchanged_rows(const sl_load *load, const sl_load_plan *plan, const sl_spool *log,
                            sl_prefilter_result *out, sl_error *err) {
    const sl_resources *resources = &load->warehouse->options.resources;
    const sl_row_input rows = sl_get_plan_rows(plan);
    uint64_t ordered_count = plan->previous->ordered_count;
    sl_spool appended = {};
    filter_state self = {.plan = plan, .log = log, .unread_count = ordered_count, .out = out};
    bool ok = sl_filter_fingerprints(log, skip_ordered_prefix, &ordered_count, &appended, err);
    self.appended = sl_loaded_row_set_create(&appended, resources->memory_budget);
    out->applied = self.appended.partition_count == 1;
    const sl_chunk_consumer consumer = {
        .context = &self, .hash_spec = &plan->hash_spec, .emit_chunk = filter_chunk, .needs_records = true};
    if (ok && out->applied)
        ok = sl_loaded_row_set_load(&self.appended, 0, err) && sl_read_chunks(&rows, &consumer, resources, err) &&
             emit_remaining(&self, err) && sl_spool_append(&out->log, &appended, err);
    sl_loaded_row_set_free(&self.appended);
    sl_spool_free(&appended);
    sl_buffer_free(&self.window);
    sl_buffer_free(&self.block);
    return ok;
}
